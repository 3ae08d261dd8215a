/* Random numbers. They follow from the node's seed, or its name, so that every run repeats. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "libcommon/base/random.h"
#include "libcommon/ops/call.h"
#include "libcommon/ops/families.h"

static struct ir_random generator_of(const struct ir_node *node)
{
    const char *name = ir_user_name(node);
    float seed = ir_get_float(node, "seed");

    return (struct ir_random){
        isnan(seed) ? XXH3_64bits(name, strlen(name)) : XXH3_64bits(&seed, sizeof seed)};
}

static bool infer_random(struct ir_call *call)
{
    const struct ir_tensor *model = ir_arg(call, 0);
    struct ir_ints dims;
    enum ir_type type;

    if (!ir_check_types(call, ir_is(call->node, "Bernoulli") ? "f" : "v")
        || !ir_type_attribute(call, "dtype", model != NULL ? model->type : IR_F32, &type))
        return false;
    if (model != NULL)
        return ir_yield(call, 0, type, model->shape);
    if (!ir_attribute_ints(call, "shape", &dims) || !ir_check_result_rank(call, dims.count))
        return false;
    struct ir_shape shape = {dims.count};

    for (int axis = 0; axis < dims.count; axis++) {
        shape.dims[axis] = dims.at[axis];
        if (!ir_check_range(call, "a dimension", dims.at[axis], 0, IR_MAX_ELEMENTS))
            return false;
    }
    return ir_yield(call, 0, type, shape);
}

static bool fill_random(
    struct ir_call *call, double (*draw)(struct ir_random *), double shift, double scale)
{
    struct ir_random random = generator_of(call->node);

    for (int64_t i = 0, count = ir_tensor_elements(&call->outputs[0]); i < count; i++)
        ir_tensor_set_real(&call->outputs[0], i, shift + scale * draw(&random));
    return true;
}

static bool run_normal(struct ir_call *call)
{
    return fill_random(call, ir_random_normal, ir_get_float(call->node, "mean"),
        ir_get_float(call->node, "scale"));
}

static bool run_uniform(struct ir_call *call)
{
    double low = ir_get_float(call->node, "low");

    return fill_random(call, ir_random_uniform, low, ir_get_float(call->node, "high") - low);
}

static bool run_bernoulli(struct ir_call *call)
{
    struct ir_random random = generator_of(call->node);

    for (int64_t i = 0, count = ir_tensor_elements(&call->outputs[0]); i < count; i++)
        ir_tensor_set_int(
            &call->outputs[0], i, ir_random_uniform(&random) < ir_tensor_real(call->inputs[0], i));
    return true;
}

static bool infer_multinomial(struct ir_call *call)
{
    int64_t samples = ir_get_int(call->node, "sample_size");
    enum ir_type type;

    return ir_check_types(call, "f") && ir_check_rank(call, 0, 2, 2)
        && ir_check_range(call, "sample_size", samples, 1, IR_MAX_ELEMENTS)
        && ir_type_attribute(call, "dtype", IR_I32, &type)
        && ir_yield(call, 0, type, IR_SHAPE(ir_arg_shape(call, 0, 2).dims[0], samples));
}

/* The largest log-probability after Gumbel noise is a draw from the distribution. */
static bool run_multinomial(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    struct ir_random random = generator_of(call->node);
    int64_t classes = call->inputs[0]->shape.dims[1], count = ir_tensor_elements(y);
    double *scores = IR_SCRATCH(call, double, classes);

    if (scores == NULL || !ir_check_steps(call, (double)count * (double)classes))
        return false;
    for (int64_t i = 0; i < count; i++) {
        ir_load_reals(call->inputs[0], IR_RUN_OF(i / y->shape.dims[1] * classes, classes), scores);
        for (int64_t k = 0; k < classes; k++)
            scores[k] -= log(-log(ir_random_uniform(&random)));
        ir_tensor_set_int(y, i, ir_first_largest(scores, classes));
    }
    return true;
}

static const struct ir_attribute_spec random_normal_attributes[] = {IR_INT_OR("dtype", IR_F32),
    IR_FLOAT_OR("mean", 0), IR_FLOAT_OR("scale", 1), IR_FLOAT_OR("seed", NAN),
    {"shape", IR_ATTR_INTS}, {NULL}};
static const struct ir_attribute_spec random_uniform_attributes[] = {IR_INT_OR("dtype", IR_F32),
    IR_FLOAT_OR("high", 1), IR_FLOAT_OR("low", 0), IR_FLOAT_OR("seed", NAN),
    {"shape", IR_ATTR_INTS}, {NULL}};

const struct ir_op ir_chance_ops[] = {
    {"Bernoulli", NULL, 15, {1, 1}, IR_RANDOM, infer_random, run_bernoulli,
        IR_TAKES(IR_INT_OR("dtype", 0), IR_FLOAT_OR("seed", NAN))},
    {"Multinomial", NULL, 7, {1, 1}, IR_RANDOM, infer_multinomial, run_multinomial,
        IR_TAKES(
            IR_INT_OR("dtype", IR_I32), IR_INT_OR("sample_size", 1), IR_FLOAT_OR("seed", NAN))},
    {"RandomNormal", NULL, 1, {0, 0}, IR_RANDOM, infer_random, run_normal,
        .attributes = random_normal_attributes},
    {"RandomNormalLike", NULL, 1, {1, 1}, IR_RANDOM, infer_random, run_normal,
        IR_TAKES(IR_INT_OR("dtype", 0), IR_FLOAT_OR("mean", 0), IR_FLOAT_OR("scale", 1),
            IR_FLOAT_OR("seed", NAN))},
    {"RandomUniform", NULL, 1, {0, 0}, IR_RANDOM, infer_random, run_uniform,
        .attributes = random_uniform_attributes},
    {"RandomUniformLike", NULL, 1, {1, 1}, IR_RANDOM, infer_random, run_uniform,
        IR_TAKES(IR_INT_OR("dtype", 0), IR_FLOAT_OR("high", 1), IR_FLOAT_OR("low", 0),
            IR_FLOAT_OR("seed", NAN))},
    {NULL},
};
