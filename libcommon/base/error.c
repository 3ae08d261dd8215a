#include "libcommon/base/error.h"

#include <stdio.h>

void ir_error_record(struct ir_error *error, enum ir_status status, const char *where,
    const char *fix, const char *format, va_list arguments)
{
    if (error->status != IR_EXIT_OK)
        return;
    error->status = status;
    snprintf(error->where, sizeof error->where, "%s", where != NULL ? where : "");
    snprintf(error->fix, sizeof error->fix, "%s", fix != NULL ? fix : "");
    vsnprintf(error->cause, sizeof error->cause, format, arguments);
}

bool ir_fail_at(struct ir_error *error, const char *where, const char *fix, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    ir_error_record(error, IR_EXIT_UNMET, where, fix, format, arguments);
    va_end(arguments);
    return false;
}

bool ir_reject_at(
    struct ir_error *error, const char *where, const char *fix, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    ir_error_record(error, IR_EXIT_USAGE, where, fix, format, arguments);
    va_end(arguments);
    return false;
}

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
