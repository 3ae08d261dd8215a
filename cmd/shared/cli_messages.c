/* All that a tool says on stderr, and how it ends early. */
#include <errno.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/shared/cli_internal.h"
#include "formats/file/text.h"

enum { BAR_WIDTH = 24 };

struct console {
    struct ir_listener listener;
    const struct cli *cli;
    double started, drawn; /* `drawn` is 0 while no bar is on the screen */
};

static void erase_bar(struct console *console)
{
    if (console->drawn != 0)
        fputs("\r\033[K", stderr);
    console->drawn = 0;
}

/* A line is one write, so that the tools of a pipe do not mix theirs. */
static void print_line(const char *label, int indent, const char *text)
{
    struct ir_arena scratch = {0};

    if (*text != '\0')
        fprintf(stderr, "%-*s%s\n", indent, label, ir_text_printable(&scratch, text));
    ir_arena_clear(&scratch);
}

/* Only an unmet request lists reasons a line each. A newline in quotes is part of a name. */
static void print_cause(struct cli *cli, const char *label, int indent)
{
    char *line = ir_string(&cli->arena, cli->error.cause);
    bool is_quoted = false;

    for (char *at = line; cli->error.status == IR_EXIT_UNMET && *at != '\0'; at++) {
        is_quoted ^= *at == '"';
        if (*at == '\n' && !is_quoted) {
            *at = '\0';
            print_line(label, indent, line);
            line = at + 1;
            label = "";
        }
    }
    print_line(label, indent, line);
}

static void print_note(void *context, enum ir_level level, const char *text)
{
    struct console *console = context;
    char label[64];

    if ((level == IR_DETAIL && !console->cli->verbose)
        || (level != IR_WARNING && console->cli->quiet))
        return;
    snprintf(
        label, sizeof label, "%s: %s", console->cli->name, level == IR_WARNING ? "warning: " : "");
#pragma omp critical(console)
    {
        erase_bar(console);
        print_line(label, 2, text);
    }
}

static void draw_bar(struct console *console, const char *task, int64_t done, int64_t total)
{
    static const char full[BAR_WIDTH + 1] = "########################";
    double now = omp_get_wtime();

    if (done >= total) {
        erase_bar(console);
    } else if (now - console->started >= 1 && now - console->drawn >= 0.1) {
        fprintf(stderr, "\r%s: %s [%-*.*s] %d%%\033[K", console->cli->name, task, BAR_WIDTH,
            (int)(BAR_WIDTH * done / total), full, (int)(100 * done / total));
        console->drawn = now;
    }
}

static void print_progress(void *context, const char *task, int64_t done, int64_t total)
{
    struct console *console = context;

    if (!console->cli->quiet) {
#pragma omp critical(console)
        draw_bar(console, task, done, total);
    }
}

static void end_on_signal(int number)
{
    if (ir_outputs_delay_signal(number))
        return;
    ir_outputs_abandon();
    signal(number, SIG_DFL);
    raise(number);
}

static void end_without_memory(void)
{
    ir_outputs_abandon();
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    _exit(IR_EXIT_UNMET);
}

void cli_start_messages(struct cli *cli)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU};
    struct console *console = IR_NEW(&cli->arena, struct console, 1);

    *console = (struct console){
        {print_note, isatty(STDERR_FILENO) ? print_progress : NULL, console}, cli, omp_get_wtime()};
    cli->error.listener = &console->listener;
    ir_on_out_of_memory(end_without_memory);
    atexit(ir_outputs_abandon); /* OpenMP exits by itself when it cannot start a thread */
    /* A file size limit then fails the write, as a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
    for (int i = 0; i < IR_COUNT(endings); i++) {
        struct sigaction inherited;
        if (sigaction(endings[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(endings[i], &(struct sigaction){.sa_handler = end_on_signal}, NULL);
    }
}

void cli_print_error(struct cli *cli)
{
    const struct ir_error *error = &cli->error;
    const char *label = ir_format(&cli->arena, "%s: ", cli->name);

    if (error->listener != NULL)
        erase_bar(error->listener->context);
    if (error->where[0] == '\0') {
        print_cause(cli, label, 2);
    } else {
        fprintf(stderr, "%s%s\n", label, ir_text_printable(&cli->arena, error->where));
        print_cause(cli, "  cause: ", 9);
    }
    print_line("  fix:   ", 9, error->fix);
}
