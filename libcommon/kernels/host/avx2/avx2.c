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
#define DESCENDS_SPECIALLY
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

INLINE words high_product(words a, words multipliers)
{
    __m256i even = _mm256_mul_epi32((__m256i)a, (__m256i)multipliers) + (1 << 30);
    __m256i odd = _mm256_mul_epi32(_mm256_srli_epi64((__m256i)a, 32),
                      _mm256_srli_epi64((__m256i)multipliers, 32))
        + (1 << 30);

    return (words)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd, 1), 0xaa);
}

INLINE words dot_halves(words sums, words a, words b)
{
    return (words)((bits)sums + (bits)_mm256_madd_epi16((__m256i)a, (__m256i)b));
}

INLINE words load_codes(const void *from)
{
    return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

INLINE halves load_codes_as_halves(const void *from)
{
    return (halves)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
}

INLINE words gather_unaligned(const void *base, words offsets)
{
    return (words)_mm256_i32gather_epi32(base, (__m256i)offsets, 1);
}

/* Fewer than a vector's, in pieces: AMD's cores take some twenty cycles for a masked store. */
static __attribute__((noinline)) void store_some_bytes(char *to, __m256i values, int64_t count)
{
    __m128i rest = _mm256_castsi256_si128(values);

    if (count & 16) {
        _mm_storeu_si128((void *)to, rest);
        rest = _mm256_extracti128_si256(values, 1);
    }
    UNROLLED for (int piece = 8; piece > 0; piece /= 2) if (count & piece)
    {
        int64_t bytes = _mm_cvtsi128_si64(rest);

        memcpy(to + (count & -2 * piece), &bytes, (size_t)piece);
        rest = piece == 8 ? _mm_srli_si128(rest, 8) : _mm_srli_epi64(rest, 8 * piece);
    }
}

INLINE void store_codes(void *to, words codes, int64_t count)
{
    __m128i pairs = _mm_packs_epi32(
        _mm256_castsi256_si128((__m256i)codes), _mm256_extracti128_si256((__m256i)codes, 1));
    __m128i bytes = _mm_packus_epi16(pairs, pairs);

    if (count == LANES)
        _mm_storel_epi64(to, bytes);
    else
        store_some_bytes(to, _mm256_castsi128_si256(bytes), count);
}

INLINE void store_words(void *to, words values, int64_t count)
{
    if (count == LANES)
        _mm256_storeu_si256(to, (__m256i)values);
    else
        store_some_bytes(to, (__m256i)values, 4 * count);
}

/* What is too low for an int32, or NaN, converts to the lowest one and saturates from there. */
INLINE words nearest_bytes(struct ir_grid grid, const reals steps[4])
{
    reals high = splat((float)(grid.high - grid.zero));
    __m256i pairs[2];

    UNROLLED for (int i = 0; i < 2; i++) pairs[i] =
        _mm256_adds_epi16(_mm256_set1_epi16((int16_t)grid.zero),
            _mm256_packs_epi32((__m256i)nearest(smaller(high, steps[2 * i])),
                (__m256i)nearest(smaller(high, steps[2 * i + 1]))));

    __m256i bytes =
        _mm256_max_epu8(_mm256_packus_epi16(pairs[0], pairs[1]), _mm256_set1_epi8((char)grid.low));

    return (words)_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE __m256i look_up_slice(const uint8_t *slice, __m256i indices)
{
    return _mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)slice)), indices);
}

/*
 * A shuffle reads 16 entries, and gives 0 for an index whose top bit is set, which picks the half
 * of the table. The index's next three bits choose among the slices.
 */
INLINE words look_up_bytes(const uint8_t *table, words indices)
{
    __m256i low = (__m256i)indices, high = (__m256i)((bits)indices ^ 0x80808080), found[8];

    UNROLLED for (int slice = 0; slice < 8; slice++)
    {
        found[slice] =
            look_up_slice(table + 16 * slice, low) | look_up_slice(table + 128 + 16 * slice, high);
        UNROLLED for (int bit = 0; bit < 3; bit++) if ((slice + 1) % (2 << bit) == 0) found[slice] =
            _mm256_blendv_epi8(
                found[slice - (1 << bit)], found[slice], _mm256_slli_epi16(low, 3 - bit));
    }
    return (words)found[7];
}

INLINE void transpose(words square[LANES])
{
    __m256i *rows = (__m256i *)square, twos[LANES], fours[LANES];

    UNROLLED for (int i = 0; i < LANES; i += 2)
    {
        twos[i] = _mm256_unpacklo_epi32(rows[i], rows[i + 1]);
        twos[i + 1] = _mm256_unpackhi_epi32(rows[i], rows[i + 1]);
    }
    UNROLLED for (int i = 0; i < LANES; i += 2)
    {
        int first = i / 4 * 4 + i / 2 % 2;

        fours[i] = _mm256_unpacklo_epi64(twos[first], twos[first + 2]);
        fours[i + 1] = _mm256_unpackhi_epi64(twos[first], twos[first + 2]);
    }
    UNROLLED for (int i = 0; i < 4; i++)
    {
        rows[i] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x31);
    }
}

#include "libcommon/kernels/host/templates/families.inc"

#include "libcommon/kernels/host/avx2/descent.inc"
