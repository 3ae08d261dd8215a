/* How the terms of a gate meet in an LSTM with no float, and how they are normalized. */
#ifndef IRK_LSTM_FIXED_H
#define IRK_LSTM_FIXED_H

#include "libcommon/kernels/device/fixed.h"
#include "libcommon/kernels/device/layers.h"

static inline int32_t irk_lstm_add(int32_t sum, int32_t term, struct irk_multiplier by)
{
    return irk_fit((int64_t)sum + irk_scale_twice(term, by), 15);
}

/* The mean, and the values once normalized, have 10 fraction bits. */
static inline void irk_lstm_normalize(
    const struct irk_lstm_gate *gate, int16_t *sums, int32_t count)
{
    int64_t total = 0, squares = 0, mean, variance;
    struct irk_multiplier inverse;

    for (int32_t i = 0; i < count; i++) {
        total += sums[i];
        squares += (int64_t)sums[i] * sums[i];
    }
    mean = total * 1024 / count;
    variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
    inverse = irk_inverse_root(variance < 1 ? gate->least_variance : (int32_t)variance);
    for (int32_t i = 0; i < count; i++) {
        int64_t y = irk_scale_twice(sums[i] * 1024 - (int32_t)mean, inverse);

        y = y * gate->norm[i] + gate->bias[i];
        y = (y + (y > 0 ? 512 : -512)) / 1024;
        sums[i] = (int16_t)irk_lstm_add(0, irk_saturate(y), gate->from_norm);
    }
}

#endif
