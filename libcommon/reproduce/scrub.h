/* Making a graph safe to share. irpipe-handover(7) says exactly what remains. */
#ifndef IR_REPRODUCE_SCRUB_H
#define IR_REPRODUCE_SCRUB_H

#include "libcommon/graph/graph.h"

/* Weights become seeded random ones of a like size; names, origins and metadata go. */
bool ir_scrub(struct ir_graph *graph, struct ir_error *error);

#endif
