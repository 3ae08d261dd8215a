/* Questions about one node or value. */
#include <fnmatch.h>
#include <string.h>

#include "libcommon/graph/graph.h"

struct ir_node *ir_node_after(const struct ir_node *node)
{
    struct ir_node *next = node->next;

    while (next != NULL && next->removed)
        next = next->next;
    return next;
}

struct ir_node *ir_node_before(const struct ir_node *node)
{
    struct ir_node *previous = node->previous;

    while (previous != NULL && previous->removed)
        previous = previous->previous;
    return previous;
}

bool ir_is(const struct ir_node *node, const char *op_type)
{
    /* A stranger's operator that shares a standard name is not that operator. */
    return node != NULL && (node->op != NULL || node->domain[0] == '\0')
        && strcmp(node->op_type, op_type) == 0;
}

bool ir_is_among(const struct ir_node *node, const char *op_types)
{
    if (node == NULL || (node->op == NULL && node->domain[0] != '\0'))
        return false;

    size_t length = strlen(node->op_type);

    for (const char *at = op_types; *at != '\0'; at += strspn(at, " ")) {
        size_t span = strcspn(at, " ");

        if (span == length && memcmp(at, node->op_type, length) == 0)
            return true;
        at += span;
    }
    return false;
}

struct ir_value *ir_input(const struct ir_node *node, int index)
{
    return node != NULL && index >= 0 && index < node->input_count ? node->inputs[index] : NULL;
}

struct ir_value *ir_output(const struct ir_node *node, int index)
{
    return node != NULL && index >= 0 && index < node->output_count ? node->outputs[index] : NULL;
}

struct ir_node *ir_input_producer(const struct ir_node *node, int index)
{
    const struct ir_value *input = ir_input(node, index);

    return input != NULL ? input->producer : NULL;
}

const struct ir_tensor *ir_input_constant(const struct ir_node *node, int index)
{
    const struct ir_value *input = ir_input(node, index);

    return ir_is_constant(input) ? &input->tensor : NULL;
}

const struct ir_shape *ir_input_shape(const struct ir_node *node, int index)
{
    static const struct ir_shape unknown = {.rank = IR_UNKNOWN};
    const struct ir_value *input = ir_input(node, index);

    return input != NULL ? &input->shape : &unknown;
}

bool ir_is_constant(const struct ir_value *value)
{
    return value != NULL && value->data != NULL;
}

bool ir_constant_scalar(const struct ir_value *value, double *result)
{
    if (!ir_is_constant(value) || ir_tensor_elements(&value->tensor) != 1
        || value->type == IR_STRING || value->type == IR_SEQUENCE)
        return false;
    *result = ir_tensor_real(&value->tensor, 0);
    return true;
}

int ir_constant_ints(const struct ir_value *value, int64_t *result, int capacity)
{
    if (!ir_is_constant(value) || !ir_type_is_integer(value->type)
        || ir_tensor_elements(&value->tensor) > capacity)
        return -1;
    int count = (int)ir_tensor_elements(&value->tensor);
    for (int i = 0; i < count; i++)
        result[i] = ir_tensor_int(&value->tensor, i);
    return count;
}

struct ir_node *ir_sole_reader(const struct ir_value *value)
{
    return value != NULL && value->use_count == 1 && !value->is_output ? value->uses->node : NULL;
}

bool ir_is_needed(const struct ir_value *value)
{
    return value != NULL && (value->use_count > 0 || value->is_output);
}

const char *ir_user_name(const struct ir_node *node)
{
    if (node == NULL)
        return "";
    IR_EACH (origin, node->origins)
        if (strcmp(origin->name, node->name) == 0)
            return node->name;
    return node->origins.count > 0 ? node->origins.items[0].name : node->name;
}

bool ir_glob_matches_node(const char *glob, const struct ir_node *node)
{
    IR_EACH (origin, node->origins)
        if (strcmp(glob, origin->name) == 0 || fnmatch(glob, origin->name, 0) == 0)
            return true;
    return strcmp(glob, node->name) == 0 || fnmatch(glob, node->name, 0) == 0;
}
