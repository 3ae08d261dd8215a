/* irsim: run samples through a graph, and time it if it is mapped. */
#include <math.h>

#include "cmd/shared/accuracy.h"
#include "cmd/shared/task.h"
#include "libcommon/exec/exec.h"
#include "libcommon/exec/finite.h"
#include "libcommon/exec/results.h"
#include "libcommon/kernels/host/kernels.h"
#include "libcommon/mapping/check.h"
#include "libcommon/mapping/timing.h"
#include "libcommon/quant/statistics.h"

struct simulation {
    struct ir_graph *graph;
    struct ir_data *data;
    const char *save;
    bool check_mapping;
    struct cli_accuracy accuracy;
    struct cli_task task;
    struct ir_results *results;
    struct ir_npz_writer *writer;
    bool saw_nan;
};

static bool holds_nan(const struct ir_tensor *tensor)
{
    int64_t count = ir_all_finite(tensor) ? 0 : ir_tensor_elements(tensor);

    for (int64_t i = 0; i < count; i++)
        if (isnan(ir_tensor_real(tensor, i)))
            return true;
    return false;
}

static bool take_outputs(void *context, int64_t sample, const struct ir_tensor *inputs,
    const struct ir_tensor *outputs, struct ir_error *error)
{
    struct simulation *sim = context;
    ir_value_list values = sim->graph->outputs;

    (void)inputs;
    ir_results_add(sim->results, outputs);
    for (int i = 0; !sim->saw_nan && i < values.count; i++) {
        sim->saw_nan = holds_nan(&outputs[i]);
        if (sim->saw_nan)
            ir_note(error, IR_WARNING, "output \"%s\" holds NaN, first for sample number %lld",
                values.items[i]->name, (long long)sample + 1);
    }
    for (int i = 0; sim->writer != NULL && i < values.count; i++)
        if (!ir_npz_append(sim->writer, values.items[i]->name, &outputs[i], error))
            return false;
    return true;
}

static bool run_samples(struct cli *cli, struct simulation *sim)
{
    struct ir_error *error = &cli->error;
    struct ir_plan_options options = {sim->accuracy.in_float, .kernels = ir_kernels_choose(error)};
    struct ir_hooks hooks = {.finish = take_outputs, .context = sim, .task = "simulating"};
    struct ir_plan *plan = options.kernels ? ir_plan_new(sim->graph, &options, error) : NULL;

    if (plan != NULL) {
        ir_note(
            error, IR_DETAIL, "kernels: %s; threads: %d", options.kernels->name, ir_worker_count());
        ir_plan_note_slow_layers(plan, error);
    }
    sim->results = ir_results_new(&cli->arena, sim->graph);

    bool ok = plan != NULL && (sim->data = cli_open_data(cli, sim->graph)) != NULL
        && cli_open_task(cli, sim->graph, sim->data, &sim->task)
        && (sim->save == NULL
            || (sim->writer = ir_npz_begin(sim->save, sim->data->stacking, error)) != NULL)
        && ir_plan_run(plan, &sim->data->samples, 0, sim->data->samples.count, &hooks, error);

    ir_plan_free(plan);
    if (ok)
        ir_results_store(sim->results, sim->graph);
    return ok;
}

/* What --save names is replaced only once every check has passed and the IR is written. */
static bool run_and_write(struct cli *cli, struct simulation *sim, bool writes)
{
    bool ok = (cli->data->sources.count > 0 ? run_samples(cli, sim)
                                            : cli_open_task(cli, sim->graph, NULL, &sim->task))
        && cli_measure_task(cli, sim->graph, sim->data, &sim->task)
        && cli_measure_accuracy(cli, sim->graph, sim->data, &sim->accuracy)
        && (!sim->check_mapping
            || ir_check_mapping(
                sim->graph, sim->data != NULL ? &sim->data->samples : NULL, &cli->error))
        && ir_time(sim->graph, &cli->error) && ir_npz_seal(sim->writer, &cli->error)
        && (!writes || cli_write_graph(cli, sim->graph));

    return ir_npz_end(sim->writer, ok, &cli->error);
}

static bool simulate(struct cli *cli, struct simulation *sim)
{
    const struct cli_accuracy *accuracy = &sim->accuracy;
    bool has_samples = cli->data->sources.count > 0;
    bool has_other_result = sim->save != NULL || sim->check_mapping || accuracy->compare
        || sim->task.labels != NULL || (has_samples && sim->task.kind != IR_NO_TASK)
        || accuracy->against != NULL;
    bool writes = !(has_other_result && cli_output_is_terminal(cli));

    if (sim->save != NULL && !has_samples)
        return ir_reject_at(&cli->error, "--save", "name the samples with -i DATA",
            "there are no samples, so there are no outputs to save");
    if (accuracy->against == NULL)
        cli_note_unused(cli, "tolerance", "without --against");
    if (!has_samples)
        cli_note_unused(cli, "float", "without samples");
    return cli_expect_own_file(cli, "--save", sim->save)
        && (!writes || cli_expect_binary_output(cli)) && (sim->graph = cli_read_graph(cli)) != NULL
        && run_and_write(cli, sim, writes);
}

int main(int argc, char **argv)
{
    struct simulation sim = {.accuracy.tolerance_db = CLI_TOLERANCE_DB, .task = CLI_NO_TASK};
    struct ir_data_options data = {.reads_every_sample = true};
    const struct cli_option options[] = {
        {"input", 'i', "DATA", "the samples to run; without any it only times",
            .repeated = &data.sources},
        {"save", 0, "OUT.npz", "save every sample's outputs, by name", .text = &sim.save},
        {"float", 0, NULL, "ignore quantization, and use the float weights",
            .flag = &sim.accuracy.in_float},
        CLI_TASK_OPTIONS(sim.task),
        CLI_ACCURACY_OPTIONS(sim.accuracy),
        {"check-mapping", 0, NULL, "run a sample through the planned tiles and addresses",
            .flag = &sim.check_mapping},
        {0},
    };
    struct cli cli = {"irsim", "run samples through a graph, and time it if it is mapped",
        .options = options, .data = &data};

    if (cli_parse(&cli, argc, argv))
        simulate(&cli, &sim);
    return cli_finish(&cli);
}
