#include "libcommon/graph/tensor.h"

#include <math.h>
#include <string.h>

#include "libcommon/base/half.h"

#define EACH_INTEGER(X) \
    X(IR_I4, int8_t); \
    X(IR_I8, int8_t); \
    X(IR_I16, int16_t); \
    X(IR_I32, int32_t); \
    X(IR_I64, int64_t); \
    X(IR_U4, uint8_t); \
    X(IR_U8, uint8_t); \
    X(IR_U16, uint16_t); \
    X(IR_U32, uint32_t); \
    X(IR_U64, uint64_t)

union float_bits {
    uint32_t bits;
    float real;
};

int64_t ir_tensor_elements(const struct ir_tensor *tensor)
{
    return ir_shape_elements(&tensor->shape);
}

size_t ir_tensor_bytes(const struct ir_tensor *tensor)
{
    int64_t count = ir_tensor_elements(tensor);

    return count > 0 ? (size_t)count * ir_type_size(tensor->type) : 0;
}

bool ir_tensor_allocate(struct ir_arena *arena, struct ir_tensor *tensor,
    const struct ir_node *node, struct ir_error *error)
{
    int64_t count = ir_tensor_elements(tensor);

    if (count < 0 || count > IR_MAX_ELEMENTS)
        return ir_reject(error, node, NULL, "a tensor of shape %s %s",
            IR_SHAPE_TEXT(&tensor->shape),
            count < 0 ? "has no known size" : "is too large: the limit is 2^36 elements");
    tensor->data = ir_arena_try(arena, ir_tensor_bytes(tensor));
    return tensor->data != NULL
        || ir_fail(error, node, "use a smaller input, or a machine with more memory",
            "out of memory: a tensor of shape %s needs %zu bytes", IR_SHAPE_TEXT(&tensor->shape),
            ir_tensor_bytes(tensor));
}

bool ir_tensor_copy(struct ir_arena *arena, const struct ir_tensor *from, struct ir_tensor *to,
    struct ir_error *error)
{
    const struct ir_tensor source = *from;
    int64_t count = ir_tensor_elements(from);

    *to = source;
    if (!ir_tensor_allocate(arena, to, NULL, error))
        return false;
    if (count > 0)
        memcpy(to->data, source.data, ir_tensor_bytes(to));
    for (int64_t i = 0; source.type == IR_STRING && i < count; i++)
        ((const char **)to->data)[i] = ir_string(arena, ((const char **)source.data)[i]);
    for (int64_t i = 0; source.type == IR_SEQUENCE && i < count; i++)
        if (!ir_tensor_copy(arena, (struct ir_tensor *)source.data + i,
                (struct ir_tensor *)to->data + i, error))
            return false;
    return true;
}

double ir_tensor_real(const struct ir_tensor *tensor, int64_t index)
{
    switch (tensor->type) {
    case IR_F32:
        return ((const float *)tensor->data)[index];
    case IR_F64:
        return ((const double *)tensor->data)[index];
    case IR_F16:
        return ir_f16_to_f32(((const uint16_t *)tensor->data)[index]);
    case IR_BF16:
        return (union float_bits){(uint32_t)((const uint16_t *)tensor->data)[index] << 16}.real;
    case IR_U64:
        return (double)((const uint64_t *)tensor->data)[index];
    default:
        return (double)ir_tensor_int(tensor, index);
    }
}

static int64_t truncate_real(double value)
{
    if (isnan(value))
        return 0;
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

int64_t ir_tensor_int(const struct ir_tensor *tensor, int64_t index)
{
    switch (tensor->type) {
#define READ(tag, type) \
    case tag: \
        return (int64_t)((const type *)tensor->data)[index]
        EACH_INTEGER(READ);
    case IR_BOOL:
        return ((const uint8_t *)tensor->data)[index] != 0;
    default:
        return ir_type_is_float(tensor->type) ? truncate_real(ir_tensor_real(tensor, index)) : 0;
    }
}

static uint16_t round_to_bf16(double value)
{
    union float_bits narrow = {.real = (float)value};

    if (isnan(value))
        return (uint16_t)(narrow.bits >> 16 | 0x40);
    return (uint16_t)((narrow.bits + 0x7fff + (narrow.bits >> 16 & 1)) >> 16);
}

void ir_tensor_set_real(struct ir_tensor *tensor, int64_t index, double value)
{
    const struct ir_type_info *info = ir_type_info(tensor->type);

    if (tensor->type == IR_F32)
        ((float *)tensor->data)[index] = (float)value;
    else if (tensor->type == IR_F64)
        ((double *)tensor->data)[index] = value;
    else if (tensor->type == IR_F16)
        ((uint16_t *)tensor->data)[index] = ir_f16_from_real(value);
    else if (tensor->type == IR_BF16)
        ((uint16_t *)tensor->data)[index] = round_to_bf16(value);
    else if (tensor->type == IR_BOOL)
        ((uint8_t *)tensor->data)[index] = value != 0;
    else if (tensor->type == IR_U64 && value >= 0x1p63)
        ((uint64_t *)tensor->data)[index] = value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
    else if (info->is_integer)
        ir_tensor_set_int(tensor, index,
            truncate_real(value < info->lowest ? info->lowest
                    : value > info->highest    ? info->highest
                                               : value));
}

void ir_tensor_set_int(struct ir_tensor *tensor, int64_t index, int64_t value)
{
    switch (tensor->type) {
#define WRITE(tag, type) \
    case tag: \
        ((type *)tensor->data)[index] = (type)value; \
        break
        EACH_INTEGER(WRITE);
    default:
        ir_tensor_set_real(tensor, index, (double)value);
    }
}

void ir_tensor_convert(const struct ir_tensor *from, struct ir_tensor *to)
{
    int64_t count = ir_tensor_elements(from);

    if (from->type == to->type) {
        if (count > 0)
            memmove(to->data, from->data, ir_tensor_bytes(from));
    } else if (from->type == IR_F16 && to->type == IR_F32) {
        ir_f16_widen(from->data, to->data, count);
    } else if (from->type == IR_F32 && to->type == IR_F16) {
        ir_f16_narrow(from->data, to->data, count);
    } else if (from->type == IR_U8 && to->type == IR_F32) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            ((float *)to->data)[i] = ((const uint8_t *)from->data)[i];
    } else if (ir_type_is_float(from->type) || ir_type_is_float(to->type)) {
        for (int64_t i = 0; i < count; i++)
            ir_tensor_set_real(to, i, ir_tensor_real(from, i));
    } else {
        for (int64_t i = 0; i < count; i++)
            ir_tensor_set_int(to, i, ir_tensor_int(from, i));
    }
}
