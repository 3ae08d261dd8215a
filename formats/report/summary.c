/* The summary of an IR, which is also the JSON report of irreport(1). */
#include <math.h>

#include "formats/file/text.h"
#include "formats/ir/schema.h"
#include "formats/report/report.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/preprocessing.h"
#include "libcommon/graph/stage.h"
#include "libcommon/ops/op.h"
#include "libcommon/partition/compiled.h"
#include "libcommon/program/program.h"
#include "libcommon/target/target.h"

static void copy_keys(struct ir_doc *to, const struct ir_doc *from, const char *const *keys)
{
    for (; *keys != NULL; keys++)
        if (ir_doc_get(from, *keys) != NULL)
            ir_doc_append(to, *keys, ir_doc_get(from, *keys));
}

static void put_place(struct ir_doc *map, enum ir_place place)
{
    ir_doc_put_string(map, "place", place != IR_UNPLACED ? ir_place_names[place] : NULL);
}

static void put_names(struct ir_doc *map, const char *key, const ir_value_list *values)
{
    struct ir_doc *names = ir_doc_put_list(map, key);

    IR_EACH (value, *values)
        ir_doc_put_string(names, NULL, (*value)->name);
}

static void put_tensor(struct ir_doc *map, const struct ir_value *value, enum ir_type type)
{
    struct ir_doc *shape = value->shape.rank != IR_UNKNOWN ? ir_doc_put_list(map, "shape")
                                                           : ir_doc_put(map, "shape", NULL);

    for (int axis = 0; axis < value->shape.rank; axis++)
        ir_doc_put_int(shape, NULL, value->shape.dims[axis]);
    ir_doc_put_string(map, "type", ir_type_name(type));
}

static void put_ports(struct ir_doc *model, const char *key, const ir_value_list *values)
{
    struct ir_doc *ports = ir_doc_put_list(model, key);

    IR_EACH (value, *values) {
        struct ir_doc *port = ir_doc_put_map(ports, NULL);
        ir_doc_put_string(port, "name", (*value)->name);
        put_tensor(port, *value, ir_port_type(*value));
        ir_doc_put_bool(port, "is_codes", (*value)->integer_port);
        if ((*value)->is_input && ir_preprocessing_doc((*value)->graph, (*value)->name) != NULL)
            ir_doc_put(port, "preprocessing",
                (struct ir_doc *)ir_preprocessing_doc((*value)->graph, (*value)->name));
    }
}

/* Trees and the like hold their numbers in attributes, and a subgraph has constants of its own. */
static int64_t constant_bytes_of(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_value_list values = ir_graph_values(arena, graph);
    int64_t bytes = 0;

    IR_EACH (value, values)
        bytes += ir_is_constant(*value) ? ir_stored_bytes(*value) : 0;
    IR_EACH_NODE (node, graph) {
        bytes += ir_attribute_bytes(node);
        IR_EACH (attribute, node->attributes)
            bytes +=
                attribute->kind == IR_ATTR_GRAPH ? constant_bytes_of(arena, attribute->graph) : 0;
    }
    return bytes;
}

static void put_model(struct ir_doc *summary, const struct ir_graph *graph)
{
    struct ir_doc *model = ir_doc_put_map(summary, "model");
    ir_value_list values = ir_graph_values(summary->arena, graph);
    int64_t macs = 0;
    bool quantized = false;

    copy_keys(model, ir_section(graph, IR_STAGE_SOURCE),
        (const char *[]){"file", "format", "opset", NULL});
    IR_EACH_NODE (node, graph)
        macs += ir_node_macs(node);
    IR_EACH (value, values)
        quantized |= (*value)->quant != NULL;
    ir_doc_put_int(model, "nodes", graph->node_count);
    ir_doc_put_int(model, "macs", macs);
    ir_doc_put_int(model, "constant_bytes", constant_bytes_of(summary->arena, graph));
    ir_doc_put_bool(model, "quantized", quantized);
    put_ports(model, "inputs", &graph->inputs);
    put_ports(model, "outputs", &graph->outputs);
}

/* By node id. Inside a layer nothing is stored, so its nodes show the type of its result. */
static enum ir_type *result_types(struct ir_arena *arena, const struct ir_graph *graph)
{
    enum ir_type *types = IR_NEW(arena, enum ir_type, graph->node_limit);
    ir_layer_list layers = ir_graph_layers(arena, graph);

    IR_EACH (layer, layers)
        IR_EACH (node, layer->nodes)
            types[(*node)->id] =
                layer->outputs.count > 0 ? ir_stored_type(layer->outputs.items[0]) : IR_UNDEFINED;
    return types;
}

static void put_node(struct ir_doc *map, const struct ir_node *node, enum ir_type type)
{
    ir_doc_put_string(map, "name", node->name);
    ir_doc_put_string(map, "op", node->op_type);
    struct ir_doc *origins = ir_doc_put_list(map, "origin");
    IR_EACH (origin, node->origins)
        ir_doc_put_string(origins, NULL, origin->name);
    put_place(map, node->place);
    ir_doc_put(map, "segment",
        node->segment != IR_UNKNOWN ? ir_doc_new_int(map->arena, node->segment) : NULL);
    ir_doc_put_int(map, "macs", ir_node_macs(node));
    ir_doc_put_string(map, "reason", node->reason);
    ir_doc_put_string(map, "made_by", node->made_by);
    if (ir_output(node, 0) != NULL)
        put_tensor(map, node->outputs[0], type);
    copy_keys(map, ir_node_section(node, IR_STAGE_MAPPING), (const char *[]){"live_bytes", NULL});
    copy_keys(map, ir_node_section(node, IR_STAGE_TIMING),
        (const char *[]){
            "time_us", "cycles", "instructions", "utilization", "bytes_moved", "bound", NULL});
    copy_keys(map, ir_node_section(node, IR_STAGE_RESULTS),
        (const char *[]){"own_db", "accumulated_db", "saturation", NULL});
}

static void put_segments(struct ir_doc *summary, const struct ir_graph *graph)
{
    if (!ir_target_of(graph)->is_given
        && (graph->first == NULL || graph->first->place == IR_UNPLACED)) {
        ir_doc_put(summary, "segments", NULL);
        ir_doc_put(summary, "placement", NULL);
        return;
    }
    ir_part_list parts = ir_graph_segments(summary->arena, graph);
    struct ir_doc *segments = ir_doc_put_list(summary, "segments"),
                  *placement = ir_doc_put_map(summary, "placement");
    int64_t macs = 0, nodes = 0, count = 0, compiled = 0,
            all_macs = ir_doc_int(summary, "model.macs", 0);

    IR_EACH (part, parts) {
        struct ir_doc *segment = ir_doc_put_map(segments, NULL);
        put_place(segment, part->place == IR_ACCELERATOR ? IR_ACCELERATOR : IR_HOST);
        put_names(segment, "inputs", &part->inputs);
        put_names(segment, "outputs", &part->outputs);
        ir_doc_put_int(segment, "macs", ir_macs_of_nodes(part->nodes));
        ir_doc_put_int(segment, "nodes", part->nodes.count);
        if (part->place == IR_ACCELERATOR) {
            macs += ir_macs_of_nodes(part->nodes);
            nodes += part->nodes.count;
            count++;
            compiled += ir_part_was_compiled(part);
            ir_doc_put_bool(segment, "compiled", ir_part_was_compiled(part));
        }
    }
    ir_doc_put_real(placement, "offloaded",
        all_macs > 0 ? (double)macs / (double)all_macs
                     : (double)nodes / IR_MAX(graph->node_count, 1));
    ir_doc_put_int(placement, "accelerator_segments", count);
    ir_doc_put_int(placement, "compiled_segments", compiled);
    ir_doc_put_int(placement, "accelerator_nodes", nodes);
    ir_doc_put_int(placement, "host_nodes", graph->node_count - nodes);
}

/* For a model that came quantized, where irquant has not counted. */
static double float_mac_share(const struct ir_graph *graph)
{
    double all = 0, in_float = 0;

    IR_EACH_NODE (node, graph) {
        const struct ir_value *data = ir_input(node, 0), *weights = ir_input(node, 1);
        bool has_codes = ir_has_trait(node, IR_MULTIPLIES_CODES)
            || (data != NULL && data->quant != NULL && weights != NULL && weights->quant != NULL);

        all += (double)ir_node_macs(node);
        in_float += has_codes ? 0 : (double)ir_node_macs(node);
    }
    return all > 0 ? in_float / all : NAN;
}

static void put_known(struct ir_doc *map, const char *key, double figure)
{
    if (!isnan(figure))
        ir_doc_put_real(map, key, figure);
}

/* What irsim measured wins over what irquant did on its own samples. */
static void put_noise(struct ir_doc *accuracy, const struct ir_doc *summary)
{
    const struct ir_doc *outputs = ir_doc_find(summary, "results.outputs"), *weakest = NULL;
    double whole = NAN;

    for (int i = 0; i < ir_doc_count(outputs); i++) {
        whole = fmin(whole, ir_doc_real(outputs->items[i], "sqnr_db", NAN));
        if (ir_doc_real(outputs->items[i], "weakest_db", NAN)
            < ir_doc_real(weakest, "weakest_db", INFINITY))
            weakest = outputs->items[i];
    }
    if (weakest == NULL && isnan(whole)) {
        copy_keys(accuracy, ir_doc_get(summary, "quant"),
            (const char *[]){"sqnr_db", "weakest_db", "weakest_output", "weakest_part", NULL});
        if (accuracy->count > 0)
            ir_doc_put_string(accuracy, "measured_by", "irquant");
        return;
    }
    put_known(accuracy, "sqnr_db", whole);
    copy_keys(accuracy, weakest, (const char *[]){"weakest_db", "weakest_part", NULL});
    if (weakest != NULL)
        ir_doc_put_string(accuracy, "weakest_output", ir_doc_string(weakest, "name", ""));
    ir_doc_put_string(accuracy, "measured_by", "irsim");
}

static void put_accuracy(struct ir_doc *summary, const struct ir_graph *graph)
{
    const struct ir_doc *scores = ir_doc_find(summary, "results.accuracy");
    struct ir_doc *accuracy = ir_doc_new(summary->arena, IR_DOC_MAP);

    put_noise(accuracy, summary);
    copy_keys(accuracy, scores, (const char *[]){"top1", "top5", "float_top1", "float_top5", NULL});
    put_known(accuracy, "top1_loss",
        ir_doc_real(scores, "float_top1", NAN) - ir_doc_real(scores, "top1", NAN));
    if (accuracy->count > 0)
        put_known(accuracy, "float_mac_share",
            1 - ir_doc_real(summary, "quant.integer_mac_share", 1 - float_mac_share(graph)));
    ir_doc_put(summary, "accuracy", accuracy->count > 0 ? accuracy : NULL);
}

static void put_target(struct ir_doc *summary, const struct ir_target *target)
{
    struct ir_doc *map = ir_doc_put(
        summary, "target", ir_doc_new(summary->arena, target->is_given ? IR_DOC_MAP : IR_DOC_NULL));

    if (!target->is_given)
        return;
    ir_doc_put_string(map, "name", target->name);
    ir_doc_put_string(map, "title", target->title);
    ir_doc_put_string(map, "sdk", target->sdk);
    ir_doc_put_string(map, "handover", ir_handover_names[target->handover]);
    ir_doc_put_bool(map, "cpu_only", target->cpu_only);
    ir_doc_put_bool(map, "has_recipe", ir_doc_get(target->recipe, "command") != NULL);
}

struct ir_doc *ir_report_summarize(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct ir_doc *summary = ir_doc_new(arena, IR_DOC_MAP);

    put_model(summary, graph);
    put_target(summary, ir_target_of(graph));
    put_segments(summary, graph);
    for (enum ir_stage stage = IR_STAGE_CROP; stage < IR_STAGE_COUNT; stage++)
        ir_doc_put(summary, ir_stage_keys[stage], ir_section(graph, stage));
    put_accuracy(summary, graph);
    ir_report_judge(summary);
    const enum ir_type *types = result_types(arena, graph);
    struct ir_doc *nodes = ir_doc_put_list(summary, "nodes");
    IR_EACH_NODE (node, graph)
        put_node(ir_doc_put_map(nodes, NULL), node, types[node->id]);
    return summary;
}

void ir_report_json(const struct ir_report_job *job)
{
    struct ir_doc *all = ir_doc_new(job->arena, IR_DOC_LIST);

    for (int i = 0; i < job->count; i++)
        ir_doc_put(all, NULL, (struct ir_doc *)job->reports[i].summary);
    ir_json_write(job->stream, job->count == 1 ? all->items[0] : all, 1);
    fputc('\n', job->stream);
}
