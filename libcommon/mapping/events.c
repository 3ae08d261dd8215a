#include "libcommon/mapping/events.h"

#include <math.h>

/* Frames run in three rounds: to fill the machine, to be measured, and to keep it full. */
enum { ROUNDS = 3, MAX_IN_FLIGHT = 64, MAX_JOBS = 400000 };

/* An event's item is UNIT_FREED less a unit, or a job that may now start: a task of a frame. */
enum { UNIT_FREED = -1 };

struct entry {
    double key;
    int item;
};

typedef IR_LIST(struct entry) heap;

struct job {
    double ready, earliest_end;
    int awaited;
};

struct simulation {
    struct ir_arena *arena;
    const struct ir_frame *frame;
    int *first_wait, *waits; /* by task: the waits that start from it */
    int *awaited, *frees; /* by task: how many it waits for; 1 + the task whose unit it frees */

    int frames, in_flight;
    struct job *jobs;
    int *tasks_left, *idle;
    heap events, *queues; /* by time; by unit, with the oldest frame first */
    struct ir_interval *times; /* of the first frame */
    double *frame_ends;
};

static bool precedes(struct entry a, struct entry b)
{
    return a.key != b.key ? a.key < b.key : a.item < b.item;
}

static void heap_push(struct ir_arena *arena, heap *entries, struct entry entry)
{
    int slot = entries->count;

    IR_PUSH(arena, *entries, entry);
    for (; slot > 0 && precedes(entry, entries->items[(slot - 1) / 2]); slot = (slot - 1) / 2)
        entries->items[slot] = entries->items[(slot - 1) / 2];
    entries->items[slot] = entry;
}

static struct entry heap_pop(heap *entries)
{
    struct entry *items = entries->items, top = items[0], last = items[--entries->count];
    int slot = 0;

    for (int child = 1; child < entries->count; slot = child, child = 2 * child + 1) {
        if (child + 1 < entries->count && precedes(items[child + 1], items[child]))
            child++;
        if (!precedes(items[child], last))
            break;
        items[slot] = items[child];
    }
    items[slot] = last;
    return top;
}

static void index_waits(struct simulation *s)
{
    const struct ir_frame *frame = s->frame;
    int count = frame->tasks.count;

    s->first_wait = IR_NEW(s->arena, int, count + 1);
    s->waits = IR_NEW(s->arena, int, frame->waits.count);
    s->awaited = IR_NEW(s->arena, int, count);
    s->frees = IR_NEW(s->arena, int, count);
    IR_EACH (wait, frame->waits) {
        s->first_wait[wait->from]++;
        s->awaited[wait->to]++;
    }
    for (int task = 0; task < count; task++) {
        s->first_wait[task + 1] += s->first_wait[task];
        if (frame->tasks.items[task].held_until > 0)
            s->frees[frame->tasks.items[task].held_until] = task + 1;
    }
    for (int i = 0; i < frame->waits.count; i++)
        s->waits[--s->first_wait[frame->waits.items[i].from]] = i;
}

static void begin_frame(struct simulation *s, int frame, double now)
{
    int count = s->frame->tasks.count;

    s->tasks_left[frame] = count;
    for (int task = 0; task < count; task++) {
        s->jobs[frame * count + task] = (struct job){now, now, s->awaited[task]};
        if (s->awaited[task] == 0)
            heap_push(s->arena, &s->events, (struct entry){now, frame * count + task});
    }
}

static void free_unit_at(struct simulation *s, int unit, double time)
{
    heap_push(s->arena, &s->events, (struct entry){time, UNIT_FREED - unit});
}

/* All that a job waits for has started, so its end is known as soon as it starts itself. */
static void start_job(struct simulation *s, int job, double now)
{
    const struct ir_task *tasks = s->frame->tasks.items;
    int frame = job / s->frame->tasks.count, task = job % s->frame->tasks.count;
    double end = fmax(now + tasks[task].seconds, s->jobs[job].earliest_end);

    if (frame == 0)
        s->times[task] = (struct ir_interval){now, end};
    if (tasks[task].held_until == 0)
        free_unit_at(s, tasks[task].unit, fmax(end, now + tasks[task].turn_seconds));
    if (s->frees[task] > 0)
        free_unit_at(s, tasks[s->frees[task] - 1].unit, end);
    for (int i = s->first_wait[task]; i < s->first_wait[task + 1]; i++) {
        const struct ir_wait *wait = &s->frame->waits.items[s->waits[i]];
        struct job *next = &s->jobs[job - task + wait->to];

        next->ready = fmax(next->ready, now + wait->share * (end - now) + wait->delay);
        if (wait->streams)
            next->earliest_end =
                fmax(next->earliest_end, end + wait->share * tasks[wait->to].seconds);
        if (--next->awaited == 0)
            heap_push(s->arena, &s->events, (struct entry){next->ready, job - task + wait->to});
    }
    s->frame_ends[frame] = fmax(s->frame_ends[frame], end);
    if (--s->tasks_left[frame] == 0 && frame + s->in_flight < s->frames)
        begin_frame(s, frame + s->in_flight, s->frame_ends[frame]);
}

/* Each frame that ends lets another in. */
static void run_frames(struct simulation *s, int frames, int in_flight)
{
    const struct ir_frame *frame = s->frame;

    s->frames = frames;
    s->in_flight = in_flight;
    s->jobs = IR_NEW(s->arena, struct job, frames * frame->tasks.count);
    s->tasks_left = IR_NEW(s->arena, int, frames);
    s->frame_ends = IR_NEW(s->arena, double, frames);
    s->times = IR_NEW(s->arena, struct ir_interval, frame->tasks.count);
    s->idle = IR_NEW(s->arena, int, frame->units.count);
    s->queues = IR_NEW(s->arena, heap, frame->units.count);
    for (int unit = 0; unit < frame->units.count; unit++)
        s->idle[unit] = frame->units.items[unit].copies;
    for (int i = 0; i < in_flight; i++)
        begin_frame(s, i, 0);
    while (s->events.count > 0) {
        struct entry event = heap_pop(&s->events);
        int unit = event.item <= UNIT_FREED
            ? UNIT_FREED - event.item
            : frame->tasks.items[event.item % frame->tasks.count].unit;

        if (event.item <= UNIT_FREED)
            s->idle[unit]++;
        else
            heap_push(s->arena, &s->queues[unit], (struct entry){0, event.item});
        if (s->idle[unit] > 0 && s->queues[unit].count > 0) {
            s->idle[unit]--;
            start_job(s, heap_pop(&s->queues[unit]).item, event.key);
        }
    }
}

/* No interval can be shorter than the time for which a frame needs the busiest unit. */
static void find_busiest(
    struct ir_arena *arena, const struct ir_frame *frame, struct ir_frame_run *run)
{
    double *load = IR_NEW(arena, double, frame->units.count);

    for (int i = 0; i < frame->tasks.count; i++) {
        const struct ir_task *task = &frame->tasks.items[i];
        double held = task->held_until > 0 ? run->tasks[task->held_until].end - run->tasks[i].start
                                           : fmax(task->seconds, task->turn_seconds);

        load[task->unit] += held / frame->units.items[task->unit].copies;
        if (load[task->unit] > run->interval) {
            run->interval = load[task->unit];
            run->busiest_unit = task->unit;
        }
    }
}

struct ir_frame_run ir_simulate(struct ir_arena *arena, const struct ir_frame *frame)
{
    struct simulation s = {arena, frame};
    struct ir_frame_run run = {0};

    if (frame->tasks.count == 0)
        return run;
    index_waits(&s);
    run_frames(&s, 1, 1);
    run.tasks = s.times;
    run.latency = s.frame_ends[0];
    find_busiest(arena, frame, &run);

    /* Twice the frames that would keep that unit busy. For a huge run, the bound has to do. */
    double wanted = 2 * ceil(run.latency / run.interval), rounds_apart = 0;

    if (!(wanted <= MAX_IN_FLIGHT) || wanted * ROUNDS * frame->tasks.count > MAX_JOBS)
        return run;

    int in_flight = (int)wanted;

    run_frames(&s, ROUNDS * in_flight, in_flight);
    for (int i = 0; i < in_flight; i++)
        rounds_apart += s.frame_ends[in_flight + i] - s.frame_ends[i];
    run.interval = fmax(run.interval, rounds_apart / in_flight / in_flight);
    return run;
}
