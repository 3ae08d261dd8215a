/* Which axis of a tensor is which, as far as the convolutions and pools around it tell. */
#include "formats/handover/bundle.h"
#include "libcommon/ops/op.h"
#include "libcommon/ops/window.h"

static const char *const channels_first[IR_MAX_RANK + 1] = {[3] = "NCW", "NCHW", "NCDHW"};

static bool keeps_axes(const struct ir_node *node)
{
    return ir_has_trait(node,
               IR_ELEMENTWISE | IR_REDUCES | IR_JOINS | IR_CUTS | IR_PADS | IR_RESIZES
                   | IR_SOFTMAX_LIKE | IR_NORMALIZES | IR_SHUFFLES)
        || ir_is_among(node, "Identity Cast");
}

/* Gives whichever of the two lacks a layout that of the other. */
static void share(struct ir_arena *arena, const char **layouts, const struct ir_value *input,
    const struct ir_value *output, const int64_t *order)
{
    if (input == NULL || output == NULL || ir_is_constant(input)
        || input->shape.rank != output->shape.rank
        || (layouts[input->id] == NULL) == (layouts[output->id] == NULL))
        return;

    bool forwards = layouts[output->id] == NULL;
    char *letters = IR_NEW(arena, char, IR_MAX_RANK + 1);

    for (int i = 0; i < input->shape.rank; i++) {
        int64_t source = order != NULL ? order[i] : i;

        if (forwards)
            letters[i] = layouts[input->id][source];
        else
            letters[source] = layouts[output->id][i];
    }
    layouts[forwards ? output->id : input->id] = letters;
}

static void spread(struct ir_arena *arena, const char **layouts, const struct ir_node *node)
{
    int count = 0;
    const int64_t *order = ir_attr_ints(node, "perm", &count);

    if (ir_is(node, "Transpose") && count == ir_input_shape(node, 0)->rank)
        share(arena, layouts, ir_input(node, 0), ir_output(node, 0), order);
    if (!keeps_axes(node))
        return;
    for (int i = 0; i < node->input_count; i++)
        share(arena, layouts, node->inputs[i], ir_output(node, 0), NULL);
    for (int i = 1; i < node->output_count; i++)
        share(arena, layouts, ir_input(node, 0), node->outputs[i], NULL);
}

const char **ir_find_layouts(struct ir_arena *arena, const struct ir_graph *graph)
{
    const char **layouts = IR_NEW(arena, const char *, graph->value_limit);
    struct ir_window window;

    IR_EACH_NODE (node, graph)
        if (ir_window_of(node, &window) && ir_output(node, 0) != NULL)
            layouts[node->inputs[0]->id] = layouts[node->outputs[0]->id] =
                channels_first[window.axes + 2];
    IR_EACH_NODE (node, graph)
        spread(arena, layouts, node);
    IR_EACH_NODE_BACKWARDS (node, graph)
        spread(arena, layouts, node);
    return layouts;
}
