/* How much of a value's range its readers can use: HardSwish ignores all below -3, for one. */
#include "libcommon/ops/op.h"
#include "libcommon/ops/window.h"
#include "libcommon/quant/draft.h"

enum { PROBES_PER_OCTAVE = 12, OCTAVES = 12, PROBES_PER_SIDE = PROBES_PER_OCTAVE * OCTAVES };
enum { PROBES = 2 * PROBES_PER_SIDE + 1, MOST_INPUTS = 4 };

#define SMALLEST_PROBE 0.125f
/* Of the output's range: a quarter of an 8-bit step. */
#define UNNOTICED_SHARE (1.0f / 1024)

/* Ascending, and close together near 0, where activation functions bend. */
static void place_probes(struct ir_range seen, float *probes)
{
    probes[PROBES_PER_SIDE] = 0;
    for (int i = 0; i < PROBES_PER_SIDE; i++) {
        float distance = i + 1 < PROBES_PER_SIDE
            ? SMALLEST_PROBE * exp2f((float)i / PROBES_PER_OCTAVE)
            : INFINITY;

        probes[PROBES_PER_SIDE + 1 + i] = fminf(distance, 2 * seen.high);
        probes[PROBES_PER_SIDE - 1 - i] = fmaxf(-distance, 2 * seen.low);
    }
}

/* The layer's function at the probes, or NULL. `results` is by value id. */
static const float *evaluate_layer(struct ir_arena *arena, const struct ir_quant_layer *layer,
    float *probes, struct ir_tensor *results)
{
    struct ir_error ignored = {0};

    results[layer->inputs.items[0]->id] = (struct ir_tensor){IR_F32, IR_SHAPE(PROBES), probes};
    IR_EACH (at, layer->nodes) {
        const struct ir_node *node = *at;
        const struct ir_tensor *inputs[MOST_INPUTS] = {0};
        struct ir_tensor *output = &results[node->outputs[0]->id];

        if (node->input_count > MOST_INPUTS)
            return NULL;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != NULL)
                inputs[i] = ir_is_constant(node->inputs[i]) ? &node->inputs[i]->tensor
                                                            : &results[node->inputs[i]->id];
        *output = (struct ir_tensor){0};
        if (!ir_evaluate(
                &(struct ir_call){node, inputs, node->input_count, output, 1, arena, &ignored}))
            return NULL;
    }
    return results[layer->outputs.items[0]->id].data;
}

/*
 * An offset is no part of the span. An exponential's peaks say nothing of its usual size, and its
 * readers often divide them out.
 */
static float unnoticed_change(
    const struct ir_draft *draft, const struct ir_quant_layer *layer, const float *f)
{
    float span = ir_seen_span(ir_summary_of(draft, layer->outputs.items[0]));
    struct ir_range probed = {INFINITY, -INFINITY};

    for (int i = 0; i < PROBES; i++)
        probed = ir_range_union(probed, (struct ir_range){f[i], f[i]});
    span = fminf(span, probed.high - probed.low);
    IR_EACH (node, layer->nodes)
        if (ir_is(*node, "Exp"))
            span = fminf(span, 1);
    return span * UNNOTICED_SHARE;
}

static struct ir_range pointwise_range(
    const struct ir_draft *draft, const struct ir_quant_layer *layer, struct ir_tensor *results)
{
    struct ir_range useful = IR_WHOLE_LINE;
    float probes[PROBES];
    struct ir_arena scratch = {0};

    if (layer->nodes.count == 1 && ir_clamp_of(layer->head, &useful.low, &useful.high))
        return useful;
    place_probes(ir_seen_range(ir_summary_of(draft, layer->inputs.items[0])), probes);

    const float *f = evaluate_layer(&scratch, layer, probes, results);
    float unnoticed = f != NULL ? unnoticed_change(draft, layer, f) : 0;

    for (int i = 1; f != NULL && i <= PROBES_PER_SIDE && fabsf(f[i] - f[0]) <= unnoticed; i++)
        useful.low = probes[i];
    for (int i = PROBES - 2;
         f != NULL && i >= PROBES_PER_SIDE && fabsf(f[i] - f[PROBES - 1]) <= unnoticed; i--)
        useful.high = probes[i];
    ir_arena_clear(&scratch);
    return useful;
}

struct ir_range *ir_useful_ranges(
    struct ir_arena *arena, const struct ir_draft *draft, const struct ir_quant_layers *layers)
{
    struct ir_range *useful = IR_NEW(arena, struct ir_range, draft->graph->value_limit);
    struct ir_tensor *results = IR_NEW(arena, struct ir_tensor, draft->graph->value_limit);

    IR_EACH (output, draft->graph->outputs)
        useful[(*output)->id] = IR_WHOLE_LINE;
    for (int i = layers->count - 1; i >= 0; i--) {
        const struct ir_quant_layer *layer = &layers->items[i];
        struct ir_range used = IR_WHOLE_LINE;

        if (layer->role == IR_ROLE_POINTWISE) {
            used = pointwise_range(draft, layer, results);
        } else if (layer->role == IR_ROLE_MOVE && !ir_has_trait(layer->head, IR_RESIZES)) {
            used = (struct ir_range){0, 0};
            IR_EACH (output, layer->outputs)
                used = ir_range_union(used, useful[(*output)->id]);
        }
        IR_EACH (input, layer->inputs)
            useful[(*input)->id] = ir_range_union(useful[(*input)->id], used);
    }
    return useful;
}
