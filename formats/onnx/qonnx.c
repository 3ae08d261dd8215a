/*
 * QONNX's quantizers. Each becomes QuantizeLinear and DequantizeLinear where those can say what it
 * does, and arithmetic where they cannot.
 */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "formats/onnx/rewriting.h"
#include "libcommon/graph/stage.h"

enum { X, SCALE, ZERO_POINT, BITS, MOST_BITS = 32 };

struct quantizer {
    struct ir_value *x, *scale, *zero_point;
    double lowest, highest; /* of the codes */
    /* The operands of a pair on this grid. `pair_scale` is NULL where there is no such pair. */
    struct ir_value *pair_scale, *pair_zero_point;
    int axis;
};

/* How a mode rounds: the magnitude or the number itself, plus an offset, by an operator. */
static const struct rounding {
    const char *mode, *op;
    bool of_magnitude;
    double offset;
} roundings[] = {
    {"ROUND", "Round"},
    {"HALF_EVEN", "Round"},
    {"CEIL", "Ceil"},
    {"FLOOR", "Floor"},
    {"UP", "Ceil", true},
    {"DOWN", "Floor", true},
    {"ROUND_TO_ZERO", "Floor", true},
    {"HALF_UP", "Floor", true, 0.5},
    {"HALF_DOWN", "Ceil", true, -0.5},
};

static const struct rounding *rounding_of(struct ir_builder *b, const char *fallback)
{
    const char *mode = ir_attr_string(b->source, "rounding_mode", fallback);

    for (int i = 0; i < IR_COUNT(roundings); i++)
        if (strcasecmp(mode, roundings[i].mode) == 0)
            return &roundings[i];
    IR_ONNX_MALFORMED(b, "QONNX has no rounding mode \"%s\"", mode);
    return NULL;
}

static struct ir_value *rounded(
    struct ir_builder *b, struct ir_value *x, const struct rounding *how)
{
    if (!how->of_magnitude)
        return IR_OP(b, how->op, x);

    struct ir_value *magnitude =
        IR_OP(b, how->op, ir_build_with(b, "Add", IR_OP(b, "Abs", x), how->offset));

    return IR_OP(b, "Mul", IR_OP(b, "Sign", x), magnitude);
}

static struct ir_value *operand(struct ir_builder *b, int index)
{
    struct ir_value *value = ir_onnx_as_constant(ir_input(b->source, index));

    return ir_build_cast(b, value, ir_input(b->source, X)->type);
}

static bool read_width(struct ir_builder *b, int index, double *bits)
{
    if (!ir_constant_scalar(operand(b, index), bits))
        return ir_fail(b->error, b->source, "export the model with one fixed width a quantizer",
            "its bit width is not one constant number");
    return (*bits >= 1 && *bits <= 2 * MOST_BITS && *bits == rint(*bits))
        || IR_ONNX_MALFORMED(b, "its bit width is %g", *bits);
}

static void set_ends(struct quantizer *q, const struct ir_node *node, double bits, bool narrow)
{
    bool is_signed = ir_attr_int(node, "signed", 1) != 0;

    narrow = ir_attr_int(node, "narrow", narrow) != 0;
    q->lowest = is_signed ? narrow - exp2(bits - 1) : 0;
    q->highest = is_signed ? exp2(bits - 1) - 1 : exp2(bits) - 1 - narrow;
}

/* Notes the one axis of x along which a parameter varies. False if there are more. */
static bool find_axis(struct quantizer *q, const struct ir_value *parameter)
{
    const struct ir_shape *shape = &q->x->shape;
    int offset = shape->rank - parameter->shape.rank;

    if (!ir_is_constant(parameter) || (offset < 0 && parameter->shape.rank > 0))
        return false;
    for (int axis = 0; axis < parameter->shape.rank; axis++) {
        if (parameter->shape.dims[axis] == 1)
            continue;
        if ((q->axis >= 0 && q->axis != offset + axis)
            || parameter->shape.dims[axis] != shape->dims[offset + axis])
            return false;
        q->axis = offset + axis;
    }
    return true;
}

static enum ir_type code_type(const struct quantizer *q)
{
    static const enum ir_type types[] = {IR_U8, IR_I8, IR_U16, IR_I16, IR_I32};

    for (int i = 0; i < IR_COUNT(types) - !ir_is_constant(q->x); i++)
        if (q->lowest >= ir_type_info(types[i])->lowest
            && q->highest <= ir_type_info(types[i])->highest)
            return types[i];
    return IR_UNDEFINED;
}

static void find_pair(struct ir_builder *b, struct quantizer *q)
{
    enum ir_type type = code_type(q);

    q->axis = IR_UNKNOWN;
    if (b->error->status != IR_EXIT_OK || type == IR_UNDEFINED || q->x->type != IR_F32
        || !find_axis(q, q->scale) || !find_axis(q, q->zero_point))
        return;

    struct ir_shape shape = q->axis < 0 ? IR_SCALAR : IR_SHAPE(q->x->shape.dims[q->axis]);
    struct ir_value *scales = ir_build_zeros(b, IR_F32, shape);
    struct ir_value *zeros = ir_build_zeros(b, type, shape);

    for (int64_t i = 0; zeros != NULL && i < ir_shape_elements(&shape); i++) {
        const struct ir_tensor *s = &q->scale->tensor, *z = &q->zero_point->tensor;
        double scale = ir_tensor_real(s, i % ir_tensor_elements(s));
        double zero = ir_tensor_real(z, i % ir_tensor_elements(z));

        ir_tensor_set_real(&scales->tensor, i, scale);
        ir_tensor_set_real(&zeros->tensor, i, zero);
        if (!(scale > 0) || isinf(scale) || ir_tensor_real(&zeros->tensor, i) != zero
            || (type == IR_I32 && zero != 0))
            return;
    }
    q->pair_scale = scales;
    q->pair_zero_point = zeros;
    ir_doc_put_bool(ir_section_edit(b->graph, IR_STAGE_SOURCE), "trained", true);
}

static struct ir_value *converted(
    struct ir_builder *b, const struct quantizer *q, const char *op, struct ir_value *x)
{
    b->keep_constant_nodes = true;
    return IR_BUILD(b, op, IR_IN(x, q->pair_scale, q->pair_zero_point),
        .attribute_count = q->axis >= 0, .attributes = &IR_INT("axis", q->axis));
}

static struct ir_value *in_steps(struct ir_builder *b, const struct quantizer *q)
{
    return IR_OP(b, "Add", IR_OP(b, "Div", q->x, q->scale), q->zero_point);
}

static struct ir_value *clipped(struct ir_builder *b, const struct quantizer *q, struct ir_value *x)
{
    struct ir_value *lowest = x != NULL ? ir_build_scalar(b, x->type, q->lowest) : NULL;

    return x != NULL ? IR_OP(b, "Clip", x, lowest, ir_build_scalar(b, x->type, q->highest)) : NULL;
}

/* `codes` are whole numbers in x's type. A pair on their grid changes nothing, and marks it. */
static bool replace_by_codes(struct ir_builder *b, struct quantizer *q, struct ir_value *codes)
{
    find_pair(b, q);
    if (q->pair_scale != NULL && ir_is_constant(codes))
        return ir_build_replace(b,
            converted(b, q, "DequantizeLinear", ir_build_cast(b, codes, q->pair_zero_point->type)));

    struct ir_value *y = IR_OP(b, "Mul", IR_OP(b, "Sub", codes, q->zero_point), q->scale);

    if (q->pair_scale != NULL)
        y = converted(b, q, "DequantizeLinear", converted(b, q, "QuantizeLinear", y));
    return ir_build_replace(b, y);
}

static bool replace_by_signs(struct ir_builder *b, struct quantizer *q, struct ir_value *steps)
{
    struct ir_value *is_negative = ir_build_with(b, "Less", steps, 0);
    struct ir_value *below = ir_build_scalar(b, ir_input(b->source, X)->type, -1);

    q->lowest = -1;
    q->highest = 1;
    return replace_by_codes(b, q, IR_OP(b, "Where", is_negative, below, IR_OP(b, "Neg", below)));
}

static bool bipolar(struct ir_builder *b, struct ir_node *node)
{
    struct quantizer q = {operand(b, X)};

    q.scale = operand(b, SCALE);
    q.zero_point = ir_build_scalar(b, ir_input(node, X)->type, 0);
    return replace_by_signs(b, &q, q.x);
}

static struct quantizer quantizer_of(struct ir_builder *b)
{
    struct quantizer q = {operand(b, X)};

    q.scale = operand(b, SCALE);
    q.zero_point = operand(b, ZERO_POINT);
    return q;
}

static bool integer(struct ir_builder *b, struct ir_node *node)
{
    const struct rounding *how = rounding_of(b, "ROUND");
    struct quantizer q = quantizer_of(b);
    double bits;

    if (how == NULL || !read_width(b, BITS, &bits))
        return false;
    if (bits == 1 && ir_attr_int(node, "signed", 1) != 0)
        return replace_by_signs(b, &q, in_steps(b, &q));
    set_ends(&q, node, bits, true);
    if (strcmp(how->op, "Round") == 0 && !ir_is_constant(q.x))
        find_pair(b, &q);
    if (q.pair_scale == NULL)
        return replace_by_codes(b, &q, rounded(b, clipped(b, &q, in_steps(b, &q)), how));

    struct ir_value *codes = clipped(b, &q, converted(b, &q, "QuantizeLinear", q.x));

    return ir_build_replace(b, converted(b, &q, "DequantizeLinear", codes));
}

/* The first version drops bits and keeps the scale. The second is given a new scale, and clamps. */
static bool truncation(struct ir_builder *b, struct ir_node *node)
{
    enum { FIRST_OUTPUT_BITS = 4, OUTPUT_SCALE = 4, OUTPUT_BITS };
    const struct rounding *how = rounding_of(b, "FLOOR");
    bool is_first = ir_input(node, OUTPUT_BITS) == NULL;
    struct quantizer q = quantizer_of(b);
    struct ir_value *codes = IR_OP(b, "Round", in_steps(b, &q));
    double bits, output_bits;

    if (how == NULL || !read_width(b, is_first ? FIRST_OUTPUT_BITS : OUTPUT_BITS, &output_bits))
        return false;
    if (is_first) {
        q.highest = INFINITY;
        return read_width(b, BITS, &bits)
            && replace_by_codes(
                b, &q, rounded(b, ir_build_scaled(b, codes, exp2(output_bits - bits)), how));
    }

    struct ir_value *scale = operand(b, OUTPUT_SCALE);
    struct ir_value *shift = IR_OP(
        b, "Round", ir_build_scaled(b, IR_OP(b, "Log", IR_OP(b, "Div", scale, q.scale)), M_LOG2E));
    struct ir_value *factor =
        IR_OP(b, "Pow", ir_build_scalar(b, ir_input(node, X)->type, 2), shift);

    set_ends(&q, node, output_bits, false);
    q.scale = scale;
    q.zero_point = IR_OP(b, "Div", q.zero_point, factor);
    return replace_by_codes(b, &q, rounded(b, clipped(b, &q, IR_OP(b, "Div", codes, factor)), how));
}

const struct ir_onnx_rewriting ir_onnx_qonnx_operators[] = {
    {"BipolarQuant", 1, 2, bipolar},
    {"IntQuant", 1, 4, integer},
    {"Quant", 1, 4, integer},
    {"Trunc", 1, 5, truncation},
    {0},
};
