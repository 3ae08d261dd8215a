/* Lowering a layer as the simpler operators that its head stands for. */
#include "libcommon/decompose/rules.h"
#include "libcommon/graph/part.h"
#include "libcommon/program/lowering.h"

enum { DEEPEST_EXPANSION = 6 };

static bool has_empty_input(const struct ir_layer *layer)
{
    IR_EACH (input, layer->inputs)
        if (ir_shape_elements(&(*input)->shape) == 0)
            return true;
    return false;
}

static bool is_empty(const struct ir_value *value)
{
    return value != NULL && ir_shape_elements(&value->shape) == 0;
}

/* A tensor with no elements is a constant, however it was made. */
static struct ir_value *fix_empties(struct ir_attempt *a)
{
    struct ir_value **inputs = IR_NEW(a->b->graph->arena, struct ir_value *, a->node->input_count);
    bool changes = false;

    for (int i = 0; i < a->node->input_count; i++) {
        struct ir_value *input = a->node->inputs[i];

        inputs[i] = is_empty(input) && !ir_is_constant(input)
            ? ir_build_zeros(a->b, input->type, input->shape)
            : input;
        changes |= inputs[i] != input;
    }
    a->b->keep_constant_nodes = true;
    return changes ? ir_rebuild_without(a, a->node->input_count, inputs, NULL) : NULL;
}

static struct ir_value *compute_now(struct ir_attempt *a)
{
    const struct ir_node *node = a->node;
    struct ir_tensor *tensors = IR_NEW(a->b->graph->arena, struct ir_tensor, node->output_count);

    for (int i = 0; i < node->input_count; i++)
        if (ir_is_variable(node->inputs[i]) && !ir_has_trait(node, IR_READS_ONLY_SHAPE))
            return NULL;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL
            && ir_shape_elements(&node->outputs[i]->shape) > IR_LARGEST_TABLE)
            return NULL;
    if (ir_has_trait(node, IR_RANDOM) || !ir_evaluate_constant(node, tensors, a->b->error))
        return NULL;
    for (int i = 0; i < node->output_count; i++)
        a->results[i] = ir_constant_new(a->b->graph, NULL, &tensors[i]);
    return a->results[0];
}

/* Directions by rows by depth. Constant weights of one direction keep their codes. */
static struct ir_value *recurrent_weights(
    struct ir_builder *b, const struct ir_node *node, int index)
{
    enum { FIRST_SCALE = 8 };
    struct ir_value *codes = ir_build_transpose(b, node->inputs[index], (int64_t[]){0, 2, 1});
    struct ir_value *grid[2]; /* scales and zero points */

    for (int i = 0; i < 2; i++)
        grid[i] = IR_OP(b, "Reshape",
            ir_build_cast(b, node->inputs[FIRST_SCALE + 2 * (index - 1) + i], IR_F32),
            IR_BUILD_INTS(b, ir_input_shape(node, index)->dims[0], -1, 1));

    struct ir_value *reals =
        IR_OP(b, "Mul", IR_OP(b, "Sub", ir_build_cast(b, codes, IR_F32), grid[1]), grid[0]);

    if (!ir_is_constant(reals) || reals->shape.dims[0] != 1 || ir_type_info(codes->type)->bits != 8)
        return reals;

    struct ir_quant *quant =
        ir_quant_new(b->graph->arena, codes->type, 1, (int)reals->shape.dims[1]);

    for (int row = 0; row < quant->count; row++) {
        quant->scales[row] = (float)ir_tensor_real(&grid[0]->tensor, row % grid[0]->shape.dims[1]);
        quant->zero_points[row] =
            (int32_t)ir_tensor_int(&grid[1]->tensor, row % grid[1]->shape.dims[1]);
    }
    reals->quant = quant;
    reals->codes = codes->data;
    return reals;
}

static struct ir_value *round_lstm_state(struct ir_attempt *a)
{
    struct ir_value *inputs[8],
        *codes = IR_BUILD(a->b, "DynamicQuantizeLinear", IR_IN(a->x), .output_count = 3);

    if (codes == NULL)
        return NULL;
    inputs[0] = IR_OP(
        a->b, "DequantizeLinear", codes, codes->producer->outputs[1], codes->producer->outputs[2]);
    for (int i = 1; i < IR_COUNT(inputs); i++)
        inputs[i] = i <= 2 ? recurrent_weights(a->b, a->node, i) : ir_input(a->node, i);

    struct ir_value *y = IR_BUILD(a->b, "LSTM", .input_count = IR_COUNT(inputs), .inputs = inputs,
        IR_WITH(IR_INT(IR_ROUNDS_STATE, 1)), .output_count = 3, .attributes_of = a->node);

    return ir_with_outputs(a, y);
}

static const struct ir_decomposition own_forms[] = {
    {"fix-empties", "an empty input becomes a constant", NULL, fix_empties,
        IR_GENERAL | IR_ANY_SHAPES},
    {"compute-now", "a node whose results are known becomes constants", NULL, compute_now,
        IR_GENERAL | IR_ANY_SHAPES},
    {"round-lstm-state", "a dynamically quantized LSTM becomes one whose kernel rounds its state",
        "DynamicQuantizeLSTM", round_lstm_state, IR_GENERAL | IR_ANY_SHAPES},
    {0},
};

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
static bool rounds_halves(const struct ir_node *node)
{
    /* These round at most once, so widening them would only cost memory. */
    static const char *const exact[] = {"CastLike", "CenterCropPad", "Clip", "CumProd", "CumSum",
        "DFT", "Dropout", "Hardmax", "MaxUnpool", "OneHot", "OptionalGetElement", "TensorScatter",
        "Trilu"};

    for (int i = 0; i < IR_COUNT(exact); i++)
        if (ir_is(node, exact[i]))
            return false;
    return !ir_has_trait(node, IR_MOVES) && ir_has_fixed_shapes(node)
        && has_half(node->output_count, node->outputs);
}

/* Lowers the node alone, to no end but the answer, or the obstacle. */
static bool has_kernel(const struct ir_node *node, void *context)
{
    struct ir_lowering *outer = context, l = *outer;
    struct ir_arena work = {0};
    struct ir_layer layer = ir_layer_of_node(&work, (struct ir_node *)node);
    struct ir_program program = {0};

    l.arena = &work;
    l.program = &program;
    l.places = (struct ir_names){0};
    l.measuring = true;
    l.nesting = DEEPEST_EXPANSION;
    for (int i = 0; i < layer.inputs.count; i++)
        ir_place(&l, layer.inputs.items[i],
            (struct ir_operand){IR_IN_INPUT, i, .format = ir_format_of(layer.inputs.items[i])});
    for (int i = 0; i < layer.outputs.count; i++)
        ir_place(&l, layer.outputs.items[i],
            (struct ir_operand){IR_IN_OUTPUT, i, .format = ir_format_of(layer.outputs.items[i])});

    bool ok = ir_lower_layer(&l, &layer) || ir_refuse(outer, "%s", l.obstacle);

    ir_arena_clear(&work);
    return ok;
}

/* The layer as a graph in which other nodes have replaced its head; NULL when there are none. */
static struct ir_graph *expanded(struct ir_lowering *l, const struct ir_layer *layer)
{
    struct ir_part part = {
        .nodes = layer->nodes, .inputs = layer->inputs, .outputs = layer->outputs};
    struct ir_graph *graph =
        ir_own_graph(l, ir_part_extract(layer->head->graph, &part), layer->head);
    struct ir_error *error = IR_NEW(graph->arena, struct ir_error, 1);
    struct ir_legalizer legalizer = {
        has_kernel, l, IR_COSTLY | IR_UNQUANTIZES, .own = own_forms, .obstacle = error};
    struct ir_node *head = graph->first;

    if (rounds_halves(head) && ir_decompose_by(head, ir_half_forms, 0)
            ? ir_legalize_with(graph, &legalizer, &(struct ir_error){0})
            : ir_legalize_node(head, &legalizer) && ir_graph_sort(graph, error))
        return graph;
    if (error->status != IR_EXIT_OK)
        ir_refuse(l, "%s", error->cause);
    return NULL;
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
    inner.graph = expanded(l, layer);
    if (inner.graph == NULL)
        return false;
    IR_EACH_NODE (node, inner.graph)
        IR_PUSH(l->arena, inner.layers, step_of(l->arena, node));
    return ir_lower_graph(
        l, &inner, operands_of(l, &layer->inputs), operands_of(l, &layer->outputs));
}

bool ir_needs_expansion(const struct ir_layer *layer)
{
    return !ir_has_trait(layer->head, IR_JOINS) && !ir_is_control(layer->head)
        && (has_empty_input(layer)
            || (layer->inputs.count == 0
                && ir_shape_elements(ir_input_shape(layer->head, 0)) == 0));
}
