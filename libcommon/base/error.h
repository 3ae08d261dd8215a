/* How the library tells its caller what went wrong, and what is worth knowing. */
#ifndef IR_BASE_ERROR_H
#define IR_BASE_ERROR_H

#include "libcommon/base/arena.h"

enum ir_status {
    IR_EXIT_OK = 0,
    IR_EXIT_UNMET = 1, /* the input is valid, but the request cannot be met */
    IR_EXIT_USAGE = 2, /* bad usage, or unreadable or damaged input */
};

enum ir_level { IR_WARNING, IR_NOTE, IR_DETAIL };

struct ir_listener {
    void (*note)(void *context, enum ir_level level, const char *text);
    void (*progress)(void *context, const char *task, int64_t done, int64_t total);
    void *context;
};

/* Starts zeroed. The first failure stays; later ones are dropped. */
struct ir_error {
    enum ir_status status;
    char where[512];
    char cause[8192]; /* may hold several lines */
    char fix[1024];
    const struct ir_listener *listener; /* NULL: notes and progress go nowhere */
};

/*
 * Status 1 and status 2, at a file, a flag or a tensor. They return false, so that
 * `return ir_fail_at(...)` reads well. `where` and `fix` may be NULL.
 */
bool ir_fail_at(struct ir_error *error, const char *where, const char *fix, const char *format, ...)
    IR_PRINTF(4, 5);
bool ir_reject_at(struct ir_error *error, const char *where, const char *fix, const char *format,
    ...) IR_PRINTF(4, 5);
void ir_error_record(struct ir_error *error, enum ir_status status, const char *where,
    const char *fix, const char *format, va_list arguments) IR_PRINTF(5, 0);

/* Forgets the failure and keeps the listener. */
void ir_error_clear(struct ir_error *error);
/* Takes over a failure from a thread's or a trial's own error. Returns false. */
bool ir_error_adopt(struct ir_error *error, const struct ir_error *from);

void ir_note(const struct ir_error *error, enum ir_level level, const char *format, ...)
    IR_PRINTF(3, 4);
/* Cheap to call. `done == total` ends the task. */
void ir_progress(const struct ir_error *error, const char *task, int64_t done, int64_t total);

#endif
