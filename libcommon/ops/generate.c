/* Operators that make a tensor from sizes and a few numbers. */
#include <math.h>

#include "libcommon/ops/call.h"
#include "libcommon/ops/families.h"

static int clamped_axis(const struct ir_call *call, const char *name)
{
    int rank = call->inputs[0]->shape.rank;
    int64_t axis = ir_get_int(call->node, name);

    return (int)(axis < 0 ? IR_MAX(axis + rank, 0) : IR_MIN(axis, rank));
}

static bool infer_shape(struct ir_call *call)
{
    int64_t count = IR_UNKNOWN;

    if (call->inputs[0]->shape.rank != IR_UNKNOWN)
        count = IR_MAX(clamped_axis(call, "end") - clamped_axis(call, "start"), 0);
    return ir_check_types(call, "t") && ir_yield(call, 0, IR_I64, IR_SHAPE(count));
}

static bool run_shape(struct ir_call *call)
{
    const int64_t *dims = call->inputs[0]->shape.dims + clamped_axis(call, "start");

    for (int64_t i = 0; i < call->outputs[0].shape.dims[0]; i++)
        ir_tensor_set_int(&call->outputs[0], i, dims[i]);
    return true;
}

static bool infer_size(struct ir_call *call)
{
    return ir_check_types(call, "t") && ir_yield(call, 0, IR_I64, IR_SCALAR);
}

static bool run_size(struct ir_call *call)
{
    ir_tensor_set_int(&call->outputs[0], 0, ir_tensor_elements(call->inputs[0]));
    return true;
}

static bool infer_constant_of_shape(struct ir_call *call)
{
    const struct ir_tensor *value = ir_attr_tensor(call->node, "value");
    struct ir_shape shape;

    if (value != NULL && (ir_tensor_elements(value) != 1 || value->type == IR_SEQUENCE))
        return IR_INVALID(
            call, "value is %s; it must hold one element", IR_SHAPE_TEXT(&value->shape));
    return ir_check_types(call, "i") && ir_arg_as_shape(call, 0, &shape)
        && ir_yield(call, 0, value != NULL ? value->type : IR_F32, shape);
}

static bool run_constant_of_shape(struct ir_call *call)
{
    const struct ir_tensor *value = ir_attr_tensor(call->node, "value");

    ir_fill(&call->outputs[0], value != NULL ? value->data : NULL);
    return true;
}

static double range_length(const struct ir_call *call)
{
    enum ir_type type = call->inputs[0]->type;
    double span = ir_arg_real(call, 1, 0) - ir_arg_real(call, 0, 0);

    /* ONNX's shape inference subtracts in the input's type, which can decide the last element. */
    if (ir_type_is_float(type))
        return ceil((type == IR_F32 ? (float)span : span) / ir_arg_real(call, 2, 1));
    int64_t start = ir_arg_int(call, 0, 0), limit = ir_arg_int(call, 1, 0);
    int64_t delta = ir_arg_int(call, 2, 1);

    if (delta > 0 ? limit <= start : limit >= start)
        return 0;
    uint64_t reach = delta > 0 ? (uint64_t)limit - start : (uint64_t)start - limit;
    uint64_t steps = (reach - 1) / (delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta);

    return (double)steps + 1;
}

static bool infer_range(struct ir_call *call)
{
    if (!ir_check_types(call, "n0") || !ir_check_scalars(call, 0, 2))
        return false;
    if (!ir_arg_is_known(call, 0) || !ir_arg_is_known(call, 1) || !ir_arg_is_known(call, 2))
        return ir_yield_shape(call, ir_unknown_dims(1));
    double length = ir_arg_real(call, 2, 0) != 0 ? range_length(call) : INFINITY;

    if (!(length <= (double)IR_MAX_ELEMENTS))
        return IR_INVALID(call, "the range from %g to %g in steps of %g is too long",
            ir_arg_real(call, 0, 0), ir_arg_real(call, 1, 0), ir_arg_real(call, 2, 0));
    return ir_yield_shape(call, IR_SHAPE((int64_t)fmax(length, 0)));
}

static bool run_range(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];

    if (ir_type_is_float(y->type)) {
        double start = ir_arg_real(call, 0, 0), delta = ir_arg_real(call, 2, 0);

        for (int64_t i = 0; i < y->shape.dims[0]; i++)
            ir_tensor_set_real(y, i, start + (double)i * delta);
        return true;
    }
    uint64_t start = ir_arg_int(call, 0, 0), delta = ir_arg_int(call, 2, 0);

    for (int64_t i = 0; i < y->shape.dims[0]; i++)
        ir_tensor_set_int(y, i, (int64_t)(start + i * delta));
    return true;
}

static bool infer_eye(struct ir_call *call)
{
    enum ir_type type;

    return ir_check_types(call, "v") && ir_check_rank(call, 0, 2, 2)
        && ir_type_attribute(call, "dtype", call->inputs[0]->type, &type)
        && ir_yield(call, 0, type, ir_arg_shape(call, 0, 2));
}

static bool run_eye(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    int64_t columns = y->shape.dims[1], shift = ir_get_int(call->node, "k");

    ir_fill(y, NULL);
    for (int64_t row = 0; row < y->shape.dims[0]; row++)
        if (shift >= -row && shift < columns - row)
            ir_tensor_set_int(y, row * columns + row + shift, 1);
    return true;
}

static bool one_hot_axis(const struct ir_call *call, int *axis)
{
    int rank = call->inputs[0]->shape.rank + 1;

    return ir_check_result_rank(call, rank)
        && ir_resolve_axis(call, ir_get_int(call->node, "axis"), rank, axis);
}

static bool infer_one_hot(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    int axis;

    if (!ir_check_types(call, "nnt") || !ir_check_scalars(call, 1, 1)
        || !ir_check_shape(call, 2, IR_SHAPE(2))
        || !ir_check_range(call, "depth", ir_arg_int(call, 1, 1), 1, IR_MAX_ELEMENTS))
        return false;
    if (shape.rank != IR_UNKNOWN) {
        if (!one_hot_axis(call, &axis))
            return false;
        ir_shape_insert(&shape, axis, ir_arg_int(call, 1, IR_UNKNOWN));
    }
    return ir_yield(call, 0, call->inputs[2]->type, shape);
}

static bool run_one_hot(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    int axis;

    if (!one_hot_axis(call, &axis))
        return false;
    struct ir_around around = ir_around_axis(&y->shape, axis);

    ir_fill(y, call->inputs[2]->data);
    for (int64_t i = 0; i < around.outer * around.inner; i++) {
        struct ir_line line = ir_line_along(around, i);
        int64_t hot = ir_tensor_int(call->inputs[0], i);

        hot = hot < 0 ? hot + line.count : hot;
        if (hot >= 0 && hot < line.count)
            ir_fill(
                &(struct ir_tensor){y->type, .data = ir_element(y, line.first + hot * line.step)},
                ir_element(call->inputs[2], 1));
    }
    return true;
}

const struct ir_op ir_generate_ops[] = {
    {"ConstantOfShape", NULL, 9, {1, 1}, 0, infer_constant_of_shape, run_constant_of_shape,
        .roles = "g", IR_TAKES({"value", IR_ATTR_TENSOR})},
    {"EyeLike", NULL, 9, {1, 1}, IR_READS_ONLY_SHAPE, infer_eye, run_eye,
        IR_TAKES(IR_INT_OR("dtype", 0), IR_INT_OR("k", 0))},
    {"OneHot", NULL, 9, {3, 3}, IR_DISCRETE, infer_one_hot, run_one_hot, .roles = "igl",
        IR_TAKES(IR_INT_OR("axis", -1))},
    {"Range", NULL, 11, {3, 3}, IR_DISCRETE, infer_range, run_range, .roles = "g"},
    {"Shape", NULL, 1, {1, 1}, IR_READS_ONLY_SHAPE, infer_shape, run_shape,
        IR_TAKES(IR_INT_OR("end", INT64_MAX), IR_INT_OR("start", 0))},
    {"Size", NULL, 1, {1, 1}, IR_READS_ONLY_SHAPE, infer_size, run_size},
    {NULL},
};
