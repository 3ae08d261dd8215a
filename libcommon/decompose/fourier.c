/* Fourier transforms as products with constant matrices. */
#include <math.h>

#include "libcommon/decompose/rules.h"

struct fourier {
    int64_t length; /* of the transform */
    int64_t samples, parts; /* how many are read, and of how many numbers each */
    int64_t bins;
    bool inverse;
    const struct ir_tensor *window; /* may be NULL */
};

/* A row for each part of each sample, and a column for each part of each bin. */
static struct ir_value *fourier_matrix(struct ir_builder *b, enum ir_type type, struct fourier f)
{
    struct ir_value *matrix = ir_build_zeros(b, type, IR_SHAPE(f.samples * f.parts, f.bins * 2));

    for (int64_t n = 0; matrix != NULL && n < IR_MIN(f.samples, f.length); n++) {
        double gain =
            (f.window != NULL ? ir_tensor_real(f.window, n) : 1) / (f.inverse ? f.length : 1);

        for (int64_t k = 0; k < f.bins; k++) {
            double angle = (f.inverse ? 2 : -2) * M_PI * (double)(n * k % f.length) / f.length;
            double factors[2][2] = {{cos(angle), sin(angle)}, {-sin(angle), cos(angle)}};

            for (int at = 0; at < 2 * f.parts; at++)
                ir_tensor_set_real(&matrix->tensor,
                    ((n * f.parts + at / 2) * f.bins + k) * 2 + at % 2,
                    gain * factors[at / 2][at % 2]);
        }
    }
    return matrix;
}

static bool is_affordable(struct fourier f)
{
    return f.samples > 0 && f.bins > 0 && f.samples <= IR_LARGEST_TABLE / (4 * f.bins);
}

/* IR_UNKNOWN when it comes at run time. */
static int axis_of_transform(const struct ir_attempt *a)
{
    int64_t axis = -2;

    return ir_input(a->node, 2) == NULL || ir_constant_ints(a->node->inputs[2], &axis, 1) == 1
        ? ir_axis_from_front(axis, a->x->shape.rank)
        : IR_UNKNOWN;
}

static struct ir_value *put_signal_last(struct ir_attempt *a)
{
    int axis = axis_of_transform(a), last = a->x->shape.rank - 2;

    if (axis == IR_UNKNOWN || axis == last)
        return NULL;

    struct ir_value *x = ir_build_swapped(a->b, a->x, axis, last);

    x = IR_AGAIN(a->b, a->node, x, a->node->inputs[1], ir_build_scalar(a->b, IR_I64, -2));
    return ir_build_swapped(a->b, x, axis, last);
}

static struct ir_value *dft_as_product(struct ir_attempt *a)
{
    const struct ir_shape *from = &a->x->shape, *to = &a->y->shape;
    int axis = to->rank - 2;
    struct fourier f = {from->dims[axis], from->dims[axis], from->dims[axis + 1], to->dims[axis],
        ir_get_flag(a->node, "inverse")};

    if (axis_of_transform(a) != axis
        || (ir_input(a->node, 1) != NULL && ir_constant_ints(a->node->inputs[1], &f.length, 1) != 1)
        || (f.inverse && ir_get_flag(a->node, "onesided")) || !is_affordable(f))
        return NULL;

    struct ir_value *rows =
        ir_build_reshape(a->b, a->x, IR_SHAPE(ir_shape_product(to, 0, axis), f.samples * f.parts));

    return ir_build_reshape(
        a->b, IR_OP(a->b, "MatMul", rows, fourier_matrix(a->b, a->x->type, f)), *to);
}

static struct ir_value *stft_as_convolution(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    struct ir_shape shape = a->y->shape;
    struct fourier f = {.window = ir_input_constant(a->node, 2)};
    int64_t step;

    if (ir_constant_ints(ir_input(a->node, 1), &step, 1) != 1
        || (f.window == NULL
            && (ir_input(a->node, 2) != NULL
                || ir_constant_ints(ir_input(a->node, 3), &f.length, 1) != 1)))
        return NULL;
    f.samples = f.length = f.window != NULL ? ir_tensor_elements(f.window) : f.length;
    f.parts = x->shape.rank > 2 ? x->shape.dims[2] : 1;
    f.bins = shape.dims[2];
    if (!is_affordable(f))
        return NULL;

    struct ir_value *filters =
        ir_build_transpose(a->b, fourier_matrix(a->b, x->type, f), (int64_t[]){1, 0});

    filters = ir_build_reshape(a->b, filters, IR_SHAPE(2 * f.bins, 1, f.length * f.parts));
    x = ir_build_reshape(a->b, x, IR_SHAPE(shape.dims[0], 1, x->shape.dims[1] * f.parts));

    struct ir_window w = {1, 1, .kernel = {f.length * f.parts}, .dilation = {1},
        .stride = {IR_MIN(step, IR_MAX_ELEMENTS) * f.parts}};

    x = ir_build_convolution(a, (struct ir_value *[3]){x, filters}, &w);
    return ir_build_reshape(a->b, ir_build_transpose(a->b, x, (int64_t[]){0, 2, 1}), shape);
}

const struct ir_decomposition ir_fourier_forms[] = {
    {"put-signal-last", "a DFT works along the last axis of samples", "DFT", put_signal_last,
        IR_GENERAL | IR_NEEDS_FLOATS},
    {"dft-as-product", "a DFT becomes a MatMul", "DFT", dft_as_product,
        IR_GENERAL | IR_NEEDS_FLOATS},
    {"stft-as-conv", "an STFT becomes a strided convolution", "STFT", stft_as_convolution,
        IR_GENERAL | IR_NEEDS_FLOATS},
    {0},
};
