/* Which layers of a tiled machine run together, so that what passes between them stays on chip. */
#ifndef IR_MAPPING_FUSION_H
#define IR_MAPPING_FUSION_H

#include "libcommon/mapping/mapping.h"

/* The accelerator's layers, with a step for each pass. */
struct ir_device_plan {
    ir_layer_list layers;
    int *positions; /* of those layers in the mapping */
    int *steps;
    struct ir_buffers buffers;
};

/* For the passes and rings that the mapping has now. */
struct ir_device_plan ir_device_plan_of(const struct ir_mapping *mapping);

/* Sets each layer's `join`. Layers run in stripes only where tensors would overflow `room`. */
void ir_fuse_layers(struct ir_mapping *mapping, int64_t room);

#endif
