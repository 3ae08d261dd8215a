/* irfit: change a cut model until the vendor's compiler takes every part. */
#include "cmd/shared/fitting.h"

int main(int argc, char **argv)
{
    struct cli_fit_request request = {.compiler.timeout = 3600};
    struct ir_data_options data = {0};
    const struct cli_option options[] = {
        {"test", 0, "'COMMAND {}'",
            "the shell command that compiles (default: the target's recipe)",
            .text = &request.compiler.command},
        {"match", 0, "REGEX", "look only for failures that print a matching line",
            .text = &request.compiler.pattern},
        {"timeout", 0, "S", "a call that takes longer hangs (default 3600)",
            .real = &request.compiler.timeout},
        {"cache", 0, "DIR", "keep the answers here, and reuse those that it holds",
            .text = &request.compiler.cache},
        {"learn", 0, "FILE", "write a target with what was found, for the next model",
            .text = &request.learned},
        {"reproducers", 0, "DIR", "write a small scrubbed model for each fault",
            .text = &request.reproducers},
        {"calibration", 'c', "DATA", "quantize again after a change, which allows every rewrite",
            .repeated = &data.sources},
        {0},
    };
    struct cli cli = {.name = "irfit",
        .summary = "change a cut model until the vendor's compiler takes every part",
        .options = options,
        .data = &data};
    const struct ir_graph *graph = cli_parse(&cli, argc, argv) && cli_expect_binary_output(&cli)
            && cli_expect_own_file(&cli, "--learn", request.learned)
        ? cli_read_graph(&cli)
        : NULL;

    if (graph != NULL)
        cli_fit(&cli, graph, &request);
    return cli_finish(&cli);
}
