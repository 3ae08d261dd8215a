#include "libcommon/quant/judge.h"

#include <math.h>
#include <string.h>

#include "libcommon/exec/finite.h"
#include "libcommon/graph/stage.h"
#include "libcommon/graph/state.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/noise.h"
#include "libcommon/quant/padding.h"
#include "libcommon/quant/roles.h"

/* A tensor this far below 1, and below the others, has no signal worth the name. */
#define FAINTEST_POWER 1e-6
/* A minimum over channels is noisy, so the whole may raise an output's score by up to this. */
#define MOST_STEADYING_DB 6.0

/* A tensor on which graphs are judged. Rewrites change ids, but not its name. */
struct witness {
    const char *name;
    bool is_output, is_last_product;
    struct ir_measured measured;
    struct ir_tensor *exact; /* by sample, in float32 */
};

struct ir_loss_judge {
    struct ir_arena *arena;
    const struct ir_samples *samples;
    IR_LIST(struct witness) witnesses;
    struct ir_padding padding; /* its rows count as zeros on both sides */
};

struct hearing {
    const struct ir_loss_judge *judge;
    struct ir_arena *arena;
    const struct ir_graph *graph;
    int *witness_of; /* by value id: 1 more than its index */
    /* Both are NULL while the float results are taken. */
    struct ir_noise *noise; /* [sample][witness], of the last products */
    struct ir_fidelity **fidelities; /* by witness, of the outputs */
};

static bool is_judged(const struct hearing *h, int64_t sample)
{
    const struct ir_streams *streams = h->judge->samples->streams;

    return streams == NULL || streams->is_lead_in == NULL || !streams->is_lead_in[sample];
}

static void observe(void *context, const struct ir_observation *seen)
{
    const struct hearing *h = context;
    int index = h->witness_of[seen->value->id] - 1;
    struct ir_tensor *exact = &h->judge->witnesses.items[index].exact[seen->sample];
    const struct ir_padding *padding = &h->judge->padding;

    if (h->noise == NULL) {
        ir_observation_reals(seen, exact->data);
        ir_zero_padding(padding, exact, seen->sample);
    } else if (is_judged(h, seen->sample)) {
        struct ir_arena scratch = {0};
        struct ir_observation got = {
            seen->value, {IR_F32, exact->shape, ir_observed_reals(&scratch, seen)}};

        ir_zero_padding(padding, &got.tensor, seen->sample);
        ir_noise_add_observed(
            &h->noise[seen->sample * h->judge->witnesses.count + index], exact->data, &got);
        ir_arena_clear(&scratch);
    }
}

static bool take_outputs(void *context, int64_t sample, const struct ir_tensor *inputs,
    const struct ir_tensor *outputs, struct ir_error *error)
{
    const struct hearing *h = context;
    struct ir_arena scratch = {0};

    (void)inputs, (void)error;
    for (int i = 0; i < h->graph->outputs.count; i++) {
        int index = h->witness_of[h->graph->outputs.items[i]->id] - 1;

        /* A last product may give a mere state, and is then judged by the observer alone. */
        if (index < 0 || !h->judge->witnesses.items[index].is_output)
            continue;

        struct ir_tensor *exact = &h->judge->witnesses.items[index].exact[sample], got = outputs[i];
        if (h->noise == NULL && exact->data == NULL) {
            *exact =
                (struct ir_tensor){IR_F32, got.shape, ir_tensor_reals(h->judge->arena, &got, NULL)};
            ir_zero_padding(&h->judge->padding, exact, sample);
        } else if (h->noise != NULL && is_judged(h, sample)) {
            got = (struct ir_tensor){IR_F32, got.shape, ir_tensor_reals(&scratch, &got, NULL)};
            ir_zero_padding(&h->judge->padding, &got, sample);
            ir_fidelity_add(h->fidelities[index], exact, &got);
        }
    }
    ir_arena_clear(&scratch);
    return true;
}

static bool hear(
    struct hearing *h, const struct ir_graph *graph, int64_t count, struct ir_error *error)
{
    bool *watched = IR_NEW(h->arena, bool, graph->value_limit);
    struct ir_samples samples = *h->judge->samples;

    samples.count = count;
    h->graph = ir_runnable_part(h->arena, graph);
    h->witness_of = IR_NEW(h->arena, int, graph->value_limit);
    for (int i = 0; i < h->judge->witnesses.count; i++) {
        int id = ir_value_named(graph, h->judge->witnesses.items[i].name)->id;

        watched[id] = h->judge->witnesses.items[i].is_last_product;
        h->witness_of[id] = i + 1;
    }
    return ir_run_samples(h->graph,
        &(struct ir_plan_options){.in_float = h->noise == NULL, .watched = watched}, &samples,
        &(struct ir_hooks){.observe = observe, .finish = take_outputs, .context = h}, error);
}

static bool is_last_product(const struct ir_quant_layer *layer, const struct ir_value *value)
{
    return layer->role == IR_ROLE_PRODUCT && !layer->before_product && ir_type_is_float(value->type)
        && ir_shape_elements(&value->shape) > 0;
}

static bool is_judged_output(const struct ir_value *value)
{
    return value->is_output && !ir_is_only_state(value) && ir_shape_elements(&value->shape) != 0
        && value->type != IR_STRING && value->type != IR_SEQUENCE && value->type != IR_UNDEFINED;
}

static ir_value_list witnesses_among(struct ir_arena *arena, const struct ir_quant_layers *layers)
{
    ir_value_list values = {0};

    IR_EACH (layer, *layers) {
        for (int i = 0; i < layer->last->output_count; i++) {
            struct ir_value *value = layer->last->outputs[i];

            if (value != NULL && (is_judged_output(value) || is_last_product(layer, value)))
                IR_PUSH(arena, values, value);
        }
    }
    return values;
}

struct ir_recording *ir_recording_for_judge(
    struct ir_arena *arena, const struct ir_graph *graph, ir_sample_numbers numbers)
{
    struct ir_arena scratch = {0};
    struct ir_quant_layers layers = ir_quant_layers_of(&scratch, ir_runnable_part(&scratch, graph));
    ir_value_list values = witnesses_among(&scratch, &layers);
    struct ir_recording *recording = ir_recording_new(arena, graph, &values, numbers);

    ir_arena_clear(&scratch);
    return recording;
}

/* Without `recorded` results, a last product gets room for them. */
static void call_witness(struct ir_loss_judge *judge, const struct ir_value *value, bool is_product,
    struct ir_tensor *recorded)
{
    struct witness witness = {ir_string(judge->arena, value->name), is_judged_output(value),
        is_product, ir_measured_of(value),
        recorded != NULL ? recorded
                         : IR_NEW(judge->arena, struct ir_tensor, judge->samples->count)};

    for (int64_t i = 0; i < judge->samples->count; i++) {
        if (recorded != NULL)
            ir_zero_padding(&judge->padding, &recorded[i], i);
        else if (is_product)
            witness.exact[i] = (struct ir_tensor){IR_F32, value->shape,
                IR_NEW(judge->arena, float, ir_shape_elements(&value->shape))};
    }
    IR_PUSH(judge->arena, judge->witnesses, witness);
}

struct ir_loss_judge *ir_judge_from(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, const struct ir_recording *recording, struct ir_error *error)
{
    struct ir_loss_judge *judge = IR_NEW(arena, struct ir_loss_judge, 1);

    *judge = (struct ir_loss_judge){arena, samples};
    if (!ir_find_padding(arena, graph, samples, &judge->padding, error))
        return NULL;

    struct ir_arena scratch = {0};
    struct ir_quant_layers layers = ir_quant_layers_of(&scratch, ir_runnable_part(&scratch, graph));
    ir_value_list values = witnesses_among(&scratch, &layers);
    bool is_recorded = recording != NULL;

    IR_EACH (value, values)
        is_recorded &= ir_recorded(recording, *value) != NULL;
    IR_EACH (value, values)
        call_witness(judge, *value, is_last_product(ir_layer_making(&layers, *value), *value),
            is_recorded ? ir_recorded(recording, *value) : NULL);

    bool ok = is_recorded || hear(&(struct hearing){judge, &scratch}, graph, samples->count, error);

    ir_arena_clear(&scratch);
    return ok ? judge : NULL;
}

struct ir_loss_judge *ir_judge_new(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_error *error)
{
    return ir_judge_from(arena, graph, samples, NULL, error);
}

bool ir_judge_is_finite(const struct ir_loss_judge *judge)
{
    IR_EACH (witness, judge->witnesses)
        for (int64_t i = 0; i < judge->samples->count; i++)
            if (!ir_all_finite(&witness->exact[i]))
                return false;
    return true;
}

static double ratio_of(double db)
{
    return pow(10, -db / 10);
}

/* 0 where there is none. */
static double loss_of_last_products(const struct hearing *h, int64_t count)
{
    int witnesses = h->judge->witnesses.count, found = 0;
    double strongest = 0, sum = 0, *elements = IR_NEW(h->arena, double, witnesses + 1);

    for (int64_t i = witnesses; i < count * witnesses; i++) {
        h->noise[i % witnesses].signal += h->noise[i].signal;
        h->noise[i % witnesses].error += h->noise[i].error;
    }
    for (int i = 0; i < witnesses; i++)
        if (h->judge->witnesses.items[i].is_last_product) {
            elements[i] = (double)(count * ir_tensor_elements(h->judge->witnesses.items[i].exact));
            strongest = fmax(strongest, h->noise[i].signal / elements[i]);
            found++;
        }
    for (int i = 0; i < witnesses; i++)
        if (elements[i] > 0)
            sum += ratio_of(ir_noise_db((struct ir_noise){
                fmax(h->noise[i].signal, FAINTEST_POWER * fmin(strongest, 1) * elements[i]),
                h->noise[i].error}));
    return found > 0 ? sum / found : 0;
}

static struct ir_loss sum_up(const struct hearing *h, int64_t count)
{
    int witnesses = h->judge->witnesses.count, outputs = 0;
    struct ir_loss loss = {.last_products = loss_of_last_products(h, count),
        .whole_db = IR_EXACT_DB,
        .weakest = {IR_EXACT_DB}};

    for (int i = 0; i < witnesses; i++) {
        const struct witness *witness = &h->judge->witnesses.items[i];

        if (!witness->is_output)
            continue;

        struct ir_weakest weakest = ir_weakest_part(h->fidelities, witnesses, i);
        /* Where the whole is lower still, the measure has taken the output for absent. */
        double whole_db = ir_type_is_float(witness->measured.type)
            ? fmax(ir_whole_db(h->fidelities[i]), weakest.db)
            : IR_EXACT_DB;

        loss.outputs += ratio_of(weakest.db
            + (whole_db < IR_EXACT_DB ? fmin((whole_db - weakest.db) / 2, MOST_STEADYING_DB) : 0));
        loss.whole_db = fmin(loss.whole_db, whole_db);
        if (outputs++ == 0 || weakest.db < loss.weakest.db) {
            loss.weakest = weakest;
            loss.weakest_output = witness->name;
        }
    }
    loss.outputs = outputs > 0 ? loss.outputs / outputs : loss.last_products;
    if (loss.last_products == 0)
        loss.last_products = loss.outputs;
    else if (loss.whole_db == IR_EXACT_DB && loss.weakest.part == IR_WEAK_LABELS)
        /* Labels that all agree say only that the noise is below their margins. */
        loss.outputs = fmax(loss.outputs, loss.last_products);
    if (outputs == 0 && loss.outputs > 0)
        loss.whole_db = loss.weakest.db = -10 * log10(loss.outputs);
    return loss;
}

bool ir_judge_graph(const struct ir_loss_judge *judge, const struct ir_graph *graph, int64_t count,
    struct ir_loss *loss, struct ir_error *error)
{
    count = IR_MIN(count, judge->samples->count);

    struct ir_arena arena = {0};
    int witnesses = judge->witnesses.count;
    struct hearing h = {judge, &arena,
        .noise = IR_NEW(&arena, struct ir_noise, count * witnesses + 1),
        .fidelities = IR_NEW(&arena, struct ir_fidelity *, witnesses + 1)};

    for (int i = 0; i < witnesses; i++)
        if (judge->witnesses.items[i].is_output)
            h.fidelities[i] = ir_fidelity_new(&arena, &judge->witnesses.items[i].measured);

    bool ok = hear(&h, graph, count, error);
    if (ok)
        *loss = sum_up(&h, count);
    ir_arena_clear(&arena);
    return ok;
}

double ir_loss_score(struct ir_loss loss)
{
    double score = fmin(-5 * log10(loss.outputs * loss.last_products), IR_EXACT_DB);

    /* The products may warn of what the outputs hide, but cannot make up for poor outputs. */
    return fmin(score, -10 * log10(loss.outputs) + MOST_STEADYING_DB);
}

const char *ir_record_loss(struct ir_graph *graph, const struct ir_loss *loss)
{
    struct ir_doc *section = ir_section_edit(graph, IR_STAGE_QUANT);
    const char *text = ir_format(graph->arena, "%.1f dB at the weakest part", loss->weakest.db);

    ir_doc_put_real(section, "weakest_db", loss->weakest.db);
    ir_doc_put_real(
        section, "sqnr_db", loss->whole_db < IR_EXACT_DB ? loss->whole_db : loss->weakest.db);
    if (loss->weakest_output == NULL)
        return text;

    const char *part = ir_weak_part_text(graph->arena, &loss->weakest);
    ir_doc_put_string(section, "weakest_output", loss->weakest_output);
    ir_doc_put_string(section, "weakest_part", part);
    return ir_format(graph->arena, "%s (output \"%s\", in %s)", text, loss->weakest_output, part);
}
