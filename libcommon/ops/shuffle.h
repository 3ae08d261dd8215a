/* DepthToSpace and SpaceToDepth, as a Transpose of six axes between two Reshapes. */
#ifndef IR_OPS_SHUFFLE_H
#define IR_OPS_SHUFFLE_H

#include "libcommon/ops/call.h"

struct ir_shuffle {
    struct ir_shape split, result;
    int64_t order[6];
    bool divides; /* the input is made of whole blocks */
};

/* `input` has four axes. With `channel_major` a block's elements are neighbours, as in mode CRD. */
struct ir_shuffle ir_shuffle_for(
    const struct ir_shape *input, int64_t block, bool to_depth, bool channel_major);
/* For a node that inference has accepted. */
struct ir_shuffle ir_shuffle_of(const struct ir_node *node, const struct ir_shape *input);

#endif
