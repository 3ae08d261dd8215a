/* Attention and RotaryEmbedding. */
#include "libcommon/ops/attention.h"

#include <inttypes.h>
#include <math.h>

#include "libcommon/ops/families.h"

static const int64_t swap_heads[] = {0, 2, 1, 3};

static struct ir_value *by_heads(struct ir_builder *b, struct ir_value *x, int64_t heads)
{
    struct ir_call call = ir_call_of(b, b->source);

    if (x == NULL)
        return NULL;
    if (x->shape.rank != 3 || heads < 1 || x->shape.dims[2] % heads != 0) {
        (void)IR_INVALID(
            &call, "%s does not divide into %" PRId64 " heads", IR_SHAPE_TEXT(&x->shape), heads);
        return NULL;
    }
    const int64_t *dims = x->shape.dims;

    return ir_build_reshape(b, x, IR_SHAPE(dims[0], dims[1], heads, dims[2] / heads));
}

struct ir_value *ir_split_heads(struct ir_builder *b, struct ir_value *x, int64_t heads)
{
    return ir_build_transpose(b, by_heads(b, x, heads), swap_heads);
}

struct ir_value *ir_merge_heads(struct ir_builder *b, struct ir_value *x)
{
    if (x == NULL)
        return NULL;
    const int64_t *dims = x->shape.dims;

    return ir_build_reshape(
        b, ir_build_transpose(b, x, swap_heads), IR_SHAPE(dims[0], dims[2], dims[1] * dims[3]));
}

/* Repeats each head of the keys or values for the queries that share it. */
static struct ir_value *share_heads(struct ir_builder *b, struct ir_value *x, int64_t heads)
{
    const int64_t *dims = x->shape.dims;

    if (dims[1] <= 1 || dims[1] == heads || heads % dims[1] != 0)
        return x;
    x = ir_build_reshape(b, x, IR_SHAPE(dims[0], dims[1], 1, dims[2] * dims[3]));
    x = IR_OP(b, "Expand", x, IR_BUILD_INTS(b, 1, 1, heads / dims[1], 1));
    return ir_build_reshape(b, x, IR_SHAPE(dims[0], heads, dims[2], dims[3]));
}

struct ir_value *ir_build_attention(struct ir_builder *b, struct ir_attention *attention)
{
    struct ir_value **stages = attention->stages;

    if (attention->query == NULL || attention->key == NULL || attention->value == NULL)
        return NULL;
    const int64_t *dims = attention->query->shape.dims;
    enum ir_type type = attention->query->type;
    double scale = attention->scale != 0 ? attention->scale : 1 / sqrt((double)dims[3]);
    struct ir_value *key =
        ir_build_transpose(b, share_heads(b, attention->key, dims[1]), (int64_t[]){0, 1, 3, 2});

    stages[0] = IR_OP(b, "MatMul", ir_build_scaled(b, attention->query, scale), key);
    stages[1] = stages[2] = ir_build_plus(b, stages[0], attention->bias);
    if (attention->softcap > 0)
        stages[2] = ir_build_scaled(b,
            IR_OP(b, "Tanh", ir_build_with(b, "Div", stages[1], attention->softcap)),
            attention->softcap);
    enum ir_type precise = attention->softmax_type != IR_UNDEFINED ? attention->softmax_type : type;

    stages[3] =
        ir_build_cast(b, ir_build_softmax(b, ir_build_cast(b, stages[2], precise), -1), type);

    struct ir_value *value = ir_build_cast(b, share_heads(b, attention->value, dims[1]), type);
    struct ir_value *result = IR_OP(b, "MatMul", stages[3], value);

    if (result != NULL && result->shape.rank != 4) {
        struct ir_call call = ir_call_of(b, b->source);

        (void)IR_INVALID(&call, "its mask has more than 4 axes");
        return NULL;
    }
    return result;
}

struct ir_value *ir_build_mask(
    struct ir_builder *b, struct ir_value *allowed, enum ir_type type, double penalty)
{
    struct ir_value *zero = ir_build_scalar(b, type, 0);

    return IR_OP(b, "Where", allowed, zero, ir_build_scalar(b, type, penalty));
}

static struct ir_value *counting(struct ir_builder *b, int64_t first, int64_t count)
{
    struct ir_value *start = ir_build_scalar(b, IR_I64, (double)first);
    struct ir_value *end = ir_build_scalar(b, IR_I64, (double)(first + count));

    return IR_OP(b, "Range", start, end, ir_build_scalar(b, IR_I64, 1));
}

struct ir_value *ir_build_causal(struct ir_builder *b, int64_t queries, int64_t keys, int64_t lead)
{
    struct ir_value *ends =
        ir_build_reshape(b, counting(b, lead + 1, queries), IR_SHAPE(queries, 1));

    return IR_OP(b, "Less", counting(b, 0, keys), ends);
}

struct ir_value *ir_build_within(struct ir_builder *b, struct ir_value *lengths, int64_t keys)
{
    struct ir_value *ends = ir_build_reshape(b, ir_build_cast(b, lengths, IR_I64),
        IR_SHAPE(ir_shape_elements(&lengths->shape), 1, 1, 1));

    return IR_OP(b, "Less", counting(b, 0, keys), ends);
}

enum input { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

static struct ir_value *attention_bias(
    struct ir_builder *b, const struct ir_node *node, int64_t queries, int64_t keys)
{
    struct ir_value *bias = ir_input(node, MASK), *past = ir_input(node, PAST_KEY);
    enum ir_type type = ir_input(node, QUERY)->type;

    if (bias != NULL) {
        int rank = bias->shape.rank;
        int64_t pads[2 * IR_MAX_RANK] = {0},
                         missing = rank > 0 ? keys - bias->shape.dims[rank - 1] : 0;

        bias = bias->type == IR_BOOL ? ir_build_mask(b, bias, type, -INFINITY)
                                     : ir_build_cast(b, bias, type);
        if (missing > 0) {
            pads[2 * rank - 1] = missing;

            struct ir_value *amounts = ir_build_ints(b, 2 * rank, pads);

            bias = IR_OP(b, "Pad", bias, amounts, ir_build_scalar(b, type, -INFINITY));
        }
    }
    if (ir_get_flag(node, "is_causal")) {
        struct ir_value *allowed =
            ir_build_causal(b, queries, keys, past != NULL ? past->shape.dims[2] : 0);

        bias = ir_build_plus(b, ir_build_mask(b, allowed, type, -INFINITY), bias);
    }
    if (ir_input(node, KEY_LENGTHS) != NULL) {
        struct ir_value *allowed = ir_build_within(b, ir_input(node, KEY_LENGTHS), keys);

        bias = ir_build_plus(b, ir_build_mask(b, allowed, type, -INFINITY), bias);
    }
    return bias;
}

static bool expand_attention(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_call call = ir_call_of(b, node);
    int64_t stage = ir_get_int(node, "qk_matmul_output_mode");
    struct ir_attention attention = {
        .scale = ir_get_float(node, "scale"), .softcap = ir_get_float(node, "softcap")};
    struct ir_value *parts[3];

    if (!ir_check_types(&call, "fffvffi") || !ir_need_static(b, node, node->input_count)
        || !ir_check_range(&call, "qk_matmul_output_mode", stage, 0, 3)
        || !ir_type_attribute(&call, "softmax_precision", IR_UNDEFINED, &attention.softmax_type))
        return false;
    for (int i = QUERY; i <= VALUE; i++) {
        struct ir_value *past = i != QUERY ? ir_input(node, PAST_KEY + i - KEY) : NULL;

        parts[i] = ir_input(node, i);
        if (parts[i]->shape.rank != 4)
            parts[i] = ir_split_heads(
                b, parts[i], ir_get_int(node, i == QUERY ? "q_num_heads" : "kv_num_heads"));
        if (past != NULL)
            parts[i] = IR_BUILD(b, "Concat", IR_IN(past, parts[i]), IR_WITH(IR_INT("axis", 2)));
        if (parts[i] == NULL)
            return false;
    }
    attention.query = parts[QUERY];
    attention.key = results[1] = parts[KEY];
    attention.value = results[2] = parts[VALUE];
    attention.bias =
        attention_bias(b, node, parts[QUERY]->shape.dims[2], parts[KEY]->shape.dims[2]);

    struct ir_value *y = ir_build_attention(b, &attention);

    results[3] = attention.stages[stage];
    return ir_expands_to(
        results, ir_input(node, QUERY)->shape.rank == 3 ? ir_merge_heads(b, y) : y);
}

/* Turns pairs of the last axis, which lie side by side or in its two halves. */
static struct ir_value *rotate(
    struct ir_builder *b, struct ir_value *x, struct ir_value *const *angles, bool interleaved)
{
    struct ir_value *halves[2], *turned[2];

    if (x == NULL)
        return NULL;
    struct ir_shape shape = x->shape;
    int64_t half = shape.dims[3] / 2;

    for (int i = 0; i < 2; i++) {
        struct ir_value *start = IR_BUILD_INTS(b, interleaved ? i : i * half);
        struct ir_value *end = IR_BUILD_INTS(b, interleaved ? 2 * half : (i + 1) * half);
        struct ir_value *axis = IR_BUILD_INTS(b, 3);

        halves[i] = IR_OP(b, "Slice", x, start, end, axis, IR_BUILD_INTS(b, interleaved ? 2 : 1));
    }
    for (int i = 0; i < 2; i++) {
        struct ir_value *along = IR_OP(b, "Mul", halves[i], angles[0]);

        turned[i] = IR_OP(b, i == 0 ? "Sub" : "Add", along, IR_OP(b, "Mul", halves[!i], angles[1]));
        if (interleaved)
            turned[i] = IR_OP(b, "Unsqueeze", turned[i], IR_BUILD_INTS(b, 4));
    }
    return ir_build_reshape(
        b, IR_BUILD(b, "Concat", IR_IN(turned[0], turned[1]), IR_WITH(IR_INT("axis", -1))), shape);
}

static bool expand_rotary(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_call call = ir_call_of(b, node);
    struct ir_value *x = ir_input(node, 0), *positions = ir_input(node, 3), *angles[2];
    struct ir_shape shape = x->shape;

    if (!ir_check_types(&call, "f00i") || !ir_need_static(b, node, node->input_count))
        return false;
    if (shape.rank != 4)
        x = by_heads(b, x, ir_get_int(node, "num_heads"));
    if (x == NULL)
        return false;
    int64_t size = x->shape.dims[3], turning = ir_get_int(node, "rotary_embedding_dim");

    if (!ir_check_range(&call, "rotary_embedding_dim", turning, 0, size))
        return false;
    turning = turning == 0 ? size : turning;
    for (int i = 0; i < 2; i++) {
        angles[i] = ir_input(node, 1 + i);
        if (positions != NULL)
            angles[i] = IR_OP(b, "Gather", angles[i], positions);
        angles[i] = ir_build_slice(b, angles[i], 2, 0, turning / 2);
        angles[i] = IR_OP(b, "Unsqueeze", angles[i], IR_BUILD_INTS(b, shape.rank == 4 ? 1 : 2));
    }
    struct ir_value *y =
        rotate(b, ir_build_slice(b, x, 3, 0, turning), angles, ir_get_flag(node, "interleaved"));

    if (turning < size)
        y = IR_BUILD(b, "Concat", IR_IN(y, ir_build_slice(b, x, 3, turning, size)),
            IR_WITH(IR_INT("axis", 3)));
    return ir_expands_to(results, ir_build_reshape(b, y, shape));
}

static const struct ir_attribute_spec attention_attributes[] = {IR_INT_OR("is_causal", 0),
    IR_INT_OR("kv_num_heads", 0), IR_INT_OR("q_num_heads", 0),
    IR_INT_OR("qk_matmul_output_mode", 0), IR_FLOAT_OR("scale", 0), IR_FLOAT_OR("softcap", 0),
    IR_INT_OR("softmax_precision", 0), {NULL}};

const struct ir_op ir_attention_ops[] = {
    {IR_COMPOSITE("Attention", NULL, 23, 3, 7, expand_attention),
        .attributes = attention_attributes},
    {IR_COMPOSITE("RotaryEmbedding", NULL, 23, 3, 4, expand_rotary),
        IR_TAKES(IR_INT_OR("interleaved", 0), IR_INT_OR("num_heads", 0),
            IR_INT_OR("rotary_embedding_dim", 0))},
    {NULL},
};
