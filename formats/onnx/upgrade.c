/* Older opsets' forms of an operator, translated into the IR's. */
#include <string.h>

#include "formats/onnx/tensor.h"
#include "formats/onnx/versions.h"

static bool move_attribute(struct ir_builder *b, const struct ir_onnx_moved *moved)
{
    struct ir_node *node = b->source;
    const struct ir_attribute *attribute = ir_attr(node, moved->attribute);
    enum ir_attribute_kind kind = moved->operand == IR_ONNX_INTS ? IR_ATTR_INTS
        : moved->operand >= IR_ONNX_REAL                         ? IR_ATTR_FLOAT
                                                                 : IR_ATTR_INT;
    enum ir_type element = ir_input(node, 0)->type;
    struct ir_value *operand;

    if (attribute->kind != kind)
        return ir_reject(b->error, node, IR_ONNX_INVALID, "attribute \"%s\" is of the wrong kind",
            moved->attribute);
    if (moved->operand == IR_ONNX_INTS)
        operand = ir_build_ints(b, attribute->count, attribute->ints);
    else if (moved->operand == IR_ONNX_ONE_INT)
        operand = IR_BUILD_INTS(b, attribute->integer);
    else if (moved->operand == IR_ONNX_INT)
        operand = ir_build_scalar(b, IR_I64, (double)attribute->integer);
    else if (moved->operand == IR_ONNX_ELEMENT && ir_type_is_float(element))
        operand = ir_build_scalar(b, element, attribute->real);
    else
        operand = ir_build_scalar(b, IR_F32, attribute->real);
    if (kind != IR_ATTR_INTS || attribute->count > 0)
        ir_node_set_input(node, moved->input, operand);
    ir_attr_remove(node, moved->attribute);
    return operand != NULL;
}

/* These once worked on all the axes from `axis` on, taken as one. */
static bool upgrade_softmax(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = ir_input(node, 0);
    int64_t axis = ir_attr_int(node, "axis", 1), first = ir_onnx_axis(axis, x->shape.rank);
    int long_axes = 0, longest = x->shape.rank - 1;

    ir_attr_set(node, IR_INT("axis", axis));
    if (axis == -1)
        return true;
    if (x->shape.rank != IR_UNKNOWN) {
        if (first == IR_UNKNOWN || first >= x->shape.rank)
            return true;
        for (int i = (int)first; i < x->shape.rank; i++) {
            long_axes += x->shape.dims[i] != 1;
            longest = x->shape.dims[i] != 1 ? i : longest;
        }
        if (long_axes <= 1) {
            ir_attr_set(node, IR_INT("axis", longest));
            return true;
        }
    }

    struct ir_value *rows = IR_BUILD(b, "Flatten", IR_IN(x), IR_WITH(IR_INT("axis", axis)));
    struct ir_value *result = IR_BUILD(b, node->op_type, IR_IN(rows), IR_WITH(IR_INT("axis", -1)));

    return ir_build_replace(b, IR_OP(b, "Reshape", result, IR_OP(b, "Shape", x)));
}

/* The first Resize named no rounding. Runtimes round down to enlarge and up to shrink. */
static bool choose_old_rounding(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_tensor *scales = ir_input_constant(node, 2);
    bool shrinks = false, enlarges = false;

    for (int64_t i = 0; scales != NULL && scales->type == IR_F32 && i < ir_tensor_elements(scales);
         i++) {
        shrinks |= ir_tensor_real(scales, i) < 1;
        enlarges |= ir_tensor_real(scales, i) > 1;
    }
    if (shrinks && enlarges)
        return ir_fail(b->error, node, "export the model at opset 11 or later",
            "at opset 10 the rounding is undefined when some axes shrink and others grow");
    ir_attr_set(node, IR_TEXT("nearest_mode", shrinks ? "ceil" : "floor"));
    return true;
}

static bool upgrade_first_resize(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *scales = ir_input(node, 1);
    int count;
    const float *listed = ir_attr_floats(node, "scales", &count);

    if (listed != NULL && (scales = ir_build_zeros(b, IR_F32, IR_SHAPE(count))) != NULL)
        memcpy(scales->data, listed, count * sizeof *listed);
    ir_attr_remove(node, "scales");
    ir_node_set_op(node, "", "Resize");
    ir_node_set_input(node, 1, NULL);
    ir_node_set_input(node, 2, scales);
    ir_attr_set(node, IR_TEXT("coordinate_transformation_mode", "asymmetric"));
    if (strcmp(ir_attr_string(node, "mode", ""), "bilinear") == 0)
        ir_attr_set(node, IR_TEXT("mode", "linear"));
    return strcmp(ir_attr_string(node, "mode", "nearest"), "nearest") != 0
        || choose_old_rounding(b, node);
}

static bool upgrade_resize(struct ir_builder *b, struct ir_node *node)
{
    const char *transform = ir_attr_string(node, "coordinate_transformation_mode", "");

    for (int i = 1; i < node->input_count; i++)
        if (ir_shape_elements(ir_input_shape(node, i)) == 0
            || (i == 1 && strcmp(transform, "tf_crop_and_resize") != 0))
            ir_node_set_input(node, i, NULL);
    if (strcmp(transform, "tf_half_pixel_for_nn") != 0)
        return true;
    if (strcmp(ir_attr_string(node, "mode", "nearest"), "nearest") != 0)
        return ir_fail(b->error, node, "export the model at opset 13 or later",
            "tf_half_pixel_for_nn is meant for the mode nearest, and later opsets dropped it");

    /* That transform is half_pixel's plus a half, which only moves the rounding. */
    const char *rounding = ir_attr_string(node, "nearest_mode", "round_prefer_floor");
    bool floors = strcmp(rounding, "floor") == 0;

    if (!floors && strcmp(rounding, "round_prefer_floor") != 0)
        return ir_fail(b->error, node, "export the model at opset 13 or later",
            "later opsets have no equivalent of tf_half_pixel_for_nn with %s", rounding);
    ir_attr_set(node, IR_TEXT("coordinate_transformation_mode", "half_pixel"));
    ir_attr_set(node, IR_TEXT("nearest_mode", floors ? "round_prefer_ceil" : "ceil"));
    return true;
}

static bool upgrade_split(struct ir_builder *b, struct ir_node *node)
{
    (void)b;
    if (ir_input(node, 1) == NULL && ir_attr(node, "num_outputs") == NULL)
        ir_attr_set(node, IR_INT("num_outputs", node->output_count));
    return true;
}

/* Without `spatial`, each element of a sample has statistics of its own. */
static bool spell_out_normalization(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = ir_input(node, 0);
    struct ir_value *epsilon = ir_build_scalar(b, x->type, ir_attr_float(node, "epsilon", 1e-5F));
    struct ir_value *deviation = IR_OP(b, "Sqrt", IR_OP(b, "Add", ir_input(node, 4), epsilon));
    struct ir_value *factor = IR_OP(b, "Div", ir_input(node, 1), deviation);
    struct ir_value *centred = IR_OP(b, "Sub", x, ir_input(node, 3));

    return ir_build_replace(
        b, IR_OP(b, "Add", IR_OP(b, "Mul", centred, factor), ir_input(node, 2)));
}

static bool upgrade_batch_normalization(struct ir_builder *b, struct ir_node *node)
{
    bool is_spatial = ir_attr_int(node, "spatial", 1) != 0 || ir_input_shape(node, 1)->rank == 1;

    for (int i = 1; i < node->output_count; i++) {
        if (ir_is_needed(node->outputs[i]))
            return ir_fail(b->error, node, "export the model in evaluation mode",
                "output %d is a statistic for training, which opsets before 14 leave unspecified",
                i);
        ir_node_set_output(node, i, NULL);
    }
    node->output_count = IR_MIN(node->output_count, 1);
    ir_attr_remove(node, "spatial");
    return is_spatial || !ir_type_is_float(ir_input(node, 0)->type)
        || spell_out_normalization(b, node);
}

/* The mask once had the data's type. */
static bool upgrade_dropout(struct ir_builder *b, struct ir_node *node)
{
    if (ir_is_needed(ir_output(node, 1)))
        return ir_fail(b->error, node, "export the model in evaluation mode",
            "its mask is read, which opsets before 10 leave unspecified outside training");
    if (node->output_count > 1)
        ir_node_set_output(node, 1, NULL);
    return true;
}

/* Its scale and bias were once for each group. */
static bool upgrade_group_normalization(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t groups = ir_attr_int(node, "num_groups", 0);

    if (shape->rank < 2 || shape->dims[1] == IR_UNKNOWN)
        return ir_fail(b->error, node, "export the model at opset 21 or later",
            "before opset 21 it needs a known number of channels, and its input is %s",
            IR_SHAPE_TEXT(shape));
    for (int i = 1; i <= 2 && groups > 0; i++) {
        struct ir_value *column = ir_build_reshape(b, ir_input(node, i), IR_SHAPE(groups, 1));
        struct ir_value *repeated =
            IR_OP(b, "Expand", column, IR_BUILD_INTS(b, groups, shape->dims[1] / groups));

        ir_node_set_input(node, i, ir_build_reshape(b, repeated, IR_SHAPE(shape->dims[1])));
    }
    return b->error->status == IR_EXIT_OK;
}

static bool upgrade_grid_sample(struct ir_builder *b, struct ir_node *node)
{
    const char *mode = ir_attr_string(node, "mode", "");

    (void)b;
    if (strncmp(mode, "bi", 2) == 0)
        ir_attr_set(node, IR_TEXT("mode", mode + 2));
    return true;
}

static bool upgrade_roi_align(struct ir_builder *b, struct ir_node *node)
{
    (void)b;
    ir_attr_set(node, IR_TEXT("coordinate_transformation_mode", "output_half_pixel"));
    return true;
}

static bool upgrade_dft(struct ir_builder *b, struct ir_node *node)
{
    if (ir_input(node, 2) == NULL)
        ir_node_set_input(node, 2, ir_build_scalar(b, IR_I64, 1));
    return true;
}

/* A mask of one column was once broadcast over the keys. From opset 24 it hides all but the first.
 */
static bool upgrade_attention(struct ir_builder *b, struct ir_node *node)
{
    enum { KEY = 1, MASK = 3, PAST_KEY };
    const struct ir_shape *mask = ir_input_shape(node, MASK), *key = ir_input_shape(node, KEY);
    const struct ir_shape *past = ir_input_shape(node, PAST_KEY);

    if (mask->rank < 1 || mask->dims[mask->rank - 1] != 1 || key->rank < 3
        || !ir_shape_is_static(key)
        || (ir_input(node, PAST_KEY) != NULL && (past->rank != 4 || !ir_shape_is_static(past))))
        return true;

    int64_t keys = key->dims[key->rank - 2] + (past->rank == 4 ? past->dims[2] : 0);

    ir_node_set_input(node, MASK, IR_OP(b, "Expand", ir_input(node, MASK), IR_BUILD_INTS(b, keys)));
    return b->error->status == IR_EXIT_OK;
}

static bool upgrade_scatter(struct ir_builder *b, struct ir_node *node)
{
    (void)b;
    ir_node_set_op(node, "", "ScatterElements");
    return true;
}

/* Opset 8's Scan has a batch axis. It becomes a Scan over that axis, whose body is the later Scan.
 */
static bool upgrade_batched_scan(struct ir_builder *b, struct ir_node *node)
{
    int64_t scanned = ir_attr_int(node, "num_scan_inputs", 0);
    const struct ir_attribute *directions = ir_attr(node, "directions");
    int count = node->input_count - 1;

    if (node->made_by != NULL) /* the inner one */
        return true;
    if (ir_input(node, 0) != NULL)
        return ir_fail(b->error, node, "export the model at opset 9 or later",
            "it has sequence_lens, beyond which opset 8 leaves its outputs undefined");
    if (scanned < 1 || scanned > count - node->capture_count || ir_attr_graph(node, "body") == NULL)
        return ir_reject(b->error, node, IR_ONNX_INVALID,
            "it needs a body, and a num_scan_inputs from 1 to %d", count - node->capture_count);

    struct ir_graph *sample = ir_subgraph_new(node->graph);
    struct ir_node *inner = ir_node_new(sample, NULL, "", "Scan", node->name);

    inner->made_by = b->step;
    ir_node_merge_origins(inner, node);
    ir_attr_set(inner, *ir_attr(node, "body"));
    ir_attr_set(inner, IR_INT("num_scan_inputs", scanned));
    if (directions != NULL) {
        struct ir_attribute renamed = *directions;

        renamed.name = "scan_input_directions";
        ir_attr_set(inner, renamed);
    }
    for (int i = 0; i < count; i++) {
        ir_node_set_input(node, i, ir_input(node, i + 1));
        ir_node_set_input(inner, i, ir_value_new(sample, NULL));
        ir_graph_add_input(sample, inner->inputs[i]);
    }
    for (int i = 0; i < node->output_count; i++) {
        ir_node_set_output(inner, i, ir_value_new(sample, NULL));
        ir_graph_add_output(sample, inner->outputs[i]);
    }
    inner->capture_count = node->capture_count;
    ir_node_truncate_inputs(node, count);
    ir_attr_remove(node, "directions");
    ir_attr_set(node, IR_GRAPH("body", sample));
    ir_attr_set(node, IR_INT("num_scan_inputs", count - node->capture_count));
    return true;
}

/* Before it was standard, it named its axes by a flag and could leave the variance alone. */
static bool upgrade_mean_variance(struct ir_builder *b, struct ir_node *node)
{
    static const int64_t axes[] = {1, 0, 2, 3};
    bool across_channels = ir_attr_int(node, "across_channels", 0) != 0;
    struct ir_value *x = ir_input(node, 0);

    if (ir_attr_int(node, "normalize_variance", 1) == 0)
        return ir_build_replace(b,
            IR_OP(b, "Sub", x,
                IR_OP(b, "ReduceMean", x,
                    ir_build_ints(b, 3 + across_channels, axes + !across_channels))));
    ir_attr_remove(node, "across_channels");
    ir_attr_remove(node, "normalize_variance");
    ir_attr_set(node, IR_INT_ARRAY("axes", 3 + across_channels, axes + !across_channels));
    return true;
}

static const struct {
    const char *ops;
    int before; /* the first opset that does not need it */
    bool (*apply)(struct ir_builder *b, struct ir_node *node);
} upgrades[] = {
    {"Softmax LogSoftmax Hardmax", 13, upgrade_softmax},
    {"Resize", 11, upgrade_first_resize},
    {"Upsample", IR_ONNX_NEWEST + 1, upgrade_first_resize},
    {"Resize", IR_ONNX_NEWEST + 1, upgrade_resize},
    {"Split", IR_ONNX_NEWEST + 1, upgrade_split},
    {"BatchNormalization", 14, upgrade_batch_normalization},
    {"Dropout", 10, upgrade_dropout},
    {"GroupNormalization", 21, upgrade_group_normalization},
    {"GridSample", 20, upgrade_grid_sample},
    {"RoiAlign", 16, upgrade_roi_align},
    {"DFT", 20, upgrade_dft},
    {"Attention", 24, upgrade_attention},
    {"Scatter", IR_ONNX_NEWEST + 1, upgrade_scatter},
    {"Scan", 9, upgrade_batched_scan},
    {"MeanVarianceNormalization", 9, upgrade_mean_variance},
};

/* Converters of classical models declare the oldest opset that has their few standard nodes. */
static bool is_ageless(const struct ir_node *node, int opset)
{
    if (ir_is(node, "Identity"))
        return true;
    if (ir_attr(node, "consumed_inputs") != NULL || ir_attr_int(node, "broadcast", 0) != 0
        || ir_is_among(node, "PRelu Dropout"))
        return false;
    if (opset == 6 && ir_is_among(node, "Cast Concat Reshape Flatten MatMul Softmax ArgMax"))
        return true;
    return !ir_is(node, "Cast")
        && (ir_has_trait(node, IR_UNARY) || ir_has_trait(node, IR_BROADCASTS));
}

bool ir_onnx_upgrade(struct ir_node *node, int opset, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, "opset", error);

    if (node->domain[0] != '\0' || (ir_input(node, 0) == NULL && !ir_is(node, "Scan")))
        return true;
    if (opset < IR_ONNX_OLDEST_READ && !is_ageless(node, opset))
        return ir_fail(error, node,
            "export the model again, or convert it with onnx.version_converter",
            "it is of opset %d; the oldest that irpipe reads is %d", opset, IR_ONNX_OLDEST_READ);
    for (const struct ir_onnx_moved *moved = ir_onnx_moved_attributes; moved->op != NULL; moved++) {
        if (ir_attr(node, moved->attribute) == NULL || !ir_is_among(node, moved->op))
            continue;
        if (opset >= moved->opset)
            return ir_reject(error, node,
                "export the model again; changing its opset number is not enough",
                "it has the attribute %s, which is an input from opset %d on, and the model "
                "declares opset %d",
                moved->attribute, moved->opset, opset);
        if (!move_attribute(&b, moved))
            return false;
    }
    for (int i = 0; i < IR_COUNT(upgrades) && !node->removed; i++)
        if (opset < upgrades[i].before && ir_is_among(node, upgrades[i].ops)
            && !upgrades[i].apply(&b, node))
            return false;
    return true;
}
