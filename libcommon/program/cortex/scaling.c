/* The constants with which a loop turns sums into codes, where it gives irk_finish's very codes. */
#include <math.h>
#include <stdlib.h>

#include "libcommon/program/cortex/cortex.h"

/* A doubled sum, and a code shifted left so far, must each leave a bit of a word to spare. */
enum { LARGEST_SUM = (1 << 30) - 1, LARGEST_SHIFT = 22 };

struct channel {
    int32_t bias;
    struct irk_multiplier by;
};

bool ir_is_loop_multiplier(struct irk_multiplier by)
{
    return by.multiplier > 0 && by.shift < 0 && by.shift >= -LARGEST_SHIFT;
}

static int32_t code_of(const struct irk_rescale *rescale, int32_t channel, int64_t sum)
{
    int32_t room = 0;

    irk_finish(rescale, channel, irk_saturate(sum), &room, 0);
    return irk_load_code(IRK_I8, &room, 0);
}

/* Both only ever rise, so they are the same if they agree around each place where one steps. */
static bool rounds_as_double(
    const struct irk_rescale *rescale, int32_t channel, double factor, struct irk_multiplier by)
{
    const struct irk_format *output = &rescale->output;

    for (int32_t code = output->low + 1; code <= output->high; code++) {
        int32_t edge = (int32_t)floor((code - output->zero_point - 0.5) / factor);

        for (int32_t sum = edge - 1; sum <= edge + 2; sum++)
            if (code_of(rescale, channel, sum) != irk_code(output, irk_scale_once(sum, by)))
                return false;
        if (code_of(rescale, channel, edge - 1) >= code
            || code_of(rescale, channel, edge + 2) < code)
            return false;
    }
    return true;
}

static bool find_multiplier(
    const struct irk_rescale *rescale, int32_t channel, struct irk_multiplier *by)
{
    static const int32_t nudges[] = {0, 1, -1};

    if (rescale->rounding != IRK_ROUND_DOUBLE) {
        *by = irk_multiplier_at(rescale, channel);
        /* With no shift, nothing is left to round a tie below zero. */
        return ir_is_loop_multiplier(*by)
            || (by->shift == 0 && rescale->rounding == IRK_ROUND_TWICE
                && rescale->output.low >= rescale->output.zero_point);
    }

    double factor = rescale->exact_factors[rescale->per_channel ? channel : 0];
    struct irk_multiplier nearest = ir_multiplier_of(factor);

    for (int i = 0; i < IR_COUNT(nudges) && ir_is_loop_multiplier(nearest); i++) {
        *by = (struct irk_multiplier){
            irk_saturate((int64_t)nearest.multiplier + nudges[i]), nearest.shift};
        if (rounds_as_double(rescale, channel, factor, *by))
            return true;
    }
    return false;
}

int64_t ir_folded_bias(const struct ir_weighted_sum *sum, int32_t channel, int64_t *reach)
{
    const int8_t *row = sum->weights + channel * sum->depth;
    int64_t total = 0, magnitude = 0;

    for (int64_t i = 0; i < sum->depth; i++) {
        total += row[i];
        magnitude += abs(row[i]);
    }
    *reach = -sum->input.low * magnitude;
    total *= -sum->input.zero_point;
    return total
        + (sum->wide_bias != NULL   ? sum->wide_bias[channel]
                : sum->bias != NULL ? sum->bias[channel]
                                    : 0);
}

/* A dead channel has a tiny scale and a huge bias. It gives one code, which a quarter also gives.
 */
static bool plan_channel(
    const struct ir_weighted_sum *sum, int32_t index, struct channel *channel, bool *is_constant)
{
    const struct irk_rescale *rescale = &sum->rescale;
    int64_t reach, bias = ir_folded_bias(sum, index, &reach);

    channel->bias = irk_saturate(bias);
    if (llabs(bias) + reach <= LARGEST_SUM
        && (channel->by.multiplier != 0 || find_multiplier(rescale, index, &channel->by)))
        return true;

    int32_t code = code_of(rescale, index, bias - reach);

    *channel = (struct channel){4 * (code - rescale->output.zero_point), {1 << 30, -1}};
    *is_constant = true;
    return rescale->per_channel && code == code_of(rescale, index, bias + reach);
}

struct irk_scaling ir_scaling_of(
    struct ir_lowering *l, struct ir_channel_range range, int32_t lanes, bool *is_constant)
{
    const struct irk_rescale *rescale = &range.sum->rescale;
    struct irk_scaling scaling = {lanes, !rescale->per_channel,
        rescale->rounding == IRK_ROUND_TWICE ? IRK_ROUND_TWICE : IRK_ROUND_ONCE};
    int32_t count = irk_scaling_place(&scaling, IR_ROUND_UP(range.count, lanes), 0);
    int32_t *words = IR_NEW(l->arena, int32_t, count);
    struct channel channel = {0};

    if (range.sum->wide || rescale->output.type != IRK_I8 || rescale->rounding == IRK_ROUND_FLOAT
        || rescale->rounding == IRK_ROUND_WIDE)
        return (struct irk_scaling){0};
    for (int32_t c = 0; c < IR_ROUND_UP(range.count, lanes); c++) {
        if (c < range.count && !scaling.uniform)
            channel.by.multiplier = 0;
        if (c < range.count && !plan_channel(range.sum, range.first + c, &channel, &is_constant[c]))
            return (struct irk_scaling){0};

        int32_t shift = -channel.by.shift, at = irk_scaling_place(&scaling, c, 2);

        words[irk_scaling_place(&scaling, c, 0)] = channel.bias * (lanes == 1 ? 2 : 1);
        words[irk_scaling_place(&scaling, c, 1)] = channel.by.multiplier;
        words[at] = lanes == 1 ? shift : -shift;
        if (lanes == 1)
            words[at - 1] = rescale->output.zero_point * (1 << shift) + (1 << shift) / 2;
    }
    scaling.words = ir_keep(l, words, IR_I32, count);
    return scaling;
}
