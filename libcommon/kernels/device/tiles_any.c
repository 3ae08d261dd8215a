/* The same sums as irk_tiles makes, with any rounding and into any type. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/tiles.h"

static void irk_tiles_finish_any(
    const struct irk_tiles *tiles, const void *sums, int32_t count, void *output, int32_t first)
{
    const struct irk_tiles_any *layer = (const struct irk_tiles_any *)tiles;
    const struct irk_rescale *rescale = &layer->rescale;
    struct irk_format format = rescale->output;
    int32_t sums_step = tiles->sums_step / 4, output_step = tiles->output_step;

    for (int32_t c = 0; c < tiles->channels; c++) {
        const int32_t *own = (const int32_t *)sums + c;
        int32_t channel = tiles->first_output + c, at = first + c, end = at + count * output_step;
        int64_t bias = layer->biases[c];

        /* The usual case of 16-bit codes, without the choices that irk_finish_wide makes. */
        if (rescale->rounding == IRK_ROUND_WIDE && format.type == IRK_I16) {
            struct irk_multiplier by = irk_multiplier_at(rescale, channel);

            for (; at < end; at += output_step, own += sums_step)
                ((int16_t *)output)[at] =
                    (int16_t)irk_code(&format, irk_scale_wide(*own + bias, by));
        }
        for (; at < end; at += output_step, own += sums_step)
            irk_finish_wide(rescale, channel, *own + bias, output, at);
    }
}

IRK_KERNEL void irk_tiles_any(
    const struct irk_tiles_any *layer, const void *input, void *output, void *scratch)
{
    irk_tiles_walk(
        &layer->tiles, (const int8_t *)input, output, (int8_t *)scratch, irk_tiles_finish_any);
}
