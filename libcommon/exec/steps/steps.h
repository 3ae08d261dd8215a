/* The kinds of vector step, and what they share. */
#ifndef IR_EXEC_STEPS_H
#define IR_EXEC_STEPS_H

#include "libcommon/exec/planner.h"
#include "libcommon/ops/op.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/ops/window.h"
#include "libcommon/program/integer.h"
#include "libcommon/program/program.h"

/* Kernels hold offsets within a tensor in 32 bits. */
#define IR_MAX_VECTOR_ELEMENTS (INT64_C(1) << 28)

/*
 * Plans `node`, or the integer `layer` that it heads (NULL for none), and says so. One that
 * declines has defined no value. Every shape is static and not empty.
 */
typedef bool ir_step_maker(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer);

ir_step_maker ir_plan_conv, ir_plan_conv_transpose, ir_plan_matmul;
ir_step_maker ir_plan_unary, ir_plan_binary, ir_plan_softmax, ir_plan_layer_normalization;
ir_step_maker ir_plan_batch_normalization, ir_plan_group_normalization, ir_plan_cast;
ir_step_maker ir_plan_dynamic_quantization, ir_plan_integer_product;
ir_step_maker ir_plan_pool, ir_plan_reduction, ir_plan_norm, ir_plan_resize;
ir_step_maker ir_plan_reshape, ir_plan_transpose, ir_plan_slice, ir_plan_split, ir_plan_selection;
ir_step_maker ir_plan_gather, ir_plan_scatter, ir_plan_recurrence;
ir_step_maker ir_plan_concat, ir_plan_pad, ir_plan_expand, ir_plan_depth_to_space;

/* select.c */

/* Tries the kind of step that is meant for the node. */
ir_step_maker ir_plan_with_vectors;
/* Whether a step may take the node: its tensors are static, and neither empty nor huge. */
bool ir_suits_vectors(const struct ir_node *node);
/* Whether there is a step that computes the operator in float32. Moves take any type. */
bool ir_has_float32_step(const struct ir_node *node);
/* The description that the layer's program gives its one portable `kernel`; otherwise NULL. */
const void *ir_portable_parameters(
    struct ir_planner *p, const struct ir_layer *layer, const char *kernel);
/* The grid that a value which `ir_holds_codes` is stored on; floats for any other value. */
struct ir_grid ir_stored_grid(const struct ir_planner *p, const struct ir_value *value);

/* A step reads and writes stored values for an integer layer, and reals otherwise. */
struct ir_view *ir_operand_for(
    struct ir_planner *p, const struct ir_layer *layer, const struct ir_value *value);
void ir_define_result(struct ir_planner *p, const struct ir_layer *layer,
    const struct ir_value *value, struct ir_view *view);

/* elementwise.c */

/* A function of one float: one node, or x * Sigmoid(x). */
struct ir_activation {
    struct ir_function function;
    const struct ir_node *first, *last;
};

/* The same as a portable kernel's function; IR_FUNCTION_NONE where the vector kernels lack it. */
struct ir_function ir_vector_function(struct irk_activation activation);
/* Whether the kernels have the operator as a function or an operation. */
bool ir_is_vector_arithmetic(const struct ir_node *node);
bool ir_activation_at(
    const struct ir_planner *p, const struct ir_node *node, struct ir_activation *activation);
/* False when the kernels cannot give the layer's exact result. */
bool ir_combination_of(struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, struct ir_combination *combination);

/* The portable kernel's description of a normalization by channel; NULL if the steps cannot take
 * it. */
const struct irk_standardize *ir_standardization_of(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer);
/* Defines its result, from floats or from the codes of its own input. */
void ir_add_channel_affine(struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, const struct irk_standardize *norm, struct ir_view *input);

/* table.c */

/* For an integer layer that maps bytes to bytes, as they are stored; NULL for any other. */
const uint8_t *ir_table_for(struct ir_planner *p, const struct ir_layer *layer);
/* From stored codes to stored codes, for `look_up` or, with 16 bits on a side, `look_up_wide`. */
const void *ir_table_of_move(struct ir_planner *p, const struct irk_move *move);
bool ir_plan_table(struct ir_planner *p, const struct ir_layer *layer);

/* fusion.c */

/* The weights of a convolution or a product, and all that its epilogue takes over. */
struct ir_fusion {
    const struct ir_layer *layer;
    struct ir_weighted_sum sum; /* only for an integer layer */
    const void *weights, *bias;
    bool has_finite_weights; /* of floats */
    struct ir_grid input;
    struct ir_view *right; /* bytes that stand for an activation at input 1, or NULL */
    int32_t right_zero;
    struct ir_epilogue epilogue;
    const struct ir_value *residual, *result;
};

/* A word for each channel, with slack: from as many items, from one, or zeros for NULL. */
void *ir_by_channel(struct ir_planner *p, const void *items, bool per_channel, int64_t channels);
/* False for the roundings that only `finish_wide` has. */
bool ir_read_rescale(struct ir_planner *p, const struct irk_rescale *rescale, int64_t channels,
    struct ir_epilogue *epilogue);
/* Reads the weights and bias (inputs 1 and 2) for `channels` outputs. It may still decline. */
bool ir_fusion_begin(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer,
    int64_t channels, struct ir_fusion *fusion);
/* These take over the nodes that follow, so the step can no longer decline. */
void ir_fuse_bias(struct ir_planner *p, struct ir_fusion *fusion);
void ir_fuse_activation(struct ir_planner *p, struct ir_fusion *fusion);
void ir_fuse_residual(struct ir_planner *p, struct ir_fusion *fusion);
enum ir_type ir_fused_type(const struct ir_fusion *fusion);
/* For a convolution: dense in that order, unless a Concat of channels has room for it. */
struct ir_view *ir_fusion_output(struct ir_planner *p, const struct ir_fusion *fusion,
    const struct ir_shape *shape, struct ir_order order);
/*
 * Gives a step that has its input 0 this output, and any residual. It writes them in the order of
 * `rows`, whose innermost axis is the channels.
 */
struct ir_epilogue ir_epilogue_for(struct ir_planner *p, const struct ir_fusion *fusion,
    struct ir_view *output, struct ir_order rows, struct ir_step *step);
void ir_define_fused(struct ir_planner *p, const struct ir_fusion *fusion, struct ir_view *view);
/* Adds the steps that apply the fusion to `input`, which stands for the node's first. */
typedef struct ir_view *ir_summation(struct ir_planner *p, const struct ir_node *node,
    const struct ir_fusion *fusion, struct ir_view *input);
ir_summation ir_sum_rows, ir_sum_windows;
/* Defines the fusion's result. */
void ir_fusion_end(struct ir_planner *p, const struct ir_node *node, const struct ir_fusion *fusion,
    ir_summation *add);

/* wide.c: the same, for a fusion whose epilogue `keeps_sums`. */
void ir_add_wide_sum(
    struct ir_planner *p, const struct ir_node *node, struct ir_fusion fusion, ir_summation *add);

/* product.c */

enum ir_word ir_word_for(const struct ir_planner *p, const struct ir_fusion *fusion);
/* Codes become 16-bit steps from their zero point, for IR_WORD_HALVES. */
struct ir_view *ir_widened(struct ir_planner *p, struct ir_view *codes, int32_t zero);
struct ir_panels ir_panels_for(enum ir_word word, int64_t columns, int64_t words, int vectors,
    const struct ir_kernels *kernels);
/* For words at the positions of a loop, or side by side if that is NULL. */
struct ir_depth ir_depth_for(
    struct ir_planner *p, const struct ir_panels *panels, const struct ir_loop *words);
/* For matrices whose last axis but one is the depth. */
struct ir_packing ir_matrix_packing(
    struct ir_planner *p, const struct ir_view *right, enum ir_word word);
/* The fusion's weights, packed once. Their sums take off the input's zero point unless `widened`.
 */
struct ir_view *ir_packed_weights(
    struct ir_planner *p, const struct ir_fusion *fusion, struct ir_packing packing, bool widened);
/* Blocks the rows, and adds `step`, which comes with its operands. */
void ir_add_product_step(struct ir_planner *p, const struct ir_fusion *fusion,
    struct ir_product product, struct ir_step step);

/* convolution.c */

struct ir_convolution {
    struct ir_window window;
    struct ir_view *input;
    struct ir_shape shape; /* of the output */
    struct ir_fusion fusion;
};

struct ir_view *ir_add_convolution(struct ir_planner *p, const struct ir_convolution *conv);
/* False for a window that reaches too far outside its input to be padded in memory. */
bool ir_can_pad(const struct ir_window *window, const struct ir_shape *input);
/* One axis of a window of one or two, as the y (0) or x (1) of an image. */
struct ir_slide ir_slide_of(const struct ir_window *window, int axis);

/* winograd.c: NULL where a direct convolution is faster. */
struct ir_view *ir_add_winograd(struct ir_planner *p, const struct ir_convolution *conv);

/* lstm_fixed.c: says whether the program had such a call, and adds the scratch that it then needs.
 */
bool ir_replace_fixed_lstm(
    struct ir_planner *p, struct ir_program *program, int64_t *scratch_bytes);

/* move.c */

/* Whether the node can copy elements as they are stored, or as floats when it is no layer. */
bool ir_can_move(const struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, int data_inputs);
/* The value's place in the result of a Concat along the order's innermost axis; NULL for none. */
struct ir_view *ir_room_in_concat(
    struct ir_planner *p, const struct ir_value *value, enum ir_type type, struct ir_order order);
/* Stored codes of the input's grid, on the output's. */
struct ir_view *ir_regridded(struct ir_planner *p, struct ir_view *codes,
    const struct ir_value *input, const struct ir_value *output);
/* An input in the form in which `ir_define_result` wants `output`. */
struct ir_view *ir_to_move(struct ir_planner *p, const struct ir_layer *layer,
    const struct ir_value *input, const struct ir_value *output);

#endif
