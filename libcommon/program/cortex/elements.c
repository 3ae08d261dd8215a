/* Pools, means, Add and Mul. */
#include "libcommon/program/cortex/cortex.h"

/* The instructions of irk_pool_pixels for a pixel and for a mean, as GCC builds it at -O2. */
enum { POOL_PIXEL = 40, ROUNDED_MEAN = 10, OTHER_MEAN = 44, PAIRS_CALL = 10 };

static bool is_global(const struct ir_node *head)
{
    const struct ir_shape *shape = ir_input_shape(head, 0);
    int64_t axes[IR_MAX_RANK];
    int count = ir_constant_ints(ir_input(head, 1), axes, IR_MAX_RANK);

    for (int i = 0; i < count; i++)
        if ((axes[i] + shape->rank) % shape->rank < 2)
            return false;
    return ir_has_trait(head, IR_GLOBAL) || count == shape->rank - 2;
}

/* Every window must hold a tap of the image, and a mean must count only those. */
static bool describe_window(const struct ir_node *head, struct irk_pool_pixels *pool)
{
    struct irk_window w;

    if (!ir_image_window(head, &w))
        return false;
    for (int to = 0, from = 1; to < 2; to++, from++) {
        int32_t last = (w.output[from] - 1) * w.stride[from] - w.pad[from];
        bool is_padded = w.pad[from] > 0 || last + w.kernel[from] > w.input[from];

        if (w.dilation[from] != 1 || w.pad[from] >= w.kernel[from] || last >= w.input[from]
            || (is_padded && ir_get_flag(head, "count_include_pad")))
            return false;
        pool->input[to] = w.input[from];
        pool->output[to] = w.output[from];
        pool->kernel[to] = w.kernel[from];
        pool->stride[to] = w.stride[from];
        pool->pad[to] = w.pad[from];
    }
    return true;
}

static bool describe_pool(const struct ir_layer *layer, struct irk_pool_pixels *pool)
{
    enum { MOST_TAPS = 1 << 22 };
    const struct ir_node *head = layer->head;
    const struct ir_shape *shape = ir_input_shape(head, 0);

    if (!ir_has_trait(head, IR_POOLS | IR_REDUCES) || shape->rank < 3 || shape->rank > 4
        || layer->inputs.count != 1 || layer->outputs.count != 1 || !ir_is_int8(head->inputs[0])
        || !ir_is_int8(head->outputs[0]))
        return false;

    int32_t positions = (int32_t)ir_shape_product(shape, 2, shape->rank);
    bool same_grid = ir_quant_equal(head->inputs[0]->quant, head->outputs[0]->quant);
    struct irk_reduce whole = ir_reduction_of(layer, (struct irk_lanes){1, positions, 1});

    *pool = (struct irk_pool_pixels){(int32_t)shape->dims[0], (int32_t)shape->dims[1],
        {1, positions}, {1, 1}, {1, positions}, {1, 1}, {0, 0}, whole.reduction, whole.rounding,
        whole.scale, whole.input, whole.output};
    if (ir_has_trait(head, IR_WINDOWED))
        pool->reduction = ir_window_reduction_of(head);
    if (pool->reduction == IRK_MAX ? !same_grid
                                   : pool->reduction != IRK_MEAN
                && pool->reduction != IRK_SCALED_SUM && pool->reduction != IRK_ROUNDED_MEAN)
        return false;
    return positions < MOST_TAPS
        && (ir_has_trait(head, IR_WINDOWED) ? describe_window(head, pool) : is_global(head));
}

bool ir_cortex_takes_pool(const struct ir_layer *layer)
{
    return describe_pool(layer, &(struct irk_pool_pixels){0});
}

bool ir_cortex_lower_pool(struct ir_lowering *l, const struct ir_layer *layer)
{
    struct irk_pool_pixels pool = {0};

    describe_pool(layer, &pool);

    int32_t rows = IR_MIN(pool.kernel[0], pool.input[0]);
    struct ir_loop_plan window = ir_plan_pool_window(l->arena, layer->core, &pool, rows);
    int64_t mean = pool.reduction == IRK_MAX ? 0
        : pool.reduction == IRK_ROUNDED_MEAN ? ROUNDED_MEAN
                                             : OTHER_MEAN;
    int64_t pixel = POOL_PIXEL + window.once
        + window.each * rows * IR_MIN(pool.kernel[1], pool.input[1]) + mean * pool.channels;

    pool.window = ir_keep_loop(l, window);
    IR_EMIT(l, "pool_pixels", &pool, ir_operand_of(l, layer->head->inputs[0]),
        ir_result_of(l, layer),
        ir_borrow(l, mean != 0 ? 4 * (int64_t)IR_ROUND_UP(pool.channels, 4) : 0));
    ir_set_instructions(l, POOL_PIXEL + pixel * pool.batches * pool.output[0] * pool.output[1]);
    return true;
}

bool ir_cortex_takes_pairs(const struct ir_layer *layer)
{
    struct irk_binary_fixed binary;

    return layer->kind == IR_LAYER_BINARY && ir_fixed_operation_of(layer, &binary)
        && (binary.operation == IRK_ADD || binary.operation == IRK_MUL)
        && binary.left.type == IRK_I8 && binary.right.type == IRK_I8 && binary.output.type == IRK_I8
        && binary.scaling.rounding == IRK_ROUND_TWICE
        && ir_is_loop_multiplier(binary.scaling.result);
}

static struct irk_binary_fixed swapped(struct irk_binary_fixed binary)
{
    struct irk_binary_fixed other = binary;

    other.left = binary.right;
    other.right = binary.left;
    other.scaling.left = binary.scaling.right;
    other.scaling.right = binary.scaling.left;
    for (int axis = 0; axis < binary.walk.rank; axis++) {
        other.walk.steps[0][axis] = binary.walk.steps[1][axis];
        other.walk.steps[1][axis] = binary.walk.steps[0][axis];
    }
    return other;
}

/* The loop reads its left operand straight through, and may read one row of the right for all. */
static bool suits_loop(const struct irk_binary_fixed *binary)
{
    const struct irk_walk *walk = &binary->walk;
    struct irk_multiplier left = binary->scaling.left, right = binary->scaling.right;
    int last = walk->rank - 1;

    return walk->rank <= 2 && walk->steps[0][last] == 1 && walk->steps[1][last] == 1
        && (last == 0 || walk->steps[0][0] == walk->dims[last])
        && (binary->operation == IRK_MUL
            || (left.multiplier == 1 << 30 && left.shift == 0
                && (right.shift == 0 || ir_is_loop_multiplier(right))));
}

bool ir_cortex_lower_pairs(struct ir_lowering *l, const struct ir_layer *layer)
{
    struct ir_value *const *inputs = layer->head->inputs;
    struct irk_pairs pairs = {0};

    if (!ir_fixed_operation_of(layer, &pairs.plain)
        || !ir_broadcast_walk(l, &layer->head->outputs[0]->shape, 2,
            (const struct ir_shape *[]){&inputs[0]->shape, &inputs[1]->shape}, &pairs.plain.walk))
        return false;

    bool swaps = !suits_loop(&pairs.plain);

    if (swaps)
        pairs.plain = swapped(pairs.plain);
    if (!suits_loop(&pairs.plain))
        return ir_lower_binary(l, layer);
    if (pairs.plain.operation == IRK_MUL)
        pairs.plain.scaling.right = (struct irk_multiplier){0};

    struct ir_loop_plan loop = ir_plan_pairs(l->arena, layer->core, &pairs.plain);

    pairs.rows = irk_walk_rows(&pairs.plain.walk);
    pairs.loop = ir_keep_loop(l, loop);
    IR_EMIT(l, "pairs", &pairs, ir_operand_of(l, inputs[swaps]), ir_operand_of(l, inputs[!swaps]),
        ir_result_of(l, layer));
    ir_set_instructions(l, PAIRS_CALL + loop.once + pairs.rows * loop.each);
    return true;
}
