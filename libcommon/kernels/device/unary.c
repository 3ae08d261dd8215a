/* A function of each element, on reals. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_unary(const struct irk_unary *layer, const void *input, void *output)
{
    for (int32_t i = 0; i < layer->count; i++)
        irk_store(&layer->output, output, i,
            layer->function(irk_load(&layer->input, input, i), layer->alpha, layer->beta));
}
