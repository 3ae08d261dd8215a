/* Steps for pools, and for the reductions that are a pool over a reshaped tensor. */
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/program/lowering.h"

static enum ir_pooling pooling_of(const struct ir_node *node)
{
    if (ir_has_trait(node, IR_TAKES_LARGEST))
        return IR_POOL_MAX;
    if (ir_has_trait(node, IR_SUMS))
        return IR_POOL_SUM;
    return ir_get_flag(node, "count_include_pad") ? IR_POOL_MEAN_WITH_PADS : IR_POOL_MEAN;
}

static const struct ir_value *result_of(const struct ir_node *node, const struct ir_layer *layer)
{
    return layer != NULL ? layer->outputs.items[0] : node->outputs[0];
}

/* Sets the pool's kind and grids, or declines. Its window must be set. */
static bool read_arithmetic(const struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, struct ir_pool *pool)
{
    const struct ir_value *input = node->inputs[0];
    int64_t count = pool->y.kernel * pool->x.kernel;

    pool->pooling = pooling_of(node);
    if (input->type != IR_F32 || ir_output(node, 1) != NULL || count > INT32_MAX)
        return false;
    if (layer == NULL && ir_has_all_traits(node, IR_REDUCES | IR_TAKES_LARGEST))
        pool->pooling = IR_POOL_MAX_OR_NAN;
    if (layer == NULL)
        return true;
    if (!ir_holds_codes(p, input) || !ir_holds_codes(p, result_of(node, layer)))
        return false;

    struct irk_reduce reduce = ir_reduction_of(layer, (struct irk_lanes){1, (int32_t)count, 1});

    pool->from = ir_grid_of(reduce.input);
    pool->to = ir_grid_of(reduce.output);
    pool->reduction = ir_has_trait(node, IR_GLOBAL | IR_REDUCES) ? reduce.reduction
                                                                 : ir_window_reduction_of(node);
    pool->signed_zero = reduce.output.zero_point;
    pool->scale = reduce.scale;
    pool->rounding = reduce.rounding;
    return pool->pooling == IR_POOL_MAX || count <= INT32_MAX >> 8 * ir_grid_bytes(pool->from);
}

static void add_pool(struct ir_planner *p, struct ir_pool pool, const struct ir_view *input,
    const struct ir_view *output)
{
    int64_t pieces = ir_view_elements(output) / (pool.x.output * pool.channels);

    if (pool.pooling == IR_POOL_MAX && input->type == IR_U8 && pool.channels % 4 == 0
        && pool.from.scale == pool.to.scale && pool.from.zero == pool.to.zero
        && pool.from.low == pool.to.low && pool.from.high == pool.to.high && !pool.to.is_wide)
        pool = (struct ir_pool){pool.y, pool.x, pool.channels / 4, IR_POOL_MAX_OF_BYTES};
    ir_add_step(p,
        (struct ir_step){p->kernels->pool, .parameters = IR_KEEP(p, pool), .output = output,
            .inputs = {input}, .pieces = pieces, .cycles = ir_view_elements(input) / 2,
            .scratch_bytes = 4 * pool.x.input * pool.channels});
}

/* Whether every window holds some of the input, and none skips any. */
static bool is_solid(const struct ir_slide *slide)
{
    return slide->dilation == 1 && slide->pad_begin >= 0 && slide->pad_end >= 0
        && slide->pad_begin < slide->kernel && slide->kernel <= IR_MAX_VECTOR_ELEMENTS
        && (slide->output - 1) * slide->stride - slide->pad_begin < slide->input;
}

bool ir_plan_pool(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *result = result_of(node, layer);
    struct ir_order order = ir_channels_last(result->shape.rank);
    struct ir_window window;

    if (!ir_window_of(node, &window) || window.axes > 2)
        return false;

    struct ir_pool pool = {ir_slide_of(&window, 0), ir_slide_of(&window, 1), result->shape.dims[1]};

    if (!is_solid(&pool.y) || !is_solid(&pool.x) || !read_arithmetic(p, node, layer, &pool))
        return false;

    struct ir_view *input = ir_in_order(p, ir_operand_for(p, layer, node->inputs[0]), order);
    struct ir_view *output = ir_new_view(p, ir_type_on(pool.to, result), &result->shape, order);

    add_pool(p, pool, input, output);
    ir_define_result(p, layer, result, output);
    return true;
}

/* Gives `kept` a 1 for each reduced axis. */
static bool read_reduced_shape(const struct ir_node *node, struct ir_shape *kept)
{
    int64_t axes[IR_MAX_RANK];
    int count = ir_constant_ints(ir_input(node, 1), axes, IR_MAX_RANK);

    *kept = node->inputs[0]->shape;
    for (int i = 0; i < count; i++)
        kept->dims[(axes[i] + kept->rank) % kept->rank] = 1;
    return count > 0;
}

/* The view's own order, with the reduced axes brought together where the innermost of them is. */
static struct ir_order gathering_order(
    const struct ir_view *view, const struct ir_shape *kept, int64_t *inner)
{
    struct ir_order own = ir_view_order(view), order = own;
    int end = kept->rank, count = 0;

    for (*inner = 1; end > 0 && kept->dims[own.axes[end - 1]] > 1; end--)
        *inner *= kept->dims[own.axes[end - 1]];
    for (int reduced = 0; reduced < 2; reduced++)
        for (int at = 0; at < end; at++)
            if ((kept->dims[own.axes[at]] == 1) == reduced)
                order.axes[count++] = own.axes[at];
    return order;
}

static void add_row_reduction(struct ir_planner *p, enum ir_pooling pooling,
    const struct ir_view *input, const struct ir_view *output)
{
    int64_t count = ir_view_elements(output);
    struct ir_rows rows = {count, ir_view_elements(input) / count, IR_ROW_GROUP};

    if (pooling != IR_POOL_MAX_OR_NAN)
        rows.divisor = pooling == IR_POOL_SUM ? 1 : (float)rows.length;
    ir_add_step(p,
        (struct ir_step){p->kernels->reduce_rows, .parameters = IR_KEEP(p, rows), .output = output,
            .inputs = {input}, .pieces = IR_CEIL_DIV(count, IR_ROW_GROUP),
            .cycles = ir_view_elements(input) / 4});
}

/* Down the reduced axes, which are neighbours in the input. */
static void reduce(struct ir_planner *p, struct ir_pool pool, const struct ir_view *input,
    const struct ir_view *output, bool keeps_order)
{
    int64_t length = pool.y.input;

    /* A dense run of codes is taken a vector at a time: as an image that wide, of one channel. */
    if (pool.channels == 1 && length % p->kernels->lanes == 0 && !keeps_order) {
        pool.x.input = pool.x.kernel = p->kernels->lanes;
        pool.y.input = pool.y.kernel = length / p->kernels->lanes;
    }
    if (pool.channels == 1 && input->type == IR_F32 && !keeps_order)
        add_row_reduction(p, pool.pooling, input, output);
    else
        add_pool(p, pool, input, output);
}

static struct ir_pool pool_down(const struct ir_node *node, const struct ir_shape *kept)
{
    int64_t length = ir_shape_elements(&node->inputs[0]->shape) / ir_shape_elements(kept);

    return (struct ir_pool){{length, 1, length, 1, 1}, {1, 1, 1, 1, 1}, .pooling = IR_POOL_SUM};
}

bool ir_plan_reduction(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *result = result_of(node, layer);
    struct ir_shape kept;

    if (!read_reduced_shape(node, &kept))
        return false;

    struct ir_pool pool = pool_down(node, &kept);

    if (!read_arithmetic(p, node, layer, &pool))
        return false;

    struct ir_view *input = ir_operand_for(p, layer, node->inputs[0]);
    struct ir_order order = gathering_order(input, &kept, &pool.channels);
    struct ir_view *output = ir_new_view(p, ir_type_on(pool.to, result), &kept, order);

    reduce(p, pool, ir_in_order(p, input, order), output, false);
    ir_define_result(p, layer, result, ir_reshaped(p, output, &result->shape));
    return true;
}

/* Row-major, but with the reduced axes first: the order in which the portable kernel sums. */
static struct ir_order summing_order(const struct ir_shape *kept)
{
    struct ir_order order = ir_row_major();
    int count = 0;

    for (int reduced = 1; reduced >= 0; reduced--)
        for (int axis = 0; axis < kept->rank; axis++)
            if ((kept->dims[axis] == 1) == reduced)
                order.axes[count++] = axis;
    return order;
}

static struct ir_view *mapped(
    struct ir_planner *p, struct ir_function function, struct ir_view *reals)
{
    return ir_add_map(
        p, p->kernels->function, (struct ir_map){.function = function}, reals, IR_F32);
}

/* ReduceL1, ReduceL2 and ReduceSumSquare: a sum in float, even between codes. */
bool ir_plan_norm(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *result = node->outputs[0];
    struct ir_function term = {ir_is(node, "ReduceL1") ? IR_FUNCTION_ABS : IR_FUNCTION_POWER, 2};
    struct ir_shape kept;

    if (result->type != IR_F32 || !read_reduced_shape(node, &kept)
        || (layer != NULL && layer->nodes.count > 1))
        return false;

    struct ir_pool pool = pool_down(node, &kept);
    struct ir_view *terms = mapped(p, term, ir_reals(p, node->inputs[0]));

    pool.channels = ir_shape_elements(&kept);

    struct ir_order order =
        layer != NULL ? summing_order(&kept) : gathering_order(terms, &kept, &pool.channels);
    struct ir_view *sums = ir_new_view(p, IR_F32, &kept, order);

    reduce(p, pool, ir_in_order(p, terms, order), sums, layer != NULL);
    if (ir_is(node, "ReduceL2"))
        sums = mapped(p, (struct ir_function){IR_FUNCTION_SQRT}, sums);
    ir_define_reals(p, result, ir_reshaped(p, sums, &result->shape));
    return true;
}
