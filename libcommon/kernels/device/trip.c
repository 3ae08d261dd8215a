/* Whether a loop takes another trip. */
#include "libcommon/kernels/device/control.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_trip(
    const struct irk_trip *layer, const void *limit, const void *condition, void *counter)
{
    struct irk_counter *count = (struct irk_counter *)counter;

    count->trip = layer->advances ? count->trip + 1 : 0;
    count->goes_on = (condition == NULL || *(const uint8_t *)condition != 0)
        && (limit == NULL || count->trip < irk_load_integer(layer->limit_type, limit, 0));
}
