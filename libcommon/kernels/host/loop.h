/* Nested loops over up to three strided operands. */
#ifndef IR_KERNELS_HOST_LOOP_H
#define IR_KERNELS_HOST_LOOP_H

#include "libcommon/graph/tensor.h"

enum { IR_LOOP_OPERANDS = 3 };

struct ir_loop_axis {
    int64_t count, strides[IR_LOOP_OPERANDS]; /* in bytes */
};

/* The outermost axis is first. With none, there is one position. */
struct ir_loop {
    int rank;
    struct ir_loop_axis axes[IR_MAX_RANK + 1];
};

struct ir_loop_position {
    int64_t offsets[IR_LOOP_OPERANDS];
    int64_t indices[IR_MAX_RANK + 1];
};

/* Adds an axis inside the others, merged with the last one where the strides allow. */
void ir_loop_nest(struct ir_loop *loop, struct ir_loop_axis axis);
/* Takes an axis out. One that is not there counts 1. */
struct ir_loop_axis ir_loop_remove(struct ir_loop *loop, int at);
int64_t ir_loop_count(const struct ir_loop *loop);
struct ir_loop_position ir_loop_at(const struct ir_loop *loop, int64_t index);

static inline void ir_loop_advance(const struct ir_loop *loop, struct ir_loop_position *position)
{
    for (int at = loop->rank - 1; at >= 0; at--) {
        const struct ir_loop_axis *axis = &loop->axes[at];
        int64_t move = position->indices[at] + 1 < axis->count ? 1 : 1 - axis->count;

        position->indices[at] += move;
        for (int i = 0; i < IR_LOOP_OPERANDS; i++)
            position->offsets[i] += move * axis->strides[i];
        if (move == 1)
            return;
    }
}

#endif
