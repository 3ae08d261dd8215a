/* Operators that reshape, join, cut, pad, repeat or pick. */
#include "formats/tflite/write/writer.h"
#include "libcommon/layout/strides.h"

/* Of a CONCATENATION in TFLite Micro. */
enum { MOST_JOINED = 10 };

static struct lite_tensor *list_of(struct lite_step *step, const struct ir_shape *shape)
{
    return lite_ints(step, IR_SHAPE(shape->rank), shape->dims);
}

struct lite_tensor *lite_reshape(
    struct lite_step *step, struct lite_tensor *x, struct ir_shape shape)
{
    if (!ir_shape_equal(&x->shape, &shape) && x->producer != NULL
        && x->producer->code == BUILTIN_RESHAPE)
        x = x->producer->inputs.items[0];
    if (ir_shape_equal(&x->shape, &shape))
        return x;
    return LITE_APPLY(step, BUILTIN_RESHAPE, lite_like(x, shape), x, list_of(step, &shape));
}

struct lite_tensor *lite_reshaping(struct lite_step *step)
{
    return lite_reshape(step, lite_operand(step, 0), step->result->shape);
}

static struct lite_tensor *permute_constant(
    struct lite_step *step, const struct lite_tensor *x, const struct ir_axis_order *order)
{
    struct lite_model *model = step->model;
    const char *key = ir_format(model->arena, "%p", (const void *)x);

    for (int i = 0; i < order->rank; i++)
        key = ir_format(model->arena, "%s/%d", key, (int)order->axes[i]);

    struct lite_tensor *y = ir_names_get(&model->constants, key);

    if (y != NULL)
        return y;

    struct ir_tensor from = {x->type, x->shape, (void *)x->data};
    struct ir_tensor to = {
        x->type, .data = ir_arena_alloc(model->arena, 1, ir_tensor_bytes(&from))};
    struct ir_quant *grid = x->grid != NULL ? ir_quant_copy(model->arena, x->grid) : NULL;

    ir_tensor_permute(&from, order->axes, &to);
    if (grid != NULL && grid->count > 1)
        grid->axis = (int)ir_order_inverse(order).axes[grid->axis];
    y = lite_constant(step, (struct lite_tensor){x->name, x->type, to.shape, grid, to.data});
    ir_names_put(model->arena, &model->constants, key, y);
    return y;
}

/* It merges with a TRANSPOSE before it, and is a RESHAPE if it leaves the bytes in their order. */
struct lite_tensor *lite_permute(
    struct lite_step *step, struct lite_tensor *x, const int64_t *order)
{
    const struct lite_operator *before =
        x->producer != NULL && x->producer->code == BUILTIN_TRANSPOSE ? x->producer : NULL;
    struct ir_axis_order axes = {x->shape.rank};

    for (int i = 0; i < axes.rank; i++)
        axes.axes[i] =
            before != NULL ? ((const int32_t *)before->inputs.items[1]->data)[order[i]] : order[i];
    x = before != NULL ? before->inputs.items[0] : x;

    struct ir_shape shape = ir_shape_in_order(&x->shape, &axes);

    if (x->data != NULL)
        return permute_constant(step, x, &axes);
    if (ir_strides_follow(&(struct ir_strides){0}, &x->shape, &axes))
        return lite_reshape(step, x, shape);
    return LITE_APPLY(step, BUILTIN_TRANSPOSE, lite_like(x, shape), x,
        lite_ints(step, IR_SHAPE(axes.rank), axes.axes));
}

struct lite_tensor *lite_transpose(struct lite_step *step)
{
    int64_t order[IR_MAX_RANK];

    ir_perm_of(step->node, order);
    return lite_permute(step, lite_operand(step, 0), order);
}

static struct lite_tensor *join(
    struct lite_step *step, struct lite_tensor **parts, int count, int axis)
{
    struct lite_tensor result = lite_like(parts[0], parts[0]->shape);

    result.grid = lite_result_of(step).grid;
    for (int i = 1; i < count; i++)
        result.shape.dims[axis] += parts[i]->shape.dims[axis];
    return count > 1 ? lite_with(lite_apply(step, BUILTIN_CONCATENATION, result, count, parts),
               CONCATENATION_AXIS, axis, 1)
                     : parts[0];
}

struct lite_tensor *lite_concat(struct lite_step *step)
{
    int count = step->node->input_count;
    int most = lite_is_from_tflite(step->model->graph) ? count : MOST_JOINED;
    struct lite_tensor **parts = IR_NEW(step->model->arena, struct lite_tensor *, count);

    for (int i = 0; i < count; i++) {
        struct lite_tensor *own = lite_tensor_of(step->model, step->node->inputs[i]);
        /* The uint8 kernel alone takes each part on its own grid. */
        bool rescales = step->on_codes && own->type == IR_U8 && own->grid->count == 1
            && step->grid->type == IR_U8;

        parts[i] = rescales ? own : lite_operand(step, i);
    }
    for (; count > 1; count = IR_CEIL_DIV(count, most))
        for (int first = 0; first < count; first += most)
            parts[first / most] =
                join(step, parts + first, IR_MIN(most, count - first), ir_get_axis(step->node));
    return parts[0];
}

struct lite_tensor *lite_split(struct lite_step *step)
{
    const struct ir_node *node = step->node;
    int64_t axis = ir_get_axis(node),
            *sizes = IR_NEW(step->model->arena, int64_t, node->output_count);
    struct lite_tensor *x = lite_operand(step, 0), *along = lite_ints(step, IR_SCALAR, &axis);
    bool even = true;

    for (int i = 0; i < node->output_count; i++) {
        sizes[i] = node->outputs[i]->shape.dims[axis];
        even &= sizes[i] == sizes[0];
    }

    struct lite_tensor *y = even ? LITE_APPLY(step, BUILTIN_SPLIT, lite_result_of(step), along, x)
                                 : LITE_APPLY(step, BUILTIN_SPLIT_V, lite_result_of(step), x,
                                     lite_ints(step, IR_SHAPE(node->output_count), sizes), along);

    for (int i = 1; i < node->output_count; i++)
        lite_bind(step, node->outputs[i],
            lite_add_result(step, y->producer, lite_like(x, node->outputs[i]->shape)));
    return lite_with(y, SPLIT_COUNT, node->output_count, 1);
}

struct lite_tensor *lite_crop(
    struct lite_step *step, struct lite_tensor *x, const int64_t *starts, struct ir_shape shape)
{
    if (ir_shape_equal(&x->shape, &shape))
        return x;

    struct lite_tensor *first = lite_ints(step, IR_SHAPE(shape.rank), starts);

    return LITE_APPLY(step, BUILTIN_SLICE, lite_like(x, shape), x, first, list_of(step, &shape));
}

struct lite_tensor *lite_stride(struct lite_step *step, struct lite_tensor *x,
    const int64_t *starts, const int64_t *steps, struct ir_shape shape)
{
    struct lite_tensor *inputs[4] = {x};
    int64_t ends[IR_MAX_RANK], open_ends = 0;
    const int64_t *lists[] = {starts, ends, steps};
    bool strides = false;

    for (int axis = 0; axis < shape.rank; axis++) {
        strides |= steps[axis] != 1;
        ends[axis] =
            starts[axis] + (shape.dims[axis] - 1) * steps[axis] + (steps[axis] > 0 ? 1 : -1);
        open_ends |= (int64_t)(ends[axis] < 0) << axis;
    }
    if (!strides)
        return lite_crop(step, x, starts, shape);
    for (int i = 0; i < IR_COUNT(lists); i++)
        inputs[1 + i] = lite_ints(step, IR_SHAPE(shape.rank), lists[i]);
    return lite_with(
        lite_apply(step, BUILTIN_STRIDED_SLICE, lite_like(x, shape), IR_COUNT(inputs), inputs),
        SLICE_END_MASK, open_ends, 1);
}

struct lite_tensor *lite_slice(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0), *y = NULL;
    int64_t starts[IR_MAX_RANK], steps[IR_MAX_RANK];

    ir_slice_by_axis(step->node, starts, steps);
    if (lite_is_accelerated(step))
        y = lite_stride_over_plane(step, x, starts, steps);
    return y != NULL ? y : lite_stride(step, x, starts, steps, step->result->shape);
}

static struct lite_tensor *pad_with(struct lite_step *step, enum tflite_code code,
    struct lite_tensor *x, const int64_t *begins, const int64_t *ends, struct lite_tensor *filler)
{
    struct ir_shape shape = x->shape;
    int64_t pairs[2 * IR_MAX_RANK], *pair = pairs;

    for (int axis = 0; axis < shape.rank; axis++) {
        *pair++ = begins[axis];
        *pair++ = ends[axis];
        shape.dims[axis] += begins[axis] + ends[axis];
    }
    if (ir_shape_equal(&shape, &x->shape))
        return x;
    return LITE_APPLY(step, code, lite_like(x, shape), x,
        lite_ints(step, IR_SHAPE(shape.rank, 2), pairs), filler);
}

struct lite_tensor *lite_pad(struct lite_step *step, struct lite_tensor *x, const int64_t *begins,
    const int64_t *ends, struct lite_tensor *filler)
{
    if (filler == lite_scalar(step, x, 0))
        filler = NULL;
    return pad_with(step, filler != NULL ? BUILTIN_PADV2 : BUILTIN_PAD, x, begins, ends, filler);
}

struct lite_tensor *lite_padding(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0);
    int64_t begins[IR_MAX_RANK], ends[IR_MAX_RANK];

    ir_pads_by_axis(step->node, begins, ends);
    if (ir_word_is(step->node, "mode", "reflect"))
        return pad_with(step, BUILTIN_MIRROR_PAD, x, begins, ends, NULL);
    return lite_pad(
        step, x, begins, ends, ir_input(step->node, 2) != NULL ? lite_operand(step, 2) : NULL);
}

/* TFLite Micro has no TILE, so a few copies along one axis are joined. */
struct lite_tensor *lite_repeat(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0);
    struct ir_shape numbers = step->result->shape;

    for (int axis = 0; step->form->code == BUILTIN_TILE && axis < numbers.rank; axis++)
        numbers.dims[axis] /= x->shape.dims[axis];
    for (int axis = 0; step->form->code == BUILTIN_TILE && axis < numbers.rank; axis++) {
        struct lite_tensor *copies[MOST_JOINED];
        int64_t count = numbers.dims[axis];

        for (int i = 0; i < MOST_JOINED; i++)
            copies[i] = x;
        if (count == ir_shape_elements(&numbers) && count <= MOST_JOINED)
            return join(step, copies, (int)count, axis);
    }
    return LITE_APPLY(step, step->form->code, lite_result_of(step), x, list_of(step, &numbers));
}

/* TFLite counts no index from the end. Those along the last axis are for these `count` sizes in
 * turn. */
static struct lite_tensor *indices_from_start(
    struct lite_step *step, const int64_t *sizes, int64_t count)
{
    struct ir_arena *arena = step->model->arena;
    const struct ir_value *given = step->node->inputs[1];

    if (ir_is_constant(given)) {
        int64_t *places = IR_NEW(arena, int64_t, ir_shape_elements(&given->shape));

        for (int64_t i = 0; i < ir_shape_elements(&given->shape); i++) {
            places[i] = ir_tensor_int(&given->tensor, i);
            places[i] = IR_MAX(
                IR_MIN(places[i] + (places[i] < 0 ? sizes[i % count] : 0), INT32_MAX), INT32_MIN);
        }
        return lite_ints(step, given->shape, places);
    }

    struct lite_tensor *places = lite_operand(step, 1),
                       *limits = lite_ints(step, count > 1 ? IR_SHAPE(count) : IR_SCALAR, sizes);

    if (lite_is_from_tflite(step->model->graph) || ir_has_trait(given->producer, IR_RANKS))
        return places;
    if (places->type == IR_I64)
        limits = lite_constant(step,
            (struct lite_tensor){NULL, IR_I64, limits->shape, NULL,
                ir_arena_copy(arena, sizes, (size_t)count * sizeof *sizes)});
    return LITE_APPLY(step, BUILTIN_FLOOR_MOD, lite_like(places, places->shape), places, limits);
}

struct lite_tensor *lite_gather(struct lite_step *step)
{
    int axis = ir_get_axis(step->node);
    struct lite_tensor *x = lite_operand(step, 0),
                       *places = indices_from_start(step, &x->shape.dims[axis], 1);

    if (lite_is_accelerated(step) && x->type != IR_U8 && ir_is_shuffle(step->node))
        return lite_pick_channels(step, x, places);
    return lite_with(
        LITE_APPLY(step, BUILTIN_GATHER, lite_result_of(step), x, places), GATHER_AXIS, axis, 1);
}

struct lite_tensor *lite_gather_nd(struct lite_step *step)
{
    const struct ir_shape *tuples = &step->node->inputs[1]->shape;
    struct lite_tensor *x = lite_operand(step, 0);

    return LITE_APPLY(step, BUILTIN_GATHER_ND, lite_result_of(step), x,
        indices_from_start(step, x->shape.dims, tuples->dims[tuples->rank - 1]));
}
