#include "libcommon/quant/states.h"

#include "libcommon/base/shell.h"
#include "libcommon/decompose/legalize.h"
#include "libcommon/graph/state.h"
#include "libcommon/ops/build.h"

/* Each step becomes about twenty nodes, all of which cost flash. */
enum { MOST_UNROLLED_STEPS = 64, MANY_NODES = 200 };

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
    IR_EACH (layer, *layers) {
        if (layer->role != IR_ROLE_ARITHMETIC || !holds_any(accumulates, &layer->outputs))
            continue;
        IR_EACH (input, layer->inputs) {
            const struct ir_quant_layer *gate = ir_layer_making(layers, *input);

            accumulates[(*input)->id] |= gate != NULL && gate->role == IR_ROLE_POINTWISE;
        }
    }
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

static bool is_kept_by_user(const struct ir_draft *draft, const struct ir_node *node)
{
    IR_EACH (glob, draft->options->keep_float)
        if (ir_glob_matches_node(*glob, node))
            return true;
    return false;
}

static bool unroll_layers(const struct ir_draft *draft, struct ir_error *error)
{
    const struct ir_decomposition *unroll = ir_decomposition_named("unroll-steps");
    struct ir_graph *graph = draft->graph;

    IR_EACH_NODE (node, graph) {
        const struct ir_value *x = ir_input(node, 0);
        int before = graph->node_count;

        if (!ir_is_among(node, unroll->roots) || node->place == IR_HOST || !ir_is_activation(x)
            || !ir_shape_is_static(&x->shape) || x->shape.dims[0] > MOST_UNROLLED_STEPS
            || is_kept_by_user(draft, node))
            continue;
        if (ir_decompose_by(node, unroll, 0) && graph->node_count - before > MANY_NODES)
            ir_quant_note(graph,
                "%s \"%s\" becomes %d nodes to get integer weights, which costs code; --keep-float "
                "%s leaves it whole",
                node->op_type, ir_user_name(node), graph->node_count - before + 1,
                ir_text_shell_word(graph->arena, ir_user_name(node)));
    }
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

bool ir_open_recurrences(const struct ir_draft *draft, struct ir_error *error)
{
    struct ir_graph *graph = draft->graph;

    if (!ir_has_states(graph))
        return true;
    if (!unroll_layers(draft, error))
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
