/* RoiAlign and MaxRoiPool. An image's index that is out of range means the nearest image. */
#include <math.h>

#include "libcommon/kernels/device/boxes.h"
#include "libcommon/kernels/device/kernels.h"

/* It keeps a wild corner from costing hours, and is far beyond any image. */
#define IRK_MOST_SAMPLES 8192.0f

/* One bin along one axis: its points are `start + (i + 0.5) * length / count`. */
struct irk_bin {
    float start, length;
    int32_t count;
};

static float irk_within(float x, float high)
{
    return x > 0 ? (x < high ? x : high) : 0;
}

static struct irk_bin irk_bin_along(
    const struct irk_regions *layer, int32_t axis, const float *edges, int32_t index)
{
    float shift = layer->unshifted ? 0 : 0.5f, bins = (float)layer->bins[axis];
    float first = edges[0] * layer->scale, last = edges[1] * layer->scale, size;
    struct irk_bin bin;

    if (layer->pooling == IRK_SNAPPED_MAX) {
        float length = (float)layer->size[axis];

        first = roundf(first);
        size = fmaxf(roundf(last) - first + 1, 1) / bins;
        bin.start = irk_within(floorf((float)index * size) + first, length);
        bin.length = irk_within(ceilf((float)(index + 1) * size) + first, length) - bin.start;
        bin.count = (int32_t)bin.length;
        return bin;
    }
    size = last - shift - (first - shift);
    bin.length = (layer->unshifted ? fmaxf(size, 1) : size) / bins;
    bin.start = first - shift + (float)index * bin.length;
    bin.count = (int32_t)irk_within(
        layer->samples > 0 ? (float)layer->samples : ceilf(bin.length), IRK_MOST_SAMPLES);
    return bin;
}

/* The sum of the four weighted neighbours, or the largest. Far from the image, it is 0. */
static float irk_region_point(
    const struct irk_regions *layer, const void *input, int32_t plane, const float *point)
{
    float fraction[2], result = layer->pooling == IRK_ALIGNED_MAX ? -INFINITY : 0;
    int32_t corner[2];

    for (int32_t axis = 0; axis < 2; axis++) {
        float size = (float)layer->size[axis], at = irk_within(point[axis], size - 1);

        if (!(point[axis] >= -1 && point[axis] <= size))
            return 0;
        corner[axis] = (int32_t)at;
        fraction[axis] = at - (float)corner[axis];
    }
    for (int32_t i = 0; i < 4; i++) {
        int32_t row = corner[0] + i / 2, column = corner[1] + i % 2;
        float term = 0;

        if (row < layer->size[0] && column < layer->size[1])
            term = (i / 2 ? fraction[0] : 1 - fraction[0]) * (i % 2 ? fraction[1] : 1 - fraction[1])
                * irk_load(&layer->input, input, plane + row * layer->size[1] + column);
        result = layer->pooling == IRK_ALIGNED_MAX ? fmaxf(result, term) : result + term;
    }
    return result;
}

static float irk_pool_bin(
    const struct irk_regions *layer, const void *input, int32_t plane, const struct irk_bin *bin)
{
    float result = layer->pooling == IRK_ALIGNED_MEAN ? 0 : -INFINITY;

    if (bin[0].count <= 0 || bin[1].count <= 0)
        return 0;
    for (int32_t y = 0; y < bin[0].count; y++) {
        for (int32_t x = 0; x < bin[1].count; x++) {
            float point[2], value;

            point[0] = bin[0].start + ((float)y + 0.5f) * bin[0].length / (float)bin[0].count;
            point[1] = bin[1].start + ((float)x + 0.5f) * bin[1].length / (float)bin[1].count;
            if (layer->pooling == IRK_SNAPPED_MAX)
                value = irk_load(&layer->input, input,
                    plane + ((int32_t)bin[0].start + y) * layer->size[1] + (int32_t)bin[1].start
                        + x);
            else
                value = irk_region_point(layer, input, plane, point);
            result = layer->pooling == IRK_ALIGNED_MEAN ? result + value : fmaxf(result, value);
        }
    }
    if (layer->pooling == IRK_ALIGNED_MEAN)
        result /= (float)bin[0].count * (float)bin[1].count;
    return result;
}

IRK_KERNEL void irk_regions(const struct irk_regions *layer, const void *input, const void *corners,
    const void *images, void *output)
{
    int32_t bins = layer->bins[0] * layer->bins[1], area = layer->size[0] * layer->size[1];

    for (int32_t at = 0; at < layer->regions * bins; at++) {
        int32_t region = at / bins, first = images != NULL ? 4 * region : 5 * region + 1;
        float image = images != NULL ? (float)irk_load_integer(layer->image_type, images, region)
                                     : irk_load(&layer->corners, corners, first - 1);
        int32_t plane = (int32_t)irk_within(image, (float)layer->images - 1) * layer->channels;
        struct irk_bin bin[2];

        for (int32_t axis = 0; axis < 2; axis++) {
            float edges[2];

            edges[0] = irk_load(&layer->corners, corners, first + 1 - axis);
            edges[1] = irk_load(&layer->corners, corners, first + 3 - axis);
            bin[axis] = irk_bin_along(
                layer, axis, edges, axis == 0 ? at % bins / layer->bins[1] : at % layer->bins[1]);
        }
        for (int32_t c = 0; c < layer->channels; c++)
            irk_store(&layer->output, output, (region * layer->channels + c) * bins + at % bins,
                irk_pool_bin(layer, input, (plane + c) * area, bin));
    }
}
