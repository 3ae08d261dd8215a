/* Reading and writing elements at places that another tensor lists. */
#include <inttypes.h>
#include <string.h>

#include "libcommon/ops/binary.h"
#include "libcommon/ops/families.h"

/* Counts a negative index from the end. */
static bool resolve_index(const struct ir_call *call, int64_t *index, int axis)
{
    int64_t length = call->inputs[0]->shape.dims[axis];

    if (*index < -length || *index >= length)
        return IR_INVALID(call, "index %" PRId64 " is outside axis %d, which is %" PRId64 " long",
            *index, axis, length);
    *index += *index < 0 ? length : 0;
    return true;
}

/* A copy of input 1 that the caller may change. */
static int64_t *own_indices(const struct ir_call *call)
{
    struct ir_tensor copy = {IR_I64, call->inputs[1]->shape};

    if (!ir_tensor_allocate(call->arena, &copy, call->node, call->error))
        return NULL;
    ir_tensor_convert(call->inputs[1], &copy);
    return copy.data;
}

static bool infer_gather(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    const struct ir_shape *indices = &call->inputs[1]->shape;
    int axis;

    if (!ir_check_types(call, "ti") || !ir_axis_attribute(call, &axis))
        return false;
    if (axis == IR_UNKNOWN || indices->rank == IR_UNKNOWN)
        return ir_yield_shape(call, IR_ANY_SHAPE);
    if (!ir_check_result_rank(call, shape.rank - 1 + indices->rank))
        return false;
    ir_shape_remove(&shape, axis);
    for (int i = 0; i < indices->rank; i++)
        ir_shape_insert(&shape, axis + i, indices->dims[i]);
    return ir_yield_shape(call, shape);
}

static bool run_gather(struct ir_call *call)
{
    struct ir_tensor y = {call->inputs[0]->type, call->inputs[0]->shape, call->outputs[0].data};
    int64_t *sources[IR_MAX_RANK] = {NULL};
    int axis;

    if (!ir_axis_attribute(call, &axis))
        return false;
    y.shape.dims[axis] = ir_tensor_elements(call->inputs[1]);
    sources[axis] = own_indices(call);
    if (sources[axis] == NULL)
        return false;
    for (int64_t i = 0; i < y.shape.dims[axis]; i++)
        if (!resolve_index(call, &sources[axis][i], axis))
            return false;
    ir_copy_mapped(call->inputs[0], sources, &y);
    return true;
}

/* Blocks of input 0, seen as a flat list of them. */
struct places {
    int64_t *blocks;
    int64_t count, size;
};

static bool check_elements(const struct ir_call *call, struct ir_shape *indices)
{
    struct ir_shape data = call->inputs[0]->shape;
    int axis;

    *indices = ir_arg_shape(call, 1, data.rank);
    if (!ir_axis_attribute(call, &axis))
        return false;
    bool fits = data.rank == IR_UNKNOWN || indices->rank == data.rank;

    for (int i = 0; fits && i < data.rank; i++)
        fits = i == axis || data.dims[i] == IR_UNKNOWN || indices->dims[i] <= data.dims[i];
    return fits
        || IR_INVALID(call, "indices of %s do not fit data of %s", IR_SHAPE_TEXT(indices),
            IR_SHAPE_TEXT(&data));
}

static bool find_elements(const struct ir_call *call, struct places *places)
{
    const struct ir_shape *shape = &call->inputs[1]->shape;
    struct ir_strides strides = ir_strides_in(&call->inputs[0]->shape, shape->rank);
    struct ir_walk walk;
    int axis;

    *places = (struct places){own_indices(call), ir_shape_elements(shape), 1};
    if (places->blocks == NULL || !ir_axis_attribute(call, &axis))
        return false;
    int64_t stride = strides.at[axis], *place = places->blocks;

    strides.at[axis] = 0;
    for (ir_walk_start(&walk, shape, 1, &strides); !walk.done; ir_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++, place++) {
            if (!resolve_index(call, place, axis))
                return false;
            *place = walk.offset[0] + i * walk.step[0] + *place * stride;
        }
    }
    return true;
}

/* The shape of what the index tuples select. */
static bool tuples_shape(const struct ir_call *call, struct ir_shape *shape)
{
    struct ir_shape data = call->inputs[0]->shape, indices = call->inputs[1]->shape;
    int64_t shared = ir_get_int(call->node, "batch_dims");

    *shape = IR_ANY_SHAPE;
    if (!ir_check_rank(call, 0, 1, IR_MAX_RANK) || !ir_check_rank(call, 1, 1, IR_MAX_RANK))
        return false;
    if (data.rank == IR_UNKNOWN || indices.rank == IR_UNKNOWN)
        return true;
    int64_t length = indices.dims[--indices.rank];

    if (length == IR_UNKNOWN)
        return true;
    if (!ir_check_range(call, "batch_dims", shared, 0, IR_MIN(indices.rank, data.rank - 1))
        || !ir_check_range(call, "the length of an index", length, 0, data.rank - shared)
        || !ir_check_result_rank(call, indices.rank + data.rank - shared - length))
        return false;
    for (int axis = 0; axis < shared; axis++)
        if (!ir_dim_merge(&indices.dims[axis], data.dims[axis]))
            return IR_INVALID(call, "indices of %s and data of %s differ on batch axis %d",
                IR_SHAPE_TEXT(&call->inputs[1]->shape), IR_SHAPE_TEXT(&data), axis);
    for (int64_t axis = shared + length; axis < data.rank; axis++)
        indices.dims[indices.rank++] = data.dims[axis];
    *shape = indices;
    return true;
}

static bool find_tuples(const struct ir_call *call, struct places *places)
{
    const struct ir_shape *data = &call->inputs[0]->shape, *shape = &call->inputs[1]->shape;
    int shared = (int)ir_get_int(call->node, "batch_dims");
    int end = shared + (int)shape->dims[shape->rank - 1];
    int64_t per_batch = ir_shape_product(shape, shared, shape->rank - 1);
    const int64_t *next = ir_arg_integers(call, 1);

    places->count = ir_shape_product(shape, 0, shape->rank - 1);
    places->size = ir_shape_product(data, end, data->rank);
    places->blocks = IR_SCRATCH(call, int64_t, places->count);
    if (next == NULL || places->blocks == NULL)
        return false;
    for (int64_t i = 0; i < places->count; i++) {
        places->blocks[i] = shared > 0 ? i / per_batch : 0;
        for (int axis = shared; axis < end; axis++) {
            int64_t index = *next++;

            if (!resolve_index(call, &index, axis))
                return false;
            places->blocks[i] = places->blocks[i] * data->dims[axis] + index;
        }
    }
    return true;
}

static bool read_places(struct ir_call *call, const struct places *places)
{
    const struct ir_tensor *data = call->inputs[0];
    int64_t blocks = ir_tensor_elements(data) / IR_MAX(places->size, 1);
    struct ir_tensor x = {data->type, IR_SHAPE(blocks, places->size), data->data};
    struct ir_tensor y = {data->type, IR_SHAPE(places->count, places->size), call->outputs[0].data};

    ir_copy_mapped(&x, (int64_t *[]){places->blocks, NULL}, &y);
    return true;
}

static bool infer_gather_elements(struct ir_call *call)
{
    struct ir_shape shape;

    return ir_check_types(call, "ti") && check_elements(call, &shape)
        && ir_yield_shape(call, shape);
}

static bool run_gather_elements(struct ir_call *call)
{
    struct places places;

    return find_elements(call, &places) && read_places(call, &places);
}

static bool infer_gather_nd(struct ir_call *call)
{
    struct ir_shape shape;

    return ir_check_types(call, "ti") && tuples_shape(call, &shape) && ir_yield_shape(call, shape);
}

static bool run_gather_nd(struct ir_call *call)
{
    struct places places;

    return find_tuples(call, &places) && read_places(call, &places);
}

/* The arithmetic that merges an update into its place; NULL when it just replaces. */
static const struct ir_binary_loops *merge_of(const struct ir_call *call)
{
    static const char *const operators[] = {NULL, "Add", "Mul", "Max", "Min"};
    int choice = ir_get_choice(call->node, "reduction");

    return choice > 0 ? ir_op_find("", operators[choice])->detail : NULL;
}

static bool infer_scatter(struct ir_call *call)
{
    struct ir_shape updates;

    return ir_check_types(call, merge_of(call) != NULL ? "vi0" : "ti0")
        && (ir_is(call->node, "ScatterND") ? tuples_shape : check_elements)(call, &updates)
        && ir_check_shape(call, 2, updates) && ir_yield_same(call);
}

static bool write_places(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    const struct ir_binary_loops *merge = merge_of(call);
    struct places places;

    if (!(ir_is(call->node, "ScatterND") ? find_tuples : find_elements)(call, &places))
        return false;
    ir_binary_loop *loop = merge != NULL ? merge->loops[ir_lane_of(y->type)] : NULL;
    const struct ir_walk row = {.length = places.size, .step = {1, 1}};
    size_t bytes = places.size * ir_type_size(y->type);

    ir_run_copy(call);
    for (int64_t i = 0; i < places.count; i++) {
        char *target = (char *)y->data + places.blocks[i] * bytes;
        const char *update = (const char *)call->inputs[2]->data + i * bytes;

        if (loop != NULL)
            loop(target, update, target, &row);
        else
            memcpy(target, update, bytes);
    }
    return true;
}

static bool run_scatter(struct ir_call *call)
{
    return merge_of(call) != NULL ? ir_run_in_lane(call, write_places) : write_places(call);
}

static bool cache_axis(const struct ir_call *call, int *axis)
{
    return ir_axis_attribute(call, axis)
        && (*axis != 0 || IR_INVALID(call, "axis 0 is the batch, and cannot be the sequence too"));
}

static bool infer_tensor_scatter(struct ir_call *call)
{
    struct ir_shape update = call->inputs[0]->shape;
    int axis;

    if (!ir_check_types(call, "t0i") || !cache_axis(call, &axis))
        return false;
    if (axis != IR_UNKNOWN)
        update.dims[axis] = IR_UNKNOWN;
    return ir_check_shape(call, 1, update)
        && ir_check_shape(call, 2, IR_SHAPE(ir_arg_shape(call, 0, 1).dims[0]))
        && ir_yield_same(call);
}

static bool run_tensor_scatter(struct ir_call *call)
{
    const struct ir_tensor *update = call->inputs[1];
    struct ir_tensor *y = &call->outputs[0];
    bool circular = ir_word_is(call->node, "mode", "circular");
    int axis;

    if (!cache_axis(call, &axis))
        return false;
    struct ir_around cache = ir_around_axis(&y->shape, axis);
    int64_t steps = update->shape.dims[axis], per_item = ir_shape_product(&y->shape, 1, axis);

    if (!ir_check_range(call, "the update's length", steps, 0, cache.length))
        return false;
    ir_run_copy(call);
    for (int64_t row = 0; row < cache.outer; row++) {
        int64_t start =
            ir_arg(call, 2) != NULL ? ir_tensor_int(call->inputs[2], row / per_item) : 0;

        if (!ir_check_range(
                call, "a write index", start, 0, circular ? INT64_MAX / 2 : cache.length - steps))
            return false;
        for (int64_t i = 0; i < steps; i++)
            memcpy(ir_element(y, (row * cache.length + (start + i) % cache.length) * cache.inner),
                ir_element(update, (row * steps + i) * cache.inner),
                cache.inner * ir_type_size(y->type));
    }
    return true;
}

const struct ir_op ir_gather_ops[] = {
    {"Gather", NULL, 1, {2, 2}, IR_MOVES | IR_GATHERS, infer_gather, run_gather, .roles = "di",
        IR_TAKES(IR_INT_OR("axis", 0))},
    {"GatherElements", NULL, 11, {2, 2}, IR_MOVES | IR_GATHERS, infer_gather_elements,
        run_gather_elements, .roles = "di", IR_TAKES(IR_INT_OR("axis", 0))},
    {"GatherND", NULL, 11, {2, 2}, IR_MOVES | IR_GATHERS, infer_gather_nd, run_gather_nd,
        .roles = "di", IR_TAKES(IR_INT_OR("batch_dims", 0))},
    {"ScatterElements", NULL, 11, {3, 3}, IR_SCATTERS, infer_scatter, run_scatter, .roles = "did",
        IR_TAKES(IR_INT_OR("axis", 0), IR_ONE_OF("reduction", "none", "add", "mul", "max", "min"))},
    {"ScatterND", NULL, 11, {3, 3}, IR_SCATTERS, infer_scatter, run_scatter, .roles = "did",
        IR_TAKES(IR_ONE_OF("reduction", "none", "add", "mul", "max", "min"))},
    {"TensorScatter", NULL, 24, {2, 3}, 0, infer_tensor_scatter, run_tensor_scatter, .roles = "ddi",
        IR_TAKES(IR_INT_OR("axis", -2), IR_ONE_OF("mode", "linear", "circular"))},
    {NULL},
};
