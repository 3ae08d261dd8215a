/* A discrete-event simulator: the tasks of one frame, run for as many frames as asked. */
#ifndef IR_MAPPING_EVENTS_H
#define IR_MAPPING_EVENTS_H

#include "libcommon/base/arena.h"

struct ir_machine_unit {
    const char *name;
    int copies; /* tasks that it can do at once */
    bool is_stage; /* one layer's share of a dataflow chip, whose name it has */
};

struct ir_task {
    const char *name;
    int unit;
    double seconds;
    double turn_seconds; /* it holds its unit for at least this long */
    int held_until; /* it holds its unit until this later task ends; 0 for none */
};

/* `to` may start `delay` after `share` of `from` is done. Tasks only wait for earlier ones. */
struct ir_wait {
    int from, to;
    double share, delay;
    bool streams; /* `to` works on what `from` makes, so its own last `share` comes after that */
};

struct ir_frame {
    IR_LIST(struct ir_machine_unit) units;
    IR_LIST(struct ir_task) tasks;
    IR_LIST(struct ir_wait) waits;
};

struct ir_interval {
    double start, end;
};

struct ir_frame_run {
    struct ir_interval *tasks; /* of one frame that has the machine to itself */
    double latency;
    double interval; /* between frames, once the machine is kept full */
    int busiest_unit;
};

struct ir_frame_run ir_simulate(struct ir_arena *arena, const struct ir_frame *frame);

#endif
