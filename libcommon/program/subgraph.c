/* Lowering a graph inside a layer. Its tensors are planned as an arena's are, in scratch. */
#include "libcommon/memory/buffers.h"
#include "libcommon/program/lowering.h"

struct nested {
    struct ir_lowering *outer, inner;
    struct ir_graph *graph;
    struct ir_operand *ports; /* by value id */
    struct ir_memory_plan plan;
    int64_t base;
};

bool ir_emit_transfer(struct ir_lowering *l, const struct ir_value *like, struct ir_operand input,
    struct ir_operand output)
{
    struct ir_strided view = ir_dense_view(&like->shape);

    return output.storage == IR_NOWHERE
        || (input.storage == output.storage && input.at == output.at
            && input.offset == output.offset && ir_same_format(input.format, output.format))
        || ir_emit_copy(l, like->graph, &view, input, output);
}

/* Where the graph has the value: the operand itself, unless it is stored differently there. */
static struct ir_operand bind_port(
    struct nested *n, struct ir_value *port, struct ir_operand operand)
{
    port->integer_port = port->quant != NULL;
    if (operand.storage == IR_NOWHERE || operand.storage == IR_IN_ARRAY
        || !ir_same_format(operand.format, ir_format_of(port)))
        operand = ir_borrow_like(n->outer, &port->shape, ir_format_of(port));
    return n->ports[port->id] = operand;
}

static bool bind_ports(
    struct nested *n, const struct ir_operand *inputs, const struct ir_operand *outputs)
{
    for (int i = 0; i < n->graph->inputs.count; i++) {
        struct ir_value *input = n->graph->inputs.items[i];

        if (ir_is_needed(input)
            && !(ir_check_value(n->outer, input)
                && ir_emit_transfer(n->outer, input, inputs[i], bind_port(n, input, inputs[i]))))
            return false;
        input->integer_port = input->quant != NULL;
    }
    for (int i = 0; i < n->graph->outputs.count; i++) {
        struct ir_value *output = n->graph->outputs.items[i];

        if (!ir_is_constant(output) && n->ports[output->id].storage == IR_NOWHERE)
            bind_port(n, output, outputs[i]);
    }
    return true;
}

static void place_values(struct nested *n, const ir_value_list *values)
{
    IR_EACH (value, *values) {
        struct ir_location location = n->plan.of_value[(*value)->id];
        struct ir_operand place = location.port != NULL
            ? n->ports[location.port->id]
            : (struct ir_operand){IR_IN_SCRATCH, n->base};

        *(place.storage == IR_IN_SCRATCH ? &place.at : &place.offset) += IR_MAX(location.offset, 0);
        place.format = ir_format_of(*value);
        ir_place(&n->inner, *value, place);
    }
}

/* A layer that was not measured borrows above all the planned tensors. */
static bool lower_step(struct nested *n, int index)
{
    const struct ir_layer *layer = &n->plan.layers.items[index];
    const struct ir_layer_memory *memory = &n->plan.of_layer[index];
    int calls = n->inner.program->calls.count;

    place_values(n, &layer->outputs);
    n->inner.scratch_top =
        n->base + (layer->scratch_bytes > 0 ? memory->scratch_offset : n->plan.arena_bytes);
    if (!ir_lower_layer(&n->inner, layer)) {
        if (n->inner.nesting > 0)
            return ir_refuse(n->outer, "%s", n->inner.obstacle);
        return ir_refuse(n->outer, "inside it, %s \"%s\": %s", layer->head->op_type,
            ir_user_name(layer->head), n->inner.obstacle);
    }
    if (memory->elided)
        n->inner.program->calls.count = calls;
    return true;
}

bool ir_lower_graph(struct ir_lowering *l, const struct ir_inner_graph *inner,
    const struct ir_operand *inputs, const struct ir_operand *outputs)
{
    struct ir_graph *graph = inner->graph;
    struct nested n = {l,
        {l->arena, l->program, .measuring = l->measuring, .nesting = inner->nesting}, graph,
        IR_NEW(l->arena, struct ir_operand, graph->value_limit)};
    int64_t top = l->scratch_top;
    bool ok = true;

    IR_EACH_NODE (node, graph) {
        node->place = IR_UNPLACED;
        node->segment = IR_UNKNOWN;
    }
    if (!bind_ports(&n, inputs, outputs))
        return false;
    n.plan = ir_memory_plan_new(l->arena, graph, inner->layers);
    n.base = ir_borrow(l, n.plan.arena_bytes).at;
    place_values(&n, &graph->inputs);
    for (int i = 0; ok && i < inner->layers.count; i++)
        ok = lower_step(&n, i);
    for (int i = 0; ok && i < graph->outputs.count; i++) {
        const struct ir_value *output = graph->outputs.items[i];

        ok = ir_check_value(l, output)
            && ir_emit_transfer(l, output, ir_operand_of(&n.inner, output), outputs[i]);
    }
    l->scratch_top = top;
    return ok;
}

static void release_graph(void *graph)
{
    ir_graph_free(graph);
}

struct ir_graph *ir_own_graph(
    struct ir_lowering *l, struct ir_graph *graph, const struct ir_node *by)
{
    ir_arena_defer(l->arena, release_graph, graph);
    graph->arithmetic = by->graph->arithmetic;
    return graph;
}
