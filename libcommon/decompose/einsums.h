/* Einsum as the matrix products that it stands for. */
#ifndef IR_DECOMPOSE_EINSUMS_H
#define IR_DECOMPOSE_EINSUMS_H

#include "libcommon/graph/graph.h"

/* In float32, of fixed shapes, and with no grids. */
bool ir_is_plain_einsum(const struct ir_node *node);
/* As `ir_legalize_node`: true when it has replaced the node, and the graph then needs sorting. */
bool ir_expand_einsum(struct ir_node *node);

#endif
