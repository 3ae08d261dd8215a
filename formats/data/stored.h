/* Arrays that stay on disk until a sample of them is wanted, and the readers that find them. */
#ifndef IR_FORMATS_DATA_STORED_H
#define IR_FORMATS_DATA_STORED_H

#include "formats/data/data.h"
#include "formats/file/file.h"

/* Row-major elements at `offset` in a file. */
struct ir_stored {
    const char *label; /* for messages */
    const char *name; /* the array's own, if it has one */
    const char *path; /* NULL when it is in `spool` */
    FILE *spool;
    int64_t offset;
    struct ir_checksum *checksum; /* NULL but for an archive's member that is read in place */
    enum ir_type type;
    struct ir_shape shape;
    bool big_endian, is_table, is_raw;
    ir_string_list columns; /* the names of those that were read of a table, if it has any */
    const char *foreign_type; /* NumPy's code for elements that are no real numbers, or NULL */
};

typedef IR_LIST(struct ir_stored) ir_stored_list;

/* What readers share. Whatever cannot be read in place is copied to one unnamed temporary file. */
struct ir_store {
    struct ir_arena *arena;
    FILE *spool;
    struct ir_error *error;
    IR_LIST(struct ir_checksum *) checksums; /* of the members that are read in place */
};

/* An unnamed file in $TMPDIR, closed when the arena is cleared. NULL on failure. */
FILE *ir_temporary_file(struct ir_arena *arena, struct ir_error *error);
bool ir_temporary_failed(struct ir_error *error);

/* Points `array` at the end of the spool, where the caller then writes its elements. */
bool ir_store_begin(struct ir_store *store, struct ir_stored *array);
bool ir_store_end(struct ir_store *store);
bool ir_store_tensor(
    struct ir_store *store, const struct ir_tensor *tensor, struct ir_stored *array);

/* Refuses a foreign type. That waits for the array's use, as an archive may hold names too. */
bool ir_stored_check_type(const struct ir_stored *array, struct ir_error *error);
/* `count` elements from number `first`, in the array's own type. Any thread may call it. */
bool ir_stored_read(const struct ir_stored *array, int64_t first, int64_t count, void *elements,
    struct ir_error *error);
bool ir_stored_load(struct ir_arena *arena, const struct ir_stored *array, struct ir_tensor *tensor,
    struct ir_error *error);

/* Of the `size` bytes at the member's offset. A read that takes the last of them fails if it is
 * wrong. */
void ir_checksum_begin(
    struct ir_arena *arena, struct ir_stored *member, int64_t size, uint32_t expected);
/* Bytes that were read at that offset in the file. Any thread may give any, in any order. */
bool ir_checksum_add(struct ir_checksum *checksum, int64_t offset, const uint8_t *bytes,
    int64_t count, struct ir_error *error);
/* Reads and checks all that is left. */
bool ir_checksum_finish(struct ir_checksum *checksum, struct ir_error *error);

enum { IR_NPY_HEADER_BYTES = 384 };

/*
 * `array` says where the .npy file lies, which is `size` bytes long and starts with `start`. It
 * comes back describing the elements.
 */
bool ir_npy_open(
    struct ir_store *store, const struct ir_bytes *start, int64_t size, struct ir_stored *array);
/* False for a type that NumPy lacks. With `is_text`, the last axis holds each string's UTF-32. */
bool ir_npy_header(const struct ir_tensor *array, bool is_text, char header[IR_NPY_HEADER_BYTES]);

/* With `checks_later`, only reading an array to its end shows that it is damaged. */
bool ir_npz_open(struct ir_store *store, const char *path, const struct ir_bytes *bytes,
    bool checks_later, ir_stored_list *arrays);

struct ir_table_request {
    const struct ir_data_options *options;
    int64_t widths[2]; /* the numbers of columns that would do; 0 for any */
    const char *column; /* read only this one; NULL for all */
    const struct ir_value *input; /* that the array is for; NULL if none */
    ir_string_list columns; /* the names that the input's elements go by, if known */
};

/* Gives a float64 array of rows by columns. */
bool ir_table_open(struct ir_store *store, const struct ir_bytes *bytes,
    const struct ir_table_request *request, struct ir_stored *array);

enum ir_data_kind {
    IR_DATA_UNKNOWN,
    IR_DATA_IMAGE,
    IR_DATA_NPY,
    IR_DATA_NPZ,
    IR_DATA_PROTO,
    IR_DATA_RAW,
    IR_DATA_SOUND,
    IR_DATA_TABLE
};

enum ir_data_kind ir_data_kind_by_name(const char *path);
/* By its first bytes, then by its name. */
enum ir_data_kind ir_data_kind_of(const struct ir_bytes *bytes);
/* The arrays in a file of any kind but an image or sound. */
bool ir_arrays_open(struct ir_store *store, const char *path, const struct ir_bytes *bytes,
    const struct ir_table_request *request, ir_stored_list *arrays);
/* The one with that name, or the only one if `any_will_do`. NULL, with the error set, otherwise. */
const struct ir_stored *ir_arrays_pick(struct ir_store *store, const char *path,
    const ir_stored_list *arrays, const char *name, bool any_will_do);

#endif
