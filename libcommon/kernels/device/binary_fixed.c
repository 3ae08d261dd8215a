/* Arithmetic on two broadcast tensors of codes, with no float. */
#include "libcommon/kernels/device/fixed.h"
#include "libcommon/kernels/device/kernels.h"

static int32_t irk_fixed_quotient(int32_t a, int32_t b, struct irk_multiplier scale)
{
    int32_t exponent, headroom, reciprocal;

    if (a == 0 || b == 0)
        return a < 0 ? INT32_MIN : a > 0 ? INT32_MAX : 0;
    a = b < 0 ? -a : a;
    reciprocal = irk_reciprocal(b < 0 ? -b : b, 31, &exponent);
    headroom = irk_leading_zeros(a < 0 ? 2 * -a - 1 : 2 * a);
    scale.shift = irk_clamp(scale.shift - exponent - headroom, -31, 30);
    return irk_scale_twice(irk_high_product(irk_shift_left(a, headroom), reciprocal), scale);
}

static int32_t irk_fixed_result(const struct irk_binary_fixed *layer, int32_t a, int32_t b)
{
    const struct irk_fixed_binary *scaling = &layer->scaling;
    int32_t rounding = scaling->rounding, sum;

    if (layer->operation == IRK_DIV)
        return irk_fixed_quotient(a, b, scaling->result);
    if (layer->operation == IRK_PRELU && a >= 0)
        return irk_scale(a, scaling->left, rounding);
    if (layer->operation == IRK_MUL || layer->operation == IRK_PRELU)
        return irk_scale(irk_saturate((int64_t)a * b), scaling->result, rounding);
    a = irk_scale(a * (1 << scaling->headroom), scaling->left, rounding);
    b = irk_scale(b * (1 << scaling->headroom), scaling->right, rounding);
    if (layer->operation >= IRK_COMPARE)
        return (layer->operation - IRK_COMPARE) >> ((a >= b) + (a > b)) & 1;
    sum = layer->operation == IRK_ADD ? a + b : a - b;
    if (layer->operation == IRK_SQUARED_DIFFERENCE)
        sum = irk_saturate((int64_t)sum * sum);
    return irk_scale(sum, scaling->result, rounding);
}

IRK_KERNEL void irk_binary_fixed(
    const struct irk_binary_fixed *layer, const void *left, const void *right, void *output)
{
    const struct irk_walk *walk = &layer->walk;
    int32_t last = walk->rank - 1, length = walk->dims[last], rows = irk_walk_rows(walk);

    for (int32_t row = 0; row < rows; row++) {
        int32_t a = irk_walk_start(walk, 0, row), b = irk_walk_start(walk, 1, row);

        for (int32_t i = 0; i < length; i++) {
            int32_t steps = irk_fixed_result(layer,
                irk_load_steps(&layer->left, left, a + i * walk->steps[0][last]),
                irk_load_steps(&layer->right, right, b + i * walk->steps[1][last]));

            irk_store_code(
                layer->output.type, output, row * length + i, irk_code(&layer->output, steps));
        }
    }
}
