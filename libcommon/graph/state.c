#include "libcommon/graph/state.h"

#include <string.h>

#include "libcommon/graph/stage.h"

static struct ir_doc *entries_of(const struct ir_graph *graph)
{
    return ir_doc_get(ir_section(graph, IR_STAGE_SOURCE), IR_STATES_KEY);
}

static int place_among(const ir_value_list *ports, const char *name)
{
    for (int i = 0; i < ports->count; i++)
        if (strcmp(ports->items[i]->name, name) == 0)
            return i;
    return IR_UNKNOWN;
}

bool ir_can_be_state(const struct ir_value *input, const struct ir_value *output)
{
    return input->type == output->type && input->type != IR_STRING && input->type != IR_SEQUENCE
        && input->type != IR_UNDEFINED && ir_shape_is_static(&input->shape)
        && ir_shape_equal(&input->shape, &output->shape);
}

static bool read_entry(const struct ir_graph *graph, int index, struct ir_state *state)
{
    const struct ir_doc *entry = ir_doc_at(entries_of(graph), index);
    const struct ir_doc *first = ir_doc_get(entry, "first");

    state->input_index = place_among(&graph->inputs, ir_doc_string(entry, "input", ""));
    state->output_index = place_among(&graph->outputs, ir_doc_string(entry, "output", ""));
    if (state->input_index == IR_UNKNOWN || state->output_index == IR_UNKNOWN)
        return false;
    state->input = graph->inputs.items[state->input_index];
    state->output = graph->outputs.items[state->output_index];
    state->first = (struct ir_tensor){state->input->type, state->input->shape};
    if (!ir_can_be_state(state->input, state->output))
        return false;
    if (first == NULL)
        return true;
    if (first->kind != IR_DOC_BYTES || first->length != ir_tensor_bytes(&state->first))
        return false;
    state->first.data = (void *)first->text;
    return true;
}

ir_state_list ir_states_of(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_state_list states = {0};
    struct ir_state state;

    for (int i = 0; i < ir_doc_count(entries_of(graph)); i++) {
        if (!read_entry(graph, i, &state))
            continue;
        /* Bytes in a file lie at any address. */
        if (state.first.data != NULL)
            state.first.data =
                ir_arena_copy(arena, state.first.data, ir_tensor_bytes(&state.first));
        IR_PUSH(arena, states, state);
    }
    return states;
}

/* With a NULL value, whether there is any state. */
static bool is_side(const struct ir_graph *graph, const struct ir_value *value, bool as_input)
{
    struct ir_state state;

    for (int i = 0; i < ir_doc_count(entries_of(graph)); i++)
        if (read_entry(graph, i, &state)
            && (value == NULL || value == (as_input ? state.input : state.output)))
            return true;
    return false;
}

bool ir_has_states(const struct ir_graph *graph)
{
    return is_side(graph, NULL, true);
}

bool ir_is_state_input(const struct ir_value *value)
{
    return value->is_input && is_side(value->graph, value, true);
}

bool ir_is_state_output(const struct ir_value *value)
{
    return value->is_output && is_side(value->graph, value, false);
}

bool ir_is_only_state(const struct ir_value *output)
{
    if (!ir_is_state_output(output))
        return false;
    IR_EACH (other, output->graph->outputs)
        if (!ir_is_state_output(*other))
            return true;
    return false;
}

void ir_state_declare(
    struct ir_value *input, const struct ir_value *output, const struct ir_tensor *first)
{
    struct ir_doc *list = entries_of(input->graph);

    if (list == NULL)
        list = ir_doc_put_list(ir_section_edit(input->graph, IR_STAGE_SOURCE), IR_STATES_KEY);

    struct ir_doc *entry = ir_doc_put_map(list, NULL);

    ir_doc_put_string(entry, "input", input->name);
    ir_doc_put_string(entry, "output", output->name);
    if (first != NULL)
        ir_doc_put(
            entry, "first", ir_doc_new_bytes(entry->arena, first->data, ir_tensor_bytes(first)));
}

void ir_states_forget(struct ir_graph *graph)
{
    if (entries_of(graph) != NULL)
        ir_doc_remove(ir_section(graph, IR_STAGE_SOURCE), IR_STATES_KEY);
}

static const struct ir_quant *port_grid(const struct ir_value *port)
{
    return port->integer_port ? port->quant : NULL;
}

void ir_state_write_first(const struct ir_state *state, void *elements)
{
    struct ir_arena scratch = {0};
    struct ir_tensor first = state->first;

    if (first.data == NULL)
        first.data = IR_NEW(&scratch, char, ir_tensor_bytes(&first) + 1);
    if (port_grid(state->input) != NULL)
        ir_quantize(state->input->quant, &first, elements);
    else
        memcpy(elements, first.data, ir_tensor_bytes(&first));
    ir_arena_clear(&scratch);
}

bool ir_states_check(const ir_state_list *states, struct ir_error *error)
{
    IR_EACH (state, *states)
        if (!ir_quant_equal(port_grid(state->input), port_grid(state->output)))
            return ir_fail_at(error, state->input->name, "start again from the float model",
                "this state and its next value \"%s\" are codes on different grids",
                state->output->name);
    return true;
}
