/* Changes that keep what a graph computes and bring it to the form that integer kernels take. */
#ifndef IR_QUANT_PREPARE_H
#define IR_QUANT_PREPARE_H

#include "libcommon/graph/graph.h"

/* Folds each Gemm's alpha and beta into its constants, and gives its bias one element a channel. */
bool ir_normalize_gemms(struct ir_graph *graph, struct ir_error *error);

bool ir_has_dynamic_products(const struct ir_graph *graph);
/* Turns products on dynamically quantized activations back into float ones. */
bool ir_undo_dynamic_products(struct ir_graph *graph, struct ir_error *error);
/* Einsum has no integer form, and MatMul has. */
bool ir_expand_einsums(struct ir_graph *graph, struct ir_error *error);

#endif
