/* RNN, GRU and LSTM. The matrix products are in the input's lane, and the gates in float64. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/ops/product.h"
#include "libcommon/ops/quantize.h"
#include "libcommon/ops/unary.h"

enum input { X, W, R, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum direction { FORWARD, REVERSE, BIDIRECTIONAL };

struct activation {
    ir_unary_loop *loop;
    float parameters[2];
};

struct sizes {
    int direction;
    bool batch_first;
    int64_t steps, batch, features, hidden, directions;
};

/* One direction of one node, running over one item of the batch. */
struct cell {
    struct sizes sizes;
    struct activation activations[3];
    double clip;
    bool variant; /* the attribute that the kind names */
    bool rounds_state;
    struct ir_tensor recurrence, operand, products;
    double *gates; /* the input's share and its bias, on entry to a step */
    double *fed_back, *recurrent_bias, *peepholes, *h, *c;
};

struct kind {
    int gates, activation_count;
    const char *activations[3], *variant;
    void (*step)(struct cell *cell);
    bool rounds_state; /* to 8 bits, on its way into each product */
};

static void activate(const struct cell *cell, int which, double *values, int64_t count)
{
    const struct activation *activation = &cell->activations[which];

    for (int64_t i = 0; cell->clip < INFINITY && i < count; i++)
        if (!isnan(values[i]))
            values[i] = fmax(fmin(values[i], cell->clip), -cell->clip);
    activation->loop(values, values, count, activation->parameters);
}

/* Sets `fed_back` to R state + its bias, for gates `first` to `end - 1`. */
static void feed_back(struct cell *cell, const double *state, int first, int end)
{
    int64_t hidden = cell->sizes.hidden, start = first * hidden, count = (end - first) * hidden;

    ir_store_reals(&cell->operand, IR_RUN_OF(0, hidden), state);
    if (cell->rounds_state)
        ir_round_dynamically(cell->operand.data, hidden);
    ir_store_reals(&cell->products, IR_RUN_OF(0, count), cell->recurrent_bias + start);
    ir_add_product(&(struct ir_plain_product){ir_lane_of(cell->operand.type), 1, count, hidden,
        {cell->operand.data, hidden, 1}, {ir_element(&cell->recurrence, start * hidden), 1, hidden},
        cell->products.data, count});
    ir_load_reals(&cell->products, IR_RUN_OF(0, count), cell->fed_back + start);
}

static void add_feedback(struct cell *cell, const double *state, int first, int end)
{
    feed_back(cell, state, first, end);
    for (int64_t i = first * cell->sizes.hidden; i < end * cell->sizes.hidden; i++)
        cell->gates[i] += cell->fed_back[i];
}

static void step_rnn(struct cell *cell)
{
    add_feedback(cell, cell->h, 0, 1);
    activate(cell, 0, cell->gates, cell->sizes.hidden);
    memcpy(cell->h, cell->gates, cell->sizes.hidden * sizeof(double));
}

static void step_gru(struct cell *cell)
{
    int64_t hidden = cell->sizes.hidden;
    double *update = cell->gates, *reset = update + hidden, *candidate = reset + hidden;

    add_feedback(cell, cell->h, 0, 2);
    activate(cell, 0, update, 2 * hidden);
    if (cell->variant) {
        feed_back(cell, cell->h, 2, 3);
        for (int64_t i = 0; i < hidden; i++)
            candidate[i] += reset[i] * cell->fed_back[2 * hidden + i];
    } else {
        for (int64_t i = 0; i < hidden; i++)
            reset[i] *= cell->h[i];
        add_feedback(cell, reset, 2, 3);
    }
    activate(cell, 1, candidate, hidden);
    for (int64_t i = 0; i < hidden; i++)
        cell->h[i] = (1 - update[i]) * candidate[i] + update[i] * cell->h[i];
}

static void step_lstm(struct cell *cell)
{
    int64_t hidden = cell->sizes.hidden;
    double *in = cell->gates, *out = in + hidden, *forget = out + hidden, *fresh = forget + hidden;
    const struct activation *squash = &cell->activations[2];

    add_feedback(cell, cell->h, 0, 4);
    for (int64_t i = 0; i < hidden; i++) {
        in[i] += cell->peepholes[i] * cell->c[i];
        forget[i] += cell->peepholes[2 * hidden + i] * cell->c[i];
    }
    activate(cell, 0, in, hidden);
    activate(cell, 0, forget, hidden);
    activate(cell, 1, fresh, hidden);
    for (int64_t i = 0; i < hidden; i++) {
        cell->c[i] = (cell->variant ? 1 - in[i] : forget[i]) * cell->c[i] + in[i] * fresh[i];
        out[i] += cell->peepholes[hidden + i] * cell->c[i];
    }
    activate(cell, 0, out, hidden);
    squash->loop(cell->c, cell->h, hidden, squash->parameters);
    for (int64_t i = 0; i < hidden; i++)
        cell->h[i] *= out[i];
}

static const struct kind rnn = {1, 1, {"Tanh"}, "", step_rnn};
static const struct kind gru = {3, 2, {"Sigmoid", "Tanh"}, "linear_before_reset", step_gru};
static const struct kind lstm = {4, 3, {"Sigmoid", "Tanh", "Tanh"}, "input_forget", step_lstm};
static const struct kind dynamic_lstm = {
    4, 3, {"Sigmoid", "Tanh", "Tanh"}, "input_forget", step_lstm, true};

IR_UNARY_LOOP(affine_f64, double, beta + alpha * x)
IR_UNARY_LOOP(scaled_tanh_f64, double, tanh(beta *x) * alpha)

static const struct ir_op *activation_named(const char *name)
{
    static const struct ir_unary affine_loop = {"f", {NULL, affine_f64}},
                                 scaled_loop = {"f", {NULL, scaled_tanh_f64}};
    static const struct ir_attribute_spec affine_parameters[] = {IR_FLOAT_OR("alpha", 1),
        IR_FLOAT_OR("beta", 0), {NULL}},
                                          scaled_parameters[] = {IR_FLOAT_OR("alpha", 1),
                                              IR_FLOAT_OR("beta", 1), {NULL}};
    /* These two are operators no more, so the table does not have their rows. */
    static const struct ir_op affine = {.detail = &affine_loop, .attributes = affine_parameters};
    static const struct ir_op scaled = {.detail = &scaled_loop, .attributes = scaled_parameters};
    static const char *const operators[] = {"Sigmoid", "Tanh", "Relu", "LeakyRelu",
        "ThresholdedRelu", "HardSigmoid", "Elu", "Softsign", "Softplus"};

    for (int i = 0; i < IR_COUNT(operators); i++)
        if (strcasecmp(name, operators[i]) == 0)
            return ir_op_find("", operators[i]);
    if (strcasecmp(name, "Affine") == 0)
        return &affine;
    return strcasecmp(name, "ScaledTanh") == 0 ? &scaled : NULL;
}

/* Each activation takes as many of the listed alphas and betas as it has parameters. */
static bool read_activations(
    const struct ir_call *call, int64_t direction, struct activation *chosen)
{
    const struct kind *kind = call->node->op->detail;
    int count, listed[2], used[2] = {0, 0};
    const char *const *names = ir_attr_strings(call->node, "activations", &count);
    const float *values[2] = {ir_attr_floats(call->node, "activation_alpha", &listed[0]),
        ir_attr_floats(call->node, "activation_beta", &listed[1])};

    for (int i = 0; i < (direction + 1) * kind->activation_count; i++) {
        int slot = i % kind->activation_count;

        if (count != 0 && i >= count)
            return IR_INVALID(call, "it lists %d activations, too few for its directions", count);
        const struct ir_op *op = activation_named(count != 0 ? names[i] : kind->activations[slot]);

        if (op == NULL)
            return IR_INVALID(call, "\"%s\" is not an activation of recurrent cells", names[i]);
        chosen[slot].loop = ((const struct ir_unary *)op->detail)->loops[IR_LANE_F64];
        for (int k = 0; k < 2 && op->attributes != NULL && op->attributes[k].name != NULL; k++)
            chosen[slot].parameters[k] =
                used[k] < listed[k] ? values[k][used[k]++] : op->attributes[k].real;
    }
    return true;
}

bool ir_lists_usual_activations(const struct ir_node *node)
{
    const struct kind *kind = node->op->detail;
    int count = 0;
    const char *const *names = ir_attr_strings(node, "activations", &count);

    for (int i = 0; i < count; i++)
        if (strcasecmp(names[i], kind->activations[i % kind->activation_count]) != 0)
            return false;
    return count > 0;
}

static bool read_sizes(const struct ir_call *call, struct sizes *sizes)
{
    if (!ir_check_rank(call, X, 3, 3) || !ir_check_rank(call, R, 3, 3))
        return false;
    sizes->direction = ir_get_choice(call->node, "direction");
    struct ir_shape x = ir_arg_shape(call, X, 3);

    sizes->batch_first = ir_get_flag(call->node, "layout");
    sizes->steps = x.dims[sizes->batch_first];
    sizes->batch = x.dims[!sizes->batch_first];
    sizes->features = x.dims[2];
    sizes->hidden = ir_attr(call->node, "hidden_size") != NULL
        ? ir_get_int(call->node, "hidden_size")
        : ir_arg_shape(call, R, 3).dims[2];
    sizes->directions = sizes->direction == BIDIRECTIONAL ? 2 : 1;
    return sizes->hidden == IR_UNKNOWN
        || ir_check_range(call, "hidden_size", sizes->hidden, 1, IR_MAX_ELEMENTS);
}

static bool infer_recurrent(struct ir_call *call)
{
    const struct kind *kind = call->node->op->detail;
    struct activation activations[3];
    struct sizes s;

    if (!ir_check_types(call, "f000i0") || !read_sizes(call, &s)
        || !read_activations(call, s.directions - 1, activations))
        return false;
    int64_t rows = ir_dim_multiply(s.hidden, kind->gates);
    struct ir_shape state = s.batch_first ? IR_SHAPE(s.batch, s.directions, s.hidden)
                                          : IR_SHAPE(s.directions, s.batch, s.hidden);

    for (int i = 1; i <= (kind->step == step_lstm ? 2 : 1); i++)
        ir_yield(call, i, call->inputs[X]->type, state);
    if (!ir_check_shape(call, W, IR_SHAPE(s.directions, rows, s.features))
        || !ir_check_shape(call, R, IR_SHAPE(s.directions, rows, s.hidden))
        || !ir_check_shape(call, BIAS, IR_SHAPE(s.directions, ir_dim_multiply(rows, 2)))
        || !ir_check_shape(call, LENGTHS, IR_SHAPE(s.batch))
        || !ir_check_shape(call, INITIAL_H, state) || !ir_check_shape(call, INITIAL_C, state)
        || !ir_check_shape(call, PEEPHOLES, IR_SHAPE(s.directions, ir_dim_multiply(s.hidden, 3))))
        return false;
    ir_shape_insert(&state, s.batch_first, s.steps);
    return ir_yield_shape(call, state);
}

static void load_or_zero(const struct ir_call *call, int index, struct ir_line line, double *values)
{
    if (ir_arg(call, index) != NULL)
        ir_load_reals(call->inputs[index], line, values);
    else
        memset(values, 0, line.count * sizeof *values);
}

/* `shares` holds W x and its bias for every step and item, in the order of X. */
static bool run_item(struct ir_call *call, struct cell *cell, const struct ir_tensor *shares,
    int64_t direction, int64_t item)
{
    const struct kind *kind = call->node->op->detail;
    const struct sizes *s = &cell->sizes;
    int64_t length = ir_arg(call, LENGTHS) ? ir_tensor_int(call->inputs[LENGTHS], item) : s->steps;
    int64_t slot = s->batch_first ? item * s->directions + direction : direction * s->batch + item;
    int64_t rows = kind->gates * s->hidden;
    struct ir_line state = IR_RUN_OF(slot * s->hidden, s->hidden);

    if (!ir_check_range(call, "a sequence's length", length, 0, s->steps))
        return false;
    if (length == 0)
        return true;
    load_or_zero(call, INITIAL_H, state, cell->h);
    load_or_zero(call, INITIAL_C, state, cell->c);
    for (int64_t i = 0; i < length; i++) {
        int64_t time = s->direction == REVERSE || direction == 1 ? length - 1 - i : i;
        int64_t source = s->batch_first ? item * s->steps + time : time * s->batch + item;
        int64_t target = s->batch_first ? source * s->directions + direction
                                        : time * s->directions * s->batch + slot;

        ir_load_reals(shares, IR_RUN_OF(source * rows, rows), cell->gates);
        kind->step(cell);
        ir_store_reals(&call->outputs[0], IR_RUN_OF(target * s->hidden, s->hidden), cell->h);
    }
    for (int i = 1; i <= 2; i++)
        if (ir_result(call, i) != NULL)
            ir_store_reals(&call->outputs[i], state, i == 1 ? cell->h : cell->c);
    return true;
}

static bool run_direction(
    struct ir_call *call, struct cell *cell, struct ir_tensor *shares, int64_t direction)
{
    const struct sizes *s = &cell->sizes;
    int64_t count = shares->shape.dims[0], rows = shares->shape.dims[1];

    if (!read_activations(call, direction, cell->activations))
        return false;
    cell->recurrence.data = ir_element(call->inputs[R], direction * rows * s->hidden);
    load_or_zero(call, BIAS, IR_RUN_OF(2 * direction * rows, rows), cell->gates);
    load_or_zero(call, BIAS, IR_RUN_OF((2 * direction + 1) * rows, rows), cell->recurrent_bias);
    load_or_zero(
        call, PEEPHOLES, IR_RUN_OF(3 * direction * s->hidden, 3 * s->hidden), cell->peepholes);
    for (int64_t i = 0; i < count; i++)
        ir_store_reals(shares, IR_RUN_OF(i * rows, rows), cell->gates);
    ir_add_product(&(struct ir_plain_product){ir_lane_of(shares->type), count, rows, s->features,
        {call->inputs[X]->data, s->features, 1},
        {ir_element(call->inputs[W], direction * rows * s->features), 1, s->features}, shares->data,
        rows});
    for (int64_t item = 0; item < s->batch; item++)
        if (!run_item(call, cell, shares, direction, item))
            return false;
    return true;
}

static bool recurrent_in_lane(struct ir_call *call)
{
    const struct kind *kind = call->node->op->detail;
    enum ir_type type = call->inputs[X]->type;
    struct cell cell = {.clip = ir_get_float(call->node, "clip"),
        .variant = ir_get_flag(call->node, kind->variant),
        .rounds_state = kind->rounds_state,
        .recurrence.type = type};

    if (!read_sizes(call, &cell.sizes))
        return false;
    int64_t hidden = cell.sizes.hidden, room = 4 * hidden;
    struct ir_tensor shares = {
        type, IR_SHAPE(cell.sizes.steps * cell.sizes.batch, kind->gates * hidden)};
    double *memory = IR_SCRATCH(call, double, 8 * room);

    if (memory == NULL
        || !ir_check_steps(
            call, (double)ir_tensor_elements(&shares) * (double)(hidden + cell.sizes.features))
        || !ir_tensor_allocate(call->arena, &shares, call->node, call->error))
        return false;
    double **lists[] = {
        &cell.gates, &cell.fed_back, &cell.recurrent_bias, &cell.peepholes, &cell.h, &cell.c};

    for (int i = 0; i < IR_COUNT(lists); i++, memory += room)
        *lists[i] = memory;
    cell.operand = (struct ir_tensor){type, .data = memory};
    cell.products = (struct ir_tensor){type, .data = memory + room};
    for (int i = 0; i < 3; i++)
        if (ir_result(call, i) != NULL)
            ir_fill(&call->outputs[i], NULL);
    for (int64_t direction = 0; direction < cell.sizes.directions; direction++)
        if (!run_direction(call, &cell, &shares, direction))
            return false;
    return true;
}

static bool run_recurrent(struct ir_call *call)
{
    if (ir_result(call, 0) == NULL && !ir_yield_allocated(call, 0, call->outputs[0].shape))
        return false;
    return ir_run_in_lane(call, recurrent_in_lane);
}

/* DynamicQuantizeLSTM has LSTM's inputs, with W and R as transposed codes, and then their grids. */
enum { W_SCALE = PEEPHOLES + 1, DYNAMIC_INPUTS = W_SCALE + 4 };

struct float_form {
    struct ir_call call;
    const struct ir_tensor *inputs[W_SCALE];
    struct ir_tensor reals[R + 1]; /* X, W and R; the last two have no data */
};

static int scale_index(int weights)
{
    return W_SCALE + 2 * (weights - W);
}

static bool check_codes(const struct ir_call *call, int weights)
{
    struct ir_shape codes = ir_arg_shape(call, weights, 3);

    if (!ir_check_rank(call, weights, 3, 3))
        return false;
    for (int i = scale_index(weights); i <= scale_index(weights) + 1; i++) {
        if (ir_arg(call, i) == NULL)
            return IR_INVALID(call, "input %d is missing", i);
        if (!ir_check_shape(call, i,
                ir_arg_shape(call, i, 1).rank == 2 ? IR_SHAPE(codes.dims[0], codes.dims[2])
                                                   : IR_SHAPE(codes.dims[0])))
            return false;
    }
    return true;
}

static bool open_float_form(const struct ir_call *call, struct float_form *form)
{
    if (!ir_check_types(call, "fii0i0000i0i") || !check_codes(call, W) || !check_codes(call, R))
        return false;
    if (call->inputs[X]->type != IR_F32)
        return IR_INVALID(
            call, "input 0 is %s; it must be float32", ir_type_name(call->inputs[X]->type));
    form->call = *call;
    form->call.inputs = form->inputs;
    form->call.input_count = W_SCALE;
    form->reals[X] = *call->inputs[X];
    for (int i = W; i <= R; i++) {
        struct ir_shape codes = ir_arg_shape(call, i, 3);

        form->reals[i] =
            (struct ir_tensor){IR_F32, IR_SHAPE(codes.dims[0], codes.dims[2], codes.dims[1])};
    }
    for (int i = 0; i < W_SCALE; i++)
        form->inputs[i] = i <= R ? &form->reals[i] : call->inputs[i];
    return true;
}

static bool infer_dynamic(struct ir_call *call)
{
    struct float_form form;

    return open_float_form(call, &form) && infer_recurrent(&form.call);
}

static bool dequantize_weights(const struct ir_call *call, int index, struct ir_tensor *reals)
{
    const struct ir_tensor *scales = call->inputs[scale_index(index)];
    const struct ir_tensor *zeros = call->inputs[scale_index(index) + 1];
    int64_t rows = reals->shape.dims[1], depth = reals->shape.dims[2];
    struct ir_tensor codes;

    if (!ir_view_as(call, call->inputs[index], IR_F32, &codes)
        || !ir_tensor_allocate(call->arena, reals, call->node, call->error))
        return false;
    ir_tensor_permute(&codes, (int64_t[]){0, 2, 1}, reals);
    for (int64_t row = 0; row < reals->shape.dims[0] * rows; row++) {
        float scale = (float)ir_tensor_real(scales, scales->shape.rank == 2 ? row : row / rows);
        float zero = (float)ir_tensor_real(zeros, zeros->shape.rank == 2 ? row : row / rows);
        float *weights = ir_element(reals, row * depth);

        for (int64_t i = 0; i < depth; i++)
            weights[i] = (weights[i] - zero) * scale;
    }
    return true;
}

static bool run_dynamic(struct ir_call *call)
{
    struct float_form form;

    if (!open_float_form(call, &form)
        || !ir_tensor_copy(call->arena, call->inputs[X], &form.reals[X], call->error)
        || !dequantize_weights(call, W, &form.reals[W])
        || !dequantize_weights(call, R, &form.reals[R]))
        return false;
    ir_round_dynamically(form.reals[X].data, ir_tensor_elements(&form.reals[X]));
    return run_recurrent(&form.call);
}

static int64_t recurrent_macs(const struct ir_node *node)
{
    int64_t weights =
        ir_shape_elements(ir_input_shape(node, W)) + ir_shape_elements(ir_input_shape(node, R));

    return ir_macs_of((double)ir_shape_product(ir_input_shape(node, X), 0, 2) * (double)weights);
}

#define CELL(op, inputs) \
    op, NULL, 1, {3, inputs}, IR_RECURRENT, infer_recurrent, run_recurrent, NULL, recurrent_macs

static const struct ir_attribute_spec dynamic_quantize_lstm_attributes[] = {
    {"activation_alpha", IR_ATTR_FLOATS}, {"activation_beta", IR_ATTR_FLOATS},
    {"activations", IR_ATTR_STRINGS}, IR_FLOAT_OR("clip", INFINITY),
    IR_ONE_OF("direction", "forward", "reverse", "bidirectional"), IR_INT_OR("hidden_size", 0),
    IR_INT_OR("input_forget", 0), IR_INT_OR("layout", 0), {NULL}};
static const struct ir_attribute_spec gru_attributes[] = {{"activation_alpha", IR_ATTR_FLOATS},
    {"activation_beta", IR_ATTR_FLOATS}, {"activations", IR_ATTR_STRINGS},
    IR_FLOAT_OR("clip", INFINITY), IR_ONE_OF("direction", "forward", "reverse", "bidirectional"),
    IR_INT_OR("hidden_size", 0), IR_INT_OR("layout", 0), IR_INT_OR("linear_before_reset", 0),
    {NULL}};
static const struct ir_attribute_spec rnn_attributes[] = {{"activation_alpha", IR_ATTR_FLOATS},
    {"activation_beta", IR_ATTR_FLOATS}, {"activations", IR_ATTR_STRINGS},
    IR_FLOAT_OR("clip", INFINITY), IR_ONE_OF("direction", "forward", "reverse", "bidirectional"),
    IR_INT_OR("hidden_size", 0), IR_INT_OR("layout", 0), {NULL}};

const struct ir_op ir_recurrent_ops[] = {
    {"DynamicQuantizeLSTM", "com.microsoft", 1, {3, DYNAMIC_INPUTS}, IR_RECURRENT, infer_dynamic,
        run_dynamic, NULL, recurrent_macs, &dynamic_lstm, .roles = "dwwbgddwq",
        .attributes = dynamic_quantize_lstm_attributes},
    {CELL("GRU", 6), &gru, .roles = "dwwbgd", .attributes = gru_attributes},
    {CELL("LSTM", 8), &lstm, .roles = "dwwbgddw", .attributes = dynamic_quantize_lstm_attributes},
    {CELL("RNN", 6), &rnn, .roles = "dwwbgd", .attributes = rnn_attributes},
    {NULL},
};
