/* What translators share: reading an operator's operands and options, and finishing its result. */
#include <inttypes.h>
#include <math.h>

#include "formats/tflite/reader.h"

struct ir_value *tflite_invalid(struct tflite_call *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (tflite_sound(call->reader))
        ir_reject(call->b.error, call->b.source,
            "check the input shapes, or convert the model again", "%s",
            ir_vformat(call->reader->arena, format, arguments));
    va_end(arguments);
    return NULL;
}

struct ir_value *tflite_unsupported(struct tflite_call *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (tflite_sound(call->reader))
        ir_fail(call->b.error, call->b.source,
            "convert the model with fixed shapes, or without this step", "%s",
            ir_vformat(call->reader->arena, format, arguments));
    va_end(arguments);
    return NULL;
}

struct ir_value *tflite_decline(struct tflite_call *call, const char *why)
{
    call->untranslated = why;
    return NULL;
}

void tflite_warn_inexact(const struct tflite_call *call, const char *why)
{
    ir_note(call->b.error, IR_WARNING, "the codes of %s \"%s\" may differ from LiteRT's: %s",
        call->b.source->op_type, call->b.source->name, why);
}

struct ir_value *tflite_table(struct tflite_call *call, enum ir_type type, struct ir_shape shape)
{
    return tflite_afford_table(call->reader, &shape) ? ir_build_zeros(&call->b, type, shape) : NULL;
}

bool tflite_failed(const struct tflite_call *call)
{
    return !tflite_sound(call->reader);
}

struct ir_value *tflite_input(const struct tflite_call *call, int index)
{
    return index < call->input_count ? call->inputs[index].value : NULL;
}

bool tflite_expect_rank(struct tflite_call *call, int index, int rank)
{
    const struct ir_value *input = tflite_input(call, index);

    if (input == NULL || input->shape.rank != rank || ir_shape_elements(&input->shape) == 0)
        tflite_invalid(call, "input %d is %s, and must have %d axes, none empty", index,
            input != NULL ? IR_SHAPE_TEXT(&input->shape) : "absent", rank);
    return !tflite_failed(call);
}

int tflite_ints(struct tflite_call *call, int index, int64_t *values, int capacity)
{
    const struct ir_value *input = tflite_input(call, index);
    struct ir_value codes;

    /* Some converters give every tensor a scale, which LiteRT ignores in a list of sizes. */
    if (ir_is_constant(input) && input->codes != NULL) {
        codes =
            (struct ir_value){.tensor = {input->quant->type, input->shape, (void *)input->codes}};
        input = &codes;
    }

    int count = ir_constant_ints(input, values, capacity);

    if (input != NULL && !ir_is_constant(input))
        tflite_unsupported(
            call, "its input \"%s\" is computed at run time, and must be a constant", input->name);
    else if (count < 0)
        tflite_invalid(call, "input %d is not a list of up to %d integers", index, capacity);
    for (int i = 0; i < count; i++)
        values[i] = IR_MIN(IR_MAX(values[i], INT32_MIN), INT32_MAX);
    return IR_MAX(count, 0);
}

bool tflite_exact_ints(struct tflite_call *call, int index, int64_t *values, int count)
{
    int found = tflite_ints(call, index, values, count);

    if (found != count)
        tflite_invalid(call, "input %d has %d integers, and needs %d", index, found, count);
    return !tflite_failed(call);
}

int tflite_axis(struct tflite_call *call, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    tflite_invalid(call, "it names axis %" PRId64 " of %d", axis, rank);
    return 0;
}

int tflite_axis_input(struct tflite_call *call, int index, int rank)
{
    int64_t axis = 0;

    return tflite_exact_ints(call, index, &axis, 1) ? tflite_axis(call, axis, rank) : 0;
}

int tflite_option(const struct tflite_call *call, int field)
{
    return (int)ir_flat_int(call->options, field);
}

double tflite_setting(struct tflite_call *call, const char *key, double fallback)
{
    double value = fallback;

    ir_flex_numbers(ir_flat_vector(call->table, OPERATOR_CUSTOM_OPTIONS), key, &value, 1);
    if (isnan(value))
        tflite_invalid(call, "its options lack the number \"%s\"", key);
    return value;
}

struct ir_value *tflite_on_grid(
    struct tflite_call *call, struct ir_value *value, const struct ir_quant *grid)
{
    const ir_node_list *made = &call->b.made;

    if (value == NULL || ir_quant_equal(value->quant, grid))
        return value;
    if (ir_is_constant(value)) {
        if (grid == NULL
            || (value->quant != NULL && call->row->translate != tflite_regrid
                && value->quant->count > 1))
            return value;
        value = ir_constant_new(value->graph, NULL, &value->tensor);
        return ir_quantize_constant(value, grid, call->b.error) ? value : NULL;
    }
    if (value->quant != NULL || made->count == 0 || value->producer == NULL
        || value->producer->id < made->items[0]->id)
        value = IR_OP(&call->b, "Identity", value);
    if (value != NULL)
        value->quant = grid;
    return value;
}

struct ir_value *tflite_clip(
    struct tflite_call *call, struct ir_value *value, double low, double high)
{
    struct ir_builder *b = &call->b;
    struct ir_value *lowest = value != NULL ? ir_build_scalar(b, value->type, low) : NULL;

    return value != NULL ? IR_OP(b, "Clip", value, lowest, ir_build_scalar(b, value->type, high))
                         : NULL;
}

struct ir_value *tflite_activate(struct tflite_call *call, struct ir_value *value, int activation)
{
    if (activation == TFLITE_NO_ACTIVATION)
        return value;
    if (activation == TFLITE_RELU || activation == TFLITE_TANH)
        return IR_OP(&call->b, activation == TFLITE_RELU ? "Relu" : "Tanh", value);
    if (activation == TFLITE_RELU6 || activation == TFLITE_RELU_N1_TO_1)
        return tflite_clip(
            call, value, activation == TFLITE_RELU6 ? 0 : -1, activation == TFLITE_RELU6 ? 6 : 1);
    return tflite_unsupported(call, "it has fused activation number %d", activation);
}

struct ir_value *tflite_finish(struct tflite_call *call, struct ir_value *value, int activation)
{
    return tflite_on_grid(
        call, tflite_activate(call, value, activation), call->output_tensors[0]->quant);
}

struct ir_value *tflite_raw(struct tflite_call *call, struct ir_value *value)
{
    struct ir_builder *b = &call->b;
    const struct ir_quant *grid = value != NULL ? value->quant : NULL;

    if (grid == NULL)
        return value;
    value = IR_OP(b, "Round", IR_OP(b, "Div", value, ir_build_scalar(b, IR_F32, grid->scales[0])));
    return IR_OP(b, "Add", value, ir_build_scalar(b, IR_F32, grid->zero_points[0]));
}

struct ir_value *tflite_codes(struct tflite_call *call, struct ir_value *value)
{
    return value != NULL && value->quant != NULL
        ? ir_build_cast(&call->b, tflite_raw(call, value), IR_I32)
        : value;
}

struct ir_value *tflite_relabel(
    struct tflite_call *call, struct ir_value *value, const struct ir_quant *grid)
{
    if (value == NULL)
        return NULL;

    struct ir_builder *b = &call->b;
    double scale = grid->scales[0],
           shift = (double)value->quant->zero_points[0] - grid->zero_points[0];

    value = IR_OP(b, "Mul", value, ir_build_scalar(b, IR_F32, scale / value->quant->scales[0]));
    if (shift != 0)
        value = IR_OP(b, "Add", value, ir_build_scalar(b, IR_F32, shift * scale));
    return tflite_on_grid(call, value, grid);
}

struct ir_value *tflite_channels_first(struct tflite_call *call, struct ir_value *value)
{
    int64_t order[IR_MAX_RANK] = {0};

    for (int axis = 1; value != NULL && axis < value->shape.rank; axis++)
        order[axis] = axis == 1 ? value->shape.rank - 1 : axis - 1;
    return ir_build_transpose(&call->b, value, order);
}

struct ir_value *tflite_channels_last(struct tflite_call *call, struct ir_value *value)
{
    int64_t order[IR_MAX_RANK] = {0};

    for (int axis = 1; value != NULL && axis < value->shape.rank; axis++)
        order[axis] = axis == value->shape.rank - 1 ? 1 : axis + 1;
    return ir_build_transpose(&call->b, value, order);
}

static struct ir_value *on_same_grid(
    struct tflite_call *call, const struct ir_value *input, struct ir_value *result)
{
    return result != NULL && !ir_is_constant(result) ? tflite_on_grid(call, result, input->quant)
                                                     : result;
}

struct ir_value *tflite_pick(
    struct tflite_call *call, struct ir_value *value, int axis, struct ir_value *indices)
{
    return on_same_grid(call, value,
        IR_BUILD(&call->b, "Gather", IR_IN(value, indices), IR_WITH(IR_INT("axis", axis))));
}

struct ir_value *tflite_reverse(struct tflite_call *call, struct ir_value *value, int axis)
{
    struct ir_builder *b = &call->b;
    struct ir_value *back = IR_BUILD_INTS(b, -1);
    struct ir_value *end = IR_BUILD_INTS(b, INT32_MIN);

    return on_same_grid(
        call, value, IR_OP(b, "Slice", value, back, end, IR_BUILD_INTS(b, axis), back));
}
