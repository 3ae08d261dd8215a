/* What crosses the edge of a set of nodes, kept up to date as nodes join and leave. */
#include "libcommon/cost/cost.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/partition/cut.h"

struct ir_boundary ir_boundary_new(
    struct ir_arena *arena, const struct ir_cut *cut, const struct ir_machine *machine)
{
    return (struct ir_boundary){
        .machine = machine,
        .inside = IR_NEW(arena, bool, cut->graph->node_limit),
        .inside_uses = IR_NEW(arena, int, cut->graph->value_limit),
        .tied = cut->tied,
    };
}

/* Adds the value to the totals if it crosses, or with -1 takes it off. */
static void tally(struct ir_boundary *boundary, const struct ir_value *value, int sign)
{
    bool made_inside = value->producer != NULL && boundary->inside[value->producer->id];
    int uses = boundary->inside_uses[value->id];

    if (made_inside ? uses == value->use_count && !value->is_output : uses == 0)
        return;
    *(made_inside ? &boundary->outputs : &boundary->inputs) += sign;
    boundary->tied_crossings += sign * boundary->tied[value->id];
    if (boundary->machine != NULL)
        boundary->seconds += sign * ir_cost_of_transfer(boundary->machine, value);
}

static void tally_outputs(struct ir_boundary *boundary, const struct ir_node *node, int sign)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            tally(boundary, node->outputs[i], sign);
}

void ir_boundary_set(struct ir_boundary *boundary, const struct ir_node *node, bool inside)
{
    if (boundary->inside[node->id] == inside)
        return;
    tally_outputs(boundary, node, -1);
    boundary->inside[node->id] = inside;
    tally_outputs(boundary, node, 1);
    for (int i = 0; i < node->input_count; i++) {
        if (!ir_is_variable(node->inputs[i]))
            continue;
        tally(boundary, node->inputs[i], -1);
        boundary->inside_uses[node->inputs[i]->id] += inside ? 1 : -1;
        tally(boundary, node->inputs[i], 1);
    }
    if (boundary->inputs == 0 && boundary->outputs == 0)
        boundary->seconds = 0; /* so that rounding never carries over to the next set */
}

void ir_boundary_set_all(struct ir_boundary *boundary, ir_node_list nodes, bool inside)
{
    IR_EACH (node, nodes)
        ir_boundary_set(boundary, *node, inside);
}
