/* The language in which a target states what it can run. irpipe-target(5) is its reference. */
#ifndef IR_TARGET_CONDITION_H
#define IR_TARGET_CONDITION_H

#include "libcommon/graph/graph.h"

/* A node under judgement. */
struct ir_subject {
    const struct ir_node *node;
    const char *op; /* the name under which a target lists it */
    int64_t batch; /* the model's */
};

struct ir_term;

struct ir_condition {
    const char *text;
    const struct ir_term *claim;
    const struct ir_term *guard; /* what follows "if"; may be NULL */
    const char *fix; /* the usual remedy for the claim's first fact; may be NULL */
    bool looks_around; /* the answer depends on where the segment ends */
};

/* A mistake is status 2, with no `where`. */
bool ir_condition_parse(struct ir_arena *arena, const char *text, struct ir_condition *condition,
    struct ir_error *error);

bool ir_condition_holds(const struct ir_condition *condition, const struct ir_subject *subject);

/* The facts that it mentions, as they are: "kernel is [9, 9], stride is [2, 2]". May be empty. */
const char *ir_condition_actual(
    struct ir_arena *arena, const struct ir_condition *condition, const struct ir_subject *subject);

#endif
