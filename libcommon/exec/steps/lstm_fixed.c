/*
 * LiteRT's LSTM on bytes. The layer's own program still moves its state in and out, and a vector
 * kernel takes the place of the one call that does the work.
 */
#include <math.h>
#include <string.h>

#include "libcommon/exec/steps/steps.h"

enum { CODES = 1 << 16 };

struct stand_in {
    ir_host_kernel *kernel;
    struct ir_fixed_lstm lstm;
    const struct ir_view *panels[IR_LSTM_PRODUCTS];
};

static void run(const void *parameters, void *const *operands)
{
    const struct stand_in *s = parameters;
    const void *panels[IR_LSTM_PRODUCTS] = {NULL};
    char *scratch = operands[3];

    for (int i = 0; i < IR_LSTM_PRODUCTS; i++)
        if (s->panels[i] != NULL)
            panels[i] = s->panels[i]->buffer->constant;
    s->kernel(&(struct ir_work){&s->lstm, operands[1], {operands[0], operands[2], panels},
        scratch + -(uintptr_t)scratch % IR_ALIGNMENT, 0, s->lstm.layer->batches});
}

static const int16_t *curve_of(
    struct ir_planner *p, int32_t (*function)(int32_t, int32_t), int32_t whole)
{
    int16_t *curve = IR_NEW(p->arena, int16_t, CODES + 1);

    for (int32_t i = 0; i < CODES; i++)
        curve[i] = (int16_t)function(i + INT16_MIN, whole);
    return curve;
}

/* One row of halves times `weights`, which has a row for each column of the result. */
static void describe_product(struct ir_planner *p, struct stand_in *s, int which,
    struct ir_tensor weights, const int32_t *bias)
{
    struct ir_packing packing = ir_matrix_packing(p,
        ir_keep_view(p, ir_view_transposed(ir_borrowed_view(p, &weights), (int[]){1, 0})),
        IR_WORD_HALVES);

    s->lstm.depths[which] = weights.shape.dims[1];
    s->lstm.products[which] = (struct ir_product){packing.panels, .row_count = 1, .block_rows = 1,
        .depth = ir_depth_for(p, &packing.panels, NULL),
        .epilogue = {true, true, .low = -INFINITY, .high = INFINITY}};
    s->panels[which] = ir_packed_weights(
        p, &(struct ir_fusion){.weights = weights.data, .bias = bias}, packing, true);
}

/* The gates' weights, one below the other and each `width` rows. */
static void stack_gates(struct ir_planner *p, struct stand_in *s, int which)
{
    const struct irk_lstm_fixed *layer = s->lstm.layer;
    int64_t depth = which == IR_FORWARD ? layer->inputs : layer->outputs, width = s->lstm.width;
    int8_t *weights = IR_NEW(&p->temporary, int8_t, IR_LSTM_GATES * width * depth);
    int32_t *bias = IR_NEW(&p->temporary, int32_t, IR_LSTM_GATES * width);

    for (int i = 0; i < IR_LSTM_GATES; i++) {
        const struct irk_lstm_gate *gate = s->lstm.gates[i];

        if (gate->forward == NULL)
            continue;
        memcpy(weights + i * width * depth, which == IR_FORWARD ? gate->forward : gate->recurrent,
            (size_t)(layer->cells * depth));
        if (which == IR_FORWARD && gate->norm == NULL)
            memcpy(bias + i * width, gate->bias, (size_t)layer->cells * sizeof *bias);
    }
    describe_product(p, s, which,
        (struct ir_tensor){IR_I8, IR_SHAPE(IR_LSTM_GATES * width, depth), weights}, bias);
}

static struct stand_in *stand_in_for(struct ir_planner *p, const struct irk_lstm_fixed *layer)
{
    struct stand_in *s = IR_NEW(p->arena, struct stand_in, 1);
    int64_t bunch = 4 * p->kernels->lanes, width = IR_ROUND_UP(layer->cells, bunch);

    *s = (struct stand_in){p->kernels->lstm_fixed,
        {layer, {&layer->admit, &layer->keep, &layer->news, &layer->show}, width,
            IR_MAX(
                IR_LSTM_GATES * width, IR_ROUND_UP(IR_MAX(layer->inputs, layer->outputs), bunch)),
            curve_of(p, irk_fixed_sigmoid, 3), curve_of(p, irk_fixed_tanh, 3)}};
    s->lstm.cell_tanh =
        layer->cell_bits == 12 ? s->lstm.tanh : curve_of(p, irk_fixed_tanh, 15 - layer->cell_bits);
    for (int i = 0; i < IR_LSTM_GATES; i++) {
        const struct irk_lstm_gate *gate = s->lstm.gates[i];
        int64_t count = (layer->batches - 1) * (int64_t)gate->peephole_step + layer->cells;

        if (gate->peephole != NULL)
            s->lstm.peepholes[i] = memcpy(IR_NEW(p->arena, int16_t, count + width), gate->peephole,
                (size_t)count * sizeof(int16_t));
    }
    stack_gates(p, s, IR_FORWARD);
    stack_gates(p, s, IR_FEEDBACK);
    if (layer->projection != NULL)
        describe_product(p, s, IR_PROJECTION,
            (struct ir_tensor){
                IR_I8, IR_SHAPE(layer->outputs, layer->cells), (void *)layer->projection},
            layer->projection_bias);
    return s;
}

bool ir_replace_fixed_lstm(struct ir_planner *p, struct ir_program *program, int64_t *scratch_bytes)
{
    static const struct ir_kernel vector_kernel = {.run = run};

    IR_EACH (call, program->calls) {
        if (p->kernels->is_reference || call->kernel != ir_kernel_named("lstm_fixed"))
            continue;

        const struct stand_in *s = stand_in_for(p, call->layer);

        call->kernel = &vector_kernel;
        call->layer = s;
        call->operands[3].at = *scratch_bytes;
        *scratch_bytes += IR_ALIGNMENT
            + 4
                * (ir_fixed_lstm_words(&s->lstm)
                    + 4 * p->kernels->tile_vectors * p->kernels->lanes);
        return true;
    }
    return false;
}
