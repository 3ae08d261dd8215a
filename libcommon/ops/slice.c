/* Slice, Split and Concat. */
#include "libcommon/ops/slice.h"

#include <inttypes.h>
#include <string.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/walk.h"

static void move_part(const struct ir_tensor *whole, int axis, int64_t start,
    const struct ir_tensor *part, bool into_whole)
{
    struct ir_around around = ir_around_axis(&whole->shape, axis);
    size_t step = around.inner * ir_type_size(whole->type), total = ir_tensor_bytes(part);

    if (total == 0)
        return;
    size_t bytes = total / around.outer;

    for (int64_t row = 0; row < around.outer; row++) {
        char *big = (char *)whole->data + (row * around.length + start) * step;
        char *small = (char *)part->data + row * bytes;

        memcpy(into_whole ? big : small, into_whole ? small : big, bytes);
    }
}

void ir_take_part(const struct ir_tensor *whole, int axis, int64_t start, struct ir_tensor *part)
{
    move_part(whole, axis, start, part, false);
}

static void put_part(struct ir_tensor *whole, int axis, int64_t start, const struct ir_tensor *part)
{
    move_part(whole, axis, start, part, true);
}

/* Lengthens `shape` by `part` along `axis`. All the other axes must agree. */
static bool append_shape(
    const struct ir_call *call, struct ir_shape *shape, const struct ir_shape *part, int axis)
{
    struct ir_shape before = *shape;
    bool agrees = part->rank == shape->rank;

    for (int i = 0; agrees && i < shape->rank; i++) {
        if (i == axis)
            shape->dims[i] = ir_dim_add(shape->dims[i], part->dims[i]);
        else
            agrees = ir_dim_merge(&shape->dims[i], part->dims[i]);
    }
    return agrees
        || IR_INVALID(call, "%s cannot be joined to %s along axis %d", IR_SHAPE_TEXT(part),
            IR_SHAPE_TEXT(&before), axis);
}

bool ir_join_into(struct ir_call *call, int index, const struct ir_join *join)
{
    int rank = join->parts[0].shape.rank + join->stack, axis;
    struct ir_tensor *y = &call->outputs[index];

    if (!ir_check_result_rank(call, rank) || !ir_resolve_axis(call, join->axis, rank, &axis))
        return false;
    struct ir_shape shape = ir_unknown_dims(rank);

    shape.dims[axis] = 0;
    for (int64_t i = 0; i < join->count; i++) {
        struct ir_shape part = join->parts[i].shape;

        if (join->parts[i].type != join->parts[0].type || join->parts[i].type == IR_SEQUENCE)
            return IR_INVALID(call, "%s cannot be joined to %s", ir_type_name(join->parts[i].type),
                ir_type_name(join->parts[0].type));
        if (join->stack && part.rank == rank - 1)
            ir_shape_insert(&part, axis, 1);
        else if (join->stack)
            return IR_INVALID(call, "%s cannot be stacked on %s", IR_SHAPE_TEXT(&part),
                IR_SHAPE_TEXT(&join->parts[0].shape));
        if (!append_shape(call, &shape, &part, axis))
            return false;
    }
    if (y->type != join->parts[0].type)
        *y = (struct ir_tensor){.type = join->parts[0].type};
    if (!ir_yield_allocated(call, index, shape))
        return false;
    for (int64_t i = 0, start = 0; i < join->count; i++) {
        put_part(y, axis, start, &join->parts[i]);
        start += join->stack ? 1 : join->parts[i].shape.dims[axis];
    }
    return true;
}

static bool concat_axis(const struct ir_call *call, int rank, int *axis)
{
    if (ir_attr(call->node, "axis") == NULL)
        return IR_INVALID(call, "it has no axis");
    return ir_resolve_axis(call, ir_get_int(call->node, "axis"), rank, axis);
}

static bool infer_concat(struct ir_call *call)
{
    int rank = IR_UNKNOWN, axis;

    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i] == NULL)
            return IR_INVALID(call, "input %d is missing", i);
        rank = IR_MAX(rank, call->inputs[i]->shape.rank);
    }
    if (!ir_check_types(call, "t0"))
        return false;
    if (rank == IR_UNKNOWN)
        return ir_yield_same(call);
    if (!concat_axis(call, rank, &axis))
        return false;
    struct ir_shape shape = ir_unknown_dims(rank);

    shape.dims[axis] = 0;
    for (int i = 0; i < call->input_count; i++) {
        struct ir_shape part = ir_arg_shape(call, i, rank);

        if (!append_shape(call, &shape, &part, axis))
            return false;
    }
    return ir_yield_shape(call, shape);
}

static bool run_concat(struct ir_call *call)
{
    int64_t start = 0;
    int axis;

    if (!concat_axis(call, call->outputs[0].shape.rank, &axis))
        return false;
    for (int i = 0; i < call->input_count; i++) {
        put_part(&call->outputs[0], axis, start, call->inputs[i]);
        start += call->inputs[i]->shape.dims[axis];
    }
    return true;
}

static bool split_length(const struct ir_call *call, int64_t whole, int index, int64_t *length)
{
    *length = IR_UNKNOWN;
    if (ir_arg(call, 1) != NULL && ir_tensor_elements(call->inputs[1]) != 0) {
        if (call->inputs[1]->data == NULL)
            return true;
        *length = ir_tensor_int(call->inputs[1], index);
        return ir_check_range(call, "a part's length", *length, 0, IR_MAX_ELEMENTS);
    }
    if (whole != IR_UNKNOWN) {
        int64_t even = IR_CEIL_DIV(whole, call->output_count);

        *length = IR_MAX(IR_MIN(even, whole - index * even), 0);
    }
    return true;
}

static bool infer_split(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    int count = call->output_count, axis;
    int64_t total = 0;

    if (!ir_check_types(call, "ti") || !ir_axis_attribute(call, &axis)
        || (ir_attr(call->node, "num_outputs") != NULL
            && !ir_check_range(
                call, "num_outputs", ir_get_int(call->node, "num_outputs"), count, count)))
        return false;
    if (ir_arg(call, 1) != NULL && ir_tensor_elements(call->inputs[1]) != 0
        && !ir_check_shape(call, 1, IR_SHAPE(count)))
        return false;
    int64_t whole = axis != IR_UNKNOWN ? shape.dims[axis] : IR_UNKNOWN;

    for (int i = 0; i < count; i++) {
        int64_t length;

        if (!split_length(call, whole, i, &length))
            return false;
        if (axis != IR_UNKNOWN)
            shape.dims[axis] = length;
        total = ir_dim_add(total, length);
        ir_yield(call, i, call->inputs[0]->type, shape);
    }
    return ir_dim_merge(&total, whole)
        || IR_INVALID(call, "the parts add up to %" PRId64 ", but axis %d is %" PRId64 " long",
            total, axis, whole);
}

static bool run_split(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    int64_t start = 0, length;
    int axis;

    if (!ir_axis_attribute(call, &axis))
        return false;
    for (int i = 0; i < call->output_count; i++, start += length) {
        if (!split_length(call, x->shape.dims[axis], i, &length))
            return false;
        if (ir_result(call, i) != NULL)
            ir_take_part(x, axis, start, &call->outputs[i]);
    }
    return true;
}

struct cut {
    struct ir_shape shape;
    int64_t start[IR_MAX_RANK], step[IR_MAX_RANK];
};

static void cut_axis(struct cut *cut, int axis, int64_t start, int64_t end, int64_t step)
{
    int64_t dim = cut->shape.dims[axis];

    if (dim <= 0)
        return;
    start = start < 0 ? start + dim : start;
    end = end < 0 ? end + dim : end;
    step = IR_MAX(IR_MIN(step, dim), -dim);
    start = IR_MAX(IR_MIN(start, step > 0 ? dim : dim - 1), 0);
    end = step > 0 ? IR_MAX(IR_MIN(end, dim), 0) : IR_MAX(IR_MIN(end, dim - 1), -1);

    int64_t reach = step > 0 ? end - start : start - end;

    cut->shape.dims[axis] = reach > 0 ? IR_CEIL_DIV(reach, step > 0 ? step : -step) : 0;
    cut->start[axis] = start;
    cut->step[axis] = step;
}

static bool plan_slice(const struct ir_call *call, struct cut *cut)
{
    struct ir_ints starts, ends, axes, steps;

    *cut = (struct cut){.shape = call->inputs[0]->shape};
    if (!ir_arg_ints(call, 1, &starts) || !ir_arg_ints(call, 2, &ends)
        || !ir_arg_ints(call, 3, &axes) || !ir_arg_ints(call, 4, &steps))
        return false;
    if (cut->shape.rank == IR_UNKNOWN || !axes.known || (axes.count == 0 && starts.count < 0)) {
        cut->shape = ir_unknown_dims(cut->shape.rank);
        return true;
    }
    if (!ir_resolve_axes_or_first(call, &axes, cut->shape.rank, starts.count))
        return false;
    bool known = starts.known && ends.known && steps.known;

    if (known
        && (starts.count != axes.count || ends.count != axes.count
            || (steps.count != 0 && steps.count != axes.count)))
        return IR_INVALID(call, "it has %d starts, %d ends and %d steps for %d axes", starts.count,
            ends.count, steps.count, axes.count);
    for (int axis = 0; axis < cut->shape.rank; axis++)
        cut->step[axis] = 1;
    for (int i = 0; i < axes.count; i++) {
        int64_t step = steps.count > 0 ? steps.at[i] : 1;

        if (!known)
            cut->shape.dims[axes.at[i]] = IR_UNKNOWN;
        else if (step == 0)
            return IR_INVALID(call, "the step along axis %" PRId64 " is 0", axes.at[i]);
        else
            cut_axis(cut, (int)axes.at[i], starts.at[i], ends.at[i], step);
    }
    return true;
}

static bool infer_slice(struct ir_call *call)
{
    struct cut cut;

    return ir_check_types(call, "ti") && plan_slice(call, &cut) && ir_yield_shape(call, cut.shape);
}

static bool run_slice(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_strides strides = ir_strides_in(&x->shape, x->shape.rank);
    int64_t first = 0;
    struct cut cut;

    if (!plan_slice(call, &cut))
        return false;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        first += cut.start[axis] * strides.at[axis];
        strides.at[axis] *= cut.step[axis];
    }
    ir_copy_block(&cut.shape, ir_type_size(x->type), ir_element(x, first), strides,
        call->outputs[0].data, ir_strides_in(&cut.shape, cut.shape.rank));
    return true;
}

const struct ir_op ir_slice_ops[] = {
    {"Concat", NULL, 1, {1, IR_MANY}, IR_MOVES | IR_JOINS, infer_concat, run_concat,
        IR_TAKES(IR_INT_OR("axis", 0))},
    {"Slice", NULL, 1, {3, 5}, IR_MOVES | IR_CUTS, infer_slice, run_slice, .roles = "dg"},
    {"Split", NULL, 1, {1, 2}, IR_MOVES | IR_CUTS, infer_split, run_split, .roles = "dg",
        IR_TAKES(IR_INT_OR("axis", 0), IR_INT_OR("num_outputs", 0))},
    {NULL},
};
