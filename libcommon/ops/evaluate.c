/* The plain interpreter. */
#include "libcommon/graph/part.h"
#include "libcommon/ops/expand.h"

bool ir_evaluate(struct ir_call *call)
{
    const struct ir_node *node = call->node;
    bool has_work = false;

    if (node->op == NULL)
        return ir_fail(call->error, node,
            "cut the graph before it with ircrop --extract --outputs, or export it and run it "
            "elsewhere",
            "irpipe carries %s%s%s, but cannot run it", node->domain,
            node->domain[0] != '\0' ? "." : "", node->op_type);
    if (node->op->run == NULL)
        return ir_evaluate_by_expanding(call);
    if (!ir_infer_call(call))
        return false;
    for (int i = 0; i < call->output_count; i++) {
        struct ir_tensor *output = &call->outputs[i];
        if (output->type == IR_UNDEFINED && ir_output(node, i) == NULL)
            continue;
        if (output->type != IR_UNDEFINED && ir_shape_is_static(&output->shape)
            && !ir_tensor_allocate(call->arena, output, node, call->error))
            return false;
        has_work |= output->data == NULL || ir_tensor_elements(output) != 0;
    }
    if (has_work && !node->op->run(call))
        return false;
    for (int i = 0; i < call->output_count; i++)
        if (ir_output(node, i) != NULL && call->outputs[i].data == NULL)
            return ir_reject(call->error, node, "export the model again", "%s has no output %d",
                node->op_type, i);
    return true;
}

static bool dequantized(struct ir_arena *arena, const struct ir_quant *quant, const void *codes,
    struct ir_tensor *tensor, struct ir_error *error)
{
    if (!ir_tensor_allocate(arena, tensor, NULL, error))
        return false;
    ir_dequantize(quant, codes, tensor);
    return true;
}

static bool round_to_grid(struct ir_arena *arena, const struct ir_value *value,
    struct ir_tensor *tensor, struct ir_error *error)
{
    if (value->quant == NULL)
        return true;
    struct ir_tensor codes = {value->quant->type, tensor->shape};
    if (!ir_tensor_allocate(arena, &codes, value->producer, error))
        return false;
    ir_quantize(value->quant, tensor, codes.data);
    return dequantized(arena, value->quant, codes.data, tensor, error);
}

static bool constant_reals(struct ir_arena *arena, const struct ir_value *constant,
    struct ir_tensor *tensor, struct ir_error *error)
{
    *tensor = constant->tensor;
    return constant->codes == NULL
        || dequantized(arena, constant->quant, constant->codes, tensor, error);
}

static bool evaluate_in(const struct ir_node *node, struct ir_tensor *tensors,
    struct ir_arena *arena, struct ir_error *error)
{
    struct ir_call call = ir_call_on_values(node, arena, error);

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL)
            ((const struct ir_tensor **)call.inputs)[i] = &tensors[node->inputs[i]->id];
    if (!ir_evaluate(&call))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        const struct ir_value *output = node->outputs[i];
        if (output == NULL)
            continue;
        tensors[output->id] = call.outputs[i];
        if (!round_to_grid(arena, output, &tensors[output->id], error))
            return false;
    }
    return true;
}

bool ir_evaluate_graph(const struct ir_graph *graph, const struct ir_tensor *inputs,
    struct ir_tensor *outputs, struct ir_arena *arena, struct ir_error *error)
{
    struct ir_arena scratch = {0};
    struct ir_tensor *tensors = IR_NEW(&scratch, struct ir_tensor, graph->value_limit);
    ir_value_list values = ir_graph_values(&scratch, graph);
    bool ok = true;

    IR_EACH (value, values)
        if (ok && ir_is_constant(*value))
            ok = constant_reals(&scratch, *value, &tensors[(*value)->id], error);
    for (int i = 0; ok && i < graph->inputs.count; i++) {
        const struct ir_value *input = graph->inputs.items[i];
        tensors[input->id] = inputs[i];
        ok = round_to_grid(&scratch, input, &tensors[input->id], error);
    }
    IR_EACH_NODE (node, graph)
        ok = ok && evaluate_in(node, tensors, &scratch, error);
    for (int i = 0; ok && i < graph->outputs.count; i++)
        ok = ir_tensor_copy(arena, &tensors[graph->outputs.items[i]->id], &outputs[i], error);
    ir_arena_clear(&scratch);
    return ok;
}

bool ir_evaluate_constant(
    const struct ir_node *node, struct ir_tensor *outputs, struct ir_error *error)
{
    struct ir_arena *arena = node->graph->arena;
    struct ir_call call = ir_call_on_values(node, arena, error);

    call.outputs = outputs;
    /* Moving keeps the unrounded floats, since ir_carry_codes moves the codes beside them. */
    for (int i = ir_moves_first_input(node); i < node->input_count; i++) {
        if (node->inputs[i] == NULL || node->inputs[i]->codes == NULL)
            continue;
        struct ir_tensor *reals = IR_NEW(arena, struct ir_tensor, 1);
        if (!constant_reals(arena, node->inputs[i], reals, error))
            return false;
        ((const struct ir_tensor **)call.inputs)[i] = reals;
    }
    return ir_evaluate(&call);
}
