/* The matrix product: blocks of rows against panels, a chunk of the depth at a time. */

/* One panel against a block of rows. */
struct stripe {
    enum ir_word word;
    const char *left;
    const int64_t *rows;
    const words *panel;
    const struct ir_depth *depth;
    struct live_lists live; /* they suit only a panel of full width */
    const struct ir_epilogue *epilogue; /* NULL leaves the sums in the block */
    const int32_t *terms; /* what each row of sums of bytes still gains, or NULL */
    struct block block;
};

/* Whether what a tile does by itself is all that there is to do. */
INLINE bool needs_no_finish(const struct ir_epilogue *epilogue, const struct block *block)
{
    if (!IS_ROOMY && block->columns != block->vectors * LANES)
        return false;
    if (block->residual != NULL && (epilogue->integer || block->residual_stride != block->stride))
        return false;
    if (epilogue->grid.scale != 0)
        return epilogue->factors != NULL && (IS_ROOMY || epilogue->table == NULL);
    return epilogue->integer
        ? epilogue->keeps_sums
        : epilogue->function.kind == IR_FUNCTION_NONE || gate_for(epilogue->function) != NO_GATE;
}

/*
 * With the last chunk. Tiles write to the output if they can. Otherwise a few write sums or codes
 * over the sums that they have read, and are finished together.
 */
static void conclude(const struct stripe *stripe, struct tiles *tiles, tile_kernel *kernel)
{
    const struct block *whole = &stripe->block;
    const struct ir_epilogue *epilogue = stripe->epilogue;
    tile_kernel *gated =
        epilogue->integer ? NULL : gated_kernels[gate_for(epilogue->function)][whole->vectors];
    bool rounds = epilogue->grid.scale != 0 && epilogue->factors != NULL;

    tiles->terms = stripe->terms;
    if (rounds) {
        tiles->output_stride = whole->vectors * LANES;
        tiles->grid = epilogue->grid;
        tiles->factors = epilogue->factors + whole->channel;
    }
    if (needs_no_finish(epilogue, whole) && (gated == NULL || stripe->live.first == NULL)) {
        tiles->output = whole->output;
        tiles->output_stride = whole->stride;
        tiles->missing = whole->vectors * LANES - whole->columns;
        tiles->table = epilogue->table;
        tiles->residual = whole->residual;
        tiles->low = epilogue->low;
        tiles->high = epilogue->high;
        (gated != NULL ? gated : kernel)(tiles);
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
        if (tiles->terms != NULL)
            tiles->terms += part.rows;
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

#pragma omp simd
        for (int64_t i = 0; i < run; i++)
            offsets[i] = at.offsets[0] + i * inner.strides[0];
        offsets += run;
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
    const bool gathers = epilogue->grid.scale != 0
        && (work->inputs[2] != NULL
            || (epilogue->table != NULL && !(IS_ROOMY && epilogue->factors != NULL)));
    const int64_t together = gathers ? IR_GATHERED_COLUMNS / width : panels->count;
    int64_t rows[IR_MAX_BLOCK_ROWS];
    int32_t terms[IR_MAX_BLOCK_ROWS];
    struct stripe stripe = {panels->word, .rows = rows, .depth = &product->depth,
        .epilogue = epilogue, .terms = product->row_term.factor != 0 ? terms : NULL};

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
            if (gathers && end - first > 1)
                gather_panels(stripe, panels, block, first, end);
            else
                multiply_panels(&stripe, panels, &block, first, end);
        }
    }
}
