/* irmap: orders the nodes, plans the arena, and places the layers on the target's machine. */
#ifndef IR_MAPPING_MAP_H
#define IR_MAPPING_MAP_H

#include "libcommon/graph/graph.h"

enum { IR_CHIPS_DEFAULT = 0, IR_CHIPS_FEWEST = -1 };

enum ir_patching { IR_PATCH_IF_NEEDED, IR_PATCH_NEVER, IR_PATCH_ALWAYS };

struct ir_map_options {
    int chips;
    enum ir_patching patching;
};

/* Writes the mapping sections. A model that does not fit is status 1. */
bool ir_map(struct ir_graph *graph, const struct ir_map_options *options, struct ir_error *error);

#endif
