/* Cutting and joining along one axis, for the operators on sequences and subgraphs too. */
#ifndef IR_OPS_SLICE_H
#define IR_OPS_SLICE_H

#include "libcommon/ops/call.h"

/*
 * Fills `part` from the elements of `whole` that begin at `start` along `axis`. It may lack the
 * axis, and then stands for one step along it.
 */
void ir_take_part(const struct ir_tensor *whole, int axis, int64_t start, struct ir_tensor *part);

/* Joins tensors of one type along `axis`, a new one if `stack`, and allocates output `index`. */
struct ir_join {
    const struct ir_tensor *parts;
    int64_t count, axis;
    bool stack;
};

bool ir_join_into(struct ir_call *call, int index, const struct ir_join *join);

#endif
