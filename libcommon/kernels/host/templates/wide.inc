/* Sums of over 32 bits, which a double holds exactly. A vector of them has half as many lanes. */

typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef float few_reals __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef int32_t few_words __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef int64_t long_words __attribute__((vector_size(VECTOR_BYTES)));

enum { WIDE_STRETCH = 256 };

INLINE doubles load_doubles(const double *from)
{
    doubles values;

    memcpy(&values, from, sizeof values);
    return values;
}

/* Lane by lane, which GCC makes one instruction of; it splits a conversion of the whole. */
INLINE doubles load_as_doubles(const int32_t *from)
{
    doubles values;

    UNROLLED for (int lane = 0; lane < LANES / 2; lane++) values[lane] = from[lane];
    return values;
}

INLINE doubles total_at(const struct ir_work *work, int64_t at, doubles bias)
{
    UNROLLED for (int i = 0; i < 4; i++) if (work->inputs[i] != NULL) bias +=
        load_as_doubles((const int32_t *)work->inputs[i] + at) * (1 << 8 * (i / 2 + i % 2));
    return bias;
}

INLINE doubles bound_doubles(doubles x, double limit)
{
    long_words is_far = (x > limit) | (x < -limit);
    long_words edge = ((long_words)x & INT64_MIN) | (long_words)(limit - (doubles){0});

    return (doubles)((is_far & edge) | (~is_far & (long_words)x));
}

/* The bits of floats; sums that fit 32 bits; or for the other roundings, steps. */
INLINE few_words narrowed(doubles sums, const double *factors, enum irk_rounding rounding)
{
    const double far = 1 << 20;

    if (rounding == IRK_ROUND_FLOAT)
        return (few_words) __builtin_convertvector(sums, few_reals);
    if (rounding != IRK_ROUND_DOUBLE && rounding != IRK_ROUND_WIDE)
        return __builtin_convertvector(sums, few_words);

    doubles scaled = bound_doubles(sums * load_doubles(factors), far);

    /* Ties go up. The floor is the truncation, or 1 less. */
    if (rounding == IRK_ROUND_WIDE) {
        few_words whole = __builtin_convertvector(scaled + 0.5, few_words);

        return whole
            + __builtin_convertvector(
                __builtin_convertvector(whole, doubles) > scaled + 0.5, few_words);
    }

    few_words halves = __builtin_convertvector(2 * scaled, few_words);

    return halves / 2 + halves % 2;
}

INLINE words finished(
    const struct ir_epilogue *epilogue, words x, int64_t channel, enum irk_rounding rounding)
{
    if (rounding == IRK_ROUND_DOUBLE || rounding == IRK_ROUND_WIDE)
        return code_of(epilogue->grid, x);
    if (rounding != IRK_ROUND_FLOAT)
        return code_of(epilogue->grid,
            scale(x, load_words(epilogue->multipliers + channel),
                load_words(epilogue->shifts + channel), rounding));

    reals y = (reals)x * load_reals(epilogue->factors + channel);

    if (epilogue->offsets != NULL)
        y += load_reals(epilogue->offsets + channel);
    return epilogue->grid.scale == 0 ? (words)bound(y, epilogue->low, epilogue->high)
                                     : nearest_steps(epilogue->grid, y) + epilogue->grid.zero;
}

INLINE void finish_wide_by(const struct ir_work *given, enum irk_rounding rounding)
{
    const struct ir_work work = *given;
    const struct ir_wide_sums layer = *(const struct ir_wide_sums *)work.parameters;
    const int64_t size = ir_grid_bytes(layer.epilogue.grid);
    few_words found[2 * WIDE_STRETCH / LANES];

    for (int64_t row = work.first; row < work.end; row++) {
        for (int64_t first = 0; first < layer.channels; first += WIDE_STRETCH) {
            int64_t count = IR_MIN(WIDE_STRETCH, layer.channels - first);
            int64_t start = row * layer.channels + first;

            for (int64_t at = 0; at < IR_ROUND_UP(count, LANES); at += LANES / 2)
                found[(uint64_t)at / (LANES / 2)] =
                    narrowed(total_at(&work, start + at, load_doubles(layer.bias + first + at)),
                        layer.factors + first + at, rounding);
            EACH_VECTOR(at, lanes, 0, count,
                store_elements((char *)work.output + (start + at) * size,
                    finished(
                        &layer.epilogue, load_words((int32_t *)found + at), first + at, rounding),
                    lanes, size));
        }
    }
}

static void finish_wide(const struct ir_work *work)
{
    enum irk_rounding rounding = ((const struct ir_wide_sums *)work->parameters)->epilogue.rounding;

    if (rounding == IRK_ROUND_FLOAT)
        finish_wide_by(work, IRK_ROUND_FLOAT);
    else
        finish_wide_by(work, rounding);
}
