/* Operators that slice, gather and scatter. */
#include <inttypes.h>

#include "formats/tflite/reader.h"

/* With a start that is computed, the shape stays static if each axis is gathered. */
static struct ir_value *slice_from_computed(struct tflite_call *call, const int64_t *sizes)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0),
                    *starts = ir_build_cast(b, tflite_input(call, 1), IR_I64);

    for (int axis = 0; x != NULL && axis < x->shape.rank; axis++) {
        if (sizes[axis] == -1)
            return tflite_unsupported(call, "the size of axis %d is known only at run time", axis);
        if (sizes[axis] == x->shape.dims[axis])
            continue;

        struct ir_value *indices = tflite_table(
            call, IR_I64, IR_SHAPE(IR_MIN(IR_MAX(sizes[axis], 0), x->shape.dims[axis])));

        for (int64_t i = 0; indices != NULL && i < indices->shape.dims[0]; i++)
            ((int64_t *)indices->data)[i] = i;
        indices = IR_OP(b, "Add", indices, ir_build_slice(b, starts, 0, axis, axis + 1));
        x = tflite_finish(
            call, IR_BUILD(b, "Gather", IR_IN(x, indices), IR_WITH(IR_INT("axis", axis))), 0);
    }
    return x;
}

struct ir_value *tflite_slice(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    int rank = x->shape.rank;
    int64_t starts[IR_MAX_RANK], sizes[IR_MAX_RANK];

    if (!tflite_exact_ints(call, 2, sizes, rank))
        return NULL;
    if (!ir_is_constant(tflite_input(call, 1)))
        return slice_from_computed(call, sizes);
    if (!tflite_exact_ints(call, 1, starts, rank))
        return NULL;
    for (int axis = 0; axis < rank; axis++)
        x = ir_build_slice(&call->b, x, axis, starts[axis],
            sizes[axis] < 0 ? INT32_MAX : starts[axis] + sizes[axis]);
    return x;
}

/* A strided slice in ONNX's terms, and the shape that it then takes. */
struct cut {
    int count, rank;
    int64_t starts[IR_MAX_RANK], ends[IR_MAX_RANK], axes[IR_MAX_RANK], steps[IR_MAX_RANK];
    int sources[3 * IR_MAX_RANK]; /* for each axis of the result, the input's; -1 for a new one */
};

static bool masked(const struct tflite_call *call, int mask, int position)
{
    return tflite_option(call, mask) >> position & 1;
}

/* `bounds` are the begin, the end and the stride at one position of the operator's lists. */
static void cut_axis(
    struct tflite_call *call, struct cut *cut, int position, int axis, const int64_t *bounds)
{
    int64_t step = bounds[2], start = bounds[0],
            end = bounds[1] + (tflite_option(call, SLICE_END_IS_OFFSET) ? start : 0);

    if (masked(call, SLICE_BEGIN_MASK, position))
        start = step > 0 ? 0 : -1;
    if (masked(call, SLICE_END_MASK, position))
        end = step > 0 ? INT32_MAX : INT32_MIN;
    if (masked(call, SLICE_SHRINK_MASK, position)) {
        end = start == -1 ? INT32_MAX : start + 1;
        step = 1;
    } else {
        cut->sources[cut->rank++] = axis;
    }
    if (start == 0 && step == 1 && end >= tflite_input(call, 0)->shape.dims[axis])
        return;
    cut->starts[cut->count] = start;
    cut->ends[cut->count] = end;
    cut->axes[cut->count] = axis;
    cut->steps[cut->count++] = step;
}

static bool plan_cut(struct tflite_call *call, struct cut *cut)
{
    int64_t begins[IR_MAX_RANK], ends[IR_MAX_RANK], strides[IR_MAX_RANK];
    int count = tflite_ints(call, 1, begins, IR_MAX_RANK), rank = tflite_input(call, 0)->shape.rank,
        axis = 0, named = 0;

    if (!tflite_exact_ints(call, 2, ends, count) || !tflite_exact_ints(call, 3, strides, count))
        return false;
    for (int i = 0; i < count; i++)
        named += !masked(call, SLICE_ELLIPSIS_MASK, i) && !masked(call, SLICE_NEW_AXIS_MASK, i);
    for (int i = 0; i < count && named <= rank - axis; i++) {
        if (masked(call, SLICE_ELLIPSIS_MASK, i)) {
            while (axis < rank - named)
                cut->sources[cut->rank++] = axis++;
        } else if (masked(call, SLICE_NEW_AXIS_MASK, i)) {
            cut->sources[cut->rank++] = -1;
        } else {
            cut_axis(call, cut, i, axis++, (int64_t[]){begins[i], ends[i], strides[i]});
            named--;
        }
    }
    while (axis < rank)
        cut->sources[cut->rank++] = axis++;
    if (named > 0 || cut->rank > IR_MAX_RANK)
        tflite_invalid(call, "it has bounds for %d axes, and its input has %d", count, rank);
    return !tflite_failed(call);
}

struct ir_value *tflite_strided_slice(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);
    struct cut cut = {0};

    if (!plan_cut(call, &cut))
        return NULL;
    if (cut.count > 0) {
        struct ir_value *inputs[] = {x, NULL, NULL, NULL, NULL};
        const int64_t *lists[] = {cut.starts, cut.ends, cut.axes, cut.steps};

        for (int i = 0; i < IR_COUNT(lists); i++)
            inputs[1 + i] = ir_build_ints(b, cut.count, lists[i]);
        x = tflite_finish(
            call, ir_build(b, &(struct ir_node_spec){"Slice", IR_COUNT(inputs), inputs}), 0);
    }

    struct ir_shape shape = {cut.rank};

    for (int axis = 0; x != NULL && axis < cut.rank; axis++)
        shape.dims[axis] = cut.sources[axis] < 0 ? 1 : x->shape.dims[cut.sources[axis]];
    return ir_build_reshape(b, x, shape);
}

/* From the last axis to the first, the update is framed by the rest of the operand. */
struct ir_value *tflite_update_slice(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *update = tflite_input(call, 1),
                    *frames[IR_MAX_RANK + 1] = {tflite_input(call, 0)};
    const struct ir_shape whole = frames[0]->shape, part = update->shape;
    int64_t starts[IR_MAX_RANK];

    if (!tflite_expect_rank(call, 1, whole.rank) || !tflite_exact_ints(call, 2, starts, whole.rank))
        return NULL;
    for (int axis = 0; axis < whole.rank; axis++) {
        starts[axis] = IR_MAX(IR_MIN(starts[axis], whole.dims[axis] - part.dims[axis]), 0);
        frames[axis + 1] =
            ir_build_slice(b, frames[axis], axis, starts[axis], starts[axis] + part.dims[axis]);
    }
    for (int axis = whole.rank - 1; axis >= 0; axis--) {
        int64_t end = starts[axis] + part.dims[axis];
        struct ir_value *pieces[3];
        int count = 0;

        if (starts[axis] > 0)
            pieces[count++] = ir_build_slice(b, frames[axis], axis, 0, starts[axis]);
        pieces[count++] = update;
        if (end < whole.dims[axis])
            pieces[count++] = ir_build_slice(b, frames[axis], axis, end, whole.dims[axis]);
        if (count > 1)
            update = tflite_finish(call,
                ir_build(b,
                    &(struct ir_node_spec){"Concat", count, pieces, IR_WITH(IR_INT("axis", axis))}),
                0);
    }
    return update;
}

/* With batch axes, each batch's indices move to its own stretch of the flattened operand. */
static struct ir_value *gather_by_batch(struct tflite_call *call, struct ir_value *x, int axis)
{
    struct ir_builder *b = &call->b;
    struct ir_value *indices = ir_build_cast(b, tflite_input(call, 1), IR_I64);
    struct ir_shape flat = {x->shape.rank - axis}, per_batch = tflite_input(call, 1)->shape;

    for (int i = 0; i < flat.rank; i++)
        flat.dims[i] = i == 0 ? ir_shape_product(&x->shape, 0, axis + 1) : x->shape.dims[axis + i];
    for (int i = axis; i < per_batch.rank; i++)
        per_batch.dims[i] = 1;

    struct ir_value *offsets = tflite_table(call, IR_I64, per_batch);

    for (int64_t i = 0; offsets != NULL && i < ir_shape_elements(&per_batch); i++)
        ((int64_t *)offsets->data)[i] = i * x->shape.dims[axis];
    x = ir_build_reshape(b, x, flat);
    return IR_OP(b, "Gather", x, IR_OP(b, "Add", indices, offsets));
}

/* The order of axes that takes `count` of them, from `from` on, to start at `to`. */
static void move_axes(int64_t *order, int rank, int from, int count, int to)
{
    for (int axis = 0; axis < rank; axis++) {
        int other = axis < to ? axis : axis - count;

        order[axis] = axis >= to && axis < to + count ? from + axis - to
                                                      : other + (other >= from ? count : 0);
    }
}

/* The gathered axis comes next to the batch axes, and those of the indices go to where it was. */
static struct ir_value *gather_past_batches(struct tflite_call *call, int batches, int axis)
{
    struct ir_value *x = tflite_input(call, 0);
    int64_t order[IR_MAX_RANK];

    move_axes(order, x->shape.rank, axis, 1, batches);
    x = ir_build_transpose(&call->b, x, order);
    x = x != NULL ? tflite_finish(call, gather_by_batch(call, x, batches), 0) : NULL;
    if (x != NULL)
        move_axes(order, x->shape.rank, batches, tflite_input(call, 1)->shape.rank - batches, axis);
    return ir_build_transpose(&call->b, x, order);
}

struct ir_value *tflite_gather(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0), *indices = tflite_input(call, 1);
    int64_t axis = tflite_option(call, GATHER_AXIS),
            batches = tflite_option(call, GATHER_BATCH_AXES);

    if (indices->type != IR_I32)
        indices = ir_build_cast(&call->b, indices, IR_I64);
    if (batches == 0 || indices == NULL)
        return IR_BUILD(&call->b, "Gather", IR_IN(x, indices), IR_WITH(IR_INT("axis", axis)));
    batches += batches < 0 ? indices->shape.rank : 0;
    if (!ir_shape_is_static(&x->shape) || !ir_shape_is_static(&indices->shape))
        return tflite_unsupported(call, "it has batch axes, and shapes known only at run time");
    axis = tflite_axis(call, axis, x->shape.rank);
    if (batches < 0 || batches > axis || batches > indices->shape.rank)
        return tflite_invalid(
            call, "it gathers axis %" PRId64 " under %" PRId64 " batch axes", axis, batches);
    return tflite_failed(call) ? NULL : gather_past_batches(call, (int)batches, (int)axis);
}

struct ir_value *tflite_gather_nd(struct tflite_call *call)
{
    return IR_OP(&call->b, "GatherND", tflite_input(call, 0),
        ir_build_cast(&call->b, tflite_input(call, 1), IR_I64));
}

struct ir_value *tflite_embedding_lookup(struct tflite_call *call)
{
    return IR_OP(&call->b, "Gather", tflite_input(call, 1), tflite_input(call, 0));
}

/* LiteRT adds up the codes themselves, from the code 0. */
struct ir_value *tflite_scatter_nd(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *given = tflite_input(call, 1), *updates = tflite_codes(call, given);
    struct ir_value *zero = ir_build_scalar(b, given->quant != NULL ? IR_I32 : given->type, 0);
    struct ir_value *zeros =
        IR_OP(b, "Expand", zero, ir_build_cast(b, tflite_input(call, 2), IR_I64));
    struct ir_value *sums = IR_BUILD(b, "ScatterND",
        IR_IN(zeros, ir_build_cast(b, tflite_input(call, 0), IR_I64), updates),
        IR_WITH(IR_TEXT("reduction", "add")));

    return ir_build_cast(b, sums, ir_stored_type(given));
}

/* By comparison, since ONNX's own operator counts negative indices from the end. */
struct ir_value *tflite_one_hot(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *indices = tflite_input(call, 0);
    int rank = indices->shape.rank + 1,
        axis = tflite_axis(call, tflite_option(call, ONE_HOT_AXIS), rank);
    struct ir_shape spread = {rank}, classes = {rank};
    int64_t depth = 0;

    if (!tflite_exact_ints(call, 1, &depth, 1) || depth < 1 || rank > IR_MAX_RANK)
        return tflite_invalid(call, "it has %" PRId64 " classes and %d axes", depth, rank);
    for (int i = 0; i < rank; i++) {
        spread.dims[i] = i == axis ? 1 : indices->shape.dims[i - (i > axis)];
        classes.dims[i] = i == axis ? depth : 1;
    }

    struct ir_value *numbers = tflite_table(call, indices->type, classes);

    for (int64_t i = 0; numbers != NULL && i < depth; i++)
        ir_tensor_set_int(&numbers->tensor, i, i);
    return IR_OP(b, "Where", IR_OP(b, "Equal", ir_build_reshape(b, indices, spread), numbers),
        tflite_input(call, 2), tflite_input(call, 3));
}

struct ir_value *tflite_reverse_axes(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    int64_t axes[IR_MAX_RANK];
    int count = tflite_ints(call, 1, axes, IR_MAX_RANK), rank = x->shape.rank;

    for (int i = 0; i < count; i++)
        x = tflite_reverse(call, x, tflite_axis(call, axes[i], rank));
    return x;
}

/* ONNX wants the batch and the time first, so they go there and back. */
struct ir_value *tflite_reverse_sequence(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);
    int rank = x->shape.rank,
        time = tflite_axis(call, tflite_option(call, REVERSE_SEQUENCE_TIME_AXIS), rank),
        batch = tflite_axis(call, tflite_option(call, REVERSE_SEQUENCE_BATCH_AXIS), rank);
    int64_t there[IR_MAX_RANK] = {batch, time}, back[IR_MAX_RANK];

    if (time == batch)
        return tflite_invalid(call, "axis %d is both its batch and its time", time);
    for (int axis = 0, count = 2; axis < rank; axis++)
        if (axis != time && axis != batch)
            there[count++] = axis;
    for (int axis = 0; axis < rank; axis++)
        back[there[axis]] = axis;
    x = ir_build_transpose(b, x, there);
    x = IR_BUILD(b, "ReverseSequence", IR_IN(x, ir_build_cast(b, tflite_input(call, 1), IR_I64)),
        IR_WITH(IR_INT("batch_axis", 0), IR_INT("time_axis", 1)));
    return ir_build_transpose(b, tflite_finish(call, x, 0), back);
}

struct ir_value *tflite_where(struct tflite_call *call)
{
    return ir_build_transpose(
        &call->b, IR_OP(&call->b, "NonZero", tflite_input(call, 0)), (int64_t[]){1, 0});
}
