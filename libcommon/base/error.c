#include "libcommon/base/error.h"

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

static void record(struct ir_error *error, enum ir_status status, const char *where,
    const char *fix, const char *format, va_list arguments)
{
    if (error->status != IR_EXIT_OK)
        return;
    error->status = status;
    snprintf(error->where, sizeof error->where, "%s", where != NULL ? where : "");
    snprintf(error->fix, sizeof error->fix, "%s", fix != NULL ? fix : "");
    vsnprintf(error->cause, sizeof error->cause, format, arguments);
}

static void record_at_node(struct ir_error *error, enum ir_status status,
    const struct ir_node *node, const char *fix, const char *format, va_list arguments)
{
    char where[sizeof error->where] = "";

    if (node != NULL)
        describe_node(node, where, sizeof where);
    record(error, status, where, fix, format, arguments);
}

#define DEFINE_FAILURE(name, subject_type, recorder, status) \
    bool name( \
        struct ir_error *error, subject_type subject, const char *fix, const char *format, ...) \
    { \
        va_list arguments; \
        va_start(arguments, format); \
        recorder(error, status, subject, fix, format, arguments); \
        va_end(arguments); \
        return false; \
    }

DEFINE_FAILURE(ir_fail, const struct ir_node *, record_at_node, IR_EXIT_UNMET)
DEFINE_FAILURE(ir_reject, const struct ir_node *, record_at_node, IR_EXIT_USAGE)
DEFINE_FAILURE(ir_fail_at, const char *, record, IR_EXIT_UNMET)
DEFINE_FAILURE(ir_reject_at, const char *, record, IR_EXIT_USAGE)

void ir_error_clear(struct ir_error *error)
{
    error->status = IR_EXIT_OK;
    error->where[0] = error->cause[0] = error->fix[0] = '\0';
}

bool ir_error_adopt(struct ir_error *error, const struct ir_error *from)
{
    const struct ir_listener *listener = error->listener;

    if (error->status == IR_EXIT_OK) {
        *error = *from;
        error->listener = listener;
    }
    return false;
}

void ir_note(const struct ir_error *error, enum ir_level level, const char *format, ...)
{
    const struct ir_listener *listener = error->listener;
    struct ir_arena arena = {0};
    va_list arguments;

    if (listener == NULL || listener->note == NULL)
        return;
    va_start(arguments, format);
    listener->note(listener->context, level, ir_vformat(&arena, format, arguments));
    va_end(arguments);
    ir_arena_clear(&arena);
}

void ir_progress(const struct ir_error *error, const char *task, int64_t done, int64_t total)
{
    if (error->listener != NULL && error->listener->progress != NULL && task != NULL)
        error->listener->progress(error->listener->context, task, done, total);
}
