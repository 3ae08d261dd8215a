/* Winograd's 3x3 convolution, from the points 0, 1, -1 and infinity, and for tiles of 4 also 2, -2.
 */

enum { MAX_POINTS = 6 };

typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

enum transform { FILTER, INPUT, OUTPUT };

INLINE reals scaled_sum(float factor, reals a, reals b)
{
    return fused(splat(factor), a, b);
}

INLINE void transform_filter(const reals *g, reals *out, int size)
{
    reals ends = g[0] + g[2], weighted = g[0] * (1.0f / 24) + g[2] * (1.0f / 6);

    out[0] = size == 2 ? g[0] : g[0] * 0.25f;
    out[1] = (ends + g[1]) * (size == 2 ? 0.5f : -1.0f / 6);
    out[2] = (ends - g[1]) * (size == 2 ? 0.5f : -1.0f / 6);
    out[3] = scaled_sum(1.0f / 12, g[1], weighted);
    out[4] = scaled_sum(-1.0f / 12, g[1], weighted);
    out[size + 1] = g[2];
}

INLINE void transform_input(const reals *d, reals *out, int size)
{
    if (size == 2) {
        out[0] = d[0] - d[2];
        out[1] = d[1] + d[2];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
        return;
    }

    reals even = scaled_sum(-4, d[2], d[4]), odd = scaled_sum(-4, d[1], d[3]);

    out[0] = scaled_sum(4, d[0], scaled_sum(-5, d[2], d[4]));
    out[1] = even + odd;
    out[2] = even - odd;
    out[3] = scaled_sum(2, d[3] - d[1], d[4] - d[2]);
    out[4] = scaled_sum(-2, d[3] - d[1], d[4] - d[2]);
    out[5] = scaled_sum(4, d[1], scaled_sum(-5, d[3], d[5]));
}

INLINE void transform_output(const reals *m, reals *out, int size)
{
    reals sum = m[1] + m[2], difference = m[1] - m[2];

    if (size == 2) {
        out[0] = m[0] + sum;
        out[1] = difference + m[3];
        return;
    }
    out[0] = m[0] + sum + (m[3] + m[4]);
    out[1] = scaled_sum(2, m[3] - m[4], difference);
    out[2] = scaled_sum(4, m[3] + m[4], sum);
    out[3] = scaled_sum(8, m[3] - m[4], difference) + m[5];
}

/*
 * For tiles of 2, on the bits of 16-bit steps and of 32-bit sums. The filter is doubled, which
 * keeps it whole; each output is then exactly twice what it should be, and is halved.
 */
INLINE void transform_integers(enum transform transform, const reals *in, reals *out)
{
    halves a = (halves)in[0], b = (halves)in[1], c = (halves)in[2];

    if (transform == OUTPUT) {
        out[0] = (reals)((words)((bits)a + (bits)b + (bits)c) >> 1);
        out[1] = (reals)((words)((bits)b - (bits)c + (bits)in[3]) >> 1);
        return;
    }
    out[0] = (reals)(transform == FILTER ? a + a : a - c);
    out[1] = (reals)(transform == FILTER ? a + c + b : b + c);
    out[2] = (reals)(transform == FILTER ? a + c - b : c - b);
    out[3] = (reals)(transform == FILTER ? c + c : (halves)in[3] - b);
}

struct form {
    int size;
    bool integer;
};

/* A square of vectors in memory, by its strides in bytes. */
struct square {
    char *first;
    int64_t down, across;
};

INLINE void transform_line(enum transform transform, const reals *in, reals *out, struct form form)
{
    int size = form.size;

    if (form.integer)
        transform_integers(transform, in, out);
    else if (transform == FILTER)
        transform_filter(in, out, size);
    else if (transform == INPUT)
        transform_input(in, out, size);
    else
        transform_output(in, out, size);
}

/* Down each column, then along each row. */
INLINE void transform_square(
    enum transform transform, struct square to, struct square from, struct form form)
{
    const int size = form.size;
    const int inputs = transform == FILTER ? 3 : size + 2;
    const int outputs = transform == OUTPUT ? size : size + 2;
    reals middle[MAX_POINTS][MAX_POINTS], in[MAX_POINTS], out[MAX_POINTS];

    for (int x = 0; x < inputs; x++) {
        UNROLLED for (int y = 0; y < inputs; y++) in[y] =
            load_reals(from.first + y * from.down + x * from.across);
        transform_line(transform, in, out, form);
        UNROLLED for (int y = 0; y < outputs; y++) middle[y][x] = out[y];
    }
    for (int y = 0; y < outputs; y++) {
        transform_line(transform, middle[y], out, form);
        UNROLLED for (int x = 0; x < outputs; x++)
            store_reals(to.first + y * to.down + x * to.across, out[x], LANES);
    }
}

INLINE void transform(
    enum transform transform, struct square to, struct square from, const struct ir_winograd *layer)
{
    if (layer->epilogue.integer)
        transform_square(transform, to, from, (struct form){2, true});
    else if (layer->size == 2)
        transform_square(transform, to, from, (struct form){2});
    else
        transform_square(transform, to, from, (struct form){4});
}

/* One tap of word `k`, which for integers holds two channels. */
INLINE reals load_tap(
    const struct ir_winograd *layer, const struct strip *strip, words zero, int64_t k, int tap)
{
    if (!layer->epilogue.integer)
        return strip_reals(strip, 9 * k + tap);

    bits even = (bits)((strip_bytes(strip, 18 * k + tap) ^ 128) - zero);
    bits odd = (bits)((strip_bytes(strip, 18 * k + 9 + tap) ^ 128) - zero);

    return (reals)((even & 0xffff) | odd << 16);
}

/* The bias starts the sums at point (1, 1), which every output takes once. */
static void winograd_pack(const struct ir_work *work)
{
    const struct ir_winograd *layer = work->parameters;
    const struct ir_panels *panels = &layer->panels;
    struct ir_packing packing = {*panels, .column_stride = 9 * panels->words * panels->word};
    int points = layer->size + 2;

    for (int64_t panel = work->first; panel < work->end; panel++) {
        int64_t vectors = panel_vectors(panels, panel);

        for (int64_t v = 0; v < vectors; v++) {
            struct strip strip = strip_at(&packing, (panel * panels->vectors + v) * LANES);
            struct square to = {
                (char *)work->output + panel * points * points * panels->bytes + v * VECTOR_BYTES,
                points * panels->bytes, panels->bytes};
            words bias =
                load_channels(work->inputs[1], &strip, 0) * (layer->epilogue.integer ? 4 : 1);
            words zero = load_channels(layer->zero_points, &strip, 0) + 128;
            reals taps[9];

            strip.source = work->inputs[0];
            for (int point = 0; point < points * points; point++)
                store_words(to.first + point * to.across,
                    point == points + 1 ? bias : splat_word(0), LANES);
            for (int64_t k = 0; k < panels->words; k++) {
                for (int tap = 0; tap < 9; tap++)
                    taps[tap] = load_tap(layer, &strip, zero, k, tap);
                to.first += vectors * VECTOR_BYTES;
                transform(FILTER, to, (struct square){(char *)taps, 3 * VECTOR_BYTES, VECTOR_BYTES},
                    layer);
            }
        }
    }
}

/* A tile's first output pixel. */
struct corner {
    int64_t image, y, x;
};

INLINE struct corner corner_of(const struct ir_winograd *layer, int64_t tile)
{
    int64_t row = tile / layer->tiles_across;

    return (struct corner){row / layer->tiles_down, row % layer->tiles_down * layer->size,
        tile % layer->tiles_across * layer->size};
}

static void spread_tile(const struct ir_work *work, int64_t tile, char *row)
{
    const struct ir_winograd *layer = work->parameters;
    struct corner at = corner_of(layer, tile);
    int64_t pixel = 4 * layer->panels.words, line = (layer->tiles_across * layer->size + 2) * pixel;
    char *first = (char *)work->inputs[0]
        + (at.image * (layer->tiles_down * layer->size + 2) + at.y) * line + at.x * pixel;

    for (int64_t offset = 0; offset < pixel; offset += VECTOR_BYTES)
        transform(INPUT,
            (struct square){row + offset, (layer->size + 2) * layer->input_plane_bytes,
                layer->input_plane_bytes},
            (struct square){first + offset, line, pixel}, layer);
}

/* `block` has the panel's columns, and the tile's sums in the first plane. */
static void collect_tile(const struct ir_work *work, int64_t tile, struct block block)
{
    const struct ir_winograd *layer = work->parameters;
    struct corner at = corner_of(layer, tile);
    int64_t across = block.vectors * VECTOR_BYTES;
    words pixels[4 * 4 * TILE_VECTORS];

    for (int64_t v = 0; v < block.vectors; v++)
        transform(OUTPUT, (struct square){(char *)(pixels + v), layer->size * across, across},
            (struct square){(char *)(block.sums + v), (layer->size + 2) * layer->sum_plane_bytes,
                layer->sum_plane_bytes},
            layer);
    block.rows = IR_MIN(layer->size, layer->width - at.x);
    for (int64_t y = 0; y < layer->size && at.y + y < layer->height; y++) {
        int64_t pixel = (at.image * layer->height + at.y + y) * layer->width + at.x;
        int64_t offset = pixel * block.stride + output_size(&layer->epilogue) * block.channel;

        block.sums = pixels + y * layer->size * block.vectors;
        block.output = (char *)work->output + offset;
        if (work->inputs[2] != NULL)
            block.residual = (const char *)work->inputs[2] + offset;
        finish(&layer->epilogue, &block);
    }
}

static void winograd(const struct ir_work *work)
{
    const struct ir_winograd *layer = work->parameters;
    const struct ir_panels *panels = &layer->panels;
    int points = (layer->size + 2) * (layer->size + 2);
    char *spread = work->scratch, *sums = spread + points * layer->input_plane_bytes;
    int64_t rows[IR_MAX_BLOCK_ROWS];
    struct stripe stripe = {panels->word, .rows = rows, .depth = &layer->depth,
        .block.stride = output_size(&layer->epilogue) * panels->columns};
    struct block *block = &stripe.block;

    for (int64_t tile = 0; tile < layer->block_tiles; tile++)
        rows[tile] = tile * 4 * IR_ROUND_UP(panels->words, LANES);
    for (int64_t piece = work->first; piece < work->end; piece++) {
        int64_t panel = piece % panels->count, first = piece / panels->count * layer->block_tiles;

        block->rows = IR_MIN(layer->block_tiles, layer->tile_count - first);
        block->vectors = panel_vectors(panels, panel);
        block->channel = panel * panels->vectors * LANES;
        block->columns = IR_MIN(block->vectors * LANES, panels->columns - block->channel);
        for (int64_t tile = 0; (panel == 0 || piece == work->first) && tile < block->rows; tile++)
            spread_tile(work, first + tile, spread + rows[tile]);
        for (int point = 0; point < points; point++) {
            stripe.left = spread + point * layer->input_plane_bytes;
            stripe.panel = (const words *)((const char *)work->inputs[1]
                + (panel * points + point) * panels->bytes);
            block->sums = (words *)(sums + point * layer->sum_plane_bytes);
            multiply_stripe(&stripe);
        }
        for (int64_t tile = 0; tile < block->rows; tile++) {
            block->sums = (words *)sums + tile * block->vectors;
            collect_tile(work, first + tile, *block);
        }
    }
}
