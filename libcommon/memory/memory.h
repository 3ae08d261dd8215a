/*
 * The arena: where each tensor lies while the layers run in the graph's order. Graph inputs and
 * outputs belong to the caller; only where one crosses as floats do its codes lie in the arena.
 */
#ifndef IR_MEMORY_MEMORY_H
#define IR_MEMORY_MEMORY_H

#include "libcommon/layers/layer.h"

/* Every offset is a multiple of this. */
enum { IR_BUFFER_ALIGNMENT = 8 };

struct ir_location {
    const struct ir_value *port; /* the graph input or output that holds it; NULL for the arena */
    int64_t offset; /* IR_UNKNOWN for a tensor whose size is known only at run time */
};

struct ir_layer_memory {
    bool elided; /* every output is already in place as a view, so nothing runs */
    int64_t scratch_offset;
    int64_t live_bytes;
};

struct ir_memory_plan {
    ir_layer_list layers;
    struct ir_layer_memory *of_layer; /* by position in `layers` */
    struct ir_location
        *of_value; /* by value id, for the graph's and the layers' inputs and outputs */
    int64_t arena_bytes, lower_bound;
};

/*
 * The plan that irmap stored, refused with status 2 if live buffers overlap in it. A graph that is
 * not mapped gets a fresh one, in its present order.
 */
bool ir_memory_plan_of(struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers,
    struct ir_memory_plan *plan, struct ir_error *error);

#endif
