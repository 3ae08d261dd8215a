/* How much of a quantized graph's noise each grid and each layer's constants are to blame for. */
#ifndef IR_QUANT_SENSITIVITY_H
#define IR_QUANT_SENSITIVITY_H

#include "libcommon/quant/draft.h"
#include "libcommon/quant/judge.h"

/* One rounding: of the values on one grid or, when there are none, of one layer's constants. */
struct ir_noise_source {
    ir_value_list values;
    IR_LIST(const struct ir_quant_layer *) layers; /* those that read or write it */
    double share; /* of the noise of all the sources */
};

typedef IR_LIST(struct ir_noise_source) ir_source_list;

/* In the graph's order and the outcome's arena. */
ir_source_list ir_noise_sources(const struct ir_outcome *outcome);

/* For the user: the tensor and the node that makes it, or the node whose constants are rounded. */
const char *ir_describe_source(struct ir_arena *arena, const struct ir_noise_source *source);

/*
 * Runs the float graph with some sources switched on, halving the noisiest run of them until single
 * ones stand out or a fixed amount of work is spent. Sorts them, worst first.
 */
bool ir_measure_sources(const struct ir_outcome *outcome, const struct ir_loss_judge *judge,
    ir_source_list *sources, struct ir_error *error);

/* Empty tables for the graph. */
struct ir_promotions ir_promotions_new(struct ir_arena *arena, const struct ir_graph *graph);
/* Widens the source if the scheme can and `to_float` is not set; else leaves its layers in float.
 */
void ir_promote(const struct ir_scheme *scheme, const struct ir_noise_source *source, bool to_float,
    struct ir_promotions *promotions);
/* Promotes the worst sources that a small share of the work and bytes pays for. Gives how many. */
int ir_promote_cheaply(const struct ir_outcome *outcome, const ir_source_list *sources,
    double wanted_gain_db, struct ir_promotions *promotions);
/* Notes how many layers were promoted, and what that costs in bytes and time. */
void ir_note_promotions(const struct ir_outcome *outcome, double gain_db);

#endif
