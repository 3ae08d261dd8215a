/* Arithmetic in the forms that a target has. Reals only: integers have no reciprocals. */
#include <math.h>

#include "libcommon/decompose/rules.h"

static struct ir_value *second(const struct ir_attempt *a)
{
    return ir_input(a->node, 1);
}

static struct ir_value *sub_as_add(struct ir_attempt *a)
{
    struct ir_value *negated = ir_affine(a, second(a), -1, 0);

    return ir_is_constant(a->x) ? IR_OP(a->b, "Add", negated, a->x)
                                : IR_OP(a->b, "Add", a->x, negated);
}

static struct ir_value *neg_as_mul(struct ir_attempt *a)
{
    return ir_affine(a, a->x, -1, 0);
}

static bool is_normal(const struct ir_value *constant)
{
    double least = constant->type == IR_F16 ? 0x1p-14 : 0x1p-126;

    for (int64_t i = 0, count = ir_tensor_elements(&constant->tensor); i < count; i++) {
        double size = fabs(ir_tensor_real(&constant->tensor, i));
        if (!isfinite(size) || size < least)
            return false;
    }
    return true;
}

static struct ir_value *div_as_mul(struct ir_attempt *a)
{
    struct ir_value *inverse = IR_OP(a->b, "Reciprocal", second(a));

    if (inverse == NULL || (ir_is_constant(inverse) && !is_normal(inverse)))
        return NULL;
    return IR_OP(a->b, "Mul", a->x, inverse);
}

static struct ir_value *reciprocal_as_div(struct ir_attempt *a)
{
    return IR_OP(a->b, "Div", ir_number(a, 1), a->x);
}

static struct ir_value *root_as_power(struct ir_attempt *a)
{
    return IR_OP(a->b, "Pow", a->x, ir_number(a, ir_is(a->node, "Sqrt") ? 0.5 : -1));
}

static struct ir_value *power_as_products(struct ir_attempt *a)
{
    double exponent;

    if (!ir_constant_scalar(second(a), &exponent))
        return NULL;
    if (exponent == 0.5)
        return IR_OP(a->b, "Sqrt", a->x);
    if (exponent != 2 && exponent != 3)
        return NULL;
    struct ir_value *square = IR_OP(a->b, "Mul", a->x, a->x);
    return exponent == 2 ? square : IR_OP(a->b, "Mul", square, a->x);
}

static struct ir_value *separate_operands(struct ir_attempt *a)
{
    return a->x == second(a) ? IR_OP(a->b, "Mul", a->x, IR_OP(a->b, "Mul", a->x, ir_number(a, 1)))
                             : NULL;
}

static struct ir_value *in_pairs(struct ir_attempt *a)
{
    bool adds = ir_has_trait(a->node, IR_ADDS);
    int count = a->node->input_count;
    struct ir_value *x = a->x;

    if (!adds && count == 2)
        return NULL;
    for (int i = 1; i < count; i++)
        x = IR_OP(a->b, adds ? "Add" : a->node->op_type, x, a->node->inputs[i]);
    return ir_affine(a, x, ir_has_trait(a->node, IR_AVERAGES) ? 1.0 / count : 1, 0);
}

/*
 * One operand plus the other's excess over it. The first cancels where it loses, so it must hold no
 * mask; the other may hold anything.
 */
static struct ir_value *extreme_by_relu(struct ir_attempt *a)
{
    bool is_max = ir_has_trait(a->node, IR_TAKES_LARGEST);
    struct ir_value *const *inputs = a->node->inputs;
    double bound;

    if (a->node->input_count != 2)
        return NULL;
    for (int i = 0; i < 2; i++)
        if (ir_constant_scalar(inputs[i], &bound))
            return is_max ? IR_OP(a->b, "Clip", inputs[!i], ir_number(a, bound))
                          : IR_OP(a->b, "Clip", inputs[!i], NULL, ir_number(a, bound));

    int kept = ir_may_hold_mask(inputs[is_max]) ? !is_max : is_max;
    struct ir_value *base = inputs[kept], *other = inputs[!kept];

    /* A mask that is a constant would be quantized on its own, and lose its other elements. */
    if (ir_may_hold_mask(base) || (ir_is_constant(other) && ir_may_hold_mask(other)))
        return NULL;

    struct ir_value *excess =
        IR_OP(a->b, "Relu", IR_OP(a->b, "Sub", is_max ? other : base, is_max ? base : other));
    return IR_OP(a->b, is_max ? "Add" : "Sub", base, excess);
}

/* Nothing is added, so nothing is lost. Variants: side by side in 2x2 blocks, or one below the
 * other. */
static struct ir_value *extreme_by_pool(struct ir_attempt *a)
{
    double sign = ir_has_trait(a->node, IR_TAKES_LARGEST) ? 1 : -1;
    struct ir_window w = ir_unit_window();
    struct ir_value *pieces[4], *x;

    if (a->node->input_count != 2 || a->x->shape.rank != IR_IMAGE_RANK || ir_is_constant(a->x)
        || ir_is_constant(second(a)) || !ir_shape_equal(&a->x->shape, &second(a)->shape))
        return NULL;
    for (int i = 0; i < 2; i++)
        pieces[i] = pieces[2 + i] = ir_affine(a, a->node->inputs[i], sign, 0);
    w.kernel[0] = 2;
    if (a->variant == 0) {
        w.kernel[1] = w.stride[0] = w.stride[1] = 2;
        x = IR_BUILD(a->b, "DepthToSpace", IR_IN(ir_build_joined(a->b, 4, pieces, 1)),
            IR_WITH(IR_INT("blocksize", 2)));
    } else {
        w.dilation[0] = a->x->shape.dims[2];
        x = ir_build_joined(a->b, 2, pieces, 2);
    }
    x = ir_build_window(a, "MaxPool", (struct ir_value *[3]){x}, &w, true);
    return ir_keep_if_legal(a, x) ? ir_affine(a, x, sign, 0) : NULL;
}

static struct ir_value *norm_as_affine(struct ir_attempt *a)
{
    struct ir_value *const *inputs = a->node->inputs;
    struct ir_shape shape = a->x->shape;

    if (ir_output(a->node, 1) != NULL || ir_get_flag(a->node, "training_mode"))
        return NULL;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == 1 ? shape.dims[1] : 1;

    struct ir_value *spread =
        IR_OP(a->b, "Sqrt", ir_affine(a, inputs[4], 1, ir_get_float(a->node, "epsilon")));
    struct ir_value *scale = IR_OP(a->b, "Div", inputs[1], spread);
    struct ir_value *shift = IR_OP(a->b, "Sub", inputs[2], IR_OP(a->b, "Mul", inputs[3], scale));
    struct ir_value *scaled = IR_OP(a->b, "Mul", a->x, ir_build_reshape(a->b, scale, shape));
    return IR_OP(a->b, "Add", scaled, ir_build_reshape(a->b, shift, shape));
}

/* The constant operand with one element for each channel of the other, or NULL. */
static struct ir_value *channel_vector(struct ir_attempt *a, struct ir_value *constant)
{
    int64_t channels = a->y->shape.dims[1], count = ir_shape_elements(&constant->shape);
    int own = constant->shape.rank - (a->y->shape.rank - 1);

    if (!ir_is_constant(constant) || (count > 1 && (own < 0 || constant->shape.dims[own] != count)))
        return NULL;
    struct ir_value *flat = ir_build_reshape(a->b, constant, IR_SHAPE(count));
    return IR_OP(a->b, "Expand", flat, IR_BUILD_INTS(a->b, channels));
}

/* Variants: a BatchNormalization, or a depthwise 1x1 convolution. */
static struct ir_value *scale_as_layer(struct ir_attempt *a)
{
    bool constant_first = ir_is_constant(a->x), scales = ir_is(a->node, "Mul");
    struct ir_value *x = a->node->inputs[constant_first], *vector;

    if (x->shape.rank != IR_IMAGE_RANK || !ir_shape_equal(&x->shape, &a->y->shape)
        || (vector = channel_vector(a, a->node->inputs[!constant_first])) == NULL)
        return NULL;

    struct ir_value *ones = ir_build_filled(a->b, x->type, vector->shape, 1);
    struct ir_value *zeros = ir_build_zeros(a->b, x->type, vector->shape);
    struct ir_value *scale = scales ? vector : ones, *shift = scales ? zeros : vector;
    if (a->variant == 0) { /* the variance and epsilon add up to 1 exactly, in any float type */
        struct ir_value *variance = ir_build_filled(a->b, x->type, vector->shape, 1 - 0x1p-8);
        return IR_BUILD(a->b, "BatchNormalization", IR_IN(x, scale, shift, zeros, variance),
            IR_WITH(IR_FLOAT("epsilon", 0x1p-8F)));
    }

    struct ir_window w = ir_unit_window();
    w.group = x->shape.dims[1];
    struct ir_value *inputs[] = {
        x, ir_build_reshape(a->b, scale, IR_SHAPE(w.group, 1, 1, 1)), shift};
    return ir_build_convolution(a, inputs, &w);
}

const struct ir_decomposition ir_arithmetic_forms[] = {
    {"sub-as-add", "x - y becomes x + (-y)", "Sub", sub_as_add, IR_FITTING | IR_ON_REALS},
    {"neg-as-mul", "-x becomes x * -1", "Neg", neg_as_mul, IR_FITTING | IR_ON_REALS},
    {"div-as-mul", "x / y becomes x * (1 / y)", "Div", div_as_mul, IR_FITTING | IR_ON_REALS},
    {"reciprocal-as-div", "Reciprocal becomes 1 / x", "Reciprocal", reciprocal_as_div,
        IR_FITTING | IR_ON_REALS},
    {"root-as-power", "Sqrt and Reciprocal become a Pow", "Sqrt Reciprocal", root_as_power,
        IR_FITTING | IR_ON_REALS},
    {"power-as-products", "a square or cube becomes Muls, and a power of 0.5 a Sqrt", "Pow",
        power_as_products, IR_FITTING | IR_ON_REALS},
    {"separate-operands", "x * x becomes x * (x * 1)", "Mul", separate_operands,
        IR_FITTING | IR_ON_REALS},
    {"combine-in-pairs", "Sum, Mean, Max and Min of many become chains", "Sum Mean Max Min",
        in_pairs, IR_FITTING | IR_ON_REALS},
    {"extreme-by-relu", "Max and Min become a Clip, or y + Relu(x - y)", "Max Min", extreme_by_relu,
        IR_FITTING | IR_ON_REALS},
    {"extreme-by-pool", "Max and Min of tensors that may both hold masks become a MaxPool",
        "Max Min", extreme_by_pool, IR_FITTING | IR_ON_REALS, 2},
    {"norm-as-affine", "BatchNormalization becomes a Mul and an Add", "BatchNormalization",
        norm_as_affine, IR_FITTING | IR_ON_REALS},
    {"scale-as-layer", "a lone scale or shift becomes a BatchNormalization or a convolution",
        "Mul Add", scale_as_layer, IR_FITTING | IR_ON_REALS, 2},
    {0},
};
