/*
 * Functions of one float, in place on a bunch. The coefficients are minimax fits, good to 5e-7 of
 * the result in float32.
 */

INLINE void polynomial(reals sum[BUNCH], const reals x[BUNCH], const float *coefficients, int count)
{
    EACH (i)
        sum[i] = splat(coefficients[0]);
    UNROLLED for (int k = 1; k < count; k++) EACH (i) sum[i] =
        fused(sum[i], x[i], splat(coefficients[k]));
}

#define LOG2_E 1.44269504f
/* Added to this, a number is rounded, and the last bits hold its power of two's exponent. */
#define ROUNDER (0x1.8p23f + 127)

INLINE reals power_of_two(reals rounded)
{
    return (reals)((bits)rounded << 23);
}

/* Within half of ln 2 about 0. */
static const float exponential_series[] = {
    0.00138146132f, 0.00836871007f, 0.0416683874f, 0.166665207f, 0.499999935f, 1, 1};

/* x becomes exp(x) / 2^n, and `rounded` is ROUNDER + n. */
INLINE void reduced_exponential(reals x[BUNCH], reals rounded[BUNCH])
{
    reals twos[BUNCH], rest[BUNCH];

    EACH (i)
        rounded[i] = fused(x[i], splat(LOG2_E), splat(ROUNDER));
    EACH (i)
        twos[i] = rounded[i] - ROUNDER;
    EACH (i)
        rest[i] = fused(twos[i], splat(2.12194440e-4f), fused(twos[i], splat(-0.693359375f), x[i]));
    polynomial(x, rest, exponential_series, IR_COUNT(exponential_series));
}

/* For x up to 89. What would be a denormal, and so slow for every later step, is 0. */
INLINE void bounded_exponential(reals x[BUNCH])
{
    reals rounded[BUNCH];

    EACH (i)
        x[i] = larger(splat(-88), x[i]);
    reduced_exponential(x, rounded);
    EACH (i)
        x[i] *= power_of_two(rounded[i]);
}

/* The power goes on in two halves, so that overflow and underflow come out right. */
INLINE void exponential(reals x[BUNCH])
{
    reals rounded[BUNCH];

    EACH (i)
        x[i] = bound(x[i], -104, 89);
    reduced_exponential(x, rounded);
    EACH (i) {
        words n = (words)((bits)rounded[i] - (bits)splat(ROUNDER));

        x[i] = x[i] * power_of_two((reals)((n >> 1) + 127))
            * power_of_two((reals)(n - (n >> 1) + 127));
    }
}

/* twos - x / ln 2, which is small. Where the product would be rounded, it is taken in two parts. */
INLINE reals reduced_by_twos(reals x, reals twos)
{
    if (FUSES)
        return fused(x, splat(-LOG2_E), twos);
    return (twos * 0.693359375f - x - twos * 2.12194440e-4f) * LOG2_E;
}

/*
 * With exp(-x) as 2^n * p(r) / p(-r), the one division serves twice. At -89 the power is infinite,
 * so even the largest number that this gates fades to 0.
 */
INLINE void sigmoid(reals x[BUNCH])
{
    const reals one = splat(1), slope = splat(0.346571423f), bend = splat(0.0399375257f);
    reals rounded[BUNCH], rest[BUNCH], above[BUNCH];

    EACH (i)
        x[i] = bound(x[i], -89, 88);
    EACH (i)
        rounded[i] = fused(x[i], splat(-LOG2_E), splat(ROUNDER));
    EACH (i)
        rest[i] = reduced_by_twos(x[i], ROUNDER - rounded[i]);
    EACH (i) {
        above[i] = fused(fused(rest[i], bend, slope), rest[i], one);
        x[i] = fused(fused(rest[i], bend, -slope), rest[i], one);
    }
    EACH (i)
        x[i] /= fused(above[i], power_of_two(rounded[i]), x[i]);
}

/* above(x^2) / below(x^2), which stays as it is past `end`. */
INLINE void even_ratio(reals ratio[BUNCH], const reals x[BUNCH], float end, const float *above,
    const float *below, int count)
{
    reals squares[BUNCH], sums[BUNCH];

    EACH (i)
        squares[i] = smaller(splat(end * end), x[i] * x[i]);
    polynomial(ratio, squares, above, count);
    polynomial(sums, squares, below, count);
    EACH (i)
        ratio[i] /= sums[i];
}

/* Past the end of its fit, x times the ratio climbs over 1, so the result saturates exactly. */
INLINE void hyperbolic_tangent(reals x[BUNCH])
{
    static const float above[] = {1.33546356e-08f, 2.06090608e-05f, 0.0034955868f, 0.133810237f, 1};
    static const float below[] = {7.77654748e-07f, 0.00032856327f, 0.0258769765f, 0.467143387f, 1};
    reals ratio[BUNCH];

    even_ratio(ratio, x, 9.5f, above, below, IR_COUNT(above));
    EACH (i)
        x[i] = bound(x[i] * ratio[i], -1, 1);
}

/* gain * erf(x * sqrt(k)) / (x * sqrt(k)) */
INLINE void error_ratio(reals ratio[BUNCH], const reals x[BUNCH], const float k, const float gain)
{
    float above[] = {
        2.06646655e-06f, 0.000285063434f, 0.00373839447f, 0.0526682325f, 0.18966794f, 1.12837911f};
    float below[] = {3.82700164e-05f, 0.00115738821f, 0.0149143739f, 0.11381942f, 0.50142163f, 1};
    float power = 1;

    UNROLLED for (int i = IR_COUNT(above) - 1; i >= 0; i--, power *= k)
    {
        above[i] *= gain * power;
        below[i] *= power;
    }
    even_ratio(ratio, x, 4.5f / sqrtf(k), above, below, IR_COUNT(above));
}

/* s becomes ln((1 + s) / (1 - s)), for s up to a third. */
INLINE void logarithm_of_ratio(reals s[BUNCH])
{
    static const float series[] = {2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2};
    reals squares[BUNCH], sums[BUNCH];

    EACH (i)
        squares[i] = s[i] * s[i];
    polynomial(sums, squares, series, IR_COUNT(series));
    EACH (i)
        s[i] *= sums[i];
}

INLINE void logarithm(reals x[BUNCH])
{
    const int32_t root_of_half = 0x3f3504f3;
    reals s[BUNCH], twos[BUNCH];

    EACH (i) {
        words is_tiny = x[i] < 0x1p-126f;
        bits above = (bits)choose(is_tiny, x[i] * 0x1p24f, x[i]) - root_of_half;
        reals fraction = (reals)((above & 0x7fffff) + root_of_half);

        twos[i] = to_reals(((words)above >> 23) - (is_tiny & 24));
        s[i] = (fraction - 1) / (fraction + 1);
    }
    logarithm_of_ratio(s);
    EACH (i)
        x[i] = choose((x[i] > 0) & (x[i] < INFINITY), fused(twos[i], splat(0.693147181f), s[i]),
            choose(x[i] == 0, splat(-INFINITY), square_root(x[i])));
}

/* A negative power starts from the reciprocal, so that it does not overflow on the way to 0. */
INLINE reals power(reals x, float exponent)
{
    int halves = (int)(2 * fabsf(exponent));
    reals result = splat(1);

    if (halves % 2 != 0) {
        x = choose(x == -INFINITY, -x, x + 0);
        result = exponent < 0 ? 1 / square_root(x) : square_root(x);
    }
    if (exponent < 0)
        x = 1 / x;
    for (; halves >= 2; halves -= 2)
        result *= x;
    return result;
}

INLINE void exponential_unit(reals x[BUNCH], float alpha)
{
    reals far[BUNCH], near[BUNCH];

    EACH (i)
        far[i] = smaller(splat(0), x[i]);
    polynomial(near, far, exponential_series, IR_COUNT(exponential_series) - 1);
    bounded_exponential(far);
    EACH (i)
        x[i] = choose(x[i] < 0, alpha * choose(x[i] > -0.34f, near[i] * x[i], far[i] - 1), x[i]);
}

INLINE void softplus(reals x[BUNCH])
{
    reals s[BUNCH];

    EACH (i)
        s[i] = (reals)((words)x[i] | INT32_MIN);
    bounded_exponential(s);
    EACH (i)
        s[i] /= s[i] + 2;
    logarithm_of_ratio(s);
    EACH (i)
        x[i] = larger(splat(0), x[i]) + s[i];
}

INLINE void mish(reals x[BUNCH])
{
    reals e[BUNCH];

    EACH (i)
        e[i] = smaller(splat(20), x[i]);
    bounded_exponential(e);
    EACH (i) {
        reals rise = e[i] * (e[i] + 2);

        x[i] *= rise / (rise + 2);
    }
}

INLINE void evaluate(struct ir_function function, reals x[BUNCH])
{
    const float alpha = function.alpha, beta = function.beta;
    reals gate[BUNCH];

    switch (function.kind) {
    case IR_FUNCTION_NONE:
        break;
    case IR_FUNCTION_CLAMP:
        EACH (i)
            x[i] = bound(x[i], alpha, beta);
        break;
    case IR_FUNCTION_LEAKY_RELU:
        EACH (i)
            x[i] = choose(x[i] < 0, x[i] * alpha, x[i]);
        break;
    case IR_FUNCTION_HARD_SIGMOID:
        EACH (i)
            x[i] = bound(x[i] * alpha + beta, 0, 1);
        break;
    case IR_FUNCTION_HARD_SWISH:
        EACH (i)
            x[i] *= bound(fused(x[i], splat(1.0f / 6), splat(0.5f)), 0, 1);
        break;
    case IR_FUNCTION_SIGMOID:
        sigmoid(x);
        break;
    case IR_FUNCTION_SWISH:
    case IR_FUNCTION_GELU_TANH:
        EACH (i)
            gate[i] = function.kind == IR_FUNCTION_SWISH
                ? x[i] * alpha
                : x[i] * fused(x[i] * x[i], splat(0.0713548163f), splat(1.59576912f));
        sigmoid(gate);
        EACH (i)
            x[i] *= gate[i];
        break;
    case IR_FUNCTION_TANH:
        hyperbolic_tangent(x);
        break;
    case IR_FUNCTION_EXP:
        exponential(x);
        break;
    case IR_FUNCTION_ERF:
        error_ratio(gate, x, 1, 1);
        EACH (i)
            x[i] = bound(x[i] * gate[i], -1, 1);
        break;
    case IR_FUNCTION_GELU:
        error_ratio(gate, x, 0.5f, 0.5f * 0.707106781f);
        EACH (i)
            x[i] *= bound(fused(x[i], gate[i], splat(0.5f)), 0, 1);
        break;
    case IR_FUNCTION_SQRT:
        EACH (i)
            x[i] = square_root(x[i]);
        break;
    case IR_FUNCTION_ABS:
        EACH (i)
            x[i] = (reals)((words)x[i] & INT32_MAX);
        break;
    case IR_FUNCTION_NEGATE:
        EACH (i)
            x[i] = -x[i];
        break;
    case IR_FUNCTION_POWER:
        EACH (i)
            x[i] = power(x[i], alpha);
        break;
    case IR_FUNCTION_LOG:
        logarithm(x);
        break;
    case IR_FUNCTION_ELU:
        exponential_unit(x, alpha);
        break;
    case IR_FUNCTION_SOFTPLUS:
        softplus(x);
        break;
    case IR_FUNCTION_MISH:
        mish(x);
        break;
    }
}

/* Where results go: rows of a widest tile's floats, `stride` bytes apart. */
struct lines {
    void *first;
    int64_t stride;
};

enum { LINE_BYTES = TILE_VECTORS * VECTOR_BYTES };

INLINE void apply_to_bunches(
    struct ir_function function, struct lines to, const float *from, int64_t count)
{
    char *line = to.first;

    for (const float *end = from + count; from < end; from += BUNCH * LANES) {
        reals x[BUNCH];

        EACH (i)
            x[i] = load_reals(from + i * LANES);
        evaluate(function, x);
        EACH (i) {
            store_reals(line + i % TILE_VECTORS * VECTOR_BYTES, x[i], LANES);
            line += (i + 1) % TILE_VECTORS == 0 ? to.stride : 0;
        }
    }
}

/* It writes whole bunches. Each function has a loop of its own, with nothing else in it. */
static void apply_into(
    struct ir_function function, struct lines to, const float *from, int64_t count)
{
#define APPLY(kind) \
    case kind: \
        apply_to_bunches( \
            (struct ir_function){kind, function.alpha, function.beta}, to, from, count); \
        break
    if (function.kind == IR_FUNCTION_SWISH && function.alpha == 1) {
        apply_to_bunches((struct ir_function){IR_FUNCTION_SWISH, 1}, to, from, count);
        return;
    }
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
        APPLY(IR_FUNCTION_NEGATE);
        APPLY(IR_FUNCTION_POWER);
        APPLY(IR_FUNCTION_LOG);
        APPLY(IR_FUNCTION_ELU);
        APPLY(IR_FUNCTION_SOFTPLUS);
        APPLY(IR_FUNCTION_MISH);
    }
#undef APPLY
}

INLINE void apply(struct ir_function function, float *to, const float *from, int64_t count)
{
    apply_into(function, (struct lines){to, LINE_BYTES}, from, count);
}

static void function(const struct ir_work *work)
{
    const struct ir_map *map = work->parameters;
    const float *from = work->inputs[0];
    int64_t first = work->first * IR_SPAN, end = span_end(work, map->count);
    int64_t whole = end - end % (BUNCH * LANES);
    float *to = work->output, last[BUNCH * LANES];

    apply(map->function, to + first, from + first, whole - first);
    apply(map->function, last, from + whole, end - whole);
    memcpy(to + whole, last, (size_t)(end - whole) * sizeof *to);
}
