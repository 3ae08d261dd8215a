/* Sparing operators: those that nothing needs, and the Reshapes that a neighbour can do itself. */
#include "formats/tflite/write/writer.h"

static bool is_made_by(const struct lite_tensor *x, enum tflite_code code)
{
    return x->producer != NULL && x->producer->code == code;
}

static int64_t last_size(const struct lite_tensor *x)
{
    return x->shape.rank > 0 ? x->shape.dims[x->shape.rank - 1] : 1;
}

/* Also counts each tensor's readers. */
static void drop_unused(struct lite_model *model)
{
    struct lite_operator **ops = model->operators.items;
    int first = model->operators.count;

    IR_EACH (op, model->operators)
        IR_EACH (y, (*op)->outputs)
            (*y)->readers = (*y)->is_port;
    for (int i = model->operators.count - 1; i >= 0; i--) {
        bool is_needed = false;

        IR_EACH (y, ops[i]->outputs)
            is_needed |= (*y)->readers > 0 && (*y)->producer == ops[i];
        if (!is_needed)
            continue;
        IR_EACH (x, ops[i]->inputs)
            if (*x != NULL)
                (*x)->readers++;
        ops[--first] = ops[i];
    }
    model->operators.items += first;
    model->operators.count -= first;
    model->operators.capacity -= first;
}

/* Has `maker` give `y` in the place of output `index`, which only the operator behind `y` read. */
static void skip_to(struct lite_operator *maker, int index, struct lite_tensor *y)
{
    maker->outputs.items[index] = y;
    y->producer = maker;
}

/* The axes of size 1 that `shape` lacks, as bits. 0 if it differs in any other way. */
static int64_t dropped_axes(
    const struct ir_shape *from, const struct ir_shape *shape, int64_t candidates)
{
    int64_t dropped = 0;
    int next = 0;

    for (int axis = 0; axis < from->rank; axis++) {
        if (from->dims[axis] == 1 && (candidates >> axis & 1)
            && from->rank - axis > shape->rank - next)
            dropped |= INT64_C(1) << axis;
        else if (next == shape->rank || from->dims[axis] != shape->dims[next++])
            return 0;
    }
    return next == shape->rank ? dropped : 0;
}

static void merge_after_dense(struct lite_operator *dense, struct lite_tensor *y)
{
    struct ir_shape kept = dense->inputs.items[0]->shape;

    if (kept.rank > 0)
        kept.dims[kept.rank - 1] = last_size(dense->outputs.items[0]);
    if (ir_shape_equal(&kept, &y->shape)
        && last_size(dense->inputs.items[0]) == last_size(dense->inputs.items[1]))
        skip_to(dense, 0, y);
}

/* A STRIDED_SLICE can drop the axes of which it takes one element. */
static void merge_after_slice(
    struct lite_model *model, struct lite_operator *slice, struct lite_tensor *y)
{
    struct lite_step step = {model};
    const struct ir_shape *whole = &slice->inputs.items[0]->shape,
                          *part = &slice->outputs.items[0]->shape;
    const int32_t *starts = slice->inputs.items[1]->data;
    int64_t ends[IR_MAX_RANK], steps[IR_MAX_RANK], cut = 0;

    for (int axis = 0; axis < part->rank; axis++) {
        ends[axis] = starts[axis] + part->dims[axis];
        steps[axis] = 1;
        cut |= (int64_t)(whole->dims[axis] > 1) << axis;
    }

    int64_t dropped = dropped_axes(part, &y->shape, cut);

    if (dropped == 0)
        return;
    slice->code = BUILTIN_STRIDED_SLICE;
    slice->inputs.items[2] = lite_ints(&step, IR_SHAPE(part->rank), ends);
    IR_PUSH(model->arena, slice->inputs, lite_ints(&step, IR_SHAPE(part->rank), steps));
    skip_to(slice, 0, y);
    lite_with(y, SLICE_SHRINK_MASK, dropped, 1);
}

/* Joining tensors that each got a new axis for it is a PACK. */
static void merge_before_join(struct lite_model *model, struct lite_operator *join)
{
    struct lite_tensor *y = join->outputs.items[0];
    int axis = 0;

    while (axis < y->shape.rank && y->shape.dims[axis] == join->inputs.items[0]->shape.dims[axis])
        axis++;
    IR_EACH (x, join->inputs)
        if (!is_made_by(*x, BUILTIN_RESHAPE)
            || dropped_axes(
                   &(*x)->shape, &(*x)->producer->inputs.items[0]->shape, INT64_C(1) << axis)
                == 0)
            return;
    IR_EACH (x, join->inputs)
        *x = (*x)->producer->inputs.items[0];
    join->code = BUILTIN_PACK;
    join->options = ir_flat_draft_new(model->arena);
    lite_with(lite_with(y, PACK_COUNT, join->inputs.count, 1), PACK_AXIS, axis, 1);
}

/* And the reverse is an UNPACK. */
static void merge_after_split(struct lite_operator *split)
{
    int axis = *(const int32_t *)split->inputs.items[0]->data;

    IR_EACH (part, split->outputs)
        if ((*part)->readers != 1 || (*part)->reshaped == NULL
            || dropped_axes(&(*part)->shape, &(*part)->reshaped->shape, INT64_C(1) << axis) == 0)
            return;
    for (int i = 0; i < split->outputs.count; i++)
        skip_to(split, i, split->outputs.items[i]->reshaped);
    split->code = BUILTIN_UNPACK;
    split->inputs.items[0] = split->inputs.items[--split->inputs.count];
    lite_with(split->outputs.items[0], PACK_AXIS, axis, 1);
}

/* FULLY_CONNECTED takes any shape for rows. */
static void merge_before_dense(struct lite_model *model, struct lite_operator *dense)
{
    struct lite_tensor **x = dense->inputs.items;

    if (dense->outputs.items[0]->shape.rank != 2 || !is_made_by(*x, BUILTIN_RESHAPE))
        return;

    struct lite_tensor *source = (*x)->producer->inputs.items[0];

    if (source->shape.rank <= IR_LAYOUT_RANK
        && (last_size(source) == last_size(*x) || lite_is_from_tflite(model->graph)))
        *x = source;
}

static void merge(struct lite_model *model, struct lite_operator *op)
{
    struct lite_tensor *x = op->inputs.items[0], *y = op->outputs.items[0];
    struct lite_operator *maker = x->readers == 1 ? x->producer : NULL;

    if (op->code == BUILTIN_FULLY_CONNECTED)
        merge_before_dense(model, op);
    else if (op->code == BUILTIN_CONCATENATION && y->type != IR_U8 && y->type != IR_BOOL)
        merge_before_join(model, op);
    else if (op->code == BUILTIN_SPLIT && y->type != IR_I64)
        merge_after_split(op);
    else if (maker == NULL)
        return;
    else if (op->code == BUILTIN_RESHAPE && maker->code == BUILTIN_FULLY_CONNECTED)
        merge_after_dense(maker, y);
    else if (op->code == BUILTIN_RESHAPE && maker->code == BUILTIN_SLICE)
        merge_after_slice(model, maker, y);
    else if (op->code == BUILTIN_LOGICAL_NOT && maker->code == BUILTIN_EQUAL) {
        maker->code = BUILTIN_NOT_EQUAL;
        skip_to(maker, 0, y);
    }
}

void lite_tidy(struct lite_model *model)
{
    drop_unused(model);
    IR_EACH (op, model->operators)
        if ((*op)->code == BUILTIN_RESHAPE)
            (*op)->inputs.items[0]->reshaped = (*op)->outputs.items[0];
    IR_EACH (op, model->operators)
        if ((*op)->outputs.items[0]->producer == *op)
            merge(model, *op);
    drop_unused(model);
    IR_EACH (op, model->operators)
        if ((*op)->code == BUILTIN_FULLY_CONNECTED)
            lite_with((*op)->outputs.items[0], DENSE_KEEPS_RANK,
                (*op)->outputs.items[0]->shape.rank != 2, 5);
}
