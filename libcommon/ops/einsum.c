/* Einsum, as a chain of matrix products between pairs of operands. */
#include "libcommon/ops/einsum.h"

#include <ctype.h>
#include <string.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/product.h"
#include "libcommon/ops/walk.h"

int ir_place_of_label(const struct ir_term *term, int label)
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
static bool read_term(
    const struct ir_call *call, const char **text, int spare, struct ir_term *term)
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
    const struct ir_call *call, const char **text, struct ir_equation *equation, int *uses)
{
    struct ir_term *term = &equation->operands[equation->count];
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

bool ir_read_equation(const struct ir_call *call, struct ir_equation *equation)
{
    const char *text = ir_get_word(call->node, "equation");
    struct ir_term *result = &equation->result;
    int uses[IR_LABEL_LIMIT] = {0}, spare = 0;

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
        for (int label = 0; label < IR_LABEL_LIMIT && result->rank <= IR_MAX_RANK; label++)
            if (label < IR_MAX_RANK ? uses[label] > 0 : uses[label] == 1)
                result->labels[result->rank++] = label;
    }
    for (int i = 0; i < result->rank; i++) {
        if (uses[result->labels[i]] == 0 || ir_place_of_label(result, result->labels[i]) != i)
            return bad_equation(call, "has an output label that is repeated, or in no input");
        equation->last_use[result->labels[i]] = equation->count;
    }
    return (*text == '\0' || bad_equation(call, "has text after its end"))
        && ir_check_result_rank(call, result->rank);
}

struct ir_shape ir_term_shape(const struct ir_equation *equation, const struct ir_term *term)
{
    struct ir_shape shape = {term->rank};

    for (int i = 0; i < term->rank; i++)
        shape.dims[i] = equation->sizes[term->labels[i]];
    return shape;
}

int64_t ir_term_size(const struct ir_equation *equation, const struct ir_term *term)
{
    int64_t size = 1;

    for (int i = 0; i < term->rank; i++)
        size = ir_dim_multiply(size, equation->sizes[term->labels[i]]);
    return size;
}

static bool infer_einsum(struct ir_call *call)
{
    struct ir_equation equation;

    if (!ir_check_types(call, "n0"))
        return false;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] != NULL && call->inputs[i]->shape.rank == IR_UNKNOWN)
            return ir_yield_shape(call, IR_ANY_SHAPE);
    return ir_read_equation(call, &equation)
        && ir_yield_shape(call, ir_term_shape(&equation, &equation.result));
}

static struct ir_term joined(
    const struct ir_term *a, const struct ir_term *b, const struct ir_term *c)
{
    struct ir_term all = *a;

    memcpy(all.labels + all.rank, b->labels, b->rank * sizeof(int));
    memcpy(all.labels + all.rank + b->rank, c->labels, c->rank * sizeof(int));
    all.rank += b->rank + c->rank;
    return all;
}

bool ir_pair_terms(const struct ir_call *call, const struct ir_equation *equation,
    const struct ir_term *const *terms, int step, struct ir_pairing *pair)
{
    *pair = (struct ir_pairing){0};
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < terms[side]->rank; i++) {
            int label = terms[side]->labels[i];
            bool shared = ir_place_of_label(terms[!side], label) >= 0;
            struct ir_term *group = equation->last_use[label] <= step ? &pair->summed
                : shared                                              ? &pair->batch
                : side == 0                                           ? &pair->rows
                                                                      : &pair->columns;

            if (ir_place_of_label(group, label) < 0)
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
    struct ir_term term;
};

/* Copies the operand with its axes as in `order`, taking diagonals and broadcasting on the way. */
static void arrange(const struct ir_equation *equation, const struct operand *from,
    const struct ir_term *order, struct ir_tensor *to)
{
    struct ir_shape shape = ir_term_shape(equation, order);
    struct ir_strides own = ir_strides_in(&from->tensor.shape, from->term.rank), strides = {{0}};

    for (int axis = 0; axis < from->term.rank; axis++)
        strides.at[ir_place_of_label(order, from->term.labels[axis])] += own.at[axis];
    ir_copy_block(&shape, ir_type_size(to->type), from->tensor.data, strides, to->data,
        ir_strides_in(&shape, shape.rank));
}

static bool contract(struct ir_call *call, const struct ir_equation *equation, int step,
    struct operand *so_far, const struct operand *next)
{
    struct ir_pairing pair;

    if (!ir_pair_terms(
            call, equation, (const struct ir_term *[]){&so_far->term, &next->term}, step, &pair))
        return false;
    int64_t batch = ir_term_size(equation, &pair.batch), rows = ir_term_size(equation, &pair.rows);
    int64_t depth = ir_term_size(equation, &pair.summed),
            columns = ir_term_size(equation, &pair.columns);
    struct ir_tensor parts[] = {{so_far->tensor.type, IR_SHAPE(batch, rows, depth)},
        {so_far->tensor.type, IR_SHAPE(batch, depth, columns)},
        {so_far->tensor.type, IR_SHAPE(batch, rows, columns)}};

    for (int i = 0; i < IR_COUNT(parts); i++)
        if (!ir_tensor_allocate(call->arena, &parts[i], call->node, call->error))
            return false;
    arrange(equation, so_far, &pair.left, &parts[0]);
    arrange(equation, next, &pair.right, &parts[1]);
    *so_far = (struct operand){parts[2], pair.result};
    so_far->tensor.shape = ir_term_shape(equation, &pair.result);
    return ir_tensor_elements(&parts[2]) == 0 || ir_matmul(call, &parts[0], &parts[1], &parts[2]);
}

static bool einsum_in_lane(struct ir_call *call)
{
    struct ir_equation equation;
    double storage;

    if (!ir_read_equation(call, &equation))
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
    struct ir_equation equation;
    struct ir_pairing pair;
    bool ok = ir_read_equation(&call, &equation);
    double macs = 0;

    for (int step = 1; ok && step < equation.count; step++) {
        struct ir_term *terms = &equation.operands[step - 1];

        ok = ir_pair_terms(
            &call, &equation, (const struct ir_term *[]){terms, terms + 1}, step, &pair);
        if (pair.summed.rank > 0)
            macs += (double)ir_term_size(&equation, &pair.result)
                * (double)ir_term_size(&equation, &pair.summed);
        terms[1] = pair.result;
    }
    ir_arena_clear(&arena);
    return ir_macs_of(macs);
}

const struct ir_op ir_einsum_ops[] = {
    {"Einsum", NULL, 12, {1, IR_MOST_OPERANDS}, 0, infer_einsum, run_einsum, .macs = einsum_macs,
        IR_TAKES(IR_TEXT_OR("equation", ""))},
    {NULL},
};
