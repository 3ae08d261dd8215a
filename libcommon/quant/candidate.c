#include "libcommon/quant/candidate.h"

#include "libcommon/graph/stage.h"
#include "libcommon/quant/figures.h"

const char *ir_describe_candidate(struct ir_arena *arena, const struct ir_candidate *c)
{
    static const char *const refinements[] = {"", ", bias correction", ", compensated rounding"};
    const struct ir_choices *choices = &c->choices;
    const char *mixing = choices->promoted.float_layers != NULL ? ", mixed precision" : "";

    if (!choices->tuned)
        return ir_method_names[choices->rule.method];
    if (c->draft->scheme->activations == IR_UNDEFINED)
        return ir_format(arena, "weights alone%s%s%s", c->equalizes ? ", equalization" : "",
            refinements[c->refinement], mixing);
    return ir_format(arena, "mse ranges with caution %g%s%s%s%s%s%s%s%s", choices->rule.caution,
        c->scales_features ? ", scaled features" : "", c->equalizes ? ", equalization" : "",
        refinements[c->refinement], choices->float_head ? ", float head" : "",
        choices->float_tail ? ", float tail" : "", c->splits_tail ? ", split scales" : "",
        choices->wide_states ? ", 16-bit state" : "", mixing);
}

static bool has_integer_product(const struct ir_outcome *o)
{
    IR_EACH (layer, o->layers)
        if (layer->role == IR_ROLE_PRODUCT && ir_is_quantized_layer(o, layer))
            return true;
    return false;
}

static void note_large_loss(const struct ir_search *s, struct ir_graph *graph)
{
    const bool *in_float = s->best.choices.promoted.float_layers;
    const char *blame = "";

    IR_EACH (source, s->sources)
        if (blame[0] == '\0' && (in_float == NULL || !in_float[source->layers.items[0]->head->id]))
            blame = ir_format(s->arena, ", and the most sensitive part is %s",
                ir_describe_source(s->arena, source));
    ir_quant_note(graph,
        "the loss is large%s: irsim --compare shows where, and --min-sqnr buys it back with time",
        blame);
}

/* A few held-out rows seldom hold one that is clipped, so blends may give the truer figure. */
static void note_figure(const struct ir_search *s, struct ir_graph *graph, const char *steps)
{
    const struct ir_candidate *best = &s->best;
    bool by_blends = s->pool.blends.count > 0 && best->draft->options->min_sqnr == 0
        && best->second_loss.weakest.db < best->loss.weakest.db;
    int64_t held_out = s->pool.all.count - s->pool.learning.count;
    const char *kind = held_out > 0 ? "held-out" : "calibration";

    ir_note(s->error, IR_NOTE, "%s on %lld %s samples, with %.1f%% of the MACs in float; %s",
        ir_record_loss(graph, by_blends ? &best->second_loss : &best->loss),
        (long long)(by_blends  ? s->pool.blends.count
                : held_out > 0 ? held_out
                               : s->pool.all.count),
        by_blends ? "blended" : kind, 100 * ir_float_mac_share(graph, best->draft->scheme), steps);
}

bool ir_report_search(
    const struct ir_search *s, const struct ir_outcome *o, const struct ir_candidate *unmixed)
{
    struct ir_doc *section = ir_section_edit(o->graph, IR_STAGE_QUANT);
    const struct ir_candidate *best = &s->best;
    double asked = best->draft->options->min_sqnr, db = best->loss.weakest.db;
    double plain_db = unmixed->loss.weakest.db;
    const char *steps = ir_describe_candidate(s->arena, best);
    const char *fix = best->draft->scheme->port_type != IR_UNDEFINED
        ? "ask for less, or leave out --io, which rounds inputs and outputs to 8 bits"
        : best->draft->scheme->activations == IR_I16 ? "ask for less"
                                                     : "ask for less, or try --activation-bits 16";

    ir_doc_put_string(section, "recipe", steps);
    if (s->judge == NULL)
        return true;
    if (asked != 0 && (db < asked || (plain_db < asked && !has_integer_product(o))))
        return ir_fail_at(s->error, "--min-sqnr", fix,
            "%g dB is out of reach while any matrix product is quantized; with all, the weakest "
            "part has %.1f dB",
            asked, plain_db);
    note_figure(s, o->graph, steps);
    if (best->choices.promoted.float_layers != NULL)
        ir_note_promotions(o, asked != 0 ? db - plain_db : best->score - unmixed->score);
    if (db < IR_POOR_DB)
        note_large_loss(s, o->graph);
    return true;
}
