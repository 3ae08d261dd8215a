#include <string.h>

#include "libcommon/ops/op.h"

static ir_traits traits_of(const struct ir_node *node)
{
    return node != NULL && node->op != NULL ? node->op->traits : 0;
}

bool ir_has_trait(const struct ir_node *node, ir_traits traits)
{
    return (traits_of(node) & traits) != 0;
}

bool ir_has_all_traits(const struct ir_node *node, ir_traits traits)
{
    return (traits_of(node) & traits) == traits;
}

enum ir_input_role ir_role_of_input(const struct ir_node *node, int index)
{
    if (node == NULL || node->op == NULL || node->op->roles == NULL || index < 0
        || index >= node->input_count - node->capture_count)
        return IR_DATA;
    return (enum ir_input_role)node->op->roles[IR_MIN(index, (int)strlen(node->op->roles) - 1)];
}

bool ir_is_convolution(const struct ir_node *node)
{
    return ir_has_trait(node, IR_CONVOLVES) && !ir_has_trait(node, IR_TRANSPOSED);
}

bool ir_is_transposed_convolution(const struct ir_node *node)
{
    return ir_has_all_traits(node, IR_CONVOLVES | IR_TRANSPOSED);
}

bool ir_is_softmax(const struct ir_node *node)
{
    return ir_has_trait(node, IR_SOFTMAX_LIKE) && node->op->bounds.high == 1;
}

bool ir_is_discrete(const struct ir_node *node)
{
    const struct ir_value *from = ir_input(node, 0), *to = ir_output(node, 0);

    if (ir_is(node, "Cast") || ir_is(node, "CastLike"))
        return from != NULL && to != NULL && ir_type_is_float(from->type)
            && !ir_type_is_float(to->type);
    return ir_has_trait(node, IR_DISCRETE);
}

bool ir_moves_first_input(const struct ir_node *node)
{
    if (!ir_has_trait(node, IR_MOVES))
        return false;
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] != NULL && ir_type_is_float(node->inputs[i]->type))
            return false;
    return ir_input(node, 0) != NULL;
}

bool ir_result_bounds(const struct ir_node *node, float *low, float *high)
{
    if (node == NULL || node->op == NULL || node->op->bounds.low == node->op->bounds.high)
        return false;
    *low = node->op->bounds.low;
    *high = node->op->bounds.high;
    return true;
}
