/* Activation functions. */
#include <tgmath.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/unary.h"

#define SELU_ALPHA 1.67326319217681884765625F
#define SELU_GAMMA 1.05070102214813232421875F

#define UNIT_CLAMP(value) ((value) < 0 ? 0 : (value) > 1 ? 1 : (value))
#define SOFTPLUS(value) (((value) > 0 ? (value) : 0) + log1p(exp(-fabs(value))))

IR_REAL_LOOPS(celu, x > 0 ? x : alpha * expm1(x / alpha))
IR_REAL_LOOPS(elu, x < 0 ? alpha * expm1(x) : x)
IR_REAL_LOOPS(gelu, x / 2 * (1 + erf(x * (number)M_SQRT1_2)))
IR_REAL_LOOPS(gelu_tanh,
    x / (1 + exp((number)(-2 * IR_GELU_SLOPE) * (x + (number)IR_GELU_CUBIC * x * x * x))))
IR_REAL_LOOPS(hard_sigmoid, UNIT_CLAMP(beta + alpha * x))
IR_REAL_LOOPS(hard_swish, UNIT_CLAMP(x / 6 + 0.5F) * x)
IR_REAL_LOOPS(leaky_relu, x < 0 ? alpha * x : x)
IR_REAL_LOOPS(mish, tanh(SOFTPLUS(x)) * x)
IR_REAL_LOOPS(relu, x < 0 ? 0 : x)
IR_REAL_LOOPS(selu, (x > 0 ? x : alpha * expm1(x)) * beta)
IR_REAL_LOOPS(shrink, x<-alpha ? x + beta : x> alpha ? x - beta : 0)
IR_REAL_LOOPS(sigmoid, 1 / (1 + exp(-x)))
IR_REAL_LOOPS(softplus, SOFTPLUS(x))
IR_REAL_LOOPS(softsign, x / (1 + fabs(x)))
IR_REAL_LOOPS(swish, x / (1 + exp(-alpha * x)))
IR_REAL_LOOPS(thresholded_relu, x > alpha ? x : 0)
IR_UNARY_LOOP(relu_i64, int64_t, x < 0 ? 0 : x)

static bool infer_gelu(struct ir_call *call)
{
    return ir_check_types(call, "f") && ir_yield_same(call);
}

static bool run_gelu(struct ir_call *call)
{
    static const struct ir_unary exact = {"f", {gelu_f32, gelu_f64}};
    static const struct ir_unary approximate = {"f", {gelu_tanh_f32, gelu_tanh_f64}};

    return ir_apply_unary(
        call, ir_word_is(call->node, "approximate", "tanh") ? &approximate : &exact);
}

#define REAL(op, opset, traits, name) IR_UNARY_ROW(op, opset, traits, "f", {name##_f32, name##_f64})

const struct ir_op ir_activation_ops[] = {
    {REAL("Celu", 12, IR_ACTIVATES, celu), IR_TAKES(IR_FLOAT_OR("alpha", 1))},
    {REAL("Elu", 1, IR_ACTIVATES, elu), IR_TAKES(IR_FLOAT_OR("alpha", 1))},
    {"Gelu", NULL, 20, {1, 1}, IR_UNARY | IR_ACTIVATES, infer_gelu, run_gelu,
        IR_TAKES(IR_ONE_OF("approximate", "none", "tanh"))},
    {REAL("HardSigmoid", 1, IR_ACTIVATES, hard_sigmoid), .bounds = {0, 1},
        IR_TAKES(IR_FLOAT_OR("alpha", 0.2F), IR_FLOAT_OR("beta", 0.5F))},
    {REAL("HardSwish", 14, IR_ACTIVATES, hard_swish)},
    {REAL("LeakyRelu", 1, IR_ACTIVATES | IR_HOMOGENEOUS, leaky_relu),
        IR_TAKES(IR_FLOAT_OR("alpha", 0.01F))},
    {REAL("Mish", 18, IR_ACTIVATES, mish)},
    {IR_UNARY_ROW(
        "Relu", 1, IR_ACTIVATES | IR_CLAMPS | IR_HOMOGENEOUS, "n", {relu_f32, relu_f64, relu_i64})},
    {REAL("Selu", 1, IR_ACTIVATES, selu),
        IR_TAKES(IR_FLOAT_OR("alpha", SELU_ALPHA), IR_FLOAT_OR("gamma", SELU_GAMMA))},
    {IR_UNARY_ROW("Shrink", 9, 0, "n", {shrink_f32, shrink_f64}),
        IR_TAKES(IR_FLOAT_OR("lambd", 0.5F), IR_FLOAT_OR("bias", 0))},
    {REAL("Sigmoid", 1, IR_ACTIVATES, sigmoid), .bounds = {0, 1}},
    {REAL("Softplus", 1, IR_ACTIVATES, softplus)},
    {REAL("Softsign", 1, IR_ACTIVATES, softsign), .bounds = {-1, 1}},
    {REAL("Swish", 24, IR_ACTIVATES, swish), IR_TAKES(IR_FLOAT_OR("alpha", 1))},
    {REAL("ThresholdedRelu", 10, IR_ACTIVATES, thresholded_relu),
        IR_TAKES(IR_FLOAT_OR("alpha", 1))},
    {NULL},
};
