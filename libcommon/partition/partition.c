/* ircrop's work from end to end: denials and cut points, rewrites, then the cut. */
#include <stddef.h>

#include "libcommon/ops/op.h"
#include "libcommon/partition/cut.h"
#include "libcommon/partition/tail.h"
#include "libcommon/rewrite/rewrite.h"
#include "libcommon/simplify/simplify.h"

/* Only a cut shows which rewrites pay, so they are tried on copies of the graph first. */
enum { MAX_REHEARSALS = 3 };

/* How the crop section keeps the options, for a later stage that cuts again. */
struct stored_option {
    const char *key;
    size_t offset;
};

#define OFFSET(field) offsetof(struct ir_crop_options, field)
#define FIELD(type, options, stored) (*(type *)((char *)(options) + (stored).offset))

static const struct stored_option stored_lists[] = {
    {"inputs", OFFSET(inputs)},
    {"outputs", OFFSET(outputs)},
    {"deny", OFFSET(denied_ops)},
    {"deny_node", OFFSET(denied_nodes)},
};

static const struct stored_option stored_flags[] = {
    {"no_split", OFFSET(no_split)},
    {"no_rewrite", OFFSET(no_rewrite)},
    {"keep_small", OFFSET(keep_small)},
    {"approximate", OFFSET(approximate)},
};

static void put_strings(struct ir_doc *map, const char *key, ir_string_list strings)
{
    struct ir_doc *list = ir_doc_put_list(map, key);

    IR_EACH (text, strings)
        ir_doc_put_string(list, NULL, *text);
}

static ir_string_list get_strings(struct ir_arena *arena, const struct ir_doc *map, const char *key)
{
    const struct ir_doc *list = ir_doc_get(map, key);
    ir_string_list strings = {0};

    for (int i = 0; i < ir_doc_count(list); i++)
        IR_PUSH(arena, strings, ir_doc_string(ir_doc_at(list, i), NULL, ""));
    return strings;
}

static void start_section(struct ir_graph *graph, const struct ir_crop_options *options)
{
    struct ir_doc *section = ir_section_edit(graph, IR_STAGE_CROP);
    struct ir_doc *flags = ir_doc_put_map(section, "options");

    for (int i = 0; i < IR_COUNT(stored_lists); i++)
        put_strings(flags, stored_lists[i].key, FIELD(ir_string_list, options, stored_lists[i]));
    ir_doc_put_int(flags, "max_segments", options->max_segments);
    for (int i = 0; i < IR_COUNT(stored_flags); i++)
        ir_doc_put_bool(flags, stored_flags[i].key, FIELD(bool, options, stored_flags[i]));
    ir_doc_put_list(section, "rewrites");
    ir_doc_put_list(section, "obstacles");
    ir_doc_put_list(section, "notes");
}

static struct ir_crop_options stored_options(struct ir_arena *arena, const struct ir_graph *graph)
{
    const struct ir_doc *flags = ir_doc_get(ir_section(graph, IR_STAGE_CROP), "options");
    struct ir_crop_options options = {.max_segments = (int)ir_doc_int(flags, "max_segments", 0)};

    for (int i = 0; i < IR_COUNT(stored_lists); i++)
        FIELD(ir_string_list, &options, stored_lists[i]) =
            get_strings(arena, flags, stored_lists[i].key);
    for (int i = 0; i < IR_COUNT(stored_flags); i++)
        FIELD(bool, &options, stored_flags[i]) = ir_doc_bool(flags, stored_flags[i].key, false);
    return options;
}

static bool denies_any(const struct ir_graph *graph, const struct ir_judge *judge)
{
    IR_EACH_NODE (node, graph)
        if (ir_judge_denies(judge, node))
            return true;
    return false;
}

static bool check_denials(struct ir_cut *cut)
{
    const char *nearest;

    IR_EACH (op, cut->options->denied_ops)
        if (!denies_any(cut->graph, &(struct ir_judge){.denied_ops = {op, 1}})
            && !ir_operator_is_known(*op, &nearest))
            return ir_reject_at(cut->error, "--deny",
                nearest != NULL ? ir_format(cut->arena, "did you mean %s?", nearest)
                                : "give ONNX's name for it; --deny-node takes the names of nodes",
                "there is no operator \"%s\"", *op);
    IR_EACH (glob, cut->options->denied_nodes)
        if (!denies_any(cut->graph, &(struct ir_judge){.denied_nodes = {glob, 1}}))
            ir_note(cut->error, IR_WARNING, "--deny-node %s matches no node", *glob);
    return true;
}

static bool all_allowed(struct ir_cut *cut)
{
    IR_EACH_NODE (node, cut->graph)
        if (node->place != IR_HOST && !ir_judge_allows(&cut->judge, node))
            return false;
    return true;
}

/* Sets `settled` when a cut with these wishes gives no cause to change them. */
static bool rehearse(const struct ir_cut *real, struct ir_rewriting *plan, bool *settled)
{
    struct ir_arena arena = {0};
    struct ir_error quiet = {0};
    struct ir_graph *copy = ir_graph_clone(real->graph);
    struct ir_cut cut = ir_cut_new(&arena, copy, real->options, &quiet);
    struct ir_rewrite_log log;
    bool ok = ir_rewrite(copy, &cut.judge, plan, &log, &quiet);

    if (ok) {
        ir_cut_graph(&cut);
        *settled = !ir_rewrite_review(copy, cut.refused, &log, plan);
    }
    ir_graph_free(copy);
    ir_arena_clear(&arena);
    return ok || ir_error_adopt(real->error, &quiet);
}

/* An import has done this already, unless it was told not to simplify. */
static bool cancel_transposes(struct ir_cut *cut)
{
    static const struct ir_rule rule = {"cancel-transposes",
        "Transposes are pushed through other operators, which turns a channels-last graph around"};
    ir_node_list transposes = {0};

    IR_EACH_NODE (node, cut->graph)
        if (ir_is(node, "Transpose") && node->place != IR_HOST
            && !ir_judge_allows(&cut->judge, node))
            IR_PUSH(cut->arena, transposes, node);
    if (transposes.count > 1 && !ir_cancel_transposes(cut->graph, cut->error))
        return false;
    IR_EACH (node, transposes)
        if ((*node)->removed)
            ir_rewrite_record(cut->graph, &rule, ir_user_name(*node));
    return true;
}

static bool rewrite(struct ir_cut *cut)
{
    if (!cancel_transposes(cut))
        return false;

    struct ir_rewriting plan = ir_rewriting_new(cut->arena, cut->graph, cut->options->approximate);
    struct ir_rewrite_log log;
    bool settled = false;

    if (!cut->by_hand && cut->judge.denied_ops.count + cut->judge.denied_nodes.count == 0
        && all_allowed(cut))
        return true;
    for (int i = 0; i < MAX_REHEARSALS && !settled; i++)
        if (!rehearse(cut, &plan, &settled))
            return false;
    cut->plan = plan;
    return ir_rewrite(cut->graph, &cut->judge, &plan, &log, cut->error);
}

static void summarize(struct ir_cut *cut)
{
    const struct ir_doc *obstacles = ir_doc_get(ir_section(cut->graph, IR_STAGE_CROP), "obstacles");
    ir_part_list parts = ir_graph_segments(cut->arena, cut->graph);
    int segments = 0, nodes = 0;

    IR_EACH (part, parts) {
        segments += part->place == IR_ACCELERATOR;
        nodes += part->place == IR_ACCELERATOR ? part->nodes.count : 0;
    }
    if (segments == 0)
        ir_cut_note(cut, "nothing is on the accelerator of %s", cut->judge.name);
    else
        ir_note(cut->error, IR_DETAIL, "%d of %d nodes are on %s, in %d segment%s", nodes,
            cut->graph->node_count, cut->judge.name, segments, segments == 1 ? "" : "s");
    for (int i = 0; i < ir_doc_count(obstacles); i++)
        ir_note(cut->error, segments == 0 ? IR_NOTE : IR_DETAIL, "%s",
            ir_obstacle_text(cut->arena, ir_doc_at(obstacles, i)));
}

static bool reads_only_constants(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && !ir_is_constant(node->inputs[i]))
            return ir_has_trait(node, IR_READS_ONLY_SHAPE);
    return true;
}

/* A model imported with -O0 still computes its constants, which no accelerator should. */
static bool fold_if_needed(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph)
        if (reads_only_constants(node))
            return ir_fold_constants(graph, error);
    return true;
}

static bool crop(struct ir_cut *cut)
{
    const struct ir_crop_options *options = cut->options;

    if (!check_denials(cut) || !ir_cut_by_hand(cut) || !ir_cut_ahead_of_tail(cut)
        || !ir_cut_around_masks(cut))
        return false;
    IR_EACH_NODE (node, cut->graph)
        if (node->place != IR_HOST && ir_judge_denies(&cut->judge, node))
            ir_cut_demote_if_illegal(cut, node);
    if (!options->no_rewrite && !rewrite(cut))
        return false;
    ir_cut_graph(cut);
    if ((options->no_split && !ir_cut_is_whole(cut)) || !ir_cut_guard_forks(cut))
        return false;
    summarize(cut);
    return true;
}

bool ir_crop(struct ir_graph *graph, const struct ir_doc *target,
    const struct ir_crop_options *options, struct ir_error *error)
{
    struct ir_arena arena = {0};

    ir_sections_drop(graph, IR_STAGE_TARGET, IR_STAGE_RESULTS);
    IR_EACH_NODE (node, graph) {
        node->place = IR_UNPLACED;
        node->segment = IR_UNKNOWN;
        node->reason = NULL;
    }
    ir_graph_prune(graph);
    if (!options->no_rewrite && !fold_if_needed(graph, error))
        return false;

    ir_target_attach(graph, target);
    start_section(graph, options);

    struct ir_cut cut = ir_cut_new(&arena, graph, options, error);
    bool ok = crop(&cut);
    ir_arena_clear(&arena);
    return ok;
}

bool ir_crop_again(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_arena arena = {0};
    const struct ir_doc *target = ir_target_of(graph)->document;
    struct ir_crop_options options = stored_options(&arena, graph);
    bool ok = target == NULL || ir_crop(graph, target, &options, error);

    ir_arena_clear(&arena);
    return ok;
}

static void keep_inner_points(const struct ir_graph *graph, ir_string_list *names, bool is_end)
{
    int kept = 0;

    IR_EACH (name, *names) {
        ir_value_list points = {0};

        if (ir_find_cut_points(
                graph, (ir_string_list){name, 1}, is_end, &points, &(struct ir_error){0}))
            names->items[kept++] = *name;
    }
    names->count = kept;
}

bool ir_crop_remainder(struct ir_graph *graph, struct ir_error *error)
{
    const struct ir_doc *target = ir_target_of(graph)->document;
    struct ir_crop_options options = stored_options(graph->arena, graph);

    if (target == NULL) {
        ir_sections_drop(graph, IR_STAGE_MAPPING, IR_STAGE_RESULTS);
        return true;
    }
    keep_inner_points(graph, &options.inputs, false);
    keep_inner_points(graph, &options.outputs, true);
    return ir_crop(graph, target, &options, error);
}

bool ir_partition_again(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_arena arena = {0};

    if (!ir_target_of(graph)->is_given)
        return true;
    struct ir_crop_options options = stored_options(&arena, graph);
    struct ir_cut cut = ir_cut_new(&arena, graph, &options, error);

    ir_cut_graph(&cut);
    bool ok = ir_cut_guard_forks(&cut);
    ir_arena_clear(&arena);
    return ok;
}

bool ir_target_takes(const struct ir_node *node)
{
    struct ir_arena arena = {0};
    struct ir_judge judge = ir_judge_for(&arena, node->graph);

    judge.denied_ops = stored_options(&arena, node->graph).denied_ops;
    bool takes = !ir_target_of(node->graph)->is_given || ir_judge_allows(&judge, node);
    ir_arena_clear(&arena);
    return takes;
}
