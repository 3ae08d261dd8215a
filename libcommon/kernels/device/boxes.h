/* What the kernels are told that work on boxes. */
#ifndef IRK_BOXES_H
#define IRK_BOXES_H

#include "libcommon/kernels/device/layers.h"

/* Each of the `lists` scores all the `boxes`, and is thinned by itself. */
struct irk_top_boxes {
    int32_t boxes, lists, most, most_of_a_list;
    float overlap, score_to_beat;
    struct irk_format corners, scores;
};

enum irk_region_pooling { IRK_ALIGNED_MEAN, IRK_ALIGNED_MAX, IRK_SNAPPED_MAX };

/* Sizes are a height and a width. */
struct irk_regions {
    int32_t images, channels, size[2], regions, bins[2];
    int32_t pooling, samples; /* along each side of a bin; 0 for one an element */
    int32_t unshifted, image_type;
    float scale;
    struct irk_format input, corners, output;
};

#endif
