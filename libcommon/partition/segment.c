/*
 * From places to segments. A node's stage is the most changes of place on any path to it, so host
 * stages are even and accelerator ones odd. No path leaves a stage and returns to it, which makes
 * each convex, and no cut has fewer. Limits on inputs and outputs then divide a stage further.
 */
#include "libcommon/ops/parameters.h"
#include "libcommon/partition/cut.h"

typedef IR_LIST(ir_node_list) group_list;

struct staging {
    struct ir_cut *cut;
    struct ir_arena *arena;
    int *stage; /* by node id */
    const struct ir_value **entry; /* by node id: the one tensor through which all its data came */
    int *entry_group; /* by value id: 1 more than the place of its group in its stage */
    IR_LIST(group_list) stages;
    struct ir_boundary boundary;
    int segments;
};

static void demote_for_limit(struct staging *s, struct ir_node *node, bool of_inputs)
{
    const struct ir_rules *rules = &s->cut->target->rules;
    const struct ir_limit *limit = of_inputs ? &rules->inputs : &rules->outputs;
    struct ir_violation why = ir_cut_limit(limit,
        ir_format(s->arena, "a segment on %s has at most %lld %s%s, and this node needs more",
            s->cut->judge.name, (long long)limit->most, of_inputs ? "input" : "output",
            limit->most == 1 ? "" : "s"),
        limit->most == 1
            ? "bring every branch that meets here onto the accelerator, from one tensor"
            : "divide the node into smaller ones");

    ir_cut_demote(s->cut, node, &why);
}

/* False when the node joins data that entered the accelerator through different tensors. */
static bool find_entry(struct staging *s, const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];
        if (!ir_is_variable(input))
            continue;
        if (input->producer != NULL && input->producer->place == IR_ACCELERATOR
            && s->entry[input->producer->id] != NULL)
            input = s->entry[input->producer->id];
        if (s->entry[node->id] != NULL && s->entry[node->id] != input)
            return false;
        s->entry[node->id] = input;
    }
    return true;
}

static int earliest_stage(const struct staging *s, const struct ir_node *node)
{
    int stage = 0;

    for (int i = 0; i < node->input_count; i++) {
        const struct ir_node *producer = ir_input_producer(node, i);
        if (producer != NULL)
            stage = IR_MAX(stage, s->stage[producer->id]);
    }
    return stage + (stage % 2 != (node->place == IR_ACCELERATOR));
}

static void add_to_stage(struct staging *s, struct ir_node *node)
{
    if (s->cut->max_inputs == 1 && node->place == IR_ACCELERATOR && !find_entry(s, node))
        demote_for_limit(s, node, true);

    const struct ir_value *entry = node->place == IR_ACCELERATOR ? s->entry[node->id] : NULL;
    int stage = s->stage[node->id] = earliest_stage(s, node);

    while (s->stages.count <= stage)
        IR_PUSH(s->arena, s->stages, (group_list){0});
    group_list *groups = &s->stages.items[stage];
    if (groups->count == 0) /* the first is for nodes with no entry */
        IR_PUSH(s->arena, *groups, (ir_node_list){0});
    if (entry != NULL && s->entry_group[entry->id] == 0) {
        s->entry_group[entry->id] = groups->count;
        IR_PUSH(s->arena, *groups, (ir_node_list){0});
    }
    ir_node_list *group = &groups->items[entry != NULL ? s->entry_group[entry->id] : 0];
    IR_PUSH(s->arena, *group, node);
}

static bool within_limits(const struct staging *s)
{
    return s->boundary.inputs <= s->cut->max_inputs && s->boundary.outputs <= s->cut->max_outputs;
}

static void close_segment(struct staging *s, ir_node_list nodes, int first, int end)
{
    for (int i = first; i < end; i++) {
        nodes.items[i]->segment = s->segments;
        ir_boundary_set(&s->boundary, nodes.items[i], false);
    }
    s->segments += end > first;
}

static void divide(struct staging *s, ir_node_list nodes)
{
    int first = 0;

    for (int i = 0; i < nodes.count; i++) {
        ir_boundary_set(&s->boundary, nodes.items[i], true);
        if (within_limits(s))
            continue;
        close_segment(s, nodes, first, i);
        first = i;
        if (s->boundary.inputs > s->cut->max_inputs)
            demote_for_limit(s, nodes.items[i], true);
        else if (s->boundary.outputs > s->cut->max_outputs)
            demote_for_limit(s, nodes.items[i], false);
        else
            continue;
        close_segment(s, nodes, first++, i + 1);
    }
    close_segment(s, nodes, first, nodes.count);
}

static void number_group(struct staging *s, ir_node_list nodes, bool on_host)
{
    if (!on_host)
        ir_boundary_set_all(&s->boundary, nodes, true);
    if (within_limits(s)) {
        close_segment(s, nodes, 0, nodes.count);
        return;
    }
    ir_boundary_set_all(&s->boundary, nodes, false);
    divide(s, nodes);
}

void ir_cut_number_segments(struct ir_cut *cut)
{
    struct ir_arena arena = {0};
    struct staging s = {
        .cut = cut,
        .arena = &arena,
        .stage = IR_NEW(&arena, int, cut->graph->node_limit),
        .entry = IR_NEW(&arena, const struct ir_value *, cut->graph->node_limit),
        .entry_group = IR_NEW(&arena, int, cut->graph->value_limit),
        .boundary = ir_boundary_new(&arena, cut, NULL),
    };

    IR_EACH_NODE (node, cut->graph)
        add_to_stage(&s, node);
    for (int stage = 0; stage < s.stages.count; stage++)
        IR_EACH (group, s.stages.items[stage])
            number_group(&s, *group, stage % 2 == 0);
    ir_arena_clear(&arena);
}
