/* Convolutions and dense layers on reals. Inputs, weights and outputs may each be stored as codes.
 */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/window.h"

IRK_KERNEL void irk_conv_float(const struct irk_conv *layer, const void *input, const void *weights,
    void *output, void *scratch)
{
    const struct irk_rescale *rescale = &layer->rescale;
    const float *bias = (const float *)layer->bias;
    int32_t positions = irk_volume(layer->window.output), point[IRK_AXES] = {0};
    struct irk_weights rows = layer->weights;
    float *patch = (float *)scratch;

    rows.data = weights;
    for (int32_t i = 0; i < layer->batches * layer->groups * positions; i++) {
        int32_t group = i / positions, channel = group % layer->groups * layer->outputs;
        int32_t at = irk_group_output(layer, group) + i % positions * layer->output_steps[1];

        irk_gather_patch(layer, input, group, point, NULL, patch);
        for (int32_t c = 0; c < layer->outputs; c++, channel++, at += layer->output_steps[0]) {
            float sum = irk_dot_reals(&rows, channel, patch) * rescale->factors[0];

            sum += bias != NULL ? bias[channel] : 0;
            irk_store(&rescale->output, output, at, irk_bound(sum, rescale->low, rescale->high));
        }
        irk_advance(point, layer->window.output);
    }
}
