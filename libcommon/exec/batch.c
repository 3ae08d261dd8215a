/* Many samples: a thread for each, or all threads in each when there are few. */
#include <omp.h>
#include <stdatomic.h>

#include "libcommon/exec/carry.h"
#include "libcommon/exec/plan.h"
#include "libcommon/exec/turns.h"

/* Below these, waking another thread takes longer than the work that it would do. */
enum { CYCLES_WORTH_A_TEAM = 2000000, CYCLES_WORTH_A_THREAD = 30000 };
enum { BACKLOG_BYTES_A_THREAD = 16 << 20 };

struct batch {
    const struct ir_plan *plan;
    const struct ir_samples *samples;
    const struct ir_hooks *hooks;
    int64_t first, count;
    struct ir_error *error;
    atomic_bool failed;
    struct ir_turns *turns; /* one for each stream, or for each sample where there are none */
    _Atomic int64_t spare_bytes; /* for results that wait for their turn */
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
        if (ir_runner_input_room(runner, i) != NULL)
            worker->inputs[i].data = ir_runner_input_room(runner, i);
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

/* What a thread has computed of a stream, or of a sample that stands alone, ahead of its turn. */
struct backlog {
    struct ir_arena arena;
    int64_t first;
    IR_LIST(struct ir_tensor *) steps; /* the inputs of each, and then its outputs */
    int64_t bytes;
};

/* False if there is no room. Nothing is copied for a caller who takes no results. */
static bool put_aside(struct batch *batch, struct backlog *backlog, const struct ir_tensor *inputs,
    const struct ir_tensor *outputs)
{
    const struct ir_graph *graph = batch->plan->graph;
    int given = graph->inputs.count;
    int count = batch->hooks->finish != NULL ? given + graph->outputs.count : 0;
    struct ir_tensor *copies = IR_NEW(&backlog->arena, struct ir_tensor, count);

    for (int i = 0; i < count; i++) {
        const struct ir_tensor *from = i < given ? &inputs[i] : &outputs[i - given];
        int64_t bytes = (int64_t)(sizeof *from + IR_ALIGNMENT + ir_tensor_bytes(from));

        backlog->bytes += bytes;
        if (atomic_fetch_sub(&batch->spare_bytes, bytes) < bytes
            || !ir_tensor_copy(&backlog->arena, from, &copies[i], &(struct ir_error){0}))
            return false;
    }
    IR_PUSH(&backlog->arena, backlog->steps, copies);
    return true;
}

static void catch_up(struct batch *batch, struct backlog *backlog)
{
    IR_EACH (tensors, backlog->steps)
        hand_over(batch, backlog->first++, *tensors,
            batch->hooks->finish != NULL ? *tensors + batch->plan->graph->inputs.count : NULL);
    backlog->steps.count = 0;
}

static void settle(void *context, void *parcel)
{
    struct batch *batch = context;
    struct backlog *backlog = parcel;

    catch_up(batch, backlog);
    batch->spare_bytes += backlog->bytes;
    ir_arena_clear(&backlog->arena);
}

static void take_turn(struct batch *batch, struct worker *worker, int64_t turn)
{
    const struct ir_streams *streams = batch->samples->streams;
    int64_t start = streams != NULL ? streams->starts.items[turn] : batch->first + turn;
    int64_t end = IR_MIN(streams != NULL ? ir_stream_end(batch->samples, start) : start + 1,
        batch->first + batch->count);
    struct ir_arena arena = {0};
    struct backlog *backlog = IR_NEW(&arena, struct backlog, 1);

    *backlog = (struct backlog){arena, IR_MAX(start, batch->first)};
    for (int64_t step = backlog->first; step < end && !batch->failed; step++) {
        const struct ir_tensor *outputs = compute(batch, worker, step);

        if (outputs != NULL && !ir_turn_has_come(batch->turns, turn)
            && put_aside(batch, backlog, worker->inputs, outputs))
            continue;
        ir_turn_await(batch->turns, turn);
        catch_up(batch, backlog);
        deliver(batch, worker, outputs);
    }
    ir_turn_end(batch->turns, turn, backlog);
}

/* A thread that is done early goes on to the next sample or stream, so a slow core holds none up.
 */
static void run_side_by_side(struct batch *batch, int64_t apart, int threads)
{
    struct ir_arena arena = {0};
    _Atomic int64_t next = 0;

    batch->turns = ir_turns_new(&arena, settle, batch);
    batch->spare_bytes = (int64_t)BACKLOG_BYTES_A_THREAD * threads;
#pragma omp parallel num_threads(threads)
    {
        struct worker worker = {
            .index = omp_get_thread_num(), .error.listener = batch->error->listener};

        for (int64_t turn; !batch->failed && (turn = next++) < apart;)
            take_turn(batch, &worker, turn);
        ir_runner_free(worker.runner);
    }
    ir_arena_clear(&arena);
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
    else if (threads > 1 && apart > 1
        && (samples->streams != NULL || plan->cycles >= CYCLES_WORTH_A_THREAD))
        run_side_by_side(&batch, apart, (int)IR_MIN(apart, threads));
    else
        run_in_turn(&batch, NULL);
    return !batch.failed;
}
