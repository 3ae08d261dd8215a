#include "libcommon/partition/tail.h"

#include <math.h>

#include "libcommon/partition/cut.h"
#include "libcommon/partition/tail_steps.h"
#include "libcommon/target/target.h"

/*
 * An output that later layers read too costs those layers to protect. So it must be a few numbers
 * and no features, and a part of it must have less than one step.
 */
#define FATAL_DISPARITY 255.0
enum { FEWEST_FEATURES = 32 };

struct survey {
    struct ir_arena *arena;
    const struct ir_tail_query *query;
    const struct ir_target *target;
    struct ir_reach reach;
    struct ir_spread *spreads; /* by value id */
    const char **lost; /* by value id: why what reads it stays in float */
    bool *is_surveyed; /* by node id: a bias or a clamp that its product has answered for */
    struct ir_tail tail;
};

bool ir_keeps_range(const struct ir_node *node)
{
    return ir_has_trait(node, IR_MOVES | IR_RESHAPES | IR_RESIZES | IR_PADS)
        || (ir_has_trait(node, IR_POOLS | IR_REDUCES)
            && ir_has_trait(node, IR_AVERAGES | IR_TAKES_EXTREME));
}

/* One weighted sum of a softmax's results, as detectors use to read a distance off a histogram. */
static bool is_expectation(const struct ir_node *node)
{
    const struct ir_node *source = ir_input_producer(node, 0);

    while (ir_has_trait(source, IR_MOVES | IR_RESHAPES))
        source = ir_input_producer(source, 0);
    return ir_is_softmax(source) && ir_input_constant(node, 1) != NULL
        && ir_node_macs(node) <= ir_shape_elements(ir_input_shape(node, 0));
}

bool ir_is_main_product(const struct ir_node *node)
{
    return (ir_has_trait(node, IR_PRODUCT | IR_RECURRENT) || ir_node_macs(node) > 0)
        && ir_stand_in_microseconds(node) < 0 && !is_expectation(node);
}

static struct ir_reach reach_of(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct ir_reach reach = {
        IR_NEW(arena, bool, graph->node_limit), IR_NEW(arena, bool, graph->node_limit)};

    IR_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count && !reach.after_product[node->id]; i++) {
            const struct ir_node *producer = ir_input_producer(node, i);

            reach.after_product[node->id] = producer != NULL
                && (reach.after_product[producer->id] || ir_is_main_product(producer));
        }
    IR_EACH_NODE_BACKWARDS (node, graph) {
        bool leads_on = reach.before_product[node->id] || ir_is_main_product(node);

        for (int i = 0; leads_on && i < node->input_count; i++)
            if (ir_input_producer(node, i) != NULL)
                reach.before_product[ir_input_producer(node, i)->id] = true;
    }
    return reach;
}

static bool is_last_product(
    const struct ir_reach *reach, struct ir_node *node, struct ir_weighted *product)
{
    return ir_is_main_product(node) && ir_describe_product(node, product)
        && ir_shape_elements(&node->outputs[0]->shape) > 0
        && (!reach->before_product[node->id]
            || (ir_product_result(product)->is_output
                && ir_product_channels(product) < FEWEST_FEATURES));
}

ir_weighted_list ir_last_products(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct ir_reach reach = reach_of(arena, graph);
    ir_weighted_list products = {0};
    struct ir_weighted product;

    IR_EACH_NODE (node, graph)
        if (is_last_product(&reach, node, &product))
            IR_PUSH(arena, products, product);
    return products;
}

static bool look_up(const struct survey *s, const struct ir_value *value, struct ir_seen *seen)
{
    *seen = (struct ir_seen){0};
    return s->query->look_up != NULL && s->query->look_up(s->query->context, value, seen);
}

/* Of a value that the tail reads, or that it makes in a way of which nothing is known. */
static void assume_even(struct survey *s, const struct ir_value *value)
{
    struct ir_seen seen;

    if (!look_up(s, value, &seen) && !ir_result_bounds(value->producer, &seen.low, &seen.high))
        seen = (struct ir_seen){-IR_GUESSED_PEAK, IR_GUESSED_PEAK};
    s->spreads[value->id] = (struct ir_spread){seen.low, seen.high, (double)seen.high - seen.low};
}

/* The range that the value's grid has to cover. */
static double covered_range(const struct survey *s, const struct ir_value *value)
{
    const struct ir_fixed_grid *fixed =
        s->query->has_fixed_grids ? ir_target_fixed_grid(s->target, value->producer) : NULL;
    double low = fmin(s->spreads[value->id].low, 0), high = fmax(s->spreads[value->id].high, 0);

    return fixed != NULL ? UINT8_MAX * (double)fixed->scale : high - low;
}

static double disparity_of(const struct survey *s, const struct ir_value *value)
{
    double narrowest = s->spreads[value->id].narrowest;

    return narrowest > 0 ? covered_range(s, value) / narrowest : 0;
}

/* Why no grid can hold the value, or NULL. */
static const char *verdict_on(const struct survey *s, const struct ir_value *value)
{
    double least = s->reach.before_product[value->producer->id] ? FATAL_DISPARITY : 0;

    if (!(disparity_of(s, value) >= fmax(s->query->disparity, least)))
        return NULL;
    return ir_format(s->arena,
        "one grid for \"%s\" would span %s%.3g, and a part of it varies by only %.3g", value->name,
        s->query->look_up == NULL ? "an estimated " : "", covered_range(s, value),
        s->spreads[value->id].narrowest);
}

static void survey_product(struct survey *s, struct ir_uneven_product uneven)
{
    const struct ir_value *result = ir_product_result(&uneven.product), *last = result;
    const struct ir_node *reader = ir_sole_reader(result);
    float low, high;

    s->spreads[result->id] = ir_spread_of_product(s->arena, s->query, &uneven);
    s->is_surveyed[result->producer->id] = true;
    if (reader != NULL && ir_clamp_of(reader, &low, &high)) {
        last = reader->outputs[0];
        s->is_surveyed[reader->id] = true;
        s->spreads[last->id] = s->spreads[result->id];
    }
    s->lost[last->id] = uneven.reason = verdict_on(s, last);
    if (uneven.reason == NULL)
        return;
    if (last != result)
        s->tail.reasons[reader->id] = uneven.reason;
    IR_PUSH(s->arena, s->tail.uneven, uneven);
}

/* What was seen narrows a range that was only carried along. */
static void settle_spread(struct survey *s, const struct ir_value *value, struct ir_spread carried)
{
    struct ir_seen seen;
    struct ir_spread *spread = &s->spreads[value->id];

    *spread = carried;
    if (!look_up(s, value, &seen))
        return;
    if (carried.low < seen.high && carried.high > seen.low) {
        spread->low = seen.low < 0 ? seen.low : fmax(carried.low, 0);
        spread->high = seen.high > 0 ? seen.high : fmin(carried.high, 0);
        spread->narrowest = fmin(carried.narrowest, spread->high - spread->low);
    } else {
        assume_even(s, value);
    }
}

/* Why one of the node's inputs has no grid, or NULL. */
static const char *lost_input(const struct survey *s, const struct ir_node *node)
{
    const char *reason = NULL;

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && s->lost[node->inputs[i]->id] != NULL)
            reason = s->lost[node->inputs[i]->id];
    return reason;
}

/* Ahead of the tail only an output can be lost. Its readers stay in float up to a product. */
static void survey_body(struct survey *s, const struct ir_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        assume_even(s, node->outputs[i]);
        if (!ir_is_main_product(node) && ir_is_real_activation(node->outputs[i]))
            s->lost[node->outputs[i]->id] = lost_input(s, node);
    }
}

static void survey_node(struct survey *s, const struct ir_node *node)
{
    const char **reason = &s->tail.reasons[node->id], *inherited = lost_input(s, node);
    struct ir_arena scratch = {0};
    struct ir_spread carried = ir_spread_after(node, s->spreads, &scratch);

    ir_arena_clear(&scratch);

    /* A curve that follows a mask is what takes the mask out again. */
    bool is_carried = ir_keeps_range(node) || ir_has_trait(node, IR_BROADCASTS | IR_NORMALIZES)
        || (ir_has_trait(node, IR_UNARY) && inherited == NULL);
    for (int i = 0; i < node->output_count; i++) {
        const struct ir_value *output = node->outputs[i];

        if (!ir_is_real_activation(output))
            continue;
        if (is_carried)
            settle_spread(s, output, carried);
        else
            assume_even(s, output);
        if (*reason == NULL && s->reach.after_product[node->id])
            *reason = verdict_on(s, output);
    }
    if (*reason == NULL && ir_was_split_off(node))
        *reason = "it gives each channel back its own scale and offset";
    for (int i = 0; i < node->output_count; i++)
        if (ir_is_real_activation(node->outputs[i]))
            s->lost[node->outputs[i]->id] = *reason;
}

struct ir_tail ir_find_tail(
    struct ir_arena *arena, const struct ir_graph *graph, const struct ir_tail_query *query)
{
    struct survey s = {arena, query, ir_target_of(graph), reach_of(arena, graph),
        IR_NEW(arena, struct ir_spread, graph->value_limit),
        IR_NEW(arena, const char *, graph->value_limit), IR_NEW(arena, bool, graph->node_limit),
        {IR_NEW(arena, const char *, graph->node_limit),
            .is_exact = IR_NEW(arena, bool, graph->value_limit)}};
    struct ir_weighted product;

    ir_find_discrete(arena, graph, &s.reach, &s.tail);
    IR_EACH (input, graph->inputs)
        assume_even(&s, *input);
    IR_EACH_NODE (node, graph) {
        if (s.is_surveyed[node->id])
            continue;
        if (lost_input(&s, node) != NULL)
            s.tail.reasons[node->id] = lost_input(&s, node);
        if (is_last_product(&s.reach, node, &product))
            survey_product(&s, (struct ir_uneven_product){product});
        else if (ir_is_main_product(node)
            || (s.reach.before_product[node->id] && !ir_was_split_off(node)))
            survey_body(&s, node);
        else
            survey_node(&s, node);
    }
    IR_EACH (output, graph->outputs)
        if (s.lost[(*output)->id] != NULL && disparity_of(&s, *output) > s.tail.worst_disparity) {
            s.tail.worst_output = *output;
            s.tail.worst_disparity = disparity_of(&s, *output);
        }
    return s.tail;
}

/* Whether the graph has products, and leaves their grids to a later stage. */
static bool awaits_grids(const struct ir_graph *graph)
{
    bool has_product = false;

    IR_EACH_NODE (node, graph) {
        if (ir_has_trait(node, IR_MULTIPLIES_CODES))
            return false;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != NULL && node->inputs[i]->quant != NULL)
                return false;
        has_product |= ir_has_trait(node, IR_PRODUCT);
    }
    return has_product;
}

static void send_to_host(struct ir_cut *cut, struct ir_node *node, const char *reason)
{
    struct ir_violation why = {"holds in 8 bits",
        ir_format(cut->arena, "kept in float: %s", reason),
        "none is needed: the host computes it exactly, where the accelerator would lose it"};

    /* That the target lacks a discrete operator is the plainer reason. */
    if (node->place != IR_HOST && !(ir_is_discrete(node) && ir_cut_demote_if_illegal(cut, node)))
        ir_cut_demote(cut, node, &why);
}

static const char *first_reason(const struct ir_graph *graph, const struct ir_tail *tail)
{
    if (tail->uneven.count > 0)
        return tail->uneven.items[0].reason;
    IR_EACH_NODE (node, graph)
        if (tail->reasons[node->id] != NULL && node->place != IR_HOST)
            return tail->reasons[node->id];
    return NULL;
}

bool ir_cut_ahead_of_tail(struct ir_cut *cut)
{
    const struct ir_target *target = ir_target_of(cut->graph);
    /* Where irquant sets the grids, it will measure; only what is beyond doubt goes now. */
    struct ir_tail_query query = {
        target->handover == IR_PARTS_FLOAT ? IR_HARMFUL_DISPARITY : IR_RUINOUS_DISPARITY};

    /* A TFLite part reaches its accelerator only through irquant. */
    if (target->cpu_only || target->handover == IR_PARTS_TFLITE || !awaits_grids(cut->graph))
        return true;

    struct ir_tail tail = ir_find_tail(cut->arena, cut->graph, &query);
    if (cut->options->no_split) {
        if (first_reason(cut->graph, &tail) != NULL)
            ir_cut_note(cut, "--no-split leaves on %s what 8 bits would lose: %s", target->name,
                first_reason(cut->graph, &tail));
        return true;
    }
    IR_EACH_NODE (node, cut->graph)
        if (tail.reasons[node->id] != NULL)
            send_to_host(cut, node, tail.reasons[node->id]);
    IR_EACH (uneven, tail.uneven) {
        const struct ir_value *y = ir_product_result(&uneven->product);

        if (uneven->product.node->place == IR_HOST)
            continue;
        if (cut->options->no_rewrite) {
            send_to_host(cut, uneven->product.node, uneven->reason);
            send_to_host(cut, y->producer, uneven->reason);
            continue;
        }

        const struct ir_value *z = ir_split_product(uneven, cut->error);
        if (z == NULL)
            return false;
        send_to_host(cut, ir_sole_reader(z), uneven->reason);
        send_to_host(cut, y->producer, uneven->reason);
    }
    return true;
}
