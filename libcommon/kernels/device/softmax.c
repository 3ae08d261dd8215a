/* Softmax and LogSoftmax on reals. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"

/* The exponential of an element less the largest of its lane. */
static float irk_softmax_term(
    const struct irk_softmax *layer, const void *input, int32_t at, float top, int32_t top_code)
{
    if (layer->exponentials != NULL)
        return layer->exponentials[top_code - irk_load_code(layer->input.type, input, at)];
    return irk_exponential(irk_load(&layer->input, input, at) - top);
}

#ifdef IRK_EXTENDED_TYPES_H
static void irk_softmax_doubles(const struct irk_softmax *layer, const double *x, double *y)
{
    int32_t step = layer->lanes.inner, end = layer->lanes.count * step;
    double top = x[0], sum = 0;

    for (int32_t at = 0; at < end; at += step)
        top = x[at] > top ? x[at] : top;
    for (int32_t at = 0; at < end; at += step)
        sum += exp(x[at] - top);
    for (int32_t at = 0; at < end; at += step)
        y[at] = layer->logarithm ? x[at] - top - log(sum) : exp(x[at] - top) / sum;
}
#endif

IRK_KERNEL void irk_softmax(const struct irk_softmax *layer, const void *input, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;

#ifdef IRK_EXTENDED_TYPES_H
    if (layer->input.type == IRK_F64 && layer->output.type == IRK_F64) {
        for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++)
            irk_softmax_doubles(layer,
                (const double *)input + irk_lane_start(lanes, lane, lanes->count),
                (double *)output + irk_lane_start(lanes, lane, lanes->count));
        return;
    }
#endif
    for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int32_t start = irk_lane_start(lanes, lane, lanes->count), step = lanes->inner;
        int32_t end = start + lanes->count * step, top_at = start, top_code = 0;
        float top = irk_load(&layer->input, input, start), sum = 0, logarithm;

        for (int32_t at = start; at < end; at += step) {
            float x = irk_load(&layer->input, input, at);

            top_at = x > top ? at : top_at;
            top = x > top ? x : top;
        }
        if (layer->exponentials != NULL)
            top_code = irk_load_code(layer->input.type, input, top_at);
        for (int32_t at = start; at < end; at += step)
            sum += irk_softmax_term(layer, input, at, top, top_code);
        logarithm = layer->logarithm ? logf(sum) : 0;
        for (int32_t at = start; at < end; at += step)
            irk_store(&layer->output, output, at,
                layer->logarithm ? irk_load(&layer->input, input, at) - top - logarithm
                                 : irk_softmax_term(layer, input, at, top, top_code) / sum);
    }
}
