/* Tensors: their types, shapes and grids, and the data of constants. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/tflite/reader.h"

static bool read_shape(struct tflite_reader *reader, struct tflite_tensor *tensor)
{
    struct ir_flat_vector dims = ir_flat_vector(tensor->table, TENSOR_SHAPE);

    if (dims.count > IR_MAX_RANK / 2 + 2)
        return tflite_damaged(reader, "tensor \"%s\" has %d axes", tensor->name, dims.count);
    tensor->shape.rank = dims.count;
    for (int axis = 0; axis < dims.count; axis++)
        tensor->shape.dims[axis] = IR_MAX(ir_flat_int_at(dims, axis), IR_UNKNOWN);
    return !ir_shape_is_too_large(&tensor->shape)
        || tflite_damaged(reader, "the size of tensor \"%s\" overflows: it is %s", tensor->name,
            IR_SHAPE_TEXT(&tensor->shape));
}

/* A model of over 2 GiB keeps its data after the flatbuffer. */
static struct ir_bytes stored_bytes(
    struct tflite_reader *reader, const struct tflite_tensor *tensor)
{
    int64_t index = ir_flat_int(tensor->table, TENSOR_BUFFER);

    if (index == 0)
        return (struct ir_bytes){0};

    struct ir_flat_table buffer =
        ir_flat_table_at(ir_flat_vector(reader->model, MODEL_BUFFERS), index);
    struct ir_flat_vector data = ir_flat_vector(buffer, BUFFER_DATA);
    uint64_t offset = (uint64_t)ir_flat_int(buffer, BUFFER_OFFSET),
             size = (uint64_t)ir_flat_int(buffer, BUFFER_SIZE);

    if (offset > 1 && ir_flat_holds(&reader->file, offset, size))
        return (struct ir_bytes){reader->file.data + offset, size};
    return (struct ir_bytes){reader->file.data + data.start, (size_t)data.count};
}

bool tflite_kernels_hold(const struct ir_quant *grid)
{
    return grid->count == 1 && ir_type_info(grid->type)->bits <= 16;
}

static bool read_grid(struct tflite_reader *reader, struct tflite_tensor *tensor)
{
    struct ir_flat_table table = ir_flat_child(tensor->table, TENSOR_GRID);
    struct ir_flat_vector scales = ir_flat_vector(table, GRID_SCALES),
                          zeros = ir_flat_vector(table, GRID_ZERO_POINTS);
    int64_t axis = tensor->shape.rank > 1 ? ir_flat_int(table, GRID_AXIS) : 0;
    const struct ir_type_info *info = ir_type_info(tensor->type);

    if (ir_flat_int(table, GRID_DETAILS_TYPE) != 0)
        return ir_fail_at(reader->error, reader->path,
            "quantize the model per tensor or per channel",
            "tensor \"%s\" has blockwise or custom quantization", tensor->name);
    if (!info->is_integer || scales.count == 0
        || (scales.count == 1 && ir_flat_float_at(scales, 0) == 0))
        return true;
    if (scales.count > 1
        && (axis < 0 || axis >= tensor->shape.rank || tensor->shape.dims[axis] != scales.count))
        return tflite_damaged(reader, "tensor \"%s\" is %s, and has %d scales for axis %" PRId64,
            tensor->name, IR_SHAPE_TEXT(&tensor->shape), scales.count, axis);

    struct ir_quant *grid = ir_quant_new(
        reader->graph->arena, tensor->type, scales.count > 1 ? (int)axis : 0, scales.count);

    for (int i = 0; i < scales.count; i++) {
        int64_t zero = zeros.count > 0 ? ir_flat_int_at(zeros, zeros.count > 1 ? i : 0) : 0;
        float scale = ir_flat_float_at(scales, i);

        if (!(scale >= 0) || isinf(scale) || (double)zero < fmax(info->lowest, INT32_MIN)
            || (double)zero > fmin(info->highest, INT32_MAX))
            return tflite_damaged(reader, "%s tensor \"%s\" has scale %g and zero point %" PRId64,
                info->name, tensor->name, scale, zero);
        /* A channel of zeros may have a scale of 0, which nothing could divide by. */
        grid->scales[i] = fmaxf(scale, 0x1p-126f);
        grid->zero_points[i] = (int32_t)zero;
    }
    reader->quantized = true;
    if (!tflite_kernels_hold(grid) && stored_bytes(reader, tensor).size == 0) {
        tensor->spare_grid = grid;
        return true;
    }
    tensor->quant = grid;
    tensor->type = IR_F32;
    return true;
}

struct tflite_tensor *tflite_tensor_at(
    struct tflite_reader *reader, int64_t subgraph, int64_t index)
{
    struct ir_flat_vector all = ir_flat_vector(tflite_subgraph(reader, subgraph), SUBGRAPH_TENSORS);

    if (!tflite_sound(reader))
        return NULL;
    if (index < 0 || index >= all.count) {
        tflite_damaged(
            reader, "it refers to tensor %" PRId64 " of a subgraph that has %d", index, all.count);
        return NULL;
    }
    if (reader->tensors[subgraph] == NULL)
        reader->tensors[subgraph] = IR_NEW(reader->arena, struct tflite_tensor, all.count);

    struct tflite_tensor *tensor = &reader->tensors[subgraph][index];

    if (tensor->name != NULL)
        return tensor;
    tensor->table = ir_flat_table_at(all, index);
    tensor->name = ir_flat_string(reader->arena, tensor->table, TENSOR_NAME);
    if (*tensor->name == '\0')
        tensor->name = ir_format(reader->arena, "tensor_%" PRId64, index);
    tensor->type = tflite_type_of(ir_flat_int(tensor->table, TENSOR_TYPE));
    tensor->is_complex = ir_flat_int(tensor->table, TENSOR_TYPE) == TFLITE_COMPLEX64;
    tensor->is_variable = ir_flat_int(tensor->table, TENSOR_IS_VARIABLE) != 0;
    tensor->is_sparse = ir_flat_has(tensor->table, TENSOR_SPARSITY);
    return read_shape(reader, tensor) && read_grid(reader, tensor) && tflite_sound(reader) ? tensor
                                                                                           : NULL;
}

/* A sparse tensor is a tree with a level for each axis, and one more for each axis of its blocks.
 */
struct sparse_level {
    bool is_sparse;
    int64_t size, step;
    struct ir_flat_vector segments, indices;
};

struct densifier {
    struct sparse_level levels[2 * IR_MAX_RANK];
    int depth;
    struct ir_bytes stored;
    struct ir_tensor *dense;
    int64_t visits_left;
};

static struct ir_flat_vector index_vector(struct ir_flat_table level, int type_field, int field)
{
    int64_t type = ir_flat_int(level, type_field);

    return ir_flat_vector(ir_flat_child(level, field),
        type == TFLITE_UINT16_INDICES      ? UINT16_INDICES
            : type == TFLITE_UINT8_INDICES ? UINT8_INDICES
                                           : INT32_INDICES);
}

static int64_t index_at(struct ir_flat_vector vector, int64_t at)
{
    return ir_flat_int_at(vector, at) & ((INT64_C(1) << 8 * vector.width) - 1);
}

static bool scatter_level(struct densifier *d, int depth, int64_t position, int64_t to)
{
    size_t size = ir_type_size(d->dense->type);

    if (d->visits_left-- < 0)
        return false;
    if (depth == d->depth) {
        if ((size_t)position >= d->stored.size / size || to >= ir_tensor_elements(d->dense))
            return false;
        memcpy((char *)d->dense->data + (size_t)to * size, d->stored.data + (size_t)position * size,
            size);
        return true;
    }

    const struct sparse_level *level = &d->levels[depth];
    int64_t first = level->is_sparse ? index_at(level->segments, position) : position * level->size;
    int64_t end = level->is_sparse ? index_at(level->segments, position + 1) : first + level->size;

    for (int64_t at = first; at < end; at++) {
        int64_t index = level->is_sparse ? index_at(level->indices, at) : at - first;

        if (index >= level->size || at > INT32_MAX
            || !scatter_level(d, depth + 1, at, to + index * level->step))
            return false;
    }
    return true;
}

static bool densify(struct ir_flat_table sparsity, struct ir_bytes stored, struct ir_tensor *dense)
{
    struct ir_flat_vector order = ir_flat_vector(sparsity, SPARSITY_ORDER),
                          blocks = ir_flat_vector(sparsity, SPARSITY_BLOCKS);
    struct densifier d = {.depth = order.count, .stored = stored, .dense = dense};
    int rank = dense->shape.rank;
    int64_t steps[IR_MAX_RANK], sizes[IR_MAX_RANK];

    if (order.count != rank + blocks.count || blocks.count > rank)
        return false;
    ir_shape_strides(&dense->shape, steps);
    memcpy(sizes, dense->shape.dims, sizeof sizes);
    for (int i = order.count - 1; i >= 0; i--) {
        struct ir_flat_table level = ir_flat_table_at(ir_flat_vector(sparsity, SPARSITY_LEVELS), i);
        int64_t axis = i < rank ? ir_flat_int_at(order, i)
                                : ir_flat_int_at(blocks, ir_flat_int_at(order, i) - rank);

        if (axis < 0 || axis >= rank)
            return false;
        d.levels[i] = (struct sparse_level){ir_flat_int(level, LEVEL_IS_SPARSE) != 0,
            i < rank ? sizes[axis] : ir_flat_int(level, LEVEL_SIZE), steps[axis],
            index_vector(level, LEVEL_SEGMENTS_TYPE, LEVEL_SEGMENTS),
            index_vector(level, LEVEL_INDICES_TYPE, LEVEL_INDICES)};
        if (d.levels[i].size < 1 || d.levels[i].size > sizes[axis])
            return false;
        sizes[axis] /= d.levels[i].size;
        steps[axis] *= d.levels[i].size;
    }
    d.visits_left = (order.count + 1) * ir_tensor_elements(dense);
    memset(dense->data, 0, ir_tensor_bytes(dense));
    return scatter_level(&d, 0, 0, 0);
}

/* The first code has the lowest bits. */
static void unpack_codes(const uint8_t *packed, int bits, struct ir_tensor *tensor)
{
    int sign = tensor->type == IR_I4 ? 1 << (bits - 1) : 0, mask = (1 << bits) - 1;

    for (int64_t i = 0; i < ir_tensor_elements(tensor); i++)
        ((int8_t *)tensor->data)[i] =
            (int8_t)(((packed[i * bits / 8] >> (i * bits % 8) & mask) ^ sign) - sign);
}

static bool read_data(struct tflite_reader *reader, const struct tflite_tensor *tensor,
    struct ir_bytes stored, struct ir_tensor *data)
{
    int bits = ir_flat_int(tensor->table, TENSOR_TYPE) == TFLITE_INT2 ? 2 : 4;
    bool packed = data->type == IR_I4 || data->type == IR_U4;
    size_t wanted =
        packed ? (size_t)IR_CEIL_DIV(ir_tensor_elements(data), 8 / bits) : ir_tensor_bytes(data);

    if (!tensor->is_sparse && stored.size != wanted)
        return tflite_damaged(reader,
            "%s tensor \"%s\" is %s, which takes %zu bytes, and it has %zu",
            ir_type_name(data->type), tensor->name, IR_SHAPE_TEXT(&data->shape), wanted,
            stored.size);
    if (!ir_tensor_allocate(reader->graph->arena, data, NULL, reader->error))
        return false;
    if (tensor->is_sparse)
        return densify(ir_flat_child(tensor->table, TENSOR_SPARSITY), stored, data)
            || tflite_damaged(
                reader, "the indices of sparse tensor \"%s\" do not fit its shape", tensor->name);
    if (packed)
        unpack_codes(stored.data, bits, data);
    else if (wanted > 0)
        memcpy(data->data, stored.data, wanted);
    for (size_t i = 0; data->type == IR_BOOL && i < wanted; i++)
        ((uint8_t *)data->data)[i] = stored.data[i] != 0;
    return true;
}

struct ir_value *tflite_constant(struct tflite_reader *reader, struct tflite_tensor *tensor)
{
    struct ir_bytes stored = stored_bytes(reader, tensor);
    struct ir_tensor data = {tensor->quant != NULL ? tensor->quant->type : tensor->type,
                         tensor->shape},
                     reals = data;

    if (stored.size == 0 && ir_flat_int(tensor->table, TENSOR_EXTERNAL_BUFFER) != 0)
        ir_fail_at(reader->error, reader->path, "convert the model with its weights inside it",
            "the data of \"%s\" lies in another file", tensor->name);
    if (tensor->constant != NULL || !tflite_sound(reader)
        || (stored.size == 0 && ir_shape_elements(&tensor->shape) != 0))
        return tensor->constant;
    if (data.type == IR_UNDEFINED || data.type == IR_STRING || tensor->is_complex) {
        ir_fail_at(reader->error, reader->path, "convert the model without that part",
            "constant \"%s\" holds no real numbers or integers", tensor->name);
        return NULL;
    }
    if (!ir_shape_is_static(&data.shape)
        && !tflite_damaged(reader, "constant \"%s\" has a negative size", tensor->name))
        return NULL;
    if (!read_data(reader, tensor, stored, &data))
        return NULL;
    if (tensor->quant == NULL)
        return tensor->constant = ir_constant_new(reader->graph, tensor->name, &data);
    reals.type = IR_F32;
    if (!ir_tensor_allocate(reader->graph->arena, &reals, NULL, reader->error))
        return NULL;
    ir_dequantize(tensor->quant, data.data, &reals);
    tensor->constant = ir_constant_new(reader->graph, tensor->name, &reals);
    tensor->constant->quant = tensor->quant;
    tensor->constant->codes = data.data;
    return tensor->constant;
}
