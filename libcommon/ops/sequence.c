/* Sequences, which own copies of their tensors, and the optional operators on plain values. */
#include <inttypes.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/slice.h"

static int64_t length_of(const struct ir_call *call)
{
    return ir_tensor_elements(call->inputs[0]);
}

static const struct ir_tensor *items_of(const struct ir_call *call)
{
    return call->inputs[0]->data;
}

static bool yield_sequence(struct ir_call *call, int64_t length)
{
    return ir_yield(call, 0, IR_SEQUENCE, IR_SHAPE(length));
}

static bool put_item(struct ir_call *call, int64_t index, const struct ir_tensor *item)
{
    return ir_tensor_copy(
        call->arena, item, (struct ir_tensor *)call->outputs[0].data + index, call->error);
}

/* From the first item to `last`, which is also the default. */
static bool read_position(const struct ir_call *call, int index, int64_t last, int64_t *position)
{
    int64_t given = ir_arg_int(call, index, last);

    *position = given < 0 ? given + length_of(call) : given;
    return (*position >= 0 && *position <= last)
        || IR_INVALID(
            call, "position %" PRId64 " is outside a sequence of %" PRId64, given, length_of(call));
}

static bool infer_empty(struct ir_call *call)
{
    return yield_sequence(call, 0);
}

static bool infer_construct(struct ir_call *call)
{
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] == NULL)
            return IR_INVALID(call, "input %d is missing", i);
    return ir_check_types(call, "t0") && yield_sequence(call, call->input_count);
}

static bool run_construct(struct ir_call *call)
{
    for (int i = 0; i < call->outputs[0].shape.dims[0]; i++)
        if (!put_item(call, i, call->inputs[i]))
            return false;
    return true;
}

static bool infer_insert(struct ir_call *call)
{
    return ir_check_types(call, "sti") && ir_check_scalars(call, 2, 2)
        && yield_sequence(call, ir_dim_add(length_of(call), 1));
}

static bool run_insert(struct ir_call *call)
{
    int64_t position;
    bool ok = read_position(call, 2, length_of(call), &position)
        && put_item(call, position, call->inputs[1]);

    if (ok && length_of(call) > 0 && items_of(call)->type != call->inputs[1]->type)
        return IR_INVALID(call, "%s cannot join a sequence of %s",
            ir_type_name(call->inputs[1]->type), ir_type_name(items_of(call)->type));
    for (int64_t i = 0; ok && i < length_of(call); i++)
        ok = put_item(call, i + (i >= position), &items_of(call)[i]);
    return ok;
}

static bool infer_erase(struct ir_call *call)
{
    int64_t length = length_of(call);

    if (length == 0)
        return IR_INVALID(call, "the sequence is empty");
    return ir_check_types(call, "si") && ir_check_scalars(call, 1, 1)
        && yield_sequence(call, length == IR_UNKNOWN ? length : length - 1);
}

static bool run_erase(struct ir_call *call)
{
    int64_t position;
    bool ok = read_position(call, 1, length_of(call) - 1, &position);

    for (int64_t i = 0; ok && i < length_of(call) - 1; i++)
        ok = put_item(call, i, &items_of(call)[i + (i >= position)]);
    return ok;
}

/* Before a run only the graph knows the items' type. */
static enum ir_type item_type(const struct ir_call *call)
{
    bool has_items = call->inputs[0]->data != NULL && length_of(call) > 0;

    return has_items ? items_of(call)->type : call->node->inputs[0]->element_type;
}

static bool infer_at(struct ir_call *call)
{
    return ir_check_types(call, "si") && ir_check_scalars(call, 1, 1)
        && ir_yield(call, 0, item_type(call), IR_ANY_SHAPE);
}

static bool run_at(struct ir_call *call)
{
    int64_t position;

    return read_position(call, 1, length_of(call) - 1, &position)
        && ir_tensor_copy(call->arena, &items_of(call)[position], &call->outputs[0], call->error);
}

static bool infer_length(struct ir_call *call)
{
    return ir_check_types(call, "s") && ir_yield(call, 0, IR_I64, IR_SCALAR);
}

static bool run_length(struct ir_call *call)
{
    ir_tensor_set_int(&call->outputs[0], 0, length_of(call));
    return true;
}

static bool infer_concat(struct ir_call *call)
{
    return ir_check_types(call, "s") && ir_yield(call, 0, item_type(call), IR_ANY_SHAPE);
}

static bool run_concat(struct ir_call *call)
{
    if (length_of(call) == 0)
        return IR_INVALID(call, "the sequence is empty");
    return ir_join_into(call, 0,
        &(struct ir_join){items_of(call), length_of(call), ir_get_int(call->node, "axis"),
            ir_get_flag(call->node, "new_axis")});
}

static bool lists_lengths(const struct ir_call *call)
{
    return ir_arg(call, 1) != NULL && call->inputs[1]->shape.rank == 1;
}

static bool infer_split(struct ir_call *call)
{
    int axis;

    if (!ir_check_types(call, "ti") || !ir_check_rank(call, 1, 0, 1)
        || !ir_axis_attribute(call, &axis))
        return false;
    if (lists_lengths(call))
        return yield_sequence(call, call->inputs[1]->shape.dims[0]);
    int64_t whole = axis != IR_UNKNOWN ? call->inputs[0]->shape.dims[axis] : IR_UNKNOWN;
    int64_t each = ir_arg_int(call, 1, 1);

    return ir_check_range(call, "split", each, 1, IR_MAX_ELEMENTS)
        && yield_sequence(call,
            whole == IR_UNKNOWN || !ir_arg_is_known(call, 1) ? IR_UNKNOWN
                                                             : IR_CEIL_DIV(whole, each));
}

static bool run_split(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    bool drops = ir_arg(call, 1) == NULL && !ir_get_flag(call->node, "keepdims");
    int64_t start = 0, count = call->outputs[0].shape.dims[0];
    int axis;

    if (!ir_axis_attribute(call, &axis))
        return false;
    for (int64_t i = 0; i < count; i++) {
        struct ir_tensor *part = (struct ir_tensor *)call->outputs[0].data + i;
        int64_t left = x->shape.dims[axis] - start;
        int64_t length = lists_lengths(call) ? ir_tensor_int(call->inputs[1], i)
                                             : IR_MIN(ir_arg_int(call, 1, 1), left);

        *part = *x;
        part->shape.dims[axis] = length;
        if (!ir_check_range(call, "a part's length", length, i == count - 1 ? left : 0, left)
            || !ir_tensor_allocate(call->arena, part, call->node, call->error))
            return false;
        ir_take_part(x, axis, start, part);
        if (drops)
            ir_shape_remove(&part->shape, axis);
        start += length;
    }
    return true;
}

static bool infer_has_element(struct ir_call *call)
{
    return ir_yield(call, 0, IR_BOOL, IR_SCALAR);
}

static bool run_has_element(struct ir_call *call)
{
    ir_tensor_set_int(&call->outputs[0], 0, ir_arg(call, 0) != NULL);
    return true;
}

const struct ir_op ir_sequence_ops[] = {
    {"ConcatFromSequence", NULL, 11, {1, 1}, 0, infer_concat, run_concat,
        IR_TAKES(IR_INT_OR("axis", 0), IR_INT_OR("new_axis", 0))},
    {"OptionalGetElement", NULL, 15, {1, 1}, 0, ir_yield_same, ir_run_copy},
    {"OptionalHasElement", NULL, 15, {0, 1}, 0, infer_has_element, run_has_element},
    {"SequenceAt", NULL, 11, {2, 2}, 0, infer_at, run_at, .roles = "di"},
    {"SequenceConstruct", NULL, 11, {1, IR_MANY}, 0, infer_construct, run_construct},
    {"SequenceEmpty", NULL, 11, {0, 0}, 0, infer_empty, run_construct,
        IR_TAKES(IR_INT_OR("dtype", IR_F32))},
    {"SequenceErase", NULL, 11, {1, 2}, 0, infer_erase, run_erase, .roles = "di"},
    {"SequenceInsert", NULL, 11, {2, 3}, 0, infer_insert, run_insert, .roles = "ddi"},
    {"SequenceLength", NULL, 11, {1, 1}, 0, infer_length, run_length},
    {"SplitToSequence", NULL, 11, {1, 2}, 0, infer_split, run_split, .roles = "dg",
        IR_TAKES(IR_INT_OR("axis", 0), IR_INT_OR("keepdims", 1))},
    {NULL},
};
