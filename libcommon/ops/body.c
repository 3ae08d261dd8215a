#include "libcommon/ops/body.h"

#include "libcommon/ops/foresee.h"
#include "libcommon/ops/parameters.h"

/* A Loop and its body take the count and the condition ahead of the states. */
enum { COUNT, CONDITION, FIRST_STATE };

bool ir_only_counts(const struct ir_graph *body)
{
    double truth;

    if (body == NULL || body->outputs.count < 1 || body->inputs.count < FIRST_STATE)
        return false;

    const struct ir_value *condition = body->outputs.items[0];

    while (ir_is(condition->producer, "Identity") && ir_input(condition->producer, 0) != NULL)
        condition = ir_input(condition->producer, 0);
    return condition == body->inputs.items[CONDITION]
        || (ir_constant_scalar(condition, &truth) && truth != 0);
}

static int64_t loop_trips(const struct ir_node *node, bool *is_known)
{
    double limit, starts = 1;
    bool has_condition = ir_input(node, CONDITION) != NULL;
    bool start_is_known = !has_condition || ir_constant_scalar(ir_input(node, CONDITION), &starts);

    if (starts == 0)
        return 0;
    if (!ir_constant_scalar(ir_input(node, COUNT), &limit) || limit > IR_MAX_TRIPS)
        return IR_UNKNOWN;
    *is_known = start_is_known && ir_only_counts(ir_attr_graph(node, "body"));
    return (int64_t)IR_MAX(limit, 0);
}

/* The length of the first input that a Scan or a SequenceMap slices. */
static int64_t sliced_length(const struct ir_node *node)
{
    int64_t own = node->input_count - node->capture_count;
    int64_t slices = ir_get_int(node, "num_scan_inputs");
    const struct ir_shape *shape =
        ir_input_shape(node, slices > 0 && slices <= own ? (int)(own - slices) : 0);
    int count;
    const int64_t *axes = ir_attr_ints(node, "scan_input_axes", &count);
    int64_t axis = count == 0 ? 0 : axes[0] + (axes[0] < 0 ? shape->rank : 0);

    return axis >= 0 && axis < shape->rank ? shape->dims[axis] : IR_UNKNOWN;
}

int64_t ir_body_runs(const struct ir_node *node, bool *is_known)
{
    bool known = true;
    int64_t runs = ir_is(node, "If") ? 1
        : ir_is(node, "Loop")        ? loop_trips(node, &known)
                                     : sliced_length(node);

    if (is_known != NULL)
        *is_known = known && runs != IR_UNKNOWN;
    return runs != IR_UNKNOWN ? runs : 1;
}

int64_t ir_control_macs(const struct ir_node *node)
{
    const struct ir_graph *skipped = NULL;
    double condition, most = 0;

    if (ir_is(node, "If") && ir_constant_scalar(ir_input(node, 0), &condition))
        skipped = ir_attr_graph(node, condition != 0 ? "else_branch" : "then_branch");
    IR_EACH (attribute, node->attributes) {
        double macs = 0;

        if (attribute->kind != IR_ATTR_GRAPH || attribute->graph == skipped)
            continue;
        IR_EACH_NODE (inner, attribute->graph)
            macs += (double)ir_node_macs(inner);
        most = IR_MAX(most, macs);
    }
    return ir_macs_of(most * (double)ir_body_runs(node, NULL));
}

/* What input `index` of a subgraph will be, if that is the same on every trip. */
static const struct ir_tensor *fed_tensor(const struct ir_node *node, const struct ir_graph *body,
    int index, const struct ir_tensor *outputs)
{
    int own = body->inputs.count - node->capture_count;
    int state = ir_is(node, "Loop") ? index - FIRST_STATE : index;
    int64_t states = ir_is(node, "Loop") ? own - FIRST_STATE
        : ir_is(node, "Scan")            ? own - ir_get_int(node, "num_scan_inputs")
                                         : 0;

    if (index >= own)
        return &node->inputs[node->input_count - body->inputs.count + index]->tensor;
    return state >= 0 && state < states ? &outputs[state] : NULL;
}

static void settle_body(
    struct ir_node *node, struct ir_graph *body, const struct ir_tensor *outputs)
{
    struct ir_arena scratch = {0};
    struct ir_tensor *inputs = IR_NEW(&scratch, struct ir_tensor, body->inputs.count);
    bool learns = false;

    for (int i = 0; i < body->inputs.count; i++) {
        const struct ir_tensor *fed = fed_tensor(node, body, i, outputs);

        inputs[i] = body->inputs.items[i]->tensor;
        if (fed != NULL && fed->type == inputs[i].type && fed->type != IR_SEQUENCE
            && ir_shape_is_static(&fed->shape) && !ir_shape_is_static(&inputs[i].shape)) {
            inputs[i].shape = fed->shape;
            learns = true;
        }
    }
    /* A branch that does not fit these shapes is never taken, and stays as it was written. */
    if (learns
        && ir_foresee(body, inputs, IR_NEW(&scratch, struct ir_tensor, body->outputs.count))) {
        struct ir_error *error = IR_NEW(&scratch, struct ir_error, 1);

        for (int i = 0; i < body->inputs.count; i++)
            body->inputs.items[i]->shape = inputs[i].shape;
        IR_EACH_NODE (inner, body)
            if (!ir_has_fixed_shapes(inner))
                ir_infer_node(inner, error);
    }
    ir_arena_clear(&scratch);
}

void ir_settle_bodies(struct ir_node *node, const struct ir_tensor *outputs)
{
    IR_EACH (attribute, node->attributes)
        if (attribute->kind == IR_ATTR_GRAPH && ir_attribute_spec(node, attribute->name) != NULL)
            settle_body(node, attribute->graph, outputs);
}
