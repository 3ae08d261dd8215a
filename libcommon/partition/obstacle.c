/* Why nodes are on the host: each node's reason, and the crop section's grouped list. */
#include <string.h>

#include "libcommon/ops/op.h"
#include "libcommon/partition/cut.h"

enum { NAMES_SHOWN = 3, ROOM_FOR_ENDING = 100 };

static struct ir_doc *list_in(struct ir_doc *map, const char *key)
{
    struct ir_doc *list = ir_doc_get(map, key);

    return list != NULL && list->kind == IR_DOC_LIST ? list : ir_doc_put_list(map, key);
}

static struct ir_doc *crop_list(struct ir_cut *cut, const char *key)
{
    return list_in(ir_section_edit(cut->graph, IR_STAGE_CROP), key);
}

static const char *group_key(
    struct ir_cut *cut, const char *op, const char *step, const char *rule, const char *fix)
{
    return ir_format(cut->arena, "%s\n%s\n%s\n%s", op, step != NULL ? step : "", rule, fix);
}

static void index_obstacles(struct ir_cut *cut, const struct ir_doc *list)
{
    for (int i = 0; i < list->count; i++) {
        struct ir_doc *item = list->items[i];
        if (item->kind == IR_DOC_MAP)
            ir_names_put(cut->arena, &cut->obstacles,
                group_key(cut, ir_doc_string(item, "op", ""), ir_doc_string(item, "made_by", NULL),
                    ir_doc_string(item, "rule", ""), ir_doc_string(item, "fix", "")),
                item);
    }
}

static struct ir_doc *group_for(
    struct ir_cut *cut, const struct ir_node *node, const struct ir_violation *why)
{
    struct ir_doc *list = crop_list(cut, "obstacles");
    const char *key = group_key(cut, node->op_type, node->made_by, why->rule, why->fix);

    if (cut->obstacles.count == 0)
        index_obstacles(cut, list);
    struct ir_doc *group = ir_names_get(&cut->obstacles, key);
    if (group != NULL)
        return group;
    group = ir_doc_put_map(list, NULL);
    ir_doc_put_string(group, "op", node->op_type);
    ir_doc_put_string(group, "made_by", node->made_by);
    ir_doc_put_string(group, "rule", why->rule);
    ir_doc_put_string(group, "cause", why->cause);
    ir_doc_put_string(group, "fix", why->fix);
    ir_doc_put_string(group, "source", why->source);
    ir_doc_put_bool(group, "assumed", why->assumed);
    ir_names_put(cut->arena, &cut->obstacles, key, group);
    return group;
}

void ir_cut_demote(struct ir_cut *cut, struct ir_node *node, const struct ir_violation *why)
{
    struct ir_doc *group = group_for(cut, node, why), *names = list_in(group, "nodes");
    const char *text = ir_violation_text(cut->arena, why);

    ir_doc_put_string(names, NULL, ir_user_name(node));
    ir_doc_put_int(group, "count", names->count);
    node->reason = node->place == IR_HOST && node->reason != NULL
        ? ir_format(cut->graph->arena, "%s. %s", node->reason, text)
        : ir_string(cut->graph->arena, text);
    node->place = IR_HOST;
}

static const char *fix_for_skipped(const struct ir_cut *cut, const struct ir_node *node)
{
    const struct ir_crop_options *options = cut->options;

    return ir_node_macs(node) > 0 && !ir_has_trait(node, IR_CONTROLS) && !options->keep_small
            && !options->no_split
        ? "try --keep-small: a rewrite would make it legal, but would not pay here"
        : "none is needed: a rewrite would make it legal, but would not pay here";
}

bool ir_cut_demote_if_illegal(struct ir_cut *cut, struct ir_node *node)
{
    ir_violation_list found = ir_judge_node(&cut->judge, node);

    IR_EACH (violation, found) {
        if (node->id < cut->plan.count && cut->plan.wishes[node->id] == IR_SKIPPED)
            violation->fix = fix_for_skipped(cut, node);
        ir_cut_demote(cut, node, violation);
    }
    return found.count > 0;
}

struct ir_violation ir_cut_limit(const struct ir_limit *limit, const char *cause, const char *fix)
{
    return (struct ir_violation){
        limit->key, cause, fix, limit->evidence.source, limit->evidence.assumed};
}

void ir_cut_note(struct ir_cut *cut, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = ir_vformat(cut->arena, format, arguments);
    va_end(arguments);
    ir_doc_put_string(crop_list(cut, "notes"), NULL, text);
    ir_note(cut->error, IR_NOTE, "%s", text);
}

const char *ir_obstacle_text(struct ir_arena *arena, const struct ir_doc *obstacle)
{
    const struct ir_doc *names = ir_doc_get(obstacle, "nodes");
    const char *text = ir_doc_string(obstacle, "op", "");
    const char *step = ir_doc_string(obstacle, "made_by", NULL);
    int count = ir_doc_count(names);

    if (step != NULL)
        text = ir_format(arena, "%s, made by %s from", text, step);
    for (int i = 0; i < IR_MIN(count, NAMES_SHOWN); i++)
        text = ir_format(arena, "%s%s \"%s\"", text, i > 0 ? "," : "",
            ir_doc_string(ir_doc_at(names, i), NULL, ""));
    if (count > NAMES_SHOWN)
        text = ir_format(arena, "%s and %d more", text, count - NAMES_SHOWN);
    return ir_format(arena, "%s: %s%s; fix: %s", text, ir_doc_string(obstacle, "cause", ""),
        ir_doc_bool(obstacle, "assumed", false) ? " (assumed)" : "",
        ir_doc_string(obstacle, "fix", "none"));
}

bool ir_cut_is_whole(struct ir_cut *cut)
{
    const struct ir_doc *list = crop_list(cut, "obstacles");
    const char *text = "";
    int count = 0, overflow = 0;

    for (int i = 0; i < list->count; i++) {
        if (strcmp(ir_doc_string(list->items[i], "rule", ""), IR_OUTSIDE_CUT) == 0)
            continue;
        const char *line = ir_obstacle_text(cut->arena, list->items[i]);
        count++;
        if (strlen(text) + strlen(line) + 2 * (size_t)ROOM_FOR_ENDING < sizeof cut->error->cause) {
            text = ir_format(cut->arena, "%s\n%s", text, line);
        } else {
            ir_note(cut->error, IR_WARNING, "%s", line);
            overflow++;
        }
    }
    return count == 0
        || ir_fail_at(cut->error, "--no-split",
            "drop --no-split to run those nodes on the host, or change the model",
            "%d obstacle%s the model from running wholly on %.50s%s:%s", count,
            count == 1 ? " keeps" : "s keep", cut->judge.name,
            overflow > 0 ? ", some of them listed above" : "", text);
}
