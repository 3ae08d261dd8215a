/* LayerNormalization, where an exporter has spelled it out. */
#include "libcommon/simplify/formula.h"
#include "libcommon/simplify/steps.h"

struct normalization {
    struct ir_value *x;
    int axis;
    double epsilon;
};

/* The first axis, if the node is a mean over the last ones that keeps them. -1 otherwise. */
static int trailing_mean_axis(const struct ir_node *mean)
{
    int64_t axes[IR_MAX_RANK];
    int count = mean != NULL ? ir_axes_of(mean, 1, 0, axes) : -1;
    int first = ir_input_shape(mean, 0)->rank - count;

    if (count < 1 || !ir_get_flag(mean, "keepdims"))
        return -1;
    for (int i = 0; i < count; i++)
        if (axes[i] < first)
            return -1;
    return first;
}

/* x - mean(x) */
static bool read_deviation(const struct ir_value *value, struct normalization *found)
{
    const struct ir_node *difference = ir_inner(value, "Sub", 3);
    const struct ir_node *mean = ir_inner(ir_input(difference, 1), "ReduceMean", 2);

    found->x = ir_input(difference, 0);
    found->axis = trailing_mean_axis(mean);
    return found->axis >= 0 && mean->inputs[0] == found->x;
}

/* sqrt(mean((x - mean(x)) ^ 2) + epsilon) */
static bool read_spread(const struct ir_value *value, struct normalization *found)
{
    const struct ir_node *root = ir_inner(value, "Sqrt", 1);
    const struct ir_node *mean =
        ir_inner(ir_without_addend(ir_input(root, 0), &found->epsilon), "ReduceMean", 1);
    struct ir_factors square = ir_product_of(ir_input(mean, 0));

    return square.count == 2 && square.coefficient == 1 && square.factors[0] == square.factors[1]
        && read_deviation(square.factors[0], found) && trailing_mean_axis(mean) == found->axis;
}

static bool read_inverse_spread(const struct ir_value *value, struct normalization *found)
{
    const struct ir_node *node = ir_inner(value, NULL, 2);

    if (ir_is(node, "Div") && ir_is_filled_with(node->inputs[0], 1))
        return ir_tensor_elements(&node->inputs[0]->tensor) == 1
            && read_spread(node->inputs[1], found);
    return ir_is(node, "Reciprocal") && read_spread(node->inputs[0], found);
}

static struct ir_shape normalized_shape(const struct ir_value *x, int axis)
{
    struct ir_shape shape = {.rank = x->shape.rank - axis};

    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = x->shape.dims[axis + i];
    return shape;
}

/* NULL for what the operator cannot stand for: it computes in float32, and needs a sized scale. */
static struct ir_value *build_normalization(struct ir_builder *b, const struct normalization *found)
{
    struct ir_value *x = found->x;
    struct ir_shape shape = normalized_shape(x, found->axis);

    if ((x->type != IR_F32 && x->type != IR_F16) || ir_shape_elements(&shape) <= 0
        || b->source->outputs[0]->shape.rank != x->shape.rank)
        return NULL;
    return IR_BUILD(b, "LayerNormalization", IR_IN(x, ir_build_filled(b, x->type, shape, 1)),
        IR_WITH(IR_INT("axis", found->axis - x->shape.rank),
            IR_FLOAT("epsilon", (float)found->epsilon)));
}

static bool recognize_quotient(struct ir_builder *b, struct ir_node *node)
{
    struct normalization found, above;
    bool divides = ir_is(node, "Div");

    for (int side = 0; side < (divides ? 1 : 2); side++) {
        const struct ir_value *other = node->inputs[1 - side];

        if (read_deviation(node->inputs[side], &above)
            && (divides ? read_spread(other, &found) : read_inverse_spread(other, &found))
            && above.x == found.x && above.axis == found.axis) {
            struct ir_value *result = build_normalization(b, &found);

            return result != NULL && ir_build_replace(b, result);
        }
    }
    return false;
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

/* TensorFlow's order: with k = gamma / spread, x k + (beta - mean(x) k). */
static bool recognize_distributed(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *scaled = ir_inner(node->inputs[0], "Mul", 1);
    const struct ir_node *offset = ir_inner(node->inputs[1], "Sub", 1);
    const struct ir_node *factor = ir_inner(ir_input(scaled, 1), "Mul", 2);
    struct normalization found;

    if (offset == NULL || factor == NULL || !read_inverse_spread(factor->inputs[0], &found)
        || scaled->inputs[0] != found.x)
        return false;

    const struct ir_node *mean =
        ir_inner(cofactor(offset->inputs[1], scaled->inputs[1]), "ReduceMean", 2);

    if (trailing_mean_axis(mean) != found.axis || mean->inputs[0] != found.x)
        return false;

    struct ir_value *result = build_normalization(b, &found);

    return result != NULL
        && ir_build_replace(
            b, IR_OP(b, "Add", IR_OP(b, "Mul", result, factor->inputs[1]), offset->inputs[0]));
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
    {"layer-normalization", "(x - mean) / sqrt(variance + epsilon) is LayerNormalization",
        "Div Mul", .apply = recognize_quotient},
    {"distributed-layer-normalization", "so is the same with the bracket multiplied out", "Add",
        .apply = recognize_distributed},
    {"normalization-weights", "a Mul and an Add become LayerNormalization's scale and bias",
        "Mul Add", .apply = absorb_scale_or_bias},
    {0},
};
