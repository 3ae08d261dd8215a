/* Softmax, LayerNormalization and reductions along dense rows. Floats go a bunch of rows at a time.
 */

INLINE words lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

    return load_words(numbers);
}

INLINE words lanes_below(int64_t count)
{
    return count == LANES ? splat_word(-1) : lane_numbers() < (int32_t)count;
}

/* `rest` takes the place of the lanes from `count` on. */
INLINE reals first_lanes(reals values, int64_t count, float rest)
{
    return choose(lanes_below(count), values, splat(rest));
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

/* Of a whole map, in one piece: the least and the greatest of its numbers and 0. NaN is passed
 * over. */
static void find_ends(const struct ir_work *work)
{
    const float *from = work->inputs[0];
    reals below = {0}, above = {0};

    EACH_VECTOR(at, lanes, 0, ((const struct ir_map *)work->parameters)->count, {
        reals x = first_lanes(load_reals(from + at), lanes, 0);

        below = smaller(x, below);
        above = larger(x, above);
    });
    ((float *)work->output)[0] = -fold_lanes(-below, true);
    ((float *)work->output)[1] = fold_lanes(above, true);
}

/* Where a bunch of rows start. Past the last row it repeats, and all are read before any is
 * written. */
INLINE void find_rows(int64_t starts[BUNCH], const struct ir_rows *rows, int64_t first)
{
    EACH (i)
        starts[i] = IR_MIN(first + i, rows->count - 1) * rows->length;
}

INLINE int64_t rows_end(const struct ir_work *work, int64_t together)
{
    return IR_MIN(work->end * together, ((const struct ir_rows *)work->parameters)->count);
}

static void softmax(const struct ir_work *work)
{
    const struct ir_rows rows = *(const struct ir_rows *)work->parameters;
    const float *from = work->inputs[0];
    float *terms = work->scratch, *to = work->output;

    for (int64_t row = work->first * IR_ROW_GROUP; row < rows_end(work, IR_ROW_GROUP);
         row += BUNCH) {
        reals tops[BUNCH], sums[BUNCH] = {{0}}, x[BUNCH];
        int64_t starts[BUNCH];

        find_rows(starts, &rows, row);
        EACH (i)
            tops[i] = splat(-INFINITY);
        EACH_VECTOR(at, lanes, 0, rows.length, {
            EACH (i)
                tops[i] = larger(
                    first_lanes(load_reals(from + starts[i] + at), lanes, -INFINITY), tops[i]);
        });
        EACH (i)
            tops[i] = splat(fold_lanes(tops[i], true));
        EACH_VECTOR(at, lanes, 0, rows.length, {
            EACH (i)
                x[i] = first_lanes(load_reals(from + starts[i] + at) - tops[i], lanes, -INFINITY);
            bounded_exponential(x);
            EACH (i) {
                store_reals(terms + BUNCH * at + i * LANES, x[i], LANES);
                sums[i] += x[i];
            }
        });
        EACH (i)
            sums[i] = splat(1 / fold_lanes(sums[i], false));
        EACH_VECTOR(at, lanes, 0, rows.length, {
            EACH (i)
                store_reals(to + starts[i] + at,
                    load_reals(terms + BUNCH * at + i * LANES) * sums[i], lanes);
        });
    }
}

INLINE void reduce_rows_by(const struct ir_work *work, bool is_max)
{
    const struct ir_rows rows = *(const struct ir_rows *)work->parameters;
    const float *from = work->inputs[0], neutral = is_max ? -INFINITY : -0.0f;

    for (int64_t row = work->first * IR_ROW_GROUP; row < rows_end(work, IR_ROW_GROUP);
         row += BUNCH) {
        reals totals[BUNCH], nans[BUNCH] = {{0}};
        int64_t starts[BUNCH];

        find_rows(starts, &rows, row);
        EACH (i)
            totals[i] = splat(neutral);
        EACH_VECTOR(at, lanes, 0, rows.length, {
            EACH (i) {
                reals x = first_lanes(load_reals(from + starts[i] + at), lanes, neutral);

                totals[i] = is_max ? larger(x, totals[i]) : totals[i] + x;
                nans[i] = (reals)((words)nans[i] | is_nan(x));
    }
});
EACH (i) {
    float total = fold_lanes(totals[i], is_max);

    ((float *)work->output)[IR_MIN(row + i, rows.count - 1)] =
        is_max ? total + fold_lanes(nans[i], false) : total / rows.divisor;
}
}
}

static void reduce_rows(const struct ir_work *work)
{
    if (((const struct ir_rows *)work->parameters)->divisor == 0)
        reduce_rows_by(work, true);
    else
        reduce_rows_by(work, false);
}

/* How far below the row's largest each code is. The rows of a group take turns, a vector each. */
INLINE void find_distances(uint8_t *distances, const uint8_t *codes, int64_t length)
{
    reals tops = {0};

    EACH_VECTOR(at, lanes, 0, length,
        tops = larger(first_lanes(to_reals(load_codes(codes + at)), lanes, 0), tops));

    uint8_t top = (uint8_t)fold_lanes(tops, true);

    for (int64_t at = 0; at < length; at += VECTOR_BYTES)
        store_words(
            distances + IR_ROW_GROUP * at, (words)(top - (octets)load_words(codes + at)), LANES);
}

/* The row's result for each distance. They fall, so once one is nothing the rest need no dividing.
 */
INLINE void tabulate_shares(uint8_t table[256], const struct ir_rows *softmax, float sum)
{
    const struct ir_grid to = softmax->to;
    const float nothing = 0.25f * to.scale * sum;
    reals steps[BUNCH];

    for (int at = 0; at < 256; at += VECTOR_BYTES) {
        EACH (i)
            steps[i] = splat(0);
        if (softmax->exponentials[at] >= nothing)
            EACH (i)
                steps[i] = load_reals(softmax->exponentials + at + i * LANES) / sum / to.scale;
        store_words(table + at, nearest_bytes(to, steps), LANES);
    }
}

/* The terms are summed in order, as irk_softmax does. Several rows at once hide the wait for that.
 */
static void softmax_codes(const struct ir_work *work)
{
    const struct ir_rows softmax = *(const struct ir_rows *)work->parameters;
    int64_t length = softmax.length;
    uint8_t *distances = work->scratch;
    _Alignas(VECTOR_BYTES) uint8_t tables[IR_ROW_GROUP][256];

    for (int64_t first = work->first * IR_ROW_GROUP; first < rows_end(work, IR_ROW_GROUP);
         first += IR_ROW_GROUP) {
        int64_t count = IR_MIN(IR_ROW_GROUP, softmax.count - first);
        float sums[IR_ROW_GROUP] = {0};

        for (int64_t row = 0; row < count; row++)
            find_distances(distances + row * VECTOR_BYTES,
                (const uint8_t *)work->inputs[0] + (first + row) * length, length);
        for (int64_t at = 0; at < length; at += VECTOR_BYTES) {
            const uint8_t *next = distances + IR_ROW_GROUP * at;

            for (const uint8_t *end = next + IR_MIN(VECTOR_BYTES, length - at); next < end; next++)
                UNROLLED for (int row = 0; row < IR_ROW_GROUP; row++) sums[row] +=
                    softmax.exponentials[next[row * VECTOR_BYTES]];
        }
        for (int64_t row = 0; row < count; row++)
            tabulate_shares(tables[row], &softmax, sums[row]);
        for (int64_t row = 0; row < count; row++)
            for (int64_t at = 0; at < length; at += VECTOR_BYTES)
                store_bytes((char *)work->output + (first + row) * length + at,
                    look_up_bytes(tables[row],
                        load_words(distances + IR_ROW_GROUP * at + row * VECTOR_BYTES)),
                    length - at);
    }
}

/* The mean of each row's numbers less `centres`, or of their squares. A long sum goes by spans, or
 * it would stall. */
INLINE void average_rows(
    reals means[BUNCH], const float *const *rows, int64_t length, const reals *centres, int count)
{
    reals totals[BUNCH] = {{0}};

    for (int64_t first = 0; first < length; first += IR_SPAN) {
        reals sums[BUNCH] = {{0}};

        EACH_VECTOR(
            at, lanes, first, IR_MIN(first + IR_SPAN, length),
            UNROLLED for (int i = 0; i < count; i++) {
                reals x = first_lanes(
                    load_reals(rows[i] + at) - (centres != NULL ? centres[i] : splat(0)), lanes, 0);

                sums[i] = centres != NULL ? fused(x, x, sums[i]) : sums[i] + x;
            });
        UNROLLED for (int i = 0; i < count; i++) totals[i] += sums[i];
    }
    UNROLLED for (int i = 0; i < count; i++) means[i] =
        splat(fold_lanes(totals[i], false) / (float)length);
}

INLINE void normalize_rows(const struct ir_work *work, int64_t first, int count)
{
    const struct ir_rows layer = *(const struct ir_rows *)work->parameters;
    const float *scale = work->inputs[1], *bias = work->inputs[2], *rows[BUNCH];
    float *to = (float *)work->output + first * layer.length;
    reals means[BUNCH] = {{0}}, gains[BUNCH];

    UNROLLED for (int i = 0; i < count; i++) rows[i] =
        (const float *)work->inputs[0] + (first + i) * layer.length;
    if (!layer.keeps_mean)
        average_rows(means, rows, layer.length, NULL, count);
    average_rows(gains, rows, layer.length, means, count);
    UNROLLED for (int i = 0; i < count; i++) gains[i] =
        splat(1 / sqrtf(gains[i][0] + layer.epsilon));
    EACH_VECTOR(at, lanes, 0, layer.length, {
        reals factor = scale != NULL ? load_reals(scale + at) : splat(1);
        reals shift = bias != NULL ? load_reals(bias + at) : splat(0);

        UNROLLED for (int i = 0; i < count; i++) store_reals(to + i * layer.length + at,
            fused((load_reals(rows[i] + at) - means[i]) * gains[i], factor, shift), lanes);
    });
}

static void normalize(const struct ir_work *work)
{
    int64_t row = work->first * IR_ROW_GROUP, end = rows_end(work, IR_ROW_GROUP);

    for (; row + BUNCH <= end; row += BUNCH)
        normalize_rows(work, row, BUNCH);
    for (; row < end; row++)
        normalize_rows(work, row, 1);
}

/* The reals of `count` rows of codes as `width` columns, in which a lane holds a row. */
INLINE void turn_rows_of(reals *columns, const struct ir_rows *rows, const char *from,
    int64_t count, int64_t width, const int size)
{
    const int32_t sign = rows->from.low < 0 ? 0x8000 : 0, mask = (1 << 8 * size) - 1;
    struct ir_grid grid = rows->from;

    grid.zero += sign;
    for (int64_t at = 0; at < width * size; at += VECTOR_BYTES) {
        words square[LANES];

        UNROLLED for (int lane = 0; lane < LANES; lane++) square[lane] =
            load_words(from + IR_MIN(lane, count - 1) * rows->length * size + at);
        transpose(square);
        for (int word = 0; word < LANES && at + 4 * word < width * size; word++)
            UNROLLED for (int byte = 0; byte < 4; byte += size) *columns++ =
                dequantize(grid, (square[word] >> 8 * byte & mask) ^ (size == 2 ? sign : 0));
    }
}

static void turn_rows(
    reals *columns, const struct ir_rows *rows, const char *from, int64_t count, int64_t width)
{
    if (rows->from.is_wide)
        turn_rows_of(columns, rows, from, count, width, 2);
    else
        turn_rows_of(columns, rows, from, count, width, 1);
}

/* irk_softmax's term for what lies so far below the row's top: from its table, or irk_exponential.
 */
INLINE reals exact_term(const struct ir_rows *softmax, reals x)
{
    if (softmax->exponentials != NULL)
        return gather(softmax->exponentials, nearest(-x) & 255);

    reals bounded = bound(x, -87, 0);
    words twos = __builtin_convertvector(bounded * 1.44269504f - 0.5f, words);
    reals r = bounded - to_reals(twos) * 0.693359375f + to_reals(twos) * 2.12194440e-4f;
    reals series = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));

    series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * series)));
    return choose(x > -87, series * power_of_two((reals)(twos + 127)), splat(0));
}

/* With 16 bits on either side. A table is indexed by steps, so it takes a scale of 1. */
static void softmax_wide(const struct ir_work *work)
{
    struct ir_rows rows = *(const struct ir_rows *)work->parameters;
    const int64_t from_size = ir_grid_bytes(rows.from), to_size = ir_grid_bytes(rows.to);
    reals *columns = work->scratch;

    rows.from.scale = rows.exponentials != NULL ? 1 : rows.from.scale;
    for (int64_t first = work->first * LANES; first < rows_end(work, LANES); first += LANES) {
        const char *from = (const char *)work->inputs[0] + first * rows.length * from_size;
        char *to = (char *)work->output + first * rows.length * to_size;
        int64_t count = IR_MIN(LANES, rows.count - first);
        reals tops = splat(-INFINITY), sums = {0};

        turn_rows(columns, &rows, from, count, rows.length);
        for (int64_t at = 0; at < rows.length; at++)
            tops = larger(columns[at], tops);
        for (int64_t at = 0; at < rows.length; at++)
            sums += exact_term(&rows, columns[at] - tops);
        for (int64_t row = 0; row < count; row++) {
            for (int64_t at = row * rows.length, end = at + rows.length; at < end; at += LANES) {
                reals x = dequantize(rows.from, load_on(rows.from, from + at * from_size));

                store_elements(to + at * to_size,
                    quantize(rows.to, exact_term(&rows, x - tops[row]) / sums[row]),
                    IR_MIN(LANES, end - at), 1 + rows.to.is_wide);
            }
        }
    }
}

/* Each operation is irk_standardize's, in its order. */
static void normalize_codes(const struct ir_work *work)
{
    const struct ir_rows rows = *(const struct ir_rows *)work->parameters;
    const float *scale = work->inputs[1], *bias = work->inputs[2];
    const int64_t from_size = ir_grid_bytes(rows.from), to_size = ir_grid_bytes(rows.to);
    reals *columns = work->scratch;

    for (int64_t first = work->first * LANES; first < rows_end(work, LANES); first += LANES) {
        const char *from = (const char *)work->inputs[0] + first * rows.length * from_size;
        char *to = (char *)work->output + first * rows.length * to_size;
        int64_t count = IR_MIN(LANES, rows.count - first);
        reals means = {0}, squares = {0}, x[BUNCH];

        for (int64_t start = 0; !rows.keeps_mean && start < rows.length; start += IR_SPAN) {
            int64_t width = IR_MIN(IR_SPAN, rows.length - start);

            turn_rows(columns, &rows, from + start * from_size, count, width);
            for (int64_t at = 0; at < width; at++)
                means += columns[at];
        }
        means /= (float)rows.length;
        for (int64_t start = 0; start < rows.length; start += IR_SPAN) {
            int64_t width = IR_MIN(IR_SPAN, rows.length - start);

            if (rows.keeps_mean || rows.length > IR_SPAN)
                turn_rows(columns, &rows, from + start * from_size, count, width);
            for (int64_t at = 0; at < width; at++)
                squares += (columns[at] - means) * (columns[at] - means);
        }

        reals gains = 1 / square_root(squares / (float)rows.length + rows.epsilon);

        for (int row = 0; row < count; row++) {
            float mean = means[row], gain = gains[row];

            for (int64_t at = 0; at < rows.length; at += BUNCH * LANES) {
                load_bunch(x, rows.from, from + (row * rows.length + at) * from_size);
                EACH (i)
                    x[i] = (x[i] - mean) * gain;
                if (scale != NULL)
                    EACH (i)
                        x[i] *= load_reals(scale + at + i * LANES);
                if (bias != NULL)
                    EACH (i)
                        x[i] += load_reals(bias + at + i * LANES);
                store_bunch(to + (row * rows.length + at) * to_size, rows.to, x, rows.length - at);
            }
        }
    }
}
