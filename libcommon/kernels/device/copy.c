/* Strided copies: transposes, slices, concatenations, broadcasts and conversions. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/move.h"

IRK_KERNEL void irk_copy(const struct irk_copy *layer, const void *input, void *output)
{
    const struct irk_walk *walk = &layer->walk;
    int32_t last = walk->rank - 1, rows = irk_walk_rows(walk);
    struct irk_run run = {0, walk->steps[0][last], 0, walk->steps[1][last], walk->dims[last]};

    for (int32_t row = 0; row < rows; row++) {
        run.from = layer->starts[0] + irk_walk_start(walk, 0, row);
        run.to = layer->starts[1] + irk_walk_start(walk, 1, row);
        irk_move_run(&layer->move, input, output, run);
    }
}
