/*
 * Relays: steps that hand a large tensor on a stripe at a time, through a window in the scratch, so
 * that it never leaves the cache and is never whole. That joins an expansion, its depthwise layer
 * and their projection; or attention's two products and the Softmax between them. The kernels and
 * their results are those of the separate steps.
 */
#include <string.h>

#include "libcommon/exec/stripes.h"

/* Smaller tensors gain less than the handing on costs. */
enum { LEAST_TENSOR_BYTES = 1 << 20, MOST_LEGS = 12 };

struct leg {
    int index; /* of its step */
    struct ir_step step;
    struct ir_stripes stripes;
    int64_t window, window_bytes; /* for its output, in the scratch; the last leg has none */
};

/* Input 0 is the start of the runner's memory. A piece is a stripe of the last leg. */
struct relay {
    struct leg legs[MOST_LEGS];
    int count;
    int64_t windows_bytes, weight_bytes;
};

/* A leg's window holds its output from `base` on, up to the stripe that is `next`. */
struct progress {
    int64_t base, next;
    struct ir_work work;
};

struct run {
    const struct relay *relay;
    const struct ir_work *work;
    struct progress legs[MOST_LEGS];
};

/* Where the leg's output would start, if its window went back so far. */
static char *origin(const struct run *run, int leg)
{
    return (char *)((uintptr_t)run->work->scratch
        + (uintptr_t)(run->relay->legs[leg].window - run->legs[leg].base));
}

static void supply(struct run *run, int leg, struct ir_stretch wanted);

static void run_stripe(struct run *run, int leg, int64_t stripe)
{
    const struct leg *own = &run->relay->legs[leg];

    if (leg > 0)
        supply(run, leg - 1, own->stripes.reads[stripe]);

    struct ir_work *work = &run->legs[leg].work;

    if (leg > 0)
        work->inputs[0] = origin(run, leg - 1);
    if (leg < run->relay->count - 1)
        work->output = origin(run, leg);
    work->first = stripe * own->stripes.pieces;
    work->end = work->first + own->stripes.pieces;
    own->step.kernel(work);
}

/* Runs the leg until its window has that stretch. What is wanted never moves back. */
static void supply(struct run *run, int leg, struct ir_stretch wanted)
{
    const struct leg *own = &run->relay->legs[leg];
    const struct ir_stretch *writes = own->stripes.writes;
    struct progress *progress = &run->legs[leg];
    char *window = (char *)run->work->scratch + own->window;

    while (progress->next < own->stripes.count && writes[progress->next].end <= wanted.first)
        progress->next++;
    for (; progress->next < own->stripes.count && writes[progress->next].first < wanted.end;
         progress->next++) {
        struct ir_stretch next = writes[progress->next];
        int64_t kept = IR_MIN(wanted.first, next.first), base = kept / IR_ALIGNMENT * IR_ALIGNMENT;

        if (kept == next.first || next.end - progress->base > own->window_bytes) {
            if (kept < next.first)
                memmove(window + kept - base, window + kept - progress->base,
                    (size_t)(next.first - kept));
            progress->base = base;
        }
        run_stripe(run, leg, progress->next);
    }
}

static void run_relay(const struct ir_work *work)
{
    struct run run = {work->parameters, work};

    for (int leg = 0; leg < run.relay->count; leg++)
        run.legs[leg].work = ir_step_work(&run.relay->legs[leg].step, (char *)work->inputs[0],
            (char *)work->scratch + run.relay->windows_bytes);
    for (int64_t stripe = work->first; stripe < work->end; stripe++)
        run_stripe(&run, run.relay->count - 1, stripe);
}

/* The room that the writer's stripes need while the reader takes them; 0 if they cannot be relayed.
 */
static int64_t window_between(const struct ir_stripes *writer, const struct ir_stripes *reader)
{
    const struct ir_stretch *writes = writer->writes, *reads = reader->reads;
    int64_t most = 0, first = 0, last = 0;
    bool overlaps = false;

    for (int64_t i = 0; i < writer->count; i++)
        if (writes[i].first != (i > 0 ? writes[i - 1].end : 0))
            return 0;
    for (int64_t i = 0; i < reader->count; i++) {
        if (i > 0 && reads[i].first < reads[i - 1].first)
            return 0;
        overlaps |= i > 0 && reads[i].first + IR_ALIGNMENT < reads[i - 1].end;
        while (first + 1 < writer->count && writes[first].end <= reads[i].first)
            first++;
        while (last + 1 < writer->count && writes[last].end < reads[i].end)
            last++;
        most = IR_MAX(most, writes[last].end - writes[first].first);
    }
    /* What stripes share is moved to the window's front when that is full, which should be seldom.
     */
    return IR_ROUND_UP(most * (overlaps ? 2 : 1), IR_ALIGNMENT) + IR_ALIGNMENT;
}

/* The step that alone reads all that this one writes, as its input 0; or -1. */
static int reader_of(const struct ir_plan *plan, const struct ir_step *step)
{
    const struct ir_buffer *buffer = step->kernel != NULL ? step->output->buffer : NULL;

    if (buffer == NULL || buffer->touches != 2 || buffer->bytes < LEAST_TENSOR_BYTES
        || buffer->last_step == plan->steps.count
        || ir_view_elements(step->output) * (int64_t)ir_type_size(step->output->type)
            != buffer->bytes)
        return -1;

    const struct ir_view *input = plan->steps.items[buffer->last_step].inputs[0];

    return input != NULL && input->buffer == buffer && input->start == 0 ? buffer->last_step : -1;
}

static bool lengthen(struct ir_planner *p, struct relay *relay)
{
    struct leg *last = &relay->legs[relay->count - 1];
    struct leg next = {reader_of(p->plan, &last->step)};

    if (relay->count == MOST_LEGS || next.index < 0)
        return false;
    next.step = p->plan->steps.items[next.index];
    if ((relay->count == 1 && !ir_stripes_of(p, &last->step, &last->stripes))
        || !ir_stripes_of(p, &next.step, &next.stripes))
        return false;

    int64_t window = window_between(&last->stripes, &next.stripes);
    int64_t room = p->kernels->second_cache_bytes / 32 * 25; /* the rest is for both ends */
    int64_t weights = relay->weight_bytes + last->stripes.weight_bytes;

    if (window == 0 || 2 * window > last->step.output->buffer->bytes
        || relay->windows_bytes + window + weights + next.stripes.weight_bytes > room)
        return false;
    last->window = relay->windows_bytes;
    last->window_bytes = window;
    relay->windows_bytes += window + IR_SLACK;
    relay->weight_bytes = weights;
    relay->legs[relay->count++] = next;
    return true;
}

/* It runs in the last leg's place, so all that it reads lasts until then, and is not written over.
 */
static void install(struct ir_planner *p, const struct relay *relay)
{
    static const struct ir_buffer everything;
    static const struct ir_view memory = {IR_U8, .buffer = (struct ir_buffer *)&everything};
    const struct leg *last = &relay->legs[relay->count - 1];
    struct ir_step whole = {run_relay, .parameters = IR_KEEP(p, *relay),
        .output = last->step.output, .inputs = {&memory}, .pieces = last->stripes.count};

    for (const struct leg *leg = relay->legs; leg <= last; leg++) {
        for (int i = 0; i < IR_COUNT(leg->step.inputs); i++) {
            struct ir_buffer *buffer =
                leg->step.inputs[i] != NULL ? leg->step.inputs[i]->buffer : NULL;

            if (buffer != NULL)
                buffer->last_step = IR_MAX(buffer->last_step, last->index);
        }
        leg->step.output->buffer->donor = NULL;
        if (leg < last)
            leg->step.output->buffer->bytes = 0;
        whole.cycles += leg->step.cycles;
        whole.scratch_bytes =
            IR_MAX(whole.scratch_bytes, relay->windows_bytes + leg->step.scratch_bytes);
        p->plan->steps.items[leg->index] = (struct ir_step){0};
    }
    ir_reserve_scratch(p->plan, whole.scratch_bytes);
    p->plan->steps.items[last->index] = whole;
}

void ir_form_relays(struct ir_planner *p)
{
    for (int i = 0; i < p->plan->steps.count; i++) {
        struct relay relay = {{{i, p->plan->steps.items[i]}}, 1};

        while (lengthen(p, &relay))
            continue;
        if (relay.count > 1)
            install(p, &relay);
    }
}
