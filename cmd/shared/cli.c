/* A tool's input, output and exit status. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/shared/cli_internal.h"
#include "formats/ir/ir.h"

const char *cli_input_path(struct cli *cli)
{
    const char *path = cli->files.items[0];

    if (strcmp(path, "-") != 0 || !isatty(STDIN_FILENO))
        return path;
    ir_reject_at(&cli->error, NULL,
        ir_format(&cli->arena, "name a file or pipe one in; see %s --help", cli->name),
        "there is no input");
    return NULL;
}

static void free_graph(void *graph)
{
    ir_graph_free(graph);
}

struct ir_graph *cli_read_graph_at(struct cli *cli, const char *path)
{
    struct ir_graph *graph = NULL;

    if (path != NULL && ir_graph_read(path, &graph, &cli->error))
        ir_arena_defer(&cli->arena, free_graph, graph);
    return graph;
}

struct ir_graph *cli_read_graph(struct cli *cli)
{
    cli->graph = cli_read_graph_at(cli, cli_input_path(cli));
    if (cli->graph == NULL || cli->data == NULL || cli->data->sources.count > 0
        || ir_data_remember_flags(cli->graph, cli->data, &cli->error))
        return cli->graph;
    if (cli->error.status != IR_EXIT_OK)
        return NULL;
    cli_note_unused(cli, "mean std bgr letterbox no-bgr no-letterbox",
        "without samples, unless it is clear which input takes images");
    return cli->graph;
}

struct ir_data *cli_open_data(struct cli *cli, const struct ir_graph *graph)
{
    struct ir_data *data = ir_data_open(&cli->arena, graph, cli->data, &cli->error);

    if (data == NULL || !ir_data_remember(data, cli->graph, &cli->error))
        return NULL;
    if (!data->has_table)
        cli_note_unused(cli, CLI_TABLE_FLAGS, "where no sample comes from a table");
    if (!data->has_sound)
        cli_note_unused(cli, "rate", "where no sample comes from sound");
    if (!data->has_recordings)
        cli_note_unused(cli, "hop", "where no sound or table is cut into frames");
    return data;
}

bool cli_output_is_terminal(const struct cli *cli)
{
    struct stat status;

    if (cli->output == NULL || strcmp(cli->output, "-") == 0)
        return isatty(STDOUT_FILENO);
    if (stat(cli->output, &status) != 0 || !S_ISCHR(status.st_mode))
        return false;

    int device = open(cli->output, O_WRONLY | O_NOCTTY | O_NONBLOCK);
    bool is_terminal = isatty(device);

    if (device >= 0)
        close(device);
    return is_terminal;
}

bool cli_expect_binary_output(struct cli *cli)
{
    return !cli_output_is_terminal(cli)
        || ir_reject_at(&cli->error, NULL,
            "pipe it to the next tool (irreport describes an IR), or use -o FILE",
            "the output is binary, and will not go to a terminal");
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;

    if (other == NULL || strcmp(other, "-") == 0)
        return false;
    if (stat(path, &a) != 0)
        return strcmp(path, other) == 0;
    return S_ISREG(a.st_mode) && stat(other, &b) == 0 && a.st_dev == b.st_dev
        && a.st_ino == b.st_ino;
}

static bool is_operand(const struct cli *cli, const char *path)
{
    IR_EACH (file, cli->files)
        if (is_same_file(path, strcmp(*file, "-") == 0 ? "/dev/stdin" : *file))
            return true;
    return false;
}

void cli_protect_inputs(const struct cli *cli)
{
    if (cli->output != NULL && strcmp(cli->output, "-") != 0 && !is_operand(cli, cli->output))
        ir_file_will_replace("--output", cli->output);
}

bool cli_expect_own_file(struct cli *cli, const char *flag, const char *path)
{
    if (path == NULL || strcmp(path, "-") == 0)
        return true;
    if (is_operand(cli, path))
        return ir_reject_at(
            &cli->error, flag, "name another file", "%s is an input, and would be lost", path);
    ir_file_will_replace(flag, path);
    return path == cli->output || !is_same_file(path, cli->output)
        || ir_reject_at(&cli->error, flag, "name another file", "-o writes %s too", path);
}

bool cli_write_graph(struct cli *cli, const struct ir_graph *graph)
{
    struct ir_output output;

    if (!cli_expect_binary_output(cli) || !ir_output_open(&output, cli->output, &cli->error))
        return false;
    ir_graph_write(graph, output.stream);
    return ir_output_close(&output, true, &cli->error);
}

int cli_finish(struct cli *cli)
{
    if (cli->error.status != IR_EXIT_OK)
        cli_print_error(cli);
    ir_arena_clear(&cli->arena);
    return (int)cli->error.status;
}
