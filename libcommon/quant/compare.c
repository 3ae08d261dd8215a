#include "libcommon/quant/compare.h"

#include <omp.h>
#include <stdatomic.h>

#include "libcommon/exec/carry.h"
#include "libcommon/exec/fidelity.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/program/program.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/convert.h"
#include "libcommon/quant/noise.h"
#include "libcommon/quant/padding.h"

/* Each sample runs three times. In the last, every layer reads what it read in the first. */
enum run { IN_FLOAT, QUANTIZED, ISOLATED, RUNS };

struct tally {
    struct ir_noise noise[RUNS];
    int64_t elements, clipped;
};

struct comparison {
    struct ir_graph *graph, *isolated;
    struct ir_graph *exact; /* for the float run: its states are never rounded to codes */
    ir_state_list exact_states;
    const struct ir_samples *samples;
    struct ir_plan *plans[RUNS];
    bool *watched;
    int *fed_by; /* for each input that isolation added, the id of the value that it stands for */
    int *input_of; /* by value id, as are the next two: that input, or 0 */
    bool *channels_last; /* how all runs after the first show and read it */
    struct tally *totals;
    struct ir_measured *measured; /* by output, as is the next */
    struct ir_fidelity **outputs; /* NULL for one that holds no numbers */
    struct ir_padding padding; /* its rows count as zeros on both sides */
};

/* One thread's work on one sample. */
struct pass {
    const struct comparison *comparison;
    struct ir_runner *runners[RUNS];
    struct ir_carry carries[ISOLATED]; /* each loop is closed on its own outputs */
    enum run run;
    int64_t sample;
    struct ir_arena arena, lasting;
    struct ir_tensor *exact; /* by value id */
    struct ir_tensor *states; /* by input */
    struct tally *tallies;
    struct ir_fidelity **outputs;
    bool is_finite;
};

/* Most go straight to where the isolated run reads them. */
static void keep_exact(struct pass *pass, const struct ir_observation *seen)
{
    const struct comparison *c = pass->comparison;
    int id = seen->value->id;
    struct ir_observation kept = *seen;
    float *reals = c->input_of[id] > 0 && !seen->value->is_output
        ? ir_runner_input_room(pass->runners[ISOLATED], c->input_of[id])
        : IR_NEW(&pass->arena, float, ir_tensor_elements(&seen->tensor));

    kept.channels_last &= !c->channels_last[id];
    ir_observation_reals(&kept, reals);
    pass->exact[id] = (struct ir_tensor){IR_F32, seen->tensor.shape, reals};
}

static void observe(void *context, const struct ir_observation *seen)
{
    struct pass *pass = context;
    struct ir_tensor *exact = &pass->exact[seen->value->id];
    struct tally *tally = &pass->tallies[seen->value->id];
    int64_t count = ir_tensor_elements(&seen->tensor);

    if (pass->run == IN_FLOAT) {
        keep_exact(pass, seen);
        return;
    }
    if (exact->data == NULL || count != ir_tensor_elements(exact))
        return;

    const struct ir_padding *padding = &pass->comparison->padding;
    struct ir_arena scratch = {0};
    struct ir_tensor want = *exact;
    struct ir_observation got = *seen;

    if (pass->comparison->channels_last[seen->value->id] && !seen->channels_last)
        want.data = ir_observed_reals(&scratch, &(struct ir_observation){seen->value, want, true});
    /* The isolated run still needs the exact values, padding and all. */
    if (ir_padded_rows(padding, &want.shape, pass->sample) != NULL) {
        want.data = ir_arena_copy(&scratch, want.data, ir_tensor_bytes(&want));
        got = (struct ir_observation){
            seen->value, {IR_F32, want.shape, ir_observed_reals(&scratch, seen)}};
        ir_zero_padding(padding, &want, pass->sample);
        ir_zero_padding(padding, &got.tensor, pass->sample);
    }
    ir_noise_add_observed(&tally->noise[pass->run], want.data, &got);
    if (pass->run == QUANTIZED && seen->value->quant != NULL) {
        tally->elements = count;
        tally->clipped = ir_count_clipped(seen->value, want.data, count);
    }
    ir_arena_clear(&scratch);
}

static struct ir_fidelity **new_fidelities(struct ir_arena *arena, const struct comparison *c)
{
    struct ir_fidelity **all = IR_NEW(arena, struct ir_fidelity *, c->graph->outputs.count + 1);

    for (int i = 0; i < c->graph->outputs.count; i++)
        if (ir_is_measurable(c->measured[i].type) && !ir_is_only_state(c->graph->outputs.items[i]))
            all[i] = ir_fidelity_new(arena, &c->measured[i]);
    return all;
}

/* An integer port is codes in the float run too, so there the reals behind it are wanted. */
static void judge_outputs(
    struct pass *pass, const struct ir_tensor *in_float, const struct ir_tensor *quantized)
{
    const struct ir_graph *graph = pass->comparison->graph;

    pass->outputs = new_fidelities(&pass->arena, pass->comparison);
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct ir_value *value = graph->outputs.items[i];
        struct ir_tensor want = pass->exact[value->id];

        if (pass->outputs[i] == NULL)
            continue;
        if (want.data == NULL)
            want = (struct ir_tensor){IR_F32, in_float[i].shape,
                ir_tensor_reals(&pass->arena, &in_float[i], value->quant)};

        struct ir_tensor got = {
            IR_F32, quantized[i].shape, ir_tensor_reals(&pass->arena, &quantized[i], value->quant)};

        ir_zero_padding(&pass->comparison->padding, &want, pass->sample);
        ir_zero_padding(&pass->comparison->padding, &got, pass->sample);
        ir_fidelity_add(pass->outputs[i], &want, &got);
    }
}

/* The float run has states of its own, in reals, which the isolated run then reads too. */
static void use_exact_states(struct pass *pass, struct ir_tensor *inputs)
{
    IR_EACH (state, pass->comparison->exact_states) {
        struct ir_tensor *input = &inputs[state->input_index];
        struct ir_tensor *reals = &pass->states[state->input_index];

        if (pass->run == IN_FLOAT) {
            *reals = state->first;
            reals->data = IR_NEW(&pass->arena, char, ir_tensor_bytes(reals) + 1);
            if (input->type != reals->type)
                ir_dequantize(state->input->quant, input->data, reals);
            else
                ir_tensor_convert(input, reals);
        }
        *input = *reals;
    }
}

static bool equip(struct pass *pass, struct ir_error *error)
{
    const struct comparison *c = pass->comparison;

    for (int run = 0; run < RUNS; run++)
        if (pass->runners[run] == NULL
            && ((pass->runners[run] = ir_runner_new(c->plans[run], error)) == NULL
                || (run != ISOLATED
                    && !ir_carry_begin(&pass->lasting, run == IN_FLOAT ? c->exact : c->graph,
                        c->samples, &pass->carries[run], error))))
            return false;
    return true;
}

static const struct ir_tensor *run_once(
    struct pass *pass, int64_t sample, struct ir_tensor *inputs, struct ir_error *error)
{
    const struct ir_hooks hooks = {.observe = observe, .context = pass};
    struct ir_carry *carry = pass->run != ISOLATED ? &pass->carries[pass->run] : NULL;

    if (pass->run != QUANTIZED)
        use_exact_states(pass, inputs);
    if (carry != NULL)
        ir_carry_feed(carry, sample, inputs);

    const struct ir_tensor *outputs =
        ir_runner_run(pass->runners[pass->run], inputs, &hooks, error);

    if (outputs != NULL && carry != NULL)
        ir_carry_keep(carry, sample, outputs);
    return outputs;
}

static bool run_sample(struct pass *pass, int64_t sample, struct ir_error *error)
{
    const struct comparison *c = pass->comparison;
    struct ir_tensor *loaded = ir_sample_allocate(&pass->arena, c->graph, error);
    struct ir_tensor *inputs = IR_NEW(&pass->arena, struct ir_tensor, c->isolated->inputs.count);
    const struct ir_tensor *outputs[RUNS];
    int own_inputs = c->graph->inputs.count;

    pass->sample = sample;
    pass->exact = IR_NEW(&pass->arena, struct ir_tensor, c->graph->value_limit);
    pass->states = IR_NEW(&pass->arena, struct ir_tensor, own_inputs + 1);
    pass->tallies = IR_NEW(&pass->arena, struct tally, c->graph->value_limit);
    if (loaded == NULL || !equip(pass, error)
        || !c->samples->load(c->samples, sample, loaded, error))
        return false;
    pass->is_finite = ir_sample_is_usable(c->graph, loaded);
    for (pass->run = IN_FLOAT; pass->run < RUNS; pass->run++) {
        for (int i = 0; i < c->isolated->inputs.count; i++)
            inputs[i] = i < own_inputs ? loaded[i] : pass->exact[c->fed_by[i - own_inputs]];
        outputs[pass->run] = run_once(pass, sample, inputs, error);
        if (outputs[pass->run] == NULL)
            return false;
    }
    judge_outputs(pass, outputs[IN_FLOAT], outputs[QUANTIZED]);
    return true;
}

/* Of one stream, or of a sample that stands alone. */
struct sums {
    struct tally *totals;
    struct ir_fidelity **outputs;
    long long odd, first_odd; /* the samples that are not finite */
};

static void add_sums(const struct comparison *c, struct sums *into, struct sums from)
{
    for (int i = 0; i < c->graph->outputs.count; i++)
        if (into->outputs[i] != NULL)
            ir_fidelity_merge(into->outputs[i], from.outputs[i]);
    for (int id = 0; id < c->graph->value_limit; id++) {
        for (int run = 0; run < RUNS; run++) {
            into->totals[id].noise[run].signal += from.totals[id].noise[run].signal;
            into->totals[id].noise[run].error += from.totals[id].noise[run].error;
        }
        into->totals[id].elements += from.totals[id].elements;
        into->totals[id].clipped += from.totals[id].clipped;
    }
    if (into->odd == 0)
        into->first_odd = from.first_odd;
    into->odd += from.odd;
}

/* Samples that are done, on all threads. Only the first thread may tell the caller's listener. */
struct progress {
    atomic_llong done;
    struct ir_error *error;
};

static bool run_stream(struct pass *pass, int64_t start, struct sums *sums,
    struct progress *progress, struct ir_error *error)
{
    const struct comparison *c = pass->comparison;
    bool ok = true;

    for (int64_t step = start, end = ir_stream_end(c->samples, start); ok && step < end; step++) {
        ok = run_sample(pass, step, error);
        if (ok)
            add_sums(
                c, sums, (struct sums){pass->tallies, pass->outputs, !pass->is_finite, step + 1});
        ir_arena_clear(&pass->arena);
        if (++progress->done < c->samples->count && omp_get_thread_num() == 0)
            ir_progress(progress->error, "comparing", progress->done, c->samples->count);
    }
    return ok;
}

/* A step needs the one before it, so each stream has a thread. Their sums are taken in order. */
static bool run_samples(const struct comparison *c, struct ir_error *error)
{
    const struct ir_streams *streams = c->samples->streams;
    int64_t count = streams != NULL ? streams->starts.count : c->samples->count;
    struct sums all = {c->totals, c->outputs};
    struct ir_error failure = {0};
    struct progress progress = {0, error};
    bool ok = true;

#pragma omp parallel if (count > 1)
    {
        struct pass pass = {c};
        struct ir_error own = {0};
        bool goes_on = true;

#pragma omp for ordered schedule(dynamic)
        for (int64_t i = 0; i < count; i++) {
            struct ir_arena arena = {0};
            struct sums sums = {
                IR_NEW(&arena, struct tally, c->graph->value_limit), new_fidelities(&arena, c)};

            goes_on = goes_on
                && run_stream(
                    &pass, streams != NULL ? streams->starts.items[i] : i, &sums, &progress, &own);
#pragma omp ordered
            {
                ok = ok && (goes_on || ir_error_adopt(&failure, &own));
                goes_on = ok;
                if (ok)
                    add_sums(c, &all, sums);
            }
            ir_arena_clear(&arena);
        }
        for (int run = 0; run < RUNS; run++)
            if (pass.runners[run] != NULL)
                ir_runner_free(pass.runners[run]);
        ir_arena_clear(&pass.lasting);
    }
    if (!ok)
        return ir_error_adopt(error, &failure);
    ir_progress(error, "comparing", c->samples->count, c->samples->count);
    if (all.odd > 0)
        ir_note(error, IR_WARNING,
            "%lld of %lld samples hold NaN or infinity (first number %lld), which no code stands "
            "for; leave them out for a fair figure",
            all.odd, (long long)c->samples->count, all.first_odd);
    return true;
}

/* A clone in which the readers of each watched value read a new graph input instead. */
static void isolate_layers(struct ir_arena *arena, struct comparison *c)
{
    c->isolated = ir_graph_kept_in(arena, ir_graph_clone(c->graph));
    c->fed_by = IR_NEW(arena, int, c->graph->value_limit);
    c->input_of = IR_NEW(arena, int, c->graph->value_limit);

    ir_value_list values = ir_graph_values(arena, c->isolated);
    IR_EACH (at, values) {
        struct ir_value *value = *at;

        if (!c->watched[value->id] || value->producer == NULL || value->use_count == 0
            || value->type != IR_F32 || !ir_shape_is_static(&value->shape))
            continue;

        struct ir_value *input = ir_value_new(c->isolated, value->name);
        input->type = IR_F32;
        input->shape = value->shape;
        input->quant = value->quant;
        c->fed_by[c->isolated->inputs.count - c->graph->inputs.count] = value->id;
        c->input_of[value->id] = c->isolated->inputs.count;
        c->channels_last[value->id] = !value->is_output && c->padding.is_padding == NULL
            && (value->quant == NULL || value->quant->count == 1);
        ir_graph_add_input(c->isolated, input);
        ir_move_uses(value, input, NULL);
        if (!value->is_output)
            ir_graph_add_output(c->isolated, value);
    }
}

/* Images stay as the float run leaves them, so no run transposes a tensor only to show it. */
static void follow_float_layouts(struct comparison *c)
{
    for (int i = c->graph->inputs.count; i < c->isolated->inputs.count; i++) {
        int id = c->fed_by[i - c->graph->inputs.count];

        c->channels_last[id] &= ir_plan_shows_channels_last(c->plans[IN_FLOAT], id);
        c->channels_last[c->isolated->inputs.items[i]->id] = c->channels_last[id];
    }
}

static bool make_plans(struct comparison *c, struct ir_error *error)
{
    struct ir_plan_options options = {.in_float = true, .watched = c->watched};

    if ((c->plans[IN_FLOAT] = ir_plan_new(c->exact, &options, error)) == NULL)
        return false;
    follow_float_layouts(c);
    options = (struct ir_plan_options){.watched = c->watched, .channels_last = c->channels_last};
    if ((c->plans[QUANTIZED] = ir_plan_new(c->graph, &options, error)) == NULL)
        return false;
    options.only_watches = true;
    return (c->plans[ISOLATED] = ir_plan_new(c->isolated, &options, error)) != NULL;
}

static void store(const struct comparison *c, const ir_layer_list *layers)
{
    struct ir_doc *outputs = ir_doc_get(ir_section(c->graph, IR_STAGE_RESULTS), "outputs");

    for (int i = 0; i < c->graph->outputs.count && i < ir_doc_count(outputs); i++) {
        const struct ir_value *output = c->graph->outputs.items[i];

        if (c->watched[output->id])
            ir_doc_put_real(ir_doc_at(outputs, i),
                ir_is_only_state(output) ? "state_db" : "sqnr_db",
                ir_noise_db(c->totals[output->id].noise[QUANTIZED]));
        if (c->outputs[i] == NULL || output->producer == NULL)
            continue;

        struct ir_weakest weakest = ir_weakest_part(c->outputs, c->graph->outputs.count, i);
        ir_doc_put_real(ir_doc_at(outputs, i), "weakest_db", weakest.db);
        ir_doc_put_string(
            ir_doc_at(outputs, i), "weakest_part", ir_weak_part_text(c->graph->arena, &weakest));
    }
    IR_EACH (layer, *layers) {
        if (layer->outputs.count == 0 || !c->watched[layer->outputs.items[0]->id])
            continue;

        const struct tally *tally = &c->totals[layer->outputs.items[0]->id];
        struct ir_doc *section = ir_node_section_edit(layer->head, IR_STAGE_RESULTS);

        ir_doc_put_real(section, "own_db", ir_noise_db(tally->noise[ISOLATED]));
        ir_doc_put_real(section, "accumulated_db", ir_noise_db(tally->noise[QUANTIZED]));
        ir_doc_put_real(
            section, "saturation", (double)tally->clipped / (double)IR_MAX(tally->elements, 1));
    }
}

bool ir_compare_with_float(
    struct ir_graph *graph, const struct ir_samples *samples, struct ir_error *error)
{
    struct ir_arena arena = {0};
    ir_layer_list layers = ir_graph_layers(&arena, graph);
    /* Isolation may add an input for each value. */
    struct comparison c = {.graph = graph,
        .samples = samples,
        .watched = IR_NEW(&arena, bool, 2 * graph->value_limit),
        .channels_last = IR_NEW(&arena, bool, 2 * graph->value_limit),
        .totals = IR_NEW(&arena, struct tally, graph->value_limit),
        .measured = IR_NEW(&arena, struct ir_measured, graph->outputs.count + 1)};
    bool ok = ir_find_padding(&arena, graph, samples, &c.padding, error);

    for (int i = 0; i < graph->outputs.count; i++)
        c.measured[i] = ir_measured_of(graph->outputs.items[i]);
    c.outputs = new_fidelities(&arena, &c);
    IR_EACH (layer, layers)
        IR_EACH (output, layer->outputs)
            c.watched[(*output)->id] = ir_type_is_float((*output)->type) && ir_is_needed(*output);
    isolate_layers(&arena, &c);
    c.exact = ir_has_states(graph) ? ir_graph_kept_in(&arena, ir_graph_clone(graph)) : graph;
    c.exact_states = ir_states_of(&arena, c.exact);
    IR_EACH (state, c.exact_states) {
        state->input->integer_port = state->output->integer_port = false;
        c.isolated->inputs.items[state->input_index]->integer_port = false;
    }
    ok = ok && make_plans(&c, error) && run_samples(&c, error);
    if (ok)
        store(&c, &layers);
    for (int run = 0; run < RUNS; run++)
        ir_plan_free(c.plans[run]);
    ir_arena_clear(&arena);
    return ok;
}
