/* Branches, loops, and the parts of a shape that are known before a run. */
#include "libcommon/graph/part.h"
#include "libcommon/simplify/steps.h"

enum { MAX_TRIPS = 1024, MAX_SHARED_ELEMENTS = 256, WORK_PER_NODE = 256 };

static bool holds_loop(const struct ir_node *node)
{
    IR_EACH (attribute, node->attributes) {
        if (attribute->kind != IR_ATTR_GRAPH)
            continue;
        IR_EACH_NODE (inner, attribute->graph)
            if (ir_is(inner, "Loop") || holds_loop(inner))
                return true;
    }
    return false;
}

static int64_t work_of(const struct ir_graph *body)
{
    int64_t work = WORK_PER_NODE;

    IR_EACH_NODE (node, body) {
        const struct ir_value *result = ir_output(node, 0);

        work += WORK_PER_NODE + ir_node_macs(node);
        work += result != NULL ? IR_MAX(ir_tensor_elements(&result->tensor), 0) : 0;
    }
    return work;
}

bool ir_loop_ends(const struct ir_call *call, struct ir_fold_budget *budget)
{
    if (holds_loop(call->node))
        return false;
    if (!ir_is(call->node, "Loop"))
        return true;

    const struct ir_graph *body = ir_attr_graph(call->node, "body");
    int carried = call->input_count - 2 - call->node->capture_count;

    if (body == NULL || carried < 0 || body->inputs.count != call->input_count
        || body->outputs.count <= carried)
        return false;

    struct ir_tensor *inputs = IR_NEW(call->arena, struct ir_tensor, body->inputs.count);
    struct ir_tensor *outputs = IR_NEW(call->arena, struct ir_tensor, body->outputs.count);
    int64_t limit = call->inputs[0] != NULL ? ir_tensor_int(call->inputs[0], 0) : INT64_MAX;
    int64_t trip = 0, work = work_of(body);
    bool goes_on = call->inputs[1] == NULL || ir_tensor_int(call->inputs[1], 0) != 0;

    inputs[0] = (struct ir_tensor){IR_I64, IR_SCALAR, &trip};
    inputs[1] = (struct ir_tensor){IR_BOOL, IR_SCALAR, &goes_on};
    for (int i = 2; i < call->input_count; i++) {
        if (call->inputs[i] == NULL)
            return false;
        inputs[i] = *call->inputs[i];
    }
    for (; goes_on && trip < limit; trip++) {
        budget->work -= work;
        if (trip == MAX_TRIPS || budget->work < 0
            || !ir_evaluate_graph(body, inputs, outputs, call->arena, call->error)
            || ir_tensor_elements(&outputs[0]) != 1)
            return false;
        for (int i = 0; i < carried; i++) {
            if (!ir_tensor_copy(call->arena, &outputs[1 + i], &inputs[2 + i], call->error))
                return false;
            budget->work -= WORK_PER_NODE * ir_tensor_elements(&inputs[2 + i]);
        }
        goes_on = call->inputs[1] == NULL || ir_tensor_int(&outputs[0], 0) != 0;
    }
    return true;
}

static bool inline_branch(struct ir_builder *b, struct ir_node *node)
{
    double condition;

    if (!ir_constant_scalar(ir_input(node, 0), &condition))
        return false;

    const struct ir_graph *branch =
        ir_attr_graph(node, condition != 0 ? "then_branch" : "else_branch");

    if (branch == NULL || branch->outputs.count != node->output_count)
        return false;

    struct ir_value **results = IR_NEW(b->graph->arena, struct ir_value *, node->output_count);

    ir_graph_inline(b->graph, node, branch, node->inputs + 1, results);
    for (int i = 0; i < node->output_count; i++)
        results[i] = node->outputs[i] != NULL ? IR_OP(b, "Identity", results[i]) : NULL;
    return ir_build_replace_all(b, node->output_count, results);
}

static struct ir_value *captured_as(const struct ir_node *node, const struct ir_graph *body, int at)
{
    return body->inputs.items[body->inputs.count - (node->input_count - at)];
}

/* Gives each subgraph a copy of a small captured constant. Says whether any still reads the
 * capture. */
static bool share_capture(struct ir_node *node, int at)
{
    const struct ir_tensor *constant = ir_plain_constant(node->inputs[at]);
    bool is_small = constant != NULL && ir_tensor_elements(constant) <= MAX_SHARED_ELEMENTS;
    bool is_read = false;

    IR_EACH (attribute, node->attributes) {
        if (attribute->kind != IR_ATTR_GRAPH)
            continue;

        struct ir_value *inner = captured_as(node, attribute->graph, at);

        if (is_small && inner->use_count > 0)
            ir_move_uses(inner, ir_constant_new(attribute->graph, inner->name, constant), NULL);
        is_read |= ir_is_needed(inner);
    }
    return is_read;
}

static bool has_captures(const struct ir_node *node)
{
    return node->op != NULL && node->capture_count > 0;
}

static bool drop_captures(struct ir_builder *b, struct ir_node *node)
{
    int first = node->input_count - node->capture_count, kept = first;
    ir_value_list dropped = {0};

    for (int at = first; at < node->input_count; at++) {
        if (share_capture(node, at)) {
            ir_node_set_input(node, kept++, node->inputs[at]);
            continue;
        }
        IR_PUSH(b->graph->arena, dropped, node->inputs[at]);
        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH)
                ir_graph_remove_input(attribute->graph, captured_as(node, attribute->graph, at));
    }
    ir_node_truncate_inputs(node, kept);
    node->capture_count = kept - first;
    IR_EACH (value, dropped)
        if (*value != NULL && (*value)->producer != NULL)
            ir_node_prune((*value)->producer);
    return dropped.count > 0;
}

/* Picks from the dimensions with the unknown ones as -1, and keeps the result if it holds none. */
static bool pick_known_dimensions(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *shape_node = ir_is(node, "Shape") ? node : ir_input_producer(node, 0);

    if (!ir_is(shape_node, "Shape") || ir_input_shape(shape_node, 0)->rank < 0)
        return false;
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] != NULL && !ir_is_constant(node->inputs[i]))
            return false;

    const struct ir_shape *shape = ir_input_shape(shape_node, 0);
    int64_t start = ir_get_int(shape_node, "start");
    int64_t count = ir_shape_elements(&shape_node->outputs[0]->shape);

    start = start < 0 ? IR_MAX(start + shape->rank, 0) : IR_MIN(start, shape->rank);
    if (count < 0 || start + count > shape->rank)
        return false;

    struct ir_value *picked = ir_build_ints(b, (int)count, shape->dims + start);

    if (node != shape_node) {
        struct ir_value *inputs[5] = {picked};

        for (int i = 1; i < node->input_count; i++)
            inputs[i] = node->inputs[i];
        b->keep_constant_nodes = false;
        picked = IR_BUILD(b, node->op_type, .input_count = node->input_count, .inputs = inputs,
            .attributes_of = node);
    }
    if (!ir_is_constant(picked))
        return false;
    for (int64_t i = ir_tensor_elements(&picked->tensor); i-- > 0;)
        if (ir_tensor_int(&picked->tensor, i) < 0)
            return false;
    return ir_build_replace(b, picked);
}

const struct ir_rule ir_control_rules[] = {
    {"constant-branch", "an If on a constant becomes the branch that it takes", "If", true,
        .apply = inline_branch},
    {"captures", "subgraphs take in small constants, and let go of what they do not read", NULL,
        true, has_captures, drop_captures},
    {"known-dimensions", "the known part of a partly known shape becomes a constant",
        "Shape Gather Slice", true, .apply = pick_known_dimensions},
    {0},
};
