/* The operators that have a builtin, with the types and variants that it takes. */
#include <string.h>

#include "formats/tflite/write/writer.h"
#include "libcommon/ops/lstm.h"
#include "libcommon/ops/window.h"
#include "libcommon/target/target.h"

enum { MOST_BROADCAST_AXES = 6, MOST_CUT_AXES = 5 };

#define REALS LITE_TYPE(IR_F32)
#define TRUTHS LITE_TYPE(IR_BOOL)
#define WHOLE (LITE_TYPE(IR_I32) | LITE_TYPE(IR_I64))
#define NUMBERS (REALS | WHOLE)
#define INT8 LITE_TYPE(IR_I8)
#define BYTES (INT8 | LITE_TYPE(IR_U8))
#define SIGNED (INT8 | LITE_TYPE(IR_I16))
#define CODES (BYTES | SIGNED)
#define MOVABLE (NUMBERS | CODES)
#define ANY_TYPE \
    (MOVABLE | TRUTHS | LITE_TYPE(IR_U16) | LITE_TYPE(IR_U32) | LITE_TYPE(IR_F64) \
        | LITE_TYPE(IR_F16) | LITE_TYPE(IR_BF16))

static bool broadcast_fits(const struct ir_node *node)
{
    return (node->input_count == 2 || node->input_count == node->op->inputs.max)
        && node->outputs[0]->shape.rank <= MOST_BROADCAST_AXES;
}

static bool clamp_fits(const struct ir_node *node)
{
    float low, high;

    return ir_clamp_of(node, &low, &high) && low <= high;
}

static bool elu_fits(const struct ir_node *node)
{
    return ir_get_float(node, "alpha") == 1;
}

/* TFLite Micro has no GELU, and a core that is the target runs TFLite Micro. */
static bool gelu_fits(const struct ir_node *node)
{
    return !ir_target_of(node->graph)->cpu_only;
}

/* For a builtin that some runtime lacks or computes otherwise, unless the model had it before. */
static bool came_as_builtin(const struct ir_node *node)
{
    return lite_came_as(node, lite_form_of(node)->code);
}

static bool power_fits(const struct ir_node *node)
{
    return broadcast_fits(node) && node->inputs[1]->type == IR_F32;
}

static bool remainder_fits(const struct ir_node *node)
{
    return broadcast_fits(node) && !ir_get_flag(node, "fmod");
}

static bool cast_fits(const struct ir_node *node)
{
    return (LITE_TYPE(node->outputs[0]->type) & ANY_TYPE) != 0;
}

static bool length_fits(const struct ir_node *node)
{
    return ir_get_int(node, "p") == 2;
}

static bool reduction_fits(const struct ir_node *node)
{
    return ir_axes_worked_on(node).count > 0;
}

static bool arg_extreme_fits(const struct ir_node *node)
{
    return !ir_get_flag(node, "select_last_index");
}

static bool top_k_fits(const struct ir_node *node)
{
    return ir_get_flag(node, "largest") && node->output_count == 2;
}

static bool has_constant_parameters(const struct ir_node *node)
{
    for (int i = 1; i < node->input_count; i++)
        if (ir_is_variable(node->inputs[i]))
            return false;
    return true;
}

/* Axes that it leaves alone merge, so each that it cuts may count for two. */
static bool has_few_axes(const struct ir_node *node)
{
    return IR_MIN(node->inputs[0]->shape.rank, 2 * ir_axes_worked_on(node).count + 1)
        <= MOST_CUT_AXES;
}

static bool slice_fits(const struct ir_node *node)
{
    return has_constant_parameters(node) && has_few_axes(node);
}

static bool padding_fits(const struct ir_node *node)
{
    const struct ir_shape *shape = &node->inputs[0]->shape;
    int64_t begins[IR_MAX_RANK], ends[IR_MAX_RANK];
    bool reflects = ir_word_is(node, "mode", "reflect");

    if (!ir_pads_by_axis(node, begins, ends) || !has_few_axes(node)
        || !(reflects || ir_word_is(node, "mode", "constant")))
        return false;
    for (int axis = 0; axis < shape->rank; axis++)
        if (IR_MIN(begins[axis], ends[axis]) < 0
            || (reflects && IR_MAX(begins[axis], ends[axis]) >= shape->dims[axis]))
            return false;
    return true;
}

static bool gather_nd_fits(const struct ir_node *node)
{
    return ir_get_int(node, "batch_dims") == 0;
}

#define MOVE(op, code, write, types, ...) \
    { \
        op, BUILTIN_##code, write, types, CODES, LITE_KEEPS_GRID, __VA_ARGS__ \
    }
#define BINARY(op, code, write, types, codes) \
    { \
        op, BUILTIN_##code, write, types, codes, .fits = broadcast_fits \
    }

static const struct lite_form forms[] = {
    {"Abs", BUILTIN_ABS, lite_direct, REALS | LITE_TYPE(IR_I32), SIGNED},
    BINARY("Add", ADD, lite_arithmetic, NUMBERS, CODES),
    BINARY("And", LOGICAL_AND, lite_direct, TRUTHS, 0),
    {"ArgMax", BUILTIN_ARG_MAX, lite_arg_extreme, REALS | BYTES | LITE_TYPE(IR_I32), BYTES,
        .fits = arg_extreme_fits},
    {"ArgMin", BUILTIN_ARG_MIN, lite_arg_extreme, REALS | BYTES | LITE_TYPE(IR_I32), BYTES,
        .fits = arg_extreme_fits},
    {"Atan", BUILTIN_ATAN2, lite_arc_tangent, REALS},
    {"AveragePool", BUILTIN_AVERAGE_POOL_2D, lite_pool, REALS, CODES, LITE_NEEDS_ONE_GRID,
        lite_pool_fits},
    BINARY("BitwiseXor", BITWISE_XOR, lite_direct, CODES | LITE_TYPE(IR_I32), 0),
    {"Cast", BUILTIN_CAST, lite_cast, ANY_TYPE, .fits = cast_fits},
    {"Ceil", BUILTIN_CEIL, lite_direct, REALS},
    {"Clip", BUILTIN_RELU6, lite_clamp, REALS, CODES, .fits = clamp_fits},
    MOVE("Concat", CONCATENATION, lite_concat, MOVABLE | TRUTHS),
    {"Conv", BUILTIN_CONV_2D, lite_convolution, REALS, CODES, .fits = lite_convolution_fits},
    {"ConvTranspose", BUILTIN_TRANSPOSE_CONV, lite_transposed_convolution, REALS, CODES,
        .fits = lite_convolution_fits},
    {"Cos", BUILTIN_COS, lite_direct, REALS},
    {"CumSum", BUILTIN_CUMSUM, lite_running_sum, NUMBERS, .fits = has_constant_parameters},
    {"DepthToSpace", BUILTIN_DEPTH_TO_SPACE, lite_blocks, NUMBERS | BYTES, BYTES, LITE_KEEPS_GRID},
    BINARY("Div", DIV, lite_arithmetic, REALS | LITE_TYPE(IR_I32), CODES),
    {"Elu", BUILTIN_ELU, lite_direct, REALS, INT8, .fits = elu_fits},
    BINARY("Equal", EQUAL, lite_direct, NUMBERS | TRUTHS, BYTES),
    {"Exp", BUILTIN_EXP, lite_direct, REALS, SIGNED},
    MOVE("Expand", BROADCAST_TO, lite_repeat, MOVABLE | TRUTHS),
    MOVE("Flatten", RESHAPE, lite_reshaping, ANY_TYPE),
    {"Floor", BUILTIN_FLOOR, lite_direct, REALS},
    {"FullLSTM", BUILTIN_UNIDIRECTIONAL_SEQUENCE_LSTM, lite_lstm, REALS, INT8,
        .fits = lite_lstm_fits},
    MOVE("Gather", GATHER, lite_gather, MOVABLE | TRUTHS),
    MOVE("GatherND", GATHER_ND, lite_gather_nd, MOVABLE | TRUTHS, gather_nd_fits),
    {"Gelu", BUILTIN_GELU, lite_gelu, REALS, CODES, .fits = gelu_fits},
    {"Gemm", BUILTIN_FULLY_CONNECTED, lite_product, REALS, CODES, .fits = lite_product_fits},
    BINARY("Greater", GREATER, lite_direct, NUMBERS, BYTES),
    BINARY("GreaterOrEqual", GREATER_EQUAL, lite_direct, NUMBERS, BYTES),
    {"HardSwish", BUILTIN_HARD_SWISH, lite_direct, REALS, BYTES},
    {"Identity", BUILTIN_QUANTIZE, lite_copy, ANY_TYPE, CODES},
    {"LRN", BUILTIN_LOCAL_RESPONSE_NORMALIZATION, lite_local_response, REALS,
        .fits = came_as_builtin},
    {"LSTM", BUILTIN_UNIDIRECTIONAL_SEQUENCE_LSTM, lite_lstm, REALS, INT8, .fits = lite_lstm_fits},
    {"LeakyRelu", BUILTIN_LEAKY_RELU, lite_leaky_relu, REALS, CODES},
    BINARY("Less", LESS, lite_direct, NUMBERS, BYTES),
    BINARY("LessOrEqual", LESS_EQUAL, lite_direct, NUMBERS, BYTES),
    {"Log", BUILTIN_LOG, lite_direct, REALS, SIGNED},
    {"LogSoftmax", BUILTIN_LOG_SOFTMAX, lite_direct, REALS, BYTES, LITE_GIVES_LOG_CHANCES},
    {"LpNormalization", BUILTIN_L2_NORMALIZATION, lite_direct, REALS, BYTES,
        LITE_GIVES_SIGNED_UNITS, length_fits},
    {"MatMul", BUILTIN_BATCH_MATMUL, lite_product, REALS, SIGNED, .fits = lite_product_fits},
    MOVE("Max", MAXIMUM, lite_direct, MOVABLE, broadcast_fits),
    {"MaxPool", BUILTIN_MAX_POOL_2D, lite_pool, REALS, CODES, LITE_KEEPS_GRID, lite_pool_fits},
    MOVE("Min", MINIMUM, lite_direct, MOVABLE, broadcast_fits),
    {"Mod", BUILTIN_FLOOR_MOD, lite_direct, WHOLE | SIGNED, .fits = remainder_fits},
    BINARY("Mul", MUL, lite_arithmetic, NUMBERS, CODES),
    {"Neg", BUILTIN_NEG, lite_direct, NUMBERS},
    {"Not", BUILTIN_LOGICAL_NOT, lite_direct, TRUTHS},
    BINARY("Or", LOGICAL_OR, lite_direct, TRUTHS, 0),
    BINARY("PRelu", PRELU, lite_direct, REALS, BYTES),
    MOVE("Pad", PAD, lite_padding, NUMBERS | BYTES, padding_fits),
    {"Pow", BUILTIN_POW, lite_power, REALS, .fits = power_fits},
    {"Reciprocal", BUILTIN_DIV, lite_reciprocal, REALS},
    MOVE("ReduceMax", REDUCE_MAX, lite_reduce, NUMBERS, reduction_fits),
    {"ReduceMean", BUILTIN_MEAN, lite_reduce, NUMBERS, CODES, .fits = reduction_fits},
    MOVE("ReduceMin", REDUCE_MIN, lite_reduce, NUMBERS, reduction_fits),
    {"ReduceProd", BUILTIN_REDUCE_PROD, lite_reduce, NUMBERS, SIGNED, .fits = reduction_fits},
    {"ReduceSum", BUILTIN_SUM, lite_reduce, NUMBERS, CODES, .fits = reduction_fits},
    {"Relu", BUILTIN_RELU, lite_clamp, REALS, CODES},
    MOVE("Reshape", RESHAPE, lite_reshaping, ANY_TYPE),
    {"Resize", BUILTIN_RESIZE_BILINEAR, lite_resize, REALS, CODES, LITE_NEEDS_ONE_GRID,
        lite_resize_fits},
    {"Round", BUILTIN_ROUND, lite_direct, REALS},
    {"Sigmoid", BUILTIN_LOGISTIC, lite_direct, REALS, CODES, LITE_GIVES_CHANCES},
    {"Sign", BUILTIN_SIGN, lite_direct, REALS | LITE_TYPE(IR_I32), .fits = came_as_builtin},
    {"Sin", BUILTIN_SIN, lite_direct, REALS},
    MOVE("Slice", SLICE, lite_slice, MOVABLE | TRUTHS, slice_fits),
    {"Softmax", BUILTIN_SOFTMAX, lite_softmax, REALS, CODES, LITE_GIVES_CHANCES},
    {"SpaceToDepth", BUILTIN_SPACE_TO_DEPTH, lite_blocks, NUMBERS | BYTES, BYTES, LITE_KEEPS_GRID},
    MOVE("Split", SPLIT, lite_split, MOVABLE),
    {"Sqrt", BUILTIN_SQRT, lite_root, REALS, SIGNED},
    MOVE("Squeeze", RESHAPE, lite_reshaping, ANY_TYPE),
    BINARY("Sub", SUB, lite_arithmetic, NUMBERS, CODES),
    {"Tanh", BUILTIN_TANH, lite_direct, REALS, CODES, LITE_GIVES_SIGNED_UNITS},
    {"Tile", BUILTIN_TILE, lite_repeat, NUMBERS | BYTES | TRUTHS, BYTES, LITE_KEEPS_GRID,
        has_constant_parameters},
    MOVE("TopK", TOPK_V2, lite_top_k, MOVABLE, top_k_fits),
    MOVE("Transpose", TRANSPOSE, lite_transpose, MOVABLE | TRUTHS),
    MOVE("Unsqueeze", RESHAPE, lite_reshaping, ANY_TYPE),
    MOVE("Where", SELECT_V2, lite_direct, MOVABLE | TRUTHS, broadcast_fits),
    BINARY("Xor", NOT_EQUAL, lite_direct, TRUTHS, 0),
};

static const struct lite_form *form_named(const char *op_type)
{
    for (int i = 0; i < IR_COUNT(forms); i++)
        if (strcmp(forms[i].op_type, op_type) == 0)
            return &forms[i];
    return NULL;
}

const struct lite_form *lite_form_of(const struct ir_node *node)
{
    return node->op != NULL && (node->domain[0] == '\0' || strcmp(node->domain, IR_OWN_DOMAIN) == 0)
        ? form_named(node->op_type)
        : NULL;
}

const char *ir_tflite_builtin_for(const char *op_type)
{
    const struct lite_form *form = form_named(op_type);

    return form != NULL && form->fits != came_as_builtin && form->write != lite_lstm
        ? tflite_builtins[form->code].name
        : NULL;
}

bool lite_has_builtin(const struct ir_node *node, void *context)
{
    const struct lite_form *form = lite_form_of(node);

    (void)context;
    if (form == NULL || !ir_has_fixed_shapes(node))
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] == NULL || ir_shape_elements(&node->outputs[i]->shape) > INT32_MAX)
            return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && ir_role_of_input(node, i) == IR_DATA
            && (!(LITE_TYPE(node->inputs[i]->type) & form->types)
                || ir_shape_elements(&node->inputs[i]->shape) == 0))
            return false;
    return form->fits == NULL || form->fits(node);
}
