/* Other forms of operators, for which TFLite has no builtin or no kernel of their type. */
#include <math.h>

#include "formats/tflite/write/writer.h"
#include "libcommon/decompose/rules.h"

enum { MOST_STEPS_BACK = 16 };
/* Of whole numbers that float32 holds. */
#define LARGEST_EXACT 0x1p24

static struct ir_value *pool_as_reduction(struct ir_attempt *a)
{
    return ir_build_reduce(a->b, ir_has_trait(a->node, IR_AVERAGES) ? "ReduceMean" : "ReduceMax",
        a->x, 2, a->x->shape.rank);
}

/* One row of an image, as TensorFlow has it. */
static struct ir_value *window_on_a_row(struct ir_attempt *a)
{
    struct ir_window line, plane = ir_unit_window();
    struct ir_value *inputs[3] = {a->x, ir_input(a->node, 1), ir_input(a->node, 2)};
    bool counts_pads;

    if (!ir_plain_window(a->node, &line, &counts_pads) || line.axes != 1
        || a->node->output_count != 1)
        return NULL;
    for (int i = 0; i < 2 && inputs[i] != NULL; i++) {
        struct ir_shape shape = inputs[i]->shape;

        ir_shape_insert(&shape, 2, 1);
        inputs[i] = ir_build_reshape(a->b, inputs[i], shape);
    }
    plane.group = line.group;
    plane.input[1] = line.input[0];
    plane.output[1] = line.output[0];
    plane.kernel[1] = line.kernel[0];
    plane.stride[1] = line.stride[0];
    plane.dilation[1] = line.dilation[0];
    plane.pad_begin[1] = line.pad_begin[0];
    plane.pad_end[1] = line.pad_end[0];
    return ir_build_reshape(a->b,
        ir_on_grid_of(a->y, ir_build_window(a, a->node->op_type, inputs, &plane, counts_pads)),
        a->y->shape);
}

static struct ir_value *join_filled(struct ir_attempt *a)
{
    ir_value_list parts = {0};

    for (int i = 0; i < a->node->input_count; i++)
        if (ir_shape_elements(&a->node->inputs[i]->shape) != 0)
            IR_PUSH(a->b->graph->arena, parts, a->node->inputs[i]);
    return parts.count > 0 && parts.count < a->node->input_count ? ir_build(a->b,
               &(struct ir_node_spec){"Concat", parts.count, parts.items, .attributes_of = a->node})
                                                                 : NULL;
}

/* In the very steps of irsim's kernel, so that between codes no rounding falls otherwise. */
static struct ir_value *normalize_by_inverse_root(struct ir_attempt *a)
{
    struct ir_builder *b = a->b;
    struct ir_value *x = a->x, *scale = a->node->inputs[1], *bias = ir_input(a->node, 2);
    bool by_channel = ir_has_trait(a->node, IR_CHANNELS_FIRST);
    int rank = x->shape.rank, first = by_channel ? 2 : ir_get_axis(a->node);

    if (a->node->output_count > 1 || first >= rank)
        return NULL;
    if (!ir_is(a->node, "RMSNormalization"))
        x = IR_OP(b, "Sub", x, ir_build_reduce(b, "ReduceMean", x, first, rank));

    struct ir_value *variance =
        ir_build_reduce(b, "ReduceMean", IR_OP(b, "Mul", x, x), first, rank);
    struct ir_value *root =
        IR_OP(b, "Sqrt", ir_build_with(b, "Add", variance, ir_get_float(a->node, "epsilon")));

    x = IR_OP(b, "Mul", x, IR_OP(b, "Reciprocal", root));
    x = IR_OP(b, "Mul", x, by_channel ? ir_build_along(b, scale, rank, 1) : scale);
    return ir_build_plus(b, x, by_channel ? ir_build_along(b, bias, rank, 1) : bias);
}

/* Whether int64 values are seen to fit in 32 bits: as indices do, and what is picked of them. */
static bool fits_int32(const struct ir_value *x, int steps_left)
{
    const struct ir_node *maker = x->producer;

    for (int64_t i = 0; ir_is_constant(x) && i < ir_shape_elements(&x->shape); i++)
        if (ir_tensor_int(&x->tensor, i) != (int32_t)ir_tensor_int(&x->tensor, i))
            return false;
    if (ir_is_constant(x) || ir_type_size(x->type) <= 2 || x->type == IR_I32)
        return ir_type_is_integer(x->type) || x->type == IR_BOOL;
    if (ir_has_trait(maker, IR_RANKS))
        return x->output_index == maker->output_count - 1;
    return steps_left > 0 && (ir_moves_first_input(maker) || ir_is(maker, "Cast"))
        && fits_int32(maker->inputs[0], steps_left - 1);
}

static struct ir_value *work_in_int32(struct ir_attempt *a)
{
    struct ir_value *inputs[2];

    for (int i = 0; i < 2; i++) {
        if (a->x->type == IR_I32 || !fits_int32(a->node->inputs[i], MOST_STEPS_BACK))
            return NULL;
        inputs[i] = ir_build_cast(a->b, a->node->inputs[i], IR_I32);
    }
    return ir_build_cast(a->b, ir_rebuild(a, 2, inputs, IR_UNCHANGED), a->y->type);
}

/* Bytes are exact in float32, and so are their sums unless they are many. Then they must end there.
 */
static struct ir_value *multiply_codes_in_float(struct ir_attempt *a)
{
    bool convolves = ir_has_trait(a->node, IR_WINDOWED);
    const struct ir_shape *weights = ir_input_shape(a->node, 1);
    const struct ir_node *reader = ir_sole_reader(a->y);
    int64_t depth = convolves ? ir_shape_product(weights, 1, weights->rank)
                              : a->x->shape.dims[a->x->shape.rank - 1];
    struct ir_value *sides[2];

    if ((double)depth * UINT8_MAX * UINT8_MAX > LARGEST_EXACT
        && !(ir_is(reader, "Cast") && reader->outputs[0]->type == IR_F32))
        return NULL;
    for (int side = 0; side < 2; side++) {
        struct ir_value *zero = ir_build_cast(a->b, ir_input(a->node, 2 + side), IR_F32);
        int rank = ir_input_shape(a->node, side)->rank;

        if (zero != NULL && zero->shape.rank == 1)
            zero = ir_build_along(a->b, zero, rank, convolves ? 0 : IR_MAX(rank - 2 + side, 0));
        sides[side] = ir_build_cast(a->b, a->node->inputs[side], IR_F32);
        sides[side] = zero != NULL ? IR_OP(a->b, "Sub", sides[side], zero) : sides[side];
    }
    return ir_build_cast(a->b,
        IR_BUILD(a->b, convolves ? "Conv" : "MatMul", IR_IN(sides[0], sides[1]),
            .attributes_of = a->node),
        IR_I32);
}

static struct ir_value *gather_from_a_row(struct ir_attempt *a)
{
    struct ir_builder *b = a->b;
    int axis = ir_get_axis(a->node);
    int64_t strides[IR_MAX_RANK];
    struct ir_value *places = ir_build_cast(b, a->node->inputs[1], IR_I32), *starts = NULL;

    ir_shape_strides(&a->x->shape, strides);
    for (int i = 0; i < a->y->shape.rank; i++) {
        struct ir_value *along =
            ir_build_scaled(b, ir_build_count(b, &a->y->shape, i), (double)strides[i]);

        if (i != axis && a->y->shape.dims[i] > 1)
            starts = ir_build_plus(b, along, starts);
    }
    places = ir_build_with(b, "Mod", places, (double)a->x->shape.dims[axis]);
    places = ir_build_plus(
        b, ir_build_scaled(b, places, (double)strides[axis]), ir_build_cast(b, starts, IR_I32));
    return IR_OP(
        b, "Gather", ir_build_reshape(b, a->x, IR_SHAPE(ir_shape_elements(&a->x->shape))), places);
}

static struct ir_value *smallest_by_largest(struct ir_attempt *a)
{
    if (ir_get_flag(a->node, "largest"))
        return NULL;

    struct ir_value *values =
        IR_BUILD(a->b, "TopK", IR_IN(IR_OP(a->b, "Neg", a->x), a->node->inputs[1]),
            IR_WITH(IR_INT("largest", 1)), .output_count = 2, .attributes_of = a->node);

    a->results[1] = values != NULL ? values->producer->outputs[1] : NULL;
    return IR_OP(a->b, "Neg", values);
}

static struct ir_value *respond_by_slices(struct ir_attempt *a)
{
    struct ir_builder *b = a->b;
    int64_t size = ir_get_int(a->node, "size"), channels = a->x->shape.dims[1];
    int64_t before = IR_MIN((size - 1) / 2, channels), after = IR_MIN(size / 2, channels);
    struct ir_value *squares = IR_OP(b, "Mul", a->x, a->x), *pads = IR_BUILD_INTS(b, before, after),
                    *sum = NULL;

    squares = IR_OP(b, "Pad", squares, pads, NULL, IR_BUILD_INTS(b, 1));
    for (int64_t i = 0; i <= before + after; i++)
        sum = ir_build_plus(b, ir_build_slice(b, squares, 1, i, i + channels), sum);
    sum = ir_affine(
        a, sum, ir_get_float(a->node, "alpha") / (double)size, ir_get_float(a->node, "bias"));
    return IR_OP(b, "Mul", a->x, ir_build_with(b, "Pow", sum, -ir_get_float(a->node, "beta")));
}

static struct ir_value *divide_by_magnitudes(struct ir_attempt *a)
{
    int axis = ir_get_axis(a->node);
    struct ir_value *sum =
        ir_build_reduce(a->b, "ReduceSum", IR_OP(a->b, "Abs", a->x), axis, axis + 1);

    return ir_get_int(a->node, "p") == 1
        ? IR_OP(a->b, "Div", a->x, ir_build_with(a->b, "Max", sum, 0x1p-126))
        : NULL;
}

/* TFLite Micro has no SIGN. */
static struct ir_value *sign_by_choices(struct ir_attempt *a)
{
    struct ir_value *below = ir_build_with(a->b, "Less", a->x, 0),
                    *above = ir_build_with(a->b, "Greater", a->x, 0);
    struct ir_value *rest = IR_OP(a->b, "Where", below, ir_number(a, -1), a->x);

    return IR_OP(a->b, "Where", above, ir_number(a, 1), rest);
}

static struct ir_value *differ_from_itself(struct ir_attempt *a)
{
    return IR_OP(a->b, "Not", IR_OP(a->b, "Equal", a->x, a->x));
}

static struct ir_value *tangent(struct ir_attempt *a)
{
    struct ir_value *sine = IR_OP(a->b, "Sin", a->x);

    return IR_OP(a->b, "Div", sine, IR_OP(a->b, "Cos", a->x));
}

/* Sinh is Tanh times Cosh, since a difference of exponentials would lose small values. */
static struct ir_value *hyperbolic(struct ir_attempt *a)
{
    struct ir_builder *b = a->b;
    struct ir_value *rising = IR_OP(b, "Exp", a->x);
    struct ir_value *cosine =
        ir_build_scaled(b, IR_OP(b, "Add", rising, IR_OP(b, "Exp", IR_OP(b, "Neg", a->x))), 0.5);

    return ir_is(a->node, "Cosh") ? cosine : IR_OP(b, "Mul", cosine, IR_OP(b, "Tanh", a->x));
}

static struct ir_value *arc_by_tangent(struct ir_attempt *a)
{
    struct ir_builder *b = a->b;
    struct ir_value *less = ir_affine(a, a->x, -1, 1), *more = ir_affine(a, a->x, 1, 1);

    if (ir_is(a->node, "Acos"))
        return ir_build_scaled(
            b, IR_OP(b, "Atan", IR_OP(b, "Sqrt", IR_OP(b, "Div", less, more))), 2);
    return IR_OP(b, "Atan", IR_OP(b, "Div", a->x, IR_OP(b, "Sqrt", IR_OP(b, "Mul", less, more))));
}

const struct ir_decomposition lite_own_forms[] = {
    {"pool-as-reduction", "a global pool becomes a reduction", "GlobalAveragePool GlobalMaxPool",
        pool_as_reduction, IR_GENERAL | IR_ON_CODES},
    {"window-on-a-row", "a window on one axis becomes one on two", "Conv AveragePool MaxPool",
        window_on_a_row, IR_GENERAL | IR_ON_CODES},
    {"join-filled", "a Concat drops its empty inputs", "Concat", join_filled,
        IR_GENERAL | IR_ON_CODES | IR_ANY_SHAPES},
    {"normalize-by-inverse-root", "a normalization multiplies by an RSQRT",
        "InstanceNormalization LayerNormalization RMSNormalization", normalize_by_inverse_root,
        IR_GENERAL},
    {"work-in-int32", "integers that fit are divided and compared as int32",
        "Div Mod Equal Greater GreaterOrEqual Less LessOrEqual", work_in_int32, IR_GENERAL},
    {"multiply-codes-in-float", "a product of plain codes is made in float32",
        "ConvInteger MatMulInteger", multiply_codes_in_float, IR_GENERAL},
    {"gather-from-a-row", "GatherElements becomes a Gather on the flat tensor", "GatherElements",
        gather_from_a_row, IR_GENERAL},
    {"smallest-by-largest", "the smallest are the largest of the negation", "TopK",
        smallest_by_largest, IR_GENERAL | IR_ON_REALS},
    {"respond-by-slices", "LRN sums shifted copies of the squares", "LRN", respond_by_slices,
        IR_GENERAL},
    {"divide-by-magnitudes", "an L1 normalization is spelled out", "LpNormalization",
        divide_by_magnitudes, IR_GENERAL},
    {"sign-by-choices", "Sign becomes two comparisons and two Wheres", "Sign", sign_by_choices,
        IR_GENERAL},
    {"differ-from-itself", "IsNaN becomes x != x", "IsNaN", differ_from_itself, IR_GENERAL},
    {"tangent", "Tan becomes Sin / Cos", "Tan", tangent, IR_GENERAL},
    {"hyperbolic", "Sinh and Cosh become exponentials", "Sinh Cosh", hyperbolic, IR_GENERAL},
    {"arc-by-tangent", "Asin and Acos become an Atan", "Asin Acos", arc_by_tangent, IR_GENERAL},
    {0},
};
