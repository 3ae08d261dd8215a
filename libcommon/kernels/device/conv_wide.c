/* Convolutions and dense layers whose sums may need 64 bits. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/window.h"

static int64_t irk_wide_sum(const struct irk_conv *layer, const struct irk_weights *weights,
    int32_t channel, const int32_t *patch)
{
    int32_t zero = irk_weight_zero(weights, channel), first = channel * weights->depth;
    int64_t sum = layer->bias != NULL ? ((const int64_t *)layer->bias)[channel] : 0;

    for (int32_t i = 0; i < weights->depth; i++)
        sum += (int64_t)patch[i] * (irk_weight_code(weights, first + i) - zero);
    return sum;
}

IRK_KERNEL void irk_conv_wide(const struct irk_conv *layer, const void *input, const void *weights,
    void *output, void *scratch)
{
    int32_t positions = irk_volume(layer->window.output), point[IRK_AXES] = {0};
    int32_t *patch = (int32_t *)scratch;
    struct irk_weights rows = layer->weights;

    rows.data = weights;
    for (int32_t i = 0; i < layer->batches * layer->groups * positions; i++) {
        int32_t group = i / positions, channel = group % layer->groups * layer->outputs;
        int32_t at = irk_group_output(layer, group) + i % positions * layer->output_steps[1];

        irk_gather_patch(layer, input, group, point, patch, NULL);
        for (int32_t c = 0; c < layer->outputs; c++, channel++, at += layer->output_steps[0])
            irk_finish_wide(
                &layer->rescale, channel, irk_wide_sum(layer, &rows, channel, patch), output, at);
        irk_advance(point, layer->window.output);
    }
}
