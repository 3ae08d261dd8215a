/* Reductions along one axis that do not pass through float32. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_fold(const struct irk_fold *layer, const void *input, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;

    for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int32_t start = irk_lane_start(lanes, lane, lanes->count);
        int64_t total = irk_load_integer(layer->input_type, input, start);

        for (int32_t i = 1; i < lanes->count; i++)
            total = layer->on_integers(
                total, irk_load_integer(layer->input_type, input, start + i * lanes->inner));
        irk_store_integer(layer->output_type, output, lane, total);
    }
}
