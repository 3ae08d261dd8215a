/* Finding the fewest nodes on which something still fails, in few trials. */
#ifndef IR_REPRODUCE_SHRINK_H
#define IR_REPRODUCE_SHRINK_H

#include "libcommon/graph/part.h"
#include "libcommon/layers/layer.h"

enum ir_trial { IR_TRIAL_PASSES, IR_TRIAL_FAILS, IR_TRIAL_TIMES_OUT, IR_TRIAL_STOP };

/*
 * It is shown the same nodes again only after a time-out, which may be the machine's fault. When it
 * `confirms` one it should wait longer. It is not called again after it says stop.
 */
struct ir_tester {
    enum ir_trial (*test)(void *context, const struct ir_part *part, bool confirms);
    void *context;
    ir_layer_list layers; /* the integer ones are shown whole or not at all; may be empty */
};

enum ir_shrink_finding {
    IR_SHRINK_NO_FAILURE, /* the whole passes, or its trial was stopped */
    IR_SHRINK_NODES,
    IR_SHRINK_SIZE, /* no small part fails */
    IR_SHRINK_STOPPED,
};

struct ir_shrink_result {
    enum ir_shrink_finding finding;
    struct ir_part smallest; /* of all that failed */
    /* For IR_SHRINK_NODES: the cheapest node to do without, and whether the rest still fails. */
    const struct ir_node *culprit;
    bool fails_without_culprit;
    int trials;
};

struct ir_shrink_result ir_shrink(
    struct ir_arena *arena, const struct ir_part *whole, const struct ir_tester *tester);

#endif
