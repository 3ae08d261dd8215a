/* Arithmetic on two or more inputs that broadcast. Integers wrap. */
#include "libcommon/ops/binary.h"

#include <inttypes.h>
#include <tgmath.h>

#include "libcommon/ops/families.h"

bool ir_broadcast_inputs(const struct ir_call *call, struct ir_shape *shape)
{
    *shape = IR_SCALAR;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] != NULL && !ir_broadcast(call, shape, &call->inputs[i]->shape))
            return false;
    return true;
}

void ir_apply_binary(
    ir_binary_loop *loop, const struct ir_tensor *a, const struct ir_tensor *b, struct ir_tensor *y)
{
    int rank = y->shape.rank;
    size_t size = ir_type_size(a->type), result_size = ir_type_size(y->type);
    char *out = y->data;
    struct ir_walk walk;

    ir_walk_start(&walk, &y->shape, 2,
        (struct ir_strides[]){ir_strides_in(&a->shape, rank), ir_strides_in(&b->shape, rank)});
    for (; !walk.done; ir_walk_next(&walk), out += walk.length * result_size)
        loop((const char *)a->data + walk.offset[0] * size,
            (const char *)b->data + walk.offset[1] * size, out, &walk);
}

static uint64_t unsigned_power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;

    for (; exponent != 0; exponent /= 2, base *= base)
        if (exponent % 2 != 0)
            result *= base;
    return result;
}

static int64_t signed_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)unsigned_power((uint64_t)base, (uint64_t)exponent);
}

/* Takes the divisor's sign. */
static int64_t floored_remainder(int64_t a, int64_t b)
{
    int64_t rest = b == -1 ? 0 : a % b;

    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define REAL_LOOPS(name, formula) \
    IR_BINARY_F32_LOOP(name##_f32, float, formula) \
    IR_BINARY_LOOP(name##_f64, double, double, formula)
#define SIGNED_LOOP(name, formula) IR_BINARY_LOOP(name##_i64, int64_t, int64_t, formula)
#define UNSIGNED_LOOP(name, formula) IR_BINARY_LOOP(name##_u64, uint64_t, uint64_t, formula)

REAL_LOOPS(add, a + b)
UNSIGNED_LOOP(add, a + b)
REAL_LOOPS(sub, a - b)
UNSIGNED_LOOP(sub, a - b)
REAL_LOOPS(mul, (a) * (b))
UNSIGNED_LOOP(mul, (a) * (b))
REAL_LOOPS(div, a / b)
SIGNED_LOOP(div, b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b)
UNSIGNED_LOOP(div, a / b)
REAL_LOOPS(max, a > b || isnan(a) ? a : b)
SIGNED_LOOP(max, a > b ? a : b)
UNSIGNED_LOOP(max, a > b ? a : b)
REAL_LOOPS(min, a < b || isnan(a) ? a : b)
SIGNED_LOOP(min, a < b ? a : b)
UNSIGNED_LOOP(min, a < b ? a : b)
REAL_LOOPS(pow, b == 2 ? a * a : pow(a, b))
SIGNED_LOOP(pow, signed_power(a, b))
UNSIGNED_LOOP(pow, unsigned_power(a, b))
REAL_LOOPS(prelu, a < 0 ? a * b : a)
SIGNED_LOOP(prelu, a < 0 ? (int64_t)((uint64_t)a * (uint64_t)b) : a)
UNSIGNED_LOOP(prelu, ((void)b, a))
REAL_LOOPS(fmod, fmod(a, b))
SIGNED_LOOP(fmod, b == -1 ? 0 : a % b)
SIGNED_LOOP(mod, floored_remainder(a, b))
UNSIGNED_LOOP(mod, a % b)
UNSIGNED_LOOP(bit_and, (a) & (b))
UNSIGNED_LOOP(bit_or, a | b)
UNSIGNED_LOOP(bit_xor, a ^ b)
UNSIGNED_LOOP(shift_left, b < 64 ? a << b : 0)
UNSIGNED_LOOP(shift_right, b < 64 ? a >> b : 0)

#define ALL_LANES(name) \
    { \
        name##_f32, name##_f64, name##_i64, name##_u64 \
    }
/* Two's complement makes the unsigned loop right for signed numbers too. */
#define WRAPPING(name) \
    { \
        name##_f32, name##_f64, name##_u64, name##_u64 \
    }
#define BITWISE(name) \
    { \
        NULL, NULL, name##_u64, name##_u64 \
    }

static const struct ir_binary_loops addition = {"n0", WRAPPING(add)};
static const struct ir_binary_loops subtraction = {"n0", WRAPPING(sub)};
static const struct ir_binary_loops multiplication = {"n0", WRAPPING(mul)};
static const struct ir_binary_loops division = {"n0", ALL_LANES(div)};
static const struct ir_binary_loops maximum = {"n0", ALL_LANES(max)};
static const struct ir_binary_loops minimum = {"n0", ALL_LANES(min)};
static const struct ir_binary_loops power = {"n", ALL_LANES(pow)};
static const struct ir_binary_loops leak = {"n0", ALL_LANES(prelu)};
static const struct ir_binary_loops real_addition = {"f0", WRAPPING(add)};
static const struct ir_binary_loops floored = {"n0", {NULL, NULL, mod_i64, mod_u64}};
static const struct ir_binary_loops truncated = {"n0", {fmod_f32, fmod_f64, fmod_i64, mod_u64}};
static const struct ir_binary_loops bit_and = {"i0", BITWISE(bit_and)};
static const struct ir_binary_loops bit_or = {"i0", BITWISE(bit_or)};
static const struct ir_binary_loops bit_xor = {"i0", BITWISE(bit_xor)};
static const struct ir_binary_loops shift_left = {"i0", BITWISE(shift_left)};
static const struct ir_binary_loops shift_right = {"i0", BITWISE(shift_right)};

static bool infer_binary(struct ir_call *call)
{
    const struct ir_binary_loops *binary = call->node->op->detail;
    struct ir_shape shape;

    return ir_check_types(call, binary->kinds) && ir_broadcast_inputs(call, &shape)
        && ir_yield_shape(call, shape);
}

/* Combines the inputs from left to right. They have the output's type, a lane's. */
static bool fold_inputs(struct ir_call *call, const struct ir_binary_loops *binary)
{
    struct ir_tensor *y = &call->outputs[0], operand;
    const struct ir_tensor *so_far = call->inputs[0];

    for (int i = 1; i < call->input_count; i++) {
        if (call->inputs[i] == NULL)
            continue;
        if (!ir_view_as(call, call->inputs[i], y->type, &operand))
            return false;
        ir_apply_binary(binary->loops[ir_lane_of(y->type)], so_far, &operand, y);
        so_far = y;
    }
    return so_far == y || ir_run_copy(call);
}

static bool fold_by_row(struct ir_call *call)
{
    return fold_inputs(call, call->node->op->detail);
}

static bool run_binary(struct ir_call *call)
{
    return ir_run_in_lane(call, fold_by_row);
}

static bool check_divisor(const struct ir_call *call)
{
    const struct ir_tensor *divisor = call->inputs[1];
    int64_t count = ir_type_is_float(divisor->type) ? 0 : ir_tensor_elements(divisor);

    for (int64_t i = 0; i < count; i++)
        if (ir_tensor_int(divisor, i) == 0)
            return IR_INVALID(call, "element %" PRId64 " of the integer divisor is 0", i);
    return true;
}

static bool run_div(struct ir_call *call)
{
    return check_divisor(call) && run_binary(call);
}

static bool infer_mod(struct ir_call *call)
{
    if (ir_type_is_float(call->inputs[0]->type) && !ir_get_flag(call->node, "fmod"))
        return IR_INVALID(call, "fmod is 0; it must be 1 for floating-point inputs");
    return infer_binary(call);
}

static bool fold_remainder(struct ir_call *call)
{
    return fold_inputs(call, ir_get_flag(call->node, "fmod") ? &truncated : &floored);
}

static bool run_mod(struct ir_call *call)
{
    return check_divisor(call) && ir_run_in_lane(call, fold_remainder);
}

static bool run_pow(struct ir_call *call)
{
    enum ir_lane base = ir_lane_of(call->inputs[0]->type);

    if (base >= IR_LANE_I64 && ir_type_is_float(call->inputs[1]->type))
        return ir_run_as(call, IR_F64, fold_by_row);
    return run_binary(call);
}

static bool infer_shift(struct ir_call *call)
{
    if (ir_type_info(call->inputs[0]->type)->is_signed)
        return IR_INVALID(
            call, "input 0 is %s; it must be unsigned", ir_type_name(call->inputs[0]->type));
    return infer_binary(call);
}

static bool fold_shift(struct ir_call *call)
{
    return fold_inputs(
        call, ir_word_is(call->node, "direction", "RIGHT") ? &shift_right : &shift_left);
}

static bool run_shift(struct ir_call *call)
{
    return ir_run_in_lane(call, fold_shift);
}

static bool fold_mean(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    double storage;
    struct ir_tensor count = {y->type, IR_SCALAR, &storage};

    ir_tensor_set_real(&count, 0, call->input_count);
    if (!fold_by_row(call))
        return false;
    ir_apply_binary(division.loops[ir_lane_of(y->type)], y, &count, y);
    return true;
}

static bool run_mean(struct ir_call *call)
{
    return ir_run_in_lane(call, fold_mean);
}

static bool infer_clip(struct ir_call *call)
{
    return ir_check_types(call, "n0") && ir_check_scalars(call, 1, 2) && ir_yield_same(call);
}

static bool clip_in_lane(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    const struct ir_tensor *so_far = call->inputs[0];

    for (int i = 1; i <= 2; i++) {
        if (ir_arg(call, i) == NULL)
            continue;
        struct ir_tensor bound = {y->type, IR_SCALAR, call->inputs[i]->data};

        ir_apply_binary(
            (i == 1 ? &maximum : &minimum)->loops[ir_lane_of(y->type)], so_far, &bound, y);
        so_far = y;
    }
    return so_far == y || ir_run_copy(call);
}

static bool run_clip(struct ir_call *call)
{
    return ir_run_in_lane(call, clip_in_lane);
}

#define PAIR(op, opset, traits) op, NULL, opset, {2, 2}, IR_BROADCASTS | (traits)
#define MANY(op, traits) op, NULL, 1, {1, IR_MANY}, IR_BROADCASTS | IR_COMMUTES | (traits)

const struct ir_op ir_binary_ops[] = {
    {PAIR("Add", 1, IR_COMMUTES | IR_ADDS | IR_HOMOGENEOUS), infer_binary, run_binary,
        .detail = &addition},
    {PAIR("BitShift", 11, 0), infer_shift, run_shift, .detail = &shift_left,
        IR_TAKES(IR_ONE_OF("direction", "LEFT", "RIGHT"))},
    {PAIR("BitwiseAnd", 18, IR_COMMUTES), infer_binary, run_binary, .detail = &bit_and},
    {PAIR("BitwiseOr", 18, IR_COMMUTES), infer_binary, run_binary, .detail = &bit_or},
    {PAIR("BitwiseXor", 18, IR_COMMUTES), infer_binary, run_binary, .detail = &bit_xor},
    {"Clip", NULL, 1, {1, 3}, IR_UNARY | IR_ACTIVATES | IR_CLAMPS, infer_clip, run_clip,
        .roles = "dl"},
    {PAIR("Div", 1, 0), infer_binary, run_div, .detail = &division},
    {MANY("Max", IR_TAKES_LARGEST | IR_HOMOGENEOUS), infer_binary, run_binary, .detail = &maximum},
    {MANY("Mean", IR_ADDS | IR_AVERAGES | IR_HOMOGENEOUS), infer_binary, run_mean,
        .detail = &real_addition},
    {MANY("Min", IR_TAKES_SMALLEST | IR_HOMOGENEOUS), infer_binary, run_binary, .detail = &minimum},
    {PAIR("Mod", 10, IR_DISCRETE), infer_mod, run_mod, .detail = &floored,
        IR_TAKES(IR_INT_OR("fmod", 0))},
    {PAIR("Mul", 1, IR_COMMUTES), infer_binary, run_binary, .detail = &multiplication},
    {PAIR("PRelu", 1, IR_ACTIVATES | IR_HOMOGENEOUS), infer_binary, run_binary, .detail = &leak,
        .roles = "dw"},
    {PAIR("Pow", 1, 0), infer_binary, run_pow, .detail = &power},
    {PAIR("Sub", 1, IR_ADDS | IR_HOMOGENEOUS), infer_binary, run_binary, .detail = &subtraction},
    {MANY("Sum", IR_ADDS | IR_HOMOGENEOUS), infer_binary, run_binary, .detail = &addition},
    {NULL},
};
