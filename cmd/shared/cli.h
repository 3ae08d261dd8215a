/* What every tool shares: flags, messages, reading the IR and writing the result. */
#ifndef IR_CMD_CLI_H
#define IR_CMD_CLI_H

#include "formats/data/data.h"
#include "formats/file/file.h"
#include "libcommon/graph/graph.h"

/* Exactly one of the destinations is set. A table of options ends with `{0}`. */
struct cli_option {
    const char *name;
    char letter; /* 0 for none */
    const char *argument; /* its name in --help; for `choice`, the words with "|" between */
    const char *help;
    bool *flag;
    const char **text;
    int *integer; /* from `min` to `max` */
    double *real;
    int *choice; /* the word's position */
    ir_string_list *repeated; /* one item each time the flag is given */
    ir_string_list *commas; /* the same, also split at commas */
    int min, max;
};

struct cli {
    /* Set by the tool. */
    const char *name, *summary;
    const char *operands; /* for --help; NULL means "[FILE]" */
    bool many_files;
    const struct cli_option *options;
    struct ir_data_options *data; /* when set, the tool takes --mean, --std and the like */

    /* Set by cli_parse. */
    ir_string_list files; /* "-" when none is named */
    ir_string_list given; /* the long names of the flags */
    const char *output;
    bool quiet, verbose;
    struct ir_error error; /* its listener prints notes and progress */
    struct ir_arena arena;
    struct ir_graph *graph; /* what cli_read_graph read */
};

/* Also sets up threads and signals. --help and --version end the process here. */
bool cli_parse(struct cli *cli, int argc, char **argv);

/* Notes each of `names`, with spaces between, that was given: "--NAME has no effect WHEN". */
void cli_note_unused(struct cli *cli, const char *names, const char *when);

/* Refuses to wait for a model on a terminal. NULL on failure. */
const char *cli_input_path(struct cli *cli);
/* The IR in the first file, freed by cli_finish. NULL on failure. */
struct ir_graph *cli_read_graph(struct cli *cli);
struct ir_graph *cli_read_graph_at(struct cli *cli, const char *path);
/* The samples that `cli->data` names. The IR is told how they were read. NULL on failure. */
struct ir_data *cli_open_data(struct cli *cli, const struct ir_graph *graph);

/* Whether the output is a terminal. */
bool cli_output_is_terminal(const struct cli *cli);
/* Refuses a terminal. Call it before long work whose result is binary. */
bool cli_expect_binary_output(struct cli *cli);
/* Refuses a `path`, given with `flag`, that would replace an input or the output of -o. */
bool cli_expect_own_file(struct cli *cli, const char *flag, const char *path);
bool cli_write_graph(struct cli *cli, const struct ir_graph *graph);

/* Prints the failure, if there is one, and gives the exit status. */
int cli_finish(struct cli *cli);

#endif
