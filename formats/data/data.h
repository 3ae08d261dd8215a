/* DATA, as irpipe(7) describes it: arrays, tables, images and sound turned into a graph's samples.
 */
#ifndef IR_FORMATS_DATA_H
#define IR_FORMATS_DATA_H

#include "formats/file/file.h"
#include "libcommon/exec/samples.h"

struct ir_data_options {
    ir_string_list sources; /* each DATA argument */
    ir_string_list mean, std; /* "127.5", "0.4,0.5,0.6", or either after "NAME=" */
    bool bgr, letterbox, no_bgr, no_letterbox;
    ir_string_list skip_columns;
    const char *header, *delimiter, *decimal; /* settle a table that is ambiguous */
    int hop, rate; /* 0 when not given */
    bool reads_every_sample; /* so an archive's CRC needs no pass of its own */
};

/* How the samples came in, which is how results go out. */
enum ir_stacking {
    IR_STACK_SINGLE, /* one sample, in the input's own shape */
    IR_STACK_NEW_AXIS,
    IR_STACK_BATCH,
};

struct ir_data {
    struct ir_samples samples;
    enum ir_stacking stacking;
    bool has_table, has_sound, has_recordings;
    int64_t batch, copies; /* of the last sample's `batch` images, so many only fill it up */
    const struct ir_image_form **image_forms; /* by input; NULL where it gets no images */
};

/* It lasts as the arena does. NULL on failure. */
struct ir_data *ir_data_open(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_data_options *options, struct ir_error *error);

/* For a caller who may not have read every sample after all: the CRC of what is left. */
bool ir_data_check_rest(const struct ir_data *data, struct ir_error *error);

/*
 * The file that an item came from, where a sample is `batch` items. NULL for random ones. If it is
 * an image, `form` says how it was prepared, and is otherwise set to NULL.
 */
const char *ir_data_origin(
    const struct ir_data *data, int64_t item, int64_t batch, const struct ir_image_form **form);

/* Stores how images and sound were prepared and what the columns are called, for later stages. */
bool ir_data_remember(const struct ir_data *data, struct ir_graph *graph, struct ir_error *error);
bool ir_data_has_image_flags(const struct ir_data_options *options);
/*
 * The same for the flags alone. They are for the inputs that they name, or for the only one with an
 * image's shape. False, with no error set, when there is no such input.
 */
bool ir_data_remember_flags(
    struct ir_graph *graph, const struct ir_data_options *options, struct ir_error *error);

/* One whole array from a .npy, a .pb, a table, or an .npz (its only member, or the one `name`d). */
bool ir_array_read(struct ir_arena *arena, const char *path, const char *name,
    struct ir_tensor *array, struct ir_error *error);
/* The same from a file that is loaded. Of a table it takes only `column`, unless that is NULL. */
bool ir_array_in(struct ir_arena *arena, const struct ir_bytes *bytes, const char *column,
    struct ir_tensor *array, struct ir_error *error);
/*
 * The same for an input's one value, which may also be a raw file. Where no file has that name,
 * `text` may be numbers with commas between; a single one fills a fixed shape.
 */
bool ir_array_read_for(struct ir_arena *arena, const char *text, const struct ir_value *input,
    struct ir_tensor *array, struct ir_error *error);

struct ir_named_array {
    const char *name;
    struct ir_tensor tensor;
};

typedef IR_LIST(struct ir_named_array) ir_array_list;

/* Every member of an .npz. */
bool ir_npz_read(
    struct ir_arena *arena, const char *path, ir_array_list *arrays, struct ir_error *error);

/* Writes an .npz sample by sample, without holding them in memory. */
struct ir_npz_writer *ir_npz_begin(
    const char *path, enum ir_stacking stacking, struct ir_error *error);
bool ir_npz_append(struct ir_npz_writer *writer, const char *name, const struct ir_tensor *sample,
    struct ir_error *error);
/* Writes the archive beside its place, so that little can fail in ir_npz_end. It takes NULL. */
bool ir_npz_seal(struct ir_npz_writer *writer, struct ir_error *error);
/* With `keep`, puts the file in place. It frees the writer either way, and takes NULL. */
bool ir_npz_end(struct ir_npz_writer *writer, bool keep, struct ir_error *error);

#endif
