/* The fused operators that onnxruntime's optimizer and quantizer write, taken apart again. */
#include <inttypes.h>
#include <string.h>

#include "libcommon/ops/attention.h"
#include "libcommon/ops/families.h"

/* The node's first three inputs and its attributes, less those of its activation, under `op`. */
static struct ir_value *build_core(struct ir_builder *b, const struct ir_node *node, const char *op)
{
    struct ir_attribute *kept =
        IR_NEW(b->graph->arena, struct ir_attribute, node->attributes.count);
    int count = 0;

    IR_EACH (attribute, node->attributes)
        if (strncmp(attribute->name, "activation", strlen("activation")) != 0)
            kept[count++] = *attribute;
    return IR_BUILD(b, op, IR_IN(ir_input(node, 0), ir_input(node, 1), ir_input(node, 2)),
        .attribute_count = count, .attributes = kept);
}

static struct ir_value *build_activation(
    struct ir_builder *b, const struct ir_node *node, struct ir_value *x)
{
    static const char *const own_names[] = {
        "activation_alpha", "activation_beta", "activation_gamma"};
    static const char *const names[] = {"alpha", "beta", "gamma"};
    struct ir_call call = ir_call_of(b, node);
    const char *op = ir_get_word(node, "activation");
    struct ir_attribute attributes[IR_COUNT(names)];
    int listed, count = 0;
    const float *list = ir_attr_floats(node, "activation_params", &listed);

    if (x == NULL || *op == '\0')
        return x;
    if (strcmp(op, "Clip") == 0 && listed == 2) {
        struct ir_value *low = ir_build_scalar(b, x->type, list[0]);

        return IR_OP(b, op, x, low, ir_build_scalar(b, x->type, list[1]));
    }
    const struct ir_op *row = ir_op_find("", op);

    if (row == NULL || (row->traits & IR_ACTIVATES) == 0 || row->inputs.max != 1) {
        (void)IR_INVALID(&call, "activation is \"%s\"; it must be one such as Relu or Sigmoid", op);
        return NULL;
    }
    for (int i = 0; i < IR_COUNT(names); i++)
        if (i < listed || ir_attr(node, own_names[i]) != NULL)
            attributes[count++] =
                IR_FLOAT(names[i], i < listed ? list[i] : ir_get_float(node, own_names[i]));
    return IR_BUILD(b, op, IR_IN(x), .attribute_count = count, .attributes = attributes);
}

static bool expand_conv(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *sum = ir_build_plus(b, build_core(b, node, "Conv"), ir_input(node, 3));

    return ir_expands_to(results, build_activation(b, node, sum));
}

static bool expand_gemm(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    return ir_expands_to(results, build_activation(b, node, build_core(b, node, "Gemm")));
}

/* `rotates` moves the first axis to just before the last; `flips` then swaps the last two. */
static struct ir_value *turn_operand(
    struct ir_builder *b, struct ir_value *x, bool rotates, bool flips)
{
    int rank = x->shape.rank;
    int64_t order[IR_MAX_RANK];

    if (rank < 2 || (!rotates && !flips))
        return x;
    for (int axis = 0; axis < rank - 2; axis++)
        order[axis] = axis + rotates;
    order[rank - 2 + flips] = rotates ? 0 : rank - 2;
    order[rank - 1 - flips] = rank - 1;
    return ir_build_transpose(b, x, order);
}

static bool expand_matmul(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *sides[2];

    for (int i = 0; i < 2; i++) {
        if (!ir_need_rank(b, node, i))
            return false;
        sides[i] = turn_operand(b, ir_input(node, i),
            ir_get_flag(node, i == 0 ? "transBatchA" : "transBatchB"),
            ir_get_flag(node, i == 0 ? "transA" : "transB"));
    }
    return ir_expands_to(results,
        ir_build_scaled(b, IR_OP(b, "MatMul", sides[0], sides[1]), ir_get_float(node, "alpha")));
}

static bool expand_gelu(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = ir_build_plus(b, ir_input(node, 0), ir_input(node, 1));
    const char *form = strcmp(node->op_type, "FastGelu") == 0 ? "tanh" : "none";

    return ir_expands_to(
        results, IR_BUILD(b, "Gelu", IR_IN(x), IR_WITH(IR_TEXT("approximate", form))));
}

static bool expand_erfc(struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = ir_input(node, 0), *one = ir_build_scalar(b, x->type, 1);

    return ir_expands_to(results, IR_OP(b, "Sub", one, IR_OP(b, "Erf", x)));
}

static bool expand_quick_gelu(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *x = ir_input(node, 0);
    struct ir_value *gate = IR_OP(b, "Sigmoid", ir_build_scaled(b, x, ir_get_float(node, "alpha")));

    return ir_expands_to(results, IR_OP(b, "Mul", x, gate));
}

static struct ir_value *build_norm(struct ir_builder *b, const struct ir_node *node,
    struct ir_value *x, struct ir_value *scale, struct ir_value *shift)
{
    bool simplified = strstr(node->op_type, "Simplified") != NULL;
    float epsilon = ir_get_float(node, "epsilon");

    return IR_BUILD(b, simplified ? "RMSNormalization" : "LayerNormalization",
        IR_IN(x, scale, shift),
        IR_WITH(IR_FLOAT("epsilon", epsilon),
            IR_INT(
                "axis", ir_attribute_spec(node, "axis") != NULL ? ir_get_int(node, "axis") : -1)));
}

static bool expand_simplified_norm(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    return ir_expands_to(results, build_norm(b, node, ir_input(node, 0), ir_input(node, 1), NULL));
}

static bool expand_skip_norm(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    bool has_shift = strcmp(node->op_type, "SkipLayerNormalization") == 0;
    struct ir_value *x = ir_build_plus(b, ir_input(node, 0), ir_input(node, has_shift ? 4 : 3));

    results[3] = IR_OP(b, "Add", x, ir_input(node, 1));
    return ir_expands_to(results,
        build_norm(b, node, results[3], ir_input(node, 2), has_shift ? ir_input(node, 3) : NULL));
}

static bool expand_embedding(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum { WORDS, SEGMENTS, WORD_TABLE, PLACE_TABLE, SEGMENT_TABLE, SCALE, SHIFT, MASK, PLACES };
    struct ir_call call = ir_call_of(b, node);
    const int64_t *dims = ir_input_shape(node, WORDS)->dims;

    if (!ir_need_static(b, node, 1) || !ir_check_rank(&call, WORDS, 2, 2))
        return false;
    struct ir_value *sum = IR_OP(b, "Gather", ir_input(node, WORD_TABLE), ir_input(node, WORDS));

    sum = ir_build_plus(b, sum,
        ir_input(node, PLACES) != NULL
            ? IR_OP(b, "Gather", ir_input(node, PLACE_TABLE), ir_input(node, PLACES))
            : ir_build_slice(b, ir_input(node, PLACE_TABLE), 0, 0, dims[1]));
    if (ir_input(node, SEGMENTS) != NULL)
        sum = IR_OP(b, "Add", sum,
            IR_OP(b, "Gather", ir_input(node, SEGMENT_TABLE), ir_input(node, SEGMENTS)));
    results[1] = ir_input(node, MASK) == NULL
        ? ir_build_zeros(b, IR_I32, IR_SHAPE(dims[0]))
        : IR_BUILD(b, "ReduceSum", IR_IN(ir_input(node, MASK), IR_BUILD_INTS(b, 1)),
            IR_WITH(IR_INT("keepdims", 0)));
    results[2] = sum;
    return ir_expands_to(
        results, build_norm(b, node, sum, ir_input(node, SCALE), ir_input(node, SHIFT)));
}

static bool unsupported_form(struct ir_builder *b, const char *what)
{
    return ir_fail(b->error, b->source,
        "import the model as it was before onnxruntime optimized it",
        "its form with %s cannot be written in standard operators", what);
}

enum { USUAL_PENALTY = -10000 };

/* onnxruntime hides no key from the last query, however many there are. */
static struct ir_value *build_earlier_keys(struct ir_builder *b, int64_t queries, int64_t keys)
{
    struct ir_value *earlier = ir_build_causal(b, queries, keys, 0);

    if (queries == 0 || keys <= queries)
        return earlier;

    struct ir_value *is_last = ir_build_zeros(b, IR_BOOL, IR_SHAPE(queries, 1));

    if (is_last == NULL)
        return NULL;
    ir_tensor_set_int(&is_last->tensor, queries - 1, 1);
    return IR_OP(b, "Or", earlier, is_last);
}

/* `parts` are the queries, keys and values, with their heads not yet split. */
static bool attend(struct ir_builder *b, struct ir_value *const *parts, struct ir_value *mask,
    struct ir_value *bias, struct ir_value **results)
{
    const struct ir_node *node = b->source;
    struct ir_attention attention = {.scale = ir_get_float(node, "scale"), .bias = bias};
    struct ir_value **split[] = {&attention.query, &attention.key, &attention.value};
    double penalty = ir_get_float(node, "mask_filter_value");

    for (int i = 0; i < 3; i++)
        if ((*split[i] = ir_split_heads(b, parts[i], ir_get_int(node, "num_heads"))) == NULL)
            return false;
    int64_t items = parts[0]->shape.dims[0], queries = parts[0]->shape.dims[1];
    int64_t keys = parts[1]->shape.dims[1];

    if (mask != NULL && mask->shape.rank == 2 && mask->shape.dims[1] == 1) /* it stands for none */
        mask = NULL;
    else if (mask != NULL && mask->shape.rank == 1 && mask->shape.dims[0] == items)
        mask = ir_build_within(b, mask, keys);
    else if (mask != NULL && (mask->shape.rank == 2 || mask->shape.rank == 3))
        mask = ir_build_reshape(b, ir_build_with(b, "Greater", mask, 0),
            IR_SHAPE(items, 1, mask->shape.rank == 3 ? queries : 1, keys));
    else if (mask != NULL)
        return unsupported_form(b, "this kind of mask");
    if (mask != NULL)
        attention.bias = ir_build_plus(b, ir_build_mask(b, mask, parts[0]->type, penalty), bias);
    if (ir_get_flag(node, "unidirectional")) /* later keys weigh less than padding does */
        attention.bias = ir_build_plus(b,
            ir_build_mask(b, build_earlier_keys(b, queries, keys), parts[0]->type,
                IR_MIN(penalty, 0) + USUAL_PENALTY),
            attention.bias);
    return ir_expands_to(results, ir_merge_heads(b, ir_build_attention(b, &attention)));
}

/* Where the queries, keys or values lie among the columns of the weights, which are input 1. */
static bool find_projection(const struct ir_call *call, int which, struct ir_line *columns)
{
    int listed;
    const int64_t *widths = ir_attr_ints(call->node, "qkv_hidden_sizes", &listed);
    int64_t total = call->inputs[1]->shape.dims[1];

    *columns = IR_RUN_OF(0, 0);
    for (int i = 0; i <= which; i++) {
        *columns = IR_RUN_OF(columns->first + columns->count, listed == 3 ? widths[i] : total / 3);
        if (!ir_check_range(call, "a hidden size", columns->count, 1, total - columns->first))
            return false;
    }
    return true;
}

static bool check_attention(struct ir_builder *b, const struct ir_call *call, int past)
{
    if (!ir_need_static(b, call->node, call->input_count) || !ir_check_rank(call, 1, 2, 2))
        return false;
    return (ir_arg(call, past) == NULL && !ir_get_flag(call->node, "do_rotary"))
        || unsupported_form(b, "a cache or rotary embedding");
}

static bool expand_attention(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum { X, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
    struct ir_call call = ir_call_of(b, node);
    struct ir_value *parts[3], *bias = ir_input(node, BIAS);
    struct ir_line columns;

    if (!check_attention(b, &call, PAST))
        return false;
    for (int i = 0; i < 3; i++) {
        if (!find_projection(&call, i, &columns))
            return false;
        int64_t start = columns.first, end = start + columns.count;

        parts[i] = IR_OP(b, "MatMul", ir_input(node, X),
            ir_build_slice(b, ir_input(node, WEIGHTS), 1, start, end));
        parts[i] = ir_build_plus(b, parts[i], ir_build_slice(b, bias, 0, start, end));
    }
    return attend(b, parts, ir_input(node, MASK), ir_input(node, SCORE_BIAS), results);
}

static bool expand_multi_head(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum { BIAS = 3, MASK, SCORE_BIAS, PAST };
    struct ir_value *parts[3];
    int64_t start = 0;

    if (!ir_need_static(b, node, node->input_count))
        return false;
    for (int i = 0; i < 3; i++) {
        if (ir_input_shape(node, i)->rank != 3 || ir_input(node, PAST) != NULL)
            return unsupported_form(b, "a cache or packed inputs");
        int64_t width = ir_input_shape(node, i)->dims[2];

        parts[i] = ir_build_plus(
            b, ir_input(node, i), ir_build_slice(b, ir_input(node, BIAS), 0, start, start + width));
        start += width;
    }
    return attend(b, parts, ir_input(node, MASK), ir_input(node, SCORE_BIAS), results);
}

/* In the order of MatMulIntegerToFloat's inputs. */
enum operand { LEFT, RIGHT, LEFT_SCALE, RIGHT_SCALE, LEFT_ZERO, RIGHT_ZERO, ADDEND, OPERAND_COUNT };

static bool multiply_codes(
    struct ir_builder *b, struct ir_value *const *given, struct ir_value **results)
{
    struct ir_value *sums =
        IR_OP(b, "MatMulInteger", given[LEFT], given[RIGHT], given[LEFT_ZERO], given[RIGHT_ZERO]);
    struct ir_value *reals = ir_build_cast(b, sums, given[RIGHT_SCALE]->type);

    reals = IR_OP(b, "Mul", reals, IR_OP(b, "Mul", given[LEFT_SCALE], given[RIGHT_SCALE]));
    return ir_expands_to(results, ir_build_plus(b, reals, given[ADDEND]));
}

static bool expand_integer_matmul(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *given[OPERAND_COUNT];

    for (int i = 0; i < OPERAND_COUNT; i++)
        given[i] = ir_input(node, i);
    return multiply_codes(b, given, results);
}

static bool expand_dynamic_matmul(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value *codes =
        IR_BUILD(b, "DynamicQuantizeLinear", IR_IN(ir_input(node, 0)), .output_count = 3);

    return codes != NULL
        && multiply_codes(b,
            (struct ir_value *[]){codes, ir_input(node, 1), ir_output(codes->producer, 1),
                ir_input(node, 2), ir_output(codes->producer, 2), ir_input(node, 3),
                ir_input(node, 4)},
            results);
}

static bool expand_integer_attention(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    enum { X, WEIGHTS, BIAS, X_SCALE, WEIGHT_SCALE, MASK, X_ZERO, WEIGHT_ZERO, PAST };
    static const int places[OPERAND_COUNT] = {
        X, WEIGHTS, X_SCALE, WEIGHT_SCALE, X_ZERO, WEIGHT_ZERO, BIAS};
    struct ir_call call = ir_call_of(b, node);
    struct ir_value *given[OPERAND_COUNT], *projected, *parts[3];
    struct ir_line columns;

    for (int i = 0; i < OPERAND_COUNT; i++)
        given[i] = ir_input(node, places[i]);
    if (!check_attention(b, &call, PAST) || !ir_check_rank(&call, X, 3, 3)
        || !multiply_codes(b, given, &projected))
        return false;
    for (int i = 0; i < 3; i++) {
        if (!find_projection(&call, i, &columns))
            return false;
        parts[i] = ir_build_slice(b, projected, 2, columns.first, columns.first + columns.count);
    }
    return attend(b, parts, ir_input(node, MASK), NULL, results);
}

enum packed_input { PACKED_CODES = 1, PACKED_SCALES, PACKED_ZEROS, PACKED_BLOCKS, PACKED_BIAS };

/* MatMulNBits' weights: each column is cut into blocks, and each block has its own grid. */
struct packing {
    int64_t depth, columns, bits, block, blocks;
    int64_t code_bytes, zero_bytes; /* in a column */
};

static bool check_count(const struct ir_call *call, int index, int64_t count)
{
    return ir_arg(call, index) == NULL || ir_tensor_elements(call->inputs[index]) == count
        || IR_INVALID(call, "input %d is %s; it must have %" PRId64 " elements", index,
            IR_SHAPE_TEXT(&call->inputs[index]->shape), count);
}

static bool read_packing(const struct ir_call *call, struct packing *p)
{
    const struct ir_tensor *zeros = ir_arg(call, PACKED_ZEROS);

    *p = (struct packing){ir_get_int(call->node, "K"), ir_get_int(call->node, "N"),
        ir_get_int(call->node, "bits"), ir_get_int(call->node, "block_size")};
    if (!ir_check_types(call, "fi0ni0") || !ir_check_range(call, "K", p->depth, 1, INT32_MAX)
        || !ir_check_range(call, "N", p->columns, 1, INT32_MAX)
        || !ir_check_range(call, "block_size", p->block, 1, INT32_MAX))
        return false;
    if (p->bits != 2 && p->bits != 4 && p->bits != 8)
        return ir_fail(call->error, call->node, "quantize the weights to 2, 4 or 8 bits",
            "its weights have %" PRId64 " bits", p->bits);
    p->blocks = IR_CEIL_DIV(p->depth, p->block);
    p->code_bytes = IR_CEIL_DIV(p->blocks * p->block * p->bits, 8);
    p->zero_bytes = IR_CEIL_DIV(p->blocks * p->bits, 8);

    bool packs_zeros = zeros != NULL && !ir_type_is_float(zeros->type);

    return check_count(call, PACKED_CODES, p->columns * p->code_bytes)
        && check_count(call, PACKED_SCALES, p->columns * p->blocks)
        && check_count(call, PACKED_ZEROS, p->columns * (packs_zeros ? p->zero_bytes : p->blocks))
        && (ir_arg(call, PACKED_BLOCKS) == NULL
            || ir_check_range(call, "the length of g_idx",
                ir_tensor_elements(call->inputs[PACKED_BLOCKS]), p->depth, INT32_MAX));
}

/* Field `index` of those that start at byte `first`. A byte's low bits come first. */
static double unpacked(const struct ir_tensor *bytes, int64_t first, int64_t index, int64_t bits)
{
    uint64_t byte = (uint64_t)ir_tensor_int(bytes, first + index * bits / 8);

    return (double)(byte >> (index * bits % 8) & ((1U << bits) - 1));
}

static bool unpack_column(
    const struct ir_call *call, const struct packing *p, int64_t column, struct ir_tensor *weights)
{
    const struct ir_tensor *zeros = ir_arg(call, PACKED_ZEROS), *map = ir_arg(call, PACKED_BLOCKS);

    for (int64_t k = 0; k < p->depth; k++) {
        int64_t block = map != NULL ? ir_tensor_int(map, k) : k / p->block;
        double code = unpacked(call->inputs[PACKED_CODES], column * p->code_bytes, k, p->bits);
        double zero = 1U << (p->bits - 1);

        if (!ir_check_range(call, "an entry of g_idx", block, 0, p->blocks - 1))
            return false;
        if (zeros != NULL)
            zero = ir_type_is_float(zeros->type)
                ? ir_tensor_real(zeros, column * p->blocks + block)
                : unpacked(zeros, column * p->zero_bytes, block, p->bits);
        ir_tensor_set_real(weights, k * p->columns + column,
            (code - zero)
                * ir_tensor_real(call->inputs[PACKED_SCALES], column * p->blocks + block));
    }
    return true;
}

static bool expand_packed_matmul(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_call call = ir_call_of(b, node);
    struct packing packing;

    for (int i = PACKED_CODES; i <= PACKED_BLOCKS; i++)
        if (!ir_arg_is_known(&call, i))
            return unsupported_form(b, "weights that are not constants");
    if (!read_packing(&call, &packing))
        return false;
    struct ir_value *weights = ir_build_zeros(
        b, call.inputs[PACKED_SCALES]->type, IR_SHAPE(packing.depth, packing.columns));

    for (int64_t column = 0; column < packing.columns; column++)
        if (weights == NULL || !unpack_column(&call, &packing, column, &weights->tensor))
            return false;
    return ir_expands_to(results,
        ir_build_plus(
            b, IR_OP(b, "MatMul", ir_input(node, 0), weights), ir_input(node, PACKED_BIAS)));
}

#define FUSED(op, least, most, expansion) \
    IR_COMPOSITE(op, "com.microsoft", 1, least, most, expansion)

static const struct ir_attribute_spec attention_attributes[] = {IR_INT_OR("do_rotary", 0),
    IR_FLOAT_OR("mask_filter_value", USUAL_PENALTY), IR_INT_OR("num_heads", 0),
    {"qkv_hidden_sizes", IR_ATTR_INTS}, IR_FLOAT_OR("scale", 0), IR_INT_OR("unidirectional", 0),
    {NULL}};
static const struct ir_attribute_spec fused_mat_mul_attributes[] = {IR_FLOAT_OR("alpha", 1),
    IR_INT_OR("transA", 0), IR_INT_OR("transB", 0), IR_INT_OR("transBatchA", 0),
    IR_INT_OR("transBatchB", 0), {NULL}};

const struct ir_op ir_fused_ops[] = {
    {FUSED("Attention", 2, 7, expand_attention), .attributes = attention_attributes},
    {FUSED("BiasGelu", 2, 2, expand_gelu)},
    {FUSED("DynamicQuantizeMatMul", 3, 5, expand_dynamic_matmul)},
    {FUSED("EmbedLayerNormalization", 1, 9, expand_embedding),
        IR_TAKES(IR_FLOAT_OR("epsilon", 1e-12F))},
    {FUSED("FastGelu", 1, 2, expand_gelu)},
    {FUSED("FusedConv", 2, 4, expand_conv),
        IR_TAKES(IR_TEXT_OR("activation", ""), {"activation_params", IR_ATTR_FLOATS})},
    {FUSED("FusedGemm", 2, 3, expand_gemm),
        IR_TAKES(IR_TEXT_OR("activation", ""), IR_FLOAT_OR("activation_alpha", 0),
            IR_FLOAT_OR("activation_beta", 0), IR_FLOAT_OR("activation_gamma", 0))},
    {FUSED("FusedMatMul", 2, 2, expand_matmul), .attributes = fused_mat_mul_attributes},
    {FUSED("Gelu", 1, 1, expand_gelu)},
    {FUSED("MatMulIntegerToFloat", 4, 7, expand_integer_matmul)},
    {FUSED("MatMulNBits", 3, 6, expand_packed_matmul),
        IR_TAKES(IR_INT_OR("K", 0), IR_INT_OR("N", 0), IR_INT_OR("bits", 4),
            IR_INT_OR("block_size", 0))},
    {FUSED("MultiHeadAttention", 1, 10, expand_multi_head), .attributes = attention_attributes},
    {FUSED("QAttention", 5, 9, expand_integer_attention), .attributes = attention_attributes},
    {FUSED("QuickGelu", 1, 1, expand_quick_gelu), IR_TAKES(IR_FLOAT_OR("alpha", 1.702F))},
    {FUSED("SkipLayerNormalization", 3, 5, expand_skip_norm),
        IR_TAKES(IR_FLOAT_OR("epsilon", 1e-12F))},
    {FUSED("SkipSimplifiedLayerNormalization", 3, 4, expand_skip_norm),
        IR_TAKES(IR_FLOAT_OR("epsilon", 1e-12F))},
    /* tf2onnx leaves TensorFlow's Erfc in the standard domain, in every exact Gelu. */
    {IR_COMPOSITE("Erfc", NULL, 1, 1, 1, expand_erfc)},
    /* onnxruntime writes this one into the standard domain. */
    {IR_COMPOSITE("SimplifiedLayerNormalization", NULL, 1, 2, 2, expand_simplified_norm),
        IR_TAKES(IR_INT_OR("axis", -1), IR_FLOAT_OR("epsilon", 1e-5F))},
    {NULL},
};
