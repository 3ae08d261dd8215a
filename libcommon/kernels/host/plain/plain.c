/* The kernels in plain C, for any machine. */
#define LANES 4
#define TILE_VECTORS 2
#define TILE_ROWS(vectors) 4
#define MULTIPLIES_BYTES true
#define BYTE_OFFSET 0
#define FUSES false
#define WIDEST_UNROLLED_WINDOW 3
#define KERNELS ir_plain_kernels
#define NAME "plain"

#include "libcommon/kernels/host/templates/vector.inc"

INLINE reals fused(reals a, reals b, reals c)
{
    return a * b + c;
}

INLINE reals larger(reals a, reals b)
{
    return choose(a > b, a, b);
}

INLINE reals smaller(reals a, reals b)
{
    return choose(a < b, a, b);
}

INLINE reals square_root(reals a)
{
    return (reals){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}

/* At this size a float has no bits left for a fraction. */
INLINE words nearest(reals a)
{
    return (words)((bits)(a + 0x1.8p23f) - (bits)splat(0x1.8p23f));
}

INLINE words high_product(words a, words multipliers)
{
    UNROLLED for (int lane = 0; lane < LANES; lane++) a[lane] =
        (int32_t)(((int64_t)a[lane] * multipliers[lane] + (1 << 30)) >> 31);
    return a;
}

/* Field `index` of `width` bits, with its sign. */
INLINE bits field(words values, int index, int width)
{
    return (bits)((words)((bits)values << (32 - width * (index + 1))) >> (32 - width));
}

INLINE words dot_halves(words sums, words a, words b)
{
    return (
        words)((bits)sums + field(a, 0, 16) * field(b, 0, 16) + field(a, 1, 16) * field(b, 1, 16));
}

INLINE words dot_bytes(words sums, words a, words b)
{
    UNROLLED for (int i = 0; i < 4; i++) sums =
        (words)((bits)sums + (field(a, i, 8) & 255) * field(b, i, 8));
    return sums;
}

INLINE words load_codes(const void *from)
{
    const uint8_t *codes = from;

    return (words){codes[0], codes[1], codes[2], codes[3]};
}

INLINE halves load_codes_as_halves(const void *from)
{
    const uint8_t *codes = from;

    return (halves){codes[0], codes[1], codes[2], codes[3], codes[4], codes[5], codes[6], codes[7]};
}

INLINE words gather_unaligned(const void *base, words offsets)
{
    return gather_by_lanes(base, offsets);
}

INLINE void store_codes(void *to, words codes, int64_t count)
{
    for (int lane = 0; lane < count; lane++)
        ((uint8_t *)to)[lane] = (uint8_t)codes[lane];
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
    uint8_t *bytes = (uint8_t *)&indices;

    for (int i = 0; i < VECTOR_BYTES; i++)
        bytes[i] = table[bytes[i]];
    return indices;
}

#include "libcommon/kernels/host/templates/families.inc"

const struct ir_kernels ir_reference_kernels = {
    .name = "reference",
    .is_reference = true,
    .copy = copy,
    .convert = convert,
    .flip = flip,
};
