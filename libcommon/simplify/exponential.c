/* Sigmoid, Softplus, Mish and Softmax, where they were written with Exp. */
#include "libcommon/ops/expand.h"
#include "libcommon/simplify/formula.h"
#include "libcommon/simplify/steps.h"

/* Above this, log(1 + e^x) is x in float32. */
enum { SOFTPLUS_IS_LINEAR = 15 };

static bool gives_usual_floats(const struct ir_node *node)
{
    return node->outputs[0]->type == IR_F32 || node->outputs[0]->type == IR_F16;
}

/* The z of a private 1 + e^z. */
static struct ir_value *exponent_in(const struct ir_value *value)
{
    double addend = 0;
    struct ir_value *z = ir_input(ir_inner(ir_without_addend(value, &addend), "Exp", 1), 0);

    return addend == 1 && ir_same_static_shape(z, value) ? z : NULL;
}

static bool recognize_sigmoid(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *z = exponent_in(node->inputs[node->input_count - 1]);
    struct ir_factors negated = ir_product_of(z);

    if (negated.count != 1 || negated.coefficient >= 0
        || !ir_same_static_shape(negated.factors[0], z))
        return false;

    struct ir_value *gate =
        IR_OP(b, "Sigmoid", ir_build_scaled(b, negated.factors[0], -negated.coefficient));

    return ir_build_replace(b, ir_is(node, "Div") ? IR_OP(b, "Mul", node->inputs[0], gate) : gate);
}

static bool recognize_softplus(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *z = exponent_in(node->inputs[0]);

    return z != NULL && ir_build_replace(b, IR_OP(b, "Softplus", z));
}

/* PyTorch guards Softplus against an overflow that it does not have here. */
static bool drop_threshold(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *test = ir_inner(node->inputs[0], "Greater", 1);
    const struct ir_value *x = node->inputs[1];
    double threshold;

    return ir_input(test, 0) == x && ir_real_scalar(test->inputs[1], &threshold)
        && threshold >= SOFTPLUS_IS_LINEAR
        && ir_input(ir_inner(node->inputs[2], "Softplus", 1), 0) == x
        && ir_same_static_shape(x, node->outputs[0]) && ir_stand_in(b, node->inputs[2]);
}

static bool recognize_mish(struct ir_builder *b, struct ir_node *node)
{
    for (int side = 0; side < 2; side++) {
        const struct ir_node *gate = ir_inner(node->inputs[1 - side], "Tanh", 1);

        if (ir_input(ir_inner(ir_input(gate, 0), "Softplus", 1), 0) == node->inputs[side])
            return ir_build_replace(b, IR_OP(b, "Mish", node->inputs[side]));
    }
    return false;
}

/* The one axis of a private reduction of `x` that keeps it. Otherwise -1. */
static int64_t reduced_axis(
    const struct ir_value *value, const char *op_type, const struct ir_value *x)
{
    const struct ir_node *node = ir_inner(value, op_type, 1);
    int64_t axes[IR_MAX_RANK];

    return node != NULL && node->inputs[0] == x && ir_get_flag(node, "keepdims")
            && ir_axes_of(node, 1, 0, axes) == 1
        ? axes[0]
        : -1;
}

static bool recognize_softmax(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = ir_input(ir_inner(node->inputs[0], "Exp", 2), 0);
    int64_t axis = reduced_axis(node->inputs[1], "ReduceSum", node->inputs[0]);
    const struct ir_node *shift = ir_inner(x, "Sub", 1);

    if (x == NULL || axis < 0)
        return false;
    if (shift != NULL && reduced_axis(shift->inputs[1], "ReduceMax", shift->inputs[0]) == axis)
        x = shift->inputs[0];
    return ir_build_replace(b, ir_build_softmax(b, x, axis));
}

const struct ir_rule ir_exponential_rules[] = {
    {"sigmoid", "y / (1 + e^-x) is y Sigmoid(x)", "Div Reciprocal", false, gives_usual_floats,
        recognize_sigmoid},
    {"softplus", "log(1 + e^x) is Softplus", "Log", false, gives_usual_floats, recognize_softplus},
    {"softplus-threshold", "Softplus needs no threshold", "Where", false, gives_usual_floats,
        drop_threshold},
    {"mish", "x tanh(Softplus(x)) is Mish", "Mul", false, gives_usual_floats, recognize_mish},
    {"softmax", "e^x over its sum is a softmax", "Div", false, gives_usual_floats,
        recognize_softmax},
    {0},
};
