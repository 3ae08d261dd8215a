/* What the partitioner's files share: one cut in progress. */
#ifndef IR_PARTITION_CUT_H
#define IR_PARTITION_CUT_H

#include "libcommon/graph/part.h"
#include "libcommon/partition/partition.h"
#include "libcommon/rewrite/rewrite.h"
#include "libcommon/target/verdict.h"

struct ir_cut {
    struct ir_graph *graph;
    const struct ir_crop_options *options;
    struct ir_arena *arena; /* lasts as long as the cut */
    struct ir_error *error;
    struct ir_judge judge;
    const struct ir_target *target;
    int64_t max_inputs, max_outputs, max_segments;
    struct ir_rewriting plan; /* empty unless the graph was rewritten */
    bool by_hand; /* the user chose the cut points, so they stay */
    bool *tied; /* by value id: inside an integer layer, which no cut may part */
    bool *refused; /* by node id: placed by the cut, and found illegal */
    struct ir_names obstacles; /* the crop section's, by operator and rule */
};

struct ir_cut ir_cut_new(struct ir_arena *arena, struct ir_graph *graph,
    const struct ir_crop_options *options, struct ir_error *error);

/* Places every node that is not yet on the host, numbers the segments and sorts the nodes by them.
 */
void ir_cut_graph(struct ir_cut *cut);

/* obstacle.c */

/* Sends the node to the host, and files the reason. */
void ir_cut_demote(struct ir_cut *cut, struct ir_node *node, const struct ir_violation *why);
/* The same with each rule that it breaks. False when it breaks none. */
bool ir_cut_demote_if_illegal(struct ir_cut *cut, struct ir_node *node);
/* One of the target's limits as the reason. */
struct ir_violation ir_cut_limit(const struct ir_limit *limit, const char *cause, const char *fix);
void ir_cut_note(struct ir_cut *cut, const char *format, ...) IR_PRINTF(2, 3);
/* Status 1 with every obstacle but the user's own cut points; true when there is none. */
bool ir_cut_is_whole(struct ir_cut *cut);

/* One line for an item of the crop section's `obstacles`. */
const char *ir_obstacle_text(struct ir_arena *arena, const struct ir_doc *obstacle);

#define IR_OUTSIDE_CUT "outside the chosen cut points"

/* boundary.c: the tensors that cross into and out of a set of nodes, as the set changes */

struct ir_boundary {
    const struct ir_machine *machine; /* NULL to leave `seconds` at 0 */
    bool *inside; /* by node id */
    int *inside_uses; /* by value id */
    const bool *tied;
    int inputs, outputs, tied_crossings;
    double seconds;
};

struct ir_boundary ir_boundary_new(
    struct ir_arena *arena, const struct ir_cut *cut, const struct ir_machine *machine);
/* Each does nothing to a node that is already on that side. */
void ir_boundary_set(struct ir_boundary *boundary, const struct ir_node *node, bool inside);
void ir_boundary_set_all(struct ir_boundary *boundary, ir_node_list nodes, bool inside);

/* segment.c */

/* Numbers convex segments within the limits on inputs and outputs. Nodes keep their order. */
void ir_cut_number_segments(struct ir_cut *cut);

/* worth.c */

/* Each is true when it has sent something to the host, which outdates the segments' numbers. */
bool ir_cut_drop_unprofitable(struct ir_cut *cut, bool trim_ends);
bool ir_cut_drop_surplus(struct ir_cut *cut);

/* manual.c */

/* The tensors that --inputs or --outputs names. A node stands for its inputs, or its outputs. */
bool ir_find_cut_points(const struct ir_graph *graph, ir_string_list names, bool is_end,
    ir_value_list *points, struct ir_error *error);
/* Sends what lies outside --inputs and --outputs to the host. */
bool ir_cut_by_hand(struct ir_cut *cut);

/* masks.c */

/* Sends the nodes from a mask's constant to the Max or Min that takes it off to the host. */
bool ir_cut_around_masks(struct ir_cut *cut);

/* fork.c */

/* Gives a segment's input that forks before its first convolution an identity one as its reader. */
bool ir_cut_guard_forks(struct ir_cut *cut);
bool ir_is_fork_guard(const struct ir_node *node);

#endif
