/* The matrix product: register tiles, over a stretch of a panel that stays in the first cache. */

enum { MAX_TILE_ROWS = 8 };

struct tile {
    const char *left;
    const int64_t *rows; /* offsets from `left` */
    const struct ir_run *runs, *runs_end;
    const words *weights, *start;
    int64_t start_stride; /* in vectors; 0 for a panel's starting sums */
    char *output;
    int64_t output_stride;
    float low, high;
    const float *factors; /* with these, integer sums are written as codes */
    struct ir_grid grid;
    /* The weights that come next are fetched a little at each step, behind the arithmetic. */
    const char *ahead;
    int64_t ahead_step;
};

/* Only one half is in use. Given one type that is cast to and fro, GCC keeps sums in memory. */
struct sum {
    words integer;
    reals real;
};

INLINE struct sum sum_from(const words *start)
{
    return (struct sum){load_words(start), *(const reals *)start};
}

INLINE struct sum multiply_add(enum ir_word word, struct sum sum, words a, words b)
{
#if MULTIPLIES_BYTES
    if (word == IR_WORD_BYTES)
        sum.integer = dot_bytes(sum.integer, a, b);
#endif
    if (word == IR_WORD_HALVES)
        sum.integer = dot_halves(sum.integer, a, b);
    if (word == IR_WORD_REAL)
        sum.real = fused((reals)a, (reals)b, sum.real);
    return sum;
}

INLINE words bits_of(enum ir_word word, struct sum sum)
{
    return word == IR_WORD_REAL ? (words)sum.real : sum.integer;
}

INLINE words broadcast(enum ir_word word, const char *from)
{
    int32_t integer;
    float real;

    memcpy(&integer, from, sizeof integer);
    memcpy(&real, from, sizeof real);
    return word == IR_WORD_REAL ? (words)splat(real) : splat_word(integer);
}

INLINE void store_tile_codes(
    const struct tile *tile, struct sum sums[][TILE_VECTORS], int rows, int vectors)
{
    const struct ir_grid grid = tile->grid;
    const int count = rows * vectors, run = vectors == 3 ? 1 : vectors;
    char *output = tile->output;
    int64_t stride = tile->output_stride;
    reals factors[TILE_VECTORS], steps[4];

    UNROLLED for (int v = 0; v < vectors; v++) factors[v] = load_reals(tile->factors + v * LANES);
    UNROLLED for (int first = 0; first < count; first += 4)
    {
        UNROLLED for (int i = 0; i < 4; i++)
        {
            int at = IR_MIN(first + i, count - 1);

            steps[i] = to_reals(sums[at / vectors][at % vectors].integer) * factors[at % vectors];
        }

        words bytes = nearest_bytes(grid, steps);

        UNROLLED for (int i = 0; i < 4; i += run) if (first + i < count)
            memcpy(output + (first + i) / vectors * stride + (first + i) % vectors * LANES,
                (char *)&bytes + i * LANES, (size_t)run * LANES);
    }
}

INLINE void multiply_tile(struct tile *tile, enum ir_word word, int rows, int vectors)
{
    struct sum sums[MAX_TILE_ROWS][TILE_VECTORS];
    const char *lefts[MAX_TILE_ROWS], *ahead = tile->ahead;
    const words *weights = tile->weights;
    int64_t ahead_step = tile->ahead_step;

    UNROLLED for (int row = 0; row < rows; row++)
    {
        lefts[row] = tile->left + tile->rows[row];
        UNROLLED for (int v = 0; v < vectors; v++) sums[row][v] =
            sum_from(tile->start + row * tile->start_stride + v);
    }
    for (const struct ir_run *run = tile->runs; run < tile->runs_end; run++) {
        int64_t at = run->offset, end = at + 4 * (int64_t)run->words;

        do {
            __builtin_prefetch(ahead, 0, 2);
            ahead += ahead_step;
            UNROLLED for (int row = 0; row < rows; row++)
            {
                words left = broadcast(word, lefts[row] + at);

                UNROLLED for (int v = 0; v < vectors; v++) sums[row][v] =
                    multiply_add(word, sums[row][v], left, weights[v]);
            }
            weights += vectors;
        } while ((at += 4) < end);
    }
    tile->ahead = ahead;
    if (word != IR_WORD_REAL && tile->factors != NULL) {
        store_tile_codes(tile, sums, rows, vectors);
        return;
    }

    char *output = tile->output;
    int64_t stride = tile->output_stride;
    float low = tile->low, high = tile->high;

    UNROLLED for (int row = 0; row < rows; row++) UNROLLED for (int v = 0; v < vectors; v++)
        store_words(output + row * stride + v * VECTOR_BYTES,
            word == IR_WORD_REAL ? (words)bound(sums[row][v].real, low, high)
                                 : sums[row][v].integer,
            LANES);
}

/* One tile of at most `rows` rows. It says how many it took. */
typedef int tile_kernel(struct tile *tile, int64_t rows);

INLINE int multiply_rows(struct tile *tile, int64_t rows, enum ir_word word, int vectors)
{
    if (rows >= TILE_ROWS(vectors))
        return multiply_tile(tile, word, TILE_ROWS(vectors), vectors), TILE_ROWS(vectors);
    if (rows >= 4 && TILE_ROWS(vectors) > 4)
        return multiply_tile(tile, word, 4, vectors), 4;
    if (rows >= 2)
        return multiply_tile(tile, word, 2, vectors), 2;
    return multiply_tile(tile, word, 1, vectors), 1;
}

#define TILE_KERNEL(word, vectors) \
    static int tile_##word##_##vectors(struct tile *tile, int64_t rows) \
    { \
        return multiply_rows(tile, rows, IR_WORD_##word, vectors); \
    }
#define TILE_ENTRY(word, vectors) [IR_WORD_##word][vectors] = tile_##word##_##vectors,
#if TILE_VECTORS == 4
#define EACH_WIDTH(macro, word) macro(word, 1) macro(word, 2) macro(word, 3) macro(word, 4)
#else
#define EACH_WIDTH(macro, word) macro(word, 1) macro(word, 2)
#endif
#if MULTIPLIES_BYTES
#define EACH_TILE(macro) EACH_WIDTH(macro, REAL) EACH_WIDTH(macro, HALVES) EACH_WIDTH(macro, BYTES)
#else
#define EACH_TILE(macro) EACH_WIDTH(macro, REAL) EACH_WIDTH(macro, HALVES)
#endif

EACH_TILE(TILE_KERNEL)

static tile_kernel *const tile_kernels[IR_WORD_BYTES + 1][TILE_VECTORS + 1] = {
    EACH_TILE(TILE_ENTRY)};

/* One panel against a block of rows. */
struct stripe {
    enum ir_word word;
    const char *left;
    const int64_t *rows;
    const words *panel;
    const struct ir_depth *depth;
    const struct ir_epilogue *epilogue; /* NULL leaves the sums in the block */
    struct block block;
};

/* Through the tile's runs for every row, with the sums going to the block. */
static void accumulate(const struct stripe *stripe, struct tile *tile, bool is_first)
{
    const struct block *block = &stripe->block;
    tile_kernel *kernel = tile_kernels[stripe->word][block->vectors];

    for (int64_t row = 0; row < block->rows; row += kernel(tile, block->rows - row)) {
        tile->rows = stripe->rows + row;
        tile->output = (char *)(block->sums + row * block->vectors);
        tile->start = is_first ? stripe->panel : (words *)tile->output;
    }
}

/* The same for the last runs: each tile is finished at once, or by the tile kernel itself. */
static void conclude(const struct stripe *stripe, struct tile *tile, bool is_first)
{
    const struct block *whole = &stripe->block;
    const struct ir_epilogue *epilogue = stripe->epilogue;
    tile_kernel *kernel = tile_kernels[stripe->word][whole->vectors];
    struct block part = *whole;
    bool is_direct =
        is_bare(epilogue) && whole->residual == NULL && whole->columns == whole->vectors * LANES;

    if (is_direct) {
        tile->output_stride = whole->stride;
        tile->low = epilogue->low;
        tile->high = epilogue->high;
        tile->grid = epilogue->grid;
        tile->factors = epilogue->integer ? epilogue->factors + whole->channel : NULL;
    }
    for (int64_t row = 0; row < whole->rows; row += part.rows) {
        part.output = whole->output + row * whole->stride;
        if (whole->residual != NULL)
            part.residual = whole->residual + row * whole->stride;
        tile->rows = stripe->rows + row;
        tile->output = is_direct ? part.output : (char *)whole->sums;
        tile->start = is_first ? stripe->panel : whole->sums + row * whole->vectors;
        part.rows = kernel(tile, whole->rows - row);
        if (!is_direct)
            finish(epilogue, &part);
    }
}

static void multiply_stripe(const struct stripe *stripe)
{
    const struct ir_depth *depth = stripe->depth;
    const struct ir_run *end = depth->runs + depth->run_count;
    int64_t vectors = stripe->block.vectors;
    int tiles = IR_CEIL_DIV((int)stripe->block.rows, TILE_ROWS(vectors));
    struct tile tile = {stripe->left, .runs_end = depth->runs, .weights = stripe->panel + vectors,
        .output_stride = vectors * VECTOR_BYTES, .low = -INFINITY, .high = INFINITY,
        .ahead_step = IR_CEIL_DIV((int)vectors * VECTOR_BYTES, tiles)};

    for (bool is_first = true; tile.runs_end < end; is_first = false) {
        int64_t count = 0;

        tile.runs = tile.runs_end;
        while (tile.runs_end < end && count + tile.runs_end->words <= depth->chunk_words)
            count += tile.runs_end++->words;
        tile.ahead = (const char *)(tile.weights + count * vectors);
        if (tile.runs_end == end && stripe->epilogue != NULL)
            conclude(stripe, &tile, is_first);
        else
            accumulate(stripe, &tile, is_first);
        tile.weights += count * vectors;
        tile.start_stride = vectors;
    }
}

static void list_rows(const struct ir_loop *loop, int64_t first, int64_t count, int64_t *offsets)
{
    struct ir_loop_axis inner =
        loop->rank > 0 ? loop->axes[loop->rank - 1] : (struct ir_loop_axis){1};
    struct ir_loop_position at = ir_loop_at(loop, first);
    int64_t *index = &at.indices[IR_MAX(loop->rank - 1, 0)];

    while (count > 0) {
        int64_t run = IR_MIN(count, inner.count - *index);

        for (int64_t i = 0; i < run; i++)
            *offsets++ = at.offsets[0] + i * inner.strides[0];
        *index += run - 1;
        at.offsets[0] += (run - 1) * inner.strides[0];
        ir_loop_advance(loop, &at);
        count -= run;
    }
}

static void product(const struct ir_work *work)
{
    const struct ir_product *product = work->parameters;
    const struct ir_panels *panels = &product->panels;
    int64_t size = output_size(&product->epilogue), rows[IR_MAX_BLOCK_ROWS];
    int64_t blocks = IR_CEIL_DIV(product->row_count, product->block_rows);
    struct stripe stripe = {panels->word, .rows = rows, .depth = &product->depth,
        .epilogue = &product->epilogue,
        .block = {work->scratch, .stride = product->output_stride * size}};
    struct block *block = &stripe.block;

    for (int64_t piece = work->first; piece < work->end;) {
        int64_t index = piece / panels->count / blocks;
        int64_t first_row = piece / panels->count % blocks * product->block_rows;
        struct ir_loop_position matrix = ir_loop_at(&product->matrices, index);

        block->rows = IR_MIN(product->block_rows, product->row_count - first_row);
        list_rows(&product->rows, first_row, block->rows, rows);
        stripe.left = (const char *)work->inputs[0] + matrix.offsets[1];
        for (int64_t panel = piece % panels->count; panel < panels->count && piece < work->end;
             panel++, piece++) {
            int64_t column = panel * panels->vectors * LANES;
            int64_t offset = matrix.offsets[0] + first_row * block->stride + column * size;

            stripe.panel = (const words *)((const char *)work->inputs[1] + matrix.offsets[2]
                + panel * panels->bytes);
            block->vectors = panel_vectors(panels, panel);
            block->columns = IR_MIN(block->vectors * LANES, panels->columns - column);
            block->channel = column + (product->groups > 1 ? index * panels->columns : 0);
            block->output = (char *)work->output + offset;
            if (work->inputs[2] != NULL)
                block->residual = (const char *)work->inputs[2] + offset;
            multiply_stripe(&stripe);
        }
    }
}
