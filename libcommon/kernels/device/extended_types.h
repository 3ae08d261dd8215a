/*
 * uint32, uint64, 16- and 64-bit floats, and casts of reals to int64. ir2c leaves this file out of
 * a model that has none of them.
 */
#ifndef IRK_EXTENDED_TYPES_H
#define IRK_EXTENDED_TYPES_H

#include <stddef.h>
#include <stdint.h>

#include "libcommon/kernels/device/half.h"

static inline size_t irk_extended_size(int32_t type)
{
    return type == IRK_U32 ? 4 : type == IRK_U64 || type == IRK_F64 ? 8 : 2;
}

/* An integer's value, and a float's bits. */
static inline int64_t irk_load_bits(int32_t type, const void *data, ptrdiff_t index)
{
    if (irk_extended_size(type) == 2)
        return ((const uint16_t *)data)[index];
    return type == IRK_U32 ? (int64_t)((const uint32_t *)data)[index]
                           : ((const int64_t *)data)[index];
}

static inline void irk_store_bits(int32_t type, void *data, ptrdiff_t index, int64_t bits)
{
    if (irk_extended_size(type) == 2)
        ((uint16_t *)data)[index] = (uint16_t)bits;
    else if (type == IRK_U32)
        ((uint32_t *)data)[index] = (uint32_t)bits;
    else
        ((int64_t *)data)[index] = bits;
}

/* Ties go to even. */
static inline uint32_t irk_to_half(int32_t type, float real)
{
    union irk_float_bits x;
    uint32_t sign;

    x.real = real;
    sign = x.bits >> 16 & 0x8000;
    x.bits &= 0x7fffffff;
    if (x.bits > 0x7f800000)
        return sign | 0x7fc0;
    if (type == IRK_BF16)
        return sign | (x.bits + 0x7fff + (x.bits >> 16 & 1)) >> 16;
    if (x.real >= 65520)
        return sign | 0x7c00;
    if (x.real >= 0x1p-14f)
        return sign | (x.bits - (UINT32_C(112) << 23) + 0xfff + (x.bits >> 13 & 1)) >> 13;
    x.real += 0.5f; /* whose last bit is worth a subnormal's */
    return sign | (x.bits & 0x7ff);
}

static inline int64_t irk_truncate(double value)
{
    if (value >= 0x1p63)
        return INT64_MAX;
    return value > -0x1p63 ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

static inline float irk_load_extended(int32_t type, const void *data, ptrdiff_t index)
{
    if (type == IRK_F64)
        return (float)((const double *)data)[index];
    if (type <= IRK_U64)
        return (float)(uint64_t)irk_load_bits(type, data, index);
    return irk_from_half(type, ((const uint16_t *)data)[index]);
}

/* Integers are truncated and saturate, and NaN becomes 0. */
static inline void irk_store_extended(int32_t type, void *data, ptrdiff_t index, float value)
{
    if (type == IRK_F64)
        ((double *)data)[index] = value;
    else if (type > IRK_U64)
        irk_store_bits(type, data, index, irk_to_half(type, value));
    else if (value >= (type == IRK_U32 ? 0x1p32f : 0x1p64f))
        irk_store_bits(type, data, index, -1);
    else
        irk_store_bits(type, data, index, value > 0 ? (int64_t)(uint64_t)value : 0);
}

#endif
