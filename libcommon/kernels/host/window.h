/* Parameters of the kernels that slide over dense channels-last images. A piece is an output row.
 */
#ifndef IR_KERNELS_HOST_WINDOW_H
#define IR_KERNELS_HOST_WINDOW_H

#include "libcommon/kernels/device/layers.h"
#include "libcommon/kernels/host/product.h"

struct ir_slide {
    int64_t input, output, kernel, stride, dilation, pad_begin, pad_end;
};

enum {
    IR_MAX_DEPTHWISE_ROWS = 32,
    IR_DEPTHWISE_TILE = 7, /* pixels: enough sums to hide a multiplication's delay */
    IR_DEPTHWISE_STRETCH = 4 * IR_DEPTHWISE_TILE,
};

/*
 * Input 1 has the weights, in panels of one vector, and input 2 any residual. A word of integers
 * stacks several rows of the window, so it takes fewer taps. The scratch holds the sums of a
 * stretch of pixels, then a row of padding.
 */
struct ir_depthwise {
    struct ir_slide y, x;
    int64_t channels;
    enum ir_word word;
    int32_t input_zero;
    struct ir_epilogue epilogue;
};

enum ir_pooling {
    IR_POOL_MAX, /* passes over NaN, as MaxPool does */
    IR_POOL_MAX_OR_NAN, /* keeps it, as ReduceMax does; only for floats */
    IR_POOL_MAX_OF_BYTES, /* a channel is four codes, and there are no grids */
    IR_POOL_SUM_OF_STEPS, /* how the kernel takes the next three for codes */
    IR_POOL_SUM,
    IR_POOL_MEAN,
    IR_POOL_MEAN_WITH_PADS,
};

/* The scratch holds a row of the input as floats. */
struct ir_pool {
    struct ir_slide y, x;
    int64_t channels;
    enum ir_pooling pooling;
    struct ir_grid from, to;
    int32_t reduction; /* of codes: IRK_ROUNDED_MEAN and IRK_SCALED_SUM finish a sum in integers */
    int32_t signed_zero; /* for the former: the zero point as the tensor's own type has it */
    struct irk_multiplier scale; /* for the latter */
    enum irk_rounding rounding;
};

/* The two input positions that an output position lies between. */
struct ir_source {
    int32_t at[2];
    float weights[2];
};

struct ir_resample {
    int64_t input_height, input_width, height, width, channels, pixel_bytes;
    const struct ir_source *rows, *columns;
    bool blends; /* otherwise it copies from the first position */
    int32_t blend; /* of codes: an `irk_blend` */
    int32_t lift; /* what a stored code is above the tensor's own */
    struct ir_grid from, to;
};

#endif
