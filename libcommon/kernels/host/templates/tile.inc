/* A product's register tiles, over a stretch of a panel that stays in the first cache. */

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
    int64_t missing; /* columns of the last vector, which only a roomy set leaves out */
    const char *residual; /* NULL, or floats that lie as the output does */
    float low, high;
    const int32_t *terms; /* what each row of integer sums still gains, or NULL */
    const float *factors; /* with these, integer sums are written as codes */
    struct ir_grid grid;
    const uint8_t *table; /* for those codes on a roomy set, or NULL */
    /* The weights that come next are fetched a little at each step, behind the arithmetic. */
    const char *ahead;
    int64_t ahead_step;
};

struct tile_form {
    enum ir_word word;
    int vectors;
    bool skips; /* it goes by the lists of live words */
    enum ir_function_kind function; /* that floats go through first */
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

/* A vector of bytes holds as many whole rows as it can. */
INLINE void store_tile_codes(
    struct tiles *tile, struct sum sums[][TILE_VECTORS], int rows, int vectors)
{
    const struct ir_grid grid = tile->grid;
    const int together = BUNCH / vectors;
    const int64_t stride = tile->output_stride;
    const int64_t width = vectors * LANES - (IS_ROOMY ? tile->missing : 0);
    const uint8_t *table = tile->table;
    char *output = tile->output;
    reals factors[TILE_VECTORS], steps[BUNCH];

    UNROLLED for (int v = 0; v < vectors; v++) factors[v] = load_reals(tile->factors + v * LANES);
    UNROLLED for (int first = 0; first < rows; first += together)
    {
        const int count = IR_MIN(together, rows - first);

        EACH (i) {
            int at = IR_MIN(i, count * vectors - 1);

            steps[i] =
                to_reals(sums[first + at / vectors][at % vectors].integer) * factors[at % vectors];
        }

        words bytes = nearest_bytes(grid, steps);

        if (IS_ROOMY && table != NULL)
            bytes = look_up_bytes(table, bytes);
        if (together > 1 && count == together && stride * together == VECTOR_BYTES
            && width == stride) {
            store_words(output, bytes, LANES);
            output += VECTOR_BYTES;
            continue;
        }
        UNROLLED for (int row = 0; row < count; row++, output += stride)
        {
            OPAQUE(output);
            if (IS_ROOMY && (width < vectors * LANES || vectors == 3))
                store_byte_range(output, bytes, row * vectors * LANES, width);
            else
                memcpy(output, (char *)&bytes + row * vectors * LANES, (size_t)vectors * LANES);
        }
    }
    tile->output = output;
}

INLINE void add_tile_terms(
    struct tiles *tile, struct sum sums[][TILE_VECTORS], int rows, int vectors)
{
    UNROLLED for (int i = 0; i < rows * vectors; i++) sums[i / vectors][i % vectors].integer =
        (words)((bits)sums[i / vectors][i % vectors].integer + (uint32_t)tile->terms[i / vectors]);
    tile->terms += rows;
}

/* A bunch at a time, from its sums to the output, so that registers come free as it goes. */
INLINE void store_tile_words(struct tiles *tile, struct sum sums[][TILE_VECTORS],
    struct tile_form form, int rows, bool is_plain)
{
    const int vectors = form.vectors, count = rows * vectors;
    const int64_t stride = tile->output_stride,
                  last_lanes = is_plain ? LANES : LANES - tile->missing;
    const float low = tile->low, high = tile->high;
    const char *residual = tile->residual;
    char *output = tile->output;

    UNROLLED for (int first = 0; first < count; first += BUNCH)
    {
        reals x[BUNCH];

        EACH (i) {
            int at = IR_MIN(first + i, count - 1);

            x[i] = (reals)bits_of(form.word, sums[at / vectors][at % vectors]);
        }
        evaluate((struct ir_function){form.function, 1}, x);
        UNROLLED for (int at = first; at < IR_MIN(first + BUNCH, count); at++)
        {
            const int v = at % vectors;
            reals y = x[at - first];

            if (form.word == IR_WORD_REAL && !is_plain) {
                if (residual != NULL)
                    y += load_reals(residual + (output - tile->output) + v * VECTOR_BYTES);
                y = bound(y, low, high);
            }
            store_reals(
                output + v * VECTOR_BYTES, y, IS_ROOMY && v == vectors - 1 ? last_lanes : LANES);
            output += v == vectors - 1 ? stride : 0;
            OPAQUE(output);
        }
    }
    if (residual != NULL)
        tile->residual += rows * stride;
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
        /*
         * A low tile takes weights as fast as they come, and the hardware fetches those better. A
         * narrow one has no load to spare.
         */
        if (rows >= 4 && form.vectors > 1)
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
    if (word == IR_WORD_BYTES && tile->terms != NULL)
        add_tile_terms(tile, sums, rows, vectors);
    if (word != IR_WORD_REAL && tile->factors != NULL)
        store_tile_codes(tile, sums, rows, vectors);
    else if (tile->missing == 0 && tile->residual == NULL && tile->low == -INFINITY
        && tile->high == INFINITY)
        store_tile_words(tile, sums, form, rows, true);
    else
        store_tile_words(tile, sums, form, rows, false);
    tile->rows += rows;
    tile->count -= rows;
}

INLINE void multiply_tiles(struct tiles *given, struct tile_form form)
{
    /* Swish needs a dozen registers of its own. */
    const int most =
        form.function == IR_FUNCTION_SWISH && form.vectors > 2 ? 4 : TILE_ROWS(form.vectors);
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

/* Only the commonest functions, as each is a further copy of every tile. */
enum gate { NO_GATE, SWISH_GATE, HARD_SWISH_GATE, GATE_COUNT };

INLINE enum gate gate_for(struct ir_function function)
{
    if (IS_ROOMY && function.kind == IR_FUNCTION_SWISH && function.alpha == 1)
        return SWISH_GATE;
    return IS_ROOMY && function.kind == IR_FUNCTION_HARD_SWISH ? HARD_SWISH_GATE : NO_GATE;
}

#define GATED_KERNEL(kind, vectors) \
    static void tile_##kind##_##vectors(struct tiles *tiles) \
    { \
        multiply_tiles( \
            tiles, (struct tile_form){IR_WORD_REAL, vectors, .function = IR_FUNCTION_##kind}); \
    }
#define GATED_ENTRY(kind, vectors) [kind##_GATE][vectors] = tile_##kind##_##vectors,
#if IS_ROOMY
#define EACH_GATED_TILE(macro) EACH_WIDTH(macro, SWISH) EACH_WIDTH(macro, HARD_SWISH)
#else
#define EACH_GATED_TILE(macro)
#endif

EACH_GATED_TILE(GATED_KERNEL)

static tile_kernel *const gated_kernels[GATE_COUNT][TILE_VECTORS + 1] = {
    [NO_GATE] = {NULL}, EACH_GATED_TILE(GATED_ENTRY)};

static void skipping_reals(struct tiles *tiles)
{
    multiply_tiles(tiles, (struct tile_form){IR_WORD_REAL, TILE_VECTORS, true});
}

static void skipping_halves(struct tiles *tiles)
{
    multiply_tiles(tiles, (struct tile_form){IR_WORD_HALVES, TILE_VECTORS, true});
}
