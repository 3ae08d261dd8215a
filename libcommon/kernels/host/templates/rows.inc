/* Softmax and LayerNormalization along dense rows. */

/* `rest` takes the place of the lanes from `count` on. */
INLINE reals first_lanes(reals values, int64_t count, float rest)
{
    static const int32_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

    if (count == LANES)
        return values;
    return choose(load_words(indices) < (int32_t)count, values, splat(rest));
}

/* As a tree, whose first levels the compiler does in vectors. */
INLINE float fold_lanes(reals values, bool is_max)
{
    float lanes[LANES];

    memcpy(lanes, &values, sizeof lanes);
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2)
    {
#pragma omp simd
        for (int i = 0; i < half; i++)
            lanes[i] = is_max ? IR_MAX(lanes[i], lanes[i + half]) : lanes[i] + lanes[i + half];
    }
    return lanes[0];
}

static void softmax(const struct ir_work *work)
{
    int64_t length = ((const struct ir_rows *)work->parameters)->length;
    float *terms = work->scratch;

    for (int64_t row = work->first; row < work->end; row++) {
        const float *from = (const float *)work->inputs[0] + row * length;
        float *to = (float *)work->output + row * length;
        reals tops = splat(-INFINITY), sums = {0};

        EACH_VECTOR(at, lanes, 0, length,
            tops = larger(first_lanes(load_reals(from + at), lanes, -INFINITY), tops));

        float top = fold_lanes(tops, true);

        EACH_VECTOR(at, lanes, 0, length, {
            reals below = first_lanes(load_reals(from + at) - top, lanes, -INFINITY);
            reals term = bounded_exponential(below);

            store_reals(terms + at, term, LANES);
            sums += term;
        });

        float share = 1 / fold_lanes(sums, false);

        EACH_VECTOR(
            at, lanes, 0, length, store_reals(to + at, load_reals(terms + at) * share, lanes));
    }
}

/* The terms are summed in order, as irk_softmax does. Several rows at once hide the wait for that.
 */
static void softmax_codes(const struct ir_work *work)
{
    const struct ir_rows softmax = *(const struct ir_rows *)work->parameters;
    int64_t length = softmax.length, stride = IR_ROUND_UP(length, LANES);
    float *terms = work->scratch;

    for (int64_t first = work->first * IR_SOFTMAX_ROWS; first < work->end * IR_SOFTMAX_ROWS;
         first += IR_SOFTMAX_ROWS) {
        int64_t count = IR_MIN(IR_SOFTMAX_ROWS, softmax.count - first);
        float sums[IR_SOFTMAX_ROWS] = {0};

        for (int64_t row = 0; row < count; row++) {
            const uint8_t *from = (const uint8_t *)work->inputs[0] + (first + row) * length;
            reals tops = {0};

            EACH_VECTOR(at, lanes, 0, length,
                tops = larger(first_lanes(to_reals(load_codes(from + at)), lanes, 0), tops));

            int32_t top = (int32_t)fold_lanes(tops, true);

            for (int64_t at = 0; at < length; at += LANES)
                store_reals(terms + row * stride + at,
                    gather(softmax.exponentials, (top - load_codes(from + at)) & 255), LANES);
        }
        for (int64_t at = 0; at < length; at++)
            UNROLLED for (int row = 0; row < IR_SOFTMAX_ROWS; row++) sums[row] +=
                terms[row * stride + at];
        for (int64_t row = 0; row < count; row++)
            EACH_VECTOR(at, lanes, 0, length,
                store_codes((char *)work->output + (first + row) * length + at,
                    quantize(softmax.to, load_reals(terms + row * stride + at) / sums[row]),
                    lanes));
    }
}

static void normalize(const struct ir_work *work)
{
    const struct ir_rows rows = *(const struct ir_rows *)work->parameters;
    const float *scale = work->inputs[1], *bias = work->inputs[2];

    for (int64_t row = work->first; row < work->end; row++) {
        const float *from = (const float *)work->inputs[0] + row * rows.length;
        float *to = (float *)work->output + row * rows.length;
        reals sums = {0}, squares = {0};

        EACH_VECTOR(
            at, lanes, 0, rows.length, sums += first_lanes(load_reals(from + at), lanes, 0));

        float mean = fold_lanes(sums, false) / (float)rows.length;

        EACH_VECTOR(at, lanes, 0, rows.length, {
            reals centred = first_lanes(load_reals(from + at) - mean, lanes, 0);

            squares = fused(centred, centred, squares);
        });

        float gain = 1 / sqrtf(fold_lanes(squares, false) / (float)rows.length + rows.epsilon);

        EACH_VECTOR(at, lanes, 0, rows.length, {
            reals scaled = (load_reals(from + at) - mean) * gain * load_reals(scale + at);

            store_reals(to + at, bias != NULL ? scaled + load_reals(bias + at) : scaled, lanes);
        });
    }
}

/* The sum of each row's elements less `centre`, or of their squares. A lane holds a row. */
INLINE reals sum_in_order(
    const struct ir_rows *rows, const char *from, words starts, reals centre, bool squares)
{
    reals sums = {0};
    words four = {0};

    for (int64_t at = 0; at < rows->length; at++, four >>= 8) {
        if (at % 4 == 0)
            four = gather_unaligned(from + at, starts);

        reals x = dequantize(rows->from, four & 255) - centre;

        sums += squares ? x * x : x;
    }
    return sums;
}

/* Each operation is irk_standardize's, in its order. */
static void normalize_codes(const struct ir_work *work)
{
    const struct ir_rows rows = *(const struct ir_rows *)work->parameters;
    const float *scale = work->inputs[1], *bias = work->inputs[2];

    for (int64_t first = work->first * LANES; first < work->end * LANES; first += LANES) {
        const char *from = (const char *)work->inputs[0] + first * rows.length;
        char *to = (char *)work->output + first * rows.length;
        int64_t count = IR_MIN(LANES, rows.count - first);
        words starts;

        for (int lane = 0; lane < LANES; lane++)
            starts[lane] = (int32_t)(IR_MIN(lane, count - 1) * rows.length);

        reals means = sum_in_order(&rows, from, starts, splat(0), false) / (float)rows.length;
        reals variances = sum_in_order(&rows, from, starts, means, true) / (float)rows.length;
        reals gains = 1 / square_root(variances + rows.epsilon);

        for (int row = 0; row < count; row++, from += rows.length, to += rows.length) {
            EACH_VECTOR(at, lanes, 0, rows.length, {
                reals x = dequantize(rows.from, load_codes(from + at)) - means[row];

                x = x * gains[row] * load_reals(scale + at);
                store_codes(to + at,
                    quantize(rows.to, bias != NULL ? x + load_reals(bias + at) : x), lanes);
            });
        }
    }
}
