/* What NEON has with or without its dot product. */
#include <arm_neon.h>

#define LANES 4
#define TILE_VECTORS 4
#define TILE_ROWS(vectors) ((vectors) == 4 ? 6 : 8)

#include "libcommon/kernels/host/templates/vector.inc"

INLINE reals fused(reals a, reals b, reals c)
{
    return vfmaq_f32(c, a, b);
}

INLINE reals larger(reals a, reals b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

INLINE reals smaller(reals a, reals b)
{
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

INLINE reals square_root(reals a)
{
    return vsqrtq_f32(a);
}

INLINE words nearest(reals a)
{
    return vcvtnq_s32_f32(a);
}

INLINE words high_product(words a, words multipliers)
{
    return vqrdmulhq_s32(a, multipliers);
}

INLINE words dot_halves(words sums, words a, words b)
{
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));

    return vaddq_s32(sums, vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b)));
}

INLINE words load_codes(const void *from)
{
    uint32_t codes;

    memcpy(&codes, from, sizeof codes);
    return (words)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(codes))));
}

INLINE halves load_codes_as_halves(const void *from)
{
    return vmovl_u8(vld1_u8(from));
}

INLINE words gather_unaligned(const void *base, words offsets)
{
    return gather_by_lanes(base, offsets);
}

INLINE void store_codes(void *to, words codes, int64_t count)
{
    int16x4_t narrowed = vmovn_s32(codes);
    int8x8_t bytes = vmovn_s16(vcombine_s16(narrowed, narrowed));

    store_first(to, &bytes, count, 1);
}

INLINE void store_words(void *to, words values, int64_t count)
{
    store_first(to, &values, count, 4);
}

INLINE words nearest_bytes(struct ir_grid grid, const reals steps[4])
{
    return nearest_bytes_by_parts(grid, steps);
}

INLINE void transpose(words square[LANES])
{
    transpose_by_lanes(square);
}

INLINE words look_up_bytes(const uint8_t *table, words indices)
{
    uint8x16_t entries = vdupq_n_u8(0);

    UNROLLED for (int first = 0; first < 256; first += 64) entries = vqtbx4q_u8(
        entries, vld1q_u8_x4(table + first), vsubq_u8((uint8x16_t)indices, vdupq_n_u8(first)));
    return (words)entries;
}
