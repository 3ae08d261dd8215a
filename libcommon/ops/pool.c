/* Pools, a plane at a time. */
#include <math.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/sliding.h"
#include "libcommon/ops/walk.h"

enum kind { LARGEST, AVERAGE, NORM };

static const enum kind largest = LARGEST, average = AVERAGE, norm = NORM;

struct pool {
    enum kind kind;
    double power;
    struct ir_window window;
    struct ir_spans spans;
    int64_t inputs, outputs; /* in a plane */
    double *plane, *pooled, *divisors;
    int64_t *winners; /* NULL unless MaxPool's indices are wanted */
};

static enum kind kind_of(const struct ir_call *call)
{
    return *(const enum kind *)call->node->op->detail;
}

static bool infer_pool(struct ir_call *call)
{
    struct ir_shape x = ir_arg_shape(call, 0, 2);
    struct ir_window window;

    if (!ir_check_types(call, kind_of(call) == LARGEST ? "n" : "f")
        || (kind_of(call) == NORM
            && !ir_check_range(call, "p", ir_get_int(call->node, "p"), 1, INT32_MAX))
        || !ir_resolve_window(call, &window))
        return false;
    struct ir_shape shape = ir_window_result(&window, x.dims[0], x.dims[1]);

    if (ir_is(call->node, "MaxPool"))
        ir_yield(call, 1, IR_I64, shape);
    return ir_yield_shape(call, shape);
}

static void count_taps(struct pool *pool, bool with_padding)
{
    int64_t place[IR_MAX_RANK] = {0};

    for (int64_t o = 0; o < pool->outputs; o++) {
        double count = 1;

        for (int i = 0; i < pool->window.axes; i++)
            count *= (double)ir_window_taps(&pool->window, i, place[i], with_padding);
        pool->divisors[o] = fmax(count, 1);
        ir_next_index(pool->window.axes, pool->window.output, place);
    }
}

static void pool_span(const struct pool *pool, struct ir_span span)
{
    const double *x = pool->plane + span.input;
    const int64_t step = pool->spans.step;
    double *y = pool->pooled + span.output;

    if (pool->kind != LARGEST) {
        for (int64_t i = 0; i < span.count; i++)
            y[i] += x[i * step];
    } else if (pool->winners == NULL) {
        for (int64_t i = 0; i < span.count; i++)
            y[i] = x[i * step] > y[i] ? x[i * step] : y[i];
    } else {
        for (int64_t i = 0, *winner = pool->winners + span.output; i < span.count; i++) {
            if (x[i * step] > y[i] || winner[i] < 0) {
                y[i] = x[i * step];
                winner[i] = span.input + i * step;
            }
        }
    }
}

static void pool_plane(struct pool *pool)
{
    for (int64_t i = 0; pool->kind == NORM && i < pool->inputs; i++)
        pool->plane[i] = pow(fabs(pool->plane[i]), pool->power);
    for (int64_t o = 0; o < pool->outputs; o++)
        pool->pooled[o] = pool->kind == LARGEST ? -INFINITY : 0;
    for (int64_t o = 0; pool->winners != NULL && o < pool->outputs; o++)
        pool->winners[o] = -1;
    for (int64_t s = 0; s < pool->spans.count; s++)
        pool_span(pool, pool->spans.items[s]);
    for (int64_t o = 0; pool->kind == AVERAGE && o < pool->outputs; o++)
        pool->pooled[o] /= pool->divisors[o];
    for (int64_t o = 0; pool->kind == NORM && o < pool->outputs; o++)
        pool->pooled[o] = pow(pool->pooled[o], 1 / pool->power);
}

/* Makes a plane's indices count from the tensor's start, column-major if asked. */
static void finish_indices(const struct pool *pool, int64_t plane, bool column_major)
{
    for (int64_t o = 0; o < pool->outputs; o++) {
        int64_t index = pool->winners[o], flipped = 0;

        if (index < 0)
            continue;
        for (int i = pool->window.axes - 1; column_major && i >= 0; i--) {
            flipped = flipped * pool->window.input[i] + index % pool->window.input[i];
            index /= pool->window.input[i];
        }
        pool->winners[o] = plane * pool->inputs + (column_major ? flipped : index);
    }
}

static bool run_pool(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0], *indices = ir_result(call, 1);
    struct pool pool = {kind_of(call), (double)ir_get_int(call->node, "p")};
    const struct ir_window *window = &pool.window;

    if (!ir_resolve_window(call, &pool.window))
        return false;
    int64_t taps = ir_window_size(window, window->kernel);

    pool.inputs = ir_window_size(window, window->input);
    pool.outputs = ir_window_size(window, window->output);
    if (!ir_check_steps(call, (double)ir_tensor_elements(y) * (double)taps)
        || !ir_spans_reserve(call, window, pool.outputs, &pool.spans))
        return false;
    pool.plane = IR_SCRATCH(call, double, pool.inputs + 2 * pool.outputs);
    if (pool.plane == NULL)
        return false;
    pool.pooled = pool.plane + pool.inputs;
    pool.divisors = pool.pooled + pool.outputs;
    if (taps > 0)
        ir_spans_find(window, 0, pool.outputs, &pool.spans);
    if (pool.kind == AVERAGE)
        count_taps(&pool, ir_get_flag(call->node, "count_include_pad"));
    for (int64_t plane = 0; plane < y->shape.dims[0] * y->shape.dims[1]; plane++) {
        pool.winners = indices != NULL ? ir_element(indices, plane * pool.outputs) : NULL;
        ir_load_reals(call->inputs[0], IR_RUN_OF(plane * pool.inputs, pool.inputs), pool.plane);
        pool_plane(&pool);
        ir_store_reals(y, IR_RUN_OF(plane * pool.outputs, pool.outputs), pool.pooled);
        if (indices != NULL)
            finish_indices(&pool, plane, ir_get_flag(call->node, "storage_order"));
    }
    return true;
}

static bool unpooled_shape(const struct ir_call *call, struct ir_shape *shape)
{
    struct ir_shape x = ir_arg_shape(call, 0, 2);
    struct ir_window window;

    if (!ir_resolve_window(call, &window))
        return false;
    *shape = ir_window_result(&window, x.dims[0], x.dims[1]);
    return true;
}

static bool infer_unpool(struct ir_call *call)
{
    struct ir_shape shape;

    return ir_check_types(call, "ni") && ir_check_shape(call, 1, call->inputs[0]->shape)
        && unpooled_shape(call, &shape)
        && (ir_arg(call, 2) == NULL
            || (ir_check_shape(call, 2, IR_SHAPE(shape.rank)) && ir_arg_as_shape(call, 2, &shape)))
        && ir_yield_shape(call, shape);
}

/* Whether each index, counted through the output's shape, lies in its own element's window. */
static bool indexes_output(const struct ir_call *call)
{
    const struct ir_shape *x = &call->inputs[0]->shape, *y = &call->outputs[0].shape;
    int64_t place[IR_MAX_RANK] = {0};
    struct ir_window window;

    if (!ir_resolve_window(call, &window))
        return false;
    for (int64_t i = 0, count = ir_shape_elements(x); i < count; i++) {
        int64_t index = ir_tensor_int(call->inputs[1], i);

        for (int k = window.axes - 1; k >= 0; index /= y->dims[2 + k--]) {
            int64_t tap =
                index % y->dims[2 + k] + window.pad_begin[k] - place[2 + k] * window.stride[k];

            if (index < 0 || tap < 0 || tap >= window.kernel[k])
                return false;
        }
        ir_next_index(x->rank, x->dims, place);
    }
    return true;
}

/*
 * MaxPool's indices count through its input, which output_shape restores. Those of ONNX's own
 * example count through the shape that the attributes give, even though the output is larger.
 */
static bool run_unpool(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];
    struct ir_shape indexed = y->shape;

    if (!indexes_output(call) && !unpooled_shape(call, &indexed))
        return false;
    struct ir_strides strides = ir_strides_in(&y->shape, y->shape.rank);

    ir_fill(y, NULL);
    for (int64_t i = 0, count = ir_tensor_elements(x); i < count; i++) {
        int64_t index = ir_tensor_int(call->inputs[1], i), place = 0;

        if (!ir_check_range(call, "an index", index, 0, ir_shape_elements(&indexed) - 1))
            return false;
        for (int axis = indexed.rank - 1; axis >= 0; index /= indexed.dims[axis--]) {
            int64_t at = index % indexed.dims[axis];

            if (!ir_check_range(call, "a coordinate", at, 0, y->shape.dims[axis] - 1))
                return false;
            place += at * strides.at[axis];
        }
        ir_tensor_set_real(y, place, ir_tensor_real(x, i));
    }
    return true;
}

#define POOL(op, traits, kind) \
    op, NULL, 1, {1, 1}, IR_POOLS | IR_HOMOGENEOUS | IR_CHANNELS_FIRST | (traits), infer_pool, \
        run_pool, .detail = &(kind)

static const struct ir_attribute_spec average_pool_attributes[] = {
    IR_ONE_OF("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), IR_INT_OR("ceil_mode", 0),
    IR_INT_OR("count_include_pad", 0), {"dilations", IR_ATTR_INTS}, {"kernel_shape", IR_ATTR_INTS},
    {"pads", IR_ATTR_INTS}, {"strides", IR_ATTR_INTS}, {NULL}};
static const struct ir_attribute_spec lp_pool_attributes[] = {
    IR_ONE_OF("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), IR_INT_OR("ceil_mode", 0),
    {"dilations", IR_ATTR_INTS}, {"kernel_shape", IR_ATTR_INTS}, IR_INT_OR("p", 2),
    {"pads", IR_ATTR_INTS}, {"strides", IR_ATTR_INTS}, {NULL}};
static const struct ir_attribute_spec max_pool_attributes[] = {
    IR_ONE_OF("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), IR_INT_OR("ceil_mode", 0),
    {"dilations", IR_ATTR_INTS}, {"kernel_shape", IR_ATTR_INTS}, {"pads", IR_ATTR_INTS},
    IR_INT_OR("storage_order", 0), {"strides", IR_ATTR_INTS}, {NULL}};

const struct ir_op ir_pool_ops[] = {
    {POOL("AveragePool", IR_WINDOWED | IR_AVERAGES, average),
        .attributes = average_pool_attributes},
    {POOL("GlobalAveragePool", IR_GLOBAL | IR_AVERAGES, average)},
    {POOL("GlobalLpPool", IR_GLOBAL, norm), IR_TAKES(IR_INT_OR("p", 2))},
    {POOL("GlobalMaxPool", IR_GLOBAL | IR_TAKES_LARGEST, largest)},
    {POOL("LpPool", IR_WINDOWED, norm), .attributes = lp_pool_attributes},
    {POOL("MaxPool", IR_WINDOWED | IR_TAKES_LARGEST, largest), .attributes = max_pool_attributes},
    {"MaxUnpool", NULL, 9, {2, 3}, IR_TRANSPOSED | IR_CHANNELS_FIRST, infer_unpool, run_unpool,
        .roles = "dig",
        IR_TAKES(
            {"kernel_shape", IR_ATTR_INTS}, {"pads", IR_ATTR_INTS}, {"strides", IR_ATTR_INTS})},
    {NULL},
};
