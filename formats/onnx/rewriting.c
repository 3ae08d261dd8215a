#include "formats/onnx/rewriting.h"

#include <string.h>

struct ir_value *ir_onnx_widened(struct ir_builder *b, struct ir_value *x)
{
    return x != NULL && ir_type_is_half(x->type) ? ir_build_cast(b, x, IR_F32) : x;
}

bool ir_onnx_replace_narrowed(struct ir_builder *b, struct ir_value *result)
{
    return ir_build_replace(b, ir_build_cast(b, result, ir_input(b->source, 0)->type));
}

static bool is_qonnx(const char *domain)
{
    return strcmp(domain, "qonnx.custom_op.general") == 0
        || strcmp(domain, "finn.custom_op.general") == 0 || strcmp(domain, "onnx.brevitas") == 0;
}

static bool rewrite_by(
    const struct ir_onnx_rewriting *row, struct ir_node *node, int opset, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, "import", error);

    while (row->op != NULL && (opset < row->since_opset || strcmp(row->op, node->op_type) != 0))
        row++;
    /* Behind a carried operator the types may be unknown, and then this one is carried too. */
    if (row->op == NULL || node->removed || (node->op == NULL && !ir_onnx_has_typed_inputs(node)))
        return true;
    for (int i = 0; i < row->inputs; i++)
        if (ir_input(node, i) == NULL)
            return IR_ONNX_MALFORMED(&b, "input %d is missing", i);
    return row->apply(&b, node);
}

bool ir_onnx_rewrite(struct ir_node *node, int opset, struct ir_error *error)
{
    if (node->domain[0] != '\0')
        return !is_qonnx(node->domain) || rewrite_by(ir_onnx_qonnx_operators, node, opset, error);
    if (node->op != NULL)
        return opset <= IR_OPSET || rewrite_by(ir_onnx_newer_forms, node, opset, error);
    return rewrite_by(ir_onnx_newer_operators, node, opset, error)
        && rewrite_by(ir_onnx_retired_operators, node, opset, error);
}
