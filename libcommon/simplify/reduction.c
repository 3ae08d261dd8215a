/* Pools and sums that were written as reductions: in steps, or of a reshaped or stacked tensor. */
#include "libcommon/ops/call.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/simplify/steps.h"

static const struct kind {
    ir_traits trait;
    const char *reduction, *elementwise, *pool;
} kinds[] = {
    {IR_AVERAGES, "ReduceMean", "Mean", "AveragePool"},
    {IR_SUMS, "ReduceSum", "Sum"},
    {IR_TAKES_LARGEST, "ReduceMax", "Max", "MaxPool"},
    {IR_TAKES_SMALLEST, "ReduceMin", "Min"},
};

/* NULL unless the node is such a reduction or global pool, of floats of a known shape. */
static const struct kind *kind_of(const struct ir_node *node)
{
    if (!ir_has_trait(node, IR_REDUCES | IR_GLOBAL) || ir_output(node, 0) == NULL
        || !ir_has_fixed_shapes(node) || !ir_is_variable(node->inputs[0])
        || (node->inputs[0]->type != IR_F32 && node->inputs[0]->type != IR_F16)
        || ir_reduced_axes(node) == 0)
        return NULL;
    for (int i = 0; i < IR_COUNT(kinds); i++)
        if (ir_has_trait(node, kinds[i].trait))
            return &kinds[i];
    return NULL;
}

static bool reduces_floats(const struct ir_node *node)
{
    return kind_of(node) != NULL;
}

/* Replaces the builder's source by the same reduction of `x`. */
static bool reduce_instead(struct ir_builder *b, struct ir_value *x, unsigned axes)
{
    const struct ir_shape *shape = &b->source->outputs[0]->shape;
    int64_t listed[IR_MAX_RANK];
    int count = 0;

    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1)
            listed[count++] = axis;
    x = IR_BUILD(b, kind_of(b->source)->reduction, IR_IN(x, ir_build_ints(b, count, listed)),
        IR_WITH(IR_INT("keepdims", shape->rank != x->shape.rank - count)));
    return ir_build_replace(b, ir_build_reshape(b, x, *shape));
}

static bool merge_reductions(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *first = ir_inner(node->inputs[0], NULL, 1);

    if (kind_of(first) != kind_of(node))
        return false;

    int rank = first->inputs[0]->shape.rank;
    bool kept = node->inputs[0]->shape.rank == rank;
    unsigned earlier = ir_reduced_axes(first), later = ir_reduced_axes(node), both = earlier;

    for (int axis = 0, left = 0; axis < rank; axis++)
        if (kept || !(earlier >> axis & 1))
            both |= (later >> left++ & 1) << axis;
    return reduce_instead(b, first->inputs[0], both);
}

static struct ir_value *reshaped_image(const struct ir_node *node)
{
    const struct ir_node *reshape = ir_inner(node->inputs[0], NULL, 1);

    return ir_only_reshapes(reshape) && reshape->inputs[0]->shape.rank == 4
            && ir_shape_is_static(&reshape->inputs[0]->shape)
        ? reshape->inputs[0]
        : NULL;
}

static bool reduce_planes(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = reshaped_image(node);

    /* The height is axis 1 where the channels come last, and otherwise axis 2. */
    for (int height = 1; x != NULL && height <= 2; height++) {
        struct ir_shape flat = x->shape;

        flat.dims[height] *= flat.dims[height + 1];
        ir_shape_remove(&flat, height + 1);
        if (ir_shape_equal(&flat, &node->inputs[0]->shape) && ir_reduced_axes(node) == 1U << height)
            return reduce_instead(b, x, 3U << height);
    }
    return false;
}

static bool pool_blocks(struct ir_builder *b, struct ir_node *node)
{
    static const int64_t orders[2][2][4] = {
        {{0, 3, 1, 2}, {0, 2, 3, 1}}, {{0, 1, 2, 3}, {0, 1, 2, 3}}};
    struct ir_value *x = reshaped_image(node);
    const struct ir_shape *blocks = &node->inputs[0]->shape;

    for (int height = 1;
         x != NULL && blocks->rank == 6 && kind_of(node)->pool != NULL && height <= 2; height++) {
        int64_t tall = blocks->dims[height + 1], wide = blocks->dims[height + 3];
        struct ir_shape whole = *blocks;

        for (int axis = height; axis < height + 2; axis++) {
            whole.dims[axis] *= whole.dims[axis + 1];
            ir_shape_remove(&whole, axis + 1);
        }
        if (!ir_shape_equal(&whole, &x->shape) || ir_reduced_axes(node) != 5U << (height + 1))
            continue;
        x = IR_BUILD(b, kind_of(node)->pool, IR_IN(ir_build_transpose(b, x, orders[height - 1][0])),
            IR_WITH(IR_INTS("kernel_shape", tall, wide), IR_INTS("strides", tall, wide)));
        x = ir_build_transpose(b, x, orders[height - 1][1]);
        return ir_build_replace(b, ir_build_reshape(b, x, node->outputs[0]->shape));
    }
    return false;
}

static bool combine_stacked(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *stack = ir_inner(node->inputs[0], "Concat", 1);

    if (stack == NULL || ir_reduced_axes(node) != 1U << ir_get_axis(stack)
        || node->inputs[0]->shape.dims[ir_get_axis(stack)] != stack->input_count)
        return false;

    struct ir_value **parts = IR_NEW(b->graph->arena, struct ir_value *, stack->input_count);

    for (int i = 0; i < stack->input_count; i++) {
        const struct ir_node *lift = ir_inner(stack->inputs[i], NULL, stack->input_count);

        if (!ir_only_reshapes(lift) || !ir_same_static_shape(lift->inputs[0], node->outputs[0]))
            return false;
        parts[i] = lift->inputs[0];
    }
    return ir_build_replace(b,
        IR_BUILD(
            b, kind_of(node)->elementwise, .input_count = stack->input_count, .inputs = parts));
}

const struct ir_rule ir_reduction_rules[] = {
    {"reduction-chain", "two reductions of one kind are one", NULL, false, reduces_floats,
        merge_reductions},
    {"flattened-planes", "planes need no flattening to be reduced", NULL, false, reduces_floats,
        reduce_planes},
    {"block-pool", "reducing the blocks of a reshaped image is a pool", NULL, false, reduces_floats,
        pool_blocks},
    {"stacked-operands", "reducing a stack is an elementwise operator", NULL, false, reduces_floats,
        combine_stacked},
    {0},
};
