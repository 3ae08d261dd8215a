/* Picks slices by index. An index out of range reads the nearest slice, never other memory. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/move.h"

IRK_KERNEL void irk_gather(
    const struct irk_gather *layer, const void *input, const void *indices, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;
    struct irk_run run = {0, 1, 0, 1, lanes->inner};

    for (int32_t outer = 0; outer < lanes->outer; outer++) {
        for (int32_t pick = 0; pick < layer->picks; pick++, run.to += lanes->inner) {
            int32_t index = irk_saturate(irk_load_integer(layer->index_type, indices, pick));

            index = irk_clamp(index < 0 ? index + lanes->count : index, 0, lanes->count - 1);
            run.from = (outer * lanes->count + index) * lanes->inner;
            irk_move_run(&layer->move, input, output, run);
        }
    }
}
