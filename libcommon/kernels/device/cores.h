/*
 * What the kernels for Cortex-M cores are told of their layers. Images are channels-last
 * codes. The inner loops are made from the templates in cortex/; a compiler that cannot take those
 * builds plain C, which reads the same constants.
 */
#ifndef IRK_CORES_H
#define IRK_CORES_H

#include "libcommon/kernels/device/layers.h"

#if defined(__GNUC__) && defined(__ELF__) && defined(__thumb2__) && !defined(__ARM_BIG_ENDIAN) \
    && defined(__ARM_FEATURE_UNALIGNED) && !defined(IRK_PLAIN_C) \
    && ((defined(IRK_FOR_DSP) && defined(__ARM_FEATURE_DSP)) \
        || (defined(IRK_FOR_HELIUM) && defined(__ARM_FEATURE_MVE)))
#define IRK_HAS_LOOPS
#define IRK_LOOP(name) name
#else
#define IRK_LOOP(name) NULL
#endif

typedef void irk_loop_function(const void *from, void *to, int32_t count, const void *constants);

union irk_loop {
    irk_loop_function *run;
    const char *text; /* until it is written out: a template's name and arguments */
};

/* The windows of a layer, in an image whose padding is in place. Steps are in bytes. */
struct irk_windows {
    int32_t rows, runs, run; /* a window has rows x runs runs of so many bytes */
    int32_t row_step, run_step, pixel_step;
};

/* The input rows that some output rows need are copied to the scratch, with their padding. */
struct irk_band {
    int32_t outputs; /* how many output rows; 0 where the windows are read in place */
    int32_t reach, stride; /* input rows of one output row, and to the next */
    int32_t top, left; /* padding in rows, and in bytes */
    int32_t line; /* the bytes of a padded row */
    int32_t planes; /* if the input is row-major instead, its channels */
    int32_t filler;
    union irk_loop copy, fill;
};

/* How the weights lie: for each `width` channels, step after step of `step` for each. */
struct irk_packing {
    int32_t width, step, steps;
    int32_t run; /* the weights of one run of a window, with zeros to fill its last step */
    int32_t bits; /* with 4, two channels share their bytes, and the even one has the low bits */
    const int32_t *words;
};

/*
 * A channel's code is its sum and its bias, scaled by its multiplier and a shift to the right.
 *     1 lane:   twice the bias, the multiplier, (zero point + 1/2) << shift, and the shift
 *     8 lanes:  8 biases, 8 multipliers, and 8 negated shifts
 * If they are `uniform`, all but the biases comes once, ahead of them.
 */
struct irk_scaling {
    int32_t lanes, uniform, rounding;
    const int32_t *words;
};

/* Some channels of a convolution or a dense layer. Sums are made for a block of pixels at a time.
 */
struct irk_tiles {
    int32_t batches, input_rows, input_line, rows, columns;
    int32_t first_input, first_output, channels, output_step;
    int32_t is_depthwise, code_size; /* of the input: int8 or int16 */
    struct irk_band band;
    struct irk_windows windows;
    struct irk_packing packing;
    struct irk_scaling scaling;
    int32_t block;
    int32_t patches_at, patch_step,
        second_patch; /* in the scratch; from one of a pair to the other */
    int32_t sums_at, sums_step;
    union irk_loop gather; /* from windows to patches; without it, `multiply` reads the windows */
    union irk_loop multiply, finish;
    struct irk_format output;
};

/* The same for any rounding and output. Of its scaling, only the biases are left. */
struct irk_tiles_any {
    struct irk_tiles tiles;
    const int64_t *biases;
    struct irk_rescale rescale;
};

/* The bit at which a channel's weight number `index` starts. */
static inline int32_t irk_packed_bit(
    const struct irk_packing *packing, int32_t channel, int32_t index)
{
    int32_t sharing = packing->bits == 4 ? 2 : 1, width = packing->width / sharing;
    int32_t lane = channel / sharing % width, step = packing->step;
    int32_t place =
        ((channel / sharing - lane) * packing->steps + index / step * width + lane) * step;

    return ((place + index % step) * sharing + channel % sharing) * packing->bits;
}

/* The place of a channel's bias (0), its multiplier (1) or its shift (2). */
static inline int32_t irk_scaling_place(
    const struct irk_scaling *scaling, int32_t channel, int32_t item)
{
    int32_t lanes = scaling->lanes, lane = channel % lanes, others = lanes == 1 ? 3 : 2;

    item = item == 2 ? others : item;
    if (scaling->uniform)
        return item == 0 ? others * lanes + channel : (item - 1) * lanes + lane;
    return (channel - lane) * (others + 1) + item * lanes + lane;
}

struct irk_pool_pixels {
    int32_t batches, channels, input[2], output[2], kernel[2], stride[2], pad[2];
    int32_t reduction; /* IRK_MAX, IRK_MEAN, IRK_ROUNDED_MEAN or IRK_SCALED_SUM */
    int32_t rounding;
    struct irk_multiplier scale;
    struct irk_format input_format, output_format;
    union irk_loop window; /* may be absent */
};

struct irk_pairs {
    struct irk_binary_fixed plain;
    int32_t rows;
    union irk_loop loop;
};

#endif
