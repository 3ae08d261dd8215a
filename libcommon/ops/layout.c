/* Operators that reorder or repeat the elements of one input. */
#include <inttypes.h>

#include "libcommon/ops/call.h"
#include "libcommon/ops/families.h"
#include "libcommon/ops/shuffle.h"
#include "libcommon/ops/walk.h"

static bool read_order(const struct ir_call *call, struct ir_ints *order)
{
    int rank = call->inputs[0]->shape.rank;

    if (!ir_attribute_ints(call, "perm", order))
        return false;
    if (order->count == 0)
        for (; order->count < rank; order->count++)
            order->at[order->count] = rank - 1 - order->count;
    if (rank != IR_UNKNOWN && order->count != rank)
        return IR_INVALID(call, "perm has %d entries for rank %d", order->count, rank);
    return ir_check_result_rank(call, order->count) && ir_resolve_axes(call, order, order->count);
}

static bool infer_transpose(struct ir_call *call)
{
    struct ir_ints order;

    if (!ir_check_types(call, "t") || !read_order(call, &order))
        return false;
    if (order.count == 0)
        return ir_yield_same(call);
    struct ir_shape input = ir_arg_shape(call, 0, order.count), shape = input;

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = input.dims[order.at[axis]];
    return ir_yield_shape(call, shape);
}

static bool run_transpose(struct ir_call *call)
{
    struct ir_tensor y = call->outputs[0];
    struct ir_ints order;

    if (!read_order(call, &order))
        return false;
    ir_tensor_permute(call->inputs[0], order.at, &y);
    return true;
}

static bool infer_expand(struct ir_call *call)
{
    struct ir_shape shape;

    return ir_check_types(call, "ti") && ir_arg_as_shape(call, 1, &shape)
        && ir_broadcast(call, &shape, &call->inputs[0]->shape) && ir_yield_shape(call, shape);
}

static bool run_expand(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];

    ir_copy_block(&y->shape, ir_type_size(y->type), x->data,
        ir_strides_in(&x->shape, y->shape.rank), y->data, ir_strides_in(&y->shape, y->shape.rank));
    return true;
}

static bool infer_tile(struct ir_call *call)
{
    struct ir_shape repeats;

    if (!ir_check_types(call, "ti") || !ir_arg_as_shape(call, 1, &repeats))
        return false;
    struct ir_shape shape = ir_arg_shape(call, 0, repeats.rank);

    if (repeats.rank == IR_UNKNOWN)
        return ir_yield_shape(call, ir_unknown_dims(shape.rank));
    if (repeats.rank != shape.rank)
        return IR_INVALID(call, "it has %d repeats for rank %d", repeats.rank, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = ir_dim_multiply(shape.dims[axis], repeats.dims[axis]);
    return ir_yield_shape(call, shape);
}

static bool run_tile(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];
    int64_t *sources[IR_MAX_RANK] = {NULL};

    for (int axis = 0; axis < y->shape.rank; axis++) {
        if (y->shape.dims[axis] == x->shape.dims[axis])
            continue;
        sources[axis] = IR_SCRATCH(call, int64_t, y->shape.dims[axis]);
        if (sources[axis] == NULL)
            return false;
        for (int64_t i = 0; i < y->shape.dims[axis]; i++)
            sources[axis][i] = i % x->shape.dims[axis];
    }
    ir_copy_mapped(x, sources, y);
    return true;
}

/* DepthToSpace and SpaceToDepth are a transposition of six axes. */
struct ir_shuffle ir_shuffle_for(
    const struct ir_shape *input, int64_t block, bool to_depth, bool channel_major)
{
    int64_t n = input->dims[0], c = input->dims[1], h = input->dims[2], w = input->dims[3];
    int64_t area = ir_dim_multiply(block, block);

    if (to_depth) {
        bool divides = (h < 0 || h % block == 0) && (w < 0 || w % block == 0);

        h = ir_dim_divide(h, block);
        w = ir_dim_divide(w, block);

        struct ir_shape split = IR_SHAPE(n, c, h, block, w, block),
                        result = IR_SHAPE(n, ir_dim_multiply(c, area), h, w);

        return channel_major ? (struct ir_shuffle){split, result, {0, 1, 3, 5, 2, 4}, divides}
                             : (struct ir_shuffle){split, result, {0, 3, 5, 1, 2, 4}, divides};
    }

    bool divides = c < 0 || c % area == 0;

    c = ir_dim_divide(c, area);

    struct ir_shape result = IR_SHAPE(n, c, ir_dim_multiply(h, block), ir_dim_multiply(w, block));

    return channel_major ? (struct ir_shuffle){IR_SHAPE(n, c, block, block, h, w), result,
               {0, 1, 4, 2, 5, 3}, divides}
                         : (struct ir_shuffle){IR_SHAPE(n, block, block, c, h, w), result,
                             {0, 3, 4, 1, 5, 2}, divides};
}

struct ir_shuffle ir_shuffle_of(const struct ir_node *node, const struct ir_shape *input)
{
    return ir_shuffle_for(input, ir_get_int(node, "blocksize"), ir_is(node, "SpaceToDepth"),
        ir_word_is(node, "mode", "CRD"));
}

static bool infer_shuffle(struct ir_call *call)
{
    enum { LARGEST_BLOCK = 1 << 16 };
    int64_t block = ir_get_int(call->node, "blocksize");

    if (!ir_check_types(call, "t") || !ir_check_rank(call, 0, 4, 4)
        || !ir_check_range(call, "blocksize", block, 1, LARGEST_BLOCK))
        return false;

    struct ir_shape input = ir_arg_shape(call, 0, 4);
    struct ir_shuffle plan = ir_shuffle_of(call->node, &input);

    if (!plan.divides)
        return IR_INVALID(call, "%s does not divide into blocks of %" PRId64 "x%" PRId64,
            IR_SHAPE_TEXT(&input), block, block);
    return ir_yield_shape(call, plan.result);
}

static bool run_shuffle(struct ir_call *call)
{
    struct ir_tensor x = *call->inputs[0], y = call->outputs[0];
    struct ir_shuffle plan = ir_shuffle_of(call->node, &x.shape);

    x.shape = plan.split;
    ir_tensor_permute(&x, plan.order, &y);
    return true;
}

static bool infer_trilu(struct ir_call *call)
{
    return ir_check_types(call, "vi") && ir_check_rank(call, 0, 2, IR_MAX_RANK)
        && ir_check_scalars(call, 1, 1) && ir_yield_same(call);
}

static bool run_trilu(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    struct ir_around matrix = ir_around_axis(&y->shape, y->shape.rank - 2);
    bool upper = ir_get_flag(call->node, "upper");
    int64_t diagonal = IR_MAX(IR_MIN(ir_arg_int(call, 1, 0), matrix.inner), -matrix.length);

    ir_run_copy(call);
    for (int64_t row = 0; row < matrix.outer * matrix.length; row++) {
        int64_t edge = IR_MAX(IR_MIN(row % matrix.length + diagonal + !upper, matrix.inner), 0);
        struct ir_tensor cleared = {y->type, IR_SHAPE(upper ? edge : matrix.inner - edge),
            ir_element(y, row * matrix.inner + (upper ? 0 : edge))};

        ir_fill(&cleared, NULL);
    }
    return true;
}

/* As far as the lengths and the time axis are known. */
static bool check_lengths(struct ir_call *call, int64_t steps)
{
    const struct ir_tensor *lengths = call->inputs[1];
    int64_t count = lengths->data != NULL && steps >= 0 ? ir_tensor_elements(lengths) : 0;

    for (int64_t i = 0; i < count; i++)
        if (!ir_check_range(call, "a sequence's length", ir_tensor_int(lengths, i), 0, steps))
            return false;
    return true;
}

static bool infer_reverse_sequence(struct ir_call *call)
{
    int64_t batch_axis = ir_get_int(call->node, "batch_axis");

    return ir_check_types(call, "ti") && ir_check_rank(call, 0, 2, IR_MAX_RANK)
        && ir_check_range(call, "batch_axis", batch_axis, 0, 1)
        && ir_check_range(
            call, "time_axis", ir_get_int(call->node, "time_axis"), 1 - batch_axis, 1 - batch_axis)
        && ir_check_shape(call, 1, IR_SHAPE(ir_arg_shape(call, 0, 2).dims[batch_axis]))
        && check_lengths(call, ir_arg_shape(call, 0, 2).dims[1 - batch_axis])
        && ir_yield_same(call);
}

static bool run_reverse_sequence(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    int batch_axis = (int)ir_get_int(call->node, "batch_axis"), time_axis = 1 - batch_axis;
    struct ir_strides forwards = ir_strides_in(&x->shape, x->shape.rank), backwards = forwards;
    struct ir_shape block = x->shape;

    ir_run_copy(call);
    backwards.at[time_axis] *= -1;
    block.dims[batch_axis] = 1;
    for (int64_t item = 0; item < x->shape.dims[batch_axis]; item++) {
        int64_t length = ir_tensor_int(call->inputs[1], item);
        int64_t first = item * forwards.at[batch_axis];

        block.dims[time_axis] = length;
        ir_copy_block(&block, ir_type_size(x->type),
            ir_element(x, first + IR_MAX(length - 1, 0) * forwards.at[time_axis]), backwards,
            ir_element(&call->outputs[0], first), forwards);
    }
    return true;
}

const struct ir_op ir_layout_ops[] = {
    {"DepthToSpace", NULL, 1, {1, 1}, IR_MOVES | IR_SHUFFLES | IR_CHANNELS_FIRST, infer_shuffle,
        run_shuffle, IR_TAKES(IR_INT_OR("blocksize", 0), IR_ONE_OF("mode", "DCR", "CRD"))},
    {"Expand", NULL, 8, {2, 2}, IR_MOVES | IR_REPEATS, infer_expand, run_expand, .roles = "dg"},
    {"ReverseSequence", NULL, 10, {2, 2}, IR_MOVES, infer_reverse_sequence, run_reverse_sequence,
        .roles = "dg", IR_TAKES(IR_INT_OR("batch_axis", 1), IR_INT_OR("time_axis", 0))},
    {"SpaceToDepth", NULL, 1, {1, 1}, IR_MOVES | IR_SHUFFLES | IR_CHANNELS_FIRST, infer_shuffle,
        run_shuffle, IR_TAKES(IR_INT_OR("blocksize", 0))},
    {"Tile", NULL, 1, {2, 2}, IR_MOVES | IR_REPEATS, infer_tile, run_tile, .roles = "dg"},
    {"Transpose", NULL, 1, {1, 1}, IR_MOVES, infer_transpose, run_transpose,
        IR_TAKES({"perm", IR_ATTR_INTS})},
    {"Trilu", NULL, 14, {1, 2}, 0, infer_trilu, run_trilu, .roles = "dg",
        IR_TAKES(IR_INT_OR("upper", 1))},
    {NULL},
};
