#include "libcommon/quant/calibrate.h"

#include <math.h>
#include <xxhash.h>

#include "libcommon/exec/finite.h"
#include "libcommon/exec/missing.h"
#include "libcommon/graph/part.h"
#include "libcommon/layers/product.h"
#include "libcommon/partition/tail.h"
#include "libcommon/quant/noise.h"
#include "libcommon/quant/padding.h"
#include "libcommon/quant/roles.h"
#include "libcommon/quant/states.h"

static void release_graph(void *graph)
{
    ir_graph_free(graph);
}

struct ir_graph *ir_graph_kept_in(struct ir_arena *arena, struct ir_graph *graph)
{
    ir_arena_defer(arena, release_graph, graph);
    return graph;
}

static bool reads_any(const struct ir_node *node, const bool *values)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && values[node->inputs[i]->id])
            return true;
    return false;
}

const struct ir_graph *ir_runnable_part(struct ir_arena *arena, const struct ir_graph *graph)
{
    const struct ir_node *carried = graph->first;

    while (carried != NULL && carried->op != NULL)
        carried = ir_node_after(carried);
    if (carried == NULL)
        return graph;

    struct ir_graph *part = ir_graph_kept_in(arena, ir_graph_clone(graph));
    bool *unknown = IR_NEW(arena, bool, part->value_limit);
    ir_value_list results = {0};

    IR_EACH (output, part->outputs)
        IR_PUSH(arena, results, *output);
    ir_graph_clear_outputs(part);
    IR_EACH_NODE (node, part) {
        if (node->op != NULL && !reads_any(node, unknown))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (ir_input_producer(node, i) != NULL)
                IR_PUSH(arena, results, node->inputs[i]);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                unknown[node->outputs[i]->id] = true;
        ir_node_remove(node);
    }
    IR_EACH (result, results)
        if (!unknown[(*result)->id] && !(*result)->is_output)
            ir_graph_add_output(part, *result);
    return part;
}

bool ir_run_samples(const struct ir_graph *graph, const struct ir_plan_options *options,
    const struct ir_samples *samples, const struct ir_hooks *hooks, struct ir_error *error)
{
    struct ir_plan *plan = ir_plan_new(graph, options, error);

    if (plan == NULL)
        return false;
    bool ok = ir_plan_run(plan, samples, 0, samples->count, hooks, error);
    ir_plan_free(plan);
    return ok;
}

static bool has_only_gaps(const struct ir_value *input, const struct ir_tensor *sample)
{
    int64_t width = sample->shape.rank > 0 ? sample->shape.dims[sample->shape.rank - 1] : 1;

    for (int64_t i = 0; i < ir_tensor_elements(sample); i++) {
        double number = ir_tensor_real(sample, i);

        if (isinf(number) || (isnan(number) && !ir_takes_missing(input, i % width, width)))
            return false;
    }
    return true;
}

bool ir_sample_is_usable(const struct ir_graph *graph, const struct ir_tensor *inputs)
{
    for (int i = 0; i < graph->inputs.count; i++)
        if (!ir_all_finite(&inputs[i]) && !has_only_gaps(graph->inputs.items[i], &inputs[i]))
            return false;
    return true;
}

bool ir_reject_unusable_samples(int64_t count, struct ir_error *error)
{
    return ir_reject_at(error, "calibration data", "remove or fill in the missing values",
        "no sample out of %lld is free of NaN and infinity", (long long)count);
}

struct calibration {
    const struct ir_graph *graph;
    const struct ir_samples *samples;
    struct ir_statistics *statistics;
    struct ir_recording *recording; /* or NULL */
    bool *is_skipped; /* by sample */
    struct ir_padding padding;
    const int *token_axes; /* NULL where no padding is left out */
};

static bool load_and_vet(const struct ir_samples *vetted, int64_t index, struct ir_tensor *inputs,
    struct ir_error *error)
{
    struct calibration *c = vetted->context;
    struct ir_statistics one = {.least_digest = UINT64_MAX, .skipped = 1};

    if (!c->samples->load(c->samples, index, inputs, error))
        return false;
    c->is_skipped[index] = !ir_sample_is_usable(c->graph, inputs);
    if (c->is_skipped[index] && vetted->streams != NULL)
        return ir_reject_unusable_step(index, error);
    if (!c->is_skipped[index]) {
        uint64_t digest = 0;

        for (int i = 0; i < c->graph->inputs.count; i++)
            if (inputs[i].type != IR_STRING && inputs[i].type != IR_SEQUENCE)
                digest = XXH3_64bits_withSeed(inputs[i].data, ir_tensor_bytes(&inputs[i]), digest);
        one =
            (struct ir_statistics){.samples = 1, .least_digest = digest, .greatest_digest = digest};
    }
#pragma omp critical(ir_statistics)
    ir_statistics_merge_counts(c->statistics, &one);
    return true;
}

static void observe(void *context, const struct ir_observation *seen)
{
    const struct calibration *c = context;
    struct ir_summary *summary = &c->statistics->values[seen->value->id];
    int axis = c->token_axes != NULL ? c->token_axes[seen->value->id] : IR_UNKNOWN;

    if (c->is_skipped[seen->sample])
        return;
    if (c->recording != NULL)
        ir_record(c->recording, seen);
    if (axis == IR_UNKNOWN) {
        ir_summary_add(summary, seen);
        return;
    }

    struct ir_arena scratch = {0};
    struct ir_observation real = {
        seen->value, {IR_F32, seen->tensor.shape, ir_observed_reals(&scratch, seen)}};

    ir_replace_padding(&c->padding, &real.tensor, axis, seen->sample);
    ir_summary_add(summary, &real);
    ir_arena_clear(&scratch);
}

static bool run(
    struct calibration *c, const bool *watched, bool skips_padding, struct ir_error *error)
{
    const struct ir_samples *samples = c->samples;
    struct ir_arena scratch = {0};
    struct ir_samples vetted = {
        samples->count, samples->is_random, load_and_vet, c, samples->streams};

    c->is_skipped = IR_NEW(&scratch, bool, samples->count);

    bool ok = !skips_padding || ir_find_padding(&scratch, c->graph, samples, &c->padding, error);

    if (ok && c->padding.is_padding != NULL)
        c->token_axes = ir_token_axes(&scratch, &c->padding, c->graph);
    ok = ok
        && ir_run_samples(ir_runnable_part(&scratch, c->graph),
            &(struct ir_plan_options){.in_float = true, .watched = watched}, &vetted,
            &(struct ir_hooks){.observe = observe, .context = c, .task = "calibrating"}, error);

    ir_arena_clear(&scratch);
    return ok;
}

bool ir_calibrate_further(struct ir_statistics *statistics, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_error *error)
{
    struct ir_arena scratch = {0};
    bool *watched = IR_NEW(&scratch, bool, graph->value_limit);

    for (int id = 0; id < IR_MIN(graph->value_limit, statistics->value_limit); id++)
        watched[id] = statistics->values[id].samples > 0;

    bool ok = run(&(struct calibration){graph, samples, statistics}, watched, true, error);

    ir_arena_clear(&scratch);
    return ok;
}

/* The axis that the products around the value treat as its channels. */
static int channel_axis(const struct ir_statistics *statistics, const struct ir_quant_layer *maker,
    const struct ir_value *value)
{
    struct ir_weighted product;
    int count;

    IR_EACH_USE (use, value)
        if (use->index == 0 && ir_describe_product(use->node, &product))
            return product.input_axis;
    if (maker != NULL && ir_describe_product(maker->head, &product))
        return product.output_axis;
    if (maker == NULL || maker->inputs.count == 0
        || maker->inputs.items[0]->shape.rank != value->shape.rank)
        return value->shape.rank == 4 ? 1 : value->shape.rank - 1;

    int axis = statistics->values[maker->inputs.items[0]->id].axis;
    const int64_t *order = ir_attr_ints(maker->head, "perm", &count);
    for (int i = 0; i < count; i++)
        if (order[i] == axis)
            return i;
    return axis;
}

struct ir_statistics *ir_calibrate(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, enum ir_detail detail, struct ir_recording *recording,
    struct ir_error *error)
{
    struct ir_arena scratch = {0};
    struct ir_quant_layers layers = ir_quant_layers_of(&scratch, graph);
    ir_weighted_list last_products = ir_last_products(&scratch, graph);
    bool *watched = ir_layer_edges(&scratch, graph, &layers);
    ir_value_list values = ir_graph_values(&scratch, graph);
    struct calibration c = {graph, samples, ir_statistics_new(arena, graph), recording};

    c.statistics->is_random = samples->is_random;
    IR_EACH (product, last_products)
        watched[ir_product_result(product)->id] = true;
    IR_EACH (value, values) {
        if (watched[(*value)->id] && detail >= IR_GATHER_HISTOGRAMS)
            c.statistics->values[(*value)->id].histogram = IR_NEW(arena, struct ir_histogram, 1);
        if (watched[(*value)->id] && detail >= IR_GATHER_CHANNELS && (*value)->shape.rank > 0
            && ir_shape_elements(&(*value)->shape) > 0)
            ir_summary_watch_channels(arena, &c.statistics->values[(*value)->id], *value,
                channel_axis(c.statistics, ir_layer_making(&layers, *value), *value));
    }
    IR_EACH (product, last_products) {
        const struct ir_value *result = ir_product_result(product);

        ir_summary_watch_channels(
            arena, &c.statistics->values[result->id], result, product->output_axis);
    }
    bool ok = run(&c, watched, detail == IR_GATHER_CHANNELS, error);

    ir_arena_clear(&scratch);
    return ok ? c.statistics : NULL;
}
