/* Writing .npz. Each array grows in a temporary file, and the archive is made at the end. */
#include <iconv.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zip.h>

#include "formats/data/stored.h"

/* Samples that join into one array. It starts with room for its header. */
struct piece {
    int64_t offset, first_sample;
    struct ir_tensor whole;
};

struct column {
    const char *name;
    FILE *spool;
    int64_t samples;
    bool is_text;
    IR_LIST(struct piece) pieces; /* several only when the shape changes between samples */
};

struct ir_npz_writer {
    struct ir_arena arena;
    struct ir_output output;
    enum ir_stacking stacking;
    bool is_sealed;
    struct ir_names by_name;
    IR_LIST(struct column *) columns;
};

struct ir_npz_writer *ir_npz_begin(
    const char *path, enum ir_stacking stacking, struct ir_error *error)
{
    struct ir_arena arena = {0};
    struct ir_npz_writer *writer = IR_NEW(&arena, struct ir_npz_writer, 1);

    writer->arena = arena;
    writer->stacking = stacking;
    if (ir_output_open(&writer->output, path, error) && writer->output.temporary != NULL)
        return writer;
    ir_reject_at(error, path, "name a file", "an .npz can only be written to a regular file");
    ir_npz_end(writer, false, error);
    return NULL;
}

static bool joins(
    const struct ir_npz_writer *writer, const struct ir_tensor *whole, const struct ir_tensor *more)
{
    return writer->stacking != IR_STACK_SINGLE && whole->type == more->type
        && whole->shape.rank == more->shape.rank
        && memcmp(whole->shape.dims + 1, more->shape.dims + 1,
               (size_t)(more->shape.rank - 1) * sizeof(int64_t))
        == 0;
}

static struct column *column_named(
    struct ir_npz_writer *writer, const char *name, struct ir_error *error)
{
    struct column *column = ir_names_get(&writer->by_name, name);

    if (column == NULL) {
        column = IR_NEW(&writer->arena, struct column, 1);
        *column = (struct column){
            ir_string(&writer->arena, name), ir_temporary_file(&writer->arena, error)};
        ir_names_put(&writer->arena, &writer->by_name, column->name, column);
        IR_PUSH(&writer->arena, writer->columns, column);
    }
    return column->spool != NULL ? column : NULL;
}

/* NumPy's strings are UTF-32 of one width, here on one more axis. */
static struct ir_tensor spelt_out(
    struct ir_arena *arena, const struct ir_tensor *strings, size_t width)
{
    struct ir_tensor letters = {IR_U32, strings->shape};
    iconv_t converter = iconv_open("UTF-32LE", "UTF-8");
    int64_t count = ir_tensor_elements(strings);

    for (int64_t i = 0; i < count; i++)
        width = IR_MAX(width, strlen(((const char **)strings->data)[i]));
    letters.shape.dims[letters.shape.rank++] = (int64_t)width;
    letters.data = ir_arena_alloc(arena, (size_t)count, width * sizeof(uint32_t));
    if ((intptr_t)converter == -1)
        ir_out_of_memory();
    for (int64_t i = 0; i < count; i++) {
        char *from = ((char **)strings->data)[i],
             *to = (char *)((uint32_t *)letters.data + (size_t)i * width);
        size_t left = strlen(from), room = width * sizeof(uint32_t);
        iconv(converter, &from, &left, &to, &room);
    }
    iconv_close(converter);
    return letters;
}

static bool append_numbers(struct ir_npz_writer *writer, struct column *column,
    struct ir_tensor sample, bool new_axis, struct ir_error *error)
{
    char header[IR_NPY_HEADER_BYTES];
    struct piece *last =
        column->pieces.count > 0 ? &column->pieces.items[column->pieces.count - 1] : NULL;

    if (new_axis) {
        memmove(sample.shape.dims + 1, sample.shape.dims,
            (size_t)sample.shape.rank++ * sizeof(int64_t));
        sample.shape.dims[0] = 1;
    }
    if (last != NULL && joins(writer, &last->whole, &sample)) {
        last->whole.shape.dims[0] += sample.shape.dims[0];
    } else if (ir_npy_header(&sample, column->is_text, header)) {
        IR_PUSH(&writer->arena, column->pieces,
            (struct piece){ftello(column->spool), column->samples, sample});
        fwrite(header, 1, sizeof header, column->spool);
    } else {
        return ir_fail_at(error, column->name,
            "save another tensor: ircrop --extract --outputs TENSOR", "an .npz cannot hold a %s",
            ir_type_name(sample.type));
    }
    column->samples++;
    if (ir_tensor_bytes(&sample) > 0)
        fwrite(sample.data, 1, ir_tensor_bytes(&sample), column->spool);
    return !ferror(column->spool) || ir_temporary_failed(error);
}

bool ir_npz_append(struct ir_npz_writer *writer, const char *name, const struct ir_tensor *sample,
    struct ir_error *error)
{
    enum { LABEL_LETTERS = 64 }; /* so that samples with labels of unequal lengths still join */
    bool new_axis = writer->stacking == IR_STACK_NEW_AXIS
        || (writer->stacking == IR_STACK_BATCH && sample->shape.rank == 0);
    struct column *column = column_named(writer, name, error);
    struct ir_tensor numbers = *sample;
    struct ir_arena scratch = {0};

    if (sample->shape.rank + new_axis + (sample->type == IR_STRING) > IR_MAX_RANK)
        return ir_fail_at(
            error, name, NULL, "with an axis for the samples it would have over %d", IR_MAX_RANK);
    if (column == NULL)
        return false;
    column->is_text = sample->type == IR_STRING;
    if (column->is_text)
        numbers = spelt_out(&scratch, sample, LABEL_LETTERS);
    if (sample->type == IR_BF16) {
        numbers = (struct ir_tensor){
            IR_F32, sample->shape, IR_NEW(&scratch, float, ir_tensor_elements(sample))};
        ir_tensor_convert(sample, &numbers);
    }
    bool ok = append_numbers(writer, column, numbers, new_axis, error);
    ir_arena_clear(&scratch);
    return ok;
}

static bool add_piece(struct ir_npz_writer *writer, zip_t *archive, const struct column *column,
    const struct piece *piece)
{
    char header[IR_NPY_HEADER_BYTES];
    const char *name = column->pieces.count == 1
        ? ir_format(&writer->arena, "%s.npy", column->name)
        : ir_format(&writer->arena, "%s@%lld.npy", column->name, (long long)piece->first_sample);
    int file = fileno(column->spool);

    ir_npy_header(&piece->whole, column->is_text, header);
    if (fflush(column->spool) != 0
        || pwrite(file, header, sizeof header, piece->offset) != sizeof header)
        return false;
    zip_source_t *source = zip_source_file(archive, ir_format(&writer->arena, "/dev/fd/%d", file),
        (zip_uint64_t)piece->offset, (zip_int64_t)(sizeof header + ir_tensor_bytes(&piece->whole)));
    zip_int64_t index = source != NULL ? zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS) : -1;

    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    /* A fixed date and mode keep the bytes the same from run to run. */
    return zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0
        && zip_file_set_mtime(archive, (zip_uint64_t)index,
               mktime(&(struct tm){.tm_year = 80, .tm_mday = 2, .tm_isdst = -1}), 0)
        == 0
        && zip_file_set_external_attributes(
               archive, (zip_uint64_t)index, 0, ZIP_OPSYS_UNIX, 0100644U << 16)
        == 0;
}

static bool write_archive(struct ir_npz_writer *writer, struct ir_error *error)
{
    zip_t *archive = zip_open(writer->output.temporary, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    sigset_t all, before;
    bool ok = archive != NULL;

    IR_EACH (column, writer->columns) {
        if ((*column)->pieces.count > 1)
            ir_note(error, IR_NOTE,
                "the shape of \"%s\" changes between samples; each run of one shape is saved as "
                "\"%s@N\", N being its first sample",
                (*column)->name, (*column)->name);
        IR_EACH (piece, (*column)->pieces)
            ok = ok && add_piece(writer, archive, *column, piece);
    }
    /* libzip writes through a temporary file of its own, which an interrupt would leave behind. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    ok = ok && zip_close(archive) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!ok) {
        ir_fail_at(error, writer->output.path, "free some space, or write elsewhere",
            "cannot write it: %s",
            archive != NULL ? zip_strerror(archive) : "libzip cannot open it");
        zip_discard(archive);
    }
    return ok;
}

bool ir_npz_seal(struct ir_npz_writer *writer, struct ir_error *error)
{
    if (writer != NULL && !writer->is_sealed)
        writer->is_sealed = write_archive(writer, error);
    return writer == NULL || writer->is_sealed;
}

bool ir_npz_end(struct ir_npz_writer *writer, bool keep, struct ir_error *error)
{
    if (writer == NULL)
        return keep;
    bool ok = ir_output_close(&writer->output, keep && ir_npz_seal(writer, error), error);

    ir_arena_clear(&writer->arena);
    return ok;
}
