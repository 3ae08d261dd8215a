/* Steps for Conv, channels-last: as a product over a padded input, or depthwise. */
#include "libcommon/exec/steps/steps.h"

enum { FEW_PLANES = 12 };

static int64_t span_of(const struct ir_window *window, int axis, int64_t outputs)
{
    return (outputs - 1) * window->stride[axis] + ir_window_extent(window, axis);
}

bool ir_can_pad(const struct ir_window *window, const struct ir_shape *input)
{
    double elements = (double)input->dims[0] * (double)input->dims[1];

    for (int axis = 0; axis < window->axes; axis++) {
        if (window->pad_begin[axis] < 0 || window->stride[axis] > IR_MAX_VECTOR_ELEMENTS
            || window->dilation[axis] > IR_MAX_VECTOR_ELEMENTS)
            return false;
        elements *= (double)IR_MAX(span_of(window, axis, window->output[axis]),
            window->pad_begin[axis] + window->input[axis]);
    }
    return elements <= IR_MAX_VECTOR_ELEMENTS;
}

static struct ir_view *padded_input(struct ir_planner *p, const struct ir_window *window,
    struct ir_view *input, uint64_t element, struct ir_order order)
{
    struct ir_padding padding = {.element = element};

    for (int axis = 0; axis < window->axes; axis++) {
        int64_t covered = window->pad_begin[axis] + window->input[axis];

        padding.before[axis + 2] = window->pad_begin[axis];
        padding.after[axis + 2] = IR_MAX(span_of(window, axis, window->output[axis]) - covered, 0);
    }
    return ir_padded(p, input, &padding, order);
}

struct ir_slide ir_slide_of(const struct ir_window *window, int axis)
{
    axis -= 2 - window->axes;
    if (axis < 0)
        return (struct ir_slide){1, 1, 1, 1, 1};
    return (struct ir_slide){window->input[axis], window->output[axis], window->kernel[axis],
        window->stride[axis], window->dilation[axis], window->pad_begin[axis],
        window->pad_end[axis]};
}

static int64_t tap_count(const struct ir_window *window)
{
    int64_t taps = 1;

    for (int axis = 0; axis < window->axes; axis++)
        taps *= window->kernel[axis];
    return taps;
}

static bool is_depthwise(
    const struct ir_window *window, const struct ir_shape *input, const struct ir_shape *output)
{
    return window->group > 1 && window->group == output->dims[1] && window->group == input->dims[1]
        && window->axes <= 2 && ir_slide_of(window, 0).kernel <= IR_MAX_DEPTHWISE_ROWS;
}

static struct ir_view *packed_stacks(
    struct ir_planner *p, const struct ir_fusion *fusion, const struct ir_depthwise *layer)
{
    int64_t height = layer->y.kernel, width = layer->x.kernel, word = layer->word;
    int64_t words = IR_CEIL_DIV(height, word) * width;
    int32_t *offsets = IR_NEW(&p->temporary, int32_t, words * word);

    for (int64_t i = 0; i < words * word; i++) {
        int64_t y = i / word / width * word + i % word, x = i / word % width;

        offsets[i] = y < height ? (int32_t)(y * width + x) : -1;
    }
    return ir_packed_weights(p, fusion,
        (struct ir_packing){ir_panels_for(layer->word, layer->channels, words, 1, p->kernels),
            .column_stride = height * width, .depth_offsets = offsets},
        false);
}

static struct ir_view *add_depthwise(struct ir_planner *p, const struct ir_convolution *conv)
{
    const struct ir_fusion *fusion = &conv->fusion;
    struct ir_order order = ir_channels_last(conv->shape.rank);
    struct ir_depthwise layer = {ir_slide_of(&conv->window, 0), ir_slide_of(&conv->window, 1),
        conv->shape.dims[1], ir_word_for(p, fusion), fusion->input.zero};
    int64_t sums = IR_DEPTHWISE_STRETCH * IR_ROUND_UP(layer.channels, p->kernels->lanes);
    struct ir_step step = {p->kernels->depthwise,
        .inputs = {ir_in_order(p, conv->input, order), packed_stacks(p, fusion, &layer)},
        .pieces = conv->shape.dims[0] * layer.y.output,
        .cycles = ir_shape_elements(&conv->shape) * tap_count(&conv->window) / p->kernels->lanes,
        .scratch_bytes = 4 * (sums + layer.x.input * layer.channels)};
    struct ir_view *output = ir_fusion_output(p, fusion, &conv->shape, order);

    layer.epilogue = ir_epilogue_for(p, fusion, output, order, &step);
    step.parameters = IR_KEEP(p, layer);
    ir_add_step(p, step);
    return output;
}

/*
 * How a window lies in the padded input: as runs of `taps` neighbouring pixels. A whole row of the
 * window is one run where it can be, which keeps a first layer of three channels at full speed.
 */
struct patch {
    int64_t channels, taps, run_count, run_words;
    struct ir_loop words; /* in the input */
};

static struct patch patch_of(
    const struct ir_window *window, const struct ir_view *input, enum ir_word word)
{
    int last = window->axes - 1;
    bool is_planar = input->strides[1] != 1 && word == IR_WORD_REAL;
    bool joins = window->group == 1 && window->dilation[last] == 1 && !is_planar;
    struct patch patch = {input->shape.dims[1] / window->group, joins ? window->kernel[last] : 1};

    for (int axis = 0; axis < window->axes - joins; axis++)
        ir_loop_nest(&patch.words,
            (struct ir_loop_axis){window->kernel[axis],
                {input->strides[axis + 2] * window->dilation[axis] * (4 / word)}});
    patch.run_count = ir_loop_count(&patch.words);
    patch.run_words = IR_CEIL_DIV(patch.taps * patch.channels, word);
    ir_loop_nest(&patch.words,
        (struct ir_loop_axis){patch.run_words, {is_planar ? 4 * input->strides[1] : 4}});
    return patch;
}

static struct ir_packing packing_of(struct ir_planner *p, const struct ir_convolution *conv,
    const struct patch *patch, enum ir_word word)
{
    int64_t taps = patch->taps * patch->run_count, length = patch->run_words * word;
    int64_t columns = conv->shape.dims[1] / conv->window.group;
    int32_t *offsets = IR_NEW(&p->temporary, int32_t, patch->run_count * length);
    struct ir_packing packing = {ir_panels_for(word, columns, patch->run_count * patch->run_words,
                                     p->kernels->tile_vectors, p->kernels),
        .column_stride = taps * patch->channels, .depth_offsets = offsets,
        .readable = taps == 1 ? patch->channels : 0};

    for (int64_t run = 0; run < patch->run_count; run++) {
        for (int64_t i = 0; i < length; i++) {
            int64_t tap = i / patch->channels, channel = i % patch->channels;

            *offsets++ =
                tap < patch->taps ? (int32_t)(channel * taps + run * patch->taps + tap) : -1;
        }
    }
    ir_loop_nest(&packing.matrices,
        (struct ir_loop_axis){conv->window.group,
            {columns * packing.column_stride * (word == IR_WORD_REAL ? 4 : 1), columns}});
    return packing;
}

/*
 * A window of one pixel reads any view whose channels are dense, such as half of a Split. A few
 * planes of floats, as an image has, are read as planes.
 */
static struct ir_view *staged_input(
    struct ir_planner *p, const struct ir_convolution *conv, enum ir_word word)
{
    const struct ir_window *window = &conv->window;
    struct ir_view *input = conv->input;
    int32_t zero = conv->fusion.input.zero;
    bool in_reach = tap_count(window) == 1;

    if (word == IR_WORD_HALVES) {
        input = ir_widened(p, input, zero);
        zero = 0;
    }
    for (int axis = 0; axis < window->axes; axis++)
        in_reach &= window->pad_begin[axis] == 0
            && span_of(window, axis, window->output[axis]) <= window->input[axis];
    if (in_reach && input->strides[1] == 1)
        return input;

    bool stays_planar = word == IR_WORD_REAL && window->group == 1
        && input->shape.dims[1] <= FEW_PLANES && ir_view_is_dense(input, ir_row_major());

    return padded_input(p, window, input, (uint64_t)zero,
        stays_planar ? ir_row_major() : ir_channels_last(input->shape.rank));
}

static struct ir_view *add_direct(struct ir_planner *p, const struct ir_convolution *conv)
{
    const struct ir_window *window = &conv->window;
    const struct ir_fusion *fusion = &conv->fusion;
    enum ir_word word = ir_word_for(p, fusion);
    struct ir_view *input = staged_input(p, conv, word);
    struct patch patch = patch_of(window, input, word);
    struct ir_packing packing = packing_of(p, conv, &patch, word);
    const struct ir_panels *panels = &packing.panels;
    struct ir_step step = {
        .inputs = {input, ir_packed_weights(p, fusion, packing, word == IR_WORD_HALVES)}};
    struct ir_order order = ir_channels_last(conv->shape.rank);
    struct ir_view *output = ir_fusion_output(p, fusion, &conv->shape, order);
    struct ir_product product = {*panels, .groups = window->group,
        .depth = ir_depth_for(p, panels, &patch.words),
        .epilogue = ir_epilogue_for(p, fusion, output, order, &step)};
    int64_t size = 4 / word;

    ir_loop_nest(&product.matrices,
        (struct ir_loop_axis){window->group,
            {panels->columns * (int64_t)ir_type_size(output->type), patch.channels * size,
                panels->count * panels->bytes}});
    ir_loop_nest(
        &product.rows, (struct ir_loop_axis){conv->shape.dims[0], {input->strides[0] * size}});
    for (int axis = 0; axis < window->axes; axis++)
        ir_loop_nest(&product.rows,
            (struct ir_loop_axis){
                window->output[axis], {input->strides[axis + 2] * window->stride[axis] * size}});
    ir_add_product_step(p, fusion, product, step);
    return output;
}

struct ir_view *ir_add_convolution(struct ir_planner *p, const struct ir_convolution *conv)
{
    if (is_depthwise(&conv->window, &conv->input->shape, &conv->shape))
        return add_depthwise(p, conv);

    struct ir_view *output = ir_add_winograd(p, conv);

    return output != NULL ? output : add_direct(p, conv);
}

struct ir_view *ir_sum_windows(struct ir_planner *p, const struct ir_node *node,
    const struct ir_fusion *fusion, struct ir_view *input)
{
    struct ir_convolution conv = {
        .input = input, .shape = node->outputs[0]->shape, .fusion = *fusion};

    ir_window_of(node, &conv.window);
    return ir_add_convolution(p, &conv);
}

bool ir_plan_conv(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_shape *input = &node->inputs[0]->shape, *output = &node->outputs[0]->shape;
    struct ir_window window;
    struct ir_fusion fusion;

    if (!ir_is_constant(node->inputs[1]) || !ir_window_of(node, &window)
        || !ir_can_pad(&window, input)
        || !ir_fusion_begin(p, node, layer, output->dims[1], &fusion))
        return false;
    ir_fuse_activation(p, &fusion);
    ir_fuse_residual(p, &fusion);
    ir_fusion_end(p, node, &fusion, ir_sum_windows);
    return true;
}
