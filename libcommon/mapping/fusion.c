#include "libcommon/mapping/fusion.h"

#include "libcommon/mapping/stream.h"
#include "libcommon/mapping/tile.h"

enum { STRIPE_ROWS = 2 };

static bool feeds_epilogue(const struct ir_mapping *mapping, int layer)
{
    return layer + 1 < mapping->count && mapping->layers[layer + 1].join == IR_JOIN_EPILOGUE;
}

static void size_results(const struct ir_mapping *mapping, int layer, struct ir_need *needs)
{
    IR_EACH (output, mapping->layers[layer].layer->outputs) {
        struct ir_need *need = &needs[(*output)->id];

        need->span.bytes = feeds_epilogue(mapping, layer) ? 0 : ir_held_bytes(mapping, *output);
        /* A Concat that runs in steps cannot be a view. */
        need->is_private =
            mapping->values[(*output)->id].rows > 0 || mapping->layers[layer].work.partials > 0;
    }
}

struct ir_device_plan ir_device_plan_of(const struct ir_mapping *mapping)
{
    struct ir_arena *arena = mapping->arena;
    struct ir_device_plan plan = {.positions = IR_NEW(arena, int, mapping->count),
        .steps = IR_NEW(arena, int, mapping->count)};
    int64_t *staged_weights = IR_NEW(arena, int64_t, mapping->count);

    for (int first = 0, step = 0, end; first < mapping->count; first = end) {
        end = ir_pass_end(mapping, first);
        if (!mapping->layers[first].on_device)
            continue;
        for (int i = first; i < end; i++) {
            plan.positions[plan.layers.count] = i;
            plan.steps[plan.layers.count] = step;
            if (ir_pass_is_striped(mapping, first, end))
                staged_weights[plan.layers.count] = mapping->layers[i].work.weight_bytes;
            IR_PUSH(arena, plan.layers, *mapping->layers[i].layer);
        }
        step++;
    }

    struct ir_schedule schedule = {plan.layers, plan.steps, mapping->graph->value_limit, NULL,
        staged_weights, ir_device_bytes, &mapping->machine};

    ir_find_needs(arena, &schedule, true);
    for (int i = 0; i < plan.layers.count; i++)
        size_results(mapping, plan.positions[i], schedule.needs);
    plan.buffers = ir_buffers_of(arena, &schedule);
    return plan;
}

static const struct ir_value *result_of(const struct ir_mapping *mapping, int layer)
{
    return mapping->layers[layer].layer->outputs.items[0];
}

static bool reads_previous(const struct ir_mapping *mapping, int layer)
{
    const struct ir_placed_layer *own = &mapping->layers[layer], *previous = own - 1;

    if (!own->on_device || !previous->on_device || previous->layer->outputs.count != 1
        || own->layer->head->segment != previous->layer->head->segment)
        return false;
    IR_EACH (input, own->layer->inputs)
        if (*input == result_of(mapping, layer - 1))
            return true;
    return false;
}

static bool is_read_only_by(
    const struct ir_mapping *mapping, const struct ir_value *value, int layer)
{
    IR_EACH_USE (use, value)
        if (mapping->layer_of[use->node->id] != layer)
            return false;
    return !value->is_output;
}

static bool can_be_epilogue(const struct ir_mapping *mapping, int layer)
{
    const struct ir_placed_layer *own = &mapping->layers[layer], *previous = own - 1;

    return (own->work.kind == IR_LAYER_UNARY || own->work.kind == IR_LAYER_BINARY)
        && own->work.is_static && reads_previous(mapping, layer)
        && (previous->work.macs > 0 || previous->join == IR_JOIN_EPILOGUE)
        && is_read_only_by(mapping, result_of(mapping, layer - 1), layer)
        && ir_shape_equal(&result_of(mapping, layer - 1)->shape, &result_of(mapping, layer)->shape);
}

static void join_epilogues(struct ir_mapping *mapping)
{
    for (int i = 1, length = 1; i < mapping->count; i++) {
        length = length < IR_MAX_FUSED && can_be_epilogue(mapping, i) ? length + 1 : 1;
        if (length > 1)
            mapping->layers[i].join = IR_JOIN_EPILOGUE;
    }
}

/* What a pass adds to a cascade: its weights, and a ring for its input. -1 if it cannot be in one.
 */
static int64_t cascade_bytes(const struct ir_mapping *mapping, int first, int end, bool continues)
{
    const struct ir_layer_loop *rows = &mapping->layers[first].work.rows;
    int64_t bytes = 0;

    for (int i = first; i < end; i++) {
        if (!mapping->layers[i].work.striped || !mapping->layers[i].on_device)
            return -1;
        bytes += mapping->layers[i].work.weight_bytes;
    }
    if (!continues)
        return bytes;
    if (!reads_previous(mapping, first))
        return -1;
    return bytes
        + ir_device_bytes(result_of(mapping, first - 1), &mapping->machine) / rows->inputs
        * (ir_loop_reach(rows, STRIPE_ROWS) + STRIPE_ROWS - 1);
}

/* Grows a cascade while the passes overflow, and ends it where the tensor is smallest. */
static int cascade_end(
    const struct ir_mapping *mapping, int first, const bool *overflows, int64_t room)
{
    int best = ir_pass_end(mapping, first), passes = 0;
    int64_t bytes = 0, smallest = INT64_MAX;

    for (int next = first, end; next < mapping->count && overflows[next]; next = end) {
        end = ir_pass_end(mapping, next);

        int64_t more = cascade_bytes(mapping, next, end, next > first);

        bytes += more;
        if (more < 0 || bytes > room || ++passes > mapping->machine.cascade_layers)
            break;

        int64_t result = ir_device_bytes(result_of(mapping, end - 1), &mapping->machine);

        if (passes > 1 && result <= smallest) {
            smallest = result;
            best = end;
        }
    }
    return best;
}

void ir_fuse_layers(struct ir_mapping *mapping, int64_t room)
{
    if (mapping->machine.fuses_elementwise)
        join_epilogues(mapping);
    if (mapping->machine.cascade_layers < 2 || room <= 0)
        return;

    struct ir_device_plan plan = ir_device_plan_of(mapping);
    bool *overflows = IR_NEW(mapping->arena, bool, mapping->count);

    for (int i = 0; i < plan.layers.count; i++)
        overflows[plan.positions[i]] =
            ir_profile_max(&plan.buffers.profile, plan.steps[i], plan.steps[i]) > room;
    for (int first = 0, end; first < mapping->count; first = end) {
        end = cascade_end(mapping, first, overflows, room);
        if (end == ir_pass_end(mapping, first))
            continue;
        for (int i = first + 1; i < end; i++)
            if (mapping->layers[i].join == IR_JOIN_NONE)
                mapping->layers[i].join = IR_JOIN_STRIPES;
        ir_plan_stream(mapping, first, end, STRIPE_ROWS);
    }
}
