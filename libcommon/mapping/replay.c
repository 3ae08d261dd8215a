#include "libcommon/mapping/replay.h"

#include <string.h>

#include "libcommon/ops/op.h"
#include "libcommon/ops/parameters.h"

bool ir_read_intact(const struct ir_replay *replay, const struct ir_value *value,
    const struct ir_box *box, struct ir_tensor *part)
{
    struct ir_tensor_storage plain = ir_dense_storage(&replay->expected[value->id]);
    struct ir_tensor want;

    if (!ir_storage_read(replay->arena, &replay->storages[value->id], box, part, replay->error)
        || !ir_storage_read(replay->arena, &plain, box, &want, replay->error))
        return false;
    return memcmp(want.data, part->data, ir_tensor_bytes(&want)) == 0
        || ir_fail(replay->error,
            replay->placed != NULL ? replay->placed->layer->head : value->producer,
            "run irmap again", "the mapping is wrong: \"%s\" was overwritten before it was read",
            value->name);
}

struct ir_box ir_replay_box(const struct ir_replay *replay, const struct ir_value *output)
{
    const struct ir_layer_work *work = &replay->placed->work;
    struct ir_box box = ir_whole_box(&output->shape);

    if (work->rows.axis != IR_UNKNOWN)
        box.along[work->rows.axis] = replay->rows;
    if (work->columns.axis != IR_UNKNOWN)
        box.along[work->columns.axis] = replay->columns;
    if (work->channels.axis != IR_UNKNOWN)
        box.along[work->channels.axis] = replay->channels;
    return box;
}

/* An operand follows the output along each axis where it is not broadcast. */
static struct ir_box broadcast_box(
    const struct ir_replay *replay, const struct ir_node *node, const struct ir_value *operand)
{
    const struct ir_value *output = node->outputs[0];
    struct ir_box made = ir_replay_box(replay, output), box = ir_whole_box(&operand->shape);

    for (int axis = box.rank - 1, own = made.rank - 1; axis >= 0 && own >= 0; axis--, own--)
        if (operand->shape.dims[axis] == output->shape.dims[own])
            box.along[axis] = made.along[own];
    return box;
}

static struct ir_box window_box(
    const struct ir_replay *replay, const struct ir_value *operand, int index)
{
    const struct ir_layer_work *work = &replay->placed->work;
    struct ir_box box = ir_whole_box(&operand->shape);

    if (index > 0) {
        box.along[0] = replay->channels;
        return box;
    }
    box.along[IR_ROW_AXIS] = ir_loop_inputs(&work->rows, replay->rows);
    if (box.rank > IR_ROW_AXIS + 1)
        box.along[IR_ROW_AXIS + 1] = ir_loop_inputs(&work->columns, replay->columns);
    if (work->groups > 1 && work->channels.axis != IR_UNKNOWN)
        box.along[1] = replay->channels;
    return box;
}

/* Whether it reads all of every operand. Windows may skip the last rows, which are then not made.
 */
static bool is_whole(const struct ir_replay *replay)
{
    const struct ir_layer_work *work = &replay->placed->work;

    if (work->windowed && work->striped)
        return false;

    return replay->rows.end - replay->rows.first == work->rows.count
        && replay->columns.end - replay->columns.first == work->columns.count
        && replay->channels.end - replay->channels.first == work->channels.count;
}

static struct ir_box operand_box(
    const struct ir_replay *replay, const struct ir_node *node, int index)
{
    const struct ir_layer_work *work = &replay->placed->work;
    const struct ir_value *operand = node->inputs[index];
    struct ir_box box = ir_whole_box(&operand->shape);
    bool is_head = node == replay->placed->layer->head;

    if (is_whole(replay) || !ir_is_broadcast_operand(node, index))
        return box;
    if (is_head && work->windowed)
        return window_box(replay, operand, index);
    if (!is_head || work->macs == 0 || index > 1)
        return broadcast_box(replay, node, operand);
    if (index == 0)
        box.along[box.rank - 2] = replay->rows;
    else
        box.along[ir_product_form(node).transposes[1] ? 0 : 1] = replay->channels;
    return box;
}

/* What the tile does not fetch along an axis reads as zeros. */
static void drop_unfetched(struct ir_tensor *part, int axis, int64_t fetched)
{
    if (axis == IR_UNKNOWN || axis >= part->shape.rank || part->shape.dims[axis] <= fetched)
        return;

    size_t inner = (size_t)ir_shape_product(&part->shape, axis + 1, part->shape.rank)
        * ir_type_size(part->type);
    size_t length = (size_t)part->shape.dims[axis];

    for (size_t outer = 0; outer < (size_t)ir_shape_product(&part->shape, 0, axis); outer++)
        memset((uint8_t *)part->data + (outer * length + (size_t)fetched) * inner, 0,
            (length - (size_t)fetched) * inner);
}

static bool fetch(
    const struct ir_replay *replay, const struct ir_node *node, int index, struct ir_tensor *part)
{
    const struct ir_placed_layer *placed = replay->placed;
    const struct ir_value *operand = node->inputs[index];
    const struct ir_tensor_storage *storage = &replay->storages[operand->id];

    if (ir_is_constant(operand) && is_whole(replay)) {
        *part = storage->tensor;
        return true;
    }

    struct ir_box box = operand_box(replay, node, index);

    if (ir_is_constant(operand))
        return ir_storage_read(replay->arena, storage, &box, part, replay->error);
    if (!ir_read_intact(replay, operand, &box, part)
        || !ir_to_reals(replay->arena, operand, part, replay->error))
        return false;
    drop_unfetched(part, placed->work.rows.axis, placed->tile.input_rows);
    drop_unfetched(part, placed->work.columns.axis, placed->tile.input_columns);
    return true;
}

static bool is_made_within(const struct ir_layer *layer, const struct ir_value *value)
{
    IR_EACH (node, layer->nodes)
        if (*node == value->producer)
            return true;
    return false;
}

/* A window's node with the pads and groups of one tile. */
static const struct ir_node *node_for_tile(
    const struct ir_replay *replay, const struct ir_node *node)
{
    const struct ir_layer_work *work = &replay->placed->work;

    if (node != replay->placed->layer->head || !work->windowed || is_whole(replay))
        return node;

    struct ir_graph *home = IR_NEW(replay->arena, struct ir_graph, 1);
    struct ir_node *copy = ir_arena_copy(replay->arena, node, sizeof *node);

    home->arena = replay->arena;
    copy->graph = home;
    memset(&copy->attributes, 0, sizeof copy->attributes);
    ir_attr_copy_all(copy, node);
    ir_set_window_pads(copy, work, replay->rows, replay->columns);
    if (ir_is_convolution(node) && work->groups > 1 && work->channels.axis != IR_UNKNOWN)
        ir_attr_set(copy, IR_INT("group", replay->channels.end - replay->channels.first));
    return copy;
}

/* A convolution's or a product's activation (0) and weights (1) hold its input channels here. */
static int depth_axis(const struct ir_call *call, int index)
{
    if (ir_is_convolution(call->node))
        return 1;
    return index == 0 ? call->inputs[0]->shape.rank - 1 : ir_product_form(call->node).transposes[1];
}

/* Those input channels of each group, out of the `depth` that it has. */
static bool take_channels(const struct ir_call *call, int index, int64_t depth,
    struct ir_index_range channels, struct ir_tensor *part)
{
    struct ir_tensor_storage grouped = ir_dense_storage(call->inputs[index]);
    struct ir_shape shape = grouped.tensor.shape;
    int axis = depth_axis(call, index);
    int64_t groups = shape.dims[axis] / depth;

    grouped.tensor.shape = IR_SHAPE(ir_shape_product(&shape, 0, axis) * groups, depth,
        ir_shape_product(&shape, axis + 1, shape.rank));

    struct ir_box box = ir_whole_box(&grouped.tensor.shape);

    box.along[1] = channels;
    if (!ir_storage_read(call->arena, &grouped, &box, part, call->error))
        return false;
    shape.dims[axis] = groups * (channels.end - channels.first);
    part->shape = shape;
    return true;
}

static void accumulate(struct ir_tensor *sums, const struct ir_tensor *addends, bool is_first)
{
    for (int64_t i = 0, count = ir_tensor_elements(sums); i < count; i++) {
        if (ir_type_is_float(sums->type))
            ir_tensor_set_real(
                sums, i, (is_first ? 0 : ir_tensor_real(sums, i)) + ir_tensor_real(addends, i));
        else
            ir_tensor_set_int(sums, i,
                (int64_t)((is_first ? 0 : (uint64_t)ir_tensor_int(sums, i))
                    + (uint64_t)ir_tensor_int(addends, i)));
    }
}

/* The bias starts the sums, so it goes with the first channels only. */
static bool add_channels(const struct ir_call *whole, int64_t depth, struct ir_index_range channels,
    struct ir_tensor *sums)
{
    struct ir_arena scratch = {0};
    struct ir_call call = *whole;
    struct ir_tensor activation, weights, addends = {0};
    const struct ir_tensor *inputs[] = {&activation, &weights,
        channels.first == 0 && whole->input_count > 2 ? whole->inputs[2] : NULL};

    call.arena = &scratch;

    bool ok = take_channels(&call, 0, depth, channels, &activation)
        && take_channels(&call, 1, depth, channels, &weights);

    call.inputs = inputs;
    call.outputs = &addends;
    ok = ok && ir_evaluate(&call);
    if (ok)
        accumulate(sums, &addends, channels.first == 0);
    ir_arena_clear(&scratch);
    return ok;
}

/* Sums stay in wide accumulators from one piece of the input channels to the next. */
static bool evaluate_in_pieces(struct ir_call *call, const struct ir_placed_layer *placed)
{
    struct ir_tensor *result = &call->outputs[0];
    int64_t depth = placed->work.depth, piece = placed->tile.depth;

    if (!ir_infer_call(call))
        return false;

    struct ir_tensor sums = {ir_type_is_float(result->type) ? IR_F64 : result->type, result->shape};
    bool ok = ir_tensor_allocate(call->arena, &sums, call->node, call->error)
        && ir_tensor_allocate(call->arena, result, call->node, call->error);

    for (int64_t first = 0; ok && first < depth; first += piece)
        ok = add_channels(
            call, depth, (struct ir_index_range){first, IR_MIN(first + piece, depth)}, &sums);
    if (ok)
        ir_tensor_convert(&sums, result);
    return ok;
}

static bool replay_node(const struct ir_replay *replay, const struct ir_node *node)
{
    struct ir_arena *arena = replay->arena;
    struct ir_tensor *parts = IR_NEW(arena, struct ir_tensor, node->input_count);
    const struct ir_tensor **inputs = IR_NEW(arena, const struct ir_tensor *, node->input_count);
    struct ir_call call = {node_for_tile(replay, node), inputs, node->input_count,
        IR_NEW(arena, struct ir_tensor, node->output_count), node->output_count, arena,
        replay->error};

    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        if (input == NULL)
            continue;
        inputs[i] =
            is_made_within(replay->placed->layer, input) ? &replay->results[input->id] : &parts[i];
        if (inputs[i] == &parts[i] && !fetch(replay, node, i, &parts[i]))
            return false;
    }

    const struct ir_placed_layer *placed = replay->placed;
    bool in_pieces = node == placed->layer->head && placed->tile.depth < placed->work.depth;

    if (!(in_pieces ? evaluate_in_pieces(&call, placed) : ir_evaluate(&call)))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        const struct ir_value *output = node->outputs[i];

        if (output == NULL)
            continue;
        if (!ir_to_stored(arena, output, &call.outputs[i], replay->error)
            || !ir_to_reals(arena, output, &call.outputs[i], replay->error))
            return false;
        replay->results[output->id] = call.outputs[i];
    }
    return true;
}

bool ir_replay_tile(const struct ir_replay *replay)
{
    IR_EACH (node, replay->placed->layer->nodes)
        if (!replay_node(replay, *node))
            return false;
    return true;
}
