/* The same sums as irk_tiles makes, with any rounding and into any type. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/tiles.h"

static void irk_tiles_finish_any(
    const struct irk_tiles *tiles, const void *sums, int32_t count, void *output, int32_t first)
{
    const struct irk_tiles_any *layer = (const struct irk_tiles_any *)tiles;

    for (int32_t pixel = 0; pixel < count; pixel++, first += tiles->output_step) {
        const int32_t *own = (const int32_t *)sums + pixel * tiles->sums_step / 4;

        for (int32_t c = 0; c < tiles->channels; c++)
            irk_finish(&layer->rescale, tiles->first_output + c, own[c] + tiles->scaling.words[c],
                output, first + c);
    }
}

IRK_KERNEL void irk_tiles_any(
    const struct irk_tiles_any *layer, const void *input, void *output, void *scratch)
{
    irk_tiles_walk(
        &layer->tiles, (const int8_t *)input, output, (int8_t *)scratch, irk_tiles_finish_any);
}
