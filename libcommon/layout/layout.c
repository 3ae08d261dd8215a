/*
 * The walk over the graph. Each node is made anew on its operands as they lie in memory, and where
 * it has a choice of orders, it looks some way ahead for what its readers want.
 */
#include <string.h>

#include "libcommon/layout/pass.h"
#include "libcommon/ops/parameters.h"

enum { MOST_READERS_AHEAD = 48 };

static bool is_made_by(const struct ir_node *node, const char *step)
{
    return node != NULL && node->made_by != NULL && strcmp(node->made_by, step) == 0;
}

bool ir_is_shuffle(const struct ir_node *node)
{
    return is_made_by(node, IR_SHUFFLE_STEP);
}

bool ir_is_frame(const struct ir_node *node)
{
    return is_made_by(node, IR_INTO_FRAME) || is_made_by(node, IR_OUT_OF_FRAME);
}

struct ir_value *ir_outside_frame(struct ir_value *value)
{
    return is_made_by(value->producer, IR_INTO_FRAME) ? value->producer->inputs[0] : value;
}

struct ir_stored ir_stored_of(const struct ir_layout_pass *pass, struct ir_value *old)
{
    return old->id < pass->value_limit && pass->stored[old->id] != NULL
        ? *pass->stored[old->id]
        : (struct ir_stored){old, old->shape};
}

void ir_store_as(struct ir_layout_pass *pass, struct ir_value *old, struct ir_value *value,
    struct ir_strides strides)
{
    struct ir_stored stored = {value, old->shape, strides};

    if (value != NULL)
        pass->stored[old->id] = ir_arena_copy(pass->arena, &stored, sizeof stored);
}

struct ir_value *ir_lay_again(
    struct ir_layout_pass *pass, const struct ir_node *node, struct ir_node_spec spec)
{
    struct ir_builder b = ir_builder_at(pass->b.before, node->made_by, pass->b.error);

    if (spec.op_type == NULL) {
        int count = IR_MAX(spec.input_count, node->input_count);
        struct ir_value **inputs = IR_NEW(pass->arena, struct ir_value *, count);

        for (int i = 0; i < count; i++) {
            inputs[i] = i < spec.input_count ? spec.inputs[i] : node->inputs[i];
            if (i >= spec.input_count && inputs[i] != NULL)
                inputs[i] = ir_settle(pass, ir_stored_of(pass, inputs[i]), inputs[i]->shape);
        }
        spec = (struct ir_node_spec){node->op_type, count, inputs, spec.attribute_count,
            spec.attributes, .domain = node->domain, .attributes_of = node};
    }
    spec.output_count = node->output_count;
    b.source = (struct ir_node *)node;
    b.keep_constant_nodes = true;

    struct ir_value *first = ir_build(&b, &spec);

    for (int i = 0; first != NULL && i < node->output_count; i++) {
        first->producer->extra = node->extra;
        first->producer->outputs[i]->quant = node->outputs[i]->quant;
        if (!node->outputs[i]->is_output)
            ir_value_swap_names(first->producer->outputs[i], node->outputs[i]);
    }
    return first;
}

static struct ir_axis_order order_of_transpose(const struct ir_node *node)
{
    struct ir_axis_order order = {node->inputs[0]->shape.rank};

    ir_perm_of(node, order.axes);
    return order;
}

static bool only_renumbers(const struct ir_node *node)
{
    return (ir_has_trait(node, IR_RESHAPES) || ir_is_among(node, "Identity Transpose"))
        && node->output_count == 1;
}

static bool reads_any(const struct ir_node *node, int index, const struct ir_strides *strides)
{
    (void)node;
    return index == 0 || ir_strides_are_plain(strides);
}

static bool renumber(const struct ir_node *node, int index, int output, struct ir_strides *strides)
{
    if (index != 0 || output != 0 || !ir_is(node, "Transpose"))
        return index == 0;

    struct ir_axis_order order = order_of_transpose(node);

    return ir_strides_transpose(strides, &node->inputs[0]->shape, &order);
}

static void lay_renumbering(struct ir_layout_pass *pass, struct ir_node *node)
{
    struct ir_stored x = ir_stored_of(pass, node->inputs[0]);

    if (ir_is(node, "Transpose")) {
        struct ir_axis_order order = order_of_transpose(node);

        x = ir_stored_transpose(pass, x, &order);
    }
    if (!ir_quant_equal(node->inputs[0]->quant, node->outputs[0]->quant))
        x.value = ir_lay_again(pass, node, (struct ir_node_spec){"Identity", IR_IN(x.value)});
    ir_store_as(pass, node->outputs[0], x.value, x.strides);
}

static const struct ir_layout_rule renumbering = {
    only_renumbers, reads_any, renumber, lay_renumbering};

static bool can_be_laid_out(const struct ir_value *value)
{
    return value != NULL && value->type != IR_SEQUENCE && ir_shape_elements(&value->shape) > 0
        && (value->quant == NULL || value->quant->count == 1 || ir_is_constant(value));
}

/* NULL for a node that wants its operands as the old graph had them. */
static const struct ir_layout_rule *rule_for(const struct ir_node *node)
{
    static const struct ir_layout_rule *const rules[] = {
        &renumbering, &ir_image_layout, &ir_matrix_layout, &ir_axis_layout};

    if (node->op == NULL || !can_be_laid_out(ir_input(node, 0)) || ir_has_trait(node, IR_RANDOM))
        return NULL;
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] != NULL && ir_role_of_input(node, i) != IR_GEOMETRY
            && !can_be_laid_out(node->inputs[i]))
            return NULL;
    for (int i = 0; i < node->output_count; i++)
        if (!can_be_laid_out(node->outputs[i]))
            return NULL;
    for (int i = 0; i < IR_COUNT(rules); i++)
        if (rules[i]->takes(node))
            return rules[i];
    return NULL;
}

static struct ir_axis_order order_of_port(
    const struct ir_layout_pass *pass, const struct ir_value *port)
{
    struct ir_axis_order order = ir_order_as_given(port->shape.rank);

    return pass->is_turned_port[port->id] ? ir_order_with_last(order, 1) : order;
}

/* Readers that want the same order share a Transpose, so only the dearest counts. */
static int64_t cost_ahead(const struct ir_layout_pass *pass, const struct ir_value *old,
    const struct ir_strides *strides, int *readers_left)
{
    struct ir_axis_order order = order_of_port(pass, old);
    int64_t most = old->is_output
        ? ir_settling_cost(pass, (struct ir_stored){NULL, old->shape, *strides}, &order)
        : 0;

    for (const struct ir_use *use = old->uses; use != NULL && --*readers_left >= 0;
         use = use->next) {
        const struct ir_layout_rule *rule = rule_for(use->node);
        int64_t cost = 0;

        if (rule == NULL ? !ir_strides_are_plain(strides)
                         : !rule->reads(use->node, use->index, strides)) {
            most = IR_MAX(most, IR_ELEMENTS_A_NODE + ir_shape_elements(&old->shape));
            continue;
        }
        for (int i = 0; rule != NULL && rule->passes_on != NULL && i < use->node->output_count;
             i++) {
            struct ir_strides next = *strides;

            if (rule->passes_on(use->node, use->index, i, &next))
                cost += cost_ahead(pass, use->node->outputs[i], &next, readers_left);
        }
        most = IR_MAX(most, cost);
    }
    return most;
}

int64_t ir_cost_ahead(
    const struct ir_layout_pass *pass, const struct ir_value *old, const struct ir_strides *strides)
{
    return cost_ahead(pass, old, strides, &(int){MOST_READERS_AHEAD});
}

static void lay_node(struct ir_layout_pass *pass, struct ir_node *node)
{
    const struct ir_layout_rule *rule = rule_for(node);

    pass->b = ir_builder_at(node, "layout", pass->b.error);
    if (rule != NULL && pass->stored[node->outputs[0]->id] == NULL)
        rule->lay(pass, node);
    for (int i = 0; rule == NULL && i < node->input_count; i++) {
        struct ir_value *input = node->inputs[i];

        if (input != NULL && pass->stored[input->id] != NULL)
            ir_node_set_input(node, i, ir_settle(pass, ir_stored_of(pass, input), input->shape));
    }
}

static void take_over_port(struct ir_value **port, struct ir_value *value)
{
    struct ir_value *old = *port;

    ir_value_swap_names(old, value);
    value->integer_port = old->integer_port;
    value->extra = old->extra;
    *port = value;
}

static void turn_input(struct ir_layout_pass *pass, struct ir_value **port)
{
    struct ir_value *old = *port, *turned = ir_value_new(old->graph, NULL);
    struct ir_axis_order order = order_of_port(pass, old);

    turned->tensor = (struct ir_tensor){old->type, ir_shape_in_order(&old->shape, &order)};
    turned->quant = old->quant;
    turned->is_input = true;
    ir_store_as(pass, old, turned, ir_strides_in_order(&old->shape, &order));
    take_over_port(port, turned);
}

static void lay_output(struct ir_layout_pass *pass, struct ir_value **port)
{
    struct ir_value *old = *port, *value = ir_stored_of(pass, old).value;

    if (!old->is_input && (value != old || pass->is_turned_port[old->id])) {
        struct ir_axis_order order = order_of_port(pass, old);

        pass->b =
            (struct ir_builder){old->graph, NULL, old->producer, "layout", pass->b.error, true};
        value = ir_settle_in_order(pass, ir_stored_of(pass, old), &order);
        if (value != NULL && (value->producer == NULL || value->is_output))
            value = IR_OP(&pass->b, "Identity", value);
        if (value == NULL)
            return;
        value->quant = old->quant;
        take_over_port(port, value);
    }
    old->is_output = false;
    value->is_output = true;
    *port = value;
}

bool ir_lay_out_channels_last(
    struct ir_graph *graph, ir_string_list turned_ports, struct ir_error *error)
{
    struct ir_arena arena = {0};
    struct ir_layout_pass pass = {&arena, {graph, .error = error}, graph->value_limit,
        IR_NEW(&arena, struct ir_stored *, graph->value_limit),
        IR_NEW(&arena, bool, graph->value_limit)};

    IR_EACH (name, turned_ports) {
        const struct ir_value *port = ir_value_named(graph, *name);

        if (can_be_laid_out(port) && port->shape.rank == IR_LAYOUT_RANK)
            pass.is_turned_port[port->id] = true;
    }
    IR_EACH (port, graph->inputs)
        if (pass.is_turned_port[(*port)->id])
            turn_input(&pass, port);
    IR_EACH_NODE (node, graph)
        if (error->status == IR_EXIT_OK)
            lay_node(&pass, node);
    IR_EACH (port, graph->outputs)
        if (error->status == IR_EXIT_OK)
            lay_output(&pass, port);
    ir_arena_clear(&arena);
    if (error->status == IR_EXIT_OK) {
        ir_graph_prune(graph);
        ir_fold_shuffles(graph, error);
    }
    return error->status == IR_EXIT_OK;
}
