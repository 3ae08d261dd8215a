/*
 * RNN, GRU and LSTM. Each number is a word: the bits of a float, or an integer with 16 fraction
 * bits, in which case every step here is irk_recurrent_fixed's.
 */

/* irk_times_real. A product that moves six bits to the left is past the largest term already. */
static words times_real(words values, reals factors, int32_t exponent)
{
    words given = (words)factors, sign = given >> 31, shifts = 149 - (given >> 23 & 255) - exponent;
    words mantissas = ((given & 0x7fffff) | 0x800000)
        << bound_words(-shifts, splat_word(0), splat_word(7));
    wide_words product = __builtin_convertvector(values, wide_words)
        * __builtin_convertvector((mantissas ^ sign) - sign, wide_words);

    product >>=
        __builtin_convertvector(bound_words(shifts, splat_word(0), splat_word(62)), wide_words);
    product = (product + 1) >> 1;
    return bound_words(
               saturated(&product), splat_word(-IRK_LARGEST_TERM), splat_word(IRK_LARGEST_TERM))
        & ((given & 0x7f800000) != 0);
}

INLINE words plus(bool fixed, words a, words b)
{
    return fixed ? (words)((bits)a + (bits)b) : (words)((reals)a + (reals)b);
}

INLINE words complement(bool fixed, words share)
{
    return fixed ? IRK_ONE - share : (words)(1 - (reals)share);
}

/* irk_times_fixed. */
static words times_fixed(words a, words b)
{
    wide_words product =
        __builtin_convertvector(a, wide_words) * __builtin_convertvector(b, wide_words)
        + IRK_ONE / 2;
    words top = __builtin_convertvector(product >> 32, words);

    return choose_words(top >= 1 << 14, splat_word(2 * IRK_LARGEST_TERM - 1),
        choose_words(top <= -(1 << 14), splat_word(1 - 2 * IRK_LARGEST_TERM),
            __builtin_convertvector(product >> 16, words)));
}

INLINE words times(bool fixed, words a, words b)
{
    return fixed ? times_fixed(a, b) : (words)((reals)a * (reals)b);
}

/* tanh(x / 2^halvings). One gather takes both neighbouring points. */
INLINE words tanh_by_points(const uint16_t *points, words x, int halvings)
{
    const int shift = 11 + halvings;
    words sign = x >> 31, size = (words)((bits)(x ^ sign) - (bits)sign);
    words at = (words)((bits)size >> shift), is_inside = at < IRK_TANH_POINTS - 1;
    bits pair = (bits)gather_unaligned(points, 2 * (at & is_inside));
    words low = (words)(pair & 0xffff), rise = (words)(pair >> 16) - low;
    words y = 2 * low + ((rise * (size & ((1 << shift) - 1)) + (1 << (shift - 2))) >> (shift - 1));

    return (choose_words(is_inside, y, splat_word(IRK_ONE)) ^ sign) - sign;
}

/* One direction of one batch. The vectors lie in the scratch, and have `vectors` each. */
struct cell {
    const struct ir_recurrence *layer;
    const struct ir_gate_terms *terms;
    bool fixed;
    int64_t vectors;
    const char *forward_panels, *recurrent_panels;
    words *shares,
        *inputs; /* for each of some times: the forward sums by gate, and their operand */
    words *fed_back; /* by gate */
    words *hidden, *memory, *spare, *codes;
    void *product_scratch;
};

static void apply_by_elements(struct irk_activation activation, words *x, int64_t vectors)
{
    for (float *real = (float *)x; real < (float *)(x + vectors); real++)
        *real = activation.function(*real, activation.alpha, activation.beta);
}

/* irk_open_gate. */
static void activate_fixed(const struct cell *cell, words *x, int64_t count, int which)
{
    const struct irk_gate gate = cell->terms->activations[which];
    const uint16_t *points = cell->layer->tanh_points;
    const words clip = splat_word(which == IR_SQUASH ? INT32_MAX : cell->layer->fixed_clip);

    for (int64_t v = 0; v < count; v++) {
        words bounded = bound_words(x[v], -clip, clip);

        if (gate.gating == IRK_GATE_ON_REALS) {
            x[v] = (words)(to_reals(bounded) / (float)IRK_ONE);
            apply_by_elements(gate.on_reals, x + v, 1);
            x[v] = times_real(splat_word(1), (reals)x[v], 16);
        } else {
            x[v] = gate.gating == IRK_GATE_RELU ? bounded & (bounded > 0)
                : gate.gating == IRK_GATE_TANH
                ? tanh_by_points(points, bounded, 0)
                : (IRK_ONE + tanh_by_points(points, bounded, 1)) >> 1;
        }
    }
}

static void activate(const struct cell *cell, words *x, int64_t gates, int which)
{
    const int64_t count = gates * cell->vectors;
    const float clip = which == IR_SQUASH ? INFINITY : cell->layer->clip;

    if (cell->fixed) {
        activate_fixed(cell, x, count, which);
        return;
    }
    for (int64_t v = 0; clip != INFINITY && v < count; v++)
        x[v] = (words)bound((reals)x[v], -clip, clip);
    if (cell->terms->functions[which].kind != IR_FUNCTION_NONE)
        apply(cell->terms->functions[which], (float *)x, (float *)x, count * LANES);
    else
        apply_by_elements(cell->terms->activations[which].on_reals, x, count);
}

/* irk_take_vector: it writes 16-bit codes, and gives their exponent. `codes` may be `values`. */
static int32_t take_vector(words *codes, const words *values, int64_t count, int32_t exponent)
{
    words magnitudes = {0};
    int32_t all = 0, shift = 0, largest = irk_clamp(INT32_MAX / 128 / (int32_t)count, 1, INT16_MAX);

    EACH_VECTOR(at, lanes, 0, count,
        magnitudes |= (values[at / LANES] ^ values[at / LANES] >> 31) & lanes_below(lanes));
    for (int lane = 0; lane < LANES; lane++)
        all |= magnitudes[lane];
    while (all >> shift > largest)
        shift++;
    for (int64_t v = 0; v * LANES < count; v++) {
        words rounded =
            shift > 0 ? (values[v] >> shift) + (values[v] >> (shift - 1) & 1) : values[v];

        store_elements((int16_t *)codes + v * LANES,
            bound_words(rounded, splat_word(-largest), splat_word(largest)), LANES, 2);
    }
    return exponent + shift;
}

/* irk_take_input. */
static int32_t take_input(const struct ir_recurrence *layer, words *codes, const float *input)
{
    int32_t exponent = 0;

    for (int64_t i = 0; !layer->reads_steps && i < layer->features; i++)
        exponent = IR_MAX(exponent, ((const int32_t *)input)[i] >> 23 & 255);
    exponent -= layer->reads_steps ? 0 : 127 + 14;
    for (int64_t at = 0; at < layer->features; at += LANES)
        codes[at / LANES] = times_real(splat_word(1), load_reals(input + at), -exponent);
    return take_vector(codes, codes, layer->features, exponent);
}

/* Turns integer sums of those gates into terms. */
static void rescale_gates(const struct cell *cell, words *sums, const float *scales, int64_t first,
    int64_t end, int32_t exponent)
{
    for (int64_t v = first * cell->vectors; cell->fixed && v < end * cell->vectors; v++)
        sums[v] = times_real(sums[v], load_reals(scales + v * LANES), exponent + 16);
}

/* The biases and the input's shares of the gates, for `count` times that lie `step` floats apart.
 */
static void share_inputs(const struct cell *cell, const float *input, int64_t step, int64_t count)
{
    const struct ir_recurrence *layer = cell->layer;
    struct ir_product forward = layer->forward;
    int64_t row = layer->gates * cell->vectors;
    int32_t exponents[IR_RECURRENCE_TIMES] = {0};

    for (int64_t t = 0; t < count; t++) {
        words *operand = cell->inputs + t * layer->input_width / LANES;

        if (cell->fixed)
            exponents[t] = take_input(layer, operand, input + t * step);
        else
            memcpy(operand, input + t * step, (size_t)layer->features * sizeof *input);
    }
    forward.row_count = count;
    product(&(struct ir_work){&forward, cell->shares, {cell->inputs, cell->forward_panels},
        cell->product_scratch, 0, layer->gates * forward.panels.count});
    for (int64_t t = 0; t < count; t++) {
        words *shares = cell->shares + t * row;

        rescale_gates(cell, shares, cell->terms->forward_scales, 0, layer->gates, exponents[t]);
        for (int64_t v = 0; v < row; v++)
            shares[v] = plus(cell->fixed, shares[v], load_words(cell->terms->bias + v * LANES));
    }
}

/* Sets `fed_back` for gates `first` to `end - 1`, and adds that to `gates` unless it is NULL. */
static void feed_back(
    const struct cell *cell, const words *state, int64_t first, int64_t end, words *gates)
{
    const struct ir_product *recurrent = &cell->layer->recurrent;
    int32_t exponent = cell->fixed ? take_vector(cell->codes, state, cell->layer->hidden, -16) : 0;

    product(&(struct ir_work){recurrent, cell->fed_back,
        {cell->fixed ? cell->codes : state, cell->recurrent_panels}, cell->product_scratch,
        first * recurrent->panels.count, end * recurrent->panels.count});
    rescale_gates(cell, cell->fed_back, cell->terms->recurrent_scales, first, end, exponent);
    for (int64_t v = first * cell->vectors; gates != NULL && v < end * cell->vectors; v++)
        gates[v] = plus(cell->fixed, gates[v], cell->fed_back[v]);
}

static void step_gru(const struct cell *cell, words *update)
{
    const int64_t vectors = cell->vectors;
    const bool fixed = cell->fixed;
    words *reset = update + vectors, *fresh = reset + vectors, *hidden = cell->hidden;

    feed_back(cell, hidden, 0, 2, update);
    activate(cell, update, 2, IR_GATE);
    if (cell->layer->cell == IRK_GRU) {
        for (int64_t v = 0; v < vectors; v++)
            cell->spare[v] = times(fixed, reset[v], hidden[v]);
        feed_back(cell, cell->spare, 2, 3, update);
    } else {
        feed_back(cell, hidden, 2, 3, NULL);
        for (int64_t v = 0; v < vectors; v++) {
            words late = plus(fixed, cell->fed_back[2 * vectors + v],
                load_words(cell->terms->bias + (3 * vectors + v) * LANES));

            fresh[v] = plus(fixed, fresh[v], times(fixed, reset[v], late));
        }
    }
    activate(cell, fresh, 1, IR_CANDIDATE);
    for (int64_t v = 0; v < vectors; v++)
        hidden[v] = plus(fixed, times(fixed, complement(fixed, update[v]), fresh[v]),
            times(fixed, update[v], hidden[v]));
}

/* One of an LSTM's gates, with what it sees of the cell. In integers that sum saturates. */
static void open_gate(const struct cell *cell, words *gates, int64_t gate)
{
    const int32_t *peepholes = cell->terms->peepholes;
    words *sums = gates + gate * cell->vectors;

    for (int64_t v = 0; peepholes != NULL && v < cell->vectors; v++) {
        words seen = times(cell->fixed, load_words(peepholes + (gate * cell->vectors + v) * LANES),
            cell->memory[v]);

        if (cell->fixed)
            seen = bound_words(
                seen, INT32_MIN - (sums[v] & (sums[v] < 0)), INT32_MAX - (sums[v] & (sums[v] > 0)));
        sums[v] = plus(cell->fixed, sums[v], seen);
    }
    activate(cell, sums, 1, IR_GATE);
}

static void step_lstm(const struct cell *cell, words *admit)
{
    const int64_t vectors = cell->vectors;
    const bool fixed = cell->fixed;
    words *show = admit + vectors, *keep = show + vectors, *fresh = keep + vectors;

    feed_back(cell, cell->hidden, 0, 4, admit);
    open_gate(cell, admit, 0);
    open_gate(cell, admit, 2);
    activate(cell, fresh, 1, IR_CANDIDATE);
    for (int64_t v = 0; v < vectors; v++) {
        words kept = cell->layer->cell == IRK_LSTM ? keep[v] : complement(fixed, admit[v]);

        cell->hidden[v] = cell->memory[v] =
            plus(fixed, times(fixed, kept, cell->memory[v]), times(fixed, admit[v], fresh[v]));
    }
    open_gate(cell, admit, 1);
    activate(cell, cell->hidden, 1, IR_SQUASH);
    for (int64_t v = 0; v < vectors; v++)
        cell->hidden[v] = times(fixed, show[v], cell->hidden[v]);
}

static void step_cell(const struct cell *cell, words *gates)
{
    if (cell->layer->cell >= IRK_LSTM) {
        step_lstm(cell, gates);
    } else if (cell->layer->cell != IRK_RNN) {
        step_gru(cell, gates);
    } else {
        feed_back(cell, cell->hidden, 0, 1, gates);
        activate(cell, gates, 1, IR_GATE);
        memcpy(cell->hidden, gates, (size_t)cell->vectors * VECTOR_BYTES);
    }
}

static void load_state(const struct cell *cell, words *state, const float *from)
{
    memcpy(state, from, (size_t)cell->layer->hidden * sizeof *from);
    for (int64_t v = 0; cell->fixed && v < cell->vectors; v++)
        state[v] = times_real(splat_word(1), (reals)state[v], 16);
}

static void store_state(const struct cell *cell, float *to, const words *state)
{
    for (int64_t at = 0; at < cell->layer->hidden; at += LANES, state++)
        store_reals(to + at, cell->fixed ? to_reals(*state) / (float)IRK_ONE : (reals)*state,
            IR_MIN(LANES, cell->layer->hidden - at));
}

static struct cell cell_in(const struct ir_work *work, int64_t direction)
{
    const struct ir_recurrence *layer = work->parameters;
    const struct ir_panels *forward = &layer->forward.panels, *back = &layer->recurrent.panels;
    struct cell cell = {layer, &layer->terms[direction], layer->tanh_points != NULL,
        layer->width / LANES,
        (const char *)work->inputs[1] + direction * layer->gates * forward->count * forward->bytes,
        (const char *)work->inputs[2] + direction * layer->gates * back->count * back->bytes};

    cell.hidden = work->scratch;
    cell.memory = cell.hidden + cell.vectors;
    cell.spare = cell.memory + cell.vectors;
    cell.codes = cell.spare + cell.vectors;
    cell.fed_back = cell.codes + cell.vectors;
    cell.shares = cell.fed_back + layer->gates * cell.vectors;
    cell.inputs = cell.shares + layer->forward.block_rows * layer->gates * cell.vectors;
    cell.product_scratch = cell.inputs + layer->forward.block_rows * layer->input_width / LANES;
    return cell;
}

static void recurrence(const struct ir_work *work)
{
    const struct ir_recurrence *layer = work->parameters;
    const int64_t times = layer->times, together = layer->forward.block_rows;
    const int64_t plane = layer->directions * layer->batches * layer->hidden;
    const int32_t *lengths = work->inputs[3];

    for (int64_t piece = work->first; piece < work->end; piece++) {
        const struct cell cell = cell_in(work, piece / layer->batches);
        const float *input =
            (const float *)work->inputs[0] + piece % layer->batches * layer->batch_stride;
        float *output = (float *)work->output + piece * layer->hidden;
        int64_t way = layer->is_reversed || piece >= layer->batches ? -1 : 1;
        int64_t length =
            lengths == NULL ? times : irk_clamp(lengths[piece % layer->batches], 0, (int32_t)times);

        memset(cell.hidden, 0, (size_t)(cell.inputs - cell.hidden) * VECTOR_BYTES);
        /* Past its length a sequence's outputs are zeros, and so are the states of an empty one. */
        for (int64_t time = length; time < times; time++)
            store_state(&cell, output + time * plane, cell.hidden);
        if (length > 0) {
            load_state(&cell, cell.hidden, output + times * plane);
            load_state(&cell, cell.memory, output + (times + 1) * plane);
        }
        for (int64_t n = 0, time = way > 0 ? 0 : length - 1; n < length; n++, time += way) {
            if (n % together == 0)
                share_inputs(&cell, input + time * layer->time_stride, way * layer->time_stride,
                    IR_MIN(together, length - n));
            step_cell(&cell, cell.shares + n % together * layer->gates * cell.vectors);
            store_state(&cell, output + time * plane, cell.hidden);
        }
        store_state(&cell, output + times * plane, cell.hidden);
        store_state(&cell, output + (times + 1) * plane, cell.memory);
    }
}
