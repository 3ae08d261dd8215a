/* Convolutions and dense layers, as a call of irk_tiles for each range of their channels. */
#include <string.h>

#include "libcommon/kernels/device/window.h"
#include "libcommon/program/cortex/cortex.h"
#include "libcommon/program/products.h"

/* The sums of a pixel wait in the scratch, and a depthwise loop has code for each tap. */
enum { MOST_CHANNELS = 128, MOST_DEPTHWISE_CHANNELS = 256, MOST_TAPS = 100 };
/* Bytes of zero weights that are worth a call of their own to avoid. */
enum { WORTH_A_CALL = 512 };

struct filter_lowering {
    struct ir_lowering *l;
    const struct ir_layer *layer;
    struct ir_weighted_sum sum;
    struct ir_image_filter image;
    int32_t code_size, inputs; /* a window's channels */
    bool is_depthwise;
    struct ir_tensor_layout flattened; /* of a dense layer's input */
};

bool ir_is_int8(const struct ir_value *value)
{
    return ir_has_plain_grid(value) && value->quant->type == IR_I8;
}

bool ir_image_window(const struct ir_node *node, struct irk_window *window)
{
    struct ir_arena work = {0};
    bool ok = ir_input_shape(node, 0)->rank <= 4
        && ir_portable_window(&(struct ir_lowering){&work}, node, window);

    ir_arena_clear(&work);
    return ok && window->pad[1] >= 0 && window->pad[2] >= 0;
}

static bool is_depthwise(const struct ir_layer *layer)
{
    return layer->kind == IR_LAYER_DEPTHWISE
        && ir_input_shape(layer->head, 0)->dims[1] == layer->head->outputs[0]->shape.dims[1];
}

/* Padding is made in memory, so a window must not reach far outside the image. */
static bool pads_modestly(const struct irk_window *w)
{
    for (int axis = 1; axis < IRK_AXES; axis++)
        if ((int64_t)(w->output[axis] - 1) * w->stride[axis]
                + (int64_t)(w->kernel[axis] - 1) * w->dilation[axis] + w->pad[axis]
            > 2 * (int64_t)w->input[axis] + 16)
            return false;
    return true;
}

static bool describe(const struct ir_layer *layer, struct ir_image_filter *image)
{
    const struct ir_node *head = layer->head;
    const struct ir_shape *input = ir_input_shape(head, 0);
    struct ir_product_form form = ir_product_form(head);

    if (layer->kind == IR_LAYER_DENSE) {
        int32_t depth = (int32_t)input->dims[input->rank - 1];
        int32_t rows = (int32_t)(ir_shape_elements(input) / depth);

        *image = (struct ir_image_filter){
            {{1, 1, rows}, {1, 1, rows}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}}, 1, depth, depth};
        return !form.transposes[0];
    }
    *image = (struct ir_image_filter){.batches = (int32_t)input->dims[0],
        .inputs = (int32_t)input->dims[1],
        .window_inputs = (int32_t)(input->dims[1] / form.groups)};
    if (!ir_image_window(head, &image->window) || !pads_modestly(&image->window))
        return false;
    if (is_depthwise(layer))
        return irk_volume(image->window.kernel) > 1
            && irk_volume(image->window.kernel) <= MOST_TAPS;
    return form.groups == 1 || image->window_inputs >= 4;
}

static int weight_bits(const struct ir_layer *layer)
{
    return ir_type_info(ir_stored_type(layer->head->inputs[1]))->bits;
}

/* The loops keep their sums in a word. */
static bool has_narrow_sums(const struct ir_layer *layer)
{
    struct ir_arena work = {0};
    struct ir_weighted_sum sum = ir_weighted_sum_outline(&work, layer);
    bool fits = sum.zero_points == NULL;
    int64_t reach = 0;

    if (fits && sum.wide)
        sum = ir_weighted_sum_of(&work, layer);
    for (int32_t c = 0; fits && sum.wide && c < sum.channels; c++) {
        ir_folded_bias(&sum, c, &reach);
        fits = reach * (weight_bits(layer) == 4 ? 16 : 1) <= INT32_MAX;
    }
    ir_arena_clear(&work);
    return fits;
}

static bool suits_loops(const struct ir_layer *layer)
{
    enum { DEEPEST = 1 << 19 };
    const struct ir_node *head = layer->head;
    struct ir_image_filter image;

    return !ir_is_constant(head->inputs[0]) && ir_is_constant(head->inputs[1])
        && weight_bits(layer) <= 8 && ir_filter_of(layer).depth < DEEPEST && describe(layer, &image)
        && has_narrow_sums(layer);
}

bool ir_cortex_takes_filter(const struct ir_layer *layer)
{
    return layer->kind <= IR_LAYER_DENSE && ir_is_int8(layer->head->inputs[0])
        && suits_loops(layer);
}

bool ir_cortex_takes_wide_filter(const struct ir_layer *layer)
{
    return layer->kind <= IR_LAYER_DENSE && ir_has_centred_wide_grid(layer->head->inputs[0])
        && weight_bits(layer) == 8 && suits_loops(layer);
}

/* In the order in which the loop loads them. ONNX has a row as [input][tap]. */
static const int32_t *packed_weights(
    const struct filter_lowering *f, const struct irk_tiles *t, const bool *is_constant)
{
    const struct irk_packing *packing = &t->packing;
    int64_t taps = irk_volume(f->image.window.kernel), depth = f->sum.depth;
    int64_t count = (int64_t)IR_ROUND_UP(t->channels, packing->width) * packing->steps
        * packing->step * packing->bits / 32;
    int32_t run = t->windows.run / t->code_size;
    uint32_t *words = f->l->measuring ? NULL : IR_NEW(f->l->arena, uint32_t, count);

    for (int32_t c = 0; words != NULL && c < t->channels; c++)
        for (int64_t i = 0; !is_constant[c] && i < depth; i++) {
            int32_t at = (int32_t)ir_layout_place(f->flattened, i % taps * f->inputs + i / taps);
            int32_t bit = irk_packed_bit(packing, c, at / run * packing->run + at % run);
            uint32_t weight = (uint32_t)f->sum.weights[(t->first_output + c) * depth + i];

            words[bit / 32] |= (weight & ((1u << packing->bits) - 1)) << bit % 32;
        }
    return ir_array_operand(f->l, words, IR_I32, count).array;
}

static const int64_t *biases_of(const struct filter_lowering *f, int32_t first, int32_t count)
{
    int64_t *biases = IR_NEW(f->l->arena, int64_t, count), reach;

    for (int32_t c = 0; c < count; c++)
        biases[c] = ir_folded_bias(&f->sum, first + c, &reach);
    return ir_keep(f->l, biases, IR_I64, count);
}

static bool emit_channels(
    const struct filter_lowering *f, int32_t first_input, int32_t first, int32_t count)
{
    struct ir_lowering *l = f->l;
    const struct ir_core *core = f->layer->core;
    const struct irk_format *output = &f->sum.rescale.output;
    bool *is_constant = IR_NEW(l->arena, bool, count);
    struct ir_tile_plan plan = {{.first_input = first_input * f->code_size,
        .first_output = first,
        .channels = count,
        .output_step = (int32_t)f->sum.channels,
        .is_depthwise = f->is_depthwise,
        .code_size = f->code_size,
        .band.filler = f->sum.input.zero_point,
        .scaling = ir_scaling_of(l, (struct ir_channel_range){&f->sum, first, count},
            ir_has_helium(core) ? 8 : 1, is_constant),
        .output = *output}};
    struct irk_tiles *t = &plan.tiles;
    int64_t top = l->scratch_top;

    if (t->scaling.lanes == 0)
        memset(is_constant, 0, (size_t)count * sizeof *is_constant);
    plan.weight_bits = weight_bits(f->layer);
    plan.pairs_taps = f->is_depthwise
        && memchr(f->sum.weights + first * f->sum.depth, 0x80, (size_t)(count * f->sum.depth))
            == NULL;
    plan.rounds_below_zero =
        t->scaling.rounding == IRK_ROUND_TWICE && output->low < output->zero_point;
    ir_plan_tiles(l->arena, core, &f->image, &plan);
    t->packing.words = packed_weights(f, t, is_constant);
    t->gather = ir_keep_loop(l, plan.gather);
    t->multiply = ir_keep_loop(l, plan.multiply);
    t->finish = ir_keep_loop(l, plan.finish);
    if (t->band.outputs != 0) {
        t->band.copy = ir_keep_loop(l, ir_plan_copy(core, false, 0));
        t->band.fill = ir_keep_loop(l, ir_plan_copy(core, true, 0));
    }
    IR_EMIT(l, t->scaling.lanes != 0 ? "tiles" : "tiles_any",
        (&(struct irk_tiles_any){
            *t, t->scaling.lanes == 0 ? biases_of(f, first, count) : NULL, f->sum.rescale}),
        ir_operand_of(l, f->layer->head->inputs[0]), ir_result_of(l, f->layer),
        ir_borrow(l, plan.scratch_bytes));
    ir_set_instructions(l, plan.instructions);
    l->scratch_top = top;
    return t->scaling.lanes != 0;
}

/* Whether every range has a loop to finish it. */
static bool emit_group(
    const struct filter_lowering *f, int32_t first_input, int32_t first, int32_t count)
{
    int32_t most = f->is_depthwise ? MOST_DEPTHWISE_CHANNELS : MOST_CHANNELS;
    int32_t size = IR_ROUND_UP(IR_CEIL_DIV(count, IR_CEIL_DIV(count, most)), 8);
    bool is_one_pixel = f->image.batches * irk_volume(f->image.window.output) == 1, fast = true;
    int32_t tail = is_one_pixel && !f->is_depthwise && f->sum.depth * (4 - count % 4) > WORTH_A_CALL
        ? count % 4
        : 0;

    for (int32_t at = 0, length; at < count; at += length) {
        length = at < count - tail ? IR_MIN(size, count - tail - at) : tail;
        fast &= emit_channels(f, first_input + (f->is_depthwise ? at : 0), first + at, length);
    }
    return fast;
}

bool ir_cortex_lower_filter(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_value *input = layer->head->inputs[0];
    struct filter_lowering f = {
        l, layer, ir_weighted_sum_of(l->arena, layer), .is_depthwise = is_depthwise(layer)};
    struct ir_tensor_layout layout = ir_operand_of(l, input).layout;
    bool fast = true;

    describe(layer, &f.image);
    if (layer->kind == IR_LAYER_DENSE)
        f.flattened = layout;
    else
        f.image.is_row_major = layout.channels != ir_channels_last_layout(input).channels;

    int32_t groups = f.is_depthwise ? 1 : f.image.inputs / f.image.window_inputs;
    int32_t outputs = (int32_t)f.sum.channels / groups;

    f.inputs = f.image.window_inputs;
    f.code_size = (int32_t)irk_size(f.sum.input.type);
    f.image.inputs *= f.code_size;
    f.image.window_inputs *= f.code_size;
    for (int32_t group = 0; group < groups; group++)
        fast &= emit_group(&f, group * f.inputs, group * outputs, outputs);
    if (!fast)
        ir_kept_rescale(l, &f.sum);
    return true;
}
