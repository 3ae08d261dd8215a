/*
 * Convolutions and dense layers on reals. Inputs, weights and outputs may each be stored as codes.
 * Every path adds a channel's products in the order of its weights, and so gives the same bits.
 */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/window.h"

/* Four rows of float32 weights share the loads of a patch. */
static void irk_dot_four(const float *a, int32_t depth, const float *x, float *sums)
{
    const float *b = a + depth, *c = b + depth, *d = c + depth, *end = x + depth;
    float first = 0, second = 0, third = 0, fourth = 0;

    while (x < end) {
        float element = *x++;

        first += element * *a++;
        second += element * *b++;
        third += element * *c++;
        fourth += element * *d++;
    }
    sums[0] = first;
    sums[1] = second;
    sums[2] = third;
    sums[3] = fourth;
}

static inline void irk_finish_float(
    const struct irk_conv *layer, int32_t channel, float sum, void *output, int32_t at)
{
    const struct irk_rescale *rescale = &layer->rescale;

    sum *= rescale->factors[0];
    sum += layer->bias != NULL ? ((const float *)layer->bias)[channel] : 0;
    sum = irk_bound(sum, rescale->low, rescale->high);
    if (rescale->output.type == IRK_F32)
        ((float *)output)[at] = sum;
    else
        irk_store(&rescale->output, output, at, sum);
}

static float irk_dot_window(const struct irk_window *w, const float *plane, const float *taps,
    struct irk_span rows, struct irk_span columns)
{
    int32_t line = w->dilation[1] * w->input[2], step = w->dilation[2], width = w->kernel[2];
    int32_t from = rows.start * w->input[2] + columns.start;
    int32_t tap = rows.first_tap * width + columns.first_tap;
    float sum = 0;

    for (; rows.count > 0; rows.count--, from += line, tap += width)
        for (int32_t i = 0; i < columns.count; i++)
            sum += plane[from + i * step] * taps[tap + i];
    return sum;
}

/* Over two axes and on float32, a group of one input and one output needs no patch. */
static void irk_depthwise_floats(
    const struct irk_conv *layer, const float *input, const float *weights, void *output)
{
    const struct irk_window *w = &layer->window;
    int32_t inputs = irk_volume(w->input), outputs = irk_volume(w->output);

    for (int32_t at = 0; at < outputs; at++) {
        struct irk_span rows = irk_span_at(w, 1, at / w->output[2]);
        struct irk_span columns = irk_span_at(w, 2, at % w->output[2]);

        for (int32_t plane = 0; plane < layer->batches * layer->groups; plane++) {
            int32_t channel = plane % layer->groups;
            const float *taps = weights + channel * layer->weights.depth;

            irk_finish_float(layer, channel,
                irk_dot_window(w, input + plane * inputs, taps, rows, columns), output,
                plane * outputs + at);
        }
    }
}

static int irk_is_plain_depthwise(const struct irk_conv *layer)
{
    const struct irk_window *w = &layer->window;

    return layer->groups > 1 && layer->inputs == 1 && layer->outputs == 1
        && layer->weights.bits == 32 && layer->input.type == IRK_F32 && !w->transposed
        && w->pad[0] == 0 && w->input[0] * w->output[0] * w->kernel[0] == 1;
}

IRK_KERNEL void irk_conv_float(const struct irk_conv *layer, const void *input, const void *weights,
    void *output, void *scratch)
{
    int32_t positions = irk_volume(layer->window.output), point[IRK_AXES] = {0};
    int32_t step = layer->output_steps[0];
    struct irk_weights rows = layer->weights;
    float *patch = (float *)scratch, sums[4];

    if (irk_is_plain_depthwise(layer)) {
        irk_depthwise_floats(layer, (const float *)input, (const float *)weights, output);
        return;
    }
    rows.data = weights;
    for (int32_t i = 0; i < layer->batches * layer->groups * positions; i++) {
        int32_t group = i / positions, channel = group % layer->groups * layer->outputs;
        int32_t at = irk_group_output(layer, group) + i % positions * layer->output_steps[1];
        int32_t end = channel + layer->outputs;

        irk_gather_patch(layer, input, group, point, NULL, patch);
        while (channel < end) {
            int32_t count = rows.bits == 32 && channel + 4 <= end ? 4 : 1;

            if (count == 4)
                irk_dot_four(
                    (const float *)weights + channel * rows.depth, rows.depth, patch, sums);
            else
                sums[0] = irk_dot_reals(&rows, channel, patch);
            for (int32_t c = 0; c < count; c++, at += step)
                irk_finish_float(layer, channel++, sums[c], output, at);
        }
        irk_advance(point, layer->window.output);
    }
}
