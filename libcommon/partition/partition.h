/* Cutting a graph into accelerator and host segments. */
#ifndef IR_PARTITION_PARTITION_H
#define IR_PARTITION_PARTITION_H

#include "libcommon/graph/graph.h"

struct ir_crop_options {
    ir_string_list inputs, outputs; /* cut points: tensors, or nodes */
    ir_string_list denied_ops, denied_nodes;
    int max_segments; /* 0 leaves it to the target */
    bool no_split, no_rewrite, keep_small, approximate;
};

/* Judges, rewrites and cuts, and embeds a copy of the target. */
bool ir_crop(struct ir_graph *graph, const struct ir_doc *target,
    const struct ir_crop_options *options, struct ir_error *error);

/* The same from the start, with the graph's own target and flags. With no target, it does nothing.
 */
bool ir_crop_again(struct ir_graph *graph, struct ir_error *error);

/*
 * After ir_extract: forgets the cut and the later stages, and cuts again if the graph has a target,
 * without the cut points that are gone.
 */
bool ir_crop_remainder(struct ir_graph *graph, struct ir_error *error);

/*
 * For a stage that has changed a cropped graph. Nodes on the host stay there, with their reasons;
 * all others, unplaced ones too, are judged again as they now are, and go to the host if the target
 * cannot run them. The graph is then cut again under ircrop's own flags, which renumbers segments
 * and may reorder nodes. A graph with no target is left alone.
 */
bool ir_partition_again(struct ir_graph *graph, struct ir_error *error);

/* Whether the graph's target takes the node in its present form, types aside. For trial nodes. */
bool ir_target_takes(const struct ir_node *node);

#endif
