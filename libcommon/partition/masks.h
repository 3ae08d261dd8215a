/* Masks in the middle of a graph. */
#ifndef IR_PARTITION_MASKS_H
#define IR_PARTITION_MASKS_H

#include "libcommon/graph/graph.h"

/* Gives a mask that lies in a product's bias an Add of its own, where a quantizer can see it. */
bool ir_split_masked_biases(struct ir_graph *graph, struct ir_error *error);
/* If that is yet to be done: the nodes from each mask to the one that takes it off. */
ir_node_list ir_behind_masked_biases(struct ir_arena *arena, const struct ir_graph *graph);

#endif
