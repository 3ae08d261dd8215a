/* What each opset added to operators that it already had. */
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/versions.h"
#include "libcommon/graph/stage.h"

#define QDQ "QuantizeLinear DequantizeLinear"
#define ANY_VALUE "*"

/* `neutral` is the value that means what older opsets do, if there is one. */
static const struct added_attribute {
    const char *ops;
    int opset;
    const char *name, *neutral;
} added_attributes[] = {
    {"ArgMax ArgMin", 12, "select_last_index", "0"},
    {"Dropout", 12, "seed", ANY_VALUE},
    {"GatherND", 12, "batch_dims", "0"},
    {QDQ, 13, "axis", ANY_VALUE},
    {"ReduceSum", 13, "noop_with_empty_axes", "0"},
    {"BatchNormalization", 14, "training_mode", "0"},
    {"GRU LSTM RNN", 14, "layout", "0"},
    {"Reshape", 14, "allowzero", "0"},
    {"Shape", 15, "start", "0"},
    {"Shape", 15, "end"},
    {"RoiAlign", 16, "coordinate_transformation_mode", "output_half_pixel"},
    {"ScatterElements ScatterND", 16, "reduction", "none"},
    {"LpPool", 18, "ceil_mode", "0"},
    {"LpPool", 18, "dilations", "1"},
    {IR_ONNX_LATE_REDUCTIONS, 18, "noop_with_empty_axes", "0"},
    {"Resize", 18, "antialias", "0"},
    {"Resize", 18, "axes"},
    {"Resize", 18, "keep_aspect_ratio_policy", "stretch"},
    {"Split", 18, "num_outputs", ANY_VALUE},
    {"AveragePool", 19, "dilations", "1"},
    {"Cast CastLike QuantizeLinear", 19, "saturate", ANY_VALUE},
    {QDQ, 21, "block_size", "0"},
    {"QuantizeLinear", 21, "output_dtype", "0"},
    {"DequantizeLinear", 23, "output_dtype", "0"},
    {"QuantizeLinear", 23, "precision", "0"},
    {"Cast CastLike", 24, "round_mode", ANY_VALUE},
};

static const struct {
    const char *ops;
    int opset;
    const char *name, *word;
} added_words[] = {
    {"ScatterElements ScatterND", 18, "reduction", "max"},
    {"ScatterElements ScatterND", 18, "reduction", "min"},
    {"Pad", 19, "mode", "wrap"},
    {"Resize", 19, "coordinate_transformation_mode", "half_pixel_symmetric"},
};

/* Those that compute on their inputs, and took bfloat16 only from opset 22. */
#define LATE_BFLOAT16 \
    "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh DeformConv Det " \
    "Dropout Elu GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid " \
    "HardSwish InstanceNormalization LSTM LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool " \
    "Mish NegativeLogLikelihoodLoss RNN RoiAlign Round Selu Sin Sinh Softplus Softsign Tan " \
    "ThresholdedRelu"

#define TYPE(name) (UINT64_C(1) << (name))
#define BYTES (TYPE(IR_I8) | TYPE(IR_U8))
#define SHORTS (TYPE(IR_I16) | TYPE(IR_U16))
#define INTEGERS (BYTES | SHORTS | TYPE(IR_I32) | TYPE(IR_U32) | TYPE(IR_I64) | TYPE(IR_U64))

/* Types of any input or output. NULL stands for every operator. */
static const struct {
    const char *ops;
    int opset;
    uint64_t types;
} added_types[] = {
    {"Clip Max Min Pow", 12, INTEGERS},
    {"MaxPool ReduceMax ReduceMin", 12, BYTES},
    {"Pad", 13, TYPE(IR_BOOL) | TYPE(IR_STRING)},
    {"If Loop", 13, TYPE(IR_SEQUENCE)},
    {NULL, 13, TYPE(IR_BF16)},
    {"Add Sub Mul Div", 14, BYTES | SHORTS},
    {"Relu", 14, INTEGERS},
    {"CumSum", 14, TYPE(IR_F16) | TYPE(IR_BF16)},
    {"Identity", 14, TYPE(IR_SEQUENCE)},
    {"BatchNormalization", 14, TYPE(IR_BF16)},
    {"Pow", 15, TYPE(IR_BF16)},
    {"Where LeakyRelu PRelu GreaterOrEqual LessOrEqual If Loop Scan", 16, TYPE(IR_BF16)},
    {"Equal", 19, TYPE(IR_STRING)},
    {QDQ, 19, TYPE(IR_F16) | TYPE(IR_BF16)},
    {"ReduceMax ReduceMin", 20, TYPE(IR_BOOL)},
    {"IsInf", 20, TYPE(IR_F16) | TYPE(IR_BF16)},
    {"ConstantOfShape", 20, TYPE(IR_BF16)},
    {QDQ, 21, SHORTS},
    {"QLinearMatMul", 21, TYPE(IR_F16) | TYPE(IR_BF16)},
    {NULL, 21, TYPE(IR_I4) | TYPE(IR_U4)},
    {LATE_BFLOAT16, 22, TYPE(IR_BF16)},
    {"Bernoulli EyeLike Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
        22, TYPE(IR_BF16)},
    {"SplitToSequence TopK", 24, TYPE(IR_BF16)},
    {"Celu", 28, TYPE(IR_F16) | TYPE(IR_BF16) | TYPE(IR_F64)},
    {"Compress Einsum OneHot ReverseSequence Unique", 28, TYPE(IR_BF16)},
};

struct need {
    int opset;
    const char *feature;
};

static void require(struct need *need, int opset, const char *feature)
{
    if (opset > need->opset)
        *need = (struct need){opset, feature};
}

static bool is_neutral(const struct ir_attribute *attribute, const char *neutral)
{
    if (neutral == NULL || strcmp(neutral, ANY_VALUE) == 0)
        return neutral != NULL;
    if (attribute->kind == IR_ATTR_STRING)
        return strcmp(attribute->string, neutral) == 0;

    int64_t number = strtol(neutral, NULL, 10);

    for (int i = 0; attribute->kind == IR_ATTR_INTS && i < attribute->count; i++)
        if (attribute->ints[i] != number)
            return false;
    return attribute->kind != IR_ATTR_INT || attribute->integer == number;
}

static void require_attributes(const struct ir_node *node, struct need *need)
{
    struct ir_arena *arena = node->graph->arena;

    for (int i = 0; node->attributes.count > 0 && i < IR_COUNT(added_attributes); i++) {
        const struct added_attribute *added = &added_attributes[i];
        const struct ir_attribute *attribute = ir_attr(node, added->name);

        if (attribute != NULL && ir_is_among(node, added->ops)
            && !is_neutral(attribute, added->neutral))
            require(need, added->opset, ir_format(arena, "the attribute %s", added->name));
    }
    for (int i = 0; i < IR_COUNT(added_words); i++)
        if (strcmp(ir_attr_string(node, added_words[i].name, ""), added_words[i].word) == 0
            && ir_is_among(node, added_words[i].ops))
            require(need, added_words[i].opset,
                ir_format(arena, "the %s %s", added_words[i].name, added_words[i].word));
    for (const struct ir_onnx_moved *moved = ir_onnx_moved_attributes; moved->op != NULL; moved++)
        if (ir_input(node, moved->input) != NULL && !ir_is_constant(ir_input(node, moved->input))
            && ir_is_among(node, moved->op))
            require(need, moved->opset, ir_format(arena, "%s given at run time", moved->attribute));
}

static void require_types(const struct ir_node *node, struct need *need)
{
    uint64_t types = 0;

    for (int i = 0; i < node->input_count - node->capture_count; i++)
        types |= node->inputs[i] != NULL ? TYPE(node->inputs[i]->type) : 0;
    for (int i = 0; i < node->output_count; i++)
        types |= node->outputs[i] != NULL ? TYPE(node->outputs[i]->type) : 0;
    for (int i = 0; i < IR_COUNT(added_types); i++) {
        uint64_t late = types & added_types[i].types;

        if (late != 0 && (added_types[i].ops == NULL || ir_is_among(node, added_types[i].ops)))
            require(need, added_types[i].opset,
                ir_format(node->graph->arena, "the type %s", ir_type_name(__builtin_ctzll(late))));
    }
}

/* Older opsets take all the axes from `axis` on as one, which is harmless if the others are 1 long.
 */
static bool has_inner_axis(const struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t axis = ir_get_int(node, "axis"), first = ir_onnx_axis(axis, shape->rank);

    return axis != -1
        && (first < 0 || first >= shape->rank
            || ir_shape_product(shape, (int)first + 1, shape->rank) != 1);
}

static bool splits_unevenly(const struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t axis = ir_onnx_axis(ir_get_int(node, "axis"), shape->rank);

    return ir_input(node, 1) == NULL && axis >= 0 && axis < shape->rank
        && shape->dims[axis] != IR_UNKNOWN && shape->dims[axis] % node->output_count != 0;
}

static bool has_several_scales(const struct ir_node *node)
{
    return ir_shape_elements(ir_input_shape(node, 1)) != 1;
}

static bool mixes_first_types(const struct ir_node *node)
{
    return ir_input(node, 1)->type != ir_input(node, 0)->type;
}

static bool has_unlike_scale(const struct ir_node *node)
{
    return mixes_first_types(node) && ir_input(node, 1)->type != IR_F32;
}

static bool mixes_statistics(const struct ir_node *node)
{
    return mixes_first_types(node) || ir_input(node, 3)->type != ir_input(node, 0)->type;
}

static bool may_train(const struct ir_node *node)
{
    return ir_input(node, 2) != NULL;
}

static bool gives_mask(const struct ir_node *node)
{
    return ir_output(node, 1) != NULL && ir_is_needed(ir_output(node, 1));
}

static bool reads_no_optional(const struct ir_node *node)
{
    return !ir_is(ir_input_producer(node, 0), "Optional");
}

static bool has_axes_input(const struct ir_node *node)
{
    return ir_input(node, 3) != NULL;
}

static bool has_valid_lengths(const struct ir_node *node)
{
    return ir_input(node, 6) != NULL;
}

static bool has_default_transform(const struct ir_node *node)
{
    return ir_attr(node, "coordinate_transformation_mode") == NULL;
}

static bool is_not_planar(const struct ir_node *node)
{
    return ir_input_shape(node, 0)->rank != 4 && ir_input_shape(node, 0)->rank != IR_UNKNOWN;
}

static const struct {
    const char *ops;
    int opset;
    const char *feature;
    bool (*applies)(const struct ir_node *node); /* NULL: always */
} added_forms[] = {
    {"Dropout", 12, "a training_mode input", may_train},
    {"Dropout", 12, "a mask outside training", gives_mask},
    {"Pow", 12, "an exponent of another type", mixes_first_types},
    {"Softmax LogSoftmax Hardmax", 13, "an axis that is not the last", has_inner_axis},
    {QDQ, 13, "a scale for each channel", has_several_scales},
    {"BatchNormalization", 15, "statistics of another type", mixes_statistics},
    {"RoiAlign", 16, "the half_pixel transform", has_default_transform},
    {"Pad", 18, "an axes input", has_axes_input},
    {"OptionalGetElement OptionalHasElement", 18, "an input that is no optional",
        reads_no_optional},
    {"Split", 18, "an uneven division", splits_unevenly},
    {"GridSample", 20, "an input that is no image", is_not_planar},
    {"GroupNormalization", 21, "a scale for each channel", NULL},
    {"AveragePool MaxPool LpPool", 22, "a last window that is dropped", ir_onnx_drops_a_window},
    {"QuantizeLinear", 23, "a scale of another type", has_unlike_scale},
    {"Attention", 24, "a nonpad_kv_seqlen input", has_valid_lengths},
};

int ir_onnx_needed_opset(const struct ir_node *node, const char **feature)
{
    struct need need = {0};

    if (node->domain[0] == '\0' && node->op == NULL) {
        require(&need,
            (int)IR_MIN(
                ir_doc_int(ir_node_section(node, IR_STAGE_SOURCE), "version", 0), IR_ONNX_NEWEST),
            "this operator, which is carried unchanged,");
    } else if (node->domain[0] == '\0') {
        require(&need, node->op->since_opset, "this operator");
        require_attributes(node, &need);
        require_types(node, &need);
        for (int i = 0; i < IR_COUNT(added_forms); i++)
            if (ir_is_among(node, added_forms[i].ops)
                && (added_forms[i].applies == NULL || added_forms[i].applies(node)))
                require(&need, added_forms[i].opset, added_forms[i].feature);
    }
    *feature = need.feature;
    return need.opset;
}

void ir_onnx_drop_newer_attributes(struct ir_node *node, int opset)
{
    for (int i = 0; node->attributes.count > 0 && i < IR_COUNT(added_attributes); i++)
        if (added_attributes[i].opset > opset && ir_is_among(node, added_attributes[i].ops))
            ir_attr_remove(node, added_attributes[i].name);
}
