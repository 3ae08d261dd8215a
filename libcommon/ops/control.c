/* If, Loop, Scan and SequenceMap: the operators that run a subgraph. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libcommon/ops/body.h"
#include "libcommon/ops/families.h"
#include "libcommon/ops/foresee.h"
#include "libcommon/ops/slice.h"
#include "libcommon/ops/window.h"

/* A trip counts once more for each of these that it carries or computes. */
enum { BYTES_A_TRIP = 1 << 14, ELEMENTS_A_TRIP = 1 << 16, STEPS_A_TRIP = 1 << 20 };

/* Nested loops meet only through the interpreter, so what they have used is kept by the thread. */
static _Thread_local int64_t trips_taken;

/* A subgraph, and room for the tensors that cross its boundary. */
struct body {
    const struct ir_graph *graph;
    struct ir_tensor *inputs, *outputs;
};

static int own_inputs(const struct ir_call *call)
{
    return call->input_count - call->node->capture_count;
}

/* The captures are put in place. `outputs` is the number that the subgraph must have. */
static bool open_body(
    const struct ir_call *call, const char *name, int inputs, int outputs, struct body *body)
{
    int captures = call->node->capture_count;

    body->graph = ir_attr_graph(call->node, name);
    if (body->graph == NULL)
        return IR_INVALID(call, "it has no subgraph \"%s\"", name);
    if (body->graph->inputs.count != inputs + captures || body->graph->outputs.count != outputs)
        return IR_INVALID(call, "%s has %d inputs and %d outputs; it must have %d and %d", name,
            body->graph->inputs.count - captures, body->graph->outputs.count, inputs, outputs);
    body->inputs = IR_NEW(call->arena, struct ir_tensor, inputs + captures);
    body->outputs = IR_NEW(call->arena, struct ir_tensor, outputs);
    for (int i = ir_is(call->node, "Loop") ? 2 : 0; i < call->input_count; i++)
        if (call->inputs[i] == NULL)
            return IR_INVALID(call, "input %d is missing", i);
    for (int i = 0; i < captures; i++) {
        if (call->inputs[own_inputs(call) + i] == NULL)
            return IR_INVALID(call, "a value that %s reads is missing", name);
        body->inputs[inputs + i] = *call->inputs[own_inputs(call) + i];
    }
    return true;
}

/* Just before a run nothing is gained by looking into the subgraph: the run sets the shapes. */
static bool leaves_shapes_to_run(struct ir_call *call)
{
    bool on_values = true;

    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i] != NULL && call->inputs[i]->data == NULL)
            return false;
        on_values &= call->inputs[i] == NULL || call->inputs[i] == &call->node->inputs[i]->tensor;
    }
    for (int i = 0; !on_values && i < call->output_count; i++)
        if (ir_output(call->node, i) != NULL)
            ir_yield(call, i, ir_output(call->node, i)->type, IR_ANY_SHAPE);
    return !on_values;
}

static bool deliver(struct ir_call *call, int index, const struct ir_tensor *result)
{
    struct ir_tensor *output = &call->outputs[index], copy;

    if (output->type != IR_UNDEFINED && output->type != result->type)
        return IR_INVALID(call, "output %d comes out as %s; it must be %s", index,
            ir_type_name(result->type), ir_type_name(output->type));
    if (!ir_tensor_copy(call->arena, result, &copy, call->error))
        return false;
    if (output->data != NULL && ir_shape_equal(&output->shape, &copy.shape))
        memcpy(output->data, copy.data, ir_tensor_bytes(&copy));
    else
        *output = copy;
    return true;
}

static const char *const branch_names[] = {"else_branch", "then_branch"};

static bool infer_if(struct ir_call *call)
{
    struct body branches[2];
    int usable = 0;

    if (!ir_check_types(call, "b*") || !ir_check_scalars(call, 0, 0))
        return false;
    for (int i = 0; i < 2; i++)
        if (!open_body(call, branch_names[i], 0, call->output_count, &branches[i]))
            return false;
    if (leaves_shapes_to_run(call))
        return true;
    /* A branch whose shapes do not work out is one that these inputs must never take. */
    for (int i = 0; i < 2; i++) {
        struct body *branch = &branches[i];

        if ((ir_arg_int(call, 0, i) != 0) != i
            || !ir_foresee(branch->graph, branch->inputs, branch->outputs))
            continue;
        for (int k = 0; k < call->output_count; k++) {
            struct ir_tensor *output = &call->outputs[k], *other = &branch->outputs[k];

            if (output->type != IR_UNDEFINED && other->type != IR_UNDEFINED
                && output->type != other->type)
                return IR_INVALID(call, "output %d is %s in one branch and %s in the other", k,
                    ir_type_name(output->type), ir_type_name(other->type));
            ir_yield(call, k, other->type != IR_UNDEFINED ? other->type : output->type,
                usable > 0 ? ir_common_shape(&output->shape, &other->shape) : other->shape);
        }
        usable++;
    }
    for (int k = 0; usable == 0 && k < call->output_count; k++)
        ir_yield(call, k, branches[1].graph->outputs.items[k]->type, IR_ANY_SHAPE);
    return true;
}

static bool run_if(struct ir_call *call)
{
    struct body branch;
    bool ok =
        open_body(call, branch_names[ir_arg_int(call, 0, 0) != 0], 0, call->output_count, &branch)
        && ir_evaluate_graph(branch.graph, branch.inputs, branch.outputs, call->arena, call->error);

    for (int i = 0; ok && i < call->output_count; i++)
        ok = deliver(call, i, &branch.outputs[i]);
    return ok;
}

enum loop_kind { LOOP, SCAN, MAP };

static const enum loop_kind loop_kinds[] = {LOOP, SCAN, MAP};

/*
 * The body takes [trip, condition,] states, slices and gives [condition,] states, results. Only
 * Loop has the bracketed ones, and it has no slices.
 */
struct loop {
    enum loop_kind kind;
    struct body body;
    int states, slices, results;
    int64_t trips; /* at most; IR_UNKNOWN before the run when nothing fixes it */
    struct ir_tensor *state, *slice, *next_state, *result; /* in the body's lists */
    const struct ir_tensor *const *initial, *const *sliced; /* in the call's inputs */
    int64_t trip, weight; /* what one trip counts as */
    uint8_t condition;
};

static int64_t listed(const struct ir_call *call, const char *name, int index)
{
    int count;
    const int64_t *list = ir_attr_ints(call->node, name, &count);

    return index < count ? list[index] : 0;
}

static bool open_slice(const struct ir_call *call, struct loop *loop, int index)
{
    const struct ir_tensor *whole = loop->sliced[index];
    struct ir_tensor *slice = &loop->slice[index];
    int axis = 0;

    *slice = *whole;
    if (loop->kind == MAP && whole->type != IR_SEQUENCE)
        return index > 0 || IR_INVALID(call, "input 0 must be a sequence");
    if (loop->kind == MAP)
        *slice = (struct ir_tensor){call->node->inputs[index]->element_type, IR_ANY_SHAPE};
    slice->data = NULL;
    if (whole->shape.rank == IR_UNKNOWN)
        return true;
    if (loop->kind == SCAN) {
        if (!ir_resolve_axis(
                call, listed(call, "scan_input_axes", index), whole->shape.rank, &axis))
            return false;
        ir_shape_remove(&slice->shape, axis);
    }
    return ir_dim_merge(&loop->trips, whole->shape.dims[axis])
        || IR_INVALID(call, "its inputs are %" PRId64 " and %" PRId64 " steps long", loop->trips,
            whole->shape.dims[axis]);
}

static bool open_loop(const struct ir_call *call, struct loop *loop)
{
    enum loop_kind kind = *(const enum loop_kind *)call->node->op->detail;
    int inputs = own_inputs(call), lead = kind == LOOP ? 2 : 0;
    int64_t slices = kind == SCAN ? ir_get_int(call->node, "num_scan_inputs") : inputs;

    *loop = (struct loop){kind, .trips = IR_UNKNOWN, .condition = 1};
    if (kind == LOOP && own_inputs(call) < 2)
        return IR_INVALID(call, "it has %d inputs; it must have at least 2", own_inputs(call));
    if (!ir_check_range(call, "the number of scanned inputs", slices, 1, inputs))
        return false;
    loop->slices = kind == LOOP ? 0 : (int)slices;
    loop->states = inputs - lead - loop->slices;
    loop->results = call->output_count - loop->states;
    if (loop->results < 0)
        return IR_INVALID(
            call, "it has %d outputs for %d states", call->output_count, loop->states);
    if (!open_body(call, "body", inputs, call->output_count + lead / 2, &loop->body))
        return false;
    loop->state = loop->body.inputs + lead;
    loop->slice = loop->state + loop->states;
    loop->next_state = loop->body.outputs + lead / 2;
    loop->result = loop->next_state + loop->states;
    loop->initial = call->inputs + lead;
    loop->sliced = loop->initial + loop->states;
    for (int i = 0; i < loop->states; i++)
        loop->state[i] = *loop->initial[i];
    for (int i = 0; i < loop->slices; i++)
        if (!open_slice(call, loop, i))
            return false;
    for (int i = 0; i < lead; i++) {
        /* Exporters declare these two as scalars or as vectors of one. */
        bool vector = loop->body.graph->inputs.items[i]->shape.rank == 1;

        loop->body.inputs[i] = (struct ir_tensor){i == 0 ? IR_I64 : IR_BOOL,
            vector ? IR_SHAPE(1) : IR_SCALAR, i == 0 ? (void *)&loop->trip : &loop->condition};
    }
    return kind != LOOP || (ir_check_types(call, "ib*") && ir_check_scalars(call, 0, 1));
}

/* Widens the states' shapes until a trip leaves them as they are. */
static bool foresee_trips(struct loop *loop)
{
    enum { LAST_TRY = 2 };

    if (loop->kind == LOOP)
        loop->body.inputs[0].data = NULL;
    for (int try = 0;; try++) {
        bool settled = true;

        for (int i = 0; i < loop->states; i++) {
            loop->state[i].data = NULL;
            if (try == LAST_TRY)
                loop->state[i].shape = IR_ANY_SHAPE;
        }
        if (!ir_foresee(loop->body.graph, loop->body.inputs, loop->body.outputs))
            return false;
        for (int i = 0; i < loop->states; i++) {
            struct ir_shape common =
                ir_common_shape(&loop->state[i].shape, &loop->next_state[i].shape);

            settled &= ir_shape_equal(&common, &loop->state[i].shape);
            loop->state[i].shape = common;
        }
        if (settled || try == LAST_TRY)
            return true;
        /* One try at a body with subgraphs, or the cost would be exponential in the depth. */
        if (ir_nests_subgraphs(loop->body.graph)) {
            for (int i = 0; i < loop->states; i++)
                loop->state[i].shape = IR_ANY_SHAPE;
            for (int i = 0; i < loop->body.graph->outputs.count; i++)
                loop->body.outputs[i] =
                    (struct ir_tensor){loop->body.outputs[i].type, IR_ANY_SHAPE};
            return true;
        }
    }
}

static bool stacked_shape(
    const struct ir_call *call, const struct loop *loop, int index, struct ir_shape *shape)
{
    int axis;

    *shape = loop->result[index].shape;
    if (shape->rank == IR_UNKNOWN)
        return true;
    if (!ir_check_result_rank(call, shape->rank + 1)
        || !ir_resolve_axis(call, listed(call, "scan_output_axes", index), shape->rank + 1, &axis))
        return false;
    ir_shape_insert(shape, axis, loop->trips);
    return true;
}

static bool infer_loop(struct ir_call *call)
{
    struct loop loop;

    if (!open_loop(call, &loop))
        return false;
    if (leaves_shapes_to_run(call))
        return true;
    bool foreseen = foresee_trips(&loop);

    if (foreseen && loop.kind == LOOP && ir_arg(call, 0) != NULL && ir_arg_is_known(call, 0)
        && ir_arg_is_known(call, 1) && ir_arg_int(call, 1, 1) != 0
        && loop.body.outputs[0].data != NULL && ir_arg_int(call, 0, 0) <= IR_MAX_TRIPS)
        loop.trips = IR_MAX(ir_arg_int(call, 0, 0), 0);
    for (int i = 0; i < loop.states; i++)
        ir_yield(call, i, loop.state[i].type, foreseen ? loop.state[i].shape : IR_ANY_SHAPE);
    for (int i = 0; i < loop.results; i++) {
        const struct ir_value *declared =
            loop.body.graph->outputs.items[&loop.result[i] - loop.body.outputs];
        enum ir_type type = foreseen ? loop.result[i].type : IR_UNDEFINED;
        struct ir_shape shape = IR_ANY_SHAPE;

        if (loop.kind == MAP)
            ir_yield(call, i, IR_SEQUENCE, IR_SHAPE(loop.trips));
        else if (foreseen && !stacked_shape(call, &loop, i, &shape))
            return false;
        else
            ir_yield(call, loop.states + i, type != IR_UNDEFINED ? type : declared->type, shape);
    }
    return true;
}

static bool take_slices(const struct ir_call *call, struct loop *loop, struct ir_arena *arena)
{
    for (int i = 0, axis; i < loop->slices; i++) {
        const struct ir_tensor *whole = loop->sliced[i];
        bool backwards = listed(call, "scan_input_directions", i) != 0;

        if (loop->kind == MAP) {
            if (whole->type == IR_SEQUENCE)
                loop->slice[i] = ((const struct ir_tensor *)whole->data)[loop->trip];
        } else if (ir_resolve_axis(
                       call, listed(call, "scan_input_axes", i), whole->shape.rank, &axis)
            && ir_tensor_allocate(arena, &loop->slice[i], call->node, call->error)) {
            ir_take_part(whole, axis, backwards ? loop->trips - 1 - loop->trip : loop->trip,
                &loop->slice[i]);
        } else {
            return false;
        }
    }
    return true;
}

static int64_t carried_bytes(const struct ir_tensor *tensor)
{
    int64_t bytes = (int64_t)ir_tensor_bytes(tensor);

    for (int64_t i = 0; tensor->type == IR_SEQUENCE && i < tensor->shape.dims[0]; i++)
        bytes += (int64_t)ir_tensor_bytes((const struct ir_tensor *)tensor->data + i);
    return bytes;
}

static int64_t trip_weight(const struct ir_graph *body)
{
    double weight = 1;

    IR_EACH_NODE (node, body) {
        weight += ir_node_steps(node) / STEPS_A_TRIP;
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL && ir_shape_is_static(&node->outputs[i]->shape))
                weight += (double)ir_shape_elements(&node->outputs[i]->shape) / ELEMENTS_A_TRIP;
    }
    return (int64_t)IR_MIN(weight, IR_MAX_TRIPS + 1);
}

static bool refuse_trips(const struct ir_call *call, const struct loop *loop, const char *what)
{
    return ir_fail(call->error, call->node, "check the loop's condition, or shorten its input",
        "%s trips, each counting as %" PRId64 "; the limit is %d, with those of "
        "nested loops and one for each %d bytes carried",
        what, loop->weight, IR_MAX_TRIPS, BYTES_A_TRIP);
}

typedef IR_LIST(struct ir_tensor) tensor_list;

/* The new states live in `arena`, and the results go to the call's own. */
static bool take_trip(
    struct ir_call *call, struct loop *loop, struct ir_arena *arena, tensor_list *results)
{
    const struct ir_tensor *outputs = loop->body.outputs;

    if ((trips_taken += loop->weight) > IR_MAX_TRIPS)
        return refuse_trips(
            call, loop, ir_format(arena, "it has not ended after %" PRId64, loop->trip));
    if (!take_slices(call, loop, arena)
        || !ir_evaluate_graph(
            loop->body.graph, loop->body.inputs, loop->body.outputs, arena, call->error))
        return false;
    if (loop->kind == LOOP && (outputs->type != IR_BOOL || ir_tensor_elements(outputs) != 1))
        return IR_INVALID(call, "the body's condition is %s %s; it must be one bool",
            ir_type_name(outputs->type), IR_SHAPE_TEXT(&outputs->shape));
    loop->condition = loop->kind != LOOP || ir_tensor_int(outputs, 0) != 0;
    /* The weight lacks what depends on values or on shapes that are not static. */
    int64_t worked = (int64_t)fmin(ir_take_checked_steps() / STEPS_A_TRIP, IR_MAX_TRIPS);

    trips_taken += IR_MAX(worked - loop->weight, 0);
    for (int i = 0; i < loop->states; i++) {
        loop->state[i] = loop->next_state[i];
        trips_taken += carried_bytes(&loop->state[i]) / BYTES_A_TRIP;
    }
    for (int i = 0; i < loop->results; i++) {
        struct ir_tensor kept;

        if (loop->result[i].type == IR_SEQUENCE)
            return IR_INVALID(call, "result %d of the body is a sequence", i);
        if (!ir_tensor_copy(call->arena, &loop->result[i], &kept, call->error))
            return false;
        IR_PUSH(call->arena, results[i], kept);
    }
    return true;
}

static bool deliver_results(struct ir_call *call, struct loop *loop, int index, tensor_list *list)
{
    struct ir_tensor whole = {IR_SEQUENCE, IR_SHAPE(list->count), list->items};

    if (loop->kind == MAP)
        return deliver(call, index, &whole);
    if (list->count == 0) {
        const struct ir_value *declared =
            loop->body.graph->outputs.items[&loop->result[index] - loop->body.outputs];

        loop->trips = 0;
        loop->result[index].shape =
            ir_shape_is_static(&declared->shape) ? declared->shape : IR_SCALAR;
        whole.type = declared->type != IR_UNDEFINED && declared->type != IR_SEQUENCE
            ? declared->type
            : IR_F32;
        return stacked_shape(call, loop, index, &whole.shape)
            && deliver(call, loop->states + index, &whole);
    }
    for (int i = 0; listed(call, "scan_output_directions", index) != 0 && i < list->count / 2;
         i++) {
        struct ir_tensor held = list->items[i];

        list->items[i] = list->items[list->count - 1 - i];
        list->items[list->count - 1 - i] = held;
    }
    return ir_join_into(call, loop->states + index,
        &(struct ir_join){list->items, list->count, listed(call, "scan_output_axes", index), true});
}

static bool run_loop(struct ir_call *call)
{
    struct ir_arena arenas[2] = {{0}};
    bool outermost = trips_taken == 0, ok = true;
    struct loop loop;

    if (!open_loop(call, &loop))
        return false;
    tensor_list *results = IR_NEW(call->arena, tensor_list, loop.results);

    if (loop.kind == LOOP) {
        loop.trips = ir_arg_int(call, 0, INT64_MAX);
        loop.condition = ir_arg_int(call, 1, 1) != 0;
    }
    loop.weight = trip_weight(loop.body.graph);
    if (outermost)
        ir_take_checked_steps();
    if (loop.condition && (loop.kind != LOOP || ir_only_counts(loop.body.graph))
        && loop.trips > IR_MAX_TRIPS / loop.weight)
        return refuse_trips(call, &loop,
            loop.trips == INT64_MAX ? "it takes endless"
                                    : ir_format(call->arena, "it takes %" PRId64, loop.trips));
    for (; ok && loop.condition && loop.trip < loop.trips; loop.trip++) {
        ir_arena_clear(&arenas[loop.trip % 2]);
        ok = take_trip(call, &loop, &arenas[loop.trip % 2], results);
    }
    for (int i = 0; ok && i < loop.states; i++)
        ok = deliver(call, i, &loop.state[i]);
    for (int i = 0; ok && i < loop.results; i++)
        ok = deliver_results(call, &loop, i, &results[i]);
    ir_arena_clear(&arenas[0]);
    ir_arena_clear(&arenas[1]);
    if (outermost)
        trips_taken = 0;
    return ok;
}

static const struct ir_attribute_spec scan_attributes[] = {{"body", IR_ATTR_GRAPH},
    IR_INT_OR("num_scan_inputs", 0), {"scan_input_axes", IR_ATTR_INTS},
    {"scan_input_directions", IR_ATTR_INTS}, {"scan_output_axes", IR_ATTR_INTS},
    {"scan_output_directions", IR_ATTR_INTS}, {NULL}};

const struct ir_op ir_control_ops[] = {
    {"If", NULL, 1, {1, 1}, IR_CONTROLS, infer_if, run_if, .macs = ir_control_macs, .roles = "i",
        IR_TAKES({"else_branch", IR_ATTR_GRAPH}, {"then_branch", IR_ATTR_GRAPH})},
    {"Loop", NULL, 1, {0, IR_MANY}, IR_CONTROLS, infer_loop, run_loop, .macs = ir_control_macs,
        .detail = &loop_kinds[LOOP], .roles = "gid", IR_TAKES({"body", IR_ATTR_GRAPH})},
    {"Scan", NULL, 8, {1, IR_MANY}, IR_CONTROLS, infer_loop, run_loop, .macs = ir_control_macs,
        .detail = &loop_kinds[SCAN], .attributes = scan_attributes},
    {"SequenceMap", NULL, 17, {1, IR_MANY}, IR_CONTROLS, infer_loop, run_loop,
        .macs = ir_control_macs, .detail = &loop_kinds[MAP], IR_TAKES({"body", IR_ATTR_GRAPH})},
    {NULL},
};
