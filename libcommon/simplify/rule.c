#include "libcommon/simplify/rule.h"

enum { MAX_SWEEPS = 12, CHANGES_PER_NODE = 16, SPARE_CHANGES = 100000 };

static bool rule_matches(const struct ir_rule *rule, const struct ir_node *node)
{
    if (rule->roots != NULL && (node->op == NULL || !ir_is_among(node, rule->roots)))
        return false;
    return rule->matches == NULL || rule->matches(node);
}

static bool apply_rule(const struct ir_rule *rule, struct ir_node *node, bool keep_constant_nodes,
    struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, rule->name, error);

    b.keep_constant_nodes = keep_constant_nodes;
    if (rule->apply(&b, node))
        return true;
    ir_build_discard(&b);
    return false;
}

bool ir_rule_try(const struct ir_rule *rule, struct ir_node *node, struct ir_error *error)
{
    return rule_matches(rule, node) && apply_rule(rule, node, false, error);
}

static bool change_node(
    const struct ir_driver *driver, struct ir_node *node, struct ir_error *error)
{
    if (driver->visit != NULL && driver->visit(driver->context, node, error))
        return true;
    for (int i = 0; driver->rules[i] != NULL && error->status == IR_EXIT_OK; i++) {
        const struct ir_rule *rule = driver->rules[i];

        if (!rule_matches(rule, node)
            || (driver->allows != NULL && !driver->allows(driver->context, rule, node))
            || !apply_rule(rule, node, driver->keep_constant_nodes, error))
            continue;
        if (driver->applied != NULL)
            driver->applied(driver->context, rule, node);
        return true;
    }
    return false;
}

static int64_t sweep(struct ir_graph *graph, const struct ir_driver *driver, struct ir_error *error)
{
    int64_t limit = (int64_t)graph->node_count * CHANGES_PER_NODE + SPARE_CHANGES, changes = 0;
    struct ir_node *node = graph->first;

    while (node != NULL && changes < limit && error->status == IR_EXIT_OK) {
        struct ir_node *settled = node->previous;

        if (!change_node(driver, node, error)) {
            node = ir_node_after(node);
            continue;
        }
        changes++;
        while (settled != NULL && settled->removed)
            settled = settled->previous;
        node = settled != NULL ? settled->next : graph->first;
    }
    return changes;
}

bool ir_apply_rules(struct ir_graph *graph, struct ir_driver *driver, struct ir_error *error)
{
    for (int i = 0; i < MAX_SWEEPS; i++) {
        int64_t changes = sweep(graph, driver, error);

        driver->changes += changes;
        if (changes == 0)
            break;
    }
    return error->status == IR_EXIT_OK;
}
