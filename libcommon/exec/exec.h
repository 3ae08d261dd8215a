/* Running a graph fast: a plan is made once, and each thread runs samples through it. */
#ifndef IR_EXEC_EXEC_H
#define IR_EXEC_EXEC_H

#include "libcommon/exec/samples.h"

struct ir_plan_options {
    bool in_float; /* ignore quantization, and use the float weights */
    const bool *watched; /* by value id: these are never fused away, and go to the observer */
    const struct ir_kernels *kernels; /* NULL for the machine's best, or IRPIPE_ISA's */
    bool rounds_as_c; /* where there are codes, float layers use the kernels of generated C */
    /* By value id, or NULL to let the plan choose: these inputs and watched values lie so. */
    const bool *channels_last;
    bool confines_nan; /* without the faster steps that mix neighbours; runners see to this */
    bool only_watches; /* the outputs are computed, but not handed out */
};

/* A watched value, while it is still in cache. */
struct ir_observation {
    const struct ir_value *value;
    struct ir_tensor tensor; /* in the value's own shape; codes if it is quantized in this plan */
    bool channels_last; /* axis 1 is stored innermost */
    int64_t sample;
    int worker; /* below `ir_worker_count()`; calls for one worker never overlap */
};

struct ir_hooks {
    void (*observe)(void *context, const struct ir_observation *seen);
    /* Gets each sample's inputs and outputs in their port types, one at a time and in order. */
    bool (*finish)(void *context, int64_t sample, const struct ir_tensor *inputs,
        const struct ir_tensor *outputs, struct ir_error *error);
    void *context;
    const char *task; /* names the progress bar; NULL for none */
};

/* Writes what was seen as float32 in row-major order. */
void ir_observation_reals(const struct ir_observation *seen, float *reals);

/* `graph` must outlive the plan, unchanged. An operator that cannot run is status 1. */
struct ir_plan *ir_plan_new(
    const struct ir_graph *graph, const struct ir_plan_options *options, struct ir_error *error);
void ir_plan_free(struct ir_plan *plan);
/* Whether the observer gets that watched value channels-last. */
bool ir_plan_shows_channels_last(const struct ir_plan *plan, int value_id);
/* As details: each layer that has no vector kernel, and what runs it. */
void ir_plan_note_slow_layers(const struct ir_plan *plan, const struct ir_error *error);

int ir_worker_count(void);

/* Samples `first` to `first + count - 1`, on all threads. The bytes do not depend on their number.
 */
bool ir_plan_run(const struct ir_plan *plan, const struct ir_samples *samples, int64_t first,
    int64_t count, const struct ir_hooks *hooks, struct ir_error *error);

/* One thread's buffers, for callers that feed samples themselves. */
struct ir_runner *ir_runner_new(const struct ir_plan *plan, struct ir_error *error);
void ir_runner_free(struct ir_runner *runner);
/* An input that is written here is not copied, and outlasts the run. NULL if its shape varies. */
void *ir_runner_input_room(const struct ir_runner *runner, int index);
/* The outputs last until the next call; NULL on failure. Of `hooks` (or NULL) it uses `observe`. */
const struct ir_tensor *ir_runner_run(struct ir_runner *runner, const struct ir_tensor *inputs,
    const struct ir_hooks *hooks, struct ir_error *error);

#endif
