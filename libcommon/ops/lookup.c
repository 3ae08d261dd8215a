/* Operators that look elements up in a list of keys, numbers or strings. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/ml.h"

/* Text that is the same for equal elements. A string's length comes first, so that keys can be
 * joined. */
static const char *key_of(struct ir_arena *arena, const struct ir_tensor *tensor, int64_t index)
{
    if (tensor->type == IR_STRING) {
        const char *text = ((const char **)tensor->data)[index];

        return ir_format(arena, "%zu:%s", strlen(text), text);
    }
    if (!ir_type_is_float(tensor->type))
        return ir_format(arena, "%" PRId64 ",", ir_tensor_int(tensor, index));
    double real = ir_tensor_real(tensor, index);

    return isnan(real) ? "nan," : ir_format(arena, "%a,", real + 0.0);
}

/* Input 0's places in `keys`, or -1. Of equal keys the last counts. */
static int64_t *look_up(const struct ir_call *call, const struct ir_tensor *keys)
{
    int64_t count = ir_tensor_elements(call->inputs[0]), *places = IR_SCRATCH(call, int64_t, count);
    struct ir_names names = {0};
    struct ir_tensor x;

    if (places == NULL || !ir_view_as(call, call->inputs[0], keys->type, &x))
        return NULL;
    for (int64_t i = 0; i < keys->shape.dims[0]; i++)
        ir_names_put(call->arena, &names, key_of(call->arena, keys, i), ir_element(keys, i));
    for (int64_t i = 0; i < count; i++) {
        struct ir_arena brief = {0};
        const char *found = ir_names_get(&names, key_of(&brief, &x, i));

        places[i] =
            found == NULL ? -1 : (found - (char *)keys->data) / (int64_t)ir_type_size(keys->type);
        ir_arena_clear(&brief);
    }
    return places;
}

static bool check_keys(const struct ir_call *call, const struct ir_tensor *keys)
{
    enum ir_type type = call->inputs[0]->type;

    return ir_check_types(call, "t")
        && ((keys->shape.dims[0] > 0 && (type == IR_STRING) == (keys->type == IR_STRING))
            || IR_INVALID(call, "it has no keys for an input of %s", ir_type_name(type)));
}

static bool read_mapping(
    const struct ir_call *call, struct ir_tensor *keys, struct ir_tensor *values)
{
    const struct ir_node *node = call->node;
    struct ir_tensor *strings = call->inputs[0]->type == IR_STRING ? keys : values;
    struct ir_tensor *numbers = strings == keys ? values : keys;

    if (ir_attribute_list(node, "classes_strings", strings)) {
        /* LabelEncoder's first form maps between strings and their places. */
        *numbers = (struct ir_tensor){
            IR_I64, strings->shape, IR_NEW(call->arena, int64_t, strings->shape.dims[0])};
        for (int64_t i = 0; i < strings->shape.dims[0]; i++)
            ir_tensor_set_int(numbers, i, i);
    } else if (ir_attribute_list(node, "cats_strings", strings)) {
        ir_attribute_list(node, "cats_int64s", numbers);
    } else {
        ir_first_list(
            node, IR_WORDS("keys_strings", "keys_int64s", "keys_floats", "keys_tensor"), keys);
        ir_first_list(node,
            IR_WORDS("values_strings", "values_int64s", "values_floats", "values_tensor"), values);
    }
    return check_keys(call, keys)
        && ir_check_range(call, "the number of values", values->shape.dims[0], keys->shape.dims[0],
            keys->shape.dims[0]);
}

static bool infer_mapping(struct ir_call *call)
{
    struct ir_tensor keys, values;

    return read_mapping(call, &keys, &values)
        && ir_yield(call, 0, values.type, call->inputs[0]->shape);
}

static void fill_default(const struct ir_node *node, struct ir_tensor *y)
{
    const char *text = ir_get_word(node, "default_string");
    double storage;
    struct ir_tensor given, number = {y->type, .data = &storage};

    if (ir_type_is_float(y->type))
        ir_tensor_set_real(&number, 0, ir_get_float(node, "default_float"));
    else
        ir_tensor_set_int(&number, 0, ir_get_int(node, "default_int64"));
    if (ir_attribute_list(node, "default_tensor", &given) && given.type == y->type)
        ir_fill(y, given.data);
    else
        ir_fill(y, y->type == IR_STRING ? (const void *)&text : &storage);
}

static bool run_mapping(struct ir_call *call)
{
    struct ir_tensor keys, values, *y = &call->outputs[0];
    const int64_t *places = read_mapping(call, &keys, &values) ? look_up(call, &keys) : NULL;

    fill_default(call->node, y);
    for (int64_t i = 0, count = ir_tensor_elements(y); places != NULL && i < count; i++)
        if (places[i] >= 0)
            memcpy(ir_element(y, i), ir_element(&values, places[i]), ir_type_size(y->type));
    return places != NULL;
}

static bool read_categories(const struct ir_call *call, struct ir_tensor *keys)
{
    ir_first_list(call->node, IR_WORDS("cats_strings", "cats_int64s"), keys);
    return check_keys(call, keys);
}

static bool infer_one_hot(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    struct ir_tensor keys;

    if (!read_categories(call, &keys) || !ir_check_result_rank(call, shape.rank + 1))
        return false;
    if (shape.rank != IR_UNKNOWN)
        ir_shape_insert(&shape, shape.rank, keys.shape.dims[0]);
    return ir_yield(call, 0, IR_F32, shape);
}

static bool run_one_hot(struct ir_call *call)
{
    struct ir_tensor keys;
    const int64_t *places = read_categories(call, &keys) ? look_up(call, &keys) : NULL;

    ir_fill(&call->outputs[0], NULL);
    for (int64_t i = 0; places != NULL && i < ir_tensor_elements(call->inputs[0]); i++) {
        if (places[i] >= 0)
            ir_tensor_set_real(&call->outputs[0], i * keys.shape.dims[0] + places[i], 1);
        else if (!ir_get_flag(call->node, "zeros"))
            return IR_INVALID(call, "element %" PRId64 " is in none of its categories", i);
    }
    return places != NULL;
}

/* TfIdfVectorizer's pool holds its 1-grams, then its 2-grams, and so on. */
struct grams {
    struct ir_tensor pool, weights;
    const int64_t *starts, *columns;
    int lengths, count, mode;
    int64_t shortest, longest, most_skipped, width;
};

enum weighting { COUNTS, PRESENCE, WEIGHTED_COUNTS };

static bool read_grams(const struct ir_call *call, struct grams *grams)
{
    const struct ir_node *node = call->node;

    *grams = (struct grams){.shortest = ir_get_int(node, "min_gram_length"),
        .longest = ir_get_int(node, "max_gram_length"),
        .mode = ir_get_choice(node, "mode"),
        .most_skipped = ir_get_int(node, "max_skip_count")};
    grams->starts = ir_attr_ints(node, "ngram_counts", &grams->lengths);
    grams->columns = ir_attr_ints(node, "ngram_indexes", &grams->count);
    ir_first_list(node, IR_WORDS("pool_strings", "pool_int64s"), &grams->pool);
    for (int i = 0; i < grams->count; i++) {
        if (!ir_check_range(call, "an n-gram's index", grams->columns[i], 0, INT32_MAX))
            return false;
        grams->width = IR_MAX(grams->width, grams->columns[i] + 1);
    }
    for (int i = 0; i < grams->lengths; i++)
        if (!ir_check_range(call, "an entry of ngram_counts", grams->starts[i],
                i > 0 ? grams->starts[i - 1] : 0, grams->pool.shape.dims[0]))
            return false;
    return check_keys(call, &grams->pool) && ir_check_rank(call, 0, 1, 2)

        && ir_check_range(call, "min_gram_length", grams->shortest, 1, grams->lengths)
        && ir_check_range(call, "max_gram_length", grams->longest, grams->shortest, grams->lengths)
        && ir_check_range(call, "max_skip_count", grams->most_skipped, 0, INT32_MAX)
        && (!ir_attribute_list(node, "weights", &grams->weights)
            || ir_check_range(call, "the number of weights", grams->weights.shape.dims[0],
                grams->width, INT32_MAX));
}

static bool infer_grams(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    struct grams grams;

    if (!read_grams(call, &grams))
        return false;
    if (shape.rank != IR_UNKNOWN)
        shape.dims[shape.rank - 1] = grams.width;
    return ir_yield(call, 0, IR_F32, shape);
}

static const char *gram_key(
    struct ir_arena *arena, const struct ir_tensor *words, struct ir_line line)
{
    const char *key = "";

    for (int64_t i = 0; i < line.count; i++)
        key = ir_format(arena, "%s%s", key, key_of(arena, words, line.first + i * line.step));
    return key;
}

static void count_grams(const struct grams *grams, const struct ir_names *pool,
    const struct ir_tensor *x, struct ir_line row, float *counts)
{
    for (int64_t length = grams->shortest; length <= grams->longest; length++) {
        for (int64_t step = 1;
             step <= (length > 1 ? IR_MIN(grams->most_skipped + 1, row.count) : 1); step++) {
            struct ir_arena brief = {0};

            for (int64_t i = 0; i + (length - 1) * step < row.count; i++) {
                const int64_t *column = ir_names_get(
                    pool, gram_key(&brief, x, (struct ir_line){row.first + i, length, step}));

                if (column != NULL)
                    counts[*column]++;
            }
            ir_arena_clear(&brief);
        }
    }
}

static bool run_grams(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_around rows = ir_around_axis(&x->shape, x->shape.rank - 1);
    struct ir_names pool = {0};
    struct grams grams;

    if (!read_grams(call, &grams))
        return false;
    for (int length = 1, gram = 0; length <= grams.lengths; length++) {
        int64_t end = length < grams.lengths ? grams.starts[length] : grams.pool.shape.dims[0];

        for (int64_t i = grams.starts[length - 1]; i + length <= end && gram < grams.count;
             i += length)
            ir_names_put(call->arena, &pool,
                gram_key(call->arena, &grams.pool, IR_RUN_OF(i, length)),
                (void *)&grams.columns[gram++]);
    }
    ir_fill(&call->outputs[0], NULL);
    for (int64_t row = 0; row < rows.outer; row++) {
        float *counts = ir_element(&call->outputs[0], row * grams.width);

        count_grams(&grams, &pool, x, ir_line_along(rows, row), counts);
        for (int64_t i = 0; grams.mode != COUNTS && i < grams.width; i++)
            counts[i] = (grams.mode == PRESENCE ? fminf(counts[i], 1) : counts[i])
                * (grams.weights.shape.dims[0] > 0 ? (float)ir_tensor_real(&grams.weights, i) : 1);
    }
    return true;
}

static const struct ir_attribute_spec label_encoder_attributes[] = {
    {"classes_strings", IR_ATTR_STRINGS}, IR_FLOAT_OR("default_float", -0.0F),
    IR_INT_OR("default_int64", -1), IR_TEXT_OR("default_string", "_Unused"),
    {"default_tensor", IR_ATTR_TENSOR}, {"keys_floats", IR_ATTR_FLOATS},
    {"keys_int64s", IR_ATTR_INTS}, {"keys_strings", IR_ATTR_STRINGS},
    {"keys_tensor", IR_ATTR_TENSOR}, {"values_floats", IR_ATTR_FLOATS},
    {"values_int64s", IR_ATTR_INTS}, {"values_strings", IR_ATTR_STRINGS},
    {"values_tensor", IR_ATTR_TENSOR}, {NULL}};
static const struct ir_attribute_spec tf_idf_vectorizer_attributes[] = {
    IR_INT_OR("max_gram_length", 0), IR_INT_OR("max_skip_count", 0),
    IR_INT_OR("min_gram_length", 0), IR_ONE_OF("mode", "TF", "IDF", "TFIDF"),
    {"ngram_counts", IR_ATTR_INTS}, {"ngram_indexes", IR_ATTR_INTS}, {"pool_int64s", IR_ATTR_INTS},
    {"pool_strings", IR_ATTR_STRINGS}, {"weights", IR_ATTR_FLOATS}, {NULL}};

const struct ir_op ir_lookup_ops[] = {
    {"CategoryMapper", IR_ML, 1, {1, 1}, IR_DISCRETE, infer_mapping, run_mapping,
        IR_TAKES({"cats_int64s", IR_ATTR_INTS}, {"cats_strings", IR_ATTR_STRINGS},
            IR_INT_OR("default_int64", -1), IR_TEXT_OR("default_string", "_Unused"))},
    {"LabelEncoder", IR_ML, 1, {1, 1}, IR_DISCRETE, infer_mapping, run_mapping,
        .attributes = label_encoder_attributes},
    {"OneHotEncoder", IR_ML, 1, {1, 1}, IR_DISCRETE, infer_one_hot, run_one_hot,
        IR_TAKES({"cats_int64s", IR_ATTR_INTS}, {"cats_strings", IR_ATTR_STRINGS},
            IR_INT_OR("zeros", 1))},
    {"TfIdfVectorizer", NULL, 9, {1, 1}, IR_DISCRETE, infer_grams, run_grams,
        .attributes = tf_idf_vectorizer_attributes},
    {NULL},
};
