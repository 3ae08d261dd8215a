/* Gelu, HardSwish and HardSigmoid, where an exporter has spelled them out. */
#include <math.h>

#include "libcommon/ops/unary.h"
#include "libcommon/ops/window.h"
#include "libcommon/simplify/formula.h"
#include "libcommon/simplify/steps.h"

/* The argument of f in a private `1 + f(argument)`. */
static struct ir_value *argument_of(const struct ir_value *gate, const char *function)
{
    double addend = 0;
    const struct ir_node *call = ir_inner(ir_without_addend(gate, &addend), function, 1);

    return addend == 1 ? ir_input(call, 0) : NULL;
}

static bool is_erf_gate(struct ir_value *gate, const struct ir_value *x)
{
    const struct ir_node *complement = ir_inner(gate, "Sub", 1);
    double one;

    /* TensorFlow writes erfc(-z) for 1 + erf(z). */
    if (complement != NULL && ir_real_scalar(complement->inputs[0], &one) && one == 1)
        return ir_is_monomial(
            ir_input(ir_inner(complement->inputs[1], "Erf", 1), 0), -M_SQRT1_2, x, 1);
    return ir_is_monomial(argument_of(gate, "Erf"), M_SQRT1_2, x, 1);
}

static bool is_cubic_sum(const struct ir_value *value, double scale, const struct ir_value *x)
{
    const struct ir_node *sum = ir_inner(value, "Add", 1);

    for (int side = 0; sum != NULL && side < 2; side++)
        if (ir_is_monomial(sum->inputs[side], scale, x, 1)
            && ir_is_monomial(sum->inputs[1 - side], scale * IR_GELU_CUBIC, x, 3))
            return true;
    return false;
}

/* 1 + tanh(s (x + c x^3)), or the same with x taken out of the bracket. */
static bool is_tanh_gate(struct ir_value *gate, const struct ir_value *x)
{
    struct ir_factors inside = ir_product_of(argument_of(gate, "Tanh"));
    double addend = 0;

    if (inside.count == 1)
        return is_cubic_sum(inside.factors[0], IR_GELU_SLOPE / inside.coefficient, x);
    for (int side = 0; inside.count == 2 && side < 2; side++)
        if (inside.factors[side] == x && ir_is_about(inside.coefficient, IR_GELU_SLOPE, x->type)
            && ir_is_monomial(
                ir_without_addend(inside.factors[1 - side], &addend), IR_GELU_CUBIC, x, 2))
            return addend == 1;
    return false;
}

/* The x of a private clip(x + 3, 0, 6). */
static struct ir_value *inside_relu6(const struct ir_value *gate)
{
    const struct ir_node *clip = ir_inner(gate, "Clip", 1);
    float low, high;
    double addend = 0;

    if (clip == NULL || !ir_clamp_of(clip, &low, &high) || low != 0 || high != 6)
        return NULL;

    struct ir_value *x = ir_without_addend(clip->inputs[0], &addend);

    return addend == 3 ? x : NULL;
}

static bool is_relu6_gate(struct ir_value *gate, const struct ir_value *x)
{
    return inside_relu6(gate) == x;
}

static bool is_hard_sigmoid_gate(struct ir_value *gate, const struct ir_value *x)
{
    const struct ir_node *node = ir_inner(gate, "HardSigmoid", 1);

    return node != NULL && node->inputs[0] == x && ir_get_float(node, "beta") == 0.5F
        && ir_is_about(ir_get_float(node, "alpha"), 1.0 / 6, x->type);
}

/* Few runtimes have these operators for float64. */
static bool can_replace(const struct ir_node *node, const struct ir_value *x)
{
    return x != NULL && (x->type == IR_F32 || x->type == IR_F16) && x->shape.rank >= 0
        && x->shape.rank == node->outputs[0]->shape.rank;
}

/* The x of `coefficient * x * gate(x)`. */
static struct ir_value *gated(const struct ir_node *node, double coefficient,
    bool (*is_gate)(struct ir_value *gate, const struct ir_value *x))
{
    struct ir_factors product = ir_product_at(node);

    for (int side = 0; product.count == 2 && side < 2; side++) {
        struct ir_value *x = product.factors[side];

        if (can_replace(node, x) && ir_is_about(product.coefficient, coefficient, x->type)
            && is_gate(product.factors[1 - side], x))
            return x;
    }
    return NULL;
}

static bool recognize_gelu(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = gated(node, 0.5, is_erf_gate);

    return x != NULL && ir_build_replace(b, IR_OP(b, "Gelu", x));
}

static bool recognize_tanh_gelu(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = gated(node, 0.5, is_tanh_gate);

    return x != NULL
        && ir_build_replace(
            b, IR_BUILD(b, "Gelu", IR_IN(x), IR_WITH(IR_TEXT("approximate", "tanh"))));
}

static bool recognize_hard_swish(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = gated(node, 1.0 / 6, is_relu6_gate);

    if (x == NULL)
        x = gated(node, 1, is_hard_sigmoid_gate);
    return x != NULL && ir_build_replace(b, IR_OP(b, "HardSwish", x));
}

static bool recognize_hard_sigmoid(struct ir_builder *b, struct ir_node *node)
{
    struct ir_factors product = ir_product_at(node);
    struct ir_value *x = product.count == 1 ? inside_relu6(product.factors[0]) : NULL;

    return can_replace(node, x) && ir_is_about(product.coefficient, 1.0 / 6, x->type)
        && ir_build_replace(b,
            IR_BUILD(b, "HardSigmoid", IR_IN(x),
                IR_WITH(IR_FLOAT("alpha", 1.0F / 6), IR_FLOAT("beta", 0.5F))));
}

const struct ir_rule ir_activation_rules[] = {
    {"gelu", "x (1 + erf(x / sqrt 2)) / 2 is Gelu", "Mul Div", .apply = recognize_gelu},
    {"tanh-gelu", "its approximation with Tanh is Gelu too", "Mul Div",
        .apply = recognize_tanh_gelu},
    {"hard-swish", "x clip(x + 3, 0, 6) / 6 is HardSwish", "Mul Div",
        .apply = recognize_hard_swish},
    {"hard-sigmoid", "clip(x + 3, 0, 6) / 6 is HardSigmoid", "Mul Div",
        .apply = recognize_hard_sigmoid},
    {0},
};
