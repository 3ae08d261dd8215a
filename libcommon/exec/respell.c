/*
 * What the vector steps take only in other words, which a plan's own copy of the graph has. An
 * Einsum is matrix products. A float16 node works in float32 and its result is rounded, as in the
 * interpreter.
 */
#include "libcommon/decompose/einsums.h"
#include "libcommon/exec/steps/steps.h"
#include "libcommon/ops/build.h"

static bool computes_in_float16(const struct ir_node *node)
{
    if (!ir_suits_vectors(node) || node->inputs[0]->type != IR_F16 || !ir_has_float32_step(node))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && node->inputs[i]->quant != NULL)
            return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL
            && (node->outputs[i]->type != IR_F16 || node->outputs[i]->quant != NULL))
            return false;
    return true;
}

bool ir_needs_respelling(const struct ir_node *node)
{
    return computes_in_float16(node) || ir_is_plain_einsum(node);
}

/* The value keeps its id, and comes from a new node that reads a new float32 output. */
static struct ir_node *pass_on(struct ir_node *node, int index, const char *op_type)
{
    struct ir_value *kept = node->outputs[index], *fresh = ir_value_new(node->graph, NULL);
    struct ir_node *reader = ir_node_new(node->graph, node->next, "", op_type, NULL);

    fresh->type = IR_F32;
    fresh->shape = kept->shape;
    ir_node_set_output(node, index, fresh);
    ir_node_set_input(reader, 0, fresh);
    ir_node_set_output(reader, 0, kept);
    return reader;
}

static bool widen_float16(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_value **widened = IR_NEW(graph->arena, struct ir_value *, graph->value_limit);

    IR_EACH_NODE (node, graph) {
        if (!computes_in_float16(node))
            continue;

        struct ir_builder b = ir_builder_at(node, NULL, error);

        for (int i = 0; i < node->input_count; i++) {
            struct ir_value *input = node->inputs[i];

            if (input == NULL || input->type != IR_F16)
                continue;
            if (widened[input->id] == NULL
                && (widened[input->id] = ir_build_cast(&b, input, IR_F32)) == NULL)
                return false;
            ir_node_set_input(node, i, widened[input->id]);
        }
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                ir_attr_set(pass_on(node, i, "Cast"), IR_INT("to", IR_F16));
    }
    return true;
}

bool ir_respell(struct ir_graph *graph, struct ir_error *error)
{
    bool expanded = false;

    IR_EACH_NODE (node, graph) {
        if (ir_is_plain_einsum(node)) {
            pass_on(node, 0, "Identity");
            expanded |= ir_expand_einsum(node);
        }
    }
    return (!expanded || ir_graph_sort(graph, error)) && widen_float16(graph, error);
}
