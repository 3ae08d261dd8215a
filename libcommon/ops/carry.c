/* Keeping a constant's codes when its elements are moved about. */
#include "libcommon/ops/op.h"

/* Runs the node with `first` in the place of its first input. */
static bool run_on(const struct ir_node *node, const struct ir_tensor *first, int output,
    struct ir_tensor *result, struct ir_arena *arena, struct ir_error *error)
{
    struct ir_call call = ir_call_on_values(node, arena, error);

    ((const struct ir_tensor **)call.inputs)[0] = first;
    if (!ir_evaluate(&call))
        return false;
    *result = call.outputs[output];
    return true;
}

/* The grid that gives each element the scale of the channel that it came from, or NULL. */
static const struct ir_quant *regrid(
    struct ir_arena *arena, const struct ir_quant *old, const struct ir_tensor *channels)
{
    const int32_t *channel = channels->data;
    int64_t count = ir_tensor_elements(channels), strides[IR_MAX_RANK];

    ir_shape_strides(&channels->shape, strides);
    for (int axis = 0; count > 0 && axis < channels->shape.rank; axis++) {
        int64_t length = channels->shape.dims[axis], stride = strides[axis], i = 0;

        while (i < count && channel[i] == channel[i / stride % length * stride])
            i++;
        if (i < count)
            continue;
        struct ir_quant *quant = ir_quant_new(arena, old->type, axis, (int)length);
        for (int k = 0; k < length; k++) {
            quant->scales[k] = old->scales[channel[k * stride]];
            quant->zero_points[k] = old->zero_points[channel[k * stride]];
        }
        return quant;
    }
    return NULL;
}

static bool moved_grid(const struct ir_node *node, struct ir_value *result,
    const struct ir_quant **quant, struct ir_error *error)
{
    const struct ir_value *input = node->inputs[0];
    struct ir_tensor channels = {IR_I32, input->shape}, moved;
    struct ir_arena scratch = {0};
    bool ok = ir_tensor_allocate(&scratch, &channels, node, error);
    int64_t run = ir_shape_product(&input->shape, input->quant->axis + 1, input->shape.rank);

    for (int64_t i = 0, count = ir_tensor_elements(&channels); ok && i < count; i++)
        ((int32_t *)channels.data)[i] = (int32_t)(i / run % input->quant->count);
    ok = ok && run_on(node, &channels, result->output_index, &moved, &scratch, error);
    *quant = ok ? regrid(result->graph->arena, input->quant, &moved) : NULL;
    ir_arena_clear(&scratch);
    return ok;
}

bool ir_carry_codes(const struct ir_node *node, struct ir_value *result, struct ir_error *error)
{
    const struct ir_value *input = ir_input(node, 0);

    if (!ir_moves_first_input(node) || input->codes == NULL)
        return true;
    const struct ir_quant *quant = input->quant;
    struct ir_arena *arena = result->graph->arena;
    /* Operators know no 4-bit types, and a byte holds each code anyway. */
    struct ir_tensor codes = {
        ir_type_size(quant->type) == 1 ? IR_U8 : quant->type, input->shape, (void *)input->codes};
    struct ir_tensor moved;

    if (quant->count > 1 && !moved_grid(node, result, &quant, error))
        return false;
    if (quant == NULL) { /* keep the meaning: the rounded weights, as floats */
        struct ir_tensor reals = {input->type, input->shape};
        if (!ir_tensor_allocate(arena, &reals, node, error))
            return false;
        ir_dequantize(input->quant, input->codes, &reals);
        return run_on(node, &reals, result->output_index, &result->tensor, arena, error);
    }
    if (!run_on(node, &codes, result->output_index, &moved, arena, error))
        return false;
    result->quant = quant;
    result->codes = moved.data;
    return true;
}
