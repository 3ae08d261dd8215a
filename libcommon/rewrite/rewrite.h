/* Which nodes are worth decomposing for a target, and the record of what was done. */
#ifndef IR_REWRITE_REWRITE_H
#define IR_REWRITE_REWRITE_H

#include "libcommon/decompose/legalize.h"
#include "libcommon/simplify/rule.h"
#include "libcommon/target/verdict.h"

enum ir_wish {
    IR_AS_NEEDED,
    IR_FORCED, /* legal in the whole graph, but not where the cut leaves it */
    IR_SKIPPED, /* its rewrite ends up on the host */
};

/* What to do with each node. It serves for a graph and its clones. */
struct ir_rewriting {
    enum ir_wish *wishes; /* by node id */
    int count;
    bool approximate;
};

/* What one run did, in its graph's arena. */
struct ir_rewrite_log {
    bool *tried; /* by the id of an original node */
    IR_LIST(int) roots; /* by node id: the original that it was made legal for, or IR_UNKNOWN */
};

struct ir_rewriting ir_rewriting_new(
    struct ir_arena *arena, const struct ir_graph *graph, bool approximate);

/* Nodes that are placed on the host stay as they are. Lists its work in the crop section. */
bool ir_rewrite(struct ir_graph *graph, struct ir_judge *judge, const struct ir_rewriting *plan,
    struct ir_rewrite_log *log, struct ir_error *error);

/*
 * Learns from the cut of a rewritten graph, in which the nodes marked in `refused` (by id) were
 * found illegal. True when a wish has changed.
 */
bool ir_rewrite_review(const struct ir_graph *graph, const bool *refused,
    const struct ir_rewrite_log *log, struct ir_rewriting *plan);

/* Counts a use of the rule in the crop section, and gives its entry there. */
struct ir_doc *ir_rewrite_record(
    struct ir_graph *graph, const struct ir_rule *rule, const char *node_name);

/* For a node with MACs that does the job of one without: what that job takes on the host. */
void ir_mark_stand_in(struct ir_node *node, double microseconds);
/* Negative for other nodes. */
double ir_stand_in_microseconds(const struct ir_node *node);

#endif
