/*
 * The vector types. An instruction set defines LANES, TILE_VECTORS, TILE_ROWS(vectors),
 * MULTIPLIES_BYTES, BYTE_OFFSET, and the NAME and symbol (KERNELS) of its table. It then includes
 * this, defines the functions declared here, and includes families.inc.
 */
#include <math.h>
#include <string.h>

#include "libcommon/kernels/host/kernels.h"

#define INLINE static inline __attribute__((always_inline))
#ifndef FUSES
#define FUSES true /* `fused` rounds once */
#endif
#ifndef WIDEST_UNROLLED_WINDOW
#define WIDEST_UNROLLED_WINDOW 7 /* of a depthwise layer */
#endif
#ifndef SECOND_CACHE_BYTES
#define SECOND_CACHE_BYTES (512 << 10) /* of most cores with this set */
#endif
#ifndef IS_ROOMY
#define IS_ROOMY 0 /* with registers to spare and masked stores, tiles finish their own sums */
#endif
#define UNROLLED _Pragma("GCC unroll 32")
/* Keeps the compiler from working out all that follows from a number, and holding that in memory.
 */
#define OPAQUE(number) __asm__ volatile("" : "+r"(number))
/* The opposite: what is seldom read stays in memory, and leaves the registers to a loop. */
#define IN_MEMORY(object) __asm__ volatile("" : "+m"(object))

enum { VECTOR_BYTES = 4 * LANES };

/*
 * Long chains of arithmetic are written for a bunch of vectors, one operation at a time: a core
 * does not look far enough ahead to overlap whole chains. A bunch of codes is also one vector of
 * bytes.
 */
enum { BUNCH = 4 };
#define EACH(i) UNROLLED for (int i = 0; i < BUNCH; i++)

typedef float reals __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t octets __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t half_lanes __attribute__((vector_size(2 * LANES)));

/* a * b + c */
INLINE reals fused(reals a, reals b, reals c);
/* `b` when either is NaN. */
INLINE reals larger(reals a, reals b);
INLINE reals smaller(reals a, reals b);
INLINE reals square_root(reals a);
/* Ties go to even. Only for values below 2^22. */
INLINE words nearest(reals a);
/* irk_high_product, for multipliers that are not negative. */
INLINE words high_product(words a, words multipliers);
/* Each lane gains the products of its pair of int16. */
INLINE words dot_halves(words sums, words a, words b);
#if MULTIPLIES_BYTES
/* The same for four bytes: unsigned in `a`, less BYTE_OFFSET, and signed in `b`. */
INLINE words dot_bytes(words sums, words a, words b);
#endif
INLINE words load_codes(const void *from);
INLINE halves load_codes_as_halves(const void *from);
/* The word at each of these offsets in bytes. */
INLINE words gather_unaligned(const void *base, words offsets);
/* These write the first `count` lanes, which is at most LANES. */
INLINE void store_codes(void *to, words codes, int64_t count);
INLINE void store_words(void *to, words values, int64_t count);
/* `count` bytes, at least one, from byte `first` of the vector on. */
#if IS_ROOMY
INLINE void store_byte_range(char *to, words bytes, int first, int64_t count);
/* A vector of bytes from each of three rows, as words whose low bytes are the rows'. */
INLINE void stack_three(words stacks[4], const char *const rows[3], int64_t offset);
#else
INLINE void store_byte_range(char *to, words bytes, int first, int64_t count)
{
    memcpy(to, (char *)&bytes + first, (size_t)count);
}
#endif
/* Four vectors of steps from the zero point as one vector of their nearest codes. */
INLINE words nearest_bytes(struct ir_grid grid, const reals steps[4]);
/* One vector of bytes through a table of 256. */
INLINE words look_up_bytes(const uint8_t *table, words indices);
INLINE void transpose(words square[LANES]);

INLINE reals splat(float value)
{
    return value - (reals){0};
}

INLINE words splat_word(int32_t value)
{
    return value + (words){0};
}

INLINE words load_words(const void *from)
{
    words values;

    memcpy(&values, from, sizeof values);
    return values;
}

INLINE reals load_reals(const void *from)
{
    return (reals)load_words(from);
}

INLINE void store_reals(void *to, reals values, int64_t count)
{
    store_words(to, (words)values, count);
}

/* The bits of a lane's worth of elements, which have 1, 2 or 4 bytes. */
INLINE words load_elements(const void *from, int64_t size)
{
    half_lanes elements;

    if (size != 2)
        return size == 1 ? load_codes(from) : load_words(from);
    memcpy(&elements, from, sizeof elements);
    return __builtin_convertvector(elements, words);
}

INLINE reals to_reals(words values)
{
    return __builtin_convertvector(values, reals);
}

/* `mask` comes from a comparison. */
INLINE words choose_words(words mask, words yes, words no)
{
    return (mask & yes) | (~mask & no);
}

INLINE reals choose(words mask, reals yes, reals no)
{
    return (reals)choose_words(mask, (words)yes, (words)no);
}

INLINE reals gather(const float *base, words indices)
{
    return (reals)gather_unaligned(base, indices * 4);
}

/* The nearest steps from the zero point that the grid has; the lowest for NaN. */
INLINE words nearest_steps(struct ir_grid grid, reals steps)
{
    steps = larger(steps, splat((float)(grid.low - grid.zero)));
    return nearest(smaller(steps, splat((float)(grid.high - grid.zero))));
}

/* For sets that gain nothing from narrowing four vectors together. */
INLINE words nearest_bytes_by_parts(struct ir_grid grid, const reals steps[4])
{
    uint8_t bytes[VECTOR_BYTES];

    UNROLLED for (int i = 0; i < 4; i++)
        store_codes(bytes + i * LANES, nearest_steps(grid, steps[i]) + grid.zero, LANES);
    return load_words(bytes);
}

/* For sets that have no gather. */
INLINE words gather_by_lanes(const void *base, words offsets)
{
    words values = {0};

    UNROLLED for (int lane = 0; lane < LANES; lane++)
    {
        int32_t value;

        memcpy(&value, (const char *)base + offsets[lane], sizeof value);
        values[lane] = value;
    }
    return values;
}

/* For sets of four lanes. */
INLINE void transpose_by_lanes(words square[LANES])
{
    words rows[LANES];

    memcpy(rows, square, sizeof rows);
    UNROLLED for (int i = 0; i < LANES * LANES; i++) square[i / LANES][i % LANES] =
        rows[i % LANES][i / LANES];
}

/* For sets that have no masked store. */
INLINE void store_first(void *to, const void *from, int64_t count, size_t size)
{
    if (count == LANES)
        memcpy(to, from, LANES * size);
    else
        memcpy(to, from, (size_t)count * size);
}

INLINE void store_elements(void *to, words elements, int64_t count, int64_t size)
{
    half_lanes narrowed = __builtin_convertvector(elements, half_lanes);

    if (size == 1)
        store_codes(to, elements, count);
    else if (size == 2)
        store_first(to, &narrowed, count, 2);
    else
        store_words(to, elements, count);
}
