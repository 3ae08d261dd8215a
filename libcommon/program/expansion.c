/* Lowering a layer as the simpler operators that its head stands for. */
#include "libcommon/program/expansion.h"

#include <string.h>

#include "libcommon/graph/part.h"
#include "libcommon/program/lowering.h"

enum { DEEPEST_EXPANSION = 6 };

static const struct {
    const char *op_type;
    ir_expansion *expand;
} expansions[] = {
    {"AffineGrid", ir_expand_affine_grid},
    {"BatchNormalization", ir_expand_training_norm},
    {"Clip", ir_expand_clip},
    {"Col2Im", ir_expand_columns},
    {"Conv", ir_expand_convolution},
    {"ConvInteger", ir_expand_integer_product},
    {"ConvTranspose", ir_expand_convolution},
    {"CumProd", ir_expand_running_axis},
    {"CumSum", ir_expand_running_axis},
    {"DFT", ir_expand_fourier_axis},
    {"DeformConv", ir_expand_deformed_convolution},
    {"DequantizeLinear", ir_expand_dequantize},
    {"Dropout", ir_expand_dropout},
    {"DynamicQuantizeLSTM", ir_expand_dynamic_lstm},
    {"DynamicQuantizeLinear", ir_expand_dynamic_quantize},
    {"Gemm", ir_expand_gemm},
    {"GlobalLpPool", ir_expand_power_pool},
    {"Hardmax", ir_expand_hardmax},
    {"IsInf", ir_expand_is_inf},
    {"LabelEncoder", ir_expand_labels},
    {"LpPool", ir_expand_power_pool},
    {"MatMulInteger", ir_expand_integer_product},
    {"MaxPool", ir_expand_pool_indices},
    {"MaxUnpool", ir_expand_unpool},
    {"OneHot", ir_expand_one_hot},
    {"OneHotEncoder", ir_expand_categories},
    {"OptionalGetElement", ir_expand_identity},
    {"Pad", ir_expand_filled_pad},
    {"Pow", ir_expand_power},
    {"QLinearConv", ir_expand_linear_product},
    {"QLinearMatMul", ir_expand_linear_product},
    {"QuantizeLinear", ir_expand_quantize},
    {"ReduceLogSumExp", ir_expand_log_sum_exp},
    {"ReverseSequence", ir_expand_reversal},
    {"SVMClassifier", ir_expand_support_classifier},
    {"SVMRegressor", ir_expand_support_regressor},
    {"Shrink", ir_expand_shrink},
    {"TensorScatter", ir_expand_cache_update},
    {"TfIdfVectorizer", ir_expand_grams},
    {"Tile", ir_expand_tile},
};

struct ir_value *ir_build_table(struct ir_builder *b, enum ir_type type, struct ir_shape shape)
{
    if (ir_shape_elements(&shape) <= IR_LARGEST_TABLE)
        return ir_build_zeros(b, type, shape);
    ir_fail(b->error, b->source, NULL, "it needs a table of %s", IR_SHAPE_TEXT(&shape));
    return NULL;
}

struct ir_value *ir_build_count(struct ir_builder *b, const struct ir_shape *like, int axis)
{
    struct ir_shape shape = *like;

    for (int other = 0; other < shape.rank; other++)
        shape.dims[other] = other == axis ? shape.dims[other] : 1;

    struct ir_value *count = ir_build_table(b, IR_I64, shape);

    for (int64_t i = 0; count != NULL && i < shape.dims[axis]; i++)
        ((int64_t *)count->data)[i] = i;
    return count;
}

struct ir_value *ir_build_along(struct ir_builder *b, struct ir_value *x, int rank, int axis)
{
    struct ir_shape shape = IR_SCALAR;
    int64_t count = x != NULL ? ir_shape_elements(&x->shape) : 1;

    for (; count != 1 && shape.rank < rank - axis; shape.rank++)
        shape.dims[shape.rank] = shape.rank == 0 ? count : 1;
    return ir_build_reshape(b, x, shape);
}

static bool has_empty_input(const struct ir_layer *layer)
{
    IR_EACH (input, layer->inputs)
        if (ir_shape_elements(&(*input)->shape) == 0)
            return true;
    return false;
}

/* A tensor with no elements is a constant, however it was made. */
static bool expand_empties(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_value **inputs = IR_NEW(b->graph->arena, struct ir_value *, node->input_count);

    for (int i = 0; i < node->input_count; i++) {
        struct ir_value *input = node->inputs[i];
        bool empty = input != NULL && ir_shape_elements(&input->shape) == 0;

        inputs[i] = empty ? ir_build_zeros(b, input->type, input->shape) : input;
    }
    b->keep_constant_nodes = true;
    results[0] = IR_BUILD(b, node->op_type, .input_count = node->input_count, .inputs = inputs,
        .output_count = node->output_count, .domain = node->domain, .attributes_of = node);
    for (int i = 1; results[0] != NULL && i < node->output_count; i++)
        results[i] = results[0]->producer->outputs[i];
    return results[0] != NULL;
}

static bool expand_constant(
    struct ir_builder *b, const struct ir_node *node, struct ir_value **results)
{
    struct ir_tensor *tensors = IR_NEW(b->graph->arena, struct ir_tensor, node->output_count);

    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL
            && ir_shape_elements(&node->outputs[i]->shape) > IR_LARGEST_TABLE)
            return false;
    if (!ir_evaluate_constant(node, tensors, b->error))
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            results[i] = ir_constant_new(b->graph, NULL, &tensors[i]);
    return true;
}

static ir_expansion *own_expansion(const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;

    if (has_empty_input(layer))
        return expand_empties;
    if (!ir_has_trait(head, IR_RANDOM)
        && (layer->inputs.count == 0 || ir_has_trait(head, IR_READS_ONLY_SHAPE)))
        return expand_constant;
    for (int i = 0; i < IR_COUNT(expansions); i++)
        if (strcmp(head->op->name, expansions[i].op_type) == 0)
            return expansions[i].expand;
    return NULL;
}

/* The layer's output may lie where its input does, so only the last step may write there. */
static struct ir_layer step_of(struct ir_arena *arena, struct ir_node *node)
{
    struct ir_layer step = ir_layer_of_node(arena, node);

    step.in_place = (step.kind == IR_LAYER_UNARY || step.kind == IR_LAYER_BINARY)
        && !node->outputs[0]->is_output;
    IR_EACH (input, step.inputs)
        step.in_place = step.in_place
            && (ir_shape_equal(&(*input)->shape, &node->outputs[0]->shape)
                || ir_stored_bytes(*input) < ir_stored_bytes(node->outputs[0]));
    return step;
}

static bool has_half(int count, struct ir_value *const *values)
{
    for (int i = 0; i < count; i++)
        if (values[i] != NULL && ir_type_is_half(values[i]->type))
            return true;
    return false;
}

/* Whether its steps would each round to 16 bits, and might overflow where the whole does not. */
static bool rounds_halves(const struct ir_node *node, ir_expansion *expand)
{
    /* These round at most once, so widening them would only cost memory. */
    static const char *const exact[] = {"CastLike", "CenterCropPad", "Clip", "CumProd", "CumSum",
        "DFT", "DequantizeLinear", "Dropout", "Hardmax", "MaxUnpool", "OneHot",
        "OptionalGetElement", "TensorScatter", "Trilu"};

    for (int i = 0; i < IR_COUNT(exact); i++)
        if (ir_is(node, exact[i]))
            return false;
    return expand != expand_empties && expand != expand_constant && !ir_has_trait(node, IR_MOVES)
        && has_half(node->input_count, node->inputs) && has_half(node->output_count, node->outputs);
}

/* Replaces the node with one that works in float32, between casts. NULL on failure. */
static struct ir_node *widened(struct ir_node *node, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, "expansion", error);
    struct ir_value **inputs = IR_NEW(b.graph->arena, struct ir_value *, node->input_count);
    struct ir_value **results = IR_NEW(b.graph->arena, struct ir_value *, node->output_count);

    for (int i = 0; i < node->input_count; i++)
        inputs[i] = has_half(1, &node->inputs[i]) ? ir_build_cast(&b, node->inputs[i], IR_F32)
                                                  : node->inputs[i];
    b.keep_constant_nodes = true;

    struct ir_value *first =
        IR_BUILD(&b, node->op_type, .input_count = node->input_count, .inputs = inputs,
            .output_count = node->output_count, .domain = node->domain, .attributes_of = node);

    if (first == NULL)
        return NULL;

    struct ir_node *wide = first->producer;

    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        wide->outputs[i]->shape = node->outputs[i]->shape;
        results[i] = ir_build_cast(&b, wide->outputs[i], node->outputs[i]->type);
    }
    return ir_build_replace_all(&b, node->output_count, results) ? wide : NULL;
}

/* The layer as a graph in which `expand` has replaced its head; NULL when that does not apply. */
static struct ir_graph *expanded(
    struct ir_lowering *l, const struct ir_layer *layer, ir_expansion *expand)
{
    if (expand == NULL)
        return NULL;

    struct ir_part part = {
        .nodes = layer->nodes, .inputs = layer->inputs, .outputs = layer->outputs};
    struct ir_graph *graph =
        ir_own_graph(l, ir_part_extract(layer->head->graph, &part), layer->head);
    struct ir_op *row = ir_arena_copy(graph->arena, layer->head->op, sizeof *row);
    struct ir_error *error = IR_NEW(graph->arena, struct ir_error, 1);
    struct ir_node *head =
        rounds_halves(graph->first, expand) ? widened(graph->first, error) : graph->first;

    row->expand = expand;
    if (head != NULL)
        head->op = row;
    if (head == NULL || !ir_expand_node(head, "expansion", error)) {
        ir_refuse(l, "%s", error->cause);
        return NULL;
    }
    for (int i = 0; i < layer->outputs.count; i++)
        if (!ir_shape_equal(&graph->outputs.items[i]->shape, &layer->outputs.items[i]->shape))
            return NULL;
    return graph;
}

static struct ir_operand *operands_of(struct ir_lowering *l, const ir_value_list *values)
{
    struct ir_operand *operands = IR_NEW(l->arena, struct ir_operand, values->count);

    for (int i = 0; i < values->count; i++)
        operands[i] = ir_operand_of(l, values->items[i]);
    return operands;
}

bool ir_lower_expansion(struct ir_lowering *l, const struct ir_layer *layer)
{
    struct ir_inner_graph inner = {.nesting = l->nesting + 1};

    if (l->nesting == DEEPEST_EXPANSION || ir_is_control(layer->head))
        return false;
    inner.graph = expanded(l, layer, own_expansion(layer));
    if (inner.graph == NULL)
        inner.graph = expanded(l, layer, layer->head->op->expand);
    if (inner.graph == NULL)
        return false;
    IR_EACH_NODE (node, inner.graph)
        IR_PUSH(l->arena, inner.layers, step_of(l->arena, node));
    return ir_lower_graph(
        l, &inner, operands_of(l, &layer->inputs), operands_of(l, &layer->outputs));
}

bool ir_needs_expansion(const struct ir_layer *layer)
{
    return !ir_is(layer->head, "Concat") && !ir_is_control(layer->head)
        && (has_empty_input(layer)
            || (layer->inputs.count == 0
                && ir_shape_elements(ir_input_shape(layer->head, 0)) == 0));
}
