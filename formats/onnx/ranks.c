/* ONNX wants a rank for every input and output, and some tensors have none before a run. */
#include "formats/onnx/onnx.h"
#include "libcommon/graph/part.h"
#include "libcommon/ops/op.h"

/* The first opset whose Reshape can make a dimension of 0. */
enum { ZERO_OPSET = 14 };

static struct ir_use *first_use_beyond(const struct ir_value *value)
{
    for (struct ir_node *node = value->producer; node != NULL; node = ir_node_after(node))
        for (int i = 0; node->segment != value->producer->segment && i < node->input_count; i++)
            if (node->inputs[i] == value)
                return &node->input_uses[i];
    return NULL;
}

static bool cross_flat(struct ir_value *value, int opset, struct ir_error *error)
{
    struct ir_builder b = ir_builder_after(value->producer, "export", error);
    struct ir_value *flat = IR_OP(&b, "Reshape", value, IR_BUILD_INTS(&b, -1));
    struct ir_value *shape = IR_OP(&b, "Shape", value);

    if (shape == NULL)
        return false;
    flat->quant = value->quant;
    ir_value_rename(flat, ir_format(b.graph->arena, "%s_elements", value->name));
    ir_value_rename(shape, ir_format(b.graph->arena, "%s_shape", value->name));
    for (struct ir_use *first; (first = first_use_beyond(value)) != NULL;) {
        int segment = first->node->segment;

        b = ir_builder_at(first->node, "export", error);

        struct ir_value *whole = IR_BUILD(&b, "Reshape", IR_IN(flat, shape),
            IR_WITH(IR_INT("allowzero", opset == 0 || opset >= ZERO_OPSET)));

        if (whole == NULL)
            return false;
        whole->quant = value->quant;
        IR_EACH_USE (use, value)
            if (use->node->segment == segment)
                ir_node_set_input(use->node, use->index, whole);
    }
    return true;
}

bool ir_onnx_give_ranks(struct ir_graph *graph, int opset, struct ir_error *error)
{
    ir_value_list values = ir_graph_values(graph->arena, graph);

    IR_EACH (item, values) {
        struct ir_value *value = *item;

        if (value->shape.rank == IR_UNKNOWN && value->type != IR_UNDEFINED
            && value->type != IR_SEQUENCE && first_use_beyond(value) != NULL
            && !cross_flat(value, opset, error))
            return false;
    }
    return true;
}
