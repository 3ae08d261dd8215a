/*
 * Attention whose queries, keys and values are cut from one tensor, as in a detector's block. Some
 * compilers know it in one spelling only: the product, its scale, Softmax and a second product.
 */
#include "libcommon/ops/einsum.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/simplify/formula.h"
#include "libcommon/simplify/steps.h"

enum { MAX_STEPS = 3 };

static bool gives_scores(const struct ir_node *node)
{
    for (int i = 0; i < MAX_STEPS; i++) {
        node = ir_sole_reader(ir_output(node, 0));
        if (!ir_has_trait(node, IR_BROADCASTS))
            break;
    }
    return ir_is_softmax(node);
}

static bool multiplies_activations(const struct ir_node *node)
{
    return node->input_count == 2 && ir_is_variable(node->inputs[0])
        && ir_is_variable(node->inputs[1]) && ir_output(node, 0) != NULL
        && node->outputs[0]->quant == NULL && ir_has_fixed_shapes(node);
}

/* What a Mul or a Div by one number scales. Otherwise NULL. */
static struct ir_value *scaled_by(const struct ir_node *node, double *factor)
{
    int side = ir_is(node, "Mul") && ir_is_constant(node->inputs[0]);
    double number;

    if (!ir_is_among(node, "Mul Div") || node->place == IR_HOST
        || !ir_real_scalar(node->inputs[1 - side], &number)
        || !ir_same_static_shape(node->inputs[side], node->outputs[0]) || number == 0)
        return NULL;
    *factor *= ir_is(node, "Mul") ? number : 1 / number;
    return node->inputs[side];
}

static const struct ir_value *ahead_of_transposes(const struct ir_value *value)
{
    while (ir_inner(value, "Transpose", 1) != NULL)
        value = value->producer->inputs[0];
    return value;
}

/* Takes the scale off queries or keys, and says whether they had one. */
static bool take_scale(struct ir_node *product, int side, double *factor)
{
    struct ir_node *scaling = ir_inner(ahead_of_transposes(product->inputs[side]), NULL, 1);
    double own = 1;
    struct ir_value *plain = scaled_by(scaling, &own);

    if (plain == NULL || plain->quant != NULL
        || !ir_has_trait(ahead_of_transposes(plain)->producer, IR_CUTS))
        return false;
    *factor *= own;
    ir_node_merge_origins(product, scaling);
    ir_move_uses(scaling->outputs[0], plain, NULL);
    ir_node_prune(scaling);
    return true;
}

static bool scale_scores(struct ir_builder *b, struct ir_node *node)
{
    double factor = 1;

    /* In float16 the early scale is what keeps the sums from overflowing. */
    if (node->outputs[0]->type != IR_F32 || !gives_scores(node))
        return false;

    bool had_scale = take_scale(node, 0, &factor);

    if (!take_scale(node, 1, &factor) && !had_scale)
        return false;

    struct ir_node *next = ir_sole_reader(node->outputs[0]);
    struct ir_value *scores = IR_OP(b, "MatMul", node->inputs[0], node->inputs[1]);

    if (scaled_by(next, &factor) != NULL)
        b->source = next;
    return ir_build_replace(b, IR_OP(b, "Mul", scores, ir_build_scalar(b, IR_F32, factor)));
}

static void swapping_order(int rank, int64_t *order)
{
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
}

static struct ir_value *swapped_if(struct ir_builder *b, bool swaps, struct ir_value *x)
{
    int64_t order[IR_MAX_RANK];

    swapping_order(x->shape.rank, order);
    return swaps ? ir_build_transpose(b, x, order) : x;
}

static bool swaps_last_axes(const struct ir_node *node)
{
    int64_t order[IR_MAX_RANK];
    int rank = ir_input_shape(node, 0)->rank;

    return ir_transpose_order(node, order) && rank >= 2 && ir_order_is_identity(order, rank - 2)
        && order[rank - 1] == rank - 2;
}

static bool values_first(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *product = ir_inner(node->inputs[0], "MatMul", 1);
    const struct ir_node *turn = ir_inner(ir_input(product, 1), "Transpose", 1);

    if (!swaps_last_axes(turn) || !ir_is_softmax(ir_inner(product->inputs[0], NULL, 1))
        || product->inputs[0]->shape.rank < 2 || turn->inputs[0]->quant != NULL)
        return false;
    return ir_build_replace(
        b, IR_OP(b, "MatMul", turn->inputs[0], swapped_if(b, true, product->inputs[0])));
}

/* The label of the last two of a term that is not `label`. -1 unless just one of them is. */
static int other_label(const struct ir_term *term, int label)
{
    const int *last = &term->labels[term->rank - 2];

    return (last[0] == label) == (last[1] == label) ? -1 : last[last[0] == label];
}

static bool einsum_as_matmul(struct ir_builder *b, struct ir_node *node)
{
    struct ir_call call = ir_call_on_values(node, b->graph->arena, b->error);
    struct ir_equation equation;
    const struct ir_term *result = &equation.result, *terms = equation.operands;

    if (!(gives_scores(node) || ir_is_softmax(node->inputs[0]->producer)
            || ir_is_softmax(node->inputs[1]->producer))
        || !ir_read_equation(&call, &equation) || result->rank < 2)
        return false;
    for (int side = 0; side < 2; side++) {
        struct ir_shape full = ir_term_shape(&equation, &terms[side]);

        if (terms[side].rank != result->rank || !ir_shape_equal(&full, &node->inputs[side]->shape))
            return false;
        for (int axis = 0; axis < result->rank - 2; axis++)
            if (terms[side].labels[axis] != result->labels[axis])
                return false;
    }

    int last = result->rank - 1, rows = result->labels[last - 1], columns = result->labels[last];
    int left = ir_place_of_label(&terms[0], rows) < 0, summed = other_label(&terms[left], rows);

    if (summed < 0 || ir_place_of_label(result, summed) >= 0
        || other_label(&terms[!left], columns) != summed)
        return false;

    struct ir_value *first = swapped_if(b, terms[left].labels[last] == rows, node->inputs[left]);

    return ir_build_replace(b,
        IR_OP(b, "MatMul", first,
            swapped_if(b, terms[!left].labels[last] == summed, node->inputs[!left])));
}

const struct ir_rule ir_attention_rules[] = {
    {"attention-einsum", "an Einsum that gives or mixes by scores is a MatMul", "Einsum", false,
        multiplies_activations, einsum_as_matmul},
    {"attention-scale", "a scale on the queries or keys goes to the scores", "MatMul", false,
        multiplies_activations, scale_scores},
    {"attention-values", "(P V')' is V P'", "Transpose", false, swaps_last_axes, values_first},
    {0},
};
