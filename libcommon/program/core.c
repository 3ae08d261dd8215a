#include "libcommon/program/core.h"

#include "libcommon/program/program.h"

const char *const ir_kernel_set_names[] = {"portable", "dsp", "helium", NULL};

ir_layer_list ir_core_layers(
    struct ir_arena *arena, const struct ir_graph *graph, struct ir_core core)
{
    ir_layer_list layers = ir_graph_layers(arena, graph);

    IR_EACH (layer, layers)
        layer->is_inline = core.is_device;
    return layers;
}

int64_t ir_port_instructions(const struct ir_graph *graph)
{
    (void)graph;
    return 0;
}
