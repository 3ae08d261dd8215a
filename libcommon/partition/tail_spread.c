/* Carrying ranges through a node. An elementwise one is run on a few numbers to see what it does.
 */
#include <float.h>
#include <math.h>

#include "libcommon/partition/tail_steps.h"

enum { LEVELS = 9, MOST_PROBED_INPUTS = 3, MOST_PROBES = 1 << 24 };

/* A summand is a part of its own only once it is this much further below the sum than others. */
#define SUMMAND_LENIENCE (IR_RUINOUS_DISPARITY / IR_HARMFUL_DISPARITY)

static const struct ir_spread nothing = {INFINITY, -INFINITY, 0};

static double least_positive(double a, double b)
{
    return a > 0 && (a < b || b <= 0) ? a : fmax(b, 0);
}

static void widen(struct ir_spread *spread, double number)
{
    spread->low = fmin(spread->low, number);
    spread->high = fmax(spread->high, number);
}

static struct ir_spread even(double low, double high)
{
    return (struct ir_spread){low, high, high - low};
}

static struct ir_spread guess(const struct ir_node *node)
{
    float low, high;

    return ir_result_bounds(node, &low, &high) ? even(low, high)
                                               : even(-IR_GUESSED_PEAK, IR_GUESSED_PEAK);
}

static double share_of(struct ir_spread spread)
{
    return spread.high > spread.low ? spread.narrowest / (spread.high - spread.low) : 0;
}

static void widen_by_constant(struct ir_spread *spread, const struct ir_value *constant)
{
    for (int64_t i = 0, count = ir_tensor_elements(&constant->tensor); i < count; i++)
        widen(spread, ir_tensor_real(&constant->tensor, i));
}

static struct ir_spread after_move(const struct ir_node *node, const struct ir_spread *spreads)
{
    struct ir_spread result = nothing;

    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];
        enum ir_input_role role = ir_role_of_input(node, i);

        if (input == NULL || !ir_type_is_float(input->type)
            || (role != IR_DATA && role != IR_LEVEL))
            continue;
        if (ir_is_constant(input)) {
            widen_by_constant(&result, input);
        } else {
            widen(&result, spreads[input->id].low);
            widen(&result, spreads[input->id].high);
            result.narrowest = least_positive(result.narrowest, spreads[input->id].narrowest);
        }
    }
    return result.low <= result.high ? result : guess(node);
}

static double constant_at(const struct ir_node *node, int index, int64_t at, double fallback)
{
    const struct ir_tensor *constant = ir_input_constant(node, index);
    int64_t count = constant != NULL ? ir_tensor_elements(constant) : 0;

    return count > 0 ? ir_tensor_real(constant, at % count) : fallback;
}

/* Inputs 1 to 4 are the scale and bias and, where they are stored, the mean and variance. */
static struct ir_spread after_normalization(
    const struct ir_node *node, const struct ir_spread *spreads)
{
    const struct ir_tensor *scales = ir_input_constant(node, 1);
    bool is_stored = ir_input_constant(node, 4) != NULL && ir_is_real_activation(node->inputs[0]);
    struct ir_spread x = is_stored ? spreads[node->inputs[0]->id] : guess(NULL), result = nothing;

    for (int64_t c = 0; scales != NULL && c < ir_tensor_elements(scales); c++) {
        double gain = ir_tensor_real(scales, c);

        if (is_stored)
            gain /= sqrt(constant_at(node, 4, c, 1) + ir_get_float(node, "epsilon"));

        double shift = constant_at(node, 2, c, 0) - gain * constant_at(node, 3, c, 0);
        widen(&result, gain * x.low + shift);
        widen(&result, gain * x.high + shift);
        result.narrowest = least_positive(result.narrowest, fabs(gain) * x.narrowest);
    }
    return result.low <= result.high ? result : guess(node);
}

/* Each variable input gets a leading axis of its own, so that broadcasting pairs all the levels. */
struct probing {
    const struct ir_tensor **inputs;
    int rank, axes;
    int64_t combinations; /* of the real inputs' levels, whose axes come first */
    int64_t elements; /* no fewer than the result will have */
};

static void add_probe(struct ir_arena *arena, struct probing *p, int index, enum ir_type type,
    struct ir_spread spread)
{
    int levels = type == IR_BOOL ? 2 : LEVELS;
    struct ir_tensor *probe = IR_NEW(arena, struct ir_tensor, 1);

    *probe = (struct ir_tensor){type, ir_channel_shape(levels, p->rank - 1 - p->axes++, p->rank),
        IR_NEW(arena, double, levels)};
    for (int i = 0; i < levels; i++)
        ir_tensor_set_real(probe, i, spread.low + (spread.high - spread.low) * i / (levels - 1));
    p->inputs[index] = probe;
    p->elements *= levels;
    p->combinations *= type == IR_BOOL ? 1 : levels;
}

static bool lay_probes(struct ir_arena *arena, const struct ir_node *node,
    const struct ir_spread *spreads, struct probing *p)
{
    int variables = 0;

    *p = (struct probing){IR_NEW(arena, const struct ir_tensor *, node->input_count),
        .combinations = 1, .elements = 1};
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_tensor *constant = p->inputs[i] = ir_input_constant(node, i);

        variables += node->inputs[i] != NULL && constant == NULL;
        if (constant != NULL) {
            p->rank = IR_MAX(p->rank, constant->shape.rank);
            p->elements = IR_MIN(p->elements * ir_tensor_elements(constant), MOST_PROBES + 1);
        }
    }
    p->rank += variables;
    if (variables > MOST_PROBED_INPUTS || p->rank > IR_MAX_RANK)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (ir_is_real_activation(node->inputs[i]))
            add_probe(arena, p, i, node->inputs[i]->type, spreads[node->inputs[i]->id]);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && p->inputs[i] == NULL && node->inputs[i]->type == IR_BOOL)
            add_probe(arena, p, i, IR_BOOL, even(0, 1));
    return p->axes == variables && p->elements <= MOST_PROBES;
}

/* A pole between two levels says nothing, but an infinite constant is a mask. */
static struct ir_spread spread_of_probes(const struct ir_tensor *results, int64_t combinations)
{
    int64_t parts = ir_tensor_elements(results) / combinations;
    struct ir_spread whole = nothing;

    for (int64_t part = 0; part < parts; part++) {
        struct ir_spread own = nothing;
        int64_t infinite = 0;

        for (int64_t i = 0; i < combinations; i++) {
            double number = ir_tensor_real(results, i * parts + part);

            if (isfinite(number))
                widen(&own, number);
            else if (isinf(number) && ++infinite == combinations)
                widen(&own, copysign(FLT_MAX, number));
        }
        if (own.low <= own.high) {
            widen(&whole, own.low);
            widen(&whole, own.high);
            whole.narrowest = least_positive(whole.narrowest, own.high - own.low);
        }
    }
    return whole;
}

static struct ir_spread after_elementwise(
    const struct ir_node *node, const struct ir_spread *spreads, struct ir_arena *scratch)
{
    struct ir_error ignored = {0};
    struct ir_tensor results = {0};
    struct probing p;

    if (!lay_probes(scratch, node, spreads, &p)
        || !ir_evaluate(
            &(struct ir_call){node, p.inputs, node->input_count, &results, 1, scratch, &ignored}))
        return guess(node);

    struct ir_spread result = spread_of_probes(&results, p.combinations);
    double share = 0, summand = 0;

    for (int i = 0; i < node->input_count; i++)
        if (ir_is_real_activation(node->inputs[i])) {
            share = fmax(share, share_of(spreads[node->inputs[i]->id]));
            summand = least_positive(summand, spreads[node->inputs[i]->id].narrowest);
        }
    result.narrowest *= share;
    /* Beside a large enough constant, even a float has lost the levels. */
    if (ir_has_trait(node, IR_ADDS))
        result.narrowest = least_positive(result.narrowest, SUMMAND_LENIENCE * summand);
    return result.low <= result.high ? result : guess(node);
}

struct ir_spread ir_spread_after(
    const struct ir_node *node, const struct ir_spread *spreads, struct ir_arena *scratch)
{
    if (ir_keeps_range(node))
        return after_move(node, spreads);
    if (ir_has_trait(node, IR_NORMALIZES))
        return after_normalization(node, spreads);
    if (ir_has_trait(node, IR_ELEMENTWISE) && node->output_count == 1)
        return after_elementwise(node, spreads, scratch);
    return guess(node);
}
