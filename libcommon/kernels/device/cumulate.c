/* Running sums and products along one axis. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_cumulate(const struct irk_cumulate *layer, const void *input, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;

    for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int32_t start = irk_lane_start(lanes, lane, lanes->count);
        int64_t exact = layer->start[0];
        float real = (float)layer->start[0];

        for (int32_t i = 0; i < lanes->count; i++) {
            int32_t at = start + (layer->reverse ? lanes->count - 1 - i : i) * lanes->inner;

            if (layer->on_integers != NULL) {
                int64_t next =
                    layer->on_integers(exact, irk_load_integer(layer->input.type, input, at));

                irk_store_integer(layer->output.type, output, at, layer->exclusive ? exact : next);
                exact = next;
            } else {
                float next = layer->on_reals(real, irk_load(&layer->input, input, at), 0);

                irk_store(&layer->output, output, at, layer->exclusive ? real : next);
                real = next;
            }
        }
    }
}
