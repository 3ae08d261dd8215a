#include "libcommon/exec/missing.h"

#include <math.h>

#include "libcommon/ops/op.h"

static bool holds_nan(const struct ir_tensor *tensor)
{
    for (int64_t i = ir_type_is_float(tensor->type) ? ir_tensor_elements(tensor) : 0; i-- > 0;)
        if (isnan(ir_tensor_real(tensor, i)))
            return true;
    return false;
}

static bool looks_for_nan(const struct ir_node *node)
{
    return ir_is(node, "IsNaN") || ir_is(node, "Where")
        || (ir_is(node, "Equal") && node->inputs[0] == node->inputs[1])
        || ir_attr(node, "nodes_missing_value_tracks_true") != NULL;
}

/* `results` are the node's on inputs that hold NaN. */
static bool deals_with_nan(const struct ir_node *node, const struct ir_tensor *results)
{
    return looks_for_nan(node) || ir_has_trait(node, IR_MOVES)
        || ir_has_trait(node, IR_READS_ONLY_SHAPE)
        || (ir_has_trait(node, IR_ELEMENTWISE) && holds_nan(results));
}

static bool runs_with_nan(const struct ir_graph *graph, struct ir_tensor *tensors,
    struct ir_arena *arena, const struct ir_value *input)
{
    struct ir_error ignored = {0};
    bool *has_nan = IR_NEW(arena, bool, graph->value_limit);
    int unread = input->use_count;

    has_nan[input->id] = true;
    for (struct ir_node *node = graph->first; node != NULL && unread > 0; node = node->next) {
        struct ir_call call = ir_call_on_values(node, arena, &ignored);
        int read = 0;

        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == NULL || ir_is_constant(node->inputs[i]))
                continue;
            ((const struct ir_tensor **)call.inputs)[i] = &tensors[node->inputs[i]->id];
            read += has_nan[node->inputs[i]->id];
        }
        if (node->op == NULL || !ir_evaluate(&call)
            || (read > 0 && !deals_with_nan(node, call.outputs)))
            return false;
        unread -= read;
        for (int i = 0; i < node->output_count; i++) {
            const struct ir_value *output = node->outputs[i];

            if (output == NULL)
                continue;
            tensors[output->id] = call.outputs[i];
            has_nan[output->id] = read > 0 && holds_nan(&call.outputs[i]);
            if (has_nan[output->id] && (output->is_output || output->quant != NULL))
                return false;
            unread += has_nan[output->id] ? output->use_count : 0;
        }
    }
    return true;
}

bool ir_takes_missing(const struct ir_value *input, int64_t column, int64_t width)
{
    const struct ir_graph *graph = input->graph;
    struct ir_arena arena = {0};
    struct ir_error ignored = {0};
    struct ir_tensor *tensors = IR_NEW(&arena, struct ir_tensor, graph->value_limit);
    bool ok = ir_type_is_float(input->type) && input->quant == NULL && !input->is_output;

    IR_EACH (each, graph->inputs) {
        struct ir_tensor *sample = &tensors[(*each)->id];

        *sample = (struct ir_tensor){(*each)->type, (*each)->shape};
        ok = ok && ir_tensor_allocate(&arena, sample, NULL, &ignored);
        for (int64_t i = ok ? ir_tensor_elements(sample) : 0; i-- > 0;)
            ir_tensor_set_real(sample, i, *each == input && i % width == column ? NAN : 1);
    }
    ok = ok && runs_with_nan(graph, tensors, &arena, input);
    ir_arena_clear(&arena);
    return ok;
}
