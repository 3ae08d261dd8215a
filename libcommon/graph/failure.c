#include "libcommon/graph/failure.h"

#include <stdio.h>

#include "libcommon/graph/graph.h"

static void describe_node(const struct ir_node *node, char *text, size_t size)
{
    const struct ir_value *input = ir_input(node, 0);
    const struct ir_origin *origin = node->origins.count > 0 ? node->origins.items : NULL;
    char made[200] = "", shape[sizeof(struct ir_shape_text) + 16] = "";

    if (origin != NULL && node->made_by != NULL)
        snprintf(made, sizeof made, ", made from %.60s by %.60s", origin->op, node->made_by);
    if (input != NULL && input->shape.rank != IR_UNKNOWN)
        snprintf(shape, sizeof shape, " (input %s)", IR_SHAPE_TEXT(&input->shape));
    snprintf(
        text, size, "%.60s \"%.200s\"%.100s%.140s", node->op_type, ir_user_name(node), shape, made);
}

bool ir_fail(
    struct ir_error *error, const struct ir_node *node, const char *fix, const char *format, ...)
{
    char where[sizeof error->where] = "";
    va_list arguments;

    if (node != NULL)
        describe_node(node, where, sizeof where);
    va_start(arguments, format);
    ir_error_record(error, IR_EXIT_UNMET, where, fix, format, arguments);
    va_end(arguments);
    return false;
}

bool ir_reject(
    struct ir_error *error, const struct ir_node *node, const char *fix, const char *format, ...)
{
    char where[sizeof error->where] = "";
    va_list arguments;

    if (node != NULL)
        describe_node(node, where, sizeof where);
    va_start(arguments, format);
    ir_error_record(error, IR_EXIT_USAGE, where, fix, format, arguments);
    va_end(arguments);
    return false;
}
