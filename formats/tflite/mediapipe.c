/* MediaPipe's custom layers, whose options are the bytes of a C structure. */
#include <inttypes.h>
#include <math.h>

#include "formats/tflite/reader.h"

/* The places of the structures' 32-bit numbers. A transposed convolution has the first three. */
enum { PADDING, STRIDE_WIDTH, STRIDE_HEIGHT, FILTER_WIDTH, FILTER_HEIGHT, ACTIVATION };
enum { PADS_SAME = 1, PADS_VALID, OPERATORS_A_TAP = 3 };

/* A position in a window is stored as a float, and this keeps it from being rounded down. */
#define POSITION_MARGIN 0.1

static int64_t member(struct tflite_call *call, int place)
{
    struct ir_flat_vector numbers = ir_flat_vector(call->table, OPERATOR_CUSTOM_OPTIONS);

    numbers.width = 4;
    numbers.count /= 4;
    if (place < numbers.count)
        return ir_flat_int_at(numbers, place);
    tflite_invalid(call, "its options have %d numbers, and need %d", numbers.count, place + 1);
    return 0;
}

/* With no padding yet. The kernel is the options' unless one is given. */
static bool read_window(struct tflite_call *call, const int64_t *kernel, struct tflite_window *w)
{
    int64_t padding = member(call, PADDING);

    *w = (struct tflite_window){2};
    for (int i = 0; i < 2; i++) {
        w->strides[i] = member(call, STRIDE_HEIGHT - i);
        w->kernel[i] = kernel != NULL ? kernel[i] : member(call, FILTER_HEIGHT - i);
        if (w->strides[i] < 1 || w->kernel[i] < 1
            || (padding != PADS_SAME && padding != PADS_VALID))
            tflite_invalid(call,
                "its window has size %" PRId64 ", stride %" PRId64 " and padding %" PRId64,
                w->kernel[i], w->strides[i], padding);
    }
    return !tflite_failed(call);
}

/*
 * SAME multiplies a size by the stride, in MediaPipe's delegates. Its plain kernel gives less where
 * the stride does not divide the size, and that stands if the file declares it.
 */
static int64_t enlarged_size(struct tflite_call *call, const struct tflite_window *w, int axis)
{
    const struct ir_shape *declared = &call->output_tensors[0]->shape;
    int64_t size = tflite_input(call, 0)->shape.dims[1 + axis], stride = w->strides[axis];
    int64_t full = (size - 1) * stride + w->kernel[axis];
    int64_t plain = full - tflite_same_padding(size, w->kernel[axis], stride, 1);

    if (member(call, PADDING) == PADS_VALID)
        return full;
    return declared->rank == 4 && declared->dims[1 + axis] == plain ? plain : size * stride;
}

struct ir_value *tflite_biased_transpose_conv(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0), *weights = tflite_input(call, 1);
    struct tflite_window w;
    int64_t extra[2];

    if (!tflite_expect_rank(call, 0, 4) || !tflite_expect_rank(call, 1, 4)
        || !read_window(call, weights->shape.dims + 1, &w))
        return NULL;
    for (int i = 0; i < 2; i++) {
        int64_t excess =
            (x->shape.dims[1 + i] - 1) * w.strides[i] + w.kernel[i] - enlarged_size(call, &w, i);

        w.pads[i] = IR_MAX(excess, 0) / 2;
        w.pads[2 + i] = IR_MAX(excess, 0) - w.pads[i];
        extra[i] = IR_MAX(-excess, 0);
    }
    x = tflite_channels_first(call, x);
    weights = ir_build_transpose(b, weights, (int64_t[]){3, 0, 1, 2});
    return tflite_channels_last(call,
        IR_BUILD(b, "ConvTranspose", IR_IN(x, weights, tflite_input(call, 2)),
            IR_WITH(TFLITE_WINDOW_ATTRIBUTES(w), IR_INT_ARRAY("output_padding", 2, extra))));
}

/* For each window of `x`, the position in it of the first element that equals `largest`. */
static struct ir_value *positions_of(struct tflite_call *call, struct ir_value *x,
    struct ir_value *largest, const struct tflite_window *w)
{
    struct ir_builder *b = &call->b;
    struct ir_value *positions = ir_build_scalar(b, IR_F32, POSITION_MARGIN);
    struct ir_value *axes = IR_BUILD_INTS(b, 2, 3), *steps = ir_build_ints(b, 2, w->strides);
    struct ir_value *pads =
        IR_BUILD_INTS(b, 0, 0, w->pads[0], w->pads[1], 0, 0, w->pads[2], w->pads[3]);

    x = IR_OP(b, "Pad", x, pads, ir_build_scalar(b, IR_F32, -INFINITY));
    for (int64_t tap = w->kernel[0] * w->kernel[1] - 1; tap >= 0 && !tflite_failed(call); tap--) {
        int64_t row = tap / w->kernel[1], column = tap % w->kernel[1];
        struct ir_value *starts = IR_BUILD_INTS(b, row, column);
        struct ir_value *ends =
            IR_BUILD_INTS(b, row + (largest->shape.dims[2] - 1) * w->strides[0] + 1,
                column + (largest->shape.dims[3] - 1) * w->strides[1] + 1);
        struct ir_value *wins =
            IR_OP(b, "Equal", IR_OP(b, "Slice", x, starts, ends, axes, steps), largest);

        positions = IR_OP(
            b, "Where", wins, ir_build_scalar(b, IR_F32, (double)tap + POSITION_MARGIN), positions);
    }
    return positions;
}

struct ir_value *tflite_pool_with_positions(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    struct tflite_window w;

    if (!tflite_expect_rank(call, 0, 4) || !read_window(call, NULL, &w)
        || !tflite_afford_operators(
            call->reader, OPERATORS_A_TAP * IR_MIN(w.kernel[0] * w.kernel[1], INT32_MAX)))
        return NULL;
    for (int i = 0; i < 2 && member(call, PADDING) == PADS_SAME; i++) {
        int64_t padding = tflite_same_padding(x->shape.dims[1 + i], w.kernel[i], w.strides[i], 1);

        w.pads[i] = padding / 2;
        w.pads[2 + i] = padding - w.pads[i];
    }
    x = tflite_channels_first(call, x);

    struct ir_value *largest =
        IR_BUILD(&call->b, "MaxPool", IR_IN(x), IR_WITH(TFLITE_WINDOW_ATTRIBUTES(w)));

    call->outputs[1].value = tflite_channels_last(call, positions_of(call, x, largest, &w));
    return tflite_channels_last(
        call, tflite_activate(call, largest, (int)member(call, ACTIVATION)));
}

/* Each element becomes a window of zeros, in which it stands at its position. */
struct ir_value *tflite_unpool(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0), *positions = tflite_input(call, 1);
    struct tflite_window w;

    if (!tflite_expect_rank(call, 0, 4) || !tflite_expect_rank(call, 1, 4)
        || !read_window(call, NULL, &w))
        return NULL;
    if (positions->type != IR_F32)
        return tflite_decline(call, "its indices are integers, so it is not MediaPipe's");
    if (w.kernel[0] != w.strides[0] || w.kernel[1] != w.strides[1])
        return tflite_decline(call, "its windows overlap or leave gaps");

    const int64_t *in = x->shape.dims;
    struct ir_shape spread = IR_SHAPE(in[0] * in[1], 1, in[2], 1, in[3]);
    struct ir_value *taps = tflite_table(call, IR_F32, IR_SHAPE(w.kernel[0], 1, w.kernel[1], 1));

    for (int64_t tap = 0; taps != NULL && tap < w.kernel[0] * w.kernel[1]; tap++)
        ((float *)taps->data)[tap] = (float)tap;
    positions = ir_build_reshape(b, IR_OP(b, "Floor", positions), spread);

    struct ir_value *here = IR_OP(b, "Equal", positions, taps),
                    *zero = ir_build_scalar(b, x->type, 0);

    return ir_build_reshape(b, IR_OP(b, "Where", here, ir_build_reshape(b, x, spread), zero),
        IR_SHAPE(in[0], in[1] * w.kernel[0], in[2] * w.kernel[1], in[3]));
}
