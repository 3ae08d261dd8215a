/*
 * What a convolution or a product does in its epilogue: the rest of its own layer, and then the
 * activation's and the residual Add's where those follow. The results are those of separate steps.
 */
#include <math.h>
#include <string.h>

#include "libcommon/exec/finite.h"
#include "libcommon/exec/steps/steps.h"

void *ir_by_channel(struct ir_planner *p, const void *items, bool per_channel, int64_t channels)
{
    int32_t *result = ir_arena_alloc(p->arena, (size_t)channels + IR_SLACK / 4, 4);

    for (int64_t i = 0; items != NULL && i < channels; i++)
        memcpy(result + i, (const int32_t *)items + (per_channel ? i : 0), 4);
    return result;
}

bool ir_read_rescale(struct ir_planner *p, const struct irk_rescale *rescale, int64_t channels,
    struct ir_epilogue *epilogue)
{
    epilogue->rounding = rescale->rounding;
    if (rescale->output.type != IRK_F32) {
        epilogue->grid = ir_grid_of(rescale->output);
    } else {
        epilogue->low = rescale->low;
        epilogue->high = rescale->high;
        if (rescale->offsets != NULL)
            epilogue->offsets = ir_by_channel(p, rescale->offsets, true, channels);
    }
    if (rescale->rounding == IRK_ROUND_FLOAT) {
        epilogue->factors = ir_by_channel(p, rescale->factors, rescale->per_channel, channels);
        return true;
    }
    if (rescale->rounding == IRK_ROUND_DOUBLE || rescale->rounding == IRK_ROUND_WIDE)
        return false;

    int32_t *shifts = ir_by_channel(p, NULL, false, channels);

    epilogue->multipliers = ir_by_channel(p, rescale->multipliers, rescale->per_channel, channels);
    epilogue->shifts = shifts;
    for (int32_t i = 0; i < channels; i++) {
        shifts[i] = -irk_multiplier_at(rescale, i).shift;
        epilogue->lifts |= shifts[i] < 0;
    }
    return true;
}

static bool begin_integers(struct ir_planner *p, int64_t channels, struct ir_fusion *fusion)
{
    const struct ir_layer *layer = fusion->layer;
    const struct ir_value *result = fusion->result = layer->outputs.items[0];

    if (result->type != IR_F32
        || (layer->kind != IR_LAYER_PRODUCT && !ir_is_constant(layer->head->inputs[1])))
        return false;
    fusion->sum = ir_weighted_sum_of(&p->temporary, layer);
    fusion->weights = fusion->sum.weights;
    fusion->bias = fusion->sum.bias;
    fusion->input = ir_grid_of(fusion->sum.input);
    fusion->epilogue.integer = true;
    if (!fusion->sum.wide && (result->quant == NULL || ir_holds_bytes(p, result))
        && ir_read_rescale(p, &fusion->sum.rescale, channels, &fusion->epilogue))
        return true;
    fusion->bias = NULL;
    fusion->epilogue = (struct ir_epilogue){
        .integer = true, .keeps_sums = true, .low = -INFINITY, .high = INFINITY};
    return (fusion->weights != NULL || layer->kind == IR_LAYER_PRODUCT)
        && fusion->sum.depth * 255 * 255 <= INT32_MAX;
}

/* Along the last axis, if it has several. */
static bool is_bias(const struct ir_value *value, int64_t channels)
{
    const struct ir_shape *shape = &value->shape;

    return ir_is_constant(value) && value->type == IR_F32 && shape->rank > 0
        && shape->dims[shape->rank - 1] == channels && ir_shape_elements(shape) == channels;
}

bool ir_fusion_begin(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer,
    int64_t channels, struct ir_fusion *fusion)
{
    const struct ir_value *weights = node->inputs[1], *bias = ir_input(node, 2);

    *fusion = (struct ir_fusion){
        layer, .epilogue = {.low = -INFINITY, .high = INFINITY}, .result = node->outputs[0]};
    if (layer != NULL)
        return begin_integers(p, channels, fusion);
    if (fusion->result->type != IR_F32 || (bias != NULL && !is_bias(bias, channels)))
        return false;
    if (ir_is_constant(weights)) {
        struct ir_tensor reals = ir_planned_constant(p, weights, &p->temporary);

        fusion->weights = reals.data;
        fusion->has_finite_weights = ir_all_finite(&reals);
    }
    if (bias != NULL)
        fusion->bias = ir_planned_constant(p, bias, &p->temporary).data;
    return true;
}

static void take_over(struct ir_planner *p, struct ir_fusion *fusion, const struct ir_node *node)
{
    p->done[node->id] = true;
    fusion->result = node->outputs[0];
}

/* What the value's only reader adds to it; NULL if that is no Add. */
static const struct ir_value *addend_of(const struct ir_value *value)
{
    return ir_is(ir_sole_reader(value), "Add") ? ir_input(value->uses->node, 1 - value->uses->index)
                                               : NULL;
}

void ir_fuse_bias(struct ir_planner *p, struct ir_fusion *fusion)
{
    const struct ir_value *result = fusion->result;
    const struct ir_layer *own = fusion->layer == NULL ? ir_float_reader(p, result) : NULL;

    if (own != NULL && own->head == result->producer && own->bias != NULL
        && is_bias(own->bias, result->shape.dims[result->shape.rank - 1])) {
        fusion->bias = ir_planned_constant(p, own->bias, &p->temporary).data;
        take_over(p, fusion, result->uses->node);
    }
}

static bool gives_floats(const struct ir_fusion *fusion)
{
    return fusion->epilogue.grid.scale == 0 && !fusion->epilogue.keeps_sums;
}

static bool is_bounded(const struct ir_epilogue *epilogue)
{
    return epilogue->low != -INFINITY || epilogue->high != INFINITY;
}

static void fuse_table(struct ir_planner *p, struct ir_fusion *fusion)
{
    const struct ir_value *value = fusion->result;
    const struct ir_layer *layer =
        value->uses != NULL ? p->whole_layers[value->uses->node->id] : NULL;

    if (layer == NULL || !layer->integer || layer->kind != IR_LAYER_UNARY || value->is_output
        || ir_is_watched(p, value))
        return;
    IR_EACH_USE (use, value)
        if (p->whole_layers[use->node->id] != layer)
            return;
    if ((fusion->epilogue.table = ir_table_for(p, layer)) != NULL) {
        ir_mark_done(p, layer);
        fusion->result = layer->outputs.items[0];
    }
}

static void fuse_function(struct ir_planner *p, struct ir_fusion *fusion)
{
    const struct ir_value *value = fusion->result;
    const struct ir_layer *reader = ir_float_reader(p, value);
    const struct ir_node *first = reader == NULL ? NULL
        : reader->is_chain                       ? reader->head
                                                 : reader->clamp;
    struct ir_activation activation;

    if (ir_input(first, 0) != value || !ir_activation_at(p, first, &activation)
        || value->use_count != (activation.first == activation.last ? 1 : 2))
        return;
    if (activation.function.kind == IR_FUNCTION_CLAMP) {
        fusion->epilogue.low = activation.function.alpha;
        fusion->epilogue.high = activation.function.beta;
    } else {
        fusion->epilogue.function = activation.function;
    }
    take_over(p, fusion, activation.first);
    take_over(p, fusion, activation.last);
}

void ir_fuse_activation(struct ir_planner *p, struct ir_fusion *fusion)
{
    if (fusion->epilogue.grid.scale != 0)
        fuse_table(p, fusion);
    else if (gives_floats(fusion) && !is_bounded(&fusion->epilogue))
        fuse_function(p, fusion);
}

static bool fuse_float_addition(struct ir_planner *p, struct ir_fusion *fusion)
{
    struct ir_epilogue *epilogue = &fusion->epilogue;
    const struct ir_layer *sum = ir_float_reader(p, fusion->result);

    if (sum == NULL)
        return false;
    if (is_bounded(epilogue))
        epilogue->function = (struct ir_function){IR_FUNCTION_CLAMP, epilogue->low, epilogue->high};
    take_over(p, fusion, fusion->result->uses->node);

    bool clamps = sum->clamp != NULL && ir_float_reader(p, fusion->result) == sum;

    epilogue->low = clamps ? sum->low : -INFINITY;
    epilogue->high = clamps ? sum->high : INFINITY;
    if (clamps)
        take_over(p, fusion, sum->clamp);
    return true;
}

static bool fuse_integer_addition(struct ir_planner *p, struct ir_fusion *fusion)
{
    const struct ir_use *use = fusion->result->uses;
    const struct ir_layer *layer = p->whole_layers[use->node->id];
    struct ir_combination how;

    if (layer == NULL || !layer->integer || layer->head != use->node || fusion->epilogue.keeps_sums
        || ir_is_watched(p, fusion->result) || !ir_combination_of(p, use->node, layer, &how)
        || ir_grid_bytes(how.left) + ir_grid_bytes(how.right) + ir_grid_bytes(how.result) > 3)
        return false;
    fusion->epilogue.addition = how;
    if (use->index == 1) {
        struct ir_combination *swapped = &fusion->epilogue.addition;

        swapped->left = how.right;
        swapped->right = how.left;
        swapped->fixed.left = how.fixed.right;
        swapped->fixed.right = how.fixed.left;
    }
    ir_mark_done(p, layer);
    fusion->result = layer->outputs.items[0];
    return true;
}

/* Of two branches that meet in an Add, the later one takes it. */
void ir_fuse_residual(struct ir_planner *p, struct ir_fusion *fusion)
{
    const struct ir_value *residual = addend_of(fusion->result);

    if (residual != NULL && p->stored[residual->id] != NULL
        && ir_shape_equal(&residual->shape, &fusion->result->shape)
        && (gives_floats(fusion) ? fuse_float_addition : fuse_integer_addition)(p, fusion))
        fusion->residual = residual;
}

enum ir_type ir_fused_type(const struct ir_fusion *fusion)
{
    return fusion->epilogue.keeps_sums ? IR_I32 : gives_floats(fusion) ? IR_F32 : IR_U8;
}

struct ir_view *ir_fusion_output(struct ir_planner *p, const struct ir_fusion *fusion,
    const struct ir_shape *shape, struct ir_order order)
{
    enum ir_type type = ir_fused_type(fusion);
    struct ir_view *room = type != IR_I32 && ir_shape_equal(shape, &fusion->result->shape)
        ? ir_room_in_concat(p, fusion->result, type, order)
        : NULL;

    return room != NULL ? room : ir_new_view(p, type, shape, order);
}

struct ir_epilogue ir_epilogue_for(struct ir_planner *p, const struct ir_fusion *fusion,
    struct ir_view *output, struct ir_order rows, struct ir_step *step)
{
    struct ir_epilogue epilogue = fusion->epilogue;
    int64_t rank = output->shape.rank, size = ir_grid_bytes(epilogue.grid);

    step->output = output;
    epilogue.output_stride = output->strides[rows.axes[rank - 2]] * size;
    epilogue.residual_stride = output->shape.dims[rows.axes[rank - 1]] * size;
    if (fusion->residual == NULL)
        return epilogue;
    step->inputs[2] =
        ir_in_order(p, (gives_floats(fusion) ? ir_reals : ir_stored)(p, fusion->residual), rows);
    if (step->inputs[2]->buffer != step->inputs[0]->buffer
        && epilogue.output_stride == epilogue.residual_stride)
        ir_offer_in_place(step->inputs[2], output);
    return epilogue;
}

void ir_define_fused(struct ir_planner *p, const struct ir_fusion *fusion, struct ir_view *view)
{
    (gives_floats(fusion) ? ir_define_reals : ir_define_stored)(p, fusion->result, view);
}

void ir_fusion_end(struct ir_planner *p, const struct ir_node *node, const struct ir_fusion *fusion,
    ir_summation *add)
{
    if (fusion->epilogue.keeps_sums)
        ir_add_wide_sum(p, node, *fusion, add);
    else
        ir_define_fused(
            p, fusion, add(p, node, fusion, ir_operand_for(p, fusion->layer, node->inputs[0])));
}
