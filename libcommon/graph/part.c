/* Segments and their boundaries. */
#include "libcommon/graph/part.h"

static bool is_read_outside(const struct ir_value *value, const struct ir_names *members)
{
    IR_EACH_USE (use, value)
        if (ir_names_get(members, use->node->name) == NULL)
            return true;
    return value->is_output;
}

void ir_part_find_boundary(struct ir_arena *arena, struct ir_part *part)
{
    /* Sets by name, not tables by id, so that many small parts do not each cost a whole graph. */
    struct ir_arena scratch = {0};
    struct ir_names members = {0}, listed = {0};

    part->inputs = part->outputs = (ir_value_list){0};
    IR_EACH (node, part->nodes)
        ir_names_put(&scratch, &members, (*node)->name, *node);
    IR_EACH (member, part->nodes) {
        const struct ir_node *node = *member;

        for (int i = 0; i < node->input_count; i++) {
            struct ir_value *input = node->inputs[i];
            if (input == NULL || ir_is_constant(input) || ir_names_get(&listed, input->name) != NULL
                || (input->producer != NULL
                    && ir_names_get(&members, input->producer->name) != NULL))
                continue;
            ir_names_put(&scratch, &listed, input->name, input);
            IR_PUSH(arena, part->inputs, input);
        }
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL && is_read_outside(node->outputs[i], &members))
                IR_PUSH(arena, part->outputs, node->outputs[i]);
    }
    ir_arena_clear(&scratch);
}

ir_part_list ir_graph_segments(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_part_list segments = {0};

    IR_PUSH(arena, segments, (struct ir_part){0});
    IR_EACH_NODE (node, graph) {
        while (segments.count <= node->segment)
            IR_PUSH(arena, segments, (struct ir_part){.place = IR_HOST});
        struct ir_part *segment = &segments.items[IR_MAX(node->segment, 0)];
        segment->place = node->place;
        IR_PUSH(arena, segment->nodes, node);
    }
    IR_EACH (segment, segments)
        ir_part_find_boundary(arena, segment);
    return segments;
}

static void list_once(
    struct ir_arena *arena, ir_value_list *values, bool *seen, struct ir_value *value)
{
    if (value != NULL && !seen[value->id]) {
        seen[value->id] = true;
        IR_PUSH(arena, *values, value);
    }
}

ir_value_list ir_graph_values(struct ir_arena *arena, const struct ir_graph *graph)
{
    bool *seen = IR_NEW(arena, bool, graph->value_limit);
    ir_value_list values = {0};

    IR_EACH (input, graph->inputs)
        list_once(arena, &values, seen, *input);
    IR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count; i++)
            list_once(arena, &values, seen, node->inputs[i]);
        for (int i = 0; i < node->output_count; i++)
            list_once(arena, &values, seen, node->outputs[i]);
    }
    IR_EACH (output, graph->outputs)
        list_once(arena, &values, seen, *output);
    return values;
}
