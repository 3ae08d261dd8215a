/* Layers that run together, each making a few rows whenever the next one needs them. */
#ifndef IR_MAPPING_STREAM_H
#define IR_MAPPING_STREAM_H

#include "libcommon/mapping/mapping.h"

/* Returns false to stop. */
typedef bool ir_stripe_function(void *context, int layer, struct ir_index_range rows);

/* Calls `run` for each stripe of layers `first` to `end - 1`, in the order in which they run. */
bool ir_stream(
    const struct ir_mapping *mapping, int first, int end, ir_stripe_function *run, void *context);

/* Cuts those layers into stripes, and sizes a ring for each tensor that only they read. */
void ir_plan_stream(struct ir_mapping *mapping, int first, int end, int64_t stripe_rows);

#endif
