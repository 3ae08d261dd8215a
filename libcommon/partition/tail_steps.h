/* What the files behind tail.h share. */
#ifndef IR_PARTITION_TAIL_STEPS_H
#define IR_PARTITION_TAIL_STEPS_H

#include "libcommon/ops/op.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/partition/tail.h"

/* With no samples, an activation is taken to lie this far on either side of 0, as a normal one
 * does.
 */
#define IR_GUESSED_PEAK 3.0

/* The numbers in a tensor, and the range of its narrowest part that varies (0 if none does). */
struct ir_spread {
    double low, high, narrowest;
};

/* Both are by node id: whether a product lies somewhere upstream, and somewhere downstream. */
struct ir_reach {
    bool *after_product, *before_product;
};

/* Counts the products that do a model's work, and not those that stand for a move or a mean. */
bool ir_is_main_product(const struct ir_node *node);
/* Whether every result lies between elements of the node's data. */
bool ir_keeps_range(const struct ir_node *node);

/* tail_spread.c: of the node's results, given those of its inputs by value id. */
struct ir_spread ir_spread_after(
    const struct ir_node *node, const struct ir_spread *spreads, struct ir_arena *scratch);

/* tail_product.c: fills `uneven` but for its reason. */
struct ir_spread ir_spread_of_product(
    struct ir_arena *arena, const struct ir_tail_query *query, struct ir_uneven_product *uneven);

/* tail_discrete.c: fills `is_exact`, and gives a reason to each node that such a value needs. */
void ir_find_discrete(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_reach *reach, struct ir_tail *tail);

#endif
