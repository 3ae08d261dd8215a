/* Between reals and codes, rounding exactly as device/arithmetic.h does. */

/* Runs the statement for each vector of a run, with `lanes` a constant in all but the last. */
#define EACH_VECTOR(at, lanes, first, end, ...) \
    do { \
        int64_t at = (first), at##_end = (end); \
        for (const int64_t lanes = LANES; at + LANES <= at##_end; at += LANES) \
            __VA_ARGS__; \
        const int64_t lanes = at##_end - at; \
        if (lanes > 0) \
            __VA_ARGS__; \
    } while (0)

typedef int64_t wide_words __attribute__((vector_size(2 * VECTOR_BYTES)));

INLINE words is_nan(reals values)
{
    return ~(values <= INFINITY);
}

/* Keeps NaN. */
INLINE reals bound(reals values, float low, float high)
{
    return smaller(splat(high), larger(splat(low), values));
}

INLINE words quantize(struct ir_grid grid, reals values)
{
    return nearest_steps(grid, values / grid.scale) + grid.zero;
}

INLINE reals dequantize(struct ir_grid grid, words codes)
{
    return to_reals(codes - grid.zero) * grid.scale;
}

/* Codes of either width. */
INLINE words load_on(struct ir_grid grid, const void *from)
{
    int32_t sign = grid.low < 0 ? 0x8000 : 0;

    return grid.is_wide ? (load_elements(from, 2) ^ sign) - sign : load_codes(from);
}

/* Floats or codes that lie in a row, as reals. */
INLINE void load_bunch(reals x[BUNCH], struct ir_grid grid, const char *from)
{
    if (grid.scale == 0)
        EACH (i)
            x[i] = load_reals(from + i * VECTOR_BYTES);
    else if (!grid.is_wide)
        EACH (i)
            x[i] = dequantize(grid, load_codes(from + i * LANES));
    else
        EACH (i)
            x[i] = dequantize(grid, load_on(grid, from + 2 * i * LANES));
}

/* Runs of up to a few vectors are too short to be worth the C library's copy. */
static void copy_run(char *to, const char *from, int64_t bytes)
{
    if (bytes % 4 != 0 || bytes > 1024)
        memcpy(to, from, (size_t)bytes);
    else
        EACH_VECTOR(
            at, lanes, 0, bytes / 4, store_words(to + 4 * at, load_words(from + 4 * at), lanes));
}

/* A vector of bytes, of which no more than `count` are written. */
INLINE void store_bytes(char *to, words bytes, int64_t count)
{
    if (count >= VECTOR_BYTES)
        store_words(to, bytes, LANES);
    else
        store_byte_range(to, bytes, 0, count);
}

/* The first `count` elements, or all that there are. */
INLINE void store_bunch(char *to, struct ir_grid grid, const reals x[BUNCH], int64_t count)
{
    words last[BUNCH];
    char *whole = count >= BUNCH * LANES ? to : (char *)last;
    reals steps[BUNCH];

    if (grid.scale == 0) {
        EACH (i)
            store_reals(whole + i * VECTOR_BYTES, x[i], LANES);
    } else if (!grid.is_wide) {
        EACH (i)
            steps[i] = x[i] / grid.scale;
        store_bytes(to, nearest_bytes(grid, steps), count);
        return;
    } else {
        EACH (i)
            store_elements(whole + 2 * i * LANES, quantize(grid, x[i]), LANES, 2);
    }
    if (count < BUNCH * LANES)
        copy_run(to, whole, count * ir_grid_bytes(grid));
}

INLINE words larger_bytes(words a, words b)
{
    return choose_words((words)((octets)a > (octets)b), a, b);
}

INLINE int64_t span_end(const struct ir_work *work, int64_t count)
{
    return IR_MIN(work->end * IR_SPAN, count);
}

static void convert(const struct ir_work *work)
{
    const struct ir_map map = *(const struct ir_map *)work->parameters;
    const char *from = work->inputs[0];
    char *to = work->output;

    for (int64_t at = work->first * IR_SPAN, end = span_end(work, map.count); at < end;
         at += BUNCH * LANES) {
        reals x[BUNCH];

        load_bunch(x, map.from, from + at * ir_grid_bytes(map.from));
        store_bunch(to + at * ir_grid_bytes(map.to), map.to, x, end - at);
    }
}

/* From int32. */
static void from_integers(const struct ir_work *work)
{
    const struct ir_map *map = work->parameters;
    const int32_t *from = work->inputs[0];
    float *to = work->output;

    EACH_VECTOR(at, lanes, work->first * IR_SPAN, span_end(work, map->count),
        store_reals(to + at, to_reals(load_words(from + at)), lanes));
}

/* Through `table`, or between signed and unsigned codes when there is none. */
INLINE void map_bytes(const struct ir_work *work, const uint8_t *table)
{
    const struct ir_map *map = work->parameters;
    const char *from = work->inputs[0];
    char *to = work->output;

    for (int64_t at = work->first * IR_SPAN, end = span_end(work, map->count); at < end;
         at += VECTOR_BYTES) {
        words bytes = load_words(from + at);

        bytes = table != NULL ? look_up_bytes(table, bytes) : (words)((bits)bytes ^ 0x80808080);
        store_bytes(to + at, bytes, end - at);
    }
}

static void flip(const struct ir_work *work)
{
    map_bytes(work, NULL);
}

static void look_up(const struct ir_work *work)
{
    map_bytes(work, ((const struct ir_map *)work->parameters)->table);
}

static void look_up_wide(const struct ir_work *work)
{
    const struct ir_map map = *(const struct ir_map *)work->parameters;
    const int64_t from_size = 1 + map.from.is_wide, to_size = 1 + map.to.is_wide;

    EACH_VECTOR(at, lanes, work->first * IR_SPAN, span_end(work, map.count), {
        words codes = load_elements((const char *)work->inputs[0] + at * from_size, from_size);

        store_elements((char *)work->output + at * to_size,
            gather_unaligned(map.table, 2 * codes) & 0xffff, lanes, to_size);
    });
}

/* Codes to int16 steps from their zero point. */
static void widen(const struct ir_work *work)
{
    const struct ir_map *map = work->parameters;
    const uint8_t *from = work->inputs[0];
    int16_t *to = work->output, zero = (int16_t)map->from.zero;
    int64_t end = span_end(work, map->count);

#pragma omp simd
    for (int64_t at = work->first * IR_SPAN; at < end; at++)
        to[at] = (int16_t)(from[at] - zero);
}
