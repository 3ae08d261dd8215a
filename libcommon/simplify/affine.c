/*
 * A constant scale and shift for each channel goes into the weights of the node before it. It never
 * goes into the node after: that would put unnormalized data where a grid must later hold it.
 */
#include <math.h>

#include "libcommon/graph/stage.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/simplify/steps.h"

/* What the copies of a weight that several nodes share may add to the file. */
enum { MAX_COPIED_BYTES = 4 << 20 };
/* Where even the largest float16 weight is below this, most are subnormal and have lost digits. */
#define SMALLEST_SOUND_F16 0x1p-12

struct affine {
    int axis;
    int64_t channels;
    double *scales, *shifts;
};

/* Element `i` of the weights serves channel `i / outer * per_group + i / inner % per_group`. */
struct weight_layout {
    int64_t outer, inner, per_group;
    int axis; /* of the weights */
};

/* Inputs 1 and 2 of each of these are its weights and its bias. */
static bool layout_of(const struct ir_node *node, int *axis, struct weight_layout *layout)
{
    const struct ir_shape *shape = ir_input_shape(node, 1);
    int64_t count = ir_shape_elements(shape);
    bool is_transposed = ir_has_trait(node, IR_TRANSPOSED), is_matmul = ir_is(node, "MatMul");
    int channel_axis = is_transposed
        || (ir_has_trait(node, IR_MULTIPLIES_MATRICES) && !ir_product_form(node).transposes[1]);

    if (!ir_has_trait(node, IR_PRODUCT) && !ir_is(node, "BatchNormalization"))
        return false;
    if (count <= 0 || shape->rank <= channel_axis || (is_matmul && shape->rank != 2))
        return false;
    *axis = is_matmul ? node->outputs[0]->shape.rank - 1 : 1;
    *layout =
        (struct weight_layout){.outer = is_transposed ? count / ir_get_int(node, "group") : count,
            .inner = ir_shape_product(shape, channel_axis + 1, shape->rank),
            .per_group = shape->dims[channel_axis],
            .axis = channel_axis};
    return *axis >= 0 && *axis < node->outputs[0]->shape.rank;
}

/* Reads a plain constant that varies along the channel axis at most, with `rank` axes in all. */
static bool read_channels(
    const struct ir_value *value, int rank, const struct affine *affine, double *numbers)
{
    const struct ir_tensor *constant = ir_plain_constant(value);

    if (constant == NULL || constant->shape.rank > rank)
        return false;

    int64_t count = ir_tensor_elements(constant);
    int axis = affine->axis - (rank - constant->shape.rank);

    if (count != 1
        && (count != affine->channels || axis < 0 || constant->shape.dims[axis] != count))
        return false;
    for (int64_t c = 0; c < affine->channels; c++)
        numbers[c] = ir_tensor_real(constant, count == 1 ? 0 : c);
    return true;
}

static bool is_inference_normalization(const struct ir_node *node)
{
    return !ir_get_flag(node, "training_mode") && ir_output(node, 1) == NULL
        && ir_output(node, 2) == NULL;
}

static bool read_normalization(const struct ir_node *node, struct affine *affine)
{
    const struct ir_tensor *parameters[4];

    for (int i = 0; i < 4; i++) {
        parameters[i] = ir_plain_constant(ir_input(node, i + 1));
        if (parameters[i] == NULL || ir_tensor_elements(parameters[i]) != affine->channels)
            return false;
    }
    for (int64_t c = 0; c < affine->channels; c++) {
        double variance = ir_tensor_real(parameters[3], c) + ir_get_float(node, "epsilon");

        affine->scales[c] = ir_tensor_real(parameters[0], c) / sqrt(variance);
        affine->shifts[c] =
            ir_tensor_real(parameters[1], c) - ir_tensor_real(parameters[2], c) * affine->scales[c];
    }
    return affine->axis == 1 && is_inference_normalization(node);
}

static bool read_arithmetic(const struct ir_node *node, int side, struct affine *affine)
{
    bool scales = ir_is(node, "Mul") || ir_is(node, "Div"), subtracts = ir_is(node, "Sub");

    if ((ir_is(node, "Div") && side == 1)
        || !read_channels(
            node->inputs[1 - side], node->inputs[side]->shape.rank, affine, affine->scales))
        return false;
    for (int64_t c = 0; c < affine->channels; c++) {
        double number = affine->scales[c];

        if (scales) {
            affine->scales[c] = ir_is(node, "Div") ? 1 / number : number;
        } else {
            affine->scales[c] = subtracts && side == 1 ? -1 : 1;
            affine->shifts[c] = subtracts && side == 0 ? -number : number;
        }
    }
    return true;
}

static bool all_equal(const double *numbers, int64_t count, double number)
{
    for (int64_t i = 0; i < count; i++)
        if (numbers[i] != number)
            return false;
    return true;
}

/* False if the type cannot hold the number. */
static bool store(struct ir_value *constant, int64_t index, double number)
{
    ir_tensor_set_real(&constant->tensor, index, number);
    return fabs(number) <= ir_type_info(constant->type)->highest;
}

/* The greatest magnitude that results. NaN counts as infinite. */
static double scale_run(
    struct ir_tensor *to, const struct ir_tensor *from, int64_t first, int64_t count, double scale)
{
    double largest = 0;

    for (int64_t i = first; i < first + count; i++) {
        bool is_f32 = to->type == IR_F32;
        double number = (is_f32 ? ((const float *)from->data)[i] : ir_tensor_real(from, i)) * scale;

        if (is_f32)
            ((float *)to->data)[i] = (float)number;
        else
            ir_tensor_set_real(to, i, number);
        if (!(fabs(number) <= largest))
            largest = isnan(number) ? INFINITY : fabs(number);
    }
    return largest;
}

/* Training leaves a normalization between the product of rounded weights and the next rounding. */
static bool has_trained_codes(const struct ir_node *node, const struct weight_layout *layout)
{
    const struct ir_value *weights = node->inputs[1];
    const struct ir_quant *grid = weights->quant;

    if (!ir_doc_bool(ir_section(node->graph, IR_STAGE_SOURCE), "trained", false)
        || !ir_is_constant(weights) || grid->type != IR_I8 || ir_has_trait(node, IR_TRANSPOSED)
        || (grid->count > 1 && grid->axis != layout->axis))
        return false;
    for (int i = 0; i < grid->count; i++)
        if (grid->zero_points[i] != 0)
            return false;
    return ir_has_trait(node, IR_PRODUCT);
}

/* The codes keep their size and take the scale's sign. False where one cannot. */
static bool scale_codes(struct ir_value *weights, const struct ir_value *old,
    const struct affine *affine, const struct weight_layout *layout)
{
    int64_t count = ir_tensor_elements(&old->tensor);
    struct ir_quant *grid =
        ir_quant_new(old->graph->arena, IR_I8, layout->axis, (int)affine->channels);
    int8_t *codes = IR_NEW(old->graph->arena, int8_t, count);

    for (int c = 0; c < grid->count; c++) {
        double factor = affine->scales[c] != 0 ? fabs(affine->scales[c]) : 1;

        grid->scales[c] = (float)(old->quant->scales[c % old->quant->count] * factor);
        if (!isnormal(grid->scales[c]))
            return false;
    }
    for (int64_t i = 0; i < count; i++) {
        double scale = affine->scales[i / layout->inner % grid->count];
        int code = ((const int8_t *)old->codes)[i] * ((scale > 0) - (scale < 0));

        if (code > INT8_MAX)
            return false;
        codes[i] = (int8_t)code;
    }
    weights->quant = grid;
    weights->codes = codes;
    return true;
}

static struct ir_value *scaled_weights(struct ir_builder *b, const struct ir_value *old,
    const struct affine *affine, const struct weight_layout *layout)
{
    if ((ir_plain_constant(old) == NULL && old->quant == NULL)
        || (int64_t)ir_tensor_bytes(&old->tensor) * (old->use_count - 1) > MAX_COPIED_BYTES)
        return NULL;

    struct ir_value *weights = ir_build_zeros(b, old->type, old->shape);
    int64_t count = ir_tensor_elements(&old->tensor);
    double largest = 0;

    for (int64_t run = 0; weights != NULL && run < count; run += layout->inner) {
        double scale = affine->scales[run / layout->outer * layout->per_group
            + run / layout->inner % layout->per_group];

        largest =
            fmax(largest, scale_run(&weights->tensor, &old->tensor, run, layout->inner, scale));
    }
    if (largest > ir_type_info(old->type)->highest
        || (old->type == IR_F16 && largest < SMALLEST_SOUND_F16))
        return NULL;
    return weights == NULL || old->quant == NULL || scale_codes(weights, old, affine, layout)
        ? weights
        : NULL;
}

static struct ir_value *shifted_bias(
    struct ir_builder *b, const struct ir_node *node, const struct affine *affine, double *old)
{
    const struct ir_value *given = ir_input(node, 2);
    struct affine as_row = {.axis = 1, .channels = affine->channels};

    if (given != NULL && !read_channels(given, 2, &as_row, old))
        return NULL;

    struct ir_value *bias = ir_build_zeros(b, node->inputs[1]->type, IR_SHAPE(affine->channels));
    double beta = ir_product_form(node).beta;

    for (int64_t c = 0; bias != NULL && c < affine->channels; c++)
        if (!store(bias, c, beta * old[c] * affine->scales[c] + affine->shifts[c]))
            return NULL;
    return bias;
}

/* The new constant takes the name of the old one when it was its last reader. */
static void set_constant(struct ir_node *node, int index, struct ir_value *constant)
{
    struct ir_value *old = ir_input(node, index);

    ir_node_set_input(node, index, constant);
    if (old != NULL && !ir_is_needed(old))
        ir_value_swap_names(old, constant);
}

static bool apply_affine(struct ir_builder *b, struct ir_node *target, const struct affine *affine,
    const struct weight_layout *layout, struct ir_arena *scratch)
{
    struct ir_value *weights = target->inputs[1], *bias = NULL;
    bool needs_bias =
        ir_input(target, 2) != NULL || !all_equal(affine->shifts, affine->channels, 0);

    /* A float bias beside integer weights would be rounded to the accumulator's grid. */
    if ((weights->quant != NULL && !has_trained_codes(target, layout))
        || (needs_bias && ir_is(target, "MatMul") && target->inputs[0]->shape.rank != 2))
        return false;
    if (needs_bias) {
        bias = shifted_bias(b, target, affine, IR_NEW(scratch, double, affine->channels));
        if (bias == NULL)
            return false;
    }
    if (!all_equal(affine->scales, affine->channels, 1)) {
        weights = scaled_weights(b, weights, affine, layout);
        if (weights == NULL)
            return false;
        set_constant(target, 1, weights);
    }
    if (bias != NULL)
        set_constant(target, 2, bias);
    if (bias != NULL && ir_is(target, "MatMul"))
        ir_node_set_op(target, "", "Gemm");
    ir_attr_remove(target, "beta");
    return true;
}

/* Looks through a reshape that leaves batch and channels alone, as around a 1-D convolution. */
static struct ir_node *node_before(const struct ir_value *value)
{
    struct ir_node *producer = ir_inner(value, NULL, 1);

    if (!ir_only_reshapes(producer))
        return producer;

    const struct ir_value *inner = producer->inputs[0];
    bool keeps_channels = inner->shape.rank >= 2 && value->shape.rank >= 2
        && ir_shape_is_static(&value->shape) && inner->shape.dims[0] == value->shape.dims[0]
        && inner->shape.dims[1] == value->shape.dims[1];

    return keeps_channels && !ir_is(inner->producer, "MatMul") ? ir_inner(inner, NULL, 1) : NULL;
}

static bool fold_into_weights(struct ir_builder *b, struct ir_node *node)
{
    bool normalizes = ir_is(node, "BatchNormalization");
    int side = !normalizes && ir_is_constant(node->inputs[0]);
    const struct ir_value *middle = node->inputs[side];
    struct ir_node *target = node_before(middle);
    struct weight_layout layout;
    struct affine affine = {0};

    if (target == NULL || !ir_type_is_float(middle->type) || !is_inference_normalization(target)
        || !layout_of(target, &affine.axis, &layout) || middle->shape.dims[affine.axis] < 1)
        return false;

    struct ir_arena scratch = {0};

    affine.channels = middle->shape.dims[affine.axis];
    affine.scales = IR_NEW(&scratch, double, affine.channels);
    affine.shifts = IR_NEW(&scratch, double, affine.channels);

    bool folded =
        (normalizes ? read_normalization(node, &affine) : read_arithmetic(node, side, &affine))
        && apply_affine(b, target, &affine, &layout, &scratch);

    ir_arena_clear(&scratch);
    if (folded) {
        ir_node_merge_origins(target, node);
        ir_absorb_reader(middle->producer, node);
    }
    return folded;
}

static bool is_row_for(const struct ir_value *value, const struct ir_value *product)
{
    const struct ir_shape *shape = &product->shape;

    return ir_plain_constant(value) != NULL && ir_type_is_float(value->type) && shape->rank > 0
        && value->shape.rank == 1 && value->shape.dims[0] == shape->dims[shape->rank - 1];
}

/* A batched MatMul holds no bias, so the scale first changes places with the Add. */
static bool scale_before_bias(struct ir_builder *b, struct ir_node *node)
{
    int side = ir_is_constant(node->inputs[0]);
    const struct ir_node *sum = ir_inner(node->inputs[side], "Add", 1);
    int sum_side = ir_is_constant(ir_input(sum, 0));
    struct ir_value *product = ir_input(sum, sum_side), *scale = node->inputs[1 - side];
    const struct ir_value *weights = ir_input(ir_inner(product, "MatMul", 1), 1);

    if (ir_plain_constant(weights) == NULL || weights->shape.rank != 2 || weights->use_count != 1
        || !is_row_for(scale, product) || !is_row_for(sum->inputs[1 - sum_side], product))
        return false;
    b->keep_constant_nodes = false;

    struct ir_value *bias = IR_OP(b, "Mul", sum->inputs[1 - sum_side], scale);

    return ir_build_replace(b, IR_OP(b, "Add", IR_OP(b, "Mul", product, scale), bias));
}

const struct ir_rule ir_affine_rules[] = {
    {"batch-normalization", "BatchNormalization goes into the convolution or Gemm before it",
        "BatchNormalization", .apply = fold_into_weights},
    {"channel-arithmetic", "a constant for each channel goes into the weights before it",
        "Add Sub Mul Div", .apply = fold_into_weights},
    {"scale-before-bias", "(x W + b) c becomes x (W c) + b c", "Mul", .apply = scale_before_bias},
    {0},
};
