/* Dropping a model's head or tail for good. */
#ifndef IR_PARTITION_EXTRACT_H
#define IR_PARTITION_EXTRACT_H

#include "libcommon/graph/graph.h"

/*
 * Makes the named tensors the model's inputs and outputs, and removes what is then not needed. An
 * empty list leaves that end as it is. The cut and all that later stages recorded are out of date.
 */
bool ir_extract(
    struct ir_graph *graph, ir_string_list inputs, ir_string_list outputs, struct ir_error *error);

/*
 * A fix that names the ircrop command which drops these nodes, each with the lighter of what comes
 * before it and what comes after. NULL when nothing of the model would be left.
 */
const char *ir_extraction_advice(
    struct ir_arena *arena, const struct ir_graph *graph, ir_node_list unwanted);

#endif
