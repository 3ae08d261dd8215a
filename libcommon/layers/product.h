/* A convolution or a matrix product with constant weights, seen as one matrix for each group. */
#ifndef IR_LAYERS_PRODUCT_H
#define IR_LAYERS_PRODUCT_H

#include "libcommon/ops/op.h"
#include "libcommon/ops/window.h"

struct ir_weighted {
    struct ir_node *node; /* reads the activation as input 0 and the weights as input 1 */
    struct ir_node *bias_reader; /* the node, or the Add after it; NULL when there is no bias */
    int bias_index;
    int64_t groups, outputs, inputs, taps; /* `outputs` and `inputs` are channels of one group */
    int64_t group_stride, output_stride, input_stride; /* in the weights; taps are adjacent */
    int weight_axis; /* of the output channels; a ConvTranspose's groups may share its indices */
    int input_axis, output_axis; /* the activations' channel axes */
};

/* False unless the node has a float32 activation of known shape and a matrix of constant weights.
 */
bool ir_describe_product(struct ir_node *node, struct ir_weighted *product);
/* NULL when there is none. */
struct ir_value *ir_product_bias(const struct ir_weighted *product);
/* What it gives, with its bias added. */
struct ir_value *ir_product_result(const struct ir_weighted *product);
int64_t ir_product_channels(const struct ir_weighted *product);

/* Where the weight of an output channel and a column (input channel, then tap) is stored. */
static inline int64_t ir_product_index(
    const struct ir_weighted *product, int64_t group, int64_t output, int64_t column)
{
    return group * product->group_stride + output * product->output_stride
        + column / product->taps * product->input_stride + column % product->taps;
}

/* How many output elements each channel has. */
int64_t ir_product_positions(const struct ir_weighted *product);
/*
 * For each tap, where channel 0 of the input is read for that output position, or -1 in the
 * padding. Gives the distance between channels. `window` is NULL for a matrix product.
 */
int64_t ir_product_patch(const struct ir_weighted *product, const struct ir_window *window,
    int64_t position, int64_t *offsets);

/* The constant at that input, first replaced by a twin without codes if others read it too. */
struct ir_value *ir_private_constant(struct ir_node *node, int index);
/* The same, with a copy of the floats that the caller may change. */
float *ir_editable_constant(struct ir_node *node, int index);
/* Multiplies the weights by `inputs` and divides them by `outputs`, by channel. Either may be NULL.
 */
void ir_scale_weights(const struct ir_weighted *p, const float *inputs, const float *outputs);

/* A shape that has `count` channels ahead of `trailing_axes` axes of 1, and that rank at least. */
struct ir_shape ir_channel_shape(int64_t count, int trailing_axes, int rank);

#endif
