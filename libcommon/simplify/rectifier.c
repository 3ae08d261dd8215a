/*
 * Relu, LeakyRelu, PRelu, Elu and Selu in any spelling. The nodes are worked through as algebra on
 * each side of zero, and what comes out shows which function they are.
 */
#include <math.h>

#include "libcommon/simplify/formula.h"
#include "libcommon/simplify/steps.h"

enum { MAX_NODES = 12, MAX_OPERANDS = 3 };

#define STEPS \
    "Abs Add Cast Div Elu Exp Greater GreaterOrEqual LeakyRelu Less LessOrEqual Max Min Mul Neg " \
    "Not Relu Sub Where"

/* Nodes that together read one variable, `x`, and constants. */
struct region {
    int count;
    const struct ir_node *nodes[MAX_NODES]; /* readers first */
    struct ir_value *x;
    const struct ir_value *vector; /* has the shape of all the constants that are no scalars */
};

/* constant + slope x + curve (e^x - 1). The constant is NaN for any other function. */
struct form {
    double constant, slope, curve;
};

static const struct form other = {NAN};

static bool is_constant(struct form f)
{
    return f.slope == 0 && f.curve == 0 && !isnan(f.constant);
}

static struct form scaled(struct form f, double factor)
{
    return factor == 0 ? (struct form){0}
                       : (struct form){f.constant * factor, f.slope * factor, f.curve * factor};
}

static struct form sum(struct form f, struct form g)
{
    return (struct form){f.constant + g.constant, f.slope + g.slope, f.curve + g.curve};
}

/* -1, 0 or 1 if that holds all over the side of zero, which is one of those too. Else NaN. */
static double sign_of(struct form f, int side)
{
    if (is_constant(f))
        return (f.constant > 0) - (f.constant < 0);
    if (f.constant != 0 || !(f.slope * f.curve >= 0))
        return NAN;
    return f.slope + f.curve > 0 ? side : -side;
}

static struct form by_sign(double sign, struct form below, struct form at, struct form above)
{
    return isnan(sign) ? other : sign < 0 ? below : sign > 0 ? above : at;
}

static struct form exp_minus_one(struct form f)
{
    if (is_constant(f))
        return (struct form){expm1(f.constant)};
    return f.constant == 0 && f.slope == 1 && f.curve == 0 ? (struct form){.curve = 1} : other;
}

static struct form apply_step(const struct ir_node *node, const struct form *in, int side)
{
    const struct form zero = {0}, one = {1}, f = in[0], g = in[1],
                      difference = sum(f, scaled(g, -1));
    double sign = sign_of(difference, side); /* of f, for a step with one operand */
    float alpha = ir_get_float(node, "alpha");

    if (ir_has_trait(node, IR_COMPARES))
        return by_sign(sign, ir_is_among(node, "Less LessOrEqual") ? one : zero,
            ir_is_among(node, "Less Greater") ? zero : one,
            ir_is_among(node, "Less LessOrEqual") ? zero : one);
    if (ir_has_trait(node, IR_TAKES_EXTREME))
        return by_sign(ir_has_trait(node, IR_TAKES_LARGEST) ? sign : -sign, g, f, f);
    if (ir_has_trait(node, IR_ADDS))
        return ir_is(node, "Add") ? sum(f, g) : difference;
    if (ir_has_trait(node, IR_ACTIVATES))
        return by_sign(sign, scaled(ir_is(node, "Elu") ? exp_minus_one(f) : f, alpha), f, f);
    if (ir_is(node, "Mul"))
        return is_constant(f) ? scaled(g, f.constant)
            : is_constant(g)  ? scaled(f, g.constant)
                              : other;
    if (ir_is(node, "Div"))
        return is_constant(g) && g.constant != 0 ? scaled(f, 1 / g.constant) : other;
    if (ir_is(node, "Where"))
        return by_sign(sign_of(f, side), other, in[2], g);
    if (ir_is(node, "Abs"))
        return by_sign(sign, scaled(f, -1), f, f);
    if (ir_is(node, "Exp"))
        return sum(exp_minus_one(f), one);
    if (ir_is(node, "Cast"))
        return node->inputs[0]->type == IR_BOOL ? f : other;
    return ir_is(node, "Not") ? sum(one, scaled(f, -1)) : scaled(f, -1);
}

static int place_of(const struct region *region, const struct ir_node *node)
{
    for (int i = 0; i < region->count; i++)
        if (region->nodes[i] == node)
            return i;
    return -1;
}

/* For element `index` of the vectors. */
static struct form result_on(const struct region *region, int side, int64_t index)
{
    struct form results[MAX_NODES] = {{0}};

    for (int i = region->count - 1; i >= 0; i--) {
        const struct ir_node *node = region->nodes[i];
        struct form in[MAX_OPERANDS] = {{0}};

        for (int k = 0; k < node->input_count; k++) {
            const struct ir_value *input = node->inputs[k];

            if (input == region->x)
                in[k].slope = side != 0;
            else if (ir_is_constant(input))
                in[k].constant = ir_tensor_real(
                    &input->tensor, ir_tensor_elements(&input->tensor) > 1 ? index : 0);
            else
                in[k] = results[place_of(region, input->producer)];
        }
        results[i] = apply_step(node, in, side);
    }
    return results[0];
}

/* The slope above zero, and the form below. False for a function that is no rectifier. */
static bool read_rectifier(
    const struct region *region, int64_t index, double *gain, struct form *below)
{
    struct form above = result_on(region, 1, index);

    *gain = above.slope;
    *below = result_on(region, -1, index);
    return above.constant == 0 && above.curve == 0 && below->constant == 0
        && result_on(region, 0, index).constant == 0
        && isfinite((float)(above.slope + below->slope + below->curve));
}

static bool is_leaky(const struct region *region, int64_t index, double *slope)
{
    struct form below;
    double gain;
    bool found = read_rectifier(region, index, &gain, &below);

    *slope = below.slope;
    return found && gain == 1 && below.curve == 0;
}

static struct ir_value *build_prelu(struct ir_builder *b, const struct region *region)
{
    int64_t count = ir_tensor_elements(&region->vector->tensor);
    bool bends = false;
    double slope;

    for (int64_t i = 0; i < count; i++) {
        if (!is_leaky(region, i, &slope))
            return NULL;
        bends |= slope != 1;
    }

    struct ir_value *slopes =
        bends ? ir_build_zeros(b, region->x->type, region->vector->shape) : NULL;

    for (int64_t i = 0; slopes != NULL && i < count && is_leaky(region, i, &slope); i++)
        ir_tensor_set_real(&slopes->tensor, i, slope);
    return slopes != NULL ? IR_OP(b, "PRelu", region->x, slopes) : NULL;
}

static struct ir_value *build_rectifier(struct ir_builder *b, const struct region *region)
{
    struct ir_value *x = region->x;
    struct form below;
    double gain;

    if (region->vector != NULL)
        return build_prelu(b, region);
    if (!read_rectifier(region, 0, &gain, &below) || !(gain > 0))
        return NULL;
    if (below.curve == 0 && gain == 1 && below.slope != 1)
        return below.slope == 0
            ? IR_OP(b, "Relu", x)
            : IR_BUILD(b, "LeakyRelu", IR_IN(x), IR_WITH(IR_FLOAT("alpha", (float)below.slope)));
    if (below.curve == 0 || below.slope != 0)
        return NULL;
    if (gain == 1)
        return IR_BUILD(b, "Elu", IR_IN(x), IR_WITH(IR_FLOAT("alpha", (float)below.curve)));
    /* An Elu and a Mul suit more chips as they are. */
    if (region->count <= 2)
        return NULL;
    return IR_BUILD(b, "Selu", IR_IN(x),
        IR_WITH(IR_FLOAT("alpha", (float)(below.curve / gain)), IR_FLOAT("gamma", (float)gain)));
}

static bool add_node(struct region *region, const struct ir_node *node)
{
    if (region->count == MAX_NODES || node->input_count > (ir_is(node, "Where") ? 3 : 2)
        || (ir_has_trait(node, IR_BROADCASTS) && node->input_count < 2))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        if (!ir_is_constant(input))
            continue;
        if (ir_plain_constant(input) == NULL || ir_tensor_elements(&input->tensor) < 1)
            return false;
        if (ir_tensor_elements(&input->tensor) == 1)
            continue;
        if (region->vector != NULL && !ir_shape_equal(&region->vector->shape, &input->shape))
            return false;
        region->vector = input;
    }
    region->nodes[region->count++] = node;
    return true;
}

/* The step that gives the value, if only the region reads it. */
static const struct ir_node *private_step(const struct region *region, const struct ir_value *value)
{
    const struct ir_node *node = ir_inner(value, NULL, MAX_NODES);

    if (!ir_is_among(node, STEPS) || !(ir_type_is_float(value->type) || value->type == IR_BOOL))
        return NULL;
    IR_EACH_USE (use, value)
        if (place_of(region, use->node) < 0)
            return NULL;
    return node;
}

/* Sets `x` if the region reads just one variable, and gives a step that could join it. */
static const struct ir_node *survey_inputs(struct region *region)
{
    const struct ir_node *next = NULL;
    bool is_alone = true;

    region->x = NULL;
    for (int i = 0; i < region->count; i++) {
        for (int k = 0; k < region->nodes[i]->input_count; k++) {
            struct ir_value *input = region->nodes[i]->inputs[k];

            if (ir_is_constant(input) || place_of(region, input->producer) >= 0)
                continue;
            is_alone &= region->x == NULL || region->x == input;
            region->x = input;
            next = next != NULL ? next : private_step(region, input);
        }
    }
    region->x = is_alone ? region->x : NULL;
    return next;
}

static bool recognize_rectifier(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_value *y = node->outputs[0];
    struct region region = {0};

    if (y->type != IR_F32 && y->type != IR_F16)
        return false;
    for (const struct ir_node *next = node; next != NULL && add_node(&region, next);) {
        next = survey_inputs(&region);
        if (region.x == NULL || region.x->type != y->type || !ir_same_static_shape(region.x, y))
            continue;

        struct ir_value *result = build_rectifier(b, &region);

        if (result != NULL)
            return ir_build_replace(b, result);
    }
    return false;
}

const struct ir_rule ir_rectifier_rules[] = {
    {"rectifier", "a spelled-out Relu, LeakyRelu, PRelu, Elu or Selu is that operator",
        "Add Div Max Min Mul Neg Sub Where", .apply = recognize_rectifier},
    {0},
};
