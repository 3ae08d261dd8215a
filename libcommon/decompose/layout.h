/*
 * Rearranging a tensor's axes. Chains of Reshapes and Transposes are composed before any node is
 * built, so a rewrite that undoes its neighbour's rearrangement leaves nothing between the two.
 */
#ifndef IR_DECOMPOSE_LAYOUT_H
#define IR_DECOMPOSE_LAYOUT_H

#include "libcommon/ops/op.h"

enum { IR_IMAGE_RANK = 4, IR_MAX_CHAIN = 8 };

/* Reshape `from` to `split`, transpose by `order`, reshape to `to`. */
struct ir_layout {
    struct ir_shape from, split, to;
    int64_t order[IR_MAX_RANK];
};

struct ir_layout ir_layout_reshape(struct ir_shape from, struct ir_shape to);
/*
 * Each axis goes to its slot in a result of `rank` axes. Axes that share a slot are merged, in the
 * order of their `turns`, or in their own when that is NULL.
 */
struct ir_layout ir_layout_by_slots(
    const struct ir_shape *shape, const int *slots, const int *turns, int rank);
/* Rank 4, with `axis` at `position` (1 to 3), and the batch still first if it was. */
struct ir_layout ir_layout_axis_at(
    const struct ir_shape *shape, int axis, int position, int64_t batch);
struct ir_layout ir_layout_inverse(const struct ir_layout *layout);
/* The same for an operand that broadcasts to `from`. False if it would no longer broadcast. */
bool ir_layout_for_operand(
    const struct ir_layout *layout, const struct ir_shape *operand, struct ir_layout *result);

/* A Reshape, Transpose or the like that keeps its grid, and that the user has not pinned. */
bool ir_is_view(const struct ir_node *node);
/* The views that lead to `value`, as one layout, and the tensor from which they start. */
struct ir_value *ir_layout_behind(struct ir_value *value, struct ir_layout *layout);
/* Whether the layout, after the views behind `x`, changes the order of the elements. */
bool ir_layout_transposes(struct ir_value *x, const struct ir_layout *layout);

/* Around a Transpose, a Reshape may come after, before, or on both sides. */
enum ir_spelling { IR_SHORTEST, IR_TRANSPOSE_FIRST, IR_TRANSPOSE_LAST, IR_TRANSPOSE_BETWEEN };

struct ir_value *ir_build_layout(
    struct ir_builder *b, struct ir_value *x, const struct ir_layout *layout);
/* `value` anew from the start of its views. NULL when it cannot be spelt so. */
struct ir_value *ir_build_respelt(
    struct ir_builder *b, struct ir_value *value, enum ir_spelling spelling);

#endif
