/* A source of inputs for a graph. No sample is held, so their number costs nothing. */
#ifndef IR_EXEC_SAMPLES_H
#define IR_EXEC_SAMPLES_H

#include "libcommon/graph/graph.h"

/* Samples that are consecutive steps. `load` gives a carried input its stream's first value. */
struct ir_streams {
    IR_LIST(int64_t) starts; /* the first sample of each stream, rising from 0 */
    const bool *is_carried; /* by input: a state that each step gets from the one before */
    const bool *is_lead_in; /* by sample, or NULL: it is run for its state, and is not judged */
};

struct ir_samples {
    int64_t count;
    bool is_random;
    /*
     * Fills `inputs`, one for each graph input, which come with their port type, shape and room.
     * Any thread may ask for any sample at any time.
     */
    bool (*load)(const struct ir_samples *samples, int64_t index, struct ir_tensor *inputs,
        struct ir_error *error);
    void *context;
    const struct ir_streams *streams; /* NULL where each sample stands alone; see carry.h */
};

/* Room for one sample, as `load` wants it. NULL on failure. */
struct ir_tensor *ir_sample_allocate(
    struct ir_arena *arena, const struct ir_graph *graph, struct ir_error *error);

#endif
