/* What a matrix product can take in: a bias, and the order of its operands' elements. */
#include "libcommon/simplify/steps.h"

static bool multiplies_matrices(const struct ir_node *node)
{
    return ir_input_shape(node, 0)->rank == 2 && ir_input_shape(node, 1)->rank == 2
        && ir_type_is_float(node->inputs[0]->type);
}

static bool is_bias_for(const struct ir_value *bias, const struct ir_value *product)
{
    int64_t count = ir_tensor_elements(&bias->tensor);

    return ir_is_constant(bias) && bias->shape.rank >= 1 && bias->shape.rank <= 2
        && count == product->shape.dims[1] && count == bias->shape.dims[bias->shape.rank - 1];
}

static bool add_as_bias(struct ir_builder *b, struct ir_node *node)
{
    int side = ir_is_constant(node->inputs[0]);
    struct ir_node *product = ir_inner(node->inputs[side], NULL, 1);
    struct ir_value *bias = node->inputs[1 - side];

    (void)b;
    if (!(ir_is(product, "MatMul") || (ir_is(product, "Gemm") && ir_input(product, 2) == NULL))
        || !multiplies_matrices(product) || !is_bias_for(bias, node->inputs[side])
        || (product->inputs[1]->quant != NULL && bias->quant == NULL))
        return false;
    ir_node_set_op(product, "", "Gemm");
    ir_attr_remove(product, "beta");
    ir_node_set_input(product, 2, bias);
    ir_absorb_reader(product, node);
    return true;
}

static bool absorb_transposed_operand(struct ir_builder *b, struct ir_node *node)
{
    static const char *const flags[] = {"transA", "transB"};
    int64_t order[IR_MAX_RANK];

    (void)b;
    for (int side = 0; side < 2; side++) {
        const struct ir_node *transpose = ir_inner(node->inputs[side], "Transpose", 1);

        /* Few accelerators take transA, so it is only ever taken away. */
        if (!ir_transpose_order(transpose, order) || order[0] != 1
            || transpose->inputs[0]->quant != NULL || (side == 0 && !ir_get_flag(node, "transA")))
            continue;
        ir_attr_set(node, IR_INT(flags[side], !ir_get_flag(node, flags[side])));
        ir_absorb_producer(node, side);
        return true;
    }
    return false;
}

/* Reorders the axis of the weights that meets a flattened tensor of `shape`, before its Transpose.
 */
static struct ir_value *unpermuted_weights(struct ir_builder *b, struct ir_value *weights,
    int depth_axis, const struct ir_shape *shape, const int64_t *order)
{
    int64_t depth = weights->shape.dims[depth_axis];
    struct ir_value *positions = ir_build_zeros(b, IR_I64, *shape);
    int64_t back[IR_MAX_RANK];

    if (positions == NULL)
        return NULL;
    for (int64_t i = 0; i < depth; i++)
        ir_tensor_set_int(&positions->tensor, i, i);
    for (int i = 0; i < shape->rank; i++)
        back[order[i]] = i;
    positions = ir_build_reshape(b, ir_build_transpose(b, positions, back), IR_SHAPE(depth));

    struct ir_value *reordered =
        IR_BUILD(b, "Gather", IR_IN(weights, positions), IR_WITH(IR_INT("axis", depth_axis)));

    if (reordered != NULL)
        reordered->quant = weights->quant;
    return reordered;
}

/* The flattening that frameworks with channels last put between a convolution and a dense layer. */
static bool permute_weights_instead(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *flat = node->inputs[0], *weights = node->inputs[1];
    const struct ir_node *flatten = flat->producer;
    int depth_axis = ir_get_flag(node, "transB");
    int64_t order[IR_MAX_RANK];

    if (!ir_only_reshapes(flatten) || ir_sole_reader(flat) != node || !ir_is_constant(weights)
        || weights->use_count != 1 || ir_get_flag(node, "transA")
        || (ir_has_channel_grid(weights) && weights->quant->axis == depth_axis))
        return false;

    const struct ir_node *transpose = ir_bypassable(flatten);
    struct ir_shape row = *ir_input_shape(flatten, 0);

    if (!ir_transpose_order(transpose, order) || row.rank < 3 || order[0] != 0
        || ir_sole_reader(flatten->inputs[0]) == NULL || ir_has_channel_grid(flat)
        || ir_shape_elements(&row) <= 0 || row.dims[0] != flat->shape.dims[0])
        return false;
    row.dims[0] = 1;

    struct ir_value *direct = ir_build_reshape(b, transpose->inputs[0], flat->shape);

    weights = unpermuted_weights(b, weights, depth_axis, &row, order);
    if (weights == NULL)
        return false;
    direct->quant = flat->quant;
    ir_node_set_input(node, 0, direct);
    ir_node_set_input(node, 1, weights);
    direct->producer->origins.count = 0;
    ir_node_merge_origins(direct->producer, flatten);
    ir_node_prune(flat->producer);
    return true;
}

const struct ir_rule ir_product_rules[] = {
    {"matmul-add", "MatMul and Add become Gemm", "Add", .apply = add_as_bias},
    {"gemm-transpose", "a Transpose becomes Gemm's flag", "Gemm", true,
        .apply = absorb_transposed_operand},
    {"transpose-into-weights", "a Transpose ahead of a flattening reorders the dense weights",
        "Gemm MatMul", false, multiplies_matrices, permute_weights_instead},
    {0},
};
