/* Choosing places: verdicts first, then rounds that only ever move nodes to the host. */
#include "libcommon/partition/cut.h"

#include "libcommon/program/program.h"

/* Rounds for choices of cost, for moving single nodes, and for moving whole segments. */
enum { TRIMMING_ROUNDS = 2, COST_ROUNDS = 6, NODE_ROUNDS = 16, SEGMENT_ROUNDS = 32 };

struct ir_cut ir_cut_new(struct ir_arena *arena, struct ir_graph *graph,
    const struct ir_crop_options *options, struct ir_error *error)
{
    const struct ir_target *target = ir_target_of(graph);
    struct ir_cut cut = {graph, options, arena, error, ir_judge_for(arena, graph), target,
        .by_hand = options->inputs.count + options->outputs.count > 0};

    cut.judge.denied_ops = options->denied_ops;
    cut.judge.denied_nodes = options->denied_nodes;
    cut.max_inputs = target->rules.inputs.most;
    cut.max_outputs = target->rules.outputs.most;
    cut.max_segments = target->rules.segments.most;
    if (options->max_segments > 0)
        cut.max_segments = IR_MIN(cut.max_segments, options->max_segments);
    return cut;
}

static bool is_quantized(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph)
        if (ir_output(node, 0) != NULL && node->outputs[0]->quant != NULL)
            return true;
    return false;
}

/* Parting an integer layer would round its result another way. */
static void keep_layer_whole(struct ir_cut *cut, const struct ir_layer *layer)
{
    static const struct ir_violation why = {"one integer layer",
        "it forms one integer layer with a node that is on the host",
        "remove the obstacle at that node"};
    bool on_host = false;

    if (!layer->integer || layer->outputs.count != 1 || layer->outputs.items[0]->quant == NULL)
        return;
    IR_EACH (node, layer->nodes) {
        const struct ir_value *output = ir_output(*node, 0);
        on_host |= (*node)->place == IR_HOST;
        if (output != NULL && output != layer->outputs.items[0])
            cut->tied[output->id] = true;
    }
    /* A vendor that takes float parts forms layers of its own. */
    IR_EACH (node, layer->nodes)
        if (on_host && cut->target->handover != IR_PARTS_FLOAT && (*node)->place != IR_HOST)
            ir_cut_demote(cut, *node, &why);
}

static void place_by_verdicts(struct ir_cut *cut)
{
    IR_EACH_NODE (node, cut->graph) {
        node->segment = IR_UNKNOWN;
        if (node->place != IR_HOST) {
            node->place = IR_ACCELERATOR;
            node->reason = NULL;
        }
    }
    cut->refused = IR_NEW(cut->arena, bool, cut->graph->node_limit);
    IR_EACH_NODE (node, cut->graph)
        if (node->place != IR_HOST)
            cut->refused[node->id] = ir_cut_demote_if_illegal(cut, node);
    cut->tied = IR_NEW(cut->arena, bool, cut->graph->value_limit);
    if (!is_quantized(cut->graph))
        return;
    ir_layer_list layers = ir_graph_layers(cut->arena, cut->graph);
    IR_EACH (layer, layers)
        keep_layer_whole(cut, layer);
}

/* Each part must be legal as a model of its own, and some rules ask what is around a node. */
static bool review_in_context(struct ir_cut *cut, int round)
{
    static const struct ir_violation why = {"legal as it stands",
        "no legal cut was found for its segment within the bounds of the search",
        "choose the cut with --inputs and --outputs"};
    bool *spoilt = IR_NEW(cut->arena, bool, cut->graph->node_count), changed = false;

    IR_EACH_NODE (node, cut->graph)
        if (node->place == IR_ACCELERATOR && ir_judge_looks_around(&cut->judge, node)
            && ir_cut_demote_if_illegal(cut, node))
            changed = spoilt[node->segment] = cut->refused[node->id] = true;
    if (!changed || round < NODE_ROUNDS)
        return changed;
    IR_EACH_NODE (node, cut->graph)
        if (node->place == IR_ACCELERATOR && (spoilt[node->segment] || round >= SEGMENT_ROUNDS))
            ir_cut_demote(cut, node, &why);
    return true;
}

static bool improve(struct ir_cut *cut, int round)
{
    bool weighs = !cut->judge.is_cpu && !cut->options->no_split && round < COST_ROUNDS;

    return (weighs && ir_cut_drop_unprofitable(cut, round < TRIMMING_ROUNDS && !cut->by_hand))
        || review_in_context(cut, round) || ir_cut_drop_surplus(cut);
}

void ir_cut_graph(struct ir_cut *cut)
{
    int round = 0;

    place_by_verdicts(cut);
    do
        ir_cut_number_segments(cut);
    while (improve(cut, round++));

    ir_part_list parts = ir_graph_segments(cut->arena, cut->graph);
    IR_EACH (part, parts)
        IR_EACH (node, part->nodes)
            ir_node_move(*node, NULL);
}
