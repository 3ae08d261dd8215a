#include "libcommon/partition/extract.h"

#include <string.h>

#include "libcommon/base/shell.h"
#include "libcommon/graph/alias.h"
#include "libcommon/graph/preprocessing.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/partition/cut.h"

static bool is_listed(ir_value_list values, const struct ir_value *value)
{
    IR_EACH (item, values)
        if (*item == value)
            return true;
    return false;
}

/* A port has the name by which the user asked for it. */
static void adopt_aliases(struct ir_graph *graph, ir_string_list names)
{
    IR_EACH (name, names) {
        struct ir_value *value = ir_value_known_as(graph, *name);
        struct ir_value *holder = ir_value_named(graph, *name);

        if (value == NULL || value == holder)
            continue;
        ir_value_add_alias(value, value->name);
        ir_value_swap_names(value, holder != NULL ? holder : ir_value_new(graph, *name));
    }
}

/* Its producer may be needed for another output, so the readers get a value of their own. */
static struct ir_value *detached(struct ir_value *value)
{
    struct ir_value *input = ir_value_new(value->graph, NULL);

    input->tensor = value->tensor;
    input->element_type = value->element_type;
    input->quant = value->quant;
    input->extra = value->extra;
    value->extra = NULL;
    ir_move_uses(value, input, NULL);
    ir_value_swap_names(value, input);
    return input;
}

/* What was said of a dropped input's files does not hold for anything that is left. */
static void forget_dropped_inputs(struct ir_graph *graph)
{
    struct ir_doc *list = ir_doc_get(ir_section(graph, IR_STAGE_SOURCE), IR_PREPROCESSING_KEY);
    int kept = 0;

    if (list == NULL || list->kind != IR_DOC_LIST)
        return;
    for (int i = 0; i < list->count; i++) {
        const struct ir_value *input =
            ir_value_named(graph, ir_doc_string(list->items[i], "input", ""));

        if (input != NULL && input->is_input)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

static bool set_inputs(struct ir_graph *graph, ir_value_list named, struct ir_error *error)
{
    ir_value_list inputs = {0};

    IR_EACH (value, named) {
        if ((*value)->use_count == 0)
            return ir_fail_at(error, "--inputs",
                "leave it out, or give --outputs that come after it",
                "no output is computed from \"%s\"", (*value)->name);
        IR_PUSH(graph->arena, inputs, *value);
    }
    IR_EACH (input, graph->inputs) {
        if (!ir_is_needed(*input) || is_listed(named, *input))
            continue;
        IR_PUSH(graph->arena, inputs, *input);
        if (named.count > 0)
            ir_note(error, IR_NOTE, "\"%s\" stays an input, since the outputs still need it",
                (*input)->name);
    }
    IR_EACH (input, graph->inputs)
        (*input)->is_input = false;
    graph->inputs.count = 0;
    IR_EACH (input, inputs)
        ir_graph_add_input(graph, *input);
    forget_dropped_inputs(graph);
    return true;
}

bool ir_extract(
    struct ir_graph *graph, ir_string_list inputs, ir_string_list outputs, struct ir_error *error)
{
    ir_value_list starts = {0}, ends = {0};

    if (!ir_find_cut_points(graph, inputs, false, &starts, error)
        || !ir_find_cut_points(graph, outputs, true, &ends, error))
        return false;
    adopt_aliases(graph, inputs);
    adopt_aliases(graph, outputs);
    IR_EACH (output, graph->outputs)
        if (outputs.count == 0 && !is_listed(starts, *output))
            IR_PUSH(graph->arena, ends, *output);
    IR_EACH (start, starts) {
        if (is_listed(ends, *start))
            return ir_fail_at(error, "--inputs", "give --inputs that come before --outputs",
                "no node lies between the cut points at \"%s\"", (*start)->name);
        *start = (*start)->is_input ? *start : detached(*start);
    }
    IR_EACH (output, graph->outputs)
        (*output)->integer_port &= is_listed(ends, *output) || (*output)->is_input;
    ir_graph_clear_outputs(graph);
    IR_EACH (end, ends)
        ir_graph_add_output(graph, *end);
    ir_graph_prune(graph);
    return set_inputs(graph, starts, error);
}

/* Marks the node with all that it comes from, or all that comes from it, and gives their weight. */
static double spread(
    const struct ir_graph *graph, const struct ir_node *from, bool forwards, bool *marks)
{
    double weight = 0;

    marks[from->id] = true;
    for (const struct ir_node *node = from; node != NULL;
         node = forwards ? node->next : node->previous) {
        for (int i = 0; i < node->input_count; i++) {
            const struct ir_node *feeder = ir_input_producer(node, i);

            if (feeder != NULL && marks[forwards ? feeder->id : node->id])
                marks[forwards ? node->id : feeder->id] = true;
        }
        weight += marks[node->id] ? (double)ir_node_macs(node) + 1.0 / graph->node_count : 0;
    }
    return weight;
}

static const char *flag_for(struct ir_arena *arena, const char *flag, ir_value_list values)
{
    const char *names = NULL;

    IR_EACH (value, values)
        names = names == NULL ? (*value)->name : ir_format(arena, "%s,%s", names, (*value)->name);
    return names != NULL ? ir_format(arena, " %s %s", flag, ir_text_shell_word(arena, names)) : "";
}

static bool is_wanted_outside(const struct ir_value *value, const bool *dropped)
{
    for (const struct ir_use *use = value->uses; use != NULL; use = use->next)
        if (dropped[use->node->id])
            return true;
    return value->is_output;
}

const char *ir_extraction_advice(
    struct ir_arena *arena, const struct ir_graph *graph, ir_node_list unwanted)
{
    size_t size = (size_t)graph->node_limit;
    bool *dropped = IR_NEW(arena, bool, size),
         *sides[] = {IR_NEW(arena, bool, size), IR_NEW(arena, bool, size)};
    ir_value_list inputs = {0}, outputs = {0};
    bool same_outputs = true;

    IR_EACH (node, unwanted) {
        if (dropped[(*node)->id])
            continue;
        memset(sides[0], 0, size);
        memset(sides[1], 0, size);

        bool is_tail =
            spread(graph, *node, true, sides[1]) <= spread(graph, *node, false, sides[0]);

        for (size_t id = 0; id < size; id++)
            dropped[id] |= sides[is_tail][id];
    }
    IR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count && !dropped[node->id]; i++) {
            const struct ir_node *feeder = ir_input_producer(node, i);

            if (feeder != NULL && dropped[feeder->id] && !is_listed(inputs, node->inputs[i]))
                IR_PUSH(arena, inputs, node->inputs[i]);
        }
        for (int i = 0; i < node->output_count; i++) {
            struct ir_value *output = node->outputs[i];
            bool stays = output != NULL && !dropped[node->id] && is_wanted_outside(output, dropped);

            if (stays)
                IR_PUSH(arena, outputs, output);
            same_outputs &= output == NULL || stays == output->is_output;
        }
    }
    if (outputs.count == 0)
        return NULL;
    return ir_format(arena, "drop that part with ircrop --extract%s%s, and do it in your own code",
        flag_for(arena, "--inputs", inputs),
        same_outputs ? "" : flag_for(arena, "--outputs", outputs));
}
