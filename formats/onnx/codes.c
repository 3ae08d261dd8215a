/* What exporters put around QuantizeLinear (Q) and DequantizeLinear (DQ), ahead of the fold. */
#include <math.h>

#include "formats/onnx/versions.h"
#include "libcommon/decompose/saturation.h"
#include "libcommon/graph/stage.h"
#include "libcommon/ops/window.h"

/* The most nodes that are computed for one operand. */
enum { LONGEST_FORMULA = 64, MOST_OPERANDS = 8 };

static bool is_computable(const struct ir_value *value, int *budget)
{
    if (value == NULL || ir_is_constant(value))
        return value == NULL || value->quant == NULL;

    const struct ir_node *node = value->producer;

    if (node == NULL || node->op == NULL || node->output_count != 1 || --*budget < 0
        || node->input_count > MOST_OPERANDS
        || ir_has_trait(node, IR_CONVERTS_CODES | IR_CONTROLS | IR_RANDOM))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!is_computable(node->inputs[i], budget))
            return false;
    return true;
}

static struct ir_value *computed(struct ir_builder *b, struct ir_value *value)
{
    if (value == NULL || ir_is_constant(value))
        return value;

    const struct ir_node *node = value->producer;
    struct ir_value *operands[MOST_OPERANDS];

    for (int i = 0; i < node->input_count; i++)
        operands[i] = computed(b, node->inputs[i]);
    return IR_BUILD(b, node->op_type, node->input_count, operands, .domain = node->domain,
        .attributes_of = node);
}

struct ir_value *ir_onnx_as_constant(struct ir_value *value)
{
    if (value == NULL || ir_is_constant(value) || !is_computable(value, &(int){LONGEST_FORMULA}))
        return value;

    struct ir_error ignored = {0};
    struct ir_builder b = ir_builder_at(value->producer, NULL, &ignored);
    struct ir_value *constant = computed(&b, value);

    ir_build_discard(&b);
    return ir_is_constant(constant) ? constant : value;
}

/*
 * PyTorch casts codes to the type that they have, and computes zero points and scales. Brevitas
 * clips codes to the width that it trained.
 */
void ir_onnx_tidy_codes(struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph) {
        struct ir_value *input = ir_input(node, 0), *output = ir_output(node, 0);
        bool reads_codes =
            input != NULL && ir_type_is_integer(input->type) && ir_type_size(input->type) <= 2;

        if (reads_codes && ir_is(node, "Cast") && output->type == input->type) {
            ir_replace_value(output, input);
            ir_node_prune(node);
        } else if (ir_is_among(node, "QuantizeLinear DequantizeLinear")
            || (reads_codes && ir_has_trait(node, IR_CLAMPS))) {
            if (ir_has_trait(node, IR_CLAMPS) && ir_is(ir_sole_reader(output), "DequantizeLinear"))
                ir_doc_put_bool(ir_section_edit(graph, IR_STAGE_SOURCE), "trained", true);
            for (int i = 0; i < node->input_count; i++)
                ir_node_set_input(node, i, ir_onnx_as_constant(node->inputs[i]));
        }
    }
    ir_graph_prune(graph);
}

/* The clamp `b->source` of the quantizer's codes becomes one of its reals. */
static bool hoist_clamp(struct ir_builder *b, const struct ir_node *quantizer,
    const struct ir_quant *grid, double low, double high)
{
    struct ir_value *reals = ir_input(quantizer, 0);
    struct ir_value *x = ir_build_code_clamp(b, reals, grid, low, high);

    if (ir_is_constant(x) && ir_sole_reader(reals) == quantizer)
        ir_value_swap_names(x, reals);
    b->keep_constant_nodes = true;
    return ir_build_replace(b,
        IR_BUILD(b, "QuantizeLinear", IR_IN(x, ir_input(quantizer, 1), ir_input(quantizer, 2)),
            .attributes_of = quantizer));
}

static struct ir_node *clamp_reading(const struct ir_value *codes, float *low, float *high)
{
    IR_EACH_USE (use, codes)
        if (use->index == 0 && ir_clamp_of(use->node, low, high))
            return use->node;
    return NULL;
}

bool ir_onnx_hoist_clamps(
    struct ir_node *quantizer, const struct ir_quant *grid, struct ir_error *error)
{
    const struct ir_type_info *type = ir_type_info(grid->type);
    struct ir_node *clamp;
    float low, high;

    while (!quantizer->removed
        && (clamp = clamp_reading(quantizer->outputs[0], &low, &high)) != NULL) {
        struct ir_builder b = ir_builder_at(clamp, NULL, error);

        if (low <= type->lowest && high >= type->highest && !clamp->outputs[0]->is_output) {
            ir_move_uses(clamp->outputs[0], quantizer->outputs[0], NULL);
            ir_node_merge_origins(quantizer, clamp);
            ir_node_remove(clamp);
        } else if (!hoist_clamp(
                       &b, quantizer, grid, fmax(low, type->lowest), fmin(high, type->highest))) {
            return false;
        }
    }
    return true;
}
