/* Making the nodes that bring a tensor's elements into an order. */
#include <inttypes.h>

#include "libcommon/layout/pass.h"

enum { MOST_TRANSPOSED_AXES = 5 };

static const char *key_of(struct ir_arena *arena, const struct ir_stored *x)
{
    const char *key = ir_format(arena, "%d", x->value->id);

    for (int i = 0; i < x->strides.count; i++)
        key = ir_format(arena, "%s %" PRId64 ":%" PRId64, key, x->strides.digits[i].size,
            x->strides.digits[i].stride);
    return key;
}

static struct ir_value *reshaped(
    struct ir_layout_pass *pass, struct ir_value *x, struct ir_shape shape)
{
    if (x == NULL || ir_shape_equal(&x->shape, &shape))
        return x;

    const char *key = ir_format(pass->arena, "%d as %s", x->id, IR_SHAPE_TEXT(&shape));
    struct ir_value *copy = ir_names_get(&pass->copies, key);

    if (copy == NULL) {
        copy = ir_build_reshape(&pass->b, x, shape);
        ir_names_put(pass->arena, &pass->copies, key, copy);
    }
    return copy;
}

struct ir_value *ir_shuffle_axis(
    struct ir_builder *b, struct ir_value *x, int axis, const struct ir_strides *strides)
{
    if (x == NULL || ir_strides_are_plain(strides))
        return x;

    struct ir_value *places = ir_build_zeros(b, IR_I64, IR_SHAPE(x->shape.dims[axis]));

    for (int64_t i = 0; places != NULL && i < x->shape.dims[axis]; i++)
        ((int64_t *)places->data)[i] = ir_strides_place(strides, i);

    struct ir_value *y = IR_BUILD(b, "Gather", IR_IN(x, places), IR_WITH(IR_INT("axis", axis)));

    if (y != NULL && y->producer != NULL) {
        y->quant = x->quant;
        y->producer->made_by = IR_SHUFFLE_STEP;
    }
    return y;
}

/* Whether only the channels of each pixel change places, and if so how. */
static bool shuffles_channels(
    const struct ir_stored *x, const struct ir_shape *shape, struct ir_strides *how)
{
    const struct ir_shape *image = &x->value->shape;
    struct ir_rows rows;

    if (image->rank != IR_LAYOUT_RANK || !ir_shape_equal(image, shape)
        || ir_shape_product(image, 0, 3) == 1
        || !ir_strides_as_rows(
            &x->strides, IR_SHAPE(ir_shape_product(image, 0, 3), image->dims[3]), &rows))
        return false;
    *how = rows.columns;
    return ir_strides_are_plain(&rows.rows);
}

/* Brings one digit after another to its place, each with a Transpose of four axes. */
static struct ir_value *transpose_in_steps(
    struct ir_layout_pass *pass, struct ir_value *x, const struct ir_strides *strides)
{
    int64_t settled = 1;

    for (int i = 0; i < strides->count - 1; settled *= strides->digits[i++].size) {
        int64_t ahead = 1, behind = 1;

        for (int k = i + 1; k < strides->count; k++)
            *(strides->digits[k].stride > strides->digits[i].stride ? &ahead : &behind) *=
                strides->digits[k].size;
        if (ahead > 1)
            x = ir_build_transpose(&pass->b,
                reshaped(pass, x, IR_SHAPE(settled, ahead, strides->digits[i].size, behind)),
                (int64_t[]){0, 2, 1, 3});
    }
    return x;
}

/* If the strides follow an order of these axes, the Transpose that ends in them. */
static struct ir_value *transpose_to(
    struct ir_layout_pass *pass, const struct ir_stored *x, const struct ir_shape *shape)
{
    struct ir_axis_order order = ir_strides_order(&x->strides, shape, &x->value->shape);

    if (shape->rank > MOST_TRANSPOSED_AXES || !ir_strides_follow(&x->strides, shape, &order))
        return NULL;
    return ir_build_transpose(&pass->b, reshaped(pass, x->value, ir_shape_in_order(shape, &order)),
        ir_order_inverse(&order).axes);
}

/* With as few Reshapes around the Transpose as can be. The result may have any shape. */
static struct ir_value *transpose(
    struct ir_layout_pass *pass, const struct ir_stored *x, const struct ir_shape *shape)
{
    const struct ir_shape *own = &x->value->shape;
    struct ir_strides back = ir_strides_inverse(&x->strides), shuffle;
    struct ir_axis_order order = ir_strides_order(&back, own, shape);
    struct ir_shape digits = {IR_MIN(x->strides.count, IR_MAX_RANK)};

    if (own->rank <= IR_LAYOUT_RANK + (own->rank == shape->rank)
        && ir_strides_follow(&back, own, &order))
        return ir_build_transpose(&pass->b, x->value, order.axes);
    if (shuffles_channels(x, shape, &shuffle))
        return ir_shuffle_axis(&pass->b, x->value, own->rank - 1, &shuffle);
    for (int i = 0; i < digits.rank; i++)
        digits.dims[i] = x->strides.digits[i].size;

    struct ir_value *y = shape->rank <= IR_LAYOUT_RANK ? transpose_to(pass, x, shape) : NULL;

    y = y != NULL ? y : transpose_to(pass, x, &digits);
    return y != NULL ? y : transpose_in_steps(pass, x->value, &x->strides);
}

struct ir_value *ir_settle(struct ir_layout_pass *pass, struct ir_stored x, struct ir_shape shape)
{
    if (x.value == NULL || ir_strides_are_plain(&x.strides))
        return reshaped(pass, x.value, shape);

    const char *key = key_of(pass->arena, &x);
    struct ir_value *copy = ir_names_get(&pass->copies, key);

    if (copy == NULL) {
        copy = transpose(pass, &x, &shape);
        ir_names_put(pass->arena, &pass->copies, key, copy);
    }
    return reshaped(pass, copy, shape);
}

struct ir_stored ir_stored_transpose(
    struct ir_layout_pass *pass, struct ir_stored x, const struct ir_axis_order *order)
{
    if (!ir_strides_transpose(&x.strides, &x.shape, order)) {
        x = (struct ir_stored){ir_settle(pass, x, x.shape), x.shape};
        ir_strides_transpose(&x.strides, &x.shape, order);
    }
    x.shape = ir_shape_in_order(&x.shape, order);
    return x;
}

struct ir_value *ir_settle_in_order(
    struct ir_layout_pass *pass, struct ir_stored x, const struct ir_axis_order *order)
{
    x = ir_stored_transpose(pass, x, order);
    return ir_settle(pass, x, x.shape);
}

int64_t ir_settling_cost(
    const struct ir_layout_pass *pass, struct ir_stored x, const struct ir_axis_order *order)
{
    int64_t cost = IR_ELEMENTS_A_NODE + ir_shape_elements(&x.shape);

    if (ir_is_constant(x.value))
        return 0;
    if (!ir_strides_transpose(&x.strides, &x.shape, order))
        return 2 * cost;
    if (ir_strides_are_plain(&x.strides))
        return 0;
    return x.value != NULL && ir_names_get(&pass->copies, key_of(pass->arena, &x)) != NULL ? 0
                                                                                           : cost;
}
