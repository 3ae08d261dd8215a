#include "libcommon/exec/finite.h"

#include <math.h>

#include "libcommon/base/vectorized.h"

enum { MAGNITUDE = 0x7fffffff, INFINITE_BITS = 0x7f800000 };

IR_VECTORIZED static int32_t largest_magnitude(const int32_t *bits, int64_t count)
{
    int32_t largest = 0;

#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < count; i++)
        largest = IR_MAX(largest, bits[i] & MAGNITUDE);
    return largest;
}

bool ir_all_finite(const struct ir_tensor *tensor)
{
    int64_t count = ir_tensor_elements(tensor);

    if (tensor->type == IR_F32)
        return largest_magnitude(tensor->data, count) < INFINITE_BITS;
    for (int64_t i = 0; ir_type_is_float(tensor->type) && i < count; i++)
        if (!isfinite(ir_tensor_real(tensor, i)))
            return false;
    return true;
}
