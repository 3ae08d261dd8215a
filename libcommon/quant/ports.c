/* Inputs and outputs that cross the model's boundary as codes. */
#include "libcommon/graph/state.h"
#include "libcommon/quant/convert.h"
#include "libcommon/quant/draft.h"
#include "libcommon/quant/roles.h"

struct ir_range ir_grid_range(const struct ir_quant *grid)
{
    const struct ir_type_info *codes = ir_type_info(grid->type);
    struct ir_range range = {0, 0};

    for (int i = 0; i < grid->count; i++)
        range = ir_range_union(range,
            (struct ir_range){grid->scales[i] * (codes->lowest - grid->zero_points[i]),
                grid->scales[i] * (codes->highest - grid->zero_points[i])});
    return range;
}

const struct ir_quant *ir_retyped_grid(
    struct ir_arena *arena, const struct ir_quant *grid, enum ir_type type)
{
    const struct ir_type_info *from = ir_type_info(grid->type), *to = ir_type_info(type);

    if (from->bits != to->bits)
        return ir_scheme_grid(arena, &(struct ir_scheme){0}, type, ir_grid_range(grid));

    struct ir_quant *moved = ir_quant_copy(arena, grid);
    moved->type = type;
    for (int i = 0; i < moved->count; i++)
        moved->zero_points[i] += (int32_t)(to->lowest - from->lowest);
    return moved;
}

static bool keeps_elements(const struct ir_node *node)
{
    return ir_is(node, "Cast") || ir_is(node, "Identity") || ir_is(node, "Reshape")
        || ir_is(node, "Transpose");
}

/* The nearest value with a grid on the same numbers, looking inwards from the port. */
static const struct ir_value *nearest_with_grid(const struct ir_value *port)
{
    const struct ir_value *value = port;

    while (value->quant == NULL) {
        const struct ir_node *next = port->is_input ? ir_sole_reader(value) : value->producer;

        if (!keeps_elements(next))
            return NULL;
        value = port->is_input ? ir_output(next, 0) : ir_input(next, 0);
    }
    return value;
}

static struct ir_node *first_reader(const struct ir_value *value)
{
    IR_EACH_NODE (node, value->graph)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] == value)
                return node;
    return NULL;
}

/* Moves the port's grid to a value of its own inside the graph, with an Identity between them. */
static bool separate_port(struct ir_value *port, struct ir_error *error)
{
    struct ir_node *neighbour = port->is_input ? first_reader(port) : port->producer;
    struct ir_builder b = port->is_input ? ir_builder_at(neighbour, "integer-port", error)
                                         : ir_builder_after(neighbour, "integer-port", error);
    struct ir_value *inner = IR_OP(&b, "Identity", port);

    if (inner == NULL)
        return false;

    struct ir_node *identity = inner->producer;
    inner->quant = port->quant;
    ir_move_uses(port, inner, identity);
    if (!port->is_input) {
        int index = port->output_index;

        ir_node_set_output(identity, 0, NULL);
        ir_node_set_output(neighbour, index, inner);
        ir_node_set_input(identity, 0, inner);
        ir_node_set_output(identity, 0, port);
    }
    return true;
}

static bool carries_reals(const struct ir_value *port)
{
    return ir_type_is_float(port->type) && !ir_is_constant(port)
        && !(port->is_input && port->use_count == 0);
}

static bool narrow_port(const struct ir_outcome *o, struct ir_value *port, struct ir_error *error)
{
    const struct ir_scheme *scheme = o->draft->scheme;
    const struct ir_value *inner = carries_reals(port) ? nearest_with_grid(port) : NULL;

    if (scheme->port_type == IR_UNDEFINED || inner == NULL || ir_is_state_input(port)
        || ir_is_state_output(port) || ir_type_info(inner->quant->type)->bits == 8)
        return true;

    struct ir_range range = ir_range_in_8_bits(o, inner);
    if (port->quant != NULL && !separate_port(port, error))
        return false;
    port->quant = ir_scheme_grid(port->graph->arena, scheme, scheme->port_type, range);
    return true;
}

bool ir_narrow_ports(const struct ir_outcome *o, struct ir_error *error)
{
    IR_EACH (input, o->graph->inputs)
        if (!narrow_port(o, *input, error))
            return false;
    IR_EACH (output, o->graph->outputs)
        if (!narrow_port(o, *output, error))
            return false;
    return true;
}

bool ir_restore_port_grid(
    struct ir_value *port, const struct ir_quant *grid, struct ir_error *error)
{
    if (carries_reals(port) && !ir_quant_equal(port->quant, grid) && !separate_port(port, error))
        return false;
    port->quant = grid;
    return true;
}

static bool make_integer_port(struct ir_value *port, enum ir_type type, struct ir_error *error)
{
    if (!carries_reals(port))
        return true;

    const struct ir_value *inner = nearest_with_grid(port);
    if (inner == NULL)
        return ir_fail_at(error, ir_format(port->graph->arena, "tensor \"%s\"", port->name),
            "leave --io out, or cut the float part off with ircrop --extract --inputs or --outputs",
            "it is not quantized, so it cannot cross the model's boundary as %s",
            ir_type_name(type));

    const struct ir_quant *grid = inner->quant;
    if (port->quant != NULL && grid->type != type && !separate_port(port, error))
        return false;
    port->quant = ir_retyped_grid(port->graph->arena, grid, type);
    port->integer_port = true;
    return true;
}

/* The caller only hands a state back, so it keeps its width, or its floats. */
static bool make_integer_state(
    const struct ir_state *state, enum ir_type type, struct ir_error *error)
{
    struct ir_value *input = state->input, *output = state->output;

    if (!carries_reals(input) || !carries_reals(output) || nearest_with_grid(input) == NULL
        || nearest_with_grid(output) == NULL)
        return true;

    enum ir_type own = nearest_with_grid(input)->quant->type;

    if (!make_integer_port(input, ir_type_info(own)->bits > 8 ? own : type, error))
        return false;
    output->integer_port = true;
    if (output->quant == NULL)
        output->quant = input->quant;
    return ir_restore_port_grid(output, input->quant, error);
}

bool ir_make_integer_ports(struct ir_graph *graph, enum ir_type type, struct ir_error *error)
{
    ir_state_list states = ir_states_of(graph->arena, graph);

    IR_EACH (input, graph->inputs)
        if (!ir_is_state_input(*input) && !make_integer_port(*input, type, error))
            return false;
    IR_EACH (output, graph->outputs)
        if (!ir_is_state_output(*output) && !make_integer_port(*output, type, error))
            return false;
    IR_EACH (state, states)
        if (!make_integer_state(state, type, error))
            return false;
    return true;
}
