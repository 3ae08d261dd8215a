/* An LSTM with 8-bit inputs, weights and outputs, 16-bit gates and cells, and no float. */
#include "libcommon/kernels/device/lstm_fixed.h"
#include "libcommon/kernels/device/kernels.h"

/* One batch at one time. */
struct irk_lstm_step {
    const struct irk_lstm_fixed *layer;
    const int8_t *x, *previous; /* the latter is NULL at the first time */
    int16_t *cells;
    ptrdiff_t batch;
};

/* It wraps at 32 bits. */
static int32_t irk_lstm_dot(
    int32_t bias, const int8_t *weights, const int8_t *x, int32_t zero, int32_t count)
{
    uint32_t sum = (uint32_t)bias;

    for (int32_t i = 0; x != NULL && i < count; i++)
        sum += (uint32_t)(weights[i] * (x[i] - zero));
    return (int32_t)sum;
}

/* What each of the gate's units takes its sigmoid or tanh of. */
static void irk_lstm_sums(
    const struct irk_lstm_step *step, const struct irk_lstm_gate *gate, int16_t *sums)
{
    const struct irk_lstm_fixed *layer = step->layer;

    for (ptrdiff_t i = 0; i < layer->cells; i++) {
        int32_t forward = irk_lstm_dot(gate->norm == NULL ? gate->bias[i] : 0,
            gate->forward + i * layer->inputs, step->x, layer->input_zero, layer->inputs);
        int32_t recurrent = irk_lstm_dot(0, gate->recurrent + i * layer->outputs, step->previous,
            layer->output.zero_point, layer->outputs);
        int32_t sum = irk_lstm_add(0, forward, gate->from_input);

        sum = irk_lstm_add(sum, recurrent, gate->from_output);
        if (gate->peephole != NULL)
            sum = irk_lstm_add(sum,
                gate->peephole[step->batch * gate->peephole_step + i] * step->cells[i],
                gate->from_cell);
        sums[i] = (int16_t)sum;
    }
    if (gate->norm != NULL)
        irk_lstm_normalize(gate, sums, layer->cells);
}

static void irk_lstm_update(const struct irk_lstm_step *step, int16_t *sums)
{
    const struct irk_lstm_fixed *layer = step->layer;
    int16_t *keep = sums, *news = keep + layer->cells, *admit = news + layer->cells;
    int coupled = layer->admit.forward == NULL;

    irk_lstm_sums(step, &layer->keep, keep);
    irk_lstm_sums(step, &layer->news, news);
    if (!coupled)
        irk_lstm_sums(step, &layer->admit, admit);
    for (int32_t i = 0; i < layer->cells; i++) {
        int32_t kept = irk_fixed_sigmoid(keep[i], 3);
        int32_t admitted = coupled ? INT16_MAX - kept : irk_fixed_sigmoid(admit[i], 3);
        int32_t cell = irk_shift_right(kept * step->cells[i], 15)
            + irk_shift_right(admitted * irk_fixed_tanh(news[i], 3), 30 - layer->cell_bits);

        step->cells[i] =
            (int16_t)irk_clamp(irk_fit(cell, 15), -layer->cell_limit, layer->cell_limit);
    }
}

static void irk_lstm_output(const struct irk_lstm_step *step, int16_t *sums, int8_t *y)
{
    const struct irk_lstm_fixed *layer = step->layer;
    int8_t *hidden = layer->projection != NULL ? (int8_t *)(sums + layer->cells) : y;

    irk_lstm_sums(step, &layer->show, sums);
    for (int32_t i = 0; i < layer->cells; i++) {
        int32_t shown =
            irk_fixed_sigmoid(sums[i], 3) * irk_fixed_tanh(step->cells[i], 15 - layer->cell_bits);

        hidden[i] = (int8_t)irk_fit(irk_lstm_add(layer->hidden_zero, shown, layer->to_hidden), 7);
    }
    for (ptrdiff_t i = 0; layer->projection != NULL && i < layer->outputs; i++) {
        int32_t sum = irk_lstm_dot(layer->projection_bias != NULL ? layer->projection_bias[i] : 0,
            layer->projection + i * layer->cells, hidden, layer->hidden_zero, layer->cells);

        y[i] = (int8_t)irk_code(&layer->output, irk_scale_twice(sum, layer->to_output));
    }
}

IRK_KERNEL void irk_lstm_fixed(
    const struct irk_lstm_fixed *layer, const void *input, void *output, void *state, void *scratch)
{
    struct irk_lstm_step step = {layer, NULL, NULL, (int16_t *)scratch, 0};
    int16_t *sums = step.cells + layer->cells;

    for (; step.batch < layer->batches; step.batch++) {
        step.previous = NULL;
        if (state != NULL) {
            step.cells = (int16_t *)state + step.batch * layer->cells;
            step.previous = (const int8_t *)state + 2 * (ptrdiff_t)layer->batches * layer->cells
                + step.batch * layer->outputs;
        }
        for (int32_t i = 0; state == NULL && i < layer->cells; i++)
            step.cells[i] = 0;
        for (ptrdiff_t time = 0; time < layer->times; time++) {
            ptrdiff_t row = time * layer->row_steps[0] + step.batch * layer->row_steps[1];
            int8_t *y = (int8_t *)output + row * layer->outputs;

            step.x = (const int8_t *)input + row * layer->inputs;
            irk_lstm_update(&step, sums);
            irk_lstm_output(&step, sums, y);
            step.previous = y;
        }
    }
}
