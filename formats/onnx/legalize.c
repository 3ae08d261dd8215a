/* Replacing what an opset lacks. The result is still in the IR's form. */
#include "formats/onnx/versions.h"
#include "libcommon/decompose/rules.h"

bool ir_onnx_drops_a_window(const struct ir_node *node)
{
    struct ir_window window;

    if (!ir_get_flag(node, "ceil_mode") || !ir_window_of(node, &window))
        return false;
    for (int axis = 0; axis < window.axes; axis++)
        if (ir_window_overhang(&window, axis) < window.pad_end[axis])
            return true;
    return false;
}

static bool opset_has(const struct ir_node *node, void *context)
{
    const char *feature;
    int opset = *(int *)context;

    return ir_onnx_needed_opset(node, &feature) <= opset && !ir_pads_are_miscounted(node, opset);
}

bool ir_onnx_legalize(struct ir_graph *graph, int opset, struct ir_error *error)
{
    struct ir_legalizer legalizer = {opset_has, &opset, IR_COSTLY};
    struct ir_error trial = {0};
    const char *feature;

    if (ir_legalize_with(graph, &legalizer, &trial))
        return true;

    int needed = legalizer.refused != NULL ? ir_onnx_needed_opset(legalizer.refused, &feature) : 0;

    if (needed <= opset)
        return ir_error_adopt(error, &trial);
    return ir_fail(error, legalizer.refused,
        ir_format(graph->arena, "use opset %d or later", needed),
        "%s needs opset %d, and has no equivalent before it", feature, needed);
}
