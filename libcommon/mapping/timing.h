/* Latency and throughput, estimated by a discrete-event run of the mapping. */
#ifndef IR_MAPPING_TIMING_H
#define IR_MAPPING_TIMING_H

#include "libcommon/graph/graph.h"

/*
 * Writes the timing sections of the graph and its nodes. A graph that is not mapped, or has no
 * machine to run on, gets a note instead and is no failure.
 */
bool ir_time(struct ir_graph *graph, struct ir_error *error);

#endif
