/* Steps that change how elements lie. */
#include <stdlib.h>

#include "libcommon/exec/planner.h"

enum { SHORT_RUN = 8 };

struct ir_loop ir_loop_over(const struct ir_view *const views[IR_LOOP_OPERANDS])
{
    struct ir_order order = ir_view_order(views[0]);
    struct ir_loop loop = {0};

    for (int at = 0; at < views[0]->shape.rank; at++) {
        struct ir_loop_axis axis = {views[0]->shape.dims[order.axes[at]]};

        for (int i = 0; i < IR_LOOP_OPERANDS; i++)
            if (views[i] != NULL)
                axis.strides[i] =
                    views[i]->strides[order.axes[at]] * (int64_t)ir_type_size(views[i]->type);
        ir_loop_nest(&loop, axis);
    }
    return loop;
}

void ir_add_copy(struct ir_planner *p, const struct ir_view *to, const struct ir_view *from)
{
    if (ir_view_elements(to) == 0)
        return;

    struct ir_copy copy = {ir_loop_over((const struct ir_view *[]){to, from, NULL}),
        .size = (int)ir_type_size(to->type)};
    const struct ir_loop_axis *axes = copy.outer.axes;

    copy.columns = ir_loop_remove(&copy.outer, copy.outer.rank - 1);

    bool gathers = copy.columns.strides[1] != copy.size && copy.columns.strides[1] != 0;
    int rows = copy.outer.rank - 1;

    /* A transposition also walks the axis along which the source is nearest to dense. */
    for (int at = 0; gathers && at < copy.outer.rank; at++)
        if (llabs(axes[at].strides[1]) < llabs(axes[rows].strides[1]))
            rows = at;
    copy.rows = ir_loop_remove(&copy.outer, rows);
    if (gathers && copy.columns.count < SHORT_RUN && copy.rows.count > copy.columns.count) {
        struct ir_loop_axis longer = copy.rows;

        copy.rows = copy.columns;
        copy.columns = longer;
    }
    ir_add_step(p,
        (struct ir_step){p->kernels->copy, .parameters = IR_KEEP(p, copy), .output = to,
            .inputs = {from},
            .pieces = ir_loop_count(&copy.outer) * IR_CEIL_DIV(copy.rows.count, IR_COPY_ROWS),
            .cycles = ir_view_elements(to) * (gathers ? 16 : copy.size) / 16});
}

struct ir_view *ir_in_order(struct ir_planner *p, struct ir_view *view, struct ir_order order)
{
    struct ir_view *last = view;

    if (view->buffer == NULL)
        return view;
    for (struct ir_view *copy = view; copy != NULL; last = copy, copy = copy->next_copy)
        if (ir_view_is_dense(copy, order))
            return copy;
    last->next_copy = ir_new_view(p, view->type, &view->shape, order);
    ir_add_copy(p, last->next_copy, view);
    return last->next_copy;
}

/* Whether the view's innermost axis becomes part of axis 1 of `shape`. */
static bool ends_in_channels(const struct ir_view *view, const struct ir_shape *shape)
{
    int innermost = ir_view_order(view).axes[view->shape.rank - 1];

    return shape->rank >= 3
        && ir_shape_product(&view->shape, 0, innermost) < ir_shape_product(shape, 0, 2);
}

/* A shuffle of channels, or of depth into space, stays channels-last. */
struct ir_view *ir_reshaped(
    struct ir_planner *p, struct ir_view *view, const struct ir_shape *shape)
{
    struct ir_view result = *view;

    if (ir_view_reshape(&result, shape))
        return ir_keep_view(p, result);

    struct ir_view *copy = ir_new_view(p, view->type, shape, ir_channels_last(shape->rank));

    result = *copy;
    if (!ends_in_channels(view, shape) || !ir_view_reshape(&result, &view->shape)) {
        ir_view_set_dense(copy, ir_row_major());
        result = *copy;
        ir_view_reshape(&result, &view->shape);
    }
    ir_add_copy(p, ir_keep_view(p, result), view);
    return copy;
}

struct ir_view *ir_add_map(struct ir_planner *p, ir_host_kernel *kernel, struct ir_map map,
    struct ir_view *input, enum ir_type type)
{
    struct ir_order order = ir_view_order(input);

    input = ir_in_order(p, input, order);

    struct ir_view *output = ir_new_view(p, type, &input->shape, order);

    map.count = ir_view_elements(input);
    ir_offer_in_place(input, output);
    ir_add_step(p,
        (struct ir_step){kernel, .parameters = IR_KEEP(p, map), .output = output, .inputs = {input},
            .pieces = IR_CEIL_DIV(map.count, IR_SPAN), .cycles = map.count / 2});
    return output;
}

static void fill_margin(struct ir_planner *p, struct ir_view margin, uint64_t element)
{
    struct ir_tensor scalar = {margin.type, IR_SCALAR, IR_KEEP(p, element)};

    ir_add_copy(p, ir_keep_view(p, margin),
        ir_keep_view(p, ir_view_broadcast(ir_borrowed_view(p, &scalar), &margin.shape)));
}

struct ir_view *ir_padded(struct ir_planner *p, struct ir_view *view,
    const struct ir_padding *padding, struct ir_order order)
{
    struct ir_shape shape = view->shape;

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] += padding->before[axis] + padding->after[axis];
    if (ir_shape_equal(&shape, &view->shape))
        return ir_in_order(p, view, order);

    struct ir_view *whole = ir_new_view(p, view->type, &shape, order), inside = *whole;

    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t first = padding->before[axis], count = view->shape.dims[axis];
        struct ir_view before = inside, after = inside;

        ir_view_narrow(&before, axis, 0, first, 1);
        ir_view_narrow(&after, axis, first + count, padding->after[axis], 1);
        ir_view_narrow(&inside, axis, first, count, 1);
        fill_margin(p, before, padding->element);
        fill_margin(p, after, padding->element);
    }
    ir_add_copy(p, ir_keep_view(p, inside), view);
    return whole;
}
