/* A last product's channels, and taking out the scale and offset that were folded into them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libcommon/ops/parameters.h"
#include "libcommon/partition/tail_steps.h"

#define STEP "split-tail"
/* Weights this far below the largest are the remains of zeros. */
#define DEAD_SHARE 1e-9
/*
 * A channel is as wide as its weights are long, unless the samples put it beyond these multiples of
 * what they showed. A class that happened to be present must not set the others' room.
 */
#define LEAST_OF_SEEN 0.25
#define MOST_OF_SEEN 2.0

enum { ROWS_FOR_A_MEAN = 8, ROWS_FOR_A_RANGE = 32 };

static double *lengths_of_weights(struct ir_arena *arena, const struct ir_weighted *p)
{
    const float *weights = ir_input(p->node, 1)->data;
    double *lengths = IR_NEW(arena, double, ir_product_channels(p)), longest = 0;

    for (int64_t c = 0; c < ir_product_channels(p); c++) {
        int64_t at = ir_product_index(p, c / p->outputs, c % p->outputs, 0);

        for (int64_t i = 0; i < p->inputs; i++, at += p->input_stride)
            for (int64_t tap = 0; tap < p->taps; tap++)
                lengths[c] += (double)weights[at + tap] * weights[at + tap];
        lengths[c] = sqrt(lengths[c]) * fabsf(ir_product_form(p->node).alpha);
        longest = fmax(longest, lengths[c]);
    }
    for (int64_t c = 0; c < ir_product_channels(p); c++)
        lengths[c] = lengths[c] > DEAD_SHARE * longest && isfinite(lengths[c]) ? lengths[c] : 0;
    return lengths;
}

static double bias_factor(const struct ir_weighted *p)
{
    return p->bias_reader == p->node ? ir_product_form(p->node).beta : 1;
}

static double bias_at(const struct ir_weighted *p, int64_t channel)
{
    const struct ir_value *bias = ir_product_bias(p);

    return bias != NULL ? bias_factor(p) * ((const float *)bias->data)[channel] : 0;
}

/* How much wider a normal channel is than that many of its numbers show. */
static double unseen_factor(int64_t rows)
{
    return fmax(IR_GUESSED_PEAK / sqrt(1.25 * log((double)rows)), 1);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The range of a channel whose weights have length 1. Too few rows show only how far it reaches. */
static double range_per_length(struct ir_arena *arena, const struct ir_weighted *p,
    const double *lengths, const struct ir_channel_range *channels, int64_t rows)
{
    double *ranges = IR_NEW(arena, double, ir_product_channels(p));
    bool has_rows = rows >= ROWS_FOR_A_MEAN;
    size_t count = 0;

    for (int64_t c = 0; c < ir_product_channels(p); c++) {
        struct ir_channel_range channel = channels[c];
        double reach = fmax(channel.high - bias_at(p, c), bias_at(p, c) - channel.low);

        if (lengths[c] > 0 && isfinite(reach))
            ranges[count++] = (has_rows ? channel.high - channel.low : 2 * reach) / lengths[c];
    }
    if (count == 0)
        return 0;
    qsort(ranges, count, sizeof *ranges, ascending);
    return has_rows ? ranges[count / 2] * unseen_factor(rows) : ranges[count - 1];
}

static bool can_shift(const struct ir_weighted *p)
{
    return p->bias_reader != NULL ? bias_factor(p) != 0
                                  : p->node->op->inputs.max > 2 && ir_input(p->node, 2) == NULL;
}

struct ir_spread ir_spread_of_product(
    struct ir_arena *arena, const struct ir_tail_query *query, struct ir_uneven_product *uneven)
{
    const struct ir_weighted *p = &uneven->product;
    const double *lengths = lengths_of_weights(arena, p);
    int64_t count = ir_product_channels(p), rows = 0;
    const struct ir_channel_range *channels =
        query->look_up_channels != NULL ? query->look_up_channels(query->context, p, &rows) : NULL;
    double per_length = channels != NULL ? range_per_length(arena, p, lengths, channels, rows)
                                         : 2 * IR_GUESSED_PEAK;
    struct ir_spread spread = {INFINITY, -INFINITY, INFINITY};
    float low = -INFINITY, high = INFINITY;
    const struct ir_node *reader = ir_sole_reader(ir_product_result(p));

    if (ir_has_trait(reader, IR_CLAMPS) && !ir_clamp_of(reader, &low, &high)) {
        low = -INFINITY;
        high = INFINITY;
    }
    uneven->scales = IR_NEW(arena, float, count);
    uneven->offsets = IR_NEW(arena, float, count);
    for (int64_t c = 0; c < count; c++) {
        double middle = rows >= ROWS_FOR_A_MEAN ? channels[c].mean : bias_at(p, c);
        double range = per_length * lengths[c];

        if (rows >= ROWS_FOR_A_RANGE && range > 0) {
            double shown = (channels[c].high - channels[c].low) * unseen_factor(rows);

            range = fmin(fmax(range, LEAST_OF_SEEN * shown), MOST_OF_SEEN * shown);
        }

        double least = channels != NULL ? channels[c].low : middle - range / 2;
        double most = channels != NULL ? channels[c].high : middle + range / 2;
        spread.low = fmin(spread.low, fmin(fmax(least, low), high));
        spread.high = fmax(spread.high, fmin(fmax(most, low), high));
        if (range > 0 && most > low && least < high)
            spread.narrowest = fmin(spread.narrowest, range);
        uneven->scales[c] = (float)(range / (2 * IR_GUESSED_PEAK));
        uneven->offsets[c] = can_shift(p) && isfinite(middle) ? (float)middle : 0;
        /* A constant channel gives 0, whatever its scale. */
        if (!isnormal(uneven->scales[c]))
            uneven->scales[c] = fmaxf(fabsf(uneven->offsets[c]), 1);
    }
    if (isinf(spread.narrowest))
        spread.narrowest = 0;
    /* Where ranges were seen but channels were not, a guess must be beyond doubt to count. */
    if (channels == NULL && query->look_up != NULL)
        spread.narrowest *= IR_RUINOUS_DISPARITY / IR_HARMFUL_DISPARITY;
    return spread;
}

static bool shift_bias(struct ir_builder *b, const struct ir_uneven_product *uneven)
{
    const struct ir_weighted *p = &uneven->product;
    const struct ir_value *old = ir_product_bias(p);
    int64_t count = ir_product_channels(p);
    struct ir_value *bias = ir_build_zeros(b, IR_F32, old != NULL ? old->shape : IR_SHAPE(count));

    if (bias == NULL)
        return false;
    /* An infinite bias is a mask, which goes to the offset whole. */
    for (int64_t c = 0; c < count; c++) {
        if (!isfinite(bias_at(p, c)))
            uneven->offsets[c] = (float)bias_at(p, c);
        else
            ((float *)bias->data)[c] =
                (float)((bias_at(p, c) - uneven->offsets[c]) / uneven->scales[c]);
    }
    ir_node_set_input(
        old != NULL ? p->bias_reader : p->node, old != NULL ? p->bias_index : 2, bias);
    if (old == NULL || p->bias_reader == p->node)
        ir_attr_remove(p->node, "beta");
    return true;
}

static struct ir_value *by_channel(
    struct ir_builder *b, const struct ir_weighted *p, const float *numbers)
{
    int trailing_axes = ir_product_result(p)->shape.rank - 1 - p->output_axis;
    struct ir_value *constant =
        ir_build_zeros(b, IR_F32, ir_channel_shape(ir_product_channels(p), trailing_axes, 0));

    if (constant != NULL)
        memcpy(constant->data, numbers, ir_tensor_bytes(&constant->tensor));
    return constant;
}

struct ir_value *ir_split_product(const struct ir_uneven_product *uneven, struct ir_error *error)
{
    const struct ir_weighted *p = &uneven->product;
    struct ir_value *y = ir_product_result(p);
    struct ir_builder b = ir_builder_after(y->producer, STEP, error);
    struct ir_value *z = ir_value_new(b.graph, ir_format(b.graph->arena, "%s/unscaled", y->name));
    bool shifts = can_shift(p);

    if (shifts && !shift_bias(&b, uneven))
        return NULL;
    ir_scale_weights(p, NULL, uneven->scales);
    z->tensor = y->tensor;
    ir_node_set_output(y->producer, 0, z);

    struct ir_value *result = IR_OP(&b, "Mul", z, by_channel(&b, p, uneven->scales));
    if (shifts)
        result = IR_OP(&b, "Add", result, by_channel(&b, p, uneven->offsets));
    if (result == NULL)
        return NULL;
    ir_node_set_output(result->producer, 0, y);
    return z;
}

bool ir_was_split_off(const struct ir_node *node)
{
    return node->made_by != NULL && strcmp(node->made_by, STEP) == 0;
}
