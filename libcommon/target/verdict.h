/* Whether a target can run a node, and every reason why not. */
#ifndef IR_TARGET_VERDICT_H
#define IR_TARGET_VERDICT_H

#include "libcommon/target/target.h"

struct ir_violation {
    const char *rule; /* the same for every node that breaks it */
    const char *cause; /* with the allowed and the actual values */
    const char *fix;
    const char *source; /* of the fact; may be NULL */
    bool assumed;
};

typedef IR_LIST(struct ir_violation) ir_violation_list;

struct ir_judge {
    struct ir_arena *arena;
    const struct ir_target *target;
    const char *name;
    int64_t batch, opset;
    bool is_cpu; /* it runs what ir2c can write; clear it to ask the vendor's importer instead */
    ir_string_list denied_ops, denied_nodes;
    struct ir_names entries; /* all of an operator's conditions, gathered when it is first met */
};

/* For the graph's own target, which it must have. It denies nothing. */
struct ir_judge ir_judge_for(struct ir_arena *arena, const struct ir_graph *graph);

bool ir_judge_allows(struct ir_judge *judge, const struct ir_node *node);
/* Empty when it is allowed. The texts go in the judge's arena. */
ir_violation_list ir_judge_node(struct ir_judge *judge, const struct ir_node *node);
bool ir_judge_denies(const struct ir_judge *judge, const struct ir_node *node);
/* Whether the verdict can change with the cut. */
bool ir_judge_looks_around(struct ir_judge *judge, const struct ir_node *node);

/* The cause, with a mark if it rests on an assumed fact. */
const char *ir_violation_text(struct ir_arena *arena, const struct ir_violation *violation);

/* On a target that is only a CPU, warns of what its vendor's own importer would refuse. */
void ir_warn_of_importer(const struct ir_graph *graph, const struct ir_error *error);

#endif
