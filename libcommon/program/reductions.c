/* Pools, reductions, rankings, running sums and determinants. */
#include <math.h>
#include <string.h>

#include "libcommon/ops/call.h"
#include "libcommon/program/lowering.h"

/* -1 for one that no kernel does. */
static int32_t reduction_of(const struct ir_node *node)
{
    static const struct {
        const char *op_type;
        int32_t reduction;
    } others[] = {{"ReduceL1", IRK_SUM_MAGNITUDES}, {"ReduceL2", IRK_LENGTH},
        {"ReduceProd", IRK_PRODUCT}, {"ReduceSumSquare", IRK_SUM_SQUARES}};
    int64_t power = ir_get_int(node, "p");

    if (ir_has_trait(node, IR_AVERAGES | IR_SUMS))
        return ir_has_trait(node, IR_SUMS) ? IRK_SUM : IRK_MEAN;
    if (ir_has_trait(node, IR_TAKES_EXTREME))
        return ir_has_trait(node, IR_TAKES_LARGEST) ? IRK_MAX : IRK_MIN;
    for (int i = 0; i < IR_COUNT(others); i++)
        if (ir_is(node, others[i].op_type))
            return others[i].reduction;
    return power == 1 ? IRK_SUM_MAGNITUDES : power == 2 ? IRK_LENGTH : -1;
}

static bool sums_in_fixed_point(const struct ir_node *node)
{
    return node->graph->arithmetic.mean == IR_IN_FIXED_POINT && ir_has_plain_grid(node->inputs[0])
        && ir_has_plain_grid(node->outputs[0]);
}

/* The division by the count is folded into the multiplier, as far as its bits allow. */
static struct irk_multiplier mean_multiplier(struct irk_multiplier scale, int32_t count)
{
    int shift = 0;

    while (count >> (shift + 1) != 0 && shift < 31 + scale.shift)
        shift++;
    return (struct irk_multiplier){
        (int32_t)(((int64_t)scale.multiplier << shift) / count), scale.shift - shift};
}

/* Plain integers and float64. Those that this does not cover expand into a sum. */
static bool emit_exact_reduction(struct ir_lowering *l, const struct ir_layer *layer,
    struct irk_lanes lanes, struct ir_operand input)
{
    static const char *const joins[] = {[IRK_SUM] = "Add",
        [IRK_MEAN] = "Add",
        [IRK_MAX] = "Max",
        [IRK_MIN] = "Min",
        [IRK_PRODUCT] = "Mul"};
    int32_t reduction = reduction_of(layer->head);
    struct ir_operand result = ir_result_of(l, layer);

    if (reduction >= IR_COUNT(joins))
        return false;

    struct irk_fold fold = {lanes, ir_exact_function(joins[reduction], input.format),
        input.format.type, result.format.type};

    if (reduction != IRK_MEAN)
        return IR_EMIT(l, "fold", &fold, input, result);

    struct ir_tensor count = {ir_lane_type(ir_lane_of(layer->head->inputs[0]->type)), IR_SCALAR,
        IR_NEW(l->arena, int64_t, 1)};
    struct ir_operand sums =
        ir_borrow_like(l, &layer->outputs.items[0]->shape, ir_plain_format(count.type));
    struct irk_binary divide = {{1, {lanes.outer * lanes.inner}, {{1}}},
        .on_integers = ir_exact_function("Div", sums.format), .left = sums.format,
        .right = sums.format, .output = result.format};

    fold.output_type = sums.format.type;
    ir_tensor_set_int(&count, 0, lanes.count);
    return IR_EMIT(l, "fold", &fold, input, sums)
        && IR_EMIT(
            l, "binary", &divide, sums, ir_array_operand(l, count.data, count.type, 1), result);
}

struct irk_reduce ir_reduction_of(const struct ir_layer *layer, struct irk_lanes lanes)
{
    const struct ir_node *head = layer->head;
    struct irk_reduce reduce = {lanes, reduction_of(head), .input = ir_format_of(head->inputs[0]),
        .output = ir_layer_output_format(layer)};

    if (reduce.reduction >= 0 && reduce.reduction <= IRK_MEAN && sums_in_fixed_point(head)) {
        reduce.rounding = ir_rounding_of(head->graph);
        reduce.scale = ir_multiplier_of((double)reduce.input.scale / reduce.output.scale);
        if (reduce.reduction == IRK_MEAN)
            reduce.scale = mean_multiplier(reduce.scale, lanes.count);
        reduce.reduction = IRK_SCALED_SUM;
    } else if (reduce.reduction == IRK_PRODUCT && sums_in_fixed_point(head)
        && head->graph->arithmetic.rescale == IR_RESCALE_LITERT) {
        reduce.scale =
            ir_multiplier_of(reduce.input.scale / pow(reduce.output.scale, 1.0 / lanes.count));
        reduce.reduction = IRK_SCALED_PRODUCT;
    }
    return reduce;
}

int32_t ir_window_reduction_of(const struct ir_node *node)
{
    return reduction_of(node) == IRK_MEAN && sums_in_fixed_point(node)
            && ir_quant_equal(node->inputs[0]->quant, node->outputs[0]->quant)
        ? IRK_ROUNDED_MEAN
        : reduction_of(node);
}

static bool emit_reduction(struct ir_lowering *l, const struct ir_layer *layer,
    struct irk_lanes lanes, struct ir_operand input)
{
    struct ir_operand result = ir_result_of(l, layer);
    struct irk_reduce reduce = ir_reduction_of(layer, lanes);

    if (ir_has_trait(layer->head, IR_REDUCES) && input.format.type == result.format.type
        && ir_exact_function("Add", input.format) != NULL)
        return emit_exact_reduction(l, layer, lanes, input);
    reduce.input = input.format;
    reduce.output = result.format;
    return IR_EMIT(l, "reduce", &reduce, input, result);
}

bool ir_lower_pool(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const struct ir_shape *shape = ir_input_shape(head, 0);
    struct ir_operand input = ir_operand_of(l, head->inputs[0]), result = ir_result_of(l, layer);
    struct irk_pool pool = {.planes = (int32_t)ir_shape_product(shape, 0, 2),
        .reduction = ir_window_reduction_of(head),
        .input = input.format,
        .output = result.format};
    bool counts_padding = ir_get_flag(head, "count_include_pad");
    struct ir_window window;

    if (layer->outputs.count > 1)
        return ir_refuse(l, "its indices are used");
    if (pool.reduction < 0)
        return ir_refuse(l, "its power is neither 1 nor 2");
    if (ir_has_trait(head, IR_GLOBAL))
        return emit_reduction(l, layer, ir_lanes_of(shape, 2, shape->rank), input);
    if (!ir_portable_window(l, head, &pool.window) || !ir_window_of(head, &window))
        return false;
    for (int to = 0, from = window.axes - IRK_AXES; to < IRK_AXES; to++, from++) {
        pool.counted[0][to] = counts_padding ? -pool.window.pad[to] : 0;
        pool.counted[1][to] = pool.window.input[to]
            + (counts_padding && from >= 0 ? (int32_t)window.pad_end[from] : 0);
    }
    return IR_EMIT(l, "pool", &pool, input, result);
}

static bool find_reduced_axes(struct ir_lowering *l, const struct ir_node *node, bool *reduced)
{
    int rank = ir_input_shape(node, 0)->rank;
    int64_t axes[IR_MAX_RANK];
    int count =
        ir_input(node, 1) != NULL ? ir_constant_ints(node->inputs[1], axes, IR_MAX_RANK) : 0;

    if (count < 0)
        return ir_refuse(l, "its axes are computed at run time");
    for (int axis = 0; axis < rank; axis++)
        reduced[axis] = count == 0 && !ir_get_flag(node, "noop_with_empty_axes");
    for (int i = 0; i < count; i++)
        reduced[axes[i] < 0 ? axes[i] + rank : axes[i]] = true;
    return true;
}

bool ir_lower_reduction(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_value *value = layer->head->inputs[0];
    const struct ir_shape *shape = &value->shape;
    bool reduced[IR_MAX_RANK];
    int first = 0, end = shape->rank, count = 0;
    int64_t order[IR_MAX_RANK];

    if (reduction_of(layer->head) < 0 || !find_reduced_axes(l, layer->head, reduced))
        return false;
    while (first < end && (!reduced[first] || shape->dims[first] == 1))
        first++;
    while (first < end && (!reduced[end - 1] || shape->dims[end - 1] == 1))
        end--;

    struct irk_lanes lanes = ir_lanes_of(shape, first, end);
    struct ir_operand input = ir_operand_of(l, value);
    int32_t results = (int32_t)ir_shape_elements(&layer->outputs.items[0]->shape);

    if (lanes.outer * lanes.inner == results)
        return emit_reduction(l, layer, lanes, input);

    /* Kept axes lie among the reduced ones, which are first moved to the end. */
    struct ir_operand moved = ir_borrow_like(l, shape, input.format);

    for (int i = 0; i < 2 * shape->rank; i++)
        if (reduced[i % shape->rank] == (i >= shape->rank))
            order[count++] = i % shape->rank;
    return ir_emit_permutation(l, value, order, moved)
        && emit_reduction(l, layer,
            (struct irk_lanes){results, (int32_t)ir_shape_elements(shape) / results, 1}, moved);
}

bool ir_lower_rank(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    bool top = ir_is(head, "TopK");
    int axis = ir_get_axis(head);
    const struct ir_shape *shape = &layer->outputs.items[0]->shape;
    struct ir_operand input = ir_operand_of(l, head->inputs[0]);
    struct ir_operand values = ir_operand_of(l, top ? ir_output(head, 0) : NULL);
    struct ir_operand indices = ir_operand_of(l, ir_output(head, top ? 1 : 0));
    struct irk_rank rank = {
        .lanes = ir_lanes_of(ir_input_shape(head, 0), axis, axis + 1),
        .best = top ? (int32_t)shape->dims[axis] : 1,
        .largest = top ? ir_get_flag(head, "largest") : ir_is(head, "ArgMax"),
        .last_of_equals = ir_get_flag(head, "select_last_index"),
        .input = input.format,
        .output = values.format,
    };

    if (values.format.scale == 0)
        rank.precedes =
            ir_exact_function(input.format.type == IRK_F64 ? "Precedes" : "Less", input.format);
    if (indices.storage == IR_NOWHERE)
        indices = ir_borrow(l, 8 * ir_shape_elements(shape));
    return IR_EMIT(l, "rank", &rank, input, indices, values);
}

bool ir_lower_cumulative_sum(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const struct ir_shape *shape = ir_input_shape(head, 0);
    struct ir_operand input = ir_operand_of(l, head->inputs[0]), result = ir_result_of(l, layer);
    int64_t axis;

    if (ir_constant_ints(head->inputs[1], &axis, 1) != 1 || axis < -shape->rank
        || axis >= shape->rank)
        return ir_refuse(l, "its axis is computed at run time");
    axis += axis < 0 ? shape->rank : 0;

    bool multiplies = ir_is(head, "CumProd");
    const char *join = multiplies ? "Mul" : "Add";
    int64_t *start = IR_NEW(l->arena, int64_t, 1);
    struct irk_cumulate sum = {ir_lanes_of(shape, (int)axis, (int)axis + 1),
        ir_get_flag(head, "exclusive"), ir_get_flag(head, "reverse"),
        .on_integers = result.format.scale == 0 ? ir_exact_function(join, input.format) : NULL,
        .start = ir_keep(l, start, IR_I64, 1), .input = input.format, .output = result.format};
    bool doubles = sum.on_integers != NULL && input.format.type == IRK_F64;

    sum.on_reals = sum.on_integers == NULL ? ir_real_function(join) : NULL;
    ir_tensor_set_int(&(struct ir_tensor){doubles ? IR_F64 : IR_I64, .data = start}, 0, multiplies);
    return IR_EMIT(l, "cumulate", &sum, input, result);
}

bool ir_lower_determinant(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_shape *shape = ir_input_shape(layer->head, 0);
    struct ir_operand input = ir_operand_of(l, layer->head->inputs[0]),
                      result = ir_result_of(l, layer);
    struct irk_determinant det = {(int32_t)ir_shape_product(shape, 0, shape->rank - 2),
        (int32_t)shape->dims[shape->rank - 1], input.format, result.format};

    return IR_EMIT(
        l, "determinant", &det, input, result, ir_borrow(l, 4 * (int64_t)det.size * det.size));
}
