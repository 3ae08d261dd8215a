/* Determinants, by elimination with the largest pivot of each column. */
#include <math.h>

#include "libcommon/kernels/device/kernels.h"

static float irk_eliminate(float *matrix, ptrdiff_t size)
{
    float product = 1;

    for (ptrdiff_t k = 0; k < size && product != 0; k++) {
        float *top = matrix + k * size, *pivot = top;

        for (float *row = top + size; row < matrix + size * size; row += size)
            pivot = fabsf(row[k]) > fabsf(pivot[k]) ? row : pivot;
        for (ptrdiff_t i = k; i < size; i++) {
            float held = top[i];

            top[i] = pivot[i];
            pivot[i] = held;
        }
        product *= pivot == top ? top[k] : -top[k];
        for (float *row = top + size; product != 0 && row < matrix + size * size; row += size)
            for (ptrdiff_t i = k + 1; i < size; i++)
                row[i] -= row[k] / top[k] * top[i];
    }
    return product;
}

IRK_KERNEL void irk_determinant(
    const struct irk_determinant *layer, const void *input, void *output, void *scratch)
{
    int32_t area = layer->size * layer->size;

    for (int32_t matrix = 0; matrix < layer->matrices; matrix++) {
        for (int32_t i = 0; i < area; i++)
            ((float *)scratch)[i] = irk_load(&layer->input, input, matrix * area + i);
        irk_store(&layer->output, output, matrix, irk_eliminate((float *)scratch, layer->size));
    }
}
