/* The step for RNN, GRU and LSTM, in float or in integers. */
#include <math.h>
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/layers/recurrence.h"
#include "libcommon/ops/call.h"
#include "libcommon/program/lowering.h"

enum { INPUT, FORWARD, RECURRENT, BIAS, LENGTHS, FIRST_STATE, PEEPHOLES = 7 };

static void describe(
    const struct ir_planner *p, const struct ir_node *node, struct ir_recurrence *layer)
{
    const int64_t *input = node->inputs[INPUT]->shape.dims;
    const int64_t *weights = node->inputs[RECURRENT]->shape.dims, bunch = 4 * p->kernels->lanes;
    bool batch_first = ir_get_flag(node, "layout");

    *layer = (struct ir_recurrence){
        .clip = ir_attr(node, "clip") != NULL ? ir_get_float(node, "clip") : INFINITY,
        .is_reversed = ir_word_is(node, "direction", "reverse"),
        .times = input[batch_first],
        .directions = weights[0],
        .batches = input[!batch_first],
        .features = input[2],
        .hidden = weights[2],
        .gates = weights[1] / weights[2],
        .width = IR_ROUND_UP(weights[2], bunch),
        .input_width = IR_ROUND_UP(input[2], bunch)};
    if (layer->gates == 4)
        layer->cell = ir_get_flag(node, "input_forget") ? IRK_LSTM_COUPLED : IRK_LSTM;
    else if (layer->gates == 3)
        layer->cell = ir_get_flag(node, "linear_before_reset") ? IRK_GRU_LINEAR_FIRST : IRK_GRU;
}

/* A word for each row of `gates` gates, with each gate `width` long. */
static void *by_gate(
    struct ir_planner *p, const struct ir_recurrence *layer, const void *rows, int64_t gates)
{
    int32_t *spread = IR_NEW(p->arena, int32_t, 4 * layer->width);

    for (int64_t gate = 0; gate < gates; gate++)
        memcpy(spread + gate * layer->width, (const int32_t *)rows + gate * layer->hidden,
            (size_t)layer->hidden * sizeof *spread);
    return spread;
}

static bool read_activations(
    const struct ir_node *node, int64_t direction, struct ir_gate_terms *terms)
{
    struct irk_activation found[IR_ACTIVATIONS] = {{0}};

    if (ir_find_cell_activations(node, direction, found) != NULL)
        return false;
    for (int i = 0; i < IR_ACTIVATIONS; i++) {
        terms->activations[i].on_reals = found[i];
        terms->functions[i] = ir_vector_function(found[i]);
    }
    return true;
}

static bool read_float_terms(
    struct ir_planner *p, const struct ir_node *node, struct ir_recurrence *layer)
{
    int64_t rows = layer->gates * layer->hidden;
    int64_t late = layer->cell == IRK_GRU_LINEAR_FIRST ? layer->hidden : 0;
    const float *given = ir_input(node, BIAS) != NULL
        ? ir_planned_constant(p, node->inputs[BIAS], &p->temporary).data
        : NULL;
    const float *peepholes = ir_input(node, PEEPHOLES) != NULL
        ? ir_planned_constant(p, node->inputs[PEEPHOLES], &p->temporary).data
        : NULL;

    for (int64_t direction = 0; direction < layer->directions; direction++) {
        float *bias = IR_NEW(&p->temporary, float, rows + late);

        for (int64_t row = 0; given != NULL && row < rows; row++) {
            bias[row] = given[2 * direction * rows + row];
            bias[row < rows - late ? row : row + late] += given[(2 * direction + 1) * rows + row];
        }
        layer->terms[direction].bias = by_gate(p, layer, bias, layer->gates + (late > 0));
        if (peepholes != NULL)
            layer->terms[direction].peepholes =
                by_gate(p, layer, peepholes + 3 * direction * layer->hidden, 3);
        if (!read_activations(node, direction, &layer->terms[direction]))
            return false;
    }
    return true;
}

/* From the portable kernel's own descriptions, which the layer's program has for each direction. */
static bool read_integer_terms(
    struct ir_planner *p, const struct ir_layer *whole, struct ir_recurrence *layer)
{
    const struct ir_program *program = ir_program_of(&p->temporary, whole, &(struct ir_error){0});
    const struct ir_value *input = whole->head->inputs[INPUT];
    struct ir_gate_terms *terms = layer->terms;

    if (program == NULL || !ir_is_integer_recurrence(whole->head)
        || (input->quant != NULL && !ir_holds_codes(p, input)))
        return false;
    layer->reads_steps = input->quant != NULL;
    IR_EACH (call, program->calls) {
        const struct irk_recurrent_fixed *fixed = call->layer;

        if (call->kernel != ir_kernel_named("recurrent_fixed"))
            continue;
        *terms++ = (struct ir_gate_terms){
            by_gate(p, layer, fixed->bias, layer->gates + (layer->cell == IRK_GRU_LINEAR_FIRST)),
            by_gate(p, layer, fixed->sequence.forward.scales, layer->gates),
            by_gate(p, layer, fixed->sequence.recurrent.scales, layer->gates),
            fixed->peepholes != NULL ? by_gate(p, layer, fixed->peepholes, 3) : NULL,
            {fixed->gate, fixed->candidate, fixed->squash}};
        layer->fixed_clip = fixed->clip;
        layer->tanh_points =
            ir_arena_copy(p->arena, fixed->tanh_points, IRK_TANH_POINTS * sizeof(uint16_t));
    }
    return terms == layer->terms + layer->directions;
}

/* The product of `rows` operands with each gate's share of the weights, which it gives packed. */
static struct ir_view *describe_product(struct ir_planner *p, const struct ir_recurrence *layer,
    const struct ir_value *weights, int64_t rows, struct ir_product *product)
{
    bool fixed = layer->tanh_points != NULL;
    struct ir_view gates = *ir_borrowed_view(p,
        &(struct ir_tensor){fixed ? IR_I8 : IR_F32,
            IR_SHAPE(layer->directions * layer->gates, layer->hidden, weights->shape.dims[2])});
    struct ir_packing packing =
        ir_matrix_packing(p, ir_keep_view(p, ir_view_transposed(&gates, (int[]){0, 2, 1})),
            fixed ? IR_WORD_HALVES : IR_WORD_REAL);
    const struct ir_panels *panels = &packing.panels;

    *product = (struct ir_product){*panels, .row_count = rows, .block_rows = rows,
        .depth = ir_depth_for(p, panels, NULL),
        .epilogue = {fixed, fixed, .low = -INFINITY, .high = INFINITY,
            .output_stride = 4 * layer->gates * layer->width}};
    ir_loop_nest(&product->matrices,
        (struct ir_loop_axis){layer->gates, {4 * layer->width, 0, panels->count * panels->bytes}});
    ir_loop_nest(&product->rows, (struct ir_loop_axis){rows, {4 * layer->input_width}});
    return ir_packed_weights(p,
        &(struct ir_fusion){.weights = fixed ? weights->codes
                                             : ir_planned_constant(p, weights, &p->temporary).data},
        packing, true);
}

static struct ir_view *sequence_of(
    struct ir_planner *p, const struct ir_node *node, struct ir_recurrence *layer)
{
    const struct ir_value *input = node->inputs[INPUT];
    struct ir_map steps = {.from = ir_stored_grid(p, input)};
    bool batch_first = ir_get_flag(node, "layout");

    steps.from.scale = 1;

    struct ir_view *sequence = layer->reads_steps
        ? ir_add_map(p, p->kernels->convert, steps, ir_stored(p, input), IR_F32)
        : ir_reals(p, input);

    if (sequence->strides[2] != 1)
        sequence = ir_in_order(p, sequence, ir_row_major());
    layer->time_stride = sequence->strides[batch_first];
    layer->batch_stride = sequence->strides[!batch_first];
    return sequence;
}

/* Some times of the kernel's output, with their axes as the node has them. A state has no time. */
static struct ir_view *part_of(
    struct ir_planner *p, const struct ir_node *node, struct ir_view all, int state)
{
    int64_t times = all.shape.dims[0] - 2;
    bool batch_first = ir_get_flag(node, "layout");

    ir_view_narrow(&all, 0, state < 0 ? 0 : times + state, state < 0 ? times : 1, 1);
    if (state >= 0)
        ir_view_reshape(&all, &IR_SHAPE(all.shape.dims[1], all.shape.dims[2], all.shape.dims[3]));
    if (batch_first)
        all = ir_view_transposed(&all, state < 0 ? (int[]){2, 0, 1, 3} : (int[]){1, 0, 2});
    return ir_keep_view(p, all);
}

struct lengths {
    const struct ir_node *node;
    const struct ir_view *view;
    int64_t times;
};

static bool check_lengths(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct lengths *step = parameters;
    const struct ir_tensor lengths = ir_runner_tensor(runner, step->view);

    for (int64_t i = 0; i < ir_tensor_elements(&lengths); i++)
        if (!ir_check_range(&(struct ir_call){step->node, .error = error}, "a sequence's length",
                ir_tensor_int(&lengths, i), 0, step->times))
            return false;
    return true;
}

/* NULL for none. The interpreter refuses a length out of range, and the portable kernel bounds it.
 */
static const struct ir_view *lengths_of(
    struct ir_planner *p, const struct ir_node *node, const struct ir_recurrence *layer)
{
    if (ir_input(node, LENGTHS) == NULL)
        return NULL;

    struct lengths step = {
        node, ir_in_order(p, ir_stored(p, node->inputs[LENGTHS]), ir_row_major()), layer->times};

    if (layer->tanh_points == NULL)
        ir_add_step(p,
            (struct ir_step){
                .action = check_lengths, .parameters = IR_KEEP(p, step), .inputs = {step.view}});
    return step.view;
}

bool ir_plan_recurrence(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *whole)
{
    static const float zero = 0;
    struct ir_recurrence layer;

    if (!ir_has_fixed_recurrence(node) || ir_is_variable(ir_input(node, PEEPHOLES))
        || (ir_input(node, LENGTHS) != NULL && node->inputs[LENGTHS]->type != IR_I32))
        return false;
    describe(p, node, &layer);
    if (!(whole != NULL ? read_integer_terms(p, whole, &layer) : read_float_terms(p, node, &layer)))
        return false;

    int64_t together = IR_MIN(layer.times, IR_RECURRENCE_TIMES);
    struct ir_view *all = ir_new_view(p, IR_F32,
        &IR_SHAPE(layer.times + 2, layer.directions, layer.batches, layer.hidden), ir_row_major());
    struct ir_step step = {p->kernels->recurrence, .output = all,
        .inputs = {sequence_of(p, node, &layer),
            describe_product(p, &layer, node->inputs[FORWARD], together, &layer.forward),
            describe_product(p, &layer, node->inputs[RECURRENT], 1, &layer.recurrent),
            lengths_of(p, node, &layer)},
        .pieces = layer.directions * layer.batches,
        .cycles = ir_node_macs(node) / p->kernels->lanes};

    for (int state = 0; state < 2; state++) {
        const struct ir_value *first = ir_input(node, FIRST_STATE + state);
        struct ir_view *room = part_of(p, node, *all, state);
        struct ir_view *given = first != NULL
            ? ir_reals(p, first)
            : ir_borrowed_view(p, &(struct ir_tensor){IR_F32, IR_SCALAR, (void *)&zero});

        ir_add_copy(p, room, ir_keep_view(p, ir_view_broadcast(given, &room->shape)));
    }
    step.parameters = IR_KEEP(p, layer);
    step.scratch_bytes = 4
        * (ir_recurrence_words(&layer)
            + IR_RECURRENCE_TIMES * p->kernels->tile_vectors * p->kernels->lanes);
    ir_add_step(p, step);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            ir_define_reals(p, node->outputs[i], part_of(p, node, *all, i - 1));
    return true;
}
