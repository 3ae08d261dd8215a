#include "libcommon/quant/sensitivity.h"

#include <stdlib.h>

#include "libcommon/layers/product.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/influence.h"
#include "libcommon/quant/judge.h"
#include "libcommon/quant/noise.h"

/* Multiply-accumulates for the forward runs. */
#define BUDGET 2e9
/* About what compensated rounding leaves of the weights' noise. */
#define LEFT_BY_REFINING 0.25
/* Of its output. The gradient does not look inside, so a few 8-bit layers' worth is assumed. */
#define NOISE_OF_A_CLOSED_LAYER 1e-3
/* All sources have this much between them, so that one the gradient missed gets its turn at last.
 */
#define UNEXPLAINED_SHARE 1e-5

enum { FEWEST_SAMPLES = 4, MOST_SAMPLES = 64 };

struct scales {
    const struct ir_outcome *outcome;
    struct ir_influence_tables influences;
    bool will_refine;
};

static bool has_codes(const struct ir_quant_layer *layer)
{
    for (int i = 0; i < layer->head->input_count; i++)
        if (layer->head->inputs[i] != NULL && layer->head->inputs[i]->codes != NULL)
            return true;
    return layer->is_closed;
}

static void add_grid_sources(const struct ir_outcome *o, const struct ir_quant_layer *layer,
    const ir_value_list *edges, int *source_of, ir_source_list *sources)
{
    IR_EACH (edge, *edges) {
        int *index = &source_of[o->grid_of[(*edge)->id]];

        if ((*edge)->quant == NULL)
            continue;
        if (*index == 0) {
            IR_PUSH(o->arena, *sources, (struct ir_noise_source){0});
            *index = sources->count;
        }
        IR_PUSH(o->arena, sources->items[*index - 1].values, *edge);
        IR_PUSH(o->arena, sources->items[*index - 1].layers, layer);
    }
}

static ir_source_list list_sources(const struct ir_outcome *o)
{
    int *source_of = IR_NEW(o->arena, int, o->graph->value_limit);
    ir_source_list sources = {0};

    IR_EACH (layer, o->layers) {
        if (!ir_is_quantized_layer(o, layer))
            continue;
        add_grid_sources(o, layer, &layer->inputs, source_of, &sources);
        if (has_codes(layer)) {
            IR_PUSH(o->arena, sources, (struct ir_noise_source){0});
            IR_PUSH(o->arena, sources.items[sources.count - 1].layers, layer);
        }
        add_grid_sources(o, layer, &layer->outputs, source_of, &sources);
    }
    return sources;
}

const char *ir_describe_source(struct ir_arena *arena, const struct ir_noise_source *source)
{
    const struct ir_node *head = source->layers.items[0]->head;

    if (source->values.count == 0)
        return ir_format(arena, "the constants of %s \"%s\"", head->op_type, ir_user_name(head));

    const struct ir_value *value = source->values.items[0];
    if (value->producer == NULL)
        return ir_format(arena, "the grid of the input \"%s\"", value->name);
    return ir_format(arena, "the grid of \"%s\", from %s \"%s\"", value->name,
        value->producer->op_type, ir_user_name(value->producer));
}

/* Not where a move only hands on codes of the same grid. */
static bool is_rounded(const struct ir_outcome *o, const struct ir_value *value)
{
    const struct ir_quant_layer *maker = ir_layer_making(&o->layers, value);

    if (!ir_is_quantized_layer(o, maker) || maker->role != IR_ROLE_MOVE || maker->inputs.count == 0)
        return true;
    IR_EACH (input, maker->inputs)
        if (o->grid_of[(*input)->id] != o->grid_of[value->id])
            return true;
    return false;
}

static double noise_in(const struct ir_influences *of, bool is_unbiased)
{
    double noise = 0;

    for (int64_t c = 0; c < of->count; c++)
        noise += is_unbiased ? of->channels[c].unbiased_noise : of->channels[c].noise;
    return noise;
}

static double noise_of_grid(const struct scales *s, const struct ir_noise_source *source)
{
    double noise = 0;

    for (int i = 0; i < source->values.count; i++) {
        const struct ir_value *value = source->values.items[i];
        bool is_first = true;

        for (int earlier = 0; earlier < i; earlier++)
            is_first &= source->values.items[earlier] != value;
        if (is_first && is_rounded(s->outcome, value))
            noise += noise_in(&s->influences.of_values[value->id], s->will_refine);
    }
    return noise;
}

static struct ir_influence whole_of(const struct scales *s, const struct ir_value *value)
{
    const struct ir_influences *of = &s->influences.of_values[value->id];
    struct ir_influence whole = {0};

    for (int64_t c = 0; c < of->count; c++) {
        whole.gain += of->channels[c].gain;
        whole.power += of->channels[c].power / (double)of->count;
    }
    return whole;
}

static double mean_squared_error(struct ir_arena *arena, const struct ir_value *constant)
{
    struct ir_tensor codes = {constant->quant->type, constant->shape, (void *)constant->codes};
    const float *rounded = ir_tensor_reals(arena, &codes, constant->quant), *exact = constant->data;
    int64_t count = ir_tensor_elements(&codes);
    double sum = 0;

    /* A mask is clamped on purpose. */
    for (int64_t i = 0; i < count; i++)
        sum += pow(fminf(fabsf(rounded[i] - exact[i]), constant->quant->scales[0]), 2);
    return sum / (double)count;
}

/* Of constants that are no matrix of weights. Those of a move are on its grid, and count there. */
static double noise_of_operands(const struct scales *s, const struct ir_quant_layer *layer)
{
    struct ir_arena scratch = {0};
    double gain = 0, power = 1, noise = 0;

    IR_EACH (output, layer->outputs) {
        struct ir_influence whole = whole_of(s, *output);
        double depth = (double)layer->macs / fmax((double)ir_shape_elements(&(*output)->shape), 1);

        gain += whole.gain * fmax(depth, 1);
        noise += layer->is_closed ? NOISE_OF_A_CLOSED_LAYER * whole.gain * whole.power : 0;
    }
    if (layer->inputs.count > 0 && !ir_has_trait(layer->head, IR_ADDS))
        power = whole_of(s, layer->inputs.items[0]).power;
    for (int i = 0;
         i < layer->head->input_count && layer->role != IR_ROLE_MOVE && !layer->is_closed; i++) {
        const struct ir_value *constant = layer->head->inputs[i];

        if (constant != NULL && constant->codes != NULL)
            noise += gain * power * mean_squared_error(&scratch, constant);
    }
    ir_arena_clear(&scratch);
    return noise;
}

static double noise_of(const struct scales *s, const struct ir_noise_source *source)
{
    struct ir_weighted product;

    if (source->values.count > 0)
        return noise_of_grid(s, source);
    if (ir_describe_product(source->layers.items[0]->head, &product))
        return noise_in(&s->influences.of_weights[product.node->id],
                   s->outcome->choices->tuned && product.bias_reader != NULL)
            * (s->will_refine ? LEFT_BY_REFINING : 1);
    return noise_of_operands(s, source->layers.items[0]);
}

static const bool *wanted_values(const struct ir_outcome *o)
{
    bool *wanted = IR_NEW(o->arena, bool, o->graph->value_limit);

    IR_EACH (layer, o->layers) {
        struct ir_weighted product;
        bool has_constants = has_codes(layer) && !ir_describe_product(layer->head, &product);

        if (!ir_is_quantized_layer(o, layer))
            continue;
        IR_EACH (input, layer->inputs)
            wanted[(*input)->id] |= has_constants || is_rounded(o, *input);
        IR_EACH (output, layer->outputs)
            wanted[(*output)->id] |= has_constants || is_rounded(o, *output);
    }
    return wanted;
}

static int worst_first(const void *a, const void *b)
{
    const struct ir_noise_source *x = a, *y = b;

    if (x->share != y->share)
        return x->share > y->share ? -1 : 1;
    if (x->layers.items[0] != y->layers.items[0])
        return x->layers.items[0] < y->layers.items[0] ? -1 : 1;
    return (x->values.count ? x->values.items[0]->id : -1)
        - (y->values.count ? y->values.items[0]->id : -1);
}

bool ir_weigh_sources(const struct ir_outcome *o, const struct ir_samples *samples,
    bool will_refine, ir_source_list *sources, struct ir_error *error)
{
    double affordable = fmin(BUDGET / ir_work_of(o->graph).per_sample, MOST_SAMPLES), total = 0;
    const struct ir_statistics *statistics = o->draft->statistics;
    /* Each step of a stream has its true state with it, so it can stand alone. */
    struct ir_samples few =
        ir_thinned_samples(o->arena, samples, (int64_t)fmax(affordable, FEWEST_SAMPLES));

    if (statistics == NULL)
        statistics = ir_calibrate(o->arena, o->draft->graph, &few, IR_GATHER_CHANNELS, NULL, error);

    struct scales s = {o, .will_refine = will_refine};

    if (statistics == NULL
        || !ir_find_influences(o, statistics, wanted_values(o), &few, &s.influences, error))
        return false;
    *sources = list_sources(o);
    IR_EACH (source, *sources) {
        double noise = noise_of(&s, source);

        total += source->share = isfinite(noise) ? noise : 0;
    }
    IR_EACH (source, *sources)
        source->share =
            (total > 0 ? source->share / total : 1.0 / sources->count) * (1 - UNEXPLAINED_SHARE)
            + UNEXPLAINED_SHARE / sources->count;
    if (sources->count > 0)
        qsort(sources->items, (size_t)sources->count, sizeof *sources->items, worst_first);
    return true;
}
