/*
 * Weighted sums that the vector epilogue cannot finish: 16-bit activations, sums of over 32 bits,
 * and rare roundings. Each byte of an activation is summed by itself, and another step does the
 * rest: in vectors where doubles are exact, and otherwise an element at a time.
 */
#include <math.h>
#include <stdlib.h>

#include "libcommon/exec/steps/steps.h"

/* Its inputs and pieces are those of `struct ir_wide_sums`. */
static void finish_sums(const struct ir_work *work)
{
    const struct ir_weighted_sum *sum = work->parameters;

    for (int64_t row = work->first; row < work->end; row++) {
        for (int32_t channel = 0; channel < sum->channels; channel++) {
            int64_t at = row * sum->channels + channel;
            int64_t total = 0;

            for (int i = 0; i < 4; i++)
                if (work->inputs[i] != NULL)
                    total += ((const int32_t *)work->inputs[i])[at]
                        * (INT64_C(1) << 8 * (i / 2 + i % 2));
            if (sum->wide_bias != NULL)
                total += sum->wide_bias[channel];
            else if (sum->bias != NULL)
                total += sum->bias[channel];
            irk_finish_wide(&sum->rescale, channel, total, work->output, at);
        }
    }
}

/* One byte of some codes, as unsigned codes of its own. */
struct byte_plane {
    struct ir_view *codes;
    int32_t zero;
};

/* It says how many there are. 16-bit codes are little-endian. */
static int split_bytes(
    struct ir_planner *p, const struct ir_value *value, struct byte_plane planes[2])
{
    struct ir_view *codes = ir_stored(p, value);
    int32_t zero = ir_grid_of(ir_format_of(value)).zero + (codes->type == IR_I16 ? 1 << 15 : 0);

    planes[0] = (struct byte_plane){codes, zero};
    for (int byte = 0; ir_type_size(codes->type) == 2 && byte < 2; byte++) {
        struct ir_view *bytes = ir_keep_view(p, *codes);

        bytes->type = IR_U8;
        bytes->start = 2 * codes->start + byte;
        for (int axis = 0; axis < codes->shape.rank; axis++)
            bytes->strides[axis] *= 2;
        bytes = ir_in_order(p, bytes, ir_view_order(bytes));
        if (byte == 1 && codes->type == IR_I16)
            bytes = ir_add_map(p, p->kernels->flip, (struct ir_map){0}, bytes, IR_U8);
        planes[byte] = (struct byte_plane){bytes, zero >> 8 * byte & 255};
    }
    return (int)ir_type_size(codes->type);
}

/* The farthest from 0 that a channel's products can sum to. */
static double farthest_sum(
    const struct ir_node *node, const struct ir_weighted_sum *sum, int64_t channel)
{
    double steps = sum->input.high - sum->input.low, weights = 0;
    int32_t zero = sum->zero_points != NULL ? sum->zero_points[channel] : 0;

    if (sum->weights == NULL)
        return steps * (double)sum->depth
            * ldexp(1, ir_type_info(node->inputs[1]->quant->type)->bits);
    for (int64_t i = 0; i < sum->depth; i++)
        weights += abs(sum->weights[channel * sum->depth + i] - zero);
    return steps * weights;
}

/* What a channel's sum is multiplied by, where the kernel does that in doubles. */
static double exact_factor(const struct irk_rescale *rescale, int32_t channel)
{
    if (rescale->rounding == IRK_ROUND_DOUBLE)
        return rescale->exact_factors[rescale->per_channel ? channel : 0];

    struct irk_multiplier by = irk_multiplier_at(rescale, channel);

    return ldexp(irk_narrow_multiplier(by), IR_MIN(by.shift - 15, -1));
}

/* Whether a double holds all that the layer's rounding makes of a sum that far from 0. */
static bool is_exact(const struct irk_rescale *rescale, double farthest)
{
    if (rescale->rounding == IRK_ROUND_WIDE)
        return farthest * INT16_MAX < 0x1p52;
    if (rescale->rounding == IRK_ROUND_TWICE || rescale->rounding == IRK_ROUND_ONCE)
        return farthest <= INT32_MAX;
    return true;
}

/* False where only `finish_sums` gives the layer's bytes. */
static bool describe_for_vectors(struct ir_planner *p, const struct ir_node *node,
    const struct ir_weighted_sum *sum, const struct ir_value *result, struct ir_wide_sums *wide)
{
    const double exact_limit = 0x1p52;
    const struct irk_rescale *rescale = &sum->rescale;
    double *bias = IR_NEW(p->arena, double, sum->channels + IR_SLACK);
    double *factors = IR_NEW(p->arena, double, sum->channels + IR_SLACK);

    *wide = (struct ir_wide_sums){sum->channels, bias, factors};
    if (result->quant != NULL && !ir_holds_codes(p, result))
        return false;

    bool in_doubles = !ir_read_rescale(p, rescale, sum->channels, &wide->epilogue);

    for (int32_t c = 0; c < sum->channels; c++) {
        if (sum->wide_bias != NULL || sum->bias != NULL)
            bias[c] = (double)(sum->wide_bias != NULL ? sum->wide_bias[c] : sum->bias[c]);
        if (in_doubles)
            factors[c] = exact_factor(rescale, c);
        if (fabs(bias[c]) > exact_limit
            || (rescale->rounding != IRK_ROUND_FLOAT
                && !is_exact(rescale, fabs(bias[c]) + farthest_sum(node, sum, c))))
            return false;
    }
    return true;
}

void ir_add_wide_sum(
    struct ir_planner *p, const struct ir_node *node, struct ir_fusion fusion, ir_summation *add)
{
    struct ir_weighted_sum sum = ir_weighted_sum_of(p->arena, fusion.layer);
    struct byte_plane lefts[2], rights[2] = {{0}};
    int left_count = split_bytes(p, node->inputs[0], lefts);
    int right_count = fusion.weights == NULL ? split_bytes(p, node->inputs[1], rights) : 1;
    struct ir_wide_sums wide;

    if (fusion.weights == NULL)
        sum.channels = fusion.result->shape.dims[fusion.result->shape.rank - 1];

    bool in_vectors = describe_for_vectors(p, node, &sum, fusion.result, &wide);
    struct ir_step step = {in_vectors ? p->kernels->finish_wide : finish_sums,
        .parameters = in_vectors ? IR_KEEP(p, wide) : IR_KEEP(p, sum)};

    for (int i = 0; i < left_count; i++) {
        for (int j = 0; j < right_count; j++) {
            fusion.input.zero = lefts[i].zero;
            fusion.right = rights[j].codes;
            fusion.right_zero = rights[j].zero;
            step.inputs[2 * i + j] = add(p, node, &fusion, lefts[i].codes);
        }
    }

    struct ir_view *output = ir_new_view(p,
        in_vectors ? ir_type_on(wide.epilogue.grid, fusion.result) : ir_stored_type(fusion.result),
        &fusion.result->shape, ir_view_order(step.inputs[0]));

    step.output = output;
    step.pieces = ir_view_elements(output) / sum.channels;
    step.slow_node = in_vectors ? NULL : node;
    step.cycles = (in_vectors ? 1 : 12) * ir_view_elements(output);
    ir_add_step(p, step);
    (in_vectors ? ir_define_stored : ir_define_plain)(p, fusion.result, output);
}
