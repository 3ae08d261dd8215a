/* The operators that came after the IR's own opset. */
#include <math.h>
#include <string.h>

#include "formats/onnx/rewriting.h"

enum { LONGEST_UNROLLED_ATTENTION = 2048 };

static struct ir_value *joined(struct ir_builder *b, int count, struct ir_value **parts, int axis)
{
    return IR_BUILD(b, "Concat", count, parts, IR_WITH(IR_INT("axis", axis)));
}

static bool check_rank(struct ir_builder *b, int index, int rank)
{
    const struct ir_shape *shape = ir_input_shape(b->source, index);

    return ir_input(b->source, index) == NULL || shape->rank == rank
        || IR_ONNX_MALFORMED(
            b, "input %d is %s; its rank must be %d", index, IR_SHAPE_TEXT(shape), rank);
}

static bool swish_gate(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *gate = IR_BUILD(b, "Swish", IR_IN(ir_input(node, 0)), .attributes_of = node);

    return ir_build_replace(b, IR_OP(b, "Mul", gate, ir_input(node, 1)));
}

static bool gelu_gate(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *gate =
        IR_BUILD(b, "Gelu", IR_IN(ir_onnx_widened(b, ir_input(node, 0))), .attributes_of = node);

    return ir_onnx_replace_narrowed(
        b, IR_OP(b, "Mul", gate, ir_onnx_widened(b, ir_input(node, 1))));
}

/* log(e^p + e^q). Two equal infinities have no difference to take. */
static struct ir_value *log_of_sum(struct ir_builder *b, struct ir_value *p, struct ir_value *q)
{
    struct ir_value *gap = IR_OP(b, "Neg", IR_OP(b, "Abs", IR_OP(b, "Sub", p, q)));
    struct ir_value *zero = gap != NULL ? ir_build_scalar(b, gap->type, 0) : NULL;

    gap = IR_OP(b, "Where", IR_OP(b, "Equal", p, q), zero, gap);

    struct ir_value *rest = IR_OP(b, "Log", ir_build_with(b, "Add", IR_OP(b, "Exp", gap), 1));

    return IR_OP(b, "Add", IR_OP(b, "Max", p, q), rest);
}

/* Each round doubles the number of elements that every place has taken in. */
static bool cumulative_log_sum(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t given = ir_onnx_axis(ir_attr_int(node, "axis", 0), shape->rank);

    if (!ir_need_static(b, node, 1))
        return false;
    if (given < 0 || given >= shape->rank)
        return IR_ONNX_MALFORMED(b, "its axis is none of the input's %d", shape->rank);

    int axis = (int)given;
    int64_t length = shape->dims[axis];
    struct ir_value *y = ir_onnx_widened(b, ir_input(node, 0));

    for (int64_t reach = 1; reach < length; reach *= 2) {
        struct ir_value *done = ir_build_slice(b, y, axis, 0, reach);
        struct ir_value *earlier = ir_build_slice(b, y, axis, 0, length - reach);
        struct ir_value *sums = log_of_sum(b, earlier, ir_build_slice(b, y, axis, reach, length));

        y = joined(b, 2, (struct ir_value *[]){done, sums}, axis);
    }
    return ir_onnx_replace_narrowed(b, y);
}

static bool grouped_product(struct ir_builder *b, struct ir_node *node)
{
    enum { TOKENS, WEIGHTS, GROUPS, BIAS };
    struct ir_value *weights = ir_input(node, WEIGHTS), *groups = ir_input(node, GROUPS);

    if (!ir_need_rank(b, node, WEIGHTS) || !check_rank(b, WEIGHTS, 3))
        return false;
    if (ir_attr_int(node, "transB", 0) != 0)
        weights = ir_build_transpose(b, weights, (int64_t[]){0, 2, 1});

    struct ir_value *rows = IR_OP(b, "Unsqueeze", ir_input(node, TOKENS), IR_BUILD_INTS(b, 1, 2));
    struct ir_value *y = IR_OP(b, "MatMul", rows, IR_OP(b, "Gather", weights, groups));

    y = IR_OP(b, "Squeeze", y, IR_BUILD_INTS(b, 2));
    if (ir_input(node, BIAS) != NULL)
        y = IR_OP(b, "Add", y, IR_OP(b, "Gather", ir_input(node, BIAS), groups));
    return ir_build_replace(b, y);
}

static bool causal_convolution(struct ir_builder *b, struct ir_node *node)
{
    enum { INPUT, WEIGHTS, BIAS, PAST, INPUTS };
    struct ir_value *x = ir_input(node, INPUT), *past = ir_input(node, PAST);
    const char *activation = ir_attr_string(node, "activation", "none");
    bool activates = strcmp(activation, "silu") == 0 || strcmp(activation, "swish") == 0;
    int64_t dilation = ir_attr_int(node, "dilation", 1);

    if (!ir_need_static(b, node, INPUTS) || !check_rank(b, INPUT, 3) || !check_rank(b, WEIGHTS, 3))
        return false;

    const int64_t *dims = x->shape.dims, taps = ir_input_shape(node, WEIGHTS)->dims[2];

    if (taps < 1 || dilation < 1 || dilation > IR_MAX_ELEMENTS / taps
        || (!activates && strcmp(activation, "none") != 0))
        return IR_ONNX_MALFORMED(b, "its kernel, dilation or activation is none that ONNX allows");

    int64_t history = (taps - 1) * dilation;

    if (past != NULL && !ir_shape_equal(&past->shape, &IR_SHAPE(dims[0], dims[1], history)))
        return IR_ONNX_MALFORMED(b, "its past state is %s, which does not fit the input and kernel",
            IR_SHAPE_TEXT(&past->shape));

    struct ir_value *padded = past != NULL && history > 0
        ? joined(b, 2, (struct ir_value *[]){past, x}, 2)
        : IR_OP(b, "Pad", x, IR_BUILD_INTS(b, 0, 0, history, 0, 0, 0));
    struct ir_value *y = dims[2] == 0
        ? x
        : IR_BUILD(b, "Conv", IR_IN(padded, ir_input(node, WEIGHTS), ir_input(node, BIAS)),
            IR_WITH(IR_INT("group", dims[1]), IR_INTS("dilations", dilation)));

    if (activates)
        y = IR_OP(b, "Swish", y);
    return ir_build_replace_all(
        b, 2, (struct ir_value *[]){y, ir_build_slice(b, padded, 2, dims[2], dims[2] + history)});
}

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, RATE, ATTENTION_INPUTS };

struct linear_attention {
    int64_t batch, steps, heads, key_width, value_width; /* `heads` is that of the states */
    /* Each is batch x steps x heads x the rest. */
    struct ir_value *query, *key, *value, *decay, *rate;
};

/* An input of `heads` heads in float32, with each repeated until there are as many as states. */
static struct ir_value *by_heads(
    struct ir_builder *b, const struct linear_attention *a, int index, int64_t heads)
{
    struct ir_value *x = ir_input(b->source, index);

    if (x == NULL)
        return NULL;

    int64_t width = x->shape.dims[2] / heads;

    x = ir_build_reshape(b, ir_onnx_widened(b, x), IR_SHAPE(a->batch, a->steps, heads, width));
    if (heads == a->heads || heads == 1)
        return heads == a->heads ? x : IR_OP(b, "Expand", x, IR_BUILD_INTS(b, a->heads, 1));

    struct ir_value *sources = ir_build_zeros(b, IR_I64, IR_SHAPE(a->heads));

    for (int64_t head = 0; sources != NULL && head < a->heads; head++)
        ir_tensor_set_int(&sources->tensor, head, head / (a->heads / heads));
    return IR_BUILD(b, "Gather", IR_IN(x, sources), IR_WITH(IR_INT("axis", 2)));
}

static bool read_attention(struct ir_builder *b, struct linear_attention *a)
{
    const struct ir_node *node = b->source;
    const char *rule = ir_attr_string(node, "update_rule", "gated_delta");
    int64_t queries = ir_attr_int(node, "q_num_heads", 0),
            keys = ir_attr_int(node, "kv_num_heads", 0);
    int64_t values = ir_attr_int(node, "v_num_heads", 0);
    const int64_t *dims = ir_input_shape(node, QUERY)->dims;

    for (int i = 0; i < ATTENTION_INPUTS; i++)
        if (!ir_need_static(b, node, i + 1) || !check_rank(b, i, i == PAST_STATE ? 4 : 3))
            return false;
    if (keys < 1 || queries < 1 || values < 0 || queries % keys != 0 || values % keys != 0
        || (values > 0 && queries != keys) || queries > dims[2]
        || values > ir_input_shape(node, VALUE)->dims[2])
        return IR_ONNX_MALFORMED(b, "its numbers of heads do not fit each other or the inputs");
    if ((strstr(rule, "gated") != NULL) != (ir_input(node, DECAY) != NULL)
        || (strstr(rule, "delta") != NULL) != (ir_input(node, RATE) != NULL))
        return IR_ONNX_MALFORMED(b, "its decay and beta do not fit the update rule %s", rule);
    *a = (struct linear_attention){dims[0], dims[1], values > 0 ? values : keys, dims[2] / queries};
    a->value_width = ir_input_shape(node, VALUE)->dims[2] / a->heads;
    if (a->steps > LONGEST_UNROLLED_ATTENTION)
        return ir_fail(b->error, node, "give the model a shorter sequence with --shape",
            "it must be written out step by step, and has over %d steps",
            LONGEST_UNROLLED_ATTENTION);

    double scale = ir_attr_float(node, "scale", 0);

    a->query = ir_build_scaled(
        b, by_heads(b, a, QUERY, keys), scale != 0 ? scale : 1 / sqrt((double)a->key_width));
    a->key = by_heads(b, a, KEY, keys);
    a->value = by_heads(b, a, VALUE, a->heads);
    if (ir_input(node, DECAY) != NULL)
        a->decay = IR_OP(b, "Exp", by_heads(b, a, DECAY, a->heads));
    a->rate = by_heads(b, a, RATE, ir_input_shape(node, RATE)->dims[2] == 1 ? 1 : a->heads);
    return b->error->status == IR_EXIT_OK;
}

/* One step of `x` as a matrix of so many columns for each head. */
static struct ir_value *at_step(
    struct ir_builder *b, struct ir_value *x, int64_t step, int64_t columns)
{
    const int64_t *dims = x->shape.dims;

    return ir_build_reshape(b, ir_build_slice(b, x, 1, step, step + 1),
        IR_SHAPE(dims[0], dims[2], dims[3] / IR_MAX(columns, 1), columns));
}

static struct ir_value *next_state(
    struct ir_builder *b, const struct linear_attention *a, struct ir_value *state, int64_t step)
{
    struct ir_value *update = at_step(b, a->value, step, a->value_width);

    if (a->decay != NULL)
        state = IR_OP(b, "Mul", state, at_step(b, a->decay, step, 1));
    if (a->rate != NULL) {
        struct ir_value *recalled =
            IR_OP(b, "MatMul", at_step(b, a->key, step, a->key_width), state);

        update = IR_OP(b, "Sub", update, recalled);
        update = IR_OP(b, "Mul", update, at_step(b, a->rate, step, 1));
    }
    return IR_OP(b, "Add", state, IR_OP(b, "Mul", at_step(b, a->key, step, 1), update));
}

static bool linear_attention(struct ir_builder *b, struct ir_node *node)
{
    struct linear_attention a = {0};

    if (!read_attention(b, &a))
        return false;

    struct ir_value *past = ir_input(node, PAST_STATE), *query = ir_input(node, QUERY);
    enum ir_type state_type = past != NULL ? past->type : query->type;
    int64_t width = a.query->shape.dims[3] / a.key_width * a.heads * a.value_width;
    struct ir_value **outputs = IR_NEW(b->graph->arena, struct ir_value *, a.steps + 1);
    struct ir_value **states = IR_NEW(b->graph->arena, struct ir_value *, a.steps + 1);
    struct ir_shape shape = IR_SHAPE(a.batch, a.heads, a.key_width, a.value_width);
    struct ir_value *state =
        past != NULL ? ir_onnx_widened(b, past) : ir_build_zeros(b, IR_F32, shape);

    /* These stand where there is no step. */
    ir_shape_insert(&shape, 1, 0);
    outputs[0] = ir_build_zeros(b, IR_F32, IR_SHAPE(a.batch, 0, width));
    states[0] = ir_build_zeros(b, IR_F32, shape);
    shape.dims[1] = 1;
    for (int64_t step = 0; step < a.steps; step++) {
        state = next_state(b, &a, state, step);
        outputs[step] =
            ir_build_reshape(b, IR_OP(b, "MatMul", at_step(b, a.query, step, a.key_width), state),
                IR_SHAPE(a.batch, 1, width));
        states[step] = ir_build_reshape(b, state, shape);
    }

    int count = (int)IR_MAX(a.steps, 1);
    struct ir_value *results[3];

    results[0] = ir_build_cast(b, joined(b, count, outputs, 1), query->type);
    results[1] = ir_build_cast(b, state, state_type);
    results[2] = ir_build_cast(b, joined(b, count, states, 1), state_type);
    return ir_build_replace_all(b, IR_COUNT(results), results);
}

const struct ir_onnx_rewriting ir_onnx_newer_operators[] = {
    {"CausalConvWithState", 27, 2, causal_convolution},
    {"LinearAttention", 27, 3, linear_attention},
    {"SwiGLU", 28, 2, swish_gate},
    {"GeGLU", 29, 2, gelu_gate},
    {"GroupedMatMul", 29, 3, grouped_product},
    {"LogCumSumExp", 29, 1, cumulative_log_sum},
    {0},
};
