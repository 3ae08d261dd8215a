/* Operators on images, which go into frames. */
#include "libcommon/layout/pass.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/ops/window.h"

bool ir_works_on_images(const struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);

    if (ir_has_trait(node, IR_RESIZES))
        return shape->rank == IR_LAYOUT_RANK && shape->dims[0] == node->outputs[0]->shape.dims[0]
            && shape->dims[1] == node->outputs[0]->shape.dims[1];
    return ir_has_trait(node, IR_CHANNELS_FIRST) && shape->rank > 2;
}

static bool takes(const struct ir_node *node)
{
    return ir_works_on_images(node) && node->output_count == 1
        && node->outputs[0]->shape.rank == node->inputs[0]->shape.rank;
}

static struct ir_axis_order channels_last(int rank)
{
    return ir_order_with_last(ir_order_as_given(rank), 1);
}

/* Its weights can be put in whatever order its input's channels have. */
static bool mixes_all_channels(const struct ir_node *node)
{
    return ir_is_convolution(node) && ir_product_form(node).groups == 1
        && ir_is_constant(node->inputs[1]);
}

/* Its pixels may then come in any order. */
static bool is_pointwise(const struct ir_node *node)
{
    struct ir_window window;

    if (!ir_is_convolution(node) || !ir_window_of(node, &window))
        return false;
    for (int i = 0; i < window.axes; i++)
        if (window.kernel[i] != 1 || window.stride[i] != 1 || window.pad_begin[i] != 0
            || window.pad_end[i] != 0)
            return false;
    return true;
}

/* Whether the node can read the pixels as they lie, and if so in what orders they do. */
static bool reads_pixels(
    const struct ir_node *node, struct ir_strides strides, struct ir_rows *pixels)
{
    const struct ir_shape *shape = &node->inputs[0]->shape;
    struct ir_axis_order order = channels_last(shape->rank);

    return ir_strides_transpose(&strides, shape, &order)
        && ir_strides_as_rows(
            &strides, IR_SHAPE(ir_shape_elements(shape) / shape->dims[1], shape->dims[1]), pixels)
        && (ir_strides_are_plain(&pixels->rows) || is_pointwise(node))
        && (ir_strides_are_plain(&pixels->columns) || mixes_all_channels(node));
}

static bool reads(const struct ir_node *node, int index, const struct ir_strides *strides)
{
    return index != 0 || reads_pixels(node, *strides, &(struct ir_rows){0});
}

struct ir_value *ir_frame(struct ir_layout_pass *pass, const char *side, struct ir_value *x,
    const struct ir_axis_order *order)
{
    struct ir_builder b = pass->b;

    b.step = side;
    b.keep_constant_nodes = true;
    return ir_build_transpose(&b, x, order->axes);
}

/* The input with its channels in the order in which DepthToSpace takes them by default. */
static struct ir_value *blocks_first(struct ir_layout_pass *pass, const struct ir_node *node)
{
    struct ir_stored x = ir_stored_of(pass, node->inputs[0]);
    const int64_t *dims = node->inputs[0]->shape.dims;
    int64_t channels = node->outputs[0]->shape.dims[1];

    x.shape = IR_SHAPE(dims[0], channels, dims[1] / channels, dims[2], dims[3]);
    x = ir_stored_transpose(pass, x, &(struct ir_axis_order){5, {0, 3, 4, 2, 1}});
    return ir_settle(pass, x, IR_SHAPE(dims[0], dims[2], dims[3], dims[1]));
}

/* `pixels` gets the orders in which the result has them. */
static struct ir_value *image_of(
    struct ir_layout_pass *pass, const struct ir_node *node, struct ir_rows *pixels)
{
    struct ir_stored x = ir_stored_of(pass, node->inputs[0]);
    struct ir_axis_order order = channels_last(x.shape.rank);
    struct ir_shape shape = ir_shape_in_order(&x.shape, &order);
    const struct ir_shape *own = &x.value->shape;
    bool regroups = ir_word_is(node, "mode", "CRD");

    if (regroups || !reads_pixels(node, x.strides, pixels)) {
        *pixels = (struct ir_rows){0};
        return regroups ? blocks_first(pass, node) : ir_settle_in_order(pass, x, &order);
    }
    if (is_pointwise(node) && own->rank == shape.rank && own->dims[0] == shape.dims[0]
        && own->dims[own->rank - 1] == x.shape.dims[1])
        return x.value;
    return ir_settle(pass, (struct ir_stored){x.value}, shape);
}

/* The Relu or Clip that runs as one with the node, though Reshapes may part them; else NULL. */
static struct ir_node *clamp_after(const struct ir_node *node)
{
    const struct ir_value *y = node->outputs[0];
    struct ir_node *clamp = ir_sole_reader(y);
    float low, high;

    while (ir_has_trait(clamp, IR_RESHAPES) && clamp->inputs[0] == y
        && ir_quant_equal(y->quant, clamp->outputs[0]->quant)) {
        y = clamp->outputs[0];
        clamp = ir_sole_reader(y);
    }

    return clamp != NULL && clamp->inputs[0] == y && ir_clamp_of(clamp, &low, &high) && low <= high
            && (y->quant == NULL || ir_quant_equal(y->quant, clamp->outputs[0]->quant))
        ? clamp
        : NULL;
}

static void lay(struct ir_layout_pass *pass, struct ir_node *node)
{
    struct ir_axis_order order = channels_last(node->inputs[0]->shape.rank),
                         back = ir_order_inverse(&order);
    struct ir_node *clamp = clamp_after(node);
    struct ir_rows pixels;
    struct ir_value *inputs[2] = {
        ir_frame(pass, IR_INTO_FRAME, image_of(pass, node, &pixels), &back)};
    struct ir_node_spec spec = {
        NULL, 1, inputs, ir_word_is(node, "mode", "CRD"), &IR_TEXT("mode", "DCR")};

    if (!ir_strides_are_plain(&pixels.columns)) {
        struct ir_strides channels = ir_strides_inverse(&pixels.columns);

        inputs[spec.input_count++] = ir_shuffle_axis(&pass->b, node->inputs[1], 1, &channels);
    }

    struct ir_value *y = ir_lay_again(pass, node, spec), *old = node->outputs[0];
    struct ir_shape shape = ir_shape_in_order(&old->shape, &order);
    struct ir_strides strides = ir_strides_of_rows(&pixels.rows, old->shape.dims[1]);

    if (clamp != NULL) {
        y = ir_lay_again(pass, clamp, (struct ir_node_spec){NULL, 1, &y});
        old = clamp->outputs[0];
    }

    struct ir_value *result = ir_frame(pass, IR_OUT_OF_FRAME, y, &order);

    if (result != NULL)
        ir_value_swap_names(y, result);
    ir_strides_transpose(&strides, &shape, &back);
    ir_store_as(pass, old, result, strides);
}

const struct ir_layout_rule ir_image_layout = {takes, reads, NULL, lay};

/* The convolution whose channels reach `x` each by itself, and go nowhere else. */
static struct ir_node *convolution_behind(const struct ir_value *x)
{
    for (; x->producer != NULL && ir_sole_reader(x) != NULL; x = x->producer->inputs[0]) {
        if (mixes_all_channels(x->producer) && !ir_is_variable(ir_input(x->producer, 2)))
            return x->producer;
        if (!ir_is_frame(x->producer) && !ir_has_trait(x->producer, IR_UNARY))
            break;
    }
    return NULL;
}

void ir_fold_shuffles(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph) {
        struct ir_node *convolution =
            ir_is_shuffle(node) ? convolution_behind(node->inputs[0]) : NULL;
        struct ir_builder b = ir_builder_at(node, IR_SHUFFLE_STEP, error);

        if (convolution == NULL)
            continue;
        for (int i = 1; i < convolution->input_count; i++)
            if (convolution->inputs[i] != NULL)
                ir_node_set_input(
                    convolution, i, IR_OP(&b, "Gather", convolution->inputs[i], node->inputs[1]));
        ir_replace_value(node->outputs[0], node->inputs[0]);
        ir_node_prune(node);
    }
}
