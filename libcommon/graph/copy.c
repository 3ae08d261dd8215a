/* Copying nodes from one graph into another: clones, extracts and inlining. */
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/graph/state.h"

struct copier {
    struct ir_graph *to;
    struct ir_node *before;
    bool same_ids;
    struct ir_names copies; /* by the original's name */
    struct ir_arena scratch;
};

static void fill_clone(struct ir_graph *clone, const struct ir_graph *graph);

static struct ir_value *copy_value(struct copier *copier, const struct ir_value *value)
{
    if (value == NULL)
        return NULL;
    struct ir_value *copy = ir_names_get(&copier->copies, value->name);
    if (copy != NULL)
        return copy;
    copy = ir_value_new(copier->to, value->name);
    copy->id = copier->same_ids ? value->id : copy->id;
    copy->tensor = value->tensor;
    copy->element_type = value->element_type;
    copy->quant = value->quant;
    copy->codes = value->codes;
    copy->integer_port = value->integer_port;
    copy->extra = ir_doc_copy(copier->to->arena, value->extra);
    ir_names_put(&copier->scratch, &copier->copies, value->name, copy);
    return copy;
}

static void copy_node(struct copier *copier, const struct ir_node *node)
{
    struct ir_node *copy =
        ir_node_new(copier->to, copier->before, node->domain, node->op_type, node->name);

    copy->id = copier->same_ids ? node->id : copy->id;
    copy->op = node->op;
    copy->capture_count = node->capture_count;
    copy->made_by = node->made_by;
    copy->place = node->place;
    copy->segment = node->segment;
    copy->reason = node->reason;
    copy->extra = ir_doc_copy(copier->to->arena, node->extra);
    ir_node_merge_origins(copy, node);
    ir_attr_copy_all(copy, node);
    IR_EACH (attribute, copy->attributes) {
        if (attribute->kind == IR_ATTR_GRAPH) {
            const struct ir_graph *body = attribute->graph;
            attribute->graph = ir_subgraph_new(copier->to);
            fill_clone(attribute->graph, body);
        }
    }
    for (int i = 0; i < node->input_count; i++)
        ir_node_set_input(copy, i, copy_value(copier, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++)
        ir_node_set_output(copy, i, copy_value(copier, node->outputs[i]));
}

static void copy_part(
    struct copier *copier, const struct ir_graph *graph, const struct ir_part *part)
{
    struct ir_graph *to = copier->to;

    to->name = graph->name;
    to->arithmetic = graph->arithmetic;
    IR_EACH (input, part->inputs)
        ir_graph_add_input(to, copy_value(copier, *input));
    IR_EACH (node, part->nodes)
        copy_node(copier, *node);
    IR_EACH (output, part->outputs)
        ir_graph_add_output(to, copy_value(copier, *output));
    ir_arena_clear(&copier->scratch);
}

static void fill_clone(struct ir_graph *clone, const struct ir_graph *graph)
{
    struct copier copier = {.to = clone, .same_ids = true};
    struct ir_part whole = {.inputs = graph->inputs, .outputs = graph->outputs};

    IR_EACH_NODE (node, graph)
        IR_PUSH(&copier.scratch, whole.nodes, node);
    copy_part(&copier, graph, &whole);
    clone->sections = ir_doc_copy(clone->arena, graph->sections);
    clone->node_limit = graph->node_limit;
    clone->value_limit = graph->value_limit;
    clone->next_suffix = graph->next_suffix;
}

struct ir_graph *ir_graph_clone(const struct ir_graph *graph)
{
    struct ir_graph *clone = ir_graph_of_operators(graph->find_op);

    fill_clone(clone, graph);
    return clone;
}

struct ir_graph *ir_part_extract(const struct ir_graph *graph, const struct ir_part *part)
{
    struct copier copier = {.to = ir_graph_of_operators(graph->find_op)};

    /* What later stages found describes the whole graph. */
    for (enum ir_stage stage = IR_STAGE_SOURCE; stage <= IR_STAGE_TARGET; stage++)
        if (ir_section(graph, stage) != NULL)
            ir_doc_put(copier.to->sections, ir_stage_keys[stage],
                ir_doc_copy(copier.to->arena, ir_section(graph, stage)));
    /* Whoever runs the parts carries the state between them. */
    ir_states_forget(copier.to);
    copy_part(&copier, graph, part);
    return copier.to;
}

void ir_graph_inline(struct ir_graph *graph, struct ir_node *before, const struct ir_graph *body,
    struct ir_value *const *inputs, struct ir_value **outputs)
{
    struct copier copier = {.to = graph, .before = before};

    for (int i = 0; i < body->inputs.count; i++)
        ir_names_put(&copier.scratch, &copier.copies, body->inputs.items[i]->name, inputs[i]);
    IR_EACH_NODE (node, body)
        copy_node(&copier, node);
    for (int i = 0; i < body->outputs.count; i++)
        outputs[i] = copy_value(&copier, body->outputs.items[i]);
    ir_arena_clear(&copier.scratch);
}
