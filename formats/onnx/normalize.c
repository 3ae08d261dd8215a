/* One spelling for what ONNX lets an exporter write in several ways. */
#include <string.h>

#include "formats/onnx/versions.h"
#include "libcommon/ops/window.h"

static void make_padding_explicit(struct ir_node *node)
{
    const char *mode = ir_get_word(node, "auto_pad");
    struct ir_window window;

    if (strcmp(mode, "NOTSET") != 0 || ir_attr(node, "output_shape") != NULL) {
        if (!ir_window_of(node, &window) || !ir_write_pads(node, &window))
            return;
        ir_attr_remove(node, "output_shape");
        if (!window.ceil_mode || strncmp(mode, "SAME", 4) == 0)
            ir_attr_remove(node, "ceil_mode");
    }
    ir_attr_remove(node, "auto_pad");
}

static void count_attribute_from_front(struct ir_node *node, int rank)
{
    int64_t axis = ir_get_int(node, "axis");

    if (axis < 0 && ir_onnx_axis(axis, rank) != IR_UNKNOWN)
        ir_attr_set(node, IR_INT("axis", axis + rank));
}

static void count_input_from_front(struct ir_node *node, int index, int rank)
{
    struct ir_value *given = ir_input(node, index);
    int64_t axes[IR_MAX_RANK];
    int count = ir_constant_ints(given, axes, IR_MAX_RANK);
    bool changes = false;

    for (int i = 0; i < count; i++) {
        changes |= axes[i] < 0;
        axes[i] = ir_onnx_axis(axes[i], rank);
        if (axes[i] == IR_UNKNOWN)
            return;
    }
    if (!changes)
        return;

    struct ir_tensor tensor = given->tensor;

    tensor.data = IR_NEW(node->graph->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        ir_tensor_set_int(&tensor, i, axes[i]);
    ir_node_set_input(node, index, ir_constant_new(node->graph, given->name, &tensor));
}

void ir_onnx_normalize(struct ir_node *node)
{
    int rank = ir_input_shape(node, 0)->rank;

    if (node->op == NULL || ir_output(node, 0) == NULL)
        return;
    if (ir_has_trait(node, IR_WINDOWED) && ir_has_trait(node, IR_CONVOLVES | IR_POOLS)
        && ir_attribute_spec(node, "auto_pad") != NULL)
        make_padding_explicit(node);
    else if (ir_has_trait(node, IR_ALONG_ROWS | IR_RANKS | IR_JOINS)
        || ir_is_among(node,
            "LayerNormalization RMSNormalization Split Flatten Gather GatherElements "
            "ScatterElements Compress"))
        count_attribute_from_front(node, rank);
    else if (ir_has_trait(node, IR_REDUCES) || ir_is_among(node, "Squeeze CumSum"))
        count_input_from_front(node, 1, rank);
    else if (ir_is(node, "Unsqueeze"))
        count_input_from_front(node, 1, ir_output(node, 0)->shape.rank);
    else if (ir_is_among(node, "Slice Pad"))
        count_input_from_front(node, 3, rank);
}
