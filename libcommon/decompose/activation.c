/* Activations through the fixed ones that a target has, and composite operators taken apart. */
#include <math.h>

#include "libcommon/decompose/definitions.h"

/* Shifting by a bound, or scaling by a range, beyond these would cost the data its precision. */
#define LARGEST_BOUND 256.0
#define LARGEST_RANGE 1e4
#define LARGEST_16_BIT_SHIFT 8.0
#define AS_GOOD_AS_INFINITE 1e30

static struct ir_value *clip(struct ir_attempt *a, struct ir_value *x, double low, double high)
{
    struct ir_value *lowest = ir_number(a, low);

    return IR_OP(a->b, "Clip", x, lowest, ir_number(a, high));
}

static struct ir_value *relu_above(struct ir_attempt *a, double bound)
{
    return IR_OP(a->b, "Relu", ir_affine(a, a->x, 1, -bound));
}

/* A shift rounds away what is far smaller, such as the bound that keeps a Log from zero. */
static bool bears_shift(const struct ir_attempt *a, double shift, double low, double high)
{
    double least = fabs(shift) / LARGEST_RANGE;

    return (ir_type_size(a->y->type) > 2 || fabs(shift) <= LARGEST_16_BIT_SHIFT)
        && (low == 0 || fabs(low) >= least) && (high == 0 || fabs(high) >= least);
}

/* Variants: through Clip(0, 6), through Clip(-1, 1), or through Relus. */
static struct ir_value *clip_through_fixed(struct ir_attempt *a)
{
    static const double fixed[][2] = {{0, 6}, {-1, 1}};
    float low, high;

    if (!ir_clamp_of(a->node, &low, &high) || !(low < high))
        return NULL;
    bool has_low = low > -AS_GOOD_AS_INFINITE, has_high = high < AS_GOOD_AS_INFINITE;
    if (fabs(has_low ? low : high) > LARGEST_BOUND
        || (has_low && has_high && high - low > LARGEST_RANGE))
        return NULL;
    if (a->variant < IR_COUNT(fixed)) {
        const double *bounds = fixed[a->variant];
        double scale = (bounds[1] - bounds[0]) / ((double)high - low);
        double shift = low - bounds[0] / scale;
        if (!has_low || !has_high || !bears_shift(a, shift, low, high))
            return NULL;
        struct ir_value *x = ir_affine(a, a->x, scale, bounds[0] - low * scale);
        return ir_affine(a, clip(a, x, bounds[0], bounds[1]), 1 / scale, shift);
    }
    if ((has_low && !bears_shift(a, low, low, high))
        || (has_high && !bears_shift(a, high, low, high)))
        return NULL;

    struct ir_value *x = has_low ? ir_affine(a, relu_above(a, low), 1, low) : a->x;
    return has_high ? ir_affine(a, IR_OP(a->b, "Relu", ir_affine(a, x, -1, high)), -1, high) : x;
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
