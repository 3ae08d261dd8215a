/* DFT and STFT along the last axis of samples. */
#include <math.h>

#include "libcommon/program/lowering.h"

/* The samples in one frame, and from one frame to the next. False unless they are adjacent. */
static bool find_frames(const struct ir_node *node, int64_t *length, int64_t *step)
{
    const struct ir_shape *shape = ir_input_shape(node, 0), *result = &node->outputs[0]->shape;
    int64_t axis = -2;

    if (ir_is(node, "STFT")) {
        if (ir_constant_ints(ir_input(node, 3), length, 1) != 1)
            *length = ir_input_shape(node, 2)->dims[0];
        return ir_constant_ints(node->inputs[1], step, 1) == 1;
    }
    ir_constant_ints(ir_input(node, 2), &axis, 1);
    *step = shape->dims[shape->rank - 2];
    if (ir_constant_ints(ir_input(node, 1), length, 1) != 1)
        *length = ir_get_flag(node, "inverse") ? result->dims[result->rank - 2] : *step;
    return axis == -2 || axis == shape->rank - 2;
}

static const float *roots_of_unity(struct ir_lowering *l, int64_t length, bool inverse)
{
    float *roots = IR_NEW(l->arena, float, 2 * length);

    for (int64_t i = 0; i < length; i++) {
        double angle = (inverse ? 2 : -2) * M_PI * (double)i / (double)length;

        roots[2 * i] = (float)cos(angle);
        roots[2 * i + 1] = (float)sin(angle);
    }
    return ir_keep(l, roots, IR_F32, 2 * length);
}

static const float *window_of(struct ir_lowering *l, const struct ir_node *node)
{
    const struct ir_tensor *window = ir_is(node, "STFT") ? ir_input_constant(node, 2) : NULL;

    if (window == NULL)
        return NULL;

    struct ir_tensor reals = {
        IR_F32, window->shape, IR_NEW(l->arena, float, ir_tensor_elements(window))};

    ir_tensor_convert(window, &reals);
    return ir_keep(l, reals.data, IR_F32, ir_tensor_elements(window));
}

bool ir_lower_fourier(struct ir_lowering *l, const struct ir_layer *layer)
{
    enum { LONGEST_FRAME = 65536 };
    const struct ir_node *head = layer->head;
    const struct ir_shape *shape = ir_input_shape(head, 0), *result = &head->outputs[0]->shape;
    bool slides = ir_is(head, "STFT"), inverse = !slides && ir_get_flag(head, "inverse");
    int time = slides ? 1 : shape->rank - 2;
    int64_t length, step, parts = ir_shape_product(shape, time + 1, shape->rank);

    if (layer->inputs.count > 1 || !find_frames(head, &length, &step) || length > LONGEST_FRAME)
        return ir_refuse(l,
            "it is not along the last axis of samples, with constant frames of up to %d",
            LONGEST_FRAME);

    bool gives_reals = result->dims[result->rank - 1] == 1;
    struct ir_operand input = ir_operand_of(l, head->inputs[0]), output = ir_result_of(l, layer);
    struct irk_fourier fourier = {
        .batches = (int32_t)ir_shape_product(shape, 0, time),
        .frames = slides ? (int32_t)result->dims[1] : 1,
        .batch_step = (int32_t)(shape->dims[time] * parts),
        .frame_step = (int32_t)(IR_MIN(step, shape->dims[time]) * parts),
        .samples = (int32_t)IR_MIN(length, shape->dims[time]),
        .parts = (int32_t)parts,
        .length = (int32_t)length,
        .bins = (int32_t)result->dims[result->rank - 2],
        .points = (int32_t)(parts == 1 && length % 2 == 0 && !gives_reals ? length / 2 : length),
        .gives_reals = gives_reals,
        .gain = inverse ? 1 / (float)length : 1,
        .roots = roots_of_unity(l, length, inverse),
        .window = window_of(l, head),
        .input = input.format,
        .output = output.format,
    };

    return IR_EMIT(l, "fourier", &fourier, input, output,
        ir_borrow(l, 4 * (int64_t)sizeof(float) * fourier.points));
}
