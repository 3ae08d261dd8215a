/* Expansions of operators that slide a window, by a table of what lies under each tap. */
#include "libcommon/ops/window.h"
#include "libcommon/program/expansion.h"

static int64_t volume(const struct ir_window *w, const int64_t *sizes)
{
    struct ir_shape shape = {w->axes};

    for (int axis = 0; axis < w->axes; axis++)
        shape.dims[axis] = sizes[axis];
    return ir_shape_elements(&shape);
}

/* The input coordinates under one tap at one output position. They may lie in the padding. */
static void tap_coordinates(const struct ir_window *w, int64_t tap, int64_t position, double *at)
{
    for (int axis = w->axes - 1; axis >= 0; axis--) {
        at[axis] = (double)(position % w->output[axis]) * (double)w->stride[axis]
            + (double)(tap % w->kernel[axis]) * (double)w->dilation[axis]
            - (double)w->pad_begin[axis];
        position /= w->output[axis];
        tap /= w->kernel[axis];
    }
}

/* Taps by positions: a place in the flat input, or in the padding the place just past it. */
static struct ir_value *tap_table(struct ir_builder *b, const struct ir_window *w)
{
    int64_t positions = volume(w, w->output), outside = volume(w, w->input);
    struct ir_value *table = ir_build_table(b, IR_I32, IR_SHAPE(volume(w, w->kernel), positions));

    for (int64_t i = 0; table != NULL && i < ir_tensor_elements(&table->tensor); i++) {
        double at[IR_MAX_RANK];
        int64_t place = 0;

        tap_coordinates(w, i / positions, i % positions, at);
        for (int axis = 0; axis < w->axes && place >= 0; axis++)
            place = at[axis] >= 0 && at[axis] < (double)w->input[axis]
                ? place * w->input[axis] + (int64_t)at[axis]
                : -1;
        ((int32_t *)table->data)[i] = (int32_t)(place < 0 ? outside : place);
    }
    return table;
}

/* Planes by taps by positions, with zeros in the padding. */
static struct ir_value *gathered_taps(
    struct ir_builder *b, struct ir_value *x, struct ir_value *table)
{
    if (x == NULL)
        return NULL;
    x = ir_build_reshape(b, x,
        IR_SHAPE(ir_shape_product(&x->shape, 0, 2), ir_shape_product(&x->shape, 2, x->shape.rank)));
    x = IR_OP(b, "Pad", x, IR_BUILD_INTS(b, 0, 0, 0, 1));
    return IR_BUILD(b, "Gather", IR_IN(x, table), IR_WITH(IR_INT("axis", 1)));
}

/* `taps` holds each image's channels by taps by positions. */
static struct ir_value *weighted_taps(struct ir_builder *b, const struct ir_node *node,
    struct ir_value *taps, struct ir_value *weights)
{
    const struct ir_shape *shape = &node->outputs[0]->shape, *filters = ir_input_shape(node, 1);
    int64_t groups = ir_attr_int(node, "group", 1);
    int64_t depth = ir_shape_product(filters, 1, filters->rank);

    taps = ir_build_reshape(
        b, taps, IR_SHAPE(shape->dims[0], groups, depth, ir_shape_product(shape, 2, shape->rank)));
    weights = ir_build_reshape(b, weights, IR_SHAPE(groups, shape->dims[1] / groups, depth));
    return ir_build_reshape(b, IR_OP(b, "MatMul", weights, taps), *shape);
}

struct ir_value *ir_build_gathered_convolution(
    struct ir_builder *b, const struct ir_node *node, struct ir_value *x, struct ir_value *weights)
{
    struct ir_window window;

    if (!ir_window_of(node, &window))
        return NULL;
    return weighted_taps(b, node, gathered_taps(b, x, tap_table(b, &window)), weights);
}

static struct ir_value *with_bias(struct ir_builder *b, struct ir_value *y, struct ir_value *bias)
{
    if (y == NULL || bias == NULL)
        return y;
    return IR_OP(b, "Add", y, ir_build_along(b, bias, y->shape.rank, 1));
}

/* For a bias that comes at run time, and for more axes than the kernels have. */
bool ir_expand_convolution(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0], *weights = node->inputs[1], *bias = ir_input(node, 2);

    if (bias != NULL)
        results[0] = with_bias(b, IR_AGAIN(b, node, x, weights), bias);
    else if (ir_is(node, "Conv"))
        results[0] = ir_build_gathered_convolution(b, node, x, weights);
    return results[0] != NULL;
}

/* A tap in the padding reads the window's first element instead, which changes no maximum. */
static void avoid_padding(struct ir_value *table, int64_t outside)
{
    int32_t *places = table->data;
    int64_t taps = table->shape.dims[0], positions = table->shape.dims[1];

    for (int64_t position = 0; position < positions; position++) {
        int32_t first = 0;

        for (int64_t tap = taps - 1; tap >= 0; tap--)
            if (places[tap * positions + position] != outside)
                first = places[tap * positions + position];
        for (int64_t tap = 0; tap < taps; tap++)
            if (places[tap * positions + position] == outside)
                places[tap * positions + position] = first;
    }
}

static struct ir_value *in_column_order(
    struct ir_builder *b, const struct ir_window *w, struct ir_value *places)
{
    struct ir_value *turned = ir_build_scalar(b, IR_I64, 0);

    for (int axis = w->axes - 1; axis >= 0; axis--) {
        double size = (double)w->input[axis];

        turned = ir_build_scaled(b, turned, size);
        turned = IR_OP(b, "Add", turned, ir_build_with(b, "Mod", places, size));
        places = ir_build_with(b, "Div", places, size);
    }
    return turned;
}

bool ir_expand_pool_indices(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    const struct ir_shape *shape = &node->outputs[0]->shape;
    struct ir_window w;
    struct ir_value *table = ir_window_of(node, &w) ? tap_table(b, &w) : NULL;

    if (table == NULL)
        return false;
    avoid_padding(table, volume(&w, w.input));

    struct ir_shape planes = IR_SHAPE(ir_shape_product(shape, 0, 2), table->shape.dims[1]);
    struct ir_value *taps = gathered_taps(b, node->inputs[0], table);

    results[0] = ir_build_reshape(b, IR_OP(b, "ReduceMax", taps, IR_BUILD_INTS(b, 1)), *shape);
    if (ir_output(node, 1) == NULL)
        return results[0] != NULL;

    struct ir_value *places = IR_OP(b, "GatherElements", table,
        IR_BUILD(b, "ArgMax", IR_IN(taps), IR_WITH(IR_INT("axis", 1), IR_INT("keepdims", 0))));

    places = ir_build_cast(b, places, IR_I64);
    if (ir_attr_int(node, "storage_order", 0) != 0)
        places = in_column_order(b, &w, places);
    places = IR_OP(b, "Add", places,
        ir_build_scaled(b, ir_build_count(b, &planes, 0), (double)volume(&w, w.input)));
    results[1] = ir_build_reshape(b, places, *shape);
    return results[1] != NULL;
}

bool ir_expand_power_pool(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    double power = (double)ir_attr_int(node, "p", 2);

    if (power == 1)
        return false;

    struct ir_value *x = ir_build_cast(b, node->inputs[0], IR_F32);

    x = IR_AGAIN(b, node, ir_build_with(b, "Pow", IR_OP(b, "Abs", x), power));
    if (x == NULL || x->producer == NULL)
        return false;
    ir_attr_set(x->producer, IR_INT("p", 1));
    return ir_expands_to(
        results, ir_build_cast(b, ir_build_with(b, "Pow", x, 1 / power), node->outputs[0]->type));
}

static struct ir_value *computed_zeros(
    struct ir_builder *b, enum ir_type type, struct ir_shape shape)
{
    b->keep_constant_nodes = true;
    return IR_OP(
        b, "Expand", ir_build_scalar(b, type, 0), ir_build_ints(b, shape.rank, shape.dims));
}

/* When another shape is asked for, only the indices' values tell which of the two they count in. */
bool ir_expand_unpool(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    const struct ir_shape *shape = &node->outputs[0]->shape;
    struct ir_value *x = node->inputs[0], *plain = IR_AGAIN(b, node, x, node->inputs[1]), *flat[2];

    if (plain == NULL || !ir_shape_equal(&plain->shape, shape))
        return ir_fail(
            b->error, node, NULL, "its output_shape is not the shape that its window gives");
    for (int i = 0; i < 2; i++)
        flat[i] = ir_build_reshape(b, node->inputs[i], IR_SHAPE(ir_shape_elements(&x->shape)));
    x = IR_OP(b, "ScatterElements", computed_zeros(b, x->type, IR_SHAPE(ir_shape_elements(shape))),
        flat[1], flat[0]);
    return ir_expands_to(results, ir_build_reshape(b, x, *shape));
}

/* Col2Im's window is that of a convolution over its image, whose taps it adds back. */
bool ir_expand_columns(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    const struct ir_shape *shape = &node->outputs[0]->shape;
    struct ir_value *x = node->inputs[0], *stand_ins[2];
    struct ir_shape block = {shape->rank, {1, shape->dims[1]}};
    struct ir_window w;

    if (ir_constant_ints(node->inputs[2], block.dims + 2, IR_MAX_RANK - 2) != shape->rank - 2)
        return false;
    stand_ins[0] = computed_zeros(b, IR_F32, *shape);
    stand_ins[1] = computed_zeros(b, IR_F32, block);

    struct ir_value *convolved =
        IR_BUILD(b, "Conv", IR_IN(stand_ins[0], stand_ins[1]), .attributes_of = node);

    if (convolved == NULL || !ir_window_of(convolved->producer, &w))
        return false;

    int64_t planes = ir_shape_product(shape, 0, 2), area = volume(&w, w.input);
    int64_t count = ir_shape_elements(&x->shape) / planes;
    struct ir_value *places = ir_build_reshape(b, tap_table(b, &w), IR_SHAPE(1, count));

    places = IR_OP(b, "Expand", places, IR_BUILD_INTS(b, planes, count));
    x = ir_build_reshape(b, x, IR_SHAPE(planes, count));
    x = IR_BUILD(b, "ScatterElements",
        IR_IN(computed_zeros(b, node->inputs[0]->type, IR_SHAPE(planes, area + 1)), places, x),
        IR_WITH(IR_INT("axis", 1), IR_TEXT("reduction", "add")));
    return ir_expands_to(results, ir_build_reshape(b, ir_build_slice(b, x, 1, 0, area), *shape));
}

/* GridSample's grid for DeformConv: groups of offsets by taps by positions by coordinates. */
static struct ir_value *deformed_grid(
    struct ir_builder *b, const struct ir_window *w, struct ir_value *offsets, int64_t groups)
{
    int64_t taps = volume(w, w->kernel), positions = volume(w, w->output);
    struct ir_value *plain = ir_build_table(b, IR_F32, IR_SHAPE(taps, positions, w->axes));
    struct ir_value *steps = ir_build_table(b, IR_F32, IR_SHAPE(w->axes));
    int64_t backwards[IR_MAX_RANK];

    if (plain == NULL || steps == NULL)
        return NULL;
    for (int i = 0; i < w->axes; i++) {
        backwards[i] = w->axes - 1 - i;
        ((float *)steps->data)[i] = 2 / (float)w->input[backwards[i]];
    }
    for (int64_t i = 0; i < taps * positions; i++) {
        double at[IR_MAX_RANK];

        tap_coordinates(w, i / positions, i % positions, at);
        for (int k = 0; k < w->axes; k++)
            ((float *)plain->data)[i * w->axes + k] = (float)(at[backwards[k]] + 0.5);
    }
    offsets = ir_build_reshape(b, offsets, IR_SHAPE(groups, taps, w->axes, positions));
    offsets = ir_build_transpose(b, ir_build_cast(b, offsets, IR_F32), (int64_t[]){0, 1, 3, 2});
    offsets = IR_BUILD(b, "Gather", IR_IN(offsets, ir_build_ints(b, w->axes, backwards)),
        IR_WITH(IR_INT("axis", 3)));
    return ir_build_with(b, "Sub", IR_OP(b, "Mul", IR_OP(b, "Add", offsets, plain), steps), 1);
}

bool ir_expand_deformed_convolution(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0], *weights = node->inputs[1];
    struct ir_shape images = x->shape, points = x->shape;
    int64_t split = ir_attr_int(node, "offset_group", 1);
    struct ir_window w;

    b->keep_constant_nodes = true;

    struct ir_value *plain = IR_BUILD(b, "Conv", IR_IN(x, weights), .attributes_of = node);

    if (plain == NULL || !ir_window_of(plain->producer, &w))
        return false;
    images.dims[0] *= split;
    images.dims[1] /= split;
    points.dims[0] = images.dims[0];
    for (int axis = 1; axis <= w.axes; axis++)
        points.dims[axis] = axis == 1 ? volume(&w, w.kernel) * volume(&w, w.output) : 1;
    points.dims[w.axes + 1] = w.axes;

    struct ir_value *grid =
        ir_build_reshape(b, deformed_grid(b, &w, node->inputs[2], images.dims[0]), points);
    struct ir_value *taps = IR_OP(b, "GridSample", ir_build_reshape(b, x, images), grid);

    if (ir_input(node, 4) != NULL) {
        taps = ir_build_reshape(b, taps, IR_SHAPE(images.dims[0], images.dims[1], points.dims[1]));
        taps = IR_OP(b, "Mul", taps,
            ir_build_reshape(b, node->inputs[4], IR_SHAPE(images.dims[0], 1, points.dims[1])));
    }
    return ir_expands_to(
        results, with_bias(b, weighted_taps(b, node, taps, weights), ir_input(node, 3)));
}
