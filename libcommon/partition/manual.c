/* --inputs and --outputs: the user's own cut, which no branch may bypass. */
#include <string.h>

#include "libcommon/graph/alias.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/partition/cut.h"

enum { BRANCH_NAMES_SHOWN = 4 };

/* One flag's tensors. The tables are by value id, and the last three include those tensors. */
struct line {
    const char *flag;
    ir_string_list names;
    bool *on;
    bool *before, *after; /* what they come from, and what comes from them */
    bool *around; /* reached from their own model inputs without passing through them */
};

static struct ir_node *node_standing_for(const struct ir_graph *graph, const char *name, bool last)
{
    struct ir_node *found = NULL;

    IR_EACH_NODE (node, graph)
        IR_EACH (origin, node->origins)
            if ((found == NULL || last) && strcmp(origin->name, name) == 0)
                found = node;
    return found != NULL ? found : ir_node_named(graph, name);
}

static bool reject_name(
    const struct ir_graph *graph, const char *flag, const char *name, struct ir_error *error)
{
    struct ir_suggestion suggestion = {.typed = name};

    IR_EACH (input, graph->inputs)
        ir_suggest(&suggestion, (*input)->name);
    IR_EACH_NODE (node, graph) {
        ir_suggest(&suggestion, ir_user_name(node));
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                ir_suggest(&suggestion, node->outputs[i]->name);
    }
    const char *fix = "irreport -f ir lists the names; onnx2ir --keep NAME saves one from folding";
    return ir_reject_at(error, flag,
        suggestion.best != NULL
            ? ir_format(graph->arena, "did you mean \"%s\"? %s", suggestion.best, fix)
            : fix,
        "the model has no computed tensor or node \"%s\"", name);
}

static void add_point(ir_value_list *points, struct ir_value *value)
{
    IR_EACH (point, *points)
        if (*point == value)
            return;
    IR_PUSH(value->graph->arena, *points, value);
}

/* A flag's list is parted at commas, which a tensor's own name may hold. */
static struct ir_value *value_with_commas(
    const struct ir_graph *graph, ir_string_list names, int *place)
{
    const char *joined = names.items[*place];

    for (int last = *place + 1; last < names.count; last++) {
        joined = ir_format(graph->arena, "%s,%s", joined, names.items[last]);
        if (ir_value_known_as(graph, joined) != NULL) {
            *place = last;
            return ir_value_known_as(graph, joined);
        }
    }
    return NULL;
}

bool ir_find_cut_points(const struct ir_graph *graph, ir_string_list names, bool is_end,
    ir_value_list *points, struct ir_error *error)
{
    for (int place = 0; place < names.count; place++) {
        const char *name = names.items[place];
        struct ir_value *value = ir_value_known_as(graph, name);
        const struct ir_node *node = value == NULL ? node_standing_for(graph, name, is_end) : NULL;

        if (value == NULL && node == NULL)
            value = value_with_commas(graph, names, &place);
        if (value != NULL)
            add_point(points, value);
        else if (node == NULL)
            return reject_name(graph, is_end ? "--outputs" : "--inputs", name, error);
        for (int i = 0; node != NULL && i < (is_end ? node->output_count : node->input_count);
             i++) {
            value = is_end ? node->outputs[i] : node->inputs[i];
            if (ir_is_variable(value))
                add_point(points, value);
        }
    }
    return true;
}

static const struct ir_value *marked_among(
    struct ir_value *const *values, int count, const bool *marks)
{
    for (int i = 0; i < count; i++)
        if (ir_is_variable(values[i]) && marks[values[i]->id])
            return values[i];
    return NULL;
}

static const struct ir_value *reads(const struct ir_node *node, const bool *marks)
{
    return marked_among(node->inputs, node->input_count, marks);
}

static bool writes(const struct ir_node *node, const bool *marks)
{
    return marked_among(node->outputs, node->output_count, marks) != NULL;
}

static void mark_all(struct ir_value *const *values, int count, bool *marks, const bool *except)
{
    for (int i = 0; i < count; i++)
        if (ir_is_variable(values[i]) && (except == NULL || !except[values[i]->id]))
            marks[values[i]->id] = true;
}

static bool trace(struct ir_cut *cut, struct line *line, bool is_end)
{
    const struct ir_graph *graph = cut->graph;
    size_t size = (size_t)graph->value_limit;
    ir_value_list points = {0};

    if (!ir_find_cut_points(graph, line->names, is_end, &points, cut->error))
        return false;
    line->on = IR_NEW(cut->arena, bool, size);
    mark_all(points.items, points.count, line->on, NULL);
    line->before = ir_arena_copy(cut->arena, line->on, size);
    line->after = ir_arena_copy(cut->arena, line->on, size);
    line->around = IR_NEW(cut->arena, bool, size);
    IR_EACH_NODE_BACKWARDS (node, graph)
        if (writes(node, line->before))
            mark_all(node->inputs, node->input_count, line->before, NULL);
    IR_EACH (input, graph->inputs)
        line->around[(*input)->id] = line->before[(*input)->id] && !line->on[(*input)->id];
    IR_EACH_NODE (node, graph) {
        if (reads(node, line->after) != NULL)
            mark_all(node->outputs, node->output_count, line->after, NULL);
        if (reads(node, line->around) != NULL)
            mark_all(node->outputs, node->output_count, line->around, line->on);
    }
    return true;
}

/* The tensors nearest to the line through which all of its model inputs' data passes. */
static const char *nearest_cuts(struct ir_cut *cut, const struct line *line)
{
    const struct ir_graph *graph = cut->graph;
    int *unread = IR_NEW(cut->arena, int, graph->value_limit);
    ir_value_list values = ir_graph_values(cut->arena, graph);
    const struct ir_value **by_id = IR_NEW(cut->arena, const struct ir_value *, graph->value_limit);
    const struct ir_value *earlier = NULL, *later = NULL;
    int live = 0, live_ids = 0; /* with one live value, the exclusive or of the ids is its id */

    IR_EACH (value, values) {
        int id = (*value)->id;
        by_id[id] = *value;
        if (line->around[id] || line->after[id])
            unread[id] = (*value)->use_count + (*value)->is_output;
        if ((*value)->is_input && unread[id] > 0) {
            live++;
            live_ids ^= id;
        }
    }
    for (const struct ir_node *node = graph->first; later == NULL; node = node->next) {
        if (live == 1 && !line->on[live_ids])
            *(line->after[live_ids] ? &later : &earlier) = by_id[live_ids];
        if (node == NULL)
            break;
        for (int i = 0; i < node->input_count + node->output_count; i++) {
            bool is_input = i < node->input_count;
            const struct ir_value *value =
                is_input ? node->inputs[i] : node->outputs[i - node->input_count];
            if (value == NULL || unread[value->id] == 0 || (is_input && --unread[value->id] > 0))
                continue;
            live += is_input ? -1 : 1;
            live_ids ^= value->id;
        }
    }
    if (earlier != NULL && later != NULL)
        return ir_format(cut->arena, "cut at \"%s\" (earlier) or \"%s\" (later), or ",
            earlier->name, later->name);
    return earlier != NULL || later != NULL
        ? ir_format(cut->arena, "cut at \"%s\", or ", (earlier != NULL ? earlier : later)->name)
        : "";
}

/* `end` is the bypassing tensor that `join` reads. */
static bool refuse_bypass(struct ir_cut *cut, const struct line *line, const struct ir_node *join,
    const struct ir_value *end)
{
    const struct ir_value *start = end;
    const char *through = "";
    int count = 0;

    for (; !line->before[start->id]; start = reads(start->producer, line->around))
        if (count++ < BRANCH_NAMES_SHOWN)
            through = ir_format(cut->arena, "\"%s\"%s%s", ir_user_name(start->producer),
                count > 1 ? ", " : "", through);
    if (count > 0)
        through = ir_format(
            cut->arena, " through %s%s", count > BRANCH_NAMES_SHOWN ? "..., " : "", through);
    return ir_fail_at(cut->error, line->flag,
        ir_format(cut->arena, "%sadd \"%s\" to %s", nearest_cuts(cut, line), end->name, line->flag),
        "a branch bypasses the cut: it goes from \"%s\"%s to %s \"%s\"", start->name, through,
        join->op_type, ir_user_name(join));
}

static bool is_outside(const struct ir_node *node, const struct line *start, const struct line *end)
{
    if (end->names.count > 0 && !writes(node, end->before))
        return true;
    return reads(node, start->after) == NULL
        && (reads(node, start->around) != NULL || writes(node, start->on));
}

static bool check_bypasses(struct ir_cut *cut, const struct line *start, const struct line *end)
{
    IR_EACH_NODE (node, cut->graph) {
        const struct ir_value *stray = reads(node, start->around);
        if (stray != NULL && !is_outside(node, start, end))
            return refuse_bypass(cut, start, node, stray);
    }
    /* What goes round both lines stays on the host from end to end, and bypasses neither. */
    bool *leaks = IR_NEW(cut->arena, bool, cut->graph->value_limit);
    for (int id = 0; id < cut->graph->value_limit; id++)
        leaks[id] = end->around[id] && (start->after[id] || !start->around[id]);
    IR_EACH_NODE (node, cut->graph) {
        const struct ir_value *stray = reads(node, leaks);
        if (stray != NULL && !writes(node, end->before) && reads(node, end->after) != NULL)
            return refuse_bypass(cut, end, node, stray);
    }
    return true;
}

bool ir_cut_by_hand(struct ir_cut *cut)
{
    static const struct ir_violation why = {
        IR_OUTSIDE_CUT, "it lies outside --inputs and --outputs", "move the cut points"};
    struct line start = {"--inputs", cut->options->inputs};
    struct line end = {"--outputs", cut->options->outputs};
    int inside = 0;

    if (!cut->by_hand)
        return true;
    if (!trace(cut, &start, false) || !trace(cut, &end, true) || !check_bypasses(cut, &start, &end))
        return false;
    IR_EACH_NODE (node, cut->graph) {
        if (is_outside(node, &start, &end))
            ir_cut_demote(cut, node, &why);
        else
            inside++;
    }
    return inside > 0
        || ir_fail_at(cut->error, start.names.count > 0 ? start.flag : end.flag,
            "give --inputs that come before --outputs", "no node lies between the cut points");
}
