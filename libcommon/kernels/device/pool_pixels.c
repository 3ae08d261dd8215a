/* Pools over a channels-last image of int8 codes. */
#include "libcommon/kernels/device/cores.h"
#include "libcommon/kernels/device/kernels.h"

/* Each channel's largest code, or the int32 sum of its codes, over rows x columns pixels. */
static void irk_pool_window(const struct irk_pool_pixels *layer, const int8_t *from, int32_t rows,
    int32_t columns, void *to)
{
    int32_t channels = layer->channels;

#ifdef IRK_HAS_LOOPS
    if (layer->window.run != NULL) {
        layer->window.run(from, to, columns, &rows);
        return;
    }
#endif
    for (int32_t c = 0; c < channels; c++) {
        int32_t largest = INT8_MIN, sum = 0;

        for (int32_t y = 0; y < rows; y++)
            for (int32_t x = 0; x < columns; x++) {
                int32_t code = from[(y * layer->input[1] + x) * channels + c];

                largest = code > largest ? code : largest;
                sum += code;
            }
        if (layer->reduction == IRK_MAX)
            ((int8_t *)to)[c] = (int8_t)largest;
        else
            ((int32_t *)to)[c] = sum;
    }
}

static void irk_pool_means(
    const struct irk_pool_pixels *layer, const int32_t *sums, int32_t count, int8_t *to)
{
    struct irk_format output = layer->output_format;
    int32_t channels = layer->channels, zeros = count * layer->input_format.zero_point;

    if (layer->reduction == IRK_ROUNDED_MEAN)
        for (int32_t c = 0; c < channels; c++)
            to[c] = (int8_t)((sums[c] > 0 ? sums[c] + count / 2 : sums[c] - count / 2) / count);
    else if (layer->reduction == IRK_SCALED_SUM)
        for (int32_t c = 0; c < channels; c++)
            to[c] = (int8_t)irk_code(
                &output, irk_scale(sums[c] - zeros, layer->scale, layer->rounding));
    else
        for (int32_t c = 0; c < channels; c++)
            to[c] = (int8_t)irk_nearest_code(&output,
                (float)(sums[c] - zeros) * layer->input_format.scale / (float)count / output.scale);
}

/* Where a window starts within the input along an axis. It gives how many taps lie there. */
static inline int32_t irk_pool_span(
    const struct irk_pool_pixels *layer, int32_t axis, int32_t at, int32_t *first)
{
    int32_t start = at * layer->stride[axis] - layer->pad[axis], end = start + layer->kernel[axis];

    *first = start < 0 ? 0 : start;
    return (end < layer->input[axis] ? end : layer->input[axis]) - *first;
}

IRK_KERNEL void irk_pool_pixels(
    const struct irk_pool_pixels *layer, const void *input, void *output, void *scratch)
{
    int8_t *to = (int8_t *)output;

    for (int32_t line = 0; line < layer->batches * layer->output[0]; line++) {
        int32_t top, rows = irk_pool_span(layer, 0, line % layer->output[0], &top);

        top += line / layer->output[0] * layer->input[0];
        for (int32_t x = 0; x < layer->output[1]; x++, to += layer->channels) {
            int32_t left, columns = irk_pool_span(layer, 1, x, &left);

            irk_pool_window(layer,
                (const int8_t *)input + (top * layer->input[1] + left) * layer->channels, rows,
                columns, layer->reduction == IRK_MAX ? (void *)to : scratch);
            if (layer->reduction != IRK_MAX)
                irk_pool_means(layer, (const int32_t *)scratch, rows * columns, to);
        }
    }
}
