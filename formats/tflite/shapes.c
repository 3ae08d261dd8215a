/* Operators that reshape, join, split, pad or repeat. */
#include <inttypes.h>
#include <string.h>

#include "formats/tflite/reader.h"

struct ir_value *tflite_reshape(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0), *given = tflite_input(call, 1);
    struct ir_flat_vector stored = ir_flat_vector(call->options, RESHAPE_SHAPE);
    struct ir_shape shape = {0};
    int open = -1;

    if (given != NULL && (given->shape.rank == 1 || stored.count == 0)) {
        if (!ir_is_constant(given))
            return IR_OP(&call->b, "Reshape", x, ir_build_cast(&call->b, given, IR_I64));
        shape.rank = tflite_ints(call, 1, shape.dims, IR_MAX_RANK - 1);
    } else if (stored.count != 1
        || ir_flat_int_at(stored, 0) != 0) { /* [0] is an old way to say scalar */
        for (; shape.rank < IR_MIN(stored.count, IR_MAX_RANK - 1); shape.rank++)
            shape.dims[shape.rank] = ir_flat_int_at(stored, shape.rank);
    }
    for (int axis = 0; axis < shape.rank; axis++)
        open = shape.dims[axis] == -1 ? axis : open;
    if (open >= 0 && ir_shape_is_static(&x->shape)) {
        shape.dims[open] = 1;

        int64_t known = ir_shape_elements(&shape);

        shape.dims[open] = known > 0 ? ir_shape_elements(&x->shape) / known : -1;
    }
    return ir_build_reshape(&call->b, x, shape);
}

static struct ir_shape without_axes(const struct ir_shape *shape, const bool *dropped)
{
    struct ir_shape result = {0};

    for (int axis = 0; axis < shape->rank; axis++)
        if (!dropped[axis])
            result.dims[result.rank++] = shape->dims[axis];
    return result;
}

struct ir_value *tflite_squeeze(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    struct ir_flat_vector axes = ir_flat_vector(call->options, SQUEEZE_AXES);
    bool dropped[IR_MAX_RANK] = {false};

    for (int axis = 0; axes.count == 0 && axis < x->shape.rank; axis++)
        dropped[axis] = x->shape.dims[axis] == 1;
    for (int i = 0; i < axes.count; i++)
        dropped[tflite_axis(call, ir_flat_int_at(axes, i), x->shape.rank)] = true;
    return ir_build_reshape(&call->b, x, without_axes(&x->shape, dropped));
}

static struct ir_value *with_new_axis(struct tflite_call *call, struct ir_value *x, int axis)
{
    if (x == NULL || x->shape.rank == IR_MAX_RANK || axis > x->shape.rank)
        return tflite_invalid(call, "an input is absent, or has no room for axis %d", axis);

    struct ir_shape shape = x->shape;

    memmove(shape.dims + axis + 1, shape.dims + axis,
        (size_t)(shape.rank++ - axis) * sizeof *shape.dims);
    shape.dims[axis] = 1;
    return ir_build_reshape(&call->b, x, shape);
}

struct ir_value *tflite_expand_dims(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);

    return with_new_axis(call, x, tflite_axis_input(call, 1, x->shape.rank + 1));
}

struct ir_value *tflite_transpose(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    int64_t order[IR_MAX_RANK];

    if (!tflite_exact_ints(call, 1, order, x->shape.rank))
        return NULL;
    for (int axis = 0; axis < x->shape.rank; axis++)
        order[axis] = tflite_axis(call, order[axis], x->shape.rank);
    return ir_build_transpose(&call->b, x, order);
}

static struct ir_value *join(struct tflite_call *call, int64_t axis, bool stacks)
{
    struct ir_value **pieces = IR_NEW(call->reader->arena, struct ir_value *, call->input_count);

    for (int i = 0; i < call->input_count; i++)
        pieces[i] =
            stacks ? with_new_axis(call, tflite_input(call, i), (int)axis) : tflite_input(call, i);
    return ir_build(&call->b,
        &(struct ir_node_spec){"Concat", call->input_count, pieces, IR_WITH(IR_INT("axis", axis))});
}

struct ir_value *tflite_concatenation(struct tflite_call *call)
{
    return tflite_finish(call,
        tflite_finish(call, join(call, tflite_option(call, CONCATENATION_AXIS), false), 0),
        tflite_option(call, CONCATENATION_ACTIVATION));
}

struct ir_value *tflite_pack(struct tflite_call *call)
{
    return join(call,
        tflite_axis(call, tflite_option(call, PACK_AXIS), tflite_input(call, 0)->shape.rank + 1),
        true);
}

struct ir_value *tflite_unpack(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    int axis = tflite_axis(call, tflite_option(call, PACK_AXIS), x->shape.rank);
    bool dropped[IR_MAX_RANK] = {false};
    struct ir_value *first = ir_is_constant(x) || tflite_failed(call)
        ? NULL
        : IR_BUILD(&call->b, "Split",
            IR_IN(x, ir_build_filled(&call->b, IR_I64, IR_SHAPE(call->output_count), 1)),
            IR_WITH(IR_INT("axis", axis)), .output_count = call->output_count);

    dropped[axis] = true;
    for (int i = 0; i < call->output_count; i++) {
        struct ir_value *part = first != NULL
            ? tflite_on_grid(call, first->producer->outputs[i], x->quant)
            : ir_build_slice(&call->b, x, axis, i, i + 1);

        call->outputs[i].value = ir_build_reshape(&call->b, part, without_axes(&x->shape, dropped));
    }
    return call->outputs[0].value;
}

/* SPLIT takes its axis first. SPLIT_V takes it last, after sizes of which one may be -1. */
struct ir_value *tflite_split(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    bool even = call->row->inputs == 2;
    struct ir_value *x = tflite_input(call, even ? 1 : 0);
    int axis = tflite_axis_input(call, even ? 0 : 2, x->shape.rank), count = call->output_count;
    int64_t *sizes = IR_NEW(call->reader->arena, int64_t, count), left = x->shape.dims[axis],
            start = 0;

    if (tflite_failed(call) || (!even && !tflite_exact_ints(call, 1, sizes, count)))
        return NULL;
    for (int i = 0; i < count; i++) {
        sizes[i] = even ? x->shape.dims[axis] / count : sizes[i];
        left -= IR_MAX(sizes[i], 0);
    }
    for (int i = 0; i < count; i++)
        sizes[i] = sizes[i] == -1 ? left : sizes[i];
    if (ir_is_constant(x)) {
        for (int i = 0; i < count; start += sizes[i++])
            call->outputs[i].value = ir_build_slice(b, x, axis, start, start + sizes[i]);
        return call->outputs[0].value;
    }

    struct ir_value *first = IR_BUILD(b, "Split", IR_IN(x, ir_build_ints(b, count, sizes)),
        IR_WITH(IR_INT("axis", axis)), .output_count = count);

    for (int i = 0; first != NULL && i < count; i++)
        call->outputs[i].value = first->producer->outputs[i];
    return first;
}

/* `pairs` has the padding before and after each axis in turn. */
static struct ir_value *padded(
    struct tflite_call *call, const int64_t *pairs, const char *mode, struct ir_value *filler)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);
    int64_t pads[2 * IR_MAX_RANK];

    for (int i = 0; i < 2 * x->shape.rank; i++)
        pads[i % 2 * x->shape.rank + i / 2] = pairs[i];
    filler = filler != NULL ? ir_build_reshape(b, filler, IR_SCALAR) : NULL;
    if (ir_is_constant(filler))
        filler = ir_constant_new(b->graph, NULL, &filler->tensor);
    return tflite_finish(call,
        IR_BUILD(b, "Pad", IR_IN(x, ir_build_ints(b, 2 * x->shape.rank, pads), filler),
            IR_WITH(IR_TEXT("mode", mode))),
        0);
}

struct ir_value *tflite_pad(struct tflite_call *call)
{
    int64_t pairs[2 * IR_MAX_RANK];

    return tflite_exact_ints(call, 1, pairs, 2 * tflite_input(call, 0)->shape.rank)
        ? padded(call, pairs, "constant", tflite_input(call, 2))
        : NULL;
}

/* ONNX has no padding that mirrors the edge element too, so that one is gathered. */
struct ir_value *tflite_mirror_pad(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    int64_t pairs[2 * IR_MAX_RANK];

    if (!tflite_exact_ints(call, 1, pairs, 2 * x->shape.rank))
        return NULL;
    if (tflite_option(call, MIRROR_REPEATS_EDGE) == 0)
        return padded(call, pairs, "reflect", NULL);
    for (ptrdiff_t axis = 0; x != NULL && axis < x->shape.rank; axis++) {
        int64_t size = x->shape.dims[axis], before = pairs[2 * axis], after = pairs[2 * axis + 1];

        if (before < 0 || after < 0 || before > size || after > size)
            return tflite_invalid(call,
                "it mirrors %" PRId64 " and %" PRId64 " of %" PRId64 " elements", before, after,
                size);
        if (before + after == 0)
            continue;

        struct ir_value *table = tflite_table(call, IR_I64, IR_SHAPE(before + size + after));

        if (table == NULL)
            return NULL;
        int64_t *indices = table->data;

        for (int64_t at = -before; at < size + after; at++)
            indices[before + at] = at < 0 ? -1 - at : at < size ? at : 2 * size - 1 - at;
        x = tflite_pick(call, x, (int)axis, table);
    }
    return x;
}

/* The blocks and the margins of an image or a sequence. A sequence has a width of 1. */
struct blocking {
    int64_t blocks[2], margins[2 * IR_MAX_RANK];
    int axes;
};

static bool read_blocking(struct tflite_call *call, struct blocking *blocking)
{
    int rank = tflite_input(call, 0)->shape.rank;

    *blocking = (struct blocking){{1, 1}, .axes = rank - 2};
    if (!tflite_expect_rank(call, 0, rank == 3 ? 3 : 4)
        || !tflite_exact_ints(call, 1, blocking->blocks, rank - 2)
        || !tflite_exact_ints(call, 2, blocking->margins + 2, 2 * (rank - 2)))
        return false;
    if (IR_MIN(blocking->blocks[0], blocking->blocks[1]) < 1
        || IR_MAX(blocking->blocks[0], blocking->blocks[1]) > 1 << 12)
        tflite_invalid(
            call, "its blocks are %" PRId64 "x%" PRId64, blocking->blocks[0], blocking->blocks[1]);
    return !tflite_failed(call);
}

static struct ir_value *regroup(struct tflite_call *call, struct ir_value *x, struct ir_shape parts,
    const int64_t *order, struct ir_shape image)
{
    if (tflite_input(call, 0)->shape.rank == 3)
        image = IR_SHAPE(image.dims[0], image.dims[1], image.dims[3]);
    return ir_build_reshape(
        &call->b, ir_build_transpose(&call->b, ir_build_reshape(&call->b, x, parts), order), image);
}

struct ir_value *tflite_space_to_batch(struct tflite_call *call)
{
    struct blocking k;
    struct ir_value *x = read_blocking(call, &k) ? padded(call, k.margins, "constant", NULL) : NULL;

    if (x == NULL)
        return NULL;

    const int64_t *in = x->shape.dims;
    int64_t height = in[1] / k.blocks[0], width = k.axes == 2 ? in[2] / k.blocks[1] : 1,
            channels = in[k.axes + 1];

    return regroup(call, x, IR_SHAPE(in[0], height, k.blocks[0], width, k.blocks[1], channels),
        (int64_t[]){2, 4, 0, 1, 3, 5},
        IR_SHAPE(in[0] * k.blocks[0] * k.blocks[1], height, width, channels));
}

struct ir_value *tflite_batch_to_space(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);
    const int64_t *in = x->shape.dims;
    struct blocking k;

    if (!read_blocking(call, &k))
        return NULL;

    int64_t batch = in[0] / (k.blocks[0] * k.blocks[1]), width = k.axes == 2 ? in[2] : 1,
            channels = in[k.axes + 1];

    x = regroup(call, x, IR_SHAPE(k.blocks[0], k.blocks[1], batch, in[1], width, channels),
        (int64_t[]){2, 3, 0, 4, 1, 5},
        IR_SHAPE(batch, in[1] * k.blocks[0], width * k.blocks[1], channels));
    for (ptrdiff_t axis = 1; x != NULL && axis <= k.axes; axis++)
        x = ir_build_slice(&call->b, x, (int)axis, k.margins[2 * axis],
            x->shape.dims[axis] - k.margins[2 * axis + 1]);
    return x;
}

/* TILE and BROADCAST_TO. */
struct ir_value *tflite_repeat(struct tflite_call *call)
{
    return IR_OP(&call->b, call->row->op_type, tflite_input(call, 0),
        ir_build_cast(&call->b, tflite_input(call, 1), IR_I64));
}

/* SHAPE and RANK. */
struct ir_value *tflite_shape(struct tflite_call *call)
{
    struct ir_value *shape = IR_OP(&call->b, "Shape", tflite_input(call, 0));

    return call->row->op_type != NULL ? IR_OP(&call->b, call->row->op_type, shape) : shape;
}

struct ir_value *tflite_broadcast_args(struct tflite_call *call)
{
    int64_t shapes[2][IR_MAX_RANK], result[IR_MAX_RANK];
    int ranks[2] = {
        tflite_ints(call, 0, shapes[0], IR_MAX_RANK), tflite_ints(call, 1, shapes[1], IR_MAX_RANK)};
    int rank = IR_MAX(ranks[0], ranks[1]);

    for (int back = 1; back <= rank; back++) {
        int64_t left = back <= ranks[0] ? shapes[0][ranks[0] - back] : 1;

        result[rank - back] = left == 1 && back <= ranks[1] ? shapes[1][ranks[1] - back] : left;
    }
    return ir_build_ints(&call->b, rank, result);
}

struct ir_value *tflite_fill(struct tflite_call *call)
{
    return IR_OP(&call->b, "Expand", tflite_input(call, 1),
        ir_build_cast(&call->b, tflite_input(call, 0), IR_I64));
}

struct ir_value *tflite_zeros_like(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0), *zero = ir_build_scalar(&call->b, x->type, 0);

    return IR_OP(&call->b, "Expand", zero, IR_OP(&call->b, "Shape", x));
}
