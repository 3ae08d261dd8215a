/* Pad and CenterCropPad. Negative amounts crop. */
#include <inttypes.h>

#include "libcommon/ops/call.h"
#include "libcommon/ops/families.h"
#include "libcommon/ops/walk.h"

enum mode { CONSTANT, REFLECT, EDGE, WRAP };

struct padding {
    int mode;
    struct ir_shape shape;
    int64_t begin[IR_MAX_RANK], end[IR_MAX_RANK];
};

static bool pad_axis(const struct ir_call *call, struct padding *plan, int axis)
{
    int64_t begin = plan->begin[axis], end = plan->end[axis], dim = plan->shape.dims[axis];

    if (!ir_check_range(call, "a pad", begin, -IR_MAX_ELEMENTS, IR_MAX_ELEMENTS)
        || !ir_check_range(call, "a pad", end, -IR_MAX_ELEMENTS, IR_MAX_ELEMENTS))
        return false;
    if (dim == IR_UNKNOWN)
        return true;
    int64_t kept = dim + IR_MIN(begin, 0) + IR_MIN(end, 0), length = dim + begin + end;

    if (length < 0 || (plan->mode != CONSTANT && kept <= 0 && length > 0))
        return IR_INVALID(call,
            "pads of %" PRId64 " and %" PRId64 " leave nothing of axis %d, which is %" PRId64
            " long",
            begin, end, axis, dim);
    plan->shape.dims[axis] = length;
    return true;
}

static bool plan_pad(const struct ir_call *call, struct padding *plan)
{
    struct ir_ints pads, axes;
    int rank = call->inputs[0]->shape.rank;

    *plan =
        (struct padding){.mode = ir_get_choice(call->node, "mode"), .shape = ir_unknown_dims(rank)};
    if (!ir_arg_ints(call, 1, &pads) || !ir_arg_ints(call, 3, &axes))
        return false;
    if (rank == IR_UNKNOWN || !axes.known)
        return true;
    if (!ir_resolve_axes_or_first(call, &axes, rank, rank))
        return false;
    if (pads.count != IR_UNKNOWN && pads.count != 2 * axes.count)
        return IR_INVALID(call, "it has %d pads for %d axes", pads.count, axes.count);
    plan->shape = call->inputs[0]->shape;
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.at[i];

        plan->begin[axis] = pads.at[i];
        plan->end[axis] = pads.at[axes.count + i];
        if (!pads.known)
            plan->shape.dims[axis] = IR_UNKNOWN;
        if (!pad_axis(call, plan, axis))
            return false;
    }
    return true;
}

/* Where position `at` reads from, among `length` elements. */
static int64_t source_of(enum mode mode, int64_t at, int64_t length)
{
    int64_t period = mode == WRAP ? length : IR_MAX(2 * length - 2, 1);

    if (mode == EDGE)
        return IR_MAX(IR_MIN(at, length - 1), 0);
    at = (at % period + period) % period;
    return at < length ? at : period - at;
}

static bool pad_from_input(struct ir_call *call, const struct padding *plan)
{
    const struct ir_tensor *x = call->inputs[0];
    int64_t *sources[IR_MAX_RANK] = {NULL};

    for (int axis = 0; axis < x->shape.rank; axis++) {
        int64_t begin = plan->begin[axis], end = plan->end[axis], cropped = -IR_MIN(begin, 0);
        int64_t kept = x->shape.dims[axis] - cropped + IR_MIN(end, 0);

        if (begin == 0 && end == 0)
            continue;
        sources[axis] = IR_SCRATCH(call, int64_t, plan->shape.dims[axis]);
        if (sources[axis] == NULL)
            return false;
        for (int64_t i = 0; i < plan->shape.dims[axis]; i++)
            sources[axis][i] = cropped + source_of(plan->mode, i - IR_MAX(begin, 0), kept);
    }
    ir_copy_mapped(x, sources, &call->outputs[0]);
    return true;
}

static bool pad_with_value(struct ir_call *call, const struct padding *plan, const void *value)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];
    struct ir_shape kept = x->shape;
    struct ir_strides from = ir_strides_in(&x->shape, kept.rank);
    struct ir_strides to = ir_strides_in(&y->shape, kept.rank);
    int64_t source = 0, target = 0;

    ir_fill(y, value);
    for (int axis = 0; axis < kept.rank; axis++) {
        kept.dims[axis] += IR_MIN(plan->begin[axis], 0) + IR_MIN(plan->end[axis], 0);
        if (kept.dims[axis] <= 0)
            return true;
        source -= IR_MIN(plan->begin[axis], 0) * from.at[axis];
        target += IR_MAX(plan->begin[axis], 0) * to.at[axis];
    }
    ir_copy_block(
        &kept, ir_type_size(x->type), ir_element(x, source), from, ir_element(y, target), to);
    return true;
}

/* Some exporters write an empty tensor for an absent value. */
static bool has_value(const struct ir_call *call)
{
    return ir_arg(call, 2) != NULL && ir_tensor_elements(call->inputs[2]) != 0;
}

static bool infer_pad(struct ir_call *call)
{
    struct padding plan;

    return ir_check_types(call, "ti0i") && (!has_value(call) || ir_check_scalars(call, 2, 2))
        && plan_pad(call, &plan) && ir_yield_shape(call, plan.shape);
}

static bool run_pad(struct ir_call *call)
{
    struct padding plan;

    if (!plan_pad(call, &plan))
        return false;
    if (plan.mode != CONSTANT)
        return pad_from_input(call, &plan);
    return pad_with_value(call, &plan, has_value(call) ? call->inputs[2]->data : NULL);
}

static bool plan_center(const struct ir_call *call, struct padding *plan)
{
    struct ir_shape sizes;
    struct ir_ints axes;

    *plan = (struct padding){.shape = call->inputs[0]->shape};
    if (plan->shape.rank == IR_UNKNOWN)
        return true;
    if (!ir_attribute_ints(call, "axes", &axes)
        || !ir_resolve_axes_or_first(call, &axes, plan->shape.rank, plan->shape.rank)
        || !ir_check_shape(call, 1, IR_SHAPE(axes.count)) || !ir_arg_as_shape(call, 1, &sizes))
        return false;
    for (int i = 0; i < axes.count; i++) {
        int64_t axis = axes.at[i], size = sizes.rank == IR_UNKNOWN ? IR_UNKNOWN : sizes.dims[i];
        int64_t growth = size - plan->shape.dims[axis];

        plan->begin[axis] = growth / 2;
        plan->end[axis] = growth - growth / 2;
        plan->shape.dims[axis] = size;
    }
    return true;
}

static bool infer_center(struct ir_call *call)
{
    struct padding plan;

    return ir_check_types(call, "ti") && plan_center(call, &plan)
        && ir_yield_shape(call, plan.shape);
}

static bool run_center(struct ir_call *call)
{
    struct padding plan;

    return plan_center(call, &plan) && pad_with_value(call, &plan, NULL);
}

const struct ir_op ir_pad_ops[] = {
    {"CenterCropPad", NULL, 18, {2, 2}, 0, infer_center, run_center, .roles = "dg",
        IR_TAKES({"axes", IR_ATTR_INTS})},
    {"Pad", NULL, 1, {2, 4}, IR_PADS, infer_pad, run_pad, .roles = "dglg",
        IR_TAKES(IR_ONE_OF("mode", "constant", "reflect", "edge", "wrap"))},
    {NULL},
};
