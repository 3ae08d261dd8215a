/* Rewrite rules, and the driver that applies a set of them until none matches. */
#ifndef IR_SIMPLIFY_RULE_H
#define IR_SIMPLIFY_RULE_H

#include "libcommon/ops/op.h"

struct ir_rule {
    const char *name; /* "sub-to-add"; the `made_by` of the nodes that it builds */
    const char *summary; /* "x - c becomes x + (-c)" */
    const char *roots; /* the operators at which it starts, with spaces between; NULL for all */
    bool bit_exact;
    bool (*matches)(const struct ir_node *node); /* NULL when `apply` decides alone */
    /*
     * `b` builds ahead of `node`. True when the graph has changed. False with no error set means
     * that the rule does not apply after all, and whatever `b` made is discarded.
     */
    bool (*apply)(struct ir_builder *b, struct ir_node *node);
};

/* One rule at one node. True when the graph has changed; a failure shows in `error->status`. */
bool ir_rule_try(const struct ir_rule *rule, struct ir_node *node, struct ir_error *error);

struct ir_driver {
    const struct ir_rule *const *rules; /* ended by NULL; the first that applies wins */
    /* Each hook may be NULL. `visit` comes before the rules, and answers as `apply` does. */
    bool (*visit)(void *context, struct ir_node *node, struct ir_error *error);
    bool (*allows)(void *context, const struct ir_rule *rule, const struct ir_node *node);
    /* `node` may be removed by now; its name and origins stay readable. */
    void (*applied)(void *context, const struct ir_rule *rule, const struct ir_node *node);
    void *context;
    bool keep_constant_nodes; /* for the builders; see build.h */
    int64_t changes; /* counted up by the driver */
};

/*
 * Visits the nodes in order, and those that a rule builds ahead of its root straight away. The
 * sweeps, and the changes in each, are bounded, so rules that undo each other still end.
 */
bool ir_apply_rules(struct ir_graph *graph, struct ir_driver *driver, struct ir_error *error);

#endif
