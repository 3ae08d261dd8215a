/* The same operator on tensors in another layout: lifted to rank 4, or with its axis elsewhere. */
#include "libcommon/decompose/rules.h"

static struct ir_value *operand_in(
    struct ir_attempt *a, struct ir_value *operand, const struct ir_layout *layout)
{
    struct ir_layout own;

    if (ir_is_constant(operand) && ir_shape_elements(&operand->shape) == 1)
        return ir_build_reshape(a->b, operand, IR_SCALAR);
    if (ir_layout_for_operand(layout, &operand->shape, &own))
        return ir_build_layout(a->b, operand, &own);
    if (!ir_is_constant(operand) || ir_shape_elements(&layout->from) > IR_MAX_NEW_WEIGHTS)
        return NULL;

    struct ir_value *shape = ir_build_ints(a->b, layout->from.rank, layout->from.dims);
    return ir_build_layout(a->b, IR_OP(a->b, "Expand", operand, shape), layout);
}

/* With `only_cancelling`, it gives up if an operand needs a view that is not there already. */
static struct ir_value *elementwise_in(
    struct ir_attempt *a, const struct ir_layout *layout, bool only_cancelling)
{
    int count = ir_has_trait(a->node, IR_UNARY) ? 1 : a->node->input_count;
    struct ir_value **inputs = IR_NEW(a->b->graph->arena, struct ir_value *, count);

    for (int i = 0; i < count; i++)
        if (a->node->inputs[i] == NULL
            || (inputs[i] = operand_in(a, a->node->inputs[i], layout)) == NULL)
            return NULL;
    if (only_cancelling && a->b->made.count > 0)
        return NULL;
    return ir_back_from(a, ir_rebuild(a, count, inputs, IR_UNCHANGED), a->y, layout);
}

/* Such a reader may be legal only as a part of a pattern, which a view would break. */
static bool starts_pattern(struct ir_attempt *a)
{
    const struct ir_node *reader = ir_sole_reader(a->y);

    return ir_is(reader, "Erf") && a->legalizer->looks_around != NULL
        && a->legalizer->looks_around(reader, a->legalizer->context);
}

/* Variant 1 is for a node that is illegal where it is. */
static struct ir_value *follow_layout(struct ir_attempt *a)
{
    if (!ir_is_elementwise(a->node) || starts_pattern(a))
        return NULL;
    for (int i = 0; i < a->node->input_count; i++) {
        struct ir_value *input = a->node->inputs[i];
        struct ir_layout behind;
        if (input == NULL || !ir_is_view(input->producer)
            || !ir_shape_equal(&input->shape, &a->y->shape)
            || !ir_views_are_unwanted(a->legalizer, input, true))
            continue;

        const struct ir_node *source = ir_layout_behind(input, &behind)->producer;
        if (source == NULL || source->place == IR_HOST || !ir_is_accepted(a->legalizer, source))
            continue;
        struct ir_layout layout = ir_layout_inverse(&behind);
        return elementwise_in(a, &layout, a->variant == 0);
    }
    return NULL;
}

const struct ir_decomposition ir_follow_layout_rule = {"follow-layout",
    "elementwise work moves ahead of Reshapes and Transposes, so that they cancel", NULL,
    follow_layout, IR_FITTING | IR_ON_CODES};

/* The one axis along which some operand varies; otherwise the channels. */
static int axis_of_operands(const struct ir_attempt *a)
{
    int rank = a->y->shape.rank;

    for (int i = 0; i < a->node->input_count; i++) {
        const struct ir_shape *shape = ir_input_shape(a->node, i);
        for (int axis = 0; axis < shape->rank && !ir_shape_equal(shape, &a->y->shape); axis++)
            if (shape->dims[axis] > 1 && shape->dims[axis] == ir_shape_elements(shape))
                return axis + rank - shape->rank;
    }
    return IR_MIN(1, rank - 1);
}

/* Variants: the data's order kept, or the operand's axis made the channels. */
static struct ir_value *lift_elementwise(struct ir_attempt *a)
{
    const struct ir_shape *shape = &a->y->shape;

    if (!ir_is_elementwise(a->node))
        return NULL;

    bool has_batch = shape->rank > 1 && (shape->dims[0] == ir_batch_of(a) || shape->dims[0] == 1);
    int axis = a->variant == 0 ? has_batch : axis_of_operands(a);
    struct ir_layout layout = ir_layout_axis_at(shape, axis, 1, ir_batch_of(a));

    return elementwise_in(a, &layout, false);
}

static struct ir_shape lifted(struct ir_shape shape)
{
    return IR_SHAPE(shape.dims[0], shape.dims[1],
        ir_shape_product(&shape, 2, IR_MAX(2, shape.rank - 1)),
        shape.rank > 2 ? shape.dims[shape.rank - 1] : 1);
}

static struct ir_value *build_lifted(struct ir_attempt *a, struct ir_value *x)
{
    struct ir_layout layout = ir_layout_reshape(x->shape, lifted(x->shape));

    return ir_build_layout(a->b, x, &layout);
}

static struct ir_value *lift_window(struct ir_attempt *a)
{
    struct ir_window old, w = ir_unit_window();
    bool counts_pads;

    if (!ir_plain_window(a->node, &old, &counts_pads) || old.axes != 1)
        return NULL;
    w.group = old.group;
    w.input[0] = w.output[0] = 1;
    w.input[1] = old.input[0];
    w.output[1] = old.output[0];
    w.kernel[1] = old.kernel[0];
    w.dilation[1] = old.dilation[0];
    w.stride[1] = old.stride[0];
    w.pad_begin[1] = old.pad_begin[0];
    w.pad_end[1] = old.pad_end[0];
    /* One row can take any stride or dilation, and some targets want both axes alike. */
    if (a->variant == 1 && !ir_is_transposed_convolution(a->node)) {
        w.stride[0] = w.stride[1];
        w.dilation[0] = w.dilation[1];
    }

    struct ir_value *weights = ir_input(a->node, 1);
    struct ir_value *inputs[] = {build_lifted(a, a->x),
        weights != NULL ? build_lifted(a, weights) : NULL, ir_input(a->node, 2)};
    struct ir_layout result = ir_layout_reshape(a->y->shape, lifted(a->y->shape));
    return ir_back_from(
        a, ir_build_window(a, a->node->op_type, inputs, &w, counts_pads), a->y, &result);
}

static struct ir_value *lift_per_channel(struct ir_attempt *a)
{
    if (a->x->shape.rank < 2 || a->x->shape.rank == IR_IMAGE_RANK)
        return NULL;

    struct ir_value *x = build_lifted(a, a->x);
    struct ir_layout result = ir_layout_reshape(a->y->shape, lifted(a->y->shape));
    return ir_back_from(a, ir_rebuild(a, 1, &x, IR_UNCHANGED), a->y, &result);
}

/* The node with its one axis at `position` of `inputs`. Reductions keep their dimensions. */
static struct ir_value *rebuild_on_axis(
    struct ir_attempt *a, struct ir_value **inputs, int count, int axis, int position)
{
    const struct ir_node *node = a->node;
    int64_t starts[IR_MAX_RANK], steps[IR_MAX_RANK];

    if (ir_is(node, "Slice"))
        return ir_slice_by_axis(node, starts, steps) ? ir_build_strided(
                   a->b, inputs[0], position, starts[axis], steps[axis], a->y->shape.dims[axis])
                                                     : NULL;
    if (ir_has_trait(node, IR_REDUCES))
        return ir_rebuild(a, 2, (struct ir_value *[]){inputs[0], IR_BUILD_INTS(a->b, position)},
            IR_INT("keepdims", 1));
    if (ir_has_trait(node, IR_RANKS))
        return IR_BUILD(a->b, node->op_type, IR_IN(inputs[0]), .attributes_of = node,
            IR_WITH(IR_INT("axis", position), IR_INT("keepdims", 1)));
    return ir_rebuild(a, count, inputs, IR_INT("axis", position));
}

static bool normalizes_rows(const struct ir_node *node, int axis)
{
    return axis == ir_input_shape(node, 0)->rank - 1 && ir_input_shape(node, 1)->rank <= 1
        && ir_input_shape(node, 2)->rank <= 1;
}

/* Variants: three positions that need no Transpose, then the same three with one. */
static struct ir_value *move_axis(struct ir_attempt *a)
{
    static const int positions[] = {1, 3, 2};
    const struct ir_node *node = a->node;
    struct ir_axes axes = ir_axes_worked_on(node);
    int position = positions[a->variant % 3], axis = (int)axes.items[0];
    int count = ir_has_trait(node, IR_JOINS) ? node->input_count : 1;

    if (axes.count != 1 || (ir_is(node, "Gather") && ir_input_shape(node, 1)->rank != 1)
        || (ir_is(node, "LayerNormalization") && (position != 3 || !normalizes_rows(node, axis))))
        return NULL;

    struct ir_value **inputs = IR_NEW(a->b->graph->arena, struct ir_value *, count);
    for (int i = 0; i < count; i++) {
        struct ir_layout layout =
            ir_layout_axis_at(&node->inputs[i]->shape, axis, position, ir_batch_of(a));
        if (i == 0 && ir_layout_transposes(a->x, &layout) != (a->variant >= 3))
            return NULL;
        inputs[i] = ir_build_layout(a->b, node->inputs[i], &layout);
    }

    struct ir_value *first = rebuild_on_axis(a, inputs, count, axis, position);
    for (int i = 0; first != NULL && first->producer != NULL && i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        struct ir_shape kept = a->x->shape;
        kept.dims[axis] = first->producer->outputs[i]->shape.dims[position];
        struct ir_layout layout = ir_layout_axis_at(&kept, axis, position, ir_batch_of(a));
        layout.from = node->outputs[i]->shape;
        a->results[i] = ir_back_from(a, first->producer->outputs[i], node->outputs[i], &layout);
    }
    return a->results[0];
}

/* For each axis of the result, the old one that it takes, or -1. */
static const struct {
    int rank, axes[IR_IMAGE_RANK];
} arrangements[] = {
    {2, {0, -1, -1, 1}},
    {3, {0, 1, -1, 2}},
    {3, {0, -1, 1, 2}},
    {3, {0, 2, -1, 1}},
    {4, {0, 3, 1, 2}},
    {4, {0, 2, 1, 3}},
};

static struct ir_value *rebuild_pad(struct ir_attempt *a, struct ir_value *x, const int *axes)
{
    int64_t begins[IR_MAX_RANK], ends[IR_MAX_RANK], pads[2 * IR_IMAGE_RANK];

    if (!ir_pads_by_axis(a->node, begins, ends))
        return NULL;
    for (int i = 0; i < IR_IMAGE_RANK; i++) {
        pads[i] = axes[i] < 0 ? 0 : begins[axes[i]];
        pads[IR_IMAGE_RANK + i] = axes[i] < 0 ? 0 : ends[axes[i]];
    }
    struct ir_value *inputs[] = {
        x, ir_build_ints(a->b, IR_COUNT(pads), pads), ir_input(a->node, 2), NULL};
    return ir_rebuild(a, IR_COUNT(inputs), inputs, IR_UNCHANGED);
}

static struct ir_value *rearrange_planes(struct ir_attempt *a)
{
    const int *axes = arrangements[a->variant].axes;
    int slots[IR_MAX_RANK];

    if (a->x->shape.rank != arrangements[a->variant].rank)
        return NULL;
    for (int i = 0; i < IR_IMAGE_RANK; i++)
        if (axes[i] >= 0)
            slots[axes[i]] = i;

    struct ir_layout from = ir_layout_by_slots(&a->x->shape, slots, NULL, IR_IMAGE_RANK);
    struct ir_layout to = ir_layout_by_slots(&a->y->shape, slots, NULL, IR_IMAGE_RANK);
    struct ir_value *x = ir_build_layout(a->b, a->x, &from);
    return ir_back_from(a,
        (ir_has_trait(a->node, IR_PADS) ? rebuild_pad : ir_rebuild_resize)(a, x, axes), a->y, &to);
}

const struct ir_decomposition ir_axis_forms[] = {
    {"lift-window", "a 1-D convolution or pool becomes a 2-D one of a single row",
        "Conv ConvTranspose AveragePool MaxPool", lift_window, IR_FITTING | IR_ON_CODES, 2},
    {"lift-per-channel", "a normalization or global pool works on a tensor of rank 4",
        "BatchNormalization InstanceNormalization GlobalAveragePool GlobalMaxPool",
        lift_per_channel, IR_FITTING | IR_ON_CODES},
    {"lift-elementwise", "elementwise work is done at rank 4, with any vector along the channels",
        NULL, lift_elementwise, IR_FITTING | IR_ON_CODES, 2},
    {"move-axis", "work along one axis is done at rank 4, on an axis that the target takes",
        "Softmax LogSoftmax Concat Split Slice Gather ArgMax ArgMin LayerNormalization ReduceMax "
        "ReduceMin ReduceMean ReduceSum",
        move_axis, IR_FITTING | IR_ON_CODES, 6},
    {"move-to-planes", "the padded or resized axes become the height and width", "Pad Resize",
        rearrange_planes, IR_FITTING | IR_ON_CODES, IR_COUNT(arrangements)},
    {0},
};
