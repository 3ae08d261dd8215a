/* What the kernels are told that count a loop's trips and move each trip's data. */
#ifndef IRK_CONTROL_H
#define IRK_CONTROL_H

#include "libcommon/kernels/device/layers.h"

struct irk_counter {
    int64_t trip;
    uint8_t goes_on;
};

struct irk_trip {
    int32_t advances; /* otherwise it starts the count */
    int32_t limit_type;
};

/* One place along the middle axis, which the trip chooses. `inner` counts bytes. */
struct irk_strip {
    struct irk_lanes lanes;
    int32_t backwards;
    int32_t stores; /* the output is the whole tensor, not the strip */
};

#endif
