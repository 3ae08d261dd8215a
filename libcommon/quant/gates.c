/*
 * Activations of the form x * g(x). With x = s * u, x * g(x) / s is u * g(s * u): only the gate
 * needs the true x, and it needs only the small part of the range in which it bends.
 */

#include "libcommon/ops/build.h"
#include "libcommon/partition/partition.h"
#include "libcommon/quant/channels.h"

static struct ir_value *same_gate(struct ir_builder *b, struct ir_value *x)
{
    return IR_BUILD(b, b->source->op_type, IR_IN(x), .attributes_of = b->source);
}

static struct ir_value *swish_gate(struct ir_builder *b, struct ir_value *x)
{
    return IR_OP(b, "Sigmoid", x);
}

static struct ir_value *hard_swish_gate(struct ir_builder *b, struct ir_value *x)
{
    return IR_BUILD(
        b, "HardSigmoid", IR_IN(x), IR_WITH(IR_FLOAT("alpha", 1.0f / 6), IR_FLOAT("beta", 0.5f)));
}

static struct ir_value *gelu_gate(struct ir_builder *b, struct ir_value *x)
{
    struct ir_value *half = ir_build_scalar(b, IR_F32, 0.5);

    x = IR_OP(b, "Erf", IR_OP(b, "Mul", x, ir_build_scalar(b, IR_F32, M_SQRT1_2)));
    return IR_OP(b, "Add", IR_OP(b, "Mul", x, half), half);
}

static const struct gate {
    const char *op;
    float cutoff;
    struct ir_value *(*build)(struct ir_builder *b, struct ir_value *x);
} gates[] = {
    {"Sigmoid", -7, same_gate},
    {"HardSigmoid", -3, same_gate},
    {"Swish", -7, swish_gate},
    {"HardSwish", -3, hard_swish_gate},
    {"Gelu", -3.5f, gelu_gate},
};

static bool multiplies_its_input(const struct ir_node *node)
{
    const struct ir_node *product = ir_sole_reader(ir_output(node, 0));

    return ir_is(product, "Mul")
        && (product->inputs[0] == node->inputs[0] || product->inputs[1] == node->inputs[0]);
}

static bool has_usual_attributes(const struct ir_node *node)
{
    if (ir_is(node, "HardSigmoid"))
        return ir_get_float(node, "beta") <= 3.01f * ir_get_float(node, "alpha");
    return ir_is(node, "Swish") ? ir_get_float(node, "alpha") == 1
                                : !ir_word_is(node, "approximate", "tanh");
}

static const struct gate *gate_of(const struct ir_node *node)
{
    for (const struct gate *gate = gates; gate < gates + IR_COUNT(gates); gate++)
        if (ir_is(node, gate->op) && has_usual_attributes(node)
            && (gate->build != same_gate || multiplies_its_input(node)))
            return gate;
    return NULL;
}

float ir_gate_cutoff(const struct ir_node *node)
{
    const struct gate *gate = gate_of(node);

    return gate != NULL ? gate->cutoff : 0;
}

static struct ir_value *build_rescaled(struct ir_builder *b, struct ir_value *factors)
{
    const struct gate *gate = gate_of(b->source);
    struct ir_value *x = ir_input(b->source, 0);
    struct ir_value *result = gate->build(b, IR_OP(b, "Mul", x, factors));

    return gate->build == same_gate ? result : IR_OP(b, "Mul", x, result);
}

/* Whether what was just built may run where its source does. It is discarded. */
static bool would_be_taken(struct ir_builder *b, const struct ir_value *result)
{
    bool is_legal = result != NULL;

    IR_EACH (made, b->made)
        is_legal = is_legal && ir_target_takes(*made);
    ir_build_discard(b);
    return is_legal;
}

bool ir_can_rescale_gate(struct ir_node *node, const struct ir_shape *factors)
{
    struct ir_error ignored = {0};
    struct ir_builder b = ir_builder_at(node, "equalize", &ignored);

    if (node->place != IR_ACCELERATOR)
        return node->place == IR_UNPLACED;
    return would_be_taken(&b, build_rescaled(&b, ir_build_filled(&b, IR_F32, *factors, 1)));
}

bool ir_can_scale_input(struct ir_node *node, int index)
{
    struct ir_error ignored = {0};
    struct ir_builder b = ir_builder_at(node, "equalize", &ignored);

    return node->place != IR_ACCELERATOR
        || would_be_taken(
            &b, IR_OP(&b, "Mul", node->inputs[index], ir_build_scalar(&b, IR_F32, 2)));
}

bool ir_rescale_gate(struct ir_node *node, struct ir_value *factors, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, "equalize", error);

    return ir_build_replace(&b, build_rescaled(&b, factors));
}
