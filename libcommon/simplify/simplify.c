#include "libcommon/simplify/simplify.h"

#include <string.h>

#include "libcommon/graph/part.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/simplify/steps.h"

enum { MAX_ROUNDS = 8 };

struct schedule {
    const struct ir_rule *families[20];
    bool merges_duplicates, moves_layouts;
};

static const struct schedule everything = {
    {ir_control_rules, ir_sequence_rules, ir_noop_rules, ir_reshape_rules, ir_transpose_rules,
        ir_merge_rules, ir_affine_rules, ir_product_rules, ir_activation_rules,
        ir_normalization_rules, ir_rectifier_rules, ir_exponential_rules, ir_reduction_rules,
        ir_rearrangement_rules, ir_dilation_rules, ir_attention_rules, ir_counting_rules},
    .merges_duplicates = true,
    .moves_layouts = true,
};
static const struct schedule folding = {{ir_control_rules, ir_sequence_rules}};
static const struct schedule layouts = {
    {ir_reshape_rules, ir_transpose_rules}, .moves_layouts = true};

struct simplifier {
    const struct schedule *schedule;
    IR_LIST(const struct ir_rule *) rules;
    struct ir_fold_budget budget;
    struct ir_arena arena;
};

static bool visit(void *context, struct ir_node *node, struct ir_error *error)
{
    struct simplifier *simplifier = context;

    ir_node_prune(node);
    if (node->removed)
        return true;
    /* What was folded above this node may have revealed its shapes. */
    if (!ir_has_static_outputs(node) && !ir_infer_node(node, error))
        return false;
    return ir_fold_node(&simplifier->budget, node, error);
}

static bool allows(void *context, const struct ir_rule *rule, const struct ir_node *node)
{
    (void)context;
    (void)rule;
    return node->place != IR_HOST;
}

static bool run_schedule(
    struct simplifier *simplifier, struct ir_graph *graph, struct ir_error *error);

static struct ir_graph *copy_of(const struct ir_node *node, const struct ir_graph *body)
{
    struct ir_graph *copy = ir_subgraph_new(node->graph);
    struct ir_value **outputs = IR_NEW(copy->arena, struct ir_value *, body->outputs.count);

    copy->name = body->name;
    IR_EACH (item, body->inputs) {
        struct ir_value *input = ir_value_new(copy, (*item)->name);

        input->tensor = (*item)->tensor;
        input->element_type = (*item)->element_type;
        input->quant = (*item)->quant;
        input->extra = (*item)->extra;
        ir_graph_add_input(copy, input);
    }
    /* Folding may have revealed the shapes of what it captures. */
    for (int back = 1; back <= node->capture_count; back++)
        copy->inputs.items[copy->inputs.count - back]->shape =
            *ir_input_shape(node, node->input_count - back);
    ir_graph_inline(copy, NULL, body, copy->inputs.items, outputs);
    for (int i = 0; i < body->outputs.count; i++)
        ir_graph_add_output(copy, outputs[i]);
    return copy;
}

/*
 * A branch that is never taken may not fit the shapes at hand. That is no fault, but runtimes
 * refuse a file in which folding has brought it to light, so such a branch stays as it was written.
 */
static void simplify_subgraph(
    struct simplifier *simplifier, const struct ir_node *node, struct ir_graph **body)
{
    struct ir_graph *copy = copy_of(node, *body);
    struct ir_error trial = {0};

    if (run_schedule(simplifier, copy, &trial))
        *body = copy;
}

/* Says whether there were any. */
static bool simplify_subgraphs(struct simplifier *simplifier, struct ir_graph *graph)
{
    bool found = false;

    IR_EACH_NODE (node, graph) {
        IR_EACH (attribute, node->attributes) {
            if (attribute->kind == IR_ATTR_GRAPH && node->op != NULL) {
                simplify_subgraph(simplifier, node, &attribute->graph);
                found = true;
            }
        }
    }
    return found;
}

static bool run_schedule(
    struct simplifier *simplifier, struct ir_graph *graph, struct ir_error *error)
{
    const struct schedule *schedule = simplifier->schedule;
    struct ir_driver driver = {.rules = simplifier->rules.items,
        .visit = visit,
        .allows = allows,
        .context = simplifier,
        .keep_constant_nodes = true};

    ir_graph_prune(graph);
    for (int round = 0; ir_apply_rules(graph, &driver, error); round++) {
        if (round == MAX_ROUNDS)
            break;

        bool changed = schedule->merges_duplicates && ir_merge_duplicates(graph);
        if (schedule->moves_layouts)
            changed |= ir_move_layouts(graph, error);
        if (round == 0)
            changed |= simplify_subgraphs(simplifier, graph);
        if (!changed)
            break;
    }
    return error->status == IR_EXIT_OK;
}

static bool run(const struct schedule *schedule, struct ir_graph *graph, struct ir_error *error)
{
    struct simplifier simplifier = {.schedule = schedule, .budget = ir_fold_budget_for(graph)};

    for (int i = 0; schedule->families[i] != NULL; i++)
        for (const struct ir_rule *rule = schedule->families[i]; rule->name != NULL; rule++)
            IR_PUSH(&simplifier.arena, simplifier.rules, rule);
    IR_PUSH(&simplifier.arena, simplifier.rules, NULL);

    bool ok = run_schedule(&simplifier, graph, error);

    ir_arena_clear(&simplifier.arena);
    return ok;
}

static bool refuse_unknown_name(
    const struct ir_graph *graph, const char *name, struct ir_error *error)
{
    struct ir_suggestion suggestion = {.typed = name};

    IR_EACH_NODE (node, graph) {
        ir_suggest(&suggestion, node->name);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                ir_suggest(&suggestion, node->outputs[i]->name);
    }
    return ir_reject_at(error, "--keep",
        suggestion.best != NULL ? ir_format(graph->arena, "did you mean \"%s\"?", suggestion.best)
                                : "import with -O0, and list the names with irreport -f ir",
        "the model has no tensor or node named \"%s\"", name);
}

bool ir_check_kept_names(
    const struct ir_graph *graph, const struct ir_simplify_options *options, struct ir_error *error)
{
    IR_EACH (name, options->keep)
        if (ir_value_named(graph, *name) == NULL && ir_node_named(graph, *name) == NULL)
            return refuse_unknown_name(graph, *name, error);
    return true;
}

static void protect(struct ir_graph *graph, struct ir_value *value)
{
    if (value != NULL && !value->is_output && value->producer != NULL)
        ir_graph_add_output(graph, value);
}

/* Every rule leaves graph outputs alone, so what must be kept is one for the time being. */
static void protect_named(struct ir_graph *graph, const char *name)
{
    struct ir_value *value = ir_value_named(graph, name);
    struct ir_node *node = value == NULL ? ir_node_named(graph, name) : NULL;

    protect(graph, value);
    for (int i = 0; node != NULL && i < node->output_count; i++)
        protect(graph, node->outputs[i]);
}

static void keep_first_outputs(struct ir_graph *graph, int count)
{
    struct ir_value **outputs =
        ir_arena_copy(graph->arena, graph->outputs.items, (size_t)count * sizeof *outputs);

    ir_graph_clear_outputs(graph);
    for (int i = 0; i < count; i++)
        ir_graph_add_output(graph, outputs[i]);
    ir_graph_prune(graph);
}

static bool is_an_origin(const struct ir_graph *graph, const char *name)
{
    IR_EACH_NODE (node, graph)
        IR_EACH (origin, node->origins)
            if (strcmp(origin->name, name) == 0)
                return true;
    return false;
}

/*
 * A node that changes nothing leaves no heir, so it could not be a cut point. A trial shows which
 * kept nodes those are, and they go to the host for the time being, where no rule reaches.
 */
static bool shelter_named(struct ir_graph *graph, ir_string_list names)
{
    struct ir_graph *trial = NULL;
    bool shelters = false;

    IR_EACH (name, names) {
        struct ir_node *node = ir_node_named(graph, *name);

        if (node == NULL || node->place != IR_UNPLACED || ir_value_named(graph, *name) != NULL)
            continue;
        if (trial == NULL) {
            trial = ir_graph_clone(graph);
            run(&everything, trial, &(struct ir_error){0});
        }
        if (!is_an_origin(trial, ir_user_name(node))) {
            node->place = IR_HOST;
            shelters = true;
        }
    }
    ir_graph_free(trial);
    return shelters;
}

bool ir_simplify(
    struct ir_graph *graph, const struct ir_simplify_options *options, struct ir_error *error)
{
    int output_count = graph->outputs.count;

    if (options != NULL && !ir_check_kept_names(graph, options, error))
        return false;
    for (int i = 0; options != NULL && i < options->keep.count; i++)
        protect_named(graph, options->keep.items[i]);

    bool shelters = options != NULL && shelter_named(graph, options->keep);
    bool ok = run(&everything, graph, error);

    /* What was built beside them took their place too. */
    if (shelters)
        IR_EACH_NODE (node, graph)
            node->place = IR_UNPLACED;
    if (graph->outputs.count != output_count)
        keep_first_outputs(graph, output_count);
    return ok;
}

bool ir_fold_constants(struct ir_graph *graph, struct ir_error *error)
{
    return run(&folding, graph, error);
}

bool ir_cancel_transposes(struct ir_graph *graph, struct ir_error *error)
{
    return run(&layouts, graph, error);
}
