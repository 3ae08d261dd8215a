/* Parameters of the kernels for RNN, GRU and LSTM. */
#ifndef IR_KERNELS_HOST_RECURRENCE_H
#define IR_KERNELS_HOST_RECURRENCE_H

#include "libcommon/kernels/device/lstm_fixed.h"
#include "libcommon/kernels/device/recurrent_fixed.h"
#include "libcommon/kernels/host/product.h"

enum { IR_RECURRENCE_TIMES = 48 }; /* whose inputs are multiplied together */

enum { IR_GATE, IR_CANDIDATE, IR_SQUASH, IR_ACTIVATIONS };

/* What one direction has of its own. Each gate's items start `width` apart. */
struct ir_gate_terms {
    const int32_t *bias; /* bits: one a row, then those that a GRU's reset gate scales */
    const float *forward_scales, *recurrent_scales; /* for integers */
    const int32_t *peepholes; /* bits, or NULL */
    struct irk_gate activations[IR_ACTIVATIONS];
    struct ir_function functions[IR_ACTIVATIONS]; /* the same for floats, where there is one */
};

/*
 * The inputs are the sequence, the two products' panels, with a matrix for each gate of each
 * direction, and any lengths, as int32. The output is floats of [time][direction][batch][hidden]
 * with two more times: the hidden state and the cell, which come with their first values. A piece
 * is one direction of one batch.
 */
struct ir_recurrence {
    enum irk_cell cell;
    float clip; /* infinite for none */
    int32_t fixed_clip;
    bool is_reversed; /* the first direction; a second always is */
    int64_t times, directions, batches, features, hidden, gates;
    int64_t width, input_width; /* `hidden` and `features` in whole bunches of vectors */
    int64_t time_stride, batch_stride; /* of the sequence, in floats */
    struct ir_product forward, recurrent; /* over the gates of one direction, into the scratch */
    struct ir_gate_terms terms[2];
    /* With these it is irk_recurrent_fixed, bit for bit. */
    const uint16_t *tanh_points;
    bool reads_steps; /* the sequence holds steps from a zero point, and has no exponents */
};

/* The scratch's words: four vectors of state, the gates fed back, and each time's gates and input.
 */
static inline int64_t ir_recurrence_words(const struct ir_recurrence *layer)
{
    return (4 + layer->gates) * layer->width
        + layer->forward.block_rows * (layer->gates * layer->width + layer->input_width);
}

enum { IR_ADMIT_GATE, IR_KEEP_GATE, IR_NEWS_GATE, IR_SHOW_GATE, IR_LSTM_GATES };
enum { IR_FORWARD, IR_FEEDBACK, IR_PROJECTION, IR_LSTM_PRODUCTS };

/*
 * irk_lstm_fixed, bit for bit. The inputs are its input and its state, and then a list of the
 * products' panels. Its codes are signed. A piece is a batch.
 */
struct ir_fixed_lstm {
    const struct irk_lstm_fixed *layer;
    const struct irk_lstm_gate *gates[IR_LSTM_GATES];
    int64_t width; /* the cells in whole bunches of vectors: how far apart the gates' sums lie */
    int64_t room; /* words for any product's row or sums */
    const int16_t *sigmoid, *tanh,
        *cell_tanh; /* of each 16-bit code from the lowest, and one spare */
    const int16_t *peepholes[IR_LSTM_GATES]; /* with slack */
    struct ir_product products[IR_LSTM_PRODUCTS];
    int64_t depths[IR_LSTM_PRODUCTS];
};

/* The scratch's words, ahead of a product's own: two kinds of sums, the cells, and a row of halves.
 */
static inline int64_t ir_fixed_lstm_words(const struct ir_fixed_lstm *lstm)
{
    return 4 * lstm->room;
}

#endif
