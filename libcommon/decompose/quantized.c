/* Quantization whose scales and zero points are tensors, as plain arithmetic. */
#include "libcommon/decompose/rules.h"

/* A scale or a zero point, in a shape that broadcasts over input 0. */
static struct ir_value *parameter(
    struct ir_builder *b, const struct ir_node *node, int index, enum ir_type type)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    struct ir_value *x = ir_build_cast(b, node->inputs[index], type);
    int64_t block = ir_get_int(node, "block_size");

    if (ir_shape_elements(ir_input_shape(node, index)) == 1)
        return ir_build_reshape(b, x, IR_SCALAR);

    int axis = ir_get_axis(node);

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

    struct ir_value *lowest = ir_build_scalar(b, exact, ir_type_info(type)->lowest);

    steps = IR_OP(b, "Clip", steps, lowest, ir_build_scalar(b, exact, ir_type_info(type)->highest));
    return ir_build_cast(b, steps, type);
}

static struct ir_value *quantize(struct ir_attempt *a)
{
    enum ir_type scales = a->node->inputs[1]->type, precision;
    struct ir_call call = ir_call_of(a->b, a->node);

    if (!ir_type_attribute(
            &call, "precision", ir_type_is_float(scales) ? scales : IR_F64, &precision))
        return NULL;

    enum ir_type wide = precision == IR_F64 ? IR_F64 : IR_F32, type = a->y->type;
    struct ir_value *x = ir_build_cast(a->b, a->x, wide);
    struct ir_value *steps = IR_OP(a->b, "Div", x, parameter(a->b, a->node, 1, wide));

    steps = ir_build_cast(a->b, steps, precision);
    return nearest_codes(
        a->b, steps, ir_input(a->node, 2) != NULL ? parameter(a->b, a->node, 2, type) : NULL, type);
}

static struct ir_value *dequantize(struct ir_attempt *a)
{
    enum ir_type exact = ir_type_size(a->x->type) > 2 ? IR_I64 : IR_F32;

    /* Weights stay codes in flash. */
    a->b->keep_constant_nodes = true;

    struct ir_value *x = ir_build_cast(a->b, a->x, exact);

    if (ir_input(a->node, 2) != NULL)
        x = IR_OP(a->b, "Sub", x, parameter(a->b, a->node, 2, exact));
    x = ir_build_cast(a->b, x, IR_F32);
    x = IR_OP(a->b, "Mul", x, parameter(a->b, a->node, 1, IR_F32));
    return ir_build_cast(a->b, x, a->y->type);
}

static struct ir_value *extreme_or_zero(struct ir_builder *b, struct ir_value *x, bool largest)
{
    struct ir_value *extreme =
        IR_BUILD(b, largest ? "ReduceMax" : "ReduceMin", IR_IN(x), IR_WITH(IR_INT("keepdims", 0)));

    return ir_build_with(b, largest ? "Max" : "Min", extreme, 0);
}

static struct ir_value *quantize_dynamically(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *low = extreme_or_zero(a->b, x, false);
    struct ir_value *range = IR_OP(a->b, "Sub", extreme_or_zero(a->b, x, true), low);
    struct ir_value *has_range = ir_build_with(a->b, "Greater", range, 0);
    struct ir_value *scale = IR_OP(a->b, "Where", has_range,
        ir_build_with(a->b, "Div", range, UINT8_MAX), ir_build_scalar(a->b, IR_F32, 1));

    a->results[1] = scale;
    a->results[2] =
        nearest_codes(a->b, IR_OP(a->b, "Div", IR_OP(a->b, "Neg", low), scale), NULL, IR_U8);
    return nearest_codes(a->b, IR_OP(a->b, "Div", x, scale), a->results[2], IR_U8);
}

static bool convolves(const struct ir_node *node)
{
    return ir_has_trait(node, IR_WINDOWED);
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
static struct ir_value *integer_product(struct ir_attempt *a)
{
    struct ir_value *sides[2];

    for (int side = 0; side < 2; side++) {
        struct ir_value *zero = ir_input(a->node, 2 + side);

        sides[side] = ir_build_cast(a->b, a->node->inputs[side], IR_I32);
        if (zero != NULL)
            sides[side] = IR_OP(a->b, "Sub", sides[side],
                ir_build_cast(a->b,
                    of_side(a->b, a->node, zero, side, ir_input_shape(a->node, side)->rank),
                    IR_I32));
    }
    return convolves(a->node) ? ir_build_gathered_convolution(a->b, a->node, sides[0], sides[1])
                              : IR_OP(a->b, "MatMul", sides[0], sides[1]);
}

static struct ir_value *linear_product(struct ir_attempt *a)
{
    enum { LEFT, LEFT_SCALE, LEFT_ZERO, RIGHT, RIGHT_SCALE, RIGHT_ZERO, SCALE, ZERO, BIAS };
    struct ir_value *const *in = a->node->inputs, *scales[2];
    int rank = a->y->shape.rank;
    struct ir_value *sums = IR_BUILD(a->b, convolves(a->node) ? "ConvInteger" : "MatMulInteger",
        IR_IN(in[LEFT], in[RIGHT], in[LEFT_ZERO], in[RIGHT_ZERO]), .attributes_of = a->node);

    if (ir_input(a->node, BIAS) != NULL)
        sums = IR_OP(a->b, "Add", sums,
            ir_build_cast(a->b, ir_build_along(a->b, in[BIAS], rank, 1), IR_I32));
    for (int side = 0; side < 2; side++)
        scales[side] = ir_build_cast(a->b,
            of_side(a->b, a->node, in[side == 0 ? LEFT_SCALE : RIGHT_SCALE], side, rank - 1),
            IR_F32);

    struct ir_value *factor = IR_OP(a->b, "Mul", scales[0], scales[1]);

    factor = IR_OP(
        a->b, "Div", factor, ir_build_cast(a->b, ir_build_along(a->b, in[SCALE], 0, 0), IR_F32));
    sums = IR_OP(a->b, "Mul", ir_build_cast(a->b, sums, IR_F32), factor);
    return nearest_codes(a->b, sums, ir_build_along(a->b, in[ZERO], 0, 0), in[ZERO]->type);
}

const struct ir_decomposition ir_quantized_forms[] = {
    {"spell-quantize", "QuantizeLinear becomes a Div, a Round and a Cast", "QuantizeLinear",
        quantize, IR_GENERAL | IR_UNQUANTIZES},
    {"spell-dequantize", "DequantizeLinear becomes a Cast and a Mul", "DequantizeLinear",
        dequantize, IR_GENERAL | IR_UNQUANTIZES},
    {"spell-dynamic-quantize", "DynamicQuantizeLinear works out its range with reductions",
        "DynamicQuantizeLinear", quantize_dynamically, IR_GENERAL | IR_UNQUANTIZES},
    {"spell-integer-product", "a product of codes becomes one of int32",
        "ConvInteger MatMulInteger", integer_product, IR_GENERAL | IR_UNQUANTIZES},
    {"spell-linear-product", "a QLinear product becomes one of codes, and a rescaling",
        "QLinearConv QLinearMatMul", linear_product, IR_GENERAL | IR_UNQUANTIZES},
    {0},
};
