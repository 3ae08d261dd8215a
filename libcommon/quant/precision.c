/* Which layers work on integers, and why the others do not. */
#include <string.h>

#include "libcommon/layers/product.h"
#include "libcommon/quant/draft.h"
#include "libcommon/quant/states.h"
#include "libcommon/quant/tables.h"

/* Sharing a grid across ranges this far apart leaves the smaller one under 8 steps. */
#define RUINOUS_RANGE_RATIO 32.0f
#define LARGEST_QUANTIZED 1e30f
#define SMALLEST_MASK 1e3f

const struct ir_summary *ir_summary_of(const struct ir_draft *draft, const struct ir_value *value)
{
    return &draft->statistics->values[value->id];
}

bool ir_is_quantized_layer(const struct ir_outcome *outcome, const struct ir_quant_layer *layer)
{
    return layer != NULL && outcome->is_integer[layer - outcome->layers.items];
}

bool ir_needs_grids(const struct ir_outcome *outcome, const struct ir_quant_layer *layer)
{
    return ir_is_quantized_layer(outcome, layer)
        && !(layer->is_closed && outcome->draft->scheme->runs_float);
}

/* Runtimes do that for any matrix product; a convolution would run in float, so only a last one
 * may. */
bool ir_can_end_in_float(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    if (layer->role != IR_ROLE_PRODUCT || o->draft->scheme->chip->is_given)
        return false;
    if (layer->before_product)
        return o->choices->tuned && ir_has_trait(layer->head, IR_MULTIPLIES_MATRICES);
    return o->choices->float_tail;
}

struct ir_promotions ir_promotions_new(struct ir_arena *arena, const struct ir_graph *graph)
{
    return (struct ir_promotions){IR_NEW(arena, bool, graph->node_limit),
        IR_NEW(arena, bool, graph->node_limit), IR_NEW(arena, bool, graph->value_limit)};
}

static float magnitude(const struct ir_draft *draft, const struct ir_value *value)
{
    if (!ir_is_constant(value) && ir_summary_of(draft, value)->flags & IR_SAW_NON_FINITE)
        return INFINITY;

    struct ir_range range = ir_is_constant(value) ? ir_constant_range(value)
                                                  : ir_seen_range(ir_summary_of(draft, value));
    return fmaxf(-range.low, range.high);
}

static bool applies_mask(
    const struct ir_draft *draft, const struct ir_node *node, struct ir_masking *masking)
{
    static const struct {
        const char *op;
        int scores, mask;
    } forms[] = {{"Add", 0, 1}, {"Add", 1, 0}, {"Sub", 0, 1}, {"Where", 1, 2}, {"Where", 2, 1},
        {"Pad", 0, 2}};

    for (int i = 0; i < IR_COUNT(forms); i++) {
        *masking =
            (struct ir_masking){ir_input(node, forms[i].scores), ir_input(node, forms[i].mask)};
        if (ir_is(node, forms[i].op) && ir_is_activation(masking->scores) && masking->mask != NULL
            && magnitude(draft, masking->mask)
                >= fmaxf(SMALLEST_MASK, RUINOUS_RANGE_RATIO * magnitude(draft, masking->scores)))
            return true;
    }
    return false;
}

bool ir_masking_of(
    const struct ir_draft *draft, const struct ir_quant_layer *layer, struct ir_masking *masking)
{
    const struct ir_node *node = layer->last;

    return (ir_is(node, "Add") || ir_is(node, "Where")) && layer->nodes.count == 1
        && layer->outputs.count == 1 && ir_is_softmax(ir_sole_reader(node->outputs[0]))
        && applies_mask(draft, node, masking);
}

static float peak_of(const struct ir_draft *draft, const ir_value_list *values)
{
    float peak = 0;

    IR_EACH (value, *values)
        peak = fmaxf(peak, magnitude(draft, *value));
    return peak;
}

static bool only_scales(const struct ir_quant_layer *layer)
{
    IR_EACH (node, layer->nodes)
        if (!(ir_is(*node, "Mul") || ir_is(*node, "Div"))
            || !(ir_is_constant(ir_input(*node, 0)) || ir_is_constant(ir_input(*node, 1))))
            return false;
    return true;
}

/* Whether the largest numbers of that input are still there in the layer's outputs. */
static bool passes_on(
    const struct ir_draft *draft, const struct ir_quant_layer *layer, const struct ir_value *input)
{
    return only_scales(layer)
        || RUINOUS_RANGE_RATIO * peak_of(draft, &layer->outputs) >= magnitude(draft, input);
}

/* Not one that stands in for a reduction, as a Conv does for a ReduceSum on some targets. */
static bool is_users_product(const struct ir_quant_layer *layer)
{
    if (layer->role != IR_ROLE_PRODUCT)
        return false;
    IR_EACH (origin, layer->head->origins)
        if (strncmp(origin->op, "Reduce", strlen("Reduce")) != 0)
            return true;
    return layer->head->origins.count == 0;
}

/* By value id: whether its largest numbers reach a product or an integer port on any path. */
static bool *find_lasting_peaks(const struct ir_outcome *o)
{
    bool *lasts = IR_NEW(o->arena, bool, o->graph->value_limit);

    IR_EACH (output, o->graph->outputs)
        lasts[(*output)->id] = o->draft->scheme->port_type != IR_UNDEFINED;
    for (int i = o->layers.count - 1; i >= 0; i--) {
        const struct ir_quant_layer *layer = &o->layers.items[i];
        bool goes_on = false;

        IR_EACH (output, layer->outputs)
            goes_on |= lasts[(*output)->id];
        IR_EACH (input, layer->inputs)
            lasts[(*input)->id] |=
                is_users_product(layer) || (goes_on && passes_on(o->draft, layer, *input));
    }
    return lasts;
}

static bool is_kept_by_user(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    IR_EACH (glob, o->draft->options->keep_float)
        IR_EACH (node, layer->nodes)
            if (ir_glob_matches_node(*glob, *node))
                return true;
    return false;
}

static const char *edge_obstacle(
    const struct ir_outcome *o, const ir_value_list *edges, const bool *is_clamped)
{
    IR_EACH (edge, *edges) {
        const struct ir_value *value = *edge;

        if (!ir_shape_is_static(&value->shape))
            return ir_format(
                o->arena, "the shape of \"%s\" is known only at run time", value->name);
        if (ir_summary_of(o->draft, value)->samples == 0)
            return ir_format(o->arena, "calibration did not reach \"%s\"", value->name);
        if (!is_clamped[value->id] && magnitude(o->draft, value) > LARGEST_QUANTIZED)
            return ir_format(o->arena, "\"%s\" holds huge or infinite numbers", value->name);
    }
    return NULL;
}

static bool has_huge_operand(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    for (int i = 0; layer->role == IR_ROLE_ARITHMETIC && i < layer->head->input_count; i++)
        if (ir_is_constant(layer->head->inputs[i])
            && magnitude(o->draft, layer->head->inputs[i]) > LARGEST_QUANTIZED)
            return true;
    return false;
}

const char *ir_concat_mismatch(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    float least = INFINITY, most = peak_of(o->draft, &layer->inputs);

    if (!ir_has_trait(layer->head, IR_JOINS))
        return NULL;
    IR_EACH (input, layer->inputs) {
        float peak = magnitude(o->draft, *input);

        least = peak > 0 ? fminf(least, peak) : least;
    }
    if (most < RUINOUS_RANGE_RATIO * least)
        return NULL;
    return ir_format(o->arena, "\"%s\" joins numbers up to %.3g with numbers up to %.3g",
        layer->outputs.items[0]->name, most, least);
}

/* What carries over from a layer to the readers of its output. */
struct marks {
    bool *is_clamped; /* by value id: masked scores, whose range is cut */
    const char **forbidden; /* by value id: why it must have no grid */
    bool *has_peaks; /* by value id: the reason is huge numbers, which later drop out */
    const bool *lasts; /* see find_lasting_peaks */
};

/* Why the layer's output has a few huge numbers beside the small ones that matter, or NULL. */
static const char *source_of_peaks(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    struct ir_masking masking;

    if (layer->role != IR_ROLE_PRODUCT && layer->role != IR_ROLE_POINTWISE
        && applies_mask(o->draft, layer->last, &masking))
        return "a mask would set the range";
    IR_EACH (node, layer->nodes)
        if (ir_is(*node, "Exp") && layer->before_product
            && peak_of(o->draft, &layer->outputs) >= SMALLEST_MASK)
            return "the peaks of an exponential would set the range";
    return NULL;
}

/* Huge numbers that no clamp can stand for keep everything in float until they drop out. */
static const char *forbid_peaks(
    const struct ir_outcome *o, const struct ir_quant_layer *layer, struct marks *m)
{
    const char *reason = NULL;

    IR_EACH (input, layer->inputs)
        if (m->has_peaks[(*input)->id] && passes_on(o->draft, layer, *input))
            reason = m->forbidden[(*input)->id];
    if (reason == NULL && layer->outputs.count == 1 && !m->lasts[layer->outputs.items[0]->id])
        reason = source_of_peaks(o, layer);
    IR_EACH (output, layer->outputs) {
        m->forbidden[(*output)->id] = reason;
        m->has_peaks[(*output)->id] = reason != NULL;
    }
    return reason;
}

static const char *hazard(
    const struct ir_outcome *o, const struct ir_quant_layer *layer, struct marks *m)
{
    struct ir_masking masking;

    IR_EACH (node, layer->nodes)
        if (ir_protection_of(*node) != NULL)
            return ir_protection_of(*node);
    if (ir_masking_of(o->draft, layer, &masking)) {
        int output = layer->outputs.items[0]->id;

        m->is_clamped[output] = ir_is_constant(masking.mask) && ir_is(layer->head, "Add")
            && !(o->choices->tuned && o->draft->scheme->runs_float);
        if (m->is_clamped[output])
            return edge_obstacle(o, &layer->inputs, m->is_clamped);
        return m->forbidden[output] = "an attention mask would set the range";
    }

    const char *reason = forbid_peaks(o, layer, m);
    IR_EACH (input, layer->inputs)
        if (m->forbidden[(*input)->id] != NULL)
            reason = m->forbidden[(*input)->id];
    if (reason != NULL && !layer->before_product && !ir_is_softmax(layer->head))
        IR_EACH (output, layer->outputs)
            m->forbidden[(*output)->id] = reason;
    if (reason == NULL)
        reason = edge_obstacle(o, &layer->inputs, m->is_clamped);
    if (reason == NULL)
        reason = edge_obstacle(o, &layer->outputs, m->is_clamped);
    if (reason == NULL && has_huge_operand(o, layer))
        reason = "it has a huge or infinite constant";
    return reason;
}

static bool carries_state(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    return o->draft->scheme->runs_float && layer->role != IR_ROLE_PRODUCT
        && ir_touches_state(layer, o->accumulates);
}

static const char *chosen_reason(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    const struct ir_choices *choices = o->choices;
    const char *step = layer->head->made_by;

    if (is_kept_by_user(o, layer))
        return "--keep-float names it";
    if (step != NULL && strcmp(step, IR_FEATURE_SCALING) == 0)
        return "it brings the features to one range before they are quantized";
    if (step != NULL && strcmp(step, IR_RESTORES_ROWS) == 0)
        return "it gives each row of a table its own scale";
    if (choices->promoted.float_layers != NULL && choices->promoted.float_layers[layer->head->id])
        return "it is among the layers most sensitive to quantization";
    if (layer->role == IR_ROLE_PRODUCT || layer->inputs.count == 0)
        return NULL;
    if (carries_state(o, layer))
        return "it carries state, in which rounding would build up";
    if (choices->float_tail && !layer->before_product)
        return "it is in the cheap tail after the last matrix product";
    if (choices->float_head && !layer->after_product)
        return "it is in the cheap head before the first matrix product";
    return NULL;
}

static bool can_be_integer(const struct ir_outcome *o, const struct ir_quant_layer *layer)
{
    const struct ir_scheme *scheme = o->draft->scheme;

    if (layer->head->place == IR_HOST || layer->inputs.count + layer->outputs.count == 0)
        return false;
    if (scheme->activations == IR_UNDEFINED)
        return layer->role == IR_ROLE_PRODUCT;
    /* An accelerator that has no floats has its own integer form of whatever it accepted. */
    return layer->role != IR_ROLE_OTHER || !scheme->runs_float;
}

static bool has_integer_reader(const struct ir_outcome *o, const struct ir_value *value)
{
    IR_EACH_USE (use, value)
        if (ir_is_quantized_layer(o, ir_layer_with(&o->layers, use->node)))
            return true;
    return value->is_output && o->draft->scheme->port_type != IR_UNDEFINED;
}

/* A layer that would convert on one whole side adds a rounding and saves nothing. */
static void trim_to_products(struct ir_outcome *o)
{
    bool integer_ports = o->draft->scheme->port_type != IR_UNDEFINED;

    for (int i = 0; i < o->layers.count; i++) {
        const struct ir_quant_layer *layer = &o->layers.items[i];
        bool is_fed = layer->role == IR_ROLE_PRODUCT || layer->inputs.count == 0;

        IR_EACH (input, layer->inputs) {
            const struct ir_quant_layer *maker = ir_layer_making(&o->layers, *input);

            is_fed |= ir_is_quantized_layer(o, maker)
                ? integer_ports || !ir_can_end_in_float(o, maker)
                : (*input)->is_input && integer_ports;
        }
        o->is_integer[i] &= is_fed;
    }
    for (int i = o->layers.count - 1; i >= 0; i--) {
        const struct ir_quant_layer *layer = &o->layers.items[i];
        bool is_read = layer->role == IR_ROLE_PRODUCT || ir_large_table_of(layer->head) != NULL;

        IR_EACH (output, layer->outputs)
            is_read |= has_integer_reader(o, *output);
        o->is_integer[i] &= is_read;
    }
}

void ir_choose_integer_layers(struct ir_outcome *o)
{
    struct marks marks = {IR_NEW(o->arena, bool, o->graph->value_limit),
        IR_NEW(o->arena, const char *, o->graph->value_limit),
        IR_NEW(o->arena, bool, o->graph->value_limit),
        o->draft->statistics != NULL ? find_lasting_peaks(o) : NULL};

    o->accumulates = ir_accumulating_values(o->arena, o->graph, &o->layers);
    o->is_integer = IR_NEW(o->arena, bool, o->layers.count);
    o->is_hazard = IR_NEW(o->arena, bool, o->layers.count);
    o->float_reason = IR_NEW(o->arena, const char *, o->layers.count);
    for (int i = 0; i < o->layers.count; i++) {
        const struct ir_quant_layer *layer = &o->layers.items[i];
        const char *reason = o->draft->statistics != NULL ? hazard(o, layer, &marks) : NULL;

        if (!can_be_integer(o, layer))
            continue;
        o->float_reason[i] = reason != NULL ? reason : chosen_reason(o, layer);
        o->is_hazard[i] = reason != NULL && !carries_state(o, layer);
        o->is_integer[i] = o->float_reason[i] == NULL;
    }
    if (o->choices->tuned && o->draft->scheme->runs_float)
        trim_to_products(o);
}
