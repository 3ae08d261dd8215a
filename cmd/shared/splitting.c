#include "cmd/shared/splitting.h"

#include <string.h>

#include "formats/onnx/onnx.h"

bool cli_check_export(struct cli *cli, const struct ir_handover_options *handover, bool scrubs)
{
    ir_string_list sources = cli->data->sources;

    if (handover->folder != NULL && cli->output != NULL)
        return ir_reject_at(&cli->error, "--split", "drop -o",
            "it names and lays out the files in its folder by itself");
    if (handover->folder == NULL && sources.count > 0)
        return ir_reject_at(&cli->error, "-c", "add --split DIR",
            "samples are written only beside the parts of a split");
    if (scrubs && sources.count > 0
        && (sources.count > 1 || strcmp(sources.items[0], "random") != 0))
        return ir_reject_at(&cli->error, "-c", "use -c random",
            "with --scrub, real samples would give your data away");
    return handover->folder != NULL
        || (cli_expect_binary_output(cli) && cli_expect_own_file(cli, "--output", cli->output));
}

bool cli_split(struct cli *cli, struct ir_graph *graph, struct ir_handover_options handover)
{
    if (cli->data->sources.count > 0) {
        const struct ir_data *data = cli_open_data(cli, graph);

        if (data == NULL)
            return false;
        handover.samples = &data->samples;
    }
    return ir_onnx_give_ranks(graph, handover.opset, &cli->error)
        && ir_handover_write(graph, &handover, &cli->error);
}
