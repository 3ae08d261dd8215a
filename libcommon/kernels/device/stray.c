/* Whether any index is out of range. */
#include "libcommon/kernels/device/addressed.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_stray(const struct irk_stray *layer, const void *indices, void *verdict)
{
    uint8_t strays = 0;

    for (int32_t i = 0; i < layer->count; i++) {
        int64_t at = irk_load_integer(layer->index_type, indices, i);
        int32_t size = layer->sizes[i % layer->depth];

        strays |= at < -size || at >= size;
    }
    *(uint8_t *)verdict = strays;
}
