/* Keeping a vendor's compiler from making a cut of its own where a segment's input forks. */
#include <string.h>

#include "libcommon/partition/cut.h"
#include "libcommon/rewrite/rewrite.h"

static const struct ir_rule identity_conv = {
    "guard-input-fork",
    "an input that forks before its first convolution gets an identity one as its only reader",
};

bool ir_is_fork_guard(const struct ir_node *node)
{
    return node->made_by != NULL && strcmp(node->made_by, identity_conv.name) == 0;
}

/* The segment's one reader of the value; NULL when it has none, or with `forks` several. */
static struct ir_node *only_reader(const struct ir_value *value, int segment, bool *forks)
{
    struct ir_node *reader = NULL;

    for (const struct ir_use *use = value->uses; use != NULL && !*forks; use = use->next) {
        if (use->node->segment != segment)
            continue;
        *forks = reader != NULL && reader != use->node;
        reader = use->node;
    }
    return *forks ? NULL : reader;
}

static bool forks_before_convolution(const struct ir_value *input, int segment)
{
    bool forks = false;

    for (const struct ir_node *node = only_reader(input, segment, &forks);
         node != NULL && !ir_is_convolution(node) && ir_output(node, 0) != NULL;)
        node = (forks = node->output_count > 1) ? NULL
                                                : only_reader(node->outputs[0], segment, &forks);
    return forks;
}

static bool guard(struct ir_cut *cut, const struct ir_part *part, struct ir_value *input)
{
    int segment = part->nodes.items[0]->segment;
    struct ir_node *first = NULL;
    bool on_codes = false, has_convolution = false, forks = false;

    /* A leading conversion to codes stays ahead, so that the convolution is on codes too. */
    struct ir_node *converter = only_reader(input, segment, &forks);
    if (ir_is(converter, "Identity"))
        input = converter->outputs[0];
    IR_EACH (node, part->nodes) {
        for (int i = 0; first == NULL && i < (*node)->input_count; i++)
            first = (*node)->inputs[i] == input ? *node : NULL;
        has_convolution |= ir_is_convolution(*node);
        on_codes |= ir_is_convolution(*node) && (*node)->inputs[0]->quant != NULL;
    }
    if (!has_convolution)
        return true;

    struct ir_builder b = ir_builder_at(first, identity_conv.name, cut->error);
    struct ir_value *copy = cut->options->no_rewrite || on_codes != (input->quant != NULL)
        ? NULL
        : ir_build_identity_conv(&b, input);
    if (copy == NULL || !ir_judge_allows(&cut->judge, copy->producer)) {
        ir_build_discard(&b);
        ir_cut_note(cut,
            "\"%s\" forks before its first convolution, so %s's compiler may cut there%s",
            input->name, cut->judge.name,
            cut->target->rules.input_fork.assumed ? " (assumed)" : "");
        return cut->error->status == IR_EXIT_OK;
    }
    IR_EACH_USE (use, input)
        if (use->node->segment == segment && use->node != copy->producer)
            ir_node_set_input(use->node, use->index, copy);
    ir_mark_stand_in(copy->producer, 0);

    struct ir_doc *entry = ir_rewrite_record(cut->graph, &identity_conv, input->name);
    ir_doc_put_bool(entry, "assumed", cut->target->rules.input_fork.assumed);
    return true;
}

bool ir_cut_guard_forks(struct ir_cut *cut)
{
    if (!cut->target->rules.cuts_at_input_fork)
        return true;

    ir_part_list parts = ir_graph_segments(cut->arena, cut->graph);
    IR_EACH (part, parts)
        IR_EACH (input, part->inputs)
            if (part->place == IR_ACCELERATOR
                && forks_before_convolution(*input, part->nodes.items[0]->segment)
                && !guard(cut, part, *input))
                return false;
    return true;
}
