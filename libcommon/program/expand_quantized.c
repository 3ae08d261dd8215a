/* Expansions of quantization whose scales and zero points are tensors. A Cast saturates. */
#include "libcommon/program/expansion.h"
#include "libcommon/program/lowering.h"

/* A scale or a zero point, in a shape that broadcasts over input 0. */
static struct ir_value *parameter(
    struct ir_builder *b, const struct ir_node *node, int index, enum ir_type type)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    struct ir_value *x = ir_build_cast(b, node->inputs[index], type);
    int64_t block = ir_attr_int(node, "block_size", 0);

    if (ir_shape_elements(ir_input_shape(node, index)) == 1)
        return ir_build_reshape(b, x, IR_SCALAR);

    int axis = ir_axis_of(node, 1);

    if (block == 0)
        return ir_build_along(b, x, shape->rank, axis);

    struct ir_value *blocks =
        ir_build_with(b, "Div", ir_build_count(b, &IR_SHAPE(shape->dims[axis]), 0), (double)block);

    b->keep_constant_nodes = true;
    return IR_BUILD(b, "Gather", IR_IN(x, blocks), IR_WITH(IR_INT("axis", axis)));
}

/* `zero` may be NULL. */
static struct ir_value *nearest_codes(
    struct ir_builder *b, struct ir_value *steps, struct ir_value *zero, enum ir_type type)
{
    enum ir_type exact = ir_type_size(type) > 2 ? IR_F64 : IR_F32;

    steps = ir_build_cast(b, IR_OP(b, "Round", steps), exact);
    if (zero != NULL)
        steps = IR_OP(b, "Add", steps, ir_build_cast(b, zero, exact));
    return ir_build_cast(b, steps, type);
}

bool ir_expand_quantize(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum ir_type scales = node->inputs[1]->type, precision;
    struct ir_call call = ir_call_of(b, node);

    if (!ir_type_attribute(
            &call, "precision", ir_type_is_float(scales) ? scales : IR_F64, &precision))
        return false;

    enum ir_type wide = precision == IR_F64 ? IR_F64 : IR_F32, type = node->outputs[0]->type;
    struct ir_value *x = ir_build_cast(b, node->inputs[0], wide);
    struct ir_value *steps = IR_OP(b, "Div", x, parameter(b, node, 1, wide));

    steps = ir_build_cast(b, steps, precision);
    return ir_expands_to(results,
        nearest_codes(
            b, steps, ir_input(node, 2) != NULL ? parameter(b, node, 2, type) : NULL, type));
}

bool ir_expand_dequantize(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum ir_type exact = ir_type_size(node->inputs[0]->type) > 2 ? IR_I64 : IR_F32;

    /* Weights stay codes in flash. */
    b->keep_constant_nodes = true;

    struct ir_value *x = ir_build_cast(b, node->inputs[0], exact);

    if (ir_input(node, 2) != NULL)
        x = IR_OP(b, "Sub", x, parameter(b, node, 2, exact));
    x = ir_build_cast(b, x, IR_F32);
    x = IR_OP(b, "Mul", x, parameter(b, node, 1, IR_F32));
    return ir_expands_to(results, ir_build_cast(b, x, node->outputs[0]->type));
}

static struct ir_value *extreme_or_zero(struct ir_builder *b, struct ir_value *x, bool largest)
{
    struct ir_value *extreme =
        IR_BUILD(b, largest ? "ReduceMax" : "ReduceMin", IR_IN(x), IR_WITH(IR_INT("keepdims", 0)));

    return ir_build_with(b, largest ? "Max" : "Min", extreme, 0);
}

bool ir_expand_dynamic_quantize(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0], *low = extreme_or_zero(b, x, false);
    struct ir_value *range = IR_OP(b, "Sub", extreme_or_zero(b, x, true), low);
    struct ir_value *has_range = ir_build_with(b, "Greater", range, 0);
    struct ir_value *scale = IR_OP(b, "Where", has_range, ir_build_with(b, "Div", range, UINT8_MAX),
        ir_build_scalar(b, IR_F32, 1));

    results[1] = scale;
    results[2] = nearest_codes(b, IR_OP(b, "Div", IR_OP(b, "Neg", low), scale), NULL, IR_U8);
    return ir_expands_to(results, nearest_codes(b, IR_OP(b, "Div", x, scale), results[2], IR_U8));
}

static bool convolves(const struct ir_node *node)
{
    return ir_is(node, "ConvInteger") || ir_is(node, "QLinearConv");
}

/* A vector runs along the rows of a left matrix, the columns of a right one, or the filters. */
static struct ir_value *of_side(
    struct ir_builder *b, const struct ir_node *node, struct ir_value *x, int side, int rank)
{
    if (x->shape.rank > 1 && ir_shape_elements(&x->shape) > 1)
        return x;
    return ir_build_along(b, x, convolves(node) ? rank : 2 - side, 0);
}

/* With weights that come at run time, it is a product of plain integers. */
bool ir_expand_integer_product(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *sides[2];

    for (int side = 0; side < 2; side++) {
        struct ir_value *zero = ir_input(node, 2 + side);

        sides[side] = ir_build_cast(b, node->inputs[side], IR_I32);
        if (zero != NULL)
            sides[side] = IR_OP(b, "Sub", sides[side],
                ir_build_cast(
                    b, of_side(b, node, zero, side, ir_input_shape(node, side)->rank), IR_I32));
    }
    return ir_expands_to(results,
        convolves(node) ? ir_build_gathered_convolution(b, node, sides[0], sides[1])
                        : IR_OP(b, "MatMul", sides[0], sides[1]));
}

bool ir_expand_linear_product(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum { LEFT, LEFT_SCALE, LEFT_ZERO, RIGHT, RIGHT_SCALE, RIGHT_ZERO, SCALE, ZERO, BIAS };
    struct ir_value *const *in = node->inputs, *scales[2];
    int rank = node->outputs[0]->shape.rank;
    struct ir_value *sums = IR_BUILD(b, convolves(node) ? "ConvInteger" : "MatMulInteger",
        IR_IN(in[LEFT], in[RIGHT], in[LEFT_ZERO], in[RIGHT_ZERO]), .attributes_of = node);

    if (ir_input(node, BIAS) != NULL)
        sums =
            IR_OP(b, "Add", sums, ir_build_cast(b, ir_build_along(b, in[BIAS], rank, 1), IR_I32));
    for (int side = 0; side < 2; side++)
        scales[side] = ir_build_cast(
            b, of_side(b, node, in[side == 0 ? LEFT_SCALE : RIGHT_SCALE], side, rank - 1), IR_F32);

    struct ir_value *factor = IR_OP(b, "Mul", scales[0], scales[1]);

    factor = IR_OP(b, "Div", factor, ir_build_cast(b, ir_build_along(b, in[SCALE], 0, 0), IR_F32));
    sums = IR_OP(b, "Mul", ir_build_cast(b, sums, IR_F32), factor);
    return ir_expands_to(
        results, nearest_codes(b, sums, ir_build_along(b, in[ZERO], 0, 0), in[ZERO]->type));
}

/* Directions by rows by depth. Constant weights of one direction keep their codes. */
static struct ir_value *recurrent_weights(
    struct ir_builder *b, const struct ir_node *node, int index)
{
    enum { FIRST_SCALE = 8 };
    struct ir_value *codes = ir_build_transpose(b, node->inputs[index], (int64_t[]){0, 2, 1});
    struct ir_value *grid[2]; /* scales and zero points */

    for (int i = 0; i < 2; i++)
        grid[i] = IR_OP(b, "Reshape",
            ir_build_cast(b, node->inputs[FIRST_SCALE + 2 * (index - 1) + i], IR_F32),
            IR_BUILD_INTS(b, ir_input_shape(node, index)->dims[0], -1, 1));

    struct ir_value *reals =
        IR_OP(b, "Mul", IR_OP(b, "Sub", ir_build_cast(b, codes, IR_F32), grid[1]), grid[0]);

    if (!ir_is_constant(reals) || reals->shape.dims[0] != 1 || ir_type_info(codes->type)->bits != 8)
        return reals;

    struct ir_quant *quant =
        ir_quant_new(b->graph->arena, codes->type, 1, (int)reals->shape.dims[1]);

    for (int row = 0; row < quant->count; row++) {
        quant->scales[row] = (float)ir_tensor_real(&grid[0]->tensor, row % grid[0]->shape.dims[1]);
        quant->zero_points[row] =
            (int32_t)ir_tensor_int(&grid[1]->tensor, row % grid[1]->shape.dims[1]);
    }
    reals->quant = quant;
    reals->codes = codes->data;
    return reals;
}

bool ir_expand_dynamic_lstm(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *inputs[8],
        *codes = IR_BUILD(b, "DynamicQuantizeLinear", IR_IN(node->inputs[0]), .output_count = 3);

    if (codes == NULL)
        return false;
    inputs[0] = IR_OP(
        b, "DequantizeLinear", codes, codes->producer->outputs[1], codes->producer->outputs[2]);
    for (int i = 1; i < IR_COUNT(inputs); i++)
        inputs[i] = i <= 2 ? recurrent_weights(b, node, i) : ir_input(node, i);

    struct ir_value *y = IR_BUILD(b, "LSTM", .input_count = IR_COUNT(inputs), .inputs = inputs,
        IR_WITH(IR_INT(IR_ROUNDS_STATE, 1)), .output_count = 3, .attributes_of = node);

    for (int i = 0; y != NULL && i < 3; i++)
        results[i] = y->producer->outputs[i];
    return y != NULL;
}
