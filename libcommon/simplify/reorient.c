#include "libcommon/simplify/reorient.h"

/* The one axis that a node works along, if it does the same along any other. Otherwise -1. */
static int64_t single_axis(const struct ir_node *node)
{
    bool is_free =
        ir_has_trait(node, IR_JOINS | IR_SOFTMAX_LIKE) || ir_is_among(node, "Split ArgMax ArgMin");

    return is_free ? ir_get_axis(node) : -1;
}

/* The axes that a reduction or a Slice names, or -1. */
static int listed_axes(const struct ir_node *node, int64_t *axes)
{
    if (ir_has_trait(node, IR_REDUCES))
        return ir_axes_of(node, 1, 0, axes);
    if (!ir_is(node, "Slice"))
        return -1;

    int count = ir_constant_ints(ir_input(node, 1), axes, IR_MAX_RANK);

    return count < 0 ? -1 : ir_axes_of(node, 3, count, axes);
}

int ir_oriented_inputs(const struct ir_node *node)
{
    return ir_has_trait(node, IR_BROADCASTS | IR_JOINS) ? node->input_count : 1;
}

static bool is_orientable(const struct ir_value *value)
{
    return value != NULL && ir_shape_is_static(&value->shape) && value->type != IR_SEQUENCE
        && (!ir_has_channel_grid(value) || ir_is_constant(value));
}

bool ir_can_reorient(const struct ir_node *node, int rank)
{
    int64_t numbers[2 * IR_MAX_RANK];

    if (node->op == NULL || node->place == IR_HOST || ir_has_trait(node, IR_RANDOM)
        || node->input_count == 0 || node->output_count == 0)
        return false;
    for (int i = 0; i < ir_oriented_inputs(node); i++)
        if (!is_orientable(node->inputs[i]))
            return false;
    for (int i = 0; i < node->output_count; i++)
        if (!is_orientable(node->outputs[i]))
            return false;
    if (ir_has_trait(node, IR_BROADCASTS))
        return node->outputs[0]->shape.rank == rank;
    if (node->inputs[0]->shape.rank != rank)
        return false;
    if (ir_has_trait(node, IR_UNARY))
        return node->output_count == 1;
    if (ir_is(node, "Pad"))
        return ir_pad_amounts(node, numbers);
    if (ir_is(node, "Tile"))
        return ir_constant_ints(node->inputs[1], numbers, rank) == rank;
    return single_axis(node) >= 0 || listed_axes(node, numbers) > 0;
}

struct ir_reordering ir_layout_after(const struct ir_node *node, const struct ir_reordering *layout)
{
    if (node->outputs[0]->shape.rank == layout->rank)
        return *layout;

    int64_t axes[IR_MAX_RANK] = {single_axis(node)}, renumbered[IR_MAX_RANK];
    int count = axes[0] >= 0 ? 1 : listed_axes(node, axes), kept = 0;
    bool is_dropped[IR_MAX_RANK] = {0};
    struct ir_reordering after = {0};

    for (int i = 0; i < count; i++)
        is_dropped[axes[i]] = true;
    for (int axis = 0; axis < layout->rank; axis++)
        renumbered[axis] = is_dropped[axis] ? -1 : kept++;
    for (int i = 0; i < layout->rank; i++) {
        int64_t axis = renumbered[layout->order[i]];

        if (axis >= 0) {
            after.place[axis] = after.rank;
            after.order[after.rank++] = axis;
        }
    }
    return after;
}

/* For parameters that hold a number for each axis, `groups` times over. */
static struct ir_value *reordered(
    struct ir_builder *b, const int64_t *numbers, int groups, const struct ir_reordering *layout)
{
    int64_t moved[2 * IR_MAX_RANK];

    for (int i = 0; i < groups * layout->rank; i++)
        moved[i] = numbers[i - i % layout->rank + layout->order[i % layout->rank]];
    return ir_build_ints(b, groups * layout->rank, moved);
}

void ir_reorient(struct ir_builder *b, struct ir_node *node, const struct ir_reordering *layout)
{
    int64_t numbers[2 * IR_MAX_RANK], axis = single_axis(node);
    int count = listed_axes(node, numbers);

    if (axis >= 0) {
        ir_attr_set(node, IR_INT("axis", layout->place[axis]));
    } else if (count > 0) {
        for (int i = 0; i < count; i++)
            numbers[i] = layout->place[numbers[i]];

        struct ir_value *axes = ir_build_ints(b, count, numbers);

        /* A Slice's axes have the type of its bounds. */
        if (ir_is(node, "Slice"))
            ir_node_set_input(node, 3, ir_build_cast(b, axes, node->inputs[1]->type));
        else
            ir_node_set_input(node, 1, axes);
    } else if (ir_is(node, "Pad") && ir_pad_amounts(node, numbers)) {
        ir_node_set_input(node, 1, reordered(b, numbers, 2, layout));
        ir_node_truncate_inputs(node, IR_MIN(node->input_count, 3));
    } else if (ir_is(node, "Tile")) {
        ir_constant_ints(node->inputs[1], numbers, layout->rank);
        ir_node_set_input(node, 1, reordered(b, numbers, 1, layout));
    }
}
