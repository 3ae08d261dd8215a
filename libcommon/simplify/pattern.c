#include "libcommon/simplify/pattern.h"

#include <string.h>

static struct ir_node *open_producer(const struct ir_value *value)
{
    if (value == NULL || value->is_output || value->producer == NULL)
        return NULL;
    return value->producer->op != NULL && value->producer->place != IR_HOST ? value->producer
                                                                            : NULL;
}

struct ir_node *ir_inner(const struct ir_value *value, const char *op_type, int readers)
{
    struct ir_node *producer = open_producer(value);

    if (producer == NULL || value->quant != NULL || value->use_count > readers)
        return NULL;
    return op_type == NULL || ir_is(producer, op_type) ? producer : NULL;
}

struct ir_node *ir_bypassable(const struct ir_node *node)
{
    const struct ir_value *middle = ir_input(node, 0), *last = ir_output(node, 0);
    struct ir_node *producer = open_producer(middle);
    const struct ir_value *first = ir_input(producer, 0);

    if (first == NULL || last == NULL || ir_has_channel_grid(first) || ir_has_channel_grid(middle))
        return NULL;
    if (middle->quant == NULL || ir_quant_equal(middle->quant, first->quant)
        || ir_quant_equal(middle->quant, last->quant))
        return producer;
    return NULL;
}

const struct ir_tensor *ir_plain_constant(const struct ir_value *value)
{
    return ir_is_constant(value) && value->quant == NULL ? &value->tensor : NULL;
}

bool ir_is_filled_with(const struct ir_value *value, double number)
{
    const struct ir_tensor *constant = ir_plain_constant(value);

    if (constant == NULL || constant->type == IR_STRING || constant->type == IR_SEQUENCE)
        return false;
    for (int64_t i = ir_tensor_elements(constant); i-- > 0;)
        if (ir_tensor_real(constant, i) != number)
            return false;
    return true;
}

bool ir_has_channel_grid(const struct ir_value *value)
{
    return value != NULL && value->quant != NULL && value->quant->count > 1;
}

bool ir_same_static_shape(const struct ir_value *a, const struct ir_value *b)
{
    return a != NULL && b != NULL && ir_shape_is_static(&a->shape)
        && ir_shape_equal(&a->shape, &b->shape);
}

bool ir_is_unpredictable(const struct ir_node *node)
{
    if (node->op == NULL || ir_has_trait(node, IR_RANDOM))
        return true;
    if (ir_is(node, "Dropout") && ir_input(node, 2) != NULL)
        return !ir_is_filled_with(ir_input(node, 2), 0);
    IR_EACH (attribute, node->attributes) {
        if (attribute->kind != IR_ATTR_GRAPH)
            continue;
        IR_EACH_NODE (inner, attribute->graph)
            if (ir_is_unpredictable(inner))
                return true;
    }
    return false;
}

/* Moved and not copied, so that a chain that merges link by link costs its length. */
static void take_over_origins(struct ir_node *node, const struct ir_node *source)
{
    struct ir_node *bypassed = ir_input_producer(source, 0);

    if (bypassed == NULL || bypassed->output_count != 1
        || ir_sole_reader(source->inputs[0]) != source)
        return;
    node->origins = bypassed->origins;
    bypassed->origins.count = 0;
    ir_node_merge_origins(node, source);
}

bool ir_stand_in(struct ir_builder *b, struct ir_value *value)
{
    const struct ir_value *old = ir_output(b->source, 0);

    if (value == NULL || old == NULL)
        return false;
    if (b->made.count > 0 && value->producer == b->made.items[b->made.count - 1]) {
        take_over_origins(value->producer, b->source);
        return ir_build_replace(b, value);
    }

    bool keeps_name = !old->is_output || (value->producer != NULL && !value->is_output);

    if (keeps_name && ir_quant_equal(old->quant, value->quant))
        return ir_build_replace(b, value);
    return !ir_is(b->source, "Identity") && ir_build_replace(b, IR_OP(b, "Identity", value));
}

void ir_put_constant(struct ir_value *old, struct ir_value *constant)
{
    if (!old->is_output)
        ir_value_swap_names(old, constant);
    ir_replace_value(old, constant);
}

static void prune_producers(struct ir_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] != NULL && values[i]->producer != NULL)
            ir_node_prune(values[i]->producer);
}

void ir_absorb_reader(struct ir_node *producer, struct ir_node *reader)
{
    struct ir_value *result = ir_output(reader, 0);
    int count = reader->input_count;
    struct ir_value **inputs =
        ir_arena_copy(reader->graph->arena, reader->inputs, (size_t)count * sizeof *inputs);

    ir_node_merge_origins(producer, reader);
    ir_node_remove(reader);
    ir_node_set_output(producer, 0, result);
    prune_producers(inputs, count);
}

void ir_absorb_producer(struct ir_node *node, int index)
{
    struct ir_node *producer = ir_input_producer(node, index);

    ir_node_merge_origins(node, producer);
    ir_node_set_input(node, index, ir_input(producer, 0));
    ir_node_prune(producer);
}

bool ir_transpose_order(const struct ir_node *node, int64_t *order)
{
    if (!ir_is(node, "Transpose"))
        return false;

    int rank = ir_input_shape(node, 0)->rank, count = 0;
    const int64_t *given = ir_attr_ints(node, "perm", &count);

    if (rank < 0 || (count != 0 && count != rank))
        return false;
    for (int i = 0; i < rank; i++) {
        order[i] = count == 0 ? rank - 1 - i : given[i];
        if (order[i] < 0 || order[i] >= rank)
            return false;
    }
    return true;
}

bool ir_order_is_identity(const int64_t *order, int rank)
{
    for (int i = 0; i < rank; i++)
        if (order[i] != i)
            return false;
    return true;
}

bool ir_order_keeps_bytes(const int64_t *order, const struct ir_shape *shape)
{
    int64_t last = -1;

    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[order[i]] == 1)
            continue;
        if (order[i] < last)
            return false;
        last = order[i];
    }
    return ir_shape_is_static(shape);
}

bool ir_only_reshapes(const struct ir_node *node)
{
    int64_t order[IR_MAX_RANK];

    if (ir_transpose_order(node, order))
        return ir_order_keeps_bytes(order, ir_input_shape(node, 0));
    return ir_has_trait(node, IR_RESHAPES) && !ir_is(node, "Identity");
}

bool ir_match_long_axes(const struct ir_shape *from, const struct ir_shape *to, int *behind)
{
    int at = 0;

    if (ir_shape_elements(from) <= 0 || !ir_shape_is_static(to))
        return false;
    for (int i = 0; i < to->rank; i++) {
        behind[i] = -1;
        if (to->dims[i] == 1)
            continue;
        while (at < from->rank && from->dims[at] == 1)
            at++;
        if (at == from->rank || from->dims[at] != to->dims[i])
            return false;
        behind[i] = at++;
    }
    return true;
}

int ir_axes_of(const struct ir_node *node, int index, int fallback, int64_t *axes)
{
    int rank = ir_input_shape(node, 0)->rank, count = fallback;

    if (rank < 0 || fallback > rank)
        return -1;
    for (int i = 0; i < fallback; i++)
        axes[i] = i;
    if (ir_input(node, index) != NULL)
        count = ir_constant_ints(ir_input(node, index), axes, rank);
    for (int i = 0; i < count; i++) {
        if (axes[i] < -rank || axes[i] >= rank)
            return -1;
        axes[i] += axes[i] < 0 ? rank : 0;
    }
    return count;
}

unsigned ir_reduced_axes(const struct ir_node *node)
{
    int64_t axes[IR_MAX_RANK];
    int rank = ir_input_shape(node, 0)->rank;
    unsigned bits = 0;

    if (ir_has_trait(node, IR_GLOBAL) && rank > 2)
        return (1U << rank) - 4;
    for (int i = ir_has_trait(node, IR_REDUCES) ? ir_axes_of(node, 1, 0, axes) : 0; i > 0; i--)
        bits |= 1U << axes[i - 1];
    return bits;
}

bool ir_pad_amounts(const struct ir_node *node, int64_t *amounts)
{
    int64_t axes[IR_MAX_RANK], given[2 * IR_MAX_RANK];
    int rank = ir_input_shape(node, 0)->rank, count = ir_axes_of(node, 3, rank, axes);

    if (count < 0 || ir_constant_ints(ir_input(node, 1), given, IR_COUNT(given)) != 2 * count)
        return false;
    memset(amounts, 0, 2 * (size_t)rank * sizeof *amounts);
    for (int i = 0; i < count; i++) {
        amounts[axes[i]] = given[i];
        amounts[rank + axes[i]] = given[count + i];
    }
    return true;
}
