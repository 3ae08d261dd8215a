/*
 * Where a tensor's elements lie in memory. An element's row-major number is written as digits of
 * mixed sizes, and each digit has a stride. A Reshape leaves them as they are and a Transpose
 * reorders them, so neither needs a node until an operator wants the elements in another order.
 */
#ifndef IR_LAYOUT_STRIDES_H
#define IR_LAYOUT_STRIDES_H

#include "libcommon/graph/tensor.h"

/* A digit has a size of 2 or more, so IR_MAX_ELEMENTS bounds their number. */
enum { IR_MOST_DIGITS = 36 };

struct ir_digit {
    int64_t size, stride;
};

/* The most significant digit is first. All zeros is row-major order. */
struct ir_strides {
    int count;
    struct ir_digit digits[IR_MOST_DIGITS];
};

/* In memory, axis `i` is the tensor's `axes[i]`. */
struct ir_axis_order {
    int rank;
    int64_t axes[IR_MAX_RANK];
};

struct ir_axis_order ir_order_as_given(int rank);
struct ir_axis_order ir_order_with_last(struct ir_axis_order order, int axis);
struct ir_axis_order ir_order_inverse(const struct ir_axis_order *order);
struct ir_shape ir_shape_in_order(const struct ir_shape *shape, const struct ir_axis_order *order);

bool ir_strides_are_plain(const struct ir_strides *strides);
bool ir_strides_equal(const struct ir_strides *a, const struct ir_strides *b);
struct ir_strides ir_strides_in_order(
    const struct ir_shape *shape, const struct ir_axis_order *order);
/* The strides that lead back, from a place in memory to an element's number. */
struct ir_strides ir_strides_inverse(const struct ir_strides *strides);
int64_t ir_strides_place(const struct ir_strides *strides, int64_t number);

/* Those of the tensor's transpose. False if an axis of `shape` ends inside a digit. */
bool ir_strides_transpose(
    struct ir_strides *strides, const struct ir_shape *shape, const struct ir_axis_order *order);
/* Whether memory holds the tensor's axes in this order, each in one piece. */
bool ir_strides_follow(const struct ir_strides *strides, const struct ir_shape *shape,
    const struct ir_axis_order *order);
/* The order that they follow, or come closest to. Axes of size 1 go where `like` has them. */
struct ir_axis_order ir_strides_order(
    const struct ir_strides *strides, const struct ir_shape *shape, const struct ir_shape *like);

/* A matrix whose rows each lie in one piece: the order of the rows, and that within a row. */
struct ir_rows {
    struct ir_strides rows, columns;
};

/* False if the rows of `matrix` are not in one piece. */
bool ir_strides_as_rows(
    const struct ir_strides *strides, struct ir_shape matrix, struct ir_rows *rows);
/* Those of a matrix whose rows are in the order of `rows`, with its columns in their own. */
struct ir_strides ir_strides_of_rows(const struct ir_strides *rows, int64_t columns);

#endif
