/* The closed loop: a step's state outputs become the next step's inputs. */
#ifndef IR_EXEC_CARRY_H
#define IR_EXEC_CARRY_H

#include "libcommon/exec/exec.h"
#include "libcommon/graph/state.h"

/* For one thread, which takes a stream's steps in order. */
struct ir_carry {
    const struct ir_streams *streams; /* NULL where nothing is carried */
    ir_state_list states; /* those that the samples leave to the model */
    struct ir_tensor *held; /* by state */
    int64_t next_step; /* the sample that `held` is for */
};

/* Status 1 where the graph does not give the next value of an input that the samples carry. */
bool ir_carry_begin(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_carry *carry, struct ir_error *error);
bool ir_reject_lost_state(const struct ir_value *input, struct ir_error *error);
/* After `load`. A step that begins a stream, or does not follow the last, keeps what was loaded. */
void ir_carry_feed(const struct ir_carry *carry, int64_t step, struct ir_tensor *inputs);
/* After the step has run. */
void ir_carry_keep(struct ir_carry *carry, int64_t step, const struct ir_tensor *outputs);
/* All of that: loads the step into `inputs`, and runs it. NULL on failure. */
const struct ir_tensor *ir_carry_run(struct ir_carry *carry, struct ir_runner *runner,
    const struct ir_samples *samples, int64_t step, struct ir_tensor *inputs,
    struct ir_error *error);

/* The first sample after `step` that begins a stream, or else the number of samples. */
int64_t ir_stream_end(const struct ir_samples *samples, int64_t step);

#endif
