#include "libcommon/quant/states.h"

#include "libcommon/decompose/legalize.h"
#include "libcommon/graph/state.h"
#include "libcommon/ops/build.h"

/* Each step becomes about twenty nodes, all of which cost flash. */
enum { MOST_UNROLLED_STEPS = 64 };

static bool holds_any(const bool *marks, const ir_value_list *values)
{
    IR_EACH (value, *values)
        if (marks[(*value)->id])
            return true;
    return false;
}

static void mark_all(bool *marks, const ir_value_list *values)
{
    IR_EACH (value, *values)
        marks[(*value)->id] = true;
}

static void mark_loop(
    const struct ir_state *state, const struct ir_quant_layers *layers, bool *accumulates)
{
    struct ir_arena scratch = {0};
    int limit = state->input->graph->value_limit;
    bool *after = IR_NEW(&scratch, bool, limit), *before = IR_NEW(&scratch, bool, limit);
    bool computes = false;

    after[state->input->id] = before[state->output->id] = true;
    IR_EACH (layer, *layers)
        if (layer->role != IR_ROLE_PRODUCT && holds_any(after, &layer->inputs))
            mark_all(after, &layer->outputs);
    for (int i = layers->count - 1; i >= 0; i--) {
        const struct ir_quant_layer *layer = &layers->items[i];

        if (layer->role == IR_ROLE_PRODUCT || !holds_any(before, &layer->outputs))
            continue;
        mark_all(before, &layer->inputs);
        computes |= layer->role != IR_ROLE_MOVE && holds_any(after, &layer->inputs);
    }
    for (int id = 0; computes && id < limit; id++)
        accumulates[id] |= after[id] && before[id];
    ir_arena_clear(&scratch);
}

bool *ir_accumulating_values(
    struct ir_arena *arena, const struct ir_graph *graph, const struct ir_quant_layers *layers)
{
    bool *accumulates = IR_NEW(arena, bool, graph->value_limit);
    ir_state_list states = ir_states_of(arena, graph);

    IR_EACH (state, states)
        mark_loop(state, layers, accumulates);
    return accumulates;
}

static bool unroll_layers(struct ir_graph *graph, struct ir_error *error)
{
    const struct ir_decomposition *unroll = ir_decomposition_named("unroll-steps");

    IR_EACH_NODE (node, graph)
        if (ir_is_among(node, unroll->roots) && node->place != IR_HOST
            && ir_shape_is_static(ir_input_shape(node, 0)) && ir_is_activation(ir_input(node, 0))
            && ir_input_shape(node, 0)->dims[0] <= MOST_UNROLLED_STEPS)
            ir_decompose_by(node, unroll, 0);
    ir_graph_prune(graph);
    return ir_graph_sort(graph, error);
}

/* `copies` is by the id of an accumulating value. */
static bool read_copies(const struct ir_quant_layer *layer, const bool *accumulates,
    struct ir_value **copies, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(layer->head, "keep-exact", error);

    for (int i = 0; i < layer->head->input_count; i++) {
        struct ir_value *input = layer->head->inputs[i];

        if (input == NULL || !accumulates[input->id])
            continue;
        if (copies[input->id] == NULL && (copies[input->id] = IR_OP(&b, "Identity", input)) == NULL)
            return false;
        ir_node_set_input(layer->head, i, copies[input->id]);
    }
    return true;
}

bool ir_open_recurrences(struct ir_graph *graph, struct ir_error *error)
{
    if (!ir_has_states(graph))
        return true;
    if (!unroll_layers(graph, error))
        return false;

    struct ir_arena scratch = {0};
    struct ir_quant_layers layers = ir_quant_layers_of(&scratch, graph);
    const bool *accumulates = ir_accumulating_values(&scratch, graph, &layers);
    struct ir_value **copies = IR_NEW(&scratch, struct ir_value *, graph->value_limit);
    bool ok = true;

    IR_EACH (layer, layers)
        if (ok && layer->role == IR_ROLE_PRODUCT && layer->head->place != IR_HOST)
            ok = read_copies(layer, accumulates, copies, error);
    ir_arena_clear(&scratch);
    return ok;
}

bool ir_reject_unusable_step(int64_t index, struct ir_error *error)
{
    return ir_reject_at(error, "calibration data", "fill it in, or split the file there",
        "sample number %lld holds NaN or infinity, which the state would carry into all later "
        "steps",
        (long long)index + 1);
}
