/* Operators that work in any order of their axes, once their parameters are renumbered. */
#ifndef IR_SIMPLIFY_REORIENT_H
#define IR_SIMPLIFY_REORIENT_H

#include "libcommon/simplify/pattern.h"

/* In the new layout, axis `i` is what was axis `order[i]`, and axis `a` went to `place[a]`. */
struct ir_reordering {
    int rank;
    int64_t order[IR_MAX_RANK], place[IR_MAX_RANK];
};

bool ir_can_reorient(const struct ir_node *node, int rank);
/* How many of its first inputs are tensors in the layout; the others are parameters. */
int ir_oriented_inputs(const struct ir_node *node);
/* The layout of its outputs, which differs where it drops axes. */
struct ir_reordering ir_layout_after(
    const struct ir_node *node, const struct ir_reordering *layout);
/* Renumbers the axes in its attributes and parameters. */
void ir_reorient(struct ir_builder *b, struct ir_node *node, const struct ir_reordering *layout);

#endif
