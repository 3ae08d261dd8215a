/* irk_lstm_fixed: LiteRT's LSTM on bytes. Each number is a word, though it has at most 16 bits. */

/* One batch. The vectors lie in the scratch, and have `vectors` for each gate that they hold. */
struct fixed_cell {
    const struct ir_fixed_lstm *lstm;
    const char *const *panels; /* of each of its products */
    int64_t vectors, batch;
    words *forward, *recurrent, *memory;
    int16_t *halves;
    void *product_scratch;
};

/* NULL stands for codes at their zero point. */
static void multiply_codes(
    const struct fixed_cell *cell, int which, const int8_t *codes, int32_t zero, words *sums)
{
    const struct ir_product *matrix = &cell->lstm->products[which];
    const int64_t count = cell->lstm->depths[which];

#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        cell->halves[i] = (int16_t)(codes != NULL ? codes[i] - zero : 0);
    product(&(struct ir_work){matrix, sums, {cell->halves, cell->panels[which]},
        cell->product_scratch, 0, matrix->panels.count});
}

INLINE words fit(words values, int bits)
{
    return bound_words(values, splat_word(-(1 << bits)), splat_word((1 << bits) - 1));
}

INLINE words add_scaled(words sums, words terms, struct irk_multiplier by)
{
    return fit(sums + fit(scale_by(terms, by, IRK_ROUND_TWICE), 17), 15);
}

INLINE words load_signed_halves(const int16_t *from)
{
    return (load_elements(from, 2) ^ 0x8000) - 0x8000;
}

INLINE words on_curve(const int16_t *curve, words codes)
{
    return ((gather_unaligned(curve, 2 * (codes + 0x8000)) & 0xffff) ^ 0x8000) - 0x8000;
}

/* irk_lstm_sums, and then the gate's curve. The result takes the place of its forward sums. */
static const words *open_fixed_gate(const struct fixed_cell *cell, int index, const int16_t *curve)
{
    const struct irk_lstm_gate *gate = cell->lstm->gates[index];
    const int64_t first = index * cell->vectors, count = cell->lstm->layer->cells;
    words *sums = cell->forward + first;

    for (int64_t v = 0; v < cell->vectors; v++) {
        sums[v] = add_scaled(add_scaled(splat_word(0), sums[v], gate->from_input),
            cell->recurrent[first + v], gate->from_output);
        if (gate->peephole != NULL)
            sums[v] = add_scaled(sums[v],
                load_signed_halves(
                    cell->lstm->peepholes[index] + cell->batch * gate->peephole_step + v * LANES)
                    * cell->memory[v],
                gate->from_cell);
        store_elements(cell->halves + v * LANES, sums[v], LANES, 2);
    }
    if (gate->norm != NULL)
        irk_lstm_normalize(gate, cell->halves, (int32_t)count);
    for (int64_t v = 0; v < cell->vectors; v++)
        sums[v] = on_curve(curve, load_signed_halves(cell->halves + v * LANES));
    return sums;
}

static void update_fixed_cell(const struct fixed_cell *cell)
{
    const struct ir_fixed_lstm *lstm = cell->lstm;
    const words *keep = open_fixed_gate(cell, IR_KEEP_GATE, lstm->sigmoid);
    const words *news = open_fixed_gate(cell, IR_NEWS_GATE, lstm->tanh);
    const words *admit = lstm->layer->admit.forward != NULL
        ? open_fixed_gate(cell, IR_ADMIT_GATE, lstm->sigmoid)
        : NULL;
    const words limit = splat_word(lstm->layer->cell_limit);

    for (int64_t v = 0; v < cell->vectors; v++) {
        words admitted = admit != NULL ? admit[v] : INT16_MAX - keep[v];
        words sum = shift_right(keep[v] * cell->memory[v], splat_word(15))
            + shift_right(admitted * news[v], splat_word(30 - lstm->layer->cell_bits));

        cell->memory[v] = bound_words(fit(sum, 15), -limit, limit);
    }
}

static void show_fixed_cell(const struct fixed_cell *cell, int8_t *y)
{
    const struct irk_lstm_fixed *layer = cell->lstm->layer;
    const words *show = open_fixed_gate(cell, IR_SHOW_GATE, cell->lstm->sigmoid);
    int8_t *hidden = layer->projection != NULL ? (int8_t *)cell->recurrent : y;
    const struct irk_format format = layer->output;

    EACH_VECTOR(at, lanes, 0, layer->cells, {
        words shown = show[at / LANES] * on_curve(cell->lstm->cell_tanh, cell->memory[at / LANES]);

        store_codes(hidden + at,
            fit(add_scaled(splat_word(layer->hidden_zero), shown, layer->to_hidden), 7) & 255,
            lanes);
    });
    if (layer->projection == NULL)
        return;
    multiply_codes(cell, IR_PROJECTION, hidden, layer->hidden_zero, cell->forward);
    EACH_VECTOR(at, lanes, 0, layer->outputs,
        store_codes(y + at,
            code_of((struct ir_grid){1, format.zero_point, format.low, format.high},
                scale_by(cell->forward[at / LANES], layer->to_output, IRK_ROUND_TWICE))
                & 255,
            lanes));
}

static void lstm_fixed(const struct ir_work *work)
{
    const struct ir_fixed_lstm *lstm = work->parameters;
    const struct irk_lstm_fixed *layer = lstm->layer;
    int16_t *state = (int16_t *)work->inputs[1];
    struct fixed_cell cell = {lstm, work->inputs[2], lstm->width / LANES, .forward = work->scratch};

    cell.recurrent = cell.forward + lstm->room / LANES;
    cell.memory = cell.recurrent + lstm->room / LANES;
    cell.halves = (int16_t *)(cell.memory + lstm->room / LANES);
    cell.product_scratch = cell.halves + 2 * lstm->room;
    for (cell.batch = work->first; cell.batch < work->end; cell.batch++) {
        int16_t *kept = state != NULL ? state + cell.batch * layer->cells : NULL;
        const int8_t *previous = state != NULL
            ? (const int8_t *)(state + (int64_t)layer->batches * layer->cells)
                + cell.batch * layer->outputs
            : NULL;

        for (int64_t v = 0; v < cell.vectors; v++)
            cell.memory[v] = kept != NULL ? load_signed_halves(kept + v * LANES) : splat_word(0);
        for (int64_t time = 0; time < layer->times; time++) {
            int64_t row = time * layer->row_steps[0] + cell.batch * layer->row_steps[1];
            int8_t *y = (int8_t *)work->output + row * layer->outputs;

            multiply_codes(&cell, IR_FORWARD, (const int8_t *)work->inputs[0] + row * layer->inputs,
                layer->input_zero, cell.forward);
            multiply_codes(&cell, IR_FEEDBACK, previous, layer->output.zero_point, cell.recurrent);
            update_fixed_cell(&cell);
            show_fixed_cell(&cell, y);
            previous = y;
        }
        if (kept != NULL)
            EACH_VECTOR(at, lanes, 0, layer->cells,
                store_elements(kept + at, cell.memory[at / LANES], lanes, 2));
    }
}
