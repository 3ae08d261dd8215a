/* What is known before a run of the subgraphs of If, Loop, Scan and SequenceMap. */
#ifndef IR_OPS_BODY_H
#define IR_OPS_BODY_H

#include "libcommon/ops/op.h"

/* The most trips of a loop and of all loops inside it. */
enum { IR_MAX_TRIPS = 1000000 };

/*
 * How often one run of the node runs a subgraph: 1 for If. Where the data decide, `is_known` (which
 * may be NULL) is false, and the answer is the loop's stated limit, or 1 if it has no real one.
 */
int64_t ir_body_runs(const struct ir_node *node, bool *is_known);
/* Whether a Loop's body never asks to stop, so that only the count ends it. */
bool ir_only_counts(const struct ir_graph *body);
/* The `macs` of these operators. An If counts as its costlier branch. */
int64_t ir_control_macs(const struct ir_node *node);
/* Exporters often leave a state's shape open in the body. Fills in what inference has settled. */
void ir_settle_bodies(struct ir_node *node, const struct ir_tensor *outputs);

#endif
