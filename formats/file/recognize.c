/* Telling what a file is, so that one given to the wrong tool gets the right command. */
#include <string.h>

#include "formats/file/file.h"
#include "formats/file/text.h"

#define AT(offset, text) offset, offset, text, sizeof(text) - 1
#define WITHIN(last, text) 0, last, text, sizeof(text) - 1

#define FROM_PYTORCH \
    "export it with torch.onnx.export(model, example, \"model.onnx\"), then run onnx2ir"
#define FROM_KERAS \
    "convert it with tf.lite.TFLiteConverter.from_keras_model(model).convert(), then run " \
    "tflite2ir; or with model.export(\"model.onnx\", format=\"onnx\"), then run onnx2ir"
#define FROM_PICKLE "convert it to ONNX (skl2onnx, torch.onnx.export), then run onnx2ir"
#define FROM_SOURCE "start from the ONNX or TFLite model that it was made from"
#define FROM_PAGE "download the model's raw file, not the page that shows it"
#define AS_DATA "give it as data, with irquant -c or irsim -i"

/* `fix` is a command to put before the file's name when `is_command`. */
static const struct signature {
    size_t first, last; /* where the mark may start */
    const char *mark;
    size_t length;
    enum ir_file_kind kind;
    const char *what, *fix;
    bool is_command;
} signatures[] = {
    {WITHIN(12, "\xa9" IR_MAGIC), IR_FILE_IR, "an irpipe IR",
        "it is already imported: give it to ircrop, irquant, irsim, irreport or ir2onnx"},
    {WITHIN(12, "\xac" IR_STATISTICS_MAGIC), IR_FILE_STATISTICS, "a file of irquant's statistics",
        "irquant --stats", true},
    {AT(4, "TFL3"), IR_FILE_TFLITE, "a TFLite model", "tflite2ir", true},
    {AT(4, "ORTM"), IR_FILE_OTHER, "a model in onnxruntime's own format",
        "give onnx2ir the .onnx file that it was made from"},
    {AT(0, "version https://git-lfs"), IR_FILE_OTHER, "a Git LFS pointer, not the file itself",
        "fetch the real file with git lfs pull"},
    {AT(0, "\x89HDF\r\n"), IR_FILE_OTHER, "a Keras HDF5 file", FROM_KERAS},
    {AT(0, "\x80\x02\x8a\x0a"), IR_FILE_OTHER, "a PyTorch checkpoint", FROM_PYTORCH},
    {AT(0, "\x80\x02"), IR_FILE_OTHER, "a Python pickle", FROM_PICKLE},
    {AT(0, "\x80\x03"), IR_FILE_OTHER, "a Python pickle", FROM_PICKLE},
    {AT(0, "\x80\x04\x95"), IR_FILE_OTHER, "a Python pickle", FROM_PICKLE},
    {AT(0, "\x80\x05\x95"), IR_FILE_OTHER, "a Python pickle", FROM_PICKLE},
    {AT(4, "ET12"), IR_FILE_OTHER, "an ExecuTorch program", FROM_PYTORCH},
    {AT(0, "GGUF"), IR_FILE_OTHER, "a GGUF file, which holds weights and no graph", FROM_PYTORCH},
    {AT(0, "RKNN"), IR_FILE_OTHER, "a model compiled for a Rockchip NPU", FROM_SOURCE},
    {AT(5, "\0\0\0{\""), IR_FILE_OTHER, "a safetensors file, which holds weights and no graph",
        FROM_PYTORCH},
    {AT(0, "\x93NUMPY"), IR_FILE_DATA, "a NumPy array", AS_DATA},
    {AT(0, "\x89PNG"), IR_FILE_DATA, "a PNG image", AS_DATA},
    {AT(0, "\xff\xd8\xff"), IR_FILE_DATA, "a JPEG image", AS_DATA},
    {AT(0, "II*\0"), IR_FILE_DATA, "a TIFF image", AS_DATA},
    {AT(0, "MM\0*"), IR_FILE_DATA, "a TIFF image", AS_DATA},
    {AT(8, "WEBPVP8"), IR_FILE_DATA, "a WebP image", AS_DATA},
    {AT(0, "\xfd\x37zXZ\0"), IR_FILE_OTHER, "compressed with xz", "xzcat", true},
    {AT(0, "BZh9"), IR_FILE_OTHER, "compressed with bzip2", "bzcat", true},
    {AT(0, "\x28\xb5\x2f\xfd"), IR_FILE_OTHER, "compressed with zstd", "zstdcat", true},
    {AT(257,
         "ustar\0"
         "00"),
        IR_FILE_OTHER, "a tar archive", "tar xf", true},
    {AT(257, "ustar  \0"), IR_FILE_OTHER, "a tar archive", "tar xf", true},
    {AT(0, "\x1f\x8b\x08"), IR_FILE_OTHER, "compressed with gzip", "zcat", true},
    {WITHIN(16, "<!DOCTYPE"), IR_FILE_OTHER, "a web page", FROM_PAGE},
    {WITHIN(16, "<!doctype"), IR_FILE_OTHER, "a web page", FROM_PAGE},
    {AT(0, "<html"), IR_FILE_OTHER, "a web page", FROM_PAGE},
    {AT(0, "\x08\x01\x12"), IR_FILE_OTHER, "a TensorFlow SavedModel",
        "convert it with tf.lite.TFLiteConverter.from_saved_model(FOLDER).convert(), then run "
        "tflite2ir; or with python -m tf2onnx.convert --saved-model FOLDER --output model.onnx"},
};

/* A zip archive starts with the name of its first member. */
static const struct signature archives[] = {
    {WITHIN(300, "data.pkl"), IR_FILE_OTHER, "a PyTorch checkpoint", FROM_PYTORCH},
    {WITHIN(300, "/archive_format"), IR_FILE_OTHER, "a program from torch.export", FROM_PYTORCH},
    {WITHIN(300, "/data/0"), IR_FILE_OTHER, "a TorchScript module", FROM_PYTORCH},
    {WITHIN(40, "metadata.json"), IR_FILE_OTHER, "a Keras model", FROM_KERAS},
    {WITHIN(300, ".npy"), IR_FILE_DATA, "a NumPy archive", AS_DATA},
    {AT(0, "PK"), IR_FILE_OTHER, "a zip archive", "unzip", true},
};

static const struct signature onnx_model = {
    AT(0, "\x08"), IR_FILE_ONNX, "an ONNX model", "onnx2ir", true};

static const char *const kind_names[] = {
    [IR_FILE_IR] = "an irpipe IR",
    [IR_FILE_STATISTICS] = "irquant's statistics",
    [IR_FILE_ONNX] = "an ONNX model",
    [IR_FILE_TFLITE] = "a TFLite model",
};

static const char *const makers[] = {
    [IR_FILE_IR] = "make one with onnx2ir or tflite2ir",
    [IR_FILE_STATISTICS] = "make them with irquant --collect",
    [IR_FILE_TFLITE] = "give a .tflite file, or copy, download or convert the model again",
};

static const struct signature *first_match(
    const struct ir_bytes *bytes, const struct signature *table, int count)
{
    for (const struct signature *row = table; row < table + count; row++) {
        size_t end = IR_MIN(bytes->size, row->last + row->length);
        if (end > row->first
            && memmem(bytes->data + row->first, end - row->first, row->mark, row->length) != NULL)
            return row;
    }
    return NULL;
}

static const struct signature *recognize(const struct ir_bytes *bytes)
{
    if (bytes->size >= 4 && memcmp(bytes->data, "PK\x03\x04", 4) == 0)
        return first_match(bytes, archives, IR_COUNT(archives));
    const struct signature *found = first_match(bytes, signatures, IR_COUNT(signatures));
    return found != NULL ? found : first_match(bytes, &onnx_model, 1);
}

static bool is_stdin(const struct ir_bytes *bytes)
{
    return strcmp(bytes->name, "standard input") == 0;
}

static bool refuse(const struct ir_bytes *bytes, const struct signature *found, const char *needed,
    struct ir_error *error)
{
    struct ir_arena scratch = {0};
    const char *name =
        bytes->name[0] == '-' ? ir_format(&scratch, "./%s", bytes->name) : bytes->name;
    const char *fix = found->is_command ? ir_format(&scratch, "%s %s", found->fix,
                          is_stdin(bytes) ? "FILE" : ir_text_shell_word(&scratch, name))
                                        : found->fix;

    ir_reject_at(error, bytes->name, fix, "it is %s; this needs %s", found->what, needed);
    ir_arena_clear(&scratch);
    return false;
}

bool ir_file_expect(const struct ir_bytes *bytes, enum ir_file_kind wanted, struct ir_error *error)
{
    if (bytes->size == 0)
        return ir_reject_at(error, NULL, NULL, "%s is empty%s", bytes->name,
            is_stdin(bytes) ? "; did the stage before this one fail?" : "");
    const struct signature *found = recognize(bytes);
    if (found == NULL && wanted != IR_FILE_ONNX)
        return ir_reject_at(error, bytes->name, makers[wanted],
            "it is not %s, or its first bytes are damaged", kind_names[wanted]);
    return found == NULL || found->kind == wanted
        || refuse(bytes, found, kind_names[wanted], error);
}

bool ir_file_refuse_known(const struct ir_bytes *bytes, const char *needed, struct ir_error *error)
{
    const struct signature *found = recognize(bytes);

    return found == NULL || found->kind == IR_FILE_DATA || refuse(bytes, found, needed, error);
}
