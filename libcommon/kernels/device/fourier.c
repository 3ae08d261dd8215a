/* DFT and STFT by Stockham's fast transform, for any length. */
#include "libcommon/kernels/device/kernels.h"

/* Each pass splits `runs` interleaved transforms of `count` points by one factor of that. */
static void irk_fourier_halve(
    const float *roots, int32_t turn, int32_t count, int32_t runs, const float *from, float *to)
{
    const float *far = from + count * runs;

    for (int32_t p = 0; p < count / 2; p++, to += 2 * runs, roots += 2 * turn) {
        float cosine = roots[0], sine = roots[1], *odd = to + 2 * runs;

        for (const float *end = from + 2 * runs; from < end;
             from += 2, far += 2, to += 2, odd += 2) {
            float a = from[0], b = from[1], c = far[0], d = far[1];

            to[0] = a + c;
            to[1] = b + d;
            odd[0] = (a - c) * cosine - (b - d) * sine;
            odd[1] = (a - c) * sine + (b - d) * cosine;
        }
    }
}

static void irk_fourier_split(const float *roots, int32_t turn, int32_t count, int32_t runs,
    int32_t factor, const float *from, float *to)
{
    int32_t part = count / factor;

    for (int32_t p = 0; p < part; p++)
        for (int32_t k = 0; k < factor; k++)
            for (int32_t run = 0; run < runs; run++, to += 2) {
                const float *x = from + 2 * (p * runs + run);
                float real = 0, imaginary = 0;

                for (int32_t j = 0, angle = k * p; j < factor; j++) {
                    const float *root = roots + 2 * angle * turn, *term = x + 2 * j * part * runs;

                    real += term[0] * root[0] - term[1] * root[1];
                    imaginary += term[0] * root[1] + term[1] * root[0];
                    angle += k * part - (angle + k * part >= count ? count : 0);
                }
                to[0] = real;
                to[1] = imaginary;
            }
}

/* Gives whichever of the two buffers the result is in. */
static const float *irk_fourier_transform(const struct irk_fourier *layer, float *from, float *to)
{
    for (int32_t count = layer->points, factor = 2; count > 1; count /= factor) {
        int32_t turn = layer->length / count, runs = layer->points / count;
        float *spare = from;

        while (count % factor != 0)
            factor++;
        if (factor == 2)
            irk_fourier_halve(layer->roots, turn, count, runs, from, to);
        else
            irk_fourier_split(layer->roots, turn, count, runs, factor, from, to);
        from = to;
        to = spare;
    }
    return from;
}

static void irk_fourier_load(
    const struct irk_fourier *layer, const void *input, int32_t start, float *points)
{
    int32_t count = layer->samples * layer->parts;
    /* Real samples are either paired into points, or get an imaginary part of 0. */
    int32_t spread = 2 * layer->points / (layer->length * layer->parts), pair = layer->parts - 1;

    for (int32_t i = spread == 1 ? count : 0; i < 2 * layer->points; i++)
        points[i] = 0;
    for (int32_t i = 0; i < count; i++) {
        float x = irk_load(&layer->input, input, start + i);

        points[i * spread] = layer->window != NULL ? x * layer->window[i >> pair] : x;
    }
    for (int32_t k = 1; layer->gives_reals && 2 * k < layer->length; k++) {
        points[2 * (layer->length - k)] = points[2 * k];
        points[2 * (layer->length - k) + 1] = -points[2 * k + 1];
    }
}

static void irk_fourier_store(
    const struct irk_fourier *layer, const float *points, void *output, int32_t frame)
{
    int32_t count = layer->points, at_output = frame * layer->bins * (layer->gives_reals ? 1 : 2);

    for (int32_t k = 0; k < layer->bins; k++) {
        int32_t at = k < count ? k : k - count;
        float real = points[2 * at], imaginary = points[2 * at + 1];

        /* The spectra of the even and the odd samples are parted by their symmetry, and joined. */
        if (count < layer->length) {
            const float *mirror = points + 2 * (at > 0 ? count - at : 0),
                        *root = layer->roots + 2 * k;
            float a = imaginary + mirror[1], b = mirror[0] - real;

            real = (real + mirror[0] + a * root[0] - b * root[1]) * 0.5f;
            imaginary = (imaginary - mirror[1] + a * root[1] + b * root[0]) * 0.5f;
        }
        irk_store(&layer->output, output, at_output++, real * layer->gain);
        if (!layer->gives_reals)
            irk_store(&layer->output, output, at_output++, imaginary * layer->gain);
    }
}

IRK_KERNEL void irk_fourier(
    const struct irk_fourier *layer, const void *input, void *output, void *scratch)
{
    float *points = (float *)scratch;

    for (int32_t i = 0; i < layer->batches * layer->frames; i++) {
        irk_fourier_load(layer, input,
            i / layer->frames * layer->batch_step + i % layer->frames * layer->frame_step, points);
        irk_fourier_store(
            layer, irk_fourier_transform(layer, points, points + 2 * layer->points), output, i);
    }
}
