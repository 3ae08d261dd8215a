/* Constants and small steps that the general decompositions share. */
#include "libcommon/decompose/rules.h"

struct ir_value *ir_give_up(struct ir_attempt *a, const char *cause)
{
    ir_fail(a->b->error, a->node, NULL, "%s", cause);
    return NULL;
}

int ir_axis_from_front(int64_t axis, int rank)
{
    return axis < -rank || axis >= rank ? IR_UNKNOWN : (int)(axis < 0 ? axis + rank : axis);
}

struct ir_value *ir_build_table(struct ir_builder *b, enum ir_type type, struct ir_shape shape)
{
    if (ir_shape_elements(&shape) <= IR_LARGEST_TABLE)
        return ir_build_zeros(b, type, shape);
    ir_fail(b->error, b->source, NULL, "it needs a table of %s", IR_SHAPE_TEXT(&shape));
    return NULL;
}

struct ir_value *ir_build_count(struct ir_builder *b, const struct ir_shape *like, int axis)
{
    struct ir_shape shape = *like;

    for (int other = 0; other < shape.rank; other++)
        shape.dims[other] = other == axis ? shape.dims[other] : 1;

    struct ir_value *count = ir_build_table(b, IR_I64, shape);

    for (int64_t i = 0; count != NULL && i < shape.dims[axis]; i++)
        ((int64_t *)count->data)[i] = i;
    return count;
}

struct ir_value *ir_build_identities(
    struct ir_builder *b, enum ir_type type, int64_t size, int64_t copies)
{
    struct ir_value *matrix = ir_build_table(b, type, IR_SHAPE(copies * size, size));

    for (int64_t row = 0; matrix != NULL && row < copies * size; row++)
        ir_tensor_set_real(&matrix->tensor, row * size + row % size, 1);
    return matrix;
}

struct ir_value *ir_build_along(struct ir_builder *b, struct ir_value *x, int rank, int axis)
{
    struct ir_shape shape = IR_SCALAR;
    int64_t count = x != NULL ? ir_shape_elements(&x->shape) : 1;

    for (; count != 1 && shape.rank < rank - axis; shape.rank++)
        shape.dims[shape.rank] = shape.rank == 0 ? count : 1;
    return ir_build_reshape(b, x, shape);
}

struct ir_value *ir_build_stretched(struct ir_builder *b, struct ir_value *x, struct ir_value *like)
{
    return IR_OP(b, "Expand", x, ir_build_shape_of(b, like));
}

struct ir_value *ir_build_swapped(struct ir_builder *b, struct ir_value *x, int one, int other)
{
    int64_t order[IR_MAX_RANK];

    for (int axis = 0; axis < IR_MAX_RANK; axis++)
        order[axis] = axis == one ? other : axis == other ? one : axis;
    return ir_build_transpose(b, x, order);
}

struct ir_value *ir_build_joined(
    struct ir_builder *b, int count, struct ir_value *const *pieces, int axis)
{
    for (int i = 0; i < count; i++)
        if (pieces[i] == NULL)
            return NULL;
    return count == 1
        ? pieces[0]
        : ir_on_grid_of(pieces[0],
            ir_build(
                b, &(struct ir_node_spec){"Concat", count, pieces, IR_WITH(IR_INT("axis", axis))}));
}
