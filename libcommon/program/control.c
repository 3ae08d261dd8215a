/* If, Loop and Scan, as the branches and loops of a program. */
#include "libcommon/kernels/device/control.h"

#include "libcommon/graph/part.h"
#include "libcommon/ops/call.h"
#include "libcommon/ops/window.h"
#include "libcommon/program/lowering.h"
#include "libcommon/simplify/simplify.h"

/* A copy of a subgraph, fitted to the tensors that it is given, and where those lie. */
struct body {
    struct ir_inner_graph inner;
    struct ir_value **inputs, **outputs;
    struct ir_operand *sources, *targets;
};

bool ir_is_control(const struct ir_node *node)
{
    return ir_is(node, "If") || ir_is(node, "Loop") || ir_is(node, "Scan");
}

/* Grouping measures each layer. For nested subgraphs that would double the work at every level. */
static ir_layer_list layers_of(struct ir_arena *arena, struct ir_graph *graph)
{
    const struct ir_op **rows = IR_NEW(arena, const struct ir_op *, graph->node_limit);

    IR_EACH_NODE (node, graph) {
        rows[node->id] = node->op;
        node->op = ir_is_control(node) ? NULL : node->op;
    }

    ir_layer_list layers = ir_graph_layers(arena, graph);

    IR_EACH_NODE (node, graph)
        node->op = rows[node->id];
    return layers;
}

static bool open_body(
    struct ir_lowering *l, const struct ir_node *node, const char *name, struct body *body)
{
    const struct ir_graph *written = ir_attr_graph(node, name);
    int inputs = ir_is(node, "If") ? node->capture_count : node->input_count;

    if (written == NULL || written->inputs.count != inputs
        || written->outputs.count != node->output_count + ir_is(node, "Loop"))
        return ir_refuse(l, "its %s is missing, or does not fit it", name);

    struct ir_graph *graph = ir_own_graph(l, ir_graph_clone(written), node);

    *body = (struct body){{graph}, graph->inputs.items, NULL,
        IR_NEW(l->arena, struct ir_operand, inputs),
        IR_NEW(l->arena, struct ir_operand, graph->outputs.count)};
    return true;
}

/* A constant goes in as one, so that weights stay weights. */
static void pass_in(
    struct ir_lowering *l, struct body *body, int index, const struct ir_value *value)
{
    struct ir_value *input = body->inputs[index];

    input->type = value->type;
    input->shape = value->shape;
    if (ir_is_constant(value)
        && (input->quant == NULL || ir_quant_equal(input->quant, value->quant))) {
        struct ir_value *constant = ir_constant_new(input->graph, input->name, &value->tensor);

        constant->quant = value->quant;
        constant->codes = value->codes;
        ir_move_uses(input, constant, NULL);
        for (int i = 0; input->is_output && i < input->graph->outputs.count; i++)
            if (input->graph->outputs.items[i] == input)
                input->graph->outputs.items[i] = constant;
        constant->is_output = input->is_output;
        input->is_output = false;
    } else {
        body->sources[index] = ir_operand_of(l, value);
    }
}

/* Passes the captures in, and works out every shape from those of the inputs. */
static bool fit_body(
    struct ir_lowering *l, const struct ir_node *node, struct body *body, struct ir_error *error)
{
    struct ir_graph *graph = body->inner.graph;

    for (int back = 1; back <= node->capture_count; back++)
        pass_in(l, body, graph->inputs.count - back, node->inputs[node->input_count - back]);
    IR_EACH_NODE (step, graph)
        if (!ir_infer_node(step, error))
            return false;
    if (!ir_fold_constants(graph, error))
        return false;
    body->outputs = graph->outputs.items;
    body->inner.layers = layers_of(l->arena, graph);
    return true;
}

static bool refuse_body(struct ir_lowering *l, const struct ir_error *error)
{
    return ir_refuse(l, "inside it, %s: %s", error->where, error->cause);
}

/* A shape that is not static passes here, since the node that makes it says more. */
static bool check_result(
    struct ir_lowering *l, const struct ir_value *result, enum ir_type type, struct ir_shape shape)
{
    return !ir_shape_is_static(&result->shape)
        || (result->type == type && ir_shape_equal(&result->shape, &shape))
        || ir_refuse(l, "inside it, \"%s\" is %s %s, where %s %s is wanted", result->name,
            ir_type_name(result->type), IR_SHAPE_TEXT(&result->shape), ir_type_name(type),
            IR_SHAPE_TEXT(&shape));
}

static int emit_flow(struct ir_lowering *l, enum ir_flow flow, struct ir_operand condition)
{
    IR_PUSH(l->arena, l->program->calls,
        (struct ir_kernel_call){.flow = flow, .operands = {condition}});
    return l->program->calls.count - 1;
}

/* Ends the block that call `opener` began. */
static int close_block(struct ir_lowering *l, int opener, enum ir_flow flow)
{
    int closer = emit_flow(l, flow, (struct ir_operand){IR_NOWHERE});
    struct ir_kernel_call *calls = l->program->calls.items;

    calls[opener].partner = closer;
    calls[closer].partner = opener;
    return closer;
}

/* One whose shapes do not work out must never be taken. Of an If's branches, one must be left. */
static bool lower_branch(struct ir_lowering *l, const struct ir_node *node, bool holds, int *left)
{
    struct ir_error *error = IR_NEW(l->arena, struct ir_error, 1);
    struct body branch = {0};

    if (!open_body(l, node, holds ? "then_branch" : "else_branch", &branch))
        return false;
    if (!fit_body(l, node, &branch, error)) {
        emit_flow(l, IR_FLOW_FAIL, (struct ir_operand){IR_NOWHERE});
        return --*left > 0 || refuse_body(l, error);
    }
    for (int i = 0; i < node->output_count; i++) {
        const struct ir_value *output = node->outputs[i];

        branch.targets[i] = ir_operand_of(l, output);
        if (output != NULL && !check_result(l, branch.outputs[i], output->type, output->shape))
            return false;
    }
    return ir_lower_graph(l, &branch.inner, branch.sources, branch.targets);
}

bool ir_lower_branches(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    double known;
    int left = 2;

    if (ir_constant_scalar(head->inputs[0], &known))
        return lower_branch(l, head, known != 0, &(int){1});

    int block = emit_flow(l, IR_FLOW_IF, ir_operand_of(l, head->inputs[0]));

    if (!lower_branch(l, head, true, &left))
        return false;
    block = close_block(l, block, IR_FLOW_ELSE);
    if (!lower_branch(l, head, false, &left))
        return false;
    close_block(l, block, IR_FLOW_END);
    return true;
}

void ir_fail_if(struct ir_lowering *l, struct ir_operand condition)
{
    int block = emit_flow(l, IR_FLOW_IF, condition);

    emit_flow(l, IR_FLOW_FAIL, (struct ir_operand){IR_NOWHERE});
    close_block(l, block, IR_FLOW_END);
}

/*
 * The body takes [trip, condition,] states, strips and gives [condition,] states, results. Only
 * Loop has the bracketed ones, and it has no strips.
 */
struct loop {
    const struct ir_node *node;
    struct body body;
    int first_state, first_next, states, strips;
    struct ir_operand counter, limit;
};

static int64_t listed(const struct ir_node *node, const char *name, int index)
{
    int count;
    const int64_t *list = ir_attr_ints(node, name, &count);

    return index < count ? list[index] : 0;
}

/* How a scanned input or a stacked output is cut into strips, and their shape. */
static bool plan_strip(struct ir_lowering *l, const struct loop *loop, int index,
    struct irk_strip *strip, struct ir_shape *shape)
{
    const struct ir_node *node = loop->node;
    const struct ir_value *whole =
        (strip->stores ? node->outputs : node->inputs)[loop->states + index];
    int64_t axis = listed(node, strip->stores ? "scan_output_axes" : "scan_input_axes", index);

    *shape = whole->shape;
    if (axis < -shape->rank || axis >= shape->rank)
        return ir_refuse(l, "\"%s\" has no axis to scan", whole->name);
    axis += axis < 0 ? shape->rank : 0;
    strip->lanes = ir_lanes_of(shape, (int)axis, (int)axis + 1);
    strip->lanes.inner *= (int32_t)irk_size(ir_operand_of(l, whole).format.type);
    strip->backwards =
        listed(node, strip->stores ? "scan_output_directions" : "scan_input_directions", index)
        != 0;
    ir_shape_remove(shape, (int)axis);
    return true;
}

/* Gives the body's own inputs their types and shapes. */
static bool describe_inputs(struct ir_lowering *l, struct loop *loop)
{
    static const uint8_t truth = 1;
    struct ir_value **inputs = loop->body.inputs;

    for (int i = 0; i < loop->first_state; i++) {
        inputs[i]->type = i == 0 ? IR_I64 : IR_BOOL;
        inputs[i]->shape = inputs[i]->shape.rank == 1 ? IR_SHAPE(1) : IR_SCALAR;
    }
    if (loop->first_state > 0) {
        loop->body.sources[0] = loop->counter;
        loop->limit = ir_operand_of(l, loop->node->inputs[0]);
        pass_in(l, &loop->body, 1,
            &(struct ir_value){.tensor = {IR_BOOL, inputs[1]->shape, (void *)&truth}});
    }
    for (int i = loop->first_state; i < loop->first_state + loop->states + loop->strips; i++) {
        struct irk_strip strip = {0};

        inputs[i]->type = loop->node->inputs[i]->type;
        inputs[i]->shape = loop->node->inputs[i]->shape;
        if (loop->strips == 0 || i < loop->states)
            continue;
        if (!plan_strip(l, loop, i - loop->states, &strip, &inputs[i]->shape))
            return false;
        if (i == loop->states)
            loop->limit = ir_array_operand(
                l, ir_arena_copy(l->arena, &strip.lanes.count, sizeof(int32_t)), IR_I32, 1);
    }
    return true;
}

/* A state is carried as codes only where that rounds it no more often than the graph does. */
static bool start_state(struct ir_lowering *l, struct loop *loop, int index)
{
    const struct ir_value *first = loop->node->inputs[loop->first_state + index],
                          *input = loop->body.inputs[loop->first_state + index],
                          *next = loop->body.outputs[loop->first_next + index],
                          *last = loop->node->outputs[index];
    struct ir_operand initial = ir_operand_of(l, first), state = ir_operand_of(l, last);
    struct irk_format format = ir_format_of(next);

    if (!check_result(l, next, first->type, first->shape)
        || (last != NULL && !check_result(l, last, first->type, first->shape)))
        return false;
    if (!ir_same_format(format, initial.format)
        && !(ir_same_format(format, ir_format_of(input)) && ir_same_format(format, state.format)))
        format = ir_plain_format(first->type);
    if (last == NULL || !ir_same_format(format, state.format))
        state = ir_borrow_like(l, &first->shape, format);
    loop->body.sources[loop->first_state + index] = state;
    loop->body.targets[loop->first_next + index] = ir_borrow_like(l, &first->shape, format);
    return ir_emit_transfer(l, first, initial, state);
}

static bool take_strips(struct ir_lowering *l, struct loop *loop)
{
    for (int i = loop->states; i < loop->states + loop->strips; i++) {
        struct ir_operand whole = ir_operand_of(l, loop->node->inputs[i]);
        struct irk_strip strip = {0};
        struct ir_shape shape;

        if (!plan_strip(l, loop, i - loop->states, &strip, &shape))
            return false;
        loop->body.sources[i] = ir_borrow_like(l, &shape, whole.format);
        IR_EMIT(l, "strip", &strip, whole, loop->counter, loop->body.sources[i]);
    }
    return true;
}

/* Runs the body, and stacks its results. */
static bool emit_body(struct ir_lowering *l, struct loop *loop)
{
    const struct ir_node *node = loop->node;
    struct irk_strip *strips = IR_NEW(l->arena, struct irk_strip, node->output_count);
    struct ir_operand *targets = loop->body.targets + loop->first_next;

    for (int i = loop->states; i < node->output_count; i++) {
        struct ir_shape shape;

        if (node->outputs[i] == NULL || ir_shape_elements(&node->outputs[i]->shape) == 0)
            continue;
        strips[i].stores = 1;
        if (!plan_strip(l, loop, i - loop->states, &strips[i], &shape)
            || !check_result(
                l, loop->body.outputs[loop->first_next + i], node->outputs[i]->type, shape))
            return false;
        targets[i] = ir_borrow_like(l, &shape, ir_format_of(node->outputs[i]));
    }
    if (!ir_lower_graph(l, &loop->body.inner, loop->body.sources, loop->body.targets))
        return false;
    for (int i = loop->states; i < node->output_count; i++)
        if (strips[i].stores)
            IR_EMIT(l, "strip", &strips[i], targets[i], loop->counter,
                ir_operand_of(l, node->outputs[i]));
    return true;
}

/* So that the simulation gives up on an endless loop in a time that does not grow with its body. */
static int64_t trip_weight(const struct ir_graph *body)
{
    enum { WORK_A_TRIP = 1 << 14 };
    double work = WORK_A_TRIP;

    IR_EACH_NODE (node, body) {
        work += ir_node_steps(node);
        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH)
                work += (double)trip_weight(attribute->graph) * WORK_A_TRIP;
        if (ir_output(node, 0) != NULL)
            work += (double)ir_stored_bytes(node->outputs[0]);
    }
    return (int64_t)IR_MIN(work / WORK_A_TRIP, IR_MOST_TRIPS);
}

static bool emit_trips(struct ir_lowering *l, struct loop *loop)
{
    struct body *body = &loop->body;
    struct ir_operand goes_on = loop->counter, first = {IR_NOWHERE}, again = {IR_NOWHERE};
    struct irk_trip trip = {.limit_type = loop->limit.format.type};

    if (loop->first_next > 0) {
        if (body->outputs[0]->type != IR_BOOL || ir_shape_elements(&body->outputs[0]->shape) != 1)
            return ir_refuse(l, "its body's condition is not one bool");
        first = ir_operand_of(l, loop->node->inputs[1]);
        again = body->targets[0] = ir_borrow_like(l, &IR_SCALAR, ir_format_of(body->outputs[0]));
    }
    goes_on.at += offsetof(struct irk_counter, goes_on);
    IR_EMIT(l, "trip", &trip, loop->limit, first, loop->counter);

    int block = emit_flow(l, IR_FLOW_WHILE, goes_on);
    bool ok = take_strips(l, loop) && emit_body(l, loop);

    l->program->calls.items[block].weight = trip_weight(body->inner.graph);
    for (int i = 0; ok && i < loop->states; i++)
        ok = ir_emit_transfer(l, loop->node->inputs[loop->first_state + i],
            body->targets[loop->first_next + i], body->sources[loop->first_state + i]);
    trip.advances = 1;
    IR_EMIT(l, "trip", &trip, loop->limit, again, loop->counter);
    close_block(l, block, IR_FLOW_END);
    return ok;
}

bool ir_lower_loop(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    struct ir_error *error = IR_NEW(l->arena, struct ir_error, 1);
    struct ir_call call = ir_call_on_values(head, l->arena, error);
    bool scans = ir_is(head, "Scan");
    struct loop loop = {head, .first_state = scans ? 0 : 2, .first_next = !scans,
        .counter = ir_borrow(l, sizeof(struct irk_counter))};

    /* Inference checks the counts of states and strips. */
    if (!ir_infer_call(&call))
        return ir_refuse(l, "%s", error->cause);
    loop.strips = scans ? (int)ir_get_int(head, "num_scan_inputs") : 0;
    loop.states = head->input_count - head->capture_count - loop.first_state - loop.strips;
    loop.counter.format = ir_plain_format(IR_I64);
    if (!open_body(l, head, "body", &loop.body) || !describe_inputs(l, &loop))
        return false;

    bool ok = fit_body(l, head, &loop.body, error) || refuse_body(l, error);

    for (int i = 0; ok && i < loop.states; i++)
        ok = start_state(l, &loop, i);
    ok = ok && emit_trips(l, &loop);
    for (int i = 0; ok && i < loop.states; i++)
        ok = ir_emit_transfer(l, head->inputs[loop.first_state + i],
            loop.body.sources[loop.first_state + i], ir_operand_of(l, head->outputs[i]));
    return ok;
}
