/* Pools, in a pass down and a pass across, and Resize. */

/* The input positions under one output's window, and how many of them a mean counts. */
struct reach {
    int64_t first, end, counted;
};

INLINE struct reach reach_of(const struct ir_slide *slide, int64_t output, enum ir_pooling pooling)
{
    int64_t start = output * slide->stride - slide->pad_begin;
    struct reach reach = {IR_MAX(start, 0), IR_MIN(start + slide->kernel, slide->input), 1};

    if (pooling == IR_POOL_MEAN)
        reach.counted = reach.end - reach.first;
    else if (pooling == IR_POOL_MEAN_WITH_PADS)
        reach.counted = IR_MIN(slide->kernel, slide->input + slide->pad_end - start);
    return reach;
}

INLINE reals load_steps(struct ir_grid grid, const char *from, int64_t index)
{
    return grid.scale == 0
        ? load_reals(from + 4 * index)
        : to_reals(load_on(grid, from + index * ir_grid_bytes(grid)) - grid.zero);
}

INLINE reals fold_in(enum ir_pooling fold, reals total, reals next)
{
    if (fold == IR_POOL_SUM_OF_STEPS)
        return (reals)((bits)total + (bits)next);
    if (fold == IR_POOL_MAX_OF_BYTES)
        return (reals)larger_bytes((words)next, (words)total);
    if (fold == IR_POOL_MAX_OR_NAN)
        return operate(IR_LARGER, next, total);
    return fold == IR_POOL_MAX ? larger(next, total) : total + next;
}

/* Floats, or steps from the zero point, which are summed as integers. */
INLINE void load_for(enum ir_pooling fold, reals x[BUNCH], struct ir_grid grid, const char *from)
{
    if (fold == IR_POOL_SUM_OF_STEPS)
        EACH (i)
            x[i] = (reals)(load_on(grid, from + i * LANES * ir_grid_bytes(grid)) - grid.zero);
    else
        EACH (i)
            x[i] = load_steps(fold == IR_POOL_MAX ? grid : (struct ir_grid){0}, from, i * LANES);
}

/* irk_tally_store, or irk_reduce's scaled sum. */
INLINE words codes_of_sums(const struct ir_pool *pool, words steps, int32_t divisor)
{
    if (pool->reduction == IRK_SCALED_SUM)
        return code_of(pool->to, scale_by(steps, pool->scale, pool->rounding));
    if (pool->reduction != IRK_ROUNDED_MEAN)
        return quantize(pool->to, to_reals(steps) * pool->from.scale / (float)divisor);

    words sums = steps + divisor * pool->signed_zero, signs = sums <= 0;
    words sizes = ((sums ^ signs) - signs) + divisor / 2;
    /* A quotient of 16 bits in float is at most 1 off. */
    words means = nearest(to_reals(sizes) / (float)divisor);

    means += (words)((bits)sizes - (bits)means * (uint32_t)divisor) < 0;
    return code_of(pool->to, ((means ^ signs) - signs) - pool->signed_zero);
}

/* `fold` is a constant, and a sum for the means too. */
INLINE void pool_row(const struct ir_work *work, int64_t piece, enum ir_pooling fold)
{
    const bool is_max = fold < IR_POOL_SUM_OF_STEPS;
    const struct ir_pool pool = *(const struct ir_pool *)work->parameters;
    struct reach down = reach_of(&pool.y, piece % pool.y.output, pool.pooling);
    int64_t length = pool.x.input * pool.channels, size = ir_grid_bytes(pool.from);
    const char *from =
        (const char *)work->inputs[0] + piece / pool.y.output * pool.y.input * length * size;
    float *line = work->scratch;

    for (int64_t at = 0; at < length; at += BUNCH * LANES) {
        reals totals[BUNCH], next[BUNCH];

        load_for(fold, totals, pool.from, from + (down.first * length + at) * size);
        if (fold == IR_POOL_MAX)
            EACH (i)
                totals[i] = larger(totals[i], splat(-INFINITY));
        for (int64_t y = down.first + 1; y < down.end; y++) {
            load_for(fold, next, pool.from, from + (y * length + at) * size);
            EACH (i)
                totals[i] = fold_in(fold, totals[i], next[i]);
        }
        EACH (i)
            store_reals(line + at + i * LANES, totals[i], LANES);
    }
    for (int64_t x = 0, together; x < pool.x.output; x += together) {
        struct reach across = reach_of(&pool.x, x, pool.pooling);
        int64_t pixel = (piece * pool.x.output + x) * pool.channels;
        int32_t counted = (int32_t)(down.counted * across.counted);

        /* At a stride of 1, all the whole windows are one run, however few the channels. */
        together = pool.x.stride == 1 && across.end - across.first == pool.x.kernel
            ? IR_MIN(pool.x.input - across.end + 1, pool.x.output - x)
            : 1;
        EACH_VECTOR(at, lanes, 0, together * pool.channels, {
            reals total = load_reals(line + across.first * pool.channels + at);

            for (int64_t i = across.first + 1; i < across.end; i++) {
                reals next = load_reals(line + i * pool.channels + at);

                total = fold_in(fold, total, next);
            }
            if (pool.to.scale == 0)
                store_reals((float *)work->output + pixel + at,
                    is_max ? total : total / (float)counted, lanes);
            else
                store_elements((char *)work->output + (pixel + at) * ir_grid_bytes(pool.to),
                    is_max ? quantize(pool.to, total * pool.from.scale)
                           : codes_of_sums(&pool, (words)total, counted),
                    lanes, 1 + pool.to.is_wide);
        });
    }
}

static void pool(const struct ir_work *work)
{
    const struct ir_pool *pool = work->parameters;
    enum ir_pooling pooling = pool->pooling;

    for (int64_t piece = work->first; piece < work->end; piece++) {
        if (pooling == IR_POOL_MAX)
            pool_row(work, piece, IR_POOL_MAX);
        else if (pooling == IR_POOL_MAX_OR_NAN)
            pool_row(work, piece, IR_POOL_MAX_OR_NAN);
        else if (pooling == IR_POOL_MAX_OF_BYTES)
            pool_row(work, piece, IR_POOL_MAX_OF_BYTES);
        else if (pool->from.scale != 0)
            pool_row(work, piece, IR_POOL_SUM_OF_STEPS);
        else
            pool_row(work, piece, IR_POOL_SUM);
    }
}

/* The two lines and the two columns that a pixel is blended from. */
struct corners {
    const char *const *lines;
    struct ir_source row, column;
};

INLINE words corner_codes(
    const struct ir_resample *resample, struct corners at, int tap, int64_t channel)
{
    int64_t index = at.column.at[tap / 2] * resample->channels + channel;

    return load_on(resample->from, at.lines[tap % 2] + index * ir_grid_bytes(resample->from))
        - resample->lift;
}

/* The sum has 20 fraction bits and may need over 32, so its last ten are summed apart. */
INLINE words blend_in_fixed_point(
    const struct ir_resample *resample, struct corners at, int64_t channel)
{
    bits high = {0};
    words low = {0};

    UNROLLED for (int x = 0; x < 2; x++)
    {
        int32_t across = (int32_t)(at.column.weights[x] * 1024);
        bits down = {0};

        UNROLLED for (int y = 0; y < 2; y++) down +=
            (bits)corner_codes(resample, at, 2 * x + y, channel)
            * (uint32_t)(int32_t)(at.row.weights[y] * 1024);
        high += (bits)((words)down >> 10) * (uint32_t)across;
        low += (words)(down & 1023) * across;
    }

    words sum = (words)high + (low >> 10);

    return (sum + 512 + ((sum < 0) & ((low & 1023) == 0))) >> 10;
}

/* In irk_resize's order of operations. */
INLINE reals blend_in_float(const struct ir_resample *resample, struct corners at, int64_t channel)
{
    const struct ir_grid from = resample->from;
    reals sum = {0};

    UNROLLED for (int tap = 0; tap < 4; tap++)
    {
        reals x = load_steps(
            from, at.lines[tap % 2], at.column.at[tap / 2] * resample->channels + channel);

        if (resample->blend == IRK_BLEND_CODES)
            x += (float)from.zero;
        else if (from.scale != 0)
            x *= from.scale;
        sum += x * at.row.weights[tap % 2] * at.column.weights[tap / 2];
    }
    return sum;
}

INLINE words blended(const struct ir_resample *resample, struct corners at, int64_t channel)
{
    const struct ir_grid to = resample->to;

    if (resample->blend == IRK_BLEND_FIXED_POINT)
        return code_of(
            to, blend_in_fixed_point(resample, at, channel) + (resample->lift - to.zero));

    reals sum = blend_in_float(resample, at, channel);

    if (resample->blend == IRK_BLEND_CODES)
        return code_of(to, __builtin_convertvector(sum + 0.5f, words) - to.zero);
    return to.scale != 0 ? quantize(to, sum) : (words)sum;
}

INLINE void blend_pixel(const struct ir_resample *resample, char *to, struct corners corners)
{
    const int64_t size = ir_grid_bytes(resample->to);

    EACH_VECTOR(at, lanes, 0, resample->channels,
        store_elements(to + at * size, blended(resample, corners, at), lanes, size));
}

static void resample(const struct ir_work *work)
{
    const struct ir_resample resample = *(const struct ir_resample *)work->parameters;
    int64_t pixel = resample.pixel_bytes, line = resample.input_width * pixel;
    int64_t made = resample.blends ? resample.channels * ir_grid_bytes(resample.to) : pixel;

    for (int64_t piece = work->first; piece < work->end; piece++) {
        const char *image =
            (const char *)work->inputs[0] + piece / resample.height * resample.input_height * line;
        struct ir_source row = resample.rows[piece % resample.height];
        const char *lines[] = {image + row.at[0] * line, image + row.at[1] * line};
        char *to = (char *)work->output + piece * resample.width * made;

        for (int64_t x = 0; x < resample.width; x++, to += made) {
            if (resample.blends)
                blend_pixel(&resample, to, (struct corners){lines, row, resample.columns[x]});
            else
                copy_run(to, lines[0] + resample.columns[x].at[0] * pixel, pixel);
        }
    }
}
