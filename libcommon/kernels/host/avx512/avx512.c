/* The kernels for AVX-512 with VNNI. */
#include <immintrin.h>

#define LANES 16
#define TILE_VECTORS 4
#define TILE_ROWS(vectors) ((vectors) == 4 ? 6 : 8)
#define MULTIPLIES_BYTES true
#define IS_ROOMY 1
#define SECOND_CACHE_BYTES (1 << 20)
#define BYTE_OFFSET 0
#define KERNELS ir_avx512_kernels
#define NAME "avx512"

#include "libcommon/kernels/host/templates/vector.inc"

INLINE reals fused(reals a, reals b, reals c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE reals larger(reals a, reals b)
{
    return _mm512_max_ps(a, b);
}

INLINE reals smaller(reals a, reals b)
{
    return _mm512_min_ps(a, b);
}

INLINE reals square_root(reals a)
{
    return _mm512_sqrt_ps(a);
}

INLINE words nearest(reals a)
{
    return (words)_mm512_cvtps_epi32(a);
}

INLINE words high_product(words a, words multipliers)
{
    __m512i even = _mm512_mul_epi32((__m512i)a, (__m512i)multipliers) + (1 << 30);
    __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64((__m512i)a, 32),
                      _mm512_srli_epi64((__m512i)multipliers, 32))
        + (1 << 30);

    return (words)_mm512_mask_blend_epi32(
        0xaaaa, _mm512_srli_epi64(even, 31), _mm512_slli_epi64(odd, 1));
}

INLINE words dot_halves(words sums, words a, words b)
{
    return (words)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

INLINE words dot_bytes(words sums, words a, words b)
{
    return (words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

INLINE words load_codes(const void *from)
{
    return (words)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

INLINE halves load_codes_as_halves(const void *from)
{
    return (halves)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}

INLINE words gather_unaligned(const void *base, words offsets)
{
    return (words)_mm512_i32gather_epi32((__m512i)offsets, base, 1);
}

INLINE void store_codes(void *to, words codes, int64_t count)
{
    if (count == LANES)
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)codes));
    else
        _mm_mask_storeu_epi8(to, (1U << count) - 1, _mm512_cvtepi32_epi8((__m512i)codes));
}

INLINE void store_words(void *to, words values, int64_t count)
{
    if (count == LANES)
        _mm512_storeu_si512(to, (__m512i)values);
    else
        _mm512_mask_storeu_epi32(to, (1U << count) - 1, (__m512i)values);
}

INLINE void store_byte_range(char *to, words bytes, int first, int64_t count)
{
    _mm512_mask_storeu_epi8((void *)((uintptr_t)to - (uintptr_t)first),
        UINT64_MAX >> (VECTOR_BYTES - count) << first, (__m512i)bytes);
}

/* Packing and unpacking work within each quarter of a vector. This order makes up for that. */
INLINE __m512i across_quarters(__m512i bytes)
{
    const words order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};

    return _mm512_permutexvar_epi32((__m512i)order, bytes);
}

INLINE void stack_three(words stacks[4], const char *const rows[3], int64_t offset)
{
    __m512i top = across_quarters(_mm512_loadu_si512(rows[0] + offset));
    __m512i middle = across_quarters(_mm512_loadu_si512(rows[1] + offset));
    __m512i bottom = across_quarters(_mm512_loadu_si512(rows[2] + offset));
    __m512i zero = _mm512_setzero_si512();
    __m512i upper[] = {_mm512_unpacklo_epi8(top, middle), _mm512_unpackhi_epi8(top, middle)};
    __m512i lower[] = {_mm512_unpacklo_epi8(bottom, zero), _mm512_unpackhi_epi8(bottom, zero)};

    UNROLLED for (int i = 0; i < 2; i++)
    {
        stacks[2 * i] = (words)_mm512_unpacklo_epi16(upper[i], lower[i]);
        stacks[2 * i + 1] = (words)_mm512_unpackhi_epi16(upper[i], lower[i]);
    }
}

/* What is too low for an int32, or NaN, converts to the lowest one and saturates from there. */
INLINE words nearest_bytes(struct ir_grid grid, const reals steps[4])
{
    reals high = splat((float)(grid.high - grid.zero));
    __m512i pairs[2];

    UNROLLED for (int i = 0; i < 2; i++) pairs[i] =
        _mm512_adds_epi16(_mm512_set1_epi16((int16_t)grid.zero),
            _mm512_packs_epi32((__m512i)nearest(smaller(high, steps[2 * i])),
                (__m512i)nearest(smaller(high, steps[2 * i + 1]))));

    __m512i bytes =
        _mm512_max_epu8(_mm512_packus_epi16(pairs[0], pairs[1]), _mm512_set1_epi8((char)grid.low));

    return (words)across_quarters(bytes);
}

/* The table as 128 pairs of entries, picked by the low 7 bits of each 16-bit lane. */
INLINE __m512i look_up_pairs(const uint8_t *table, __m512i pairs, __mmask32 upper)
{
    __m512i low =
        _mm512_permutex2var_epi16(_mm512_loadu_si512(table), pairs, _mm512_loadu_si512(table + 64));
    __m512i high = _mm512_permutex2var_epi16(
        _mm512_loadu_si512(table + 128), pairs, _mm512_loadu_si512(table + 192));

    return _mm512_mask_blend_epi16(upper, low, high);
}

#ifdef __AVX512BW__
/* Assembler, as the rest of this file must not use VBMI, which Cascade Lake lacks. */
INLINE __m512i look_up_half(const uint8_t *table, __m512i indices)
{
    __asm__("vpermi2b %2, %1, %0"
            : "+v"(indices)
            : "v"(_mm512_loadu_si512(table)), "v"(_mm512_loadu_si512(table + 64)));
    return indices;
}
#endif

INLINE words look_up_bytes(const uint8_t *table, words indices)
{
    __m512i all = (__m512i)indices;

#ifdef __AVX512BW__
    if (__builtin_expect(!!__builtin_cpu_supports("avx512vbmi"), true))
        return (words)_mm512_mask_blend_epi8(
            _mm512_movepi8_mask(all), look_up_half(table, all), look_up_half(table + 128, all));
#endif

    __m512i even = look_up_pairs(
        table, _mm512_srli_epi16(all, 1), _mm512_movepi16_mask(_mm512_slli_epi16(all, 8)));
    __m512i odd = look_up_pairs(table, _mm512_srli_epi16(all, 9), _mm512_movepi16_mask(all));

    even = _mm512_srlv_epi16(even, (__m512i)((indices & 0x00010001) << 3));
    odd = _mm512_sllv_epi16(odd, (__m512i)((~indices & 0x01000100) >> 5));
    return choose_words(splat_word(0x00ff00ff), (words)even, (words)odd);
}

/* Four rounds of interleaving each row of the upper half with one of the lower. */
INLINE void transpose(words square[LANES])
{
    const words zip = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    words rows[LANES];

    UNROLLED for (int round = 0; round < 4; round++)
    {
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] = square[i];
        UNROLLED for (int i = 0; i < LANES; i++) square[i] = (words)_mm512_permutex2var_epi32(
            (__m512i)rows[i / 2], (__m512i)(zip + i % 2 * 8), (__m512i)rows[8 + i / 2]);
    }
}

#include "libcommon/kernels/host/templates/families.inc"
