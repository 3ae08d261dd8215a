/* Tensors as a planned memory holds them, read and written a box at a time. */
#ifndef IR_MAPPING_STORAGE_H
#define IR_MAPPING_STORAGE_H

#include "libcommon/cost/work.h"

/* A range along each axis. */
struct ir_box {
    int rank;
    struct ir_index_range along[IR_MAX_RANK];
};

/* A tensor's elements, wherever and in whatever order they lie. */
struct ir_tensor_storage {
    uint8_t *base; /* NULL for a tensor that is not held */
    size_t stride; /* bytes from one element to the next */
    struct ir_tensor tensor; /* the stored type and the whole shape */
    int64_t ring_rows; /* row r lies at r % ring_rows; 0 when all rows are held */
    struct ir_tensor_layout layout;
};

struct ir_box ir_whole_box(const struct ir_shape *shape);
struct ir_tensor_storage ir_dense_storage(const struct ir_tensor *tensor);

/* Copies a box out as a tensor of its own, or back in. */
bool ir_storage_read(struct ir_arena *arena, const struct ir_tensor_storage *storage,
    const struct ir_box *box, struct ir_tensor *part, struct ir_error *error);
void ir_storage_write(
    const struct ir_tensor_storage *storage, const struct ir_box *box, const void *part);

/* Turn a tensor of `value`'s reals into what is stored, and back. */
bool ir_to_stored(struct ir_arena *arena, const struct ir_value *value, struct ir_tensor *tensor,
    struct ir_error *error);
bool ir_to_reals(struct ir_arena *arena, const struct ir_value *value, struct ir_tensor *tensor,
    struct ir_error *error);

#endif
