/* Many samples: a thread for each, or all threads in each when there are few. */
#include <omp.h>
#include <stdatomic.h>

#include "libcommon/exec/carry.h"
#include "libcommon/exec/plan.h"

/* Below these, waking another thread takes longer than the work that it would do. */
enum { CYCLES_WORTH_A_TEAM = 2000000, CYCLES_WORTH_A_THREAD = 30000 };
enum { MOST_BACKLOG_BYTES = 16 << 20 };

struct batch {
    const struct ir_plan *plan;
    const struct ir_samples *samples;
    const struct ir_hooks *hooks;
    int64_t first, count;
    struct ir_error *error;
    atomic_bool failed;
};

struct worker {
    struct ir_runner *runner;
    struct ir_tensor *inputs;
    struct ir_carry carry;
    struct ir_team *team;
    int index;
    struct ir_error error;
};

int ir_worker_count(void)
{
    return omp_get_max_threads();
}

/* Samples are loaded straight into the runner's memory. */
static bool equip(struct worker *worker, const struct batch *batch)
{
    const struct ir_plan *plan = batch->plan;
    struct ir_runner *runner = worker->runner = ir_runner_new(plan, &worker->error);

    if (runner == NULL)
        return false;
    runner->worker = worker->index;
    runner->team = worker->team;
    worker->inputs = ir_sample_allocate(&runner->arena, plan->graph, &worker->error);
    for (int i = 0; worker->inputs != NULL && i < plan->graph->inputs.count; i++)
        if (plan->inputs[i]->buffer != NULL)
            worker->inputs[i].data = ir_runner_address(runner, plan->inputs[i]);
    return worker->inputs != NULL
        && ir_carry_begin(
            &runner->arena, plan->graph, batch->samples, &worker->carry, &worker->error);
}

/* NULL on failure, this sample's or an earlier one's. */
static const struct ir_tensor *compute(struct batch *batch, struct worker *worker, int64_t sample)
{
    if (batch->failed || (worker->runner == NULL && !equip(worker, batch))
        || !batch->samples->load(batch->samples, sample, worker->inputs, &worker->error))
        return NULL;
    worker->runner->sample = sample;
    ir_carry_feed(&worker->carry, sample, worker->inputs);

    const struct ir_tensor *outputs =
        ir_runner_run(worker->runner, worker->inputs, batch->hooks, &worker->error);

    if (outputs != NULL)
        ir_carry_keep(&worker->carry, sample, outputs);
    return outputs;
}

static void hand_over(struct batch *batch, int64_t sample, const struct ir_tensor *inputs,
    const struct ir_tensor *outputs)
{
    const struct ir_hooks *hooks = batch->hooks;

    if (!batch->failed && hooks->finish != NULL)
        batch->failed = !hooks->finish(hooks->context, sample, inputs, outputs, batch->error);
    if (hooks->task != NULL)
        ir_progress(batch->error, hooks->task, sample - batch->first + 1, batch->count);
}

/* Called in the samples' order, so the failure that is reported is the first one at any -j. */
static void deliver(
    struct batch *batch, const struct worker *worker, const struct ir_tensor *outputs)
{
    if (batch->failed)
        return;
    if (outputs == NULL)
        batch->failed = !ir_error_adopt(batch->error, &worker->error);
    else
        hand_over(batch, worker->runner->sample, worker->inputs, outputs);
}

static void run_in_turn(struct batch *batch, struct ir_team *team)
{
    struct worker worker = {.team = team, .error.listener = batch->error->listener};

    for (int64_t i = 0; i < batch->count && !batch->failed; i++)
        deliver(batch, &worker, compute(batch, &worker, batch->first + i));
    ir_runner_free(worker.runner);
}

static void run_side_by_side(struct batch *batch, int threads)
{
#pragma omp parallel num_threads(threads)
    {
        struct worker worker = {
            .index = omp_get_thread_num(), .error.listener = batch->error->listener};

#pragma omp for ordered schedule(dynamic) nowait
        for (int64_t i = 0; i < batch->count; i++) {
            const struct ir_tensor *outputs = compute(batch, &worker, batch->first + i);

#pragma omp ordered
            deliver(batch, &worker, outputs);
        }
        ir_runner_free(worker.runner);
    }
}

/* The steps that a thread has run while an earlier stream is still being delivered. */
struct backlog {
    struct ir_arena arena;
    IR_LIST(struct ir_tensor *) steps; /* the inputs of each, and then its outputs */
    size_t bytes;
};

static bool put_aside(struct backlog *backlog, const struct ir_graph *graph, struct worker *worker,
    const struct ir_tensor *outputs)
{
    int inputs = graph->inputs.count, count = inputs + graph->outputs.count;
    struct ir_tensor *copies = IR_NEW(&backlog->arena, struct ir_tensor, count);

    for (int i = 0; i < count; i++) {
        const struct ir_tensor *from = i < inputs ? &worker->inputs[i] : &outputs[i - inputs];

        if (!ir_tensor_copy(&backlog->arena, from, &copies[i], &worker->error))
            return false;
        backlog->bytes += sizeof *from + IR_ALIGNMENT + ir_tensor_bytes(from);
    }
    IR_PUSH(&backlog->arena, backlog->steps, copies);
    return true;
}

/* A thread for each stream. One that gets too far ahead of its turn waits for it. */
static void run_streams(struct batch *batch, int threads)
{
    const struct ir_streams *streams = batch->samples->streams;
    const struct ir_graph *graph = batch->plan->graph;
    bool delivers = batch->hooks->finish != NULL;

#pragma omp parallel num_threads(threads)
    {
        struct worker worker = {
            .index = omp_get_thread_num(), .error.listener = batch->error->listener};

#pragma omp for ordered schedule(dynamic) nowait
        for (int i = 0; i < streams->starts.count; i++) {
            int64_t start = IR_MAX(streams->starts.items[i], batch->first), step = start;
            int64_t end = IR_MIN(ir_stream_end(batch->samples, streams->starts.items[i]),
                batch->first + batch->count);
            struct backlog backlog = {0};
            bool ok = true;

            for (; ok && step < end && backlog.bytes < MOST_BACKLOG_BYTES; step++) {
                const struct ir_tensor *outputs = compute(batch, &worker, step);

                ok = outputs != NULL && (!delivers || put_aside(&backlog, graph, &worker, outputs));
            }
#pragma omp ordered
            {
                IR_EACH (tensors, backlog.steps)
                    hand_over(batch, start++, *tensors, *tensors + graph->inputs.count);
                if (!ok)
                    deliver(batch, &worker, NULL);
                else if (!delivers && start < end)
                    hand_over(batch, end - 1, NULL, NULL);
                for (; step < end && !batch->failed; step++)
                    deliver(batch, &worker, compute(batch, &worker, step));
            }
            ir_arena_clear(&backlog.arena);
        }
        ir_runner_free(worker.runner);
    }
}

static void run_as_team(struct batch *batch, int threads)
{
    struct ir_arena arena = {0};
    struct ir_team *team = ir_team_new(&arena, threads);
    int64_t share = batch->plan->scratch_bytes;
    char *scratch = ir_reserve(&arena, share * (threads - 1), batch->error);

    batch->failed = scratch == NULL;
#pragma omp parallel num_threads(threads) if (scratch != NULL)
    if (omp_get_thread_num() == 0) {
        run_in_turn(batch, team);
        ir_team_dismiss(team);
    } else {
        ir_team_serve(team, scratch + share * (omp_get_thread_num() - 1));
    }
    ir_arena_clear(&arena);
}

bool ir_plan_run(const struct ir_plan *plan, const struct ir_samples *samples, int64_t first,
    int64_t count, const struct ir_hooks *hooks, struct ir_error *error)
{
    static const struct ir_hooks no_hooks;
    struct batch batch = {plan, samples, hooks ? hooks : &no_hooks, first, count, error};
    int threads = omp_in_parallel() ? 1 : ir_worker_count();
    /* What can run at the same time. */
    int64_t apart = samples->streams != NULL ? samples->streams->starts.count : count;

    if (2 * apart <= threads && plan->cycles >= CYCLES_WORTH_A_TEAM)
        run_as_team(&batch, threads);
    else if (threads > 1 && apart > 1 && samples->streams != NULL)
        run_streams(&batch, (int)IR_MIN(apart, threads));
    else if (threads > 1 && apart > 1 && plan->cycles >= CYCLES_WORTH_A_THREAD)
        run_side_by_side(&batch, (int)IR_MIN(count, threads));
    else
        run_in_turn(&batch, NULL);
    return !batch.failed;
}
