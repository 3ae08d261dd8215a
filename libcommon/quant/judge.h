/* The samples that a search keeps in memory, and how far a graph strays from float on them. */
#ifndef IR_QUANT_JUDGE_H
#define IR_QUANT_JUDGE_H

#include "libcommon/exec/fidelity.h"
#include "libcommon/quant/recording.h"

/* Finite samples, spread evenly over the data. With too few to hold any out, `choosing` has all. */
struct ir_sample_pool {
    struct ir_samples all;
    struct ir_samples learning; /* for ranges and codes, while choices are tried */
    struct ir_samples choosing; /* for judging those trials */
    struct ir_samples unseen; /* for the winner's figure alone; there may be none */
    struct ir_samples taught; /* the winner's codes are fitted to these */
    struct ir_samples rest; /* its ranges take in these too, which need not be in the pool */
    struct ir_samples blends; /* none until ir_pool_blend */
    const int64_t *numbers,
        *unseen_numbers; /* in the data, of `all` and `unseen`; not for streams */
};

bool ir_pool_fill(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_sample_pool *pool, struct ir_error *error);

/* At most that many of them, evenly spread, each standing alone. */
struct ir_samples ir_thinned_samples(
    struct ir_arena *arena, const struct ir_samples *samples, int64_t most);

/* A sixteenth of the usable samples, or more where they cost little. There may be none. */
bool ir_pick_few(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_samples *few, struct ir_error *error);
/* Which those are, if every sample is usable and stands alone. */
ir_sample_numbers ir_numbers_of_few(
    struct ir_arena *arena, const struct ir_graph *graph, int64_t count);

/*
 * Makes up more samples, each from two real ones. They keep the mean and roughly the covariance of
 * those, and each element stays within what it was seen to be. Whole numbers are
 * not blended, so samples of nothing else give none.
 */
bool ir_pool_blend(struct ir_arena *arena, const struct ir_graph *graph,
    struct ir_sample_pool *pool, struct ir_error *error);

/* Roughly, in multiply-accumulates: what running one sample costs, and what planning does. */
struct ir_effort {
    double per_sample, per_plan;
};

struct ir_effort ir_work_of(const struct ir_graph *graph);

/*
 * Mean ratios of noise to signal. A Softmax or Sigmoid at the end can hide errors on a few samples
 * that would show on others, so the results of the last products count beside the outputs.
 */
struct ir_loss {
    double outputs, last_products; /* an output's goes mostly by its weakest part */
    double whole_db; /* of the worst float output */
    struct ir_weakest weakest; /* among all outputs */
    const char *weakest_output; /* its name; NULL where no output can be judged */
};

/* Both ratios as one figure, higher for a better graph. */
double ir_loss_score(struct ir_loss loss);

/* Holds the float results of `graph` on the samples. NULL on failure. */
struct ir_loss_judge *ir_judge_new(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_error *error);
/* What a judge of the samples with those numbers will want. */
struct ir_recording *ir_recording_for_judge(
    struct ir_arena *arena, const struct ir_graph *graph, ir_sample_numbers numbers);
/* `ir_judge_new`, with the results of a recording of these very samples if that has them all. */
struct ir_loss_judge *ir_judge_from(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, const struct ir_recording *recording, struct ir_error *error);
/* Whether those results are free of NaN and infinity. */
bool ir_judge_is_finite(const struct ir_loss_judge *judge);

/* Below this, a loss is large enough to be pointed out. */
#define IR_POOR_DB 15.0
/* Beyond this, nothing leaves an accelerator's 8 bits unasked. */
#define IR_AMPLE_ON_A_TARGET_DB 24.0

/* Stores the figures in the graph's quant section, and gives them in words. */
const char *ir_record_loss(struct ir_graph *graph, const struct ir_loss *loss);

#define IR_ALL_SAMPLES INT64_MAX

/* For any form of that graph, on at most the first `count` samples. */
bool ir_judge_graph(const struct ir_loss_judge *judge, const struct ir_graph *graph, int64_t count,
    struct ir_loss *loss, struct ir_error *error);

#endif
