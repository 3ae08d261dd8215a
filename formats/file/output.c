/* Files that appear complete or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "formats/file/output.h"

enum { PIPE_BYTES = 1 << 20 };

/* Process-wide, because signals are. Entries stay, so that a handler never sees a freed one. */
static struct ir_arena unfinished_arena;
static struct unfinished {
    const char *path;
    struct unfinished *earlier;
} *volatile unfinished;

const char *ir_remove_if_abandoned(const char *path)
{
    struct unfinished *entry = IR_NEW(&unfinished_arena, struct unfinished, 1);

    *entry = (struct unfinished){ir_string(&unfinished_arena, path), unfinished};
    unfinished = entry;
    return path;
}

void ir_outputs_abandon(void)
{
    for (const struct unfinished *entry = unfinished; entry != NULL; entry = entry->earlier)
        if (unlink(entry->path) != 0)
            rmdir(entry->path);
}

/* A mask would not do: any of the process's threads may get the signal. */
enum { NOT_HELD = -1, HELD = 0 };
static atomic_int waiting_signal = NOT_HELD;

void ir_hold_signals(void)
{
    waiting_signal = HELD;
}

void ir_release_signals(void)
{
    int number = atomic_exchange(&waiting_signal, NOT_HELD);

    if (number > HELD)
        raise(number);
}

bool ir_outputs_delay_signal(int number)
{
    int state = HELD;

    return atomic_compare_exchange_strong(&waiting_signal, &state, number) || state != NOT_HELD;
}

bool ir_cannot_write(struct ir_error *error, const char *path)
{
    const char *name = path != NULL ? path : "standard output";

    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO)
        return ir_fail_at(error, name, "free some space, or write elsewhere", "cannot write it: %s",
            strerror(errno));
    return ir_reject_at(error, name, "check that its folder exists and is writable",
        "cannot write it: %s", strerror(errno));
}

const char *ir_temporary_beside(struct ir_arena *arena, const char *path)
{
    struct timespec now;

    /* A container repeats its process ids, so one alone could meet what a killed run left. */
    clock_gettime(CLOCK_REALTIME, &now);
    return ir_remove_if_abandoned(
        ir_format(arena, "%s.%ld-%lx.tmp", path, (long)getpid(), (unsigned long)now.tv_nsec));
}

/* /dev/stderr may lead to a log, which must be added to and not replaced. -1 for other files. */
static int standard_stream_at(const struct stat *status)
{
    struct stat own;

    for (int file = STDOUT_FILENO; file <= STDERR_FILENO; file++)
        if (fstat(file, &own) == 0 && own.st_dev == status->st_dev && own.st_ino == status->st_ino)
            return file;
    return -1;
}

bool ir_output_open(struct ir_output *output, const char *path, struct ir_error *error)
{
    struct stat status;
    char resolved[PATH_MAX];

    *output = (struct ir_output){0};
    if (path == NULL || strcmp(path, "-") == 0) {
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
        output->stream = stdout;
        return true;
    }
    bool exists = stat(path, &status) == 0;
    int standard = exists && S_ISREG(status.st_mode) ? standard_stream_at(&status) : -1;

    /* Through a link, the file is replaced and the link stays. */
    output->path = ir_string(&output->arena,
        exists && S_ISREG(status.st_mode) && realpath(path, resolved) != NULL ? resolved : path);
    if (!exists || (S_ISREG(status.st_mode) && standard < 0))
        output->temporary = ir_temporary_beside(&output->arena, output->path);
    output->stream = output->temporary != NULL ? fopen(output->temporary, "wbxe")
        : standard >= 0                        ? fdopen(dup(standard), "wb")
                                               : fopen(path, "wbe");
    if (output->stream == NULL) {
        ir_cannot_write(error, path);
        ir_arena_clear(&output->arena);
        *output = (struct ir_output){0};
        return false;
    }
    if (exists && output->temporary != NULL)
        fchmod(fileno(output->stream), status.st_mode & 0777);
    return true;
}

/* Has the disk take the changes to a folder so far, ahead of the next. */
static void sync_folder_of(struct ir_output *output)
{
    int folder = open(dirname(ir_string(&output->arena, output->path)), O_RDONLY | O_CLOEXEC);

    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static bool finish_writing(const struct ir_output *output, bool syncs)
{
    bool written = fflush(output->stream) == 0 && !ferror(output->stream)
        && (!syncs || output->temporary == NULL || fsync(fileno(output->stream)) == 0);

    return (output->stream == stdout || fclose(output->stream) == 0) && written;
}

bool ir_outputs_close(struct ir_output *outputs, int count, bool keep, struct ir_error *error)
{
    struct ir_output *last = outputs + count - 1;

    for (const struct ir_output *output = outputs; output <= last; output++)
        keep &= output->stream != NULL;
    for (const struct ir_output *output = outputs; output <= last; output++)
        if (output->stream != NULL && !finish_writing(output, keep && count > 1) && keep)
            keep = ir_cannot_write(error, output->path);
    ir_hold_signals();
    /* SIGKILL and a power cut do not wait, so the old file goes before those that it names are
     * replaced. */
    if (keep && count > 1 && last->temporary != NULL)
        unlink(last->path);
    for (struct ir_output *output = outputs; output <= last; output++) {
        if (keep && count > 1 && output->temporary != NULL)
            sync_folder_of(output);
        if (keep && output->temporary != NULL && rename(output->temporary, output->path) != 0)
            keep = ir_cannot_write(error, output->path);
        if (!keep && output->temporary != NULL)
            unlink(output->temporary);
        ir_arena_clear(&output->arena);
        *output = (struct ir_output){0};
    }
    ir_release_signals();
    return keep;
}

bool ir_output_close(struct ir_output *output, bool keep, struct ir_error *error)
{
    return ir_outputs_close(output, 1, keep, error);
}
