/* A named method: one range rule and no search, but a few samples are run to catch a ruin. */
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/graph/state.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/front_end.h"
#include "libcommon/quant/judge.h"
#include "libcommon/quant/search.h"

/* In dB. A weakest part this far below its whole points at the tail, which must then gain as much.
 */
#define GAP_OF_A_TAIL 9.0
#define GAIN_OF_A_FRONT_END 3.0
/* No tensor has a lower disparity, so all last products are split. */
#define EVERY_PRODUCT 0.0

static bool gather(struct ir_arena *arena, struct ir_draft *draft, struct ir_recording *recording,
    struct ir_error *error)
{
    const struct ir_quantize_options *options = draft->options;

    if (draft->scheme->activations == IR_UNDEFINED)
        return true;
    draft->statistics = options->statistics != NULL
        ? options->statistics
        : ir_calibrate(arena, draft->graph, options->samples,
            options->method == IR_METHOD_MINMAX ? IR_GATHER_RANGES : IR_GATHER_HISTOGRAMS,
            recording, error);
    return draft->statistics != NULL
        && (draft->statistics->samples > 0
            || ir_reject_unusable_samples(draft->statistics->skipped, error));
}

static bool apply(
    struct ir_outcome *o, const struct ir_draft *draft, bool float_tail, struct ir_error *error)
{
    enum ir_method method = draft->options->method;
    struct ir_choices *choices = IR_NEW(o->arena, struct ir_choices, 1);

    *choices = (struct ir_choices){{method == IR_METHOD_AUTO ? IR_METHOD_MSE : method},
        .float_tail = float_tail,
        .wide_states = !draft->scheme->runs_float && draft->scheme->wide_activations != IR_UNDEFINED
            && ir_has_states(draft->graph)};
    *o = (struct ir_outcome){
        draft, choices, ir_graph_kept_in(o->arena, ir_graph_clone(draft->graph)), o->arena};
    ir_doc_put_string(ir_section_edit(o->graph, IR_STAGE_QUANT), "recipe",
        ir_format(o->arena, "%s%s%s", ir_method_names[choices->rule.method],
            choices->wide_states ? ", 16-bit state" : "", float_tail ? ", float tail" : ""));
    return ir_apply_choices(o, error) && ir_complete_outcome(o, error);
}

/* Ranges cannot foresee all that a tail does to its channels, so a measured loss has the last word.
 */
static bool try_float_tail(struct ir_outcome *o, const struct ir_loss_judge *judge,
    struct ir_loss *loss, struct ir_error *error)
{
    struct ir_draft *draft = ir_arena_copy(o->arena, o->draft, sizeof *draft);
    struct ir_outcome other = {.arena = o->arena};
    struct ir_loss other_loss;
    bool changed = false;

    if (draft->statistics == NULL || draft->scheme->port_type != IR_UNDEFINED
        || draft->keeps_tensors || loss->weakest.db >= IR_AMPLE_ON_A_TARGET_DB
        || loss->whole_db - loss->weakest.db < GAP_OF_A_TAIL)
        return true;
    draft->graph = ir_graph_kept_in(o->arena, ir_graph_clone(draft->graph));
    if (!ir_protect(draft, EVERY_PRODUCT, &changed, error) || !apply(&other, draft, true, error)
        || !ir_judge_graph(judge, other.graph, IR_ALL_SAMPLES, &other_loss, error))
        return false;
    if (other_loss.weakest.db >= loss->weakest.db + GAP_OF_A_TAIL) {
        *o = other;
        *loss = other_loss;
    }
    return true;
}

/* A transform that is written as a product may be most of the work, so it is given up last. */
static bool try_float_front_end(struct ir_outcome *o, const struct ir_loss_judge *judge,
    struct ir_loss *loss, struct ir_error *error)
{
    for (enum ir_front_part part = IR_FRONT_FROM_POWER; part <= IR_FRONT_WHOLE; part++) {
        if (o->draft->statistics == NULL || o->draft->keeps_tensors
            || loss->weakest.db >= IR_AMPLE_ON_A_TARGET_DB)
            break;

        struct ir_draft *draft = ir_arena_copy(o->arena, o->draft, sizeof *draft);
        struct ir_outcome other = {.arena = o->arena};
        struct ir_loss other_loss;

        draft->graph = ir_graph_kept_in(o->arena, ir_graph_clone(draft->graph));
        if (!ir_protect_front_end(draft->graph, part))
            continue;
        if (!apply(&other, draft, false, error)
            || !ir_judge_graph(judge, other.graph, IR_ALL_SAMPLES, &other_loss, error))
            return false;
        if (other_loss.weakest.db >= loss->weakest.db + GAIN_OF_A_FRONT_END) {
            *o = other;
            *loss = other_loss;
        }
    }
    return true;
}

/* The few samples on which the result is tried. Without any, there is no judge. */
struct trial {
    struct ir_arena arena;
    struct ir_recording *recording;
    struct ir_samples few;
    const struct ir_loss_judge *judge;
};

static bool has_real_samples(const struct ir_draft *draft)
{
    return draft->options->samples != NULL && !draft->options->samples->is_random;
}

/* After calibration, and before the graph is changed, so that the recording holds for it. */
static bool prepare_trial(struct trial *t, const struct ir_draft *draft, struct ir_error *error)
{
    if (!has_real_samples(draft))
        return true;
    if (!ir_pick_few(&t->arena, draft->graph, draft->options->samples, &t->few, error))
        return false;
    /* Where samples were skipped, the few may be others than were recorded. */
    if (draft->statistics != NULL && draft->statistics->skipped > 0)
        t->recording = NULL;
    if (t->few.count > 0)
        t->judge = ir_judge_from(&t->arena, draft->graph, &t->few, t->recording, error);
    return t->few.count == 0 || t->judge != NULL;
}

static bool check(struct ir_outcome *o, const struct trial *t, struct ir_error *error)
{
    struct ir_loss loss;

    if (!ir_judge_graph(t->judge, o->graph, IR_ALL_SAMPLES, &loss, error)
        || !try_float_front_end(o, t->judge, &loss, error)
        || !try_float_tail(o, t->judge, &loss, error))
        return false;
    if (loss.weakest.db < IR_POOR_DB)
        ir_quant_note(o->graph,
            "the loss is large: --method %s leaves %s on %lld of the samples; --method auto "
            "measures its choices",
            ir_method_names[o->choices->rule.method], ir_record_loss(o->graph, &loss),
            (long long)t->few.count);
    return true;
}

bool ir_apply_named_method(
    struct ir_outcome *outcome, struct ir_draft *draft, struct ir_error *error)
{
    const struct ir_samples *samples = draft->options->samples;
    struct trial trial = {0};
    bool changed = false;

    /* Stored statistics cannot tell what a front end would lose. */
    if (draft->options->statistics != NULL && !draft->keeps_tensors)
        ir_protect_front_end(draft->graph, IR_FRONT_EVIDENT);
    if (has_real_samples(draft) && samples->streams == NULL)
        trial.recording = ir_recording_for_judge(&trial.arena, draft->graph,
            ir_numbers_of_few(&trial.arena, draft->graph, samples->count));

    bool ok = gather(outcome->arena, draft, trial.recording, error)
        && prepare_trial(&trial, draft, error) && ir_protect_by_default(draft, &changed, error)
        && apply(outcome, draft, false, error)
        && (trial.judge == NULL || check(outcome, &trial, error));

    ir_arena_clear(&trial.arena);
    return ok;
}
