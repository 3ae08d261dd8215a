/* Former entry points of memory/, until their callers have moved. */
#include "libcommon/cost/work.h"
#include "libcommon/memory/buffers.h"
#include "libcommon/memory/order.h"

void ir_schedule_find_needs(struct ir_arena *arena, struct ir_schedule *schedule,
    const struct ir_machine *device, bool whole_calls)
{
    schedule->bytes_on = ir_device_bytes;
    schedule->device = device;
    ir_find_needs(arena, schedule, whole_calls);
}

bool ir_memory_plan_load(struct ir_arena *arena, const struct ir_graph *graph,
    struct ir_memory_plan *plan, struct ir_error *error)
{
    return ir_memory_plan_read(arena, graph, ir_graph_layers(arena, graph), plan, error);
}

void ir_order_for_memory(struct ir_graph *graph)
{
    struct ir_arena arena = {0};

    ir_order_layers(graph, ir_graph_layers(&arena, graph));
    ir_arena_clear(&arena);
}
