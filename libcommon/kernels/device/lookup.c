/* Any function of one 8-bit code, as a table. */
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_lookup(const struct irk_lookup *layer, const void *input, void *output)
{
    const uint8_t *codes = (const uint8_t *)input;
    int32_t count = layer->count;

    if (irk_size(layer->output_type) == 1)
        for (int32_t i = 0; i < count; i++)
            ((uint8_t *)output)[i] = ((const uint8_t *)layer->table)[codes[i]];
    else
        for (int32_t i = 0; i < count; i++)
            ((uint16_t *)output)[i] = ((const uint16_t *)layer->table)[codes[i]];
}
