/* AVX-512 from SIMDe, and the few operations that its release 0.7 lacks. */
#ifndef IR_TESTS_SIMDE_IMMINTRIN_H
#define IR_TESTS_SIMDE_IMMINTRIN_H

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <string.h>

typedef float emulated_reals __attribute__((vector_size(64)));
typedef int32_t emulated_words __attribute__((vector_size(64)));
typedef uint8_t emulated_bytes __attribute__((vector_size(16)));
typedef uint8_t emulated_more_bytes __attribute__((vector_size(32)));
typedef uint16_t emulated_halves __attribute__((vector_size(64)));

static inline __m512i emulated_round(emulated_reals reals)
{
    emulated_words words;

    for (int lane = 0; lane < 16; lane++)
        words[lane] = _mm_cvtss_si32(_mm_set_ss(reals[lane]));
    return (__m512i)words;
}

static inline __m512i emulated_gather(__m512i offsets, const void *base, int scale)
{
    int32_t words[16];

    for (int lane = 0; lane < 16; lane++)
        memcpy(&words[lane], (const char *)base + ((emulated_words)offsets)[lane] * scale, 4);
    return simde_mm512_loadu_si512(words);
}

static inline void emulated_store(char *to, uint64_t mask, const char *from, size_t size)
{
    for (int lane = 0; lane < 64; lane++)
        if (mask >> lane & 1)
            memcpy(to + lane * size, from + lane * size, size);
}

#undef _mm512_i32gather_epi32
#undef _mm512_cvtepi32_epi8
#define _mm512_cvtps_epi32 emulated_round
#define _mm512_i32gather_epi32 emulated_gather
#define _mm512_cvtepu8_epi32(a) __builtin_convertvector((emulated_bytes)(a), emulated_words)
#define _mm512_cvtepu8_epi16(a) __builtin_convertvector((emulated_more_bytes)(a), emulated_halves)
#define _mm512_cvtepi32_epi8(a) \
    ((__m128i) __builtin_convertvector((emulated_words)(a), emulated_bytes))
#define _mm_mask_storeu_epi8(to, mask, a) emulated_store(to, mask, (char *)(__m128i[]){a}, 1)
#define _mm512_mask_storeu_epi8(to, mask, a) emulated_store(to, mask, (char *)(__m512i[]){a}, 1)
#define _mm512_mask_storeu_epi32(to, mask, a) emulated_store(to, mask, (char *)(__m512i[]){a}, 4)

#endif
