/*
 * Which channels can be divided by a number of their own without changing the graph's results.
 * Channels that meet in an Add, or are copies of each other, form a class and share that number.
 */
#ifndef IR_QUANT_CHANNELS_H
#define IR_QUANT_CHANNELS_H

#include "libcommon/quant/draft.h"

/* The class of the channels that must stay as they are. */
enum { IR_PINNED = 1 };

/* What must be done to a node when each of those classes is divided by its number. */
enum ir_amend_kind {
    IR_AMEND_WEIGHT_INPUTS, /* multiply a product's weights, by input channel */
    IR_AMEND_WEIGHT_OUTPUTS, /* divide them, by output channel */
    IR_AMEND_DIVIDE_CONSTANT,
    IR_AMEND_MULTIPLY_CONSTANT,
    IR_AMEND_DIVIDE_ACTIVATION, /* with a new Mul ahead of that input */
    IR_AMEND_GATE, /* in x * g(x), let g read x multiplied back */
};

struct ir_amend {
    enum ir_amend_kind kind;
    struct ir_node *node;
    const int *classes;
    int64_t count;
    int input; /* of a constant or an activation */
    int trailing_axes; /* after the channels' */
};

/* A value's classes. With neither table, all of it is pinned. */
struct ir_labelling {
    int axis;
    const int *by_channel;
    const float *by_element; /* where moves have mixed the channels with other axes */
};

struct ir_channel_classes {
    IR_LIST(int) parents; /* see sets.h */
    struct ir_labelling *of_value; /* by id */
    IR_LIST(struct ir_amend) amends;
};

/* `graph` is the draft's or a clone of it. */
struct ir_channel_classes ir_find_channel_classes(
    struct ir_arena *arena, const struct ir_draft *draft, struct ir_graph *graph);

/* For a node that is an activation x * g(x), or the g of one: where it is about 0. Otherwise 0. */
float ir_gate_cutoff(const struct ir_node *node);
/* Whether the target takes that activation in the form that ir_rescale_gate gives it. */
bool ir_can_rescale_gate(struct ir_node *node, const struct ir_shape *factors);
/* Rebuilds it for an x that has been divided by `factors`. */
bool ir_rescale_gate(struct ir_node *node, struct ir_value *factors, struct ir_error *error);

/* Whether the node's target takes a Mul of that input by one number. */
bool ir_can_scale_input(struct ir_node *node, int index);

#endif
