/* Pools over up to three axes. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/tally.h"
#include "libcommon/kernels/device/window.h"

static int32_t irk_pool_divisor(const struct irk_pool *layer, const int32_t *point)
{
    const struct irk_window *window = &layer->window;
    int32_t divisor = 1;

    for (int32_t axis = 0; axis < IRK_AXES; axis++) {
        int32_t at = point[axis] * window->stride[axis] - window->pad[axis], count = 0;

        for (int32_t tap = 0; tap < window->kernel[axis]; tap++, at += window->dilation[axis])
            count += at >= layer->counted[0][axis] && at < layer->counted[1][axis];
        divisor *= count;
    }
    return divisor;
}

IRK_KERNEL void irk_pool(const struct irk_pool *layer, const void *input, void *output)
{
    const struct irk_window *window = &layer->window;
    int32_t positions = irk_volume(window->output), taps = irk_volume(window->kernel);
    int32_t point[IRK_AXES] = {0}, tap[IRK_AXES] = {0};

    for (int32_t at = 0; at < layer->planes * positions; at++, irk_advance(point, window->output)) {
        struct irk_tally tally = {&layer->input, layer->reduction, 0, 0, 0};
        int32_t plane = at / positions * irk_volume(window->input);

        for (int32_t t = 0; t < taps; t++, irk_advance(tap, window->kernel)) {
            int32_t position = irk_tap_position(window, point, tap);

            if (position >= 0)
                irk_tally_add(&tally, input, plane + position);
        }
        irk_tally_store(&tally, irk_pool_divisor(layer, point), &layer->output, output, at);
    }
}
