/* Pools, in a pass down and a pass across, and Resize. Sums of codes are exact in float32. */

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
    return grid.scale == 0 ? load_reals(from + 4 * index)
                           : to_reals(load_codes(from + index) - grid.zero);
}

INLINE reals fold_in(enum ir_pooling fold, reals total, reals next)
{
    if (fold == IR_POOL_MAX_OR_NAN)
        return operate(IR_LARGER, next, total);
    return fold == IR_POOL_MAX ? larger(next, total) : total + next;
}

/* `fold` is a constant, and IR_POOL_SUM for the means too. */
INLINE void pool_row(const struct ir_work *work, int64_t piece, enum ir_pooling fold)
{
    const bool is_max = fold != IR_POOL_SUM;
    const struct ir_pool pool = *(const struct ir_pool *)work->parameters;
    struct reach down = reach_of(&pool.y, piece % pool.y.output, pool.pooling);
    int64_t length = pool.x.input * pool.channels, image = piece / pool.y.output * pool.y.input;
    float *line = work->scratch;

    for (int64_t at = 0; at < length; at += LANES) {
        reals total = load_steps(pool.from, work->inputs[0], (image + down.first) * length + at);

        if (fold == IR_POOL_MAX)
            total = larger(total, splat(-INFINITY));
        for (int64_t y = down.first + 1; y < down.end; y++) {
            reals next = load_steps(pool.from, work->inputs[0], (image + y) * length + at);

            total = fold_in(fold, total, next);
        }
        store_reals(line + at, total, LANES);
    }
    for (int64_t x = 0, together; x < pool.x.output; x += together) {
        struct reach across = reach_of(&pool.x, x, pool.pooling);
        int64_t pixel = (piece * pool.x.output + x) * pool.channels;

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
            if (!is_max)
                total = total * (pool.from.scale != 0 ? pool.from.scale : 1)
                    / (float)(down.counted * across.counted);
            if (pool.to.scale == 0)
                store_reals((float *)work->output + pixel + at, total, lanes);
            else
                store_codes((char *)work->output + pixel + at,
                    is_max ? nearest(total) + pool.to.zero : quantize(pool.to, total), lanes);
        });
    }
}

static void pool(const struct ir_work *work)
{
    enum ir_pooling pooling = ((const struct ir_pool *)work->parameters)->pooling;

    for (int64_t piece = work->first; piece < work->end; piece++) {
        if (pooling == IR_POOL_MAX)
            pool_row(work, piece, IR_POOL_MAX);
        else if (pooling == IR_POOL_MAX_OR_NAN)
            pool_row(work, piece, IR_POOL_MAX_OR_NAN);
        else
            pool_row(work, piece, IR_POOL_SUM);
    }
}

/* In irk_resize's order of operations. */
INLINE void blend_pixel(const struct ir_resample *resample, char *to, const char *const lines[2],
    struct ir_source row, struct ir_source column)
{
    const struct ir_grid from = resample->from;

    EACH_VECTOR(at, lanes, 0, resample->channels, {
        reals sum = {0};

        UNROLLED for (int tap = 0; tap < 4; tap++)
        {
            reals steps =
                load_steps(from, lines[tap % 2], column.at[tap / 2] * resample->channels + at);

            sum += (from.scale != 0 ? steps * from.scale : steps) * row.weights[tap % 2]
                * column.weights[tap / 2];
        }
        if (from.scale != 0)
            store_codes(to + at, quantize(resample->to, sum), lanes);
        else
            store_reals(to + 4 * at, sum, lanes);
    });
}

static void resample(const struct ir_work *work)
{
    const struct ir_resample resample = *(const struct ir_resample *)work->parameters;
    int64_t pixel = resample.pixel_bytes, line = resample.input_width * pixel;

    for (int64_t piece = work->first; piece < work->end; piece++) {
        const char *image =
            (const char *)work->inputs[0] + piece / resample.height * resample.input_height * line;
        struct ir_source row = resample.rows[piece % resample.height];
        const char *lines[] = {image + row.at[0] * line, image + row.at[1] * line};
        char *to = (char *)work->output + piece * resample.width * pixel;

        for (int64_t x = 0; x < resample.width; x++, to += pixel) {
            if (resample.blends)
                blend_pixel(&resample, to, lines, row, resample.columns[x]);
            else
                copy_run(to, lines[0] + resample.columns[x].at[0] * pixel, pixel);
        }
    }
}
