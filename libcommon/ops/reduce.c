/* Reductions over a list of axes. Reals accumulate in float64, and integers exactly. */
#include <math.h>

#include "libcommon/ops/call.h"
#include "libcommon/ops/families.h"
#include "libcommon/ops/walk.h"

enum { CHUNK = 512 };

/* Folds `count` elements into one total, or with a `step` of 1 each into its own. */
typedef void fold_loop(const void *elements, int64_t count, void *totals, int64_t step);

struct reduction {
    const char *kinds;
    double start;
    fold_loop *reals, *signed_integers, *unsigned_integers; /* `reals` stands in for NULL */
    double (*finish)(double total);
    bool averages;
};

#define FOLD_LOOP(name, type, formula) \
    static void name(const void *elements, int64_t count, void *totals, int64_t step) \
    { \
        type total = *(type *)totals; \
\
        for (int64_t i = 0; step == 0 && i < count; i++) { \
            type x = ((const type *)elements)[i]; \
            total = (formula); \
        } \
        *(type *)totals = total; \
        for (int64_t i = 0; step != 0 && i < count; i++) { \
            type x = ((const type *)elements)[i]; \
            total = ((type *)totals)[i]; \
            ((type *)totals)[i] = (formula); \
        } \
    }

static double log_add_exp(double a, double b)
{
    if (a == b)
        return a + M_LN2;
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

FOLD_LOOP(sum_reals, double, total + x)
FOLD_LOOP(sum_bits, uint64_t, total + x)
FOLD_LOOP(square_reals, double, total + x * x)
FOLD_LOOP(square_bits, uint64_t, total + x * x)
FOLD_LOOP(magnitude_reals, double, total + fabs(x))
FOLD_LOOP(magnitude_signed, uint64_t, total + ((int64_t)x < 0 ? 0 - x : x))
FOLD_LOOP(product_reals, double, (total) * (x))
FOLD_LOOP(product_bits, uint64_t, (total) * (x))
FOLD_LOOP(max_reals, double, x > total || isnan(x) ? x : total)
FOLD_LOOP(max_signed, int64_t, x > total ? x : total)
FOLD_LOOP(max_unsigned, uint64_t, x > total ? x : total)
FOLD_LOOP(min_reals, double, x < total || isnan(x) ? x : total)
FOLD_LOOP(min_signed, int64_t, x < total ? x : total)
FOLD_LOOP(min_unsigned, uint64_t, x < total ? x : total)
FOLD_LOOP(exponential_reals, double, log_add_exp(total, x))

/* The input's shape with the reduced axes as ones, and which those are. */
static bool plan_reduction(const struct ir_call *call, struct ir_shape *kept, bool *reduced)
{
    struct ir_ints axes;

    *kept = call->inputs[0]->shape;
    if (!ir_arg_ints(call, 1, &axes))
        return false;
    bool all = axes.count == 0 && !ir_get_flag(call->node, "noop_with_empty_axes");

    for (int axis = 0; axis < kept->rank; axis++)
        reduced[axis] = all;
    for (int i = 0, axis; i < axes.count; i++) {
        if (!ir_resolve_axis(call, axes.at[i], kept->rank, &axis))
            return false;
        reduced[axis] = true;
    }
    for (int axis = 0; axis < kept->rank; axis++)
        if (reduced[axis])
            kept->dims[axis] = 1;
    return true;
}

static bool infer_reduce(struct ir_call *call)
{
    const struct reduction *reduction = call->node->op->detail;
    bool keeps = ir_get_flag(call->node, "keepdims"), reduced[IR_MAX_RANK];
    struct ir_shape shape = call->inputs[0]->shape;

    if (!ir_check_types(call, reduction->kinds))
        return false;
    if (shape.rank == IR_UNKNOWN || !ir_arg_is_known(call, 1)) {
        bool to_scalar =
            ir_arg(call, 1) == NULL && !keeps && !ir_get_flag(call->node, "noop_with_empty_axes");

        return ir_yield_shape(
            call, to_scalar ? IR_SCALAR : ir_unknown_dims(keeps ? shape.rank : IR_UNKNOWN));
    }
    if (!plan_reduction(call, &shape, reduced))
        return false;
    for (int axis = shape.rank - 1; !keeps && axis >= 0; axis--)
        if (reduced[axis])
            ir_shape_remove(&shape, axis);
    return ir_yield_shape(call, shape);
}

static void accumulate(const struct ir_tensor *x, fold_loop *fold, struct ir_tensor *totals)
{
    int rank = x->shape.rank;
    double chunk[CHUNK];
    struct ir_walk walk;

    ir_walk_start(&walk, &x->shape, 2,
        (struct ir_strides[]){ir_strides_in(&x->shape, rank), ir_strides_in(&totals->shape, rank)});
    for (; !walk.done; ir_walk_next(&walk)) {
        for (int64_t done = 0; done < walk.length; done += CHUNK) {
            struct ir_line line =
                IR_RUN_OF(walk.offset[0] + done, IR_MIN(CHUNK, walk.length - done));
            double *target = (double *)totals->data + walk.offset[1] + done * walk.step[1];

            if (x->type != totals->type)
                ir_load_reals(x, line, chunk);
            fold(x->type != totals->type ? chunk : ir_element(x, line.first), line.count, target,
                walk.step[1]);
        }
    }
}

static void finish(const struct reduction *reduction, int64_t share, struct ir_tensor *totals)
{
    int64_t count = ir_tensor_elements(totals);

    for (int64_t i = 0; reduction->finish != NULL && i < count; i++)
        ((double *)totals->data)[i] = reduction->finish(((double *)totals->data)[i]);
    for (int64_t i = 0; reduction->averages && i < count; i++) {
        if (totals->type == IR_F64)
            ((double *)totals->data)[i] /= (double)share;
        else if (totals->type == IR_I64)
            ((int64_t *)totals->data)[i] /= IR_MAX(share, 1);
        else
            ((uint64_t *)totals->data)[i] /= IR_MAX(share, 1);
    }
}

static bool run_reduce(struct ir_call *call)
{
    const struct reduction *reduction = call->node->op->detail;
    struct ir_tensor x = *call->inputs[0], *y = &call->outputs[0], totals = {IR_F64};
    const struct ir_type_info *info = ir_type_info(x.type);
    fold_loop *fold = info->is_signed ? reduction->signed_integers : reduction->unsigned_integers;
    double start = reduction->start, storage;
    bool reduced[IR_MAX_RANK];

    if (info->is_float || fold == NULL) {
        fold = reduction->reals;
    } else {
        totals.type = ir_lane_type(ir_lane_of(x.type));
        start = x.type == IR_BOOL ? start > 0 : fmax(fmin(start, info->highest), info->lowest);
        if (!ir_view_as(call, call->inputs[0], totals.type, &x))
            return false;
    }
    if (!plan_reduction(call, &totals.shape, reduced)
        || !ir_tensor_allocate(call->arena, &totals, call->node, call->error))
        return false;
    ir_tensor_set_real(&(struct ir_tensor){totals.type, .data = &storage}, 0, start);
    ir_fill(&totals, &storage);
    accumulate(&x, fold, &totals);
    finish(reduction, ir_tensor_elements(&x) / IR_MAX(ir_tensor_elements(y), 1), &totals);
    ir_tensor_convert(&totals, y);
    return true;
}

static const struct ir_attribute_spec reduction_attributes[] = {
    IR_INT_OR("keepdims", 1), IR_INT_OR("noop_with_empty_axes", 0), {NULL}};

#define REDUCE(op, traits, ...) \
    op, NULL, 1, {1, 2}, IR_REDUCES | (traits), infer_reduce, run_reduce, \
        .attributes = reduction_attributes, .roles = "dg", .detail = &(const struct reduction) \
    { \
        __VA_ARGS__ \
    }

const struct ir_op ir_reduce_ops[] = {
    {REDUCE("ReduceL1", IR_HOMOGENEOUS, "ni", 0, magnitude_reals, magnitude_signed, sum_bits)},
    {REDUCE("ReduceL2", IR_HOMOGENEOUS, "ni", 0, square_reals, .finish = sqrt)},
    {REDUCE("ReduceLogSum", 0, "ni", 0, sum_reals, .finish = log)},
    {REDUCE("ReduceLogSumExp", 0, "ni", -INFINITY, exponential_reals)},
    {REDUCE("ReduceMax", IR_TAKES_LARGEST | IR_HOMOGENEOUS, "vi", -INFINITY, max_reals, max_signed,
        max_unsigned)},
    {REDUCE("ReduceMean", IR_AVERAGES | IR_HOMOGENEOUS, "ni", 0, sum_reals, sum_bits, sum_bits,
        .averages = true)},
    {REDUCE("ReduceMin", IR_TAKES_SMALLEST | IR_HOMOGENEOUS, "vi", INFINITY, min_reals, min_signed,
        min_unsigned)},
    {REDUCE("ReduceProd", 0, "ni", 1, product_reals, product_bits, product_bits)},
    {REDUCE("ReduceSum", IR_SUMS | IR_HOMOGENEOUS, "ni", 0, sum_reals, sum_bits, sum_bits)},
    {REDUCE("ReduceSumSquare", 0, "ni", 0, square_reals, square_bits, square_bits)},
    {NULL},
};
