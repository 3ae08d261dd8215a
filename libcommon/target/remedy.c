#include "libcommon/target/remedy.h"

#include <string.h>

#include "libcommon/base/shell.h"

/* A row with substitutes applies only where the target has one, and its fix ends with those. */
static const struct remedy {
    const char *ops, *fix, *substitutes;
} remedies[] = {
    {"ConvInteger DynamicQuantizeLinear MatMulInteger",
        "`irquant -c DATA` makes dynamic quantization static, and cuts the model again"},
    {"Gelu", "--approximate allows x * Sigmoid(1.702 x) in its place, since the target has",
        "Sigmoid"},
    {"Celu Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish PRelu Selu Sigmoid Softplus Softsign "
     "Swish Tanh ThresholdedRelu",
        "retrain with an activation that the target has:", "Relu LeakyRelu HardSwish Sigmoid Tanh"},
    {"GroupNormalization InstanceNormalization LayerNormalization LpNormalization LRN "
     "MeanVarianceNormalization RMSNormalization",
        "retrain with a normalization that folds into a layer or that the target has:",
        "BatchNormalization InstanceNormalization LayerNormalization"},
    {"Div Pow Reciprocal Sqrt",
        "leave it on the host; if it is a part of a normalization, retrain with",
        "BatchNormalization InstanceNormalization LayerNormalization"},
    {"GlobalLpPool LpPool ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
        "reduce over the height and width of an image, with",
        "GlobalAveragePool GlobalMaxPool AveragePool MaxPool"},
    {"And Equal Greater GreaterOrEqual Less LessOrEqual Not Or Where Xor",
        "give the model its mask as floats, and apply that with", "Mul Add"},
    {"Gather GatherElements GatherND",
        "look up on the host, ahead of the first layer, or take constant ranges with",
        "Slice Split"},
    {"DeformConv GridSample MaxUnpool", "retrain with sampling at fixed places, by",
        "Conv ConvTranspose Resize"},
    {"Einsum MatMul", "make one of its two operands a constant, so that it can become",
        "Gemm Conv"},
    {"GRU LSTM RNN Loop Scan",
        "export one step as plain layers, with the state as an input and an output"},
    {"Cast", "compute in float32, or convert only at the model's inputs and outputs"},
    {"DFT STFT MelWeightMatrix", "compute the spectrum on the host, ahead of the model"},
    {"ArgMax ArgMin LogSoftmax Softmax TopK",
        "none is needed at the model's end; elsewhere, retrain without it"},
    {"NonMaxSuppression NonZero Unique", "none is needed: this belongs on the host"},
};

/* NULL when the target has none of the substitutes. */
static const char *fix_for(
    struct ir_arena *arena, const struct ir_target *target, const struct remedy *remedy)
{
    const char *text = remedy->fix;
    int found = 0;

    if (remedy->substitutes == NULL)
        return text;
    for (char *rest = ir_string(arena, remedy->substitutes), *op;
         (op = strsep(&rest, " ")) != NULL;)
        if (ir_rules_for(&target->rules, op)->supported)
            text = ir_format(arena, "%s%s %s", text, found++ > 0 ? " or" : "", op);
    return found > 0 ? text : NULL;
}

const char *ir_importer_of(const struct ir_graph *graph)
{
    const char *format = ir_doc_string(ir_section(graph, IR_STAGE_SOURCE), "format", "");

    return strcmp(format, "tflite") == 0 ? "tflite2ir" : "onnx2ir";
}

/* Such an input holds a choice, a count or a shape, which a user can fix, and not data. */
static bool is_setting(const struct ir_value *input)
{
    return ir_shape_is_static(&input->shape)
        && ir_shape_elements(&input->shape) <= (ir_type_is_float(input->type) ? 1 : IR_MAX_RANK);
}

static const char *with_flag(struct ir_arena *arena, const char *flags, const char *flag,
    const struct ir_value *input, const char *placeholder)
{
    return ir_format(
        arena, "%s %s %s=%s", flags, flag, ir_text_shell_word(arena, input->name), placeholder);
}

static const char *remedy_for_branch(struct ir_arena *arena, const struct ir_node *node)
{
    bool *decides = IR_NEW(arena, bool, node->graph->value_limit);
    const char *flags = "";

    if (ir_input(node, 0) != NULL)
        decides[node->inputs[0]->id] = true;
    IR_EACH_NODE_BACKWARDS (earlier, node->graph)
        for (int o = 0; o < earlier->output_count; o++)
            for (int i = 0; earlier->outputs[o] != NULL && decides[earlier->outputs[o]->id]
                 && i < earlier->input_count;
                 i++)
                if (earlier->inputs[i] != NULL)
                    decides[earlier->inputs[i]->id] = true;
    IR_EACH (input, node->graph->inputs) {
        if (decides[(*input)->id] && !is_setting(*input))
            return "the data decide the branch, so export each branch as a model of its own";
        if (decides[(*input)->id])
            flags = with_flag(arena, flags, "--const", *input, "VALUE");
    }
    return ir_format(arena, "fix the branch at import: `%s%s`", ir_importer_of(node->graph), flags);
}

const char *ir_remedy_for_shapes(struct ir_arena *arena, const struct ir_node *node)
{
    const char *open = "", *settings = "";

    IR_EACH (input, node->graph->inputs) {
        if (!ir_shape_is_static(&(*input)->shape))
            open = with_flag(arena, open, "--shape", *input, "SHAPE");
        else if (is_setting(*input) && !ir_type_is_float((*input)->type))
            settings = with_flag(arena, settings, "--const", *input, "VALUE");
    }
    if (*open != '\0')
        return ir_format(
            arena, "fix the shapes at import: `%s%s`", ir_importer_of(node->graph), open);
    if (*settings != '\0')
        return ir_format(arena, "if the size follows from an input, fix that: `%s%s`",
            ir_importer_of(node->graph), settings);
    return "no flag can fix a size that follows from the data, so leave the node on the host";
}

const char *ir_remedy_for(
    struct ir_arena *arena, const struct ir_target *target, const struct ir_node *node)
{
    if (strcmp(node->domain, "ai.onnx.ml") == 0)
        return "none is needed for a step before or after a network; trees stay on the host";
    if (*node->domain != '\0')
        return "export the model with ONNX's standard operators, before any runtime optimizes it";
    if (ir_is(node, "If"))
        return remedy_for_branch(arena, node);
    for (int i = 0; i < IR_COUNT(remedies); i++) {
        const char *fix =
            ir_is_among(node, remedies[i].ops) ? fix_for(arena, target, &remedies[i]) : NULL;
        if (fix != NULL)
            return fix;
    }
    return "use operators that it has, or leave the node on the host";
}
