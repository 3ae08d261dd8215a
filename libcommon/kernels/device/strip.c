/* Takes one trip's strip out of a scanned tensor, or puts it into a stacked one. */
#include "libcommon/kernels/device/control.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_strip(
    const struct irk_strip *layer, const void *input, const void *counter, void *output)
{
    const struct irk_lanes *lanes = &layer->lanes;
    int64_t trip = ((const struct irk_counter *)counter)->trip;
    ptrdiff_t place = (ptrdiff_t)(layer->backwards ? lanes->count - 1 - trip : trip);

    for (ptrdiff_t outer = 0; trip < lanes->count && outer < lanes->outer; outer++) {
        ptrdiff_t whole = (outer * lanes->count + place) * lanes->inner;
        ptrdiff_t strip = outer * lanes->inner;
        const uint8_t *from = (const uint8_t *)input + (layer->stores ? strip : whole);
        uint8_t *to = (uint8_t *)output + (layer->stores ? whole : strip);

        for (int32_t i = 0; i < lanes->inner; i++)
            to[i] = from[i];
    }
}
