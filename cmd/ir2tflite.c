/* ir2tflite: export an IR as one TFLite model, or as a folder of parts for a vendor's compiler. */
#include "cmd/shared/splitting.h"
#include "formats/tflite/tflite.h"
#include "libcommon/layout/layout.h"
#include "libcommon/reproduce/scrub.h"

int main(int argc, char **argv)
{
    struct ir_tflite_options tflite = {0};
    struct ir_handover_options handover = {.as_tflite = true};
    struct ir_data_options data = {0};
    bool channels_last = false, scrub = false;
    const struct cli_option options[] = {
        {"channels-last", 0, NULL, "turn the inputs and outputs that are NCHW images into NHWC",
            .flag = &channels_last},
        {"float", 0, NULL, "leave quantization out", .flag = &tflite.float_form},
        CLI_SPLIT_OPTIONS(handover, data),
        {"scrub", 0, NULL, "replace the weights by random ones and remove all names",
            .flag = &scrub},
        {0},
    };
    struct cli cli = {.name = "ir2tflite",
        .summary = "write an IR as TFLite, whole or in parts",
        .options = options,
        .data = &data};
    bool ok = cli_parse(&cli, argc, argv) && cli_check_export(&cli, &handover, scrub);
    struct ir_graph *graph = ok ? cli_read_graph(&cli) : NULL;

    if (graph == NULL || (scrub && !ir_scrub(graph, &cli.error)))
        return cli_finish(&cli);
    if (handover.folder != NULL) {
        cli_note_unused(
            &cli, "channels-last", "with --split: an accelerator's parts always have it");
        handover.form = tflite.float_form ? IR_HANDOVER_FLOAT : IR_HANDOVER_AS_TARGET;
        cli_split(&cli, graph, handover);
        return cli_finish(&cli);
    }
    if (channels_last)
        tflite.channels_last = ir_image_ports(&cli.arena, graph);
    IR_EACH (name, tflite.channels_last)
        ir_note(&cli.error, IR_DETAIL, "\"%s\" has its channels last", *name);
    ir_tflite_write(graph, cli.output, &tflite, &cli.error);
    return cli_finish(&cli);
}
