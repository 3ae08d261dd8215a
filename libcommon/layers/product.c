#include "libcommon/layers/product.h"

#include "libcommon/ops/op.h"
#include "libcommon/ops/parameters.h"

static void describe_convolution(struct ir_weighted *p, const struct ir_shape *weights)
{
    p->groups = ir_product_form(p->node).groups;
    p->taps = ir_shape_product(weights, 2, weights->rank);
    p->input_axis = p->output_axis = 1;
    if (ir_is_convolution(p->node)) {
        p->outputs = weights->dims[0] / p->groups;
        p->inputs = weights->dims[1];
        p->input_stride = p->taps;
        p->output_stride = p->inputs * p->taps;
        p->weight_axis = 0;
    } else {
        p->inputs = weights->dims[0] / p->groups;
        p->outputs = weights->dims[1];
        p->output_stride = p->taps;
        p->input_stride = p->outputs * p->taps;
        p->weight_axis = p->inputs == 1 && p->outputs == 1 ? 0 : 1;
    }
    p->group_stride = p->inputs * p->outputs * p->taps;
}

static void describe_matrix(struct ir_weighted *p, const struct ir_shape *weights)
{
    bool transposed = ir_product_form(p->node).transposes[1];

    p->groups = p->taps = 1;
    p->weight_axis = transposed ? 0 : 1;
    p->outputs = weights->dims[p->weight_axis];
    p->inputs = weights->dims[1 - p->weight_axis];
    p->output_stride = transposed ? p->inputs : 1;
    p->input_stride = transposed ? 1 : p->outputs;
    p->output_axis = ir_input_shape(p->node, 0)->rank - 1;
    p->input_axis = ir_product_form(p->node).transposes[0] ? 0 : p->output_axis;
}

static void try_bias(struct ir_weighted *p, struct ir_node *reader, int index)
{
    const struct ir_tensor *bias = ir_input_constant(reader, index);
    int64_t channels = ir_product_channels(p);

    if (bias != NULL && bias->type == IR_F32 && bias->shape.rank >= 1
        && bias->shape.rank <= p->output_axis + 1 && ir_tensor_elements(bias) == channels
        && bias->shape.dims[bias->shape.rank - 1] == channels) {
        p->bias_reader = reader;
        p->bias_index = index;
    }
}

bool ir_describe_product(struct ir_node *node, struct ir_weighted *product)
{
    const struct ir_tensor *weights = ir_input_constant(node, 1);
    const struct ir_value *input = ir_input(node, 0), *output = ir_output(node, 0);

    if (!ir_has_trait(node, IR_PRODUCT) || weights == NULL || weights->type != IR_F32
        || input == NULL || output == NULL || ir_is_constant(input)
        || !ir_shape_is_static(&input->shape) || !ir_shape_is_static(&output->shape)
        || ir_tensor_elements(weights) == 0 || ir_product_form(node).groups < 1)
        return false;

    bool is_matrix = ir_has_trait(node, IR_MULTIPLIES_MATRICES);
    *product = (struct ir_weighted){.node = node};
    if (!is_matrix)
        describe_convolution(product, &weights->shape);
    else if (weights->shape.rank == 2)
        describe_matrix(product, &weights->shape);
    else
        return false;

    struct ir_node *reader = ir_sole_reader(output);
    if (ir_input(node, 2) != NULL)
        try_bias(product, node, 2);
    else if (is_matrix && ir_is(reader, "Add") && reader->segment == node->segment)
        try_bias(product, reader, ir_input(reader, 0) == output ? 1 : 0);
    return true;
}

struct ir_value *ir_product_bias(const struct ir_weighted *product)
{
    return ir_input(product->bias_reader, product->bias_index);
}

struct ir_value *ir_product_result(const struct ir_weighted *product)
{
    return ir_output(product->bias_reader != NULL ? product->bias_reader : product->node, 0);
}

int64_t ir_product_channels(const struct ir_weighted *product)
{
    return product->groups * product->outputs;
}

int64_t ir_product_positions(const struct ir_weighted *product)
{
    return ir_tensor_elements(&ir_output(product->node, 0)->tensor) / ir_product_channels(product);
}

/* The input coordinate that a tap joins to an output coordinate, or -1. */
static int64_t source_along(
    const struct ir_window *window, bool transposed, int axis, int64_t output, int64_t tap)
{
    int64_t reach = tap * window->dilation[axis] - window->pad_begin[axis];
    int64_t source = output * window->stride[axis] + reach;

    if (transposed) {
        if ((output - reach) % window->stride[axis] != 0)
            return -1;
        source = (output - reach) / window->stride[axis];
    }
    return source >= 0 && source < window->input[axis] ? source : -1;
}

int64_t ir_product_patch(const struct ir_weighted *product, const struct ir_window *window,
    int64_t position, int64_t *offsets)
{
    const struct ir_shape *input = ir_input_shape(product->node, 0);
    int64_t plane = ir_shape_product(input, product->input_axis + 1, input->rank);

    if (window == NULL) {
        offsets[0] = position / plane * plane * product->inputs + position % plane;
        return plane;
    }
    bool transposed = ir_is_transposed_convolution(product->node);
    for (int64_t tap = 0; tap < product->taps; tap++) {
        int64_t outputs_left = position, taps_left = tap, offset = 0, stride = 1;

        for (int axis = window->axes - 1; axis >= 0 && offset >= 0; axis--) {
            int64_t source = source_along(window, transposed, axis,
                outputs_left % window->output[axis], taps_left % window->kernel[axis]);

            offset = source < 0 ? -1 : offset + source * stride;
            stride *= window->input[axis];
            outputs_left /= window->output[axis];
            taps_left /= window->kernel[axis];
        }
        offsets[tap] = offset < 0 ? -1 : offset + outputs_left * input->dims[1] * plane;
    }
    return plane;
}

struct ir_value *ir_private_constant(struct ir_node *node, int index)
{
    struct ir_value *constant = ir_input(node, index);

    if (constant->use_count > 1 || constant->is_output) {
        constant = ir_constant_new(node->graph, constant->name, &constant->tensor);
        ir_node_set_input(node, index, constant);
    }
    return constant;
}

float *ir_editable_constant(struct ir_node *node, int index)
{
    struct ir_value *constant = ir_private_constant(node, index);

    constant->data =
        ir_arena_copy(node->graph->arena, constant->data, ir_tensor_bytes(&constant->tensor));
    return constant->data;
}

void ir_scale_weights(const struct ir_weighted *p, const float *inputs, const float *outputs)
{
    float *weights = ir_editable_constant(p->node, 1);

    for (int64_t c = 0; c < ir_product_channels(p); c++) {
        int64_t group = c / p->outputs, at = ir_product_index(p, group, c % p->outputs, 0);

        for (int64_t i = 0; i < p->inputs; i++, at += p->input_stride) {
            float factor =
                (inputs ? inputs[group * p->inputs + i] : 1) / (outputs ? outputs[c] : 1);

            for (int64_t tap = 0; tap < p->taps; tap++)
                weights[at + tap] *= factor;
        }
    }
}

struct ir_shape ir_channel_shape(int64_t count, int trailing_axes, int rank)
{
    struct ir_shape shape = {.rank = IR_MAX(rank, trailing_axes + 1)};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == shape.rank - 1 - trailing_axes ? count : 1;
    return shape;
}
