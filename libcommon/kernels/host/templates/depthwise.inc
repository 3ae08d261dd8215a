/* Depthwise convolution: a tile of neighbouring pixels, for one vector of channels at a time. */

enum { TILE = IR_DEPTHWISE_TILE, MAX_WIDTH = 7 };

struct sweep {
    const struct ir_depthwise *layer;
    const char *rows[IR_MAX_DEPTHWISE_ROWS]; /* of the input, or of padding */
    int first_row, end_row; /* those of the input */
    const words *panels;
    int64_t column, spacing; /* in the input: the first pixel's, and from one to the next */
    struct block block; /* a row for each pixel */
    bool delivers; /* what a tile can finish goes straight to the output */
};

/* The window's sizes, which are constants in the fast versions. */
struct shape {
    enum ir_word word;
    int size, stride;
};

/* `count` rows of the window, stacked in words. */
INLINE words load_stack(const char *const *rows, int64_t offset, int count, enum ir_word word)
{
    bits stack = {0};

    if (word == IR_WORD_REAL)
        return load_words(rows[0] + offset);
    UNROLLED for (int i = 0; i < (int)word; i++) if (i < count) stack |=
        (bits)load_codes(rows[i] + offset) << (32 / word * i);
    return (words)stack;
}

INLINE words padding_stack(const struct ir_depthwise *layer, enum ir_word word)
{
    uint32_t ones = word == IR_WORD_BYTES ? 0x01010101 : word == IR_WORD_HALVES ? 0x00010001 : 0;

    return splat_word((int32_t)(ones * (uint32_t)layer->input_zero));
}

/* Where a tile's columns lie in a row, and a bit for each that is padding. */
struct columns {
    int64_t offset, step;
    uint32_t outside;
    words padding;
};

/* Each column is loaded once, and added to the sums of all the pixels whose windows hold it. */
INLINE void add_stack(struct sum sums[TILE], const char *const *rows, int count,
    const words *weights, struct columns columns, struct shape shape)
{
    words taps[MAX_WIDTH];
    const char *lines[IR_WORD_BYTES];

    UNROLLED for (int i = 0; i < count; i++) lines[i] = rows[i];
    OPAQUE(columns.outside);
    UNROLLED for (int tap = 0; tap < shape.size; tap++) taps[tap] = weights[tap];
    UNROLLED for (int x = 0; x < (TILE - 1) * shape.stride + shape.size; x++)
    {
        words stack = __builtin_expect(columns.outside & 1U << x, false)
            ? columns.padding
            : load_stack(lines, columns.offset, count, shape.word);

        columns.offset += columns.step;
        OPAQUE(columns.offset);
        UNROLLED for (int tap = x % shape.stride; tap < shape.size; tap += shape.stride)
        {
            int pixel = (x - tap) / shape.stride;

            if (tap <= x && pixel < TILE)
                sums[pixel] = multiply_add(shape.word, sums[pixel], stack, taps[tap]);
        }
    }
}

INLINE uint32_t columns_outside(const struct ir_slide *slide, int64_t first, int count)
{
    uint32_t outside = 0;

    for (int x = 0; x < count && first + x * slide->dilation < 0; x++)
        outside |= 1U << x;
    for (int x = count - 1; x >= 0 && first + x * slide->dilation >= slide->input; x--)
        outside |= 1U << x;
    return outside;
}

INLINE void gate_pixels(enum ir_function_kind kind, struct sum sums[TILE])
{
    UNROLLED for (int first = 0; first < TILE; first += BUNCH)
    {
        reals x[BUNCH];

        EACH (i)
            x[i] = sums[IR_MIN(first + i, TILE - 1)].real;
        evaluate((struct ir_function){kind, 1}, x);
        EACH (i)
            sums[IR_MIN(first + i, TILE - 1)].real = x[i];
    }
}

INLINE void finish_pixels(const struct ir_epilogue *epilogue, struct sum sums[TILE])
{
    if (gate_for(epilogue->function) == SWISH_GATE)
        gate_pixels(IR_FUNCTION_SWISH, sums);
    else if (gate_for(epilogue->function) == HARD_SWISH_GATE)
        gate_pixels(IR_FUNCTION_HARD_SWISH, sums);
    UNROLLED for (int x = 0; x < TILE; x++) sums[x].real =
        bound(sums[x].real, epilogue->low, epilogue->high);
}

INLINE void sweep_tile(
    const struct sweep *sweep, char *to, int64_t stride, struct columns columns, struct shape shape)
{
    const int word = (int)shape.word, rest = shape.size % word;
    const int64_t first = word == IR_WORD_REAL ? sweep->first_row : 0;
    const int64_t end = word == IR_WORD_REAL ? sweep->end_row : shape.size / word;
    const int64_t vectors = sweep->block.vectors;
    const struct ir_epilogue *epilogue = &sweep->layer->epilogue;
    const words *panel = sweep->panels;

    for (const char *start = to, *last = to + vectors * VECTOR_BYTES; to < last;
         to += VECTOR_BYTES) {
        struct sum sums[TILE];
        char *sum = to;
        int64_t lanes = LANES;

        UNROLLED for (int x = 0; x < TILE; x++) sums[x] = sum_from(panel);
        for (int64_t y = first; y < end; y++)
            add_stack(
                sums, sweep->rows + y * word, word, panel + 1 + y * shape.size, columns, shape);
        if (rest > 0)
            add_stack(
                sums, sweep->rows + end * word, rest, panel + 1 + end * shape.size, columns, shape);
        if (word == IR_WORD_REAL && sweep->delivers) {
            finish_pixels(epilogue, sums);
            if (IS_ROOMY)
                lanes = IR_MIN(LANES, sweep->block.columns - (to - start) / 4);
        }
        UNROLLED for (int x = 0; x < TILE; x++, sum += stride)
        {
            OPAQUE(sum);
            store_words(sum, bits_of(shape.word, sums[x]), lanes);
        }
        panel += 1 + IR_CEIL_DIV(shape.size, word) * shape.size;
        columns.offset += word == IR_WORD_REAL ? VECTOR_BYTES : LANES;
    }
}

#if IS_ROOMY
/*
 * A 3x3 window on bytes takes several vectors of channels at once, which stack in fewer shuffles.
 * A larger window's weights would not stay in registers.
 */
INLINE void sweep_group(const struct sweep *sweep, int64_t first_vector, int vectors, int stride)
{
    enum { SIZE = 3 };
    const struct ir_depthwise *layer = sweep->layer;
    const struct block *block = &sweep->block;
    const int pixels = vectors == BUNCH ? 4 : TILE, span = (pixels - 1) * stride + SIZE;
    const int64_t channel = first_vector * LANES, step = layer->x.dilation * layer->channels;
    const char *const rows[SIZE] = {sweep->rows[0], sweep->rows[1], sweep->rows[2]};
    const words *panels = sweep->panels + first_vector * (1 + SIZE);
    const words padding = padding_stack(layer, IR_WORD_BYTES);
    struct tiles tile = {.output_stride = block->stride,
        .missing = IR_MAX(channel + vectors * LANES - block->columns, 0),
        .factors = layer->epilogue.factors + channel,
        .grid = layer->epilogue.grid,
        .table = layer->epilogue.table};

    for (int64_t next = 0; next < block->rows; next += pixels) {
        const int64_t first = IR_MIN(next, block->rows - pixels);
        const int64_t column = sweep->column + first * sweep->spacing;
        const uint32_t outside = columns_outside(&layer->x, column, span);
        int64_t offset = column * layer->channels + channel;
        struct sum sums[TILE][TILE_VECTORS];

        OPAQUE(panels);
        UNROLLED for (int x = 0; x < span; x++, offset += step)
        {
            words stacks[BUNCH] = {padding, padding, padding, padding};

            OPAQUE(offset);
            if (__builtin_expect(!(outside & 1U << x), true))
                stack_three(stacks, rows, offset);
            UNROLLED for (int i = 0; i < pixels * vectors; i++)
            {
                const int pixel = i / vectors, v = i % vectors, tap = x - pixel * stride;
                const words *panel = panels + v * (1 + SIZE);

                if (tap >= 0 && tap < SIZE)
                    sums[pixel][v] = multiply_add(IR_WORD_BYTES,
                        tap == 0 ? sum_from(panel) : sums[pixel][v], stacks[v], panel[1 + tap]);
            }
        }
        tile.output = block->output + first * block->stride + channel;
        store_tile_codes(&tile, sums, pixels, vectors);
    }
}

/* The last group overlaps the one before. */
INLINE void sweep_groups(const struct sweep *sweep, int stride)
{
    const int64_t vectors = sweep->block.vectors;
    int64_t next = 0;

    for (; vectors >= BUNCH && vectors - next > 2; next += BUNCH)
        sweep_group(sweep, IR_MIN(next, vectors - BUNCH), BUNCH, stride);
    for (; next < vectors; next += 2)
        sweep_group(sweep, IR_MIN(next, vectors - 2), 2, stride);
}
#endif

INLINE void sweep_square(const struct sweep *sweep, struct shape shape)
{
    const struct ir_depthwise *layer = sweep->layer;
    const int64_t pixel = layer->channels * (shape.word == IR_WORD_REAL ? 4 : 1);
    const struct block *block = &sweep->block;
    const int64_t stride = sweep->delivers ? block->stride : block->vectors * VECTOR_BYTES;
    char *to = sweep->delivers ? block->output : (char *)block->sums;

#if IS_ROOMY
    if (shape.word == IR_WORD_BYTES && shape.size == 3 && sweep->delivers) {
        sweep_groups(sweep, shape.stride);
        return;
    }
#endif
    for (int64_t next = 0; next < block->rows; next += TILE) {
        /* The output has no room past its last pixel, so the last tile overlaps the one before. */
        int64_t x = sweep->delivers ? IR_MIN(next, block->rows - TILE) : next;
        int64_t column = sweep->column + x * sweep->spacing;

        sweep_tile(sweep, to + x * stride, stride,
            (struct columns){column * pixel, layer->x.dilation * pixel,
                columns_outside(&layer->x, column, (TILE - 1) * shape.stride + shape.size),
                padding_stack(layer, shape.word)},
            shape);
    }
}

INLINE void sweep_any(struct sweep *sweep, enum ir_word word)
{
    const struct ir_depthwise *layer = sweep->layer;
    const struct ir_slide *slide = &layer->x;
    const int height = (int)layer->y.kernel;

    sweep->delivers = false;
    for (int64_t x = 0; x < sweep->block.rows; x++) {
        const words *weights = sweep->panels;

        for (int64_t v = 0; v < sweep->block.vectors; v++) {
            struct sum sum = sum_from(weights++);

            for (int y = 0; y < height; y += word) {
                for (int64_t tap = 0; tap < slide->kernel; tap++) {
                    int64_t column = sweep->column + x * sweep->spacing + tap * slide->dilation;
                    int64_t offset =
                        (column * layer->channels + v * LANES) * (word == IR_WORD_REAL ? 4 : 1);
                    words stack = column >= 0 && column < slide->input
                        ? load_stack(sweep->rows + y, offset, height - y, word)
                        : padding_stack(layer, word);

                    sum = multiply_add(word, sum, stack, *weights++);
                }
            }
            sweep->block.sums[x * sweep->block.vectors + v] = bits_of(word, sum);
        }
    }
}

INLINE void sweep_words(struct sweep *sweep, enum ir_word word)
{
    const struct ir_slide *x = &sweep->layer->x;
    bool is_square = x->kernel == sweep->layer->y.kernel && (x->dilation == 1 || x->stride == 1);
    int64_t size = is_square ? x->kernel : 0;

    if (size == 3 && x->stride == 1)
        sweep_square(sweep, (struct shape){word, 3, 1});
    else if (size == 3 && x->stride == 2)
        sweep_square(sweep, (struct shape){word, 3, 2});
    else if (WIDEST_UNROLLED_WINDOW >= 5 && size == 5 && x->stride == 1)
        sweep_square(sweep, (struct shape){word, 5, 1});
    else if (WIDEST_UNROLLED_WINDOW >= 5 && size == 5 && x->stride == 2)
        sweep_square(sweep, (struct shape){word, 5, 2});
    else if (WIDEST_UNROLLED_WINDOW >= 7 && size == 7 && x->stride == 1)
        sweep_square(sweep, (struct shape){word, 7, 1});
    else
        sweep_any(sweep, word);
}

static void sweep_stretch(struct sweep *sweep)
{
    if (sweep->layer->word == IR_WORD_REAL)
        sweep_words(sweep, IR_WORD_REAL);
    else if (MULTIPLIES_BYTES && sweep->layer->word == IR_WORD_BYTES)
        sweep_words(sweep, IR_WORD_BYTES);
    else
        sweep_words(sweep, IR_WORD_HALVES);
}

INLINE bool can_deliver(const struct ir_depthwise *layer, const struct block *block)
{
    bool rounds_groups = IS_ROOMY && layer->word == IR_WORD_BYTES && block->vectors > 1
        && layer->x.kernel == 3 && layer->epilogue.grid.scale != 0;

    return (!layer->epilogue.integer || rounds_groups) && block->residual == NULL
        && block->rows >= TILE && needs_no_finish(&layer->epilogue, block);
}

/* A dilated row is several plain ones, interleaved. */
static void sweep_row(const struct ir_work *work, struct sweep *sweep, int64_t row)
{
    const struct ir_depthwise *layer = sweep->layer;
    const struct ir_slide *slide = &layer->x;
    int64_t phases = slide->stride == 1 ? slide->dilation : 1;
    struct block *block = &sweep->block;

    sweep->spacing = phases * slide->stride;
    for (int64_t phase = 0; phase < phases && phase < slide->output; phase++) {
        *block = block_at(work, &layer->epilogue, row * slide->output + phase, 0);
        block->vectors = IR_CEIL_DIV(layer->channels, LANES);
        block->columns = layer->channels;
        block->stride *= phases;
        block->residual_stride *= phases;
        for (int64_t x = phase; x < slide->output; x += phases * block->rows) {
            block->rows = IR_MIN(IR_CEIL_DIV(slide->output - x, phases), IR_DEPTHWISE_STRETCH);
            sweep->column = x * slide->stride - slide->pad_begin;
            sweep->delivers = can_deliver(layer, block);
            sweep_stretch(sweep);
            if (!sweep->delivers)
                finish(&layer->epilogue, block);
            skip_rows(block, block->rows);
        }
    }
}

static void depthwise(const struct ir_work *work)
{
    const struct ir_depthwise *layer = work->parameters;
    const struct ir_slide *y = &layer->y;
    int64_t line = layer->x.input * layer->channels * (layer->word == IR_WORD_REAL ? 4 : 1);
    struct sweep sweep = {layer, .panels = work->inputs[1]};
    char *padding =
        (char *)work->scratch + 4 * IR_DEPTHWISE_STRETCH * IR_ROUND_UP(layer->channels, LANES);
    bool has_padding = false;

    for (int64_t piece = work->first; piece < work->end; piece++) {
        const char *image = (const char *)work->inputs[0] + piece / y->output * y->input * line;
        int64_t row = piece % y->output * y->stride - y->pad_begin;

        sweep.first_row = sweep.end_row = 0;
        for (int tap = 0; tap < y->kernel; tap++, row += y->dilation) {
            sweep.rows[tap] = row >= 0 && row < y->input ? image + row * line : padding;
            sweep.first_row += row < 0;
            sweep.end_row += row < y->input;
        }
        if (!has_padding && sweep.end_row - sweep.first_row < y->kernel) {
            memset(padding, layer->input_zero, (size_t)line);
            has_padding = true;
        }
        sweep_row(work, &sweep, piece);
    }
}
