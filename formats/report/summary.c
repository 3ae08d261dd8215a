/* The summary of an IR, which is also the JSON report of irreport(1). */
#include <math.h>

#include "formats/file/text.h"
#include "formats/ir/schema.h"
#include "formats/report/report.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/layers/layer.h"
#include "libcommon/ops/op.h"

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
    }
}

static void put_model(struct ir_doc *summary, const struct ir_graph *graph)
{
    struct ir_doc *model = ir_doc_put_map(summary, "model");
    ir_value_list values = ir_graph_values(summary->arena, graph);
    int64_t macs = 0, constant_bytes = 0;
    bool quantized = false;

    copy_keys(model, ir_section(graph, IR_STAGE_SOURCE),
        (const char *[]){"file", "format", "opset", NULL});
    IR_EACH_NODE (node, graph)
        macs += ir_node_macs(node);
    IR_EACH (value, values) {
        constant_bytes += ir_is_constant(*value) ? ir_stored_bytes(*value) : 0;
        quantized |= (*value)->quant != NULL;
    }
    ir_doc_put_int(model, "nodes", graph->node_count);
    ir_doc_put_int(model, "macs", macs);
    ir_doc_put_int(model, "constant_bytes", constant_bytes);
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
        (const char *[]){"time_us", "cycles", "utilization", "bytes_moved", "bound", NULL});
    copy_keys(map, ir_node_section(node, IR_STAGE_RESULTS),
        (const char *[]){"own_db", "accumulated_db", "saturation", NULL});
}

static void put_segments(struct ir_doc *summary, const struct ir_graph *graph)
{
    if (ir_section(graph, IR_STAGE_TARGET) == NULL
        && (graph->first == NULL || graph->first->place == IR_UNPLACED)) {
        ir_doc_put(summary, "segments", NULL);
        ir_doc_put(summary, "placement", NULL);
        return;
    }
    ir_part_list parts = ir_graph_segments(summary->arena, graph);
    struct ir_doc *segments = ir_doc_put_list(summary, "segments"),
                  *placement = ir_doc_put_map(summary, "placement");
    int64_t macs = 0, nodes = 0, count = 0, all_macs = ir_doc_int(summary, "model.macs", 0);

    IR_EACH (part, parts) {
        struct ir_doc *segment = ir_doc_put_map(segments, NULL);
        put_place(segment, part->place == IR_ACCELERATOR ? IR_ACCELERATOR : IR_HOST);
        put_names(segment, "inputs", &part->inputs);
        put_names(segment, "outputs", &part->outputs);
        ir_doc_put_int(segment, "macs", part->macs);
        ir_doc_put_int(segment, "nodes", part->nodes.count);
        if (part->place == IR_ACCELERATOR) {
            macs += part->macs;
            nodes += part->nodes.count;
            count++;
        }
    }
    ir_doc_put_real(placement, "offloaded",
        all_macs > 0 ? (double)macs / (double)all_macs
                     : (double)nodes / IR_MAX(graph->node_count, 1));
    ir_doc_put_int(placement, "accelerator_segments", count);
    ir_doc_put_int(placement, "accelerator_nodes", nodes);
    ir_doc_put_int(placement, "host_nodes", graph->node_count - nodes);
}

/* What irsim measured wins over what irquant did on its own samples. */
static void put_accuracy(struct ir_doc *summary)
{
    const struct ir_doc *outputs = ir_doc_find(summary, "results.outputs"),
                        *scores = ir_doc_find(summary, "results.accuracy");
    struct ir_doc *accuracy = ir_doc_new(summary->arena, IR_DOC_MAP);
    double worst = NAN;

    for (int i = 0; i < ir_doc_count(outputs); i++)
        worst = fmin(worst, ir_doc_real(outputs->items[i], "sqnr_db", NAN));
    const char *measured_by = isnan(worst) ? "irquant" : "irsim";
    worst = isnan(worst) ? ir_doc_real(summary, "quant.sqnr_db", NAN) : worst;
    if (!isnan(worst)) {
        ir_doc_put_real(accuracy, "sqnr_db", worst);
        ir_doc_put_string(accuracy, "measured_by", measured_by);
    }
    copy_keys(accuracy, scores, (const char *[]){"top1", "top5", "float_top1", "float_top5", NULL});
    double loss = ir_doc_real(scores, "float_top1", NAN) - ir_doc_real(scores, "top1", NAN);
    if (!isnan(loss))
        ir_doc_put_real(accuracy, "top1_loss", loss);
    ir_doc_put(summary, "accuracy", accuracy->count > 0 ? accuracy : NULL);
}

struct ir_doc *ir_report_summarize(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct ir_doc *summary = ir_doc_new(arena, IR_DOC_MAP);
    const struct ir_doc *target = ir_section(graph, IR_STAGE_TARGET);

    put_model(summary, graph);
    if (target != NULL)
        copy_keys(ir_doc_put_map(summary, "target"), target,
            (const char *[]){"name", "title", "sdk", "handover", "cpu_only", NULL});
    else
        ir_doc_put(summary, "target", NULL);
    put_segments(summary, graph);
    for (enum ir_stage stage = IR_STAGE_CROP; stage < IR_STAGE_COUNT; stage++)
        ir_doc_put(summary, ir_stage_keys[stage], ir_section(graph, stage));
    put_accuracy(summary);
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
