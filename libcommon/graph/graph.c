/* Making graphs, values and nodes, and wiring them. */
#include "libcommon/graph/graph.h"

#include <string.h>

static struct ir_graph *graph_in(struct ir_arena *arena, ir_op_finder *find_op)
{
    struct ir_graph *graph = IR_NEW(arena, struct ir_graph, 1);

    graph->name = "";
    graph->arena = arena;
    graph->find_op = find_op;
    graph->sections = ir_doc_new(arena, IR_DOC_MAP);
    return graph;
}

struct ir_graph *ir_graph_of_operators(ir_op_finder *find_op)
{
    struct ir_arena first = {0};
    struct ir_arena *arena = IR_NEW(&first, struct ir_arena, 1);

    *arena = first;
    struct ir_graph *graph = graph_in(arena, find_op);
    graph->owns_arena = true;
    return graph;
}

struct ir_graph *ir_subgraph_new(struct ir_graph *parent)
{
    return graph_in(parent->arena, parent->find_op);
}

void ir_graph_free(struct ir_graph *graph)
{
    if (graph != NULL && graph->owns_arena)
        ir_arena_clear(graph->arena);
}

static const char *claim_name(struct ir_graph *graph, struct ir_names *names, const char *wanted,
    const char *stem, void *owner)
{
    bool given = wanted != NULL && wanted[0] != '\0';
    const char *name = given ? ir_string(graph->arena, wanted) : NULL;

    while (name == NULL || ir_names_get(names, name) != NULL)
        name = ir_format(graph->arena, "%s_%d", given ? wanted : stem, ++graph->next_suffix);
    ir_names_put(graph->arena, names, name, owner);
    return name;
}

struct ir_value *ir_value_new(struct ir_graph *graph, const char *name)
{
    struct ir_value *value = IR_NEW(graph->arena, struct ir_value, 1);

    value->name = claim_name(graph, &graph->values_by_name, name, "t", value);
    value->id = graph->value_limit++;
    value->shape.rank = IR_UNKNOWN;
    value->graph = graph;
    return value;
}

struct ir_value *ir_constant_new(
    struct ir_graph *graph, const char *name, const struct ir_tensor *tensor)
{
    struct ir_value *value = ir_value_new(graph, name);

    value->tensor = *tensor;
    if (value->data == NULL && ir_tensor_elements(tensor) == 0)
        value->data = ir_arena_alloc(graph->arena, 1, IR_ALIGNMENT);
    return value;
}

void ir_value_rename(struct ir_value *value, const char *name)
{
    struct ir_graph *graph = value->graph;
    struct ir_value *holder = ir_value_named(graph, name);

    if (holder != NULL && !ir_is_needed(holder) && holder->producer == NULL && !holder->is_input) {
        ir_value_swap_names(value, holder);
        return;
    }
    ir_names_put(graph->arena, &graph->values_by_name, value->name, NULL);
    value->name = claim_name(graph, &graph->values_by_name, name, "t", value);
}

void ir_value_swap_names(struct ir_value *a, struct ir_value *b)
{
    const char *name = a->name;

    a->name = b->name;
    b->name = name;
    ir_names_put(a->graph->arena, &a->graph->values_by_name, a->name, a);
    ir_names_put(b->graph->arena, &b->graph->values_by_name, b->name, b);
}

struct ir_value *ir_value_named(const struct ir_graph *graph, const char *name)
{
    return ir_names_get(&graph->values_by_name, name);
}

void ir_graph_add_input(struct ir_graph *graph, struct ir_value *value)
{
    value->is_input = true;
    IR_PUSH(graph->arena, graph->inputs, value);
}

void ir_graph_add_output(struct ir_graph *graph, struct ir_value *value)
{
    value->is_output = true;
    IR_PUSH(graph->arena, graph->outputs, value);
}

void ir_graph_remove_input(struct ir_graph *graph, struct ir_value *value)
{
    int kept = 0;

    IR_EACH (input, graph->inputs)
        if (*input != value)
            graph->inputs.items[kept++] = *input;
    graph->inputs.count = kept;
    value->is_input = false;
}

void ir_graph_clear_outputs(struct ir_graph *graph)
{
    IR_EACH (output, graph->outputs)
        (*output)->is_output = false;
    graph->outputs = (ir_value_list){0};
}

static void link_node(struct ir_node *node, struct ir_node *before)
{
    struct ir_graph *graph = node->graph;

    if (before != NULL && before->removed)
        before = ir_node_after(before);
    node->next = before;
    node->previous = before != NULL ? before->previous : graph->last;
    *(node->previous != NULL ? &node->previous->next : &graph->first) = node;
    *(before != NULL ? &before->previous : &graph->last) = node;
}

static void unlink_node(struct ir_node *node)
{
    *(node->previous != NULL ? &node->previous->next : &node->graph->first) = node->next;
    *(node->next != NULL ? &node->next->previous : &node->graph->last) = node->previous;
}

struct ir_node *ir_node_new(struct ir_graph *graph, struct ir_node *before, const char *domain,
    const char *op_type, const char *name)
{
    struct ir_node *node = IR_NEW(graph->arena, struct ir_node, 1);

    node->graph = graph;
    node->name = claim_name(graph, &graph->nodes_by_name, name, op_type, node);
    node->id = graph->node_limit++;
    node->segment = IR_UNKNOWN;
    ir_node_set_op(node, domain, op_type);
    link_node(node, before);
    graph->node_count++;
    return node;
}

void ir_node_rename(struct ir_node *node, const char *name)
{
    struct ir_graph *graph = node->graph;

    ir_names_put(graph->arena, &graph->nodes_by_name, node->name, NULL);
    node->name = claim_name(graph, &graph->nodes_by_name, name, node->op_type, node);
}

struct ir_node *ir_node_named(const struct ir_graph *graph, const char *name)
{
    return ir_names_get(&graph->nodes_by_name, name);
}

void ir_node_set_op(struct ir_node *node, const char *domain, const char *op_type)
{
    struct ir_arena *arena = node->graph->arena;

    node->domain = domain != NULL && domain[0] != '\0' ? ir_string(arena, domain) : "";
    node->op = node->graph->find_op(node->domain, op_type);
    node->op_type = ir_string(arena, op_type);
}

static void attach_input(struct ir_node *node, int index)
{
    struct ir_value *value = node->inputs[index];
    struct ir_use *use = &node->input_uses[index];

    if (value == NULL)
        return;
    *use = (struct ir_use){node, index, NULL, value->uses};
    if (value->uses != NULL)
        value->uses->previous = use;
    value->uses = use;
    value->use_count++;
}

static void detach_input(struct ir_node *node, int index)
{
    struct ir_value *value = node->inputs[index];
    struct ir_use *use = &node->input_uses[index];

    if (value == NULL)
        return;
    *(use->previous != NULL ? &use->previous->next : &value->uses) = use->next;
    if (use->next != NULL)
        use->next->previous = use->previous;
    value->use_count--;
}

/* Port arrays hold a power of two, so their room follows from their count. */
static int room_for(int count)
{
    int room = count > 0 ? 2 : 0;

    while (room < count)
        room *= 2;
    return room;
}

static struct ir_value **grown_ports(
    struct ir_arena *arena, struct ir_value **ports, int count, int wanted)
{
    struct ir_value **grown = IR_NEW(arena, struct ir_value *, room_for(wanted));

    return count > 0 ? memcpy(grown, ports, (size_t)count * sizeof *ports) : grown;
}

void ir_node_set_input(struct ir_node *node, int index, struct ir_value *value)
{
    struct ir_arena *arena = node->graph->arena;

    if (index >= room_for(node->input_count)) {
        for (int i = 0; i < node->input_count; i++)
            detach_input(node, i);
        node->inputs = grown_ports(arena, node->inputs, node->input_count, index + 1);
        node->input_uses = IR_NEW(arena, struct ir_use, room_for(index + 1));
        for (int i = 0; i < node->input_count; i++)
            attach_input(node, i);
    }
    while (node->input_count <= index)
        node->inputs[node->input_count++] = NULL;
    detach_input(node, index);
    node->inputs[index] = value;
    attach_input(node, index);
}

void ir_node_set_output(struct ir_node *node, int index, struct ir_value *value)
{
    if (index >= room_for(node->output_count))
        node->outputs =
            grown_ports(node->graph->arena, node->outputs, node->output_count, index + 1);
    while (node->output_count <= index)
        node->outputs[node->output_count++] = NULL;
    struct ir_value *old = node->outputs[index];
    if (old != NULL && old->producer == node && old->output_index == index)
        old->producer = NULL;
    if (value != NULL && value->producer != NULL)
        value->producer->outputs[value->output_index] = NULL;
    node->outputs[index] = value;
    if (value != NULL) {
        value->producer = node;
        value->output_index = index;
    }
}

void ir_node_truncate_inputs(struct ir_node *node, int count)
{
    while (node->input_count > count)
        detach_input(node, --node->input_count);
}

void ir_node_move(struct ir_node *node, struct ir_node *before)
{
    if (node != before) {
        unlink_node(node);
        link_node(node, before);
    }
}

void ir_node_remove(struct ir_node *node)
{
    if (node->removed)
        return;
    for (int i = 0; i < node->input_count; i++)
        detach_input(node, i);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            node->outputs[i]->producer = NULL;
    unlink_node(node);
    ir_names_put(node->graph->arena, &node->graph->nodes_by_name, node->name, NULL);
    node->graph->node_count--;
    node->removed = true;
}

void ir_node_add_origin(struct ir_node *node, const char *name, const char *op)
{
    /* Looking back only so far keeps a long chain of folds linear. */
    enum { RECENT = 256 };
    struct ir_arena *arena = node->graph->arena;

    for (int i = IR_MAX(0, node->origins.count - RECENT); i < node->origins.count; i++)
        if (strcmp(node->origins.items[i].name, name) == 0
            && strcmp(node->origins.items[i].op, op) == 0)
            return;
    IR_PUSH(arena, node->origins, (struct ir_origin){ir_string(arena, name), ir_string(arena, op)});
}

void ir_node_merge_origins(struct ir_node *node, const struct ir_node *from)
{
    if (from == NULL || from == node)
        return;
    IR_EACH (origin, from->origins)
        ir_node_add_origin(node, origin->name, origin->op);
}
