/* Small steps that the expansions of several families share. */
#ifndef IR_OPS_EXPAND_H
#define IR_OPS_EXPAND_H

#include "libcommon/ops/call.h"

/* The fields of a row that has an expansion and no run of its own. */
#define IR_COMPOSITE(op, domain, opset, least, most, expansion) \
    op, domain, opset, {least, most}, 0, ir_infer_by_expanding, NULL, expansion

/* The node as inference sees it, without outputs: for sharing code with `infer` and `run`. */
struct ir_call ir_call_of(struct ir_builder *b, const struct ir_node *node);

/* Sets the first result. False when building it failed. */
bool ir_expands_to(struct ir_value **results, struct ir_value *result);
/* `op(x, number)`, with the number in the type of `x`. */
struct ir_value *ir_build_with(
    struct ir_builder *b, const char *op, struct ir_value *x, double number);
/* `x` itself when the factor is 1. */
struct ir_value *ir_build_scaled(struct ir_builder *b, struct ir_value *x, double factor);
/* `x` itself when `addend` is NULL. */
struct ir_value *ir_build_plus(struct ir_builder *b, struct ir_value *x, struct ir_value *addend);
/* A constant where the shape is static. */
struct ir_value *ir_build_shape_of(struct ir_builder *b, struct ir_value *x);
/* A reduction over axes `first` to `end - 1`, which stay as ones. */
struct ir_value *ir_build_reduce(
    struct ir_builder *b, const char *op, struct ir_value *x, int first, int end);
struct ir_value *ir_build_softmax(struct ir_builder *b, struct ir_value *x, int64_t axis);

/* An `infer` for operators that only expand: it tries the expansion in a graph of its own. */
bool ir_infer_by_expanding(struct ir_call *call);
/* Computes one that import had to leave whole, now that its inputs' shapes and values are known. */
bool ir_evaluate_by_expanding(struct ir_call *call);

/* A vector of the attribute's floats, ints or strings, or its tensor. NULL when it has none. */
struct ir_value *ir_build_attribute(
    struct ir_builder *b, const struct ir_node *node, const char *name);

/* Status 1 unless the first `count` inputs, where present, have static shapes. */
bool ir_need_static(struct ir_builder *b, const struct ir_node *node, int count);
/* Status 1 unless the input's rank is known. */
bool ir_need_rank(struct ir_builder *b, const struct ir_node *node, int index);

#endif
