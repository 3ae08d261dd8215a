/* What a target's `operators` and `graph` keys say. verdict.h applies them to nodes. */
#ifndef IR_TARGET_RULES_H
#define IR_TARGET_RULES_H

#include "libcommon/target/condition.h"

/* Where a fact comes from. */
struct ir_evidence {
    const char *source; /* may be NULL */
    bool assumed;
};

struct ir_requirement {
    struct ir_condition condition; /* has no claim if a filter has spoilt the text */
    const char *means; /* the condition in words, or its own text */
    const char *fix; /* may be NULL */
    struct ir_evidence evidence;
};

typedef IR_LIST(struct ir_requirement) ir_requirement_list;

struct ir_operator_rules {
    bool supported;
    ir_requirement_list requirements;
    const char *fix; /* for one that is not supported; may be NULL */
    struct ir_evidence evidence; /* for `supported` */
};

/* Without the key, it is INT_MAX. */
struct ir_limit {
    const char *key;
    int64_t most;
    struct ir_evidence evidence;
};

struct ir_rules {
    struct ir_names operators; /* of struct ir_operator_rules */
    struct ir_operator_rules unlisted;
    ir_requirement_list every_node;
    struct ir_limit segments, inputs, outputs; /* of the model; into and out of a segment */
    bool cuts_at_input_fork;
    struct ir_evidence input_fork;
};

/* `target` may be NULL. The result borrows its texts. */
struct ir_rules ir_rules_read(struct ir_arena *arena, const struct ir_doc *target);

/* Never NULL: an operator that is not listed has the rules of `unlisted`. */
const struct ir_operator_rules *ir_rules_for(const struct ir_rules *rules, const char *op);

struct ir_requirement ir_requirement_of(
    struct ir_arena *arena, const char *check, const char *fix, struct ir_evidence evidence);

#endif
