/* RNN, GRU and LSTM. */
#include <math.h>
#include <string.h>

#include "libcommon/kernels/device/recurrent_fixed.h"
#include "libcommon/layers/recurrence.h"
#include "libcommon/program/products.h"

enum { INPUT, FORWARD, RECURRENT, BIAS, LENGTHS, FIRST_STATE, PEEPHOLES = 7 };

struct recurrence {
    const struct ir_node *node;
    int64_t directions, times, batches, hidden, rows;
    bool batch_first;
    int states; /* the hidden one, and an LSTM's cell */
    bool is_integer;
};

/* The integer kernel sums the codes of an input that has any, so their scale joins the weights'. */
static float unit_of(const struct recurrence *r, int weights)
{
    const struct ir_quant *grid = r->node->inputs[INPUT]->quant;

    return r->is_integer && weights == FORWARD && grid != NULL ? grid->scales[0] : 1;
}

/* One direction's weights as a dense layer's. */
static struct irk_weights weights_of(
    struct ir_lowering *l, const struct recurrence *r, int input, int64_t direction)
{
    struct ir_value part = *r->node->inputs[input];
    int64_t depth = part.shape.dims[2], first = direction * r->rows * depth;
    struct ir_quant by_row;

    if (!ir_is_constant(&part))
        return (struct irk_weights){.bits = 32, .depth = (int32_t)depth};
    if (part.codes != NULL && (part.quant->count == 1 || part.quant->axis == 1)) {
        by_row = *ir_quant_copy(l->arena, part.quant);
        for (int i = 0; i < by_row.count; i++)
            by_row.scales[i] *= unit_of(r, input);
        by_row.axis = 0;
        part.quant = &by_row;
        part.codes = (const char *)part.codes + first * (int64_t)ir_type_size(by_row.type);
    } else if (part.quant == NULL) {
        part.data = (char *)part.data + first * (int64_t)ir_type_size(part.type);
    } else {
        part = (struct ir_value){
            .type = IR_F32, .data = (float *)ir_constant_reals(l->arena, &part) + first};
    }
    part.shape = IR_SHAPE(r->rows, depth);
    return ir_real_weights(
        l, &(struct ir_filter){.weights = &part, .channels = r->rows, .depth = depth});
}

static struct irk_sequence sequence_of(
    struct ir_lowering *l, const struct recurrence *r, int64_t direction)
{
    const struct ir_node *node = r->node;
    int32_t times = (int32_t)r->times, batches = (int32_t)r->batches, hidden = (int32_t)r->hidden;
    int32_t depth = (int32_t)ir_input_shape(node, INPUT)->dims[2],
            both = (int32_t)r->directions * hidden;

    return (struct irk_sequence){
        .times = times,
        .batches = batches,
        .hidden = hidden,
        .reverse = direction == 1 || ir_word_is(node, "direction", "reverse"),
        .input_steps = {r->batch_first ? depth : batches * depth,
            r->batch_first ? times * depth : depth},
        .output_steps = {r->batch_first ? both : batches * both,
            r->batch_first ? times * both : hidden},
        .output_start = (int32_t)direction * (r->batch_first ? hidden : batches * hidden),
        .forward = weights_of(l, r, FORWARD, direction),
        .recurrent = weights_of(l, r, RECURRENT, direction),
        .input = ir_operand_of(l, node->inputs[INPUT]).format,
        .output = ir_operand_of(l, ir_output(node, 0)).format,
    };
}

/* One direction's share of a constant. NULL if the input is absent or computed. */
static const float *share_of(
    struct ir_lowering *l, const struct recurrence *r, int input, int64_t direction)
{
    const struct ir_value *value = ir_input(r->node, input);

    return ir_is_constant(value)
        ? ir_constant_reals(l->arena, value) + direction * value->shape.dims[1]
        : NULL;
}

static const float *paired_bias(
    struct ir_lowering *l, const struct recurrence *r, const float *bias)
{
    float *paired = bias != NULL ? IR_NEW(l->arena, float, 2 * r->rows) : NULL;

    for (int64_t i = 0; paired != NULL && i < 2 * r->rows; i++)
        paired[i] = bias[i % 2 * r->rows + i / 2];
    return ir_keep(l, paired, IR_F32, 2 * r->rows);
}

const char *ir_find_cell_activations(
    const struct ir_node *node, int64_t direction, struct irk_activation found[3])
{
    int wanted = ir_is(node, "RNN") ? 1 : ir_is(node, "GRU") ? 2 : 3, count;
    int listed[2], used[2] = {0};
    const char *const *names = ir_attr_strings(node, "activations", &count);
    const float *values[] = {ir_attr_floats(node, "activation_alpha", &listed[0]),
        ir_attr_floats(node, "activation_beta", &listed[1])};

    /* Each activation, in either direction, takes the next of the values that it has a use for. */
    for (int at = 0; at < (direction + 1) * wanted; at++) {
        int i = at % wanted;
        const char *name = at < count ? names[at] : i == 0 && wanted > 1 ? "Sigmoid" : "Tanh";

        found[i] = ir_activation_named(name);
        if (found[i].function == NULL)
            return name;
        for (int k = 0; k < ir_activation_parameter_count(name); k++)
            if (used[k] < listed[k])
                *(k == 0 ? &found[i].alpha : &found[i].beta) = values[k][used[k]++];
    }
    return NULL;
}

static bool find_activations(struct ir_lowering *l, const struct ir_node *node, int64_t direction,
    struct irk_recurrent *layer)
{
    struct irk_activation found[3] = {{0}};
    const char *unknown = ir_find_cell_activations(node, direction, found);

    layer->gate = found[0];
    layer->candidate = found[1];
    layer->squash = found[2];
    return unknown == NULL
        || ir_refuse(l, "there is no portable kernel for its activation %s", unknown);
}

static int32_t cell_of(const struct ir_node *node)
{
    if (ir_is(node, "LSTM"))
        return ir_get_flag(node, "input_forget") ? IRK_LSTM_COUPLED : IRK_LSTM;
    if (ir_is(node, "GRU"))
        return ir_get_flag(node, "linear_before_reset") ? IRK_GRU_LINEAR_FIRST : IRK_GRU;
    return IRK_RNN;
}

/* One direction of a state tensor, which is on `side`, against that state in the kernel's room. */
static struct ir_strided state_view(
    const struct recurrence *r, int64_t direction, int state, int side)
{
    struct ir_strided view = ir_dense_view(&IR_SHAPE(r->batches, r->hidden));

    view.steps[side][0] = r->batch_first ? r->directions * r->hidden : r->hidden;
    view.starts[side] = direction * r->hidden * (r->batch_first ? 1 : r->batches);
    view.starts[1 - side] = state * r->batches * r->hidden;
    return view;
}

static bool runs_whole_length(const struct recurrence *r)
{
    const struct ir_value *lengths = ir_input(r->node, LENGTHS);

    for (int64_t i = 0; lengths != NULL && i < r->batches; i++)
        if (!ir_is_constant(lengths) || ir_tensor_int(&lengths->tensor, i) != r->times)
            return false;
    return true;
}

/* Copies one direction's share of each parameter that is not a constant to the end of `work`. */
static void copy_computed(struct ir_lowering *l, const struct recurrence *r, int64_t direction,
    struct ir_operand work, struct irk_recurrent *layer)
{
    static const int inputs[IRK_PARAMETERS] = {FORWARD, RECURRENT, BIAS, PEEPHOLES, LENGTHS};

    for (int i = 0; i < IRK_PARAMETERS; i++) {
        const struct ir_value *value = ir_input(r->node, inputs[i]);

        if (i == IRK_LENGTHS ? runs_whole_length(r) : value == NULL || ir_is_constant(value))
            continue;

        int64_t count = ir_shape_elements(&value->shape) / (i == IRK_LENGTHS ? 1 : r->directions);
        struct ir_strided view = ir_dense_view(&IR_SHAPE(count));
        struct ir_operand room = ir_borrow_like(
            l, &IR_SHAPE(count), ir_plain_format(i == IRK_LENGTHS ? IR_I32 : IR_F32));

        if (i == IRK_BIAS)
            view = (struct ir_strided){2, {r->rows, 2}, {{1, r->rows}, {2, 1}}};
        view.starts[0] = i == IRK_LENGTHS ? 0 : direction * count;
        layer->computed[i] = (int32_t)((room.at - work.at) / 4);
        ir_emit_copy(l, r->node->graph, &view, ir_operand_of(l, value), room);
    }
}

static int32_t fixed_point_of(double real)
{
    return (int32_t)fmin(fmax(rint(real * IRK_ONE), -IRK_LARGEST_TERM), IRK_LARGEST_TERM);
}

static const int32_t *fixed_bias(
    struct ir_lowering *l, const struct recurrence *r, const struct irk_recurrent *reals)
{
    int64_t late = reals->cell == IRK_GRU_LINEAR_FIRST ? r->hidden : 0;
    int32_t *bias = IR_NEW(l->arena, int32_t, r->rows + late);

    for (int64_t row = 0; reals->bias != NULL && row < r->rows; row++) {
        double second = reals->bias[r->rows + row];
        bool is_late = row >= r->rows - late;

        bias[row] = fixed_point_of(reals->bias[row] + (is_late ? 0 : second));
        if (is_late)
            bias[row + late] = fixed_point_of(second);
    }
    return ir_keep(l, bias, IR_I32, r->rows + late);
}

static const int32_t *fixed_peepholes(struct ir_lowering *l, const float *reals, int64_t count)
{
    int32_t *peepholes = reals != NULL ? IR_NEW(l->arena, int32_t, count) : NULL;

    for (int64_t i = 0; peepholes != NULL && i < count; i++)
        peepholes[i] = fixed_point_of(reals[i]);
    return ir_keep(l, peepholes, IR_I32, count);
}

static const uint16_t *tanh_points(struct ir_lowering *l)
{
    uint16_t *points = IR_NEW(l->arena, uint16_t, IRK_TANH_POINTS);

    for (int i = 0; i < IRK_TANH_POINTS; i++)
        points[i] = (uint16_t)lrint(ldexp(tanh((double)i / IRK_TANH_POINTS_A_UNIT), 15));
    return ir_keep(l, points, IR_U16, IRK_TANH_POINTS);
}

static struct irk_gate fixed_gate(struct irk_activation activation)
{
    static const char *const names[IRK_GATE_ON_REALS] = {"Sigmoid", "Tanh", "Relu"};

    for (int32_t gating = 0; gating < IRK_GATE_ON_REALS; gating++)
        if (activation.function == ir_real_function(names[gating]))
            return (struct irk_gate){gating};
    return (struct irk_gate){IRK_GATE_ON_REALS, activation};
}

/* On a Cortex-M4, as counted on QEMU. */
static int64_t integer_instructions(const struct recurrence *r, const struct irk_sequence *s)
{
    double product = s->forward.bits == 8 ? 1.7 : 25;
    double row = 200 + product * (s->forward.depth + s->recurrent.depth);

    return r->times * r->batches
        * (int64_t)((double)r->rows * row + 60.0 * s->forward.depth + 200.0 * s->hidden);
}

/* `layer` has its bias and its peepholes as the node does, and they are not kept yet. */
static bool emit_kernel(struct ir_lowering *l, const struct recurrence *r,
    struct irk_recurrent layer, const struct ir_operand *operands)
{
    if (!r->is_integer) {
        layer.bias = paired_bias(l, r, layer.bias);
        layer.peepholes = ir_keep(l, layer.peepholes, IR_F32, 3 * r->hidden);
        return ir_emit(l, "recurrent", &layer, operands);
    }

    struct irk_recurrent_fixed fixed = {layer.sequence, layer.cell, fixed_bias(l, r, &layer),
        fixed_peepholes(l, layer.peepholes, 3 * r->hidden), tanh_points(l),
        layer.computed[IRK_LENGTHS], isinf(layer.clip) ? INT32_MAX : fixed_point_of(layer.clip),
        fixed_gate(layer.gate), fixed_gate(layer.candidate), fixed_gate(layer.squash)};

    if (!ir_emit(l, "recurrent_fixed", &fixed, operands))
        return false;
    ir_set_instructions(l, integer_instructions(r, &layer.sequence));
    return true;
}

static bool emit_direction(
    struct ir_lowering *l, const struct recurrence *r, int64_t direction, struct ir_operand room)
{
    static const float zero = 0;
    const struct ir_node *node = r->node;
    struct irk_recurrent layer = {sequence_of(l, r, direction), cell_of(node),
        share_of(l, r, BIAS, direction), share_of(l, r, PEEPHOLES, direction),
        .clip = ir_attr(node, "clip") != NULL ? ir_get_float(node, "clip") : INFINITY,
        .rounds_state = l->nesting > 0 && ir_attr(node, IR_ROUNDS_STATE) != NULL};
    struct ir_operand work = room;

    if (!find_activations(l, node, direction, &layer))
        return false;
    for (int state = 0; state < r->states; state++) {
        const struct ir_value *first = ir_input(node, FIRST_STATE + state);
        struct ir_strided view = state_view(r, direction, state, 0);

        if (first == NULL)
            view.starts[0] = view.steps[0][0] = view.steps[0][1] = 0;
        ir_emit_copy(l, node->graph, &view,
            first != NULL ? ir_operand_of(l, first) : ir_array_operand(l, &zero, IR_F32, 1), room);
    }
    work.at += 8 * r->batches * r->hidden;
    copy_computed(l, r, direction, work, &layer);
    if (!emit_kernel(l, r, layer,
            (struct ir_operand[]){ir_operand_of(l, node->inputs[INPUT]),
                ir_operand_of(l, ir_output(node, 0)), room, work}))
        return false;
    for (int state = 0; state < r->states; state++) {
        struct ir_strided view = state_view(r, direction, state, 1);

        if (ir_output(node, 1 + state) != NULL)
            ir_emit_copy(l, node->graph, &view, room, ir_operand_of(l, node->outputs[1 + state]));
    }
    return true;
}

bool ir_lower_recurrent(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *node = layer->head;
    const int64_t *input = ir_input_shape(node, INPUT)->dims,
                  *weights = ir_input_shape(node, RECURRENT)->dims;
    bool batch_first = ir_get_flag(node, "layout");
    struct recurrence r = {node, weights[0], input[batch_first], input[!batch_first], weights[2],
        weights[1], batch_first, ir_is(node, "LSTM") ? 2 : 1, ir_is_integer_recurrence(node)};

    if (!r.is_integer && runs_whole_length(&r) && layer->inputs.count == 1
        && ir_lower_fixed_lstm(l, layer))
        return true;

    int64_t work = (input[2] + 4 * r.hidden) * (r.is_integer ? 2 : 1);
    struct ir_operand room = ir_borrow(l, 4 * (2 * r.batches * r.hidden + work));

    return emit_direction(l, &r, 0, room) && (r.directions == 1 || emit_direction(l, &r, 1, room));
}
