/* Learning what a chip takes from its compiler's answers alone. */
#ifndef IR_PROBE_PROBE_H
#define IR_PROBE_PROBE_H

#include "libcommon/target/target.h"

enum ir_answer {
    IR_NOT_ASKED, /* no such graph can be made or written, or an earlier finding rules it out */
    IR_TAKEN,
    IR_REFUSED,
};

struct ir_compiler {
    /* Gives each graph to the compiler. The graphs may be changed. False ends the probe. */
    bool (*ask)(void *context, struct ir_graph *const *graphs, int count, enum ir_answer *answers,
        struct ir_error *error);
    void *context;
};

struct ir_probe_options {
    struct ir_compiler compiler;
    int oldest_opset, newest_opset; /* that can be written */
    ir_string_list operators; /* ask about only these; empty for all */
    const struct ir_target *checked; /* may be NULL */
};

struct ir_probe_result {
    struct ir_doc *target; /* with `checked`, only the keys that differ from it */
    ir_string_list unsettled; /* sentences */
    int questions, taken_operators;
};

/* Each graph that it asks about has a target, which says in what form to write it. */
bool ir_probe(struct ir_arena *arena, const struct ir_probe_options *options,
    struct ir_probe_result *result, struct ir_error *error);

#endif
