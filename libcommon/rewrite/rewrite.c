/* The search for rewrites: build one, judge what it built, rewrite that in turn, or undo it all. */
#include "libcommon/rewrite/rewrite.h"

#include <stdlib.h>
#include <string.h>

#include "libcommon/cost/cost.h"
#include "libcommon/rewrite/rules.h"
#include "libcommon/simplify/steps.h"

enum { MAX_DEPTH = 5, ATTEMPTS_PER_REWRITE = 100 };

static const struct ir_rewrite *const families[] = {
    ir_product_rewrites,
    ir_window_rewrites,
    ir_kernel_rewrites,
    ir_stride_rewrites,
    ir_reduction_rewrites,
    ir_movement_rewrites,
    ir_resize_rewrites,
    ir_arithmetic_rewrites,
    ir_axis_rewrites,
    ir_activation_rewrites,
    ir_view_rewrites,
};

struct search {
    struct ir_graph *graph;
    struct ir_judge *judge;
    const struct ir_rewriting *plan;
    struct ir_rewrite_log *log;
    struct ir_machine machine;
    struct ir_arena scratch; /* cleared after each original node */
    const struct ir_rewrite *stack[MAX_DEPTH];
    int depth, attempts;
    IR_LIST(const struct ir_rule *) used;
};

/* How much of what a rewrite builds must be legal as it is. */
enum demand { VIEWS_EXCUSED = 1 << 0, MAY_NEST = 1 << 1 };

struct trial {
    struct ir_node *node;
    int first_id; /* of the nodes that it made, which lie just ahead of `node` */
    struct ir_builder b;
    struct ir_value **results;
};

const struct ir_rule *ir_rewrite_rule_at(int index)
{
    if (index-- == 0)
        return &ir_follow_layout.rule;
    for (int i = 0; i < IR_COUNT(families); i++)
        for (const struct ir_rewrite *rewrite = families[i]; rewrite->rule.name != NULL; rewrite++)
            if (index-- == 0)
                return &rewrite->rule;
    return NULL;
}

bool ir_was_rewritten(const struct ir_node *node)
{
    if (node->made_by == NULL)
        return false;
    for (int i = 0; i < IR_COUNT(families); i++)
        for (const struct ir_rewrite *rewrite = families[i]; rewrite->rule.name != NULL; rewrite++)
            if (strcmp(node->made_by, rewrite->rule.name) == 0)
                return true;
    return strcmp(node->made_by, ir_follow_layout.rule.name) == 0;
}

/* Keeps values from being pruned, and follows them when they are replaced. */
static struct ir_node *hold(struct ir_node *before, int count, struct ir_value *const *values)
{
    struct ir_node *holder = ir_node_new(before->graph, before, "irpipe", "Hold", NULL);

    holder->place = IR_HOST;
    for (int i = 0; i < count; i++)
        ir_node_set_input(holder, i, values[i]);
    return holder;
}

/* In the graph's order. */
static ir_node_list made_by_trial(struct search *s, const struct trial *t)
{
    struct ir_node *first = t->node;
    ir_node_list made = {0};

    while (first->previous != NULL && first->previous->id >= t->first_id)
        first = first->previous;
    for (; first != t->node; first = first->next)
        IR_PUSH(&s->scratch, made, first);
    return made;
}

static bool settle(struct search *s, struct ir_node *node, bool legal);

static bool results_fit(const struct trial *t)
{
    for (int i = 0; i < t->node->output_count; i++) {
        const struct ir_value *old = t->node->outputs[i], *result = t->results[i];
        if (result == NULL ? ir_is_needed(old)
                           : old == NULL || result == old || result->type != old->type
                    || !ir_shape_equal(&result->shape, &old->shape))
            return false;
    }
    return true;
}

/* Some rules for views ask what reads them, so the real readers are lent for the verdict. */
static bool views_are_legal(struct search *s, const struct trial *t, ir_node_list made)
{
    struct ir_value *old = t->node->outputs[0];
    IR_LIST(struct ir_use) lent = {0};
    bool legal = true;

    IR_EACH_USE (use, old)
        IR_PUSH(&s->scratch, lent, *use);
    IR_EACH (use, lent)
        ir_node_set_input(use->node, use->index, t->results[0]);
    IR_EACH (node, made)
        legal = legal && (!ir_is_view(*node) || ir_judge_allows(s->judge, *node));
    IR_EACH (use, lent)
        ir_node_set_input(use->node, use->index, old);
    return legal;
}

static bool is_acceptable(struct search *s, struct trial *t, unsigned demand)
{
    struct ir_node *holder = hold(t->node, t->node->output_count, t->results);
    bool ok = true, has_work = false;

    for (int i = t->b.made.count - 1; i >= 0; i--)
        ir_node_prune(t->b.made.items[i]);
    for (int i = 0; ok && i < t->b.made.count; i++) {
        struct ir_node *node = t->b.made.items[i];
        if (node->removed || ir_is_view(node))
            continue;
        bool legal = ir_judge_allows(s->judge, node);
        ok = demand & MAY_NEST ? settle(s, node, legal) : legal;
        has_work = true;
    }
    for (int i = 0; i < t->node->output_count; i++)
        t->results[i] = ir_input(holder, i);
    ir_node_remove(holder);
    if (ok && (demand & VIEWS_EXCUSED) && (has_work || ir_is_view(t->node)))
        return true;
    return ok && views_are_legal(s, t, made_by_trial(s, t));
}

static int by_id(const void *left, const void *right)
{
    return (*(struct ir_node *const *)left)->id - (*(struct ir_node *const *)right)->id;
}

static struct ir_node *main_node(ir_node_list made)
{
    struct ir_node *best = NULL;

    IR_EACH (node, made)
        if (best == NULL || ir_is_view(best)
            || (!ir_is_view(*node) && ir_node_macs(*node) >= ir_node_macs(best)))
            best = *node;
    return best;
}

/* Only the user's own nodes pass their origins on, or those would pile up along a chain. */
static void prune_feeders(struct search *s, struct ir_node *holder, struct ir_node *heir)
{
    ir_node_list pruned = ir_node_prune_listed(&s->scratch, holder);

    for (int i = 1; heir != NULL && i < pruned.count; i++)
        if (!ir_was_rewritten(pruned.items[i]))
            ir_node_merge_origins(heir, pruned.items[i]);
}

static bool commit(struct search *s, struct trial *t)
{
    ir_node_list made = made_by_trial(s, t);
    struct ir_node *heir = main_node(made);

    if (heir != NULL) { /* the builder wants the oldest first, and names the last after the node */
        qsort(made.items, (size_t)made.count, sizeof *made.items, by_id);
        IR_PUSH(&s->scratch, made, heir);
    }
    t->b.made = made;
    struct ir_node *feeders = hold(t->node, t->node->input_count, t->node->inputs);
    bool ok = ir_build_replace_all(&t->b, t->node->output_count, t->results);
    prune_feeders(s, feeders, heir);
    return ok;
}

static bool touches_codes(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (ir_is_variable(node->inputs[i]) && node->inputs[i]->quant != NULL)
            return true;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && node->outputs[i]->quant != NULL)
            return true;
    return false;
}

static bool attempt(struct search *s, const struct ir_rewrite *rewrite, struct ir_node *node,
    int variant, unsigned demand)
{
    struct ir_error failure = {0}; /* a rewrite that cannot be built does not apply */
    struct trial t = {node, s->graph->node_limit, ir_builder_at(node, rewrite->rule.name, &failure),
        IR_NEW(&s->scratch, struct ir_value *, node->output_count)};
    struct ir_attempt a = {&t.b, s->judge, node, node->inputs[0], node->outputs[0], variant,
        touches_codes(node), t.results};
    int used = s->used.count;

    if (s->depth > 0 && s->attempts >= ATTEMPTS_PER_REWRITE)
        return false;
    t.results[0] = rewrite->build(&a);
    s->attempts = s->depth == 0 ? 0 : s->attempts + (t.b.made.count > 0);
    s->stack[s->depth++] = rewrite;
    IR_PUSH(&s->scratch, s->used, &rewrite->rule);
    bool ok = t.results[0] != NULL && failure.status == IR_EXIT_OK && results_fit(&t)
        && is_acceptable(s, &t, demand) && commit(s, &t);
    s->depth--;
    if (ok)
        return true;
    s->used.count = used;
    for (ir_node_list made = made_by_trial(s, &t); made.count > 0;)
        ir_node_remove(made.items[--made.count]);
    return false;
}

static bool has_grid_per_channel(const struct ir_value *value)
{
    return ir_is_variable(value) && value->quant != NULL && value->quant->count > 1;
}

static bool may_try(
    const struct search *s, const struct ir_rewrite *rewrite, const struct ir_node *node)
{
    if (s->depth == MAX_DEPTH || node->op == NULL || ir_input(node, 0) == NULL
        || ir_output(node, 0) == NULL || !ir_rule_matches(&rewrite->rule, node))
        return false;
    for (int i = 0; i < s->depth; i++)
        if (s->stack[i] == rewrite)
            return false;
    for (int i = 0; i < node->input_count; i++)
        if (has_grid_per_channel(node->inputs[i]))
            return false;
    return ir_has_fixed_shapes(node) && !has_grid_per_channel(node->outputs[0])
        && (s->plan->approximate || !rewrite->approximates)
        && (rewrite->rule.bit_exact || !touches_codes(node));
}

static bool try_variants(
    struct search *s, const struct ir_rewrite *rewrite, struct ir_node *node, unsigned demand)
{
    for (int variant = 0; variant < IR_MAX(rewrite->variants, 1); variant++)
        if (attempt(s, rewrite, node, variant, demand))
            return true;
    return false;
}

/* Given a choice, a variant that is legal as it is beats one that needs more rewriting. */
static bool try_rewrite(struct search *s, const struct ir_rewrite *rewrite, struct ir_node *node)
{
    return may_try(s, rewrite, node)
        && ((rewrite->variants > 1 && try_variants(s, rewrite, node, 0))
            || try_variants(s, rewrite, node, MAY_NEST | VIEWS_EXCUSED));
}

static bool settle(struct search *s, struct ir_node *node, bool legal)
{
    if (may_try(s, &ir_follow_layout, node)
        && attempt(s, &ir_follow_layout, node, !legal, VIEWS_EXCUSED | (legal ? 0 : MAY_NEST)))
        return true;
    for (int i = 0; !legal && i < IR_COUNT(families); i++)
        for (const struct ir_rewrite *rewrite = families[i]; rewrite->rule.name != NULL; rewrite++)
            if (families[i] != ir_view_rewrites && try_rewrite(s, rewrite, node))
                return true;
    return legal;
}

static bool ends_chain(const struct ir_value *value)
{
    for (const struct ir_use *use = value->uses; use != NULL; use = use->next)
        if (!ir_is_view(use->node))
            return true;
    return value->is_output;
}

/* The first rewrite of views merges them, which is worth doing even if the result is illegal. */
static void settle_views(struct search *s, struct ir_node *node)
{
    struct ir_value *end = node->outputs[0];

    if (!ends_chain(end) || !ir_views_are_unwanted(s->judge, end, true))
        return;

    bool illegal = ir_views_are_unwanted(s->judge, end, false);
    if (attempt(s, &ir_view_rewrites[0], node, 0, 0) || !illegal)
        return;
    for (const struct ir_rewrite *rewrite = &ir_view_rewrites[1]; rewrite->rule.name != NULL;
         rewrite++)
        if (may_try(s, rewrite, node) && try_variants(s, rewrite, node, MAY_NEST))
            return;
    attempt(s, &ir_view_rewrites[0], node, 0, VIEWS_EXCUSED);
}

/* Notes where the nodes that have just taken the place of `node`, ahead of `next`, came from. */
static void account(
    struct search *s, const struct ir_node *node, struct ir_node *next, bool is_root)
{
    int first_id = s->log->roots.count;
    ir_node_list with_macs = {0};

    while (s->log->roots.count < s->graph->node_limit)
        IR_PUSH(s->graph->arena, s->log->roots, IR_UNKNOWN);
    for (struct ir_node *made = next != NULL ? next->previous : s->graph->last;
         made != NULL && made->id >= first_id; made = made->previous) {
        if (is_root && (!ir_is_view(made) || ir_is_view(node)))
            s->log->roots.items[made->id] = node->id;
        if (ir_node_macs(made) > 0 && ir_node_macs(node) == 0)
            IR_PUSH(&s->scratch, with_macs, made);
    }
    IR_EACH (made, with_macs)
        ir_mark_stand_in(*made, ir_cost_on_host(&s->machine, node) * 1e6 / with_macs.count);
    IR_EACH (rule, s->used)
        ir_rewrite_record(s->graph, *rule, ir_user_name(node));
    s->used = (__typeof__(s->used)){0};
    ir_arena_clear(&s->scratch);
}

static bool is_open(const struct search *s, const struct ir_node *node)
{
    return node->place != IR_HOST
        && (node->id >= s->plan->count || s->plan->wishes[node->id] != IR_SKIPPED);
}

static bool follows_rewrite(const struct ir_node *view)
{
    for (int i = 0; i < IR_MAX_CHAIN && ir_is_view(view); i++, view = view->inputs[0]->producer)
        if (ir_was_rewritten(view))
            return true;
    return false;
}

static bool reads_new_convolution(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count && node->place != IR_HOST; i++)
        if (ir_is(ir_input_producer(node, i), "Conv")
            && ir_was_rewritten(node->inputs[i]->producer))
            return true;
    return false;
}

/* The bias that followed a MatMul belongs in the convolution that it has become. */
static bool fold_into_new_weights(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph) {
        const struct ir_rule *rule = reads_new_convolution(node) ? ir_affine_rules : NULL;
        while (rule != NULL && rule->name != NULL && !ir_rule_try(rule, node, error))
            rule++;
    }
    return error->status == IR_EXIT_OK;
}

bool ir_rewrite(struct ir_graph *graph, struct ir_judge *judge, const struct ir_rewriting *plan,
    struct ir_rewrite_log *log, struct ir_error *error)
{
    struct search s = {graph, judge, plan, log, ir_machine_of(judge->target)};

    *log = (struct ir_rewrite_log){IR_NEW(graph->arena, bool, plan->count)};
    while (log->roots.count < graph->node_limit)
        IR_PUSH(graph->arena, log->roots, IR_UNKNOWN);
    /* All verdicts come first, so that a rewrite upstream does not excuse its like downstream. */
    IR_EACH_NODE (node, graph)
        log->tried[node->id] = plan->wishes[node->id] == IR_FORCED || !ir_judge_allows(judge, node)
            || ir_must_give_image(judge, node);
    for (struct ir_node *node = graph->first, *next; node != NULL; node = next) {
        next = node->next;
        if (!is_open(&s, node) || ir_is_view(node))
            continue;
        settle(&s, node, !log->tried[node->id]);
        account(&s, node, next, true);
    }
    if (!ir_graph_sort(graph, error))
        return false;
    for (struct ir_node *node = graph->first, *next; node != NULL; node = next) {
        next = node->next;
        if (!is_open(&s, node) || !ir_is_view(node))
            continue;
        bool is_users = !follows_rewrite(node);
        settle_views(&s, node);
        account(&s, node, next, is_users);
    }
    return ir_graph_sort(graph, error) && fold_into_new_weights(graph, error);
}
