/* Normalizations that an exporter has spelled out. */
#include "libcommon/simplify/formula.h"
#include "libcommon/simplify/steps.h"

struct normalization {
    struct ir_value *x;
    unsigned axes;
    double epsilon;
};

/* The mean's input, if it is one that keeps its axes. A plain formula reads none more often. */
static struct ir_value *averaged(const struct ir_value *value, unsigned *axes)
{
    enum { MOST_READERS = 4 };
    const struct ir_node *mean = ir_inner(value, NULL, MOST_READERS);

    *axes = ir_reduced_axes(mean);
    return *axes != 0 && ir_has_trait(mean, IR_AVERAGES)
            && mean->inputs[0]->shape.rank == value->shape.rank
        ? mean->inputs[0]
        : NULL;
}

/* x - mean(x) */
static bool read_deviation(const struct ir_value *value, int readers, struct normalization *found)
{
    const struct ir_node *difference = ir_inner(value, "Sub", readers);

    found->x = ir_input(difference, 0);
    return found->x != NULL && averaged(difference->inputs[1], &found->axes) == found->x;
}

static struct ir_value *squared(struct ir_value *value)
{
    struct ir_factors square = ir_product_of(value);

    return square.count == 2 && square.coefficient == 1 && square.factors[0] == square.factors[1]
        ? square.factors[0]
        : NULL;
}

/* sqrt(mean((x - mean(x)) ^ 2) + epsilon) */
static bool read_spread(const struct ir_value *value, struct normalization *found)
{
    const struct ir_node *root = ir_inner(value, "Sqrt", 1);
    const struct ir_value *variance = ir_without_addend(ir_input(root, 0), &found->epsilon);
    unsigned axes;

    return ir_sole_reader(variance) != NULL
        && read_deviation(squared(averaged(variance, &axes)), 3, found) && axes == found->axes;
}

/* TensorFlow corrects the variance by the deviations' mean, which is zero but for rounding. */
static bool drop_correction(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *difference = ir_inner(node->inputs[0], "Sub", 1);
    struct normalization found;
    unsigned axes, correction_axes;
    const struct ir_value *deviation = squared(averaged(ir_input(difference, 0), &axes));

    return deviation != NULL
        && averaged(squared(difference->inputs[1]), &correction_axes) == deviation
        && read_deviation(deviation, INT32_MAX, &found) && axes == found.axes
        && axes == correction_axes && ir_stand_in(b, difference->inputs[0]);
}

/* The v of a private 1 / sqrt(v). */
static struct ir_value *under_inverse_root(const struct ir_value *value)
{
    const struct ir_node *node = ir_inner(value, NULL, 1);
    double number;

    if (ir_is(node, "Pow"))
        return ir_real_scalar(node->inputs[1], &number) && number == -0.5
                && ir_same_static_shape(node->inputs[0], value)
            ? node->inputs[0]
            : NULL;
    if (!ir_is(node, "Reciprocal")
        && !(ir_is(node, "Div") && ir_real_scalar(node->inputs[0], &number) && number == 1
            && node->inputs[1]->shape.rank == value->shape.rank))
        return NULL;
    return ir_input(ir_inner(node->inputs[node->input_count - 1], "Sqrt", 1), 0);
}

/* y (gamma / sqrt(v)) becomes (y / sqrt(v)) gamma, with or without a gamma. */
static bool divide_by_root(struct ir_builder *b, struct ir_node *node)
{
    for (int side = 0; side < 2; side++) {
        const struct ir_node *scaling = ir_inner(node->inputs[side], "Mul", 1);
        int at = ir_is_constant(ir_input(scaling, 0));
        struct ir_value *gamma = ir_input(scaling, !at), *y = node->inputs[!side];
        struct ir_value *v =
            under_inverse_root(scaling != NULL ? scaling->inputs[at] : node->inputs[side]);

        if (v == NULL || ir_is_constant(y) || !ir_type_is_float(v->type)
            || (gamma != NULL && !ir_is_constant(gamma)))
            continue;
        y = IR_OP(b, "Div", y, IR_OP(b, "Sqrt", v));
        return ir_build_replace(b, gamma != NULL ? IR_OP(b, "Mul", y, gamma) : y);
    }
    return false;
}

static struct ir_shape normalized_shape(const struct ir_value *x, int axis)
{
    struct ir_shape shape = {.rank = x->shape.rank - axis};

    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = x->shape.dims[axis + i];
    return shape;
}

/* Groups of channels that come last, [N, H, W, G, C / G], are normalized as PyTorch does it. */
static struct ir_value *build_for_groups(struct ir_builder *b, const struct normalization *found)
{
    const int64_t *dims = found->x->shape.dims;
    struct ir_value *x =
        ir_build_reshape(b, found->x, IR_SHAPE(dims[0], dims[1], dims[2], dims[3] * dims[4]));
    struct ir_value *ones = ir_build_filled(b, found->x->type, IR_SHAPE(dims[3]), 1);
    struct ir_value *zeros = ir_build_zeros(b, found->x->type, IR_SHAPE(dims[3]));

    x = ir_build_transpose(b, x, (int64_t[]){0, 3, 1, 2});
    x = ir_build_reshape(b, x, IR_SHAPE(dims[0], dims[3], dims[4] * dims[1] * dims[2]));
    x = IR_BUILD(b, "InstanceNormalization", IR_IN(x, ones, zeros),
        IR_WITH(IR_FLOAT("epsilon", (float)found->epsilon)));
    x = ir_build_reshape(b, x, IR_SHAPE(dims[0], dims[3] * dims[4], dims[1], dims[2]));
    return ir_build_reshape(b, ir_build_transpose(b, x, (int64_t[]){0, 2, 3, 1}), found->x->shape);
}

/* NULL for what no operator can stand for: they compute in float32, and need a sized scale. */
static struct ir_value *build_normalization(struct ir_builder *b, const struct normalization *found)
{
    enum { GROUPS_LAST = 1 << 1 | 1 << 2 | 1 << 4 };
    struct ir_value *x = found->x;
    int axis = __builtin_ctz(found->axes);
    struct ir_shape shape = normalized_shape(x, axis);

    if ((x->type != IR_F32 && x->type != IR_F16) || ir_shape_elements(&shape) <= 0
        || b->source->outputs[0]->shape.rank != x->shape.rank)
        return NULL;
    if (x->shape.rank == 5 && found->axes == GROUPS_LAST && ir_shape_elements(&x->shape) > 0)
        return build_for_groups(b, found);
    if (found->axes != (1U << x->shape.rank) - (1U << axis))
        return NULL;
    return IR_BUILD(b, "LayerNormalization", IR_IN(x, ir_build_filled(b, x->type, shape, 1)),
        IR_WITH(IR_INT("axis", axis - x->shape.rank), IR_FLOAT("epsilon", (float)found->epsilon)));
}

static bool recognize_quotient(struct ir_builder *b, struct ir_node *node)
{
    struct normalization found, above;

    if (!read_deviation(node->inputs[0], 3, &above) || !read_spread(node->inputs[1], &found)
        || above.x != found.x || above.axes != found.axes)
        return false;

    struct ir_value *result = build_normalization(b, &found);

    return result != NULL && ir_build_replace(b, result);
}

/* The other operand of a private Mul that reads `known`. */
static struct ir_value *cofactor(const struct ir_value *value, const struct ir_value *known)
{
    const struct ir_node *product = ir_inner(value, "Mul", 1);

    for (int side = 0; product != NULL && side < 2; side++)
        if (product->inputs[side] == known)
            return product->inputs[1 - side];
    return NULL;
}

/* TensorFlow's order, x k + (beta - mean(x) k), becomes (x - mean(x)) k + beta. */
static bool factor_out(struct ir_builder *b, struct ir_node *node)
{
    for (int i = 0; i < 4; i++) {
        const struct ir_node *scaled = ir_inner(node->inputs[i / 2], "Mul", 1);
        const struct ir_node *offset = ir_inner(node->inputs[1 - i / 2], "Sub", 1);
        struct ir_value *x = ir_input(scaled, i % 2), *k = ir_input(scaled, 1 - i % 2);
        struct ir_value *mean = cofactor(ir_input(offset, 1), k);
        unsigned axes;

        if (mean != NULL && averaged(mean, &axes) == x)
            return ir_build_replace(b,
                IR_OP(b, "Add", IR_OP(b, "Mul", IR_OP(b, "Sub", x, mean), k), offset->inputs[0]));
    }
    return false;
}

/* A constant for each group and channel goes ahead of the Reshape that parts the channels. */
static bool scale_before_grouping(struct ir_builder *b, struct ir_node *node)
{
    int side = ir_is_constant(node->inputs[0]);
    const struct ir_node *reshape = ir_inner(node->inputs[side], "Reshape", 1);
    struct ir_value *x = ir_input(reshape, 0), *constant = node->inputs[1 - side];
    const struct ir_shape *grouped = &node->inputs[side]->shape, *own = &constant->shape;

    if (x == NULL || ir_plain_constant(constant) == NULL || x->shape.rank != 4 || grouped->rank != 5
        || own->rank < 2 || x->quant != NULL
        || !ir_same_static_shape(node->inputs[side], node->outputs[0])
        || ir_shape_product(grouped, 3, 5) != x->shape.dims[3]
        || ir_shape_elements(own) != x->shape.dims[3]
        || ir_shape_product(own, own->rank - 2, own->rank) != x->shape.dims[3])
        return false;
    x = IR_OP(b, node->op_type, x, ir_build_reshape(b, constant, IR_SHAPE(x->shape.dims[3])));
    return ir_build_replace(b, ir_build_reshape(b, x, *grouped));
}

static bool absorb_scale_or_bias(struct ir_builder *b, struct ir_node *node)
{
    int side = ir_is_constant(node->inputs[0]), slot = ir_is(node, "Mul") ? 1 : 2;
    struct ir_node *target = ir_inner(node->inputs[side], "LayerNormalization", 1);
    struct ir_value *constant = node->inputs[1 - side];

    if (target == NULL || node->inputs[side] != target->outputs[0] || ir_input(target, 2) != NULL
        || ir_plain_constant(constant) == NULL
        || (slot == 1 && !ir_is_filled_with(target->inputs[1], 1)))
        return false;

    const struct ir_shape *shape = &target->inputs[1]->shape;
    int extra = constant->shape.rank - shape->rank;

    if (extra < 0 || constant->shape.rank > node->inputs[side]->shape.rank
        || ir_shape_elements(shape) != ir_tensor_elements(&constant->tensor))
        return false;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] != constant->shape.dims[extra + i])
            return false;
    if (extra > 0)
        constant = ir_constant_new(
            b->graph, constant->name, &(struct ir_tensor){constant->type, *shape, constant->data});
    ir_node_set_input(target, slot, constant);
    ir_absorb_reader(target, node);
    return true;
}

const struct ir_rule ir_normalization_rules[] = {
    {"plain-variance", "a variance needs no correction for the deviations' mean", "Relu",
        .apply = drop_correction},
    {"common-factor", "x k + (b - mean k) is (x - mean) k + b", "Add", .apply = factor_out},
    {"divide-by-root", "a product with 1 / sqrt(v) is a quotient", "Mul", .apply = divide_by_root},
    {"layer-normalization", "(x - mean) / sqrt(variance + epsilon) is LayerNormalization", "Div",
        .apply = recognize_quotient},
    {"group-weights", "a scale or shift for groups of channels is one for the channels", "Mul Add",
        true, .apply = scale_before_grouping},
    {"normalization-weights", "a Mul and an Add become LayerNormalization's scale and bias",
        "Mul Add", .apply = absorb_scale_or_bias},
    {0},
};
