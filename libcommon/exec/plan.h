/* What a plan and a runner are made of. Only libcommon/exec includes this. */
#ifndef IR_EXEC_PLAN_H
#define IR_EXEC_PLAN_H

#include "libcommon/exec/exec.h"
#include "libcommon/exec/view.h"
#include "libcommon/kernels/host/work.h"

struct ir_runner;
struct ir_team;

/* Either a kernel, whose pieces threads can share, or an action for one thread. */
struct ir_step {
    ir_host_kernel *kernel;
    bool (*action)(const void *parameters, struct ir_runner *runner, struct ir_error *error);
    const void *parameters;
    const struct ir_view *output, *inputs[IR_MAX_OPERANDS - 1];
    int64_t pieces;
    int64_t cycles; /* roughly: it decides whether other threads are worth waking */
    int64_t scratch_bytes;
    const struct ir_node *slow_node; /* the one that it runs with no vector kernel, or NULL */
};

typedef IR_LIST(struct ir_buffer *) ir_buffer_list;

struct ir_plan {
    struct ir_arena arena;
    const struct ir_graph *graph;
    IR_LIST(struct ir_step) steps;
    struct ir_view **inputs, **outputs; /* dense, in their port types; an output may be NULL */
    bool *shows_channels_last; /* by value id */
    int slot_count;
    int64_t memory_bytes, scratch_bytes, cycles;
    struct ir_careful *careful; /* NULL unless a step guards against NaN */
};

struct ir_runner {
    const struct ir_plan *plan;
    struct ir_arena arena;
    struct ir_arena sample_arena; /* holds the tensors in `slots` */
    char *memory;
    void *scratch;
    struct ir_tensor *slots, *outputs;
    bool met_nan; /* a guard has stopped the run */
    struct ir_runner *careful; /* which then takes over */
    bool *was_shown; /* by value id, in this run; NULL without guards */
    struct ir_team *team; /* NULL when it works alone */
    const struct ir_hooks *hooks;
    int64_t sample;
    int worker;
};

/* Gives each buffer its offset, and says how many bytes they span. They come by first step. */
int64_t ir_place_buffers(ir_buffer_list buffers, int step_count);

/* Aligned and not zeroed; large blocks lie on huge pages. NULL, with the error set, on failure. */
void *ir_reserve(struct ir_arena *arena, int64_t bytes, struct ir_error *error);

/* All of a kernel step, in a runner's memory. */
struct ir_work ir_step_work(const struct ir_step *step, char *memory, void *scratch);
void *ir_runner_address(const struct ir_runner *runner, const struct ir_view *view);
/* For a view that is dense or has a slot. */
struct ir_tensor ir_runner_tensor(const struct ir_runner *runner, const struct ir_view *view);

/* For a sample that a guard has stopped. It shows no value again. NULL on failure. */
struct ir_runner *ir_careful_runner(struct ir_runner *runner, struct ir_error *error);

/* Threads that share the steps of one sample. The leader dismisses those that serve. */
struct ir_team *ir_team_new(struct ir_arena *arena, int size);
void ir_team_share(struct ir_team *team, const struct ir_step *step, const struct ir_work *work);
void ir_team_serve(struct ir_team *team, void *scratch);
void ir_team_dismiss(struct ir_team *team);

#endif
