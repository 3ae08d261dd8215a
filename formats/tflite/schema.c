#include "formats/tflite/schema.h"

#include <math.h>

#define ROW(name, options) {#name, options},
const struct tflite_builtin tflite_builtins[] = {TFLITE_BUILTINS(ROW)};

#define DILATION(slot) (IR_FLAT_INT(slot) | IR_FLAT_ONE_IF_ABSENT)
#define PLANAR .axes = 2, .strides = {IR_FLAT_INT(2), IR_FLAT_INT(1)}

const struct tflite_window_fields tflite_conv_fields = {PLANAR,
    .dilations = {DILATION(5), DILATION(4)}, .activation = IR_FLAT_BYTE(3),
    .bias_type = IR_FLAT_BYTE(6)};
const struct tflite_window_fields tflite_depthwise_fields = {
    PLANAR, .dilations = {DILATION(6), DILATION(5)}, .activation = IR_FLAT_BYTE(4)};
const struct tflite_window_fields tflite_transpose_conv_fields = {
    PLANAR, .activation = IR_FLAT_BYTE(3), .bias_type = IR_FLAT_BYTE(4)};
const struct tflite_window_fields tflite_pool_fields = {PLANAR, .activation = IR_FLAT_BYTE(5)};
const struct tflite_window_fields tflite_volume_fields = {.axes = 3,
    .strides = {IR_FLAT_INT(1), IR_FLAT_INT(3), IR_FLAT_INT(2)},
    .dilations = {DILATION(5), DILATION(7), DILATION(6)},
    .activation = IR_FLAT_BYTE(4)};

const float tflite_activation_bounds[][2] = {[TFLITE_NO_ACTIVATION] = {-INFINITY, INFINITY},
    [TFLITE_RELU] = {0, INFINITY},
    [TFLITE_RELU_N1_TO_1] = {-1, 1},
    [TFLITE_RELU6] = {0, 6}};

static const enum ir_type types[] = {IR_F32, IR_F16, IR_I32, IR_U8, IR_I64, IR_STRING, IR_BOOL,
    IR_I16, [TFLITE_COMPLEX64] = IR_F32, IR_I8, IR_F64, [12] = IR_U64, [15] = IR_U32, IR_U16, IR_I4,
    IR_BF16, [TFLITE_INT2] = IR_I4, IR_U4};

enum ir_type tflite_type_of(int64_t number)
{
    return number >= 0 && number < IR_COUNT(types) ? types[number] : IR_UNDEFINED;
}

int tflite_type_number(enum ir_type type)
{
    for (int number = 0; type != IR_UNDEFINED && number < IR_COUNT(types); number++)
        if (types[number] == type)
            return number;
    return -1;
}

int64_t tflite_same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation)
{
    int64_t reach = (IR_CEIL_DIV(size, stride) - 1) * stride + (kernel - 1) * dilation + 1;

    return IR_MAX(reach - size, 0);
}
