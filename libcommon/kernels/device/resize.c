/* Linear and cubic resizing over two axes. */
#include "libcommon/kernels/device/kernels.h"

/* One output element: its plane of the input, and its places in the tables. */
struct irk_sample {
    int32_t plane, row, column, output;
};

static void irk_resize_sample(
    const struct irk_resize *layer, const void *input, void *output, struct irk_sample at)
{
    const struct irk_format *format = &layer->output;
    int64_t fixed = 0;
    float sum = 0;

    for (int32_t x = at.column; x < at.column + layer->taps; x++) {
        for (int32_t y = at.row; y < at.row + layer->taps; y++) {
            int32_t from = at.plane
                + (layer->sources[y] * layer->input_size[1] + layer->sources[x]) * layer->inner;
            float down = layer->weights[y], across = layer->weights[x];

            if (layer->blend == IRK_BLEND_REALS)
                sum += irk_load(&layer->input, input, from) * down * across;
            else if (layer->blend == IRK_BLEND_CODES)
                sum += (float)irk_load_code(layer->input.type, input, from) * down * across;
            else
                fixed += (int64_t)irk_load_code(layer->input.type, input, from)
                    * (int32_t)(down * 1024) * (int32_t)(across * 1024);
        }
    }
    if (layer->blend == IRK_BLEND_REALS) {
        irk_store(format, output, at.output, sum);
        return;
    }
    sum += 0.5f; /* these codes are unsigned, so truncation then rounds */
    if (layer->blend == IRK_BLEND_CODES)
        fixed = (int32_t)sum;
    else
        fixed = (fixed + (fixed > 0 ? 1 << 19 : -(1 << 19))) / (1 << 20);
    irk_store_code(
        format->type, output, at.output, irk_clamp((int32_t)fixed, format->low, format->high));
}

IRK_KERNEL void irk_resize(const struct irk_resize *layer, const void *input, void *output)
{
    int32_t height = layer->output_size[0], width = layer->output_size[1];
    int32_t plane = layer->input_size[0] * layer->input_size[1] * layer->inner;
    struct irk_sample at = {0, 0, 0, 0};

    for (int32_t row = 0; row < layer->outer * height; row++) {
        at.row = row % height * layer->taps;
        for (int32_t x = 0; x < width; x++) {
            at.column = (height + x) * layer->taps;
            for (int32_t i = 0; i < layer->inner; i++, at.output++) {
                at.plane = row / height * plane + i;
                irk_resize_sample(layer, input, output, at);
            }
        }
    }
}
