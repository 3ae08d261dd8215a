/* Shape inference: the checks that all operators share, around each row's own. */
#include "libcommon/ops/body.h"

struct ir_call ir_call_on_values(
    const struct ir_node *node, struct ir_arena *arena, struct ir_error *error)
{
    const struct ir_tensor **inputs = IR_NEW(arena, const struct ir_tensor *, node->input_count);

    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] != NULL ? &node->inputs[i]->tensor : NULL;
    return (struct ir_call){node, inputs, node->input_count,
        IR_NEW(arena, struct ir_tensor, node->output_count), node->output_count, arena, error};
}

bool ir_check_input_count(const struct ir_node *node, struct ir_error *error)
{
    int count = node->input_count - node->capture_count;

    while (count > node->op->inputs.min && node->inputs[count - 1] == NULL)
        count--;
    if (count < node->op->inputs.min || count > node->op->inputs.max)
        return ir_reject(error, node, "export the model again",
            "it has %d inputs; %s takes at %s %d", count, node->op_type,
            count < node->op->inputs.min ? "least" : "most",
            count < node->op->inputs.min ? node->op->inputs.min : node->op->inputs.max);
    for (int i = 0; i < node->op->inputs.min; i++)
        if (node->inputs[i] == NULL)
            return ir_reject(error, node, "export the model again",
                "input %d is empty, and %s needs it", i, node->op_type);
    if (node->output_count == 0)
        return ir_reject(error, node, "export the model again", "it has no output");
    return ir_check_attributes(node, error);
}

bool ir_infer_call(struct ir_call *call)
{
    const struct ir_node *node = call->node;

    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = (struct ir_tensor){.shape.rank = IR_UNKNOWN};
    if (!ir_check_input_count(node, call->error))
        return false;
    if (node->op->infer != NULL && !node->op->infer(call))
        return false;
    for (int i = 0; i < call->output_count; i++)
        if (ir_shape_is_too_large(&call->outputs[i].shape))
            return ir_reject(call->error, node,
                "check the model's shapes, or give smaller ones with --shape",
                "its output would be %s, over the limit of 2^36 elements",
                IR_SHAPE_TEXT(&call->outputs[i].shape));
    return true;
}

static enum ir_type sequence_element_type(const struct ir_node *node, enum ir_type declared)
{
    const struct ir_value *input = ir_input(node, 0);

    if (input == NULL)
        return (enum ir_type)ir_get_int(node, "dtype");
    if (node->capture_count > 0 || ir_is_among(node, "If Loop"))
        return declared;
    return input->type == IR_SEQUENCE ? input->element_type : input->type;
}

bool ir_infer_node(struct ir_node *node, struct ir_error *error)
{
    if (node->op == NULL)
        return true;
    if (node->op->infer == NULL)
        return ir_check_input_count(node, error);
    /* Behind an operator that is only carried, nothing may be known. */
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && node->inputs[i]->type == IR_UNDEFINED)
            return ir_check_input_count(node, error);

    struct ir_arena scratch = {0};
    struct ir_call call = ir_call_on_values(node, &scratch, error);
    bool ok = ir_infer_call(&call);

    for (int i = 0; ok && i < node->output_count; i++) {
        struct ir_value *output = node->outputs[i];
        if (output == NULL)
            continue;
        output->type = call.outputs[i].type;
        output->shape = call.outputs[i].shape;
        if (output->type == IR_SEQUENCE)
            output->element_type = sequence_element_type(node, output->element_type);
    }
    if (ok && ir_has_trait(node, IR_CONTROLS))
        ir_settle_bodies(node, call.outputs);
    ir_arena_clear(&scratch);
    return ok;
}
