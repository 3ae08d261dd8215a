/* A node as a list of claims in the language of targets, from which its like can be told. */
#ifndef IR_FIT_FEATURES_H
#define IR_FIT_FEATURES_H

#include "libcommon/graph/graph.h"

struct ir_features {
    const char *op;
    ir_string_list all; /* each holds of the node; the likelier causes of a fault come first */
    int notable; /* so many at the start say how it differs from the operator's plainest use */
};

/* Its neighbours count only if they are in its segment. */
struct ir_features ir_features_of(struct ir_arena *arena, const struct ir_node *node);
bool ir_features_hold(const struct ir_features *features, const char *op, ir_string_list claims);
/* That one operator reads another. */
const char *ir_neighbour_claim(
    struct ir_arena *arena, const struct ir_node *first, const struct ir_node *second);

#endif
