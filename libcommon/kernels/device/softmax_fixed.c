/* Softmax with no float. The output's codes span 0 to 1. */
#include "libcommon/kernels/device/softmax_fixed.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_softmax_fixed(
    const struct irk_softmax_fixed *layer, const void *input, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;
    int32_t type = layer->input.type, step = lanes->inner;
    int from_table = layer->exponentials != NULL;

    for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int32_t start = irk_lane_start(lanes, lane, lanes->count),
                end = start + lanes->count * step;
        int32_t top = irk_largest_code(type, input, start, end, step), inverse, shift;
        int64_t sum = 0;

        for (int32_t at = start; at < end; at += step)
            sum += irk_shift_right(
                irk_fixed_term(layer, top - irk_load_code(type, input, at)), from_table ? 12 : 0);
        inverse = irk_fixed_inverse(layer, irk_saturate(sum), &shift);
        for (int32_t at = start; at < end; at += step) {
            int32_t term = irk_fixed_term(layer, top - irk_load_code(type, input, at));
            int32_t share = from_table ? irk_high_product(term, inverse) : term * inverse;

            irk_store_code(layer->output.type, output, at,
                irk_code(&layer->output, shift > 31 ? 0 : irk_shift_right(share, shift)));
        }
    }
}
