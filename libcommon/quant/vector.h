/* What the quantizer's vectorized loops share. */
#ifndef IR_QUANT_VECTOR_H
#define IR_QUANT_VECTOR_H

#include "libcommon/base/vectorized.h"

/* The nearest whole number from `low` to `high`, ties to even. Bounds are below 2^22. */
static inline float ir_round_within(float value, float low, float high)
{
    const float shift = 0x1.8p23f;

    value = value > low ? value : low;
    value = value < high ? value : high;
    return (value + shift) - shift;
}

#endif
