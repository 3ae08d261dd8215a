/*
 * Steps for ConvTranspose. The outputs that lie at one phase of the stride are an ordinary
 * convolution, so all phases are computed as channels of one, and then interleaved.
 */
#include <string.h>

#include "libcommon/exec/steps/steps.h"

/*
 * The window of that convolution. It begins where the transposed one's padding does. Along a
 * strided axis, the gaps of a dilation become weights of 0.
 */
static struct ir_window phase_window(const struct ir_window *transposed)
{
    struct ir_window window = *transposed;

    for (int axis = 0; axis < window.axes; axis++) {
        int64_t stride = transposed->stride[axis];

        if (stride > 1) {
            window.kernel[axis] = IR_CEIL_DIV(ir_window_extent(transposed, axis), stride);
            window.dilation[axis] = 1;
        }
        window.output[axis] = IR_CEIL_DIV(window.output[axis] + window.pad_begin[axis], stride);
        window.pad_begin[axis] = ir_window_extent(&window, axis) - 1;
        window.stride[axis] = 1;
    }
    return window;
}

/* The channels of the convolution: by group, then by phase, then by output of the group. */
struct phasing {
    int64_t groups, phases, outputs;
};

static int64_t output_at(struct phasing phasing, int64_t channel)
{
    return channel / (phasing.phases * phasing.outputs) * phasing.outputs
        + channel % phasing.outputs;
}

/* An array with a 4-byte item an output, for each of those channels. NULL stays NULL. */
static const void *for_each_phase(struct ir_planner *p, const void *items, struct phasing phasing)
{
    int64_t channels = phasing.groups * phasing.phases * phasing.outputs;
    int32_t *copies = items != NULL ? ir_by_channel(p, NULL, false, channels) : NULL;

    for (int64_t channel = 0; items != NULL && channel < channels; channel++)
        memcpy(copies + channel, (const int32_t *)items + output_at(phasing, channel), 4);
    return copies;
}

static void repeat_channels(struct ir_planner *p, struct ir_fusion *fusion, struct phasing phasing)
{
    struct ir_epilogue *epilogue = &fusion->epilogue;

    fusion->bias = for_each_phase(p, fusion->bias, phasing);
    fusion->sum.zero_points = for_each_phase(p, fusion->sum.zero_points, phasing);
    epilogue->factors = for_each_phase(p, epilogue->factors, phasing);
    epilogue->offsets = for_each_phase(p, epilogue->offsets, phasing);
    epilogue->multipliers = for_each_phase(p, epilogue->multipliers, phasing);
    epilogue->shifts = for_each_phase(p, epilogue->shifts, phasing);
}

/* The tap of the transposed window that this one of a phase stands for; -1 for none. */
static int64_t tap_behind(
    struct ir_slide transposed, struct ir_slide plain, int64_t phase, int64_t tap)
{
    int64_t distance = (plain.kernel - 1 - tap) * plain.dilation * transposed.stride + phase;

    return distance % transposed.dilation == 0 && distance / transposed.dilation < transposed.kernel
        ? distance / transposed.dilation
        : -1;
}

/*
 * To [channel][input][y][x]. Floats come as [group][input][output][y][x], and codes as
 * [group][output][input][y][x].
 */
static void split_by_phase(
    struct ir_planner *p, const struct ir_window *transposed, struct ir_convolution *conv)
{
    const struct ir_slide y = ir_slide_of(transposed, 0), x = ir_slide_of(transposed, 1);
    const struct ir_slide down = ir_slide_of(&conv->window, 0),
                          across = ir_slide_of(&conv->window, 1);
    const int64_t inputs = conv->input->shape.dims[1] / transposed->group,
                  channels = conv->shape.dims[1];
    const int64_t taps = down.kernel * across.kernel, size = conv->fusion.layer != NULL ? 1 : 4;
    const struct phasing phasing = {transposed->group, y.stride * x.stride,
        channels / (transposed->group * y.stride * x.stride)};
    const int64_t step = y.kernel * x.kernel * (size == 1 ? 1 : phasing.outputs);
    char *split = ir_arena_alloc(&p->temporary, (size_t)(channels * inputs * taps), (size_t)size);

    repeat_channels(p, &conv->fusion, phasing);
    for (int64_t channel = 0; channel < channels; channel++) {
        int64_t phase = channel / phasing.outputs % phasing.phases,
                output = output_at(phasing, channel);
        int64_t within = size == 1 ? 0 : output % phasing.outputs;
        const char *from = (const char *)conv->fusion.weights
            + ((output - within) * inputs + within) * y.kernel * x.kernel * size;
        char *to = split + channel * inputs * taps * size;

        if (conv->fusion.sum.zero_points != NULL)
            memset(to, conv->fusion.sum.zero_points[channel], (size_t)(inputs * taps));
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t row = tap_behind(y, down, phase / x.stride, tap / across.kernel);
            int64_t column = tap_behind(x, across, phase % x.stride, tap % across.kernel);

            for (int64_t input = 0; row >= 0 && column >= 0 && input < inputs; input++)
                memcpy(to + (input * taps + tap) * size,
                    from + (input * step + row * x.kernel + column) * size, (size_t)size);
        }
    }
    conv->fusion.weights = split;
    conv->fusion.sum.depth = inputs * taps;
}

static struct ir_view *interleave(struct ir_planner *p, const struct ir_window *transposed,
    struct ir_view *phases, struct ir_shape shape)
{
    struct ir_slide y = ir_slide_of(transposed, 0), x = ir_slide_of(transposed, 1);
    const int64_t *dims = phases->shape.dims, groups = transposed->group;
    int64_t height = transposed->axes == 2 ? dims[2] : 1, width = dims[phases->shape.rank - 1];
    struct ir_view *split = ir_reshaped(p, phases,
        &IR_SHAPE(dims[0], groups, y.stride, x.stride, shape.dims[1] / groups, height, width));

    for (int axis = 0; axis < transposed->axes; axis++)
        shape.dims[axis + 2] = dims[axis + 2] * transposed->stride[axis];
    split = ir_keep_view(p, ir_view_transposed(split, (int[]){0, 1, 4, 5, 2, 6, 3}));

    struct ir_view *whole = ir_reshaped(p, split, &shape);

    for (int axis = 0; axis < transposed->axes; axis++)
        ir_view_narrow(whole, axis + 2, transposed->pad_begin[axis], transposed->output[axis], 1);
    return whole;
}

static struct ir_view *convolve_by_phase(struct ir_planner *p, const struct ir_node *node,
    const struct ir_fusion *fusion, struct ir_view *input)
{
    const struct ir_shape *shape = &node->outputs[0]->shape;
    struct ir_convolution conv = {.input = input, .shape = *shape, .fusion = *fusion};
    struct ir_window window;

    ir_window_of(node, &window);
    conv.window = phase_window(&window);
    for (int axis = 0; axis < window.axes; axis++) {
        conv.shape.dims[1] *= window.stride[axis];
        conv.shape.dims[axis + 2] = conv.window.output[axis];
    }
    split_by_phase(p, &window, &conv);

    struct ir_view *whole = interleave(p, &window, ir_add_convolution(p, &conv), *shape);

    return fusion->epilogue.keeps_sums ? ir_in_order(p, whole, ir_channels_last(shape->rank))
                                       : whole;
}

/* Weights of 0 may be added, but not so many that they are all the work. */
static bool has_few_gaps(const struct ir_window *window)
{
    enum { MOST_GROWTH = 16 };
    double growth = 1;

    for (int axis = 0; axis < window->axes; axis++)
        if (window->stride[axis] > 1)
            growth *= ((double)window->dilation[axis] * (double)(window->kernel[axis] - 1)
                          + (double)window->stride[axis])
                / (double)window->kernel[axis];
    return growth <= MOST_GROWTH;
}

static bool has_zero_taps(const struct ir_window *window)
{
    for (int axis = 0; axis < window->axes; axis++)
        if (window->stride[axis] > 1
            && (window->dilation[axis] > 1 || window->kernel[axis] % window->stride[axis] != 0))
            return true;
    return false;
}

bool ir_plan_conv_transpose(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    struct ir_window window;
    struct ir_fusion fusion;

    if (!ir_is_constant(node->inputs[1]) || !ir_window_of(node, &window) || window.axes > 2
        || window.pad_begin[0] < 0 || window.pad_begin[window.axes - 1] < 0
        || !has_few_gaps(&window))
        return false;

    struct ir_window plain = phase_window(&window);
    bool spreads_nan = layer == NULL && has_zero_taps(&window);

    if (!ir_can_pad(&plain, &node->inputs[0]->shape) || (spreads_nan && p->options.confines_nan)
        || !ir_fusion_begin(p, node, layer, node->outputs[0]->shape.dims[1], &fusion))
        return false;
    if (spreads_nan)
        ir_guard_against_nan(p, ir_reals(p, node->inputs[0]));
    ir_fuse_activation(p, &fusion);
    ir_fusion_end(p, node, &fusion, convolve_by_phase);
    return true;
}
