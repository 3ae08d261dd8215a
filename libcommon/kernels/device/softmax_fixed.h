/* The two functions that a Softmax with no float is made of. */
#ifndef IRK_SOFTMAX_FIXED_H
#define IRK_SOFTMAX_FIXED_H

#include "libcommon/kernels/device/fixed.h"
#include "libcommon/kernels/device/layers.h"

/* The exponential of a distance below the largest code: 31 fraction bits, or 15 from the curve. */
static inline int32_t irk_fixed_term(const struct irk_softmax_fixed *layer, int32_t distance)
{
    if (layer->exponentials != NULL)
        return layer->exponentials[distance];
    return irk_curve(layer->exponential_curve, irk_scale_twice(-distance, layer->scale) + 32767);
}

/* A term times the result, shifted right by `*shift`, is its share of the sum in output steps. */
static inline int32_t irk_fixed_inverse(
    const struct irk_softmax_fixed *layer, int32_t sum, int32_t *shift)
{
    int32_t zeros = irk_leading_zeros(sum), inverse;

    if (layer->exponentials == NULL) {
        *shift = 31 - zeros;
        return irk_curve(layer->reciprocal_curve,
            (int32_t)((((int64_t)sum << (zeros - 1)) + (1 << 13)) >> 14) - (3 << 15));
    }
    inverse = irk_reciprocal(sum, 12, shift);
    *shift += 31 - 8 * (int32_t)irk_size(layer->output.type);
    return inverse;
}

#endif
