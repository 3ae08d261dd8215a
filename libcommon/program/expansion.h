/* Forms that no kernel takes, written with operators that have one. Every shape is static. */
#ifndef IR_PROGRAM_EXPANSION_H
#define IR_PROGRAM_EXPANSION_H

#include "libcommon/ops/expand.h"

/* The most elements in a constant that an expansion works out. */
enum { IR_LARGEST_TABLE = 1 << 24 };

/* As the `expand` of an operator's row. */
typedef bool ir_expansion(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results);

ir_expansion ir_expand_clip, ir_expand_is_inf, ir_expand_shrink, ir_expand_dropout;
ir_expansion ir_expand_identity, ir_expand_power, ir_expand_gemm, ir_expand_training_norm;
ir_expansion ir_expand_hardmax, ir_expand_one_hot, ir_expand_filled_pad, ir_expand_tile;
ir_expansion ir_expand_running_axis, ir_expand_fourier_axis, ir_expand_reversal;
ir_expansion ir_expand_cache_update, ir_expand_affine_grid, ir_expand_log_sum_exp;
ir_expansion ir_expand_quantize, ir_expand_dequantize, ir_expand_dynamic_quantize;
ir_expansion ir_expand_dynamic_lstm, ir_expand_integer_product, ir_expand_linear_product;
ir_expansion ir_expand_convolution, ir_expand_pool_indices, ir_expand_power_pool;
ir_expansion ir_expand_unpool, ir_expand_columns, ir_expand_deformed_convolution;
ir_expansion ir_expand_labels, ir_expand_categories, ir_expand_grams;
ir_expansion ir_expand_support_classifier, ir_expand_support_regressor;

/* A constant of zeros to fill; NULL when it is too large. */
struct ir_value *ir_build_table(struct ir_builder *b, enum ir_type type, struct ir_shape shape);
/* 0, 1, 2 and so on as int64, along one axis of a shape that is otherwise ones. */
struct ir_value *ir_build_count(struct ir_builder *b, const struct ir_shape *like, int axis);
/* A vector, turned to run along one axis of a tensor of that rank. One element becomes a scalar. */
struct ir_value *ir_build_along(struct ir_builder *b, struct ir_value *x, int rank, int axis);
/* The convolution that `node` describes, as a matrix product. It takes any type and rank. */
struct ir_value *ir_build_gathered_convolution(
    struct ir_builder *b, const struct ir_node *node, struct ir_value *x, struct ir_value *weights);
/* The node again, with other inputs. */
#define IR_AGAIN(b, node, ...) \
    IR_BUILD(b, (node)->op_type, IR_IN(__VA_ARGS__), .attributes_of = (node))

#endif
