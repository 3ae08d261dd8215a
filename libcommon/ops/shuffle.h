/* DepthToSpace and SpaceToDepth, as a Transpose of six axes between two Reshapes. */
#ifndef IR_OPS_SHUFFLE_H
#define IR_OPS_SHUFFLE_H

#include "libcommon/ops/call.h"

struct ir_shuffle {
    struct ir_shape split, result;
    int64_t order[6];
};

bool ir_read_shuffle(const struct ir_call *call, struct ir_shuffle *plan);

#endif
