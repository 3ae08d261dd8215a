/* Activations through the fixed ones that a target has, and composite operators taken apart. */
#include <math.h>

#include "libcommon/decompose/definitions.h"

/* Shifting by a bound, or scaling by a range, beyond these would cost the data its precision. */
#define LARGEST_SHIFT 8.0
#define LARGEST_RANGE 1e4
#define AS_GOOD_AS_INFINITE 1e30

static struct ir_value *clip(struct ir_attempt *a, struct ir_value *x, double low, double high)
{
    struct ir_value *lowest = ir_number(a, low);

    return IR_OP(a->b, "Clip", x, lowest, ir_number(a, high));
}

/*
 * A shift rounds away what is far smaller, such as the bound that keeps a Log from zero. Once
 * quantized it also takes up the grid, unless all the results are about as large.
 */
static bool bears_shift(double shift, double low, double high)
{
    double least = fabs(shift) / LARGEST_RANGE, nearest = fmax(low, -high);

    return fabs(shift) <= fmax(LARGEST_SHIFT, 2 * nearest) && (low == 0 || fabs(low) >= least)
        && (high == 0 || fabs(high) >= least);
}

/* The part of `x` from 0 to `bound`, of either sign, through Clip(0, 6). */
static struct ir_value *one_side(struct ir_attempt *a, double bound)
{
    return ir_affine(a, clip(a, ir_affine(a, a->x, 6 / bound, 0), 0, 6), bound / 6, 0);
}

static struct ir_value *through_fixed_clip(struct ir_attempt *a, double low, double high)
{
    static const double fixed[][2] = {{0, 6}, {-1, 1}};
    const double *bounds = fixed[a->variant];
    double scale = (bounds[1] - bounds[0]) / (high - low), shift = low - bounds[0] / scale;

    if (!(high - low <= LARGEST_RANGE))
        return NULL;
    if (bears_shift(shift, low, high)) {
        struct ir_value *x = ir_affine(a, a->x, scale, bounds[0] - low * scale);

        return ir_affine(a, clip(a, x, bounds[0], bounds[1]), 1 / scale, shift);
    }
    if (bounds[0] != 0 || low > -1 || high < 1)
        return NULL;

    struct ir_value *above = one_side(a, high);
    return IR_OP(a->b, "Add", above, one_side(a, low));
}

/* `x` held to the low bound, or with a `sign` of -1 to the high one. */
static struct ir_value *through_relu(
    struct ir_attempt *a, struct ir_value *x, double sign, double low, double high)
{
    double bound = sign > 0 ? low : high;

    if (x == NULL || isinf(bound))
        return x;
    if (bears_shift(bound, low, high))
        return ir_affine(a, IR_OP(a->b, "Relu", ir_affine(a, x, sign, -sign * bound)), sign, bound);
    /* Taking off what lies beyond a far bound leaves the rest as it is, but a mask would cancel. */
    if (fabs(bound) <= LARGEST_SHIFT || ir_type_is_half(x->type) || ir_may_hold_mask(a->x))
        return NULL;
    return IR_OP(a->b, "Add", x,
        ir_affine(a, IR_OP(a->b, "Relu", ir_affine(a, x, -sign, sign * bound)), sign, 0));
}

/* Variants: through Clip(0, 6), through Clip(-1, 1), or through Relus. */
static struct ir_value *clip_through_fixed(struct ir_attempt *a)
{
    float low, high;

    if (!ir_clamp_of(a->node, &low, &high) || !(low < high))
        return NULL;
    low = low > -AS_GOOD_AS_INFINITE ? low : -INFINITY;
    high = high < AS_GOOD_AS_INFINITE ? high : INFINITY;
    if (a->variant < 2)
        return through_fixed_clip(a, low, high);
    return isinf(low) && isinf(high)
        ? NULL
        : through_relu(a, through_relu(a, a->x, 1, low, high), -1, low, high);
}

static struct ir_value *clip_as_relu(struct ir_attempt *a)
{
    float low, high;

    return ir_clamp_of(a->node, &low, &high) && low == 0 && high >= AS_GOOD_AS_INFINITE
        ? IR_OP(a->b, "Relu", a->x)
        : NULL;
}

static struct ir_value *hard_sigmoid_through_fixed(struct ir_attempt *a)
{
    double alpha = ir_get_float(a->node, "alpha"), beta = ir_get_float(a->node, "beta");
    struct ir_value *x = ir_affine(a, a->x, 6 * alpha, 6 * (beta - 0.5));

    return IR_BUILD(a->b, "HardSigmoid", IR_IN(x),
        IR_WITH(IR_FLOAT("alpha", 1.0F / 6), IR_FLOAT("beta", 0.5F)));
}

static struct ir_value *leaky_as_prelu(struct ir_attempt *a)
{
    return IR_OP(a->b, "PRelu", a->x, ir_number(a, ir_get_float(a->node, "alpha")));
}

/* Relu(x) - slope * Relu(-x); Abs has a slope of -1. */
static struct ir_value *by_two_relus(struct ir_attempt *a)
{
    struct ir_value *below = IR_OP(a->b, "Relu", ir_affine(a, a->x, -1, 0));

    if (ir_is(a->node, "PRelu"))
        below = IR_OP(a->b, "Mul", below, ir_affine(a, a->node->inputs[1], -1, 0));
    return IR_OP(a->b, "Add", IR_OP(a->b, "Relu", a->x), below);
}

static struct ir_value *decompose(struct ir_attempt *a)
{
    /* That would trade the integer arithmetic of an operator of our own for float steps. */
    if (a->legalizer->keeps_codes && ir_is(a->node, "FullLSTM"))
        return NULL;
    return ir_build_definition(a);
}

static struct ir_value *gelu_by_sigmoid(struct ir_attempt *a)
{
    return IR_OP(a->b, "Mul", a->x, IR_OP(a->b, "Sigmoid", ir_affine(a, a->x, 1.702, 0)));
}

static struct ir_value *gelu_in_erf_form(struct ir_attempt *a)
{
    return ir_rebuild(a, 1, &a->x, IR_TEXT("approximate", "none"));
}

const struct ir_decomposition ir_activation_forms[] = {
    {"clip-as-relu", "a Clip from 0 up becomes a Relu", "Clip", clip_as_relu,
        IR_FITTING | IR_ON_REALS | IR_ON_CODES},
    {"clip-through-fixed", "any Clip goes through Clip(0, 6), Clip(-1, 1) or Relus", "Clip",
        clip_through_fixed, IR_FITTING | IR_ON_REALS, 3},
    {"hard-sigmoid-through-fixed", "any HardSigmoid goes through the one with a slope of 1/6",
        "HardSigmoid", hard_sigmoid_through_fixed, IR_FITTING},
    {"leaky-as-prelu", "LeakyRelu becomes a PRelu", "LeakyRelu", leaky_as_prelu, IR_FITTING},
    {"by-two-relus", "PRelu and Abs become a sum of two Relus", "PRelu Abs", by_two_relus,
        IR_FITTING | IR_ON_REALS},
    {"decompose", "LayerNormalization, HardSwish and their like become their definitions", NULL,
        decompose, IR_FITTING | IR_GENERAL | IR_ANY_SHAPES},
    {"gelu-in-erf-form", "Gelu's tanh form becomes its Erf form (approximate)", "Gelu",
        gelu_in_erf_form, IR_FITTING | IR_APPROXIMATES},
    {"gelu-by-sigmoid", "Gelu becomes x * Sigmoid(1.702 x) (approximate)", "Gelu", gelu_by_sigmoid,
        IR_FITTING | IR_APPROXIMATES},
    {0},
};
