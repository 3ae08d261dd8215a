/* What the search and its report share. */
#ifndef IR_QUANT_CANDIDATE_H
#define IR_QUANT_CANDIDATE_H

#include "libcommon/quant/refine.h"
#include "libcommon/quant/sensitivity.h"

struct ir_candidate {
    const struct ir_draft *draft;
    struct ir_choices choices;
    enum ir_refinement refinement;
    bool scales_features, equalizes, splits_tail;
    struct ir_loss loss; /* on the held-out samples */
    struct ir_loss second_loss; /* by the second judge, or the same */
    double score; /* higher is better */
};

struct ir_search {
    struct ir_arena *arena; /* outlasts the search */
    struct ir_arena scratch;
    struct ir_error *error;
    struct ir_sample_pool pool;
    const struct ir_loss_judge *judge; /* of the held-out samples */
    const struct ir_loss_judge
        *second_judge; /* of blends or the others, if those are few; or NULL */
    ir_source_list sources; /* of the noise before any promotion, worst first; may be empty */
    struct ir_candidate best;
    int trials;
};

/* Its steps, in words. */
const char *ir_describe_candidate(struct ir_arena *arena, const struct ir_candidate *c);
/*
 * Stores and tells what the best candidate, of which `o` is the outcome, loses and costs. Status 1
 * if it misses `min_sqnr`. `unmixed` is the best before any layer got more bits.
 */
bool ir_report_search(
    const struct ir_search *s, const struct ir_outcome *o, const struct ir_candidate *unmixed);

#endif
