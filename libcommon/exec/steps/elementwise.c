/* Steps for functions of one element, tables, and arithmetic on two broadcast tensors. */
#include <math.h>
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/program/lowering.h"

enum { SHORT_RUN_VECTORS = 16 };

static const struct {
    const char *op_type;
    enum ir_function_kind kind;
} functions[] = {
    {"LeakyRelu", IR_FUNCTION_LEAKY_RELU},
    {"HardSigmoid", IR_FUNCTION_HARD_SIGMOID},
    {"HardSwish", IR_FUNCTION_HARD_SWISH},
    {"Sigmoid", IR_FUNCTION_SIGMOID},
    {"Swish", IR_FUNCTION_SWISH},
    {"Tanh", IR_FUNCTION_TANH},
    {"Exp", IR_FUNCTION_EXP},
    {"Erf", IR_FUNCTION_ERF},
    {"Gelu", IR_FUNCTION_GELU},
    {"Sqrt", IR_FUNCTION_SQRT},
    {"Abs", IR_FUNCTION_ABS},
    {"Neg", IR_FUNCTION_NEGATE},
    {"Log", IR_FUNCTION_LOG},
    {"Elu", IR_FUNCTION_ELU},
    {"Softplus", IR_FUNCTION_SOFTPLUS},
    {"Mish", IR_FUNCTION_MISH},
};

static const struct {
    const char *op_type;
    enum ir_operation operation;
} operations[] = {
    {"Add", IR_ADD},
    {"Sum", IR_ADD},
    {"Sub", IR_SUBTRACT},
    {"Mul", IR_MULTIPLY},
    {"Div", IR_DIVIDE},
    {"Max", IR_LARGER},
    {"Min", IR_SMALLER},
    {"PRelu", IR_PRELU},
};

/* The one node that reads the value, if it is in the float layer of the value's producer. */
static const struct ir_node *folded_reader(const struct ir_planner *p, const struct ir_value *value)
{
    const struct ir_layer *layer = value->use_count == 1 ? ir_float_reader(p, value) : NULL;

    return layer != NULL && layer == p->float_layers[value->producer->id] ? value->uses->node
                                                                          : NULL;
}

/* A few whole halves, which need no logarithm. */
static bool is_simple_power(const struct ir_node *node, double *exponent)
{
    enum { HIGHEST = 4 };

    *exponent = -1;
    if (!ir_is(node, "Pow"))
        return ir_is(node, "Reciprocal");
    return ir_constant_scalar(node->inputs[1], exponent) && node->inputs[1]->quant == NULL
        && ir_shape_equal(&node->inputs[0]->shape, &node->outputs[0]->shape)
        && fabs(*exponent) <= HIGHEST && 2 * *exponent == rint(2 * *exponent);
}

static struct ir_function function_of(const struct ir_node *node)
{
    struct ir_function function = {IR_FUNCTION_CLAMP};
    double exponent;

    if (is_simple_power(node, &exponent))
        return (struct ir_function){IR_FUNCTION_POWER, (float)exponent};
    if (ir_clamp_of(node, &function.alpha, &function.beta))
        return function;
    function = (struct ir_function){
        IR_FUNCTION_NONE, ir_get_float(node, "alpha"), ir_get_float(node, "beta")};
    for (int i = 0; i < IR_COUNT(functions); i++)
        if (ir_is(node, functions[i].op_type))
            function.kind = functions[i].kind;
    if (function.kind == IR_FUNCTION_GELU && ir_word_is(node, "approximate", "tanh"))
        function.kind = IR_FUNCTION_GELU_TANH;
    return function;
}

/* The end of the table for none. */
static int operation_row(const struct ir_node *node)
{
    int row = 0;

    while (row < IR_COUNT(operations) && !ir_is(node, operations[row].op_type))
        row++;
    return row;
}

struct ir_function ir_vector_function(struct irk_activation activation)
{
    struct ir_function function = {IR_FUNCTION_NONE, activation.alpha, activation.beta};

    if (activation.function == ir_real_function("Relu"))
        return (struct ir_function){IR_FUNCTION_CLAMP, 0, INFINITY};
    for (int i = 0; i < IR_COUNT(functions); i++)
        if (activation.function == ir_real_function(functions[i].op_type))
            function.kind = functions[i].kind;
    return function;
}

bool ir_is_vector_arithmetic(const struct ir_node *node)
{
    return function_of(node).kind != IR_FUNCTION_NONE || operation_row(node) < IR_COUNT(operations);
}

bool ir_activation_at(
    const struct ir_planner *p, const struct ir_node *node, struct ir_activation *activation)
{
    *activation = (struct ir_activation){function_of(node), node, node};
    if (activation->function.kind == IR_FUNCTION_NONE || node->inputs[0]->type != IR_F32)
        return false;
    if (activation->function.kind == IR_FUNCTION_SIGMOID
        && folded_reader(p, node->outputs[0]) != NULL) {
        const struct ir_use *use = node->outputs[0]->uses;

        if (ir_is(use->node, "Mul") && ir_input(use->node, 1 - use->index) == node->inputs[0])
            *activation = (struct ir_activation){{IR_FUNCTION_SWISH, 1}, node, use->node};
    }
    return true;
}

bool ir_plan_unary(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    struct ir_activation activation;

    if (layer != NULL)
        return ir_plan_table(p, layer);
    if (!ir_activation_at(p, node, &activation))
        return false;
    p->done[activation.last->id] = true;
    ir_define_reals(p, activation.last->outputs[0],
        ir_add_map(p, p->kernels->function, (struct ir_map){.function = activation.function},
            ir_reals(p, node->inputs[0]), IR_F32));
    return true;
}

static bool is_codes_or_floats(const struct ir_planner *p, const struct ir_value *value)
{
    return ir_holds_codes(p, value) || ir_grid_in_plan(p, value) == NULL;
}

static int64_t farthest_step(struct ir_grid grid)
{
    return IR_MAX(grid.high - grid.zero, grid.zero - grid.low);
}

/* The portable kernel's result for every pair of stored bytes. */
static const int32_t *tabulate(struct ir_planner *p, struct irk_binary_fixed operation)
{
    enum { CODES = 256 };
    uint8_t codes[2][CODES];
    int32_t *results = IR_NEW(p->arena, int32_t, CODES * CODES);
    int32_t lift = operation.output.type == IRK_I8 ? 128 : 0;

    for (int code = 0; code < CODES; code++) {
        codes[0][code] = (uint8_t)(code ^ (operation.left.type == IRK_I8 ? 128 : 0));
        codes[1][code] = (uint8_t)(code ^ (operation.right.type == IRK_I8 ? 128 : 0));
    }
    operation.walk = (struct irk_walk){2, {CODES, CODES}, {{1, 0}, {0, 1}}};
    operation.output.type = IRK_I32;
    ir_kernel_named("binary_fixed")->run(&operation, (void *[]){codes[0], codes[1], results});
    for (int i = 0; i < CODES * CODES; i++)
        results[i] += lift;
    return results;
}

static bool take_fixed_point(
    struct ir_planner *p, const struct irk_binary_fixed *operation, struct ir_combination *how)
{
    how->is_fixed = true;
    how->fixed = operation->scaling;
    if (operation->operation == IRK_DIV && !how->left.is_wide && !how->right.is_wide)
        how->results = tabulate(p, *operation);
    if (operation->operation == IRK_MUL || operation->operation == IRK_PRELU)
        return farthest_step(how->left) * farthest_step(how->right) <= INT32_MAX;
    return operation->operation <= IRK_SUB || how->results != NULL;
}

bool ir_combination_of(struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, struct ir_combination *combination)
{
    int row = operation_row(node);

    if (row == IR_COUNT(operations) || node->input_count != 2 || node->inputs[1] == NULL
        || node->outputs[0]->type != IR_F32)
        return false;
    *combination =
        (struct ir_combination){operations[row].operation, .low = -INFINITY, .high = INFINITY};
    if (layer == NULL)
        return true;
    if (layer->kind != IR_LAYER_BINARY || !is_codes_or_floats(p, node->inputs[0])
        || !is_codes_or_floats(p, node->inputs[1]) || !ir_holds_codes(p, layer->outputs.items[0]))
        return false;
    combination->left = ir_stored_grid(p, node->inputs[0]);
    combination->right = ir_stored_grid(p, node->inputs[1]);
    combination->result = ir_grid_of(ir_layer_output_format(layer));

    struct irk_binary_fixed fixed;

    return !ir_fixed_operation_of(layer, &fixed) || take_fixed_point(p, &fixed, combination);
}

/*
 * The operand stretched over the output, and dense or constant along its innermost axis. Where that
 * axis is short, as an image's three channels are, a small operand is also written out along the
 * next.
 */
static struct ir_view *stretched(
    struct ir_planner *p, struct ir_view *operand, const struct ir_view *output)
{
    struct ir_order order = ir_view_order(output);
    struct ir_view wide = ir_view_broadcast(operand, &output->shape);
    int rank = wide.shape.rank;

    if (rank == 0 || wide.strides[order.axes[rank - 1]] == 0)
        return ir_keep_view(p, wide);

    int inner = order.axes[rank - 1], next = order.axes[IR_MAX(rank - 2, 0)];
    bool repeats = wide.shape.dims[inner] < SHORT_RUN_VECTORS * p->kernels->lanes
        && wide.strides[next] == 0
        && ir_view_elements(operand) * wide.shape.dims[next] <= ir_view_elements(output) / 4;

    if (wide.strides[inner] == 1 && !repeats)
        return ir_keep_view(p, wide);
    for (int axis = 0; axis < rank; axis++)
        if (wide.strides[axis] == 0 && !(repeats && axis == next))
            wide.shape.dims[axis] = 1;
    operand = ir_in_order(p, ir_keep_view(p, wide), order);
    return ir_keep_view(p, ir_view_broadcast(operand, &output->shape));
}

static const struct ir_value *fuse_clamp(
    struct ir_planner *p, const struct ir_value *result, struct ir_combination *combination)
{
    float low, high;

    if (folded_reader(p, result) == NULL || !ir_clamp_of(result->uses->node, &low, &high))
        return result;
    combination->low = low;
    combination->high = high;
    p->done[result->uses->node->id] = true;
    return result->uses->node->outputs[0];
}

/* The output lies as the larger operand does, and a constant gives way to an activation. */
static int leading_operand(struct ir_view *const operands[2])
{
    int64_t left = ir_view_elements(operands[0]), right = ir_view_elements(operands[1]);

    return right > left || (right == left && operands[0]->buffer->constant != NULL);
}

/* The third operand is only for IR_AFFINE. */
static void add_binary(struct ir_planner *p, const struct ir_layer *layer,
    const struct ir_value *result, const struct ir_combination *combination,
    struct ir_view *const operands[3])
{
    int lead = leading_operand(operands);
    struct ir_view wide = ir_view_broadcast(operands[lead], &result->shape);
    struct ir_view *output = ir_new_view(p, ir_type_on(combination->result, result), &result->shape,
        ir_view_elements(operands[lead]) == ir_view_elements(&wide) ? ir_view_order(&wide)
                                                                    : ir_row_major());
    struct ir_step step = {
        p->kernels->binary, .output = output, .cycles = ir_view_elements(output) / 2};

    for (int i = 0; i < 3 && operands[i] != NULL; i++)
        step.inputs[i] = stretched(p, operands[i], output);
    if (step.inputs[0]->buffer != step.inputs[1]->buffer)
        ir_offer_in_place(step.inputs[lead], output);

    struct ir_binary binary = {*combination,
        ir_loop_over((const struct ir_view *[]){output, step.inputs[0], step.inputs[1]})};

    binary.run = ir_loop_remove(&binary.outer, binary.outer.rank - 1);
    binary.rows = ir_loop_remove(&binary.outer, binary.outer.rank - 1);
    binary.piece_rows = IR_CEIL_DIV(IR_SPAN, binary.run.count);
    step.parameters = IR_KEEP(p, binary);
    step.pieces = ir_loop_count(&binary.outer) * IR_CEIL_DIV(binary.rows.count, binary.piece_rows)
        * IR_CEIL_DIV(binary.run.count, IR_SPAN);
    ir_add_step(p, step);
    ir_define_result(p, layer, result, output);
}

static bool has_scalar_operand(const struct ir_node *node)
{
    const struct ir_value *constant = node->inputs[ir_is_constant(node->inputs[1])];

    return ir_is_constant(constant) && ir_shape_elements(&constant->shape) == 1;
}

bool ir_plan_binary(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    struct ir_combination combination;
    struct ir_view *operands[3] = {NULL};

    if (!ir_combination_of(p, node, layer, &combination))
        return layer != NULL && layer->kind == IR_LAYER_BINARY && has_scalar_operand(node)
            && ir_plan_table(p, layer);
    for (int i = 0; i < 2; i++)
        operands[i] = ir_operand_for(p, layer, node->inputs[i]);
    add_binary(p, layer,
        layer != NULL ? layer->outputs.items[0] : fuse_clamp(p, node->outputs[0], &combination),
        &combination, operands);
    return true;
}

const struct irk_standardize *ir_standardization_of(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    struct ir_layer alone = ir_layer_of_node(&p->temporary, (struct ir_node *)node);
    const struct ir_value *input = node->inputs[0];

    if (input->type != IR_F32 || input->shape.rank < 2
        || (p->options.in_float && node->inputs[1]->quant != NULL)
        || (layer != NULL
            && !(ir_holds_codes(p, input) && ir_holds_codes(p, layer->outputs.items[0]))))
        return NULL;
    return ir_portable_parameters(p, &alone, "standardize");
}

void ir_add_channel_affine(struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, const struct irk_standardize *norm, struct ir_view *input)
{
    struct ir_combination combination = {IR_AFFINE, .low = -INFINITY, .high = INFINITY};
    const struct ir_value *result =
        layer != NULL ? layer->outputs.items[0] : fuse_clamp(p, node->outputs[0], &combination);
    struct ir_tensor items = {IR_F32, result->shape};
    struct ir_view *operands[3] = {input};

    if (input->type != IR_F32)
        combination.left = ir_stored_grid(p, node->inputs[0]);
    if (layer != NULL)
        combination.result = ir_grid_of(ir_layer_output_format(layer));
    for (int axis = 0; axis < items.shape.rank; axis++)
        items.shape.dims[axis] = axis == 1 ? norm->period : 1;
    for (int i = 1; i < 3; i++) {
        items.data = (void *)(i == 1 ? norm->scale : norm->bias);
        operands[i] = ir_constant_view(p, items);
    }
    add_binary(p, layer, result, &combination, operands);
}

/* With the statistics folded into a scale and a bias, as the portable kernel has them. */
bool ir_plan_batch_normalization(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct irk_standardize *folded = ir_standardization_of(p, node, layer);

    if (folded != NULL)
        ir_add_channel_affine(p, node, layer, folded, ir_operand_for(p, layer, node->inputs[0]));
    return folded != NULL;
}

/* From pixels, a mask or sums to float32, and between that and float16. */
bool ir_plan_cast(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_kernels *k = p->kernels;
    const struct {
        enum ir_type from, to;
        ir_host_kernel *kernel;
    } casts[] = {{IR_U8, IR_F32, k->convert}, {IR_BOOL, IR_F32, k->convert},
        {IR_I32, IR_F32, k->from_integers}, {IR_F16, IR_F32, k->from_float16},
        {IR_F32, IR_F16, k->to_float16}};
    const struct ir_value *input = node->inputs[0], *output = node->outputs[0];

    if (layer != NULL && (ir_type_is_float(input->type) || ir_is_fixed_point(node->graph)))
        return false;
    for (int i = 0; i < IR_COUNT(casts); i++) {
        if (input->type == casts[i].from && output->type == casts[i].to) {
            ir_define_reals(p, output,
                ir_add_map(p, casts[i].kernel, (struct ir_map){.from.scale = 1}, ir_reals(p, input),
                    output->type));
            return true;
        }
    }
    return false;
}
