/* ir2onnx: export an IR as one ONNX model, or as a folder of parts for a vendor's compiler. */
#include "cmd/shared/splitting.h"
#include "formats/onnx/onnx.h"
#include "libcommon/graph/state.h"
#include "libcommon/reproduce/scrub.h"
#include "libcommon/target/verdict.h"

struct request {
    struct ir_onnx_options onnx;
    struct ir_data_options data;
    struct ir_handover_options handover;
    bool qdq, scrub;
};

static bool check_flags(struct cli *cli, const struct request *request)
{
    if (request->qdq && request->onnx.float_form)
        return ir_reject_at(&cli->error, "--float", "give one of them", "it contradicts --qdq");
    if (request->handover.folder != NULL && request->onnx.external_data)
        return ir_reject_at(&cli->error, "--split", "drop --external-data",
            "it names and lays out the files in its folder by itself");
    if (request->handover.folder == NULL)
        cli_note_unused(cli, "qdq", "without --split: a whole model keeps its quantization");
    return cli_check_export(cli, &request->handover, request->scrub);
}

static bool write_parts(struct cli *cli, struct ir_graph *graph, const struct request *request)
{
    struct ir_handover_options options = request->handover;

    options.opset = request->onnx.opset;
    if (request->qdq || request->onnx.float_form)
        options.form = request->qdq ? IR_HANDOVER_QDQ : IR_HANDOVER_FLOAT;
    return cli_split(cli, graph, options);
}

static bool starts_from_zeros(const struct ir_state *state)
{
    for (int64_t i = 0; state->first.data != NULL && i < ir_tensor_elements(&state->first); i++)
        if (ir_tensor_real(&state->first, i) != 0)
            return false;
    return true;
}

/* ONNX has no state, so the caller must be told what to feed back. */
static void write_whole(struct cli *cli, const struct ir_graph *graph, struct request *request)
{
    ir_state_list states = ir_states_of(&cli->arena, graph);

    if (!ir_onnx_write(graph, cli->output, &request->onnx, &cli->error))
        return;
    IR_EACH (state, states)
        ir_note(&cli->error, IR_NOTE,
            "give input \"%s\" output \"%s\" of the run before, and at first %s",
            state->input->name, state->output->name,
            starts_from_zeros(state) ? "zeros"
                                     : "the value that the manifest of --split DIR holds");
}

int main(int argc, char **argv)
{
    struct request request = {0};
    const struct cli_option options[] = {
        {"opset", 0, "N", "write this opset instead of the target's or the source's",
            .integer = &request.onnx.opset, .min = IR_ONNX_OLDEST_WRITTEN, .max = IR_ONNX_NEWEST},
        {"float", 0, NULL, "leave quantization out", .flag = &request.onnx.float_form},
        {"qdq", 0, NULL, "write quantization even where the target's compiler does its own",
            .flag = &request.qdq},
        {"external-data", 0, NULL, "put the weights in FILE.data, as for a model over 2 GB",
            .flag = &request.onnx.external_data},
        CLI_SPLIT_OPTIONS(request.handover, request.data),
        {"scrub", 0, NULL, "replace the weights by random ones and remove all names",
            .flag = &request.scrub},
        {0},
    };
    struct cli cli = {.name = "ir2onnx",
        .summary = "write an IR as standard ONNX, whole or in parts",
        .options = options,
        .data = &request.data};
    struct ir_graph *graph =
        cli_parse(&cli, argc, argv) && check_flags(&cli, &request) ? cli_read_graph(&cli) : NULL;

    if (graph == NULL || (request.scrub && !ir_scrub(graph, &cli.error)))
        return cli_finish(&cli);
    ir_warn_of_importer(graph, &cli.error);
    if (request.handover.folder != NULL)
        write_parts(&cli, graph, &request);
    else
        write_whole(&cli, graph, &request);
    return cli_finish(&cli);
}
