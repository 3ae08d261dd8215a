/*
 * Dynamic quantization writes a product as
 *
 *     codes, scale, zero = DynamicQuantizeLinear(x)
 *     Cast(ConvInteger or MatMulInteger(codes, w, zero, w_zero)) * (scale * w_scale)
 *
 * A cut may have put Reshapes between these, for a chip that wants some rank.
 */
#include <string.h>

#include "libcommon/ops/op.h"
#include "libcommon/partition/partition.h"
#include "libcommon/quant/prepare.h"

struct dynamic_product {
    struct ir_node *product, *rescale;
    struct ir_value *input, *weight_scale;
};

/* The input of a binary node that is not `known`. */
static struct ir_value *other_input(const struct ir_node *node, const struct ir_value *known)
{
    return ir_input(node, ir_input(node, 0) == known ? 1 : 0);
}

static struct ir_value *before_reshapes(struct ir_value *value)
{
    while (value != NULL && ir_has_trait(value->producer, IR_RESHAPES))
        value = ir_input(value->producer, 0);
    return value;
}

/* The value's only reader, past Reshapes. It reads `*value` then. */
static struct ir_node *reader_past_reshapes(struct ir_value **value)
{
    while (ir_has_trait(ir_sole_reader(*value), IR_RESHAPES))
        *value = ir_output(ir_sole_reader(*value), 0);
    return ir_sole_reader(*value);
}

/* One scale, or one for each output channel that lies along the channels of `sums`. */
static bool scales_channels(
    const struct ir_node *product, const struct ir_shape *scales, const struct ir_shape *sums)
{
    const struct ir_shape *own = &product->outputs[0]->shape;
    int axis = ir_has_trait(product, IR_WINDOWED) ? 1 : own->rank - 1, along = 0;
    int64_t count = ir_shape_elements(scales);

    if (count == 1 || own->rank < 2 || count != own->dims[axis] || sums->rank < scales->rank)
        return count == 1;
    while (along < scales->rank && scales->dims[along] != count)
        along++;
    return along < scales->rank
        && ir_shape_product(sums, sums->rank - scales->rank + along + 1, sums->rank)
        == ir_shape_product(own, axis + 1, own->rank);
}

static bool match(struct ir_node *node, struct dynamic_product *found)
{
    const struct ir_node *quantize = ir_input_producer(node, 0);

    if ((!ir_is(node, "ConvInteger") && !ir_is(node, "MatMulInteger"))
        || !ir_is(quantize, "DynamicQuantizeLinear") || ir_input_constant(node, 1) == NULL
        || ir_input(node, 2) != ir_output(quantize, 2)
        || (ir_input(node, 3) != NULL && ir_input_constant(node, 3) == NULL))
        return false;

    struct ir_value *sums = ir_output(node, 0);
    const struct ir_node *cast = reader_past_reshapes(&sums);

    sums = ir_output(cast, 0);

    struct ir_node *rescale = reader_past_reshapes(&sums);
    if (!ir_is(cast, "Cast") || !ir_is(rescale, "Mul"))
        return false;

    struct ir_value *factor = other_input(rescale, sums);
    const struct ir_node *scales = before_reshapes(factor)->producer;
    if (!ir_is(scales, "Mul"))
        return false;

    int side = ir_is_constant(ir_input(scales, 1));
    *found = (struct dynamic_product){node, rescale, ir_input(quantize, 0), ir_input(scales, side)};
    return ir_is_constant(found->weight_scale)
        && before_reshapes(ir_input(scales, !side)) == ir_output(quantize, 1)
        && scales_channels(node, &factor->shape, &sums->shape);
}

bool ir_has_dynamic_products(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph)
        if (ir_has_trait(node, IR_MULTIPLIES_CODES)
            || strcmp(node->op_type, "DynamicQuantizeLSTM") == 0)
            return true;
    return false;
}

/* A number for each output channel, shaped to broadcast over the weights. */
static struct ir_value *per_channel(
    struct ir_builder *b, const struct ir_node *product, struct ir_value *numbers)
{
    struct ir_shape shape = {.rank = ir_input_shape(product, 1)->rank};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    shape.dims[ir_has_trait(product, IR_WINDOWED) ? 0 : shape.rank - 1] =
        ir_tensor_elements(&numbers->tensor);
    return ir_build_reshape(b, ir_build_cast(b, numbers, IR_F32), shape);
}

/* The constant that an Add gives each channel of a convolution's result, or NULL. */
static struct ir_value *added_bias(const struct dynamic_product *found)
{
    const struct ir_value *result = ir_output(found->rescale, 0);
    const struct ir_node *add = ir_sole_reader(result);

    if (!ir_has_trait(found->product, IR_WINDOWED) || !ir_is(add, "Add")
        || !ir_shape_equal(&result->shape, &found->product->outputs[0]->shape))
        return NULL;

    struct ir_value *bias = other_input(add, result);
    int axis = bias->shape.rank - result->shape.rank + 1;
    int64_t channels = ir_input_shape(found->product, 1)->dims[0];
    return ir_is_constant(bias) && axis >= 0 && axis <= 1 && bias->shape.dims[axis] == channels
            && ir_tensor_elements(&bias->tensor) == channels
        ? bias
        : NULL;
}

static bool rebuild(const struct dynamic_product *found, struct ir_error *error)
{
    const struct ir_node *product = found->product;
    struct ir_value *bias = added_bias(found), *zero = ir_input(product, 3);
    struct ir_node *last = bias ? ir_sole_reader(ir_output(found->rescale, 0)) : found->rescale;
    struct ir_builder b = ir_builder_at(last, "undo-dynamic-quantization", error);
    struct ir_value *weights = ir_build_cast(&b, ir_input(product, 1), IR_F32);

    if (zero != NULL)
        weights = IR_OP(&b, "Sub", weights, per_channel(&b, product, zero));
    weights = IR_OP(&b, "Mul", weights, per_channel(&b, product, found->weight_scale));
    if (bias != NULL)
        bias = ir_build_reshape(&b, bias, IR_SHAPE(ir_tensor_elements(&bias->tensor)));

    const struct ir_shape *shape = &last->outputs[0]->shape;
    struct ir_value *y = IR_BUILD(&b, ir_has_trait(product, IR_WINDOWED) ? "Conv" : "MatMul",
        IR_IN(found->input, weights, bias), .attributes_of = product);

    return ir_build_replace(&b, ir_shape_is_static(shape) ? ir_build_reshape(&b, y, *shape) : y);
}

bool ir_undo_dynamic_products(struct ir_graph *graph, struct ir_error *error)
{
    struct dynamic_product found;
    bool changed = false;

    IR_EACH_NODE (node, graph)
        if (match(node, &found)) {
            if (!rebuild(&found, error))
                return false;
            changed = true;
        }
    /* The cut was made around operators that are gone. */
    return !changed || ir_crop_again(graph, error);
}
