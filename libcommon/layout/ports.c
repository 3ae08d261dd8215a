/* Which inputs and outputs are images: those whose axes an operator on images shares. */
#include "libcommon/graph/state.h"
#include "libcommon/layout/pass.h"
#include "libcommon/ops/parameters.h"

/* Whether the node's tensors of four axes all have them in one order. */
static bool keeps_axes(const struct ir_node *node)
{
    return ir_works_on_images(node) || ir_is(node, "Identity")
        || ir_has_trait(node,
            IR_ELEMENTWISE | IR_JOINS | IR_CUTS | IR_PADS | IR_REPEATS | IR_REDUCES | IR_ALONG_ROWS
                | IR_RANKS | IR_CONVERTS_CODES);
}

struct images {
    struct ir_arena *arena;
    bool *is_image, *is_visited; /* by the ids of values, and of nodes */
    ir_value_list found;
};

static void visit(struct images *images, const struct ir_node *node)
{
    if (node == NULL || images->is_visited[node->id] || !keeps_axes(node))
        return;
    images->is_visited[node->id] = true;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        bool is_input = i < node->input_count;
        struct ir_value *value = is_input ? node->inputs[i] : node->outputs[i - node->input_count];

        if (!ir_is_variable(value) || value->shape.rank != IR_LAYOUT_RANK
            || images->is_image[value->id] || (is_input && i > 0 && ir_works_on_images(node)))
            continue;
        images->is_image[value->id] = true;
        IR_PUSH(images->arena, images->found, value);
    }
}

ir_string_list ir_image_ports(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct images images = {
        arena, IR_NEW(arena, bool, graph->value_limit), IR_NEW(arena, bool, graph->node_limit)};
    ir_string_list names = {0};

    IR_EACH_NODE (node, graph)
        if (ir_works_on_images(node))
            visit(&images, node);
    for (int i = 0; i < images.found.count; i++) {
        visit(&images, images.found.items[i]->producer);
        IR_EACH_USE (use, images.found.items[i])
            visit(&images, use->node);
    }
    IR_EACH (port, graph->inputs)
        if (images.is_image[(*port)->id] && !ir_is_state_input(*port))
            IR_PUSH(arena, names, (*port)->name);
    IR_EACH (port, graph->outputs)
        if (images.is_image[(*port)->id] && !(*port)->is_input && !ir_is_state_output(*port))
            IR_PUSH(arena, names, (*port)->name);
    return names;
}
