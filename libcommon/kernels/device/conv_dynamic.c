/* Convolutions and dense layers on 8-bit codes whose zero point is found at run time. */
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_conv_dynamic(const struct irk_conv *layer, const void *input,
    const void *zero_point, void *output, void *scratch)
{
    struct irk_conv centred = *layer;

    centred.input.zero_point = irk_load_code(layer->input.type, zero_point, 0);
    irk_conv(&centred, input, output, scratch);
}
