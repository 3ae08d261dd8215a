/* The walk of a convolution over a channels-last image, a block of pixels at a time. */
#ifndef IRK_TILES_H
#define IRK_TILES_H

#include "libcommon/kernels/device/cores.h"

#ifdef IRK_HAS_LOOPS

static inline void irk_band_copy(
    const struct irk_band *band, const int8_t *from, int8_t *to, int32_t count)
{
    band->copy.run(from, to, count, NULL);
}

static inline void irk_band_fill(const struct irk_band *band, int8_t *to, int32_t count)
{
    band->fill.run(&band->filler, to, count, NULL);
}

/* Takes in the windows of `count` pixels, after those that the block holds. */
static inline void irk_tiles_take(
    const struct irk_tiles *layer, const int8_t *from, int32_t held, int32_t count, int8_t *scratch)
{
    int8_t *patches = scratch + layer->patches_at;

    if (layer->gather.run != NULL)
        layer->gather.run(from,
            patches + (held & ~1) * layer->patch_step + (held & 1) * layer->second_patch, count,
            patches);
    else
        layer->multiply.run(
            from, scratch + layer->sums_at + held * layer->sums_step, count, layer->packing.words);
}

static inline void irk_tiles_sum(const struct irk_tiles *layer, int32_t count, int8_t *scratch)
{
    if (layer->gather.run != NULL)
        layer->multiply.run(
            scratch + layer->patches_at, scratch + layer->sums_at, count, layer->packing.words);
}

#else

static inline void irk_band_copy(
    const struct irk_band *band, const int8_t *from, int8_t *to, int32_t count)
{
    (void)band;
    for (int32_t i = 0; i < count; i++)
        to[i] = from[i];
}

static inline void irk_band_fill(const struct irk_band *band, int8_t *to, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        to[i] = (int8_t)band->filler;
}

/* Of 16 bits, the low 8 hold all. */
static inline int32_t irk_packed_weight(const struct irk_packing *packing, int32_t bit)
{
    int32_t byte = (int8_t)((uint32_t)packing->words[bit >> 5] >> (bit & 31));

    return packing->bits == 4 ? ((byte & 15) ^ 8) - 8 : byte;
}

static inline int32_t irk_window_sum(
    const struct irk_tiles *layer, const int8_t *from, int32_t channel)
{
    const struct irk_windows *windows = &layer->windows;
    const struct irk_packing *packing = &layer->packing;
    int32_t type = layer->code_size == 1 ? IRK_I8 : IRK_I16,
            count = windows->run / layer->code_size;
    int32_t bit = irk_packed_bit(packing, channel, 0), left = packing->step, sum = 0;
    int32_t to_next = packing->bits == 16 ? 16 : 8;

    for (int32_t row = 0; row < windows->rows; row++)
        for (int32_t run = 0; run < windows->runs; run++) {
            const int8_t *codes = from + row * windows->row_step + run * windows->run_step;

            for (int32_t i = 0; i < packing->run; i++, bit += to_next, left--) {
                if (left == 0) {
                    left = packing->step;
                    bit += (packing->width * packing->bits - to_next) * left;
                }
                if (i < count)
                    sum += irk_load_code(type, codes, i) * irk_packed_weight(packing, bit);
            }
        }
    return sum;
}

static inline void irk_tiles_take(
    const struct irk_tiles *layer, const int8_t *from, int32_t held, int32_t count, int8_t *scratch)
{
    for (int32_t pixel = 0; pixel < count; pixel++) {
        const int8_t *window = from + pixel * layer->windows.pixel_step;
        void *sums = scratch + layer->sums_at + (held + pixel) * layer->sums_step;

        for (int32_t c = 0; c < layer->channels; c++)
            ((int32_t *)sums)[c] =
                irk_window_sum(layer, window + (layer->is_depthwise ? c * layer->code_size : 0), c);
    }
}

static inline void irk_tiles_sum(const struct irk_tiles *layer, int32_t count, int8_t *scratch)
{
    (void)layer;
    (void)count;
    (void)scratch;
}

#endif

static inline void irk_band_interleave(
    const struct irk_tiles *layer, const int8_t *image, int32_t row, int8_t *to)
{
    int32_t planes = layer->band.planes, width = layer->input_line / planes;

    for (int32_t c = 0; c < planes; c++) {
        const int8_t *from = image + (c * layer->input_rows + row) * width;

        for (int32_t x = 0; x < width; x++)
            to[x * planes + c] = from[x];
    }
}

/* The margins were filled once, and stay as they are. */
static inline void irk_band_load(
    const struct irk_tiles *layer, const int8_t *image, int32_t first_output, int8_t *to)
{
    const struct irk_band *band = &layer->band;
    int32_t outputs = irk_clamp(layer->rows - first_output, 0, band->outputs);
    int32_t row = first_output * band->stride - band->top;

    to += band->left;
    for (int32_t end = row + (outputs - 1) * band->stride + band->reach; row < end;
         row++, to += band->line) {
        if (row < 0 || row >= layer->input_rows)
            irk_band_fill(band, to, layer->input_line);
        else if (band->planes != 0)
            irk_band_interleave(layer, image, row, to);
        else
            irk_band_copy(band, image + row * layer->input_line, to, layer->input_line);
    }
}

/* Writes the results of `count` pixels from their sums. `first` counts elements of the output. */
typedef void irk_finisher(
    const struct irk_tiles *layer, const void *sums, int32_t count, void *output, int32_t first);

static inline void irk_tiles_walk(const struct irk_tiles *layer, const int8_t *image, void *output,
    int8_t *scratch, irk_finisher *finish)
{
    const struct irk_band *band = &layer->band;
    int32_t held = 0, written = layer->first_output;
    int32_t left = layer->batches * layer->rows * layer->columns;

    if (band->outputs != 0 && band->line > layer->input_line)
        irk_band_fill(
            band, scratch, ((band->outputs - 1) * band->stride + band->reach) * band->line);
    for (; left > 0; image += layer->input_rows * layer->input_line) {
        for (int32_t y = 0; y < layer->rows; y++) {
            int32_t in_band = band->outputs != 0 ? y % band->outputs : y;
            const int8_t *row = (band->outputs != 0 ? scratch : image) + layer->first_input
                + in_band * band->stride * band->line;

            if (band->outputs != 0 && in_band == 0)
                irk_band_load(layer, image, y, scratch);
            for (int32_t x = 0, count; x < layer->columns; x += count) {
                count = layer->columns - x < layer->block - held ? layer->columns - x
                                                                 : layer->block - held;
                irk_tiles_take(layer, row + x * layer->windows.pixel_step, held, count, scratch);
                held += count;
                if (held != layer->block && held != left)
                    continue;
                irk_tiles_sum(layer, held, scratch);
                finish(layer, scratch + layer->sums_at, held, output, written);
                written += held * layer->output_step;
                left -= held;
                held = 0;
            }
        }
    }
}

#endif
