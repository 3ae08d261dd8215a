#include "tests/support/mapped.h"

#include <string.h>

#include "formats/target/target.h"
#include "libcommon/mapping/check.h"
#include "libcommon/mapping/map.h"
#include "libcommon/mapping/timing.h"

struct ir_graph *on(const char *hardware, struct ir_graph *graph)
{
    struct ir_error error = {0};
    const char *text = ir_format(
        graph->arena, "{name: demo, opsets: {min: 13, max: 17}, hardware: {%s}}", hardware);
    struct ir_doc *target = ir_target_parse(graph->arena, "demo.yaml", text, strlen(text), &error);

    assert_ok(target != NULL, &error);
    ir_target_attach(graph, target);
    IR_EACH_NODE (node, graph) {
        node->place = IR_ACCELERATOR;
        node->segment = 0;
    }
    return graph;
}

struct ir_graph *mapped(struct ir_graph *graph, int chips)
{
    struct ir_error error = {0};

    assert_ok(ir_map(graph, &(struct ir_map_options){chips}, &error) && ir_time(graph, &error)
            && ir_check_mapping(graph, NULL, &error),
        &error);
    return graph;
}

struct ir_doc *of_node(const struct ir_graph *graph, const char *name, enum ir_stage stage)
{
    return ir_node_section(ir_node_named(graph, name), stage);
}

struct ir_doc *of_value(const struct ir_graph *graph, const char *name)
{
    return ir_value_section(ir_value_named(graph, name), IR_STAGE_MAPPING);
}

double timing(const struct ir_graph *graph, const char *key)
{
    return ir_doc_real(ir_section(graph, IR_STAGE_TIMING), key, -1);
}

struct ir_graph *residual_block(void)
{
    return graph_from_text(
        "x = input float32 1x8x24x12; w = random float32 8x8x3x3\n"
        "first = Conv(x, w) pads=[1,1,1,1]; second = Conv(first, w) pads=[1,1,1,1]\n"
        "third = Conv(second, w) pads=[1,1,1,1]; sum = Add(first, third); output sum");
}
