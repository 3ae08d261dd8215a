/* The numbers that an integer layer needs, worked out once by its graph's arithmetic profile. */
#ifndef IR_PROGRAM_INTEGER_H
#define IR_PROGRAM_INTEGER_H

#include "libcommon/kernels/device/layers.h"
#include "libcommon/layers/layer.h"

/* How a value is stored. Its grid, if any, must be one for the whole tensor. */
struct irk_format ir_format_of(const struct ir_value *value);
/* That of the layer's first output, with the folded activation in `low` and `high`. */
struct irk_format ir_layer_output_format(const struct ir_layer *layer);

/* What a constant stands for, in float32: its codes' values, if it has any. */
const float *ir_constant_reals(struct ir_arena *arena, const struct ir_value *constant);

struct irk_multiplier ir_multiplier_of(double real);
enum irk_rounding ir_rounding_of(const struct ir_graph *graph);

/*
 * A convolution, or a product with constant weights. Each output element is `irk_finish` of
 *     bias[channel] + the sum of (input - input.zero_point) * (weight - zero_points[channel])
 * in which padding adds nothing.
 */
struct ir_weighted_sum {
    struct irk_format input;
    int64_t channels, depth;
    /* [channel][depth], depth in ONNX's order. A byte each; unsigned ones are moved down to signed.
     */
    const int8_t *weights;
    const int16_t *wide_weights; /* instead, when they have 16 bits; then `wide` is set */
    const int32_t *zero_points; /* one a channel; NULL when all are 0 */
    bool wide; /* a sum may need over 32 bits: it takes `wide_bias` and `irk_finish_wide` */
    const int32_t *bias; /* one a channel, or NULL for zeros */
    const int64_t *wide_bias;
    struct irk_rescale rescale;
};

/*
 * For an integer CONV, DEPTHWISE or DENSE layer with constant weights; the head's input 0 is the
 * activation. For an integer PRODUCT it gives only `input`, `depth`, `wide` and `rescale`.
 */
struct ir_weighted_sum ir_weighted_sum_of(struct ir_arena *arena, const struct ir_layer *layer);
/* The same without the weights themselves, which may take long to arrange or come at run time. */
struct ir_weighted_sum ir_weighted_sum_outline(
    struct ir_arena *arena, const struct ir_layer *layer);

/*
 * For an integer UNARY layer on 8-bit codes: 256 output codes, in the output's stored type and
 * indexed by the input's byte taken as unsigned.
 */
const void *ir_table_of(struct ir_arena *arena, const struct ir_layer *layer);

/*
 * For an integer BINARY layer or a comparison: true, with all but the walk, if it works in fixed
 * point. Otherwise the layer is `irk_store(irk_load(a) op irk_load(b))`, each step in float32.
 */
bool ir_fixed_operation_of(const struct ir_layer *layer, struct irk_binary_fixed *operation);
/*
 * Relu, Clip, LeakyRelu, Abs and a change of grid in fixed point, as a PRelu whose slope is the
 * int8 code that it gives. 0 for other nodes and profiles.
 */
int ir_fixed_rectifier_of(const struct ir_node *node, struct irk_binary_fixed *operation);
/* For a node on 16-bit codes that the profile interpolates: all but the count. */
bool ir_interpolation_of(
    struct ir_arena *arena, const struct ir_node *node, struct irk_interpolate *interpolation);
/* For each axis of a nearest Resize with constant arguments, where it reads; NULL for in place. */
void ir_nearest_coordinates(
    struct ir_arena *arena, const struct ir_node *node, const int32_t **coordinates);
/* The 513 points of a function from `first` to `last`, in steps of 2^-15. */
const int16_t *ir_unit_curve_of(
    struct ir_arena *arena, double (*function)(double), double first, double last);

#endif
