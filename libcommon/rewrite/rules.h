/* What a rewrite is, and what the files of rewrites share. */
#ifndef IR_REWRITE_RULES_H
#define IR_REWRITE_RULES_H

#include "libcommon/ops/parameters.h"
#include "libcommon/ops/window.h"
#include "libcommon/rewrite/layout.h"
#include "libcommon/rewrite/rewrite.h"

/* No rewrite makes a constant with more elements, unless it had that many before. */
enum { IR_MAX_NEW_WEIGHTS = 1 << 22 };

/* One variant of one rewrite at one node, which has fixed shapes. */
struct ir_attempt {
    struct ir_builder *b;
    struct ir_judge *judge;
    struct ir_node *node;
    struct ir_value *x, *y; /* its first input and output */
    int variant;
    bool on_codes; /* one of its activations is quantized */
    struct ir_value **results; /* for outputs after the first */
};

/*
 * A rewrite does not ask what the target has. It builds, and is undone unless all that it built is
 * legal or can be rewritten in turn. Reshapes and Transposes are let off, as they may yet cancel.
 */
struct ir_rewrite {
    struct ir_rule rule; /* `bit_exact`: it may touch a quantized node; `apply` is not used */
    /* The node's first output anew. NULL when it does not apply. */
    struct ir_value *(*build)(struct ir_attempt *a);
    int variants; /* 0 means 1 */
    bool approximates;
};

/* Each is ended by a NULL name. */
extern const struct ir_rewrite ir_product_rewrites[], ir_axis_rewrites[], ir_window_rewrites[],
    ir_kernel_rewrites[], ir_stride_rewrites[], ir_reduction_rewrites[], ir_movement_rewrites[],
    ir_resize_rewrites[], ir_arithmetic_rewrites[], ir_activation_rewrites[], ir_view_rewrites[];
/* Also tried on legal nodes. */
extern const struct ir_rewrite ir_follow_layout;

bool ir_is_elementwise(const struct ir_node *node);
bool ir_gives_reals(const struct ir_node *node);
/* Whether the views that lead to `value` include an illegal one or, with `or_made`, a rewrite's. */
bool ir_views_are_unwanted(struct ir_judge *judge, const struct ir_value *value, bool or_made);
/*
 * Whether the node is a dense layer whose result an illegal view turns into an image of one pixel,
 * as in squeeze-and-excitation. As a convolution it needs no such view.
 */
bool ir_must_give_image(struct ir_judge *judge, const struct ir_node *node);

/* A scalar constant of the type of the node's output. */
struct ir_value *ir_number(struct ir_attempt *a, double value);
/* x * scale + shift, without the parts that do nothing. */
struct ir_value *ir_affine(struct ir_attempt *a, struct ir_value *x, double scale, double shift);
/* Gives a new value the grid of `like`, and returns it. */
struct ir_value *ir_on_grid_of(const struct ir_value *like, struct ir_value *value);
/* `inner`, which is output `like` in `layout`, as that output. */
struct ir_value *ir_back_from(struct ir_attempt *a, struct ir_value *inner,
    const struct ir_value *like, const struct ir_layout *layout);
/* The node's operator and attributes on other leading inputs, with `changed` set if it has a name.
 */
struct ir_value *ir_rebuild(
    struct ir_attempt *a, int count, struct ir_value *const *inputs, struct ir_attribute changed);
#define IR_UNCHANGED ((struct ir_attribute){0})
/* Keeps the newest node if the target takes it; otherwise removes it. */
bool ir_keep_if_legal(struct ir_attempt *a, struct ir_value *value);
/* Gives weights of zeros and ones the codes that leave a quantized `x` as it is. */
struct ir_value *ir_exact_weights(
    struct ir_builder *b, const struct ir_value *x, struct ir_value *weights);

/* A convolution or pool with every attribute written out. `inputs` has three places. */
struct ir_value *ir_build_window(struct ir_attempt *a, const char *op,
    struct ir_value *const *inputs, const struct ir_window *window, bool counts_pads);
/* The node's window, with ceil_mode turned into padding. False if that would change the result. */
bool ir_plain_window(const struct ir_node *node, struct ir_window *window, bool *counts_pads);
/* Two axes, with no padding and all else 1. */
struct ir_window ir_unit_window(void);

/* Variants look IR_SELECTION_SOURCES images far back for the source. */
enum { IR_SELECTION_SOURCES = 3 };
struct ir_value *ir_select_by_convolution(struct ir_attempt *a);

/* A Slice along one axis, to `count` elements. */
struct ir_value *ir_build_strided(
    struct ir_builder *b, struct ir_value *x, int axis, int64_t start, int64_t step, int64_t count);
/* A Resize like the node, of another tensor. Axis `i` of it is the node's `axes[i]`, or new if -1.
 */
struct ir_value *ir_rebuild_resize(struct ir_attempt *a, struct ir_value *x, const int *axes);

#endif
