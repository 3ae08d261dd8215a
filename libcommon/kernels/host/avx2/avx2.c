/*
 * The kernels for AVX2 with FMA. Its only product of bytes saturates at 16 bits, so codes are
 * multiplied as 16-bit numbers, which is exact.
 */
#include <immintrin.h>

#define LANES 8
#define TILE_VECTORS 2
#define TILE_ROWS(vectors) ((vectors) == 2 ? 6 : 8)
#define MULTIPLIES_BYTES false
#define BYTE_OFFSET 0
#define KERNELS ir_avx2_kernels
#define NAME "avx2"

#include "libcommon/kernels/host/templates/vector.inc"

INLINE reals fused(reals a, reals b, reals c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE reals larger(reals a, reals b)
{
    return _mm256_max_ps(a, b);
}

INLINE reals smaller(reals a, reals b)
{
    return _mm256_min_ps(a, b);
}

INLINE reals square_root(reals a)
{
    return _mm256_sqrt_ps(a);
}

INLINE words nearest(reals a)
{
    return (words)_mm256_cvtps_epi32(a);
}

INLINE words dot_halves(words sums, words a, words b)
{
    return (words)((bits)sums + (bits)_mm256_madd_epi16((__m256i)a, (__m256i)b));
}

INLINE words load_codes(const void *from)
{
    return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

INLINE words gather_unaligned(const void *base, words offsets)
{
    return (words)_mm256_i32gather_epi32(base, (__m256i)offsets, 1);
}

INLINE void store_codes(void *to, words codes, int64_t count)
{
    __m128i halves = _mm_packs_epi32(
        _mm256_castsi256_si128((__m256i)codes), _mm256_extracti128_si256((__m256i)codes, 1));
    int64_t bytes = _mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));

    if (count == LANES)
        memcpy(to, &bytes, LANES);
    else
        for (int lane = 0; lane < count; lane++)
            ((uint8_t *)to)[lane] = (uint8_t)(bytes >> 8 * lane);
}

INLINE void store_words(void *to, words values, int64_t count)
{
    words wanted = (words){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count;

    if (count == LANES)
        _mm256_storeu_si256(to, (__m256i)values);
    else
        _mm256_maskstore_epi32(to, (__m256i)wanted, (__m256i)values);
}

/* What is too low for an int32, or NaN, converts to the lowest one and saturates from there. */
INLINE words nearest_bytes(struct ir_grid grid, const reals steps[4])
{
    reals high = splat((float)(grid.high - grid.zero));
    __m256i halves[2];

    UNROLLED for (int i = 0; i < 2; i++) halves[i] =
        _mm256_adds_epi16(_mm256_set1_epi16((int16_t)grid.zero),
            _mm256_packs_epi32((__m256i)nearest(smaller(high, steps[2 * i])),
                (__m256i)nearest(smaller(high, steps[2 * i + 1]))));

    __m256i bytes = _mm256_max_epu8(
        _mm256_packus_epi16(halves[0], halves[1]), _mm256_set1_epi8((char)grid.low));

    return (words)_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/*
 * A shuffle reads 16 entries, and gives 0 for an index whose top bit is set. Each round serves one
 * slice of either half of the table, and the index's own top bit picks the half.
 */
INLINE words look_up_bytes(const uint8_t *table, words indices)
{
    __m256i within = (__m256i)(indices & 0x7f7f7f7f), halves[2] = {{0}, {0}};

    UNROLLED for (int slice = 0; slice < 8; slice++)
    {
        __m256i picks = _mm256_adds_epu8(within, _mm256_set1_epi8(0x70));

        UNROLLED for (int half = 0; half < 2; half++)
        {
            __m128i entries = _mm_loadu_si128((const void *)(table + 128 * half + 16 * slice));

            halves[half] |= _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), picks);
        }
        within = _mm256_sub_epi8(within, _mm256_set1_epi8(16));
    }
    return (words)_mm256_blendv_epi8(halves[0], halves[1], (__m256i)indices);
}

#include "libcommon/kernels/host/templates/families.inc"
