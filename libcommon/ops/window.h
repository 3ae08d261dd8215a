/* The geometry of convolutions and pools, with defaults and auto_pad worked out. */
#ifndef IR_OPS_WINDOW_H
#define IR_OPS_WINDOW_H

#include "libcommon/graph/graph.h"

struct ir_window {
    int axes; /* spatial ones */
    int64_t group;
    bool ceil_mode;
    int64_t input[IR_MAX_RANK], output[IR_MAX_RANK];
    int64_t kernel[IR_MAX_RANK], stride[IR_MAX_RANK], dilation[IR_MAX_RANK];
    int64_t pad_begin[IR_MAX_RANK], pad_end[IR_MAX_RANK];
};

/* For Conv, ConvTranspose and the pools, global ones too. False for others and for unknown shapes.
 */
bool ir_window_of(const struct ir_node *node, struct ir_window *window);
/* From its first tap to its last. */
int64_t ir_window_extent(const struct ir_window *window, int axis);

/* Writes the window's padding as `pads`. False, with no change, if that attribute cannot hold it.
 */
bool ir_write_pads(struct ir_node *node, const struct ir_window *window);

/*
 * The node's multiplications, the taps that a pool visits, or the elements that it must read;
 * 0 where shapes are not static.
 */
double ir_node_steps(const struct ir_node *node);

/* How many taps of output `place` along axis `i` fall inside the input, or its padding too. */
int64_t ir_window_taps(const struct ir_window *window, int i, int64_t place, bool with_padding);

/* True for Relu, and for Clip with constant bounds; an absent bound is infinite. */
bool ir_clamp_of(const struct ir_node *node, float *low, float *high);

#endif
