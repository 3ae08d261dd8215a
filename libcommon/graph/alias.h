/* Other names that the user's model had for a value, as when its DequantizeLinear was folded. */
#ifndef IR_GRAPH_ALIAS_H
#define IR_GRAPH_ALIAS_H

#include "libcommon/graph/graph.h"

void ir_value_add_alias(struct ir_value *value, const char *name);
/* The input or computed value that has this name or alias; NULL when there is none. */
struct ir_value *ir_value_known_as(const struct ir_graph *graph, const char *name);

#endif
