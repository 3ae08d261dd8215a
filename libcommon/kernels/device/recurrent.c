/* RNN, GRU and LSTM on reals. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/window.h"

/* One batch at one time. */
struct irk_moment {
    const struct irk_recurrent *layer;
    float *x, *hidden, *cell, *gates;
};

static float irk_activate(const struct irk_activation *activation, float x, float clip)
{
    return activation->function(irk_bound(x, -clip, clip), activation->alpha, activation->beta);
}

static float irk_from_input(const struct irk_moment *m, int32_t row)
{
    const float *bias = m->layer->bias;

    return irk_dot_reals(&m->layer->sequence.forward, row, m->x)
        + (bias != NULL ? bias[2 * row] : 0);
}

static float irk_from_state(const struct irk_moment *m, int32_t row, const float *state)
{
    const float *bias = m->layer->bias;

    return irk_dot_reals(&m->layer->sequence.recurrent, row, state)
        + (bias != NULL ? bias[2 * row + 1] : 0);
}

static void irk_gru_moment(const struct irk_moment *m)
{
    const struct irk_recurrent *layer = m->layer;
    int32_t size = layer->sequence.hidden;
    float *update = m->gates, *reset = update + size, *next = reset + size;

    for (int32_t i = 0; i < 2 * size; i++)
        m->gates[i] = irk_activate(&layer->gate, m->gates[i], layer->clip);
    for (int32_t i = 0; layer->cell == IRK_GRU && i < size; i++)
        reset[i] *= m->hidden[i];
    for (int32_t i = 0; i < size; i++)
        next[i] = irk_from_input(m, 2 * size + i)
            + (layer->cell == IRK_GRU ? irk_from_state(m, 2 * size + i, reset)
                                      : reset[i] * irk_from_state(m, 2 * size + i, m->hidden));
    for (int32_t i = 0; i < size; i++)
        m->hidden[i] = (1 - update[i]) * irk_activate(&layer->candidate, next[i], layer->clip)
            + update[i] * m->hidden[i];
}

static float irk_lstm_gate(const struct irk_moment *m, int32_t gate, int32_t i)
{
    const struct irk_recurrent *layer = m->layer;
    int32_t at = gate * layer->sequence.hidden + i;
    float peep = layer->peepholes != NULL ? layer->peepholes[at] * m->cell[i] : 0;

    return irk_activate(&layer->gate, m->gates[at] + peep, layer->clip);
}

static void irk_lstm_moment(const struct irk_moment *m)
{
    const struct irk_recurrent *layer = m->layer;
    int32_t size = layer->sequence.hidden;

    for (int32_t i = 0; i < size; i++) {
        float admit = irk_lstm_gate(m, 0, i);
        float keep = layer->cell == IRK_LSTM_COUPLED ? 1 - admit : irk_lstm_gate(m, 2, i);

        m->cell[i] = keep * m->cell[i]
            + admit * irk_activate(&layer->candidate, m->gates[3 * size + i], layer->clip);
        m->hidden[i] = irk_lstm_gate(m, 1, i) * irk_activate(&layer->squash, m->cell[i], INFINITY);
    }
}

static void irk_round_state(float *state, int32_t size)
{
    struct irk_format grid = {IRK_U8, 1, 0, 0, 255};
    float low = 0, high = 0;

    for (int32_t i = 0; i < size; i++) {
        low = state[i] < low ? state[i] : low;
        high = state[i] > high ? state[i] : high;
    }
    grid.scale = high > low ? (high - low) / 255 : 1;
    grid.zero_point = irk_nearest_code(&grid, -low / grid.scale);
    for (int32_t i = 0; i < size; i++)
        state[i] =
            (float)(irk_nearest_code(&grid, state[i] / grid.scale) - grid.zero_point) * grid.scale;
}

static void irk_recurrent_moment(const struct irk_moment *m)
{
    const struct irk_recurrent *layer = m->layer;
    int32_t size = layer->sequence.hidden;
    int32_t gates = layer->cell == IRK_RNN ? 1 : layer->cell < IRK_LSTM ? 2 : 4;

    if (layer->rounds_state)
        irk_round_state(m->hidden, size);
    for (int32_t row = 0; row < gates * size; row++)
        m->gates[row] = irk_from_input(m, row) + irk_from_state(m, row, m->hidden);
    if (gates == 4)
        irk_lstm_moment(m);
    else if (gates == 2)
        irk_gru_moment(m);
    else
        for (int32_t i = 0; i < size; i++)
            m->hidden[i] = irk_activate(&layer->gate, m->gates[i], layer->clip);
}

/* Past its length a sequence's outputs are zeros, and so are the states of an empty one. */
static void irk_recurrent_batch(
    const struct irk_moment *m, const void *input, void *output, int32_t batch, int32_t length)
{
    const struct irk_sequence *s = &m->layer->sequence;

    for (int32_t i = 0; length == 0 && i < s->hidden; i++)
        m->hidden[i] = m->cell[i] = 0;
    for (int32_t n = 0; n < s->times; n++) {
        int32_t time = s->reverse && n < length ? length - 1 - n : n;
        int32_t from = time * s->input_steps[0] + batch * s->input_steps[1];
        int32_t to = s->output_start + time * s->output_steps[0] + batch * s->output_steps[1];

        for (int32_t i = 0; i < s->forward.depth; i++)
            m->x[i] = irk_load(&s->input, input, from + i);
        if (n < length)
            irk_recurrent_moment(m);
        for (int32_t i = 0; output != NULL && i < s->hidden; i++)
            irk_store(&s->output, output, to + i, n < length ? m->hidden[i] : 0);
    }
}

IRK_KERNEL void irk_recurrent(
    const struct irk_recurrent *layer, const void *input, void *output, void *state, void *scratch)
{
    const struct irk_sequence *s = &layer->sequence;
    const int32_t *at = layer->computed, *lengths = (const int32_t *)scratch + at[IRK_LENGTHS];
    float *words = (float *)scratch;
    struct irk_recurrent whole = *layer;
    struct irk_moment m = {&whole, words, NULL, NULL, words + s->forward.depth};

    if (at[IRK_FORWARD] != 0)
        whole.sequence.forward.data = words + at[IRK_FORWARD];
    if (at[IRK_RECURRENT] != 0)
        whole.sequence.recurrent.data = words + at[IRK_RECURRENT];
    if (at[IRK_BIAS] != 0)
        whole.bias = words + at[IRK_BIAS];
    if (at[IRK_PEEPHOLES] != 0)
        whole.peepholes = words + at[IRK_PEEPHOLES];
    for (int32_t batch = 0; batch < s->batches; batch++) {
        m.hidden = (float *)state + (ptrdiff_t)batch * s->hidden;
        m.cell = m.hidden + (ptrdiff_t)s->batches * s->hidden;
        irk_recurrent_batch(&m, input, output, batch,
            at[IRK_LENGTHS] != 0 ? irk_clamp(lengths[batch], 0, s->times) : s->times);
    }
}
