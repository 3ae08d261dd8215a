/* Lowering for Cortex-M cores, whose loops come from the templates in kernels/device/cortex. */
#ifndef IR_PROGRAM_CORTEX_H
#define IR_PROGRAM_CORTEX_H

#include "libcommon/kernels/device/cores.h"
#include "libcommon/program/integer_filter.h"
#include "libcommon/program/lowering.h"

/* A loop, and the instructions that it takes: for a call, and for each thing that it counts. */
struct ir_loop_plan {
    const char *text; /* NULL when there is none */
    int64_t once, each;
    int64_t bytes; /* of its code */
};

/* The loops of some channels of a filter. `multiply` counts `pixels` at a time. */
struct ir_tile_plan {
    struct irk_tiles tiles;
    int32_t pixels, weight_bits;
    bool widens; /* the DSP extension's patches have 16 bits */
    bool pairs_taps; /* no weight is -128 */
    bool rounds_below_zero; /* codes below the zero point may come of it */
    struct ir_loop_plan gather, multiply, finish;
    int64_t scratch_bytes, instructions;
};

/* loops.c */

bool ir_has_helium(const struct ir_core *core);
/* Records the loop in the program, if there is one. */
union irk_loop ir_keep_loop(struct ir_lowering *l, struct ir_loop_plan loop);
/* The loops for a plan whose windows, packing and scaling are set. */
void ir_plan_sums(struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan);
void ir_plan_finish(struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan);
/* For one call on so many bytes. */
struct ir_loop_plan ir_plan_copy(const struct ir_core *core, bool fills, int64_t bytes);
/* It counts the taps of a window of so many rows. */
struct ir_loop_plan ir_plan_pool_window(struct ir_arena *arena, const struct ir_core *core,
    const struct irk_pool_pixels *pool, int32_t rows);
/* It counts rows. In a sum, the left operand must have the coarser grid. */
struct ir_loop_plan ir_plan_pairs(
    struct ir_arena *arena, const struct ir_core *core, const struct irk_binary_fixed *binary);

/* scaling.c */

/* Some channels of a weighted sum. */
struct ir_channel_range {
    const struct ir_weighted_sum *sum;
    int32_t first, count;
};

/* Whether the loops can shift by it, with the zero point added first. */
bool ir_is_loop_multiplier(struct irk_multiplier by);
/* A channel's bias for sums of the codes themselves, and how far those sums reach either way. */
int64_t ir_folded_bias(const struct ir_weighted_sum *sum, int32_t channel, int64_t *reach);
/*
 * All that the `finish` loop needs; no lanes where it could not give the exact codes. `is_constant`
 * marks, from the range's start, each channel whose weights must then count as zeros.
 */
struct irk_scaling ir_scaling_of(
    struct ir_lowering *l, struct ir_channel_range range, int32_t lanes, bool *is_constant);

/* tiling.c */

/* A convolution on pixels of `inputs` bytes, of which a window reads `window_inputs`. */
struct ir_image_filter {
    struct irk_window window;
    int32_t batches, inputs, window_inputs;
    bool is_row_major;
};

/* Chooses the windows, the band and the block for a plan whose channels and scaling are set. */
void ir_plan_tiles(struct ir_arena *arena, const struct ir_core *core,
    const struct ir_image_filter *filter, struct ir_tile_plan *plan);

/* Each kind of layer: whether the core has a kernel for it, and its lowering. */
ir_layer_test ir_cortex_takes_filter, ir_cortex_takes_wide_filter, ir_cortex_takes_pool,
    ir_cortex_takes_pairs;
ir_lowerer ir_cortex_lower_filter, ir_cortex_lower_pool, ir_cortex_lower_pairs;

/* Whether the value is int8 codes on one grid. */
bool ir_is_int8(const struct ir_value *value);
/* The node's window, if it has up to two axes and crops nothing. */
bool ir_image_window(const struct ir_node *node, struct irk_window *window);

#endif
