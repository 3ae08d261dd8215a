/* Giving the worst sources of noise more bits, and what that may cost when nobody asked. */
#include <stdlib.h>

#include "libcommon/cost/cost.h"
#include "libcommon/quant/sensitivity.h"

/* Shares of the whole graph's. */
#define MOST_MACS 0.14
#define MOST_BYTES 0.20
#define MOST_BYTES_AT_4_BITS 0.10
#define MOST_BYTES_IN_FLASH 0.04
/* Of the noise that is left: enough to be worth any affordable cost, and too little for a detour.
 */
#define NOTABLE_SHARE 0.04
#define TRIFLING_SHARE 0.005

struct cost {
    double macs, bytes;
};

struct ir_promotions ir_promotions_new(struct ir_arena *arena, const struct ir_graph *graph)
{
    return (struct ir_promotions){IR_NEW(arena, bool, graph->node_limit),
        IR_NEW(arena, bool, graph->node_limit), IR_NEW(arena, bool, graph->value_limit)};
}

static bool can_widen(const struct ir_scheme *scheme, const struct ir_noise_source *source)
{
    if (source->values.count > 0)
        return scheme->wide_activations != IR_UNDEFINED;
    return scheme->weight_bits == 4 && scheme->has_8_bit_weights
        && source->layers.items[0]->role == IR_ROLE_PRODUCT;
}

void ir_promote(const struct ir_scheme *scheme, const struct ir_noise_source *source, bool to_float,
    struct ir_promotions *promotions)
{
    if (to_float || !can_widen(scheme, source)) {
        IR_EACH (layer, source->layers)
            promotions->float_layers[(*layer)->head->id] = true;
    } else if (source->values.count == 0) {
        promotions->wide_weights[source->layers.items[0]->head->id] = true;
    } else {
        IR_EACH (value, source->values)
            promotions->wide_values[(*value)->id] = true;
    }
}

static double weights_of(const struct ir_quant_layer *layer)
{
    const struct ir_tensor *weights = ir_input_constant(layer->head, 1);

    return layer->role == IR_ROLE_PRODUCT && weights != NULL ? (double)ir_tensor_elements(weights)
                                                             : 0;
}

/* `has_left` is by layer: its work is no longer in 8 bits. */
static struct cost cost_of(
    const struct ir_outcome *o, const struct ir_noise_source *source, const bool *has_left)
{
    const struct ir_scheme *scheme = o->draft->scheme;
    bool widens = can_widen(scheme, source);
    struct cost cost = {0, 0};

    if (widens && source->values.count == 0)
        return (struct cost){0, weights_of(source->layers.items[0]) / 2};
    IR_EACH (layer, source->layers)
        if (!has_left[*layer - o->layers.items]) {
            cost.macs += (double)(*layer)->macs;
            cost.bytes += widens ? 0 : weights_of(*layer) * (32 - scheme->weight_bits) / 8;
        }
    return cost;
}

/* A source and its place in the queue. */
struct bid {
    const struct ir_noise_source *source;
    double merit;
    bool is_taken;
};

struct auction {
    const struct ir_outcome *outcome;
    struct cost whole;
    double enough; /* the share of the noise that may stay */
    int count;
    double macs_in_float; /* already, for a hazard or by request */
};

static int best_first(const void *a, const void *b)
{
    const struct bid *x = a, *y = b;

    if (x->merit != y->merit)
        return x->merit > y->merit ? -1 : 1;
    return x->source < y->source ? -1 : 1;
}

static struct cost share_of_cost(
    const struct auction *a, const struct ir_noise_source *source, const bool *has_left)
{
    struct cost cost = cost_of(a->outcome, source, has_left);

    return (struct cost){cost.macs / a->whole.macs, cost.bytes / a->whole.bytes};
}

/* Takes each bid that the budget still pays for, and gives the share of the noise that is left. */
static double take_bids(const struct auction *a, struct bid *bids)
{
    const struct ir_outcome *o = a->outcome;
    const struct ir_scheme *scheme = o->draft->scheme;
    bool *has_left = IR_NEW(o->arena, bool, o->layers.count);
    double noise = 1;
    double most_bytes = scheme->chip->is_given ? MOST_BYTES_IN_FLASH
        : scheme->weight_bits == 4             ? MOST_BYTES_AT_4_BITS
                                               : MOST_BYTES;
    struct cost spent = {a->macs_in_float / a->whole.macs, 0};

    qsort(bids, (size_t)a->count, sizeof *bids, best_first);
    for (struct bid *bid = bids; bid < bids + a->count && noise > a->enough; bid++) {
        const struct ir_noise_source *source = bid->source;
        struct cost cost = share_of_cost(a, source, has_left);
        bool widens = can_widen(scheme, source), leaves = !widens || source->values.count > 0;
        double worth = fmin(NOTABLE_SHARE * noise, fmax(cost.macs, cost.bytes));

        if ((!widens && !scheme->runs_float)
            || source->share < fmax(worth, leaves ? TRIFLING_SHARE * noise : 0)
            || (cost.macs > 0 && spent.macs + cost.macs > MOST_MACS)
            || spent.bytes + cost.bytes > most_bytes)
            continue;
        bid->is_taken = true;
        IR_EACH (layer, source->layers)
            has_left[*layer - o->layers.items] |= leaves;
        spent = (struct cost){spent.macs + cost.macs, spent.bytes + cost.bytes};
        noise -= source->share;
    }
    return noise;
}

int ir_promote_cheaply(const struct ir_outcome *o, const ir_source_list *sources,
    double wanted_gain_db, struct ir_promotions *promotions)
{
    struct auction a = {o, {1, 1}, pow(10, -wanted_gain_db / 10), sources->count};
    struct bid *worst_first = IR_NEW(o->arena, struct bid, a.count + 1);
    struct bid *cheapest_first = IR_NEW(o->arena, struct bid, a.count + 1);
    const bool *none_left = IR_NEW(o->arena, bool, o->layers.count);
    int promoted = 0;

    IR_EACH (layer, o->layers) {
        a.whole.macs += layer->role == IR_ROLE_PRODUCT ? (double)layer->macs : 0;
        a.macs_in_float += layer->role == IR_ROLE_PRODUCT && !ir_is_quantized_layer(o, layer)
            ? (double)layer->macs
            : 0;
        a.whole.bytes += weights_of(layer) * o->draft->scheme->weight_bits / 8;
    }
    for (int i = 0; i < a.count; i++) {
        const struct ir_noise_source *source = &sources->items[i];
        struct cost cost = share_of_cost(&a, source, none_left);

        worst_first[i] = (struct bid){source, source->share};
        cheapest_first[i] = (struct bid){source, source->share / (cost.macs + cost.bytes + 1e-3)};
    }

    /* Many cheap sources are taken only if together they do more than the few worst. */
    const struct bid *bids =
        fmax(take_bids(&a, worst_first), a.enough) <= fmax(take_bids(&a, cheapest_first), a.enough)
        ? worst_first
        : cheapest_first;
    for (int i = 0; i < a.count; i++)
        if (bids[i].is_taken) {
            ir_promote(o->draft->scheme, bids[i].source, false, promotions);
            promoted++;
        }
    return promoted;
}

static bool touches_wide_value(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    const ir_value_list *sides[] = {&layer->inputs, &layer->outputs};

    for (int side = 0; side < IR_COUNT(sides); side++)
        IR_EACH (value, *sides[side])
            if ((*value)->quant != NULL
                && (*value)->quant->type == o->draft->scheme->wide_activations)
                return true;
    return false;
}

/* What the layer takes beyond its time in 8 bits. Wider or float elements count as twice the work.
 */
static double extra_seconds(
    const struct ir_machine *machine, const struct ir_quant_layer *layer, bool on_host)
{
    double seconds = 0;

    IR_EACH (node, layer->nodes) {
        double narrow = ir_cost_on_accelerator(machine, *node);

        seconds += on_host ? ir_cost_on_host(machine, *node) - narrow : narrow;
    }
    return seconds;
}

void ir_note_promotions(const struct ir_outcome *o, double gain_db)
{
    const struct ir_scheme *scheme = o->draft->scheme;
    const struct ir_promotions *promoted = &o->choices->promoted;
    struct cost extra = {0, 0};
    double all_macs = 1, seconds = 0;
    int floats = 0, wider = 0;

    IR_EACH (layer, o->layers) {
        bool is_float = promoted->float_layers[layer->head->id];
        bool has_wide_weights = !is_float && promoted->wide_weights[layer->head->id];
        bool is_wide = !is_float && ir_is_quantized_layer(o, layer) && touches_wide_value(o, layer);

        all_macs += (double)layer->macs;
        floats += is_float;
        wider += is_wide || has_wide_weights;
        extra.bytes +=
            weights_of(layer) * (is_float ? 32 - scheme->weight_bits : 4 * has_wide_weights) / 8;
        extra.macs += is_float || is_wide || has_wide_weights ? (double)layer->macs : 0;
        if (is_float || is_wide) {
            seconds +=
                extra_seconds(&scheme->chip->machine, layer, is_float && !scheme->runs_float);
        }
    }
    ir_quant_note(o->graph,
        "mixed precision gains %.1f dB with %d layers in float and %d at more bits, which do "
        "%.1f%% of the MACs and take %.0f more bytes of weights%s",
        gain_db, floats, wider, 100 * extra.macs / all_macs, extra.bytes,
        !scheme->chip->is_given ? ""
                                : ir_format(o->arena, ", an estimated %.2g ms before transfers",
                                    1e3 * fmax(seconds, 0)));
}
