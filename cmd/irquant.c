/* irquant: quantize a model by its target's scheme. */
#include <math.h>

#include "cmd/shared/cli.h"
#include "cmd/shared/task.h"
#include "formats/data/image.h"
#include "formats/statistics/statistics.h"
#include "libcommon/quant/quantize.h"
#include "libcommon/quant/scheme.h"

enum { NOT_GIVEN = -1 };

struct request {
    struct ir_data_options data;
    const struct ir_data *opened; /* NULL without -c */
    struct ir_quantize_options options;
    struct cli_task task;
    const char *max_loss;
    ir_string_list statistics;
    const struct ir_image_form **byte_forms; /* by input, for images with --io uint8 */
    int method, weight_bits, activation_bits, port_type;
    bool collect;
};

static bool settle_options(struct cli *cli, struct request *r)
{
    struct ir_quantize_options *options = &r->options;
    bool merges = r->statistics.count > 0, has_samples = r->data.sources.count > 0;

    if (merges && has_samples)
        return ir_reject_at(&cli->error, "--stats",
            "collect those samples too, and merge that file", "statistics take the place of -c");
    if (r->collect && !merges && !has_samples)
        return ir_reject_at(&cli->error, "--collect", "give one shard of the samples with -c DATA",
            "there is nothing to collect statistics from");
    if (merges && (r->method == IR_METHOD_AUTO || options->min_sqnr != 0 || r->max_loss != NULL))
        return ir_reject_at(&cli->error, "--stats",
            "use --method minmax, percentile, entropy or mse, or give the samples with -c",
            "%s runs the samples again, which statistics cannot stand in for",
            r->method == IR_METHOD_AUTO ? "--method auto"
                : r->max_loss != NULL   ? "--max-loss"
                                        : "--min-sqnr");
    if (!(options->min_sqnr >= 0))
        return ir_reject_at(&cli->error, "--min-sqnr", "give a positive number of decibels",
            "%g dB is more noise than signal", options->min_sqnr);
    options->limits_loss = r->max_loss != NULL && !r->collect;
    if (r->max_loss != NULL && !cli_parse_loss(cli, "--max-loss", r->max_loss, &options->max_loss))
        return false;
    if (r->max_loss == NULL && !r->collect)
        cli_note_unused(cli, "labels", "without --max-loss");
    if (r->collect)
        cli_note_unused(cli,
            "method weight-bits activation-bits per-tensor keep-float min-sqnr max-loss io",
            "with --collect");
    if (r->method != NOT_GIVEN)
        options->method = r->method;
    else if (merges)
        options->method = IR_METHOD_MINMAX;
    if (r->weight_bits != NOT_GIVEN)
        options->weight_bits = r->weight_bits == 0 ? 8 : 4;
    if (r->activation_bits != NOT_GIVEN)
        options->activation_bits = r->activation_bits == 0 ? 8 : 16;
    if (r->port_type != NOT_GIVEN)
        options->port_type = r->port_type == 0 ? IR_I8 : IR_U8;
    return !r->collect || cli_expect_own_file(cli, "--output", cli->output);
}

static const struct ir_range *byte_ranges(
    struct ir_arena *arena, const struct ir_image_form **forms, int count)
{
    struct ir_range *ranges = IR_NEW(arena, struct ir_range, count);

    for (int i = 0; i < count; i++) {
        if (forms[i] == NULL)
            continue;

        float std = forms[i]->std[0], zero = roundf(forms[i]->mean[0]);

        if (std > 0 && zero >= 0 && zero <= 255 && ir_image_takes_bytes(forms[i], 1.0 / std, zero))
            ranges[i] = (struct ir_range){(0 - zero) / std, (255 - zero) / std};
    }
    return ranges;
}

static void note_converted_bytes(
    struct cli *cli, const struct request *r, const struct ir_graph *graph)
{
    for (int i = 0; r->byte_forms != NULL && i < graph->inputs.count; i++) {
        const struct ir_value *input = graph->inputs.items[i];
        const struct ir_quant *grid = input->quant;

        if (r->byte_forms[i] != NULL && input->integer_port && grid != NULL
            && !ir_image_takes_bytes(r->byte_forms[i], grid->scales[0], grid->zero_points[0]))
            ir_note(&cli->error, IR_NOTE,
                "input \"%s\" does not take an image's bytes as they are; convert each with "
                "round((byte - MEAN) / STD / %.9g) + %d, clamped to 0..255",
                input->name, grid->scales[0], grid->zero_points[0]);
    }
}

static bool open_task(
    struct cli *cli, struct request *r, struct ir_graph *graph, const struct ir_data *data)
{
    if (r->collect)
        return true;
    if (!cli_open_task(cli, graph, data, &r->task))
        return false;
    if (r->task.truth != NULL && r->task.truth->get != NULL)
        r->options.labels = r->task.truth;
    return !r->options.limits_loss || cli_need_task(cli, graph, "--max-loss");
}

static bool open_calibration(struct cli *cli, struct request *r, struct ir_graph *graph)
{
    if (r->collect || r->statistics.count > 0) {
        if (ir_graph_is_quantized(graph) && !ir_can_quantize_again(graph))
            return ir_fail_at(&cli->error, r->collect ? "--collect" : "--stats",
                "run irquant without it", "the model is quantized already and needs no statistics");
        if (!ir_quantize_prepare(graph, &cli->error))
            return false;
    }
    if (r->statistics.count > 0) {
        r->options.statistics = ir_statistics_read(graph, &r->statistics, &cli->error);
        return r->options.statistics != NULL && open_task(cli, r, graph, NULL);
    }
    if (r->data.sources.count == 0)
        return open_task(cli, r, graph, NULL);

    r->data.reads_every_sample = !r->collect && r->options.method != IR_METHOD_AUTO;

    const struct ir_data *data = r->opened = cli_open_data(cli, graph);
    if (data == NULL)
        return false;
    r->options.samples = &data->samples;
    if (r->options.port_type == IR_U8) {
        r->byte_forms = data->image_forms;
        r->options.byte_ranges = byte_ranges(&cli->arena, r->byte_forms, graph->inputs.count);
    }
    return open_task(cli, r, graph, data);
}

static bool write_statistics(struct cli *cli, const struct request *r, const struct ir_graph *graph)
{
    const struct ir_statistics *statistics = r->options.statistics != NULL
        ? r->options.statistics
        : ir_quantize_collect(graph, r->options.samples, &cli->error);
    struct ir_output output;

    if (statistics == NULL || !ir_output_open(&output, cli->output, &cli->error))
        return false;
    ir_statistics_write(graph, statistics, output.stream);
    return ir_output_close(&output, true, &cli->error);
}

static bool run(struct cli *cli, struct request *r)
{
    struct ir_graph *graph = cli_read_graph(cli);

    if (graph == NULL || !open_calibration(cli, r, graph))
        return false;
    if (r->collect)
        return write_statistics(cli, r, graph);
    graph = ir_quantize_graph(graph, &r->options, &cli->error);
    if (graph != NULL)
        note_converted_bytes(cli, r, graph);
    return graph != NULL && (r->opened == NULL || ir_data_check_rest(r->opened, &cli->error))
        && cli_write_graph(cli, graph);
}

int main(int argc, char **argv)
{
    struct request r = {.task = CLI_NO_TASK,
        .method = NOT_GIVEN,
        .weight_bits = NOT_GIVEN,
        .activation_bits = NOT_GIVEN,
        .port_type = NOT_GIVEN};
    const struct cli_option options[] = {
        {"calibration", 'c', "DATA", "samples like those the model will see",
            .repeated = &r.data.sources},
        {"method", 0, "auto|minmax|percentile|entropy|mse",
            "the most accurate recipe (auto), or one fast range rule", .choice = &r.method},
        {"weight-bits", 0, "8|4", "the width of weights", .choice = &r.weight_bits},
        {"activation-bits", 0, "8|16", "the width of activations", .choice = &r.activation_bits},
        {"per-tensor", 0, NULL, "one weight scale for a layer, not one for each channel",
            .flag = &r.options.per_tensor},
        {"keep-float", 0, "GLOB", "leave the layers with matching node names in float",
            .repeated = &r.options.keep_float},
        {"min-sqnr", 0, "DB", "raise the precision of layers until every output reaches this",
            .real = &r.options.min_sqnr},
        {"max-loss", 0, "LOSS", "the same until the task loses no more than this, such as 1%",
            .text = &r.max_loss},
        {"io", 0, "int8|uint8", "make the model's inputs and outputs integers",
            .choice = &r.port_type},
        {"collect", 0, NULL, "write mergeable statistics of the samples, not a model",
            .flag = &r.collect},
        {"stats", 0, "FILE", "calibrate from statistics; repeat it to merge files",
            .repeated = &r.statistics},
        CLI_TASK_OPTIONS(r.task),
        {0},
    };
    struct cli cli = {.name = "irquant",
        .summary = "quantize a model by its target's scheme",
        .options = options,
        .data = &r.data};

    if (cli_parse(&cli, argc, argv) && settle_options(&cli, &r) && cli_expect_binary_output(&cli))
        run(&cli, &r);
    return cli_finish(&cli);
}
