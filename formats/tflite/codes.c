/*
 * Codes as plain integers. Kernels hold one grid of up to 16 bits for a computed tensor, so one
 * with a wider grid, or with one for each channel, is plain, and its arithmetic is spelled out.
 */
#include <math.h>

#include "formats/tflite/reader.h"
#include "libcommon/ops/expand.h"
#include "libcommon/program/integer.h"

struct ir_value *tflite_stored(struct ir_value *constant)
{
    if (!ir_is_constant(constant) || constant->codes == NULL)
        return constant;
    return ir_constant_new(constant->graph, NULL,
        &(struct ir_tensor){constant->quant->type, constant->shape, (void *)constant->codes});
}

struct ir_value *tflite_coded_constant(
    struct tflite_call *call, const struct ir_tensor *codes, const struct ir_quant *grid)
{
    struct ir_value *constant = ir_build_zeros(&call->b, IR_F32, codes->shape);

    if (constant != NULL) {
        constant->quant = grid;
        constant->codes = codes->data;
        ir_dequantize(grid, codes->data, &constant->tensor);
    }
    return constant;
}

const struct ir_quant *tflite_grid_of(const struct tflite_tensor *tensor)
{
    return tensor->quant != NULL ? tensor->quant : tensor->spare_grid;
}

struct ir_value *tflite_steps(
    struct tflite_call *call, struct ir_value *value, int32_t zero, enum ir_type type)
{
    value = ir_build_cast(&call->b, tflite_raw(call, tflite_stored(value)), type);
    return zero != 0 ? ir_build_with(&call->b, "Sub", value, zero) : value;
}

bool tflite_expect_grid(
    struct tflite_call *call, const struct ir_value *value, const struct ir_quant *grid)
{
    if (value != NULL && grid->count > 1
        && (grid->axis >= value->shape.rank || value->shape.dims[grid->axis] != grid->count))
        tflite_invalid(call, "a tensor of %s has %d scales for axis %d",
            IR_SHAPE_TEXT(&value->shape), grid->count, grid->axis);
    return value != NULL && !tflite_failed(call);
}

/* The scales and then the zero points, shaped to meet `value`. */
static bool spread_grid(struct tflite_call *call, const struct ir_value *value,
    const struct ir_quant *grid, struct ir_value **parts)
{
    struct ir_shape shape = IR_SCALAR;

    if (!tflite_expect_grid(call, value, grid))
        return false;
    for (; grid->count > 1 && shape.rank < value->shape.rank - grid->axis; shape.rank++)
        shape.dims[shape.rank] = shape.rank == 0 ? grid->count : 1;
    parts[0] = tflite_table(call, IR_F32, shape);
    parts[1] = tflite_table(call, IR_F32, shape);
    for (int i = 0; parts[1] != NULL && i < grid->count; i++) {
        ((float *)parts[0]->data)[i] = grid->scales[i];
        ((float *)parts[1]->data)[i] = (float)grid->zero_points[i];
    }
    return parts[1] != NULL;
}

struct ir_value *tflite_decode(
    struct tflite_call *call, struct ir_value *codes, const struct ir_quant *grid)
{
    struct ir_builder *b = &call->b;
    struct ir_value *parts[2];

    return spread_grid(call, codes, grid, parts)
        ? IR_OP(b, "Mul", IR_OP(b, "Sub", ir_build_cast(b, codes, IR_F32), parts[1]), parts[0])
        : NULL;
}

/* Half of an integer, with ties away from zero. */
static struct ir_value *halve(struct ir_builder *b, struct ir_value *x)
{
    return IR_OP(b, "Sub", x, ir_build_with(b, "Div", x, 2));
}

/* Reals as int64, with ties away from zero. */
static struct ir_value *round_away(struct ir_builder *b, struct ir_value *x)
{
    return halve(b, ir_build_cast(b, IR_OP(b, "Add", x, x), IR_I64));
}

static struct ir_value *saturate(struct tflite_call *call, struct ir_value *x, enum ir_type type)
{
    const struct ir_type_info *info = ir_type_info(type);

    return tflite_clip(call, x, fmax(info->lowest, INT32_MIN), fmin(info->highest, INT32_MAX));
}

struct ir_value *tflite_encode(
    struct tflite_call *call, struct ir_value *reals, const struct ir_quant *grid)
{
    struct ir_builder *b = &call->b;
    struct ir_value *parts[2];

    if (!spread_grid(call, reals, grid, parts))
        return NULL;

    struct ir_value *steps =
        round_away(b, IR_OP(b, "Div", ir_build_cast(b, reals, IR_F32), parts[0]));

    return saturate(call, IR_OP(b, "Add", steps, ir_build_cast(b, parts[1], IR_I64)), grid->type);
}

void tflite_decode_inputs(struct tflite_call *call)
{
    for (int i = 0; i < call->input_count; i++) {
        struct ir_value *input = tflite_input(call, i);
        const struct tflite_tensor *tensor = call->input_tensors[i];

        if (input == NULL || tensor->spare_grid == NULL || !ir_type_is_integer(input->type))
            continue;
        if (call->output_tensors[0]->quant != NULL)
            tflite_warn_inexact(call,
                ir_format(call->reader->arena,
                    "its input \"%s\" comes at run time, so it works in float", tensor->name));

        struct ir_value *reals = tflite_decode(call, input, tensor->spare_grid);

        call->inputs[i].value = reals != NULL ? reals : input;
    }
}

struct ir_value *tflite_divide_down(
    struct ir_builder *b, struct ir_value *x, struct ir_value *divisor)
{
    return IR_OP(b, "Div", IR_OP(b, "Sub", x, IR_OP(b, "Mod", x, divisor)), divisor);
}

struct ir_value *tflite_shift_up(struct ir_builder *b, struct ir_value *x, int bits)
{
    x = ir_build_with(b, "Add", x, ldexp(1, bits - 1));
    return tflite_divide_down(b, x, ir_build_scalar(b, IR_I64, ldexp(1, bits)));
}

struct ir_value *tflite_shift_away(struct ir_builder *b, struct ir_value *x, int bits)
{
    return halve(b, ir_build_with(b, "Div", x, ldexp(1, bits - 1)));
}

/* Each factor as an integer, and the powers of two that come before and after it. */
struct split_factors {
    struct ir_value *before, *integer, *after;
};

static struct split_factors split_factors(
    struct tflite_call *call, const struct ir_value *factors, enum irk_rounding rounding)
{
    struct split_factors split;

    split.before = tflite_table(call, IR_I64, factors->shape);
    split.integer = tflite_table(call, IR_I64, factors->shape);
    split.after = tflite_table(call, IR_I64, factors->shape);
    for (int64_t i = 0; split.after != NULL && i < ir_shape_elements(&factors->shape); i++) {
        struct irk_multiplier by = ir_multiplier_of(((const double *)factors->data)[i]);
        bool wide = rounding == IRK_ROUND_WIDE;

        ((int64_t *)split.before->data)[i] = INT64_C(1) << IR_MAX(by.shift, 0);
        ((int64_t *)split.integer->data)[i] =
            wide ? IR_MIN(((int64_t)by.multiplier + 0x8000) >> 16, INT16_MAX) : by.multiplier;
        ((int64_t *)split.after->data)[i] = INT64_C(1)
            << (wide ? IR_MAX(15 - by.shift, 1) : IR_MAX(-by.shift, 0));
    }
    return split;
}

struct ir_value *tflite_rescale(struct tflite_call *call, struct ir_value *x,
    struct ir_value *factors, enum irk_rounding rounding)
{
    struct ir_builder *b = &call->b;

    if (tflite_failed(call))
        return NULL;
    if (rounding == IRK_ROUND_DOUBLE)
        return round_away(b, IR_OP(b, "Mul", ir_build_cast(b, x, IR_F64), factors));

    struct split_factors by = split_factors(call, factors, rounding);

    if (rounding == IRK_ROUND_WIDE) {
        x = IR_OP(b, "Mul", x, by.integer);
        return tflite_divide_down(
            b, IR_OP(b, "Add", x, ir_build_with(b, "Div", by.after, 2)), by.after);
    }
    x = saturate(call, IR_OP(b, "Mul", x, by.before), IR_I32);
    x = tflite_shift_up(b, IR_OP(b, "Mul", x, by.integer), 31);
    return halve(b, IR_OP(b, "Div", IR_OP(b, "Add", x, x), by.after));
}

struct ir_value *tflite_finish_steps(
    struct tflite_call *call, struct ir_value *steps, int activation)
{
    const struct ir_quant *grid = tflite_grid_of(call->output_tensors[0]);
    const struct ir_type_info *info = ir_type_info(grid->type);
    double zero = grid->zero_points[0];

    if (activation < 0 || activation >= IR_COUNT(tflite_activation_bounds))
        return tflite_unsupported(call, "it has fused activation number %d", activation);

    double low = zero + roundf(tflite_activation_bounds[activation][0] / grid->scales[0]),
           high = zero + roundf(tflite_activation_bounds[activation][1] / grid->scales[0]);

    return tflite_clip(call, ir_build_with(&call->b, "Add", steps, zero),
        fmax(low, fmax(info->lowest, INT32_MIN)), fmin(high, fmin(info->highest, INT32_MAX)));
}

/* QUANTIZE, DEQUANTIZE and DENSIFY: mostly the output's declared type and grid do the work. */
struct ir_value *tflite_regrid(struct tflite_call *call)
{
    const struct ir_quant *from = tflite_grid_of(call->input_tensors[0]),
                          *to = tflite_grid_of(call->output_tensors[0]);

    if (from == NULL || to == NULL) {
        tflite_decode_inputs(call);
        return tflite_input(call, 0);
    }
    if (ir_quant_equal(from, to) || (tflite_kernels_hold(from) && tflite_kernels_hold(to)))
        return tflite_input(call, 0);
    if (from->count > 1 || to->count > 1)
        return tflite_input(call, 0)->quant != NULL
            ? tflite_input(call, 0)
            : tflite_decode(call, tflite_input(call, 0), from);

    struct ir_value *steps =
        tflite_steps(call, tflite_input(call, 0), from->zero_points[0], IR_I64);
    struct ir_value *factor =
        ir_build_scalar(&call->b, IR_F64, (double)from->scales[0] / to->scales[0]);

    return tflite_finish_steps(
        call, tflite_rescale(call, steps, factor, IRK_ROUND_TWICE), TFLITE_NO_ACTIVATION);
}
