/* Turning a layer into kernel calls: what the operator families share. */
#ifndef IR_EXEC_LOWERING_H
#define IR_EXEC_LOWERING_H

#include "libcommon/ops/op.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/ops/window.h"
#include "libcommon/program/integer.h"
#include "libcommon/program/program.h"

/* Kernels index with 32 bits, and count bytes of up to 8 an element. */
#define IR_MOST_KERNEL_ELEMENTS (INT64_C(1) << 28)

/* An attribute that only an expansion's LSTM has: see `rounds_state` in `irk_recurrent`. */
#define IR_ROUNDS_STATE "rounds_state"

struct ir_lowering {
    struct ir_arena *arena;
    struct ir_program *program;
    struct ir_names places; /* a `struct ir_operand` for each computed value, by name */
    bool measuring; /* only sizes are wanted, so large arrays may be left NULL */
    int64_t scratch_top;
    int nesting; /* of expansions */
    const char *obstacle;
    bool is_channels_last; /* all images are, for a lowerer that works either way */
    const struct ir_core *core; /* NULL where only portable kernels may be called */
};

/* Each gives false, with an obstacle, for a layer that it cannot do. */
typedef bool ir_lowerer(struct ir_lowering *l, const struct ir_layer *layer);

typedef bool ir_layer_test(const struct ir_layer *layer);

/* Emits a core's own calls in place of one of a portable kernel, or else gives false. */
typedef bool ir_substitute(
    struct ir_lowering *l, const void *layer, const struct ir_operand *operands);
/* NULL for none. */
ir_substitute *ir_substitute_for(const struct ir_core *core, const char *kernel);

/* With the kernels of the layer's core, converting any tensor that does not lie as they want. */
ir_lowerer ir_lower_on_core;
ir_lowerer ir_lower_layer, ir_lower_expansion, ir_lower_branches, ir_lower_loop;
ir_lowerer ir_lower_integer_filter, ir_lower_determinant, ir_lower_bit_cast;
ir_lowerer ir_lower_top_boxes, ir_lower_regions;
ir_lowerer ir_lower_filter, ir_lower_product, ir_lower_fourier;
ir_lowerer ir_lower_unary, ir_lower_binary, ir_lower_select;
ir_lowerer ir_lower_pool, ir_lower_reduction, ir_lower_rank, ir_lower_cumulative_sum;
ir_lowerer ir_lower_softmax, ir_lower_standardization, ir_lower_norm, ir_lower_local_response;
ir_lowerer ir_lower_conversion, ir_lower_transpose, ir_lower_slice, ir_lower_concat, ir_lower_split;
ir_lowerer ir_lower_repeat, ir_lower_blocks, ir_lower_pad, ir_lower_gather;
ir_lowerer ir_lower_indexed, ir_lower_warp;
ir_lowerer ir_lower_full_lstm;
/* False, with no obstacle, for a layer that is not a standard LSTM in integers. */
ir_lowerer ir_lower_fixed_lstm;
ir_lowerer ir_lower_resize, ir_lower_recurrent, ir_lower_forest;

/* Gives the layer's inputs and outputs their places. */
void ir_place_ends(struct ir_lowering *l, const struct ir_layer *layer);
/* Sets the layer's sizes and costs. One whose subgraphs hold codes becomes `integer`. */
bool ir_measure_layer(struct ir_layer *layer);
bool ir_is_control(const struct ir_node *node);
/* Whether it reads an empty tensor, which the lowerers do not expect. */
bool ir_needs_expansion(const struct ir_layer *layer);
/* Whether the kernels can hold the value, which may be NULL. */
bool ir_check_value(struct ir_lowering *l, const struct ir_value *value);

bool ir_refuse(struct ir_lowering *l, const char *format, ...) IR_PRINTF(2, 3);

/* `name` is as in `struct ir_kernel`. The description is copied. False if it would lose bits. */
bool ir_emit(
    struct ir_lowering *l, const char *name, const void *layer, const struct ir_operand *operands);
#define IR_EMIT(l, name, layer, ...) \
    ir_emit(l, name, layer, (struct ir_operand[IR_CALL_OPERANDS]){__VA_ARGS__})

/* Ends the run if the byte there is not 0. */
void ir_fail_if(struct ir_lowering *l, struct ir_operand condition);
/* Ends the run if the node's input 1 is out of range for axes of these sizes. It gives true. */
bool ir_check_indices(
    struct ir_lowering *l, const struct ir_layer *layer, int32_t depth, const int32_t *sizes);
/* For a call that the lowering has counted itself, just after it is emitted. */
void ir_set_instructions(struct ir_lowering *l, int64_t instructions);
/* `elements` is what the layer writes, for kernels that have no count of their own. */
int64_t ir_call_instructions(const struct ir_kernel_call *call, int64_t elements);

/* Records constant data that a description points at, and gives it back. NULL stays NULL. */
const void *ir_keep(struct ir_lowering *l, const void *data, enum ir_type type, int64_t count);
/* For one that a substitute has no use for. */
void ir_forget(struct ir_lowering *l, const void *data);
/* As `ir_keep`, but as an operand. While measuring, `data` may be NULL. */
struct ir_operand ir_array_operand(
    struct ir_lowering *l, const void *data, enum ir_type type, int64_t count);
/* Nowhere for NULL. */
struct ir_operand ir_operand_of(struct ir_lowering *l, const struct ir_value *value);
/* The layer's first output, with its folded activation. */
struct ir_operand ir_result_of(struct ir_lowering *l, const struct ir_layer *layer);
/* Its format is float. */
struct ir_operand ir_borrow(struct ir_lowering *l, int64_t bytes);
struct ir_operand ir_borrow_like(
    struct ir_lowering *l, const struct ir_shape *shape, struct irk_format format);
void ir_place(struct ir_lowering *l, const struct ir_value *value, struct ir_operand operand);

/* The greatest, of two numbers that are not negative. */
int64_t ir_common_divisor(int64_t a, int64_t b);
bool ir_same_format(struct irk_format a, struct irk_format b);
struct irk_format ir_plain_format(enum ir_type type);
bool ir_is_plain_integer(struct irk_format format);

/* A subgraph or an expansion. */
struct ir_inner_graph {
    struct ir_graph *graph;
    ir_layer_list layers;
    int nesting; /* 0 for a subgraph */
};

/* Gives the graph the profile of that node's, and has it freed with the arena. */
struct ir_graph *ir_own_graph(
    struct ir_lowering *l, struct ir_graph *graph, const struct ir_node *by);
/* There is an operand for each port, in any format. One that nothing needs may be nowhere. */
bool ir_lower_graph(struct ir_lowering *l, const struct ir_inner_graph *inner,
    const struct ir_operand *inputs, const struct ir_operand *outputs);

/* A view of up to three tensors with the same dimensions. */
struct ir_strided {
    int rank;
    int64_t dims[2 * IR_MAX_RANK], steps[3][2 * IR_MAX_RANK];
    int64_t starts[2];
};

/* Merges the axes that run on into each other. */
bool ir_walk_of(struct ir_lowering *l, const struct ir_strided *view, struct irk_walk *walk);
/* Steps through `count` shapes, each broadcast to `result`. */
bool ir_broadcast_walk(struct ir_lowering *l, const struct ir_shape *result, int count,
    const struct ir_shape *const *shapes, struct irk_walk *walk);
/* The shape with axes of 1 ahead of it, up to that rank. */
struct ir_shape ir_aligned_shape(const struct ir_shape *shape, int rank);
/* Which axis lies at that place in memory. */
int ir_stored_axis(const struct ir_lowering *l, int place, int rank);
/* Row-major where that is the same. */
struct ir_tensor_layout ir_channels_last_layout(const struct ir_value *value);
/* For a tensor that is row-major or channels-last. */
void ir_layout_strides(
    const struct ir_shape *shape, struct ir_tensor_layout layout, int64_t *strides);
/* A Transpose's `perm`, with its default. */
void ir_transposition_of(const struct ir_node *node, int64_t *order);
/* A reduction over those lanes, and the kind of a pool's; -1 for a kind that no kernel has. */
struct irk_reduce ir_reduction_of(const struct ir_layer *layer, struct irk_lanes lanes);
int32_t ir_window_reduction_of(const struct ir_node *node);
/* The shape as a view in which the first two tensors are both dense. */
struct ir_strided ir_dense_view(const struct ir_shape *shape);
/* Axes `first` to `end - 1` as the middle one. */
struct irk_lanes ir_lanes_of(const struct ir_shape *shape, int first, int end);
bool ir_portable_window(
    struct ir_lowering *l, const struct ir_node *node, struct irk_window *window);

struct irk_move ir_move_between(
    const struct ir_graph *graph, struct irk_format input, struct irk_format output);
bool ir_emit_copy(struct ir_lowering *l, const struct ir_graph *graph,
    const struct ir_strided *view, struct ir_operand input, struct ir_operand output);
/* Copies a whole tensor, unless the output is nowhere or is the input. */
bool ir_emit_transfer(struct ir_lowering *l, const struct ir_value *like, struct ir_operand input,
    struct ir_operand output);
/* Writes `input` with its axes in `order`. */
bool ir_emit_permutation(struct ir_lowering *l, const struct ir_value *input, const int64_t *order,
    struct ir_operand output);

/* For each axis of an input, where each output coordinate reads; -1 reads the filler. */
struct ir_remapping {
    int32_t *coordinates[IR_MAX_RANK]; /* NULL for an axis that stays as it is */
    float filler;
};

bool ir_emit_remap(struct ir_lowering *l, const struct ir_layer *layer, struct ir_operand input,
    const struct ir_shape *input_shape, const struct ir_remapping *map);

/* An elementwise function by its operator's name; NULL when there is none. */
irk_real_function *ir_real_function(const char *op_type);
/* One for plain integers or float64 in that format, which does not pass through float32. */
irk_integer_function *ir_exact_function(const char *op_type, struct irk_format format);
/* The function with the defaults of its parameters. */
struct irk_activation ir_activation_named(const char *op_type);
int ir_activation_parameter_count(const char *op_type);

/* A recurrent node's gate, candidate and squash, as far as it has them. Gives an unknown one's
 * name. */
const char *ir_find_cell_activations(
    const struct ir_node *node, int64_t direction, struct irk_activation found[3]);

#endif
