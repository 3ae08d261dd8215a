/* The two classification losses. */
#include "libcommon/ops/expand.h"
#include "libcommon/ops/families.h"

enum reduction { MEAN, SUM, NONE };

static struct ir_value *total(struct ir_builder *b, const char *op, struct ir_value *x)
{
    return IR_BUILD(b, op, IR_IN(x), IR_WITH(IR_INT("keepdims", 0)));
}

static struct ir_value *build_loss(
    struct ir_builder *b, const struct ir_node *node, struct ir_value *logs)
{
    struct ir_call call = ir_call_of(b, node);
    struct ir_value *labels = ir_input(node, 1), *weights = ir_input(node, 2), *ignored = NULL;
    enum ir_type type = ir_input(node, 0)->type;
    int reduction = ir_get_choice(node, "reduction");

    if (!ir_check_types(&call, "fi0"))
        return NULL;
    struct ir_value *axis = IR_BUILD_INTS(b, 1), *zero = ir_build_scalar(b, type, 0);

    if (ir_attr(node, "ignore_index") != NULL) {
        labels = ir_build_cast(b, labels, IR_I64);
        ignored = IR_OP(b, "Equal", labels, IR_BUILD_INTS(b, ir_get_int(node, "ignore_index")));
        labels = IR_OP(b, "Where", ignored, ir_build_scalar(b, IR_I64, 0), labels);
    }
    struct ir_value *picked = IR_BUILD(b, "GatherElements",
        IR_IN(logs, IR_OP(b, "Unsqueeze", labels, axis)), IR_WITH(IR_INT("axis", 1)));
    struct ir_value *losses = IR_OP(b, "Neg", IR_OP(b, "Squeeze", picked, axis));

    if (weights != NULL) {
        weights = IR_OP(b, "Gather", weights, labels);
        losses = IR_OP(b, "Mul", losses, weights);
    }
    if (ignored != NULL) {
        losses = IR_OP(b, "Where", ignored, zero, losses);
        weights = IR_OP(
            b, "Where", ignored, zero, weights != NULL ? weights : ir_build_scalar(b, type, 1));
    }
    if (reduction == NONE)
        return losses;
    if (reduction == MEAN && weights == NULL)
        return total(b, "ReduceMean", losses);
    losses = total(b, "ReduceSum", losses);
    return reduction == SUM ? losses : IR_OP(b, "Div", losses, total(b, "ReduceSum", weights));
}

static bool expand_likelihood(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    return ir_expands_to(results, build_loss(b, node, ir_input(node, 0)));
}

static bool expand_cross_entropy(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    results[1] = IR_BUILD(b, "LogSoftmax", IR_IN(ir_input(node, 0)), IR_WITH(IR_INT("axis", 1)));
    return ir_expands_to(results, build_loss(b, node, results[1]));
}

static const struct ir_attribute_spec negative_log_likelihood_loss_attributes[] = {
    IR_INT_OR("ignore_index", 0), IR_ONE_OF("reduction", "mean", "sum", "none"), {NULL}};

const struct ir_op ir_loss_ops[] = {
    {IR_COMPOSITE("NegativeLogLikelihoodLoss", NULL, 12, 2, 3, expand_likelihood),
        .attributes = negative_log_likelihood_loss_attributes},
    {IR_COMPOSITE("SoftmaxCrossEntropyLoss", NULL, 12, 2, 3, expand_cross_entropy),
        .attributes = negative_log_likelihood_loss_attributes},
    {NULL},
};
