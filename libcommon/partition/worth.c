/* Whether work is worth sending to the accelerator, by estimated time. */
#include <stdlib.h>

#include "libcommon/cost/cost.h"
#include "libcommon/decompose/layout.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/partition/cut.h"
#include "libcommon/rewrite/rewrite.h"

/* An end, or a piece with MACs, leaves only to save this share of the time: estimates are rough. */
#define LEAST_SAVING 0.05

/* No host's speed is calibrated, so a whole model leaves the accelerator only for a clear gain. */
#define CLEAR_GAIN 3.0

/* Nodes of one segment that hang together. */
struct piece {
    ir_node_list nodes;
    double on_host, on_accelerator, transfers;
    int products; /* nodes with MACs of their own */
};

typedef IR_LIST(struct piece) piece_list;

struct survey {
    struct ir_cut *cut;
    struct ir_arena arena;
    struct ir_boundary boundary;
    int *leader, *piece_number; /* by node id */
    const struct ir_node **last_reader; /* by value id */
    int products; /* in the whole graph */
};

/* A convolution that only stands in for a Slice, say, saves what the Slice cost and no more. */
static double host_seconds(const struct ir_cut *cut, const struct ir_node *node)
{
    double microseconds = ir_stand_in_microseconds(node);

    return microseconds >= 0 ? microseconds * 1e-6 : ir_cost_on_host(&cut->target->machine, node);
}

static bool has_macs(const struct ir_node *node)
{
    return ir_node_macs(node) > 0 && ir_stand_in_microseconds(node) < 0;
}

static struct survey survey_of(struct ir_cut *cut)
{
    struct survey s = {cut};

    s.boundary = ir_boundary_new(&s.arena, cut, &cut->target->machine);
    s.leader = IR_NEW(&s.arena, int, cut->graph->node_limit);
    s.piece_number = IR_NEW(&s.arena, int, cut->graph->node_limit);
    s.last_reader = IR_NEW(&s.arena, const struct ir_node *, cut->graph->value_limit);
    IR_EACH_NODE (node, cut->graph)
        s.products += has_macs(node);
    return s;
}

static int leader_of(int *leader, int id)
{
    while (leader[id] != id)
        id = leader[id] = leader[leader[id]];
    return id;
}

static void join(struct survey *s, const struct ir_node *node, const struct ir_node *other)
{
    if (other != NULL && other->segment == node->segment)
        s->leader[leader_of(s->leader, node->id)] = leader_of(s->leader, other->id);
}

static piece_list pieces_of(struct survey *s, ir_node_list nodes)
{
    piece_list pieces = {0};

    IR_EACH (node, nodes) {
        s->leader[(*node)->id] = (*node)->id;
        for (int i = 0; i < (*node)->input_count; i++) {
            const struct ir_value *input = (*node)->inputs[i];
            if (!ir_is_variable(input))
                continue;
            join(s, *node, input->producer);
            join(s, *node, s->last_reader[input->id]);
            s->last_reader[input->id] = *node;
        }
    }
    IR_EACH (node, nodes) {
        int *number = &s->piece_number[leader_of(s->leader, (*node)->id)];
        if (*number == 0) {
            IR_PUSH(&s->arena, pieces, (struct piece){0});
            *number = pieces.count;
        }
        IR_PUSH(&s->arena, pieces.items[*number - 1].nodes, *node);
    }
    return pieces;
}

/* Of the nodes that are inside the boundary. */
static void weigh(const struct survey *s, struct piece *piece)
{
    *piece = (struct piece){piece->nodes, .transfers = s->boundary.seconds};
    IR_EACH (node, piece->nodes) {
        if (!s->boundary.inside[(*node)->id])
            continue;
        piece->on_host += host_seconds(s->cut, *node);
        piece->on_accelerator += ir_cost_on_accelerator(&s->cut->target->machine, *node);
        piece->products += has_macs(*node);
    }
}

static double gain_of(const struct piece *piece)
{
    return piece->on_host - piece->on_accelerator - piece->transfers;
}

static bool is_at_end(const struct ir_boundary *boundary, const struct ir_node *node, bool tail)
{
    for (int i = 0; tail && i < node->output_count; i++)
        if (node->outputs[i] != NULL && boundary->inside_uses[node->outputs[i]->id] > 0)
            return false;
    for (int i = 0; !tail && i < node->input_count; i++) {
        const struct ir_node *producer = ir_input_producer(node, i);
        if (producer != NULL && boundary->inside[producer->id])
            return false;
    }
    return true;
}

/* A rewrite's own Reshape, which stays outside so that the port has rank 4. */
static bool adapts_port(const struct ir_node *node, bool tail)
{
    if (!ir_has_trait(node, IR_RESHAPES) || !ir_was_rewritten(node))
        return false;
    int from = node->inputs[0]->shape.rank, to = node->outputs[0]->shape.rank;
    return (tail ? from : to) == IR_IMAGE_RANK && (tail ? to : from) != IR_IMAGE_RANK;
}

/* Peels light nodes off one end, and lets go of as many as saves the most. */
static bool trim(struct survey *s, const struct piece *piece, bool tail)
{
    static const struct ir_violation cheaper = {"cheaper on the host",
        "it is cheaper on the host, counting transfers", "--no-split keeps it on the accelerator"};
    static const struct ir_violation port = {"port of rank 4",
        "it reshapes at the segment's edge, so that the port has rank 4", "none is needed"};
    struct ir_boundary *boundary = &s->boundary;
    ir_node_list peeled = {0};
    double change = -boundary->seconds;
    double best = -LEAST_SAVING * (piece->on_accelerator + piece->transfers);
    int chosen = 0, tied = boundary->tied_crossings;

    for (int i = 0; i < piece->nodes.count; i++) {
        struct ir_node *node = piece->nodes.items[tail ? piece->nodes.count - 1 - i : i];
        if (!boundary->inside[node->id] || has_macs(node) || ir_is_fork_guard(node)
            || !is_at_end(boundary, node, tail))
            continue;
        ir_boundary_set(boundary, node, false);
        IR_PUSH(&s->arena, peeled, node);
        change +=
            host_seconds(s->cut, node) - ir_cost_on_accelerator(&s->cut->target->machine, node);
        if (change + boundary->seconds < best && boundary->tied_crossings <= tied
            && boundary->inputs <= s->cut->max_inputs && boundary->outputs <= s->cut->max_outputs) {
            best = change + boundary->seconds;
            chosen = peeled.count;
        }
    }
    for (int i = chosen; i < peeled.count; i++)
        ir_boundary_set(boundary, peeled.items[i], true);

    bool changed = false;
    for (int i = 0; i < peeled.count; i++) {
        struct ir_node *node = peeled.items[i];
        if (i >= chosen && !(adapts_port(node, tail) && is_at_end(boundary, node, tail)))
            continue;
        ir_boundary_set(boundary, node, false);
        ir_cut_demote(s->cut, node, i < chosen ? &cheaper : &port);
        changed = true;
    }
    return changed;
}

static void demote_all(struct ir_cut *cut, ir_node_list nodes, const struct ir_violation *why)
{
    IR_EACH (node, nodes)
        if ((*node)->place == IR_ACCELERATOR)
            ir_cut_demote(cut, *node, why);
}

static void demote_as_small(struct survey *s, const struct piece *piece)
{
    struct ir_violation why = {"worth its transfers",
        s->cut->target->machine.kind == IR_MACHINE_NONE
            ? "its segment has no MACs"
            : ir_format(&s->arena,
                "its segment is too small: an estimated %.3g us on the host, against %.3g us on "
                "the accelerator and %.3g us for transfers",
                piece->on_host * 1e6, piece->on_accelerator * 1e6, piece->transfers * 1e6),
        piece->products > 0 ? "--keep-small keeps it on the accelerator"
                            : "remove the obstacles around it, so that it joins a larger segment"};

    demote_all(s->cut, piece->nodes, &why);
}

static bool stays(const struct survey *s, const struct piece *piece)
{
    const struct ir_cut *cut = s->cut;
    double allowance = piece->products == 0 ? 1
        : piece->products == s->products    ? CLEAR_GAIN
                                            : 1 / (1 - LEAST_SAVING);

    if (cut->target->machine.kind == IR_MACHINE_NONE)
        return piece->products > 0 || piece->nodes.count == cut->graph->node_count;
    return piece->on_accelerator + piece->transfers <= allowance * piece->on_host
        || (piece->products > 0 && (cut->options->keep_small || cut->by_hand));
}

static bool review_segment(struct survey *s, ir_node_list nodes, bool trim_ends)
{
    struct piece whole = {nodes, .transfers = ir_cost_of_call(&s->cut->target->machine)};
    piece_list pieces = pieces_of(s, nodes);
    bool changed = false;

    IR_EACH (piece, pieces) {
        ir_boundary_set_all(&s->boundary, piece->nodes, true);
        weigh(s, piece);
        if (trim_ends && piece->products > 0) {
            changed |= trim(s, piece, true);
            changed |= trim(s, piece, false);
            weigh(s, piece);
        }
        ir_boundary_set_all(&s->boundary, piece->nodes, false);
        if (!stays(s, piece)) {
            demote_as_small(s, piece);
            changed = true;
            continue;
        }
        whole.on_host += piece->on_host;
        whole.on_accelerator += piece->on_accelerator;
        whole.transfers += piece->transfers;
        whole.products += piece->products;
    }
    if (stays(s, &whole))
        return changed;
    demote_as_small(s, &whole);
    return true;
}

bool ir_cut_drop_unprofitable(struct ir_cut *cut, bool trim_ends)
{
    struct survey s = survey_of(cut);
    ir_part_list parts = ir_graph_segments(&s.arena, cut->graph);
    bool changed = false;

    IR_EACH (part, parts)
        if (part->place == IR_ACCELERATOR)
            changed |= review_segment(&s, part->nodes, trim_ends);
    ir_arena_clear(&s.arena);
    return changed;
}

struct standing {
    const struct ir_part *part;
    double merit;
};

static int by_falling_merit(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;

    if (a->merit != b->merit)
        return a->merit < b->merit ? 1 : -1;
    return a->part < b->part ? -1 : 1;
}

bool ir_cut_drop_surplus(struct ir_cut *cut)
{
    struct survey s = survey_of(cut);
    ir_part_list parts = ir_graph_segments(&s.arena, cut->graph);
    struct standing *standings = IR_NEW(&s.arena, struct standing, parts.count);
    bool by_macs = cut->target->machine.kind == IR_MACHINE_NONE || cut->options->keep_small;
    int count = 0;

    IR_EACH (part, parts) {
        struct piece piece = {part->nodes};
        if (part->place != IR_ACCELERATOR)
            continue;
        ir_boundary_set_all(&s.boundary, part->nodes, true);
        weigh(&s, &piece);
        ir_boundary_set_all(&s.boundary, part->nodes, false);
        standings[count++] = (struct standing){
            part, by_macs ? (double)ir_macs_of_nodes(part->nodes) : gain_of(&piece)};
    }
    qsort(standings, (size_t)count, sizeof *standings, by_falling_merit);

    bool by_flag = cut->max_segments == cut->options->max_segments;
    const char *cause = ir_format(&s.arena,
        "%s allows %lld accelerator segment%s; there are %d, and this one is worth less",
        by_flag ? "--max-segments" : cut->judge.name, (long long)cut->max_segments,
        cut->max_segments == 1 ? "" : "s", count);
    const char *fix = "remove the obstacles between segments";
    struct ir_violation why = by_flag ? (struct ir_violation){"--max-segments", cause, fix}
                                      : ir_cut_limit(&cut->target->rules.segments, cause, fix);

    for (int64_t i = cut->max_segments; i < count; i++)
        demote_all(cut, standings[i].part->nodes, &why);
    ir_arena_clear(&s.arena);
    return count > cut->max_segments;
}
