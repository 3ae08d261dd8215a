/* Convolutions and dense layers from int8 codes to int8 codes, for a core with loops of its own. */
#include "libcommon/kernels/device/tiles.h"

#include "libcommon/kernels/device/kernels.h"

static void irk_tiles_finish(
    const struct irk_tiles *layer, const void *sums, int32_t count, void *output, int32_t first)
{
    const struct irk_scaling *scaling = &layer->scaling;
    int8_t *codes = (int8_t *)output + first;

#ifdef IRK_HAS_LOOPS
    layer->finish.run(sums, codes, count, scaling->words);
#else
    for (int32_t c = 0; c < layer->channels; c++) {
        int32_t bias = scaling->words[irk_scaling_place(scaling, c, 0)];
        struct irk_multiplier by = {scaling->words[irk_scaling_place(scaling, c, 1)],
            scaling->words[irk_scaling_place(scaling, c, 2)]};

        if (scaling->lanes == 1) {
            bias /= 2;
            by.shift = -by.shift;
        }
        for (int32_t pixel = 0; pixel < count; pixel++) {
            int32_t sum = ((const int32_t *)sums)[pixel * layer->sums_step / 4 + c] + bias;

            codes[pixel * layer->output_step + c] =
                (int8_t)irk_code(&layer->output, irk_scale(sum, by, scaling->rounding));
        }
    }
#endif
}

IRK_KERNEL void irk_tiles(
    const struct irk_tiles *layer, const void *input, void *output, void *scratch)
{
    irk_tiles_walk(layer, (const int8_t *)input, output, (int8_t *)scratch, irk_tiles_finish);
}
