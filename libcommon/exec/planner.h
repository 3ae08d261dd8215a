/* Turning a graph into steps. Only libcommon/exec includes this. */
#ifndef IR_EXEC_PLANNER_H
#define IR_EXEC_PLANNER_H

#include "libcommon/exec/plan.h"
#include "libcommon/kernels/host/kernels.h"
#include "libcommon/layers/layer.h"

/* A step that reads only constants, and so runs once, when the plan is made. */
struct ir_preparation {
    ir_host_kernel *kernel;
    struct ir_work work;
    struct ir_buffer *result;
};

struct ir_planner {
    struct ir_plan *plan;
    struct ir_arena *arena; /* the plan's */
    struct ir_arena temporary;
    struct ir_plan_options options;
    const struct ir_kernels *kernels;
    struct ir_view **stored, **reals; /* by value id; NULL until a step makes them */
    struct ir_view **joined; /* by value id: room for a Concat's result, made when a part came */
    const struct ir_layer **whole_layers; /* by node id: integer layers, and floats run as C does */
    const struct ir_layer **float_layers; /* by node id: how the other nodes are grouped */
    bool *done; /* by node id */
    ir_buffer_list buffers;
    IR_LIST(struct ir_preparation) preparations;
    struct ir_error *error;
    bool has_guards;
};

/* plan.c: the one float layer that reads the value, which then need not be stored; or NULL. */
const struct ir_layer *ir_float_reader(const struct ir_planner *p, const struct ir_value *value);

/* planner.c: buffers and steps. */

struct ir_view *ir_new_view(
    struct ir_planner *p, enum ir_type type, const struct ir_shape *shape, struct ir_order order);
/* Row-major room for the value in `type`; a slot where its size is known only at run time. */
struct ir_view *ir_new_room(struct ir_planner *p, const struct ir_value *value, enum ir_type type);
struct ir_view *ir_new_slot(struct ir_planner *p, enum ir_type type);
/* Borrows the data, which no vector kernel may read: it has no slack. */
struct ir_view *ir_borrowed_view(struct ir_planner *p, const struct ir_tensor *tensor);
struct ir_view *ir_keep_view(struct ir_planner *p, struct ir_view view);
/* Keeps the view's buffer alive through the step that is added next. */
void ir_touch(struct ir_planner *p, const struct ir_view *view);
void ir_reserve_scratch(struct ir_plan *plan, int64_t bytes);
void ir_add_step(struct ir_planner *p, struct ir_step step);
#define IR_KEEP(p, parameters) ir_arena_copy((p)->arena, &(parameters), sizeof(parameters))
/* Lets the next step write `output` over `input`, if nothing later reads that and they lie alike.
 */
void ir_offer_in_place(const struct ir_view *input, struct ir_view *output);
/* Bytes that `kernel` fills before the first sample. */
struct ir_view *ir_add_preparation(
    struct ir_planner *p, ir_host_kernel *kernel, struct ir_work work, int64_t bytes);

void ir_mark_done(struct ir_planner *p, const struct ir_layer *layer);

/* layout.c: copies. */

/* Over views of one shape, outermost first as the first of them lies. NULL is no operand. */
struct ir_loop ir_loop_over(const struct ir_view *const views[IR_LOOP_OPERANDS]);
void ir_add_copy(struct ir_planner *p, const struct ir_view *to, const struct ir_view *from);
/* The view itself if it is dense in that order, and otherwise a copy that is. */
struct ir_view *ir_in_order(struct ir_planner *p, struct ir_view *view, struct ir_order order);
/* Copies only if the strides cannot express the shape. */
struct ir_view *ir_reshaped(
    struct ir_planner *p, struct ir_view *view, const struct ir_shape *shape);
/* One of the kernels that take a `struct ir_map`; the result lies as the input does. */
struct ir_view *ir_add_map(struct ir_planner *p, ir_host_kernel *kernel, struct ir_map map,
    struct ir_view *input, enum ir_type type);

struct ir_padding {
    int64_t before[IR_MAX_RANK], after[IR_MAX_RANK];
    uint64_t element; /* its bytes */
};

struct ir_view *ir_padded(struct ir_planner *p, struct ir_view *view,
    const struct ir_padding *padding, struct ir_order order);

/*
 * operands.c: a value in three forms.
 *   stored: codes if it is quantized, with those of a byte grid unsigned (see kernels.h)
 *   plain:  row-major, and codes in their own type
 *   reals:  in the value's own type
 */

/* NULL in a float plan. */
const struct ir_quant *ir_grid_in_plan(const struct ir_planner *p, const struct ir_value *value);
/* One grid of at most 8 bits for the whole tensor. */
bool ir_holds_bytes(const struct ir_planner *p, const struct ir_value *value);
/* The same, or of 16. */
bool ir_holds_codes(const struct ir_planner *p, const struct ir_value *value);
struct ir_grid ir_grid_of(struct irk_format format);
/* Of the elements that a kernel writes for the value on that grid. */
enum ir_type ir_type_on(struct ir_grid grid, const struct ir_value *value);
bool ir_is_watched(const struct ir_planner *p, const struct ir_value *value);
/* A constant's numbers as the plan takes them: those that its codes stand for, if it has any. */
struct ir_tensor ir_planned_constant(
    struct ir_planner *p, const struct ir_value *constant, struct ir_arena *arena);

/* Of a copy, which has the slack that vector kernels need. */
struct ir_view *ir_constant_view(struct ir_planner *p, struct ir_tensor tensor);

struct ir_view *ir_stored(struct ir_planner *p, const struct ir_value *value);
struct ir_view *ir_plain(struct ir_planner *p, const struct ir_value *value);
struct ir_view *ir_plain_in(
    struct ir_planner *p, const struct ir_value *value, struct ir_order order);
struct ir_view *ir_reals(struct ir_planner *p, const struct ir_value *value);
/* For any elements on the value's grid. */
struct ir_view *ir_stored_from_plain(
    struct ir_planner *p, const struct ir_value *value, struct ir_view *view);
void ir_define_stored(struct ir_planner *p, const struct ir_value *value, struct ir_view *view);
void ir_define_plain(struct ir_planner *p, const struct ir_value *value, struct ir_view *view);
void ir_define_reals(struct ir_planner *p, const struct ir_value *value, struct ir_view *view);
/* Across the graph's boundary: row-major, in the value's port type. */
void ir_from_port(struct ir_planner *p, const struct ir_value *input, struct ir_view *port);
struct ir_view *ir_to_port(struct ir_planner *p, const struct ir_value *output);

/* respell.c */

/* Whether vector steps would take the node in another form. */
bool ir_needs_respelling(const struct ir_node *node);
/* Gives each such node that form. Every value keeps its id. */
bool ir_respell(struct ir_graph *graph, struct ir_error *error);

/* relay.c: after the last step is added. The steps that a relay takes over are left empty. */
void ir_form_relays(struct ir_planner *p);

/* observe.c */
void ir_add_observation(struct ir_planner *p, const struct ir_value *value);

/* steps/fallback.c: the plain interpreter and the portable kernels, which take what no other does.
 */
void ir_plan_interpreted(struct ir_planner *p, const struct ir_node *node);
void ir_plan_portable(struct ir_planner *p, const struct ir_layer *layer);

/* careful.c: a guard goes ahead of a step that `confines_nan` rules out. */
void ir_guard_against_nan(struct ir_planner *p, struct ir_view *input);
/* For a finished plan with guards. `graph` is the caller's own. */
void ir_foresee_careful_plan(struct ir_planner *p, const struct ir_graph *graph);

#endif
