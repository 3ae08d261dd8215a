/* irshrink: find the fewest nodes on which another compiler fails or hangs. */
#include <string.h>

#include "cmd/shared/shrinking.h"
#include "formats/onnx/onnx.h"
#include "libcommon/target/target.h"

static bool check_flags(
    struct cli *cli, const struct cli_shrink_request *request, bool in_float, bool qdq)
{
    const struct cli_trials *trials = &request->trials;

    if (trials->command == NULL || strstr(trials->command, "{}") == NULL)
        return ir_reject_at(&cli->error, "--test", "write it like --test 'mx_nc -m {}'",
            "a command is needed, with {} where the model's file goes");
    if (!(trials->timeout > 0))
        return ir_reject_at(
            &cli->error, "--timeout", "give seconds above 0", "it is %g", trials->timeout);
    if (in_float && qdq)
        return ir_reject_at(&cli->error, "--float", "give one of them", "it contradicts --qdq");
    if (request->export.as_tflite && (qdq || request->export.opset != 0))
        return ir_reject_at(
            &cli->error, "--tflite", "drop --qdq and --opset", "those are for ONNX");
    return cli_expect_binary_output(cli);
}

int main(int argc, char **argv)
{
    struct cli_shrink_request request = {.trials.timeout = 3600, .segment = IR_UNKNOWN};
    bool in_float = false, qdq = false;
    const struct cli_option options[] = {
        {"test", 0, "'COMMAND {}'", "the shell command that fails; {} is the model's file",
            .text = &request.trials.command},
        {"match", 0, "REGEX", "count only failures that print a matching line",
            .text = &request.trials.pattern},
        {"timeout", 0, "S", "a call that takes longer hangs (default 3600)",
            .real = &request.trials.timeout},
        {"segment", 0, "N", "shrink this accelerator segment, as --split writes it",
            .integer = &request.segment, .min = 0, .max = INT32_MAX},
        {"opset", 0, "N", "export at this opset", .integer = &request.export.opset,
            .min = IR_ONNX_OLDEST_WRITTEN, .max = IR_ONNX_NEWEST},
        {"float", 0, NULL, "export without quantization", .flag = &in_float},
        {"qdq", 0, NULL, "export with quantization, whatever the target takes", .flag = &qdq},
        {"tflite", 0, NULL, "export as TFLite, whatever the target takes",
            .flag = &request.export.as_tflite},
        {0},
    };
    struct cli cli = {.name = "irshrink",
        .summary = "find the fewest nodes on which another compiler fails or hangs",
        .options = options};
    struct ir_graph *graph =
        cli_parse(&cli, argc, argv) && check_flags(&cli, &request, in_float, qdq)
        ? cli_read_graph(&cli)
        : NULL;

    if (in_float || qdq)
        request.export.form = qdq ? IR_HANDOVER_QDQ : IR_HANDOVER_FLOAT;
    else if (graph != NULL && request.export.opset == 0)
        request.export.as_tflite |= ir_target_of(graph)->handover == IR_PARTS_TFLITE;
    if (graph != NULL)
        cli_shrink(&cli, graph, &request);
    return cli_finish(&cli);
}
