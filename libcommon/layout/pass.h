/* What the parts of the layout pass share. */
#ifndef IR_LAYOUT_PASS_H
#define IR_LAYOUT_PASS_H

#include "libcommon/layout/layout.h"
#include "libcommon/layout/strides.h"
#include "libcommon/ops/op.h"

/* The `made_by` of a frame's two Transposes, and of a Gather that shuffles channels. */
#define IR_INTO_FRAME "into-frame"
#define IR_OUT_OF_FRAME "out-of-frame"
#define IR_SHUFFLE_STEP "channel-shuffle"

/* What a Transpose costs beside the elements that it moves. */
enum { IR_ELEMENTS_A_NODE = 1024 };

/* A tensor of the old graph, as the elements of one in the new. */
struct ir_stored {
    struct ir_value *value;
    struct ir_shape shape; /* the old one's */
    struct ir_strides strides;
};

struct ir_layout_pass {
    struct ir_arena *arena;
    struct ir_builder b; /* at the node in hand */
    int value_limit;
    struct ir_stored **stored; /* by the old values' ids; NULL for one that stays as it is */
    bool *is_turned_port; /* likewise */
    struct ir_names copies; /* the Reshapes and Transposes made so far, by what they do */
};

struct ir_stored ir_stored_of(const struct ir_layout_pass *pass, struct ir_value *old);
/* Records where `old` now is. Does nothing for a NULL `value`. */
void ir_store_as(struct ir_layout_pass *pass, struct ir_value *old, struct ir_value *value,
    struct ir_strides strides);
/* The node anew, with its grids, on other leading inputs. It gives the first output. */
struct ir_value *ir_lay_again(
    struct ir_layout_pass *pass, const struct ir_node *node, struct ir_node_spec spec);

/* Makes a node only where the strides cannot describe the result. */
struct ir_stored ir_stored_transpose(
    struct ir_layout_pass *pass, struct ir_stored x, const struct ir_axis_order *order);
/* A value of this shape that has the elements in row-major order. NULL on failure. */
struct ir_value *ir_settle(struct ir_layout_pass *pass, struct ir_stored x, struct ir_shape shape);
/* The tensor with its axes in this order. */
struct ir_value *ir_settle_in_order(
    struct ir_layout_pass *pass, struct ir_stored x, const struct ir_axis_order *order);
/* What that would cost, in elements moved. */
int64_t ir_settling_cost(
    const struct ir_layout_pass *pass, struct ir_stored x, const struct ir_axis_order *order);
/* The least that the readers of `old` would have to pay if it had these strides. */
int64_t ir_cost_ahead(const struct ir_layout_pass *pass, const struct ir_value *old,
    const struct ir_strides *strides);
/* Reorders one axis of `x`: place `i` gets what stood at the place that `strides` give for `i`. */
struct ir_value *ir_shuffle_axis(
    struct ir_builder *b, struct ir_value *x, int axis, const struct ir_strides *strides);

/* How one kind of operator is laid out. */
struct ir_layout_rule {
    bool (*takes)(const struct ir_node *node);
    /* Whether input `index` can be read with these strides as it is. */
    bool (*reads)(const struct ir_node *node, int index, const struct ir_strides *strides);
    /* If set, changes an input's strides into those that an output would likely get. */
    bool (*passes_on)(
        const struct ir_node *node, int index, int output, struct ir_strides *strides);
    void (*lay)(struct ir_layout_pass *pass, struct ir_node *node);
};

extern const struct ir_layout_rule ir_image_layout, ir_matrix_layout, ir_axis_layout;

bool ir_works_on_images(const struct ir_node *node);
struct ir_value *ir_frame(struct ir_layout_pass *pass, const char *side, struct ir_value *x,
    const struct ir_axis_order *order);
/* Moves the shuffles that follow a convolution into its weights. */
void ir_fold_shuffles(struct ir_graph *graph, struct ir_error *error);

#endif
