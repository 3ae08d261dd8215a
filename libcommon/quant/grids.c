/* Which activations get a grid, which of them share one, and what each covers. */
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/graph/state.h"
#include "libcommon/ops/window.h"
#include "libcommon/quant/draft.h"
#include "libcommon/quant/images.h"
#include "libcommon/quant/sets.h"
#include "libcommon/quant/symmetry.h"

/* A score this far below the others weighs e^-12 in a Softmax. */
#define MASK_MARGIN 12.0f
/* A second rounding costs more than a grid that is this much too wide. */
#define WORTH_SHARING 1.4f
/* The share by which a range exceeds peaks that are wholly in doubt. */
#define DOUBTFUL_HEADROOM 0.6f
/* A tensor may have been widened because it is clipped, and 16 bits can spare one. */
#define WIDE_HEADROOM 2.0f

struct layout {
    struct ir_outcome *outcome;
    ir_value_list values;
    /* By value id. */
    bool *has_grid;
    bool *inherits; /* it only holds elements of other values on its grid */
    const struct ir_fixed_grid **fixed; /* what the target demands of it or of what it moves */
    struct ir_range *ranges;
    const bool *symmetric;
};

static bool is_wide(const struct ir_outcome *o, const struct ir_value *value)
{
    if (o->choices->wide_states && o->accumulates[value->id])
        return true;
    return o->choices->promoted.wide_values != NULL && o->choices->promoted.wide_values[value->id];
}

static void mark_grids(struct layout *l)
{
    const struct ir_outcome *o = l->outcome;

    IR_EACH (layer, o->layers) {
        if (!ir_needs_grids(o, layer))
            continue;
        IR_EACH (input, layer->inputs)
            l->has_grid[(*input)->id] = true;
        IR_EACH (output, layer->outputs)
            l->has_grid[(*output)->id] |= !ir_can_end_in_float(o, layer);
    }
    IR_EACH (value, l->values)
        if (o->draft->scheme->port_type != IR_UNDEFINED && ir_is_activation(*value)
            && ((*value)->is_input || (*value)->is_output)
            && !(o->accumulates[(*value)->id] && o->draft->scheme->runs_float))
            l->has_grid[(*value)->id] |= ir_summary_of(o->draft, *value)->samples > 0;
}

static bool is_in_tail(const struct ir_outcome *o, const struct ir_value *value)
{
    const struct ir_node *maker = value->producer;

    /* A node that was added since the layers were formed only converts a port. */
    return maker != NULL
        && (maker->id >= o->draft->graph->node_limit
            || !ir_layer_with(&o->layers, maker)->before_product);
}

static float headroom_of(const struct ir_outcome *o, const struct ir_value *value)
{
    struct ir_range seen = ir_seen_range(ir_summary_of(o->draft, value)), bounds;
    float headroom = is_wide(o, value) ? WIDE_HEADROOM : 1 + DOUBTFUL_HEADROOM * o->draft->doubt;

    /* The rare peaks of a score are the very answers that are wanted, so they are never clipped. */
    if (headroom == 1)
        return o->choices->tuned && is_in_tail(o, value);
    if (ir_result_bounds(value->producer, &bounds.low, &bounds.high))
        headroom = fminf(headroom, fmaxf(-bounds.low, bounds.high) / fmaxf(-seen.low, seen.high));
    return headroom;
}

/* Not where the samples leave it or use little of it, as float images can. */
static const struct ir_range *byte_range(
    const struct ir_outcome *o, const struct ir_value *value, struct ir_range seen)
{
    const struct ir_range *ranges = o->draft->options->byte_ranges;

    if (ir_is(value->producer, "Cast") && ir_type_is_float(ir_input(value->producer, 0)->type))
        value = ir_input(value->producer, 0);
    for (int i = 0; ranges != NULL && i < o->graph->inputs.count; i++) {
        float width = ranges[i].high - ranges[i].low, step = width / 255;

        if (o->graph->inputs.items[i] == value && width > 0 && seen.low >= ranges[i].low - step
            && seen.high <= ranges[i].high + step && seen.high - seen.low >= width / 8)
            return &ranges[i];
    }
    return NULL;
}

static struct ir_range own_range(const struct ir_outcome *o, const struct ir_value *value,
    struct ir_range useful, int bits, bool symmetric)
{
    const struct ir_draft *draft = o->draft;
    const struct ir_summary *summary = ir_summary_of(draft, value);
    struct ir_range seen = ir_seen_range(summary), clamp;
    const struct ir_range *of_bytes = byte_range(o, value, seen);
    const struct ir_tensor *table =
        ir_has_trait(value->producer, IR_GATHERS) ? ir_input_constant(value->producer, 0) : NULL;

    if (of_bytes != NULL && !symmetric && bits == 8)
        return *of_bytes;
    /* The rows of a table that no sample looked up need the grid as much as the others. */
    if (table != NULL) {
        ir_ends_of_reals(table->data, ir_tensor_elements(table), &clamp.low, &clamp.high);
        if (isfinite(clamp.high - clamp.low))
            return clamp;
    }
    /* Pixels lose nothing on their own grid. */
    if (ir_holds_restored_pixels(value))
        return (struct ir_range){INT8_MIN, INT8_MAX};
    if (seen.low == 0 && seen.high > 0.5f && seen.high <= 1 && !(summary->flags & IR_SAW_NON_PIXEL))
        return (struct ir_range){0, 1};
    if (seen.low == 0 && seen.high > 127 && seen.high <= 255 && !(summary->flags & IR_SAW_NON_BYTE))
        return (struct ir_range){0, 255};
    /* Pixels scaled to -1..1 would all fall half way between two steps of the tightest grid. */
    if (o->choices->tuned && value->is_input && seen.low == -seen.high
        && summary->peaks[IR_POSITIVE][1] == seen.high)
        return (struct ir_range){seen.low * 128 / 127, seen.high};
    if (ir_is_softmax(value->producer) && draft->scheme->arithmetic.softmax != IR_IN_FLOAT)
        return (struct ir_range){0, 1 - ldexpf(1, bits == 8 ? -8 : -15)};
    if (value->producer != NULL && ir_clamp_of(value->producer, &clamp.low, &clamp.high))
        useful = (struct ir_range){fmaxf(useful.low, clamp.low), fminf(useful.high, clamp.high)};
    return ir_choose_range(o->choices->rule,
        &(struct ir_range_request){
            summary, useful, bits, symmetric || bits == 16, headroom_of(o, value)});
}

struct ir_range ir_range_in_8_bits(const struct ir_outcome *o, const struct ir_value *value)
{
    return own_range(o, value, IR_WHOLE_LINE, 8, o->draft->scheme->symmetric);
}

/* Tells irsim --compare which clipping is no error. */
static void note_what_is_ignored(
    const struct ir_outcome *o, struct ir_value *value, struct ir_range useful)
{
    struct ir_range seen = ir_seen_range(ir_summary_of(o->draft, value));

    if (useful.low > seen.low)
        ir_doc_put_real(ir_value_section_edit(value, IR_STAGE_QUANT), "ignored_below", useful.low);
    if (useful.high < seen.high)
        ir_doc_put_real(ir_value_section_edit(value, IR_STAGE_QUANT), "ignored_above", useful.high);
}

static struct ir_range useful_range(
    const struct ir_outcome *o, const struct ir_range *by_readers, const struct ir_value *value)
{
    struct ir_range useful = by_readers != NULL ? by_readers[value->id] : IR_WHOLE_LINE;

    if (o->choices->tuned && value->id < o->draft->floor_count && o->draft->floors[value->id] < 0)
        useful.low = fmaxf(useful.low, o->draft->floors[value->id]);
    return useful;
}

static void find_own_ranges(struct layout *l)
{
    const struct ir_outcome *o = l->outcome;
    const struct ir_range *useful =
        o->choices->tuned ? ir_useful_ranges(o->arena, o->draft, &o->layers) : NULL;

#pragma omp parallel for schedule(static, 16)
    for (int i = 0; i < l->values.count; i++) {
        const struct ir_value *value = l->values.items[i];
        int bits = is_wide(o, value) ? 16 : ir_type_info(o->draft->scheme->activations)->bits;

        if (l->has_grid[value->id])
            l->ranges[value->id] =
                own_range(o, value, useful_range(o, useful, value), bits, l->symmetric[value->id]);
    }
    IR_EACH (value, l->values)
        if (l->has_grid[(*value)->id])
            note_what_is_ignored(o, *value, useful_range(o, useful, *value));
    IR_EACH (layer, o->layers) {
        struct ir_masking masking;

        if (ir_is_quantized_layer(o, layer) && ir_masking_of(o->draft, layer, &masking)) {
            struct ir_range scores = l->ranges[masking.scores->id];

            l->ranges[layer->outputs.items[0]->id] = (struct ir_range){
                scores.low - MASK_MARGIN, scores.high + ir_constant_range(masking.mask).high};
            note_what_is_ignored(
                o, layer->outputs.items[0], (struct ir_range){scores.low - MASK_MARGIN, INFINITY});
        }
    }
}

static float span(struct ir_range range)
{
    return range.high - range.low;
}

static bool is_worth_sharing(
    const struct layout *l, const struct ir_value *input, const struct ir_value *joined)
{
    return (ir_sole_reader(input) != NULL && !l->inherits[input->id])
        || span(l->ranges[joined->id]) <= WORTH_SHARING * span(l->ranges[input->id]);
}

static void share_within(struct layout *l, const struct ir_quant_layer *layer)
{
    struct ir_outcome *o = l->outcome;
    bool is_demanded = ir_target_shares_scale(o->draft->scheme->chip, layer->head)
        || (o->draft->scheme->is_tflite && layer->role == IR_ROLE_MOVE);
    bool adds_elements = ir_has_trait(layer->head, IR_JOINS) || ir_has_trait(layer->head, IR_PADS);

    if ((layer->role != IR_ROLE_MOVE && !is_demanded) || layer->outputs.count == 0)
        return;

    const struct ir_value *first = layer->outputs.items[0];
    bool mixes =
        adds_elements || layer->inputs.count > 1 || ir_has_trait(layer->head, IR_BROADCASTS);
    /* An input that is not joined is converted: by a Concat itself, or by ir_add_conversions. */
    bool may_convert =
        mixes && (is_demanded ? o->draft->scheme->is_tflite : ir_has_trait(layer->head, IR_JOINS));

    IR_EACH (input, layer->inputs) {
        const struct ir_fixed_grid *fixed = l->fixed[(*input)->id];

        if ((mixes && fixed != NULL) || (may_convert && !is_worth_sharing(l, *input, first)))
            continue;
        ir_sets_join(o->grid_of, (*input)->id, first->id);
        IR_EACH (output, layer->outputs)
            l->fixed[(*output)->id] = fixed;
    }
    IR_EACH (output, layer->outputs) {
        ir_sets_join(o->grid_of, (*output)->id, first->id);
        l->inherits[(*output)->id] =
            layer->role == IR_ROLE_MOVE && layer->inputs.count > 0 && !adds_elements;
    }
}

/* Were the two sides' grids to differ, a value that stays in the state would be rounded each step.
 */
static void share_across_steps(struct layout *l)
{
    ir_state_list states = ir_states_of(l->outcome->arena, l->outcome->graph);

    IR_EACH (state, states) {
        int input = state->input->id, output = state->output->id;

        if (!l->has_grid[input] || !l->has_grid[output])
            continue;
        ir_sets_join(l->outcome->grid_of, input, output);
        l->fixed[input] = l->fixed[output];
    }
}

static void note_dead_activations(const struct layout *l)
{
    const struct ir_value *first = NULL;
    int count = 0;

    IR_EACH (value, l->values)
        if (l->has_grid[(*value)->id] && !l->inherits[(*value)->id]
            && ir_seen_span(ir_summary_of(l->outcome->draft, *value)) == 0 && count++ == 0)
            first = *value;
    if (count > 0)
        ir_quant_note(l->outcome->graph,
            "no sample moved %d tensor%s from 0 (first \"%s\"), so the range is a guess", count,
            count == 1 ? "" : "s", first->name);
}

static const struct ir_quant *grid_for(const struct layout *l, const struct ir_value *value,
    enum ir_type type, struct ir_range range, bool symmetric)
{
    struct ir_scheme scheme = *l->outcome->draft->scheme;
    const struct ir_fixed_grid *fixed = l->fixed[value->id];
    struct ir_arena *arena = l->outcome->graph->arena;

    if (fixed != NULL && type != IR_I16)
        return ir_quant_per_tensor(arena, type, fixed->scale, fixed->zero_point);
    if (fixed != NULL && fixed->scale_16 > 0)
        return ir_quant_per_tensor(arena, type, fixed->scale_16, 0);
    scheme.symmetric = symmetric;
    return ir_scheme_grid(arena, &scheme, type, range);
}

void ir_assign_grids(struct ir_outcome *o)
{
    const struct ir_scheme *scheme = o->draft->scheme;
    int limit = o->graph->value_limit;
    struct layout l = {o, ir_graph_values(o->arena, o->graph), IR_NEW(o->arena, bool, limit),
        IR_NEW(o->arena, bool, limit), IR_NEW(o->arena, const struct ir_fixed_grid *, limit),
        IR_NEW(o->arena, struct ir_range, limit),
        ir_symmetric_values(o->arena, scheme, o->graph, &o->layers)};
    struct ir_range *covered = IR_NEW(o->arena, struct ir_range, limit);
    const struct ir_quant **grids = IR_NEW(o->arena, const struct ir_quant *, limit);
    bool *wide = IR_NEW(o->arena, bool, limit), *symmetric = IR_NEW(o->arena, bool, limit);

    mark_grids(&l);
    find_own_ranges(&l);
    IR_EACH (layer, o->layers) {
        if (!ir_is_quantized_layer(o, layer))
            continue;
        IR_EACH (output, layer->outputs)
            l.fixed[(*output)->id] = ir_target_fixed_grid(scheme->chip, layer->last);
        share_within(&l, layer);
    }
    share_across_steps(&l);
    IR_EACH (value, l.values) {
        int id = (*value)->id, grid = o->grid_of[id] = ir_set_of(o->grid_of, id);

        wide[grid] |= is_wide(o, *value);
        symmetric[grid] |= l.symmetric[id];
        if (!l.inherits[id])
            covered[grid] = ir_range_union(covered[grid], l.ranges[id]);
    }
    IR_EACH (value, l.values) {
        int grid = o->grid_of[(*value)->id];

        if (!l.has_grid[(*value)->id])
            continue;
        if (grids[grid] == NULL)
            grids[grid] =
                grid_for(&l, *value, wide[grid] ? scheme->wide_activations : scheme->activations,
                    covered[grid], symmetric[grid]);
        (*value)->quant = grids[grid];
    }
    note_dead_activations(&l);
}
