#include "libcommon/quant/sensitivity.h"

#include <stdlib.h>

#include "libcommon/graph/part.h"
#include "libcommon/quant/noise.h"

/* Multiply-accumulates for all the trials together. */
#define BUDGET 4e11
/* A run of sources with less of the noise than this is not looked into. */
#define NEGLIGIBLE_SHARE 0.006

enum {
    FIRST_RUNS = 8,
    USUAL_TRIALS = 96,
    MOST_TRIALS = 256,
    FEWEST_SAMPLES = 2,
    MOST_SAMPLES = 64
};

/* Consecutive sources, and the loss with only those switched on. */
struct run {
    int first, end;
    struct ir_loss loss;
};

struct inquiry {
    const struct ir_outcome *outcome;
    const struct ir_loss_judge *judge;
    const ir_source_list *sources;
    int64_t samples;
    int trials, most_trials;
    struct run runs[MOST_TRIALS];
    int run_count;
    struct ir_loss total;
};

static bool has_codes(const struct ir_quant_layer *layer)
{
    for (int i = 0; i < layer->head->input_count; i++)
        if (layer->head->inputs[i] != NULL && layer->head->inputs[i]->codes != NULL)
            return true;
    return false;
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

ir_source_list ir_noise_sources(const struct ir_outcome *o)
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

static void switch_on(struct ir_graph *graph, const struct ir_noise_source *source)
{
    IR_EACH (value, source->values) {
        struct ir_value *twin = ir_value_named(graph, (*value)->name);

        twin->quant = (*value)->quant;
        twin->extra = (*value)->extra;
    }
    if (source->values.count > 0)
        return;
    IR_EACH (node, source->layers.items[0]->nodes)
        for (int i = 0; i < (*node)->input_count; i++) {
            const struct ir_value *constant = (*node)->inputs[i];

            if (constant == NULL || constant->codes == NULL)
                continue;

            struct ir_tensor rounded = {
                constant->quant->type, constant->shape, (void *)constant->codes};
            rounded.data = ir_tensor_reals(graph->arena, &rounded, constant->quant);
            rounded.type = IR_F32;
            ir_node_set_input(
                ir_node_named(graph, (*node)->name), i, ir_constant_new(graph, NULL, &rounded));
        }
}

static bool measure(struct inquiry *q, struct run *run, struct ir_error *error)
{
    struct ir_graph *graph = ir_graph_clone(q->outcome->draft->graph);

    ir_progress(error, "measuring sensitivity", q->trials++, q->most_trials);
    for (int i = run->first; i < run->end; i++)
        switch_on(graph, &q->sources->items[i]);

    bool ok = ir_judge_graph(q->judge, graph, q->samples, &run->loss, error);
    ir_graph_free(graph);
    return ok;
}

static void add_up(struct inquiry *q)
{
    q->total = (struct ir_loss){1e-30, 1e-30};
    for (int i = 0; i < q->run_count; i++) {
        q->total.outputs += q->runs[i].loss.outputs;
        q->total.last_products += q->runs[i].loss.last_products;
    }
}

static double share_of(const struct inquiry *q, const struct run *run)
{
    return (run->loss.outputs / q->total.outputs + run->loss.last_products / q->total.last_products)
        / 2;
}

static struct run *noisiest_run(struct inquiry *q)
{
    struct run *noisiest = NULL;

    add_up(q);
    for (struct run *run = q->runs; run < q->runs + q->run_count; run++)
        if (run->end - run->first > 1 && share_of(q, run) > NEGLIGIBLE_SHARE
            && (noisiest == NULL || share_of(q, run) > share_of(q, noisiest)))
            noisiest = run;
    return noisiest;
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

bool ir_measure_sources(const struct ir_outcome *outcome, const struct ir_loss_judge *judge,
    ir_source_list *sources, struct ir_error *error)
{
    struct ir_effort work = ir_work_of(outcome->draft->graph);
    double affordable =
        fmin((BUDGET / USUAL_TRIALS - work.per_plan) / work.per_sample, MOST_SAMPLES);
    struct inquiry q = {outcome, judge, sources, (int64_t)fmax(affordable, FEWEST_SAMPLES)};
    int count = sources->count;

    q.most_trials = (int)fmax(FIRST_RUNS,
        fmin(BUDGET / (work.per_plan + work.per_sample * (double)q.samples), MOST_TRIALS));
    for (int runs = IR_MIN(count, FIRST_RUNS); q.run_count < runs; q.run_count++) {
        q.runs[q.run_count] =
            (struct run){q.run_count * count / runs, (q.run_count + 1) * count / runs};
        if (!measure(&q, &q.runs[q.run_count], error))
            return false;
    }
    for (struct run *run; (run = noisiest_run(&q)) != NULL && q.trials + 2 <= q.most_trials;) {
        struct run *half = &q.runs[q.run_count++];

        *half = (struct run){(run->first + run->end) / 2, run->end};
        run->end = half->first;
        if (!measure(&q, run, error) || !measure(&q, half, error))
            return false;
    }
    ir_progress(error, "measuring sensitivity", q.most_trials, q.most_trials);
    for (const struct run *run = q.runs; run < q.runs + q.run_count; run++)
        for (int i = run->first; i < run->end; i++)
            sources->items[i].share = share_of(&q, run) / (run->end - run->first);
    if (count > 0)
        qsort(sources->items, (size_t)count, sizeof *sources->items, worst_first);
    return true;
}
