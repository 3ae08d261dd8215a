#include "libcommon/mapping/storage.h"

#include <string.h>

struct ir_box ir_whole_box(const struct ir_shape *shape)
{
    struct ir_box box = {shape->rank};

    for (int axis = 0; axis < shape->rank; axis++)
        box.along[axis].end = shape->dims[axis];
    return box;
}

struct ir_tensor_storage ir_dense_storage(const struct ir_tensor *tensor)
{
    return (struct ir_tensor_storage){tensor->data, ir_type_size(tensor->type), *tensor};
}

static struct ir_shape shape_of(const struct ir_box *box)
{
    struct ir_shape shape = {box->rank};

    for (int axis = 0; axis < box->rank; axis++)
        shape.dims[axis] = box->along[axis].end - box->along[axis].first;
    return shape;
}

/* Where the box's element number `index` lies. */
static uint8_t *element_at(
    const struct ir_tensor_storage *storage, const struct ir_box *box, int64_t index)
{
    int64_t offset = 0, step = 1;

    for (int axis = box->rank - 1; axis >= 0; axis--) {
        int64_t length = box->along[axis].end - box->along[axis].first;
        int64_t position = box->along[axis].first + index % length;
        bool is_ring = axis == IR_ROW_AXIS && storage->ring_rows > 0;
        int64_t held = is_ring ? storage->ring_rows : storage->tensor.shape.dims[axis];

        offset += position % held * step;
        step *= held;
        index /= length;
    }
    return storage->base + (size_t)ir_layout_place(storage->layout, offset) * storage->stride;
}

static void copy_box(
    const struct ir_tensor_storage *storage, const struct ir_box *box, uint8_t *part, bool writes)
{
    struct ir_shape shape = shape_of(box);
    size_t size = ir_type_size(storage->tensor.type);
    int64_t count = ir_shape_elements(&shape), run = 1;

    /* Runs are as long as elements follow each other on both sides. */
    for (int axis = box->rank - 1; axis >= 0 && storage->stride == size; axis--) {
        if (storage->layout.channels != 0 || (axis == IR_ROW_AXIS && storage->ring_rows > 0))
            break;
        run *= shape.dims[axis];
        if (shape.dims[axis] != storage->tensor.shape.dims[axis])
            break;
    }
    for (int64_t index = 0; index < count; index += run) {
        uint8_t *stored = element_at(storage, box, index), *own = part + (size_t)index * size;

        memcpy(writes ? stored : own, writes ? own : stored, (size_t)run * size);
    }
}

bool ir_storage_read(struct ir_arena *arena, const struct ir_tensor_storage *storage,
    const struct ir_box *box, struct ir_tensor *part, struct ir_error *error)
{
    *part = (struct ir_tensor){storage->tensor.type, shape_of(box)};
    if (!ir_tensor_allocate(arena, part, NULL, error))
        return false;
    copy_box(storage, box, part->data, false);
    return true;
}

void ir_storage_write(
    const struct ir_tensor_storage *storage, const struct ir_box *box, const void *part)
{
    copy_box(storage, box, (uint8_t *)part, true);
}

bool ir_to_stored(struct ir_arena *arena, const struct ir_value *value, struct ir_tensor *tensor,
    struct ir_error *error)
{
    struct ir_tensor reals = *tensor;

    if (value->quant == NULL)
        return true;
    tensor->type = value->quant->type;
    if (!ir_tensor_allocate(arena, tensor, NULL, error))
        return false;
    ir_quantize(value->quant, &reals, tensor->data);
    return true;
}

bool ir_to_reals(struct ir_arena *arena, const struct ir_value *value, struct ir_tensor *tensor,
    struct ir_error *error)
{
    const void *codes = tensor->data;

    if (value->quant == NULL)
        return true;
    tensor->type = value->type;
    if (!ir_tensor_allocate(arena, tensor, NULL, error))
        return false;
    ir_dequantize(value->quant, codes, tensor);
    return true;
}
