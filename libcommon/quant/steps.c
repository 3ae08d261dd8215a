/* The steps that auto tries, each kept if the outputs improve. */
#include "libcommon/graph/part.h"
#include "libcommon/graph/state.h"
#include "libcommon/partition/tail.h"
#include "libcommon/quant/borders.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/candidate.h"
#include "libcommon/quant/equalize.h"
#include "libcommon/quant/front_end.h"

#define GAIN_FOR_SCALED_ROWS 2.0
#define GAIN_FOR_A_LAST_RESORT 3.0
/* An equalization that gains this much has probably met its limit, and is tried again. */
#define GAIN_WORTH_REPEATING 6.0
/* Beyond this, no rewrite is tried. */
#define FLAWLESS_DB 48.0

#define GREAT_CAUTION 32.0f

static const float strengths[] = {1, 0.6f};

bool ir_calibrate_draft(
    struct ir_search *s, struct ir_draft *draft, const struct ir_samples *samples)
{
    if (draft->scheme->activations == IR_UNDEFINED)
        return true;
    draft->statistics =
        ir_calibrate(s->arena, draft->graph, samples, IR_GATHER_CHANNELS, NULL, s->error);
    return draft->statistics != NULL;
}

/* The candidate's draft is a rewritten clone. If it loses it is freed at once, since it holds
 * weights. */
static bool try_draft(struct ir_search *s, struct ir_candidate c, struct ir_draft *draft,
    bool changed, double least_gain)
{
    bool ok = s->error->status == IR_EXIT_OK;

    c.draft = draft;
    if (ok && changed)
        ok = ir_calibrate_draft(s, draft, &s->pool.learning) && ir_consider(s, c, least_gain);
    if (s->best.draft == draft)
        ir_graph_kept_in(s->arena, draft->graph);
    else
        ir_graph_free(draft->graph);
    return ok;
}

static struct ir_draft *clone_draft(struct ir_search *s, const struct ir_draft *draft)
{
    struct ir_draft *clone = ir_arena_copy(s->arena, draft, sizeof *draft);

    clone->graph = ir_graph_clone(draft->graph);
    return clone;
}

static bool try_scaling_features(struct ir_search *s)
{
    struct ir_candidate c = s->best;
    struct ir_draft *draft = clone_draft(s, c.draft);
    bool changed = false;

    c.scales_features = true;
    ir_scale_features(c.draft, draft, &changed, s->error);
    return try_draft(s, c, draft, changed, IR_GAIN_FOR_A_REWRITE);
}

/* Channels that differ too little to be protected unasked may still be what holds an output down.
 */
static bool try_splitting_tail(struct ir_search *s)
{
    struct ir_candidate c = s->best;
    struct ir_draft *draft = clone_draft(s, c.draft);
    bool changed = false;

    c.splits_tail = true;
    ir_protect(draft, IR_NOTABLE_DISPARITY, &changed, s->error);
    return try_draft(s, c, draft, changed, IR_GAIN_FOR_FLOAT);
}

/* Where only weights are quantized, a draft has no statistics until equalization needs them. */
static bool try_equalizing(struct ir_search *s, double least_gain)
{
    const struct ir_candidate plain = s->best;
    struct ir_draft from = *plain.draft;

    if (from.statistics == NULL)
        from.statistics = ir_calibrate(
            &s->scratch, from.graph, &s->pool.learning, IR_GATHER_CHANNELS, NULL, s->error);

    bool ok = from.statistics != NULL;
    bool has_borders = !from.scheme->chip->is_given;

    for (int i = 0; ok && i < IR_COUNT(strengths) && (s->is_cheap || i == 0); i++) {
        struct ir_candidate c = plain;
        struct ir_draft *draft = clone_draft(s, &from);
        bool changed = false;

        c.equalizes = true;
        if (!has_borders || ir_add_channel_scales(draft, &c.choices, s->error))
            ir_equalize_channels(draft, strengths[i], false, &changed, s->error);
        draft->statistics = plain.draft->statistics;
        ok = try_draft(
            s, c, draft, changed, s->best.draft == plain.draft ? least_gain : IR_GAIN_FOR_NOTHING);
    }
    return ok;
}

/* Channels can be evened more boldly where rows are scaled, so the two are one step. */
static bool try_scaling_rows(struct ir_search *s)
{
    struct ir_candidate c = s->best;

    if (c.draft->scheme->chip->is_given || ir_sure_db(c.loss) >= IR_AMPLE_DB
        || !ir_has_rows_to_scale(c.draft, &c.choices))
        return true;

    struct ir_draft *draft = clone_draft(s, c.draft);

    c.scales_rows = true;
    if (ir_add_channel_scales(draft, &c.choices, s->error)
        && ir_equalize_channels(draft, 1, true, &c.equalizes, s->error))
        ir_scale_rows(draft, &c.choices, s->error);
    return try_draft(s, c, draft, true, GAIN_FOR_SCALED_ROWS);
}

static bool try_rewrites(struct ir_search *s)
{
    const struct ir_scheme *scheme = s->best.draft->scheme;
    bool has_grids = scheme->activations != IR_UNDEFINED;

    if (s->best.draft->keeps_tensors)
        return true;
    if (has_grids && scheme->port_type == IR_UNDEFINED) {
        /* With no target, the last products' sums are never rounded. */
        bool rounds_sums = scheme->chip->is_given && ir_sure_db(s->best.loss) < IR_AMPLE_DB;

        if (!try_scaling_features(s) || (rounds_sums && !try_splitting_tail(s))
            || !try_scaling_rows(s))
            return false;
        if (s->best.scales_rows)
            return true;
    }

    double before = s->best.score;
    if (!try_equalizing(s, has_grids ? IR_GAIN_FOR_A_REWRITE : GAIN_FOR_A_LAST_RESORT))
        return false;
    /* Errors that corrected codes take out can swamp a trial, and hide its gain. */
    if (has_grids && s->best.choices.tuned && !s->best.equalizes && before < IR_USABLE_DB) {
        struct ir_candidate c = s->best;

        c.refinement = IR_REFINE_WEIGHTS;
        return ir_consider(s, c, GAIN_FOR_A_LAST_RESORT)
            && (s->best.refinement != c.refinement || try_equalizing(s, IR_GAIN_FOR_A_REWRITE));
    }
    return s->best.score < before + GAIN_WORTH_REPEATING || ir_sure_db(s->best.loss) >= IR_AMPLE_DB
        || try_equalizing(s, GAIN_FOR_A_LAST_RESORT);
}

/* A few samples seldom hold what a tighter range would clip, so they are asked only about wider
 * ones. */
static bool try_wider_ranges(struct ir_search *s)
{
    struct ir_candidate c = s->best;

    c.choices.rule.caution = GREAT_CAUTION;
    return !s->is_cheap || !c.choices.tuned || ir_consider(s, c, 0);
}

/* Whether any layer off the host comes before the first products, or else after the last. */
static bool has_end(const struct ir_draft *draft, bool is_head)
{
    struct ir_arena scratch = {0};
    struct ir_quant_layers layers = ir_quant_layers_of(&scratch, draft->graph);
    bool found = false;

    IR_EACH (layer, layers)
        found |= layer->role != IR_ROLE_PRODUCT && layer->head->place != IR_HOST
            && !(is_head ? layer->after_product : layer->before_product);
    ir_arena_clear(&scratch);
    return found;
}

/* On an accelerator, a float head or tail is work for the host and has to earn its place. */
static bool try_integer_ends(struct ir_search *s)
{
    for (int end = 0; end < 2; end++) {
        struct ir_candidate c = s->best;

        *(end == 0 ? &c.choices.float_head : &c.choices.float_tail) = false;
        if (has_end(c.draft, end == 0) && !ir_measure_candidate(s, &c))
            return false;
        if (ir_gain_of(s, &c) > -IR_GAIN_FOR_FLOAT || ir_sure_db(c.loss) >= IR_AMPLE_DB)
            s->best = c;
    }
    return true;
}

static bool try_refinements(struct ir_search *s)
{
    struct ir_candidate c = s->best;

    /* It is the dearest step and seldom loses, so a large model takes it untried. */
    if (!s->is_cheap && c.refinement != IR_REFINE_WEIGHTS) {
        s->best.refinement = IR_REFINE_WEIGHTS;
        s->best.is_measured = false;
    }
    /* With so few samples to judge by, a small measured loss is no reason to go without. */
    for (c.refinement = IR_REFINE_WEIGHTS; c.refinement > s->best.refinement; c.refinement--)
        if (!ir_consider(s, c, -IR_GAIN_FOR_NOTHING))
            return false;
    return true;
}

/* A transform that is written as a product may be most of the work, so it is given up last. */
static bool try_float_front_end(struct ir_search *s)
{
    const struct ir_candidate plain = s->best;

    for (enum ir_front_part part = IR_FRONT_FROM_POWER; part <= IR_FRONT_WHOLE; part++) {
        if (plain.draft->keeps_tensors || ir_sure_db(s->best.loss) >= IR_AMPLE_ON_A_TARGET_DB)
            break;

        struct ir_draft *draft = clone_draft(s, s->best.draft);

        if (!try_draft(
                s, plain, draft, ir_protect_front_end(draft->graph, part), GAIN_FOR_A_LAST_RESORT))
            return false;
    }
    return true;
}

/* Where floats can run, what accumulates stays in float anyway. */
static bool try_wide_states(struct ir_search *s)
{
    struct ir_candidate c = s->best;

    c.choices.wide_states = true;
    return c.draft->scheme->runs_float || c.draft->scheme->wide_activations == IR_UNDEFINED
        || !ir_has_states(c.draft->graph) || ir_sure_db(c.loss) >= IR_AMPLE_DB
        || ir_consider(s, c, IR_GAIN_FOR_FLOAT);
}

bool ir_choose_steps(struct ir_search *s)
{
    const struct ir_scheme *scheme = s->best.draft->scheme;
    bool has_grids = scheme->activations != IR_UNDEFINED;

    if (has_grids && !(try_float_front_end(s) && try_wide_states(s)))
        return false;
    if (ir_sure_db(s->best.loss) < (has_grids ? FLAWLESS_DB : IR_AMPLE_DB)
        && !(try_rewrites(s) && (!has_grids || try_wider_ranges(s))))
        return false;
    if (!scheme->runs_float && s->best.choices.float_tail && !try_integer_ends(s))
        return false;
    return s->best.draft->keeps_tensors || !s->best.choices.tuned || try_refinements(s);
}
