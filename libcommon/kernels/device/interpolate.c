/* Functions of 16-bit codes, interpolated between stored points. */
#include "libcommon/kernels/device/fixed.h"
#include "libcommon/kernels/device/kernels.h"

/* Both come from half of one curve, since tanh(x) = 2 sigmoid(2x) - 1. */
static int32_t irk_s_curve(const struct irk_interpolate *layer, int32_t code)
{
    const uint16_t *points = (const uint16_t *)layer->points;
    int32_t x = (int32_t)(((int64_t)code * layer->multiplier + (INT64_C(1) << layer->shift >> 1))
        >> layer->shift);
    int32_t bits = layer->shape == IRK_TANH ? 8 : 9, size = x < 0 ? -x : x, at = size >> bits;
    int32_t height = (layer->shape == IRK_TANH ? 0xffff : 0xfffe) << bits;

    if (at < 255)
        height = (points[at] << bits) + (size - (at << bits)) * (points[at + 1] - points[at]);
    if (x < 0)
        height = (1 << (16 + bits)) - height - 1;
    return layer->shape == IRK_TANH ? (height - (1 << 23) + 128) >> 8 : (height + 512) >> 10;
}

IRK_KERNEL void irk_interpolate(
    const struct irk_interpolate *layer, const void *input, void *output)
{
    for (int32_t i = 0; i < layer->count; i++) {
        int32_t code = ((const int16_t *)input)[i];

        ((int16_t *)output)[i] =
            (int16_t)(layer->shape == IRK_CURVE ? irk_curve((const int16_t *)layer->points, code)
                                                : irk_s_curve(layer, code));
    }
}
