/* Depthwise convolution: one vector of channels at a time, along a row of the output. */

struct sweep {
    const struct ir_depthwise *layer;
    const char *rows[IR_MAX_DEPTHWISE_ROWS]; /* of the input, or of padding */
    int64_t channel;
    const words *panel;
    words *sums;
    char *output; /* NULL: the sums go to `sums`, to be finished later */
};

/* The window's sizes, which are constants in the fast versions. */
struct shape {
    enum ir_word word;
    int height, width, stride;
};

/* Rows `first` and on of the window, stacked in words. */
INLINE words load_stack(const char *const *rows, int64_t offset, int first, struct shape shape)
{
    bits stack = {0};

    if (shape.word == IR_WORD_REAL)
        return load_words(rows[first] + offset);
    UNROLLED for (int i = 0; i < (int)shape.word; i++) if (first + i < shape.height) stack |=
        (bits)load_codes(rows[first + i] + offset) << (32 / shape.word * i);
    return (words)stack;
}

INLINE words padding_stack(const struct ir_depthwise *layer, enum ir_word word)
{
    uint32_t ones = word == IR_WORD_BYTES ? 0x01010101 : word == IR_WORD_HALVES ? 0x00010001 : 0;

    return splat_word((int32_t)(ones * (uint32_t)layer->input_zero));
}

/* Each column is loaded once, and added to the sums of all the outputs whose windows hold it. */
INLINE void sweep_phase(const struct sweep *sweep, int64_t phase, struct shape shape)
{
    enum { MAX_SIZE = 7 };
    const struct ir_depthwise *layer = sweep->layer;
    const int open = IR_CEIL_DIV(shape.width, shape.stride);
    const int stacks = IR_CEIL_DIV(shape.height, (int)shape.word);
    const int64_t size = shape.word == IR_WORD_REAL ? 4 : 1, pixel = layer->channels * size;
    const int64_t input = layer->x.input, output = layer->x.output;
    const int64_t step = shape.stride == 1 ? layer->x.dilation : 1;
    const struct ir_grid grid = layer->epilogue.grid;
    const float low = layer->epilogue.low, high = layer->epilogue.high;
    const words padding = padding_stack(layer, shape.word);
    struct sum start = sum_from(sweep->panel), sums[MAX_SIZE];
    words weights[MAX_SIZE * MAX_SIZE], *unfinished = sweep->sums;
    const char *rows[MAX_SIZE];
    char *to = sweep->output;
    reals factors = {0};

    if (shape.word != IR_WORD_REAL && to != NULL)
        factors = load_reals(layer->epilogue.factors + sweep->channel);
    UNROLLED for (int y = 0; y < shape.height; y++) rows[y] =
        sweep->rows[y] + sweep->channel * size;
    UNROLLED for (int tap = 0; tap < stacks * shape.width; tap++) weights[tap] =
        sweep->panel[1 + tap];
    UNROLLED for (int age = 0; age < open; age++) sums[age] = start;
    for (int64_t x = phase + step * (1 - open), column = phase - layer->x.pad_begin; x < output;
         x += step) {
        UNROLLED for (int lag = 0; lag < shape.stride; lag++, column += step)
        {
            bool inside = (uint64_t)column < (uint64_t)input;

            UNROLLED for (int s = 0; s < stacks; s++)
            {
                words stack = __builtin_expect(inside, true)
                    ? load_stack(rows, column * pixel, s * shape.word, shape)
                    : padding;

                UNROLLED for (int tap = lag; tap < shape.width; tap += shape.stride)
                    sums[tap / shape.stride] = multiply_add(shape.word, sums[tap / shape.stride],
                        stack, weights[s * shape.width + tap]);
            }
        }
        if (x >= 0 && to == NULL)
            unfinished[x] = bits_of(shape.word, sums[open - 1]);
        else if (x >= 0 && shape.word == IR_WORD_REAL)
            store_reals(to + x * pixel, bound(sums[open - 1].real, low, high), LANES);
        else if (x >= 0)
            store_codes(to + x * pixel, requantize(grid, sums[open - 1].integer, factors), LANES);
        UNROLLED for (int age = open - 1; age > 0; age--) sums[age] = sums[age - 1];
        sums[0] = start;
    }
}

/* A dilated row is several plain ones, interleaved. */
INLINE void sweep_square(const struct sweep *sweep, struct shape shape)
{
    const struct ir_slide *x = &sweep->layer->x;

    for (int64_t phase = 0; phase < x->dilation && phase < x->output; phase++)
        sweep_phase(sweep, phase, shape);
}

INLINE void sweep_any(const struct sweep *sweep, enum ir_word word)
{
    const struct ir_depthwise *layer = sweep->layer;
    const struct ir_slide *slide = &layer->x;
    struct shape shape = {word, (int)layer->y.kernel};

    for (int64_t x = 0; x < slide->output; x++) {
        const words *weights = sweep->panel;
        struct sum sum = sum_from(weights++);

        for (int y = 0; y < shape.height; y += word) {
            for (int64_t tap = 0; tap < slide->kernel; tap++) {
                int64_t column = x * slide->stride + tap * slide->dilation - slide->pad_begin;
                int64_t offset =
                    (column * layer->channels + sweep->channel) * (word == IR_WORD_REAL ? 4 : 1);
                words stack = column >= 0 && column < slide->input
                    ? load_stack(sweep->rows, offset, y, shape)
                    : padding_stack(layer, word);

                sum = multiply_add(word, sum, stack, *weights++);
            }
        }
        sweep->sums[x] = bits_of(word, sum);
    }
}

/* True if it wrote the output, and not the sums. */
INLINE bool sweep_row(const struct sweep *sweep, enum ir_word word)
{
    const struct ir_slide *x = &sweep->layer->x;
    int64_t size =
        x->kernel == sweep->layer->y.kernel && (x->dilation == 1 || x->stride == 1) ? x->kernel : 0;

    if (size == 3 && x->stride == 1)
        sweep_square(sweep, (struct shape){word, 3, 3, 1});
    else if (size == 3 && x->stride == 2)
        sweep_square(sweep, (struct shape){word, 3, 3, 2});
    else if (size == 5 && x->stride == 1)
        sweep_square(sweep, (struct shape){word, 5, 5, 1});
    else if (size == 5 && x->stride == 2)
        sweep_square(sweep, (struct shape){word, 5, 5, 2});
    else if (size == 7 && x->stride == 1)
        sweep_square(sweep, (struct shape){word, 7, 7, 1});
    else
        return sweep_any(sweep, word), false;
    return sweep->output != NULL;
}

static bool sweep_channels(const struct sweep *sweep)
{
    if (sweep->layer->word == IR_WORD_REAL)
        return sweep_row(sweep, IR_WORD_REAL);
    if (MULTIPLIES_BYTES && sweep->layer->word == IR_WORD_BYTES)
        return sweep_row(sweep, IR_WORD_BYTES);
    return sweep_row(sweep, IR_WORD_HALVES);
}

static void depthwise(const struct ir_work *work)
{
    const struct ir_depthwise *layer = work->parameters;
    const struct ir_slide *y = &layer->y;
    int64_t line = layer->x.input * layer->channels * (layer->word == IR_WORD_REAL ? 4 : 1);
    int64_t size = output_size(&layer->epilogue), pixel = layer->channels * size;
    int64_t panel_words = 1 + IR_CEIL_DIV(y->kernel, layer->word) * layer->x.kernel;
    struct sweep sweep = {layer, .sums = work->scratch};
    char *padding = (char *)(sweep.sums + layer->x.output);

    memset(padding, layer->input_zero, (size_t)line);
    for (int64_t piece = work->first; piece < work->end; piece++) {
        const char *image = (const char *)work->inputs[0] + piece / y->output * y->input * line;
        int64_t row = piece % y->output * y->stride - y->pad_begin;

        for (int64_t tap = 0; tap < y->kernel; tap++, row += y->dilation)
            sweep.rows[tap] = row >= 0 && row < y->input ? image + row * line : padding;
        sweep.panel = work->inputs[1];
        for (sweep.channel = 0; sweep.channel < layer->channels; sweep.channel += LANES) {
            int64_t lanes = IR_MIN(LANES, layer->channels - sweep.channel);
            char *to =
                (char *)work->output + piece * layer->x.output * pixel + sweep.channel * size;

            sweep.output = lanes == LANES && is_bare(&layer->epilogue) ? to : NULL;
            if (!sweep_channels(&sweep))
                finish(&layer->epilogue,
                    &(struct block){
                        sweep.sums, 1, layer->x.output, lanes, sweep.channel, to, NULL, pixel});
            sweep.panel += panel_words;
        }
    }
}
