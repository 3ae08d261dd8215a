/* The weights of a convolution or a dense layer, seen as one row for each output channel. */
#ifndef IR_PROGRAM_INTEGER_FILTER_H
#define IR_PROGRAM_INTEGER_FILTER_H

#include "libcommon/layers/layer.h"

struct ir_filter {
    const struct ir_value *weights;
    const struct ir_value *bias; /* the head's own or a folded Add's; NULL for none */
    float alpha, beta;
    int64_t channels, depth;
    bool turned; /* stored as [input][channel in its group][tap] */
    int64_t group_channels, taps;
};

/* For a Conv, a ConvTranspose, or the head of a DENSE layer, with weights of static shape. */
struct ir_filter ir_filter_of(const struct ir_layer *layer);
/* Whether the weights have codes of up to 16 bits, with one grid for each channel at most. */
bool ir_filter_has_codes(const struct ir_filter *filter);
/* Which of the weights' scales and zero points a channel has. */
int64_t ir_filter_grid(const struct ir_filter *filter, int64_t channel);
/* The channel's zero point among the codes of `ir_filter_codes`, for all; NULL when all are 0. */
const int32_t *ir_filter_zero_points(struct ir_arena *arena, const struct ir_filter *filter);
/* As [channel][depth]: signed codes of one or two bytes, or floats. */
const void *ir_filter_codes(struct ir_arena *arena, const struct ir_filter *filter);
const float *ir_filter_reals(struct ir_arena *arena, const struct ir_filter *filter);
/* One for each channel, times beta; NULL for none. */
const float *ir_filter_real_bias(struct ir_arena *arena, const struct ir_filter *filter);
/* The bias in units of the sum. Codes that have that unit already are taken as they are. */
int64_t ir_bias_code(const struct ir_filter *filter, int64_t channel, double unit);

/* Whether `bias` is a constant that adds one number to each of the last axis's `channels`. */
bool ir_is_channel_bias(const struct ir_value *bias, int64_t channels);
/* Whether a convolution or a product can sum codes. */
bool ir_layer_sums_codes(const struct ir_layer *layer);

#endif
