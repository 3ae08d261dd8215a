/* Quantization as operators, for where it does not fold into a property of the values. */
#include "libcommon/ops/quantize.h"

#include <math.h>

#include "libcommon/ops/binary.h"
#include "libcommon/ops/families.h"
#include "libcommon/ops/product.h"
#include "libcommon/ops/sliding.h"

enum { CHUNK = 512 };

static bool is_per_tensor(const struct ir_call *call)
{
    return ir_tensor_elements(call->inputs[1]) == 1;
}

static bool check_grid(const struct ir_call *call)
{
    struct ir_shape want = call->inputs[0]->shape;
    int64_t block = ir_get_int(call->node, "block_size");
    int axis;

    if (!ir_check_range(call, "block_size", block, 0, IR_MAX_ELEMENTS))
        return false;
    if (is_per_tensor(call))
        return ir_check_scalars(call, 2, 2);
    if (!ir_shape_is_static(&call->inputs[1]->shape) || want.rank == IR_UNKNOWN)
        return true;
    if (!ir_axis_attribute(call, &axis))
        return false;
    if (block == 0)
        want = IR_SHAPE(want.dims[axis]);
    else if (want.dims[axis] != IR_UNKNOWN)
        want.dims[axis] = IR_CEIL_DIV(want.dims[axis], block);
    return ir_check_shape(call, 1, want) && ir_check_shape(call, 2, want);
}

static bool infer_quantize(struct ir_call *call)
{
    enum ir_type type, precision;

    if (!ir_check_types(call, "nni") || !check_grid(call)
        || !ir_type_attribute(call, "precision", IR_F32, &precision)
        || !ir_type_attribute(call, "output_dtype", IR_U8, &type))
        return false;
    if (ir_type_is_float(type) || type == IR_BOOL)
        return IR_INVALID(call, "output_dtype is %s; it must be an integer", ir_type_name(type));
    return ir_yield(
        call, 0, ir_arg(call, 2) != NULL ? call->inputs[2]->type : type, call->inputs[0]->shape);
}

static bool infer_dequantize(struct ir_call *call)
{
    enum ir_type type;

    return ir_check_types(call, "if0") && check_grid(call)
        && ir_type_attribute(call, "output_dtype", call->inputs[1]->type, &type)
        && ir_yield(call, 0, type, call->inputs[0]->shape);
}

struct grid {
    bool quantizes;
    enum ir_type precision;
    double lowest, highest;
    const double *scales, *zeros; /* `zeros` may be NULL */
};

static double rounded_to(enum ir_type type, double value)
{
    double storage;
    struct ir_tensor cell = {type, .data = &storage};

    ir_tensor_set_real(&cell, 0, value);
    return ir_tensor_real(&cell, 0);
}

/* Element `i` takes the scale and zero point at `first + i * step`. */
static void convert_chunk(const struct grid *grid, struct ir_line parameters, double *values)
{
    for (int64_t i = 0, at = parameters.first; i < parameters.count; i++, at += parameters.step) {
        double zero = grid->zeros != NULL ? grid->zeros[at] : 0;

        if (!grid->quantizes) {
            values[i] = (float)(values[i] - zero) * grid->scales[at];
            continue;
        }
        double ratio = values[i] / grid->scales[at];
        double code =
            rint(grid->precision == IR_F32 ? (float)ratio : rounded_to(grid->precision, ratio))
            + zero;

        values[i] = code > grid->highest ? grid->highest
            : code > grid->lowest        ? code
                                         : grid->lowest;
    }
}

static void convert_run(const struct grid *grid, const struct ir_tensor *x, int64_t first,
    struct ir_line parameters, struct ir_tensor *y)
{
    double values[CHUNK];

    for (int64_t done = 0; done < parameters.count; done += CHUNK) {
        int64_t count = IR_MIN(CHUNK, parameters.count - done);

        ir_load_reals(x, IR_RUN_OF(first + done, count), values);
        convert_chunk(grid,
            (struct ir_line){parameters.first + done * parameters.step, count, parameters.step},
            values);
        ir_store_reals(y, IR_RUN_OF(first + done, count), values);
    }
}

static struct grid grid_onto(enum ir_type codes, const double *scales, const double *zeros)
{
    const struct ir_type_info *info = ir_type_info(codes);

    return (struct grid){true, IR_F32, info->lowest, info->highest, scales, zeros};
}

static bool run_linear(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];
    struct grid grid = grid_onto(
        y->type, ir_arg_reals(call, 1), ir_arg(call, 2) != NULL ? ir_arg_reals(call, 2) : NULL);
    enum ir_type scale_type = call->inputs[1]->type;
    int64_t block = is_per_tensor(call) ? 0 : ir_get_int(call->node, "block_size");
    struct ir_around around = {1, 1, ir_tensor_elements(x)};
    int axis;

    grid.quantizes = ir_is(call->node, "QuantizeLinear");
    if (grid.scales == NULL || (ir_arg(call, 2) != NULL && grid.zeros == NULL)
        || !ir_type_attribute(
            call, "precision", ir_type_is_float(scale_type) ? scale_type : IR_F64, &grid.precision))
        return false;
    if (!is_per_tensor(call)) {
        if (!ir_axis_attribute(call, &axis))
            return false;
        around = ir_around_axis(&x->shape, axis);
    }
    for (int64_t row = 0; row < around.outer; row++) {
        for (int64_t i = 0; i < around.length; i++) {
            struct ir_line parameters = {i, around.inner, block > 0};

            if (block > 0)
                parameters.first =
                    (row * IR_CEIL_DIV(around.length, block) + i / block) * around.inner;
            convert_run(&grid, x, (row * around.length + i) * around.inner, parameters, y);
        }
    }
    return true;
}

static bool infer_dynamic(struct ir_call *call)
{
    if (call->inputs[0]->type != IR_F32 && call->inputs[0]->type != IR_UNDEFINED)
        return IR_INVALID(
            call, "input 0 is %s; it must be float32", ir_type_name(call->inputs[0]->type));
    return ir_yield(call, 0, IR_U8, call->inputs[0]->shape) && ir_yield(call, 1, IR_F32, IR_SCALAR)
        && ir_yield(call, 2, IR_U8, IR_SCALAR);
}

static void choose_grid(const float *x, int64_t count, double *scale, double *zero)
{
    float low = 0, high = 0;

    for (int64_t i = 0; i < count; i++) {
        low = x[i] < low ? x[i] : low;
        high = x[i] > high ? x[i] : high;
    }
    float step = high > low ? (high - low) / UINT8_MAX : 1;

    *scale = step;
    *zero = rintf(fminf(fmaxf(-low / step, 0), UINT8_MAX));
}

void ir_round_dynamically(float *values, int64_t count)
{
    double scale, zero;
    struct grid grid = grid_onto(IR_U8, &scale, &zero);

    choose_grid(values, count, &scale, &zero);
    for (int64_t i = 0; i < count; i++) {
        double code = values[i];

        convert_chunk(&grid, IR_RUN_OF(0, 1), &code);
        values[i] = (float)((code - zero) * scale);
    }
}

static bool run_dynamic(struct ir_call *call)
{
    int64_t count = ir_tensor_elements(call->inputs[0]);
    double scale, zero;
    struct grid grid = grid_onto(IR_U8, &scale, &zero);

    choose_grid(call->inputs[0]->data, count, &scale, &zero);
    convert_run(&grid, call->inputs[0], 0, (struct ir_line){0, count, 0}, &call->outputs[0]);
    for (int i = 1; i <= 2; i++)
        if (ir_result(call, i) != NULL)
            ir_tensor_set_real(&call->outputs[i], 0, i == 1 ? scale : zero);
    return true;
}

/* Where an integer product keeps its inputs. Those that it lacks are at IR_MANY. */
struct integer_product {
    const char *kinds;
    bool convolves;
    int right, zeros[2], scales[2];
    int result_scale, result_zero, bias;
};

/*
 * The shape in which a scale or zero point of one side broadcasts over a tensor of `rank` axes:
 * a vector runs along a matrix's rows or columns, or along axis `filter_axis` of a convolution's.
 */
static struct ir_shape parameter_shape(
    const struct ir_call *call, int index, int side, int rank, int filter_axis)
{
    const struct integer_product *product = call->node->op->detail;
    struct ir_shape shape = ir_arg_shape(call, index, 0);
    int wanted = product->convolves ? rank - filter_axis : side == 0 ? 2 : 1;

    if (ir_shape_elements(&shape) == 1)
        return IR_SCALAR;
    for (bool vector = shape.rank == 1; vector && shape.rank < wanted;)
        shape.dims[shape.rank++] = 1;
    return shape;
}

static bool check_parameter(const struct ir_call *call, int index, int side)
{
    const struct integer_product *product = call->node->op->detail;
    const struct ir_shape *codes = &call->inputs[side == 0 ? 0 : product->right]->shape;
    struct ir_shape shape = parameter_shape(call, index, side, codes->rank, 0), whole = *codes;

    if (shape.rank == 0 || !ir_shape_is_static(&shape) || !ir_shape_is_static(codes))
        return true;
    if (product->convolves)
        return side == 0 ? ir_check_scalars(call, index, index)
                         : ir_check_shape(call, index, IR_SHAPE(codes->dims[0]));
    int summed = shape.rank - 1 - side;

    return (ir_broadcast(call, &whole, &shape) && ir_shape_equal(&whole, codes) && codes->rank > 1
               && (summed < 0 || shape.dims[summed] == 1))
        || IR_INVALID(call, "input %d is %s, which does not fit codes of %s", index,
            IR_SHAPE_TEXT(&call->inputs[index]->shape), IR_SHAPE_TEXT(codes));
}

static bool infer_integer_product(struct ir_call *call)
{
    const struct integer_product *product = call->node->op->detail;
    const struct ir_tensor *zero = ir_arg(call, product->result_zero);
    struct ir_shape shape;

    if (!ir_check_types(call, product->kinds)
        || !(product->convolves ? ir_conv_shape(call, product->bias, &shape)
                                : ir_matmul_shape(call, 0, product->right, &shape)))
        return false;
    for (int side = 0; side < 2; side++) {
        enum ir_type type = call->inputs[side == 0 ? 0 : product->right]->type;

        if (type != IR_UNDEFINED && ir_type_size(type) != 1)
            return IR_INVALID(call, "codes are %s; they must have 8 bits", ir_type_name(type));
        if (!check_parameter(call, product->zeros[side], side)
            || !check_parameter(call, product->scales[side], side))
            return false;
    }
    return (zero == NULL || ir_check_scalars(call, product->result_scale, product->result_zero))
        && ir_yield(call, 0, zero != NULL ? zero->type : IR_I32, shape);
}

/* A side's codes less their zero points. In float64 their products add up exactly. */
static bool centre(const struct ir_call *call, int side, struct ir_tensor *reals)
{
    const struct integer_product *product = call->node->op->detail;
    const struct ir_binary_loops *subtraction = ir_op_find("", "Sub")->detail;
    int index = product->zeros[side];
    struct ir_tensor zeros;

    if (!ir_view_as(call, call->inputs[side == 0 ? 0 : product->right], IR_F64, reals))
        return false;
    if (ir_arg(call, index) == NULL)
        return true;
    if (!ir_view_as(call, call->inputs[index], IR_F64, &zeros))
        return false;
    zeros.shape = parameter_shape(call, index, side, reals->shape.rank, 0);
    ir_apply_binary(subtraction->loops[IR_LANE_F64], reals, &zeros, reals);
    return true;
}

static bool requantize(struct ir_call *call, struct ir_tensor *sums)
{
    const struct integer_product *product = call->node->op->detail;
    float divisor = (float)ir_arg_real(call, product->result_scale, 1);
    double zero = ir_arg_real(call, product->result_zero, 0), *sum = sums->data;
    struct ir_tensor scales[2];
    struct ir_strides strides[2];
    struct ir_walk walk;

    for (int side = 0; side < 2; side++) {
        struct ir_shape shape =
            parameter_shape(call, product->scales[side], side, sums->shape.rank, 1);

        /* A vector on the other side takes the summed axis out of the result. */
        if (shape.rank > 1 && !product->convolves
            && call->inputs[side == 0 ? product->right : 0]->shape.rank == 1)
            ir_shape_remove(&shape, shape.rank - 1 - side);
        if (!ir_view_as(call, call->inputs[product->scales[side]], IR_F32, &scales[side]))
            return false;
        strides[side] = ir_strides_in(&shape, sums->shape.rank);
    }
    for (ir_walk_start(&walk, &sums->shape, 2, strides); !walk.done; ir_walk_next(&walk)) {
        const float *left = (const float *)scales[0].data + walk.offset[0];
        const float *right = (const float *)scales[1].data + walk.offset[1];

        for (int64_t i = 0; i < walk.length; i++, sum++)
            *sum = rintf((float)*sum * (left[i * walk.step[0]] * right[i * walk.step[1]] / divisor))
                + zero;
    }
    return true;
}

static bool run_integer_product(struct ir_call *call)
{
    const struct integer_product *product = call->node->op->detail;
    struct ir_tensor left, right, bias, sums = {IR_F64, call->outputs[0].shape};
    bool has_bias = ir_arg(call, product->bias) != NULL;

    if (!centre(call, 0, &left) || !centre(call, 1, &right)
        || !ir_tensor_allocate(call->arena, &sums, call->node, call->error)
        || (has_bias && !ir_view_as(call, call->inputs[product->bias], IR_F64, &bias)))
        return false;
    if (product->convolves)
        ir_fill_channels(&sums, has_bias ? &bias : NULL);
    if (!(product->convolves ? ir_convolve : ir_matmul)(call, &left, &right, &sums)
        || (ir_arg(call, product->result_scale) != NULL && !requantize(call, &sums)))
        return false;
    ir_tensor_convert(&sums, &call->outputs[0]);
    return true;
}

#define TO_INT32(convolves) \
    { \
        "ii01", convolves, 1, {2, 3}, {IR_MANY, IR_MANY}, IR_MANY, IR_MANY, IR_MANY \
    }
#define TO_CODES(convolves) \
    { \
        "if0if3fi", convolves, 3, {2, 5}, {1, 4}, 6, 7, 8 \
    }

static const struct integer_product conv_integer = TO_INT32(true), matmul_integer = TO_INT32(false);
static const struct integer_product linear_conv = TO_CODES(true), linear_matmul = TO_CODES(false);

#define PRODUCT(op, traits, least, most) \
    op, NULL, 10, {least, most}, traits, infer_integer_product, run_integer_product

static const struct ir_attribute_spec conv_integer_attributes[] = {
    IR_ONE_OF("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
    {"dilations", IR_ATTR_INTS}, IR_INT_OR("group", 1), {"kernel_shape", IR_ATTR_INTS},
    {"pads", IR_ATTR_INTS}, {"strides", IR_ATTR_INTS}, {NULL}};
static const struct ir_attribute_spec quantize_linear_attributes[] = {IR_INT_OR("axis", 1),
    IR_INT_OR("block_size", 0), IR_INT_OR("output_dtype", 0), IR_INT_OR("precision", 0),
    IR_INT_OR("saturate", 1), {NULL}};

const struct ir_op ir_quantize_ops[] = {
    {PRODUCT("ConvInteger", IR_MULTIPLIES_CODES | IR_WINDOWED | IR_CHANNELS_FIRST, 2, 4), NULL,
        ir_conv_macs, &conv_integer, .roles = "dwq", .attributes = conv_integer_attributes},
    {"DequantizeLinear", NULL, 10, {2, 3}, IR_CONVERTS_CODES, infer_dequantize, run_linear,
        .roles = "dq",
        IR_TAKES(IR_INT_OR("axis", 1), IR_INT_OR("block_size", 0), IR_INT_OR("output_dtype", 0))},
    {"DynamicQuantizeLinear", NULL, 11, {1, 1}, IR_CONVERTS_CODES, infer_dynamic, run_dynamic},
    {PRODUCT("MatMulInteger", IR_MULTIPLIES_CODES, 2, 4), NULL, ir_matmul_macs, &matmul_integer,
        .roles = "dwq"},
    {PRODUCT("QLinearConv", IR_MULTIPLIES_CODES | IR_WINDOWED | IR_CHANNELS_FIRST, 8, 9), NULL,
        ir_conv_macs, &linear_conv, .roles = "dqqwqqqqb", .attributes = conv_integer_attributes},
    {PRODUCT("QLinearMatMul", IR_MULTIPLIES_CODES, 8, 8), NULL, ir_matmul_macs, &linear_matmul,
        .roles = "dqqwq"},
    {"QuantizeLinear", NULL, 10, {2, 3}, IR_CONVERTS_CODES, infer_quantize, run_linear,
        .roles = "dq", .attributes = quantize_linear_attributes},
    {NULL},
};
