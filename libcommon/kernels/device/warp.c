/* GridSample over up to three axes. */
#include <math.h>

#include "libcommon/kernels/device/addressed.h"
#include "libcommon/kernels/device/kernels.h"

/* Where one coordinate reads along its axis. Taps that count for nothing are left out. */
struct irk_taps {
    int32_t count, places[4];
    float weights[4];
};

static float irk_warp_inside(const struct irk_warp *layer, float x, float size)
{
    float margin = layer->corners ? 0 : 0.5f, span = size - 1 + 2 * margin;

    if (layer->padding == IRK_PAD_REFLECTION && span > 0)
        x = fabsf(remainderf(x + margin, 2 * span)) - margin;
    return layer->padding == IRK_PAD_ZEROS ? x : fminf(fmaxf(x, 0), size - 1);
}

static float irk_warp_weight(int32_t taps, float distance)
{
    if (taps < 4)
        return taps == 1 ? 1 : 1 - distance;
    if (distance <= 1)
        return (1.25f * distance - 2.25f) * distance * distance + 1;
    return ((3.75f - 0.75f * distance) * distance - 6) * distance + 3;
}

static struct irk_taps irk_warp_taps(const struct irk_warp *layer, float unit, int32_t length)
{
    float size = (float)length;
    float x = layer->corners ? (unit + 1) / 2 * (size - 1) : ((unit + 1) * size - 1) / 2;
    struct irk_taps taps = {0, {0}, {0}};

    if (layer->taps < 4)
        x = irk_warp_inside(layer, layer->taps == 1 ? nearbyintf(x) : x, size);
    for (int32_t tap = 0; tap < layer->taps; tap++) {
        float at = floorf(x) + (float)(tap - (layer->taps == 4));
        float weight = irk_warp_weight(layer->taps, fabsf(at - x));

        at = layer->taps == 4 ? irk_warp_inside(layer, at, size) : at;
        if (weight != 0 && at >= 0 && at < size) {
            taps.places[taps.count] = (int32_t)at;
            taps.weights[taps.count++] = weight;
        }
    }
    return taps;
}

static float irk_warp_blend(
    const struct irk_warp *layer, const void *input, int32_t plane, const struct irk_taps *taps)
{
    float sum = 0;

    for (int32_t z = 0; z < taps[0].count; z++) {
        for (int32_t y = 0; y < taps[1].count; y++) {
            int32_t row =
                (plane * layer->size[0] + taps[0].places[z]) * layer->size[1] + taps[1].places[y];

            for (int32_t x = 0; x < taps[2].count; x++)
                sum += taps[0].weights[z] * taps[1].weights[y] * taps[2].weights[x]
                    * irk_load(&layer->input, input, row * layer->size[2] + taps[2].places[x]);
        }
    }
    return sum;
}

IRK_KERNEL void irk_warp(
    const struct irk_warp *layer, const void *input, const void *grid, void *output)
{
    struct irk_taps taps[IRK_AXES] = {{1, {0}, {1}}, {1, {0}, {1}}, {1, {0}, {1}}};

    for (int32_t at = 0; at < layer->batches * layer->points; at++) {
        int32_t first = at / layer->points * layer->channels;

        for (int32_t i = 0, axis = IRK_AXES - 1; i < layer->axes; i++, axis--)
            taps[axis] = irk_warp_taps(
                layer, irk_load(&layer->grid, grid, at * layer->axes + i), layer->size[axis]);
        for (int32_t plane = first; plane < first + layer->channels; plane++)
            irk_store(&layer->output, output, plane * layer->points + at % layer->points,
                irk_warp_blend(layer, input, plane, taps));
    }
}
