/* Sequences whose items are known become plain tensors. */
#include "libcommon/simplify/steps.h"

/* Each insertion copies the list, so a bound keeps a long chain of them cheap. */
enum { MAX_ITEMS = 1024 };

static bool reads_listed_items(const struct ir_node *node)
{
    const struct ir_node *list = ir_input_producer(node, 0);

    return (ir_is(list, "SequenceConstruct") || ir_is(list, "SequenceEmpty"))
        && list->input_count <= MAX_ITEMS;
}

/* -1 unless it is absent or a constant, and at most `last`. */
static int position_of(const struct ir_node *node, int index, int last)
{
    int count = ir_input_producer(node, 0)->input_count;
    int64_t position = last;

    if (ir_input(node, index) != NULL && ir_constant_ints(ir_input(node, index), &position, 1) != 1)
        return -1;
    position += position < 0 ? count : 0;
    return position >= 0 && position <= last ? (int)position : -1;
}

static bool take_item(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *list = ir_input_producer(node, 0);
    int position = position_of(node, 1, list->input_count - 1);

    return position >= 0 && ir_stand_in(b, list->inputs[position]);
}

static bool count_items(struct ir_builder *b, struct ir_node *node)
{
    return ir_build_replace(b, ir_build_scalar(b, IR_I64, ir_input_producer(node, 0)->input_count));
}

static bool edit_list(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *list = ir_input_producer(node, 0);
    bool inserts = ir_is(node, "SequenceInsert");
    int position = position_of(node, inserts ? 2 : 1, list->input_count - !inserts), count = 0;
    struct ir_value *items[MAX_ITEMS + 1];

    for (int i = 0; i <= list->input_count; i++) {
        if (inserts && i == position)
            items[count++] = node->inputs[1];
        if (i < list->input_count && (inserts || i != position))
            items[count++] = list->inputs[i];
    }
    return position >= 0 && count > 0
        && ir_build_replace(
            b, IR_BUILD(b, "SequenceConstruct", .input_count = count, .inputs = items));
}

static bool concatenate_items(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *list = ir_input_producer(node, 0);
    int64_t axis = ir_get_int(node, "axis");
    struct ir_value *items[MAX_ITEMS];

    for (int i = 0; i < list->input_count; i++)
        items[i] = ir_get_flag(node, "new_axis")
            ? IR_OP(b, "Unsqueeze", list->inputs[i], IR_BUILD_INTS(b, axis))
            : list->inputs[i];
    return list->input_count > 0
        && ir_build_replace(b,
            IR_BUILD(b, "Concat", .input_count = list->input_count, .inputs = items,
                IR_WITH(IR_INT("axis", axis))));
}

/* How many pieces there are, or -1. */
static int piece_sizes(const struct ir_node *node, int64_t length, int64_t *sizes)
{
    const struct ir_value *split = ir_input(node, 1);
    int64_t each = 1;

    if (split != NULL && split->shape.rank != 0)
        return ir_constant_ints(split, sizes, MAX_ITEMS);
    if (split != NULL && ir_constant_ints(split, &each, 1) != 1)
        return -1;
    if (length < 1 || each < 1 || (length - 1) / each >= MAX_ITEMS)
        return -1;

    int count = (int)((length - 1) / each) + 1;

    for (int i = 0; i < count; i++)
        sizes[i] = IR_MIN(each, length - i * each);
    return count;
}

static bool split_into_items(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t axis = ir_get_int(node, "axis"), sizes[MAX_ITEMS];

    axis += axis < 0 ? shape->rank : 0;
    if (axis < 0 || axis >= shape->rank)
        return false;

    int count = piece_sizes(node, shape->dims[axis], sizes);

    if (count < 1)
        return false;

    bool squeezes = ir_input(node, 1) == NULL && !ir_get_flag(node, "keepdims");
    struct ir_value *items[MAX_ITEMS];
    struct ir_value *first =
        IR_BUILD(b, "Split", IR_IN(node->inputs[0], ir_build_ints(b, count, sizes)),
            IR_WITH(IR_INT("axis", axis)), .output_count = count);

    if (first == NULL)
        return false;
    for (int i = 0; i < count; i++) {
        items[i] = first->producer->outputs[i];
        if (squeezes)
            items[i] = IR_OP(b, "Squeeze", items[i], IR_BUILD_INTS(b, axis));
    }
    return ir_build_replace(
        b, IR_BUILD(b, "SequenceConstruct", .input_count = count, .inputs = items));
}

const struct ir_rule ir_sequence_rules[] = {
    {"sequence-at", "an item of a known list is that tensor", "SequenceAt", true,
        reads_listed_items, take_item},
    {"sequence-length", "the length of a known list is a constant", "SequenceLength", true,
        reads_listed_items, count_items},
    {"sequence-edit", "a known list with an item more or less is a known list",
        "SequenceInsert SequenceErase", true, reads_listed_items, edit_list},
    {"sequence-concat", "joining a known list is a Concat", "ConcatFromSequence", true,
        reads_listed_items, concatenate_items},
    {"sequence-split", "a split into known pieces is a Split", "SplitToSequence", true,
        .apply = split_into_items},
    {0},
};
