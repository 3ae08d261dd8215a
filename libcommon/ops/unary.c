/* Mathematical functions of one input. */
#include "libcommon/ops/unary.h"

#include <tgmath.h>

#include "libcommon/ops/families.h"

bool ir_infer_unary(struct ir_call *call)
{
    const struct ir_unary *unary = call->node->op->detail;

    return ir_check_types(call, unary->kinds) && ir_yield_same(call);
}

bool ir_apply_unary(struct ir_call *call, const struct ir_unary *unary)
{
    const struct ir_attribute_spec *specs = call->node->op->attributes;
    struct ir_tensor x, *y = &call->outputs[0];
    enum ir_lane lane = ir_lane_of(y->type);
    float parameters[2] = {0};

    if (unary->loops[lane] == NULL)
        lane = IR_LANE_F64;
    for (int i = 0; specs != NULL && i < 2 && specs[i].name != NULL; i++)
        parameters[i] = ir_get_float(call->node, specs[i].name);
    if (!ir_view_as(call, call->inputs[0], ir_lane_type(lane), &x))
        return false;
    /* A widened copy is ours to overwrite. */
    unary->loops[lane](
        x.data, x.type == y->type ? y->data : x.data, ir_tensor_elements(y), parameters);
    if (x.type != y->type)
        ir_tensor_convert(&x, y);
    return true;
}

bool ir_run_unary(struct ir_call *call)
{
    return ir_apply_unary(call, call->node->op->detail);
}

IR_REAL_LOOPS(abs, fabs(x))
IR_REAL_LOOPS(acos, acos(x))
IR_REAL_LOOPS(acosh, acosh(x))
IR_REAL_LOOPS(asin, asin(x))
IR_REAL_LOOPS(asinh, asinh(x))
IR_REAL_LOOPS(atan, atan(x))
IR_REAL_LOOPS(atanh, atanh(x))
IR_REAL_LOOPS(ceil, ceil(x))
IR_REAL_LOOPS(cos, cos(x))
IR_REAL_LOOPS(cosh, cosh(x))
IR_REAL_LOOPS(erf, erf(x))
IR_REAL_LOOPS(exp, exp(x))
IR_REAL_LOOPS(expm1, expm1(x))
IR_REAL_LOOPS(floor, floor(x))
IR_REAL_LOOPS(log, log(x))
IR_REAL_LOOPS(log1p, log1p(x))
IR_REAL_LOOPS(neg, -x)
IR_REAL_LOOPS(reciprocal, 1 / x)
IR_REAL_LOOPS(round, rint(x))
IR_REAL_LOOPS(sign, x > 0 ? 1 : x < 0 ? -1 : x)
IR_REAL_LOOPS(sin, sin(x))
IR_REAL_LOOPS(sinh, sinh(x))
IR_REAL_LOOPS(sqrt, sqrt(x))
IR_REAL_LOOPS(tan, tan(x))
IR_REAL_LOOPS(tanh, tanh(x))
IR_UNARY_LOOP(abs_i64, int64_t, x < 0 ? 0 - (uint64_t)x : (uint64_t)x)
IR_UNARY_LOOP(abs_u64, uint64_t, x)
IR_UNARY_LOOP(neg_bits, uint64_t, 0 - x)
IR_UNARY_LOOP(invert_bits, uint64_t, ~x)
IR_UNARY_LOOP(not_bits, uint64_t, x == 0)

static bool infer_classify(struct ir_call *call)
{
    return ir_check_types(call, "f") && ir_yield(call, 0, IR_BOOL, call->inputs[0]->shape);
}

static bool run_classify(struct ir_call *call)
{
    bool wants_nan = ir_is(call->node, "IsNaN");
    bool positive = ir_get_flag(call->node, "detect_positive");
    bool negative = ir_get_flag(call->node, "detect_negative");
    const double *x = ir_arg_reals(call, 0);
    int64_t count = ir_tensor_elements(call->inputs[0]);
    uint8_t *y = call->outputs[0].data;

    for (int64_t i = 0; x != NULL && i < count; i++)
        y[i] = wants_nan ? isnan(x[i]) != 0 : isinf(x[i]) && (x[i] > 0 ? positive : negative);
    return x != NULL;
}

#define REAL(op, opset, traits, name) IR_UNARY_ROW(op, opset, traits, "f", {name##_f32, name##_f64})

const struct ir_op ir_unary_ops[] = {
    {IR_UNARY_ROW("Abs", 1, IR_HOMOGENEOUS, "n", {abs_f32, abs_f64, abs_i64, abs_u64})},
    {REAL("Acos", 7, 0, acos)},
    {REAL("Acosh", 9, 0, acosh)},
    {REAL("Asin", 7, 0, asin)},
    {REAL("Asinh", 9, 0, asinh)},
    {REAL("Atan", 7, 0, atan)},
    {REAL("Atanh", 9, 0, atanh)},
    {IR_UNARY_ROW("BitwiseNot", 18, 0, "i", {NULL, NULL, invert_bits, invert_bits})},
    {REAL("Ceil", 1, IR_DISCRETE, ceil)},
    {REAL("Cos", 7, 0, cos), .bounds = {-1, 1}},
    {REAL("Cosh", 9, 0, cosh)},
    {IR_UNARY_ROW("Erf", 9, 0, "n", {erf_f32, erf_f64}), .bounds = {-1, 1}},
    {REAL("Exp", 1, 0, exp)},
    {REAL("Expm1", 29, 0, expm1)},
    {REAL("Floor", 1, IR_DISCRETE, floor)},
    {"IsInf", NULL, 10, {1, 1}, IR_UNARY | IR_DISCRETE, infer_classify, run_classify,
        IR_TAKES(IR_INT_OR("detect_negative", 1), IR_INT_OR("detect_positive", 1))},
    {"IsNaN", NULL, 9, {1, 1}, IR_UNARY | IR_DISCRETE, infer_classify, run_classify},
    {REAL("Log", 1, 0, log)},
    {REAL("Log1p", 29, 0, log1p)},
    {IR_UNARY_ROW("Neg", 1, IR_HOMOGENEOUS, "n", {neg_f32, neg_f64, neg_bits, neg_bits})},
    {IR_UNARY_ROW("Not", 1, 0, "b", {NULL, NULL, not_bits, not_bits})},
    {REAL("Reciprocal", 1, 0, reciprocal)},
    {REAL("Round", 11, IR_DISCRETE, round)},
    {IR_UNARY_ROW("Sign", 9, IR_DISCRETE, "n", {sign_f32, sign_f64}), .bounds = {-1, 1}},
    {REAL("Sin", 7, 0, sin), .bounds = {-1, 1}},
    {REAL("Sinh", 9, 0, sinh)},
    {REAL("Sqrt", 1, 0, sqrt)},
    {REAL("Tan", 7, 0, tan)},
    {REAL("Tanh", 1, IR_ACTIVATES, tanh), .bounds = {-1, 1}},
    {NULL},
};
