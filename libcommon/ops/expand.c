#include "libcommon/ops/expand.h"

enum { MOST_RESULTS = 8 };

struct ir_call ir_call_of(struct ir_builder *b, const struct ir_node *node)
{
    return ir_call_on_values(node, b->graph->arena, b->error);
}

bool ir_expands_to(struct ir_value **results, struct ir_value *result)
{
    results[0] = result;
    return result != NULL;
}

struct ir_value *ir_build_with(
    struct ir_builder *b, const char *op, struct ir_value *x, double number)
{
    return x != NULL ? IR_OP(b, op, x, ir_build_scalar(b, x->type, number)) : NULL;
}

struct ir_value *ir_build_scaled(struct ir_builder *b, struct ir_value *x, double factor)
{
    return factor == 1 ? x : ir_build_with(b, "Mul", x, factor);
}

struct ir_value *ir_build_plus(struct ir_builder *b, struct ir_value *x, struct ir_value *addend)
{
    return addend == NULL ? x : IR_OP(b, "Add", x, addend);
}

struct ir_value *ir_build_shape_of(struct ir_builder *b, struct ir_value *x)
{
    if (x != NULL && ir_shape_is_static(&x->shape))
        return ir_build_ints(b, x->shape.rank, x->shape.dims);
    return IR_OP(b, "Shape", x);
}

struct ir_value *ir_build_reduce(
    struct ir_builder *b, const char *op, struct ir_value *x, int first, int end)
{
    int64_t axes[IR_MAX_RANK];

    for (int axis = first; axis < end; axis++)
        axes[axis - first] = axis;
    return IR_BUILD(
        b, op, IR_IN(x, ir_build_ints(b, end - first, axes)), IR_WITH(IR_INT("keepdims", 1)));
}

static struct ir_node *stand_in(struct ir_graph *graph, const struct ir_call *call)
{
    const struct ir_node *node = call->node;
    struct ir_node *copy = ir_node_new(graph, NULL, node->domain, node->op_type, node->name);

    ir_node_merge_origins(copy, node);
    ir_attr_copy_all(copy, node);
    for (int i = 0; i < call->input_count; i++) {
        struct ir_value *input = call->inputs[i] != NULL ? ir_value_new(graph, NULL) : NULL;

        if (input != NULL)
            input->tensor = *call->inputs[i];
        ir_node_set_input(copy, i, input);
    }
    for (int i = 0; i < call->output_count; i++)
        ir_node_set_output(copy, i, node->outputs[i] != NULL ? ir_value_new(graph, NULL) : NULL);
    return copy;
}

bool ir_infer_by_expanding(struct ir_call *call)
{
    struct ir_graph *graph = ir_graph_new();
    struct ir_error *error = IR_NEW(graph->arena, struct ir_error, 1);
    struct ir_value *results[MOST_RESULTS] = {NULL};
    struct ir_builder b = ir_builder_at(stand_in(graph, call), NULL, error);
    bool built = call->node->op->expand(&b, b.source, results) && error->status == IR_EXIT_OK;
    bool ok = error->status != IR_EXIT_USAGE || ir_error_adopt(call->error, error);

    /* An expansion that needs shapes may yet get them. */
    for (int i = 0; i < IR_MIN(call->output_count, MOST_RESULTS); i++) {
        if (built && results[i] != NULL)
            ir_yield(call, i, results[i]->type, results[i]->shape);
        else if (!built && call->node->domain[0] == '\0')
            ir_yield(call, i, call->inputs[0]->type, IR_ANY_SHAPE);
    }
    ir_graph_free(graph);
    return ok;
}

bool ir_evaluate_by_expanding(struct ir_call *call)
{
    const struct ir_node *node = call->node;
    struct ir_graph *graph = ir_graph_new();
    struct ir_value *results[MOST_RESULTS] = {NULL};
    struct ir_tensor tensors[MOST_RESULTS];
    struct ir_builder b = ir_builder_at(stand_in(graph, call), NULL, call->error);
    bool ok = ir_check_input_count(node, call->error) && node->op->expand(&b, b.source, results)
        && call->error->status == IR_EXIT_OK;

    for (int i = 0; ok && i < call->output_count; i++) {
        if (ir_output(node, i) == NULL)
            continue;
        ok = i < MOST_RESULTS && results[i] != NULL;
        if (ok)
            ir_graph_add_output(graph, results[i]);
    }
    ir_node_remove(b.source);
    ok = ok && ir_evaluate_graph(graph, NULL, tensors, call->arena, call->error);
    for (int i = 0, next = 0; ok && i < call->output_count; i++)
        if (ir_output(node, i) != NULL)
            call->outputs[i] = tensors[next++];
    ir_graph_free(graph);
    return ok
        || ir_fail(call->error, node, "cut the graph before it with ircrop --extract --outputs",
            "this form of %s, with %d outputs, cannot be computed", node->op_type,
            call->output_count);
}

struct ir_value *ir_build_attribute(
    struct ir_builder *b, const struct ir_node *node, const char *name)
{
    struct ir_tensor list, copy;

    if (!ir_attribute_list(node, name, &list)
        || !ir_tensor_copy(b->graph->arena, &list, &copy, b->error))
        return NULL;
    return ir_constant_new(
        b->graph, ir_format(b->graph->arena, "%s/%s", ir_user_name(node), name), &copy);
}

static bool unknown_shape(struct ir_builder *b, const struct ir_node *node, int index)
{
    return ir_fail(b->error, node, "fix the model's input sizes with --shape or --const",
        "the shape of input %d (%s) must be known to write this operator as simpler ones", index,
        IR_SHAPE_TEXT(ir_input_shape(node, index)));
}

bool ir_need_static(struct ir_builder *b, const struct ir_node *node, int count)
{
    for (int i = 0; i < count; i++)
        if (ir_input(node, i) != NULL && !ir_shape_is_static(ir_input_shape(node, i)))
            return unknown_shape(b, node, i);
    return true;
}

bool ir_need_rank(struct ir_builder *b, const struct ir_node *node, int index)
{
    return ir_input_shape(node, index)->rank != IR_UNKNOWN || unknown_shape(b, node, index);
}
