/*
 * Floors, casts, comparisons and indices turn a small rounding into a different answer. So all that
 * leads to one stays in float, back to the inputs or to a product, whose own rounding is a given.
 */
#include "libcommon/partition/tail_steps.h"

static bool any_of(struct ir_value *const *values, int count, const bool *marks)
{
    for (int i = 0; i < count; i++)
        if (values[i] != NULL && marks[values[i]->id])
            return true;
    return false;
}

static bool any_real(struct ir_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (ir_is_real_activation(values[i]))
            return true;
    return false;
}

static bool gives_whole_reals(const struct ir_node *node)
{
    return !ir_has_trait(node, IR_RANKS) && any_real(node->outputs, node->output_count);
}

/* A comparison between two products is a part of an activation, and a flip there costs little. */
static bool decides(const struct ir_node *node, const struct ir_reach *reach)
{
    return ir_is_discrete(node) && any_real(node->inputs, node->input_count)
        && !(ir_has_trait(node, IR_COMPARES) && reach->after_product[node->id]
            && reach->before_product[node->id]);
}

/* By node id: the discrete node that it is, or that it leads to with no product between. */
static const struct ir_node **find_deciders(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_reach *reach, bool *is_exact)
{
    const struct ir_node **deciders = IR_NEW(arena, const struct ir_node *, graph->node_limit);

    IR_EACH_NODE_BACKWARDS (node, graph) {
        if (decides(node, reach))
            deciders[node->id] = node;
        if (ir_is_main_product(node) || ir_has_trait(node, IR_READS_ONLY_SHAPE))
            deciders[node->id] = NULL;
        for (int i = 0; deciders[node->id] != NULL && i < node->input_count; i++) {
            if (!ir_is_real_activation(node->inputs[i]))
                continue;
            is_exact[node->inputs[i]->id] = true;
            if (node->inputs[i]->producer != NULL)
                deciders[node->inputs[i]->producer->id] = deciders[node->id];
        }
    }
    return deciders;
}

static bool looks_for_gaps(const struct ir_node *node)
{
    return ir_is(node, "IsNaN")
        || (ir_has_trait(node, IR_COMPARES) && node->inputs[0] == node->inputs[1]);
}

/* A grid has no code for NaN, which goes from such an input as far as the node that fills it in. */
static void follow_gaps(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_reach *reach, const struct ir_node *const *deciders, struct ir_tail *tail)
{
    bool *has_gaps = IR_NEW(arena, bool, graph->value_limit);

    IR_EACH (input, graph->inputs)
        IR_EACH_USE (use, *input)
            has_gaps[(*input)->id] |=
                ir_is_real_activation(*input) && looks_for_gaps(deciders[use->node->id]);
    IR_EACH_NODE (node, graph) {
        if (!any_of(node->inputs, node->input_count, has_gaps) || reach->after_product[node->id]
            || !ir_has_trait(node, IR_ELEMENTWISE | IR_MOVES | IR_RESHAPES))
            continue;
        tail->reasons[node->id] = "it may read the NaN of a missing value";
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != NULL && has_gaps[node->inputs[i]->id])
                tail->is_exact[node->inputs[i]->id] = true;
        for (int i = 0; i < node->output_count; i++)
            if (ir_is_real_activation(node->outputs[i]) && ir_role_of_input(node, 0) != IR_INDICES)
                has_gaps[node->outputs[i]->id] = true;
    }
}

void ir_find_discrete(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_reach *reach, struct ir_tail *tail)
{
    const struct ir_node **deciders = find_deciders(arena, graph, reach, tail->is_exact);
    /* By value id: it holds integers that a discrete node chose. */
    bool *is_decided = IR_NEW(arena, bool, graph->value_limit);

    IR_EACH_NODE (node, graph) {
        const struct ir_node *decider = deciders[node->id];
        bool reads_decision = any_of(node->inputs, node->input_count, is_decided);
        bool only_picks = decider == node ? !gives_whole_reals(node) : ir_keeps_range(node);
        bool is_harmless = only_picks && !any_of(node->inputs, node->input_count, tail->is_exact);

        if (decider != NULL && !is_harmless)
            tail->reasons[node->id] =
                ir_format(arena, "%s \"%s\" would turn a rounding into a jump", decider->op_type,
                    ir_user_name(decider));
        else if (reads_decision && !reach->before_product[node->id]
            && !any_real(node->inputs, node->input_count)
            && any_real(node->outputs, node->output_count))
            tail->reasons[node->id] = "it gives whole numbers, which a grid would not keep";
        for (int i = 0; i < node->output_count; i++) {
            const struct ir_value *output = node->outputs[i];

            if (output == NULL)
                continue;
            tail->is_exact[output->id] &= tail->reasons[node->id] != NULL;
            is_decided[output->id] =
                !ir_type_is_float(output->type) && (decider == node || reads_decision);
        }
    }
    follow_gaps(arena, graph, reach, deciders, tail);
}
