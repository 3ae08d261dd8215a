/* The weights of a convolution or a dense layer, seen as one row for each output channel. */
#ifndef IR_LAYERS_FILTER_H
#define IR_LAYERS_FILTER_H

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

/* Whether `bias` is a constant that adds one number to each of the last axis's `channels`. */
bool ir_is_channel_bias(const struct ir_value *bias, int64_t channels);
/* Whether a convolution or a product can sum codes. */
bool ir_layer_sums_codes(const struct ir_layer *layer);
/* Whether it is a PRODUCT with no third input. */
bool ir_is_bare_product(const struct ir_layer *layer);

#endif
