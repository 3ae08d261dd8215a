/* Checking a call's inputs and attributes. */
#include <inttypes.h>
#include <string.h>

#include "libcommon/ops/call.h"

/* What the letter asks for, in words, when the type is not that. */
static const char *unmet_kind(char kind, enum ir_type type)
{
    bool is_float = ir_type_is_float(type);
    bool is_integer = ir_type_is_integer(type) && type != IR_BOOL;

    switch (kind) {
    case 'f':
        return is_float ? NULL : "a floating-point type";
    case 'i':
        return is_integer ? NULL : "an integer type";
    case 'n':
        return is_float || is_integer ? NULL : "a numeric type";
    case 'b':
        return type == IR_BOOL ? NULL : "bool";
    case 'v':
        return is_float || is_integer || type == IR_BOOL ? NULL : "a numeric type or bool";
    case 't':
        return type != IR_SEQUENCE ? NULL : "a tensor";
    case 's':
        return type == IR_SEQUENCE ? NULL : "a sequence";
    default:
        return NULL;
    }
}

bool ir_check_types(const struct ir_call *call, const char *kinds)
{
    int last = (int)strlen(kinds) - 1;

    for (int i = 0; i < call->input_count; i++) {
        const struct ir_tensor *input = call->inputs[i];
        char kind = kinds[IR_MIN(i, last)];

        if (input == NULL || input->type == IR_UNDEFINED)
            continue;
        if (kind >= '0' && kind <= '9') {
            const struct ir_tensor *model = ir_arg(call, kind - '0');

            if (model != NULL && model->type != IR_UNDEFINED && model->type != input->type)
                return IR_INVALID(call, "input %d is %s, but input %c is %s; they must agree", i,
                    ir_type_name(input->type), kind, ir_type_name(model->type));
            kind = kinds[kind - '0'];
        }
        const char *wanted = unmet_kind(kind, input->type);

        if (wanted != NULL)
            return IR_INVALID(
                call, "input %d is %s; it must be %s", i, ir_type_name(input->type), wanted);
    }
    return true;
}

bool ir_check_rank(const struct ir_call *call, int index, int low, int high)
{
    const struct ir_tensor *input = ir_arg(call, index);
    int rank = input != NULL ? input->shape.rank : IR_UNKNOWN;

    if (rank == IR_UNKNOWN || (rank >= low && rank <= high))
        return true;
    return IR_INVALID(call, "input %d is %s, of rank %d; its rank must be %s%d", index,
        IR_SHAPE_TEXT(&input->shape), rank,
        low == high      ? ""
            : rank < low ? "at least "
                         : "at most ",
        rank < low ? low : high);
}

bool ir_check_shape(const struct ir_call *call, int index, struct ir_shape want)
{
    struct ir_shape shape = ir_arg_shape(call, index, want.rank);
    bool agrees = want.rank == IR_UNKNOWN || shape.rank == want.rank;

    for (int axis = 0; agrees && axis < want.rank; axis++)
        agrees = ir_dim_merge(&shape.dims[axis], want.dims[axis]);
    return agrees
        || IR_INVALID(call, "input %d is %s; it must be %s", index,
            IR_SHAPE_TEXT(&call->inputs[index]->shape), IR_SHAPE_TEXT(&want));
}

bool ir_check_scalars(const struct ir_call *call, int first, int last)
{
    for (int i = first; i <= last; i++) {
        const struct ir_tensor *input = ir_arg(call, i);

        if (input != NULL && ir_shape_is_static(&input->shape) && ir_tensor_elements(input) != 1)
            return IR_INVALID(
                call, "input %d is %s; it must hold one element", i, IR_SHAPE_TEXT(&input->shape));
    }
    return true;
}

bool ir_check_stretches(const struct ir_call *call, int index, const struct ir_shape *shape)
{
    struct ir_shape own = ir_arg_shape(call, index, 0);

    if (shape->rank == IR_UNKNOWN)
        return true;
    bool fits = own.rank <= shape->rank;

    for (int axis = 0; fits && axis < own.rank; axis++) {
        int64_t dim = shape->dims[shape->rank - own.rank + axis];

        fits = own.dims[axis] == 1 || ir_dim_merge(&dim, own.dims[axis]);
    }
    return fits
        || IR_INVALID(call, "input %d is %s, which does not broadcast to %s", index,
            IR_SHAPE_TEXT(&own), IR_SHAPE_TEXT(shape));
}

bool ir_check_result_rank(const struct ir_call *call, int64_t rank)
{
    return rank <= IR_MAX_RANK
        || ir_fail(call->error, call->node, "merge axes with Reshape before this node",
            "the result would have rank %" PRId64 "; the limit is %d", rank, IR_MAX_RANK);
}

bool ir_check_range(
    const struct ir_call *call, const char *what, int64_t value, int64_t low, int64_t high)
{
    return (value >= low && value <= high)
        || IR_INVALID(call, "%s is %" PRId64 "; it must be from %" PRId64 " to %" PRId64, what,
            value, low, high);
}

static _Thread_local double steps_checked;

double ir_take_checked_steps(void)
{
    double steps = steps_checked;

    steps_checked = 0;
    return steps;
}

bool ir_check_steps(const struct ir_call *call, double steps)
{
    steps_checked += steps;
    return steps <= IR_MAX_STEPS
        || ir_fail(call->error, call->node, "give the model smaller inputs",
            "it takes %.3g steps of arithmetic; the limit for one node is %.3g", steps,
            IR_MAX_STEPS);
}

bool ir_resolve_axis(const struct ir_call *call, int64_t axis, int rank, int *result)
{
    *result = 0;
    if (axis < -rank || axis >= rank)
        return IR_INVALID(call, "there is no axis %" PRId64 " in rank %d", axis, rank);
    *result = (int)(axis < 0 ? axis + rank : axis);
    return true;
}

bool ir_axis_attribute(const struct ir_call *call, int *axis)
{
    int rank = call->inputs[0]->shape.rank;

    *axis = IR_UNKNOWN;
    return rank == IR_UNKNOWN || ir_resolve_axis(call, ir_get_int(call->node, "axis"), rank, axis);
}

bool ir_type_attribute(
    const struct ir_call *call, const char *name, enum ir_type fallback, enum ir_type *type)
{
    enum { LAST_ONNX_TYPE = 26 };
    int64_t number = ir_get_int(call->node, name);

    *type = fallback;
    if (number == IR_UNDEFINED)
        return true;
    if (!ir_check_range(call, name, number, 1, LAST_ONNX_TYPE))
        return false;
    if (ir_type_info(number)->name == NULL || number == IR_STRING)
        return ir_fail(call->error, call->node, "export the model in float32, float16 or integers",
            "%s asks for ONNX element type %" PRId64 ", which cannot be computed here", name,
            number);
    *type = (enum ir_type)number;
    return true;
}

bool ir_attribute_list(const struct ir_node *node, const char *name, struct ir_tensor *list)
{
    static const enum ir_type types[IR_ATTR_OPAQUE + 1] = {
        [IR_ATTR_INTS] = IR_I64, [IR_ATTR_FLOATS] = IR_F32, [IR_ATTR_STRINGS] = IR_STRING};
    const struct ir_attribute *attribute = ir_attr(node, name);

    *list = (struct ir_tensor){IR_F32, IR_SHAPE(0)};
    if (attribute != NULL && attribute->kind == IR_ATTR_TENSOR
        && attribute->tensor->type != IR_SEQUENCE)
        *list = (struct ir_tensor){attribute->tensor->type,
            IR_SHAPE(ir_tensor_elements(attribute->tensor)), attribute->tensor->data};
    else if (attribute != NULL && types[attribute->kind] != IR_UNDEFINED)
        *list = (struct ir_tensor){
            types[attribute->kind], IR_SHAPE(attribute->count), (void *)attribute->bytes};
    return list->shape.dims[0] > 0;
}

bool ir_first_list(const struct ir_node *node, const char *const *names, struct ir_tensor *list)
{
    for (; *names != NULL; names++)
        if (ir_attribute_list(node, *names, list))
            return true;
    return false;
}

static bool check_list_length(const struct ir_call *call, int64_t count)
{
    return count <= 2 * IR_MAX_RANK
        || IR_INVALID(call, "a list of axes or sizes has %" PRId64 " entries; ranks go up to %d",
            count, IR_MAX_RANK);
}

bool ir_arg_ints(const struct ir_call *call, int index, struct ir_ints *ints)
{
    const struct ir_tensor *input = ir_arg(call, index);

    *ints = (struct ir_ints){.known = true};
    if (input == NULL)
        return true;
    int64_t count = ir_tensor_elements(input);

    if (!ir_check_rank(call, index, 0, 1) || !check_list_length(call, count))
        return false;
    ints->count = (int)count;
    ints->known = count == 0 || input->data != NULL;
    for (int i = 0; ints->known && i < ints->count; i++)
        ints->at[i] = ir_tensor_int(input, i);
    return true;
}

bool ir_attribute_ints(const struct ir_call *call, const char *name, struct ir_ints *ints)
{
    *ints = (struct ir_ints){.known = true};

    const int64_t *values = ir_attr_ints(call->node, name, &ints->count);

    if (!check_list_length(call, ints->count))
        return false;
    for (int i = 0; i < ints->count; i++)
        ints->at[i] = values[i];
    return true;
}

bool ir_resolve_axes(const struct ir_call *call, struct ir_ints *axes, int rank)
{
    bool seen[IR_MAX_RANK] = {false};

    for (int i = 0; i < axes->count; i++) {
        int axis;

        if (!ir_resolve_axis(call, axes->at[i], rank, &axis))
            return false;
        if (seen[axis])
            return IR_INVALID(call, "axis %d is listed twice", axis);
        seen[axis] = true;
        axes->at[i] = axis;
    }
    return true;
}

bool ir_resolve_axes_or_first(const struct ir_call *call, struct ir_ints *axes, int rank, int count)
{
    if (axes->count == 0)
        for (; axes->count < count; axes->count++)
            axes->at[axes->count] = axes->count;
    return ir_resolve_axes(call, axes, rank);
}

bool ir_arg_as_shape(const struct ir_call *call, int index, struct ir_shape *shape)
{
    struct ir_ints dims;

    if (!ir_arg_ints(call, index, &dims) || !ir_check_result_rank(call, dims.count))
        return false;
    *shape = ir_unknown_dims(dims.count);
    for (int i = 0; dims.known && i < dims.count; i++) {
        if (!ir_check_range(call, "a dimension", dims.at[i], 0, IR_MAX_ELEMENTS))
            return false;
        shape->dims[i] = dims.at[i];
    }
    return true;
}
