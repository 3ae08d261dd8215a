/* Operators that slide a window, by a table of what lies under each tap. */
#include "libcommon/decompose/rules.h"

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
    int64_t groups = ir_get_int(node, "group");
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

static struct ir_value *separate_bias(struct ir_attempt *a)
{
    struct ir_value *bias = ir_input(a->node, 2);

    return ir_is_variable(bias)
        ? with_bias(a->b, IR_AGAIN(a->b, a->node, a->x, a->node->inputs[1]), bias)
        : NULL;
}

static struct ir_value *convolve_gathered(struct ir_attempt *a)
{
    return with_bias(a->b, ir_build_gathered_convolution(a->b, a->node, a->x, a->node->inputs[1]),
        ir_input(a->node, 2));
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

static struct ir_value *pool_gathered(struct ir_attempt *a)
{
    const struct ir_shape *shape = &a->y->shape;
    struct ir_window w;
    struct ir_value *table = ir_window_of(a->node, &w) ? tap_table(a->b, &w) : NULL;

    if (table == NULL)
        return NULL;
    avoid_padding(table, volume(&w, w.input));

    struct ir_shape planes = IR_SHAPE(ir_shape_product(shape, 0, 2), table->shape.dims[1]);
    struct ir_value *taps = gathered_taps(a->b, a->x, table);

    a->results[0] =
        ir_build_reshape(a->b, IR_OP(a->b, "ReduceMax", taps, IR_BUILD_INTS(a->b, 1)), *shape);
    if (ir_output(a->node, 1) == NULL)
        return a->results[0];

    struct ir_value *places = IR_OP(a->b, "GatherElements", table,
        IR_BUILD(a->b, "ArgMax", IR_IN(taps), IR_WITH(IR_INT("axis", 1), IR_INT("keepdims", 0))));

    places = ir_build_cast(a->b, places, IR_I64);
    if (ir_get_flag(a->node, "storage_order"))
        places = in_column_order(a->b, &w, places);
    places = IR_OP(a->b, "Add", places,
        ir_build_scaled(a->b, ir_build_count(a->b, &planes, 0), (double)volume(&w, w.input)));
    a->results[1] = ir_build_reshape(a->b, places, *shape);
    return a->results[0];
}

/* Made at run time, so that they take no room among the weights. */
static struct ir_value *computed_zeros(struct ir_attempt *a, struct ir_shape shape)
{
    struct ir_value *zero = ir_number(a, 0);

    a->b->keep_constant_nodes = true;
    return IR_OP(a->b, "Expand", zero, ir_build_ints(a->b, shape.rank, shape.dims));
}

/* When another shape is asked for, only the indices' values tell which of the two they count in. */
static struct ir_value *unpool_by_scatter(struct ir_attempt *a)
{
    const struct ir_shape *shape = &a->y->shape;
    struct ir_value *x = a->x, *plain = IR_AGAIN(a->b, a->node, x, a->node->inputs[1]), *flat[2];

    if (plain == NULL || !ir_shape_equal(&plain->shape, shape))
        return ir_give_up(a, "its output_shape is not the shape that its window gives");
    for (int i = 0; i < 2; i++)
        flat[i] =
            ir_build_reshape(a->b, a->node->inputs[i], IR_SHAPE(ir_shape_elements(&x->shape)));
    x = computed_zeros(a, IR_SHAPE(ir_shape_elements(shape)));
    x = IR_OP(a->b, "ScatterElements", x, flat[1], flat[0]);
    return ir_build_reshape(a->b, x, *shape);
}

static int64_t listed(const struct ir_node *node, const char *name, int index, int64_t fallback)
{
    int count;
    const int64_t *list = ir_attr_ints(node, name, &count);

    return index < count ? list[index] : fallback;
}

/* Col2Im's window is that of a convolution over its image, whose taps it adds back. */
static bool window_of_columns(const struct ir_attempt *a, struct ir_window *w)
{
    *w = (struct ir_window){a->y->shape.rank - 2, a->y->shape.dims[1]};
    if (ir_constant_ints(a->node->inputs[2], w->kernel, IR_MAX_RANK) != w->axes)
        return false;
    for (int i = 0; i < w->axes; i++) {
        w->input[i] = a->y->shape.dims[2 + i];
        w->stride[i] = listed(a->node, "strides", i, 1);
        w->dilation[i] = listed(a->node, "dilations", i, 1);
        w->pad_begin[i] = listed(a->node, "pads", i, 0);
        w->pad_end[i] = listed(a->node, "pads", w->axes + i, 0);

        int64_t travel =
            w->input[i] + w->pad_begin[i] + w->pad_end[i] - (w->kernel[i] - 1) * w->dilation[i] - 1;

        w->output[i] = travel / w->stride[i] + 1;
    }
    return true;
}

static struct ir_value *columns_by_scatter(struct ir_attempt *a)
{
    struct ir_window w;

    if (!window_of_columns(a, &w))
        return NULL;

    int64_t planes = ir_shape_product(&a->y->shape, 0, 2), area = volume(&w, w.input);
    int64_t count = ir_shape_elements(&a->x->shape) / planes;
    struct ir_value *places = ir_build_reshape(a->b, tap_table(a->b, &w), IR_SHAPE(1, count));
    struct ir_value *sums = computed_zeros(a, IR_SHAPE(planes, area + 1));

    places = IR_OP(a->b, "Expand", places, IR_BUILD_INTS(a->b, planes, count));
    sums = IR_BUILD(a->b, "ScatterElements",
        IR_IN(sums, places, ir_build_reshape(a->b, a->x, IR_SHAPE(planes, count))),
        IR_WITH(IR_INT("axis", 1), IR_TEXT("reduction", "add")));
    return ir_build_reshape(a->b, ir_build_slice(a->b, sums, 1, 0, area), a->y->shape);
}

/* Each tap of a block has a filter that puts it in its place. */
static struct ir_value *columns_as_convolution(struct ir_attempt *a)
{
    struct ir_shape blocks = a->y->shape, filters = {blocks.rank, {a->x->shape.dims[1], 1}};
    struct ir_window w;

    if (!window_of_columns(a, &w))
        return NULL;
    blocks.dims[1] = filters.dims[0];
    for (int i = 0; i < w.axes; i++) {
        filters.dims[2 + i] = w.kernel[i];
        blocks.dims[2 + i] = w.input[i] = w.output[i];
        w.output[i] = a->y->shape.dims[2 + i];
    }

    struct ir_value *inputs[3] = {ir_build_reshape(a->b, a->x, blocks)};

    inputs[1] = ir_build_reshape(
        a->b, ir_build_identities(a->b, a->x->type, volume(&w, w.kernel), w.group), filters);
    return ir_build_window(a, "ConvTranspose", inputs, &w, true);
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

static struct ir_value *deform_by_sampling(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *weights = a->node->inputs[1];
    struct ir_shape images = x->shape, points = x->shape;
    int64_t split = ir_get_int(a->node, "offset_group");
    struct ir_window w;

    a->b->keep_constant_nodes = true;

    struct ir_value *plain = IR_BUILD(a->b, "Conv", IR_IN(x, weights), .attributes_of = a->node);

    if (plain == NULL || !ir_window_of(plain->producer, &w))
        return NULL;
    images.dims[0] *= split;
    images.dims[1] /= split;
    points.dims[0] = images.dims[0];
    for (int axis = 1; axis <= w.axes; axis++)
        points.dims[axis] = axis == 1 ? volume(&w, w.kernel) * volume(&w, w.output) : 1;
    points.dims[w.axes + 1] = w.axes;

    struct ir_value *grid =
        ir_build_reshape(a->b, deformed_grid(a->b, &w, a->node->inputs[2], images.dims[0]), points);
    struct ir_value *taps = IR_OP(a->b, "GridSample", ir_build_reshape(a->b, x, images), grid);

    if (ir_input(a->node, 4) != NULL) {
        taps =
            ir_build_reshape(a->b, taps, IR_SHAPE(images.dims[0], images.dims[1], points.dims[1]));
        taps = IR_OP(a->b, "Mul", taps,
            ir_build_reshape(
                a->b, a->node->inputs[4], IR_SHAPE(images.dims[0], 1, points.dims[1])));
    }
    return with_bias(a->b, weighted_taps(a->b, a->node, taps, weights), ir_input(a->node, 3));
}

const struct ir_decomposition ir_tap_forms[] = {
    {"separate-bias", "a bias that comes at run time becomes an Add", "Conv ConvTranspose",
        separate_bias, IR_GENERAL},
    {"unpool-by-scatter", "MaxUnpool becomes a ScatterElements", "MaxUnpool", unpool_by_scatter,
        IR_GENERAL},
    {"columns-by-scatter", "Col2Im becomes a ScatterElements that adds", "Col2Im",
        columns_by_scatter, IR_GENERAL | IR_NEEDS_FLOATS},
    {"columns-as-conv", "Col2Im becomes a ConvTranspose of zeros and ones", "Col2Im",
        columns_as_convolution, IR_GENERAL | IR_ON_REALS},
    {"deform-by-sampling", "DeformConv becomes a GridSample and a MatMul", "DeformConv",
        deform_by_sampling, IR_GENERAL | IR_NEEDS_FLOATS},
    {"conv-by-gather", "a convolution of any rank becomes a Gather and a MatMul", "Conv",
        convolve_gathered, IR_COSTLY},
    {"pool-by-gather", "a MaxPool and its indices become a Gather and reductions", "MaxPool",
        pool_gathered, IR_COSTLY},
    {0},
};
