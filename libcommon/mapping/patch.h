/*
 * Running a stretch of layers patch by patch. Each patch is a band of rows: a Slice with its halo,
 * a copy of the layers, and at the end one Concat. Halos are computed more than once.
 */
#ifndef IR_MAPPING_PATCH_H
#define IR_MAPPING_PATCH_H

#include "libcommon/graph/graph.h"

#define IR_PATCH_STEP "patches"

struct ir_patch_result {
    int stretches, layers, most_patches;
    double extra_macs;
    int64_t arena_bytes; /* the smallest that was reached, whether or not it was enough */
};

/*
 * Rewrites the graph so that its arena fits `budget`, with the least extra work that does; if
 * nothing does, the graph stays as it is. A budget of 0 asks for the smallest arena that costs at
 * most a quarter more MACs.
 */
bool ir_patch(
    struct ir_graph *graph, int64_t budget, struct ir_patch_result *result, struct ir_error *error);

#endif
