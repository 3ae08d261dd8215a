/* A `while (i < n)` loop is given its count, so that its work and its results' sizes are known. */
#include "libcommon/graph/part.h"
#include "libcommon/ops/body.h"
#include "libcommon/simplify/steps.h"

enum { COUNT, CONDITION, FIRST_STATE };
enum { MAX_TRIPS = 4096, MAX_NODES = 32, MAX_ELEMENTS = 16 };

/* The part of a body that its condition depends on, from trip to trip. */
struct counter {
    struct ir_arena arena;
    const struct ir_node *loop;
    const struct ir_graph *body;
    bool *is_needed; /* by value id */
    int node_count;
};

static bool is_state(const struct counter *c, int input)
{
    return input >= CONDITION && input < c->loop->input_count - c->loop->capture_count;
}

/* False if the value depends on the model's data. */
static bool need(struct counter *c, const struct ir_value *value)
{
    if (value == NULL || ir_is_constant(value) || c->is_needed[value->id])
        return true;
    c->is_needed[value->id] = true;
    for (int i = CONDITION; i < c->body->inputs.count; i++)
        if (value == c->body->inputs.items[i])
            return ir_plain_constant(c->loop->inputs[i]) != NULL
                && (!is_state(c, i) || need(c, c->body->outputs.items[i - 1]));

    const struct ir_node *node = value->producer;

    if (node == NULL)
        return true;
    if (++c->node_count > MAX_NODES || ir_is_unpredictable(node) || ir_has_trait(node, IR_CONTROLS)
        || !ir_shape_is_static(&value->shape) || ir_shape_elements(&value->shape) > MAX_ELEMENTS)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!need(c, node->inputs[i]))
            return false;
    return true;
}

/* It takes all of the body's inputs, and gives the condition and then the states that it needs. */
static struct ir_graph *extract_counter(struct counter *c)
{
    struct ir_part part = {.inputs = c->body->inputs};

    IR_EACH_NODE (node, c->body) {
        bool is_needed = false;

        for (int i = 0; i < node->output_count; i++)
            is_needed |= node->outputs[i] != NULL && c->is_needed[node->outputs[i]->id];
        if (is_needed)
            IR_PUSH(&c->arena, part.nodes, node);
    }
    for (int i = CONDITION; is_state(c, i); i++)
        if (i == CONDITION || c->is_needed[c->body->inputs.items[i]->id])
            IR_PUSH(&c->arena, part.outputs, c->body->outputs.items[i - 1]);
    return ir_part_extract(c->body, &part);
}

/* IR_UNKNOWN if it does not end soon. */
static int64_t run_counter(struct counter *c, const struct ir_graph *counter, double limit)
{
    struct ir_tensor *inputs = IR_NEW(&c->arena, struct ir_tensor, counter->inputs.count);
    struct ir_tensor *outputs = IR_NEW(&c->arena, struct ir_tensor, counter->outputs.count);
    struct ir_error *error = IR_NEW(&c->arena, struct ir_error, 1);
    int64_t trip = 0;

    inputs[COUNT] = (struct ir_tensor){
        IR_I64, counter->inputs.items[COUNT]->shape.rank == 1 ? IR_SHAPE(1) : IR_SCALAR, &trip};
    for (int i = CONDITION; i < counter->inputs.count; i++)
        inputs[i] = c->loop->inputs[i]->tensor;
    for (; (double)trip < limit && ir_tensor_int(&inputs[CONDITION], 0) != 0; trip++) {
        if (trip == MAX_TRIPS || !ir_evaluate_graph(counter, inputs, outputs, &c->arena, error)
            || outputs[0].type != IR_BOOL || ir_tensor_elements(&outputs[0]) != 1)
            return IR_UNKNOWN;
        for (int i = CONDITION, next = 0; is_state(c, i); i++)
            if (i == CONDITION || c->is_needed[c->body->inputs.items[i]->id])
                inputs[i] = outputs[next++];
    }
    return trip;
}

static void pass_condition_on(struct ir_graph *body, struct ir_error *error)
{
    struct ir_builder b = {.graph = body, .error = error};
    struct ir_value *same = IR_OP(&b, "Identity", body->inputs.items[CONDITION]);
    ir_value_list old = body->outputs;

    if (same == NULL)
        return;
    ir_graph_clear_outputs(body);
    for (int i = 0; i < old.count; i++)
        ir_graph_add_output(body, i == 0 ? same : old.items[i]);
    ir_graph_prune(body);
}

static bool state_count(struct ir_builder *b, struct ir_node *node)
{
    struct ir_graph *body = ir_attr_graph(node, "body");
    struct counter c = {.loop = node, .body = body};
    double limit = MAX_TRIPS + 1, starts;
    int64_t trips = IR_UNKNOWN;

    if (body == NULL || ir_only_counts(body) || body->inputs.count != node->input_count
        || body->outputs.count < node->input_count - node->capture_count - 1
        || !ir_constant_scalar(ir_input(node, CONDITION), &starts)
        || (ir_input(node, COUNT) != NULL && !ir_constant_scalar(node->inputs[COUNT], &limit)))
        return false;
    c.is_needed = IR_NEW(&c.arena, bool, body->value_limit);
    if (need(&c, body->outputs.items[0])) {
        struct ir_graph *counter = extract_counter(&c);

        trips = run_counter(&c, counter, limit);
        ir_graph_free(counter);
    }
    ir_arena_clear(&c.arena);
    if (trips < 1)
        return false;
    ir_node_set_input(node, COUNT, ir_build_scalar(b, IR_I64, (double)trips));
    pass_condition_on(body, b->error);
    return true;
}

const struct ir_rule ir_counting_rules[] = {
    {"counted-loop", "a Loop whose condition only counts gets that count", "Loop", true,
        .apply = state_count},
    {0},
};
