/* IEEE 754 float16. Arrays are converted with masks for branches, so that their loops vectorize. */
#include "libcommon/base/half.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Magnitudes as the bits of a float32. */
enum {
    BIAS_GAP = (127 - 15) << 23,
    SMALLEST_NORMAL = (127 - 14) << 23,
    ROUNDS_TO_INFINITY = 0x477ff000, /* 65520 */
    INFINITE = 0x7f800000,
    ONE_HALF = 0x3f000000,
};

static inline uint32_t bits_of(float real)
{
    uint32_t bits;

    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static inline float real_of(uint32_t bits)
{
    float real;

    memcpy(&real, &bits, sizeof real);
    return real;
}

static inline uint32_t pick(bool condition, uint32_t if_true, uint32_t if_false)
{
    return if_false ^ ((if_true ^ if_false) & -(uint32_t)condition);
}

static inline float widen(uint32_t half)
{
    int32_t magnitude = (int32_t)(half & 0x7fff);
    uint32_t shifted = (uint32_t)magnitude << 13;
    uint32_t bits = pick(magnitude >= 0x7c00, shifted | INFINITE, shifted + BIAS_GAP);

    bits = pick(magnitude < 0x400, bits_of((float)magnitude * 0x1p-24F), bits);
    return real_of(bits | (half & 0x8000) << 16);
}

static inline uint16_t narrow(float real)
{
    uint32_t magnitude = bits_of(real) & 0x7fffffff;
    uint32_t half = (magnitude - BIAS_GAP + 0xfff + (magnitude >> 13 & 1)) >> 13;

    /* Beside 0.5, a float32's last bit is worth a subnormal float16's, so the sum rounds it. */
    half = pick(magnitude < SMALLEST_NORMAL, bits_of(real_of(magnitude) + 0.5F) - ONE_HALF, half);
    half = pick(magnitude >= ROUNDS_TO_INFINITY, 0x7c00, half);
    half = pick(magnitude > INFINITE, 0x7e00, half);
    return (uint16_t)(half | (bits_of(real) >> 16 & 0x8000));
}

void ir_f16_widen(const uint16_t *from, float *to, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = widen(from[i]);
}

void ir_f16_narrow(const float *from, uint16_t *to, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = narrow(from[i]);
}

float ir_f16_to_f32(uint16_t bits)
{
    return widen(bits);
}

uint16_t ir_f16_from_real(double value)
{
    union {
        double real;
        uint64_t bits;
    } wide = {fabs(value)};
    uint16_t sign = signbit(value) ? 0x8000 : 0;

    if (isnan(value))
        return sign | 0x7e00;
    if (wide.real >= 65520)
        return sign | 0x7c00;
    if (wide.real < 0x1p-14)
        return sign | (uint16_t)lrint(wide.real * 0x1p24);
    /* Round the 42 dropped bits to even; a carry moves into the exponent by itself. */
    wide.bits += (UINT64_C(1) << 41) - 1 + (wide.bits >> 42 & 1);
    return sign | (uint16_t)((wide.bits >> 42) - ((1023 - 15) << 10));
}
