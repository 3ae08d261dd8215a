/*
 * With x the patches that a layer reads in the quantized model and y its float results, the codes
 * should minimize |y - x * weights|. A ridge regression first moves the real weights towards that,
 * which undoes some of the error of earlier layers. They are then rounded one column at a time, and
 * each error is passed on to the columns that can make up for it, as in GPTQ.
 */
#include "libcommon/quant/rounding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libcommon/base/random.h"
#include "libcommon/quant/matrix.h"
#include "libcommon/quant/vector.h"
#include "libcommon/quant/weights.h"

enum { LEAST_ROWS = 4, LEAST_REFIT_ROWS = 64, MOST_BATCHES = 32, ROUNDED_TOGETHER = 128 };

/* A mean whose square is under this many times its own variance is taken for chance. */
#define SCEPTICISM 3.0

/* What the groups of one product share. */
struct layer {
    const struct ir_weighted *product;
    const struct ir_layer_inputs *inputs;
    const struct ir_value *input, *weights;
    int64_t rows, columns, channel_stride;
    int64_t *offsets; /* [row][tap] */
    bool has_bias, rounds_weights;
    int8_t *codes;
    float *bias_shift;
};

struct column {
    int64_t index;
    float energy;
};

struct group {
    const struct layer *layer;
    int64_t index;
    struct ir_arena arena;
    struct ir_real_matrix x, drift; /* [row][column]; drift is the exact input less x */
    struct ir_real_matrix
        weights; /* [column][output], with the columns in `order` once there is one */
    struct column *order;
    int64_t learning_rows; /* the others check the regression */
};

/* Spread evenly, with a seeded jitter so that they fall on no lattice. */
static void choose_rows(struct ir_arena *arena, struct layer *l)
{
    const struct ir_weighted *p = l->product;
    int64_t positions = ir_product_positions(p), total = positions * l->inputs->samples;
    struct ir_random random = {1};
    struct ir_window window;
    bool slides = ir_window_of(p->node, &window);

    l->rows = IR_MIN(total, l->inputs->most_rows);
    l->offsets = IR_NEW(arena, int64_t, l->rows * p->taps);
    for (int64_t row = 0; row < l->rows; row++) {
        int64_t *offsets = &l->offsets[row * p->taps];
        int64_t at = ir_random_int(&random, row * total / l->rows, (row + 1) * total / l->rows - 1);

        l->channel_stride = ir_product_patch(p, slides ? &window : NULL, at % positions, offsets);
        for (int64_t tap = 0; tap < p->taps; tap++)
            if (offsets[tap] >= 0)
                offsets[tap] += at / positions * ir_tensor_elements(&l->input->tensor);
    }
}

static inline float stored_real(const struct ir_quant *grid, const void *stored, int64_t at)
{
    if (grid == NULL)
        return ((const float *)stored)[at];

    int code = grid->type == IR_I8 ? ((const int8_t *)stored)[at]
        : grid->type == IR_U8      ? ((const uint8_t *)stored)[at]
                                   : ((const int16_t *)stored)[at];
    return (float)(code - grid->zero_points[0]) * grid->scales[0];
}

/* A channel at a time, which keeps each of the input's planes in cache while it is read. */
static void gather(struct group *g)
{
    enum { CHANNELS_TOGETHER = 16 };
    const struct layer *l = g->layer;
    int64_t channels = l->product->inputs, taps = l->product->taps;

#pragma omp parallel for schedule(static) if (channels > CHANNELS_TOGETHER)
    for (int64_t first = 0; first < channels; first += CHANNELS_TOGETHER)
        for (int64_t row = 0; row < l->rows; row++)
            for (int64_t c = first; c < IR_MIN(first + CHANNELS_TOGETHER, channels); c++)
                for (int64_t tap = 0; tap < taps; tap++) {
                    int64_t at = l->offsets[row * taps + tap],
                            cell = row * l->columns + c * taps + tap;

                    if (at < 0)
                        continue;
                    at += (g->index * channels + c) * l->channel_stride;
                    g->x.data[cell] = stored_real(l->input->quant, l->inputs->stored, at);
                    g->drift.data[cell] = l->inputs->exact[at] - g->x.data[cell];
                }
}

static double *centre(struct ir_arena *arena, struct ir_real_matrix m)
{
    double *mean = IR_NEW(arena, double, m.columns);

    for (int64_t row = 0; row < m.rows; row++)
        for (int64_t k = 0; k < m.columns; k++)
            mean[k] += m.data[row * m.columns + k];
    for (int64_t k = 0; k < m.columns; k++)
        mean[k] /= (double)m.rows;
    for (int64_t row = 0; row < m.rows; row++)
        for (int64_t k = 0; k < m.columns; k++)
            m.data[row * m.columns + k] -= (float)mean[k];
    return mean;
}

static int64_t block_count(int64_t columns)
{
    return IR_CEIL_DIV(columns, IR_ROUNDING_BLOCK);
}

static int64_t block_start(int64_t columns, int64_t block)
{
    return block * columns / block_count(columns);
}

static int weakest_first(const void *a, const void *b)
{
    const struct column *x = a, *y = b;

    if (x->energy != y->energy)
        return x->energy < y->energy ? -1 : 1;
    return x->index < y->index ? -1 : 1;
}

static void permute_columns(struct group *g, struct ir_real_matrix m)
{
    float *copy = IR_NEW(&g->arena, float, m.columns);

    for (int64_t row = 0; row < m.rows; row++) {
        float *cells = ir_matrix_at(m, row, 0);

        memcpy(copy, cells, sizeof *copy * (size_t)m.columns);
        for (int64_t k = 0; k < m.columns; k++)
            cells[k] = copy[g->order[k].index];
    }
}

/* Rounding goes from the last column to the first, so the strongest get the most amends. */
static void order_columns(struct group *g)
{
    const struct layer *l = g->layer;
    int64_t columns = l->columns;

    g->order = IR_NEW(&g->arena, struct column, columns);
    for (int64_t row = 0; row < l->rows; row++)
        for (int64_t k = 0; k < columns; k++)
            g->order[k].energy += g->x.data[row * columns + k] * g->x.data[row * columns + k];
    for (int64_t k = 0; k < columns; k++)
        g->order[k].index = k;
    for (int64_t b = 0; b < block_count(columns); b++)
        qsort(g->order + block_start(columns, b),
            (size_t)(block_start(columns, b + 1) - block_start(columns, b)), sizeof *g->order,
            weakest_first);
    permute_columns(g, g->x);
    permute_columns(g, g->drift);

    struct ir_real_matrix ordered = ir_matrix_new(&g->arena, columns, g->weights.columns);
    for (int64_t k = 0; k < columns; k++)
        memcpy(ir_matrix_at(ordered, k, 0), ir_matrix_at(g->weights, g->order[k].index, 0),
            sizeof(float) * (size_t)ordered.columns);
    g->weights = ordered;
}

static struct ir_real_matrix block_of(const struct group *g, int64_t block)
{
    return ir_matrix_columns(
        g->x, block_start(g->x.columns, block), block_start(g->x.columns, block + 1));
}

static struct ir_real_matrix block_rows(struct ir_real_matrix m, int64_t block)
{
    return ir_matrix_rows(m, block_start(m.rows, block), block_start(m.rows, block + 1));
}

/* The fewer rows there are for each column, the less their correlations are believed. */
static struct ir_real_matrix factor_block(struct group *g, int64_t block)
{
    struct ir_real_matrix h =
        ir_matrix_gram(&g->arena, ir_matrix_rows(block_of(g, block), 0, g->learning_rows));
    double scarcity = (double)h.rows / (double)g->learning_rows, mean = 0;
    double doubt = fmin(1e-4 + 0.1 * scarcity * scarcity, 1);

    for (int64_t k = 0; k < h.rows; k++)
        mean += *ir_matrix_at(h, k, k) / (double)h.rows;
    for (int64_t k = 0; k < h.rows; k++)
        *ir_matrix_at(h, k, k) += doubt * (*ir_matrix_at(h, k, k) + mean) + 1e-30;
    ir_matrix_factor(h);
    return h;
}

/* Takes as much of the regression's step as helps on the rows that it did not learn from. */
static void refit(struct group *g, const struct ir_real_matrix *factors)
{
    int64_t rows = g->x.rows, learning = g->learning_rows, outputs = g->weights.columns;
    struct ir_real_matrix residual = ir_matrix_new(&g->arena, rows, outputs);
    struct ir_real_matrix step = ir_matrix_new(&g->arena, g->x.columns, outputs);
    struct ir_real_matrix gain = ir_matrix_new(&g->arena, rows - learning, outputs);
    struct ir_real_matrix learnt = ir_matrix_rows(residual, 0, learning);
    double agreement = 0, energy = 0;

    ir_matrix_add_product(residual, 1, g->drift, g->weights);
    for (int64_t b = 0; b < block_count(g->x.columns); b++) {
        struct ir_real_matrix x = ir_matrix_rows(block_of(g, b), 0, learning),
                              part = block_rows(step, b);

        ir_matrix_add_product(part, 1, ir_matrix_transposed(x), learnt);
        ir_matrix_solve(factors[b], part);
        if (b + 1 < block_count(g->x.columns))
            ir_matrix_add_product(learnt, -1, x, part);
    }
    ir_matrix_add_product(gain, 1, ir_matrix_rows(g->x, learning, rows), step);
    for (int64_t i = 0; i < gain.rows * outputs; i++) {
        agreement += (double)gain.data[i] * residual.data[learning * outputs + i];
        energy += (double)gain.data[i] * gain.data[i];
    }

    float share = (float)fmin(agreement / energy, 1);
    for (int64_t i = 0; agreement > 0 && isfinite(energy) && i < step.rows * outputs; i++)
        g->weights.data[i] += share * step.data[i];
}

/* `weights` is a block's rows for the outputs from `first` on. It is left holding the errors. */
static void round_outputs(const struct group *g, struct ir_real_matrix u,
    struct ir_real_matrix weights, const struct column *order, int64_t first)
{
    const struct layer *l = g->layer;
    const struct ir_weighted *p = l->product;
    struct ir_range ends = ir_weight_codes(l->weights->quant->type);

    for (int64_t k = u.rows - 1; k >= 0; k--) {
        float amends[ROUNDED_TOGETHER] = {0}, *row = ir_matrix_at(weights, k, 0);
        int8_t *codes = l->codes + ir_product_index(p, g->index, first, order[k].index);

        ir_matrix_add_product((struct ir_real_matrix){amends, 1, weights.columns, 0, 1},
            1 / *ir_matrix_at(u, k, k),
            ir_matrix_columns(ir_matrix_rows(u, k, k + 1), k + 1, u.columns),
            ir_matrix_rows(weights, k + 1, weights.rows));
        for (int64_t o = 0; o < weights.columns; o++) {
            float scale = ir_channel_scale(l->weights->quant, g->index * p->outputs + first + o);
            float wanted = isfinite(amends[o]) ? row[o] + amends[o] : row[o];
            float code = ir_round_within(wanted / scale, ends.low, ends.high);

            codes[o * p->output_stride] = (int8_t)code;
            row[o] -= code * scale;
        }
    }
}

static void round_weights(struct group *g)
{
    int64_t blocks = block_count(g->x.columns), outputs = g->layer->product->outputs;
    struct ir_real_matrix *factors = IR_NEW(&g->arena, struct ir_real_matrix, blocks);
    bool refits = g->x.rows >= LEAST_REFIT_ROWS;

    order_columns(g);
    g->learning_rows = refits ? g->x.rows * 4 / 5 : g->x.rows;
    for (int64_t b = 0; b < blocks; b++)
        factors[b] = factor_block(g, b);
    if (refits)
        refit(g, factors);
#pragma omp parallel for schedule(dynamic) collapse(2) if (blocks > 1 || outputs > ROUNDED_TOGETHER)
    for (int64_t b = 0; b < blocks; b++)
        for (int64_t first = 0; first < outputs; first += ROUNDED_TOGETHER)
            round_outputs(g, factors[b],
                ir_matrix_columns(
                    block_rows(g->weights, b), first, IR_MIN(first + ROUNDED_TOGETHER, outputs)),
                g->order + block_start(g->x.columns, b), first);
}

/*
 * The mean of what earlier layers' errors add to each output. A few odd samples can set that mean,
 * so it is believed only as far as it stands out from its spread over batches of rows.
 */
static double *inherited_shift(struct group *g)
{
    const struct layer *l = g->layer;
    int64_t batches = IR_MIN(IR_MAX(l->inputs->samples, LEAST_ROWS), IR_MIN(l->rows, MOST_BATCHES));
    struct ir_real_matrix means = ir_matrix_new(&g->arena, batches, l->columns);
    struct ir_real_matrix shifts = ir_matrix_new(&g->arena, batches, l->product->outputs);

    for (int64_t b = 0; b < batches; b++) {
        int64_t first = b * l->rows / batches, end = (b + 1) * l->rows / batches;
        float weight = 1 / (float)(end - first);

        ir_matrix_add_product(ir_matrix_rows(means, b, b + 1), 1,
            (struct ir_real_matrix){&weight, 1, end - first}, ir_matrix_rows(g->drift, first, end));
    }
    ir_matrix_add_product(shifts, 1, means, g->weights);

    double *shift = centre(&g->arena, shifts);
    for (int64_t o = 0; o < shifts.columns; o++) {
        double doubt = 0;

        for (int64_t b = 0; b < batches; b++)
            doubt += pow(*ir_matrix_at(shifts, b, o), 2) / (double)(batches * (batches - 1));
        shift[o] *= fmax(1 - SCEPTICISM * doubt / (shift[o] * shift[o]), 0);
    }
    return shift;
}

static void find_bias_shift(const struct group *g, const double *inherited, const double *mean)
{
    const struct layer *l = g->layer;
    const struct ir_weighted *p = l->product;
    const float *weights = l->weights->data;

    for (int64_t o = 0; o < p->outputs; o++) {
        int64_t channel = g->index * p->outputs + o, at = ir_product_index(p, g->index, o, 0);
        double scale = ir_channel_scale(l->weights->quant, channel), shift = inherited[o];

        for (int64_t k = 0; k < l->columns; at += p->input_stride)
            for (int64_t t = at; t < at + p->taps; t++, k++)
                shift += (weights[t] - scale * l->codes[t]) * mean[k];
        l->bias_shift[channel] = isfinite(shift) ? (float)shift : 0;
    }
}

static void fit_group(const struct layer *l, int64_t index)
{
    struct group g = {l, index};

    g.x = ir_matrix_new(&g.arena, l->rows, l->columns);
    g.drift = ir_matrix_new(&g.arena, l->rows, l->columns);
    g.weights = ir_matrix_new(&g.arena, l->columns, l->product->outputs);
    gather(&g);
    for (int64_t k = 0; k < l->columns; k++) {
        const float *weights =
            (const float *)l->weights->data + ir_product_index(l->product, index, 0, k);

        for (int64_t o = 0; o < l->product->outputs; o++)
            *ir_matrix_at(g.weights, k, o) = weights[o * l->product->output_stride];
    }

    const double *inherited = l->has_bias ? inherited_shift(&g) : NULL;
    const double *mean = l->has_bias ? centre(&g.arena, g.x) : NULL;
    if (l->rounds_weights && l->has_bias)
        centre(&g.arena, g.drift);
    if (l->rounds_weights)
        round_weights(&g);
    if (l->has_bias)
        find_bias_shift(&g, inherited, mean);
    ir_arena_clear(&g.arena);
}

void ir_fit_codes(
    const struct ir_weighted *product, const struct ir_layer_inputs *inputs, bool rounds_weights)
{
    struct ir_value *weights = ir_input(product->node, 1);
    const struct ir_value *bias = ir_product_bias(product);
    struct ir_arena scratch = {0};
    struct layer l = {product, inputs, ir_input(product->node, 0), weights,
        .columns = product->inputs * product->taps, .has_bias = bias != NULL && bias->quant != NULL,
        .rounds_weights = rounds_weights && weights->use_count == 1,
        .codes = (int8_t *)weights->codes,
        .bias_shift = IR_NEW(&scratch, float, ir_product_channels(product))};

    choose_rows(&scratch, &l);
    if (l.rows >= LEAST_ROWS && (l.has_bias || l.rounds_weights)) {
#pragma omp parallel for schedule(dynamic) if (product->groups > 1)
        for (int64_t group = 0; group < product->groups; group++)
            fit_group(&l, group);
        if (l.has_bias)
            ir_quantize_bias(product, l.bias_shift);
    }
    ir_arena_clear(&scratch);
}
