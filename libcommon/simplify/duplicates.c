/* Nodes that compute the same thing from the same inputs become one. */
#include <string.h>
#include <xxhash.h>

#include "libcommon/simplify/steps.h"

/* A constant is hashed by its start, and compared in full only when two hashes meet. */
enum { HASHED_BYTES = 256 };

static bool is_comparable(const struct ir_tensor *tensor)
{
    return tensor->data != NULL && tensor->type != IR_STRING && tensor->type != IR_SEQUENCE;
}

static bool same_tensor(const struct ir_tensor *a, const struct ir_tensor *b)
{
    return is_comparable(a) && is_comparable(b) && a->type == b->type
        && ir_shape_equal(&a->shape, &b->shape)
        && memcmp(a->data, b->data, ir_tensor_bytes(a)) == 0;
}

static bool same_input(const struct ir_value *a, const struct ir_value *b)
{
    if (a == b || a == NULL || b == NULL)
        return a == b;
    return ir_quant_equal(a->quant, b->quant) && same_tensor(&a->tensor, &b->tensor)
        && (a->codes == NULL
            || memcmp(a->codes, b->codes,
                   (size_t)ir_tensor_elements(&a->tensor) * ir_type_size(a->quant->type))
                == 0);
}

/* NULL for the kinds that are never compared. */
static const void *attribute_bytes(const struct ir_attribute *attribute, size_t *size)
{
    switch (attribute->kind) {
    case IR_ATTR_INT:
        *size = sizeof attribute->integer;
        return &attribute->integer;
    case IR_ATTR_FLOAT:
        *size = sizeof attribute->real;
        return &attribute->real;
    case IR_ATTR_STRING:
        *size = strlen(attribute->string);
        return attribute->string;
    case IR_ATTR_INTS:
        *size = (size_t)attribute->count * sizeof *attribute->ints;
        return attribute->ints;
    case IR_ATTR_FLOATS:
        *size = (size_t)attribute->count * sizeof *attribute->floats;
        return attribute->floats;
    default:
        return NULL;
    }
}

static bool same_attribute(const struct ir_attribute *a, const struct ir_attribute *b)
{
    if (b == NULL || a->kind != b->kind)
        return false;
    if (a->kind == IR_ATTR_TENSOR)
        return same_tensor(a->tensor, b->tensor);

    size_t size_a = 0, size_b = 0;
    const void *bytes_a = attribute_bytes(a, &size_a), *bytes_b = attribute_bytes(b, &size_b);

    return bytes_a != NULL && bytes_b != NULL && size_a == size_b
        && memcmp(bytes_a, bytes_b, size_a) == 0;
}

static bool can_stand_for(const struct ir_node *first, const struct ir_node *second)
{
    if (first->op != second->op || first->input_count != second->input_count
        || first->output_count != second->output_count
        || first->attributes.count != second->attributes.count)
        return false;
    for (int i = 0; i < first->output_count; i++) {
        const struct ir_value *kept = first->outputs[i], *dropped = second->outputs[i];

        if (dropped != NULL
            && (kept == NULL || !ir_quant_equal(kept->quant, dropped->quant)
                || (kept->is_output && dropped->is_output)))
            return false;
    }
    IR_EACH (attribute, first->attributes)
        if (!same_attribute(attribute, ir_attr(second, attribute->name)))
            return false;
    for (int i = 0; i < first->input_count; i++)
        if (!same_input(first->inputs[i], second->inputs[i]))
            return false;
    return true;
}

static uint64_t hash_node(const struct ir_node *node)
{
    uint64_t hash = XXH3_64bits(node->op_type, strlen(node->op_type));
    const struct ir_value *result = ir_output(node, 0);

    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        if (input != NULL && is_comparable(&input->tensor))
            hash = XXH3_64bits_withSeed(
                input->data, IR_MIN(ir_tensor_bytes(&input->tensor), HASHED_BYTES), hash);
        else if (input != NULL)
            hash = XXH3_64bits_withSeed(&input->id, sizeof input->id, hash);
    }
    /* A sum, since the order of attributes means nothing. */
    IR_EACH (attribute, node->attributes) {
        size_t size = 0;
        const void *bytes = attribute_bytes(attribute, &size);

        hash += XXH3_64bits(bytes, size);
    }
    if (result != NULL && result->quant != NULL)
        hash = XXH3_64bits_withSeed(result->quant->scales, sizeof(float), hash);
    return hash;
}

bool ir_merge_duplicates(struct ir_graph *graph)
{
    struct ir_arena arena = {0};
    struct ir_names seen = {0};
    bool changed = false;

    IR_EACH_NODE (node, graph) {
        if (ir_is_unpredictable(node) || ir_is(node, "Identity"))
            continue;

        const char *key = ir_format(&arena, "%llx", (unsigned long long)hash_node(node));
        struct ir_node *first = ir_names_get(&seen, key);

        if (first == NULL || first->removed || !can_stand_for(first, node)) {
            ir_names_put(&arena, &seen, key, node);
            continue;
        }
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                ir_replace_value(node->outputs[i], first->outputs[i]);
        ir_node_merge_origins(first, node);
        ir_node_prune(node);
        changed = true;
    }
    ir_arena_clear(&arena);
    return changed;
}
