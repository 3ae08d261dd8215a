/*
 * From a block of sums, still in the first cache, to a layer's output. Short passes over the
 * block overlap better than one long chain would.
 */

struct block {
    words *sums; /* `vectors` of them a row, with room for whole bunches */
    int64_t vectors, rows, columns, channel;
    char *output;
    const char *residual; /* NULL for none */
    int64_t stride, residual_stride; /* between the rows of those two, in bytes */
    /* Of each bunch, so many rows are real; and the next lies so many rows on in those two. */
    int64_t bunch_rows, pitch;
};

/* Where a step's rows go, from that one on. Its sums are in the scratch. */
INLINE struct block block_at(
    const struct ir_work *work, const struct ir_epilogue *epilogue, int64_t row, int64_t offset)
{
    struct block block = {work->scratch,
        .output = (char *)work->output + row * epilogue->output_stride + offset,
        .stride = epilogue->output_stride, .residual_stride = epilogue->residual_stride,
        .bunch_rows = BUNCH, .pitch = BUNCH};

    if (work->inputs[2] != NULL)
        block.residual = (const char *)work->inputs[2] + row * block.residual_stride + offset;
    return block;
}

INLINE void skip_rows(struct block *block, int64_t count)
{
    block->output += count * block->stride;
    if (block->residual != NULL)
        block->residual += count * block->residual_stride;
}

/* Whether the block's rows lie in those of that stride as they do in the block. */
INLINE bool lies_alike(const struct block *block, int64_t stride, int64_t size)
{
    return block->columns == block->vectors * LANES && stride == block->columns * size
        && block->pitch == BUNCH && block->bunch_rows == BUNCH;
}

/* Runs the statement with each real row's index in the block, and in the output. */
#define EACH_ROW(row, place, block, ...) \
    for (int64_t first = 0, shift = 0; first < (block).rows; \
         first += BUNCH, shift += (block).pitch - BUNCH) \
        for (int64_t row = first, place = row + shift, \
                     end = IR_MIN(first + (block).bunch_rows, (block).rows); \
             row < end; row++, place++) \
    __VA_ARGS__

INLINE void deliver_rows(
    const struct ir_epilogue *epilogue, struct block block, int64_t columns, bool adds)
{
    const float low = epilogue->low, high = epilogue->high;
    const bool bounds = low != -INFINITY || high != INFINITY;

    EACH_ROW(row, place, block, EACH_VECTOR(at, lanes, 0, columns, {
        reals x = load_reals((float *)(block.sums + row * block.vectors) + at);

        if (adds)
            x += load_reals(block.residual + place * block.residual_stride + 4 * at);
        store_reals(
            block.output + place * block.stride + 4 * at, bounds ? bound(x, low, high) : x, lanes);
    }));
}

static void deliver_words(const struct ir_epilogue *epilogue, const struct block *given)
{
    struct block block = *given;

    if (lies_alike(given, block.stride, 4) && block.residual_stride == block.stride) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    if (block.columns == TILE_VECTORS * LANES && block.residual != NULL)
        deliver_rows(epilogue, block, TILE_VECTORS * LANES, true);
    else if (block.columns == TILE_VECTORS * LANES)
        deliver_rows(epilogue, block, TILE_VECTORS * LANES, false);
    else
        deliver_rows(epilogue, block, block.columns, block.residual != NULL);
}

static void scale_to_reals(const struct ir_epilogue *epilogue, struct block block)
{
    for (int64_t v = 0; v < block.vectors; v++) {
        int64_t channel = block.channel + v * LANES;
        reals factors = load_reals(epilogue->factors + channel);
        reals offsets =
            epilogue->offsets != NULL ? load_reals(epilogue->offsets + channel) : splat(-0.0f);

        for (words *sum = block.sums + v; sum < block.sums + block.rows * block.vectors;
             sum += block.vectors)
            *sum = (words)(to_reals(*sum) * factors + offsets);
    }
}

/* Floats, or integer sums that are kept. A function that comes last writes to the output if it can.
 */
static void finish_words(const struct ir_epilogue *epilogue, const struct block *given)
{
    struct block block = *given;
    bool is_dense = lies_alike(given, block.stride, 4);

    if (epilogue->factors != NULL)
        scale_to_reals(epilogue, block);
    if (epilogue->function.kind != IR_FUNCTION_NONE && block.residual == NULL
        && block.pitch == BUNCH && block.bunch_rows == BUNCH
        && (is_dense || (block.vectors == TILE_VECTORS && 4 * block.columns == LINE_BYTES))) {
        int64_t rows = block.rows - block.rows % BUNCH;

        apply_into(epilogue->function,
            (struct lines){block.output, is_dense ? LINE_BYTES : block.stride}, (float *)block.sums,
            rows * block.columns);
        skip_rows(&block, rows);
        block.sums += rows * block.vectors;
        block.rows -= rows;
    }
    if (block.rows == 0)
        return;
    apply(epilogue->function, (float *)block.sums, (float *)block.sums,
        block.rows * block.vectors * LANES);
    deliver_words(epilogue, &block);
}

/* Between a block's own rows of codes and those of its output or its residual. */
INLINE void move_rows(
    const struct block *given, char *outer, int64_t stride, char *inner, bool outwards)
{
    enum { WIDEST = TILE_VECTORS * LANES };
    const struct block block = *given;

    if (lies_alike(given, stride, 1)) {
        copy_run(outwards ? outer : inner, outwards ? inner : outer, block.rows * stride);
        return;
    }
    EACH_ROW(row, place, block, {
        char *far = outer + place * stride, *near = inner + row * block.vectors * LANES;

        if (block.columns == WIDEST)
            memcpy(outwards ? far : near, outwards ? near : far, WIDEST);
        else
            copy_run(outwards ? far : near, outwards ? near : far, block.columns);
    });
}

INLINE void add_residual(const struct ir_combination *addition, char *to, const char *codes,
    const char *residual, int64_t count)
{
    const struct ir_combination how = *addition;

    if (how.is_fixed)
        EACH_VECTOR(at, lanes, 0, count,
            store_codes(to + at,
                combine_in_fixed_point(&how, load_codes(codes + at), load_codes(residual + at)),
                lanes));
    for (int64_t at = 0; !how.is_fixed && at < count; at += VECTOR_BYTES) {
        reals steps[BUNCH];

        EACH (i)
            steps[i] = dequantize(how.left, load_codes(codes + at + i * LANES))
                + dequantize(how.right, load_codes(residual + at + i * LANES));
        EACH (i)
            steps[i] /= how.result.scale;
        store_bytes(to + at, nearest_bytes(how.result, steps), count - at);
    }
}

/* Through any table, and then with any residual. It may write over the codes. */
static void deliver_run(
    const struct ir_epilogue *epilogue, char *to, char *codes, const char *residual, int64_t count)
{
    const uint8_t *table = epilogue->table;
    char *found = residual != NULL ? codes : to;

    for (int64_t at = 0; table != NULL && at < count; at += VECTOR_BYTES)
        store_bytes(found + at, look_up_bytes(table, load_words(codes + at)), count - at);
    if (residual != NULL)
        add_residual(&epilogue->addition, to, codes, residual, count);
    else if (table == NULL && to != codes)
        copy_run(to, codes, count);
}

/* For a block whose sums have become codes. Short rows are taken together, where they lie. */
static void deliver_codes(const struct ir_epilogue *epilogue, const struct block *given)
{
    const struct block block = *given;
    const int64_t width = block.vectors * LANES,
                  count = IR_ROUND_UP(block.rows * width, VECTOR_BYTES);
    char *codes = (char *)block.sums, *residual = block.residual != NULL ? codes + count : NULL;

    if (lies_alike(given, block.stride, 1)
        && (residual == NULL || block.residual_stride == block.stride)) {
        deliver_run(epilogue, block.output, codes, block.residual, block.rows * width);
    } else if (block.columns >= 4 * VECTOR_BYTES) {
        EACH_ROW(row, place, block,
            deliver_run(epilogue, block.output + place * block.stride, codes + row * width,
                residual != NULL ? block.residual + place * block.residual_stride : NULL,
                block.columns));
    } else {
        if (residual != NULL)
            move_rows(given, (char *)block.residual, block.residual_stride, residual, false);
        deliver_run(epilogue, codes, codes, residual, count);
        move_rows(given, block.output, block.stride, codes, true);
    }
}

INLINE void rescale_by(
    const struct ir_epilogue *epilogue, struct block block, enum irk_rounding rounding, bool lifts)
{
    for (int64_t v = 0; v < block.vectors; v++) {
        words multipliers = load_words(epilogue->multipliers + block.channel + v * LANES);
        words shifts = load_words(epilogue->shifts + block.channel + v * LANES);

        for (words *sum = block.sums + v; sum < block.sums + block.rows * block.vectors;
             sum += block.vectors)
            *sum = lifts ? scale(*sum, multipliers, shifts, rounding)
                         : scale_down(*sum, multipliers, shifts, rounding);
    }
}

/* The sums become steps from the zero point. */
static void rescale_in_fixed_point(const struct ir_epilogue *epilogue, const struct block *block)
{
    if (epilogue->lifts)
        rescale_by(epilogue, *block, epilogue->rounding, true);
    else if (epilogue->rounding == IRK_ROUND_ONCE)
        rescale_by(epilogue, *block, IRK_ROUND_ONCE, false);
    else
        rescale_by(epilogue, *block, IRK_ROUND_TWICE, false);
}

static void finish_codes(const struct ir_epilogue *epilogue, const struct block *block)
{
    const reals ones = splat(1);
    const struct ir_grid grid = epilogue->grid;
    const bool in_float = epilogue->factors != NULL;
    const float *first = in_float ? epilogue->factors + block->channel : (const float *)&ones,
                *factors = first;
    const float *end = first + (in_float ? block->vectors : 1) * LANES;
    words *sums = block->sums;

    if (!in_float)
        rescale_in_fixed_point(epilogue, block);
    for (int64_t at = 0, count = block->rows * block->vectors; at < count; at += BUNCH) {
        reals steps[BUNCH];

        EACH (i) {
            steps[i] = to_reals(sums[at + i]) * load_reals(factors);
            factors = factors + LANES < end ? factors + LANES : first;
        }
        store_words((char *)sums + at * LANES, nearest_bytes(grid, steps), LANES);
    }
    deliver_codes(epilogue, block);
}

static void finish(const struct ir_epilogue *epilogue, const struct block *block)
{
    (epilogue->grid.scale != 0 ? finish_codes : finish_words)(epilogue, block);
}
