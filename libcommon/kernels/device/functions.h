/* Elementwise operators. A layer points at the one it needs, so the others take no room. */
#ifndef IRK_FUNCTIONS_H
#define IRK_FUNCTIONS_H

#include <math.h>

#include "libcommon/kernels/device/arithmetic.h"

/* The C libraries' exponentials differ in their last bit, which could move a code. */
static inline float irk_exponential(float x)
{
    union {
        uint32_t bits;
        float real;
    } power;
    int32_t twos;
    float r, series;

    if (!(x > -87.0f && x < 88.73f))
        return x < 0 ? 0 : x * INFINITY;
    twos = (int32_t)(x * 1.44269504f + (x < 0 ? -0.5f : 0.5f));
    r = x - (float)twos * 0.693359375f + (float)twos * 2.12194440e-4f;
    series = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * series)));
    power.bits = (uint32_t)(twos + (twos > 0 ? 126 : 127)) << 23;
    return (twos > 0 ? 2 * series : series) * power.real;
}

static inline float irk_hyperbolic_tangent(float x)
{
    float square = x * x;

    if (square < 0.04f)
        return x + x * square * (-1.0f / 3 + square * (2.0f / 15 - square * (17.0f / 315)));
    return 1 - 2 / (irk_exponential(2 * x) + 1);
}

static inline float irk_soft_plus(float x)
{
    return x > 20 ? x : log1pf(irk_exponential(x));
}

/* A unary operator's `a` and `b` are its parameters. A binary one's operands are `x` and `a`. */
#define IRK_REAL_FUNCTIONS(F) \
    F(abs, fabsf(x)) \
    F(acos, acosf(x)) \
    F(acosh, acoshf(x)) \
    F(affine, (a * x + b)) \
    F(asin, asinf(x)) \
    F(asinh, asinhf(x)) \
    F(atan, atanf(x)) \
    F(atanh, atanhf(x)) \
    F(ceil, ceilf(x)) \
    F(celu, x > 0 ? x : a * (irk_exponential(x / a) - 1)) \
    F(clip, a > b ? b : irk_bound(x, a, b)) \
    F(cos, cosf(x)) \
    F(cosh, coshf(x)) \
    F(elu, x > 0 ? x : a * (irk_exponential(x) - 1)) \
    F(erf, erff(x)) \
    F(exp, irk_exponential(x)) \
    F(floor, floorf(x)) \
    F(gelu, 0.5f * x * (1 + erff(x * 0.70710678f))) \
    F(gelu_tanh, \
        0.5f * x * (1 + irk_hyperbolic_tangent(0.79788456f * (x + 0.044715f * x * x * x)))) \
    F(hard_sigmoid, irk_bound(x *a + b, 0, 1)) \
    F(hard_swish, irk_bound(x *(1.0f / 6) + 0.5f, 0, 1) * x) \
    F(is_nan, isnan(x) != 0) \
    F(leaky_relu, x < 0 ? a * x : x) \
    F(log, logf(x)) \
    F(mish, irk_hyperbolic_tangent(irk_soft_plus(x)) * x) \
    F(neg, -x) \
    F(not, x == 0) \
    F(reciprocal, 1 / x) \
    F(relu, x < 0 ? 0 : x) \
    F(round, nearbyintf(x)) \
    F(scaled_tanh, irk_hyperbolic_tangent(b *x) * a) \
    F(selu, (x > 0 ? x : a * (irk_exponential(x) - 1)) * b) \
    F(sigmoid, 1 / (1 + irk_exponential(-x))) \
    F(sign, (x > 0) - (x < 0)) \
    F(sin, sinf(x)) \
    F(sinh, sinhf(x)) \
    F(softplus, irk_soft_plus(x)) \
    F(softsign, x / (1 + fabsf(x))) \
    F(sqrt, sqrtf(x)) \
    F(swish, x / (1 + irk_exponential(-a * x))) \
    F(tan, tanf(x)) \
    F(tanh, irk_hyperbolic_tangent(x)) \
    F(thresholded_relu, x > a ? x : 0) \
    F(add, x + a) \
    F(sub, x - a) \
    F(mul, (x * a)) \
    F(div, x / a) \
    F(share, a == 0 ? 0 : x / a) \
    F(fmod, fmodf(x, a)) \
    F(pow, a == 2 ? x * x : powf(x, a)) \
    F(max, x > a || isnan(x) ? x : a) \
    F(min, x < a || isnan(x) ? x : a) \
    F(equal, x == a) \
    F(less, x < a) \
    F(less_or_equal, x <= a) \
    F(greater, x > a) \
    F(greater_or_equal, x >= a)

static inline int64_t irk_power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;

    for (; exponent != 0; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return (int64_t)result;
}

union irk_double {
    int64_t bits;
    double real;
};

static inline double irk_double_of(int64_t bits)
{
    union irk_double x = {bits};

    return x.real;
}

/* Sums, products and powers wrap. A unary operator ignores `b`. A zero divisor gives 0. */
#define IRK_INTEGER_FUNCTIONS(F) \
    F(add, (uint64_t)a + (uint64_t)b) \
    F(sub, (uint64_t)a - (uint64_t)b) \
    F(mul, ((uint64_t)a * (uint64_t)b)) \
    F(div, b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b) \
    F(fmod, b == 0 || b == -1 ? 0 : a % b) \
    F(mod, b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0)) \
    F(max, a > b ? a : b) \
    F(min, a < b ? a : b) \
    F(equal, a == b) \
    F(less, a < b) \
    F(less_or_equal, a <= b) \
    F(greater, a > b) \
    F(greater_or_equal, a >= b) \
    F(and, (a & b)) \
    F(or, a | b) \
    F(xor, a ^ b) \
    F(bitwise_not, ~a) \
    F(shift_left, (uint64_t)b < 64 ? (uint64_t)a << b : 0) \
    F(shift_right, (uint64_t)b < 64 ? (uint64_t)a >> b : 0) \
    F(pow, b < 0 && a != 1 && a != -1 ? 0 : irk_power((uint64_t)a, (uint64_t)b)) \
    F(abs, a < 0 ? 0 - (uint64_t)a : (uint64_t)a) \
    F(neg, 0 - (uint64_t)a) \
    F(sign, (a > 0) - (a < 0)) \
    F(relu, a < 0 ? 0 : a) \
    F(leaky_relu, ((uint64_t)a * (a < 0 ? (uint64_t)b : 1))) \
    F(unsigned_div, b == 0 ? 0 : (uint64_t)a / (uint64_t)b) \
    F(unsigned_fmod, b == 0 ? 0 : (uint64_t)a % (uint64_t)b) \
    F(unsigned_mod, irk_integer_unsigned_fmod(a, b)) \
    F(unsigned_max, (uint64_t)a > (uint64_t)b ? a : b) \
    F(unsigned_min, (uint64_t)a < (uint64_t)b ? a : b) \
    F(unsigned_less, (uint64_t)a < (uint64_t)b) \
    F(unsigned_less_or_equal, (uint64_t)a <= (uint64_t)b) \
    F(unsigned_greater, (uint64_t)a > (uint64_t)b) \
    F(unsigned_greater_or_equal, (uint64_t)a >= (uint64_t)b) \
    F(unsigned_pow, irk_power((uint64_t)a, (uint64_t)b)) \
    F(unsigned_abs, a) \
    F(unsigned_sign, a != 0) \
    F(unsigned_leaky_relu, a) \
    F(double_equal, irk_double_of(a) == irk_double_of(b)) \
    F(double_less, irk_double_of(a) < irk_double_of(b)) \
    F(double_less_or_equal, irk_double_of(a) <= irk_double_of(b)) \
    F(double_greater, irk_double_of(a) > irk_double_of(b)) \
    F(double_greater_or_equal, irk_double_of(a) >= irk_double_of(b)) \
    F(double_precedes, \
        irk_integer_double_less(a, b) || (isnan(irk_double_of(b)) && !isnan(irk_double_of(a))))

/* From float64 `x` and `y` to a float64. */
#define IRK_DOUBLE_FUNCTIONS(F) \
    F(double_abs, fabs(x)) \
    F(double_ceil, ceil(x)) \
    F(double_erf, erf(x)) \
    F(double_exp, exp(x)) \
    F(double_floor, floor(x)) \
    F(double_log, log(x)) \
    F(double_neg, -x) \
    F(double_reciprocal, 1 / x) \
    F(double_relu, x < 0 ? 0 : x) \
    F(double_round, nearbyint(x)) \
    F(double_sqrt, sqrt(x)) \
    F(double_sigmoid, x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x))) \
    F(double_sign, isnan(x) ? x : (x > 0) - (x < 0)) \
    F(double_softplus, fmax(x, 0) + log1p(exp(-fabs(x)))) \
    F(double_sin, sin(x)) \
    F(double_cos, cos(x)) \
    F(double_tan, tan(x)) \
    F(double_atan, atan(x)) \
    F(double_tanh, tanh(x)) \
    F(double_add, x + y) \
    F(double_sub, x - y) \
    F(double_mul, (x * y)) \
    F(double_div, x / y) \
    F(double_fmod, fmod(x, y)) \
    F(double_pow, pow(x, y)) \
    F(double_max, x > y || isnan(x) ? x : y) \
    F(double_min, x < y || isnan(x) ? x : y)

#define IRK_REAL_FUNCTION(name, result) \
    static inline float irk_real_##name(float x, float a, float b) \
    { \
        (void)a; \
        (void)b; \
        return (float)(result); \
    }
#define IRK_INTEGER_FUNCTION(name, result) \
    static inline int64_t irk_integer_##name(int64_t a, int64_t b) \
    { \
        (void)b; \
        return (int64_t)(result); \
    }
#define IRK_DOUBLE_FUNCTION(name, result) \
    static inline int64_t irk_integer_##name(int64_t a, int64_t b) \
    { \
        double x = irk_double_of(a), y = irk_double_of(b); \
        union irk_double z; \
\
        (void)y; \
        z.real = (result); \
        return z.bits; \
    }

IRK_REAL_FUNCTIONS(IRK_REAL_FUNCTION)
IRK_INTEGER_FUNCTIONS(IRK_INTEGER_FUNCTION)
IRK_DOUBLE_FUNCTIONS(IRK_DOUBLE_FUNCTION)

#endif
