/*
 * Moving Transposes until they cancel. From a Transpose, a region of operators that work in any
 * layout is grown. If the region's edge would need fewer Transposes in the other layout, it is
 * turned as a whole: a Transpose goes on every edge, and the chain rules then merge them away.
 */
#include "libcommon/simplify/reorient.h"
#include "libcommon/simplify/steps.h"

/* These bounds keep the work for each Transpose constant. */
enum { MAX_NEARBY_NODES = 64, MAX_NEARBY_READERS = 64, MAX_OPERANDS = 256 };

struct region {
    struct ir_reordering layout;
    ir_node_list nodes;
    ir_value_list values; /* those that its nodes read in the layout, or write */
    int number;
    /* By id, for what existed when the pass began: the last region that each was in. */
    int *node_region, *value_region;
    int node_limit, value_limit;
    bool *is_spent; /* by node id: turned, or a Transpose that a turned region has counted on */
    struct ir_arena arena;
};

/* What turning adds. Nodes count first; elements moved settle a tie. */
struct cost {
    int64_t nodes, elements;
};

static bool contains(const struct region *region, const struct ir_node *node)
{
    return node != NULL && node->id < region->node_limit
        && region->node_region[node->id] == region->number;
}

static bool reads_in_layout(const struct region *region, const struct ir_use *use)
{
    return contains(region, use->node) && use->index < ir_oriented_inputs(use->node);
}

static bool can_join(const struct region *region, const struct ir_node *node)
{
    if (node == NULL || node->id >= region->node_limit || contains(region, node)
        || region->is_spent[node->id] || node->input_count > MAX_OPERANDS
        || !ir_can_reorient(node, region->layout.rank))
        return false;
    for (int i = 0; i < ir_oriented_inputs(node); i++)
        if (node->inputs[i]->id >= region->value_limit)
            return false;
    return true;
}

static void note_value(struct region *region, struct ir_value *value)
{
    if (region->value_region[value->id] == region->number)
        return;
    region->value_region[value->id] = region->number;
    IR_PUSH(&region->arena, region->values, value);
}

static void join(struct region *region, struct ir_node *node)
{
    region->node_region[node->id] = region->number;
    IR_PUSH(&region->arena, region->nodes, node);
    for (int i = 0; i < ir_oriented_inputs(node); i++)
        if (!ir_is_constant(node->inputs[i]))
            note_value(region, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        note_value(region, node->outputs[i]);
}

/* A node that drops axes ends the region, since what follows has another rank. */
static bool has_full_rank(const struct region *region, const struct ir_value *value)
{
    return value->shape.rank == region->layout.rank;
}

static void begin(struct region *region, struct ir_node *transpose)
{
    region->number++;
    region->nodes.count = region->values.count = 0;
    region->layout.rank = ir_input_shape(transpose, 0)->rank;
    for (int i = 0; i < region->layout.rank; i++)
        region->layout.order[region->layout.place[i]] = i;
    note_value(region, transpose->outputs[0]);
}

static void grow_whole(struct region *region)
{
    for (int i = 0; i < region->values.count; i++) {
        struct ir_value *value = region->values.items[i];

        if (!has_full_rank(region, value))
            continue;
        if (can_join(region, value->producer))
            join(region, value->producer);
        IR_EACH_USE (use, value)
            if (use->index < ir_oriented_inputs(use->node) && can_join(region, use->node))
                join(region, use->node);
    }
}

static bool needs_no_new_transpose(const struct region *region, const struct ir_node *node)
{
    for (int i = 0; i < ir_oriented_inputs(node); i++) {
        const struct ir_value *input = node->inputs[i];

        if (!ir_is_constant(input) && !contains(region, input->producer)
            && !ir_is(input->producer, "Transpose"))
            return false;
    }
    return true;
}

static void grow_nearby(struct region *region)
{
    for (int i = 0; i < region->values.count && region->nodes.count < MAX_NEARBY_NODES; i++) {
        struct ir_value *value = region->values.items[i];

        if (!has_full_rank(region, value) || value->use_count > MAX_NEARBY_READERS)
            continue;
        IR_EACH_USE (use, value)
            if (use->index < ir_oriented_inputs(use->node) && can_join(region, use->node)
                && needs_no_new_transpose(region, use->node))
                join(region, use->node);
    }
}

static void count_transpose(
    struct cost *cost, int sign, const int64_t *order, const struct ir_shape *shape)
{
    if (ir_order_is_identity(order, shape->rank))
        return;
    cost->nodes += sign;
    cost->elements += ir_order_keeps_bytes(order, shape) ? 0 : sign * ir_shape_elements(shape);
}

static struct ir_shape turned_shape(
    const struct ir_shape *shape, const struct ir_reordering *layout)
{
    struct ir_shape turned = {.rank = layout->rank};
    int missing = layout->rank - shape->rank;

    for (int i = 0; i < layout->rank; i++)
        turned.dims[i] = layout->order[i] < missing ? 1 : shape->dims[layout->order[i] - missing];
    return turned;
}

/* Whether a new Transpose beside this node would merge with it. */
static bool merges(const struct ir_node *node, const struct ir_value *between)
{
    return (ir_is(node, "Transpose") || ir_only_reshapes(node)) && node->place != IR_HOST
        && !between->is_output && !ir_has_channel_grid(node->inputs[0]);
}

static void cost_of_entry(const struct region *region, struct ir_value *value, struct cost *cost)
{
    const struct ir_reordering *layout = &region->layout;
    const struct ir_node *producer = value->producer;
    int64_t before[IR_MAX_RANK], merged[IR_MAX_RANK];
    bool stays = false;

    if (ir_tensor_elements(&value->tensor) == 1)
        return;
    if (!has_full_rank(region, value)) {
        cost->nodes += 2;
        return;
    }
    stays = value->use_count > MAX_NEARBY_READERS;
    if (!stays)
        IR_EACH_USE (use, value)
            stays |= !reads_in_layout(region, use);
    if (merges(producer, value) && ir_transpose_order(producer, before)) {
        for (int i = 0; i < layout->rank; i++)
            merged[i] = before[layout->order[i]];
        count_transpose(cost, 1, merged, ir_input_shape(producer, 0));
        count_transpose(cost, stays ? 0 : -1, before, ir_input_shape(producer, 0));
    } else if (stays || !merges(producer, value)
        || !ir_order_keeps_bytes(layout->order, &value->shape)) {
        count_transpose(cost, 1, layout->order, &value->shape);
    }
}

static void cost_of_exit(const struct region *region, struct ir_value *value, struct cost *cost)
{
    struct ir_reordering layout = ir_layout_after(value->producer, &region->layout);
    struct ir_shape shape = turned_shape(&value->shape, &layout);
    int64_t after[IR_MAX_RANK], merged[IR_MAX_RANK];
    bool needs_old_layout = value->is_output;

    IR_EACH_USE (use, value) {
        if (reads_in_layout(region, use) && has_full_rank(region, value))
            continue;
        if (merges(use->node, value) && ir_transpose_order(use->node, after)) {
            for (int i = 0; i < layout.rank; i++)
                merged[i] = layout.place[after[i]];
            count_transpose(cost, 1, merged, &shape);
            count_transpose(cost, -1, after, &value->shape);
        } else if (!merges(use->node, value) || !ir_order_keeps_bytes(layout.place, &shape)) {
            needs_old_layout = true;
        }
    }
    if (needs_old_layout)
        count_transpose(cost, 1, layout.place, &shape);
}

static bool spend(const struct region *region, const struct ir_node *node, bool spends)
{
    if (!ir_is(node, "Transpose") && !ir_only_reshapes(node))
        return false;
    if (node->id >= region->node_limit)
        return true;

    bool was_spent = region->is_spent[node->id];

    region->is_spent[node->id] |= spends;
    return was_spent;
}

/* Visits the Transposes and reshapes on the region's edge. Says whether any was spent before. */
static bool spend_edge(const struct region *region, bool spends)
{
    bool was_spent = false;

    IR_EACH (item, region->values) {
        const struct ir_value *value = *item;

        if (!contains(region, value->producer))
            was_spent |= spend(region, value->producer, spends);
        else
            IR_EACH_USE (use, value)
                was_spent |= spend(region, use->node, spends);
    }
    return was_spent;
}

static bool is_worth_turning(const struct region *region)
{
    struct cost cost = {0};

    IR_EACH (item, region->values) {
        struct ir_value *value = *item;

        if (!contains(region, value->producer)) {
            cost_of_entry(region, value, &cost);
            continue;
        }
        cost_of_exit(region, value, &cost);
        /* It leaves with fewer axes, and comes back in by broadcasting. */
        if (!has_full_rank(region, value))
            IR_EACH_USE (use, value)
                cost.nodes += reads_in_layout(region, use) ? 2 : 0;
    }
    /* A neighbour has just turned, and what is left between the two shows only in the next round.
     */
    return region->nodes.count > 0 && !spend_edge(region, false)
        && (cost.nodes < 0 || (cost.nodes == 0 && cost.elements < 0));
}

static struct ir_builder builder_for(struct ir_node *node, bool after, struct ir_error *error)
{
    struct ir_builder b = (after ? ir_builder_after : ir_builder_at)(node, "layout", error);

    b.keep_constant_nodes = true;
    return b;
}

static void turn_input(struct ir_builder *b, int index, const struct ir_reordering *layout)
{
    struct ir_value *value = b->source->inputs[index];
    struct ir_shape padded = {.rank = layout->rank};
    int missing = layout->rank - value->shape.rank;

    if (ir_tensor_elements(&value->tensor) == 1)
        return;
    for (int i = 0; i < layout->rank; i++)
        padded.dims[i] = i < missing ? 1 : value->shape.dims[i - missing];
    value = ir_build_transpose(b, ir_build_reshape(b, value, padded), layout->order);
    if (value != NULL)
        ir_node_set_input(b->source, index, value);
}

/* The old value keeps its name, readers and layout, and now comes from a Transpose. */
static void turn_output(struct ir_builder *b, int index, const struct ir_reordering *layout)
{
    struct ir_node *node = b->source;
    struct ir_value *old = node->outputs[index];

    if (ir_order_is_identity(layout->order, layout->rank))
        return;

    struct ir_value *turned = ir_value_new(b->graph, old->name);

    turned->type = old->type;
    turned->quant = old->quant;
    turned->shape = turned_shape(&old->shape, layout);
    ir_node_set_output(node, index, turned);

    struct ir_value *back = ir_build_transpose(b, turned, layout->place);

    if (back != NULL)
        ir_node_set_output(back->producer, 0, old);
}

static void turn(struct region *region, struct ir_error *error)
{
    spend_edge(region, true);
    IR_EACH (item, region->nodes) {
        struct ir_node *node = *item;
        struct ir_reordering after = ir_layout_after(node, &region->layout);
        struct ir_builder ahead = builder_for(node, false, error);
        struct ir_builder behind = builder_for(node, true, error);

        region->is_spent[node->id] = true;
        ir_reorient(&ahead, node, &region->layout);
        for (int i = 0; i < ir_oriented_inputs(node); i++)
            turn_input(&ahead, i, &region->layout);
        for (int i = 0; i < node->output_count; i++)
            turn_output(&behind, i, &after);
    }
}

/* The whole region is tried once, from the first Transpose that leads into it. */
static bool was_tried(const struct region *region, const struct ir_node *transpose)
{
    return region->value_region[transpose->outputs[0]->id] != 0;
}

static bool turn_from(struct region *region, struct ir_node *transpose, struct ir_error *error)
{
    if (transpose->id >= region->node_limit || transpose->place == IR_HOST
        || !ir_transpose_order(transpose, region->layout.place))
        return false;

    bool is_worth = false;

    if (!was_tried(region, transpose)) {
        begin(region, transpose);
        grow_whole(region);
        is_worth = is_worth_turning(region);
    }
    if (!is_worth) {
        begin(region, transpose);
        grow_nearby(region);
        is_worth = is_worth_turning(region);
    }
    if (is_worth)
        turn(region, error);
    return is_worth;
}

bool ir_move_layouts(struct ir_graph *graph, struct ir_error *error)
{
    struct region region = {.node_limit = graph->node_limit, .value_limit = graph->value_limit};
    bool changed = false;

    region.node_region = IR_NEW(&region.arena, int, region.node_limit);
    region.is_spent = IR_NEW(&region.arena, bool, region.node_limit);
    region.value_region = IR_NEW(&region.arena, int, region.value_limit);
    IR_EACH_NODE (node, graph)
        if (error->status == IR_EXIT_OK)
            changed |= turn_from(&region, node, error);
    ir_arena_clear(&region.arena);
    return changed;
}
