/* Add and Mul on int8 codes in fixed point, for a core with loops of its own. */
#include "libcommon/kernels/device/cores.h"
#include "libcommon/kernels/device/kernels.h"

IRK_KERNEL void irk_pairs(
    const struct irk_pairs *layer, const void *left, const void *right, void *output)
{
#ifdef IRK_HAS_LOOPS
    (void)irk_binary_fixed;
    layer->loop.run(left, output, layer->rows, right);
#else
    irk_binary_fixed(&layer->plain, left, right, output);
#endif
}
