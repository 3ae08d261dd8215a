/* Questions and small edits that several rules share. */
#ifndef IR_SIMPLIFY_PATTERN_H
#define IR_SIMPLIFY_PATTERN_H

#include "libcommon/simplify/rule.h"

/*
 * The producer of a value that a rule may dissolve: it is not rounded to a grid, is no graph
 * output, and has at most `readers` uses. NULL otherwise, or if it is not an `op_type` (when
 * given).
 */
struct ir_node *ir_inner(const struct ir_value *value, const char *op_type, int readers);

/*
 * The producer of input 0, if `node` may read that producer's input instead without the loss of a
 * rounding. It is for two nodes that both only move or select elements.
 */
struct ir_node *ir_bypassable(const struct ir_node *node);

/* NULL unless the value is a constant with no grid, whose data is therefore what it means. */
const struct ir_tensor *ir_plain_constant(const struct ir_value *value);
/* Whether it is a plain constant whose elements all equal `number`. */
bool ir_is_filled_with(const struct ir_value *value, double number);
bool ir_has_channel_grid(const struct ir_value *value);

/* True only if both are static. */
bool ir_same_static_shape(const struct ir_value *a, const struct ir_value *b);
/* Random operators, those that are only carried, and any node whose subgraphs hold one. */
bool ir_is_unpredictable(const struct ir_node *node);

/* Replaces the builder's source by `value`, keeping the source's rounding with an Identity if
 * needed. */
bool ir_stand_in(struct ir_builder *b, struct ir_value *value);
/* Puts a new value, usually a constant, in the place of `old`, and under its name. */
void ir_put_constant(struct ir_value *old, struct ir_value *constant);
/* `producer` takes over the output and the origins of `reader`, its only one, which goes. */
void ir_absorb_reader(struct ir_node *producer, struct ir_node *reader);
/* `node` reads what the producer of that input reads, and gains its origins. */
void ir_absorb_producer(struct ir_node *node, int index);

/* A Transpose's perm, with its default. False for other nodes and for an unknown rank. */
bool ir_transpose_order(const struct ir_node *node, int64_t *order);
bool ir_order_is_identity(const int64_t *order, int rank);
/* Whether transposing this static shape moves only axes of size 1, and so no bytes. */
bool ir_order_keeps_bytes(const int64_t *order, const struct ir_shape *shape);
/* A reshaping operator other than Identity, or a Transpose that moves no bytes. */
bool ir_only_reshapes(const struct ir_node *node);
/*
 * For a reshape that only adds or drops axes of size 1: the axis of `from` behind each axis of
 * `to`, or -1 behind one of size 1.
 */
bool ir_match_long_axes(const struct ir_shape *from, const struct ir_shape *to, int *behind);

/* Constant axes at that input, made non-negative; 0 up to `fallback` when absent. -1 if unknown. */
int ir_axes_of(const struct ir_node *node, int index, int fallback, int64_t *axes);
/* A bit for each axis of a reduction or a global pool. 0 for other nodes, and if unknown. */
unsigned ir_reduced_axes(const struct ir_node *node);
/* A Pad's constant amounts: those before every axis, then those after. */
bool ir_pad_amounts(const struct ir_node *node, int64_t *amounts);

#endif
