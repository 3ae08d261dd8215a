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
    BYTES_A_MULTIPLICATION = 2,
    SCRATCH_BYTES = 640 << 10,
};

/* A size of 1 is the direct method. */
static double cost_of(const struct ir_planner *p, const struct ir_convolution *conv, int size)
{
    const int64_t *dims = conv->shape.dims;
    int64_t count = dims[0] * IR_CEIL_DIV(dims[2], size) * IR_CEIL_DIV(dims[3], size);
    double tiles = (double)count, points = (size + 2) * (size + 2), lanes = p->kernels->lanes;
    double inputs = (double)conv->input->shape.dims[1] / ir_word_for(p, &conv->fusion),
           outputs = (double)dims[1];
    double weights = points * inputs * outputs;
    double transforms =
        size > 1 ? tiles * points * (inputs + outputs) / lanes * COST_OF_A_POINT : 0;

    return IR_MAX(tiles * weights / lanes, 4 * weights / BYTES_A_MULTIPLICATION) + transforms;
}

/* In integers the method is exact if four times any sum fits. Channels go in pairs. */
static bool suits_integers(const struct ir_planner *p, const struct ir_convolution *conv)
{
    const struct ir_weighted_sum *sum = &conv->fusion.sum;
    int64_t bias = 0;

    for (int64_t c = 0; sum->bias != NULL && c < sum->channels; c++)
        bias = IR_MAX(bias, llabs(sum->bias[c]));
    return ir_word_for(p, &conv->fusion) == IR_WORD_HALVES && conv->input->shape.dims[1] % 2 == 0
        && 4 * (bias + sum->depth * 255 * 255) <= INT32_MAX;
}

static int best_size(const struct ir_planner *p, const struct ir_convolution *conv)
{
    const struct ir_window *window = &conv->window;
    bool integer = conv->fusion.layer != NULL;
    int best = 1;

    if ((integer && !suits_integers(p, conv)) || window->axes != 2 || window->group != 1
        || IR_MIN(conv->input->shape.dims[1], conv->shape.dims[1]) < LEAST_CHANNELS)
        return best;
    /* The kernel takes the padded input to end with the last tile; a cropped one goes further. */
    for (int axis = 0; axis < 2; axis++)
        if (window->kernel[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1
            || window->pad_begin[axis] + window->input[axis] > window->output[axis] + 2)
            return best;
    for (int size = 2; size <= (integer ? 2 : 4); size += 2)
        if (cost_of(p, conv, size) < 0.9 * cost_of(p, conv, best))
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

    if (size == 1)
        return NULL;

    enum ir_word word = ir_word_for(p, fusion);
    struct ir_view *input =
        word == IR_WORD_REAL ? conv->input : ir_widened(p, conv->input, fusion->input.zero);
    struct ir_winograd layer = {size, fusion->sum.zero_points,
        ir_panels_for(
            word, dims[1], input->shape.dims[1] / word, p->kernels->tile_vectors, p->kernels),
        dims[2], dims[3], IR_CEIL_DIV(dims[2], size), IR_CEIL_DIV(dims[3], size),
        .epilogue = fusion->epilogue};
    int64_t covered[] = {layer.tiles_down * size, layer.tiles_across * size};

    layer.tile_count = dims[0] * layer.tiles_down * layer.tiles_across;
    layer.depth = ir_depth_for(p, &layer.panels, (int64_t[]){0}, 1);
    block_tiles(p, &layer);

    struct ir_step step = {p->kernels->winograd, .parameters = IR_KEEP(p, layer),
        .inputs = {ir_padded_input(p, &conv->window, input, covered, 0)},
        .pieces = IR_CEIL_DIV(layer.tile_count, layer.block_tiles) * layer.panels.count,
        .cycles = (int64_t)cost_of(p, conv, size) / 2,
        .scratch_bytes = points * (layer.input_plane_bytes + layer.sum_plane_bytes)};
    struct ir_work packing = {
        step.parameters, .inputs = {fusion->weights, fusion->bias}, .end = layer.panels.count};
    struct ir_view *output = ir_fusion_output(p, fusion, &conv->shape, ir_channels_last(4), &step);

    step.inputs[1] = ir_add_preparation(
        p, p->kernels->winograd_pack, packing, layer.panels.count * points * layer.panels.bytes);
    ir_add_step(p, step);
    return output;
}
