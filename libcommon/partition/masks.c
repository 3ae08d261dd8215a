/*
 * Masks ahead of a Max, a Min or a softmax. No grid holds both a mask and the data beside it, so a
 * mask is put on and taken off again in float. The tail's own are found in tail.c.
 */
#include "libcommon/partition/masks.h"

#include <math.h>

#include "libcommon/ops/parameters.h"
#include "libcommon/partition/cut.h"
#include "libcommon/partition/tail.h"

#define LEAST_MASK 1e3

static bool holds_mask(const struct ir_value *value)
{
    int64_t count = ir_is_constant(value) && ir_type_is_float(value->type)
        ? ir_tensor_elements(&value->tensor)
        : 0;

    for (int64_t i = 0; i < count; i++)
        if (fabs(ir_tensor_real(&value->tensor, i)) >= LEAST_MASK)
            return true;
    return false;
}

static bool reads_mask(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (holds_mask(node->inputs[i]))
            return true;
    return false;
}

static bool carries(const struct ir_node *node)
{
    return ir_has_trait(node, IR_RESHAPES | IR_MOVES | IR_ADDS)
        || ir_is_among(node, "Mul Neg Where");
}

/* Which input is a product's bias with a mask in it, as importers fold them. -1 for none. */
static int masked_bias(const struct ir_node *node)
{
    struct ir_weighted product;
    struct ir_node *feeder;

    if (ir_has_trait(node, IR_PRODUCT))
        return holds_mask(ir_input(node, 2)) && ir_product_form(node).beta == 1 ? 2 : -1;
    return ir_has_trait(node, IR_ADDS) && reads_mask(node)
            && (feeder = ir_input_producer(node, ir_is_constant(node->inputs[0]))) != NULL
            && ir_has_trait(feeder, IR_PRODUCT) && ir_describe_product(feeder, &product)
            && product.bias_reader == node
        ? product.bias_index
        : -1;
}

/* Leaves the node its modest biases. Gives the Add of the others, or NULL on failure. */
static struct ir_node *split_bias(struct ir_node *node, struct ir_error *error)
{
    struct ir_builder b = ir_builder_after(node, "split-mask", error);
    int index = masked_bias(node);
    struct ir_value *bias = node->inputs[index], *y = node->outputs[0];
    struct ir_shape shape = bias->shape;

    while (ir_has_trait(node, IR_CONVOLVES) && shape.rank < y->shape.rank - 1)
        shape.dims[shape.rank++] = 1;

    struct ir_value *modest = ir_build_zeros(&b, bias->type, bias->shape);
    struct ir_value *mask = ir_build_zeros(&b, bias->type, shape);

    for (int64_t i = 0; mask != NULL && i < ir_tensor_elements(&bias->tensor); i++) {
        double value = ir_tensor_real(&bias->tensor, i);

        ir_tensor_set_real(fabs(value) >= LEAST_MASK ? &mask->tensor : &modest->tensor, i, value);
    }

    struct ir_value *sum = IR_OP(&b, "Add", y, mask);

    if (sum == NULL)
        return NULL;
    ir_node_set_input(node, index, modest);
    if (!y->is_output)
        ir_value_swap_names(y, sum);
    ir_replace_value(y, sum);
    return sum->producer;
}

static bool reads_marked(const struct ir_node *node, const bool *marks)
{
    for (int i = 0; i < node->input_count; i++)
        if (ir_input_producer(node, i) != NULL && marks[ir_input_producer(node, i)->id])
            return true;
    return false;
}

/*
 * From each mask to the node that takes it off, last first. A softmax counts only for a mask in a
 * bias: one that has a node of its own is attention's, which quantizers know.
 */
static ir_node_list masked_nodes(
    struct ir_arena *arena, const struct ir_graph *graph, bool softmax_counts)
{
    bool *masked = IR_NEW(arena, bool, graph->node_limit);
    bool *from_bias = IR_NEW(arena, bool, graph->node_limit);
    bool *leaves = IR_NEW(arena, bool, graph->node_limit);
    ir_node_list nodes = {0};

    IR_EACH_NODE (node, graph) {
        if (ir_output(node, 0) == NULL || node->outputs[0]->quant != NULL)
            continue;
        from_bias[node->id] =
            masked_bias(node) >= 0 || (carries(node) && reads_marked(node, from_bias));
        masked[node->id] = from_bias[node->id]
            || (carries(node) && (reads_mask(node) || reads_marked(node, masked)));
    }
    IR_EACH_NODE_BACKWARDS (node, graph) {
        bool takes_off = ir_is_softmax(node) ? softmax_counts && reads_marked(node, from_bias)
                                             : ir_has_trait(node, IR_TAKES_EXTREME)
                && !ir_has_trait(node, IR_POOLS) && reads_marked(node, masked);

        if (!leaves[node->id] && !takes_off)
            continue;
        IR_PUSH(arena, nodes, node);
        for (int i = 0; i < node->input_count && masked_bias(node) < 0; i++) {
            const struct ir_node *feeder = ir_input_producer(node, i);

            if (feeder != NULL && masked[feeder->id])
                leaves[feeder->id] = true;
        }
    }
    return nodes;
}

/* Those of the nodes whose bias holds the mask. A last product's is the tail's business. */
static ir_node_list masked_biases(
    struct ir_arena *arena, const struct ir_graph *graph, ir_node_list nodes)
{
    ir_weighted_list last = ir_last_products(arena, graph);
    ir_node_list biases = {0};

    IR_EACH (node, nodes) {
        bool counts = masked_bias(*node) >= 0 && (*node)->place != IR_HOST;

        IR_EACH (product, last)
            counts &= product->bias_reader != *node;
        if (counts)
            IR_PUSH(arena, biases, *node);
    }
    return biases;
}

bool ir_split_masked_biases(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_arena arena = {0};
    ir_node_list biases = masked_biases(&arena, graph, masked_nodes(&arena, graph, true));
    bool ok = true;

    IR_EACH (node, biases)
        ok = ok && split_bias(*node, error) != NULL;
    ir_arena_clear(&arena);
    return ok;
}

ir_node_list ir_behind_masked_biases(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_node_list nodes = masked_nodes(arena, graph, true);

    return masked_biases(arena, graph, nodes).count > 0 ? nodes : (ir_node_list){0};
}

bool ir_cut_around_masks(struct ir_cut *cut)
{
    static const struct ir_violation why = {"holds in 8 bits",
        "kept in float: no grid holds both a mask and the data beside it",
        "none is needed: the host computes it exactly, where the accelerator would lose it"};

    if (cut->target->cpu_only || cut->options->no_split
        || cut->target->quantization.activations == IR_F32)
        return true;

    /* Where irquant sets the grids, it can keep a masked softmax on the accelerator. */
    ir_node_list leaving =
        masked_nodes(cut->arena, cut->graph, cut->target->handover == IR_PARTS_FLOAT);

    while (leaving.count > 0) {
        struct ir_node *node = leaving.items[--leaving.count];

        if (node->place != IR_HOST && masked_bias(node) >= 0 && !cut->options->no_rewrite)
            node = split_bias(node, cut->error);
        if (node == NULL)
            return false;
        if (node->place != IR_HOST)
            ir_cut_demote(cut, node, &why);
    }
    return true;
}
