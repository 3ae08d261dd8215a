/* What to tell a user whose operator a target lacks. */
#ifndef IR_TARGET_REMEDY_H
#define IR_TARGET_REMEDY_H

#include "libcommon/target/target.h"

/* It suggests only operators that the target lists. */
const char *ir_remedy_for(
    struct ir_arena *arena, const struct ir_target *target, const struct ir_node *node);
/* For a node whose shapes are not fixed. */
const char *ir_remedy_for_shapes(struct ir_arena *arena, const struct ir_node *node);

/* The tool that made the graph from the user's file. */
const char *ir_importer_of(const struct ir_graph *graph);

#endif
