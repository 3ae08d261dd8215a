/* Reading and writing at computed places, with the plain gathers and scatters and with masks. */
#include <math.h>

#include "libcommon/decompose/rules.h"

/* The batch axes become one, and each tuple gets its place on that in front. */
static struct ir_value *gather_with_batch_index(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *tuples = ir_input(a->node, 1);
    struct ir_shape data = x->shape, result = a->y->shape;
    int batch_axes = (int)ir_get_int(a->node, "batch_dims"), last = tuples->shape.rank - 1;

    if (batch_axes < 1 || ir_shape_elements(&tuples->shape) <= 0
        || ir_shape_elements(&tuples->shape) > IR_LARGEST_TABLE)
        return NULL;

    int64_t batch = ir_shape_product(&data, 0, batch_axes);
    int64_t each = ir_shape_product(&tuples->shape, batch_axes, last);

    for (int axis = 1; axis < batch_axes; axis++)
        ir_shape_remove(&data, 0);
    data.dims[0] = batch;
    tuples = ir_build_reshape(a->b, tuples, IR_SHAPE(batch, each, tuples->shape.dims[last]));

    struct ir_value *items = ir_build_count(a->b, &IR_SHAPE(batch, each, 1), 0);

    items = IR_OP(a->b, "Expand", items, IR_BUILD_INTS(a->b, batch, each, 1));
    tuples = IR_BUILD(a->b, "Concat", IR_IN(items, tuples), IR_WITH(IR_INT("axis", 2)));
    x = IR_OP(a->b, "GatherND", ir_build_reshape(a->b, x, data), tuples);
    return ir_build_reshape(a->b, x, result);
}

/* The first two axes become one, whose rows are gathered. */
static struct ir_value *reverse_by_gather(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    struct ir_shape plane = IR_SHAPE(x->shape.dims[0], x->shape.dims[1]);
    int time_axis = ir_get_flag(a->node, "time_axis");
    struct ir_value *places[] = {ir_build_count(a->b, &plane, 0), ir_build_count(a->b, &plane, 1)};
    struct ir_value *lengths = ir_build_cast(a->b, a->node->inputs[1], IR_I64);

    /* A length past the end would reach into the rows of another item. */
    lengths = ir_build_with(a->b, "Min", lengths, (double)plane.dims[time_axis]);
    lengths = ir_build_along(a->b, ir_build_with(a->b, "Max", lengths, 0), 2, !time_axis);

    struct ir_value *time = places[time_axis], *within = IR_OP(a->b, "Less", time, lengths);

    places[time_axis] = IR_OP(a->b, "Where", within,
        IR_OP(a->b, "Sub", ir_build_with(a->b, "Sub", lengths, 1), time), time);

    struct ir_value *rows =
        IR_OP(a->b, "Add", ir_build_scaled(a->b, places[0], (double)plane.dims[1]), places[1]);

    x = ir_build_reshape(a->b, x,
        IR_SHAPE(ir_shape_elements(&plane), ir_shape_product(&x->shape, 2, x->shape.rank)));
    return ir_build_reshape(a->b, IR_OP(a->b, "Gather", x, rows), a->y->shape);
}

static struct ir_value *cache_by_scatter(struct ir_attempt *a)
{
    struct ir_value *cache = a->x, *update = a->node->inputs[1];
    int axis = ir_get_axis(a->node);
    struct ir_value *places = ir_build_count(a->b, &update->shape, axis);

    a->b->keep_constant_nodes = true;
    if (ir_input(a->node, 2) != NULL)
        places = IR_OP(a->b, "Add", places,
            ir_build_along(
                a->b, ir_build_cast(a->b, a->node->inputs[2], IR_I64), cache->shape.rank, 0));
    if (ir_word_is(a->node, "mode", "circular"))
        places = ir_build_with(a->b, "Mod", places, (double)cache->shape.dims[axis]);
    return IR_BUILD(a->b, "ScatterElements",
        IR_IN(cache, ir_build_stretched(a->b, places, update), update),
        IR_WITH(IR_INT("axis", axis)));
}

/* A scatter seen as `updates` rows that go among `places` rows, for each outer and inner element.
 */
struct scatter {
    int64_t outer, places, updates, inner;
};

static const struct reduction {
    const char *word, *of_two, *of_many;
    double neutral; /* NAN where the data's own element serves */
} reductions[] = {
    {"add", "Add", "ReduceSum", 0},
    {"mul", "Mul", "ReduceProd", 1},
    {"max", "Max", "ReduceMax", NAN},
    {"min", "Min", "ReduceMin", NAN},
};

/* NULL for a plain scatter, and where the mask or its reduction cannot be had. */
static const struct reduction *reduction_of(const struct ir_node *node)
{
    enum ir_type type = ir_input(node, 0)->type;

    if (ir_shape_elements(ir_input_shape(node, 0)) <= 0
        || ir_shape_elements(ir_input_shape(node, 1)) <= 0
        || ir_shape_elements(ir_input_shape(node, 2)) <= 0
        || !(ir_type_is_float(type) || (ir_type_is_integer(type) && ir_type_size(type) >= 4)))
        return NULL;
    for (int i = 0; i < IR_COUNT(reductions); i++)
        if (ir_word_is(node, "reduction", reductions[i].word))
            return &reductions[i];
    return NULL;
}

static bool is_affordable(struct scatter s)
{
    return s.updates <= IR_LARGEST_TABLE / (s.outer * s.places * s.inner);
}

/* Every place is compared with every index, so indices that repeat all take effect. */
static struct ir_value *scatter_by_mask(
    struct ir_builder *b, struct scatter s, struct ir_value *indices)
{
    const struct reduction *reduction = reduction_of(b->source);
    struct ir_value *x = ir_input(b->source, 0), *updates = ir_input(b->source, 2);
    struct ir_value *mask =
        IR_OP(b, "Equal", indices, ir_build_count(b, &IR_SHAPE(s.places, 1, 1), 0));
    struct ir_value *others = isnan(reduction->neutral)
        ? ir_build_reshape(b, x, IR_SHAPE(s.outer, s.places, 1, s.inner))
        : ir_build_scalar(b, x->type, reduction->neutral);

    updates = ir_build_reshape(b, updates, IR_SHAPE(s.outer, 1, s.updates, s.inner));
    updates = IR_OP(b, "Where", mask, updates, others);
    updates = IR_OP(b, reduction->of_many, updates, IR_BUILD_INTS(b, 2));
    return IR_OP(b, reduction->of_two, x, ir_build_reshape(b, updates, x->shape));
}

static struct ir_value *scatter_tuples(struct ir_attempt *a)
{
    const struct ir_shape *data = &a->x->shape, *tuples = ir_input_shape(a->node, 1);
    int64_t strides[IR_MAX_RANK];

    if (reduction_of(a->node) == NULL)
        return NULL;

    int width = (int)tuples->dims[tuples->rank - 1];
    struct scatter s = {1, ir_shape_product(data, 0, width), ir_shape_elements(tuples) / width,
        ir_shape_product(data, width, data->rank)};

    if (!is_affordable(s))
        return NULL;
    for (int axis = 0; axis < width; axis++)
        strides[axis] = ir_shape_product(data, axis + 1, width);

    /* The remainder counts a negative index from the end. */
    struct ir_value *indices =
        ir_build_reshape(a->b, ir_input(a->node, 1), IR_SHAPE(s.updates, width));

    indices = IR_OP(a->b, "Mod", indices, ir_build_ints(a->b, width, data->dims));
    indices = IR_OP(a->b, "Mul", indices, ir_build_ints(a->b, width, strides));
    return scatter_by_mask(a->b, s, IR_OP(a->b, "ReduceSum", indices, IR_BUILD_INTS(a->b, 1)));
}

static struct ir_value *scatter_elements(struct ir_attempt *a)
{
    const struct ir_shape *data = &a->x->shape;
    struct ir_value *indices = ir_input(a->node, 1);
    int axis = ir_get_axis(a->node);

    if (reduction_of(a->node) == NULL)
        return NULL;

    struct scatter s = {ir_shape_product(data, 0, axis), data->dims[axis],
        indices->shape.dims[axis], ir_shape_product(data, axis + 1, data->rank)};
    struct ir_shape whole = *data;

    whole.dims[axis] = s.updates;
    if (!is_affordable(s) || !ir_shape_equal(&whole, &indices->shape))
        return NULL;
    indices = ir_build_with(a->b, "Mod", ir_build_cast(a->b, indices, IR_I64), (double)s.places);
    return scatter_by_mask(
        a->b, s, ir_build_reshape(a->b, indices, IR_SHAPE(s.outer, 1, s.updates, s.inner)));
}

const struct ir_decomposition ir_indexed_forms[] = {
    {"index-the-batch", "a GatherND's batch axes become one more index", "GatherND",
        gather_with_batch_index, IR_GENERAL},
    {"reverse-by-gather", "ReverseSequence becomes a Gather", "ReverseSequence", reverse_by_gather,
        IR_GENERAL},
    {"cache-by-scatter", "TensorScatter becomes a ScatterElements", "TensorScatter",
        cache_by_scatter, IR_GENERAL},
    {"tuples-by-mask", "a ScatterND that reduces becomes a mask and a reduction", "ScatterND",
        scatter_tuples, IR_COSTLY},
    {"elements-by-mask", "a ScatterElements that reduces becomes a mask and a reduction",
        "ScatterElements", scatter_elements, IR_COSTLY},
    {0},
};
