/*
 * What a convolution or a product does in its epilogue: the rest of its own layer, and then the
 * activation's and the residual Add's where those follow. The results are those of separate steps.
 */
#include <math.h>
#include <string.h>

#include "libcommon/exec/steps/steps.h"

/* An item for each channel, from one item or as many. */
static void *spread(struct ir_planner *p, const void *items, bool per_channel, int64_t channels)
{
    int32_t *result = ir_arena_alloc(p->arena, (size_t)channels + IR_SLACK / 4, 4);

    for (int64_t i = 0; i < channels; i++)
        memcpy(result + i, (const int32_t *)items + (per_channel ? i : 0), 4);
    return result;
}

static bool read_rescale(struct ir_planner *p, const struct irk_rescale *rescale, int64_t channels,
    struct ir_epilogue *epilogue)
{
    epilogue->rounding = rescale->rounding;
    if (rescale->output.type != IRK_F32) {
        epilogue->grid = ir_grid_of(rescale->output);
    } else {
        epilogue->low = rescale->low;
        epilogue->high = rescale->high;
        if (rescale->offsets != NULL)
            epilogue->offsets = spread(p, rescale->offsets, true, channels);
    }
    if (rescale->rounding == IRK_ROUND_FLOAT) {
        epilogue->factors = spread(p, rescale->factors, rescale->per_channel, channels);
        return true;
    }
    if (rescale->rounding != IRK_ROUND_TWICE && rescale->rounding != IRK_ROUND_ONCE)
        return false;

    int32_t *shifts = spread(p, &(int32_t){0}, false, channels);

    epilogue->multipliers = spread(p, rescale->multipliers, rescale->per_channel, channels);
    epilogue->shifts = shifts;
    for (int32_t i = 0; i < channels; i++)
        if ((shifts[i] = -irk_multiplier_at(rescale, i).shift) < 0)
            return false;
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
        && read_rescale(p, &fusion->sum.rescale, channels, &fusion->epilogue))
        return true;
    fusion->bias = NULL;
    fusion->epilogue = (struct ir_epilogue){.integer = true, .keeps_sums = true};
    return fusion->weights != NULL && fusion->sum.depth * 255 * 255 <= INT32_MAX;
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
    if (ir_is_constant(weights))
        fusion->weights = ir_planned_constant(p, weights, &p->temporary).data;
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

void ir_fuse_activation(struct ir_planner *p, struct ir_fusion *fusion)
{
    const struct ir_value *value = fusion->result;
    const struct ir_layer *reader = fusion->layer == NULL ? ir_float_reader(p, value) : NULL;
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

static bool fuse_float_addition(struct ir_planner *p, struct ir_fusion *fusion)
{
    struct ir_epilogue *epilogue = &fusion->epilogue;
    const struct ir_layer *sum = ir_float_reader(p, fusion->result);

    if (sum == NULL)
        return false;
    if (epilogue->low != -INFINITY || epilogue->high != INFINITY)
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
        || how.left.scale == 0 || how.right.scale == 0)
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
        && (fusion->layer != NULL ? fuse_integer_addition : fuse_float_addition)(p, fusion))
        fusion->residual = residual;
}

struct ir_view *ir_fusion_output(struct ir_planner *p, const struct ir_fusion *fusion,
    const struct ir_shape *shape, struct ir_order order, struct ir_step *step)
{
    struct ir_view *output = ir_new_view(p,
        fusion->epilogue.grid.scale != 0  ? IR_U8
            : fusion->epilogue.keeps_sums ? IR_I32
                                          : IR_F32,
        shape, order);

    step->output = output;
    if (fusion->residual != NULL) {
        step->inputs[2] = ir_in_order(p, ir_operand_for(p, fusion->layer, fusion->residual), order);
        if (step->inputs[2]->buffer != step->inputs[0]->buffer)
            ir_offer_in_place(step->inputs[2], output);
    }
    return output;
}

void ir_fusion_end(struct ir_planner *p, const struct ir_node *node, const struct ir_fusion *fusion,
    ir_summation *add)
{
    if (fusion->epilogue.keeps_sums)
        ir_add_wide_sum(p, node, *fusion, add);
    else
        ir_define_result(p, fusion->layer, fusion->result,
            add(p, node, fusion, ir_operand_for(p, fusion->layer, node->inputs[0])));
}
