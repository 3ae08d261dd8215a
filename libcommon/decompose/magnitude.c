/*
 * Whether a tensor may hold a mask: elements so large that the data is lost in a sum with them.
 * Masks come from constants or from the model's inputs, so the search goes back to those.
 */
#include <math.h>

#include "libcommon/decompose/rules.h"

enum { MAX_VISITS = 256 };

struct trace {
    double limit;
    const struct ir_value *seen[MAX_VISITS];
    int count;
};

/* A divisor counts by its reciprocal. */
static bool constant_reaches(const struct ir_value *constant, double limit, bool divides)
{
    int64_t count = ir_type_is_float(constant->type) ? ir_tensor_elements(&constant->tensor) : 0;

    for (int64_t i = 0; i < count; i++) {
        double size = fabs(ir_tensor_real(&constant->tensor, i));

        if ((divides ? 1 / size : size) >= limit)
            return true;
    }
    return false;
}

static bool is_bounded(const struct ir_node *node, double limit)
{
    float low, high;

    return ir_has_trait(node, IR_COMPARES)
        || ((ir_result_bounds(node, &low, &high) || ir_clamp_of(node, &low, &high))
            && fmaxf(-low, high) < limit);
}

/* Whether its results are about as large as its inputs, at most. */
static bool keeps_size(const struct ir_node *node)
{
    return ir_has_trait(node,
               IR_RESHAPES | IR_MOVES | IR_PADS | IR_RESIZES | IR_HOMOGENEOUS | IR_ADDS
                   | IR_ACTIVATES | IR_POOLS | IR_TAKES_EXTREME | IR_PRODUCT | IR_NORMALIZES)
        || ir_is_among(node, "Mul Neg Abs Sqrt Where Sin Cos Erf Einsum")
        || (ir_is(node, "Div") && ir_input_constant(node, 1) != NULL);
}

/* No mask survives a trained layer, but the convolutions that stand for moves pass one on. */
static bool mixes_data(const struct ir_node *node)
{
    if (ir_has_trait(node, IR_NORMALIZES))
        return !ir_is(node, "BatchNormalization");
    if (!ir_has_trait(node, IR_PRODUCT))
        return false;

    const struct ir_op *first =
        node->origins.count > 0 ? ir_op_find("", node->origins.items[0].op) : NULL;

    return !ir_was_rewritten(node) || (first != NULL && first->macs != NULL);
}

static bool reaches(struct trace *t, const struct ir_value *value)
{
    const struct ir_node *node = value->producer;
    bool unknown_counts = isfinite(t->limit);

    for (int i = 0; i < t->count; i++)
        if (t->seen[i] == value)
            return false;
    if (ir_is_constant(value))
        return constant_reaches(value, t->limit, false);
    if (node == NULL || t->count == MAX_VISITS)
        return unknown_counts;
    if (is_bounded(node, t->limit))
        return false;
    if (unknown_counts && !keeps_size(node))
        return true;
    t->seen[t->count++] = value;
    /* Exporters pad with the lowest number so that a MaxPool passes it over. */
    if (ir_has_all_traits(node, IR_POOLS | IR_TAKES_LARGEST)
        && ir_has_trait(ir_input_producer(node, 0), IR_PADS))
        return reaches(t, ir_input_producer(node, 0)->inputs[0]);
    for (int i = 0; i < node->input_count && !(i > 0 && ir_has_trait(node, IR_CLAMPS)); i++) {
        const struct ir_value *input = node->inputs[i];
        enum ir_input_role role = ir_role_of_input(node, i);

        if (input == NULL || role == IR_INDICES || role == IR_GEOMETRY
            || (role == IR_WEIGHTS
                && (!unknown_counts || (i > 2 && ir_has_trait(node, IR_NORMALIZES)))))
            continue;
        if (ir_is_constant(input) ? constant_reaches(input, t->limit, i == 1 && ir_is(node, "Div"))
                                  : !mixes_data(node) && reaches(t, input))
            return true;
    }
    return false;
}

bool ir_may_hold_mask(const struct ir_value *value)
{
    return reaches(&(struct trace){ir_type_is_half(value->type) ? 16 : 256}, value);
}

bool ir_may_hold_infinity(const struct ir_value *value)
{
    return reaches(&(struct trace){INFINITY}, value);
}
