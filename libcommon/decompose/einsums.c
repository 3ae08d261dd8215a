/* Einsum as the matrix products that it stands for, which have kernels and an integer form. */
#include "libcommon/decompose/einsums.h"

#include "libcommon/decompose/rules.h"

bool ir_is_plain_einsum(const struct ir_node *node)
{
    if (!ir_is(node, "Einsum") || !ir_has_fixed_shapes(node) || node->outputs[0]->type != IR_F32
        || node->outputs[0]->quant != NULL)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->quant != NULL)
            return false;
    return true;
}

static bool is_no_einsum(const struct ir_node *node, void *context)
{
    (void)context;
    return !ir_is(node, "Einsum");
}

bool ir_expand_einsum(struct ir_node *node)
{
    return ir_legalize_node(node, &(struct ir_legalizer){is_no_einsum});
}
