/* Where: one of two broadcast tensors, by a third. */
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_select(const struct irk_select *layer, const void *condition,
    const void *chosen, const void *other, void *output)
{
    const struct irk_walk *walk = &layer->walk;
    int32_t last = walk->rank - 1, rows = irk_walk_rows(walk), at = 0;
    int plain = layer->output.type != IRK_F32 && layer->output.scale == 0;

    for (int32_t row = 0; row < rows; row++) {
        int32_t starts[3];

        for (int32_t tensor = 0; tensor < 3; tensor++)
            starts[tensor] = irk_walk_start(walk, tensor, row);
        for (int32_t i = 0; i < walk->dims[last]; i++, at++) {
            int holds = ((const uint8_t *)condition)[starts[0] + i * walk->steps[0][last]] != 0;
            const struct irk_format *format = holds ? &layer->chosen : &layer->other;
            const void *source = holds ? chosen : other;
            int32_t from = starts[2 - holds] + i * walk->steps[2 - holds][last];

            if (plain && format->type == layer->output.type)
                irk_store_integer(
                    format->type, output, at, irk_load_integer(format->type, source, from));
            else
                irk_store(&layer->output, output, at, irk_load(format, source, from));
        }
    }
}
