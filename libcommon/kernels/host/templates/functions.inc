/* Functions of one float. The coefficients are minimax fits, good to 4e-7 of the result in float32.
 */

INLINE reals polynomial(reals x, const float *coefficients, int count)
{
    reals sum = splat(coefficients[0]);

    UNROLLED for (int i = 1; i < count; i++) sum = fused(sum, x, splat(coefficients[i]));
    return sum;
}

/* exp(x) / 2^n, and that n. */
INLINE reals reduced_exponential(reals x, words *n)
{
    static const float series[] = {
        0.00138146132f, 0.00836871007f, 0.0416683874f, 0.166665207f, 0.499999935f, 1, 1};
    const float whole_numbers_only = 0x1.8p23f;
    reals shifted = fused(x, splat(1.44269504f), splat(whole_numbers_only));
    reals twos = shifted - whole_numbers_only;

    *n = (words)((bits)shifted - (bits)splat(whole_numbers_only));
    x = fused(twos, splat(-0.693359375f), x);
    return polynomial(fused(twos, splat(2.12194440e-4f), x), series, IR_COUNT(series));
}

INLINE reals power_of_two(words n)
{
    return (reals)((bits)(n + 127) << 23);
}

/* For x up to 89. What would be a denormal, and so slow for every later step, is 0. */
INLINE reals bounded_exponential(reals x)
{
    words n;
    reals reduced = reduced_exponential(larger(splat(-88), x), &n);

    return reduced * power_of_two(n);
}

/* The power goes on in two halves, so that overflow and underflow come out right. */
INLINE reals exponential(reals x)
{
    words n;
    reals reduced = reduced_exponential(bound(x, -104, 89), &n);

    return reduced * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

/* x * sigmoid(slope). At 89 the exponential is infinite, so even the largest x fades to 0. */
INLINE reals gated(reals x, reals slope)
{
    return x / (1 + bounded_exponential(smaller(splat(89), -slope)));
}

INLINE reals hyperbolic_tangent(reals x)
{
    static const float above[] = {1.33546356e-08f, 2.06090608e-05f, 0.0034955868f, 0.133810237f, 1};
    static const float below[] = {7.77654748e-07f, 0.00032856327f, 0.0258769765f, 0.467143387f, 1};

    x = bound(x, -9.5f, 9.5f);
    return bound(x * polynomial(x * x, above, 5) / polynomial(x * x, below, 5), -1, 1);
}

/* Past the fit's end at 3.9 the ratio climbs over 1, so the result saturates exactly. */
INLINE reals error_function(reals x)
{
    static const float above[] = {
        2.06646655e-06f, 0.000285063434f, 0.00373839447f, 0.0526682325f, 0.18966794f, 1.12837911f};
    static const float below[] = {
        3.82700164e-05f, 0.00115738821f, 0.0149143739f, 0.11381942f, 0.50142163f, 1};

    x = bound(x, -4.5f, 4.5f);
    return bound(x * polynomial(x * x, above, 6) / polynomial(x * x, below, 6), -1, 1);
}

INLINE reals evaluate(enum ir_function_kind kind, reals x, float alpha, float beta)
{
    switch (kind) {
    case IR_FUNCTION_NONE:
        break;
    case IR_FUNCTION_CLAMP:
        return bound(x, alpha, beta);
    case IR_FUNCTION_LEAKY_RELU:
        return choose(x < 0, x * alpha, x);
    case IR_FUNCTION_HARD_SIGMOID:
        return bound(x * alpha + beta, 0, 1);
    case IR_FUNCTION_HARD_SWISH:
        return x * bound(x * (1.0f / 6) + 0.5f, 0, 1);
    case IR_FUNCTION_SIGMOID:
        return gated(splat(1), x);
    case IR_FUNCTION_SWISH:
        return gated(x, x * alpha);
    case IR_FUNCTION_TANH:
        return hyperbolic_tangent(x);
    case IR_FUNCTION_EXP:
        return exponential(x);
    case IR_FUNCTION_ERF:
        return error_function(x);
    case IR_FUNCTION_GELU:
        return 0.5f * x * (1 + error_function(x * 0.707106781f));
    case IR_FUNCTION_GELU_TANH:
        return gated(x, x * fused(x * x, splat(0.0713548163f), splat(1.59576912f)));
    case IR_FUNCTION_SQRT:
        return square_root(x);
    case IR_FUNCTION_ABS:
        return (reals)((words)x & INT32_MAX);
    }
    return x;
}

static void apply(struct ir_function function, float *to, const float *from, int64_t count)
{
#define APPLY(kind) \
    case kind: \
        EACH_VECTOR(at, lanes, 0, count, \
            store_reals(to + at, \
                evaluate(kind, load_reals(from + at), function.alpha, function.beta), lanes)); \
        break
    switch (function.kind) {
    case IR_FUNCTION_NONE:
        break;
        APPLY(IR_FUNCTION_CLAMP);
        APPLY(IR_FUNCTION_LEAKY_RELU);
        APPLY(IR_FUNCTION_HARD_SIGMOID);
        APPLY(IR_FUNCTION_HARD_SWISH);
        APPLY(IR_FUNCTION_SIGMOID);
        APPLY(IR_FUNCTION_SWISH);
        APPLY(IR_FUNCTION_TANH);
        APPLY(IR_FUNCTION_EXP);
        APPLY(IR_FUNCTION_ERF);
        APPLY(IR_FUNCTION_GELU);
        APPLY(IR_FUNCTION_GELU_TANH);
        APPLY(IR_FUNCTION_SQRT);
        APPLY(IR_FUNCTION_ABS);
    }
#undef APPLY
}

static void function(const struct ir_work *work)
{
    const struct ir_map *map = work->parameters;
    int64_t first = work->first * IR_SPAN;

    apply(map->function, (float *)work->output + first, (const float *)work->inputs[0] + first,
        span_end(work, map->count) - first);
}
