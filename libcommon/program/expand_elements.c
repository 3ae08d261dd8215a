/* Expansions of arithmetic, and of operators that choose or move elements. */
#include <math.h>
#include <string.h>

#include "libcommon/program/expansion.h"
#include "libcommon/program/lowering.h"

static int wrapped_axis(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + rank : axis);
}

static struct ir_value *as_scalar(struct ir_builder *b, struct ir_value *x)
{
    return ir_build_reshape(b, x, IR_SCALAR);
}

static struct ir_value *stretched(struct ir_builder *b, struct ir_value *x, struct ir_value *like)
{
    return IR_OP(b, "Expand", x, ir_build_shape_of(b, like));
}

bool ir_expand_identity(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    return ir_expands_to(results, IR_OP(b, "Identity", node->inputs[0]));
}

bool ir_expand_clip(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    results[0] = node->inputs[0];
    for (int i = 1; i <= 2; i++)
        if (ir_input(node, i) != NULL)
            results[0] =
                IR_OP(b, i == 1 ? "Max" : "Min", results[0], as_scalar(b, node->inputs[i]));
    return results[0] != NULL;
}

bool ir_expand_is_inf(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *signs[2];

    /* Nothing equals NaN. */
    for (int i = 0; i < 2; i++)
        signs[i] = ir_build_with(b, "Equal", node->inputs[0],
            ir_attr_int(node, i == 0 ? "detect_negative" : "detect_positive", 1) == 0 ? NAN
                : i == 0                                                              ? -INFINITY
                                                                                      : INFINITY);
    return ir_expands_to(results, IR_OP(b, "Or", signs[0], signs[1]));
}

bool ir_expand_shrink(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum ir_type type = node->inputs[0]->type;
    struct ir_value *x = ir_build_cast(b, node->inputs[0], ir_type_is_float(type) ? type : IR_F64);
    float bias = ir_attr_float(node, "bias", 0), limit = ir_attr_float(node, "lambd", 0.5f);
    struct ir_value *above = ir_build_with(b, "Greater", x, limit);
    struct ir_value *y = ir_build_with(b, "Sub", x, bias);

    y = IR_OP(b, "Where", above, y, x != NULL ? ir_build_scalar(b, x->type, 0) : NULL);

    struct ir_value *below = ir_build_with(b, "Less", x, -limit);

    y = IR_OP(b, "Where", below, ir_build_with(b, "Add", x, bias), y);
    return ir_expands_to(results, ir_build_cast(b, y, type));
}

bool ir_expand_dropout(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    double trains = 0, ratio;

    if (ir_input(node, 2) != NULL && !(ir_constant_scalar(node->inputs[2], &trains) && trains == 0)
        && !(ir_constant_scalar(ir_input(node, 1), &ratio) && ratio == 0))
        return ir_fail(b->error, node, NULL, "it may be in training mode, which is random");
    b->keep_constant_nodes = true;
    if (ir_output(node, 1) != NULL)
        results[1] = stretched(b, ir_build_scalar(b, IR_BOOL, 1), node->inputs[0]);
    return ir_expand_identity(b, node, results);
}

/* A base and an exponent of unlike kinds meet in float64. */
bool ir_expand_power(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *base = ir_build_cast(b, node->inputs[0], IR_F64);
    struct ir_value *power = IR_OP(b, "Pow", base, ir_build_cast(b, node->inputs[1], IR_F64));

    return ir_expands_to(results, ir_build_cast(b, power, node->inputs[0]->type));
}

bool ir_expand_gemm(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *sides[2], *third = ir_input(node, 2);
    float alpha = ir_attr_float(node, "alpha", 1), beta = ir_attr_float(node, "beta", 1);
    enum ir_type type = node->inputs[0]->type;
    enum ir_type scaled = alpha == 1 && beta == 1 ? type : IR_F64;

    for (int i = 0; i < 2; i++)
        sides[i] = ir_attr_int(node, i == 0 ? "transA" : "transB", 0) != 0
            ? ir_build_transpose(b, node->inputs[i], (int64_t[]){1, 0})
            : node->inputs[i];

    struct ir_value *y = ir_build_cast(b, IR_OP(b, "MatMul", sides[0], sides[1]), scaled);

    y = ir_build_scaled(b, y, alpha);
    if (third != NULL)
        y = IR_OP(b, "Add", y, ir_build_scaled(b, ir_build_cast(b, third, scaled), beta));
    return ir_expands_to(results, ir_build_cast(b, y, type));
}

/* The largest element is taken out first, so that no exponential overflows. */
bool ir_expand_log_sum_exp(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum ir_type type = node->inputs[0]->type,
                 real = type == IR_F32 || type == IR_F16 ? IR_F32 : IR_F64;
    struct ir_value *x = ir_build_cast(b, node->inputs[0], real), *axes = ir_input(node, 1);
    struct ir_attribute no_axes =
        IR_INT("noop_with_empty_axes", ir_attr_int(node, "noop_with_empty_axes", 0));
    struct ir_value *top = IR_BUILD(b, "ReduceMax", IR_IN(x, axes), IR_WITH(no_axes));

    top = ir_build_with(b, "Max", top, ir_type_info(real)->lowest);
    top = ir_build_with(b, "Min", top, ir_type_info(real)->highest);
    x = IR_BUILD(
        b, "ReduceSum", IR_IN(IR_OP(b, "Exp", IR_OP(b, "Sub", x, top)), axes), IR_WITH(no_axes));
    x = ir_build_cast(b, IR_OP(b, "Add", IR_OP(b, "Log", x), top), type);
    return ir_expands_to(results, ir_build_reshape(b, x, node->outputs[0]->shape));
}

bool ir_expand_training_norm(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0], *found[2];
    double momentum = ir_attr_float(node, "momentum", 0.9f);
    int64_t axes[IR_MAX_RANK] = {0};
    int rank = x->shape.rank;

    if (ir_attr_int(node, "training_mode", 0) == 0 || rank < 2)
        return false;
    for (int axis = 2; axis < rank; axis++)
        axes[axis - 1] = axis;

    struct ir_value *others = ir_build_ints(b, rank - 1, axes);

    found[0] = IR_OP(b, "ReduceMean", x, others);

    struct ir_value *distance = IR_OP(b, "Sub", x, found[0]);

    found[1] = IR_OP(b, "ReduceMean", IR_OP(b, "Mul", distance, distance), others);
    for (int i = 0; i < 2; i++) {
        struct ir_value *kept = ir_build_scaled(b, node->inputs[3 + i], momentum);

        found[i] = ir_build_reshape(b, found[i], IR_SHAPE(x->shape.dims[1]));
        found[i] = ir_build_cast(b, found[i], node->inputs[3 + i]->type);
        results[1 + i] = IR_OP(b, "Add", kept, ir_build_scaled(b, found[i], 1 - momentum));
    }
    return ir_expands_to(results,
        IR_BUILD(b, "BatchNormalization",
            IR_IN(x, node->inputs[1], node->inputs[2], found[0], found[1]),
            IR_WITH(IR_FLOAT("epsilon", ir_attr_float(node, "epsilon", 1e-5f)))));
}

bool ir_expand_hardmax(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0];
    int axis = ir_axis_of(node, -1);
    struct ir_value *best = IR_BUILD(b, "ArgMax", IR_IN(x), IR_WITH(IR_INT("axis", axis)));

    return ir_expands_to(results,
        ir_build_cast(b, IR_OP(b, "Equal", best, ir_build_count(b, &x->shape, axis)), x->type));
}

bool ir_expand_one_hot(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_shape shape = node->outputs[0]->shape;
    int axis = wrapped_axis(ir_attr_int(node, "axis", -1), shape.rank);
    struct ir_value *places = ir_build_count(b, &shape, axis), *values[2];
    struct ir_value *hot = ir_build_cast(b, node->inputs[0], IR_I64);
    struct ir_value *negative = ir_build_with(b, "Less", hot, 0);

    hot = IR_OP(b, "Where", negative, ir_build_with(b, "Add", hot, (double)shape.dims[axis]), hot);
    shape.dims[axis] = 1;
    hot = IR_OP(b, "Equal", ir_build_reshape(b, hot, shape), places);
    for (int i = 0; i < 2; i++)
        values[i] =
            ir_build_slice(b, ir_build_reshape(b, node->inputs[2], IR_SHAPE(2)), 0, i, i + 1);
    return ir_expands_to(results, IR_OP(b, "Where", hot, values[1], values[0]));
}

/* Pads with zeros, and then puts the filler where padded ones show none of the input. */
bool ir_expand_filled_pad(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0], *inputs[] = {x, node->inputs[1], NULL, ir_input(node, 3)};
    struct ir_node_spec pad = {"Pad", inputs[3] != NULL ? 4 : 2, inputs, .attributes_of = node};

    if (ir_input(node, 2) == NULL)
        return false;
    b->keep_constant_nodes = true;

    struct ir_value *padded = ir_build(b, &pad);

    inputs[0] = stretched(b, ir_build_scalar(b, IR_BOOL, 1), x);

    struct ir_value *inside = ir_build(b, &pad);

    return ir_expands_to(results, IR_OP(b, "Where", inside, padded, as_scalar(b, node->inputs[2])));
}

bool ir_expand_tile(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    const struct ir_shape *from = ir_input_shape(node, 0), *to = &node->outputs[0]->shape;

    results[0] = node->inputs[0];
    for (int axis = 0; axis < to->rank; axis++) {
        int64_t repeats[IR_MAX_RANK];

        for (int other = 0; other < to->rank; other++)
            repeats[other] = other == axis ? to->dims[axis] / from->dims[axis] : 1;
        if (repeats[axis] > 1)
            results[0] = IR_OP(b, "Tile", results[0], ir_build_ints(b, to->rank, repeats));
    }
    return results[0] != NULL;
}

/* CumSum and CumProd along each axis, of which the run chooses one. */
bool ir_expand_running_axis(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0];
    struct ir_value *chosen = ir_build_with(b, "Mod", as_scalar(b, node->inputs[1]), x->shape.rank);

    for (int axis = 0; !ir_is_constant(node->inputs[1]) && axis < x->shape.rank; axis++) {
        struct ir_value *y = IR_AGAIN(b, node, x, ir_build_scalar(b, IR_I64, axis));

        results[0] = axis == 0
            ? y
            : IR_OP(b, "Where", ir_build_with(b, "Equal", chosen, axis), y, results[0]);
    }
    return results[0] != NULL;
}

bool ir_expand_fourier_axis(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    int rank = ir_input_shape(node, 0)->rank;
    int64_t axis, order[IR_MAX_RANK];

    if (ir_constant_ints(ir_input(node, 2), &axis, 1) != 1 || wrapped_axis(axis, rank) == rank - 2)
        return false;
    axis = wrapped_axis(axis, rank);
    for (int i = 0; i < rank; i++)
        order[i] = i == axis ? rank - 2 : i == rank - 2 ? axis : i;

    struct ir_value *turned = ir_build_transpose(b, node->inputs[0], order);

    turned = IR_AGAIN(b, node, turned, node->inputs[1], ir_build_scalar(b, IR_I64, -2));
    return ir_expands_to(results, ir_build_transpose(b, turned, order));
}

/* The first two axes become one, whose rows are gathered. */
bool ir_expand_reversal(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = node->inputs[0];
    struct ir_shape plane = IR_SHAPE(x->shape.dims[0], x->shape.dims[1]);
    int time_axis = ir_attr_int(node, "time_axis", 0) != 0;
    struct ir_value *places[] = {ir_build_count(b, &plane, 0), ir_build_count(b, &plane, 1)};
    struct ir_value *lengths = ir_build_cast(b, node->inputs[1], IR_I64);

    /* A length past the end would reach into the rows of another item. */
    lengths = ir_build_with(b, "Min", lengths, (double)plane.dims[time_axis]);
    lengths = ir_build_along(b, ir_build_with(b, "Max", lengths, 0), 2, !time_axis);

    struct ir_value *time = places[time_axis], *within = IR_OP(b, "Less", time, lengths);

    places[time_axis] =
        IR_OP(b, "Where", within, IR_OP(b, "Sub", ir_build_with(b, "Sub", lengths, 1), time), time);

    struct ir_value *rows =
        IR_OP(b, "Add", ir_build_scaled(b, places[0], (double)plane.dims[1]), places[1]);

    x = ir_build_reshape(
        b, x, IR_SHAPE(ir_shape_elements(&plane), ir_shape_product(&x->shape, 2, x->shape.rank)));
    return ir_expands_to(
        results, ir_build_reshape(b, IR_OP(b, "Gather", x, rows), node->outputs[0]->shape));
}

bool ir_expand_cache_update(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *cache = node->inputs[0], *update = node->inputs[1];
    int axis = ir_axis_of(node, -2);
    struct ir_value *places = ir_build_count(b, &update->shape, axis);

    b->keep_constant_nodes = true;
    if (ir_input(node, 2) != NULL)
        places = IR_OP(b, "Add", places,
            ir_build_along(b, ir_build_cast(b, node->inputs[2], IR_I64), cache->shape.rank, 0));
    if (strcmp(ir_attr_string(node, "mode", "linear"), "circular") == 0)
        places = ir_build_with(b, "Mod", places, (double)cache->shape.dims[axis]);
    return ir_expands_to(results,
        IR_BUILD(b, "ScatterElements", IR_IN(cache, stretched(b, places, update), update),
            IR_WITH(IR_INT("axis", axis))));
}

/* Each axis adds its coordinate times one column of the matrix to the last column. */
bool ir_expand_affine_grid(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    const struct ir_shape *shape = &node->outputs[0]->shape;
    struct ir_value *matrices = node->inputs[0];
    struct ir_shape column = *shape;
    bool corners = ir_attr_int(node, "align_corners", 0) != 0;
    int axes = shape->rank - 2;

    for (int axis = 1; axis <= axes; axis++)
        column.dims[axis] = 1;
    results[0] = ir_build_reshape(b, ir_build_slice(b, matrices, 2, axes, axes + 1), column);
    for (int i = 0; i < axes; i++) {
        double size = (double)shape->dims[axes - i], step = 2 / fmax(size - corners, 1);
        struct ir_value *places = ir_build_cast(b, ir_build_count(b, shape, axes - i), IR_F64);

        places =
            ir_build_with(b, "Add", ir_build_scaled(b, places, step), corners ? -1 : step / 2 - 1);
        places = ir_build_cast(b, places, matrices->type);
        results[0] = IR_OP(b, "Add", results[0],
            IR_OP(b, "Mul", places,
                ir_build_reshape(b, ir_build_slice(b, matrices, 2, i, i + 1), column)));
    }
    return results[0] != NULL;
}
