/* TensorProto to a tensor of the IR, and back. */
#include "formats/onnx/tensor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

enum { LARGE_BYTES = 64 << 10, HUGE_PAGE = 2 << 20, SLAB_BYTES = 32 << 20 };

static const char *const foreign_types[] = {
    [14] = "complex64",
    [15] = "complex128",
    [17] = "float8e4m3fn",
    [18] = "float8e4m3fnuz",
    [19] = "float8e5m2",
    [20] = "float8e5m2fnuz",
    [23] = "float4e2m1",
    [24] = "float8e8m0",
    [25] = "uint2",
    [26] = "int2",
    [27] = "float6e2m3",
    [28] = "float6e3m2",
};

bool ir_onnx_type_is_held(int64_t type)
{
    return type != IR_UNDEFINED && type != IR_SEQUENCE && ir_type_info(type)->name != NULL;
}

static bool is_nibble(enum ir_type type)
{
    return type == IR_I4 || type == IR_U4;
}

static bool check_type(struct ir_onnx_file *file, const char *name, int32_t type)
{
    if (ir_onnx_type_is_held(type))
        return true;
    if (type < 0 || type >= IR_COUNT(foreign_types) || foreign_types[type] == NULL)
        return IR_ONNX_REJECT(file, "tensor \"%s\" has the unknown type %d", name, type);
    return ir_fail_at(file->error, file->path, "export the model with float32 or integer tensors",
        "tensor \"%s\" is %s, a type that irpipe does not have", name, foreign_types[type]);
}

static bool read_shape(struct ir_onnx_file *file, const char *name, size_t rank,
    const int64_t *dims, struct ir_shape *shape)
{
    if (rank > IR_MAX_RANK)
        return ir_fail_at(file->error, file->path, "merge some of its axes",
            "tensor \"%s\" has %zu axes; the most is %d", name, rank, IR_MAX_RANK);
    *shape = (struct ir_shape){.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return IR_ONNX_REJECT(
                file, "tensor \"%s\" has a dimension of %" PRId64, name, dims[axis]);
        shape->dims[axis] = dims[axis];
    }
    if (ir_shape_is_too_large(shape))
        return ir_reject_at(file->error, file->path, "export the model with smaller tensors",
            "tensor \"%s\" is %s, over the limit of 2^36 elements", name, IR_SHAPE_TEXT(shape));
    return true;
}

/* The tensor's typed field, laid out as raw_data would be. */
static ir_onnx_span typed_bytes(struct ir_arena *arena, const Onnx__Tensor *message)
{
    size_t size = ir_type_size(message->data_type);

    if (message->data_type == IR_F32)
        return (ir_onnx_span){size * message->n_float_data, (uint8_t *)message->float_data};
    if (message->data_type == IR_F64)
        return (ir_onnx_span){size * message->n_double_data, (uint8_t *)message->double_data};
    if (message->data_type == IR_I64)
        return (ir_onnx_span){size * message->n_int64_data, (uint8_t *)message->int64_data};

    bool wide = message->data_type == IR_U32 || message->data_type == IR_U64;
    size_t count = wide ? message->n_uint64_data : message->n_int32_data;
    uint8_t *data = ir_arena_alloc(arena, count, size);

    for (size_t i = 0; i < count; i++)
        memcpy(data + i * size,
            wide ? (void *)&message->uint64_data[i] : (void *)&message->int32_data[i], size);
    return (ir_onnx_span){size * count, data};
}

static bool read_strings(
    struct ir_onnx_file *file, const Onnx__Tensor *message, struct ir_tensor *tensor)
{
    if ((int64_t)message->n_string_data != ir_tensor_elements(tensor))
        return IR_ONNX_REJECT(file, "tensor \"%s\" has the shape %s, but %zu strings",
            ir_onnx_text(message->name), IR_SHAPE_TEXT(&tensor->shape), message->n_string_data);

    const char **strings = IR_NEW(file->arena, const char *, message->n_string_data);

    for (size_t i = 0; i < message->n_string_data; i++) {
        ir_onnx_span text = message->string_data[i];

        strings[i] = text.len > 0 ? ir_substring(file->arena, (char *)text.data, text.len) : "";
    }
    tensor->data = strings;
    return true;
}

/*
 * Protobuf aligns nothing, so most weights are copied, and faulting in small pages would cost more
 * than the copying. Large ones share slabs of huge pages. NULL for the others.
 */
static void *room_in_slab(struct ir_onnx_file *file, size_t bytes)
{
    bytes = IR_ROUND_UP(bytes, IR_ALIGNMENT);
    if (bytes < LARGE_BYTES)
        return NULL;
    if (bytes > file->spare.len) {
        size_t size = IR_MAX(bytes, SLAB_BYTES);
        uint8_t *slab = ir_arena_try(file->arena, size + HUGE_PAGE);

        if (slab == NULL)
            return NULL;
        file->spare = (ir_onnx_span){size, slab + -(uintptr_t)slab % HUGE_PAGE};
        madvise(file->spare.data, size, MADV_HUGEPAGE);
    }
    file->spare.len -= bytes;
    file->spare.data += bytes;
    return file->spare.data - bytes;
}

static bool adopt_bytes(struct ir_onnx_file *file, ir_onnx_span bytes, struct ir_tensor *tensor)
{
    bool is_converted = is_nibble(tensor->type) || tensor->type == IR_BOOL;

    if (!is_converted && bytes.len > 0 && (uintptr_t)bytes.data % ir_type_size(tensor->type) == 0) {
        tensor->data = bytes.data;
        return true;
    }
    tensor->data = file->has_many ? room_in_slab(file, ir_tensor_bytes(tensor)) : NULL;
    if (tensor->data == NULL && !ir_tensor_allocate(file->arena, tensor, NULL, file->error))
        return false;

    int8_t *elements = tensor->data;
    int64_t count = ir_tensor_elements(tensor);

    if (tensor->type == IR_BOOL) {
        for (int64_t i = 0; i < count; i++)
            elements[i] = bytes.data[i] != 0;
    } else if (is_converted) {
        for (int64_t i = 0; i < count; i++) {
            int nibble = bytes.data[i / 2] >> (i % 2 * 4) & 15;

            elements[i] = tensor->type == IR_I4 ? (nibble ^ 8) - 8 : nibble;
        }
    } else if (bytes.len > 0) {
        memcpy(tensor->data, bytes.data, bytes.len);
    }
    return true;
}

bool ir_onnx_read_tensor(
    struct ir_onnx_file *file, const Onnx__Tensor *message, struct ir_tensor *tensor)
{
    const char *name = ir_onnx_text(message->name);
    ir_onnx_span bytes = message->raw_data;

    *tensor = (struct ir_tensor){0};
    if (!check_type(file, name, message->data_type)
        || !read_shape(file, name, message->n_dims, message->dims, &tensor->shape))
        return false;
    tensor->type = message->data_type;
    if (tensor->type == IR_STRING)
        return read_strings(file, message, tensor);
    if (message->is_external) {
        if (!ir_onnx_read_external(file, message, &bytes))
            return false;
    } else if (bytes.len == 0) {
        bytes = typed_bytes(file->arena, message);
    }

    size_t needed = IR_CEIL_DIV(ir_tensor_bytes(tensor), is_nibble(tensor->type) ? 2 : 1);

    if (bytes.len != needed)
        return IR_ONNX_REJECT(file, "tensor \"%s\" is %s %s, which takes %zu bytes, but it has %zu",
            name, ir_type_name(tensor->type), IR_SHAPE_TEXT(&tensor->shape), needed, bytes.len);
    return adopt_bytes(file, bytes, tensor);
}

/* `place` holds one flat index, or an index for each axis. -1 when it is out of range. */
static int64_t sparse_offset(const struct ir_shape *shape, const int64_t *place, bool is_flat)
{
    int64_t offset = 0;

    if (is_flat)
        return *place < ir_shape_elements(shape) ? *place : -1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (place[axis] < 0 || place[axis] >= shape->dims[axis])
            return -1;
        offset = offset * shape->dims[axis] + place[axis];
    }
    return offset;
}

bool ir_onnx_read_sparse_tensor(
    struct ir_onnx_file *file, const Onnx__SparseTensor *message, struct ir_tensor *tensor)
{
    struct ir_tensor values, indices = {IR_I64, IR_SHAPE(0)}; /* one of all zeros may have none */

    if (message->values == NULL)
        return IR_ONNX_REJECT(file, "a sparse tensor lacks its values");

    const char *name = ir_onnx_text(message->values->name);

    if (!ir_onnx_read_tensor(file, message->values, &values)
        || (message->indices != NULL && !ir_onnx_read_tensor(file, message->indices, &indices))
        || !read_shape(file, name, message->n_dims, message->dims, &tensor->shape))
        return false;

    bool is_flat = indices.shape.rank == 1;
    int64_t count = ir_tensor_elements(&values), width = is_flat ? 1 : tensor->shape.rank;
    size_t size = ir_type_size(values.type);

    if (values.type == IR_STRING || indices.type != IR_I64
        || ir_tensor_elements(&indices) != count * width)
        return IR_ONNX_REJECT(file,
            "sparse tensor \"%s\" needs int64 indices for %" PRId64 " numbers, and has %s %s", name,
            count, ir_type_name(indices.type), IR_SHAPE_TEXT(&indices.shape));
    tensor->type = values.type;
    if (!ir_tensor_allocate(file->arena, tensor, NULL, file->error))
        return false;
    memset(tensor->data, 0, ir_tensor_bytes(tensor));
    for (int64_t i = 0; i < count; i++) {
        int64_t at = sparse_offset(&tensor->shape, (int64_t *)indices.data + i * width, is_flat);

        if (at < 0)
            return IR_ONNX_REJECT(file, "index %" PRId64 " of sparse tensor \"%s\" is outside %s",
                i, name, IR_SHAPE_TEXT(&tensor->shape));
        memcpy((char *)tensor->data + at * size, (char *)values.data + i * size, size);
    }
    return true;
}

bool ir_onnx_tensor_decode(struct ir_arena *arena, const struct ir_bytes *bytes,
    struct ir_tensor *tensor, const char **name, struct ir_error *error)
{
    struct ir_onnx_file file = {.arena = arena, .path = bytes->name, .error = error};
    const Onnx__Tensor *message = ir_onnx_unpack(
        arena, &onnx__tensor__descriptor, (ir_onnx_span){bytes->size, (uint8_t *)bytes->data});

    if (message == NULL || !message->has_data_type)
        return ir_reject_at(error, bytes->name, "write it with onnx.save_tensor, or use .npy",
            "this is no ONNX TensorProto, or a damaged one");
    if (name != NULL)
        *name = ir_onnx_text(message->name);
    return ir_onnx_read_tensor(&file, message, tensor);
}

static ir_onnx_span packed_nibbles(struct ir_arena *arena, const uint8_t *elements, int64_t count)
{
    uint8_t *data = IR_NEW(arena, uint8_t, IR_CEIL_DIV(count, 2));

    for (int64_t i = 0; i < count; i++)
        data[i / 2] |= (elements[i] & 15) << (i % 2 * 4);
    return (ir_onnx_span){IR_CEIL_DIV(count, 2), data};
}

Onnx__Tensor *ir_onnx_tensor_message(
    struct ir_arena *arena, const char *name, const struct ir_tensor *tensor)
{
    Onnx__Tensor *message = ir_onnx_message_new(arena, &onnx__tensor__descriptor);
    int64_t count = ir_tensor_elements(tensor);

    message->name = (char *)name;
    message->has_data_type = true;
    message->data_type = tensor->type;
    message->n_dims = tensor->shape.rank;
    message->dims = (int64_t *)tensor->shape.dims;
    if (tensor->type == IR_STRING) {
        message->n_string_data = count;
        message->string_data = IR_NEW(arena, ir_onnx_span, count);
        for (int64_t i = 0; i < count; i++)
            message->string_data[i] = ir_onnx_span_of_text(((const char **)tensor->data)[i]);
        return message;
    }
    message->has_raw_data = true;
    message->raw_data = is_nibble(tensor->type)
        ? packed_nibbles(arena, tensor->data, count)
        : (ir_onnx_span){ir_tensor_bytes(tensor), tensor->data};
    return message;
}
