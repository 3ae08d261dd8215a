#include "libcommon/quant/search.h"

#include "libcommon/graph/part.h"
#include "libcommon/graph/state.h"
#include "libcommon/layers/product.h"
#include "libcommon/ops/build.h"
#include "libcommon/partition/tail.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/candidate.h"
#include "libcommon/quant/equalize.h"
#include "libcommon/quant/front_end.h"

/* In dB. A change must gain enough to pay for what it adds, and for the luck of a few samples. */
#define GAIN_FOR_NOTHING 0.1
#define GAIN_FOR_A_REWRITE 0.5
#define GAIN_FOR_FLOAT 1.0
#define GAIN_FOR_A_LAST_RESORT 3.0
/* An equalization that gains this much has probably met its limit, and is tried again. */
#define GAIN_WORTH_REPEATING 6.0
/* Beyond these, no layer is given more bits unasked, and no rewrite is tried. */
#define AMPLE_DB 36.0
#define FLAWLESS_DB 48.0

static const float cautions[] = {2, 0.5f, 16};
static const float strengths[] = {0.6f, 1};

/* Quantizes a clone of the candidate's draft, which lasts as the outcome's arena does. */
static bool realize(struct ir_search *s, const struct ir_candidate *c,
    const struct ir_samples *samples, struct ir_outcome *o)
{
    o->draft = c->draft;
    o->choices = &c->choices;
    o->graph = ir_graph_kept_in(o->arena, ir_graph_clone(c->draft->graph));
    return ir_apply_choices(o, s->error) && ir_refine_codes(o, samples, c->refinement, s->error);
}

static bool measure(struct ir_search *s, struct ir_candidate *c)
{
    enum { USUAL_TRIALS = 12 };
    struct ir_arena arena = {0};
    struct ir_outcome o = {.arena = &arena};

    ir_progress(s->error, "trying choices", s->trials, IR_MAX(s->trials + 2, USUAL_TRIALS));
    s->trials++;

    bool ok = realize(s, c, &s->pool.learning, &o) && ir_complete_outcome(&o, s->error)
        && ir_judge_graph(s->judge, o.graph, IR_ALL_SAMPLES, &c->loss, s->error);

    c->second_loss = c->loss;
    if (ok && s->second_judge != NULL)
        ok = ir_judge_graph(s->second_judge, o.graph, IR_ALL_SAMPLES, &c->second_loss, s->error);
    c->score = (ir_loss_score(c->loss) + ir_loss_score(c->second_loss)) / 2;
    if (ok)
        ir_note(s->error, IR_DETAIL, "%5.1f dB (score %.1f): %s", c->loss.weakest.db, c->score,
            ir_describe_candidate(&arena, c));
    ir_arena_clear(&arena);
    return ok;
}

/* A saturated output can look better than the graph behind it is. */
static double sure_db(struct ir_loss loss)
{
    return fmin(loss.weakest.db, ir_loss_score(loss));
}

/* Refined codes are fitted to the other samples, which therefore cannot vouch for refining. */
static double gain_of(const struct ir_search *s, const struct ir_candidate *c)
{
    if (c->refinement == s->best.refinement)
        return c->score - s->best.score;
    return ir_loss_score(c->loss) - ir_loss_score(s->best.loss);
}

static bool consider(struct ir_search *s, struct ir_candidate c, double least_gain)
{
    if (!measure(s, &c))
        return false;
    if (gain_of(s, &c) >= least_gain)
        s->best = c;
    return true;
}

static bool calibrate(struct ir_search *s, struct ir_draft *draft, const struct ir_samples *samples)
{
    if (draft->scheme->activations == IR_UNDEFINED)
        return true;
    draft->statistics = ir_calibrate(s->arena, draft->graph, samples, IR_GATHER_CHANNELS, s->error);
    return draft->statistics != NULL;
}

/* Corrections go into the codes of the bias, so each layer that can have one needs one. */
static bool add_missing_biases(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph) {
        struct ir_builder b = ir_builder_at(node, "bias-correction", error);
        struct ir_weighted p;

        if (!ir_describe_product(node, &p) || p.bias_reader != NULL || ir_input(node, 2) != NULL
            || ir_is(node, "MatMul") || node->place == IR_HOST)
            continue;

        struct ir_value *zeros = ir_build_zeros(&b, IR_F32, IR_SHAPE(ir_product_channels(&p)));
        if (zeros == NULL)
            return false;
        ir_node_set_input(node, 2, zeros);
        ir_attr_remove(node, "beta");
    }
    return true;
}

/* The candidate's draft is a rewritten clone. If it loses it is freed at once, since it holds
 * weights. */
static bool try_draft(struct ir_search *s, struct ir_candidate c, struct ir_draft *draft,
    bool changed, double least_gain)
{
    bool ok = s->error->status == IR_EXIT_OK;

    c.draft = draft;
    if (ok && changed)
        ok = calibrate(s, draft, &s->pool.learning) && consider(s, c, least_gain);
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
    return try_draft(s, c, draft, changed, GAIN_FOR_A_REWRITE);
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
    return try_draft(s, c, draft, changed, GAIN_FOR_FLOAT);
}

/* Where only weights are quantized, a draft has no statistics until equalization needs them. */
static bool try_equalizing(struct ir_search *s, double least_gain)
{
    const struct ir_candidate plain = s->best;
    struct ir_draft from = *plain.draft;

    if (from.statistics == NULL)
        from.statistics =
            ir_calibrate(&s->scratch, from.graph, &s->pool.learning, IR_GATHER_CHANNELS, s->error);

    bool ok = from.statistics != NULL;
    for (int i = 0; ok && i < IR_COUNT(strengths); i++) {
        struct ir_candidate c = plain;
        struct ir_draft *draft = clone_draft(s, plain.draft);
        bool changed = false;

        c.equalizes = true;
        ir_equalize_channels(&from, strengths[i], draft, &changed, s->error);
        ok = try_draft(
            s, c, draft, changed, s->best.draft == plain.draft ? least_gain : GAIN_FOR_NOTHING);
    }
    return ok;
}

static bool try_rewrites(struct ir_search *s)
{
    const struct ir_scheme *scheme = s->best.draft->scheme;
    bool has_grids = scheme->activations != IR_UNDEFINED;

    if (s->best.draft->keeps_tensors)
        return true;
    if (has_grids && scheme->port_type == IR_UNDEFINED) {
        /* With no target, the last products' sums are never rounded. */
        bool rounds_sums = scheme->chip->is_given && sure_db(s->best.loss) < AMPLE_DB;

        if (!try_scaling_features(s) || (rounds_sums && !try_splitting_tail(s)))
            return false;
    }

    double before = s->best.score;
    if (!try_equalizing(s, has_grids ? GAIN_FOR_A_REWRITE : GAIN_FOR_A_LAST_RESORT))
        return false;
    return s->best.score < before + GAIN_WORTH_REPEATING || sure_db(s->best.loss) >= AMPLE_DB
        || try_equalizing(s, GAIN_FOR_A_LAST_RESORT);
}

static bool try_ranges(struct ir_search *s)
{
    for (int i = 1; i < IR_COUNT(cautions); i++) {
        struct ir_candidate c = s->best;
        bool is_bolder = cautions[i] < c.choices.rule.caution;

        /* A few rows cannot vouch for tighter ranges. */
        if (is_bolder && c.draft->doubt > 0)
            continue;
        c.choices.rule.caution = cautions[i];
        if (!consider(s, c, is_bolder ? GAIN_FOR_NOTHING : 0))
            return false;
    }
    return true;
}

/* On an accelerator, a float head or tail is work for the host and has to earn its place. */
static bool try_integer_ends(struct ir_search *s)
{
    for (int end = 0; end < 2; end++) {
        struct ir_candidate c = s->best;

        *(end == 0 ? &c.choices.float_head : &c.choices.float_tail) = false;
        if (!measure(s, &c))
            return false;
        if (gain_of(s, &c) > -GAIN_FOR_FLOAT || sure_db(c.loss) >= AMPLE_DB)
            s->best = c;
    }
    return true;
}

static bool try_refinements(struct ir_search *s)
{
    struct ir_candidate c = s->best;

    /* With so few samples to judge by, a small measured loss is no reason to go without. */
    for (c.refinement = IR_REFINE_WEIGHTS; c.refinement > s->best.refinement; c.refinement--)
        if (!consider(s, c, -GAIN_FOR_NOTHING))
            return false;
    return true;
}

/* A transform that is written as a product may be most of the work, so it is given up last. */
static bool try_float_front_end(struct ir_search *s)
{
    const struct ir_candidate plain = s->best;

    for (enum ir_front_part part = IR_FRONT_FROM_POWER; part <= IR_FRONT_WHOLE; part++) {
        if (plain.draft->keeps_tensors || sure_db(s->best.loss) >= IR_AMPLE_ON_A_TARGET_DB)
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
        || !ir_has_states(c.draft->graph) || sure_db(c.loss) >= AMPLE_DB
        || consider(s, c, GAIN_FOR_FLOAT);
}

static bool choose_steps(struct ir_search *s)
{
    const struct ir_scheme *scheme = s->best.draft->scheme;
    bool has_grids = scheme->activations != IR_UNDEFINED;

    if (has_grids && !(try_float_front_end(s) && try_wide_states(s)))
        return false;
    if (sure_db(s->best.loss) < (has_grids ? FLAWLESS_DB : AMPLE_DB)
        && !(try_rewrites(s) && (!has_grids || try_ranges(s))))
        return false;
    if (!scheme->runs_float && s->best.choices.float_tail && !try_integer_ends(s))
        return false;
    return s->best.draft->keeps_tensors || try_refinements(s);
}

/* The first `steps` of widening every source, worst first, and then leaving each in float. */
static struct ir_candidate with_promotions(
    struct ir_search *s, struct ir_candidate c, const ir_source_list *sources, int steps)
{
    c.choices.promoted = ir_promotions_new(s->arena, c.draft->graph);
    for (int i = 0; i < steps; i++)
        ir_promote(c.draft->scheme, &sources->items[i % sources->count], i >= sources->count,
            &c.choices.promoted);
    return c;
}

/* Doubles the promotions until the goal is met, then takes back those that a few halvings can. */
static bool promote_until(struct ir_search *s, const ir_source_list *sources, double goal_db)
{
    const struct ir_candidate plain = s->best;
    int failing = 0, passing = 0, steps = 0, all = 2 * sources->count;

    for (double noise = 1;
         steps < sources->count && noise > pow(10, (plain.loss.weakest.db - goal_db) / 10);)
        noise -= sources->items[steps++].share;
    while (steps > failing && (passing == 0 || 8 * (passing - failing) > passing)) {
        struct ir_candidate c = with_promotions(s, plain, sources, steps);

        if (!measure(s, &c))
            return false;
        if (c.loss.weakest.db >= goal_db) {
            s->best = c;
            passing = steps;
        } else {
            failing = steps;
        }
        steps = passing == 0 ? IR_MIN(2 * steps, all) : (failing + passing) / 2;
    }
    return true;
}

static bool can_promote_unasked(const struct ir_scheme *scheme)
{
    return scheme->runs_float || scheme->wide_activations != IR_UNDEFINED
        || (scheme->weight_bits == 4 && scheme->has_8_bit_weights);
}

static bool mix_precision(struct ir_search *s)
{
    const struct ir_draft *draft = s->best.draft;
    double asked = draft->options->min_sqnr;
    double ample = draft->scheme->chip->is_given ? IR_AMPLE_ON_A_TARGET_DB : AMPLE_DB;
    struct ir_candidate c = s->best;
    struct ir_outcome o = {.arena = &s->scratch};

    /* A large loss is traced even where nothing can be promoted, so that the note can name it. */
    if (asked != 0 ? c.loss.weakest.db >= asked
                   : sure_db(c.loss) >= (can_promote_unasked(draft->scheme) ? ample : IR_POOR_DB))
        return true;
    /* Refined codes make up for each other, so one of them alone would measure wrongly. */
    c.refinement = IR_REFINE_NOTHING;
    if (!realize(s, &c, &s->pool.learning, &o))
        return false;

    s->sources = ir_noise_sources(&o);
    if (!ir_measure_sources(
            &o, s->second_judge != NULL ? s->second_judge : s->judge, &s->sources, s->error))
        return false;
    IR_EACH (source, s->sources)
        if (source->share >= 0.02)
            ir_note(s->error, IR_DETAIL, "%2.0f%% of the noise: %s", 100 * source->share,
                ir_describe_source(&s->scratch, source));
    if (asked != 0)
        return promote_until(s, &s->sources, asked);
    c = with_promotions(s, s->best, &s->sources, 0);
    return ir_promote_cheaply(&o, &s->sources, ample - sure_db(c.loss), &c.choices.promoted) == 0
        || consider(s, c, draft->scheme->chip->is_given ? GAIN_FOR_FLOAT : GAIN_FOR_A_REWRITE);
}

/* NULL if blends are not valid inputs for this model. */
static const struct ir_loss_judge *judge_of_blends(
    struct ir_search *s, const struct ir_graph *graph)
{
    struct ir_error ignored = {0};
    const struct ir_loss_judge *judge =
        ir_pool_blend(&s->scratch, graph, &s->pool, &ignored) && s->pool.blends.count > 0
        ? ir_judge_new(&s->scratch, graph, &s->pool.blends, &ignored)
        : NULL;

    if (judge != NULL && ir_judge_is_finite(judge))
        return judge;
    s->pool.blends.count = 0;
    return NULL;
}

static bool appoint_judges(struct ir_search *s, const struct ir_draft *draft)
{
    enum { ENOUGH_HELD_OUT = 24 };
    const struct ir_sample_pool *pool = &s->pool;

    s->judge = ir_judge_new(&s->scratch, draft->graph, &pool->held_out, s->error);
    if (s->judge == NULL || pool->held_out.count >= ENOUGH_HELD_OUT
        || pool->learning.count == pool->all.count)
        return s->error->status == IR_EXIT_OK;
    if (draft->doubt > 0)
        s->second_judge = judge_of_blends(s, draft->graph);
    if (s->second_judge == NULL)
        s->second_judge = ir_judge_new(&s->scratch, draft->graph, &pool->learning, s->error);
    return s->error->status == IR_EXIT_OK;
}

/*
 * A few dozen rows show little of what a channel can reach, and a third of them cannot expose that.
 * The layer with the most rows decides, so a classifier's head goes by the images before it.
 */
static float doubt_of(const struct ir_draft *draft)
{
    const double few_rows = 32, enough_rows = 128;
    double rows = 0;

    IR_EACH_NODE (node, draft->graph) {
        struct ir_weighted p;

        if (ir_describe_product(node, &p))
            rows = fmax(rows, (double)ir_product_positions(&p));
    }
    rows *= (double)draft->options->samples->count;
    if (rows == 0 || rows >= enough_rows)
        return 0;
    return fmin(log(enough_rows / rows) / log(enough_rows / few_rows), 1);
}

static bool calibrate_and_protect(
    struct ir_search *s, struct ir_draft *draft, const struct ir_samples *samples)
{
    bool changed = false;

    return calibrate(s, draft, samples) && ir_protect_by_default(draft, &changed, s->error)
        && (!changed || calibrate(s, draft, samples));
}

static bool run_search(struct ir_search *s, struct ir_draft *draft, struct ir_outcome *outcome)
{
    const struct ir_quantize_options *options = draft->options;
    bool is_auto = options->method == IR_METHOD_AUTO;
    bool measures = !options->samples->is_random || options->min_sqnr != 0;
    bool has_float_ends = is_auto && options->port_type == IR_UNDEFINED
        && draft->scheme->activations != IR_UNDEFINED && (measures || draft->scheme->runs_float);

    draft->doubt = is_auto && !options->samples->is_random ? doubt_of(draft) : 0;
    s->best = (struct ir_candidate){draft,
        {.rule = {is_auto ? IR_METHOD_MSE : options->method, is_auto ? cautions[0] : 0},
            .tuned = is_auto,
            .float_head = has_float_ends && !draft->scheme->runs_float,
            .float_tail = has_float_ends}};
    if (is_auto && draft->scheme->activations != IR_UNDEFINED && !draft->keeps_tensors
        && !add_missing_biases(draft->graph, s->error))
        return false;
    if (measures
        && !(ir_pool_fill(&s->scratch, draft->graph, options->samples, &s->pool, s->error)
            && calibrate_and_protect(s, draft, &s->pool.learning) && appoint_judges(s, draft)
            && measure(s, &s->best) && (!is_auto || choose_steps(s))))
        return false;

    const struct ir_candidate unmixed = s->best;
    if (measures && !mix_precision(s))
        return false;
    ir_progress(s->error, "trying choices", 1, 1);

    /* The winner learns from all the samples, unless it must be the very graph that was measured.
     */
    struct ir_candidate *winner = ir_arena_copy(s->arena, &s->best, sizeof s->best);
    struct ir_draft *final = ir_arena_copy(s->arena, winner->draft, sizeof *draft);
    bool is_promised = options->min_sqnr != 0;

    winner->draft = final;
    return (is_promised
               || (measures ? calibrate : calibrate_and_protect)(s, final, options->samples))
        && realize(s, winner, is_promised ? &s->pool.learning : &s->pool.all, outcome)
        && ir_complete_outcome(outcome, s->error) && ir_report_search(s, outcome, &unmixed);
}

bool ir_search_choices(
    struct ir_outcome *outcome, const struct ir_draft *draft, struct ir_error *error)
{
    struct ir_search s = {.arena = outcome->arena, .error = error};
    bool ok = run_search(&s, ir_arena_copy(s.arena, draft, sizeof *draft), outcome);

    ir_arena_clear(&s.scratch);
    return ok;
}
