/* The operators that ONNX called experimental, and dropped with opset 10. */
#include <string.h>

#include "formats/onnx/rewriting.h"

static struct ir_value *scaled_by(struct ir_builder *b, struct ir_value *x, const char *attribute)
{
    return ir_build_scaled(b, x, ir_attr_float(b->source, attribute, 1));
}

static bool affine(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *scaled = scaled_by(b, ir_input(node, 0), "alpha");

    return ir_build_replace(b, ir_build_with(b, "Add", scaled, ir_attr_float(node, "beta", 0)));
}

static bool scale(struct ir_builder *b, struct ir_node *node)
{
    return ir_build_replace(b, scaled_by(b, ir_input(node, 0), "scale"));
}

/* alpha * f(beta * x) */
static bool scaled_activation(struct ir_builder *b, struct ir_node *node)
{
    const char *function = strcmp(node->op_type, "ScaledTanh") == 0 ? "Tanh" : "Softplus";

    return ir_build_replace(
        b, scaled_by(b, IR_OP(b, function, scaled_by(b, ir_input(node, 0), "beta")), "alpha"));
}

static bool image_scaler(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = ir_input(node, 0), *bias = ir_build_attribute(b, node, "bias");

    if (bias != NULL)
        bias = ir_build_reshape(
            b, ir_build_cast(b, bias, x->type), IR_SHAPE(ir_tensor_elements(&bias->tensor), 1, 1));
    return ir_build_replace(b, ir_build_plus(b, scaled_by(b, x, "scale"), bias));
}

/* With a `scale`, that is the height and width, and the right and bottom borders do not count. */
static bool crop(struct ir_builder *b, struct ir_node *node)
{
    enum { LEFT, TOP, RIGHT, BOTTOM, SIDES };
    int borders, sizes;
    const int64_t *border = ir_attr_ints(node, "border", &borders);
    const int64_t *size = ir_attr_ints(node, "scale", &sizes);
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t starts[2], ends[2];

    if (borders != SIDES || (sizes != 0 && sizes != 2))
        return IR_ONNX_MALFORMED(b, "it needs a border of 4 numbers, and a scale of 2 or none");
    for (int i = 0; i < 2; i++) {
        int64_t length = shape->rank == 4 && shape->dims[2 + i] != IR_UNKNOWN ? shape->dims[2 + i]
                                                                              : IR_MAX_ELEMENTS;
        int64_t rest = sizes > 0 ? size[i] : border[BOTTOM - i];

        starts[i] = border[TOP - i];
        if (starts[i] < 0 || rest < 0 || rest > length - starts[i])
            return IR_ONNX_MALFORMED(b, "its border and scale do not fit in the image");
        ends[i] = sizes > 0 ? starts[i] + rest : rest > 0 ? -rest : INT64_MAX;
    }

    struct ir_value *from = ir_build_ints(b, 2, starts), *to = ir_build_ints(b, 2, ends);

    return ir_build_replace(
        b, IR_OP(b, "Slice", ir_input(node, 0), from, to, IR_BUILD_INTS(b, 2, 3)));
}

static bool dynamic_slice(struct ir_builder *b, struct ir_node *node)
{
    return ir_build_replace(b, IR_BUILD(b, "Slice", node->input_count, node->inputs));
}

/* From an attribute, or from the input's shape or values and an `extra_shape`. */
static struct ir_value *shape_to_fill(struct ir_builder *b, const struct ir_node *node)
{
    struct ir_value *input = ir_input(node, 0);
    int count;
    const int64_t *listed = ir_attr_ints(node, input == NULL ? "shape" : "extra_shape", &count);
    struct ir_value *dims = ir_build_ints(b, count, listed);

    if (input == NULL)
        return dims;
    input = ir_attr_int(node, "input_as_shape", 0) != 0 ? ir_build_cast(b, input, IR_I64)
                                                        : ir_build_shape_of(b, input);
    return count == 0 ? input
                      : IR_BUILD(b, "Concat", IR_IN(input, dims), IR_WITH(IR_INT("axis", 0)));
}

static bool constant_fill(struct ir_builder *b, struct ir_node *node)
{
    int64_t type = ir_attr_int(node, "dtype", IR_F32);

    if (!ir_onnx_type_is_held(type) || type == IR_STRING)
        return IR_ONNX_MALFORMED(b, "its dtype is no type of numbers");

    struct ir_value *value = ir_build_scalar(b, type, ir_attr_float(node, "value", 0));

    return ir_build_replace(b, IR_OP(b, "Expand", value, shape_to_fill(b, node)));
}

static bool given_tensor_fill(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *values = ir_build_attribute(b, node, "values");

    if (values == NULL)
        return IR_ONNX_MALFORMED(b, "it has no values");
    return ir_build_replace(b, IR_OP(b, "Reshape", values, shape_to_fill(b, node)));
}

const struct ir_onnx_rewriting ir_onnx_retired_operators[] = {
    {"Affine", 1, 1, affine},
    {"ConstantFill", 1, 0, constant_fill},
    {"Crop", 1, 1, crop},
    {"DynamicSlice", 1, 3, dynamic_slice},
    {"GivenTensorFill", 1, 0, given_tensor_fill},
    {"ImageScaler", 1, 1, image_scaler},
    {"ParametricSoftplus", 1, 1, scaled_activation},
    {"Scale", 1, 1, scale},
    {"ScaledTanh", 1, 1, scaled_activation},
    {0},
};
