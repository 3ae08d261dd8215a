/* Einsum, as Transposes, Reshapes and a MatMul for each pair of operands. */
#include <string.h>

#include "libcommon/decompose/definitions.h"
#include "libcommon/ops/einsum.h"

static void drop_axis(struct ir_term *term, int axis)
{
    memmove(&term->labels[axis], &term->labels[axis + 1], (--term->rank - axis) * sizeof(int));
}

/* Takes out repeated labels, axes that only broadcast, and labels that nothing else has. */
static struct ir_value *tidy_operand(
    struct ir_builder *b, struct ir_equation *equation, int index, struct ir_value *x)
{
    struct ir_term *term = &equation->operands[index];

    for (int axis = term->rank - 1; x != NULL && axis >= 0; axis--) {
        int label = term->labels[axis], first = ir_place_of_label(term, label);
        bool elsewhere = ir_place_of_label(&equation->result, label) >= 0;
        struct ir_shape shape = x->shape;

        for (int i = 0; i < equation->count; i++)
            elsewhere |= i != index && ir_place_of_label(&equation->operands[i], label) >= 0;
        if (shape.dims[axis] != equation->sizes[label]) {
            ir_shape_remove(&shape, axis);
            x = ir_build_reshape(b, x, shape);
        } else if (first != axis || !elsewhere) {
            if (first != axis) {
                struct ir_value *eye = IR_OP(b, "EyeLike",
                    ir_build_zeros(b, x->type, IR_SHAPE(shape.dims[axis], shape.dims[axis])));

                for (int i = 0; i < shape.rank; i++)
                    shape.dims[i] = i == axis || i == first ? equation->sizes[label] : 1;
                x = IR_OP(b, "Mul", x, ir_build_reshape(b, eye, shape));
            }
            x = IR_BUILD(
                b, "ReduceSum", IR_IN(x, IR_BUILD_INTS(b, axis)), IR_WITH(IR_INT("keepdims", 0)));
        } else {
            continue;
        }
        drop_axis(term, axis);
    }
    return x;
}

static struct ir_value *reordered(
    struct ir_builder *b, struct ir_value *x, const struct ir_term *from, const struct ir_term *to)
{
    int64_t order[IR_MAX_RANK];

    for (int axis = 0; axis < to->rank; axis++)
        order[axis] = ir_place_of_label(from, to->labels[axis]);
    return ir_build_transpose(b, x, order);
}

static struct ir_value *build_product(struct ir_builder *b, const struct ir_equation *equation,
    const struct ir_pairing *pair, struct ir_value *left, struct ir_value *right)
{
    /* Against a plain matrix, the left operand's rows need not be merged. */
    bool plain = pair->batch.rank == 0 && pair->rows.rank > 0 && pair->rows.rank < IR_MAX_RANK;
    struct ir_shape left_shape = ir_term_shape(equation, plain ? &pair->rows : &pair->batch);
    struct ir_shape right_shape = ir_term_shape(equation, &pair->batch);
    int64_t depth = ir_term_size(equation, &pair->summed);

    if (right_shape.rank > IR_MAX_RANK - 2)
        left_shape = right_shape = IR_SHAPE(ir_term_size(equation, &pair->batch));
    if (!plain)
        left_shape.dims[left_shape.rank++] = ir_term_size(equation, &pair->rows);
    left_shape.dims[left_shape.rank++] = depth;
    right_shape.dims[right_shape.rank++] = depth;
    right_shape.dims[right_shape.rank++] = ir_term_size(equation, &pair->columns);
    left = ir_build_reshape(b, left, left_shape);
    right = ir_build_reshape(b, right, right_shape);
    return ir_build_reshape(b, IR_OP(b, pair->summed.rank > 0 ? "MatMul" : "Mul", left, right),
        ir_term_shape(equation, &pair->result));
}

struct ir_value *ir_define_einsum(struct ir_attempt *a)
{
    struct ir_call call = ir_call_of(a->b, a->node);
    struct ir_value *values[IR_MOST_OPERANDS] = {NULL};
    struct ir_equation equation;
    struct ir_pairing pair;

    if (!ir_need_static(a->b, a->node, a->node->input_count) || !ir_read_equation(&call, &equation))
        return NULL;
    for (int i = 0; i < equation.count; i++)
        values[i] = ir_input(a->node, i);
    /* Dropping a broadcast axis can leave its label alone in an operand that was tidied before. */
    for (int i = 0; i < 2 * equation.count; i++)
        values[i % equation.count] =
            tidy_operand(a->b, &equation, i % equation.count, values[i % equation.count]);
    for (int i = 0; i < equation.count; i++)
        for (int axis = 0; axis < equation.operands[i].rank; axis++)
            if (ir_place_of_label(&equation.result, equation.operands[i].labels[axis]) < 0)
                equation.last_use[equation.operands[i].labels[axis]] = i;
    for (int step = 1; step < equation.count; step++) {
        struct ir_term *terms = &equation.operands[step - 1];

        if (!ir_pair_terms(
                &call, &equation, (const struct ir_term *[]){terms, terms + 1}, step, &pair))
            return NULL;
        struct ir_value *left = reordered(a->b, values[step - 1], &terms[0], &pair.left);

        values[step] = build_product(
            a->b, &equation, &pair, left, reordered(a->b, values[step], &terms[1], &pair.right));
        terms[1] = pair.result;
    }
    int last = equation.count - 1;

    return reordered(a->b, values[last], &equation.operands[last], &equation.result);
}
