/* Making a plan: each node or integer layer goes to the first kind of step that takes it. */
#include <stdlib.h>
#include <string.h>

#include "libcommon/decompose/saturation.h"
#include "libcommon/exec/steps/steps.h"
#include "libcommon/graph/bodies.h"
#include "libcommon/graph/part.h"
#include "libcommon/layers/grouping.h"
#include "libcommon/ops/call.h"
#include "libcommon/ops/window.h"
#include "libcommon/program/program.h"

enum { BYTES_WORTH_THREADS = 1 << 20 };

static void plan_node(struct ir_planner *p, const struct ir_node *node)
{
    const struct ir_layer *layer = p->whole_layers[node->id];

    if (!ir_check_steps(&(struct ir_call){node, .error = p->error}, ir_node_steps(node)))
        return;
    if (node->op == NULL) {
        ir_fail(p->error, node, "end the model before it with ircrop --extract --outputs",
            "irpipe carries operator %s%s%s but cannot run it", node->domain,
            *node->domain != '\0' ? "." : "", node->op_type);
    } else if (layer != NULL) {
        ir_mark_done(p, layer);
        if (!layer->integer || !ir_plan_with_vectors(p, layer->head, layer))
            ir_plan_portable(p, layer);
    } else if (!ir_plan_with_vectors(p, node, NULL)) {
        ir_plan_interpreted(p, node);
    }
}

/* Subgraphs count, and nest at most IR_MAX_NESTING deep. */
static bool is_quantized(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != NULL && node->inputs[i]->quant != NULL)
                return true;
        if (ir_output(node, 0) != NULL && node->outputs[0]->quant != NULL)
            return true;
        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH && is_quantized(attribute->graph))
                return true;
    }
    return false;
}

static bool quantizes_at_run_time(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph)
        if (ir_has_trait(node, IR_CONVERTS_CODES) || ir_is(node, "DynamicQuantizeLSTM"))
            return true;
    return false;
}

/* A float's last bit can move a code, and that many steps of an output: hence `rounds_as_c`. */
static void find_whole_layers(struct ir_planner *p, const struct ir_graph *graph)
{
    bool as_c = p->options.rounds_as_c;

    if (p->options.in_float || !(is_quantized(graph) || (as_c && quantizes_at_run_time(graph))))
        return;

    ir_layer_list layers = ir_graph_layers_keeping(p->arena, graph, p->options.watched);

    IR_EACH (layer, layers)
        if (layer->integer || (as_c && ir_layer_rounds_floats(layer) && layer->kernels != 0))
            IR_EACH (node, layer->nodes)
                p->whole_layers[(*node)->id] = layer;
}

static bool is_stored(const struct ir_planner *p, const struct ir_value *value)
{
    return ir_is_watched(p, value) || ir_grid_in_plan(p, value) != NULL;
}

static void find_float_layers(struct ir_planner *p, const struct ir_graph *graph)
{
    bool *kept = IR_NEW(&p->temporary, bool, graph->value_limit);

    IR_EACH_NODE (node, graph)
        if (ir_output(node, 0) != NULL)
            kept[node->outputs[0]->id] = is_stored(p, node->outputs[0]);

    ir_layer_list layers =
        ir_form_layers(&p->temporary, graph, (struct ir_grouping){.plans = true, .kept = kept});

    p->float_layers = IR_NEW(&p->temporary, const struct ir_layer *, graph->node_limit);
    IR_EACH (layer, layers)
        IR_EACH (node, layer->nodes)
            if (p->whole_layers[(*node)->id] == NULL && ir_suits_vectors(*node))
                p->float_layers[(*node)->id] = layer;
}

const struct ir_layer *ir_float_reader(const struct ir_planner *p, const struct ir_value *value)
{
    if (value->uses == NULL || value->is_output || is_stored(p, value))
        return NULL;

    const struct ir_layer *layer = p->float_layers[value->uses->node->id];

    IR_EACH_USE (use, value)
        if (layer == NULL || p->float_layers[use->node->id] != layer
            || use->node->outputs[0] == NULL
            || !ir_shape_equal(&use->node->outputs[0]->shape, &value->shape))
            return NULL;
    return layer;
}

static void drop_empty_steps(struct ir_plan *plan)
{
    int count = 0;

    IR_EACH (step, plan->steps)
        if (step->kernel != NULL || step->action != NULL)
            plan->steps.items[count++] = *step;
    plan->steps.count = count;
}

static bool plan_steps(struct ir_planner *p, const struct ir_graph *graph)
{
    struct ir_plan *plan = p->plan;

    for (int i = 0; i < graph->inputs.count; i++) {
        const struct ir_value *input = graph->inputs.items[i];

        plan->inputs[i] = p->options.channels_last != NULL && p->options.channels_last[input->id]
            ? ir_new_view(
                p, ir_port_type(input), &input->shape, ir_channels_last(input->shape.rank))
            : ir_new_room(p, input, ir_port_type(input));
        ir_touch(p, plan->inputs[i]);
    }
    for (int i = 0; i < graph->inputs.count; i++)
        ir_from_port(p, graph->inputs.items[i], plan->inputs[i]);
    IR_EACH_NODE (node, graph)
        if (!p->done[node->id] && p->error->status == IR_EXIT_OK)
            plan_node(p, node);
    if (p->error->status != IR_EXIT_OK)
        return false;
    for (int i = 0; i < graph->outputs.count && !p->options.only_watches; i++)
        plan->outputs[i] = ir_to_port(p, graph->outputs.items[i]);

    /* The caller reads inputs and outputs after the last step. */
    for (int i = 0; i < graph->inputs.count; i++)
        ir_touch(p, plan->inputs[i]);
    for (int i = 0; i < graph->outputs.count; i++)
        ir_touch(p, plan->outputs[i]);
    ir_form_relays(p);
    plan->memory_bytes = ir_place_buffers(p->buffers, plan->steps.count);
    drop_empty_steps(plan);
    return p->error->status == IR_EXIT_OK;
}

/* The results lie in the order of their use, so that reading ahead runs into the next layer's. */
static bool run_preparations(struct ir_planner *p)
{
    int64_t bytes = 0;

    IR_EACH (preparation, p->preparations) {
        preparation->result->offset = bytes;
        bytes += IR_ROUND_UP(preparation->result->bytes, IR_ALIGNMENT);
    }

    char *memory = ir_reserve(p->arena, bytes, p->error);

    if (memory == NULL)
        return false;
#pragma omp parallel for schedule(dynamic) if (bytes >= BYTES_WORTH_THREADS)
    for (int i = p->preparations.count - 1; i >= 0; i--) {
        struct ir_preparation *preparation = &p->preparations.items[i];

        preparation->work.output = memory + preparation->result->offset;
        preparation->result->constant = preparation->work.output;
        preparation->kernel(&preparation->work);
    }
    return true;
}

static void release_graph(void *graph)
{
    ir_graph_free(graph);
}

/*
 * The graph, or a copy with the same ids in which nodes do what the plan has to: the clamps that
 * grids stood for, and what respell.c adds. NULL on failure.
 */
static const struct ir_graph *graph_to_plan(struct ir_planner *p, const struct ir_graph *graph)
{
    bool drops_grids =
        p->options.in_float && (ir_has_source_grids(graph) || ir_has_quantized_bodies(graph));
    bool respells = false;

    IR_EACH_NODE (node, graph)
        respells |=
            !p->kernels->is_reference && !p->options.rounds_as_c && ir_needs_respelling(node);
    if (!drops_grids && !respells)
        return graph;

    struct ir_graph *copy = ir_graph_clone(graph);

    ir_arena_defer(p->arena, release_graph, copy);
    if (drops_grids)
        ir_restore_float_bodies(copy);
    if ((drops_grids && !ir_restore_clamps(copy, p->error))
        || (respells && !ir_respell(copy, p->error)))
        return NULL;
    if (p->options.watched != NULL)
        p->options.watched = memcpy(IR_NEW(p->arena, bool, copy->value_limit), p->options.watched,
            (size_t)graph->value_limit * sizeof(bool));
    return copy;
}

struct ir_plan *ir_plan_new(
    const struct ir_graph *graph, const struct ir_plan_options *options, struct ir_error *error)
{
    struct ir_plan *plan = calloc(1, sizeof *plan);

    if (plan == NULL)
        ir_out_of_memory();

    struct ir_planner p = {plan, &plan->arena, .error = error};
    const struct ir_graph *given = graph;

    if (options != NULL)
        p.options = *options;
    p.kernels = p.options.kernels != NULL ? p.options.kernels : ir_kernels_choose(error);
    if (p.kernels == NULL || (graph = graph_to_plan(&p, graph)) == NULL) {
        ir_plan_free(plan);
        return NULL;
    }
    p.stored = IR_NEW(&p.temporary, struct ir_view *, graph->value_limit + 1);
    p.reals = IR_NEW(&p.temporary, struct ir_view *, graph->value_limit + 1);
    p.joined = IR_NEW(&p.temporary, struct ir_view *, graph->value_limit + 1);
    p.whole_layers = IR_NEW(&p.temporary, const struct ir_layer *, graph->node_limit + 1);
    p.done = IR_NEW(&p.temporary, bool, graph->node_limit + 1);
    plan->graph = graph;
    plan->shows_channels_last = IR_NEW(p.arena, bool, graph->value_limit + 1);
    plan->inputs = IR_NEW(p.arena, struct ir_view *, graph->inputs.count + 1);
    plan->outputs = IR_NEW(p.arena, struct ir_view *, graph->outputs.count + 1);
    find_whole_layers(&p, graph);
    find_float_layers(&p, graph);
    if (!plan_steps(&p, graph) || !run_preparations(&p)) {
        ir_plan_free(plan);
        plan = NULL;
    } else if (p.has_guards) {
        ir_foresee_careful_plan(&p, given);
    }
    ir_arena_clear(&p.temporary);
    return plan;
}

void ir_plan_free(struct ir_plan *plan)
{
    if (plan == NULL)
        return;
    ir_arena_clear(&plan->arena);
    free(plan);
}
