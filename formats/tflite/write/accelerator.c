/*
 * Integer operators on an accelerator, in the few shapes that its compiler takes. A Reshape is free
 * there, and the codes stay the same.
 */
#include "formats/tflite/write/writer.h"
#include "libcommon/layout/strides.h"
#include "libcommon/target/target.h"

enum { HEIGHT = 1, WIDTH };

bool lite_is_accelerated(const struct lite_step *step)
{
    return step->on_codes && step->node->place == IR_ACCELERATOR
        && !ir_target_of(step->node->graph)->cpu_only;
}

/* One image, whose columns are axes `first` to `end - 1`. */
static struct ir_shape as_columns(const struct ir_shape *shape, int first, int end)
{
    return IR_SHAPE(1, ir_shape_product(shape, 0, first), ir_shape_product(shape, first, end),
        ir_shape_product(shape, end, shape->rank));
}

static bool is_within_plane(const struct ir_shape *shape, const struct ir_axes *axes)
{
    return shape->rank == IR_LAYOUT_RANK && shape->dims[0] == 1 && axes->items[0] >= HEIGHT
        && axes->items[axes->count - 1] <= WIDTH;
}

struct lite_tensor *lite_mean_over_plane(
    struct lite_step *step, struct lite_tensor *x, struct ir_axes axes)
{
    struct lite_tensor result = lite_result_of(step);
    struct ir_axis_order order = ir_order_as_given(x->shape.rank);
    int first = (int)axes.items[0];

    if (is_within_plane(&x->shape, &axes))
        return NULL;
    if (axes.items[axes.count - 1] - first >= axes.count) {
        for (int i = 0; i < axes.count; i++)
            order = ir_order_with_last(order, (int)axes.items[i]);
        x = lite_permute(step, x, order.axes);
        first = x->shape.rank - axes.count;
    }
    x = lite_reshape(step, x, as_columns(&x->shape, first, first + axes.count));
    result.shape = x->shape;
    result.shape.dims[WIDTH] = 1;

    struct lite_tensor *y =
        LITE_APPLY(step, BUILTIN_MEAN, result, x, lite_ints(step, IR_SHAPE(1), (int64_t[]){WIDTH}));

    return lite_reshape(step, lite_with(y, REDUCER_KEEPS_AXES, true, 1), step->result->shape);
}

struct lite_tensor *lite_stride_over_plane(
    struct lite_step *step, struct lite_tensor *x, const int64_t *starts, const int64_t *steps)
{
    const struct ir_shape *wanted = &step->result->shape;
    struct ir_shape shape = x->shape;
    struct ir_axes strided = {0};
    int64_t rest[IR_MAX_RANK];

    for (int axis = 0; axis < shape.rank; axis++) {
        rest[axis] = steps[axis] == 1 ? starts[axis] : 0;
        if (steps[axis] != 1)
            strided.items[strided.count++] = axis;
    }
    if (strided.count == 0 || is_within_plane(&shape, &strided))
        return NULL;
    for (int i = 0; i < strided.count; i++) {
        int axis = (int)strided.items[i];

        x = lite_reshape(step, x, as_columns(&shape, axis, axis + 1));
        shape.dims[axis] = wanted->dims[axis];
        x = lite_stride(step, x, (int64_t[]){0, 0, starts[axis], 0},
            (int64_t[]){1, 1, steps[axis], 1}, as_columns(&shape, axis, axis + 1));
    }
    return lite_crop(step, lite_reshape(step, x, shape), rest, *wanted);
}

/* Accelerators do not gather, but a convolution with a 1 in each row picks channels exactly. */
struct lite_tensor *lite_pick_channels(
    struct lite_step *step, struct lite_tensor *x, const struct lite_tensor *places)
{
    struct ir_arena *arena = step->model->arena;
    int64_t depth = x->shape.dims[x->shape.rank - 1], count = places->shape.dims[0];
    int8_t *ones = IR_NEW(arena, int8_t, count * depth);

    for (int64_t i = 0; i < count; i++)
        ones[i * depth + IR_MIN(IR_MAX(((const int32_t *)places->data)[i], 0), depth - 1)] = 1;

    struct lite_tensor *weights = lite_constant(step,
        (struct lite_tensor){
            NULL, IR_I8, IR_SHAPE(count, depth), ir_quant_per_tensor(arena, IR_I8, 1, 0), ones});
    enum ir_type sums = x->type == IR_I8 ? IR_I32 : IR_I64;

    return lite_pointwise(step, x, weights,
        lite_constant(step,
            (struct lite_tensor){NULL, sums, IR_SHAPE(count),
                ir_quant_per_tensor(arena, sums, x->grid->scales[0], 0),
                IR_NEW(arena, int64_t, count)}));
}
