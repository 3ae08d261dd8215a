/* Identities, Reshapes and Transposes that do nothing, or that follow one another. */

#include "libcommon/simplify/steps.h"

static bool drop_identity(struct ir_builder *b, struct ir_node *node)
{
    return ir_stand_in(b, node->inputs[0]);
}

static bool reshapes_statically(const struct ir_node *node)
{
    return ir_only_reshapes(node) && ir_shape_elements(&node->outputs[0]->shape) > 0;
}

static bool reshapes_to_itself(const struct ir_node *node)
{
    return ir_only_reshapes(node) && ir_same_static_shape(node->inputs[0], node->outputs[0])
        && !ir_has_channel_grid(node->inputs[0]);
}

static bool merge_reshapes(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *first = ir_bypassable(node);

    if (!ir_only_reshapes(first) || (ir_is(first, "Transpose") && ir_is(node, "Transpose")))
        return false;
    return ir_stand_in(b, ir_build_reshape(b, first->inputs[0], node->outputs[0]->shape));
}

static bool has_computed_shape(const struct ir_node *node)
{
    return !ir_is_constant(ir_input(node, 1)) && ir_shape_elements(&node->outputs[0]->shape) > 0;
}

static bool state_shape(struct ir_builder *b, struct ir_node *node)
{
    return ir_stand_in(b, ir_build_reshape(b, node->inputs[0], node->outputs[0]->shape));
}

const struct ir_rule ir_reshape_rules[] = {
    {"identity", "an Identity that keeps the grid", "Identity", true, .apply = drop_identity},
    {"same-shape", "a reshape to the shape that it has", NULL, true, reshapes_to_itself,
        drop_identity},
    {"reshape-chain", "two reshapes are one", NULL, true, reshapes_statically, merge_reshapes},
    {"stated-shape", "a Reshape whose result is known needs no computed shape", "Reshape", true,
        has_computed_shape, state_shape},
    {0},
};

static bool keeps_order(const struct ir_node *node)
{
    int64_t order[IR_MAX_RANK];

    return ir_transpose_order(node, order)
        && ir_order_is_identity(order, ir_input_shape(node, 0)->rank);
}

static bool merge_transposes(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *first = ir_bypassable(node);
    int64_t inner[IR_MAX_RANK], outer[IR_MAX_RANK], order[IR_MAX_RANK];

    if (!ir_transpose_order(first, inner) || !ir_transpose_order(node, outer))
        return false;
    for (int i = 0; i < ir_input_shape(node, 0)->rank; i++)
        order[i] = inner[outer[i]];
    return ir_stand_in(b, ir_build_transpose(b, first->inputs[0], order));
}

/* The order in which `second` leaves the long axes of the input of `first`, with `middle` between.
 */
static int trace_long_axes(const struct ir_node *first, const struct ir_node *middle,
    const struct ir_node *second, int64_t *axes)
{
    int64_t inner[IR_MAX_RANK], outer[IR_MAX_RANK];
    int behind[IR_MAX_RANK], count = 0;

    if (!ir_transpose_order(first, inner) || !ir_transpose_order(second, outer)
        || !ir_match_long_axes(ir_input_shape(middle, 0), ir_input_shape(second, 0), behind))
        return -1;
    for (int i = 0; i < ir_input_shape(second, 0)->rank; i++)
        if (behind[outer[i]] >= 0)
            axes[count++] = inner[behind[outer[i]]];
    return count;
}

static bool cancel_around_squeeze(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *middle = ir_bypassable(node);

    if (!ir_only_reshapes(middle))
        return false;

    const struct ir_node *first = ir_bypassable(middle);
    int64_t axes[IR_MAX_RANK];
    int count = trace_long_axes(first, middle, node, axes);

    if (count < 0 || !ir_quant_equal(first->inputs[0]->quant, middle->inputs[0]->quant)
        || !ir_quant_equal(first->inputs[0]->quant, node->inputs[0]->quant))
        return false;
    for (int i = 1; i < count; i++)
        if (axes[i] < axes[i - 1])
            return false;
    return ir_stand_in(b, ir_build_reshape(b, first->inputs[0], node->outputs[0]->shape));
}

const struct ir_rule ir_transpose_rules[] = {
    {"same-order", "a Transpose that moves no axis", "Transpose", true, keeps_order, drop_identity},
    {"transpose-chain", "two Transposes are one, or none", "Transpose", true,
        .apply = merge_transposes},
    {"transposes-around-squeeze", "Transposes cancel across the coming and going of unit axes",
        "Transpose", true, .apply = cancel_around_squeeze},

    {0},
};
