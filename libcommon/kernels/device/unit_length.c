/* L2 normalization of 8-bit codes with no float. The output has 128 steps to the unit. */
#include "libcommon/kernels/device/fixed.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_unit_length(
    const struct irk_unit_length *layer, const void *input, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;

    for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int32_t start = irk_lane_start(lanes, lane, lanes->count);
        int32_t end = start + lanes->count * lanes->inner, boost = 128;
        struct irk_multiplier inverse;
        int64_t squares = 0;

        for (int32_t at = start; at < end; at += lanes->inner) {
            int64_t steps = irk_load_steps(&layer->input, input, at);

            squares += steps * steps;
        }
        inverse = irk_inverse_root(irk_saturate(squares));
        if (layer->input.type == IRK_I8) {
            inverse.shift += 7;
            boost = 1;
        }
        for (int32_t at = start; at < end; at += lanes->inner) {
            int32_t steps =
                irk_scale_twice(boost * irk_load_steps(&layer->input, input, at), inverse);

            irk_store_code(layer->output.type, output, at, irk_code(&layer->output, steps));
        }
    }
}
