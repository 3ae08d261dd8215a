#include "libcommon/memory/memory.h"

#include "libcommon/graph/stage.h"
#include "libcommon/memory/buffers.h"
#include "libcommon/memory/pack.h"

#define REMAP "run irmap again"

bool ir_is_callers(const struct ir_value *value)
{
    return (value->is_input || value->is_output) && ir_port_type(value) == ir_stored_type(value);
}

/* An input that is converted is written before the first layer; an output is read after the last.
 */
static void hold_ports(struct ir_schedule *schedule, ir_value_list ports)
{
    IR_EACH (port, ports) {
        const struct ir_value *value = *port;
        struct ir_need *need = &schedule->needs[value->id];

        if (ir_is_constant(value))
            continue;
        need->span.bytes = ir_room_of(value);
        need->is_port = ir_is_callers(value);
        if (value->is_input)
            need->span.first = 0;
        if (value->is_output) {
            need->span.last = IR_MAX(schedule->layers.count - 1, 0);
            need->is_kept = true;
        }
    }
}

/* An input that no layer reads still needs its place. */
static void place_idle_ports(struct ir_arena *arena, const struct ir_schedule *schedule,
    ir_value_list ports, struct ir_buffers *buffers)
{
    IR_EACH (port, ports) {
        struct ir_buffer_part *part = &buffers->of_value[(*port)->id];
        struct ir_need need = schedule->needs[(*port)->id];

        if (part->buffer != IR_UNKNOWN || part->port != NULL || need.span.bytes == 0)
            continue;
        if (need.is_port) {
            part->port = *port;
            continue;
        }
        need.span.bytes = IR_ROUND_UP(need.span.bytes, IR_BUFFER_ALIGNMENT);
        part->buffer = buffers->spans.count;
        IR_PUSH(arena, buffers->spans, need.span);
        ir_profile_add(&buffers->profile, need.span);
    }
}

struct ir_buffers ir_arena_buffers(
    struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers)
{
    int64_t *scratch_bytes = IR_NEW(arena, int64_t, layers.count);
    struct ir_schedule schedule = {layers, NULL, graph->value_limit, NULL, scratch_bytes};

    for (int i = 0; i < layers.count; i++)
        scratch_bytes[i] = layers.items[i].scratch_bytes;
    /* So that ir2c --offload can hand a segment to a function that knows nothing of the arena. */
    ir_find_needs(arena, &schedule, true);
    hold_ports(&schedule, graph->inputs);
    hold_ports(&schedule, graph->outputs);

    struct ir_buffers buffers = ir_buffers_of(arena, &schedule);

    place_idle_ports(arena, &schedule, graph->inputs, &buffers);
    return buffers;
}

static struct ir_memory_plan plan_from(struct ir_arena *arena, const struct ir_graph *graph,
    ir_layer_list layers, const struct ir_buffers *buffers, const int64_t *offsets)
{
    struct ir_memory_plan plan = {layers, IR_NEW(arena, struct ir_layer_memory, layers.count),
        IR_NEW(arena, struct ir_location, graph->value_limit),
        .lower_bound = ir_profile_peak(&buffers->profile)};

    for (int i = 0; i < buffers->spans.count; i++)
        plan.arena_bytes = IR_MAX(plan.arena_bytes, offsets[i] + buffers->spans.items[i].bytes);
    for (int i = 0; i < layers.count; i++)
        plan.of_layer[i] = (struct ir_layer_memory){buffers->elided[i],
            buffers->scratch[i] != IR_UNKNOWN ? offsets[buffers->scratch[i]] : 0,
            ir_profile_max(&buffers->profile, i, i)};
    for (int id = 0; id < graph->value_limit; id++) {
        const struct ir_buffer_part *part = &buffers->of_value[id];

        plan.of_value[id] = (struct ir_location){part->port, part->offset};
        if (part->buffer != IR_UNKNOWN)
            plan.of_value[id].offset += offsets[part->buffer];
        else if (part->port == NULL)
            plan.of_value[id].offset = IR_UNKNOWN;
    }
    return plan;
}

struct ir_memory_plan ir_memory_plan_new(
    struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers)
{
    struct ir_buffers buffers = ir_arena_buffers(arena, graph, layers);
    int64_t *offsets = IR_NEW(arena, int64_t, buffers.spans.count);

    ir_pack(buffers.spans.items, buffers.spans.count, offsets);
    return plan_from(arena, graph, layers, &buffers, offsets);
}

static void save_offsets(const struct ir_memory_plan *plan, ir_value_list values)
{
    IR_EACH (value, values) {
        struct ir_location location = plan->of_value[(*value)->id];

        if (location.port == NULL && location.offset != IR_UNKNOWN)
            ir_doc_put_int(
                ir_value_section_edit(*value, IR_STAGE_MAPPING), "offset", location.offset);
    }
}

void ir_memory_plan_save(const struct ir_memory_plan *plan, struct ir_graph *graph)
{
    struct ir_doc *section = ir_section_edit(graph, IR_STAGE_MAPPING);

    ir_doc_put_int(section, "arena_bytes", plan->arena_bytes);
    ir_doc_put_int(section, "arena_lower_bound", plan->lower_bound);
    save_offsets(plan, graph->inputs);
    for (int i = 0; i < plan->layers.count; i++) {
        const struct ir_layer *layer = &plan->layers.items[i];

        save_offsets(plan, layer->outputs);
        IR_EACH (node, layer->nodes)
            ir_doc_put_int(ir_node_section_edit(*node, IR_STAGE_MAPPING), "live_bytes",
                plan->of_layer[i].live_bytes);
        if (layer->scratch_bytes > 0)
            ir_doc_put_int(ir_node_section_edit(layer->head, IR_STAGE_MAPPING), "scratch_offset",
                plan->of_layer[i].scratch_offset);
    }
}

/* The stored offset of each buffer, and the name of something in it. */
struct stored_plan {
    struct ir_buffers buffers;
    int64_t arena_bytes, *offsets;
    const char **names;
};

static bool load_offset(struct stored_plan *stored, struct ir_buffer_part part, int64_t offset,
    const char *name, struct ir_error *error)
{
    if (part.buffer == IR_UNKNOWN)
        return true;
    if (offset < part.offset || offset % IR_BUFFER_ALIGNMENT != 0
        || offset - part.offset
            > stored->arena_bytes - stored->buffers.spans.items[part.buffer].bytes)
        return ir_reject_at(error, "the mapping", REMAP,
            "\"%s\" has no aligned place within the arena's %lld bytes", name,
            (long long)stored->arena_bytes);
    if (stored->names[part.buffer] != NULL && stored->offsets[part.buffer] != offset - part.offset)
        return ir_reject_at(error, "the mapping", REMAP,
            "\"%s\" and \"%s\" share a buffer, but their offsets disagree", name,
            stored->names[part.buffer]);
    stored->names[part.buffer] = name;
    stored->offsets[part.buffer] = offset - part.offset;
    return true;
}

static bool load_offsets(struct stored_plan *stored, ir_value_list values, struct ir_error *error)
{
    IR_EACH (value, values)
        if (!load_offset(stored, stored->buffers.of_value[(*value)->id],
                ir_doc_int(ir_value_section(*value, IR_STAGE_MAPPING), "offset", IR_UNKNOWN),
                (*value)->name, error))
            return false;
    return true;
}

static bool load_plan(struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers,
    struct stored_plan *stored, struct ir_memory_plan *plan, struct ir_error *error)
{
    int64_t arena_bytes = ir_doc_int(ir_section(graph, IR_STAGE_MAPPING), "arena_bytes", 0);

    stored->buffers = ir_arena_buffers(arena, graph, layers);
    stored->arena_bytes = IR_MIN(IR_MAX(arena_bytes, 0), INT64_MAX / 4);
    stored->offsets = IR_NEW(arena, int64_t, stored->buffers.spans.count);
    stored->names = IR_NEW(arena, const char *, stored->buffers.spans.count);
    if (!load_offsets(stored, graph->inputs, error))
        return false;
    for (int i = 0; i < layers.count; i++) {
        const struct ir_node *head = layers.items[i].head;

        if (!load_offsets(stored, layers.items[i].outputs, error)
            || !load_offset(stored, (struct ir_buffer_part){stored->buffers.scratch[i]},
                ir_doc_int(ir_node_section(head, IR_STAGE_MAPPING), "scratch_offset", IR_UNKNOWN),
                head->name, error))
            return false;
    }
    *plan = plan_from(arena, graph, layers, &stored->buffers, stored->offsets);
    return true;
}

bool ir_memory_plan_read(struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers,
    struct ir_memory_plan *plan, struct ir_error *error)
{
    struct stored_plan stored;

    return load_plan(arena, graph, layers, &stored, plan, error);
}

bool ir_memory_plan_of(struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers,
    struct ir_memory_plan *plan, struct ir_error *error)
{
    struct stored_plan stored;
    int pair[2];

    if (ir_section(graph, IR_STAGE_MAPPING) == NULL) {
        *plan = ir_memory_plan_new(arena, graph, layers);
        return true;
    }
    if (!load_plan(arena, graph, layers, &stored, plan, error))
        return false;
    if (ir_find_overlap(
            stored.buffers.spans.items, stored.buffers.spans.count, stored.offsets, pair))
        return ir_reject_at(error, "the mapping", REMAP,
            "the buffers of \"%s\" and \"%s\" overlap while both are live", stored.names[pair[0]],
            stored.names[pair[1]]);
    return true;
}
