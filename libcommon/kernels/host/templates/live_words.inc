/*
 * Which words a product's tiles need. After a Relu, a channel is often 0 in all of a tile's rows,
 * and then adds nothing to any column. The lists are made once for all panels.
 */

/* A tile of one or two rows waits for its own sums, so the last rows are shared out evenly. */
INLINE int tile_height(int64_t rows, int most)
{
    if (rows >= most && !(most == 6 && (rows == 13 || (rows > 6 && rows < 10))))
        return most;
    if (most == 6 && rows % 2 == 1 && rows >= 5)
        return 5;
    return rows >= 4 ? 4 : rows >= 2 ? 2 : 1;
}

/* A block of rows. */
struct left_side {
    const char *first;
    const int64_t *rows;
    int64_t count;
    const struct ir_depth *depth;
};

/* From word `k` on, a lane is 0 where the word is in all those rows. One that lies apart is not. */
INLINE words used_words(const struct left_side *left, const int64_t *rows, int height, int64_t k)
{
    const int32_t *offsets = left->depth->offsets + k;
    const char *at = left->first + *offsets;
    words used = load_words(offsets) - *offsets - 4 * lane_numbers();

    UNROLLED for (int row = 0; row < height; row++) used |= load_words(at + rows[row]);
    return used;
}

/* A tile in the middle speaks for all. The more columns, the fewer zeros pay for the lists. */
static bool has_enough_zeros(const struct left_side *left, int64_t column_vectors)
{
    const int height = (int)IR_MIN(left->count, TILE_ROWS(TILE_VECTORS));
    const int64_t *rows = left->rows + (left->count - height) / 2;
    words zeros = {0};
    int32_t count = 0;

    for (int64_t k = 0; k + LANES <= left->depth->words; k += LANES)
        zeros -= used_words(left, rows, height, k) == 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) count += zeros[lane];
    return count > (0.06 + 1 / (double)column_vectors) * (double)left->depth->words;
}

/* One tile's list for one chunk. Words of 0 fill it up, so that its loop goes in whole trips. */
INLINE struct ir_live_word *list_tile(struct ir_live_word *list, const struct left_side *left,
    const int64_t *rows, int height, int64_t first, int64_t end)
{
    const struct ir_live_word *all = left->depth->items;
    char *next = (char *)(list + 1);
    int64_t further = height > 1 ? height * (rows[1] - rows[0]) : 0;

    for (int64_t k = first; k < end; k += LANES) {
        words live = (used_words(left, rows, height, k) != 0) & lanes_below(IR_MIN(end - k, LANES));
        uint32_t steps[LANES];
        const uint32_t *step = steps;

        /* Nothing else would hide the wait for the next tile's rows. */
        UNROLLED for (int row = 0; row < height; row++)
            __builtin_prefetch(left->first + all[k].left + rows[row] + further, 0, 2);
        store_words(steps, live & (int32_t)sizeof *all, LANES);
        OPAQUE(step);
        UNROLLED for (int lane = 0; lane < LANES; lane++)
        {
            memcpy(next, &all[k + lane], sizeof *all);
            next += step[lane];
        }
    }

    int64_t count = (struct ir_live_word *)next - list - 1, unused = 0;

    while (unused < count && list[1 + unused].weights == all[first + unused].weights)
        unused++;
    while (first + unused < end && (count == 0 || count % IR_WORDS_A_TRIP != 0))
        list[++count] = all[first + unused];
    *list = (struct ir_live_word){(int32_t)count};
    return list + 1 + count;
}

struct live_lists {
    const struct ir_live_word *first; /* for each chunk, a list for each tile; or NULL */
    int64_t items;
};

/* None, where they are not worth it. */
static struct live_lists list_live_words(
    const struct left_side *given, const struct ir_panels *panels, void *scratch)
{
    const struct left_side left = *given;
    const struct ir_depth *depth = left.depth;
    const int most = TILE_ROWS(TILE_VECTORS);

    if (depth->items == NULL || !has_enough_zeros(&left, panels->count * panels->vectors))
        return (struct live_lists){0};

    struct ir_live_word *lists = (void *)((char *)scratch + depth->lists_at), *next = lists;

    for (int64_t first = 0; first < depth->words; first += depth->chunk_words) {
        int64_t end = IR_MIN(first + depth->chunk_words, depth->words);

        for (int64_t row = 0, height = 0; row < left.count; row += height) {
            height = tile_height(left.count - row, most);
            next = height == most
                ? list_tile(next, &left, left.rows + row, most, first, end)
                : list_tile(next, &left, left.rows + row, (int)height, first, end);
        }
    }
    return (struct live_lists){lists, next - lists};
}
