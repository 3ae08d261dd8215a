/* irsim --check-mapping: real data through the planned tiles and addresses. */
#ifndef IR_MAPPING_CHECK_H
#define IR_MAPPING_CHECK_H

#include "libcommon/exec/samples.h"

/*
 * Runs the first sample (a seeded random one when `samples` is NULL) both plainly and as mapped.
 * A difference is status 1, naming the first layer that shows it; so is a graph with no mapping.
 * On success it sets `mapping_checked` in the results section.
 */
bool ir_check_mapping(
    struct ir_graph *graph, const struct ir_samples *samples, struct ir_error *error);

#endif
