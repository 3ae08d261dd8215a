/* Parts of a graph: copies, extracts and segments. */
#ifndef IR_GRAPH_PART_H
#define IR_GRAPH_PART_H

#include "libcommon/graph/graph.h"

/* Borrows the constants' data, so `graph` must outlive it. Names and ids stay the same. */
struct ir_graph *ir_graph_clone(const struct ir_graph *graph);

/* Some of a graph's nodes, in an order that can run, and what crosses their boundary. */
struct ir_part {
    enum ir_place place;
    ir_node_list nodes;
    ir_value_list inputs; /* no constants; in the order of first use */
    ir_value_list outputs; /* read outside the part, or graph outputs */
};

typedef IR_LIST(struct ir_part) ir_part_list;

/* Works out `inputs` and `outputs` from `nodes`. */
void ir_part_find_boundary(struct ir_arena *arena, struct ir_part *part);

/* Item `i` holds the nodes of segment `i`. A graph that is not cut is one unplaced segment. */
ir_part_list ir_graph_segments(struct ir_arena *arena, const struct ir_graph *graph);

/* A graph of its own with the same names, borrowing as a clone does. It costs the part's size. */
struct ir_graph *ir_part_extract(const struct ir_graph *graph, const struct ir_part *part);

/*
 * Copies the nodes of `body` ahead of `before`, reading `inputs` in the place of its own, and gives
 * the values that stand for its outputs.
 */
void ir_graph_inline(struct ir_graph *graph, struct ir_node *before, const struct ir_graph *body,
    struct ir_value *const *inputs, struct ir_value **outputs);

/* Every value that is an input, an output, read or produced: each once, before its first reader. */
ir_value_list ir_graph_values(struct ir_arena *arena, const struct ir_graph *graph);

#endif
