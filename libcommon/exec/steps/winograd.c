/* Steps for the 3x3 convolutions that Winograd's method does with fewer multiplications. */
#include <stdlib.h>

#include "libcommon/exec/steps/steps.h"

/*
 * Costs are in vector multiplications. Transformed weights are up to four times as large, and are
 * streamed from memory for each sample, which is why small images stay direct.
 */
enum {
    LEAST_CHANNELS = 16,
    COST_OF_A_POINT = 12, /* for one vector, through a transform and the cache */
    BYTES_A_MULTIPLICATION = 4,
    SCRATCH_BYTES = 640 << 10,
};

/* A size of 1 is the direct method. Transformed codes need 16 bits. */
static enum ir_word word_for(
    const struct ir_planner *p, const struct ir_convolution *conv, int size)
{
    return size > 1 && conv->fusion.layer != NULL ? IR_WORD_HALVES : ir_word_for(p, &conv->fusion);
}

static double cost_of(const struct ir_planner *p, const struct ir_convolution *conv, int size)
{
    const int64_t *dims = conv->shape.dims;
    int64_t count = dims[0] * IR_CEIL_DIV(dims[2], size) * IR_CEIL_DIV(dims[3], size);
    double tiles = (double)count, points = (size + 2) * (size + 2), lanes = p->kernels->lanes;
    double inputs = (double)conv->input->shape.dims[1] / word_for(p, conv, size),
           outputs = (double)dims[1];
    double weights = points * inputs * outputs;
    double transforms =
        size > 1 ? tiles * points * (inputs + outputs) / lanes * COST_OF_A_POINT : 0;

    return IR_MAX(tiles * weights / lanes, 4 * weights / BYTES_A_MULTIPLICATION) + transforms;
}

/* The farthest from 0 that one channel's sum of products can lie, whatever the codes. */
static int64_t largest_sum(const struct ir_fusion *fusion, int64_t channel)
{
    const int8_t *weights = (const int8_t *)fusion->weights + channel * fusion->sum.depth;
    const int32_t *zero_points = fusion->sum.zero_points;
    int32_t zero = zero_points != NULL ? zero_points[channel] : 0;
    int32_t sum = 0, magnitudes = 0;

#pragma omp simd reduction(+ : sum, magnitudes)
    for (int64_t i = 0; i < fusion->sum.depth; i++) {
        sum += weights[i] - zero;
        magnitudes += abs(weights[i] - zero);
    }
    return 255 * ((magnitudes + llabs(sum)) / 2);
}

/*
 * Each sum comes out times 4, or for tiles of 4 times 64 and an odd number, and is exact if that
 * fits. Those tiles take only weights of a byte. Channels go in pairs.
 */
static bool is_exact(const struct ir_convolution *conv, int size)
{
    int64_t factor = size == 2 ? 4 : 64;

    if (conv->input->shape.dims[1] % 2 != 0 || conv->fusion.sum.depth > INT32_MAX / 255
        || (size == 4 && conv->fusion.sum.zero_points != NULL))
        return false;
    for (int64_t channel = 0; channel < conv->shape.dims[1]; channel++)
        if (factor * largest_sum(&conv->fusion, channel) > INT32_MAX)
            return false;
    return true;
}

static int best_size(const struct ir_planner *p, const struct ir_convolution *conv)
{
    const struct ir_window *window = &conv->window;
    int best = 1;

    if (window->axes != 2 || window->group != 1
        || IR_MIN(conv->input->shape.dims[1], conv->shape.dims[1]) < LEAST_CHANNELS)
        return best;
    for (int axis = 0; axis < 2; axis++)
        if (window->kernel[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1)
            return best;
    for (int size = 4; size >= 2; size -= 2)
        if (cost_of(p, conv, size) < (best == 1 ? 0.9 : 1.1) * cost_of(p, conv, best)
            && (conv->fusion.layer == NULL || is_exact(conv, size)))
            best = size;
    return best;
}

/* As many tiles as the second cache holds, or all that there are when the weights weigh more. */
static void block_tiles(const struct ir_planner *p, struct ir_winograd *layer)
{
    enum { LEAST = 24, MOST = 72 };
    const struct ir_panels *panels = &layer->panels;
    int64_t input_row = 4 * IR_ROUND_UP(panels->words, p->kernels->lanes);
    int64_t sum_row = 4 * panels->vectors * p->kernels->lanes;
    int64_t points = (layer->size + 2) * (layer->size + 2);
    int64_t fitting = SCRATCH_BYTES / (points * (input_row + sum_row)) / LEAST * LEAST;
    int64_t wanted = IR_MIN(IR_MAX(fitting, LEAST), MOST);

    layer->block_tiles = layer->tile_count <= MOST ? layer->tile_count : wanted;
    /* The extra line keeps the planes in different sets of the cache. */
    layer->input_plane_bytes = layer->block_tiles * input_row + IR_ALIGNMENT;
    layer->sum_plane_bytes = layer->block_tiles * sum_row + IR_ALIGNMENT;
}

struct ir_view *ir_add_winograd(struct ir_planner *p, const struct ir_convolution *conv)
{
    const struct ir_fusion *fusion = &conv->fusion;
    const int64_t *dims = conv->shape.dims;
    int size = best_size(p, conv), points = (size + 2) * (size + 2);
    bool in_float = conv->input->type == IR_F32;

    if (size == 1 || (in_float && p->options.confines_nan))
        return NULL;

    enum ir_word word = word_for(p, conv, size);
    struct ir_order order = ir_channels_last(4);
    struct ir_view *input = ir_in_order(p, conv->input, order);
    struct ir_winograd layer = {size, fusion->sum.zero_points,
        ir_panels_for(
            word, dims[1], input->shape.dims[1] / word, p->kernels->tile_vectors, p->kernels),
        dims[2], dims[3], IR_CEIL_DIV(dims[2], size), IR_CEIL_DIV(dims[3], size),
        .input_height = input->shape.dims[2], .input_width = input->shape.dims[3],
        .pad_top = conv->window.pad_begin[0], .pad_left = conv->window.pad_begin[1],
        .input_zero = fusion->input.zero,
        .bias = ir_by_channel(p, fusion->bias, fusion->bias != NULL, dims[1])};

    if (in_float)
        ir_guard_against_nan(p, input);
    layer.tile_count = dims[0] * layer.tiles_down * layer.tiles_across;
    layer.depth = ir_depth_for(p, &layer.panels, NULL);
    block_tiles(p, &layer);

    struct ir_step step = {p->kernels->winograd, .inputs = {input},
        .pieces = IR_CEIL_DIV(layer.tile_count, layer.block_tiles) * layer.panels.count,
        .cycles = (int64_t)cost_of(p, conv, size) / 2,
        .scratch_bytes =
            points * (layer.input_plane_bytes + layer.sum_plane_bytes) + 4 * layer.panels.words};
    struct ir_view *output = ir_fusion_output(p, fusion, &conv->shape, order);

    layer.epilogue = ir_epilogue_for(p, fusion, output, order, &step);
    step.parameters = IR_KEEP(p, layer);
    step.inputs[1] = ir_add_preparation(p, p->kernels->winograd_pack,
        (struct ir_work){step.parameters, .inputs = {fusion->weights}, .end = layer.panels.count},
        layer.panels.count * points * layer.panels.bytes);
    ir_add_step(p, step);
    return output;
}
