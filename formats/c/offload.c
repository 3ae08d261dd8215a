/* Accelerator segments as single steps, so that the arena holds only what the host sees. */
#include "formats/c/writer.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"

static void release_graph(void *graph)
{
    ir_graph_free(graph);
}

/* The plan that irmap stored is for the whole graph, layer by layer. */
static struct ir_graph *without_plan(struct ir_arena *arena, struct ir_graph *graph)
{
    ir_arena_defer(arena, release_graph, graph);
    ir_sections_drop(graph, IR_STAGE_MAPPING, IR_STAGE_RESULTS);
    return graph;
}

static struct ir_graph *segment_graph(
    struct ir_arena *arena, const struct ir_graph *graph, const struct ir_part *part)
{
    struct ir_graph *segment = without_plan(arena, ir_part_extract(graph, part));

    IR_EACH (input, segment->inputs)
        (*input)->integer_port = (*input)->quant != NULL;
    IR_EACH (output, segment->outputs)
        (*output)->integer_port = (*output)->quant != NULL;
    return segment;
}

static void collapse(struct ir_graph *graph, const struct ir_part *part, const char *name)
{
    struct ir_node *node = ir_node_new(graph, NULL, "irpipe", name, name);

    IR_EACH (member, part->nodes)
        ir_node_remove(*member);
    for (int i = 0; i < part->inputs.count; i++)
        ir_node_set_input(node, i, part->inputs.items[i]);
    for (int i = 0; i < part->outputs.count; i++)
        ir_node_set_output(node, i, part->outputs.items[i]);
}

ir_c_graph_list ir_c_collapse_segments(struct ir_c_model *model)
{
    struct ir_arena *arena = model->arena;
    struct ir_graph *graph = without_plan(arena, ir_graph_clone(model->graph));
    ir_part_list parts = ir_graph_segments(arena, graph);
    ir_c_graph_list segments = {0};

    model->first_offloaded = graph->node_limit;
    for (int i = 0; i < parts.count; i++) {
        const struct ir_part *part = &parts.items[i];

        if (part->place != IR_ACCELERATOR || part->outputs.count == 0) {
            IR_EACH (node, part->nodes)
                ir_node_move(*node, NULL);
            continue;
        }
        IR_PUSH(arena, model->segments, ir_format(arena, "%s_segment%d", model->name, i));
        IR_PUSH(arena, segments, segment_graph(arena, graph, part));
        collapse(graph, part, model->segments.items[model->segments.count - 1]);
    }
    if (segments.count > 0)
        model->graph = graph;
    return segments;
}

bool ir_c_is_offloaded(const struct ir_c_model *model, const struct ir_node *node)
{
    return model->segments.count > 0 && node->id >= model->first_offloaded;
}
