/*
 * Masks ahead of a Max or Min. No grid holds both a mask and the data beside it, so a mask is put
 * on and taken off again on the host. The tail's own are found in tail.c.
 */
#include <math.h>

#include "libcommon/ops/parameters.h"
#include "libcommon/partition/cut.h"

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

static bool carries(const struct ir_node *node)
{
    return ir_has_trait(node, IR_RESHAPES | IR_MOVES | IR_ADDS)
        || ir_is_among(node, "Mul Neg Where");
}

static bool takes_off(const struct ir_node *node)
{
    return ir_has_trait(node, IR_TAKES_EXTREME) && !ir_has_trait(node, IR_POOLS);
}

/* The importer folds an Add into the bias of the product before it. */
static bool has_masked_bias(const struct ir_node *node)
{
    return ir_has_trait(node, IR_PRODUCT) && holds_mask(ir_input(node, 2))
        && ir_product_form(node).beta == 1;
}

/* Leaves the product its modest biases. Gives the Add of the others, or NULL on failure. */
static struct ir_node *split_bias(struct ir_node *node, struct ir_error *error)
{
    struct ir_builder b = ir_builder_after(node, "split-mask", error);
    struct ir_value *bias = node->inputs[2], *y = node->outputs[0];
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
    ir_node_set_input(node, 2, modest);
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

static bool reads_mask(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (holds_mask(node->inputs[i]))
            return true;
    return false;
}

bool ir_cut_around_masks(struct ir_cut *cut)
{
    static const struct ir_violation why = {"holds in 8 bits",
        "kept in float: no grid holds both a mask and the data beside it",
        "none is needed: the host computes it exactly, where the accelerator would lose it"};
    bool *masked = IR_NEW(cut->arena, bool, cut->graph->node_limit);
    bool *leaves = IR_NEW(cut->arena, bool, cut->graph->node_limit);
    ir_node_list leaving = {0};

    if (cut->target->cpu_only || cut->options->no_split
        || cut->target->quantization.activations == IR_F32)
        return true;
    IR_EACH_NODE (node, cut->graph)
        masked[node->id] = ir_output(node, 0) != NULL && node->outputs[0]->quant == NULL
            && (has_masked_bias(node)
                || (carries(node) && (reads_mask(node) || reads_marked(node, masked))));
    IR_EACH_NODE_BACKWARDS (node, cut->graph) {
        if (!leaves[node->id] && !(takes_off(node) && reads_marked(node, masked)))
            continue;
        IR_PUSH(cut->arena, leaving, node);
        for (int i = 0; i < node->input_count && !has_masked_bias(node); i++) {
            const struct ir_node *feeder = ir_input_producer(node, i);

            if (feeder != NULL && masked[feeder->id])
                leaves[feeder->id] = true;
        }
    }
    while (leaving.count > 0) {
        struct ir_node *node = leaving.items[--leaving.count];

        if (node->place != IR_HOST && has_masked_bias(node) && !cut->options->no_rewrite)
            node = split_bias(node, cut->error);
        if (node == NULL)
            return false;
        if (node->place != IR_HOST)
            ir_cut_demote(cut, node, &why);
    }
    return true;
}
