/* Curves, and operators that compare, choose or count, as plain arithmetic. */
#include <math.h>
#include <stdlib.h>

#include "libcommon/decompose/rules.h"

static struct ir_value *clip_as_extremes(struct ir_attempt *a)
{
    a->results[0] = a->x;
    for (int i = 1; i <= 2; i++)
        if (ir_input(a->node, i) != NULL)
            a->results[0] = IR_OP(a->b, i == 1 ? "Max" : "Min", a->results[0],
                ir_build_reshape(a->b, a->node->inputs[i], IR_SCALAR));
    return a->results[0];
}

static struct ir_value *compare_with_infinities(struct ir_attempt *a)
{
    struct ir_value *signs[2];

    /* Nothing equals NaN. */
    for (int i = 0; i < 2; i++)
        signs[i] = ir_build_with(a->b, "Equal", a->x,
            !ir_get_flag(a->node, i == 0 ? "detect_negative" : "detect_positive") ? NAN
                : i == 0                                                          ? -INFINITY
                                                                                  : INFINITY);
    return IR_OP(a->b, "Or", signs[0], signs[1]);
}

static struct ir_value *shrink_by_choices(struct ir_attempt *a)
{
    enum ir_type type = a->x->type;
    struct ir_value *x = ir_build_cast(a->b, a->x, ir_type_is_float(type) ? type : IR_F64);
    float bias = ir_get_float(a->node, "bias"), limit = ir_get_float(a->node, "lambd");
    struct ir_value *above = ir_build_with(a->b, "Greater", x, limit);
    struct ir_value *y = ir_build_with(a->b, "Sub", x, bias);

    y = IR_OP(a->b, "Where", above, y, x != NULL ? ir_build_scalar(a->b, x->type, 0) : NULL);

    struct ir_value *below = ir_build_with(a->b, "Less", x, -limit);

    y = IR_OP(a->b, "Where", below, ir_build_with(a->b, "Add", x, bias), y);
    return ir_build_cast(a->b, y, type);
}

/* The largest element is taken out first, so that no exponential overflows. */
static struct ir_value *log_of_sum(struct ir_attempt *a)
{
    enum ir_type type = a->x->type, real = type == IR_F32 || type == IR_F16 ? IR_F32 : IR_F64;
    struct ir_value *x = ir_build_cast(a->b, a->x, real), *axes = ir_input(a->node, 1);
    struct ir_attribute no_axes =
        IR_INT("noop_with_empty_axes", ir_get_int(a->node, "noop_with_empty_axes"));
    struct ir_value *top = IR_BUILD(a->b, "ReduceMax", IR_IN(x, axes), IR_WITH(no_axes));

    top = ir_build_with(a->b, "Max", top, ir_type_info(real)->lowest);
    top = ir_build_with(a->b, "Min", top, ir_type_info(real)->highest);
    x = IR_BUILD(a->b, "ReduceSum", IR_IN(IR_OP(a->b, "Exp", IR_OP(a->b, "Sub", x, top)), axes),
        IR_WITH(no_axes));
    x = ir_build_cast(a->b, IR_OP(a->b, "Add", IR_OP(a->b, "Log", x), top), type);
    return ir_build_reshape(a->b, x, a->y->shape);
}

static struct ir_value *measure_batch(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *found[2];
    double momentum = ir_get_float(a->node, "momentum");
    int64_t axes[IR_MAX_RANK] = {0};
    int rank = x->shape.rank;

    if (!ir_get_flag(a->node, "training_mode") || rank < 2)
        return NULL;
    for (int axis = 2; axis < rank; axis++)
        axes[axis - 1] = axis;

    struct ir_value *others = ir_build_ints(a->b, rank - 1, axes);

    found[0] = IR_OP(a->b, "ReduceMean", x, others);

    struct ir_value *distance = IR_OP(a->b, "Sub", x, found[0]);

    found[1] = IR_OP(a->b, "ReduceMean", IR_OP(a->b, "Mul", distance, distance), others);
    for (int i = 0; i < 2; i++) {
        struct ir_value *kept = ir_build_scaled(a->b, a->node->inputs[3 + i], momentum);

        found[i] = ir_build_reshape(a->b, found[i], IR_SHAPE(x->shape.dims[1]));
        found[i] = ir_build_cast(a->b, found[i], a->node->inputs[3 + i]->type);
        a->results[1 + i] = IR_OP(a->b, "Add", kept, ir_build_scaled(a->b, found[i], 1 - momentum));
    }
    return IR_BUILD(a->b, "BatchNormalization",
        IR_IN(x, a->node->inputs[1], a->node->inputs[2], found[0], found[1]),
        IR_WITH(IR_FLOAT("epsilon", ir_get_float(a->node, "epsilon"))));
}

static struct ir_value *hardmax_by_argmax(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    int axis = ir_get_axis(a->node);
    struct ir_value *best = IR_BUILD(a->b, "ArgMax", IR_IN(x), IR_WITH(IR_INT("axis", axis)));

    return ir_build_cast(
        a->b, IR_OP(a->b, "Equal", best, ir_build_count(a->b, &x->shape, axis)), x->type);
}

static struct ir_value *one_hot_by_comparing(struct ir_attempt *a)
{
    struct ir_shape shape = a->y->shape;
    int axis = ir_axis_from_front(ir_get_int(a->node, "axis"), shape.rank);
    struct ir_value *places = ir_build_count(a->b, &shape, axis), *values[2];
    struct ir_value *hot = ir_build_cast(a->b, a->x, IR_I64);
    struct ir_value *negative = ir_build_with(a->b, "Less", hot, 0);

    hot = IR_OP(
        a->b, "Where", negative, ir_build_with(a->b, "Add", hot, (double)shape.dims[axis]), hot);
    shape.dims[axis] = 1;
    hot = IR_OP(a->b, "Equal", ir_build_reshape(a->b, hot, shape), places);
    for (int i = 0; i < 2; i++)
        values[i] = ir_build_slice(
            a->b, ir_build_reshape(a->b, a->node->inputs[2], IR_SHAPE(2)), 0, i, i + 1);
    return IR_OP(a->b, "Where", hot, values[1], values[0]);
}

/* Each axis adds its coordinate times one column of the matrix to the last column. */
static struct ir_value *affine_grid_by_axis(struct ir_attempt *a)
{
    const struct ir_shape *shape = &a->y->shape;
    struct ir_value *matrices = a->x;
    struct ir_shape column = *shape;
    bool corners = ir_get_flag(a->node, "align_corners");
    int axes = shape->rank - 2;

    for (int axis = 1; axis <= axes; axis++)
        column.dims[axis] = 1;
    a->results[0] =
        ir_build_reshape(a->b, ir_build_slice(a->b, matrices, 2, axes, axes + 1), column);
    for (int i = 0; i < axes; i++) {
        double size = (double)shape->dims[axes - i], step = 2 / fmax(size - corners, 1);
        struct ir_value *places =
            ir_build_cast(a->b, ir_build_count(a->b, shape, axes - i), IR_F64);

        places = ir_build_with(
            a->b, "Add", ir_build_scaled(a->b, places, step), corners ? -1 : step / 2 - 1);
        places = ir_build_cast(a->b, places, matrices->type);
        a->results[0] = IR_OP(a->b, "Add", a->results[0],
            IR_OP(a->b, "Mul", places,
                ir_build_reshape(a->b, ir_build_slice(a->b, matrices, 2, i, i + 1), column)));
    }
    return a->results[0];
}

/* Moves the elements `distance` on along the axis, or back if negative, and fills up with ones. */
static struct ir_value *shifted(
    struct ir_builder *b, struct ir_value *x, int axis, int64_t distance)
{
    if (x == NULL)
        return NULL;

    int64_t pads[2 * IR_MAX_RANK] = {0};
    struct ir_shape shape = x->shape;
    struct ir_value *one = ir_build_scalar(b, x->type, 1);

    pads[distance > 0 ? axis : shape.rank + axis] = llabs(distance);
    x = IR_OP(b, "Pad", x, ir_build_ints(b, 2 * shape.rank, pads), one);
    return ir_build_slice(
        b, x, axis, IR_MAX(-distance, 0), IR_MAX(-distance, 0) + shape.dims[axis]);
}

/* Each step doubles the number of factors that an element has. */
static struct ir_value *cumulate_by_doubling(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    struct ir_shape shape = x->shape;
    int64_t axis, direction = ir_get_flag(a->node, "reverse") ? -1 : 1;

    if (ir_constant_ints(ir_input(a->node, 1), &axis, 1) != 1)
        return NULL;
    axis = ir_axis_from_front(axis, shape.rank);
    if (axis < 0 || axis >= shape.rank)
        return NULL;
    if (ir_get_flag(a->node, "exclusive"))
        x = shifted(a->b, x, (int)axis, direction);
    for (int64_t distance = 1; distance < shape.dims[axis]; distance *= 2)
        x = IR_OP(a->b, "Mul", x, shifted(a->b, x, (int)axis, direction * distance));
    return x;
}

static struct ir_value *threshold_by_choice(struct ir_attempt *a)
{
    struct ir_value *above = ir_build_with(a->b, "Greater", a->x, ir_get_float(a->node, "alpha"));

    return IR_OP(a->b, "Where", above, a->x, ir_number(a, 0));
}

/* Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7: the rounding of a float32. */
static struct ir_value *erf_by_exp(struct ir_attempt *a)
{
    static const double terms[] = {
        1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592};

    if (a->y->type != IR_F32)
        return NULL;

    struct ir_value *t = ir_affine(a, IR_OP(a->b, "Abs", a->x), 0.3275911, 1);

    t = IR_OP(a->b, "Div", ir_number(a, 1), t);

    struct ir_value *rest = ir_affine(a, t, terms[0], 0);

    for (int i = 1; i < IR_COUNT(terms); i++)
        rest = IR_OP(a->b, "Mul", ir_affine(a, rest, 1, terms[i]), t);
    rest = IR_OP(
        a->b, "Mul", rest, IR_OP(a->b, "Exp", ir_affine(a, IR_OP(a->b, "Mul", a->x, a->x), -1, 0)));
    rest = ir_affine(a, rest, -1, 1);
    return IR_OP(a->b, "Mul", IR_OP(a->b, "Sign", a->x), rest);
}

static struct ir_value *tanh_by_sigmoid(struct ir_attempt *a)
{
    return ir_affine(a, IR_OP(a->b, "Sigmoid", ir_affine(a, a->x, 2, 0)), 2, -1);
}

const struct ir_decomposition ir_element_forms[] = {
    {"clip-as-extremes", "a Clip becomes a Max and a Min", "Clip", clip_as_extremes, IR_GENERAL},
    {"compare-with-infinities", "IsInf becomes two comparisons", "IsInf", compare_with_infinities,
        IR_GENERAL | IR_ANY_SHAPES | IR_NEEDS_FLOATS},
    {"shrink-by-choices", "Shrink becomes comparisons and Wheres", "Shrink", shrink_by_choices,
        IR_GENERAL},
    {"log-of-sum", "ReduceLogSumExp becomes its steps, less the largest element", "ReduceLogSumExp",
        log_of_sum, IR_GENERAL | IR_NEEDS_FLOATS},
    {"measure-batch", "a BatchNormalization in training mode works out its own statistics",
        "BatchNormalization", measure_batch, IR_GENERAL | IR_NEEDS_FLOATS},
    {"hardmax-by-argmax", "Hardmax becomes an ArgMax and a comparison", "Hardmax",
        hardmax_by_argmax, IR_GENERAL},
    {"one-hot-by-comparing", "OneHot becomes a comparison and a Where", "OneHot",
        one_hot_by_comparing, IR_GENERAL},
    {"affine-grid-by-axis", "AffineGrid becomes a Mul and an Add for each axis", "AffineGrid",
        affine_grid_by_axis, IR_GENERAL | IR_NEEDS_FLOATS},
    {"cumulate-by-doubling", "CumProd becomes products of shifted copies", "CumProd",
        cumulate_by_doubling, IR_GENERAL | IR_NEEDS_FLOATS},
    {"threshold-by-choice", "ThresholdedRelu becomes a comparison and a Where", "ThresholdedRelu",
        threshold_by_choice, IR_GENERAL},
    {"erf-by-exp", "Erf becomes a polynomial times an Exp", "Erf", erf_by_exp,
        IR_GENERAL | IR_NEEDS_FLOATS},
    {"tanh-by-sigmoid", "Tanh becomes 2 * Sigmoid(2 x) - 1", "Tanh", tanh_by_sigmoid, IR_GENERAL},
    {0},
};
