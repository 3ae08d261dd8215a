/* Running samples through a float graph to learn the ranges of its activations. */
#ifndef IR_QUANT_CALIBRATE_H
#define IR_QUANT_CALIBRATE_H

#include "libcommon/quant/recording.h"
#include "libcommon/quant/statistics.h"

enum ir_detail { IR_GATHER_RANGES, IR_GATHER_HISTOGRAMS, IR_GATHER_CHANNELS };

/*
 * Summarizes the edges of every layer and, at any detail, the channels of the last products. It
 * skips samples that are not usable and, at the last detail, padding tokens. What it sees also goes
 * to `recording`, unless that is NULL. NULL on failure.
 */
struct ir_statistics *ir_calibrate(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, enum ir_detail detail, struct ir_recording *recording,
    struct ir_error *error);

/* Adds more samples to what ir_calibrate found in that very graph. */
bool ir_calibrate_further(struct ir_statistics *statistics, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_error *error);

/*
 * The graph without the operators that are only carried and all that depends on them, whose inputs
 * are outputs instead. It is `graph` itself, or a clone that lasts as the arena does.
 */
const struct ir_graph *ir_runnable_part(struct ir_arena *arena, const struct ir_graph *graph);

/* Has the graph freed when the arena is cleared. Gives `graph`. */
struct ir_graph *ir_graph_kept_in(struct ir_arena *arena, struct ir_graph *graph);
/* Plans the graph and runs all the samples. */
bool ir_run_samples(const struct ir_graph *graph, const struct ir_plan_options *options,
    const struct ir_samples *samples, const struct ir_hooks *hooks, struct ir_error *error);

/* Whether it is finite, but for gaps that the model fills in. */
bool ir_sample_is_usable(const struct ir_graph *graph, const struct ir_tensor *inputs);
/* Status 2, for data in which no sample is finite. */
bool ir_reject_unusable_samples(int64_t count, struct ir_error *error);

#endif
