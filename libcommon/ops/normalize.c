/* Normalizations by a mean and a variance, and LRN. */
#include <inttypes.h>
#include <math.h>

#include "libcommon/ops/expand.h"
#include "libcommon/ops/families.h"
#include "libcommon/ops/walk.h"

static float epsilon_of(const struct ir_node *node)
{
    return ir_get_float(node, "epsilon");
}

struct moments {
    double mean, variance;
};

/* Without `centred` the mean counts as 0. */
static struct moments moments_of(const double *values, int64_t count, bool centred)
{
    double sum = 0, squares = 0;

#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    double mean = centred ? sum / (double)count : 0;

#pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (struct moments){mean, squares / (double)count};
}

static void rescale(double *values, int64_t count, double mean, double factor, double shift)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        values[i] = (values[i] - mean) * factor + shift;
}

static int64_t channels_of(const struct ir_call *call)
{
    struct ir_shape x = ir_arg_shape(call, 0, 2);

    return x.rank > 1 ? x.dims[1] : 1;
}

static bool check_per_channel(const struct ir_call *call, int least_rank)
{
    if (!ir_check_types(call, "f") || !ir_check_rank(call, 0, least_rank, IR_MAX_RANK))
        return false;
    for (int i = 1; i < call->input_count; i++)
        if (!ir_check_shape(call, i, IR_SHAPE(channels_of(call))))
            return false;
    return true;
}

static bool is_training(const struct ir_node *node)
{
    return ir_get_flag(node, "training_mode");
}

static bool infer_batch(struct ir_call *call)
{
    for (int i = 1; is_training(call->node) && i <= 2; i++)
        ir_yield(call, i, call->inputs[2 + i]->type, IR_SHAPE(channels_of(call)));
    return check_per_channel(call, 1) && ir_yield_same(call);
}

/* Takes the moments from the batch, and updates the running ones. */
static struct moments train_channel(
    struct ir_call *call, int64_t channel, struct moments running, struct moments batch)
{
    double keep = ir_get_float(call->node, "momentum");

    if (ir_result(call, 1) != NULL)
        ir_tensor_set_real(
            &call->outputs[1], channel, running.mean * keep + batch.mean * (1 - keep));
    if (ir_result(call, 2) != NULL)
        ir_tensor_set_real(
            &call->outputs[2], channel, running.variance * keep + batch.variance * (1 - keep));
    return batch;
}

static bool run_batch(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    int64_t items = x->shape.dims[0], channels = channels_of(call);
    int64_t plane = ir_shape_product(&x->shape, IR_MIN(2, x->shape.rank), x->shape.rank);
    double *values = IR_SCRATCH(call, double, items *plane), epsilon = epsilon_of(call->node);
    bool training = is_training(call->node);

    for (int64_t c = 0; values != NULL && c < channels; c++) {
        struct moments moments = {
            ir_tensor_real(call->inputs[3], c), ir_tensor_real(call->inputs[4], c)};

        for (int64_t n = 0; n < items; n++)
            ir_load_reals(x, IR_RUN_OF((n * channels + c) * plane, plane), values + n * plane);
        if (training)
            moments = train_channel(call, c, moments, moments_of(values, items * plane, true));
        rescale(values, items * plane, moments.mean,
            ir_tensor_real(call->inputs[1], c) / sqrt(moments.variance + epsilon),
            ir_tensor_real(call->inputs[2], c));
        for (int64_t n = 0; n < items; n++)
            ir_store_reals(&call->outputs[0], IR_RUN_OF((n * channels + c) * plane, plane),
                values + n * plane);
    }
    return values != NULL;
}

static int64_t groups_of(const struct ir_call *call)
{
    bool own = ir_is(call->node, "GroupNormalization");

    return own ? ir_get_int(call->node, "num_groups") : channels_of(call);
}

static bool infer_groups(struct ir_call *call)
{
    if (!check_per_channel(call, 2))
        return false;
    int64_t channels = channels_of(call), groups = groups_of(call);

    if (ir_is(call->node, "GroupNormalization")
        && (groups < 1 || (channels > 0 && channels % groups != 0)))
        return IR_INVALID(
            call, "%" PRId64 " channels do not divide into %" PRId64 " groups", channels, groups);
    return ir_yield_same(call);
}

static bool run_groups(struct ir_call *call)
{
    struct ir_around around = ir_around_axis(&call->inputs[0]->shape, 1);
    int64_t groups = groups_of(call), members = around.length / groups;
    int64_t size = members * around.inner;
    double *values = IR_SCRATCH(call, double, size), epsilon = epsilon_of(call->node);

    for (int64_t group = 0; values != NULL && group < around.outer * groups; group++) {
        ir_load_reals(call->inputs[0], IR_RUN_OF(group * size, size), values);

        struct moments moments = moments_of(values, size, true);

        for (int64_t i = 0, c = group % groups * members; i < members; i++, c++)
            rescale(values + i * around.inner, around.inner, moments.mean,
                ir_tensor_real(call->inputs[1], c) / sqrt(moments.variance + epsilon),
                ir_tensor_real(call->inputs[2], c));
        ir_store_reals(&call->outputs[0], IR_RUN_OF(group * size, size), values);
    }
    return values != NULL;
}

static bool infer_layer(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    bool centred = ir_is(call->node, "LayerNormalization");
    enum ir_type stash;
    int axis;

    if (!ir_check_types(call, "f") || !ir_axis_attribute(call, &axis)
        || !ir_check_stretches(call, 1, &shape) || !ir_check_stretches(call, 2, &shape)
        || !ir_type_attribute(call, "stash_type", IR_F32, &stash))
        return false;
    ir_yield(call, 0, call->inputs[centred ? 0 : 1]->type, shape);
    for (; axis != IR_UNKNOWN && axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    return !centred || (ir_yield(call, 1, stash, shape) && ir_yield(call, 2, stash, shape));
}

/* A scale or a bias in float64: one row for all, unless it varies along the leading axes too. */
struct row_table {
    double *values;
    int64_t stride;
};

static bool spread_rows(const struct ir_call *call, int index, int axis, struct row_table *table)
{
    struct ir_shape shape = call->inputs[0]->shape;
    int64_t size = ir_shape_product(&shape, axis, shape.rank);
    struct ir_tensor given = {IR_F64, IR_SCALAR, &(double){0}};

    if (ir_arg(call, index) != NULL && !ir_view_as(call, call->inputs[index], IR_F64, &given))
        return false;
    struct ir_strides strides = ir_strides_in(&given.shape, shape.rank);

    table->stride = 0;
    for (int i = 0; i < axis; i++)
        table->stride = strides.at[i] != 0 ? size : table->stride;
    for (int i = 0; table->stride == 0 && i < axis; i++)
        shape.dims[i] = 1;
    table->values = IR_SCRATCH(call, double, ir_shape_elements(&shape));
    if (table->values != NULL)
        ir_copy_block(&shape, sizeof(double), given.data, strides, table->values,
            ir_strides_in(&shape, shape.rank));
    return table->values != NULL;
}

static bool run_layer(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    bool centred = ir_is(call->node, "LayerNormalization");
    struct row_table scales, shifts;
    int axis;

    if (!ir_axis_attribute(call, &axis) || !spread_rows(call, 1, axis, &scales)
        || !spread_rows(call, 2, axis, &shifts))
        return false;
    int64_t rows = ir_shape_product(&x->shape, 0, axis);
    int64_t size = ir_shape_product(&x->shape, axis, x->shape.rank);
    double *values = IR_SCRATCH(call, double, size), epsilon = epsilon_of(call->node);

    for (int64_t row = 0; values != NULL && row < rows; row++) {
        const double *scale = scales.values + row * scales.stride;
        const double *shift = shifts.values + row * shifts.stride;

        ir_load_reals(x, IR_RUN_OF(row * size, size), values);

        struct moments moments = moments_of(values, size, centred);
        double factor = 1 / sqrt(moments.variance + epsilon);

#pragma omp simd
        for (int64_t i = 0; i < size; i++)
            values[i] = (values[i] - moments.mean) * factor * scale[i] + shift[i];
        ir_store_reals(&call->outputs[0], IR_RUN_OF(row * size, size), values);
        for (int i = 1; i <= 2; i++)
            if (ir_result(call, i) != NULL)
                ir_tensor_set_real(&call->outputs[i], row, i == 1 ? moments.mean : factor);
    }
    return values != NULL;
}

static bool infer_floats(struct ir_call *call)
{
    return ir_check_types(call, "f") && ir_yield_same(call);
}

static bool expand_mean_variance(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    int count;
    const int64_t *listed = ir_attr_ints(node, "axes", &count);
    struct ir_value *axes = count > 0 ? ir_build_ints(b, count, listed) : IR_BUILD_INTS(b, 0, 2, 3);
    struct ir_value *x = ir_input(node, 0);
    struct ir_value *centred = IR_OP(b, "Sub", x, IR_OP(b, "ReduceMean", x, axes));
    struct ir_value *variance = IR_OP(b, "ReduceMean", IR_OP(b, "Mul", centred, centred), axes);

    return ir_expands_to(results,
        IR_OP(b, "Div", centred, ir_build_with(b, "Add", IR_OP(b, "Sqrt", variance), 1e-9)));
}

static bool infer_lrn(struct ir_call *call)
{
    return ir_check_rank(call, 0, 2, IR_MAX_RANK)
        && ir_check_range(call, "size", ir_get_int(call->node, "size"), 1, INT32_MAX)
        && infer_floats(call);
}

static bool run_lrn(struct ir_call *call)
{
    struct ir_around around = ir_around_axis(&call->inputs[0]->shape, 1);
    int64_t size = ir_get_int(call->node, "size");
    double alpha = ir_get_float(call->node, "alpha") / (double)size;
    double beta = ir_get_float(call->node, "beta");
    double bias = ir_get_float(call->node, "bias");
    double *x = IR_SCRATCH(call, double, 2 * around.length);

    if (x == NULL
        || !ir_check_steps(call,
            (double)ir_tensor_elements(call->inputs[0]) * (double)IR_MIN(size, around.length)))
        return false;
    for (int64_t i = 0; i < around.outer * around.inner; i++) {
        struct ir_line line = ir_line_along(around, i);
        double *y = x + line.count;

        ir_load_reals(call->inputs[0], line, x);
        for (int64_t c = 0; c < line.count; c++) {
            double squares = 0;

            for (int64_t k = IR_MAX(c - (size - 1) / 2, 0); k <= c + size / 2 && k < line.count;
                 k++)
                squares += x[k] * x[k];
            y[c] = x[c] / pow(bias + alpha * squares, beta);
        }
        ir_store_reals(&call->outputs[0], line, y);
    }
    return true;
}

static const struct ir_attribute_spec layer_normalization_attributes[] = {
    IR_INT_OR("axis", -1), IR_FLOAT_OR("epsilon", 1e-5F), IR_INT_OR("stash_type", IR_F32), {NULL}};

const struct ir_op ir_normalize_ops[] = {
    {"BatchNormalization", NULL, 1, {5, 5}, IR_NORMALIZES | IR_CHANNELS_FIRST, infer_batch,
        run_batch, .roles = "dwbw",
        IR_TAKES(IR_FLOAT_OR("epsilon", 1e-5F), IR_FLOAT_OR("momentum", 0.9F),
            IR_INT_OR("training_mode", 0))},
    {"GroupNormalization", NULL, 18, {3, 3}, IR_NORMALIZES | IR_CHANNELS_FIRST, infer_groups,
        run_groups, .roles = "dwb",
        IR_TAKES(IR_FLOAT_OR("epsilon", 1e-5F), IR_INT_OR("num_groups", 0),
            IR_INT_OR("stash_type", IR_F32))},
    {"InstanceNormalization", NULL, 1, {3, 3}, IR_NORMALIZES | IR_CHANNELS_FIRST, infer_groups,
        run_groups, .roles = "dwb", IR_TAKES(IR_FLOAT_OR("epsilon", 1e-5F))},
    {"LRN", NULL, 1, {1, 1}, IR_CHANNELS_FIRST, infer_lrn, run_lrn,
        IR_TAKES(IR_FLOAT_OR("alpha", 0.0001F), IR_FLOAT_OR("beta", 0.75F), IR_FLOAT_OR("bias", 1),
            IR_INT_OR("size", 0))},
    {"LayerNormalization", NULL, 17, {2, 3}, IR_NORMALIZES, infer_layer, run_layer, .roles = "dwb",
        .attributes = layer_normalization_attributes},
    {"MeanVarianceNormalization", NULL, 9, {1, 1}, 0, infer_floats, NULL, expand_mean_variance,
        IR_TAKES({"axes", IR_ATTR_INTS})},
    {"RMSNormalization", NULL, 23, {2, 2}, IR_NORMALIZES, infer_layer, run_layer, .roles = "dw",
        .attributes = layer_normalization_attributes},
    {NULL},
};
