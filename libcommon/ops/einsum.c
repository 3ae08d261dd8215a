/* Einsum, as a chain of matrix products between pairs of operands. */
#include <ctype.h>
#include <string.h>

#include "libcommon/ops/expand.h"
#include "libcommon/ops/families.h"
#include "libcommon/ops/product.h"
#include "libcommon/ops/walk.h"

/* A label is a letter's code, or below IR_MAX_RANK the place of one of the ellipsis's axes. */
enum { LABEL_LIMIT = 128, MOST_OPERANDS = 64 };

struct term {
    int rank;
    int labels[2 * IR_MAX_RANK];
};

struct equation {
    struct term operands[MOST_OPERANDS], result;
    int count;
    int64_t sizes[LABEL_LIMIT];
    int last_use[LABEL_LIMIT]; /* the last operand that has it; `count` if the result does */
};

static int place_of(const struct term *term, int label)
{
    for (int i = 0; i < term->rank; i++)
        if (term->labels[i] == label)
            return i;
    return -1;
}

static bool bad_equation(const struct ir_call *call, const char *why)
{
    return IR_INVALID(call, "the equation \"%s\" %s", ir_get_word(call->node, "equation"), why);
}

/* Reads up to a comma, an arrow or the end. An ellipsis stands for `spare` axes. */
static bool read_term(const struct ir_call *call, const char **text, int spare, struct term *term)
{
    bool had_ellipsis = false;

    for (term->rank = 0; **text != '\0' && **text != ',' && **text != '-'; ++*text) {
        if (strncmp(*text, "...", 3) == 0 && !had_ellipsis) {
            for (int i = IR_MAX_RANK - spare; i < IR_MAX_RANK; i++)
                term->labels[term->rank++] = i;
            had_ellipsis = true;
            *text += 2;
        } else if (isascii(**text) && isalpha(**text)) {
            term->labels[term->rank++] = **text;
        } else if (**text != ' ') {
            return bad_equation(call, "has a character that is no label");
        }
        if (term->rank > IR_MAX_RANK)
            return bad_equation(call, "has a term with too many axes");
    }
    return true;
}

static bool read_operand(
    const struct ir_call *call, const char **text, struct equation *equation, int *uses)
{
    struct term *term = &equation->operands[equation->count];
    const char *start = *text;

    if (equation->count == call->input_count || call->inputs[equation->count] == NULL)
        return bad_equation(call, "has more terms than there are inputs");
    const struct ir_shape *shape = &call->inputs[equation->count]->shape;

    if (!read_term(call, &start, 0, term)
        || !read_term(call, text, IR_MAX(shape->rank - term->rank, 0), term)
        || !ir_check_rank(call, equation->count, term->rank, term->rank))
        return false;
    for (int axis = 0; axis < term->rank; axis++) {
        int label = term->labels[axis];
        int64_t *size = &equation->sizes[label], dim = shape->dims[axis];

        if (uses[label]++ == 0 || *size == 1)
            *size = dim;
        else if (dim != 1 && !ir_dim_merge(size, dim))
            return bad_equation(call,
                ir_format(call->arena, "does not fit input %d, which is %s", equation->count,
                    IR_SHAPE_TEXT(shape)));
        equation->last_use[label] = equation->count;
    }
    equation->count++;
    return true;
}

/* Every input's rank is known. */
static bool read_equation(const struct ir_call *call, struct equation *equation)
{
    const char *text = ir_get_word(call->node, "equation");
    struct term *result = &equation->result;
    int uses[LABEL_LIMIT] = {0}, spare = 0;

    equation->count = result->rank = 0;
    for (;; text++) {
        if (!read_operand(call, &text, equation, uses))
            return false;
        if (*text != ',')
            break;
    }
    if (equation->count != call->input_count)
        return bad_equation(call, "has fewer terms than there are inputs");
    for (int label = 0; label < IR_MAX_RANK; label++)
        spare += uses[label] > 0;
    if (strncmp(text, "->", 2) == 0) {
        text += 2;
        if (!read_term(call, &text, spare, result))
            return false;
    } else {
        for (int label = 0; label < LABEL_LIMIT && result->rank <= IR_MAX_RANK; label++)
            if (label < IR_MAX_RANK ? uses[label] > 0 : uses[label] == 1)
                result->labels[result->rank++] = label;
    }
    for (int i = 0; i < result->rank; i++) {
        if (uses[result->labels[i]] == 0 || place_of(result, result->labels[i]) != i)
            return bad_equation(call, "has an output label that is repeated, or in no input");
        equation->last_use[result->labels[i]] = equation->count;
    }
    return (*text == '\0' || bad_equation(call, "has text after its end"))
        && ir_check_result_rank(call, result->rank);
}

static struct ir_shape shape_of(const struct equation *equation, const struct term *term)
{
    struct ir_shape shape = {term->rank};

    for (int i = 0; i < term->rank; i++)
        shape.dims[i] = equation->sizes[term->labels[i]];
    return shape;
}

static int64_t size_of(const struct equation *equation, const struct term *term)
{
    int64_t size = 1;

    for (int i = 0; i < term->rank; i++)
        size = ir_dim_multiply(size, equation->sizes[term->labels[i]]);
    return size;
}

static bool infer_einsum(struct ir_call *call)
{
    struct equation equation;

    if (!ir_check_types(call, "n0"))
        return false;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] != NULL && call->inputs[i]->shape.rank == IR_UNKNOWN)
            return ir_yield_shape(call, IR_ANY_SHAPE);
    return read_equation(call, &equation)
        && ir_yield_shape(call, shape_of(&equation, &equation.result));
}

/* One product: [batch, rows, summed] by [batch, summed, columns]. */
struct pairing {
    struct term batch, rows, summed, columns;
    struct term left, right, result;
};

static struct term joined(const struct term *a, const struct term *b, const struct term *c)
{
    struct term all = *a;

    memcpy(all.labels + all.rank, b->labels, b->rank * sizeof(int));
    memcpy(all.labels + all.rank + b->rank, c->labels, c->rank * sizeof(int));
    all.rank += b->rank + c->rank;
    return all;
}

static bool pair_terms(const struct ir_call *call, const struct equation *equation,
    const struct term *const *terms, int step, struct pairing *pair)
{
    *pair = (struct pairing){0};
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < terms[side]->rank; i++) {
            int label = terms[side]->labels[i];
            bool shared = place_of(terms[!side], label) >= 0;
            struct term *group = equation->last_use[label] <= step ? &pair->summed
                : shared                                           ? &pair->batch
                : side == 0                                        ? &pair->rows
                                                                   : &pair->columns;

            if (place_of(group, label) < 0)
                group->labels[group->rank++] = label;
        }
    }
    pair->left = joined(&pair->batch, &pair->rows, &pair->summed);
    pair->right = joined(&pair->batch, &pair->summed, &pair->columns);
    pair->result = joined(&pair->batch, &pair->rows, &pair->columns);
    return ir_check_result_rank(
        call, IR_MAX(IR_MAX(pair->left.rank, pair->right.rank), pair->result.rank));
}

struct operand {
    struct ir_tensor tensor;
    struct term term;
};

/* Copies the operand with its axes as in `order`, taking diagonals and broadcasting on the way. */
static void arrange(const struct equation *equation, const struct operand *from,
    const struct term *order, struct ir_tensor *to)
{
    struct ir_shape shape = shape_of(equation, order);
    struct ir_strides own = ir_strides_in(&from->tensor.shape, from->term.rank), strides = {{0}};

    for (int axis = 0; axis < from->term.rank; axis++)
        strides.at[place_of(order, from->term.labels[axis])] += own.at[axis];
    ir_copy_block(&shape, ir_type_size(to->type), from->tensor.data, strides, to->data,
        ir_strides_in(&shape, shape.rank));
}

static bool contract(struct ir_call *call, const struct equation *equation, int step,
    struct operand *so_far, const struct operand *next)
{
    struct pairing pair;

    if (!pair_terms(
            call, equation, (const struct term *[]){&so_far->term, &next->term}, step, &pair))
        return false;
    int64_t batch = size_of(equation, &pair.batch), rows = size_of(equation, &pair.rows);
    int64_t depth = size_of(equation, &pair.summed), columns = size_of(equation, &pair.columns);
    struct ir_tensor parts[] = {{so_far->tensor.type, IR_SHAPE(batch, rows, depth)},
        {so_far->tensor.type, IR_SHAPE(batch, depth, columns)},
        {so_far->tensor.type, IR_SHAPE(batch, rows, columns)}};

    for (int i = 0; i < IR_COUNT(parts); i++)
        if (!ir_tensor_allocate(call->arena, &parts[i], call->node, call->error))
            return false;
    arrange(equation, so_far, &pair.left, &parts[0]);
    arrange(equation, next, &pair.right, &parts[1]);
    *so_far = (struct operand){parts[2], pair.result};
    so_far->tensor.shape = shape_of(equation, &pair.result);
    return ir_tensor_elements(&parts[2]) == 0 || ir_matmul(call, &parts[0], &parts[1], &parts[2]);
}

static bool einsum_in_lane(struct ir_call *call)
{
    struct equation equation;
    double storage;

    if (!read_equation(call, &equation))
        return false;
    struct operand so_far = {*call->inputs[0], equation.operands[0]};
    struct operand next = {{so_far.tensor.type, IR_SCALAR, &storage}};

    /* A lone operand is multiplied by 1. */
    ir_tensor_set_int(&next.tensor, 0, 1);
    if (equation.count == 1 && !contract(call, &equation, 0, &so_far, &next))
        return false;
    for (int step = 1; step < equation.count; step++) {
        next = (struct operand){*call->inputs[step], equation.operands[step]};
        if (!contract(call, &equation, step, &so_far, &next))
            return false;
    }
    arrange(&equation, &so_far, &equation.result, &call->outputs[0]);
    return true;
}

static bool run_einsum(struct ir_call *call)
{
    return ir_run_in_lane(call, einsum_in_lane);
}

static int64_t einsum_macs(const struct ir_node *node)
{
    struct ir_arena arena = {0};
    struct ir_error error = {0};
    struct ir_call call = ir_call_on_values(node, &arena, &error);
    struct equation equation;
    struct pairing pair;
    bool ok = read_equation(&call, &equation);
    double macs = 0;

    for (int step = 1; ok && step < equation.count; step++) {
        struct term *terms = &equation.operands[step - 1];

        ok = pair_terms(&call, &equation, (const struct term *[]){terms, terms + 1}, step, &pair);
        if (pair.summed.rank > 0)
            macs +=
                (double)size_of(&equation, &pair.result) * (double)size_of(&equation, &pair.summed);
        terms[1] = pair.result;
    }
    ir_arena_clear(&arena);
    return ir_macs_of(macs);
}

static void drop_axis(struct term *term, int axis)
{
    memmove(&term->labels[axis], &term->labels[axis + 1], (--term->rank - axis) * sizeof(int));
}

/* Takes out repeated labels, axes that only broadcast, and labels that nothing else has. */
static struct ir_value *tidy_operand(
    struct ir_builder *b, struct equation *equation, int index, struct ir_value *x)
{
    struct term *term = &equation->operands[index];

    for (int axis = term->rank - 1; x != NULL && axis >= 0; axis--) {
        int label = term->labels[axis], first = place_of(term, label);
        bool elsewhere = place_of(&equation->result, label) >= 0;
        struct ir_shape shape = x->shape;

        for (int i = 0; i < equation->count; i++)
            elsewhere |= i != index && place_of(&equation->operands[i], label) >= 0;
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
    struct ir_builder *b, struct ir_value *x, const struct term *from, const struct term *to)
{
    int64_t order[IR_MAX_RANK];

    for (int axis = 0; axis < to->rank; axis++)
        order[axis] = place_of(from, to->labels[axis]);
    return ir_build_transpose(b, x, order);
}

static struct ir_value *build_product(struct ir_builder *b, const struct equation *equation,
    const struct pairing *pair, struct ir_value *left, struct ir_value *right)
{
    /* Against a plain matrix, the left operand's rows need not be merged. */
    bool plain = pair->batch.rank == 0 && pair->rows.rank > 0 && pair->rows.rank < IR_MAX_RANK;
    struct ir_shape left_shape = shape_of(equation, plain ? &pair->rows : &pair->batch);
    struct ir_shape right_shape = shape_of(equation, &pair->batch);
    int64_t depth = size_of(equation, &pair->summed);

    if (right_shape.rank > IR_MAX_RANK - 2)
        left_shape = right_shape = IR_SHAPE(size_of(equation, &pair->batch));
    if (!plain)
        left_shape.dims[left_shape.rank++] = size_of(equation, &pair->rows);
    left_shape.dims[left_shape.rank++] = depth;
    right_shape.dims[right_shape.rank++] = depth;
    right_shape.dims[right_shape.rank++] = size_of(equation, &pair->columns);
    left = ir_build_reshape(b, left, left_shape);
    right = ir_build_reshape(b, right, right_shape);
    return ir_build_reshape(b, IR_OP(b, pair->summed.rank > 0 ? "MatMul" : "Mul", left, right),
        shape_of(equation, &pair->result));
}

static bool expand_einsum(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_call call = ir_call_of(b, node);
    struct ir_value *values[MOST_OPERANDS] = {NULL};
    struct equation equation;
    struct pairing pair;

    if (!ir_need_static(b, node, node->input_count) || !read_equation(&call, &equation))
        return false;
    for (int i = 0; i < equation.count; i++)
        values[i] = ir_input(node, i);
    /* Dropping a broadcast axis can leave its label alone in an operand that was tidied before. */
    for (int i = 0; i < 2 * equation.count; i++)
        values[i % equation.count] =
            tidy_operand(b, &equation, i % equation.count, values[i % equation.count]);
    for (int i = 0; i < equation.count; i++)
        for (int axis = 0; axis < equation.operands[i].rank; axis++)
            if (place_of(&equation.result, equation.operands[i].labels[axis]) < 0)
                equation.last_use[equation.operands[i].labels[axis]] = i;
    for (int step = 1; step < equation.count; step++) {
        struct term *terms = &equation.operands[step - 1];

        if (!pair_terms(&call, &equation, (const struct term *[]){terms, terms + 1}, step, &pair))
            return false;
        struct ir_value *left = reordered(b, values[step - 1], &terms[0], &pair.left);

        values[step] = build_product(
            b, &equation, &pair, left, reordered(b, values[step], &terms[1], &pair.right));
        terms[1] = pair.result;
    }
    int last = equation.count - 1;

    return ir_expands_to(
        results, reordered(b, values[last], &equation.operands[last], &equation.result));
}

const struct ir_op ir_einsum_ops[] = {
    {"Einsum", NULL, 12, {1, MOST_OPERANDS}, 0, infer_einsum, run_einsum, expand_einsum,
        einsum_macs, IR_TAKES(IR_TEXT_OR("equation", ""))},
    {NULL},
};
