/* Layer, instance, group and RMS normalization. */
#include <math.h>

#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_standardize(
    const struct irk_standardize *layer, const void *input, void *output)
{
    for (int32_t start = 0; start < layer->runs * layer->count; start += layer->count) {
        int32_t end = start + layer->count;
        float mean = 0, squares = 0, inverse;

        for (int32_t i = start; layer->statistics == IRK_MEAN_AND_VARIANCE && i < end; i++)
            mean += irk_load(&layer->input, input, i);
        mean /= (float)layer->count;
        for (int32_t i = start; layer->statistics != IRK_NO_STATISTICS && i < end; i++) {
            float x = irk_load(&layer->input, input, i) - mean;

            squares += x * x;
        }
        inverse = 1 / sqrtf(squares / (float)layer->count + layer->epsilon);
        for (int32_t i = start; i < end; i++) {
            int32_t item = i / layer->span % layer->period;
            float x = (irk_load(&layer->input, input, i) - mean) * inverse * layer->scale[item];

            irk_store(&layer->output, output, i, layer->bias != NULL ? x + layer->bias[item] : x);
        }
    }
}
