/* What rewrites leave in the crop section, and what a cut teaches about them. */
#include <string.h>

#include "libcommon/graph/stage.h"
#include "libcommon/rewrite/rewrite.h"

struct ir_doc *ir_rewrite_record(
    struct ir_graph *graph, const struct ir_rule *rule, const char *node_name)
{
    struct ir_doc *section = ir_section_edit(graph, IR_STAGE_CROP);
    struct ir_doc *list = ir_doc_get(section, "rewrites"), *entry = NULL;

    if (list == NULL || list->kind != IR_DOC_LIST)
        list = ir_doc_put_list(section, "rewrites");
    for (int i = 0; i < list->count; i++)
        if (strcmp(ir_doc_string(list->items[i], "rule", ""), rule->name) == 0)
            entry = list->items[i];

    struct ir_doc *names = ir_doc_get(entry, "nodes");
    if (names == NULL || names->kind != IR_DOC_LIST) {
        entry = ir_doc_put_map(list, NULL);
        ir_doc_put_string(entry, "rule", rule->name);
        ir_doc_put_string(entry, "summary", rule->summary);
        names = ir_doc_put_list(entry, "nodes");
    }
    if (names->count == 0
        || strcmp(ir_doc_string(names->items[names->count - 1], NULL, ""), node_name) != 0)
        ir_doc_put_string(names, NULL, node_name);
    ir_doc_put_int(entry, "count", names->count);
    return entry;
}

void ir_mark_stand_in(struct ir_node *node, double microseconds)
{
    ir_doc_put_real(ir_node_section_edit(node, IR_STAGE_CROP), "stands_in_for_us", microseconds);
}

double ir_stand_in_microseconds(const struct ir_node *node)
{
    return ir_doc_real(ir_node_section(node, IR_STAGE_CROP), "stands_in_for_us", -1);
}

struct ir_rewriting ir_rewriting_new(
    struct ir_arena *arena, const struct ir_graph *graph, bool approximate)
{
    return (struct ir_rewriting){
        IR_NEW(arena, enum ir_wish, graph->node_limit), graph->node_limit, approximate};
}

bool ir_rewrite_review(const struct ir_graph *graph, const bool *refused,
    const struct ir_rewrite_log *log, struct ir_rewriting *plan)
{
    bool *built = IR_NEW(graph->arena, bool, plan->count);
    bool *paid = IR_NEW(graph->arena, bool, plan->count);
    bool changed = false;

    IR_EACH_NODE (node, graph) {
        int root = node->id < log->roots.count ? log->roots.items[node->id] : IR_UNKNOWN;
        if (root != IR_UNKNOWN) {
            built[root] = true;
            paid[root] |= node->place == IR_ACCELERATOR;
        } else if (node->id < plan->count && refused[node->id] && !log->tried[node->id]
            && plan->wishes[node->id] == IR_AS_NEEDED) {
            plan->wishes[node->id] = IR_FORCED;
            changed = true;
        }
    }
    for (int id = 0; id < plan->count; id++)
        if (built[id] && !paid[id]) {
            plan->wishes[id] = IR_SKIPPED;
            changed = true;
        }
    return changed;
}
