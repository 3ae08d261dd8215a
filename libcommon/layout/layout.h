/*
 * Laying a graph out for a back end whose images have their channels last.
 *
 * The result is a graph like any other, with the same meaning. An operator on images still reads
 * and writes channels first, but stands in a frame: a Transpose ahead of it and one behind it, or
 * behind its Relu or Clip. The back end reads through frames, so they cost nothing. All else works
 * on the tensors as they lie in memory, and the only other Transposes are those that must be done.
 */
#ifndef IR_LAYOUT_LAYOUT_H
#define IR_LAYOUT_LAYOUT_H

#include "libcommon/graph/graph.h"

/* Operators between images work on at most this many axes, where merging some allows it. */
enum { IR_LAYOUT_RANK = 4 };

/* The names of the inputs and outputs that are images of N x C x H x W. */
ir_string_list ir_image_ports(struct ir_arena *arena, const struct ir_graph *graph);

/*
 * The inputs and outputs in `turned_ports` become N x H x W x C. An operator that maps rows gets
 * them as its last axis, and a matrix product may read an operand through a frame that swaps its
 * last two axes. Integers stay the same bit for bit.
 */
bool ir_lay_out_channels_last(
    struct ir_graph *graph, ir_string_list turned_ports, struct ir_error *error);

/* Whether the pass made the node to reorder the channels of an image: a Gather on its last axis. */
bool ir_is_shuffle(const struct ir_node *node);
bool ir_is_frame(const struct ir_node *node);
/* For an operand inside a frame, the tensor in memory; any other value itself. */
struct ir_value *ir_outside_frame(struct ir_value *value);

#endif
