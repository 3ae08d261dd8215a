/* The classical models and encoders, where their keys and labels are numbers. */
#include <string.h>

#include "libcommon/decompose/rules.h"
#include "libcommon/ops/ml.h"

static struct ir_value *list_named(
    struct ir_builder *b, const struct ir_node *node, const char *const *names)
{
    struct ir_tensor list;

    return ir_first_list(node, names, &list) ? ir_constant_new(b->graph, NULL, &list) : NULL;
}

/* Input 0 with one more axis, along which each element is compared with every key. */
static struct ir_value *matches(
    struct ir_builder *b, const struct ir_node *node, struct ir_value *keys)
{
    struct ir_value *x = keys != NULL ? ir_build_cast(b, node->inputs[0], keys->type) : NULL;

    x = IR_OP(b, "Unsqueeze", x, IR_BUILD_INTS(b, -1));

    struct ir_value *equal = IR_OP(b, "Equal", x, keys);

    if (equal == NULL || !ir_type_is_float(keys->type))
        return equal;

    struct ir_value *missing = IR_OP(b, "IsNaN", x);

    return IR_OP(b, "Or", equal, IR_OP(b, "And", missing, IR_OP(b, "IsNaN", keys)));
}

static struct ir_value *encode_categories(struct ir_attempt *a)
{
    return ir_build_cast(
        a->b, matches(a->b, a->node, list_named(a->b, a->node, IR_WORDS("cats_int64s"))), IR_F32);
}

static struct ir_value *default_value(
    struct ir_builder *b, const struct ir_node *node, enum ir_type type)
{
    struct ir_value *given = list_named(b, node, IR_WORDS("default_tensor"));

    if (given != NULL && given->type == type)
        return ir_build_slice(b, given, 0, 0, 1);
    if (ir_type_is_float(type))
        return ir_build_scalar(b, type, ir_get_float(node, "default_float"));
    return ir_build_cast(b, IR_BUILD_INTS(b, ir_get_int(node, "default_int64")), type);
}

static struct ir_value *encode_labels(struct ir_attempt *a)
{
    struct ir_value *equal = matches(a->b, a->node,
        list_named(a->b, a->node, IR_WORDS("keys_int64s", "keys_floats", "keys_tensor")));
    struct ir_value *values =
        list_named(a->b, a->node, IR_WORDS("values_int64s", "values_floats", "values_tensor"));

    if (equal == NULL || values == NULL)
        return NULL;

    struct ir_value *place = IR_BUILD(a->b, "ArgMax", IR_IN(ir_build_cast(a->b, equal, IR_U8)),
        IR_WITH(IR_INT("axis", -1), IR_INT("select_last_index", 1)));
    struct ir_value *found = IR_OP(a->b, "ReduceMax", equal, IR_BUILD_INTS(a->b, -1));
    struct ir_value *value = IR_OP(a->b, "Gather", values, place);

    value = IR_OP(a->b, "Where", found, value, default_value(a->b, a->node, values->type));
    return ir_build_reshape(a->b, value, a->y->shape);
}

/* Rows by grams: how often each of `pool`'s grams occurs with its words `step` apart. */
static struct ir_value *occurrences(
    struct ir_builder *b, struct ir_value *rows, struct ir_value *pool, int64_t step)
{
    int64_t length = pool->shape.dims[1], places = rows->shape.dims[1] - (length - 1) * step;
    struct ir_value *all = NULL;

    for (int64_t word = 0; word < length; word++) {
        struct ir_value *words = ir_build_slice(b, rows, 1, word * step, word * step + places);
        struct ir_value *wanted = ir_build_slice(b, pool, 1, word, word + 1);
        struct ir_value *equal = IR_OP(b, "Equal",
            ir_build_reshape(b, words, IR_SHAPE(rows->shape.dims[0], 1, places)), wanted);

        all = word == 0 ? equal : IR_OP(b, "And", all, equal);
    }
    return IR_BUILD(b, "ReduceSum", IR_IN(ir_build_cast(b, all, IR_F32), IR_BUILD_INTS(b, 2)),
        IR_WITH(IR_INT("keepdims", 0)));
}

/* Adds the grams of one length, which go to `columns`, to the counts. */
static struct ir_value *with_grams(struct ir_builder *b, struct ir_value *rows,
    struct ir_value *pool, struct ir_value *columns, struct ir_value *counts)
{
    enum { MOST_COMPARISONS = 4096 };
    int64_t length = pool->shape.dims[1];
    int64_t steps = length == 1 ? 1
                                : IR_MIN(ir_get_int(b->source, "max_skip_count") + 1,
                                    (rows->shape.dims[1] - 1) / (length - 1));

    if (steps * length > MOST_COMPARISONS)
        return NULL;
    columns = IR_OP(b, "Expand", columns, IR_BUILD_INTS(b, rows->shape.dims[0], 1));
    for (int64_t step = 1; step <= steps; step++)
        counts =
            IR_BUILD(b, "ScatterElements", IR_IN(counts, columns, occurrences(b, rows, pool, step)),
                IR_WITH(IR_INT("axis", 1), IR_TEXT("reduction", "add")));
    return counts;
}

static struct ir_value *count_grams(struct ir_attempt *a)
{
    const struct ir_shape *shape = &a->y->shape, *input = &a->x->shape;
    int64_t count = input->rank > 1 ? input->dims[0] : 1, width = shape->dims[shape->rank - 1];
    struct ir_value *rows = ir_build_reshape(
        a->b, ir_build_cast(a->b, a->x, IR_I64), IR_SHAPE(count, input->dims[input->rank - 1]));
    struct ir_value *pool = list_named(a->b, a->node, IR_WORDS("pool_int64s"));
    struct ir_value *columns = list_named(a->b, a->node, IR_WORDS("ngram_indexes"));
    struct ir_value *counts = ir_build_table(a->b, IR_F32, IR_SHAPE(count, width));
    struct ir_value *weights = list_named(a->b, a->node, IR_WORDS("weights"));
    const char *mode = ir_get_word(a->node, "mode");
    int lengths;
    const int64_t *starts = ir_attr_ints(a->node, "ngram_counts", &lengths);

    if (rows == NULL || pool == NULL || columns == NULL)
        return NULL;
    for (int64_t length = 1, first = 0, grams; length <= lengths; length++, first += grams) {
        int64_t start = starts[length - 1];

        grams = ((length < lengths ? starts[length] : pool->shape.dims[0]) - start) / length;
        grams = IR_MIN(grams, columns->shape.dims[0] - first);
        if (grams == 0 || length < ir_get_int(a->node, "min_gram_length")
            || length > ir_get_int(a->node, "max_gram_length"))
            continue;

        struct ir_value *part = ir_build_reshape(a->b,
            ir_build_slice(a->b, pool, 0, start, start + grams * length), IR_SHAPE(grams, length));

        if (part == NULL)
            return NULL;
        counts = with_grams(
            a->b, rows, part, ir_build_slice(a->b, columns, 0, first, first + grams), counts);
    }
    if (strcmp(mode, "IDF") == 0)
        counts = ir_build_with(a->b, "Min", counts, 1);
    if (strcmp(mode, "TF") != 0 && weights != NULL)
        counts = IR_OP(a->b, "Mul", counts, ir_build_slice(a->b, weights, 0, 0, width));
    return ir_build_reshape(a->b, counts, *shape);
}

/* Rows by vectors: the machine's kernel function. Without support vectors it is linear. */
static struct ir_value *kernel_values(struct ir_builder *b, const struct ir_node *node, bool linear)
{
    const struct ir_shape *input = ir_input_shape(node, 0);
    const char *kernel = linear ? "LINEAR" : ir_get_word(node, "kernel_type");
    int64_t features = input->dims[input->rank - 1], rows = ir_shape_elements(input) / features;
    struct ir_value *x = ir_build_cast(b, node->inputs[0], IR_F32);
    struct ir_value *vectors =
        list_named(b, node, IR_WORDS(linear ? "coefficients" : "support_vectors"));
    float gamma_offset_degree[3] = {0};
    int count;
    const float *given = ir_attr_floats(node, "kernel_params", &count);

    for (int i = 0; i < IR_MIN(count, 3); i++)
        gamma_offset_degree[i] = given[i];
    vectors = IR_OP(b, "Reshape", vectors, IR_BUILD_INTS(b, -1, features));
    if (strcmp(kernel, "RBF") == 0) {
        x = IR_OP(b, "Sub", ir_build_reshape(b, x, IR_SHAPE(rows, 1, features)), vectors);
        x = IR_BUILD(
            b, "ReduceSumSquare", IR_IN(x, IR_BUILD_INTS(b, 2)), IR_WITH(IR_INT("keepdims", 0)));
        return IR_OP(b, "Exp", ir_build_scaled(b, x, -gamma_offset_degree[0]));
    }
    x = IR_BUILD(b, "Gemm", IR_IN(ir_build_reshape(b, x, IR_SHAPE(rows, features)), vectors),
        IR_WITH(IR_INT("transB", 1)));
    if (strcmp(kernel, "LINEAR") == 0)
        return x;
    x = ir_build_with(
        b, "Add", ir_build_scaled(b, x, gamma_offset_degree[0]), gamma_offset_degree[1]);
    return strcmp(kernel, "POLY") == 0 ? ir_build_with(b, "Pow", x, gamma_offset_degree[2])
                                       : IR_OP(b, "Tanh", x);
}

static struct ir_value *transformed(struct ir_builder *b, struct ir_value *scores)
{
    struct ir_call call = ir_call_of(b, b->source);
    int transform;

    if (!ir_read_transform(&call, &transform) || transform > IR_LOGISTIC)
        return NULL;
    return transform == IR_AS_IS  ? scores
        : transform == IR_SOFTMAX ? ir_build_softmax(b, scores, -1)
                                  : IR_OP(b, "Sigmoid", scores);
}

static struct ir_value *with_rho(struct ir_builder *b, struct ir_value *x, int64_t count)
{
    return IR_OP(
        b, "Add", x, ir_build_slice(b, list_named(b, b->source, IR_WORDS("rho")), 0, 0, count));
}

static struct ir_value *support_regressor(struct ir_attempt *a)
{
    bool linear = !ir_get_flag(a->node, "n_supports");
    struct ir_value *y = kernel_values(a->b, a->node, linear);

    if (!linear)
        y = IR_OP(a->b, "MatMul", y,
            IR_OP(a->b, "Reshape", list_named(a->b, a->node, IR_WORDS("coefficients")),
                IR_BUILD_INTS(a->b, -1, 1)));
    y = with_rho(a->b, y, 1);
    if (ir_get_flag(a->node, "one_class"))
        y = IR_OP(a->b, "Where", ir_build_with(a->b, "Greater", y, 0),
            ir_build_scalar(a->b, IR_F32, 1), ir_build_scalar(a->b, IR_F32, -1));
    return transformed(a->b, y);
}

/* Turns the kernel's values into each pair of classes' margin, and gives each class's wins. */
static struct ir_value *contests(struct ir_builder *b, struct ir_value **scores)
{
    int classes, count;
    const int64_t *sizes = ir_attr_ints(b->source, "vectors_per_class", &classes);
    const float *given = ir_attr_floats(b->source, "coefficients", &count);
    int64_t vectors = count / (classes - 1), pairs = (int64_t)classes * (classes - 1) / 2;
    struct ir_value *weights = ir_build_table(b, IR_F32, IR_SHAPE(vectors, pairs));
    struct ir_value *swing = ir_build_table(b, IR_F32, IR_SHAPE(pairs, classes));
    struct ir_value *wins = ir_build_table(b, IR_F32, IR_SHAPE(classes));

    if (weights == NULL || swing == NULL || wins == NULL)
        return NULL;
    for (int64_t a = 0, pair = 0, a_first = 0; a < classes; a_first += sizes[a++]) {
        /* If no margin is positive, a class beats those before it. */
        ((float *)wins->data)[a] = (float)a;
        for (int64_t z = a + 1, z_first = a_first + sizes[a]; z < classes;
             z_first += sizes[z++], pair++) {
            for (int64_t v = a_first; v < a_first + sizes[a]; v++)
                ((float *)weights->data)[v * pairs + pair] = given[(z - 1) * vectors + v];
            for (int64_t v = z_first; v < z_first + sizes[z]; v++)
                ((float *)weights->data)[v * pairs + pair] = given[a * vectors + v];
            ((float *)swing->data)[pair * classes + a] = 1;
            ((float *)swing->data)[pair * classes + z] = -1;
        }
    }
    *scores = with_rho(b, IR_OP(b, "MatMul", *scores, weights), pairs);
    return IR_OP(
        b, "Gemm", ir_build_cast(b, ir_build_with(b, "Greater", *scores, 0), IR_F32), swing, wins);
}

static struct ir_value *support_classifier(struct ir_attempt *a)
{
    struct ir_call call = ir_call_of(a->b, a->node);
    struct ir_tensor labels;
    int count, transform;
    const int64_t *sizes = ir_attr_ints(a->node, "vectors_per_class", &count);
    bool linear = true;

    for (int i = 0; i < count; i++)
        linear &= sizes[i] == 0;
    if (!linear && ir_attr_floats(a->node, "prob_a", &count) != NULL && count > 0)
        return ir_give_up(a, "it estimates probabilities, which takes a search");
    if (!ir_read_labels(&call, &labels) || !ir_read_transform(&call, &transform))
        return NULL;

    struct ir_value *scores = kernel_values(a->b, a->node, linear);
    struct ir_value *wins = linear ? scores = with_rho(a->b, scores, 1) : contests(a->b, &scores);

    a->results[0] = IR_OP(a->b, "Gather", ir_constant_new(a->b->graph, NULL, &labels),
        IR_BUILD(a->b, "ArgMax", IR_IN(wins), IR_WITH(IR_INT("axis", 1), IR_INT("keepdims", 0))));
    if (linear || labels.shape.dims[0] > 2)
        a->results[1] = transformed(a->b, scores);
    else
        a->results[1] = IR_BUILD(a->b, "Concat",
            IR_IN(IR_OP(a->b, "Sub", ir_build_scalar(a->b, IR_F32, transform != IR_AS_IS), scores),
                scores),
            IR_WITH(IR_INT("axis", 1)));
    return a->results[0];
}

const struct ir_decomposition ir_model_forms[] = {
    {"encode-categories", "OneHotEncoder becomes a comparison with every category", "OneHotEncoder",
        encode_categories, IR_GENERAL | IR_NEEDS_FLOATS},
    {"encode-labels", "LabelEncoder becomes a comparison with every key, and a Gather",
        "LabelEncoder", encode_labels, IR_GENERAL | IR_NEEDS_FLOATS},
    {"count-grams", "TfIdfVectorizer becomes comparisons and sums", "TfIdfVectorizer", count_grams,
        IR_GENERAL | IR_NEEDS_FLOATS},
    {"support-regressor", "an SVMRegressor becomes products", "SVMRegressor", support_regressor,
        IR_GENERAL | IR_NEEDS_FLOATS},
    {"support-classifier", "an SVMClassifier becomes products and a vote", "SVMClassifier",
        support_classifier, IR_GENERAL | IR_NEEDS_FLOATS},
    {0},
};
