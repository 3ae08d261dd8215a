/* The models and steps of ai.onnx.ml that become tensor operators, so that they can be offloaded.
 */
#include "libcommon/ops/ml.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libcommon/ops/expand.h"
#include "libcommon/ops/families.h"

/* SOFTMAX_ZERO leaves scores this near zero out. */
#define NEAR_ZERO 1e-7F

bool ir_read_transform(const struct ir_call *call, int *transform)
{
    int64_t number = ir_is(call->node, "TreeEnsemble")
        ? ir_get_int(call->node, "post_transform")
        : ir_get_choice(call->node, "post_transform");

    *transform = (int)number;
    return ir_check_range(call, "post_transform", number, IR_AS_IS, IR_PROBIT);
}

/* The normal distribution's quantile, by bisection. */
static double probit(double probability)
{
    double low = -40, high = 40;

    if (!(probability > 0 && probability < 1))
        return probability == 0 ? -INFINITY : probability == 1 ? INFINITY : NAN;
    for (int i = 0; i < 64; i++) {
        double middle = (low + high) / 2;

        *(erfc(-middle * M_SQRT1_2) / 2 < probability ? &low : &high) = middle;
    }
    return low;
}

void ir_transform_scores(enum ir_transform transform, double *scores, int64_t count)
{
    double top = scores[ir_first_largest(scores, count)], sum = 0;

    for (int64_t i = 0; transform != IR_AS_IS && i < count; i++) {
        if (transform == IR_LOGISTIC)
            scores[i] = 1 / (1 + exp(-scores[i]));
        else if (transform == IR_PROBIT)
            scores[i] = probit(scores[i]);
        else if (transform == IR_SOFTMAX_ZERO && fabs(scores[i]) <= NEAR_ZERO)
            scores[i] = 0;
        else
            sum += scores[i] = exp(scores[i] - top);
    }
    for (int64_t i = 0; sum > 0 && i < count; i++)
        scores[i] /= sum;
}

bool ir_table_shape(const struct ir_call *call, struct ir_shape *shape)
{
    *shape = ir_arg_shape(call, 0, 2);
    if (shape->rank == 1)
        ir_shape_insert(shape, 0, 1);
    return ir_check_types(call, "n") && ir_check_rank(call, 0, 1, 2);
}

static const char *const label_lists[] = {
    "classlabels_strings", "classlabels_ints", "classlabels_int64s", NULL};

bool ir_read_labels(const struct ir_call *call, struct ir_tensor *labels)
{
    return ir_first_list(call->node, label_lists, labels)
        || IR_INVALID(call, "it has no class labels");
}

bool ir_yield_classes(struct ir_call *call, int64_t columns)
{
    struct ir_tensor labels;
    struct ir_shape table;

    return ir_table_shape(call, &table) && ir_read_labels(call, &labels)
        && ir_yield(call, 0, labels.type, IR_SHAPE(table.dims[0]))
        && ir_yield(call, 1, IR_F32, IR_SHAPE(table.dims[0], columns));
}

void ir_store_class(struct ir_call *call, int64_t row, int64_t label, const double *scores)
{
    struct ir_tensor labels, *table = ir_result(call, 1);

    if (ir_result(call, 0) != NULL && ir_read_labels(call, &labels))
        memcpy(ir_element(&call->outputs[0], row), ir_element(&labels, label),
            ir_type_size(labels.type));
    if (table != NULL)
        ir_store_reals(table, IR_RUN_OF(row * table->shape.dims[1], table->shape.dims[1]), scores);
}

static struct ir_value *as_floats(struct ir_builder *b, const struct ir_node *node, int index)
{
    return ir_build_cast(b, ir_input(node, index), IR_F32);
}

static struct ir_value *as_rows(struct ir_builder *b, struct ir_value *x)
{
    return x != NULL && x->shape.rank == 1 ? IR_OP(b, "Unsqueeze", x, IR_BUILD_INTS(b, 0)) : x;
}

static bool expand_scaler(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = ir_input(node, 0);

    if (x->type != IR_F64)
        x = as_floats(b, node, 0);
    for (int step = 0; x != NULL && step < 2; step++) {
        struct ir_value *list = ir_build_attribute(b, node, step == 0 ? "offset" : "scale");

        if (list != NULL)
            x = IR_OP(b, step == 0 ? "Sub" : "Mul", x, ir_build_cast(b, list, x->type));
    }
    return ir_expands_to(results, ir_build_cast(b, x, IR_F32));
}

static bool expand_normalizer(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = as_floats(b, node, 0);
    int power = ir_get_choice(node, "norm");

    if (power > 0)
        return ir_expands_to(results,
            IR_BUILD(
                b, "LpNormalization", IR_IN(x), IR_WITH(IR_INT("axis", -1), IR_INT("p", power))));
    struct ir_value *top = ir_build_reduce(b, "ReduceMax", x, -1, 0);
    struct ir_value *is_zero = ir_build_cast(b, ir_build_with(b, "Equal", top, 0), IR_F32);

    return ir_expands_to(results, IR_OP(b, "Div", x, IR_OP(b, "Add", top, is_zero)));
}

static bool expand_binarizer(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum ir_type type = ir_input(node, 0)->type;
    struct ir_value *x =
        type == IR_F32 ? ir_input(node, 0) : ir_build_cast(b, ir_input(node, 0), IR_F64);
    struct ir_value *above = ir_build_with(b, "Greater", x, ir_get_float(node, "threshold"));

    return ir_expands_to(results, ir_build_cast(b, above, type));
}

static bool expand_imputer(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_call call = ir_call_of(b, node);
    struct ir_value *x = ir_input(node, 0), *missing;
    bool real = ir_type_is_float(x->type);
    float marker = ir_get_float(node, "replaced_value_float");
    struct ir_value *fill =
        ir_build_attribute(b, node, real ? "imputed_value_floats" : "imputed_value_int64s");

    if (fill == NULL)
        return IR_INVALID(&call, "it has no imputed values for %s", ir_type_name(x->type));
    if (real)
        missing = isnan(marker) ? IR_OP(b, "IsNaN", x) : ir_build_with(b, "Equal", x, marker);
    else
        missing = IR_OP(b, "Equal", x,
            ir_build_cast(b, IR_BUILD_INTS(b, ir_get_int(node, "replaced_value_int64")), x->type));
    return ir_expands_to(results, IR_OP(b, "Where", missing, ir_build_cast(b, fill, x->type), x));
}

static bool expand_extractor(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *indices = ir_input(node, 1);

    if (!ir_need_rank(b, node, 0))
        return false;
    if (indices->shape.rank != 1)
        indices = IR_OP(b, "Reshape", indices, IR_BUILD_INTS(b, -1));
    struct ir_value *x = as_rows(b, ir_input(node, 0));

    return ir_expands_to(
        results, IR_BUILD(b, "Gather", IR_IN(x, indices), IR_WITH(IR_INT("axis", -1))));
}

/* Each input is cut, or padded with zeros, to its listed width. */
static bool expand_vectorizer(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_call call = ir_call_of(b, node);
    struct ir_value **parts = IR_NEW(b->graph->arena, struct ir_value *, node->input_count);
    int count;
    const int64_t *widths = ir_attr_ints(node, "inputdimensions", &count);

    if (count != node->input_count)
        return IR_INVALID(&call, "it lists %d widths for %d inputs", count, node->input_count);
    if (!ir_need_static(b, node, count))
        return false;
    for (int i = 0; i < count; i++) {
        struct ir_value *part = as_rows(b, as_floats(b, node, i));

        if (part != NULL && part->shape.rank != 2)
            part = IR_OP(b, "Flatten", part);
        if (part == NULL || !ir_check_range(&call, "a width", widths[i], 0, IR_MAX_ELEMENTS))
            return false;
        int64_t growth = widths[i] - part->shape.dims[1];

        parts[i] = growth == 0 ? part : IR_OP(b, "Pad", part, IR_BUILD_INTS(b, 0, 0, 0, growth));
    }
    return ir_expands_to(results,
        IR_BUILD(b, "Concat", .input_count = count, .inputs = parts, IR_WITH(IR_INT("axis", 1))));
}

/* The coefficients of a ratio of two cubics, highest first. */
struct ratio {
    double above[4], below[4];
};

static struct ir_value *build_cubic(
    struct ir_builder *b, struct ir_value *x, const double *coefficients)
{
    struct ir_value *sum = ir_build_scalar(b, IR_F32, coefficients[0]);

    for (int i = 1; i < 4; i++)
        sum = ir_build_with(b, "Add", IR_OP(b, "Mul", x, sum), coefficients[i]);
    return sum;
}

static struct ir_value *build_ratio(
    struct ir_builder *b, struct ir_value *x, const struct ratio *ratio)
{
    struct ir_value *above = build_cubic(b, x, ratio->above);

    return IR_OP(b, "Div", above, build_cubic(b, x, ratio->below));
}

/* The normal quantile to float32's precision: Wichura's algorithm AS 241, in its 7-digit form. */
static struct ir_value *build_probit(struct ir_builder *b, struct ir_value *p)
{
    static const struct ratio middle = {{59.109374720, 159.29113202, 50.434271938, 3.3871327179},
        {67.187563600, 78.757757664, 17.895169469, 1}};
    static const struct ratio near = {{0.17023821103, 1.3067284816, 2.7568153900, 1.4234372777},
        {0, 0.12021132975, 0.73700164250, 1}};
    static const struct ratio far = {{0.017337203997, 0.42868294337, 3.0812263860, 6.6579051150},
        {0, 0.012258202635, 0.24197894225, 1}};
    struct ir_value *q = ir_build_with(b, "Sub", p, 0.5);
    struct ir_value *room =
        ir_build_with(b, "Add", IR_OP(b, "Neg", IR_OP(b, "Mul", q, q)), 0.180625);
    struct ir_value *central = IR_OP(b, "Mul", q, build_ratio(b, room, &middle));
    struct ir_value *least = IR_OP(b, "Min", p, ir_build_with(b, "Add", IR_OP(b, "Neg", p), 1));
    struct ir_value *r = IR_OP(b, "Sqrt", IR_OP(b, "Neg", IR_OP(b, "Log", least)));
    struct ir_value *inner = build_ratio(b, ir_build_with(b, "Sub", r, 1.6), &near);
    struct ir_value *outer = build_ratio(b, ir_build_with(b, "Sub", r, 5), &far);
    struct ir_value *tail = IR_OP(b, "Where", ir_build_with(b, "Greater", r, 5), outer, inner);

    tail = IR_OP(b, "Where", ir_build_with(b, "Equal", least, 0), r, tail);
    tail = IR_OP(b, "Mul", tail, IR_OP(b, "Sign", q));
    return IR_OP(b, "Where", ir_build_with(b, "Less", room, 0), tail, central);
}

static struct ir_value *build_transform(struct ir_builder *b, struct ir_value *scores)
{
    struct ir_call call = ir_call_of(b, b->source);
    int transform;

    if (!ir_read_transform(&call, &transform))
        return NULL;
    if (transform == IR_PROBIT)
        return build_probit(b, scores);
    if (transform == IR_SOFTMAX_ZERO) {
        struct ir_value *counts = ir_build_with(b, "Greater", IR_OP(b, "Abs", scores), NEAR_ZERO);

        scores = IR_OP(b, "Where", counts, scores, ir_build_scalar(b, IR_F32, -INFINITY));
    }
    return transform == IR_AS_IS   ? scores
        : transform == IR_LOGISTIC ? IR_OP(b, "Sigmoid", scores)
                                   : ir_build_softmax(b, scores, -1);
}

static struct ir_value *build_linear(
    struct ir_builder *b, const struct ir_node *node, int64_t outputs)
{
    struct ir_call call = ir_call_of(b, node);
    struct ir_value *weights = ir_build_attribute(b, node, "coefficients");
    int64_t count = weights != NULL ? weights->shape.dims[0] : 0;

    if (outputs < 1 || count == 0 || count % outputs != 0) {
        (void)IR_INVALID(
            &call, "it has %" PRId64 " coefficients for %" PRId64 " scores", count, outputs);
        return NULL;
    }
    weights->shape = IR_SHAPE(outputs, count / outputs);

    struct ir_value *x = as_rows(b, as_floats(b, node, 0));

    return IR_BUILD(b, "Gemm", IR_IN(x, weights, ir_build_attribute(b, node, "intercepts")),
        IR_WITH(IR_INT("transB", 1)));
}

static bool expand_regressor(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    return ir_expands_to(
        results, build_transform(b, build_linear(b, node, ir_get_int(node, "targets"))));
}

static bool expand_classifier(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_call call = ir_call_of(b, node);
    struct ir_tensor list, intercepts;
    struct ir_value *labels = NULL, *winners;

    if (!ir_read_labels(&call, &list))
        return false;
    for (int i = 0; labels == NULL && label_lists[i] != NULL; i++)
        labels = ir_build_attribute(b, node, label_lists[i]);
    int64_t classes = list.shape.dims[0];
    int64_t columns =
        ir_attribute_list(node, "intercepts", &intercepts) ? intercepts.shape.dims[0] : classes;

    if (columns != classes && (columns != 1 || classes != 2))
        return IR_INVALID(
            &call, "it has %" PRId64 " intercepts for %" PRId64 " classes", columns, classes);
    struct ir_value *scores = build_linear(b, node, columns);

    if (columns == classes) {
        winners =
            IR_BUILD(b, "ArgMax", IR_IN(scores), IR_WITH(IR_INT("axis", 1), IR_INT("keepdims", 0)));
        results[1] = build_transform(b, scores);
    } else {
        /* One score decides between two classes. onnxruntime reports it as 1 - s and s. */
        struct ir_value *positive =
            ir_build_cast(b, ir_build_with(b, "Greater", scores, 0), IR_I64);
        struct ir_value *rest = IR_OP(b, "Sub", ir_build_scalar(b, IR_F32, 1), scores);

        winners = IR_OP(b, "Squeeze", positive, IR_BUILD_INTS(b, 1));
        results[1] = IR_BUILD(b, "Concat", IR_IN(rest, scores), IR_WITH(IR_INT("axis", 1)));
    }
    return ir_expands_to(results, IR_OP(b, "Gather", labels, winners));
}

static bool infer_zip_map(struct ir_call *call)
{
    struct ir_tensor labels;
    struct ir_shape table;

    if (!ir_table_shape(call, &table) || !ir_read_labels(call, &labels))
        return false;
    if (!ir_dim_merge(&table.dims[1], labels.shape.dims[0]))
        return IR_INVALID(call, "it has %" PRId64 " labels for %" PRId64 " scores",
            labels.shape.dims[0], table.dims[1]);
    return ir_yield_shape(call, table);
}

#define STEP(op, least, most, expansion) IR_COMPOSITE(op, IR_ML, 1, least, most, expansion)

static const struct ir_attribute_spec linear_classifier_attributes[] = {
    {"classlabels_ints", IR_ATTR_INTS}, {"classlabels_strings", IR_ATTR_STRINGS},
    {"coefficients", IR_ATTR_FLOATS}, {"intercepts", IR_ATTR_FLOATS}, IR_INT_OR("multi_class", 0),
    IR_ONE_OF("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"), {NULL}};

const struct ir_op ir_ml_ops[] = {
    {STEP("ArrayFeatureExtractor", 2, 2, expand_extractor), .roles = "di"},
    {STEP("Binarizer", 1, 1, expand_binarizer), IR_TAKES(IR_FLOAT_OR("threshold", 0))},
    {STEP("FeatureVectorizer", 1, IR_MANY, expand_vectorizer),
        IR_TAKES({"inputdimensions", IR_ATTR_INTS})},
    {STEP("Imputer", 1, 1, expand_imputer),
        IR_TAKES({"imputed_value_floats", IR_ATTR_FLOATS}, {"imputed_value_int64s", IR_ATTR_INTS},
            IR_FLOAT_OR("replaced_value_float", 0), IR_INT_OR("replaced_value_int64", 0))},
    {STEP("LinearClassifier", 1, 1, expand_classifier), .attributes = linear_classifier_attributes},
    {STEP("LinearRegressor", 1, 1, expand_regressor),
        IR_TAKES({"coefficients", IR_ATTR_FLOATS}, {"intercepts", IR_ATTR_FLOATS},
            IR_ONE_OF("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"),
            IR_INT_OR("targets", 1))},
    {STEP("Normalizer", 1, 1, expand_normalizer), IR_TAKES(IR_ONE_OF("norm", "MAX", "L1", "L2"))},
    {STEP("Scaler", 1, 1, expand_scaler),
        IR_TAKES({"offset", IR_ATTR_FLOATS}, {"scale", IR_ATTR_FLOATS})},
    {"ZipMap", IR_ML, 1, {1, 1}, 0, infer_zip_map, ir_run_copy,
        IR_TAKES({"classlabels_int64s", IR_ATTR_INTS}, {"classlabels_strings", IR_ATTR_STRINGS})},
    {NULL},
};
