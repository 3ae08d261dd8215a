/*
 * First halve, for as long as one half fails. The failure then needs nodes of both halves, and each
 * of them is found by a bisection: the shortest run of nodes that fails, together with those found
 * so far, ends on one that is needed.
 *
 * Time-outs are slow to confirm, so only the one that the result rests on is. If that one was
 * false, the search starts again and forgets its time-outs. The third time it confirms each.
 */
#include "libcommon/reproduce/shrink.h"

#include <string.h>
#include <xxhash.h>

#include "libcommon/ops/op.h"

/* A failure that needs more nodes than this is put down to size. */
enum { MAX_BLAMED = 8 };
enum { TRUSTING_ROUNDS = 2 };

struct verdict {
    enum ir_trial trial;
    int round;
};

struct search {
    const struct ir_part *whole;
    const struct ir_tester *tester;
    struct ir_shrink_result result;
    bool *is_chosen, *is_member; /* by node id */
    int node_limit, round;
    ir_node_list needed;
    struct ir_names verdicts;
    bool is_stopped, confirms_time_outs;
    struct ir_arena *arena;
};

static void choose_none(struct search *search)
{
    memset(search->is_chosen, 0, (size_t)search->node_limit * sizeof(bool));
}

/* Gives each integer layer with a node that is `chosen` (or is not) the same for all its nodes. */
static void spread_over_layers(struct search *search, bool chosen)
{
    IR_EACH (layer, search->tester->layers) {
        bool is_touched = false;

        IR_EACH (node, layer->nodes)
            is_touched |= layer->integer && search->is_chosen[(*node)->id] == chosen;
        IR_EACH (node, layer->nodes)
            if (is_touched)
                search->is_chosen[(*node)->id] = chosen;
    }
}

/* A model's input needs a type and a static shape, so anything else brings its producer along. */
static void close_choice(struct search *search)
{
    spread_over_layers(search, true);
    for (int i = search->whole->nodes.count; i-- > 0;) {
        const struct ir_node *node = search->whole->nodes.items[i];

        for (int k = 0; search->is_chosen[node->id] && k < node->input_count; k++) {
            const struct ir_value *input = node->inputs[k];

            if (input != NULL && input->producer != NULL && search->is_member[input->producer->id]
                && (!ir_shape_is_static(&input->shape) || input->type == IR_UNDEFINED
                    || input->type == IR_SEQUENCE))
                search->is_chosen[input->producer->id] = true;
        }
    }
}

static struct ir_part chosen_part(struct ir_arena *arena, const struct search *search)
{
    struct ir_part part = {.place = search->whole->place};

    IR_EACH (node, search->whole->nodes)
        if (search->is_chosen[(*node)->id])
            IR_PUSH(arena, part.nodes, *node);
    ir_part_find_boundary(arena, &part);
    return part;
}

static enum ir_trial try_choice(struct search *search, bool confirms)
{
    struct ir_arena scratch = {0};
    struct ir_part part = chosen_part(&scratch, search);
    enum ir_trial verdict = search->tester->test(search->tester->context, &part, confirms);

    search->result.trials++;
    search->is_stopped = verdict == IR_TRIAL_STOP;
    ir_arena_clear(&scratch);
    return confirms && verdict == IR_TRIAL_TIMES_OUT ? IR_TRIAL_FAILS : verdict;
}

static bool choice_fails(struct search *search)
{
    int size = 0, smallest = search->result.smallest.nodes.count;

    close_choice(search);
    IR_EACH (node, search->whole->nodes)
        size += search->is_chosen[(*node)->id];
    if (size == 0 || search->is_stopped)
        return false;

    const char *key = ir_format(search->arena, "%llx",
        (unsigned long long)XXH3_64bits(search->is_chosen, (size_t)search->node_limit));
    struct verdict *verdict = ir_names_get(&search->verdicts, key);

    if (verdict == NULL) {
        verdict = IR_NEW(search->arena, struct verdict, 1);
        *verdict = (struct verdict){try_choice(search, false), search->round};
        ir_names_put(search->arena, &search->verdicts, key, verdict);
    }
    if (verdict->trial == IR_TRIAL_TIMES_OUT
        && (search->confirms_time_outs || verdict->round < search->round))
        *verdict = (struct verdict){try_choice(search, search->confirms_time_outs), search->round};
    if (verdict->trial != IR_TRIAL_FAILS && verdict->trial != IR_TRIAL_TIMES_OUT)
        return false;
    if (smallest == 0 || size < smallest)
        search->result.smallest = chosen_part(search->arena, search);
    return true;
}

/* Nodes `first` to `end - 1`, with those known to be needed. */
static bool run_fails(struct search *search, int first, int end)
{
    choose_none(search);
    for (int i = first; i < end; i++)
        search->is_chosen[search->whole->nodes.items[i]->id] = true;
    IR_EACH (node, search->needed)
        search->is_chosen[(*node)->id] = true;
    return choice_fails(search);
}

static void halve(struct search *search, int *first, int *end)
{
    while (*end - *first > 1) {
        int middle = *first + (*end - *first) / 2;

        if (run_fails(search, *first, middle))
            *end = middle;
        else if (run_fails(search, middle, *end))
            *first = middle;
        else
            return;
    }
}

/* The run up to `passing` passes, and the one up to `end` fails. Gives the first end that fails. */
static int shortest_failing_run(struct search *search, int first, int passing, int end)
{
    /* Nodes that fail together are mostly neighbours. */
    if (search->needed.count > 0 && end - passing > 1) {
        if (!run_fails(search, first, end - 1))
            return end;
        end--;
    }
    while (end - passing > 1) {
        int middle = passing + (end - passing) / 2;

        if (run_fails(search, first, middle))
            end = middle;
        else
            passing = middle;
    }
    return end;
}

static void refine(struct search *search, int first, int end)
{
    int passing = first + (end - first) / 2;

    while (end > first && search->needed.count <= MAX_BLAMED && !search->is_stopped) {
        end = shortest_failing_run(search, first, passing, end) - 1;
        IR_PUSH(search->arena, search->needed, search->whole->nodes.items[end]);
        if (run_fails(search, first, first))
            return;
        passing = first;
    }
}

static bool fails_without(struct search *search, const struct ir_node *node, bool and_its_kind)
{
    choose_none(search);
    IR_EACH (other, search->whole->nodes)
        search->is_chosen[(*other)->id] =
            *other != node && !(and_its_kind && strcmp((*other)->op_type, node->op_type) == 0);
    spread_over_layers(search, false);
    close_choice(search);
    return !search->is_chosen[node->id] && choice_fails(search);
}

/* Several layers with weights that do not touch one another can fail only by their sum. */
static bool are_separate_layers(const struct search *search)
{
    IR_EACH (node, search->needed) {
        if (ir_node_macs(*node) == 0 || ir_has_trait(*node, IR_CONTROLS)
            || (search->needed.count == 2
                && strcmp((*node)->op_type, search->needed.items[0]->op_type) != 0))
            return false;
        IR_EACH (other, search->needed)
            if (ir_input_producer(*node, 0) == *other)
                return false;
    }
    return search->needed.count > 1;
}

static bool only_size_matters(struct search *search)
{
    if (search->needed.count > MAX_BLAMED || are_separate_layers(search))
        return true;
    if (search->needed.count < 2)
        return false;
    /* Or any nodes will do, as long as they are that many. */
    IR_EACH (node, search->needed)
        if (!fails_without(search, *node, true))
            return false;
    return true;
}

static const struct ir_node *cheapest(const ir_node_list *nodes)
{
    const struct ir_node *best = nodes->items[0];

    IR_EACH (node, *nodes)
        best = ir_node_macs(*node) < ir_node_macs(best) ? *node : best;
    return best;
}

/* False if the whole passes. */
static bool narrow(struct search *search)
{
    int first = 0, end = search->whole->nodes.count;

    search->confirms_time_outs = ++search->round > TRUSTING_ROUNDS;
    search->needed.count = 0;
    search->result.smallest = (struct ir_part){0};
    if (!run_fails(search, first, end))
        return false;
    halve(search, &first, &end);
    refine(search, first, end);
    return true;
}

static bool smallest_is_confirmed(struct search *search)
{
    search->confirms_time_outs = true;
    choose_none(search);
    IR_EACH (node, search->result.smallest.nodes)
        search->is_chosen[(*node)->id] = true;
    return choice_fails(search) || search->is_stopped;
}

struct ir_shrink_result ir_shrink(
    struct ir_arena *arena, const struct ir_part *whole, const struct ir_tester *tester)
{
    struct search search = {whole, tester, .arena = arena};

    if (whole->nodes.count == 0)
        return search.result;
    search.node_limit = whole->nodes.items[0]->graph->node_limit;
    search.is_chosen = IR_NEW(arena, bool, search.node_limit);
    search.is_member = IR_NEW(arena, bool, search.node_limit);
    IR_EACH (node, whole->nodes)
        search.is_member[(*node)->id] = true;
    do {
        if (!narrow(&search))
            return search.result;
    } while (!smallest_is_confirmed(&search));

    bool is_size = only_size_matters(&search);

    if (search.is_stopped) {
        search.result.finding = IR_SHRINK_STOPPED;
    } else if (is_size) {
        search.result.finding = IR_SHRINK_SIZE;
    } else {
        search.result.finding = IR_SHRINK_NODES;
        search.result.culprit = cheapest(&search.needed);
        search.result.fails_without_culprit = fails_without(&search, search.result.culprit, false);
    }
    return search.result;
}
