/* Layouts as descriptions. */
#include "libcommon/decompose/layout.h"

struct ir_layout ir_layout_reshape(struct ir_shape from, struct ir_shape to)
{
    struct ir_layout layout = {from, from, to};

    for (int axis = 0; axis < from.rank; axis++)
        layout.order[axis] = axis;
    return layout;
}

struct ir_layout ir_layout_by_slots(
    const struct ir_shape *shape, const int *slots, const int *turns, int rank)
{
    struct ir_layout layout = {*shape, *shape, {rank}};

    for (int slot = 0; slot < rank; slot++)
        layout.to.dims[slot] = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int place = 0;
        for (int other = 0; other < shape->rank; other++) {
            int turn = turns != NULL ? turns[other] - turns[axis] : 0;
            place += slots[other] != slots[axis] ? slots[other] < slots[axis]
                : turn != 0                      ? turn < 0
                                                 : other < axis;
        }
        layout.order[place] = axis;
        layout.to.dims[slots[axis]] *= shape->dims[axis];
    }
    return layout;
}

struct ir_layout ir_layout_axis_at(
    const struct ir_shape *shape, int axis, int position, int64_t batch)
{
    int slots[IR_MAX_RANK], last = shape->rank - 1 - (axis == shape->rank - 1);

    for (int i = 0; i < shape->rank; i++) {
        if (i == axis)
            slots[i] = position;
        else if (i == 0 && (shape->dims[0] == batch || shape->dims[0] == 1))
            slots[i] = 0;
        else if (position == 2)
            slots[i] = i < axis ? 1 : 3;
        else
            slots[i] = (position == 1 ? 2 : 1) + (i == last);
    }
    return ir_layout_by_slots(shape, slots, NULL, IR_IMAGE_RANK);
}

struct ir_layout ir_layout_inverse(const struct ir_layout *layout)
{
    struct ir_layout inverse = {layout->to, {layout->split.rank}, layout->from};

    for (int axis = 0; axis < layout->split.rank; axis++) {
        inverse.split.dims[axis] = layout->split.dims[layout->order[axis]];
        inverse.order[layout->order[axis]] = axis;
    }
    return inverse;
}

/* What `part`, which is `from` with some dimensions 1, becomes when `from` is reshaped to `to`. */
static bool reshape_part(const struct ir_shape *from, const struct ir_shape *to,
    const struct ir_shape *part, struct ir_shape *result)
{
    int64_t old[IR_MAX_RANK], new[IR_MAX_RANK];

    ir_shape_strides(from, old);
    ir_shape_strides(to, new);
    *result = *to;
    for (int i = 0; i < to->rank; i++) {
        bool varies = false, repeats = false;
        for (int k = 0; k < from->rank; k++)
            if (IR_MAX(old[k], new[i]) < IR_MIN(old[k] * from->dims[k], new[i] * to->dims[i]))
                *(part->dims[k] == 1 ? &repeats : &varies) = true;
        if (varies && repeats)
            return false;
        result->dims[i] = varies ? to->dims[i] : 1;
    }
    return true;
}

bool ir_layout_for_operand(
    const struct ir_layout *layout, const struct ir_shape *operand, struct ir_layout *result)
{
    struct ir_shape part = layout->from;
    int missing = part.rank - operand->rank;

    for (int axis = 0; axis < part.rank; axis++)
        part.dims[axis] = axis < missing ? 1 : operand->dims[axis - missing];
    *result = *layout;
    result->from = *operand;
    if (missing < 0 || !reshape_part(&layout->from, &layout->split, &part, &result->split))
        return false;

    struct ir_shape whole = ir_layout_inverse(layout).split;
    part = ir_layout_inverse(result).split;
    return reshape_part(&whole, &layout->to, &part, &result->to);
}
