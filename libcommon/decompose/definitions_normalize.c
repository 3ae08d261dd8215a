/* The normalizations, as means and elementwise arithmetic. */
#include "libcommon/decompose/definitions.h"

/* A vector of one element a channel, shaped and typed to broadcast over `x`. */
static struct ir_value *along_channels(
    struct ir_builder *b, struct ir_value *vector, const struct ir_value *x)
{
    struct ir_shape shape = IR_SHAPE(IR_UNKNOWN);

    if (vector == NULL || x == NULL)
        return NULL;
    while (shape.rank < x->shape.rank - 1)
        shape.dims[shape.rank++] = 1;
    vector = ir_build_cast(b, vector, x->type);
    if (shape.rank == 1)
        return vector;
    return IR_OP(b, "Reshape", vector, ir_build_ints(b, shape.rank, shape.dims));
}

static struct ir_value *scale_channels(
    struct ir_builder *b, struct ir_value *x, struct ir_value *scale, struct ir_value *shift)
{
    struct ir_value *scaled = IR_OP(b, "Mul", x, along_channels(b, scale, x));

    return IR_OP(b, "Add", scaled, along_channels(b, shift, x));
}

struct standardized {
    struct ir_value *result, *mean, *deviation;
};

/* Over axes `first` to `end - 1`. Half-precision inputs are widened, or their squares overflow. */
static struct standardized standardize(
    struct ir_builder *b, const struct ir_node *node, struct ir_value *x, int first, int end)
{
    enum ir_type type = ir_input(node, 0)->type;
    struct standardized parts = {NULL};

    x = ir_build_cast(b, x, ir_lane_type(ir_lane_of(type)));
    if (!ir_is(node, "RMSNormalization")) {
        parts.mean = ir_build_reduce(b, "ReduceMean", x, first, end);
        x = IR_OP(b, "Sub", x, parts.mean);
    }
    struct ir_value *variance = ir_build_reduce(b, "ReduceMean", IR_OP(b, "Mul", x, x), first, end);

    parts.deviation =
        IR_OP(b, "Sqrt", ir_build_with(b, "Add", variance, ir_get_float(node, "epsilon")));
    parts.result = ir_build_cast(b, IR_OP(b, "Div", x, parts.deviation), type);
    return parts;
}

struct ir_value *ir_define_batch_normalization(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *given[5];

    if (ir_get_flag(a->node, "training_mode")) {
        ir_fail(a->b->error, a->node, "export the model in evaluation mode",
            "in training mode it has no simpler form");
        return NULL;
    }
    if (!ir_need_rank(a->b, a->node, 0))
        return NULL;
    for (int i = 1; i < 5; i++)
        given[i] = ir_build_cast(a->b, ir_input(a->node, i), ir_lane_type(ir_lane_of(x->type)));
    struct ir_value *deviation =
        IR_OP(a->b, "Sqrt", ir_build_with(a->b, "Add", given[4], ir_get_float(a->node, "epsilon")));
    struct ir_value *scale = IR_OP(a->b, "Div", given[1], deviation);
    struct ir_value *shift = IR_OP(a->b, "Sub", given[2], IR_OP(a->b, "Mul", given[3], scale));

    return scale_channels(a->b, x, scale, shift);
}

struct ir_value *ir_define_instance_normalization(struct ir_attempt *a)
{
    struct ir_value *x = a->x;

    if (!ir_need_rank(a->b, a->node, 0))
        return NULL;
    if (x->shape.rank == 2) {
        ir_fail(a->b->error, a->node, "add a spatial axis with Unsqueeze",
            "an input of rank 2 has no axis to normalize over");
        return NULL;
    }
    x = standardize(a->b, a->node, x, 2, x->shape.rank).result;
    return scale_channels(a->b, x, ir_input(a->node, 1), ir_input(a->node, 2));
}

struct ir_value *ir_define_group_normalization(struct ir_attempt *a)
{
    struct ir_value *x = a->x;

    if (!ir_need_rank(a->b, a->node, 0))
        return NULL;
    struct ir_value *grouped =
        IR_OP(a->b, "Reshape", x, IR_BUILD_INTS(a->b, 0, ir_get_int(a->node, "num_groups"), -1));
    struct ir_value *normal = standardize(a->b, a->node, grouped, 2, 3).result;

    x = IR_OP(a->b, "Reshape", normal, ir_build_shape_of(a->b, x));
    return scale_channels(a->b, x, ir_input(a->node, 1), ir_input(a->node, 2));
}

struct ir_value *ir_define_layer_normalization(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *scale = ir_input(a->node, 1);
    int64_t axis = ir_get_int(a->node, "axis");

    if (axis != -1 && !ir_need_rank(a->b, a->node, 0))
        return NULL;
    struct standardized parts =
        standardize(a->b, a->node, x, (int)(axis < 0 ? axis : axis - x->shape.rank), 0);

    if (ir_output(a->node, 1) != NULL)
        a->results[1] = ir_build_cast(a->b, parts.mean, ir_output(a->node, 1)->type);
    if (ir_output(a->node, 2) != NULL)
        a->results[2] = ir_build_cast(
            a->b, IR_OP(a->b, "Reciprocal", parts.deviation), ir_output(a->node, 2)->type);
    x = IR_OP(a->b, "Mul", ir_build_cast(a->b, parts.result, scale->type), scale);
    return ir_build_plus(a->b, x, ir_input(a->node, 2));
}
