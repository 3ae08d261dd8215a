/* The samples that a search keeps in memory. */
#include <math.h>
#include <string.h>

#include "libcommon/base/random.h"
#include "libcommon/exec/carry.h"
#include "libcommon/ops/op.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/judge.h"
#include "libcommon/quant/states.h"

#define MOST_BYTES 256e6
#define MOST_WORK_PER_PASS 2.5e11
#define CHEAP_WORK 2e8

enum { FEWEST_WANTED = 8, MOST_SAMPLES = 512, MOST_BLENDS = 256 };
enum { FEWEST_TO_SHARE = 6, UNSEEN_OF = 4, CHOOSING_OF = 6 };
/* Errors build up in a state, so a stretch is long; and steps are alike, so more are needed. */
enum { MOST_STEPS = 2048, FEWEST_STRETCHES = 4, LONGEST_BLOCK = 16 };
enum { TRIED_OF = 16, MOST_TRIED = 32 };

struct subset {
    int input_count;
    IR_LIST(const struct ir_tensor *) samples;
    IR_LIST(int64_t) numbers; /* in the data; none for steps */
    /* Stretches of consecutive steps, each of which starts from the float model's state. */
    struct ir_streams stretches;
};

struct ir_effort ir_work_of(const struct ir_graph *graph)
{
    enum { PER_ELEMENT = 30, PER_NODE = 5000, PER_WEIGHT = 100, PER_PLANNED_NODE = 200000 };
    struct ir_effort work = {1, 1};

    IR_EACH_NODE (node, graph) {
        const struct ir_value *output = ir_output(node, 0);
        const struct ir_tensor *weights = ir_input_constant(node, 1);

        work.per_sample += (double)ir_node_macs(node) + PER_NODE
            + (output != NULL ? PER_ELEMENT * fmax((double)ir_shape_elements(&output->shape), 0)
                              : 0);
        work.per_plan += PER_PLANNED_NODE
            + (weights != NULL ? PER_WEIGHT * (double)ir_tensor_elements(weights) : 0);
    }
    return work;
}

static bool load_from_subset(const struct ir_samples *samples, int64_t index,
    struct ir_tensor *inputs, struct ir_error *error)
{
    const struct subset *subset = samples->context;

    (void)error;
    for (int i = 0; i < subset->input_count; i++) {
        const struct ir_tensor *kept = &subset->samples.items[index][i];

        memcpy(inputs[i].data, kept->data, ir_tensor_bytes(kept));
    }
    return true;
}

static double bytes_of(const ir_value_list *values)
{
    double bytes = 0;

    IR_EACH (value, *values)
        bytes += fmax((double)ir_shape_elements(&(*value)->shape), 1) * sizeof(float);
    return bytes;
}

static int64_t wanted_count(const struct ir_graph *graph)
{
    double by_memory = MOST_BYTES / (1 + bytes_of(&graph->inputs) + bytes_of(&graph->outputs));
    double by_work = MOST_WORK_PER_PASS / ir_work_of(graph).per_sample;

    return (int64_t)fmax(
        fmin(fmin(by_memory, by_work), ir_has_states(graph) ? MOST_STEPS : MOST_SAMPLES),
        FEWEST_WANTED);
}

static struct ir_samples samples_of(struct subset *subset, bool is_random)
{
    return (struct ir_samples){subset->samples.count, is_random, load_from_subset, subset,
        subset->stretches.is_carried != NULL ? &subset->stretches : NULL};
}

static void add_sample(
    struct ir_arena *arena, struct subset *subset, const struct ir_tensor *sample, bool is_start)
{
    if (is_start)
        IR_PUSH(arena, subset->stretches.starts, subset->samples.count);
    IR_PUSH(arena, subset->samples, sample);
}

/* The number of pick `i`, where `wanted` are taken of `count`. */
static int64_t evenly_spread(int64_t i, int64_t wanted, int64_t count)
{
    return i * count / wanted;
}

struct recorder {
    struct ir_arena *arena;
    const struct ir_samples *samples;
    struct subset *picked;
    int64_t wanted, longest, left; /* in steps; the last is of the stretch at hand */
};

/* A stretch begins whenever the picks fall behind. */
static bool record_step(struct recorder *r, const struct ir_graph *graph, int64_t step,
    const struct ir_tensor *inputs, struct ir_error *error)
{
    bool is_start = r->left == 0;

    if (!ir_sample_is_usable(graph, inputs))
        return ir_reject_unusable_step(step, error);
    if (is_start && step < evenly_spread(r->picked->samples.count, r->wanted, r->samples->count))
        return true;
    if (is_start)
        r->left = IR_MIN(r->longest, ir_stream_end(r->samples, step) - step);
    r->left--;

    struct ir_tensor *copies = IR_NEW(r->arena, struct ir_tensor, graph->inputs.count);

    add_sample(r->arena, r->picked, copies, is_start);
    for (int i = 0; i < graph->inputs.count; i++)
        if (!ir_tensor_copy(r->arena, &inputs[i], &copies[i], error))
            return false;
    return true;
}

/* Runs the float model along the streams, so that each step is kept with its true state. */
static bool record_stretches(
    struct recorder *r, const struct ir_graph *whole, struct ir_error *error)
{
    struct ir_arena scratch = {0};
    const struct ir_graph *graph = ir_runnable_part(&scratch, whole);
    struct ir_plan *plan = ir_plan_new(graph, &(struct ir_plan_options){.in_float = true}, error);
    struct ir_runner *runner = plan != NULL ? ir_runner_new(plan, error) : NULL;
    struct ir_tensor *inputs = runner != NULL ? ir_sample_allocate(&scratch, graph, error) : NULL;
    struct ir_carry carry;
    bool ok = inputs != NULL && ir_carry_begin(&scratch, graph, r->samples, &carry, error);

    r->picked->stretches.is_carried = r->samples->streams->is_carried;
    for (int64_t step = 0;
         ok && step < r->samples->count && (r->left > 0 || r->picked->samples.count < r->wanted);
         step++) {
        const struct ir_tensor *outputs =
            ir_carry_run(&carry, runner, r->samples, step, inputs, error);

        ok = outputs != NULL && record_step(r, graph, step, inputs, error);
    }
    ir_runner_free(runner);
    ir_plan_free(plan);
    ir_arena_clear(&scratch);
    return ok;
}

/* Usable samples, spread evenly over the data. NULL on failure. */
static struct subset *pick(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, int64_t wanted, struct ir_error *error)
{
    struct subset *picked = IR_NEW(arena, struct subset, 1);
    struct ir_tensor *room = NULL;

    wanted = IR_MIN(wanted, samples->count);
    picked->input_count = graph->inputs.count;
    if (samples->streams != NULL) {
        struct recorder recorder = {arena, samples, picked, wanted,
            wanted < samples->count ? IR_CEIL_DIV(wanted, FEWEST_STRETCHES) : wanted};

        return record_stretches(&recorder, graph, error) ? picked : NULL;
    }
    for (int64_t index = 0; index < samples->count; index++) {
        if (index < evenly_spread(picked->samples.count, wanted, samples->count))
            continue;
        room = room != NULL ? room : ir_sample_allocate(arena, graph, error);
        if (room == NULL || !samples->load(samples, index, room, error))
            return NULL;
        if (ir_sample_is_usable(graph, room)) {
            add_sample(arena, picked, room, true);
            IR_PUSH(arena, picked->numbers, index);
            room = NULL;
        }
    }
    return picked;
}

/* Some of another source's samples. */
struct view {
    struct ir_samples source;
    IR_LIST(int64_t) numbers;
};

static bool load_from_view(const struct ir_samples *samples, int64_t index,
    struct ir_tensor *inputs, struct ir_error *error)
{
    const struct view *view = samples->context;

    return view->source.load(&view->source, view->numbers.items[index], inputs, error);
}

static struct ir_samples samples_in_view(struct ir_arena *arena, struct view view)
{
    return (struct ir_samples){view.numbers.count, view.source.is_random, load_from_view,
        ir_arena_copy(arena, &view, sizeof view)};
}

struct ir_samples ir_thinned_samples(
    struct ir_arena *arena, const struct ir_samples *samples, int64_t most)
{
    struct view view = {*samples};
    int64_t count = IR_MIN(most, samples->count);

    for (int64_t i = 0; i < count; i++)
        IR_PUSH(arena, view.numbers, evenly_spread(i, count, samples->count));
    return samples_in_view(arena, view);
}

/* Sets of what a sample is for. */
enum { LEARNING = 1, CHOOSING = 2, UNSEEN = 4 };

/*
 * They are shuffled, since any stride may be the data's own. A drift shows only late, so the steps
 * of a stream are dealt in blocks all along it.
 */
static unsigned *deal_purposes(struct ir_arena *arena, int count, bool are_steps)
{
    int block = are_steps ? IR_MAX(IR_MIN(count / FEWEST_TO_SHARE, LONGEST_BLOCK), 1) : 1;
    int blocks = IR_CEIL_DIV(count, block);
    int unseen = blocks >= FEWEST_TO_SHARE ? blocks / UNSEEN_OF : 0;
    int choosing = unseen > 0 ? blocks / CHOOSING_OF : blocks / 3;
    unsigned *by_block = IR_NEW(arena, unsigned, blocks + 1),
             *purposes = IR_NEW(arena, unsigned, count + 1);
    struct ir_random random = {1};

    for (int i = 0; i < blocks; i++) {
        int64_t place = ir_random_int(&random, 0, i);

        by_block[i] = by_block[place];
        by_block[place] = i < unseen ? UNSEEN : i < unseen + choosing ? CHOOSING : LEARNING;
    }
    for (int i = 0; i < count; i++)
        purposes[i] = by_block[i / block];
    return purposes;
}

static struct ir_samples those_for(
    struct ir_arena *arena, const struct subset *all, const unsigned *purposes, unsigned wanted)
{
    struct subset *some = IR_NEW(arena, struct subset, 1);

    some->input_count = all->input_count;
    some->stretches.is_carried = all->stretches.is_carried;
    for (int i = 0, begun = 0; i < all->samples.count; i++) {
        bool is_start =
            begun < all->stretches.starts.count && all->stretches.starts.items[begun] == i;

        begun += is_start;
        if (!(purposes[i] & wanted))
            continue;
        add_sample(arena, some, all->samples.items[i], is_start || !(purposes[i - 1] & wanted));
        if (all->numbers.count > 0)
            IR_PUSH(arena, some->numbers, all->numbers.items[i]);
    }
    return samples_of(some, false);
}

/* A judge of steps runs all the others too, for the state that they leave. */
static struct ir_samples judges_among(
    struct ir_arena *arena, const struct subset *all, const unsigned *purposes, unsigned wanted)
{
    struct ir_samples some = those_for(arena, all, purposes, wanted);

    if (all->stretches.is_carried == NULL || some.count == 0)
        return some;

    struct subset *whole = ir_arena_copy(arena, all, sizeof *all);
    bool *is_lead_in = IR_NEW(arena, bool, all->samples.count);

    for (int i = 0; i < all->samples.count; i++)
        is_lead_in[i] = !(purposes[i] & wanted);
    whole->stretches.is_lead_in = is_lead_in;
    return samples_of(whole, false);
}

static struct ir_samples rest_of(struct ir_arena *arena, const struct ir_samples *samples,
    const struct subset *all, const unsigned *purposes)
{
    struct view view = {*samples};

    for (int64_t number = 0, i = 0; number < samples->count; number++) {
        bool is_picked = i < all->numbers.count && all->numbers.items[i] == number;

        if (!is_picked || purposes[i] == CHOOSING)
            IR_PUSH(arena, view.numbers, number);
        i += is_picked;
    }
    return samples_in_view(arena, view);
}

bool ir_pool_fill(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_sample_pool *pool, struct ir_error *error)
{
    struct subset *all = pick(arena, graph, samples, wanted_count(graph), error);

    if (all == NULL || all->samples.count == 0)
        return all != NULL && ir_reject_unusable_samples(samples->count, error);

    const unsigned *purposes = deal_purposes(arena, all->samples.count, samples->streams != NULL);

    pool->all = samples_of(all, samples->is_random);
    pool->learning = pool->taught = those_for(arena, all, purposes, LEARNING);
    pool->learning.is_random = samples->is_random;
    pool->choosing = judges_among(arena, all, purposes, CHOOSING);
    pool->unseen = judges_among(arena, all, purposes, UNSEEN);
    pool->numbers = all->numbers.items;
    pool->unseen_numbers = ((const struct subset *)pool->unseen.context)->numbers.items;
    if (pool->choosing.count == 0)
        pool->choosing = pool->all;
    if (pool->unseen.count == 0)
        return true;
    pool->taught = those_for(arena, all, purposes, LEARNING | CHOOSING);
    pool->rest = samples->streams != NULL ? those_for(arena, all, purposes, CHOOSING)
                                          : rest_of(arena, samples, all, purposes);
    return true;
}

static int64_t few_of(const struct ir_graph *graph, int64_t count)
{
    int64_t cheap = (int64_t)(CHEAP_WORK / ir_work_of(graph).per_sample);

    return IR_MIN(IR_MIN(IR_MAX(cheap, IR_CEIL_DIV(count, TRIED_OF)), MOST_TRIED), count);
}

ir_sample_numbers ir_numbers_of_few(
    struct ir_arena *arena, const struct ir_graph *graph, int64_t count)
{
    ir_sample_numbers numbers = {0};

    for (int64_t i = 0, wanted = few_of(graph, count); i < wanted; i++)
        IR_PUSH(arena, numbers, evenly_spread(i, wanted, count));
    return numbers;
}

bool ir_pick_few(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_samples *few, struct ir_error *error)
{
    struct subset *picked = pick(arena, graph, samples,
        samples->streams != NULL ? wanted_count(graph) : few_of(graph, samples->count), error);

    if (picked != NULL)
        *few = samples_of(picked, samples->is_random);
    return picked != NULL;
}

static float element_of(const struct ir_tensor *sample, int input, int64_t at)
{
    return ((const float *)sample[input].data)[at];
}

/* A blend starts as one real sample, and `partners` has the other. False if nothing changes. */
static bool blend_element(const struct subset *all, const struct subset *blends,
    const int *partners, int input, int64_t at)
{
    double low = INFINITY, high = -INFINITY, mean = 0;
    bool is_whole = true;

    IR_EACH (sample, all->samples) {
        low = fmin(low, element_of(*sample, input, at));
        high = fmax(high, element_of(*sample, input, at));
        mean += element_of(*sample, input, at) / (double)all->samples.count;
        is_whole &= element_of(*sample, input, at) == rintf(element_of(*sample, input, at));
    }
    /* Whole numbers may be flags, categories or indices, with nothing between them. */
    for (int b = 0; b < blends->samples.count && !is_whole; b++) {
        float *element = (float *)blends->samples.items[b][input].data + at;
        double other = element_of(all->samples.items[partners[b]], input, at) - mean;
        double blend = mean + M_SQRT1_2 * (*element - mean + (b % 2 == 0 ? other : -other));

        *element = (float)fmin(fmax(blend, low), high);
    }
    return !is_whole;
}

bool ir_pool_blend(struct ir_arena *arena, const struct ir_graph *graph,
    struct ir_sample_pool *pool, struct ir_error *error)
{
    const struct subset *all = pool->all.context;
    struct subset *blends = IR_NEW(arena, struct subset, 1);
    int count = (int)IR_MIN(wanted_count(graph), MOST_BLENDS), real = all->samples.count;
    int *partners = IR_NEW(arena, int, count);
    struct ir_random random = {1};
    bool differs = false;

    blends->input_count = all->input_count;
    for (int b = 0; b < count; b++) {
        struct ir_tensor *room = ir_sample_allocate(arena, graph, error);

        if (room == NULL || !load_from_subset(&pool->all, b % real, room, error))
            return false;
        IR_PUSH(arena, blends->samples, room);
        partners[b] = (int)((b + ir_random_int(&random, 1, real - 1)) % real);
    }
    for (int i = 0; i < all->input_count; i++) {
        const struct ir_tensor *input = &all->samples.items[0][i];

        for (int64_t at = 0; input->type == IR_F32 && at < ir_tensor_elements(input); at++)
            differs |= blend_element(all, blends, partners, i, at);
    }
    if (differs)
        pool->blends = samples_of(blends, pool->all.is_random);
    return true;
}
