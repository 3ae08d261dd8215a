/*
 * A grid clamps as well as rounds, and quantizers rely on it: they drop a Relu or Clip that the
 * range enforces, and training learns the range itself. Where the grid goes or grows, such a clamp
 * has to be a node again.
 */
#ifndef IR_DECOMPOSE_SATURATION_H
#define IR_DECOMPOSE_SATURATION_H

#include "libcommon/decompose/legalize.h"

/* The `made_by` of those nodes. */
#define IR_SATURATION "saturation"

struct ir_bounds {
    float low, high;
};

/* By value id: where each value lies, as far as grids and its producer tell. */
struct ir_bounds *ir_value_bounds(struct ir_arena *arena, const struct ir_graph *graph);

/* For an importer: notes in the source section that the activations came with grids. */
void ir_mark_source_grids(struct ir_graph *graph);
/* Notes that in such a graph this grid is irpipe's own. */
void ir_mark_own_grid(struct ir_value *value);
/* Whether the graph has such grids, which may hide clamps. irquant's own never do. */
bool ir_has_source_grids(const struct ir_graph *graph);

/*
 * For the float form of a graph with its source's grids: adds the clamps that they stand for. That
 * is every end of a trained range, and of others those that are 0 or look chosen, as 6 does.
 */
bool ir_restore_clamps(struct ir_graph *graph, struct ir_error *error);

/* Grids that are about to be replaced. */
struct ir_regridding {
    /* NULL for a value that stays on its steps and within its range. */
    const struct ir_quant *(*next_grid)(const struct ir_value *value, void *context);
    ir_accepts *accepts; /* chooses between a Clip, and a Max and Min */
    void *context;
    const struct ir_value *refused; /* set to the first whose clamp has no accepted form */
};

/* Adds a clamp wherever the next grid would let a value leave its present range. */
bool ir_keep_saturation(
    struct ir_graph *graph, struct ir_regridding *regridding, struct ir_error *error);

/* `x` between what two codes mean on `grid`, which may have a scale for each channel. */
struct ir_value *ir_build_code_clamp(struct ir_builder *b, struct ir_value *x,
    const struct ir_quant *grid, double lowest, double highest);

/* For a Clip of codes that a chip lacks. */
extern const struct ir_decomposition ir_saturation_forms[];

#endif
