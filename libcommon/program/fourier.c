/* DFT and STFT, as a convolution of each frame with the transform's matrix. */
#include "libcommon/program/products.h"

/* A linear operator's matrix, input by output: what it makes of each unit vector. */
static const float *responses(
    struct ir_lowering *l, const struct ir_node *node, struct ir_shape shape)
{
    struct ir_tensor units = {IR_F32, shape,
                         IR_NEW(l->arena, float, shape.dims[0] * shape.dims[0])},
                     output = {0};
    const struct ir_tensor *inputs[4] = {&units};
    struct ir_error error = {0};

    for (int64_t i = 0; i < shape.dims[0]; i++)
        ((float *)units.data)[i * shape.dims[0] + i] = 1;
    for (int i = 1; i < node->input_count; i++)
        inputs[i] = ir_input_constant(node, i);
    return ir_evaluate(
               &(struct ir_call){node, inputs, node->input_count, &output, 1, l->arena, &error})
        ? output.data
        : NULL;
}

/* The samples in one frame, and from one frame to the next. False unless they are adjacent. */
static bool find_frames(const struct ir_node *node, int64_t *length, int64_t *step)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t axis = -2;

    if (ir_is(node, "STFT")) {
        if (ir_constant_ints(ir_input(node, 3), length, 1) != 1)
            *length = ir_input_shape(node, 2)->dims[0];
        return ir_constant_ints(node->inputs[1], step, 1) == 1;
    }
    ir_constant_ints(ir_input(node, 2), &axis, 1);
    *length = *step = shape->dims[shape->rank - 2];
    return shape->rank > 2 && (axis == -2 || axis == shape->rank - 2);
}

bool ir_lower_fourier(struct ir_lowering *l, const struct ir_layer *layer)
{
    enum { LONGEST_FRAME = 4096 };
    const struct ir_node *head = layer->head;
    struct ir_shape probe = *ir_input_shape(head, 0), result = head->outputs[0]->shape;
    int time = ir_is(head, "STFT") ? 1 : probe.rank - 2;
    int64_t length, step, parts = ir_shape_product(&probe, time + 1, probe.rank);
    int64_t channels = ir_shape_product(&result, result.rank - 2, result.rank);

    if (layer->inputs.count > 1 || !find_frames(head, &length, &step)
        || IR_MAX(length, channels / 2) > LONGEST_FRAME)
        return ir_refuse(l,
            "it is not along the last axis of samples, with constant frames of up to %d",
            LONGEST_FRAME);

    int32_t depth = (int32_t)(length * parts), batches = (int32_t)ir_shape_product(&probe, 0, time);
    struct irk_conv conv = {
        .window = {{1, 1, (int32_t)(probe.dims[time] * parts)},
            {1, 1, (int32_t)(ir_shape_elements(&result) / batches / channels)}, {1, 1, depth},
            {1, 1, (int32_t)(IR_MIN(step, probe.dims[time]) * parts)}, {1, 1, 1}},
        .batches = batches,
        .groups = 1,
        .inputs = 1,
        .outputs = (int32_t)channels,
        .input_steps = {0, 1},
        .output_steps = {1, (int32_t)channels},
        .input = ir_operand_of(l, head->inputs[0]).format,
        .weights = {.bits = 32, .depth = depth},
        .rescale = ir_real_rescale(l, layer)};
    struct ir_value matrix = {.type = IR_F32, .shape = IR_SHAPE(depth, channels)};
    struct ir_filter filter = {&matrix, .channels = channels, .depth = depth, .turned = true,
        .group_channels = channels, .taps = 1};

    for (int axis = 0; axis <= time; axis++)
        probe.dims[axis] = axis == 0 ? depth : axis == time ? length : 1;
    if (!l->measuring && (matrix.data = (void *)responses(l, head, probe)) == NULL)
        return ir_refuse(l, "its matrix cannot be worked out");
    return IR_EMIT(l, "conv_float", &conv, ir_operand_of(l, head->inputs[0]),
        (struct ir_operand){IR_IN_ARRAY, .array = ir_real_weights(l, &filter).data},
        ir_result_of(l, layer), ir_borrow(l, 4 * (int64_t)depth));
}
