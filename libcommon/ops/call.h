/* What every family of operators needs: checking a call's inputs, and moving their elements. */
#ifndef IR_OPS_CALL_H
#define IR_OPS_CALL_H

#include "libcommon/ops/op.h"

/* The most arithmetic that one node may ask for. */
#ifndef IR_MAX_STEPS
#define IR_MAX_STEPS 1e12
#endif
/* The `max` of an operator that takes any number of inputs. */
#define IR_MANY INT32_MAX
#define IR_ANY_SHAPE ((struct ir_shape){.rank = IR_UNKNOWN})

/* Status 2, for a node that breaks its operator's rules. Returns false. */
#define IR_INVALID(call, ...) \
    (ir_reject((call)->error, (call)->node, \
         "export the model again, or check the shapes and data given to it", __VA_ARGS__), \
        false)

/* NULL when absent. */
const struct ir_tensor *ir_arg(const struct ir_call *call, int index);
/* True when the input is absent or its elements are there to read. */
bool ir_arg_is_known(const struct ir_call *call, int index);
/* The input's shape, or `rank` unknown dimensions when not even its rank is known. */
struct ir_shape ir_arg_shape(const struct ir_call *call, int index, int rank);
/* The first element, or the fallback when the input is absent or has no data. */
double ir_arg_real(const struct ir_call *call, int index, double fallback);
int64_t ir_arg_int(const struct ir_call *call, int index, int64_t fallback);

/* Every check passes on what is absent or not known yet. */

/*
 * A letter an input, the last one serving for the rest: f float, i integer, n either, b bool,
 * v any of those, t any tensor, s sequence, * anything. A digit asks for that input's type.
 */
bool ir_check_types(const struct ir_call *call, const char *kinds);
bool ir_check_rank(const struct ir_call *call, int index, int low, int high);
bool ir_check_shape(const struct ir_call *call, int index, struct ir_shape want);
/* Inputs `first` to `last` hold one element each. */
bool ir_check_scalars(const struct ir_call *call, int first, int last);
/* The input stretches to `shape` without changing it. */
bool ir_check_stretches(const struct ir_call *call, int index, const struct ir_shape *shape);
bool ir_check_result_rank(const struct ir_call *call, int64_t rank);
bool ir_check_range(
    const struct ir_call *call, const char *what, int64_t value, int64_t low, int64_t high);
/* Once in a run, before the work. */
bool ir_check_steps(const struct ir_call *call, double steps);
/* The sum of what this thread has checked since it last asked. */
double ir_take_checked_steps(void);

/* Counts a negative axis from the end. */
bool ir_resolve_axis(const struct ir_call *call, int64_t axis, int rank, int *result);
/* The `axis` attribute, for input 0. IR_UNKNOWN when that has no rank yet. */
bool ir_axis_attribute(const struct ir_call *call, int *axis);
/* A numeric element type that an attribute names. `fallback` serves where it names none. */
bool ir_type_attribute(
    const struct ir_call *call, const char *name, enum ir_type fallback, enum ir_type *type);

/* An attribute's floats, ints, strings or tensor, seen as a vector. False when it has no elements.
 */
bool ir_attribute_list(const struct ir_node *node, const char *name, struct ir_tensor *list);
/* The first of the named attributes that has elements. */
bool ir_first_list(const struct ir_node *node, const char *const *names, struct ir_tensor *list);

/* A short list of integers: axes, pads, a shape. */
struct ir_ints {
    int count; /* may be IR_UNKNOWN; 0 when absent */
    bool known;
    int64_t at[2 * IR_MAX_RANK];
};

bool ir_arg_ints(const struct ir_call *call, int index, struct ir_ints *ints);
bool ir_attribute_ints(const struct ir_call *call, const char *name, struct ir_ints *ints);
/* Makes each axis non-negative and refuses repeats. An empty list stays empty. */
bool ir_resolve_axes(const struct ir_call *call, struct ir_ints *axes, int rank);
/* The same, but an empty list becomes 0 to `count - 1`. */
bool ir_resolve_axes_or_first(
    const struct ir_call *call, struct ir_ints *axes, int rank, int count);
/* An input whose elements are dimensions. */
bool ir_arg_as_shape(const struct ir_call *call, int index, struct ir_shape *shape);

/* Sets an output's type and shape, if the node has that output. Returns true. */
bool ir_yield(struct ir_call *call, int index, enum ir_type type, struct ir_shape shape);
/* Output 0 gets the type of input 0. */
bool ir_yield_shape(struct ir_call *call, struct ir_shape shape);
/* Output 0 gets the type and shape of input 0. */
bool ir_yield_same(struct ir_call *call);
/* For `run`: gives an output whose shape depends on values that shape, and its data. */
bool ir_yield_allocated(struct ir_call *call, int index, struct ir_shape shape);
/* NULL when the node has no such output, or nobody made room for it. */
struct ir_tensor *ir_result(const struct ir_call *call, int index);

/* Arithmetic on dimensions: an unknown one spreads, and results saturate above the size limit. */
int64_t ir_dim_add(int64_t a, int64_t b);
int64_t ir_dim_multiply(int64_t a, int64_t b);
int64_t ir_dim_divide(int64_t a, int64_t b);
/* Takes what `other` knows. False when they disagree. */
bool ir_dim_merge(int64_t *dim, int64_t other);
/* A count of multiplications, capped so that those of a whole graph still add up. */
int64_t ir_macs_of(double count);
struct ir_shape ir_unknown_dims(int rank);
void ir_shape_insert(struct ir_shape *shape, int axis, int64_t dim);
void ir_shape_remove(struct ir_shape *shape, int axis);
/* Widens `shape` to cover `other`, by numpy's rule. */
bool ir_broadcast(const struct ir_call *call, struct ir_shape *shape, const struct ir_shape *other);

/* A static shape seen as three axes, with one of its own in the middle. */
struct ir_around {
    int64_t outer, length, inner;
};

struct ir_around ir_around_axis(const struct ir_shape *shape, int axis);

/* Zeroed. NULL, with the error set, when there is no room. */
void *ir_scratch(const struct ir_call *call, int64_t count, size_t size);
#define IR_SCRATCH(call, type, count) ((type *)ir_scratch(call, count, sizeof(type)))

/* The tensor itself when it has that type, else a converted copy. */
bool ir_view_as(const struct ir_call *call, const struct ir_tensor *tensor, enum ir_type type,
    struct ir_tensor *view);
/* All the elements of a present input. NULL when there is no room. */
const double *ir_arg_reals(const struct ir_call *call, int index);
const int64_t *ir_arg_integers(const struct ir_call *call, int index);

/* The four types that arithmetic is written for. Narrower ones widen to these. */
enum ir_lane { IR_LANE_F32, IR_LANE_F64, IR_LANE_I64, IR_LANE_U64, IR_LANE_COUNT };

enum ir_lane ir_lane_of(enum ir_type type);
enum ir_type ir_lane_type(enum ir_lane lane);
/* Calls `run` with all inputs and outputs that have input 0's type converted to `type`. */
bool ir_run_as(struct ir_call *call, enum ir_type type, bool (*run)(struct ir_call *call));
bool ir_run_in_lane(struct ir_call *call, bool (*run)(struct ir_call *call));

/* Evenly spaced elements of a tensor. */
struct ir_line {
    int64_t first, count, step;
};

#define IR_RUN_OF(first, count) ((struct ir_line){first, count, 1})
/* Line `index`, of `outer * inner`, along the middle axis. */
struct ir_line ir_line_along(struct ir_around around, int64_t index);
void ir_load_reals(const struct ir_tensor *tensor, struct ir_line line, double *reals);
void ir_store_reals(struct ir_tensor *tensor, struct ir_line line, const double *reals);
int64_t ir_first_largest(const double *values, int64_t count);
void *ir_element(const struct ir_tensor *tensor, int64_t index);
/* Sets every element to `*value`, or when that is NULL to zero or the empty string. */
void ir_fill(struct ir_tensor *tensor, const void *value);
/* The `run` of operators whose output has the bytes of input 0. */
bool ir_run_copy(struct ir_call *call);

#endif
