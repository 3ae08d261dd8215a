/* ircrop: judge a model against a target, rewrite what can be made legal, and cut it. */
#include <limits.h>

#include "cmd/shared/cli.h"
#include "formats/target/target.h"
#include "libcommon/partition/extract.h"
#include "libcommon/partition/partition.h"

struct request {
    const char *target;
    ir_string_list settings;
    bool list, show, extract;
    struct ir_crop_options crop;
};

static bool describe(struct cli *cli, const struct ir_doc *target)
{
    struct ir_output output;

    if (!ir_output_open(&output, cli->output, &cli->error))
        return false;
    if (target != NULL)
        ir_target_write(output.stream, target);
    return ir_output_close(
        &output, target != NULL || ir_target_write_list(output.stream, &cli->error), &cli->error);
}

static void note_unused_flags(struct cli *cli, const struct request *request)
{
    if (request->list)
        cli_note_unused(cli, "target show-target set", "with --list-targets");
    if (request->list || request->show)
        cli_note_unused(cli,
            "extract inputs outputs deny deny-node max-segments no-split no-rewrite keep-small "
            "approximate",
            request->list ? "with --list-targets" : "with --show-target");
    else if (request->extract && request->target == NULL)
        cli_note_unused(cli,
            "set deny deny-node max-segments no-split no-rewrite keep-small approximate",
            "without --target");
    else if (request->crop.no_rewrite)
        cli_note_unused(cli, "approximate", "with --no-rewrite");
}

/* `target` may be NULL. */
static bool extract(struct cli *cli, const struct ir_doc *target, struct ir_crop_options crop)
{
    if (crop.inputs.count + crop.outputs.count == 0)
        return ir_reject_at(&cli->error, "--extract", "give --inputs, --outputs or both",
            "no cut points are given");

    struct ir_graph *graph = cli_read_graph(cli);
    if (graph == NULL || !ir_extract(graph, crop.inputs, crop.outputs, &cli->error))
        return false;
    crop.inputs.count = crop.outputs.count = 0;
    return (target != NULL ? ir_crop(graph, target, &crop, &cli->error)
                           : ir_crop_remainder(graph, &cli->error))
        && cli_write_graph(cli, graph);
}

static bool run(struct cli *cli, const struct request *request)
{
    note_unused_flags(cli, request);
    if (request->list)
        return describe(cli, NULL);
    if (request->target == NULL && request->extract && !request->show)
        return extract(cli, NULL, request->crop);
    if (request->target == NULL)
        return ir_reject_at(&cli->error, "--target",
            "give -t NAME or -t FILE; --list-targets shows the names", "no target is given");

    struct ir_doc *target = ir_target_load(&cli->arena, request->target, &cli->error);
    if (target == NULL || !ir_target_set(target, request->settings, &cli->error))
        return false;
    if (request->show)
        return describe(cli, target);
    if (request->extract)
        return extract(cli, target, request->crop);

    struct ir_graph *graph = cli_read_graph(cli);
    return graph != NULL && ir_crop(graph, target, &request->crop, &cli->error)
        && cli_write_graph(cli, graph);
}

int main(int argc, char **argv)
{
    struct request request = {0};
    struct ir_crop_options *crop = &request.crop;
    const struct cli_option options[] = {
        {"target", 't', "NAME[@SDK]|FILE", "the chip to crop for", .text = &request.target},
        {"list-targets", .help = "list the built-in targets", .flag = &request.list},
        {"show-target", .help = "write the whole target as a file that -t reads",
            .flag = &request.show},
        {"set", 0, "KEY=VALUE", "change one key of the target", .repeated = &request.settings},
        {"inputs", 0, "A,B", "start the accelerator's part at these tensors or nodes",
            .commas = &crop->inputs},
        {"outputs", 0, "A,B", "end it at these", .commas = &crop->outputs},
        {"extract", .help = "drop what lies outside --inputs and --outputs from the model",
            .flag = &request.extract},
        {"deny", 0, "OP,OP", "keep these operators on the host", .commas = &crop->denied_ops},
        {"deny-node", 0, "GLOB", "keep nodes of this name on the host",
            .repeated = &crop->denied_nodes},
        {"max-segments", 0, "N", "make at most N accelerator segments",
            .integer = &crop->max_segments, .min = 1, .max = INT_MAX},
        {"no-split", .help = "put everything on the accelerator, or fail with every reason",
            .flag = &crop->no_split},
        {"no-rewrite", .help = "judge the nodes as they are", .flag = &crop->no_rewrite},
        {"keep-small", .help = "keep every segment that has MACs, whatever its transfers cost",
            .flag = &crop->keep_small},
        {"approximate", .help = "allow rewrites that change the results slightly",
            .flag = &crop->approximate},
        {0},
    };
    struct cli cli = {
        .name = "ircrop",
        .summary = "judge a model against a target, rewrite it, and cut it into segments",
        .options = options,
    };

    if (cli_parse(&cli, argc, argv))
        run(&cli, &request);
    return cli_finish(&cli);
}
