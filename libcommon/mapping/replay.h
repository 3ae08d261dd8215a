/* Running one layer on a part of its tensors, with the plain interpreter's arithmetic. */
#ifndef IR_MAPPING_REPLAY_H
#define IR_MAPPING_REPLAY_H

#include "libcommon/mapping/mapping.h"
#include "libcommon/mapping/storage.h"

struct ir_replay {
    const struct ir_placed_layer *placed; /* may be NULL for ir_read_intact */
    const struct ir_tensor_storage *storages; /* by value id; for constants, their reals */
    const struct ir_tensor *expected; /* by value id: what the plain run would store */
    struct ir_index_range rows, columns, channels; /* of the output */
    struct ir_tensor *results; /* by value id: room for what its nodes make */
    struct ir_arena *arena;
    struct ir_error *error;
};

/* Reads a box of a tensor, and fails unless it is bit for bit that of the plain run. */
bool ir_read_intact(const struct ir_replay *replay, const struct ir_value *value,
    const struct ir_box *box, struct ir_tensor *part);

/* The part of `output` that the replay makes. */
struct ir_box ir_replay_box(const struct ir_replay *replay, const struct ir_value *output);

/*
 * Fetches only what the layer's tile says that it does, and sums its input channels as many at a
 * time as the tile holds. Leaves reals in `results`.
 */
bool ir_replay_tile(const struct ir_replay *replay);

#endif
