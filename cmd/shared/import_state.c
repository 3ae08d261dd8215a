#include "cmd/shared/import_state.h"

#include <string.h>

#include "formats/file/text.h"
#include "libcommon/graph/state.h"

enum { MOST_LISTED = 16 };

static const char *fitting_outputs(struct ir_arena *arena, const struct ir_value *input)
{
    const char *names = "";
    int count = 0;

    IR_EACH (output, input->graph->outputs)
        if (ir_can_be_state(input, *output) && count++ < MOST_LISTED)
            names = ir_format(arena, "%s%s\"%s\"", names, *names ? ", " : "", (*output)->name);
    return count > 0 ? ir_format(arena, "name an output of the input's type and shape: %s", names)
                     : "give the input the shape of its next value with --shape";
}

bool cli_declare_state(
    struct cli *cli, struct ir_value *input, const char *output_name, const char *where)
{
    const struct ir_value *output = ir_value_named(input->graph, output_name);

    if (ir_is_state_input(input))
        return ir_reject_at(&cli->error, where, "name each state once",
            "input \"%s\" has a next value already", input->name);
    if (output == NULL || !output->is_output)
        return ir_reject_at(&cli->error, where, fitting_outputs(&cli->arena, input),
            "\"%s\" is no output of the model", output_name);
    if (!ir_can_be_state(input, output))
        return ir_fail_at(&cli->error, where, fitting_outputs(&cli->arena, input),
            "a state keeps its type and size, but input \"%s\" is %s %s and output \"%s\" is %s %s",
            input->name, ir_type_name(input->type), IR_SHAPE_TEXT(&input->shape), output->name,
            ir_type_name(output->type), IR_SHAPE_TEXT(&output->shape));
    ir_state_declare(input, output, NULL);
    return true;
}

/* The longest run of characters that two names share. */
static size_t likeness(const char *a, const char *b)
{
    enum { LONGEST = 64 };
    size_t best = 0;

    for (size_t i = 0; i < LONGEST && a[i] != '\0'; i++)
        for (size_t k = 0; k < LONGEST && b[k] != '\0'; k++) {
            size_t length = 0;

            while (length < LONGEST && a[i + length] != '\0' && a[i + length] == b[k + length])
                length++;
            best = IR_MAX(best, length);
        }
    return best;
}

static bool *reached_from(struct ir_arena *arena, const struct ir_value *input)
{
    bool *reached = IR_NEW(arena, bool, input->graph->value_limit);

    reached[input->id] = true;
    IR_EACH_NODE (node, input->graph) {
        bool reads = false;

        for (int i = 0; i < node->input_count; i++)
            reads |= node->inputs[i] != NULL && reached[node->inputs[i]->id];
        for (int i = 0; reads && i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                reached[node->outputs[i]->id] = true;
    }
    return reached;
}

/* Exporters put a model's own input and result first, so those are never taken for a pair. */
static const struct ir_value *likely_next_value(const struct ir_value *input, const bool *is_taken)
{
    const ir_value_list *outputs = &input->graph->outputs;
    const struct ir_value *best = NULL;
    struct ir_arena scratch = {0};
    const bool *reached = NULL;

    for (int i = 1; i < outputs->count; i++) {
        const struct ir_value *output = outputs->items[i];

        if (is_taken[output->id] || output == input || !ir_can_be_state(input, output))
            continue;
        reached = reached != NULL ? reached : reached_from(&scratch, input);
        if (reached[output->id]
            && (best == NULL
                || likeness(input->name, output->name) > likeness(input->name, best->name)))
            best = output;
    }
    ir_arena_clear(&scratch);
    return best;
}

void cli_note_likely_states(struct cli *cli, const struct ir_graph *graph)
{
    enum { MOST_PORTS = 256 };
    struct ir_arena *arena = &cli->arena;
    bool *is_taken = IR_NEW(arena, bool, graph->value_limit);
    const char *flags = "";

    if (ir_has_states(graph) || graph->inputs.count > MOST_PORTS
        || graph->outputs.count > MOST_PORTS)
        return;
    for (int i = 1; i < graph->inputs.count; i++) {
        const struct ir_value *input = graph->inputs.items[i];
        const struct ir_value *output = likely_next_value(input, is_taken);

        if (output == NULL)
            continue;
        is_taken[output->id] = true;
        flags = ir_format(arena, "%s --state %s", flags,
            ir_text_shell_word(arena, ir_format(arena, "%s=%s", input->name, output->name)));
    }
    if (*flags != '\0')
        ir_note(&cli->error, IR_NOTE,
            "some ports look like state; if the model feeds them back from frame to frame, add%s",
            flags);
}
