#include "libcommon/quant/quantize.h"

#include <math.h>
#include <string.h>

#include "libcommon/base/names.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/layers/product.h"
#include "libcommon/ops/op.h"
#include "libcommon/partition/masks.h"
#include "libcommon/partition/partition.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/convert.h"
#include "libcommon/quant/figures.h"
#include "libcommon/quant/options.h"
#include "libcommon/quant/prepare.h"
#include "libcommon/quant/search.h"
#include "libcommon/quant/states.h"
#include "libcommon/task/task.h"

enum { FEW_SAMPLES = 8, MOST_NAMED_HAZARDS = 3 };

const char *const ir_method_names[] = {"auto", "minmax", "percentile", "entropy", "mse", NULL};

bool ir_limits_task_loss(const struct ir_draft *draft)
{
    return draft->options->limits_loss && ir_has_task(draft->graph);
}

bool ir_has_goal(const struct ir_draft *draft)
{
    return draft->options->min_sqnr != 0 || ir_limits_task_loss(draft);
}

static void note_doubtful_data(struct ir_graph *graph, const struct ir_statistics *statistics)
{
    if (statistics->skipped > 0)
        ir_quant_note(graph, "%lld of %lld samples hold NaN or infinity, and were skipped",
            (long long)statistics->skipped, (long long)statistics->samples + statistics->skipped);
    if (statistics->is_random)
        ir_quant_note(graph,
            "the ranges come from random data, so accuracy means nothing; use real samples for "
            "that");
    else if (statistics->samples > 1 && statistics->least_digest == statistics->greatest_digest)
        ir_quant_note(graph, "all %lld samples are alike; calibrate on varied ones",
            (long long)statistics->samples);
    else if (statistics->samples < FEW_SAMPLES)
        ir_quant_note(graph, "too few samples (%lld) for reliable ranges; 20 or more are usual",
            (long long)statistics->samples);
}

static void keep_in_float(const struct ir_outcome *o, struct ir_node *node, const char *reason)
{
    if (o->draft->scheme->runs_float)
        return;
    node->place = IR_HOST;
    node->reason = ir_format(o->graph->arena, "kept in float: %s", reason);
}

/* One node of the user's may have become several layers. */
static void list_once(struct ir_arena *arena, struct ir_names *listed, struct ir_doc *list,
    const char *node, const char *reason)
{
    const char *key = ir_format(arena, "%s\n%s", node, reason);

    if (ir_names_get(listed, key) != NULL)
        return;

    struct ir_doc *entry = ir_doc_put_map(list, NULL);

    ir_doc_put_string(entry, "node", node);
    ir_doc_put_string(entry, "reason", reason);
    ir_names_put(arena, listed, key, entry);
}

/* Lists the layers that stay in float, and sends them to the host where the target needs that. */
static void settle_float_layers(const struct ir_outcome *o, struct ir_error *error)
{
    struct ir_doc *list = ir_doc_put_list(ir_section_edit(o->graph, IR_STAGE_QUANT), "kept_float");
    struct ir_names listed = {0};
    const char *previous = NULL;
    int named = 0;

    for (int i = 0; i < o->layers.count; i++) {
        const struct ir_quant_layer *layer = &o->layers.items[i];
        const char *reason = o->float_reason[i];

        if (reason == NULL)
            continue;

        bool is_news = o->is_hazard[i] && (previous == NULL || strcmp(reason, previous) != 0)
            && named++ < MOST_NAMED_HAZARDS;

        list_once(o->arena, &listed, list, ir_user_name(layer->head), reason);
        ir_note(error, is_news ? IR_NOTE : IR_DETAIL, "%s \"%s\" stays in float: %s",
            layer->head->op_type, ir_user_name(layer->head), reason);
        previous = reason;
        IR_EACH (node, layer->nodes)
            keep_in_float(o, *node, reason);
    }
}

/* A named method neither rescales such a Concat nor measures what it loses. */
static void note_mismatched_concat(const struct ir_outcome *o)
{
    IR_EACH (layer, o->layers) {
        const char *mismatch = layer->before_product && ir_is_quantized_layer(o, layer)
            ? ir_concat_mismatch(o, layer)
            : NULL;

        if (mismatch == NULL)
            continue;
        ir_quant_note(o->graph,
            "Concat \"%s\" loses its small numbers: %s; --method auto with -c DATA can rescale "
            "them",
            ir_user_name(layer->head), mismatch);
        return;
    }
}

static bool check_globs(
    const struct ir_graph *graph, const ir_string_list *globs, struct ir_error *error)
{
    IR_EACH (glob, *globs) {
        struct ir_suggestion suggestion = {.typed = *glob};
        const struct ir_node *node = graph->first;

        while (node != NULL && !ir_glob_matches_node(*glob, node))
            node = ir_node_after(node);
        if (node != NULL)
            continue;
        IR_EACH_NODE (candidate, graph)
            ir_suggest(&suggestion, ir_user_name(candidate));
        return ir_reject_at(error, "--keep-float",
            suggestion.best != NULL
                ? ir_format(graph->arena, "did you mean \"%s\"?", suggestion.best)
                : "irreport -f csv lists the names",
            "no node's name matches \"%s\"", *glob);
    }
    return true;
}

static bool has_work(const struct ir_graph *graph, const struct ir_quantize_options *options)
{
    IR_EACH_NODE (node, graph) {
        bool is_wanted = ir_has_trait(node, IR_PRODUCT) || node->place == IR_ACCELERATOR
            || options->method != IR_METHOD_AUTO || options->port_type != IR_UNDEFINED;

        if (node->place != IR_HOST && node->op != NULL
            && (ir_is_closed(node) || (is_wanted && ir_is_activation(ir_output(node, 0)))))
            return true;
    }
    return false;
}

struct ir_statistics *ir_quantize_collect(
    const struct ir_graph *graph, const struct ir_samples *samples, struct ir_error *error)
{
    return ir_calibrate(graph->arena, graph, samples, IR_GATHER_HISTOGRAMS, NULL, error);
}

/* What the plan took for integer and cannot be: a chain on 16-bit codes, say, has no table. */
static void settle_stray_floats(const struct ir_outcome *o)
{
    const struct ir_scheme *scheme = o->draft->scheme;

    if (scheme->runs_float || scheme->activations == IR_UNDEFINED)
        return;

    ir_layer_list layers = ir_float_layers(o->arena, o->graph);
    IR_EACH (layer, layers)
        IR_EACH (node, layer->nodes)
            if (!ir_is(*node, "Cast"))
                keep_in_float(o, *node, "it has no integer form at these widths");
}

static struct ir_graph *calibrate_and_apply(struct ir_draft *draft, struct ir_error *error)
{
    const struct ir_quantize_options *options = draft->options;
    struct ir_outcome o = {.arena = draft->graph->arena};
    bool searches =
        options->samples != NULL && (options->method == IR_METHOD_AUTO || ir_has_goal(draft));

    if (!(searches ? ir_search_choices(&o, draft, error) : ir_apply_named_method(&o, draft, error)))
        return NULL;
    if (o.draft->statistics != NULL) {
        note_doubtful_data(o.graph, o.draft->statistics);
        if (!o.choices->tuned && !o.draft->statistics->is_random)
            note_mismatched_concat(&o);
        ir_doc_put_int(
            ir_section_edit(o.graph, IR_STAGE_QUANT), "samples", o.draft->statistics->samples);
    }
    settle_float_layers(&o, error);
    settle_stray_floats(&o);
    return o.graph;
}

static bool has_quantized_weights(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph)
        if (ir_has_trait(node, IR_PRODUCT | IR_RECURRENT) && ir_input(node, 1) != NULL
            && ir_input(node, 1)->quant != NULL)
            return true;
    return ir_has_dynamic_products(graph);
}

struct ir_graph *ir_quantize_floats(struct ir_draft *draft, struct ir_error *error)
{
    const struct ir_quantize_options *options = draft->options;
    struct ir_graph *graph = draft->graph;
    bool lacks_data = options->samples == NULL && options->statistics == NULL
        && (draft->scheme->activations != IR_UNDEFINED || ir_has_goal(draft));

    if (lacks_data && !ir_has_goal(draft) && has_quantized_weights(graph)) {
        ir_quant_note(
            graph, "only the weights are quantized; give -c DATA for a static integer model");
        return graph;
    }
    /* Stored statistics know nothing of the tensor that a split would make. */
    if (!ir_quantize_prepare(graph, error)
        || (options->samples != NULL && !ir_split_masked_biases(graph, error)))
        return NULL;
    /* A target has had its own say on them. */
    if (options->samples != NULL && !draft->scheme->chip->is_given
        && !ir_expand_einsums(graph, error))
        return NULL;
    /* Statistics know only the tensors that the graph came with. */
    if (options->samples != NULL && draft->scheme->runs_float && !ir_open_recurrences(draft, error))
        return NULL;
    if (!has_work(graph, options)) {
        ir_quant_note(graph, "nothing to quantize: %s",
            draft->scheme->chip->is_given
                ? "no float layer is on the accelerator"
                : "the graph has no convolution or matrix product in float32 or float16");
        return graph;
    }
    if (!lacks_data)
        return calibrate_and_apply(draft, error);
    ir_reject_at(error, "calibration data",
        "give samples like those the model will see with -c DATA, or -c random for timing alone",
        "the model is in float, and the ranges of its activations are not known");
    return NULL;
}

/* A bias's scale is a product of two, and a converted grid's comes from its whole range. */
static bool check_scales(struct ir_graph *graph, struct ir_error *error)
{
    ir_value_list values = ir_graph_values(graph->arena, graph);

    IR_EACH (value, values)
        for (int i = 0; (*value)->quant != NULL && i < (*value)->quant->count; i++)
            if (!isfinite((*value)->quant->scales[i]))
                return ir_fail_at(error, ir_format(graph->arena, "tensor \"%s\"", (*value)->name),
                    "check the scaling of the samples and of the layer's weights",
                    "its numbers, or those of its layer, are so large that its scale overflows");
    return true;
}

static bool finish(struct ir_graph *graph, const struct ir_scheme *scheme, const char *method,
    struct ir_error *error)
{
    struct ir_doc *section = ir_section_edit(graph, IR_STAGE_QUANT);
    const struct ir_doc *notes = ir_doc_get(section, "notes");

    if (scheme->port_type != IR_UNDEFINED
        && !ir_make_integer_ports(graph, scheme->port_type, error))
        return false;
    if (!check_scales(graph, error))
        return false;
    ir_doc_put_string(section, "method", method);
    ir_record_widths(graph);
    for (int i = 0; i < ir_doc_count(notes); i++)
        ir_note(error, IR_NOTE, "%s", ir_doc_string(ir_doc_at(notes, i), NULL, ""));
    return ir_partition_again(graph, error);
}

struct ir_graph *ir_quantize_graph(
    struct ir_graph *graph, const struct ir_quantize_options *options, struct ir_error *error)
{
    struct ir_scheme scheme;
    struct ir_draft draft = {graph, &scheme, options};
    bool has_data = options->samples != NULL || options->statistics != NULL;
    bool converts = ir_graph_is_quantized(graph) && !(has_data && ir_can_quantize_again(graph));
    const char *method = ir_method_names[options->method];

    if (!ir_scheme_of(graph, options, &scheme, error)
        || !check_globs(graph, &options->keep_float, error))
        return NULL;
    if (converts && (options->keep_float.count > 0 || ir_has_goal(&draft))) {
        ir_fail_at(error,
            options->limits_loss         ? "--max-loss"
                : options->min_sqnr != 0 ? "--min-sqnr"
                                         : "--keep-float",
            "start from the float model, with -c DATA", "the model is quantized already");
        return NULL;
    }
    ir_sections_drop(graph, IR_STAGE_QUANT, IR_STAGE_RESULTS);
    if (converts) {
        method = "converted";
        if (!ir_convert_quantized(graph, &scheme, options, error))
            return NULL;
    } else {
        graph = ir_quantize_floats(&draft, error);
        if (graph != NULL && ir_can_quantize_again(graph))
            ir_quantize_options_store(graph, options);
    }
    return graph != NULL && finish(graph, &scheme, method, error) ? graph : NULL;
}
