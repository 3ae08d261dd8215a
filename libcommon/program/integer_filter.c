/* Weights, biases and rescaling for convolutions and matrix products. */
#include "libcommon/program/integer_filter.h"

#include <math.h>
#include <stdlib.h>

#include "libcommon/ops/op.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/program/integer.h"

int64_t ir_filter_grid(const struct ir_filter *filter, int64_t channel)
{
    return channel % filter->weights->quant->count;
}

/* What makes the weights' codes signed. */
static int32_t unsigned_excess(const struct ir_filter *filter)
{
    const struct ir_type_info *info = ir_type_info(filter->weights->quant->type);

    return info->is_signed ? 0 : 1 << (info->bits - 1);
}

const int32_t *ir_filter_zero_points(struct ir_arena *arena, const struct ir_filter *filter)
{
    int32_t *points = IR_NEW(arena, int32_t, filter->channels);
    bool any = false;

    for (int64_t c = 0; c < filter->channels; c++) {
        points[c] = filter->weights->quant->zero_points[ir_filter_grid(filter, c)]
            - unsigned_excess(filter);
        any |= points[c] != 0;
    }
    return any ? points : NULL;
}

static void *copy_as_rows(
    struct ir_arena *arena, const struct ir_filter *filter, const void *stored, size_t size)
{
    int64_t outputs = filter->group_channels, groups = filter->channels / IR_MAX(outputs, 1);
    int64_t inputs = filter->depth / IR_MAX(filter->taps, 1);
    struct ir_tensor from = {size == 1 ? IR_I8
            : size == 2                ? IR_I16
                                       : IR_F32,
        IR_SHAPE(groups, inputs, outputs, filter->taps), (void *)stored};
    struct ir_tensor rows = {.type = from.type};

    if (!filter->turned)
        return ir_arena_copy(arena, stored, (size_t)(filter->channels * filter->depth) * size);
    rows.data = ir_arena_alloc(arena, (size_t)(filter->channels * filter->depth), size);
    ir_tensor_permute(&from, (int64_t[]){0, 2, 1, 3}, &rows);
    return rows.data;
}

const void *ir_filter_codes(struct ir_arena *arena, const struct ir_filter *filter)
{
    size_t size = ir_type_size(filter->weights->quant->type);
    int32_t excess = unsigned_excess(filter), type = size == 1 ? IRK_U8 : IRK_U16;

    if (!filter->turned && excess == 0)
        return filter->weights->codes;

    void *rows = copy_as_rows(arena, filter, filter->weights->codes, size);

    for (int64_t i = 0; excess != 0 && i < filter->channels * filter->depth; i++)
        irk_store_code(type, rows, i, irk_load_code(type, rows, i) - excess);
    return rows;
}

const float *ir_filter_reals(struct ir_arena *arena, const struct ir_filter *filter)
{
    const float *reals = ir_constant_reals(arena, filter->weights);

    return filter->turned ? copy_as_rows(arena, filter, reals, sizeof(float)) : reals;
}

const float *ir_filter_real_bias(struct ir_arena *arena, const struct ir_filter *filter)
{
    if (filter->bias == NULL)
        return NULL;

    const float *reals = ir_constant_reals(arena, filter->bias);
    float *bias = IR_NEW(arena, float, filter->channels);

    for (int64_t c = 0; c < filter->channels; c++)
        bias[c] = reals[c % ir_tensor_elements(&filter->bias->tensor)] * filter->beta;
    return bias;
}

int64_t ir_bias_code(const struct ir_filter *filter, int64_t channel, double unit)
{
    const struct ir_value *bias = filter->bias;
    int64_t at = channel % ir_tensor_elements(&bias->tensor);
    double steps = ir_tensor_real(&bias->tensor, at) * filter->beta / unit;

    if (bias->quant != NULL && bias->codes != NULL) {
        struct ir_tensor codes = {bias->quant->type, bias->shape, (void *)bias->codes};
        int64_t grid = at % bias->quant->count;
        double ratio = (double)bias->quant->scales[grid] * filter->beta / unit;

        steps = ir_tensor_real(&codes, at) - bias->quant->zero_points[grid];
        steps *= fabs(ratio - 1) < 1e-5 ? 1 : ratio;
    }
    return isnan(steps) ? 0 : llrint(fmin(fmax(steps, -0x1p46), 0x1p46));
}

/* Sets whichever bias the size of the sums calls for. */
static void plan_bias(
    struct ir_arena *arena, const struct ir_filter *filter, struct ir_weighted_sum *sum)
{
    int64_t *wide = IR_NEW(arena, int64_t, filter->channels);
    int32_t *narrow = IR_NEW(arena, int32_t, filter->channels);

    for (int64_t c = 0; c < filter->channels; c++) {
        float weight_scale = filter->weights->quant->scales[ir_filter_grid(filter, c)];

        wide[c] = ir_bias_code(filter, c, (double)sum->input.scale * weight_scale * filter->alpha);
        narrow[c] = irk_saturate(wide[c]);
        sum->wide |= llabs(wide[c]) + sum->depth * 255 * 255 > INT32_MAX;
    }
    sum->bias = sum->wide ? NULL : narrow;
    sum->wide_bias = sum->wide ? wide : NULL;
}

static int32_t rounding_for(const struct ir_layer *layer, const struct ir_filter *filter)
{
    const struct ir_graph *graph = layer->head->graph;
    const struct ir_quant *bias = filter->bias != NULL ? filter->bias->quant : NULL;

    if (layer->outputs.items[0]->quant == NULL || !ir_is_fixed_point(graph))
        return IRK_ROUND_FLOAT;
    if (graph->arithmetic.rescale == IR_RESCALE_LITERT && ir_is(layer->head, "Gemm"))
        return ir_type_size(filter->weights->quant->type) > 1 ? IRK_ROUND_WIDE : IRK_ROUND_DOUBLE;
    if (ir_type_size(layer->head->inputs[0]->quant->type) > 1
        && (bias == NULL || bias->type != IR_I32))
        return IRK_ROUND_WIDE;
    return ir_rounding_of(graph);
}

static struct irk_rescale plan_rescale(
    struct ir_arena *arena, const struct ir_layer *layer, const struct ir_filter *filter)
{
    const struct ir_quant *grids = filter->weights->quant;
    int64_t count = grids->count > 1 ? filter->channels : 1;
    struct irk_rescale rescale = {.output = ir_layer_output_format(layer),
        .rounding = rounding_for(layer, filter),
        .per_channel = count > 1,
        .low = layer->low,
        .high = layer->high};
    float input = layer->head->inputs[0]->quant->scales[0];
    float output = rescale.output.type == IRK_F32 ? 1 : rescale.output.scale;
    float *factors = IR_NEW(arena, float, count);
    double *exact = IR_NEW(arena, double, count);
    int32_t *multipliers = IR_NEW(arena, int32_t, count);
    int8_t *shifts = IR_NEW(arena, int8_t, count);

    for (int64_t c = 0; c < count; c++) {
        float weight = grids->scales[ir_filter_grid(filter, c)];

        factors[c] = input * weight * filter->alpha / output;
        exact[c] = (double)input * weight * filter->alpha / output;

        struct irk_multiplier by = ir_multiplier_of(exact[c]);

        multipliers[c] = by.multiplier;
        shifts[c] = (int8_t)by.shift;
    }
    if (rescale.rounding == IRK_ROUND_FLOAT) {
        rescale.factors = factors;
    } else if (rescale.rounding == IRK_ROUND_DOUBLE) {
        rescale.exact_factors = exact;
    } else {
        rescale.multipliers = multipliers;
        rescale.shifts = shifts;
    }
    return rescale;
}

static struct ir_filter product_filter(const struct ir_node *head)
{
    const struct ir_shape *left = ir_input_shape(head, 0);

    return (struct ir_filter){
        .weights = ir_input(head, 1),
        .alpha = ir_product_form(head).alpha,
        .depth = left->dims[ir_get_flag(head, "transA") ? 0 : left->rank - 1],
    };
}

struct ir_weighted_sum ir_weighted_sum_outline(struct ir_arena *arena, const struct ir_layer *layer)
{
    struct ir_filter filter =
        ir_is_bare_product(layer) ? product_filter(layer->head) : ir_filter_of(layer);
    struct ir_weighted_sum sum = {
        .input = ir_format_of(layer->head->inputs[0]),
        .channels = filter.channels,
        .depth = filter.depth,
        .zero_points = ir_filter_zero_points(arena, &filter),
        .rescale = plan_rescale(arena, layer, &filter),
    };

    sum.wide = irk_size(sum.input.type) > 1 || ir_type_size(filter.weights->quant->type) > 1
        || sum.depth * 255 * 255 > INT32_MAX
        || (!ir_is_bare_product(layer) && !ir_is_constant(filter.weights));
    if (sum.rescale.output.type == IRK_F32)
        sum.rescale.offsets = ir_filter_real_bias(arena, &filter);
    else if (filter.bias != NULL)
        plan_bias(arena, &filter, &sum);
    return sum;
}

struct ir_weighted_sum ir_weighted_sum_of(struct ir_arena *arena, const struct ir_layer *layer)
{
    struct ir_weighted_sum sum = ir_weighted_sum_outline(arena, layer);

    if (layer->kind == IR_LAYER_PRODUCT)
        return sum;

    struct ir_filter filter = ir_filter_of(layer);

    if (ir_type_size(filter.weights->quant->type) == 1)
        sum.weights = ir_filter_codes(arena, &filter);
    else
        sum.wide_weights = ir_filter_codes(arena, &filter);
    return sum;
}
