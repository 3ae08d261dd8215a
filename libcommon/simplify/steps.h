/* What simplify.c is made of. */
#ifndef IR_SIMPLIFY_STEPS_H
#define IR_SIMPLIFY_STEPS_H

#include "libcommon/simplify/pattern.h"

/* Each family ends with `{0}`. */
extern const struct ir_rule ir_control_rules[];
extern const struct ir_rule ir_counting_rules[];
extern const struct ir_rule ir_sequence_rules[];
extern const struct ir_rule ir_noop_rules[];
extern const struct ir_rule ir_reshape_rules[];
extern const struct ir_rule ir_transpose_rules[];
extern const struct ir_rule ir_merge_rules[];
extern const struct ir_rule ir_affine_rules[];
extern const struct ir_rule ir_product_rules[];
extern const struct ir_rule ir_activation_rules[];
extern const struct ir_rule ir_normalization_rules[];
extern const struct ir_rule ir_rectifier_rules[];
extern const struct ir_rule ir_exponential_rules[];
extern const struct ir_rule ir_reduction_rules[];
extern const struct ir_rule ir_rearrangement_rules[];
extern const struct ir_rule ir_dilation_rules[];
extern const struct ir_rule ir_attention_rules[];

/* What folding may still spend on one graph. */
struct ir_fold_budget {
    int64_t bytes, bytes_per_fold; /* added to the constants */
    int64_t memory; /* for results, which stay in the arena even when they are folded again */
    int64_t work; /* elements and MACs computed */
};

struct ir_fold_budget ir_fold_budget_for(const struct ir_graph *graph);

/* These say whether the graph has changed. */
bool ir_fold_node(struct ir_fold_budget *budget, struct ir_node *node, struct ir_error *error);
bool ir_merge_duplicates(struct ir_graph *graph);
bool ir_move_layouts(struct ir_graph *graph, struct ir_error *error);

/* Runs a Loop's body on `call`'s inputs to see whether it stops within the budget. */
bool ir_loop_ends(const struct ir_call *call, struct ir_fold_budget *budget);

#endif
