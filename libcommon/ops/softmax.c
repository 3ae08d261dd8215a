/* Operators that map each line along one axis to a line of the same length. */
#include <math.h>

#include "libcommon/ops/expand.h"
#include "libcommon/ops/families.h"

struct line_map {
    void (*apply)(const struct ir_node *node, double *line, int64_t count);
};

static void softmax(const struct ir_node *node, double *line, int64_t count)
{
    double top = line[ir_first_largest(line, count)], sum = 0;

    (void)node;
    for (int64_t i = 0; i < count; i++) {
        line[i] = exp(line[i] - top);
        sum += line[i];
    }
    for (int64_t i = 0; i < count; i++)
        line[i] /= sum;
}

static void log_softmax(const struct ir_node *node, double *line, int64_t count)
{
    double top = line[ir_first_largest(line, count)], sum = 0;

    (void)node;
    for (int64_t i = 0; i < count; i++)
        sum += exp(line[i] - top);
    sum = log(sum);
    for (int64_t i = 0; i < count; i++)
        line[i] = line[i] - top - sum;
}

static void hardmax(const struct ir_node *node, double *line, int64_t count)
{
    int64_t best = ir_first_largest(line, count);

    (void)node;
    for (int64_t i = 0; i < count; i++)
        line[i] = i == best;
}

static void unit_norm(const struct ir_node *node, double *line, int64_t count)
{
    bool squares = ir_get_int(node, "p") == 2;
    double norm = 0;

    for (int64_t i = 0; i < count; i++)
        norm += squares ? line[i] * line[i] : fabs(line[i]);
    norm = squares ? sqrt(norm) : norm;
    for (int64_t i = 0; norm != 0 && i < count; i++)
        line[i] /= norm;
}

static bool infer_lines(struct ir_call *call)
{
    int axis;

    return ir_check_types(call, "f") && ir_axis_attribute(call, &axis)
        && (ir_attribute_spec(call->node, "p") == NULL
            || ir_check_range(call, "p", ir_get_int(call->node, "p"), 1, 2))
        && ir_yield_same(call);
}

static bool run_lines(struct ir_call *call)
{
    const struct line_map *map = call->node->op->detail;
    int axis;

    if (!ir_axis_attribute(call, &axis))
        return false;
    struct ir_around around = ir_around_axis(&call->inputs[0]->shape, axis);
    double *values = IR_SCRATCH(call, double, around.length + 1);

    for (int64_t i = 0; values != NULL && i < around.outer * around.inner; i++) {
        struct ir_line line = ir_line_along(around, i);

        ir_load_reals(call->inputs[0], line, values);
        map->apply(call->node, values, line.count);
        ir_store_reals(&call->outputs[0], line, values);
    }
    return values != NULL;
}

struct ir_value *ir_build_softmax(struct ir_builder *b, struct ir_value *x, int64_t axis)
{
    return IR_BUILD(
        b, "Softmax", IR_IN(x), .attribute_count = axis != -1, .attributes = &IR_INT("axis", axis));
}

static bool infer_cumulative(struct ir_call *call)
{
    int rank = call->inputs[0]->shape.rank, axis;

    return ir_check_types(call, "ni") && ir_check_scalars(call, 1, 1)
        && (rank == IR_UNKNOWN || ir_resolve_axis(call, ir_arg_int(call, 1, 0), rank, &axis))
        && ir_yield_same(call);
}

#define ACCUMULATE(type) \
    do { \
        type total = multiplies; \
        for (int64_t k = 0, at = line.first; k < line.count; k++, at += line.step) { \
            type x = ((const type *)call->inputs[0]->data)[at], before = total; \
            total = multiplies ? total * x : total + x; \
            ((type *)y->data)[at] = exclusive ? before : total; \
        } \
    } while (0)

static bool cumulative_in_lane(struct ir_call *call)
{
    bool multiplies = ir_is(call->node, "CumProd");
    bool exclusive = ir_get_flag(call->node, "exclusive");
    bool backwards = ir_get_flag(call->node, "reverse");
    struct ir_tensor *y = &call->outputs[0];
    int axis;

    if (!ir_resolve_axis(call, ir_arg_int(call, 1, 0), y->shape.rank, &axis))
        return false;
    struct ir_around around = ir_around_axis(&y->shape, axis);

    for (int64_t i = 0; i < around.outer * around.inner; i++) {
        struct ir_line line = ir_line_along(around, i);

        if (backwards)
            line =
                (struct ir_line){line.first + (line.count - 1) * line.step, line.count, -line.step};
        if (y->type == IR_F32)
            ACCUMULATE(float);
        else if (y->type == IR_F64)
            ACCUMULATE(double);
        else
            ACCUMULATE(uint64_t);
    }
    return true;
}

static bool run_cumulative(struct ir_call *call)
{
    return ir_run_in_lane(call, cumulative_in_lane);
}

#define LINES(op, traits, function) \
    op, NULL, 1, {1, 1}, IR_ALONG_ROWS | (traits), infer_lines, run_lines, \
        .detail = &(const struct line_map) \
    { \
        function \
    }

static const struct ir_attribute_spec cum_prod_attributes[] = {
    IR_INT_OR("exclusive", 0), IR_INT_OR("reverse", 0), {NULL}};

const struct ir_op ir_softmax_ops[] = {
    {"CumProd", NULL, 26, {2, 2}, 0, infer_cumulative, run_cumulative, .roles = "dg",
        .attributes = cum_prod_attributes},
    {"CumSum", NULL, 11, {2, 2}, IR_HOMOGENEOUS, infer_cumulative, run_cumulative, .roles = "dg",
        .attributes = cum_prod_attributes},
    {LINES("Hardmax", IR_DISCRETE, hardmax), .bounds = {0, 1}, IR_TAKES(IR_INT_OR("axis", -1))},
    {LINES("LogSoftmax", IR_SOFTMAX_LIKE, log_softmax), IR_TAKES(IR_INT_OR("axis", -1))},
    {LINES("LpNormalization", 0, unit_norm), .bounds = {-1, 1},
        IR_TAKES(IR_INT_OR("axis", -1), IR_INT_OR("p", 2))},
    {LINES("Softmax", IR_SOFTMAX_LIKE, softmax), .bounds = {0, 1}, IR_TAKES(IR_INT_OR("axis", -1))},
    {NULL},
};
