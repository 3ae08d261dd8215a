/* ArgMax, ArgMin and TopK, by an insertion into the indices kept so far. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"

/* NaN is above every number. */
static int irk_precedes(const struct irk_rank *layer, const void *input, ptrdiff_t a, ptrdiff_t b)
{
    const struct irk_format *format = &layer->input;
    float x, y;

    if (layer->precedes != NULL)
        return layer->precedes(irk_load_integer(format->type, input, a),
                   irk_load_integer(format->type, input, b))
            != 0;
    x = irk_load(format, input, a);
    y = irk_load(format, input, b);
    return x < y || (isnan(y) && !isnan(x));
}

static int irk_outranks(
    const struct irk_rank *layer, const void *input, ptrdiff_t later, ptrdiff_t earlier)
{
    ptrdiff_t lower = layer->largest ? earlier : later, higher = layer->largest ? later : earlier;

    return layer->last_of_equals ? !irk_precedes(layer, input, higher, lower)
                                 : irk_precedes(layer, input, lower, higher);
}

IRK_KERNEL void irk_rank(
    const struct irk_rank *layer, const void *input, void *indices, void *values)
{
    const struct irk_lanes *lanes = &layer->lanes;
    ptrdiff_t step = lanes->inner;

    for (int32_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int32_t from = irk_lane_start(lanes, lane, lanes->count);
        int32_t to = irk_lane_start(lanes, lane, layer->best);
        int64_t *kept = (int64_t *)indices + to;

        for (int32_t i = 0; i < lanes->count; i++) {
            int32_t place = i < layer->best ? i : layer->best;

            for (; place > 0; place--) {
                ptrdiff_t rival = (ptrdiff_t)kept[(place - 1) * step];

                if (!irk_outranks(layer, input, from + i * step, from + rival * step))
                    break;
                if (place < layer->best)
                    kept[place * step] = rival;
            }
            if (place < layer->best)
                kept[place * step] = i;
        }
        for (int32_t i = 0; values != NULL && i < layer->best; i++) {
            ptrdiff_t source = from + (ptrdiff_t)kept[i * step] * step;

            if (layer->precedes != NULL)
                irk_store_integer(layer->output.type, values, to + i * step,
                    irk_load_integer(layer->input.type, input, source));
            else
                irk_store(
                    &layer->output, values, to + i * step, irk_load(&layer->input, input, source));
        }
    }
}
