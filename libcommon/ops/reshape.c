/* Operators that keep their input's bytes or its values, and change how they are seen. */
#include <inttypes.h>

#include "libcommon/ops/call.h"
#include "libcommon/ops/families.h"

static bool run_identity(struct ir_call *call)
{
    return ir_yield_allocated(call, 0, call->inputs[0]->shape) && ir_run_copy(call);
}

static bool infer_dropout(struct ir_call *call)
{
    if (!ir_check_types(call, "ffb") || !ir_check_scalars(call, 1, 2))
        return false;
    return ir_yield_same(call) && ir_yield(call, 1, IR_BOOL, call->inputs[0]->shape);
}

static bool run_dropout(struct ir_call *call)
{
    if (ir_arg_int(call, 2, 0) != 0 && ir_arg_real(call, 1, 0.5) != 0)
        return ir_fail(call->error, call->node, "export the model in evaluation mode",
            "in training mode it drops elements at random");
    if (ir_result(call, 1) != NULL)
        ir_fill(&call->outputs[1], &(uint8_t){1});
    return ir_run_copy(call);
}

/* The input's size without the axes that the target copies, which may be unknown ones. */
static int64_t size_to_share(const struct ir_shape *input, const bool *copied)
{
    int64_t size = input->rank == IR_UNKNOWN ? IR_UNKNOWN : 1;

    for (int axis = 0; axis < input->rank; axis++)
        if (!copied[axis] || input->dims[axis] != IR_UNKNOWN)
            size = ir_dim_multiply(size, input->dims[axis]);
    return size;
}

static bool infer_reshape(struct ir_call *call)
{
    const struct ir_shape *input = &call->inputs[0]->shape;
    bool zero_copies = !ir_get_flag(call->node, "allowzero"), copied[IR_MAX_RANK] = {false};
    int free_axis = IR_UNKNOWN;
    int64_t taken = 1;
    struct ir_ints target;

    if (!ir_check_types(call, "ti") || !ir_arg_ints(call, 1, &target)
        || !ir_check_result_rank(call, target.count))
        return false;
    struct ir_shape shape = ir_unknown_dims(target.count);

    for (int axis = 0; target.known && axis < target.count; axis++) {
        int64_t dim = target.at[axis];

        if (!ir_check_range(call, "a dimension", dim, -1, IR_MAX_ELEMENTS))
            return false;
        if (dim == -1 && free_axis != IR_UNKNOWN)
            return IR_INVALID(call, "the new shape has -1 at axes %d and %d", free_axis, axis);
        if (dim == -1)
            free_axis = axis;
        if (dim == 0 && zero_copies) {
            if (input->rank != IR_UNKNOWN && axis >= input->rank)
                return IR_INVALID(call, "the new shape copies axis %d, which %s lacks", axis,
                    IR_SHAPE_TEXT(input));
            copied[axis] = true;
            dim = input->rank == IR_UNKNOWN ? IR_UNKNOWN : input->dims[axis];
        }
        shape.dims[axis] = dim;
        taken = dim == IR_UNKNOWN ? taken : ir_dim_multiply(taken, dim);
    }
    int64_t size = target.known ? size_to_share(input, copied) : IR_UNKNOWN;

    if (size == IR_UNKNOWN)
        return ir_yield_shape(call, shape);
    if (free_axis == IR_UNKNOWN ? size != taken : taken == 0 || size % taken != 0)
        return IR_INVALID(call, "%s has %" PRId64 " elements, which do not fill %s",
            IR_SHAPE_TEXT(input), size, IR_SHAPE_TEXT(&shape));
    if (free_axis != IR_UNKNOWN)
        shape.dims[free_axis] = size / taken;
    return ir_yield_shape(call, shape);
}

static bool infer_flatten(struct ir_call *call)
{
    const struct ir_shape *input = &call->inputs[0]->shape;
    int64_t axis = ir_get_int(call->node, "axis");

    if (!ir_check_types(call, "t"))
        return false;
    if (input->rank == IR_UNKNOWN)
        return ir_yield_shape(call, ir_unknown_dims(2));
    if (!ir_check_range(call, "axis", axis, -input->rank, input->rank))
        return false;
    int cut = (int)(axis < 0 ? axis + input->rank : axis);

    return ir_yield_shape(
        call, IR_SHAPE(ir_shape_product(input, 0, cut), ir_shape_product(input, cut, input->rank)));
}

static bool infer_squeeze(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    bool listed[IR_MAX_RANK] = {false};
    struct ir_ints axes;

    if (!ir_check_types(call, "ti") || !ir_arg_ints(call, 1, &axes))
        return false;
    if (shape.rank == IR_UNKNOWN || axes.count == IR_UNKNOWN
        || (axes.count == 0 && !ir_shape_is_static(&shape)))
        return ir_yield_shape(call, IR_ANY_SHAPE);
    if (!axes.known)
        return ir_check_range(call, "the number of axes", axes.count, 0, shape.rank)
            && ir_yield_shape(call, ir_unknown_dims(shape.rank - axes.count));
    if (!ir_resolve_axes(call, &axes, shape.rank))
        return false;
    for (int i = 0; i < axes.count; i++) {
        listed[axes.at[i]] = true;
        if (!ir_dim_merge(&shape.dims[axes.at[i]], 1))
            return IR_INVALID(call, "axis %" PRId64 " of %s is not 1 long", axes.at[i],
                IR_SHAPE_TEXT(&call->inputs[0]->shape));
    }
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        if (axes.count == 0 ? shape.dims[axis] == 1 : listed[axis])
            ir_shape_remove(&shape, axis);
    return ir_yield_shape(call, shape);
}

static bool infer_unsqueeze(struct ir_call *call)
{
    const struct ir_shape *input = &call->inputs[0]->shape;
    struct ir_ints axes;

    if (!ir_check_types(call, "ti") || !ir_arg_ints(call, 1, &axes))
        return false;
    if (input->rank == IR_UNKNOWN || axes.count == IR_UNKNOWN)
        return ir_yield_shape(call, IR_ANY_SHAPE);
    if (!ir_check_result_rank(call, input->rank + axes.count))
        return false;
    struct ir_shape shape = ir_unknown_dims(input->rank + axes.count);

    if (!axes.known)
        return ir_yield_shape(call, shape);
    if (!ir_resolve_axes(call, &axes, shape.rank))
        return false;
    for (int i = 0; i < axes.count; i++)
        shape.dims[axes.at[i]] = 1;
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != 1)
            shape.dims[axis] = input->dims[next++];
    return ir_yield_shape(call, shape);
}

static bool infer_cast(struct ir_call *call)
{
    enum ir_type type = IR_STRING;

    if (!ir_check_types(call, "t"))
        return false;
    if (ir_is(call->node, "CastLike"))
        return ir_yield(call, 0, call->inputs[1]->type, call->inputs[0]->shape);
    if (ir_get_int(call->node, "to") != IR_STRING
        && !ir_type_attribute(call, "to", IR_UNDEFINED, &type))
        return false;
    if (type == IR_UNDEFINED)
        return IR_INVALID(call, "it has no attribute \"to\" that names a type");
    return ir_yield(call, 0, type, call->inputs[0]->shape);
}

static bool run_cast(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];

    if (x->type == y->type)
        return ir_run_copy(call);
    if (x->type == IR_STRING || y->type == IR_STRING)
        return ir_fail(call->error, call->node,
            "convert between text and numbers outside the model",
            "ONNX does not fix the digits of a cast from %s to %s", ir_type_name(x->type),
            ir_type_name(y->type));
    ir_tensor_convert(x, y);
    return true;
}

static bool infer_bit_cast(struct ir_call *call)
{
    enum ir_type from = call->inputs[0]->type, to;

    if (!ir_check_types(call, "v") || !ir_type_attribute(call, "to", from, &to))
        return false;
    if (from != IR_UNDEFINED && ir_type_size(from) != ir_type_size(to))
        return IR_INVALID(call, "%s and %s differ in size", ir_type_name(from), ir_type_name(to));
    return ir_yield(call, 0, to, call->inputs[0]->shape);
}

#define RESHAPES (IR_RESHAPES | IR_MOVES)

const struct ir_op ir_reshape_ops[] = {
    {"BitCast", NULL, 26, {1, 1}, IR_DISCRETE, infer_bit_cast, ir_run_copy,
        IR_TAKES(IR_INT_OR("to", 0))},
    {"Cast", NULL, 1, {1, 1}, IR_UNARY, infer_cast, run_cast,
        IR_TAKES(IR_TEXT_OR("round_mode", "up"), IR_INT_OR("saturate", 1), IR_INT_OR("to", 0))},
    {"CastLike", NULL, 15, {2, 2}, 0, infer_cast, run_cast,
        IR_TAKES(IR_TEXT_OR("round_mode", "up"), IR_INT_OR("saturate", 1))},
    {"Dropout", NULL, 1, {1, 3}, 0, infer_dropout, run_dropout, IR_TAKES(IR_INT_OR("seed", 0))},
    {"Flatten", NULL, 1, {1, 1}, RESHAPES, infer_flatten, ir_run_copy,
        IR_TAKES(IR_INT_OR("axis", 1))},
    {"Identity", NULL, 1, {1, 1}, RESHAPES, ir_yield_same, run_identity},
    {"Reshape", NULL, 1, {2, 2}, RESHAPES, infer_reshape, ir_run_copy, .roles = "dg",
        IR_TAKES(IR_INT_OR("allowzero", 0))},
    {"Squeeze", NULL, 1, {1, 2}, RESHAPES, infer_squeeze, ir_run_copy, .roles = "dg"},
    {"Unsqueeze", NULL, 1, {2, 2}, RESHAPES, infer_unsqueeze, ir_run_copy, .roles = "dg"},
    {NULL},
};
