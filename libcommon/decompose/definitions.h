/* Operators by their definitions, which the one decomposition named "decompose" writes out. */
#ifndef IR_DECOMPOSE_DEFINITIONS_H
#define IR_DECOMPOSE_DEFINITIONS_H

#include "libcommon/decompose/rules.h"

typedef struct ir_value *ir_definition(struct ir_attempt *a);

/* Whether the table lists one, or the operator is a composite, whose row holds it. */
bool ir_has_definition(const struct ir_op *op);
/* NULL when the node has none. */
ir_definition ir_build_definition;

ir_definition ir_define_einsum, ir_define_batch_normalization, ir_define_group_normalization,
    ir_define_instance_normalization, ir_define_layer_normalization;

#endif
