/* Grouping nodes into layers. */
#include "libcommon/layers/layer.h"

#include <math.h>

#include "libcommon/program/integer_filter.h"
#include "libcommon/program/lowering.h"

enum { LONGEST_CHAIN = 16 };

struct grouping {
    struct ir_arena *arena;
    const bool *kept;
    bool *taken; /* by node id */
};

static bool is_any(const struct ir_node *node, const char *const *operators)
{
    while (*operators != NULL && !ir_is(node, *operators))
        operators++;
    return *operators != NULL;
}

static enum ir_layer_kind convolution_kind(const struct ir_node *node)
{
    const struct ir_shape *weights = ir_input_shape(node, 1);

    return ir_attr_int(node, "group", 1) > 1 && weights->rank > 1 && weights->dims[1] == 1
        ? IR_LAYER_DEPTHWISE
        : IR_LAYER_CONV;
}

static enum ir_layer_kind product_kind(const struct ir_node *node)
{
    const struct ir_tensor *weights = ir_input_constant(node, 1);
    const struct ir_value *bias = ir_input(node, 2);

    if (weights == NULL || weights->shape.rank != 2)
        return IR_LAYER_PRODUCT;

    int64_t channels = weights->shape.dims[ir_attr_int(node, "transB", 0) != 0 ? 0 : 1];

    return bias == NULL || ir_is_channel_bias(bias, channels) ? IR_LAYER_DENSE : IR_LAYER_PRODUCT;
}

static enum ir_layer_kind reshaping_kind(const struct ir_node *node)
{
    const struct ir_value *input = node->inputs[0], *output = node->outputs[0];

    if (ir_is_constant(input))
        return IR_LAYER_MOVE;
    if (ir_quant_equal(input->quant, output->quant))
        return IR_LAYER_VIEW;
    if (input->quant == NULL && ir_is_fixed_point(node->graph))
        return IR_LAYER_OTHER;
    return ir_is(node, "Identity") ? IR_LAYER_UNARY : IR_LAYER_MOVE;
}

enum ir_layer_kind ir_layer_kind_of(const struct ir_node *node)
{
    static const char *const pools[] = {"MaxPool", "AveragePool", "LpPool", "GlobalMaxPool",
        "GlobalAveragePool", "GlobalLpPool", "ReduceMean", NULL};

    if (node->op == NULL || ir_input(node, 0) == NULL || ir_output(node, 0) == NULL)
        return IR_LAYER_OTHER;
    if (ir_is(node, "Conv"))
        return convolution_kind(node);
    if (ir_is(node, "Gemm") || ir_is(node, "MatMul"))
        return product_kind(node);
    if (is_any(node, pools))
        return IR_LAYER_POOL;
    if (ir_is(node, "Softmax") || ir_is(node, "LogSoftmax"))
        return IR_LAYER_SOFTMAX;
    if (ir_is(node, "Resize"))
        return IR_LAYER_RESIZE;
    if (ir_is(node, "Identity") || ir_has_trait(node, IR_RESHAPES))
        return reshaping_kind(node);
    if (ir_has_trait(node, IR_UNARY))
        return IR_LAYER_UNARY;
    if (ir_has_trait(node, IR_BROADCASTS) && node->input_count == 2)
        return IR_LAYER_BINARY;
    return ir_has_trait(node, IR_MOVES) ? IR_LAYER_MOVE : IR_LAYER_OTHER;
}

struct ir_layer ir_layer_of_node(struct ir_arena *arena, struct ir_node *node)
{
    struct ir_layer layer = {
        .kind = ir_layer_kind_of(node), .head = node, .low = -INFINITY, .high = INFINITY};
    struct ir_arena work = {0};
    struct ir_names seen = {0};

    IR_PUSH(arena, layer.nodes, node);
    for (int i = 0; i < node->input_count; i++) {
        struct ir_value *input = node->inputs[i];

        if (input == NULL || ir_is_constant(input) || ir_names_get(&seen, input->name) != NULL)
            continue;
        ir_names_put(&work, &seen, input->name, input);
        IR_PUSH(arena, layer.inputs, input);
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            IR_PUSH(arena, layer.outputs, node->outputs[i]);
    ir_arena_clear(&work);
    return layer;
}

static bool may_vanish(const struct grouping *g, const struct ir_value *value)
{
    return !value->is_output && (g->kept == NULL || !g->kept[value->id]);
}

static bool may_join(
    const struct grouping *g, const struct ir_layer *layer, const struct ir_node *node)
{
    return node != NULL && !g->taken[node->id] && node->segment == layer->head->segment
        && node->output_count == 1 && node->outputs[0] != NULL
        && ir_shape_equal(&node->outputs[0]->shape, &layer->outputs.items[0]->shape);
}

/* The node that alone reads the layer's output, if it could be folded in. */
static struct ir_node *follower(const struct grouping *g, const struct ir_layer *layer)
{
    struct ir_value *output = layer->outputs.items[0];
    struct ir_node *reader = ir_sole_reader(output);

    return may_vanish(g, output) && may_join(g, layer, reader) ? reader : NULL;
}

static void absorb(struct grouping *g, struct ir_layer *layer, struct ir_node *node)
{
    IR_PUSH(g->arena, layer->nodes, node);
    layer->outputs.items[0] = node->outputs[0];
}

static void fold_bias(struct grouping *g, struct ir_layer *layer)
{
    struct ir_node *add = follower(g, layer);
    const struct ir_value *output = layer->outputs.items[0];

    if (!ir_is(add, "Add") || output->quant != NULL || ir_input(layer->head, 2) != NULL
        || !ir_layer_sums_codes(layer))
        return;
    if (ir_is_channel_bias(add->inputs[add->inputs[0] == output], ir_filter_of(layer).channels)
        && (add->outputs[0]->quant == NULL || ir_has_plain_grid(add->outputs[0])))
        absorb(g, layer, add);
}

static void fold_clamp(struct grouping *g, struct ir_layer *layer)
{
    struct ir_node *clamp = follower(g, layer);
    const struct ir_value *output = layer->outputs.items[0];
    float low, high;

    if (clamp == NULL || !ir_type_is_float(output->type) || !ir_clamp_of(clamp, &low, &high)
        || !(low <= high))
        return;
    if (output->quant != NULL && !ir_quant_equal(output->quant, clamp->outputs[0]->quant))
        return;
    if (clamp->outputs[0]->quant != NULL && !ir_has_plain_grid(clamp->outputs[0]))
        return;
    layer->low = low;
    layer->high = high;
    absorb(g, layer, clamp);
}

/* A fixed-point profile has one recipe for (a - b)^2, with no grid in between. */
static bool fold_square(struct grouping *g, struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const struct ir_value *difference = layer->outputs.items[0];
    struct ir_node *square = difference->uses != NULL ? difference->uses->node : NULL;

    if (!ir_is(head, "Sub") || head->graph->arithmetic.add != IR_RECIPE_FIXED_POINT
        || difference->quant != NULL || difference->use_count != 2 || !may_vanish(g, difference)
        || !ir_is(square, "Mul") || square->inputs[0] != square->inputs[1]
        || !may_join(g, layer, square))
        return false;
    if (!ir_has_plain_grid(head->inputs[0]) || !ir_has_plain_grid(head->inputs[1])
        || !ir_has_plain_grid(square->outputs[0]))
        return false;
    layer->kind = IR_LAYER_OTHER;
    absorb(g, layer, square);
    return true;
}

/* And one curve for 1 / sqrt(x) on 16-bit codes. */
static bool fold_inverse_root(struct grouping *g, struct ir_layer *layer)
{
    struct ir_node *inverse = ir_is(layer->head, "Sqrt") ? follower(g, layer) : NULL;
    struct irk_interpolate curve;

    if (!ir_is(inverse, "Reciprocal") || !ir_interpolation_of(g->arena, inverse, &curve))
        return false;
    absorb(g, layer, inverse);
    return true;
}

static bool contains(const ir_node_list *chain, const struct ir_node *node)
{
    IR_EACH (link, *chain)
        if (*link == node)
            return true;
    return false;
}

/* Whether the node is elementwise, and reads only `source`, the chain's values and scalars. */
static bool extends(
    const ir_node_list *chain, const struct ir_value *source, const struct ir_node *node)
{
    const struct ir_value *output = ir_output(node, 0);

    if (!ir_has_trait(node, IR_UNARY) && !ir_has_trait(node, IR_BROADCASTS)
        && !ir_is(node, "Identity"))
        return false;
    if (output == NULL || output->type != IR_F32 || !ir_shape_equal(&output->shape, &source->shape)
        || (output->quant != NULL && !ir_has_plain_grid(output)))
        return false;
    /* In fixed point, arithmetic on two grids rounds as one with its activation: a BINARY layer. */
    if (ir_is_fixed_point(node->graph) && output->quant == NULL
        && ir_has_plain_grid(ir_input(node, 0)) && ir_has_plain_grid(ir_input(node, 1)))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        if (input == NULL || input == source || contains(chain, input->producer))
            continue;
        if (!ir_is_constant(input) || ir_shape_elements(&input->shape) != 1)
            return false;
    }
    return true;
}

static struct ir_node *next_link(
    const struct grouping *g, const struct ir_layer *layer, const ir_node_list *chain)
{
    IR_EACH (link, *chain) {
        const struct ir_value *value = (*link)->outputs[0];

        if (!may_vanish(g, value) || value->use_count > LONGEST_CHAIN)
            return NULL;
        IR_EACH_USE (use, value)
            if (!contains(chain, use->node) && may_join(g, layer, use->node)
                && extends(chain, layer->inputs.items[0], use->node))
                return use->node;
    }
    return NULL;
}

/* Whether only the last link's value is seen outside the chain, and is on a grid. */
static bool is_closed(const struct grouping *g, const ir_node_list *chain)
{
    for (int i = 0; i < chain->count - 1; i++) {
        const struct ir_value *value = chain->items[i]->outputs[0];

        if (!may_vanish(g, value))
            return false;
        IR_EACH_USE (use, value)
            if (!contains(chain, use->node))
                return false;
    }
    return chain->items[chain->count - 1]->outputs[0]->quant != NULL;
}

/* Makes the layer the longest run of elementwise nodes that one table can stand for. */
static bool fold_chain(struct grouping *g, struct ir_layer *layer)
{
    struct ir_node *links[LONGEST_CHAIN];
    ir_node_list chain = {links, 0, LONGEST_CHAIN};
    int length = 0;

    if (layer->inputs.count != 1 || layer->kind == IR_LAYER_VIEW
        || !ir_has_byte_grid(layer->inputs.items[0])
        || !extends(&chain, layer->inputs.items[0], layer->head))
        return false;
    for (struct ir_node *link = layer->head; link != NULL && chain.count < LONGEST_CHAIN;
         link = next_link(g, layer, &chain)) {
        links[chain.count++] = link;
        length = is_closed(g, &chain) ? chain.count : length;
    }
    if (length == 0)
        return false;
    layer->kind = IR_LAYER_UNARY;
    for (int i = 1; i < length; i++)
        absorb(g, layer, links[i]);
    return true;
}

static bool is_weighted(const struct ir_layer *layer)
{
    return layer->kind <= IR_LAYER_PRODUCT || ir_is(layer->head, "ConvTranspose");
}

/* Whether it is a normalization that its follower would make a layer from codes to codes. */
static bool normalizes_codes(const struct grouping *g, const struct ir_layer *layer)
{
    static const char *const normalizations[] = {"BatchNormalization", "GroupNormalization",
        "InstanceNormalization", "LayerNormalization", "RMSNormalization", NULL};

    return is_any(layer->head, normalizations) && layer->inputs.count == 1
        && ir_has_plain_grid(layer->inputs.items[0])
        && ir_has_plain_grid(ir_output(follower(g, layer), 0));
}

static void fold_followers(struct grouping *g, struct ir_layer *layer)
{
    if (layer->outputs.count != 1 || fold_square(g, layer) || fold_inverse_root(g, layer)
        || fold_chain(g, layer))
        return;
    if (layer->kind == IR_LAYER_DENSE)
        fold_bias(g, layer);
    if (layer->kind <= IR_LAYER_PRODUCT || layer->kind == IR_LAYER_BINARY
        || (is_weighted(layer) && ir_layer_sums_codes(layer)) || normalizes_codes(g, layer))
        fold_clamp(g, layer);
}

/* Whether no value in the list is a float, and says whether any is codes. */
static bool has_no_floats(const ir_value_list *values, bool *any_codes)
{
    IR_EACH (value, *values) {
        *any_codes |= (*value)->quant != NULL;
        if ((*value)->quant == NULL && ir_type_is_float((*value)->type))
            return false;
    }
    return true;
}

static bool is_integer(const struct ir_layer *layer)
{
    bool any_codes = false;

    if (is_weighted(layer))
        return ir_layer_sums_codes(layer);
    if (layer->kind == IR_LAYER_OTHER && ir_has_trait(layer->head, IR_RESHAPES))
        return true;
    return has_no_floats(&layer->inputs, &any_codes) && any_codes
        && has_no_floats(&layer->outputs, &any_codes);
}

bool ir_layer_rounds_floats(const struct ir_layer *layer)
{
    return !layer->integer && layer->kind != IR_LAYER_VIEW && layer->kind != IR_LAYER_MOVE
        && layer->outputs.count > 0 && ir_type_is_float(layer->outputs.items[0]->type);
}

static bool works_in_place(const struct ir_layer *layer)
{
    if (layer->kind != IR_LAYER_UNARY && layer->kind != IR_LAYER_BINARY
        && layer->kind != IR_LAYER_SOFTMAX
        && !(ir_is(layer->head, "BatchNormalization") && layer->inputs.count == 1
            && layer->outputs.count == 1))
        return false;

    const struct ir_value *output = layer->outputs.items[0];

    IR_EACH (input, layer->inputs)
        if (ir_stored_bytes(*input) == ir_stored_bytes(output)
            && ir_shape_elements(&(*input)->shape) != ir_shape_elements(&output->shape))
            return false;
    return true;
}

static int64_t constant_bytes(const struct ir_node *node)
{
    int64_t bytes = 0;

    for (int i = 0; i < node->input_count; i++)
        if (ir_is_constant(node->inputs[i]))
            bytes += ir_stored_bytes(node->inputs[i]);
    return bytes;
}

static struct ir_layer layer_at(struct grouping *g, struct ir_node *head)
{
    struct ir_layer layer = ir_layer_of_node(g->arena, head);

    fold_followers(g, &layer);
    if (ir_layer_measure(&layer)) {
        layer.integer |= is_integer(&layer);
    } else {
        layer = ir_layer_of_node(g->arena, head);
        layer.weight_bytes = constant_bytes(head);
    }
    layer.in_place = works_in_place(&layer);
    return layer;
}

ir_layer_list ir_graph_layers_keeping(
    struct ir_arena *arena, const struct ir_graph *graph, const bool *kept)
{
    struct grouping g = {arena, kept, IR_NEW(arena, bool, graph->node_limit)};
    ir_layer_list layers = {0};

    IR_EACH_NODE (node, graph) {
        if (g.taken[node->id])
            continue;
        IR_PUSH(arena, layers, layer_at(&g, node));
        IR_EACH (member, layers.items[layers.count - 1].nodes)
            g.taken[(*member)->id] = true;
    }
    return layers;
}

ir_layer_list ir_graph_layers(struct ir_arena *arena, const struct ir_graph *graph)
{
    return ir_graph_layers_keeping(arena, graph, NULL);
}
