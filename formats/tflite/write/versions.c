/* The lowest version of an operator that has a kernel for its tensors, as TFLite numbers them. */
#include "formats/tflite/write/writer.h"

/* For data of each of these types, and for data of more than four axes. 0 means the first. */
struct versions {
    int8_t int8, int16, boolean, int32, int64, many_axes;
};

static const struct versions by_data[TFLITE_BUILTIN_COUNT] = {
    [BUILTIN_ABS] = {2, 3, .int32 = 5},
    [BUILTIN_ADD] = {2, .int64 = 4},
    [BUILTIN_ARG_MAX] = {2},
    [BUILTIN_ARG_MIN] = {2},
    [BUILTIN_AVERAGE_POOL_2D] = {2, 3},
    [BUILTIN_BATCH_MATMUL] = {2, 3},
    [BUILTIN_BROADCAST_TO] = {3, 3},
    [BUILTIN_CONCATENATION] = {2, 3},
    [BUILTIN_CONV_2D] = {3, 4},
    [BUILTIN_DEPTH_TO_SPACE] = {2},
    [BUILTIN_DEPTHWISE_CONV_2D] = {3, 5},
    [BUILTIN_DEQUANTIZE] = {2, 3},
    [BUILTIN_DIV] = {.many_axes = 2},
    [BUILTIN_EQUAL] = {2},
    [BUILTIN_EXP] = {2, 2},
    [BUILTIN_FLOOR_MOD] = {2, 2},
    [BUILTIN_FULLY_CONNECTED] = {4, 7},
    [BUILTIN_GATHER] = {2, 4, 3},
    [BUILTIN_GATHER_ND] = {0, 3, 5},
    [BUILTIN_GELU] = {2, 3},
    [BUILTIN_GREATER] = {2},
    [BUILTIN_GREATER_EQUAL] = {2},
    [BUILTIN_L2_NORMALIZATION] = {2},
    [BUILTIN_LEAKY_RELU] = {0, 2},
    [BUILTIN_LESS] = {2},
    [BUILTIN_LESS_EQUAL] = {2},
    [BUILTIN_LOG] = {2, 2},
    [BUILTIN_LOG_SOFTMAX] = {2},
    [BUILTIN_LOGISTIC] = {2, 3},
    [BUILTIN_MAX_POOL_2D] = {2, 3},
    [BUILTIN_MAXIMUM] = {2, 4, .many_axes = 3},
    [BUILTIN_MEAN] = {2, 3},
    [BUILTIN_MINIMUM] = {2, 4, .many_axes = 3},
    [BUILTIN_MIRROR_PAD] = {2, 3},
    [BUILTIN_MUL] = {2, 4, .int64 = 5},
    [BUILTIN_NOT_EQUAL] = {2},
    [BUILTIN_PACK] = {2, 3},
    [BUILTIN_PAD] = {2, 3, .many_axes = 4},
    [BUILTIN_PADV2] = {2, 3, .many_axes = 4},
    [BUILTIN_REDUCE_MAX] = {2, 3},
    [BUILTIN_REDUCE_MIN] = {2, 3},
    [BUILTIN_REDUCE_PROD] = {2, 2},
    [BUILTIN_RELU] = {2, 3},
    [BUILTIN_RELU6] = {2, 3},
    [BUILTIN_RESIZE_BILINEAR] = {2, 4},
    [BUILTIN_RESIZE_NEAREST_NEIGHBOR] = {2, 4},
    [BUILTIN_RSQRT] = {2, 3},
    [BUILTIN_SIGN] = {.int32 = 2},
    [BUILTIN_SLICE] = {2, 4, .many_axes = 5},
    [BUILTIN_SOFTMAX] = {2, 3},
    [BUILTIN_SPACE_TO_DEPTH] = {2},
    [BUILTIN_SPLIT] = {2, 4, .int32 = 3},
    [BUILTIN_SPLIT_V] = {2},
    [BUILTIN_SQUARED_DIFFERENCE] = {2},
    [BUILTIN_STRIDED_SLICE] = {2, 0, 3, .many_axes = 4},
    [BUILTIN_SUB] = {2, .int64 = 4, .many_axes = 3},
    [BUILTIN_SUM] = {2},
    [BUILTIN_TANH] = {2, 3},
    [BUILTIN_TILE] = {3},
    [BUILTIN_TOPK_V2] = {2, 3},
    [BUILTIN_TRANSPOSE] = {2, 5, 3, .many_axes = 4},
    [BUILTIN_TRANSPOSE_CONV] = {2, 2},
    [BUILTIN_UNPACK] = {2, 4, 3},
};

/* Of a CAST from or to the type. */
static const int8_t by_cast[IR_TYPE_LIMIT] = {
    [IR_U32] = 2, [IR_I8] = 3, [IR_U16] = 4, [IR_F16] = 5, [IR_F64] = 5, [IR_BF16] = 7};

/* For integer weights under floats: with one scale, and with one for each channel. */
static const int8_t by_hybrid[TFLITE_BUILTIN_COUNT][2] = {[BUILTIN_CONV_2D] = {2, 5},
    [BUILTIN_DEPTHWISE_CONV_2D] = {4, 6},
    [BUILTIN_FULLY_CONNECTED] = {3, 12}};

static int by_more_than_data(const struct lite_operator *op, const struct lite_tensor *x)
{
    const struct lite_tensor *y = op->outputs.items[0],
                             *second = op->inputs.count > 1 ? op->inputs.items[1] : NULL;

    if (x->type == IR_F32 && second != NULL && second->grid != NULL)
        return by_hybrid[op->code][second->grid->count > 1];
    switch (op->code) {
    case BUILTIN_BROADCAST_TO: /* its first version was withdrawn */
        return 2;
    case BUILTIN_CAST:
        return IR_MAX(by_cast[x->type], by_cast[y->type]);
    case BUILTIN_DEQUANTIZE:
        return x->grid->count > 1 ? 5 : 1;
    case BUILTIN_QUANTIZE:
        return y->type == IR_I16 ? 2 : 1;
    case BUILTIN_MUL:
        return y->grid != NULL && second != NULL
                && x->grid->scales[0] * second->grid->scales[0] >= y->grid->scales[0]
            ? 3
            : 1;
    case BUILTIN_ABS:
    case BUILTIN_GELU:
    case BUILTIN_RELU:
    case BUILTIN_UNPACK:
        return x->type == IR_U8 ? 2 : 1;
    default:
        return 1;
    }
}

int lite_version_of(const struct lite_operator *op)
{
    if (op->inputs.count == 0 || op->outputs.count == 0)
        return op->version;

    const struct lite_tensor *x =
        op->inputs.items[op->code == BUILTIN_TRANSPOSE_CONV ? 2 : op->code == BUILTIN_SPLIT];
    const struct versions *v = &by_data[op->code];
    const int8_t by_type[IR_TYPE_LIMIT] = {[IR_I8] = v->int8,
        [IR_I16] = v->int16,
        [IR_BOOL] = v->boolean,
        [IR_I32] = v->int32,
        [IR_I64] = v->int64};
    int version = IR_MAX(op->version, by_type[x->type]);

    if (IR_MAX(x->shape.rank, op->outputs.items[0]->shape.rank) > 4)
        version = IR_MAX(version, v->many_axes);
    return IR_MAX(version, by_more_than_data(op, x));
}
