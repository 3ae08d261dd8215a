/* The search: build a decomposition, judge what it built, decompose that in turn, or undo it all.
 */
#include <stdlib.h>

#include "libcommon/decompose/rules.h"

/* The attempts below one decomposition are bounded, with more for one that builds many nodes. */
enum { MAX_DEPTH = 6, ATTEMPTS = 100, ATTEMPTS_FOR_A_NODE = 4 };

enum { USUAL = IR_GENERAL | IR_FITTING, ANY_PURPOSE = USUAL | IR_COSTLY };

/* Each round of a search takes in more of the table, at every depth. */
static const unsigned plain_rounds[] = {USUAL, ANY_PURPOSE, 0};
static const unsigned accelerator_rounds[] = {IR_FITTING, USUAL, ANY_PURPOSE, 0};

/* One go through the table for one node. */
struct sweep {
    unsigned purposes;
    bool nests;
};

/* A fitting applies to nearly anything, so it comes late unless it is enough by itself. */
static const struct sweep plain_sweeps[] = {
    {IR_GENERAL, true}, {IR_FITTING, false}, {IR_FITTING, true}, {IR_COSTLY, true}, {0}};
static const struct sweep accelerator_sweeps[] = {{ANY_PURPOSE, true}, {0}};

struct search {
    const struct ir_legalizer *legalizer;
    unsigned purposes; /* of this round */
    struct ir_arena scratch;
    struct {
        const struct ir_decomposition *rule;
        const struct ir_op *op;
    } stack[MAX_DEPTH];
    int depth, attempts_left;
    IR_LIST(const struct ir_decomposition *) used;
};

/* How much of what a decomposition builds must be accepted as it is. */
enum demand { VIEWS_EXCUSED = 1 << 0, MAY_NEST = 1 << 1 };

struct trial {
    struct ir_node *node;
    int first_id; /* of the nodes that it made, which lie just ahead of `node` */
    struct ir_builder b;
    struct ir_value **results;
};

static bool settle(struct search *s, struct ir_node *node, bool legal);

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

static bool result_fits(const struct ir_value *old, const struct ir_value *result)
{
    if (old == NULL || result == NULL)
        return !ir_is_needed(old);
    return result != old && result->type == old->type
        && (ir_shape_equal(&result->shape, &old->shape) || !ir_shape_is_static(&result->shape)
            || !ir_shape_is_static(&old->shape));
}

static bool results_fit(const struct trial *t)
{
    for (int i = 0; i < t->node->output_count; i++) {
        const struct ir_value *old = t->node->outputs[i];
        struct ir_value *result = t->results[i];

        if (!result_fits(old, result))
            return false;
        /* The model may declare a shape that inference does not find. */
        if (old != NULL && result != NULL && result->id > old->id
            && !ir_shape_is_static(&result->shape) && old->shape.rank != IR_UNKNOWN)
            result->shape = old->shape;
    }
    return true;
}

/* Some rules for views ask what reads them, so the real readers are lent for the verdict. */
static bool views_are_legal(struct search *s, const struct trial *t, ir_node_list made)
{
    struct ir_value *old = t->node->outputs[0];
    IR_LIST(struct ir_use) lent = {0};
    bool legal = true;

    for (const struct ir_use *use = old != NULL ? old->uses : NULL; use != NULL; use = use->next)
        IR_PUSH(&s->scratch, lent, *use);
    IR_EACH (use, lent)
        ir_node_set_input(use->node, use->index, t->results[0]);
    IR_EACH (node, made)
        legal = legal && (!ir_is_view(*node) || ir_is_accepted(s->legalizer, *node));
    IR_EACH (use, lent)
        ir_node_set_input(use->node, use->index, old);
    return legal;
}

/* A nested decomposition may come upon the node itself, as a view that is there already. */
static bool leans_on_node(const struct trial *t)
{
    for (int i = 0; i < t->node->output_count; i++)
        for (const struct ir_use *use = t->node->outputs[i] != NULL ? t->node->outputs[i]->uses
                                                                    : NULL;
             use != NULL; use = use->next)
            if (use->node->id >= t->first_id)
                return true;
    return false;
}

/* What leads only to an output that nothing reads need not be accepted. */
static void drop_needless_results(struct trial *t)
{
    bool any = false;

    for (int i = 0; i < t->node->output_count; i++)
        any |= ir_is_needed(t->node->outputs[i]);
    for (int i = 0; any && i < t->node->output_count; i++)
        if (!ir_is_needed(t->node->outputs[i]))
            t->results[i] = NULL;
}

static bool is_acceptable(struct search *s, struct trial *t, unsigned demand)
{
    drop_needless_results(t);

    struct ir_node *holder = hold(t->node, t->node->output_count, t->results);
    bool defers_views = s->legalizer->for_accelerator, ok = true, has_work = false;

    for (int i = t->b.made.count - 1; i >= 0; i--)
        ir_node_prune(t->b.made.items[i]);
    for (int i = 0; ok && i < t->b.made.count; i++) {
        struct ir_node *node = t->b.made.items[i];
        if (node->removed || (defers_views && ir_is_view(node)))
            continue;
        /* An operator that is only a definition goes no further than it does at import. */
        bool legal =
            (node->op == NULL || node->op->run != NULL) && ir_is_accepted(s->legalizer, node);
        ok = demand & MAY_NEST ? settle(s, node, legal) : legal;
        has_work = true;
    }
    ok = ok && !leans_on_node(t);
    for (int i = 0; i < t->node->output_count; i++)
        t->results[i] = ir_input(holder, i);
    ir_node_remove(holder);
    if (!ok || !defers_views || ((demand & VIEWS_EXCUSED) && (has_work || ir_is_view(t->node))))
        return ok;
    return views_are_legal(s, t, made_by_trial(s, t));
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

static bool any_activation(const struct ir_node *node, bool (*test)(const struct ir_quant *grid))
{
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const struct ir_value *value =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (ir_is_variable(value) && value->quant != NULL && (test == NULL || test(value->quant)))
            return true;
    }
    return false;
}

static bool is_per_channel(const struct ir_quant *grid)
{
    return grid->count > 1;
}

static bool attempt(struct search *s, const struct ir_decomposition *rule, struct ir_node *node,
    int variant, unsigned demand)
{
    const struct ir_legalizer *legalizer = s->legalizer;

    if ((s->depth > 0 && s->attempts_left <= 0)
        || (legalizer->permits != NULL
            && !legalizer->permits(rule, variant, node, legalizer->context)))
        return false;

    struct ir_error failure = {0}; /* a decomposition that cannot be built does not apply */
    struct trial t = {node, node->graph->node_limit, ir_builder_at(node, rule->name, &failure),
        IR_NEW(&s->scratch, struct ir_value *, node->output_count + IR_SPARE_RESULTS)};
    struct ir_attempt a = {&t.b, legalizer, node, ir_input(node, 0), ir_output(node, 0), variant,
        any_activation(node, NULL), t.results};
    int used = s->used.count;

    t.results[0] = rule->build(&a);
    if (s->depth > 0)
        s->attempts_left -= t.b.made.count > 0;
    else
        s->attempts_left = ATTEMPTS + ATTEMPTS_FOR_A_NODE * t.b.made.count;
    if (s->depth == 0 && failure.status != IR_EXIT_OK && legalizer->obstacle != NULL)
        ir_error_adopt(legalizer->obstacle, &failure);
    s->stack[s->depth].rule = rule;
    s->stack[s->depth++].op = node->op;
    IR_PUSH(&s->scratch, s->used, rule);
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

static bool takes(const struct ir_decomposition *rule, const struct ir_node *node)
{
    const struct ir_value *y = ir_output(node, 0);

    if (node->op == NULL || (y == NULL && !ir_has_trait(node, IR_RECURRENT))
        || (rule->roots != NULL && !ir_is_among(node, rule->roots))
        || node->input_count < node->op->inputs.min)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && node->inputs[i]->type == IR_UNDEFINED)
            return false; /* behind a carried operator, where inference has checked nothing */
    return (!(rule->traits & IR_ON_REALS) || (y != NULL && ir_type_is_float(y->type)))
        && ((rule->traits & IR_ANY_SHAPES)
            || (y != NULL && ir_input(node, 0) != NULL && ir_has_fixed_shapes(node)))
        && !any_activation(node, is_per_channel);
}

static bool may_try(
    const struct search *s, const struct ir_decomposition *rule, const struct ir_node *node)
{
    const struct ir_legalizer *legalizer = s->legalizer;
    unsigned traits = rule->traits;
    unsigned barred =
        IR_APPROXIMATES | IR_UNQUANTIZES | (legalizer->for_accelerator ? IR_NEEDS_FLOATS : 0);

    if (s->depth == MAX_DEPTH || !(traits & s->purposes) || (traits & barred & ~legalizer->allowed)
        || !takes(rule, node))
        return false;
    if ((traits & IR_IN_RESERVE) && s->purposes == IR_FITTING)
        return false;
    for (int i = 0; i < s->depth; i++)
        if (s->stack[i].rule == rule && (s->stack[i].op == node->op || !(traits & IR_GENERAL)))
            return false;
    return ((traits & IR_ON_CODES) || !legalizer->keeps_codes || !any_activation(node, NULL))
        && !((traits & IR_ADDS_ZERO_WEIGHTS) && ir_may_hold_infinity(node->inputs[0]));
}

static bool try_variants(
    struct search *s, const struct ir_decomposition *rule, struct ir_node *node, unsigned demand)
{
    for (int variant = 0; variant < IR_MAX(rule->variants, 1); variant++)
        if (attempt(s, rule, node, variant, demand))
            return true;
    return false;
}

/* Given a choice, a variant that is accepted as it is beats one that needs more decomposing. */
static bool try_family(
    struct search *s, const struct ir_decomposition *rule, struct ir_node *node, struct sweep sweep)
{
    for (; rule != NULL && rule->name != NULL; rule++)
        if ((rule->traits & sweep.purposes) && may_try(s, rule, node)
            && (((rule->variants > 1 || !sweep.nests) && try_variants(s, rule, node, 0))
                || (sweep.nests && try_variants(s, rule, node, MAY_NEST | VIEWS_EXCUSED))))
            return true;
    return false;
}

static bool follow_layout(struct search *s, struct ir_node *node, bool legal)
{
    return may_try(s, &ir_follow_layout_rule, node)
        && attempt(s, &ir_follow_layout_rule, node, !legal, VIEWS_EXCUSED | (legal ? 0 : MAY_NEST));
}

static bool settle(struct search *s, struct ir_node *node, bool legal)
{
    bool for_accelerator = s->legalizer->for_accelerator;

    if ((for_accelerator && follow_layout(s, node, legal)) || legal)
        return true;
    for (const struct sweep *sweep = for_accelerator ? accelerator_sweeps : plain_sweeps;
         sweep->purposes != 0; sweep++) {
        if (try_family(s, s->legalizer->own, node, *sweep))
            return true;
        for (const struct ir_decomposition *const *family = ir_decomposition_families;
             *family != NULL; family++)
            if ((*family != ir_view_forms || ir_is_view(node))
                && try_family(s, *family, node, *sweep))
                return true;
    }
    return false;
}

static struct search search_for(const struct ir_legalizer *legalizer)
{
    return (struct search){legalizer, USUAL};
}

static bool finish(struct search *s, const struct ir_node *node, bool replaced)
{
    IR_EACH (rule, s->used)
        if (s->legalizer->applied != NULL)
            s->legalizer->applied(*rule, node, s->legalizer->context);
    ir_arena_clear(&s->scratch);
    return replaced;
}

bool ir_legalize_node(struct ir_node *node, const struct ir_legalizer *legalizer)
{
    const unsigned *round = legalizer->for_accelerator ? accelerator_rounds : plain_rounds;
    struct search s = search_for(legalizer);
    bool replaced = false;

    for (; *round != 0 && !(*round & IR_COSTLY & ~legalizer->allowed) && !replaced; round++) {
        s.purposes = *round;
        replaced = settle(&s, node, false);
    }
    return finish(&s, node, replaced);
}

bool ir_follow_layout(struct ir_node *node, const struct ir_legalizer *legalizer)
{
    struct search s = search_for(legalizer);

    return finish(&s, node, follow_layout(&s, node, true));
}

static bool ends_chain(const struct ir_value *value)
{
    for (const struct ir_use *use = value->uses; use != NULL; use = use->next)
        if (!ir_is_view(use->node))
            return true;
    return value->is_output;
}

/* The first decomposition of views merges them, which is worth doing even if that is illegal. */
static bool settle_views(struct search *s, struct ir_node *node)
{
    struct ir_value *end = node->outputs[0];

    if (!ends_chain(end) || !ir_views_are_unwanted(s->legalizer, end, true))
        return false;

    bool illegal = ir_views_are_unwanted(s->legalizer, end, false);
    if (attempt(s, &ir_view_forms[0], node, 0, 0))
        return true;
    for (const struct ir_decomposition *rule = &ir_view_forms[1]; illegal && rule->name != NULL;
         rule++)
        if (may_try(s, rule, node) && try_variants(s, rule, node, MAY_NEST))
            return true;
    return illegal && attempt(s, &ir_view_forms[0], node, 0, VIEWS_EXCUSED);
}

bool ir_legalize_views(struct ir_node *view, const struct ir_legalizer *legalizer)
{
    struct search s = search_for(legalizer);

    s.purposes = IR_FITTING;
    return finish(&s, view, ir_is_view(view) && settle_views(&s, view));
}

static bool anything(const struct ir_node *node, void *context)
{
    (void)node;
    (void)context;
    return true;
}

bool ir_decompose_by(struct ir_node *node, const struct ir_decomposition *rule, int variant)
{
    struct ir_legalizer legalizer = {anything};
    struct search s = search_for(&legalizer);

    return finish(&s, node, takes(rule, node) && attempt(&s, rule, node, variant, MAY_NEST));
}

bool ir_legalize_with(
    struct ir_graph *graph, struct ir_legalizer *legalizer, struct ir_error *error)
{
    bool changed = false;

    for (struct ir_node *node = graph->first, *next; node != NULL; node = next) {
        next = node->next;
        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH
                && !ir_legalize_with(attribute->graph, legalizer, error))
                return false;
        if (ir_is_accepted(legalizer, node))
            continue;
        if (!ir_legalize_node(node, legalizer)) {
            legalizer->refused = node;
            return ir_fail(error, node, NULL,
                "this form of %s cannot be written with the operators at hand", node->op_type);
        }
        changed = true;
    }
    return !changed || ir_graph_sort(graph, error);
}

bool ir_legalize(struct ir_graph *graph, ir_accepts *accepts, void *context, struct ir_error *error)
{
    return ir_legalize_with(graph, &(struct ir_legalizer){accepts, context, IR_COSTLY}, error);
}
