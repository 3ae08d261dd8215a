/* Reading a 16-bit float: all that a self-test takes from the kernels. */
#ifndef IRK_HALF_H
#define IRK_HALF_H

#include <stdint.h>

/* They go on from `irk_type`. */
enum irk_extended_type { IRK_U32 = 8, IRK_U64, IRK_F16, IRK_BF16, IRK_F64 };

union irk_float_bits {
    uint32_t bits;
    float real;
};

static inline float irk_from_half(int32_t type, uint32_t half)
{
    union irk_float_bits x = {half << 16};

    if (type == IRK_BF16)
        return x.real;
    x.bits = (half & 0x7fff) << 13;
    if ((half & 0x7c00) == 0x7c00)
        x.bits |= 0x7f800000;
    else if ((half & 0x7c00) == 0)
        x.real = (float)(half & 0x3ff) * 0x1p-24f;
    else
        x.bits += UINT32_C(112) << 23;
    return half & 0x8000 ? -x.real : x.real;
}

#endif
