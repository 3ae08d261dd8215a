/* The matrix product: register tiles, over a stretch of a panel that stays in the first cache. */

enum { MAX_TILE_ROWS = 8 };

/* Rows of the left side against a chunk of a panel, taken a tile at a time. */
struct tiles {
    const char *left;
    const int64_t *rows; /* offsets from `left` */
    int64_t count;
    const int32_t *offsets, *offsets_end; /* of a row's words */
    const struct ir_live_word *live; /* NULL, or the next tile's list */
    const words *weights, *start;
    int64_t start_stride; /* in vectors; 0 for a panel's starting sums */
    char *output;
    int64_t output_stride;
    const char *residual; /* NULL, or floats that lie as the output does */
    float low, high;
    const float *factors; /* with these, integer sums are written as codes */
    struct ir_grid grid;
    /* The weights that come next are fetched a little at each step, behind the arithmetic. */
    const char *ahead;
    int64_t ahead_step;
};

struct tile_form {
    enum ir_word word;
    int vectors;
    bool skips; /* it goes by the lists of live words */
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
    struct tiles *tile, struct sum sums[][TILE_VECTORS], int rows, int vectors)
{
    const struct ir_grid grid = tile->grid;
    const int count = rows * vectors, run = vectors == 3 ? 1 : vectors;
    const int64_t stride = tile->output_stride;
    char *output = tile->output;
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
        {
            memcpy(output + (first + i) % vectors * LANES, (char *)&bytes + i * LANES,
                (size_t)run * LANES);
            output += (first + i + run) % vectors == 0 ? stride : 0;
            OPAQUE(output);
        }
    }
    tile->output = output;
}

INLINE void add_tile_residual(
    struct tiles *tile, struct sum sums[][TILE_VECTORS], int rows, int vectors)
{
    const char *residual = tile->residual;

    UNROLLED for (int row = 0; row < rows; row++, residual += tile->output_stride)
    {
        OPAQUE(residual);
        UNROLLED for (int v = 0; v < vectors; v++) sums[row][v].real +=
            load_reals(residual + v * VECTOR_BYTES);
    }
    tile->residual = residual;
}

INLINE void store_tile_words(
    struct tiles *tile, struct sum sums[][TILE_VECTORS], struct tile_form form, int rows)
{
    const int64_t stride = tile->output_stride;
    char *output = tile->output;

    UNROLLED for (int row = 0; row < rows; row++, output += stride)
    {
        OPAQUE(output);
        UNROLLED for (int v = 0; v < form.vectors; v++)
            store_words(output + v * VECTOR_BYTES, bits_of(form.word, sums[row][v]), LANES);
    }
    tile->output = output;
}

#ifdef DESCENDS_SPECIALLY
/* An instruction set's own `descend`, which may decline a tile. */
INLINE bool descend_specially(
    struct sum sums[][TILE_VECTORS], struct tiles *tile, struct tile_form form, int rows);
#endif

/* Down the depth, from the tile's starting sums. */
INLINE void descend(
    struct sum sums[][TILE_VECTORS], struct tiles *tile, struct tile_form form, int rows)
{
    const char *lefts[MAX_TILE_ROWS];
    const char *ahead = tile->ahead;
    const words *weights = tile->weights, *start = tile->start;
    const int32_t *offset = tile->offsets;
    const struct ir_live_word *live = tile->live;

#ifdef DESCENDS_SPECIALLY
    if (descend_specially(sums, tile, form, rows))
        return;
#endif
    UNROLLED for (int row = 0; row < rows; row++, start += tile->start_stride)
    {
        lefts[row] = tile->left + tile->rows[row];
        UNROLLED for (int v = 0; v < form.vectors; v++) sums[row][v] = sum_from(start + v);
        OPAQUE(start);
        OPAQUE(lefts[row]);
    }
    tile->start = start;
    if (form.skips)
        tile->live += 1 + live++->left;
    do {
        int64_t at = form.skips ? live->left : *offset;

        if (form.skips)
            weights = (const words *)((const char *)tile->weights + live->weights);
        __builtin_prefetch(ahead, 0, 2);
        ahead += tile->ahead_step;
        OPAQUE(ahead);
        UNROLLED for (int row = 0; row < rows; row++)
        {
            words left = broadcast(form.word, lefts[row] + at);

            UNROLLED for (int v = 0; v < form.vectors; v++) sums[row][v] =
                multiply_add(form.word, sums[row][v], left, weights[v]);
        }
        weights += form.vectors;
    } while (form.skips ? ++live < tile->live : ++offset < tile->offsets_end);
    tile->ahead = ahead;
}

/* The next `rows` rows. */
INLINE void multiply_tile(struct tiles *tile, struct tile_form form, int rows)
{
    const enum ir_word word = form.word;
    const int vectors = form.vectors;
    struct sum sums[MAX_TILE_ROWS][TILE_VECTORS];

    IN_MEMORY(*tile);
    descend(sums, tile, form, rows);
    IN_MEMORY(*tile);
    if (word != IR_WORD_REAL && tile->factors != NULL) {
        store_tile_codes(tile, sums, rows, vectors);
    } else {
        if (word == IR_WORD_REAL && tile->residual != NULL)
            add_tile_residual(tile, sums, rows, vectors);
        if (word == IR_WORD_REAL && (tile->low != -INFINITY || tile->high != INFINITY))
            UNROLLED for (int i = 0; i < rows * vectors; i++) sums[i / vectors][i % vectors].real =
                bound(sums[i / vectors][i % vectors].real, tile->low, tile->high);
        store_tile_words(tile, sums, form, rows);
    }
    tile->rows += rows;
    tile->count -= rows;
}

INLINE void multiply_tiles(struct tiles *given, struct tile_form form)
{
    const int most = TILE_ROWS(form.vectors);
    struct tiles tile = *given;

    while (tile_height(tile.count, most) == most)
        multiply_tile(&tile, form, most);
    if (most == 6 && tile_height(tile.count, most) == 5)
        multiply_tile(&tile, form, 5);
    while (most > 4 && tile.count >= 4)
        multiply_tile(&tile, form, 4);
    if (tile.count >= 2)
        multiply_tile(&tile, form, 2);
    if (tile.count > 0)
        multiply_tile(&tile, form, 1);
    given->ahead = tile.ahead;
    given->live = tile.live;
}

typedef void tile_kernel(struct tiles *tiles);

#define TILE_KERNEL(word, vectors) \
    static void tile_##word##_##vectors(struct tiles *tiles) \
    { \
        multiply_tiles(tiles, (struct tile_form){IR_WORD_##word, vectors}); \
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

static void skipping_reals(struct tiles *tiles)
{
    multiply_tiles(tiles, (struct tile_form){IR_WORD_REAL, TILE_VECTORS, true});
}

static void skipping_halves(struct tiles *tiles)
{
    multiply_tiles(tiles, (struct tile_form){IR_WORD_HALVES, TILE_VECTORS, true});
}

/* One panel against a block of rows. */
struct stripe {
    enum ir_word word;
    const char *left;
    const int64_t *rows;
    const words *panel;
    const struct ir_depth *depth;
    struct live_lists live; /* they suit only a panel of full width */
    const struct ir_epilogue *epilogue; /* NULL leaves the sums in the block */
    struct block block;
};

/* Whether a tile's own residual and bounds, or its rounding to codes, is all that there is to do.
 */
INLINE bool needs_no_finish(const struct ir_epilogue *epilogue, const struct block *block)
{
    if (block->terms != NULL || block->columns != block->vectors * LANES)
        return false;
    if (block->residual != NULL && (epilogue->integer || block->residual_stride != block->stride))
        return false;
    if (epilogue->grid.scale != 0)
        return epilogue->factors != NULL && epilogue->table == NULL;
    return epilogue->integer ? epilogue->keeps_sums : epilogue->function.kind == IR_FUNCTION_NONE;
}

/*
 * With the last chunk. Tiles write to the output if they can. Otherwise a few write sums or codes
 * over the sums that they have read, and are finished together.
 */
static void conclude(const struct stripe *stripe, struct tiles *tiles, tile_kernel *kernel)
{
    const struct block *whole = &stripe->block;
    const struct ir_epilogue *epilogue = stripe->epilogue;
    bool rounds = epilogue->grid.scale != 0 && epilogue->factors != NULL && whole->terms == NULL;

    if (rounds) {
        tiles->output_stride = whole->vectors * LANES;
        tiles->grid = epilogue->grid;
        tiles->factors = epilogue->factors + whole->channel;
    }
    if (needs_no_finish(epilogue, whole)) {
        tiles->output = whole->output;
        tiles->output_stride = whole->stride;
        tiles->residual = whole->residual;
        tiles->low = epilogue->low;
        tiles->high = epilogue->high;
        kernel(tiles);
        return;
    }

    const int64_t together = rounds || whole->vectors * LANES <= 32 ? 96 : 48;
    struct block part = *whole;

    for (int64_t left = whole->rows; left > 0; left -= part.rows) {
        tiles->count = part.rows = left < together + MAX_TILE_ROWS ? left : together;
        kernel(tiles);
        (rounds ? deliver_codes : finish)(epilogue, &part);
        skip_rows(&part, part.rows);
        tiles->rows += part.rows;
        tiles->start += part.rows * tiles->start_stride;
    }
}

static void multiply_stripe(const struct stripe *stripe)
{
    const struct ir_depth *depth = stripe->depth;
    const struct block *block = &stripe->block;
    const int32_t *end = depth->offsets + depth->words;
    const int vectors = (int)block->vectors;
    const bool skips = stripe->live.first != NULL && vectors == TILE_VECTORS;
    tile_kernel *skipping = stripe->word == IR_WORD_REAL ? skipping_reals : skipping_halves;
    tile_kernel *kernel = skips ? skipping : tile_kernels[stripe->word][vectors];
    struct tiles tiles = {stripe->left, stripe->rows, block->rows, .offsets_end = depth->offsets,
        .live = stripe->live.first, .weights = stripe->panel + vectors, .start = stripe->panel,
        .output = (char *)block->sums, .output_stride = vectors * VECTOR_BYTES, .low = -INFINITY,
        .high = INFINITY,
        .ahead_step = skips ? IR_CEIL_DIV(vectors * VECTOR_BYTES * depth->words, stripe->live.items)
                            : IR_CEIL_DIV(vectors * VECTOR_BYTES,
                                IR_CEIL_DIV((int)block->rows, TILE_ROWS(vectors)))};

    while (tiles.offsets_end < end) {
        int64_t count = IR_MIN(depth->chunk_words, end - tiles.offsets_end);

        tiles.offsets = tiles.offsets_end;
        tiles.offsets_end += count;
        tiles.ahead = (const char *)(tiles.weights + count * vectors);
        if (tiles.offsets_end == end && stripe->epilogue != NULL)
            conclude(stripe, &tiles, kernel);
        else
            kernel(&tiles);
        tiles.weights += count * vectors;
        tiles.start = block->sums;
        tiles.start_stride = vectors;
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

static int32_t term_of_row(struct ir_row_term term, const char *codes)
{
    words sums = {0};
    int32_t sum = -term.count * term.zero;

    EACH_VECTOR(at, lanes, 0, term.count, sums += load_codes(codes + at) & lanes_below(lanes));
    UNROLLED for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    return (int32_t)((uint32_t)sum * (uint32_t)term.factor);
}

/* Panels `first` to `end - 1`, into a block that begins with the first one's columns. */
static void multiply_panels(struct stripe *stripe, const struct ir_panels *panels,
    const struct block *whole, int64_t first, int64_t end)
{
    const int64_t size = ir_grid_bytes(stripe->epilogue->grid);
    const char *matrix = (const char *)stripe->panel;
    struct block *block = &stripe->block;

    for (int64_t panel = first, column = 0; panel < end;
         panel++, column += panels->vectors * LANES) {
        *block = *whole;
        block->output += column * size;
        block->residual = whole->residual != NULL ? whole->residual + column * size : NULL;
        block->vectors = panel_vectors(panels, panel);
        block->columns = IR_MIN(block->vectors * LANES, whole->columns - column);
        block->channel += column;
        stripe->panel = (const words *)(matrix + panel * panels->bytes);
        multiply_stripe(stripe);
    }
    stripe->panel = (const words *)matrix;
}

/* A panel's rows of codes are too short to go through a table or meet a residual by themselves. */
static void gather_panels(struct stripe stripe, const struct ir_panels *panels, struct block whole,
    int64_t first, int64_t end)
{
    const struct ir_epilogue *epilogue = stripe.epilogue;
    struct ir_epilogue rounding = *epilogue;
    struct block codes = whole;

    whole.terms = NULL;
    whole.vectors = IR_CEIL_DIV(whole.columns, LANES);
    whole.sums += IR_ROUND_UP(whole.rows, BUNCH) * panels->vectors;
    codes.output = (char *)whole.sums;
    codes.residual = NULL;
    codes.stride = codes.columns = whole.vectors * LANES;
    rounding.table = NULL;
    stripe.epilogue = &rounding;
    multiply_panels(&stripe, panels, &codes, first, end);
    deliver_codes(epilogue, &whole);
}

static void product(const struct ir_work *work)
{
    const struct ir_product *product = work->parameters;
    const struct ir_panels *panels = &product->panels;
    const struct ir_epilogue *epilogue = &product->epilogue;
    const int64_t blocks = IR_CEIL_DIV(product->row_count, product->block_rows);
    const int64_t width = panels->vectors * LANES;
    const bool gathers =
        epilogue->grid.scale != 0 && (epilogue->table != NULL || work->inputs[2] != NULL);
    const int64_t together = gathers ? IR_GATHERED_COLUMNS / width : panels->count;
    int64_t rows[IR_MAX_BLOCK_ROWS];
    int32_t terms[IR_MAX_BLOCK_ROWS];
    struct stripe stripe = {
        panels->word, .rows = rows, .depth = &product->depth, .epilogue = epilogue};

    for (int64_t piece = work->first; piece < work->end;) {
        int64_t index = piece / panels->count / blocks, first = piece % panels->count;
        int64_t last = IR_MIN(panels->count, first + work->end - piece);
        int64_t first_row = piece / panels->count % blocks * product->block_rows;
        int64_t count = IR_MIN(product->block_rows, product->row_count - first_row);
        struct ir_loop_position matrix = ir_loop_at(&product->matrices, index);

        list_rows(&product->rows, first_row, count, rows);
        stripe.left = (const char *)work->inputs[0] + matrix.offsets[1];
        stripe.panel = (const words *)((const char *)work->inputs[1] + matrix.offsets[2]);
        stripe.live = list_live_words(
            &(struct left_side){stripe.left, rows, count, &product->depth}, panels, work->scratch);
        for (int64_t row = 0; product->row_term.factor != 0 && row < count; row++)
            terms[row] = term_of_row(product->row_term, stripe.left + rows[row]);
        for (piece += last - first; first < last; first += together) {
            int64_t end = IR_MIN(first + together, last), column = first * width;
            struct block block = block_at(work, epilogue, first_row,
                matrix.offsets[0] + column * ir_grid_bytes(epilogue->grid));

            block.rows = count;
            block.columns = IR_MIN(end * width, panels->columns) - column;
            block.channel = column + (product->groups > 1 ? index * panels->columns : 0);
            block.terms = product->row_term.factor != 0 ? terms : NULL;
            if (gathers && end - first > 1)
                gather_panels(stripe, panels, block, first, end);
            else
                multiply_panels(&stripe, panels, &block, first, end);
        }
    }
}
