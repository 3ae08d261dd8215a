/* ir2tflite: export an IR as one TFLite model. */
#include "cmd/shared/cli.h"
#include "formats/tflite/tflite.h"
#include "libcommon/layout/layout.h"
#include "libcommon/reproduce/scrub.h"

int main(int argc, char **argv)
{
    struct ir_tflite_options tflite = {0};
    bool channels_last = false, scrub = false;
    const struct cli_option options[] = {
        {"channels-last", 0, NULL, "turn the inputs and outputs that are NCHW images into NHWC",
            .flag = &channels_last},
        {"float", 0, NULL, "leave quantization out", .flag = &tflite.float_form},
        {"scrub", 0, NULL, "replace the weights by random ones and remove all names",
            .flag = &scrub},
        {0},
    };
    struct cli cli = {
        .name = "ir2tflite", .summary = "write an IR as a TFLite model", .options = options};
    bool ok = cli_parse(&cli, argc, argv) && cli_expect_binary_output(&cli)
        && cli_expect_own_file(&cli, "--output", cli.output);
    struct ir_graph *graph = ok ? cli_read_graph(&cli) : NULL;

    if (graph == NULL || (scrub && !ir_scrub(graph, &cli.error)))
        return cli_finish(&cli);
    if (channels_last)
        tflite.channels_last = ir_image_ports(&cli.arena, graph);
    IR_EACH (name, tflite.channels_last)
        ir_note(&cli.error, IR_DETAIL, "\"%s\" has its channels last", *name);
    ir_tflite_write(graph, cli.output, &tflite, &cli.error);
    return cli_finish(&cli);
}
