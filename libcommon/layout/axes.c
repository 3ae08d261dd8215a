/* Operators that work in any order of their axes, once their parameters are renumbered. */
#include "libcommon/layout/pass.h"
#include "libcommon/ops/call.h"
#include "libcommon/ops/parameters.h"

enum { MOST_ORDERS_TRIED = 6 };

/* What a node does to each axis of its operands. */
struct work {
    int operands; /* its first inputs; the others are parameters */
    struct ir_shape shape; /* of the first operand, or of the result where they broadcast */
    bool touches[IR_MAX_RANK];
    int axis; /* where it works along just one; else -1 */
    bool wants_axis_last;
    int64_t first[IR_MAX_RANK], second[IR_MAX_RANK]; /* starts and steps, pads, or repeats */
};

/* A Gather of evenly spaced constant places is a Slice. */
static bool gathers_evenly(const struct ir_node *node, struct work *work)
{
    const struct ir_tensor *places = ir_input_constant(node, 1);
    int64_t size = work->shape.dims[work->axis], previous = 0;

    for (int axis = 0; axis < work->shape.rank; axis++)
        work->second[axis] = 1;
    for (int64_t i = 0; places != NULL && i < ir_tensor_elements(places); i++) {
        int64_t place = ir_tensor_int(places, i);

        place += place < 0 ? size : 0;
        if (place < 0 || place >= size || (i == 1 && place <= previous)
            || (i > 1 && place - previous != work->second[work->axis]))
            return false;
        *(i == 0 ? &work->first[work->axis] : &work->second[work->axis]) = place - previous;
        previous = place;
    }
    return places != NULL;
}

static bool read_parameters(const struct ir_node *node, struct work *work)
{
    if (ir_is(node, "Slice"))
        return ir_slice_by_axis(node, work->first, work->second);
    if (ir_has_trait(node, IR_PADS))
        return ir_pads_by_axis(node, work->first, work->second);
    if (ir_is(node, "Tile"))
        return ir_constant_ints(node->inputs[1], work->first, IR_MAX_RANK) == work->shape.rank;
    return ir_has_trait(node, IR_REDUCES) && ir_axes_worked_on(node).count > 0;
}

static bool describe(const struct ir_node *node, struct work *work)
{
    bool takes_all = ir_has_trait(node, IR_BROADCASTS | IR_JOINS);
    int64_t axis;

    *work = (struct work){takes_all ? node->input_count : 1,
        ir_has_trait(node, IR_BROADCASTS) ? node->outputs[0]->shape : node->inputs[0]->shape,
        .axis = -1, .wants_axis_last = ir_has_trait(node, IR_ALONG_ROWS) || ir_is(node, "TopK")};
    if (ir_has_trait(node, IR_ELEMENTWISE))
        return node->output_count == 1;
    if (ir_has_trait(node, IR_JOINS | IR_ALONG_ROWS | IR_RANKS)
        || ir_is_among(node, "Split Gather"))
        work->axis = ir_get_axis(node);
    else if (ir_is(node, "CumSum") && ir_constant_ints(node->inputs[1], &axis, 1) == 1)
        work->axis = (int)(axis < 0 ? axis + work->shape.rank : axis);
    if (work->axis >= 0 && work->axis < work->shape.rank)
        return work->touches[work->axis] = true;
    if (!read_parameters(node, work))
        return false;

    struct ir_axes axes = ir_axes_worked_on(node);

    for (int i = 0; i < axes.count; i++)
        work->touches[axes.items[i]] = true;
    for (int i = 0; ir_is(node, "Tile") && i < work->shape.rank; i++)
        work->touches[i] = work->first[i] != 1;
    return true;
}

static bool takes(const struct ir_node *node)
{
    return describe(node, &(struct work){0});
}

static struct ir_shape operand_shape(const struct ir_node *node, const struct work *work, int index)
{
    struct ir_shape shape = node->inputs[index]->shape;

    while (shape.rank < work->shape.rank)
        ir_shape_insert(&shape, 0, 1);
    return shape;
}

static struct ir_stored operand(const struct ir_layout_pass *pass, const struct ir_node *node,
    const struct work *work, int index)
{
    struct ir_stored x = ir_stored_of(pass, node->inputs[index]);

    x.shape = operand_shape(node, work, index);
    return x;
}

/* With a 1 for each axis that is dropped, and one axis for all those of a Gather's indices. */
static struct ir_shape result_shape(const struct ir_node *node, const struct work *work, int output)
{
    struct ir_shape shape = work->shape;

    if (ir_is(node, "Gather")) {
        shape.dims[work->axis] = ir_shape_elements(&node->inputs[1]->shape);
        return shape;
    }
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = work->touches[axis] ? 1 : shape.dims[axis];
    return node->outputs[output]->shape.rank == shape.rank ? node->outputs[output]->shape : shape;
}

static struct ir_axis_order allowed(const struct work *work, struct ir_axis_order order)
{
    return work->wants_axis_last ? ir_order_with_last(order, work->axis) : order;
}

static bool reads(const struct ir_node *node, int index, const struct ir_strides *strides)
{
    struct work work;

    if (!describe(node, &work) || index >= work.operands)
        return ir_strides_are_plain(strides);

    struct ir_shape shape = operand_shape(node, &work, index);
    struct ir_axis_order order = allowed(&work, ir_strides_order(strides, &shape, &IR_SCALAR));

    return ir_has_trait(node, IR_ELEMENTWISE) || ir_strides_follow(strides, &shape, &order);
}

static bool passes_on(const struct ir_node *node, int index, int output, struct ir_strides *strides)
{
    struct work work;

    if (!describe(node, &work) || index >= work.operands)
        return false;

    struct ir_shape shape = operand_shape(node, &work, index),
                    result = result_shape(node, &work, output);
    struct ir_axis_order order = allowed(&work, ir_strides_order(strides, &shape, &IR_SCALAR));

    if (ir_has_trait(node, IR_ELEMENTWISE))
        return ir_shape_equal(&shape, &result);
    *strides = ir_strides_in_order(&result, &order);
    return true;
}

static int64_t cost_of(const struct ir_layout_pass *pass, const struct ir_node *node,
    const struct work *work, const struct ir_axis_order *order)
{
    int64_t cost = 0;

    for (int i = 0; i < work->operands; i++)
        cost += ir_settling_cost(pass, operand(pass, node, work, i), order);
    for (int i = 0; i < node->output_count; i++) {
        struct ir_shape shape = result_shape(node, work, i);
        struct ir_strides strides = ir_strides_in_order(&shape, order);

        cost += ir_cost_ahead(pass, node->outputs[i], &strides);
    }
    return cost;
}

/* Of the orders that the large operands have, the given one and channels last, the first best. */
static struct ir_axis_order best_order(
    const struct ir_layout_pass *pass, const struct ir_node *node, const struct work *work)
{
    struct ir_axis_order orders[MOST_ORDERS_TRIED], best = {0};
    int64_t least = INT64_MAX;
    int count = 0;

    for (int i = 0; i < work->operands && count < MOST_ORDERS_TRIED - 2; i++) {
        struct ir_stored x = operand(pass, node, work, i);

        if (!ir_is_constant(x.value) && (work->axis >= 0 || ir_shape_equal(&x.shape, &work->shape)))
            orders[count++] = ir_strides_order(&x.strides, &x.shape, &x.value->shape);
    }
    orders[count++] = ir_order_as_given(work->shape.rank);
    orders[count++] = ir_order_with_last(ir_order_as_given(work->shape.rank), 1);
    for (int i = 0; i < count; i++) {
        struct ir_axis_order order = allowed(work, orders[i]);
        int64_t cost = cost_of(pass, node, work, &order);

        if (cost < least) {
            least = cost;
            best = order;
        }
    }
    return best;
}

/* The axes that the new node works on. Several of the old may have become one. */
struct merging {
    struct ir_axis_order order;
    int rank, place[IR_MAX_RANK]; /* of each old axis */
};

static bool are_alike(const struct ir_node *node, const struct work *work, int one, int other)
{
    if (work->touches[one] || work->touches[other])
        return work->touches[one] && work->touches[other] && ir_has_trait(node, IR_REDUCES);
    for (int i = 0; ir_has_trait(node, IR_BROADCASTS) && i < work->operands; i++) {
        struct ir_shape shape = operand_shape(node, work, i);

        if ((shape.dims[one] == 1) != (shape.dims[other] == 1))
            return false;
    }
    return true;
}

/* Axes merge from the front, and only until there are few enough. */
static struct merging merge_axes(
    const struct ir_node *node, const struct work *work, struct ir_axis_order order)
{
    struct merging m = {order};
    int excess = order.rank - IR_LAYOUT_RANK, last_long = -1;

    for (int i = 0; i < order.rank; i++) {
        int axis = (int)order.axes[i];
        bool is_idle = work->shape.dims[axis] == 1 && !work->touches[axis];
        bool joins = i > 0 && excess > 0
            && (is_idle || last_long < 0 || are_alike(node, work, last_long, axis));

        excess -= joins;
        m.rank += !joins;
        m.place[axis] = m.rank - 1;
        last_long = !is_idle ? axis : joins ? last_long : -1;
    }
    return m;
}

static struct ir_shape merged_shape(const struct merging *m, const struct ir_shape *shape)
{
    struct ir_shape merged = {m->rank};

    for (int i = 0; i < m->rank; i++)
        merged.dims[i] = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        merged.dims[m->place[axis]] *= shape->dims[axis];
    return merged;
}

/* `numbers` by the new axes, with `neutral` for those that are not touched. */
static int64_t *renumbered(const struct work *work, const struct merging *m, const int64_t *numbers,
    int64_t neutral, int64_t *result)
{
    for (int i = 0; i < m->rank; i++)
        result[i] = neutral;
    for (int axis = 0; axis < work->shape.rank; axis++)
        if (work->touches[axis])
            result[m->place[axis]] = numbers[axis];
    return result;
}

static struct ir_value *lay_slice(struct ir_layout_pass *pass, const struct ir_node *node,
    const struct work *work, const struct merging *m, struct ir_value *x)
{
    struct ir_shape result = result_shape(node, work, 0), sizes = merged_shape(m, &result);
    int64_t starts[IR_MAX_RANK], ends[IR_MAX_RANK], steps[IR_MAX_RANK];
    struct ir_value *inputs[5] = {x};

    renumbered(work, m, work->first, 0, starts);
    renumbered(work, m, work->second, 1, steps);
    for (int i = 0; i < m->rank; i++) {
        steps[i] = sizes.dims[i] > 1 ? steps[i] : 1;
        ends[i] = starts[i] + (sizes.dims[i] - 1) * steps[i] + (steps[i] > 0 ? 1 : -1);
        ends[i] = ends[i] < 0 ? INT64_MIN : ends[i];
    }
    inputs[1] = ir_build_ints(&pass->b, m->rank, starts);
    inputs[2] = ir_build_ints(&pass->b, m->rank, ends);
    inputs[4] = ir_build_ints(&pass->b, m->rank, steps);
    return ir_lay_again(pass, node, (struct ir_node_spec){"Slice", IR_COUNT(inputs), inputs});
}

/* `inputs` has the operands, and room for three parameters. */
static struct ir_value *lay_on(struct ir_layout_pass *pass, const struct ir_node *node,
    struct work *work, const struct merging *m, struct ir_value **inputs)
{
    struct ir_builder *b = &pass->b;
    struct ir_attribute attributes[] = {
        IR_INT("axis", work->axis >= 0 ? m->place[work->axis] : 0), IR_INT("keepdims", 0)};
    struct ir_node_spec spec = {NULL, work->operands, inputs, .attributes = attributes};
    int64_t numbers[2 * IR_MAX_RANK];
    int count = 0;

    if (ir_is(node, "Slice") || (ir_is(node, "Gather") && gathers_evenly(node, work)))
        return lay_slice(pass, node, work, m, inputs[0]);
    if (ir_has_trait(node, IR_PADS)) {
        struct ir_value *filler = ir_input(node, 2);

        renumbered(work, m, work->first, 0, numbers);
        renumbered(work, m, work->second, 0, numbers + m->rank);
        inputs[1] = ir_build_ints(b, 2 * m->rank, numbers);
        inputs[2] =
            filler != NULL ? ir_settle(pass, ir_stored_of(pass, filler), filler->shape) : NULL;
        spec.input_count = 4;
    } else if (ir_is(node, "Tile")) {
        inputs[spec.input_count++] =
            ir_build_ints(b, m->rank, renumbered(work, m, work->first, 1, numbers));
    } else if (ir_is(node, "CumSum")) {
        inputs[spec.input_count++] = ir_build_scalar(b, IR_I64, m->place[work->axis]);
    } else if (ir_has_trait(node, IR_REDUCES)) {
        for (int i = 0; i < m->order.rank; i++) {
            int axis = (int)m->order.axes[i];

            if (work->touches[axis] && (count == 0 || numbers[count - 1] != m->place[axis]))
                numbers[count++] = m->place[axis];
        }
        inputs[spec.input_count++] = ir_build_ints(b, count, numbers);
    } else if (work->axis >= 0) {
        spec.attribute_count = ir_attribute_spec(node, "keepdims") != NULL ? 2 : 1;
    }
    return ir_lay_again(pass, node, spec);
}

/* With nothing to broadcast but scalars, any strides will do that the operands share. */
static bool lay_in_place(struct ir_layout_pass *pass, struct ir_node *node, const struct work *work,
    struct ir_value **inputs)
{
    struct ir_stored chief = {0};

    for (int i = 0; i < work->operands; i++) {
        struct ir_stored x = operand(pass, node, work, i);

        if (ir_is_constant(x.value) && ir_shape_elements(&x.shape) == 1)
            continue;
        chief = chief.value == NULL ? x : chief;
        if (!ir_shape_equal(&x.shape, &work->shape)
            || !ir_strides_equal(&x.strides, &chief.strides))
            return false;
    }
    if (chief.value == NULL || chief.value->shape.rank > IR_LAYOUT_RANK)
        return false;
    for (int i = 0; i < work->operands; i++) {
        struct ir_value *x = ir_stored_of(pass, node->inputs[i]).value;
        bool is_scalar = ir_is_constant(x) && ir_shape_elements(&x->shape) == 1;

        inputs[i] =
            ir_settle(pass, (struct ir_stored){x}, is_scalar ? IR_SCALAR : chief.value->shape);
    }
    ir_store_as(pass, node->outputs[0],
        ir_lay_again(pass, node, (struct ir_node_spec){NULL, work->operands, inputs}),
        chief.strides);
    return true;
}

static void lay(struct ir_layout_pass *pass, struct ir_node *node)
{
    struct work work;

    describe(node, &work);

    struct ir_value **inputs = IR_NEW(pass->arena, struct ir_value *, work.operands + 3);

    if (ir_has_trait(node, IR_ELEMENTWISE) && lay_in_place(pass, node, &work, inputs))
        return;

    struct merging m = merge_axes(node, &work, best_order(pass, node, &work));

    for (int i = 0; i < work.operands; i++) {
        struct ir_stored x = operand(pass, node, &work, i);
        struct ir_shape shape = merged_shape(&m, &x.shape);

        x = ir_stored_transpose(pass, x, &m.order);
        /* Broadcasting supplies leading ones, so they are not worth a Reshape. */
        while (x.value != NULL && ir_has_trait(node, IR_BROADCASTS)
            && shape.rank > x.value->shape.rank && shape.dims[0] == 1
            && ir_shape_elements(&shape) < ir_shape_elements(&work.shape))
            ir_shape_remove(&shape, 0);
        inputs[i] = ir_settle(pass, x, shape);
    }

    struct ir_value *first = lay_on(pass, node, &work, &m, inputs);

    for (int i = 0; first != NULL && i < node->output_count; i++) {
        struct ir_shape shape = result_shape(node, &work, i);

        ir_store_as(pass, node->outputs[i], first->producer->outputs[i],
            ir_strides_in_order(&shape, &m.order));
    }
}

const struct ir_layout_rule ir_axis_layout = {takes, reads, passes_on, lay};
