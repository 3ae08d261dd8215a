/* Strided copies: changes of layout, Concat, Pad and fills. */

/* Most runs are one pixel's channels, too short to be worth a call. */
INLINE void copy_run(char *to, const char *from, int64_t bytes)
{
    if (bytes % 4 != 0 || bytes > 1024)
        memcpy(to, from, (size_t)bytes);
    else
        EACH_VECTOR(
            at, lanes, 0, bytes / 4, store_words(to + 4 * at, load_words(from + 4 * at), lanes));
}

INLINE void fill_run(char *to, const char *element, int64_t count, size_t size)
{
    int32_t word;

    if (size == 1) {
        memset(to, *element, (size_t)count);
    } else {
        memcpy(&word, element, sizeof word);
        EACH_VECTOR(at, lanes, 0, count, store_words(to + 4 * at, splat_word(word), lanes));
    }
}

/* A stretch of columns at a time, so that the lines that a transposition reads stay in cache. */
INLINE void copy_elements(
    char *to, const char *from, struct ir_loop_axis rows, struct ir_loop_axis columns, size_t size)
{
    enum { STRETCH = 256 };

    for (int64_t first = 0; first < columns.count; first += STRETCH) {
        int64_t count = IR_MIN(STRETCH, columns.count - first);

        for (int64_t row = 0; row < rows.count; row++) {
            char *out = to + row * rows.strides[0] + first * columns.strides[0];
            const char *in = from + row * rows.strides[1] + first * columns.strides[1];

#pragma GCC unroll 4
            for (int64_t i = 0; i < count; i++)
                memcpy(out + i * columns.strides[0], in + i * columns.strides[1], size);
        }
    }
}

static void copy_plane(const struct ir_copy *copy, char *to, const char *from, int64_t row_count)
{
    struct ir_loop_axis rows = copy->rows, columns = copy->columns;
    int size = copy->size;
    bool dense = columns.strides[0] == size;

    rows.count = row_count;
    if (dense && columns.strides[1] == size)
        for (int64_t row = 0; row < row_count; row++)
            copy_run(
                to + row * rows.strides[0], from + row * rows.strides[1], columns.count * size);
    else if (dense && columns.strides[1] == 0 && (size == 1 || size == 4))
        for (int64_t row = 0; row < row_count; row++)
            fill_run(to + row * rows.strides[0], from + row * rows.strides[1], columns.count, size);
    else if (size == 1)
        copy_elements(to, from, rows, columns, 1);
    else if (size == 2)
        copy_elements(to, from, rows, columns, 2);
    else if (size == 4)
        copy_elements(to, from, rows, columns, 4);
    else
        copy_elements(to, from, rows, columns, 8);
}

static void copy(const struct ir_work *work)
{
    const struct ir_copy *copy = work->parameters;
    int64_t blocks = IR_CEIL_DIV(copy->rows.count, IR_COPY_ROWS);
    int64_t row = work->first % blocks * IR_COPY_ROWS;
    struct ir_loop_position at = ir_loop_at(&copy->outer, work->first / blocks);

    for (int64_t piece = work->first; piece < work->end; piece++) {
        copy_plane(copy, (char *)work->output + at.offsets[0] + row * copy->rows.strides[0],
            (const char *)work->inputs[0] + at.offsets[1] + row * copy->rows.strides[1],
            IR_MIN(IR_COPY_ROWS, copy->rows.count - row));
        row += IR_COPY_ROWS;
        if (row >= copy->rows.count) {
            row = 0;
            ir_loop_advance(&copy->outer, &at);
        }
    }
}
