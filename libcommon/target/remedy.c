#include "libcommon/target/remedy.h"

#include <string.h>

enum { MAX_OPERATORS = 24, MAX_SUBSTITUTES = 6 };

/* A row with substitutes applies only where the target has one, and its fix ends with those. */
static const struct remedy {
    const char *ops[MAX_OPERATORS];
    const char *fix;
    const char *substitutes[MAX_SUBSTITUTES];
} remedies[] = {
    {{"ConvInteger", "DynamicQuantizeLinear", "MatMulInteger"},
        "irquant -c DATA makes dynamic quantization static, and cuts the model again"},
    {{"Gelu"}, "--approximate allows x * Sigmoid(1.702 x) in its place, since the target has",
        {"Sigmoid"}},
    {{"Celu", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "PRelu",
         "Selu", "Sigmoid", "Softplus", "Softsign", "Swish", "Tanh", "ThresholdedRelu"},
        "retrain with an activation that the target has:",
        {"Relu", "LeakyRelu", "HardSwish", "Sigmoid", "Tanh"}},
    {{"GroupNormalization", "InstanceNormalization", "LayerNormalization", "LpNormalization", "LRN",
         "MeanVarianceNormalization", "RMSNormalization"},
        "retrain with a normalization that folds into a layer or that the target has:",
        {"BatchNormalization", "InstanceNormalization", "LayerNormalization"}},
    {{"Div", "Pow", "Reciprocal", "Sqrt"},
        "leave it on the host; if it is a part of a normalization, retrain with",
        {"BatchNormalization", "InstanceNormalization", "LayerNormalization"}},
    {{"GlobalLpPool", "LpPool", "ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin",
         "ReduceProd", "ReduceSum", "ReduceSumSquare"},
        "reduce over the height and width of an image, with",
        {"GlobalAveragePool", "GlobalMaxPool", "AveragePool", "MaxPool"}},
    {{"And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Where",
         "Xor"},
        "give the model its mask as floats, and apply that with", {"Mul", "Add"}},
    {{"Gather", "GatherElements", "GatherND"},
        "look up on the host, ahead of the first layer, or take constant ranges with",
        {"Slice", "Split"}},
    {{"DeformConv", "GridSample", "MaxUnpool"}, "retrain with sampling at fixed places, by",
        {"Conv", "ConvTranspose", "Resize"}},
    {{"Einsum", "MatMul"}, "make one of its two operands a constant, so that it can become",
        {"Conv"}},
    {{"GRU", "LSTM", "RNN", "Loop", "Scan"},
        "export one step as plain layers, with the state as an input and an output"},
    {{"If"}, "if an input decides the branch, fix that input with onnx2ir --const"},
    {{"Cast"}, "compute in float32, or convert only at the model's inputs and outputs"},
    {{"DFT", "STFT", "MelWeightMatrix"}, "compute the spectrum on the host, ahead of the model"},
    {{"ArgMax", "ArgMin", "LogSoftmax", "Softmax", "TopK"},
        "none is needed at the model's end; elsewhere, retrain without it"},
    {{"NonMaxSuppression", "NonZero", "Unique"}, "none is needed: this belongs on the host"},
};

static bool is_about(const struct remedy *remedy, const char *op)
{
    for (int i = 0; i < MAX_OPERATORS && remedy->ops[i] != NULL; i++)
        if (strcmp(op, remedy->ops[i]) == 0)
            return true;
    return false;
}

/* NULL when the target has none of the substitutes. */
static const char *fix_for(
    struct ir_arena *arena, const struct ir_target *target, const struct remedy *remedy)
{
    const char *text = remedy->fix;
    int listed = 0, found = 0;

    for (; listed < MAX_SUBSTITUTES && remedy->substitutes[listed] != NULL; listed++) {
        const char *op = remedy->substitutes[listed];
        if (ir_rules_for(&target->rules, op)->supported)
            text = ir_format(arena, "%s%s %s", text, found++ > 0 ? " or" : "", op);
    }
    return listed == 0 || found > 0 ? text : NULL;
}

const char *ir_remedy_for(
    struct ir_arena *arena, const struct ir_target *target, const struct ir_node *node)
{
    if (strcmp(node->domain, "ai.onnx.ml") == 0)
        return "none is needed for a step before or after a network; trees stay on the host";
    if (*node->domain != '\0')
        return "export the model with ONNX's standard operators, before any runtime optimizes it";
    for (int i = 0; i < IR_COUNT(remedies); i++) {
        const char *fix =
            is_about(&remedies[i], node->op_type) ? fix_for(arena, target, &remedies[i]) : NULL;
        if (fix != NULL)
            return fix;
    }
    return "use operators that it has, or leave the node on the host";
}
