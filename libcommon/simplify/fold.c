/* Computing the nodes that read only constants, within a budget of bytes and work. */
#include "libcommon/simplify/steps.h"

enum { SMALL_BYTES = 4096, MIB = 1 << 20, MAX_SEQUENCE = 1024 };
#define SMALL_WORK (INT64_C(1) << 14)
#define TOTAL_WORK (INT64_C(1) << 30)

static int64_t bytes_of(const struct ir_tensor *tensor)
{
    int64_t bytes = 0;

    if (tensor->type != IR_SEQUENCE)
        return IR_MAX(ir_tensor_elements(tensor), 0) * (int64_t)ir_type_size(tensor->type);
    for (int64_t i = 0; tensor->data != NULL && i < tensor->shape.dims[0]; i++)
        bytes += bytes_of((const struct ir_tensor *)tensor->data + i);
    return bytes;
}

struct ir_fold_budget ir_fold_budget_for(const struct ir_graph *graph)
{
    int64_t weights = 0;

    IR_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (ir_is_constant(node->inputs[i]))
                weights += bytes_of(&node->inputs[i]->tensor) / node->inputs[i]->use_count;
    return (struct ir_fold_budget){.bytes = 2 * MIB + weights / 4,
        .bytes_per_fold = MIB + weights / 8,
        .memory = 256 * MIB + 8 * weights,
        .work = TOTAL_WORK + 4 * weights};
}

/* A sequence is never a constant of the graph: it stays a node that lists constants. */
static bool lists_constants(const struct ir_node *node)
{
    if (!ir_is(node, "SequenceConstruct"))
        return ir_is(node, "SequenceEmpty");
    for (int i = 0; i < node->input_count; i++)
        if (ir_plain_constant(node->inputs[i]) == NULL)
            return false;
    return true;
}

static bool is_known(const struct ir_node *node, const struct ir_value *input)
{
    if (input == NULL || ir_is_constant(input))
        return true;
    if (ir_has_trait(node, IR_READS_ONLY_SHAPE))
        return ir_shape_is_static(&input->shape);
    return lists_constants(input->producer);
}

static bool is_foldable(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (!is_known(node, node->inputs[i]))
            return false;
    if (node->op == NULL || node->op->run == NULL || lists_constants(node))
        return false;
    /* It gives a constant the name of a graph output. */
    if (ir_is(node, "Identity") && node->outputs[0]->is_output)
        return false;
    /* An If is inlined instead, which also spares the branch that is not taken. */
    return !ir_is(node, "If") && !ir_is_unpredictable(node);
}

/* What the inputs take in the file now. A shared constant counts by its share. */
static int64_t bytes_released(const struct ir_node *node)
{
    int64_t bytes = 0;

    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        if (ir_is_constant(input))
            bytes += (input->quant != NULL ? ir_stored_bytes(input) : bytes_of(&input->tensor))
                / input->use_count;
    }
    return bytes;
}

static bool can_afford(const struct ir_fold_budget *budget, int64_t growth)
{
    return growth <= SMALL_BYTES || growth <= IR_MIN(budget->bytes, budget->bytes_per_fold);
}

static int64_t expected_bytes(const struct ir_node *node)
{
    int64_t bytes = 0;

    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            bytes += ir_stored_bytes(node->outputs[i]);
    return bytes;
}

static int64_t expected_work(const struct ir_node *node)
{
    int64_t work = ir_node_macs(node);

    if (ir_has_trait(node, IR_READS_ONLY_SHAPE))
        return 0;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL)
            work += IR_MAX(ir_tensor_elements(&node->inputs[i]->tensor), 0);
    return work;
}

/* Integer weights would be lost to a node whose result is left in float. */
static bool loses_codes(const struct ir_node *node)
{
    const struct ir_value *result = ir_output(node, 0);

    if (ir_has_trait(node, IR_READS_ONLY_SHAPE) || result == NULL || result->quant != NULL)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && node->inputs[i]->quant != NULL)
            return bytes_of(&result->tensor) > SMALL_BYTES;
    return false;
}

static const struct ir_tensor *meaning_of(const struct ir_value *value, struct ir_call *call)
{
    if (value == NULL)
        return NULL;

    struct ir_tensor *tensor = ir_arena_copy(call->arena, &value->tensor, sizeof *tensor);

    if (value->codes != NULL && ir_tensor_allocate(call->arena, tensor, NULL, call->error)) {
        ir_dequantize(value->quant, value->codes, tensor);
    } else if (lists_constants(value->producer)) {
        int count = value->producer->input_count;
        struct ir_tensor *items = IR_NEW(call->arena, struct ir_tensor, count + 1);

        for (int i = 0; i < count; i++)
            items[i] = value->producer->inputs[i]->tensor;
        *tensor = (struct ir_tensor){IR_SEQUENCE, IR_SHAPE(count), items};
    }
    return tensor;
}

static bool evaluate(struct ir_call *call, struct ir_fold_budget *budget)
{
    const struct ir_node *node = call->node;
    const struct ir_tensor **inputs =
        IR_NEW(call->arena, const struct ir_tensor *, node->input_count + 1);

    for (int i = 0; i < node->input_count; i++)
        inputs[i] = meaning_of(node->inputs[i], call);
    call->inputs = inputs;
    call->input_count = node->input_count;
    call->outputs = IR_NEW(call->arena, struct ir_tensor, node->output_count + 1);
    call->output_count = node->output_count;
    return call->error->status == IR_EXIT_OK && ir_loop_ends(call, budget) && ir_evaluate(call);
}

static struct ir_value *build_constant(struct ir_builder *b, const struct ir_tensor *tensor)
{
    struct ir_tensor copy;

    if (tensor->type != IR_SEQUENCE)
        return ir_tensor_copy(b->graph->arena, tensor, &copy, b->error)
            ? ir_constant_new(b->graph, NULL, &copy)
            : NULL;

    int count = (int)tensor->shape.dims[0];
    struct ir_value **items = IR_NEW(b->graph->arena, struct ir_value *, count);

    for (int i = 0; i < count; i++)
        items[i] = build_constant(b, (const struct ir_tensor *)tensor->data + i);
    return IR_BUILD(b, "SequenceConstruct", .input_count = count, .inputs = items);
}

static bool keep_results(
    struct ir_builder *b, const struct ir_call *call, struct ir_fold_budget *budget)
{
    struct ir_node *node = b->source;
    int64_t growth = -bytes_released(node);

    for (int i = 0; i < node->output_count; i++) {
        const struct ir_tensor *result = &call->outputs[i];

        if (node->outputs[i] == NULL)
            continue;
        if (result->type == IR_SEQUENCE
            && (result->shape.dims[0] == 0 || result->shape.dims[0] > MAX_SEQUENCE))
            return false;
        growth +=
            node->outputs[i]->quant != NULL ? ir_stored_bytes(node->outputs[i]) : bytes_of(result);
    }
    if (!can_afford(budget, growth))
        return false;
    budget->bytes -= growth;
    for (int i = 0; i < node->output_count; i++) {
        struct ir_value *old = node->outputs[i];
        struct ir_value *constant = old != NULL ? build_constant(b, &call->outputs[i]) : NULL;

        if (constant == NULL)
            continue;
        if (old->quant != NULL && !ir_quantize_constant(constant, old->quant, b->error))
            return false;
        ir_put_constant(old, constant);
    }
    ir_node_prune(node);
    return b->error->status == IR_EXIT_OK;
}

/* A Reshape, Transpose, Slice or the like of a quantized constant keeps its codes and scales. */
static bool fold_codes(struct ir_node *node)
{
    if (!ir_moves_first_input(node) || node->inputs[0]->codes == NULL || node->output_count != 1)
        return false;

    struct ir_error trial = {0};
    struct ir_tensor reals;
    struct ir_value *old = node->outputs[0];

    if (!ir_evaluate_constant(node, &reals, &trial))
        return false;

    struct ir_value *constant = ir_constant_new(node->graph, NULL, &reals);

    if (!ir_carry_codes(node, constant, &trial) || constant->quant == NULL
        || (old->quant != NULL && !ir_quant_equal(old->quant, constant->quant)))
        return false;
    ir_put_constant(old, constant);
    ir_node_prune(node);
    return true;
}

bool ir_fold_node(struct ir_fold_budget *budget, struct ir_node *node, struct ir_error *error)
{
    if (!is_foldable(node))
        return false;

    int64_t work = expected_work(node), bytes = expected_bytes(node);
    struct ir_builder b = ir_builder_at(node, "fold", error);

    if (!can_afford(budget, bytes - bytes_released(node)) || work > IR_MAX(SMALL_WORK, budget->work)
        || bytes > IR_MAX(SMALL_BYTES, budget->memory))
        return false;
    budget->work -= work;
    budget->memory -= bytes;
    b.keep_constant_nodes = true;
    if (fold_codes(node))
        return true;
    if (loses_codes(node))
        return false;

    /* A node that cannot be computed stays, and fails with its own message if it is ever run. */
    struct ir_error trial = {0};
    struct ir_arena scratch = {0};
    struct ir_call call = {.node = node, .arena = &scratch, .error = &trial};
    bool folded = evaluate(&call, budget) && keep_results(&b, &call, budget);

    ir_arena_clear(&scratch);
    return folded;
}
