/* Depthwise convolutions on 8-bit codes, a plane at a time. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/window.h"

/* One channel's input, and its weights as steps. */
struct irk_plane {
    const uint8_t *codes;
    const int16_t *weights;
    int32_t flip, zero; /* steps are (byte ^ flip) - zero */
};

static int32_t irk_plane_sum(
    const struct irk_window *window, const struct irk_plane *plane, int32_t top, int32_t left)
{
    int32_t width = window->input[2], sum = 0;
    const int16_t *weight = plane->weights;

    for (int32_t ky = 0, y = top; ky < window->kernel[1]; ky++, y += window->dilation[1]) {
        if ((uint32_t)y < (uint32_t)window->input[1])
            for (int32_t kx = 0, x = left; kx < window->kernel[2]; kx++, x += window->dilation[2])
                if ((uint32_t)x < (uint32_t)width)
                    sum += ((plane->codes[y * width + x] ^ plane->flip) - plane->zero) * weight[kx];
        weight += window->kernel[2];
    }
    return sum;
}

/* A 3x3 window clear of the edges, which is nearly every window of nearly every model. */
static inline int32_t irk_plane_sum_3x3(const struct irk_plane *plane, int32_t at, int32_t width)
{
    const int16_t *w = plane->weights;
    int32_t flip = plane->flip, sum = 0;

    for (int32_t row = 0; row < 3; row++, at += width, w += 3) {
        const uint8_t *x = plane->codes + at;

        sum += (x[0] ^ flip) * w[0] + (x[1] ^ flip) * w[1] + (x[2] ^ flip) * w[2];
    }
    return sum;
}

IRK_KERNEL void irk_depthwise(
    const struct irk_conv *layer, const void *input, void *output, void *scratch)
{
    const struct irk_window *window = &layer->window;
    int32_t channels = layer->groups * layer->outputs, taps = layer->weights.depth, at = 0;
    int32_t height = window->input[1], width = window->input[2];
    int is_3x3 = window->kernel[1] == 3 && window->kernel[2] == 3 && window->dilation[1] == 1
        && window->dilation[2] == 1;
    int16_t *weights = (int16_t *)scratch;
    struct irk_plane plane;

    plane.weights = weights;
    plane.flip = layer->input.type == IRK_I8 ? 128 : 0;
    plane.zero = layer->input.zero_point + plane.flip;
    for (int32_t index = 0; index < layer->batches * channels; index++) {
        int32_t channel = index % channels, zero = irk_weight_zero(&layer->weights, channel);
        int32_t bias = layer->bias != NULL ? ((const int32_t *)layer->bias)[channel] : 0;
        int32_t inner_bias = bias;

        plane.codes = (const uint8_t *)input + irk_group_input(layer, index / layer->outputs);
        for (int32_t t = 0; t < taps; t++) {
            weights[t] = (int16_t)(irk_weight_code(&layer->weights, channel * taps + t) - zero);
            inner_bias -= plane.zero * weights[t];
        }
        for (int32_t y = 0; y < window->output[1]; y++) {
            int32_t top = y * window->stride[1] - window->pad[1];
            int inner_row = is_3x3 && top >= 0 && top + 3 <= height;

            for (int32_t x = 0; x < window->output[2]; x++) {
                int32_t left = x * window->stride[2] - window->pad[2];
                int32_t sum = inner_row && left >= 0 && left + 3 <= width
                    ? inner_bias + irk_plane_sum_3x3(&plane, top * width + left, width)
                    : bias + irk_plane_sum(window, &plane, top, left);

                irk_finish(&layer->rescale, channel, sum, output, at++);
            }
        }
    }
}
