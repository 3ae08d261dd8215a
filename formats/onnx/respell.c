/* The last step before writing: the IR's form of each node becomes the chosen opset's. */
#include <string.h>

#include "formats/onnx/versions.h"

static void move_input(struct ir_node *node, const struct ir_onnx_moved *moved)
{
    const struct ir_tensor *operand = ir_input_constant(node, moved->input);
    int count = operand != NULL ? (int)ir_tensor_elements(operand) : 0;
    int64_t *ints = IR_NEW(node->graph->arena, int64_t, count);

    for (int i = 0; i < count; i++)
        ints[i] = ir_tensor_int(operand, i);
    if (count > 0 && moved->operand == IR_ONNX_INTS)
        ir_attr_set(node, IR_INT_ARRAY(moved->attribute, count, ints));
    else if (count > 0 && moved->operand == IR_ONNX_REAL)
        ir_attr_set(node, IR_FLOAT(moved->attribute, (float)ir_tensor_real(operand, 0)));
    else if (count > 0)
        ir_attr_set(node, IR_INT(moved->attribute, ints[0]));
    if (moved->input < node->input_count)
        ir_node_truncate_inputs(node, moved->input);
}

static void name_last_axis(struct ir_node *node)
{
    ir_attr_set(node, IR_INT("axis", ir_get_int(node, "axis")));
}

/* An empty tensor stood for an absent one. */
static void fill_resize_inputs(struct ir_node *node)
{
    struct ir_tensor empty = {IR_F32, IR_SHAPE(0), IR_NEW(node->graph->arena, float, 1)};

    for (int i = 1; i <= 2; i++)
        if (ir_input(node, i) == NULL)
            ir_node_set_input(node, i, ir_constant_new(node->graph, "empty", &empty));
}

static void name_sampling_mode(struct ir_node *node)
{
    const char *mode = ir_attr_string(node, "mode", "nearest");

    if (strcmp(mode, "nearest") != 0)
        ir_attr_set(node, IR_TEXT("mode", ir_format(node->graph->arena, "bi%s", mode)));
}

static void name_signal_axis(struct ir_node *node)
{
    int rank = ir_input_shape(node, 0)->rank;
    int64_t axis = ir_attr_int(node, "axis", -2);

    ir_attr_set(node, IR_INT("axis", axis < 0 && rank != IR_UNKNOWN ? axis + rank : axis));
}

/* ONNX's shape inference assumes the opposite of the specified default. */
static void name_sidedness(struct ir_node *node)
{
    ir_attr_set(node, IR_INT("onesided", ir_get_int(node, "onesided")));
}

static void count_split_outputs(struct ir_node *node)
{
    if (ir_input(node, 1) == NULL)
        ir_attr_set(node, IR_INT("num_outputs", node->output_count));
}

/* The specification lets the weights say it, but vendors' importers look for it here. */
static void name_kernel_shape(struct ir_node *node)
{
    const struct ir_shape *weights = ir_input_shape(node, 1);

    if (ir_shape_is_static(weights) && weights->rank > 2)
        ir_attr_set(node, IR_INT_ARRAY("kernel_shape", weights->rank - 2, weights->dims + 2));
}

/* Later opsets round these to two digits unless they are told. */
static void name_window_coefficients(struct ir_node *node)
{
    ir_attr_set(node, IR_FLOAT("alpha", 25.0F / 46));
    ir_attr_set(node, IR_FLOAT("beta", 21.0F / 46));
}

static const struct {
    const char *ops;
    int first, end; /* the opsets that need it */
    void (*apply)(struct ir_node *node);
} spellings[] = {
    {"Softmax LogSoftmax Hardmax", 0, 13, name_last_axis},
    {"Resize", 0, 13, fill_resize_inputs},
    {"GridSample", 0, 20, name_sampling_mode},
    {"DFT", 0, 20, name_signal_axis},
    {"STFT", 0, IR_ONNX_NEWEST + 1, name_sidedness},
    {"Split", 18, IR_ONNX_NEWEST + 1, count_split_outputs},
    {"HammingWindow", 29, IR_ONNX_NEWEST + 1, name_window_coefficients},
    {"Conv ConvTranspose", 0, IR_ONNX_NEWEST + 1, name_kernel_shape},
};

static void respell_node(struct ir_node *node, int opset)
{
    ir_onnx_drop_newer_attributes(node, opset);
    for (const struct ir_onnx_moved *moved = ir_onnx_moved_attributes; moved->op != NULL; moved++)
        if (opset < moved->opset && ir_is_among(node, moved->op))
            move_input(node, moved);
    for (int i = 0; i < IR_COUNT(spellings); i++)
        if (opset >= spellings[i].first && opset < spellings[i].end
            && ir_is_among(node, spellings[i].ops))
            spellings[i].apply(node);
}

/* A subgraph's outputs must be made inside it. */
static void give_outputs_producers(struct ir_graph *body)
{
    IR_EACH (output, body->outputs) {
        if ((*output)->producer != NULL)
            continue;

        struct ir_node *copy = ir_node_new(body, NULL, "", "Identity", NULL);

        ir_node_set_input(copy, 0, *output);
        *output = ir_value_new(body, (*output)->name);
        (*output)->type = copy->inputs[0]->type;
        (*output)->shape = copy->inputs[0]->shape;
        (*output)->element_type = copy->inputs[0]->element_type;
        (*output)->is_output = true;
        ir_node_set_output(copy, 0, *output);
    }
}

void ir_onnx_respell(struct ir_graph *graph, int opset)
{
    IR_EACH_NODE (node, graph) {
        IR_EACH (attribute, node->attributes) {
            if (attribute->kind != IR_ATTR_GRAPH)
                continue;
            give_outputs_producers(attribute->graph);
            ir_onnx_respell(attribute->graph, opset);
        }
        if (node->op != NULL)
            respell_node(node, opset);
    }
}
