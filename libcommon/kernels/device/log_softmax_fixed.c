/* LogSoftmax of 8-bit codes with no float. The output has 16 steps to the unit. */
#include "libcommon/kernels/device/fixed.h"
#include "libcommon/kernels/device/kernels.h"

/*
 * From 12 whole bits to 5. The number is a power of the root of 2 times a part near 2^(-1/4),
 * whose logarithm a rational function gives.
 */
static int32_t irk_fixed_log(int32_t x)
{
    const int32_t root_half = 1518500250, fourth_root_half = 1805811301, log_two = 1488522236;
    int32_t zeros = irk_leading_zeros(x),
            more = irk_leading_zeros(irk_high_product(x, root_half)) - 1;
    int32_t one = irk_shift_left(irk_high_product(irk_shift_left(x, zeros - 1), root_half), 1);
    int32_t part = irk_clamp(irk_shift_left(x, more), 0, one);
    int32_t quarters = irk_clamp(4 * (12 - more) - 1, 4 * (12 - zeros) + 1, INT32_MAX);
    int32_t mean = (int32_t)(((int64_t)part + fourth_root_half + 1) / 2),
            gap = 2 * (part - fourth_root_half);
    int32_t square = irk_high_product(gap, gap);
    int32_t above =
        irk_high_product(gap, part) + irk_high_product(irk_high_product(gap, square), 117049297);
    int32_t below = irk_high_product(mean, 1057819769 + gap + irk_high_product(127690142, square))
        + irk_high_product(638450708, gap);
    int32_t inverse = irk_shift_left(irk_two_over_one_plus(below, 31), 1);

    return irk_shift_left(irk_high_product(quarters * (1 << 23), log_two)
            + irk_high_product(irk_shift_right(above, 6), inverse),
        1);
}

IRK_KERNEL void irk_log_softmax_fixed(
    const struct irk_softmax_fixed *layer, const void *input, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;
    int32_t type = layer->input.type, step = lanes->inner;

    for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int32_t start = irk_lane_start(lanes, lane, lanes->count),
                end = start + lanes->count * step;
        int32_t top = irk_largest_code(type, input, start, end, step), logarithm;
        int64_t sum = 0;

        for (int32_t at = start; at < end; at += step)
            sum += irk_shift_right(layer->exponentials[top - irk_load_code(type, input, at)], 12);
        logarithm = irk_fixed_log(irk_saturate(sum));
        for (int32_t at = start; at < end; at += step) {
            /* A distance that saturates here lies far below the lowest code in any case. */
            int64_t scaled = irk_scale_twice(irk_load_code(type, input, at) - top, layer->scale);
            int32_t result = irk_saturate(scaled - logarithm);

            irk_store_code(layer->output.type, output, at,
                irk_code(&layer->output, irk_shift_right(result, 22)));
        }
    }
}
