#include "libcommon/layout/strides.h"

#include <string.h>

struct ir_axis_order ir_order_as_given(int rank)
{
    struct ir_axis_order order = {rank};

    for (int i = 0; i < rank; i++)
        order.axes[i] = i;
    return order;
}

struct ir_axis_order ir_order_with_last(struct ir_axis_order order, int axis)
{
    for (int i = 0; i < order.rank - 1; i++) {
        if (order.axes[i] == axis) {
            order.axes[i] = order.axes[i + 1];
            order.axes[i + 1] = axis;
        }
    }
    return order;
}

struct ir_axis_order ir_order_inverse(const struct ir_axis_order *order)
{
    struct ir_axis_order inverse = {order->rank};

    for (int i = 0; i < order->rank; i++)
        inverse.axes[order->axes[i]] = i;
    return inverse;
}

struct ir_shape ir_shape_in_order(const struct ir_shape *shape, const struct ir_axis_order *order)
{
    struct ir_shape result = {order->rank};

    for (int i = 0; i < order->rank; i++)
        result.dims[i] = shape->dims[order->axes[i]];
    return result;
}

/* Digits that follow each other in memory too become one, so that equal orders are equal lists. */
static void append(struct ir_strides *strides, struct ir_digit digit)
{
    int last = strides->count - 1;

    if (last >= 0 && strides->digits[last].stride == digit.size * digit.stride)
        strides->digits[last] =
            (struct ir_digit){strides->digits[last].size * digit.size, digit.stride};
    else if (digit.size > 1)
        strides->digits[strides->count++] = digit;
}

bool ir_strides_are_plain(const struct ir_strides *strides)
{
    return strides->count <= 1;
}

bool ir_strides_equal(const struct ir_strides *a, const struct ir_strides *b)
{
    if (ir_strides_are_plain(a) || ir_strides_are_plain(b))
        return ir_strides_are_plain(a) && ir_strides_are_plain(b);
    return a->count == b->count
        && memcmp(a->digits, b->digits, (size_t)a->count * sizeof *a->digits) == 0;
}

struct ir_strides ir_strides_in_order(
    const struct ir_shape *shape, const struct ir_axis_order *order)
{
    struct ir_shape stored = ir_shape_in_order(shape, order);
    struct ir_axis_order places = ir_order_inverse(order);
    struct ir_strides strides = {0};
    int64_t steps[IR_MAX_RANK];

    ir_shape_strides(&stored, steps);
    for (int axis = 0; axis < shape->rank; axis++)
        append(&strides, (struct ir_digit){shape->dims[axis], steps[places.axes[axis]]});
    return strides;
}

struct ir_strides ir_strides_inverse(const struct ir_strides *strides)
{
    struct ir_strides inverse = {strides->count};
    int64_t weight = 1;

    for (int i = strides->count - 1; i >= 0; weight *= strides->digits[i--].size) {
        int place = 0;

        for (int k = 0; k < strides->count; k++)
            place += strides->digits[k].stride > strides->digits[i].stride;
        inverse.digits[place] = (struct ir_digit){strides->digits[i].size, weight};
    }
    return inverse;
}

int64_t ir_strides_place(const struct ir_strides *strides, int64_t number)
{
    int64_t place = 0;

    if (ir_strides_are_plain(strides))
        return number;
    for (int i = strides->count - 1; i >= 0; number /= strides->digits[i--].size)
        place += number % strides->digits[i].size * strides->digits[i].stride;
    return place;
}

/* The digits, cut where the axes end. Those of an axis run from its `first` to the next one's. */
struct by_axis {
    struct ir_digit digits[IR_MOST_DIGITS];
    int first[IR_MAX_RANK + 1];
};

static bool cut_by_axis(
    struct ir_strides strides, const struct ir_shape *shape, struct by_axis *cut)
{
    struct ir_digit *digit = strides.digits;
    int count = 0;

    if (ir_strides_are_plain(&strides))
        *digit = (struct ir_digit){ir_shape_elements(shape), 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        cut->first[axis] = count;
        for (int64_t left = shape->dims[axis]; left > 1; digit += digit->size == 1) {
            int64_t taken = IR_MIN(left, digit->size);

            if (left % taken != 0 || digit->size % taken != 0)
                return false;
            left /= taken;
            digit->size /= taken;
            cut->digits[count++] = (struct ir_digit){taken, digit->stride * digit->size};
        }
    }
    cut->first[shape->rank] = count;
    return true;
}

bool ir_strides_transpose(
    struct ir_strides *strides, const struct ir_shape *shape, const struct ir_axis_order *order)
{
    /* Axes that stay neighbours move as one, so a digit may span their border. */
    struct ir_shape blocks = *shape;
    struct by_axis cut;

    for (int i = 0, last = -1, head = 0; i < order->rank; i++) {
        int axis = (int)order->axes[i];

        if (shape->dims[axis] == 1)
            continue;
        if (last >= 0 && axis > last && ir_shape_product(shape, last + 1, axis) == 1) {
            blocks.dims[head] *= blocks.dims[axis];
            blocks.dims[axis] = 1;
        } else {
            head = axis;
        }
        last = axis;
    }
    if (!cut_by_axis(*strides, &blocks, &cut))
        return false;
    strides->count = 0;
    for (int i = 0; i < order->rank; i++)
        for (int k = cut.first[order->axes[i]]; k < cut.first[order->axes[i] + 1]; k++)
            append(strides, cut.digits[k]);
    return true;
}

bool ir_strides_follow(const struct ir_strides *strides, const struct ir_shape *shape,
    const struct ir_axis_order *order)
{
    struct ir_strides wanted = ir_strides_in_order(shape, order);

    return ir_strides_equal(strides, &wanted);
}

/* The axes longer than 1, the one with the largest stride first. */
static struct ir_axis_order long_axes(const struct by_axis *cut, const struct ir_shape *shape)
{
    struct ir_axis_order order = {0};
    int64_t finest[IR_MAX_RANK];

    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        finest[axis] = INT64_MAX;
        for (int k = cut->first[axis]; k < cut->first[axis + 1]; k++)
            finest[axis] = IR_MIN(finest[axis], cut->digits[k].stride);

        int at = order.rank++;

        for (; at > 0 && finest[order.axes[at - 1]] < finest[axis]; at--)
            order.axes[at] = order.axes[at - 1];
        order.axes[at] = axis;
    }
    return order;
}

struct ir_axis_order ir_strides_order(
    const struct ir_strides *strides, const struct ir_shape *shape, const struct ir_shape *like)
{
    struct by_axis cut;
    int ones_alike = 0;

    if (!cut_by_axis(*strides, shape, &cut))
        return ir_order_as_given(shape->rank);

    struct ir_axis_order sorted = long_axes(&cut, shape), order = {shape->rank};
    int ones = shape->rank - sorted.rank;

    for (int i = 0; i < like->rank; i++)
        ones_alike += like->dims[i] == 1;

    bool imitates = like->rank == shape->rank && ones_alike == ones;

    if (!imitates && ir_strides_are_plain(strides))
        return ir_order_as_given(shape->rank);
    for (int i = 0, next_long = 0, next_one = 0; i < shape->rank; i++) {
        if (imitates ? like->dims[i] != 1 : i >= ones) {
            order.axes[i] = sorted.axes[next_long++];
            continue;
        }
        while (shape->dims[next_one] != 1)
            next_one++;
        order.axes[i] = next_one++;
    }
    return order;
}

bool ir_strides_as_rows(
    const struct ir_strides *strides, struct ir_shape matrix, struct ir_rows *rows)
{
    int64_t length = matrix.dims[1];
    struct by_axis cut;

    *rows = (struct ir_rows){0};
    if (!cut_by_axis(*strides, &matrix, &cut))
        return false;
    for (int k = 0; k < cut.first[1]; k++) {
        if (cut.digits[k].stride % length != 0)
            return false;
        append(&rows->rows, (struct ir_digit){cut.digits[k].size, cut.digits[k].stride / length});
    }
    for (int k = cut.first[1]; k < cut.first[2]; k++) {
        if (cut.digits[k].stride * cut.digits[k].size > length)
            return false;
        append(&rows->columns, cut.digits[k]);
    }
    return true;
}

struct ir_strides ir_strides_of_rows(const struct ir_strides *rows, int64_t columns)
{
    struct ir_strides strides = {0};

    for (int i = 0; i < rows->count; i++)
        append(&strides, (struct ir_digit){rows->digits[i].size, rows->digits[i].stride * columns});
    append(&strides, (struct ir_digit){columns, 1});
    return strides;
}
