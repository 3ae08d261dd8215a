#include "libcommon/decompose/definitions.h"

#include <float.h>
#include <math.h>
#include <strings.h>

#include "libcommon/ops/shuffle.h"
#include "libcommon/ops/unary.h"

static struct ir_value *define_gelu(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *gate;

    if (ir_word_is(a->node, "approximate", "tanh")) {
        struct ir_value *square = IR_OP(a->b, "Mul", x, x);
        struct ir_value *cubic =
            ir_build_scaled(a->b, IR_OP(a->b, "Mul", square, x), IR_GELU_CUBIC);

        gate =
            IR_OP(a->b, "Tanh", ir_build_scaled(a->b, IR_OP(a->b, "Add", x, cubic), IR_GELU_SLOPE));
    } else {
        gate = IR_OP(a->b, "Erf", ir_build_with(a->b, "Div", x, M_SQRT2));
    }
    gate = ir_build_with(a->b, "Add", gate, 1);
    return ir_build_scaled(a->b, IR_OP(a->b, "Mul", x, gate), 0.5);
}

static struct ir_value *define_celu(struct ir_attempt *a)
{
    float alpha = ir_get_float(a->node, "alpha");
    struct ir_value *x = a->x;

    if (alpha < 0) {
        /* Dividing by it would swap Elu's two sides. */
        struct ir_value *below =
            ir_build_with(a->b, "Div", ir_build_with(a->b, "Min", x, 0), alpha);
        struct ir_value *curve = ir_build_with(a->b, "Sub", IR_OP(a->b, "Exp", below), 1);

        curve = ir_build_scaled(a->b, curve, alpha);
        return IR_OP(a->b, "Add", curve, IR_OP(a->b, "Relu", x));
    }
    struct ir_value *elu = IR_OP(a->b, "Elu", ir_build_scaled(a->b, x, 1 / (double)alpha));

    return ir_build_scaled(a->b, elu, alpha);
}

static struct ir_value *define_selu(struct ir_attempt *a)
{
    struct ir_value *elu = IR_BUILD(a->b, "Elu", IR_IN(ir_input(a->node, 0)),
        IR_WITH(IR_FLOAT("alpha", ir_get_float(a->node, "alpha"))));

    return ir_build_scaled(a->b, elu, ir_get_float(a->node, "gamma"));
}

static struct ir_value *define_hard_sigmoid(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    struct ir_value *line = ir_build_with(a->b, "Add",
        ir_build_scaled(a->b, x, ir_get_float(a->node, "alpha")), ir_get_float(a->node, "beta"));
    struct ir_value *low = ir_build_scalar(a->b, x->type, 0),
                    *high = ir_build_scalar(a->b, x->type, 1);

    return IR_OP(a->b, "Clip", line, low, high);
}

static struct ir_value *define_hard_swish(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    struct ir_value *gate = IR_BUILD(a->b, "HardSigmoid", IR_IN(x),
        IR_WITH(IR_FLOAT("alpha", 1.0F / 6), IR_FLOAT("beta", 0.5F)));

    return IR_OP(a->b, "Mul", x, gate);
}

static struct ir_value *define_mish(struct ir_attempt *a)
{
    struct ir_value *x = a->x;

    return IR_OP(a->b, "Mul", x, IR_OP(a->b, "Tanh", IR_OP(a->b, "Softplus", x)));
}

static struct ir_value *define_elu(struct ir_attempt *a)
{
    struct ir_value *above = IR_OP(a->b, "Relu", a->x);
    struct ir_value *curve = IR_OP(a->b, "Exp", IR_OP(a->b, "Sub", a->x, above));

    curve =
        ir_build_scaled(a->b, ir_build_with(a->b, "Sub", curve, 1), ir_get_float(a->node, "alpha"));
    return IR_OP(a->b, "Add", above, curve);
}

/* In this form Exp cannot overflow, and all but the Relu lies between 0 and 2. */
static struct ir_value *define_softplus(struct ir_attempt *a)
{
    struct ir_value *small = IR_OP(a->b, "Exp", IR_OP(a->b, "Neg", IR_OP(a->b, "Abs", a->x)));
    struct ir_value *bend = IR_OP(a->b, "Log", ir_build_with(a->b, "Add", small, 1));

    return IR_OP(a->b, "Add", IR_OP(a->b, "Relu", a->x), bend);
}

/* tanh(x / 2) (e^x + 1) subtracts nothing, so it keeps the digits of a small x. */
static struct ir_value *define_expm1(struct ir_attempt *a)
{
    struct ir_builder *b = a->b;
    struct ir_value *x = ir_build_cast(b, a->x, ir_lane_type(ir_lane_of(a->x->type)));
    struct ir_value *ratio = IR_OP(b, "Tanh", ir_build_scaled(b, x, 0.5));

    return ir_build_cast(
        b, IR_OP(b, "Mul", ratio, ir_build_with(b, "Add", IR_OP(b, "Exp", x), 1)), a->x->type);
}

/* Near 0 it is 2 atanh(x / (x + 2)), whose series needs few terms there. */
static struct ir_value *define_log1p(struct ir_attempt *a)
{
    struct ir_builder *b = a->b;
    struct ir_value *x = ir_build_cast(b, a->x, ir_lane_type(ir_lane_of(a->x->type)));
    struct ir_value *z = IR_OP(b, "Div", x, ir_build_with(b, "Add", x, 2));
    struct ir_value *square = IR_OP(b, "Mul", z, z), *series = NULL;

    for (int power = x != NULL && x->type == IR_F64 ? 15 : 7; power > 1; power -= 2)
        series = series == NULL
            ? ir_build_scaled(b, square, 2.0 / power)
            : IR_OP(b, "Mul", square, ir_build_with(b, "Add", series, 2.0 / power));
    series = IR_OP(b, "Mul", z, ir_build_with(b, "Add", series, 2));

    struct ir_value *is_small = ir_build_with(b, "Less", IR_OP(b, "Abs", x), 0.2);

    return ir_build_cast(b,
        IR_OP(b, "Where", is_small, series, IR_OP(b, "Log", ir_build_with(b, "Add", x, 1))),
        a->x->type);
}

static struct ir_value *define_softsign(struct ir_attempt *a)
{
    struct ir_value *x = a->x;

    return IR_OP(a->b, "Div", x, ir_build_with(a->b, "Add", IR_OP(a->b, "Abs", x), 1));
}

static struct ir_value *define_swish(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    struct ir_value *steeper = ir_build_scaled(a->b, x, ir_get_float(a->node, "alpha"));

    return IR_OP(a->b, "Mul", x, IR_OP(a->b, "Sigmoid", steeper));
}

static struct ir_value *define_sum(struct ir_attempt *a)
{
    struct ir_value *sum = ir_input(a->node, 0);

    for (int i = 1; i < a->node->input_count; i++)
        sum = ir_build_plus(a->b, sum, ir_input(a->node, i));
    return ir_is(a->node, "Mean") ? ir_build_scaled(a->b, sum, 1.0 / a->node->input_count) : sum;
}

/* Not the negation of the opposite, which would be true for NaN. */
static struct ir_value *define_or_equal(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *y = ir_input(a->node, 1);
    struct ir_value *strict = IR_OP(a->b, ir_is(a->node, "LessOrEqual") ? "Less" : "Greater", x, y);

    return IR_OP(a->b, "Or", strict, IR_OP(a->b, "Equal", x, y));
}

static struct ir_value *define_cast_like(struct ir_attempt *a)
{
    return ir_build_cast(a->b, ir_input(a->node, 0), ir_input(a->node, 1)->type);
}

static struct ir_value *define_shuffle(struct ir_attempt *a)
{
    if (!ir_need_static(a->b, a->node, 1))
        return NULL;

    struct ir_shuffle plan = ir_shuffle_of(a->node, &a->x->shape);
    struct ir_value *split = ir_build_reshape(a->b, a->x, plan.split);

    return ir_build_reshape(a->b, ir_build_transpose(a->b, split, plan.order), plan.result);
}

static struct ir_value *define_trilu(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *shift = ir_input(a->node, 1), *indices[2];
    struct ir_value *zero = ir_build_scalar(a->b, IR_I64, 0),
                    *one = ir_build_scalar(a->b, IR_I64, 1);
    struct ir_value *dims = ir_build_shape_of(a->b, x);

    for (int i = 0; i < 2; i++) {
        struct ir_value *length = IR_OP(a->b, "Gather", dims, ir_build_scalar(a->b, IR_I64, i - 2));

        indices[i] = IR_OP(a->b, "Range", zero, length, one);
    }
    struct ir_value *edge =
        ir_build_plus(a->b, IR_OP(a->b, "Unsqueeze", indices[0], IR_BUILD_INTS(a->b, 1)), shift);
    struct ir_value *cleared =
        IR_OP(a->b, ir_get_flag(a->node, "upper") ? "Less" : "Greater", indices[1], edge);

    return IR_OP(a->b, "Where", cleared, ir_build_scalar(a->b, x->type, 0), x);
}

static struct ir_value *define_center(struct ir_attempt *a)
{
    int64_t pads[2 * IR_MAX_RANK];

    if (a->y == NULL || !ir_need_static(a->b, a->node, 1))
        return NULL;
    if (!ir_shape_is_static(&a->y->shape)) {
        ir_fail(a->b->error, a->node, "make input 1 a constant with --const",
            "the size to crop or pad to must be known to write this operator as Pad");
        return NULL;
    }

    int rank = a->y->shape.rank;

    for (int axis = 0; axis < rank; axis++) {
        int64_t growth = a->y->shape.dims[axis] - a->x->shape.dims[axis];

        pads[axis] = growth / 2;
        pads[rank + axis] = growth - growth / 2;
    }
    return IR_OP(a->b, "Pad", a->x, ir_build_ints(a->b, 2 * rank, pads));
}

/* A ReduceSum between two functions. */
static struct ir_value *define_reduction(struct ir_attempt *a)
{
    const char *after = ir_is(a->node, "ReduceL2") ? "Sqrt"
        : ir_is(a->node, "ReduceLogSum")           ? "Log"
                                                   : NULL;
    struct ir_value *x = a->x;

    if (after != NULL && !ir_type_is_float(x->type))
        x = ir_build_cast(a->b, x, IR_F64);
    if (ir_is_among(a->node, "ReduceL2 ReduceSumSquare"))
        x = IR_OP(a->b, "Mul", x, x);
    else if (ir_is(a->node, "ReduceL1"))
        x = IR_OP(a->b, "Abs", x);
    x = IR_BUILD(a->b, "ReduceSum", IR_IN(x, ir_input(a->node, 1)), .attributes_of = a->node);
    return after != NULL ? ir_build_cast(a->b, IR_OP(a->b, after, x), a->x->type) : x;
}

static struct ir_value *define_log_softmax(struct ir_attempt *a)
{
    int axis = (int)ir_get_int(a->node, "axis");
    struct ir_value *shifted =
        IR_OP(a->b, "Sub", a->x, ir_build_reduce(a->b, "ReduceMax", a->x, axis, axis + 1));
    struct ir_value *sum =
        ir_build_reduce(a->b, "ReduceSum", IR_OP(a->b, "Exp", shifted), axis, axis + 1);

    return IR_OP(a->b, "Sub", shifted, IR_OP(a->b, "Log", sum));
}

/* The pieces quantize worse than the whole, so only a model that came in pieces gets them back. */
static struct ir_value *define_softmax(struct ir_attempt *a)
{
    int axis = (int)ir_get_int(a->node, "axis");
    bool was_in_pieces = false;

    IR_EACH (origin, a->node->origins)
        was_in_pieces |= strcasecmp(origin->op, "Exp") == 0;
    if (!was_in_pieces)
        return NULL;

    struct ir_value *powers = IR_OP(a->b, "Exp",
        IR_OP(a->b, "Sub", a->x, ir_build_reduce(a->b, "ReduceMax", a->x, axis, axis + 1)));

    return IR_OP(a->b, "Div", powers, ir_build_reduce(a->b, "ReduceSum", powers, axis, axis + 1));
}

/* A line of zeros stays one, so the divisor is kept above zero. */
static struct ir_value *define_unit_norm(struct ir_attempt *a)
{
    int axis = (int)ir_get_int(a->node, "axis");
    struct ir_value *x = ir_build_cast(a->b, a->x, ir_lane_type(ir_lane_of(a->x->type)));
    struct ir_value *norm = ir_build_reduce(
        a->b, ir_get_int(a->node, "p") == 1 ? "ReduceL1" : "ReduceL2", x, axis, axis + 1);

    norm = ir_build_with(a->b, "Max", norm, a->x->type == IR_F64 ? DBL_MIN : FLT_MIN);
    return ir_build_cast(a->b, IR_OP(a->b, "Div", x, norm), a->x->type);
}

static const struct {
    const char *op_types;
    ir_definition *build;
} definitions[] = {
    {"BatchNormalization", ir_define_batch_normalization},
    {"CastLike", define_cast_like},
    {"Celu", define_celu},
    {"CenterCropPad", define_center},
    {"DepthToSpace SpaceToDepth", define_shuffle},
    {"Einsum", ir_define_einsum},
    {"Elu", define_elu},
    {"Expm1", define_expm1},
    {"Gelu", define_gelu},
    {"GreaterOrEqual LessOrEqual", define_or_equal},
    {"GroupNormalization", ir_define_group_normalization},
    {"HardSigmoid", define_hard_sigmoid},
    {"HardSwish", define_hard_swish},
    {"InstanceNormalization", ir_define_instance_normalization},
    {"LayerNormalization RMSNormalization", ir_define_layer_normalization},
    {"Log1p", define_log1p},
    {"LogSoftmax", define_log_softmax},
    {"LpNormalization", define_unit_norm},
    {"Mean Sum", define_sum},
    {"Mish", define_mish},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceSumSquare", define_reduction},
    {"Selu", define_selu},
    {"Softmax", define_softmax},
    {"Softplus", define_softplus},
    {"Softsign", define_softsign},
    {"Swish", define_swish},
    {"Trilu", define_trilu},
};

static ir_definition *listed_definition(const struct ir_op *op)
{
    const struct ir_node node = {.op = op, .op_type = op->name};

    for (int i = 0; op->run != NULL && i < IR_COUNT(definitions); i++)
        if (ir_is_among(&node, definitions[i].op_types))
            return definitions[i].build;
    return NULL;
}

bool ir_has_definition(const struct ir_op *op)
{
    return op != NULL && (op->expand != NULL || listed_definition(op) != NULL);
}

struct ir_value *ir_build_definition(struct ir_attempt *a)
{
    const struct ir_op *op = a->node->op;

    if (op->expand != NULL)
        return op->expand(a->b, a->node, a->results) ? a->results[0] : NULL;
    return listed_definition(op) != NULL ? listed_definition(op)(a) : NULL;
}
