/* The three machine models. Each places a begun mapping, or says why the model does not fit. */
#ifndef IR_MAPPING_PLACEMENT_H
#define IR_MAPPING_PLACEMENT_H

#include "libcommon/mapping/mapping.h"

bool ir_place_on_cpu(struct ir_mapping *mapping, int64_t patched_bytes, struct ir_error *error);
bool ir_place_on_tiled(struct ir_mapping *mapping, struct ir_error *error);
/* With `mapping->chips` at 0, it takes the fewest. */
bool ir_place_on_dataflow(struct ir_mapping *mapping, struct ir_error *error);

/* The largest arena that a CPU's RAM holds beside the graph's inputs and outputs. */
int64_t ir_cpu_arena_room(const struct ir_machine *machine, const struct ir_graph *graph);

/* Constants that several layers read count once, except on a dataflow machine. */
int64_t ir_mapping_weight_bytes(const struct ir_mapping *mapping);

#endif
