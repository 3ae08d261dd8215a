/* A mapping as the tasks of a frame, and what running them shows. */
#ifndef IR_MAPPING_ESTIMATE_H
#define IR_MAPPING_ESTIMATE_H

#include "libcommon/mapping/events.h"
#include "libcommon/mapping/mapping.h"

/* What time is spent waiting for. */
enum ir_bound {
    IR_BOUND_COMPUTE,
    IR_BOUND_SRAM,
    IR_BOUND_EXTERNAL_RAM,
    IR_BOUND_EXTERNAL_FLASH,
    IR_BOUND_OVERHEAD,
    IR_BOUND_HOST,
    IR_BOUND_TRANSFERS,
    IR_BOUND_COUNT
};

struct ir_layer_time {
    double seconds, cycles, bytes_moved;
    double utilization; /* of the multipliers that it has */
    enum ir_bound bound;
};

struct ir_estimate {
    struct ir_frame frame;
    struct ir_frame_run run;
    struct ir_layer_time *layers;
    double seconds_by_bound[IR_BOUND_COUNT];
    double conversion_seconds; /* the part of the transfers that the model's float ports cause */
    double host_only_seconds;
    bool uses_device;
    bool cores_wait; /* with many frames under way, something other than the cores sets the pace */
};

/* The machine must not be IR_MACHINE_NONE. */
struct ir_estimate ir_estimate_of(const struct ir_mapping *mapping);

/* In words. */
const char *ir_bottleneck(const struct ir_mapping *mapping, const struct ir_estimate *estimate);
/* NULL unless the host alone would be faster; then a sentence that says so. */
const char *ir_host_is_faster(const struct ir_mapping *mapping, const struct ir_estimate *estimate);

#endif
