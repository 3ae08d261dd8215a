/* Gathers and scatters by tuples. An index out of range means the nearest element. */
#include "libcommon/kernels/device/addressed.h"
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/move.h"

static void irk_join_run(
    const struct irk_indexed *layer, const void *input, void *output, struct irk_run run)
{
    const struct irk_format *in = &layer->move.input, *out = &layer->move.output;

    for (; run.count > 0; run.count--, run.from++, run.to++) {
        if (layer->on_reals != NULL)
            irk_store(out, output, run.to,
                layer->on_reals(irk_load(out, output, run.to), irk_load(in, input, run.from), 0));
        else
            irk_store_integer(out->type, output, run.to,
                layer->on_integers(irk_load_integer(out->type, output, run.to),
                    irk_load_integer(in->type, input, run.from)));
    }
}

IRK_KERNEL void irk_indexed(
    const struct irk_indexed *layer, const void *input, const void *indices, void *output)
{
    const struct irk_walk *walk = &layer->walk;
    int32_t last = walk->rank - 1, tuples = irk_walk_rows(walk) * walk->dims[last];

    for (int32_t tuple = 0; tuple < tuples; tuple++) {
        int32_t place = irk_walk_start(walk, 0, tuple / walk->dims[last])
            + tuple % walk->dims[last] * walk->steps[0][last];
        struct irk_run run = {0, 1, 0, 1, layer->length};

        for (int32_t i = 0; i < layer->depth; i++) {
            int32_t size = layer->sizes[i];
            int32_t at = irk_saturate(
                irk_load_integer(layer->index_type, indices, tuple * layer->depth + i));

            place += irk_clamp(at < 0 ? at + size : at, 0, size - 1) * layer->steps[i];
        }
        run.from = layer->scatters ? tuple * layer->length : place;
        run.to = layer->scatters ? place : tuple * layer->length;
        if (layer->on_reals != NULL || layer->on_integers != NULL)
            irk_join_run(layer, input, output, run);
        else
            irk_move_run(&layer->move, input, output, run);
    }
}
