/* Matrix products. Constant weights take on the order that the other operand's elements have. */
#include "libcommon/layout/pass.h"
#include "libcommon/ops/call.h"
#include "libcommon/ops/parameters.h"

/* A vector is a row on the left and a column on the right. */
static struct ir_shape matrices_of(const struct ir_node *node, int index)
{
    struct ir_shape shape = node->inputs[index]->shape;

    if (shape.rank == 1)
        ir_shape_insert(&shape, index, 1);
    return shape;
}

static struct ir_axis_order swap_of(int rank)
{
    return ir_order_with_last(ir_order_as_given(rank), rank - 2);
}

static bool is_one_constant_matrix(const struct ir_node *node, int index)
{
    struct ir_shape shape = matrices_of(node, index);

    return ir_is_constant(node->inputs[index]) && ir_shape_product(&shape, 0, shape.rank - 2) == 1;
}

static bool takes(const struct ir_node *node)
{
    const struct ir_value *bias = ir_input(node, 2);

    if (ir_is(node, "MatMul"))
        return true;
    return ir_has_trait(node, IR_MULTIPLIES_MATRICES) && !ir_product_form(node).transposes[0]
        && is_one_constant_matrix(node, 1)
        && (bias == NULL || ir_shape_product(&bias->shape, 0, bias->shape.rank - 1) == 1);
}

/* Whether the lines along which operand `index` is summed lie each in one piece. */
static bool has_lines(
    const struct ir_node *node, int index, struct ir_strides strides, struct ir_rows *lines)
{
    struct ir_shape shape = matrices_of(node, index);
    struct ir_axis_order swap = swap_of(shape.rank);
    int64_t depth = shape.dims[shape.rank - 1 - index];

    return (index == 0 || ir_strides_transpose(&strides, &shape, &swap))
        && ir_strides_as_rows(&strides, IR_SHAPE(ir_shape_elements(&shape) / depth, depth), lines);
}

static bool reads(const struct ir_node *node, int index, const struct ir_strides *strides)
{
    if (index > 1 || ir_strides_are_plain(strides))
        return true;

    struct ir_shape shape = matrices_of(node, index);
    struct ir_axis_order swap = swap_of(shape.rank);

    if (is_one_constant_matrix(node, 1 - index))
        return has_lines(node, index, *strides, &(struct ir_rows){0});
    return ir_strides_follow(strides, &shape, &swap);
}

/* The Add of a number for each column runs as one with the product, so nothing may come between. */
static struct ir_node *bias_after(const struct ir_node *node)
{
    const struct ir_value *sums = node->outputs[0];
    struct ir_node *add = ir_sole_reader(sums);
    const struct ir_value *bias = ir_is(add, "Add") ? add->inputs[add->inputs[0] == sums] : NULL;

    return ir_is_constant(bias) && node->inputs[1]->shape.rank > 1
            && ir_shape_equal(&sums->shape, &add->outputs[0]->shape)
            && ir_shape_product(&bias->shape, 0, bias->shape.rank - 1) == 1
        ? add
        : NULL;
}

static struct ir_value *lay_bias(
    struct ir_layout_pass *pass, const struct ir_node *add, struct ir_value *sums)
{
    struct ir_value *bias = add->inputs[ir_is_constant(add->inputs[1])];

    bias = ir_build_reshape(&pass->b, bias, IR_SHAPE(ir_shape_elements(&bias->shape)));
    return ir_lay_again(pass, add, (struct ir_node_spec){NULL, IR_IN(sums, bias)});
}

/* The variable operand is `index`. On the right, it is the product of the transposes that is made.
 */
static void lay_dense(struct ir_layout_pass *pass, struct ir_node *node, int index)
{
    struct ir_builder *b = &pass->b;
    struct ir_stored x = ir_stored_of(pass, node->inputs[index]);
    struct ir_shape shape = matrices_of(node, index), given = matrices_of(node, 1 - index);
    int depth_axis = shape.rank - 1 - index;
    int64_t depth = shape.dims[depth_axis];
    struct ir_rows lines;

    x.shape = shape;
    if (!has_lines(node, index, x.strides, &lines)) {
        struct ir_axis_order order =
            ir_order_with_last(ir_strides_order(&x.strides, &shape, &IR_SCALAR), depth_axis);

        x.value = ir_settle_in_order(pass, x, &order);
        has_lines(node, index, ir_strides_in_order(&shape, &order), &lines);
    }
    if (x.value == NULL)
        return;

    const struct ir_shape *own = &x.value->shape;
    struct ir_strides columns = ir_strides_inverse(&lines.columns);
    struct ir_value *weights = ir_build_reshape(b, node->inputs[1 - index],
        IR_SHAPE(given.dims[given.rank - 2], given.dims[given.rank - 1]));

    if (!ir_is(node, "MatMul") || own->rank < 2 || own->rank > IR_LAYOUT_RANK
        || own->dims[own->rank - 1] != depth)
        x.value = ir_settle(
            pass, (struct ir_stored){x.value}, IR_SHAPE(ir_shape_elements(&shape) / depth, depth));
    weights = ir_build_transpose(b, weights, (int64_t[]){index, 1 - index});
    weights = ir_shuffle_axis(b, weights, ir_product_form(node).transposes[1], &columns);

    struct ir_value *y =
        ir_lay_again(pass, node, (struct ir_node_spec){NULL, IR_IN(x.value, weights)});
    struct ir_node *add = index == 0 ? bias_after(node) : NULL;

    y = add != NULL ? lay_bias(pass, add, y) : y;
    if (y == NULL)
        return;

    struct ir_axis_order swap = swap_of(shape.rank);
    struct ir_strides strides = ir_strides_of_rows(&lines.rows, y->shape.dims[y->shape.rank - 1]);

    if (index == 1) {
        shape.dims[depth_axis] = y->shape.dims[y->shape.rank - 1];
        x = ir_stored_transpose(
            pass, (struct ir_stored){y, ir_shape_in_order(&shape, &swap), strides}, &swap);
        y = x.value;
        strides = x.strides;
    }
    ir_store_as(pass, (add != NULL ? add : node)->outputs[0], y, strides);
}

/* Operand `index` or its transpose, through a frame if memory holds the other. */
static struct ir_value *operand(
    struct ir_layout_pass *pass, const struct ir_node *node, int index, bool transposes)
{
    struct ir_stored x = ir_stored_of(pass, node->inputs[index]);
    struct ir_shape other = matrices_of(node, 1 - index);

    x.shape = matrices_of(node, index);

    struct ir_axis_order swap = swap_of(x.shape.rank);
    bool same_batches = other.rank == x.shape.rank;

    for (int axis = 0; same_batches && axis < other.rank - 2; axis++)
        same_batches = other.dims[axis] == x.shape.dims[axis];
    if (transposes)
        x = ir_stored_transpose(pass, x, &swap);

    bool is_framed =
        !ir_strides_are_plain(&x.strides) && ir_strides_follow(&x.strides, &x.shape, &swap);

    if (is_framed)
        x = ir_stored_transpose(pass, x, &swap);
    while (same_batches && x.shape.rank > IR_LAYOUT_RANK) {
        x.shape.dims[1] *= x.shape.dims[0];
        ir_shape_remove(&x.shape, 0);
    }
    swap = swap_of(x.shape.rank);
    return is_framed ? ir_frame(pass, IR_INTO_FRAME, ir_settle(pass, x, x.shape), &swap)
                     : ir_settle(pass, x, x.shape);
}

/* The transposes' product is the result's transpose, which its readers may prefer. */
static void lay_product(struct ir_layout_pass *pass, struct ir_node *node)
{
    struct ir_value *old = node->outputs[0];
    struct ir_strides plain = {0}, turned = {0};

    if (node->inputs[0]->shape.rank > 1 && node->inputs[1]->shape.rank > 1) {
        struct ir_axis_order swap = swap_of(old->shape.rank);

        turned = ir_strides_in_order(&old->shape, &swap);
    }

    bool turns = ir_cost_ahead(pass, old, &turned) < ir_cost_ahead(pass, old, &plain);
    struct ir_value *left = operand(pass, node, turns, turns),
                    *right = operand(pass, node, !turns, turns);

    ir_store_as(pass, old,
        ir_lay_again(pass, node, (struct ir_node_spec){NULL, IR_IN(left, right)}),
        turns ? turned : plain);
}

/* Codes of another type, or with a scale for each row, are multiplied only as a layer's weights. */
static bool has_weights_on_left(const struct ir_node *node)
{
    const struct ir_quant *left = node->inputs[0]->quant, *right = node->inputs[1]->quant;

    return left != NULL && right != NULL && (left->type != right->type || left->count > 1);
}

static void lay(struct ir_layout_pass *pass, struct ir_node *node)
{
    if (is_one_constant_matrix(node, 1))
        lay_dense(pass, node, 0);
    else if (is_one_constant_matrix(node, 0)
        && (has_weights_on_left(node)
            || has_lines(
                node, 1, ir_stored_of(pass, node->inputs[1]).strides, &(struct ir_rows){0})))
        lay_dense(pass, node, 1);
    else
        lay_product(pass, node);
}

const struct ir_layout_rule ir_matrix_layout = {takes, reads, NULL, lay};
