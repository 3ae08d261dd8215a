/* TopBoxes: the best boxes that non-maximum suppression leaves, in a list of fixed length. */
#include <math.h>

#include "libcommon/ops/expand.h"
#include "libcommon/ops/families.h"

static int64_t most_of_a_list(const struct ir_node *node)
{
    return ir_get_int(node, ir_attr(node, "most_of_a_list") != NULL ? "most_of_a_list" : "most");
}

static bool infer_top_boxes(struct ir_call *call)
{
    int64_t most = ir_get_int(call->node, "most");

    return ir_check_types(call, "ff") && ir_check_shape(call, 0, IR_SHAPE(1, IR_UNKNOWN, 4))
        && ir_check_shape(call, 1, IR_SHAPE(1, IR_UNKNOWN, ir_arg_shape(call, 0, 3).dims[1]))
        && ir_check_range(call, "most", most, 1, INT32_MAX)
        && ir_check_range(call, "most_of_a_list", most_of_a_list(call->node), 1, INT32_MAX)
        && (!isnan(ir_get_float(call->node, "score_threshold"))
            || IR_INVALID(call, "its score_threshold is not a number"))
        && ir_yield(call, 0, IR_I64, IR_SHAPE(most));
}

static struct ir_value *column(struct ir_builder *b, struct ir_value *rows, int index)
{
    return IR_BUILD(
        b, "Gather", IR_IN(rows, ir_build_scalar(b, IR_I64, index)), IR_WITH(IR_INT("axis", 1)));
}

static struct ir_value *followed_by(
    struct ir_builder *b, struct ir_value *x, int64_t count, double filler)
{
    struct ir_value *tail = x != NULL ? ir_build_filled(b, x->type, IR_SHAPE(count), filler) : NULL;

    return IR_BUILD(b, "Concat", IR_IN(x, tail), IR_WITH(IR_INT("axis", 0)));
}

static bool expand_top_boxes(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *lists = node->inputs[1], *limits[2];
    int64_t most = ir_get_int(node, "most");
    struct ir_call call = ir_call_of(b, node);

    if (!infer_top_boxes(&call) || !ir_need_static(b, node, 2))
        return false;
    for (int i = 0; i < 2; i++)
        limits[i] = ir_build_filled(b, IR_F32, IR_SHAPE(1),
            ir_get_float(node, i == 0 ? "iou_threshold" : "score_threshold"));

    struct ir_value *rows = IR_OP(b, "NonMaxSuppression", node->inputs[0], lists,
        IR_BUILD_INTS(b, most_of_a_list(node)), limits[0], limits[1]);
    struct ir_value *places = column(b, rows, 1);

    places = IR_OP(b, "Mul", places, IR_BUILD_INTS(b, lists->shape.dims[2]));
    places = IR_OP(b, "Add", places, column(b, rows, 2));
    lists = ir_build_reshape(b, lists, IR_SHAPE(ir_shape_elements(&lists->shape)));

    struct ir_value *scores = followed_by(b, IR_OP(b, "Gather", lists, places), most, -INFINITY);
    struct ir_value *best =
        IR_BUILD(b, "TopK", IR_IN(scores, IR_BUILD_INTS(b, most)), .output_count = 2);

    return best != NULL && best->producer != NULL
        && ir_expands_to(results,
            IR_OP(b, "Gather", followed_by(b, places, most, -1), best->producer->outputs[1]));
}

const struct ir_op ir_top_boxes_ops[] = {
    {"TopBoxes", IR_OWN_DOMAIN, 1, {2, 2}, IR_DISCRETE, infer_top_boxes, NULL, expand_top_boxes,
        IR_TAKES(IR_FLOAT_OR("iou_threshold", 0), IR_INT_OR("most", 0),
            IR_INT_OR("most_of_a_list", 0), IR_FLOAT_OR("score_threshold", 0))},
    {NULL},
};
