#include "formats/onnx/versions.h"

const struct ir_onnx_moved ir_onnx_moved_attributes[] = {
    {"Slice", 10, "starts", 1, IR_ONNX_INTS},
    {"Slice", 10, "ends", 2, IR_ONNX_INTS},
    {"Slice", 10, "axes", 3, IR_ONNX_INTS},
    {"TopK", 10, "k", 1, IR_ONNX_ONE_INT},
    {"Clip", 11, "min", 1, IR_ONNX_ELEMENT},
    {"Clip", 11, "max", 2, IR_ONNX_ELEMENT},
    {"Pad", 11, "pads", 1, IR_ONNX_INTS},
    {"Pad", 11, "value", 2, IR_ONNX_ELEMENT},
    {"Dropout", 12, "ratio", 1, IR_ONNX_REAL},
    {"Split", 13, "split", 1, IR_ONNX_INTS},
    {"Squeeze Unsqueeze ReduceSum", 13, "axes", 1, IR_ONNX_INTS},
    {IR_ONNX_LATE_REDUCTIONS, 18, "axes", 1, IR_ONNX_INTS},
    {"DFT", 20, "axis", 2, IR_ONNX_INT},
    {0},
};

bool ir_onnx_has_typed_inputs(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && node->inputs[i]->type == IR_UNDEFINED)
            return false;
    return true;
}

int64_t ir_onnx_axis(int64_t axis, int rank)
{
    if (axis >= 0)
        return axis;
    return rank != IR_UNKNOWN && axis >= -rank ? axis + rank : IR_UNKNOWN;
}

struct ir_node *ir_onnx_resume(
    const struct ir_graph *graph, const struct ir_node *node, const struct ir_node *previous)
{
    if (!node->removed)
        return node->next;
    while (previous != NULL && previous->removed)
        previous = previous->previous;
    return previous != NULL ? previous->next : graph->first;
}
