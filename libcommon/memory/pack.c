#include "libcommon/memory/pack.h"

#include <stdlib.h>
#include <string.h>

#include "libcommon/base/random.h"

enum {
    MAX_CONFLICTS = 4000000, /* with more pairs live together, one linear pass must do */
    MAX_STEPS = 4000000,
    MAX_ROUNDS = 2000,
    ENOUGH_ROUNDS = 40, /* after these, a packing within 1% of the bound is kept */
};

struct packer {
    struct ir_arena arena;
    const struct ir_live_span *spans;
    int count;
    int64_t bound;
    struct ir_ranked *by_birth;
    int *first_rival, *rivals; /* those that are live with each buffer */
    struct ir_ranked *taken;
    int64_t *trial;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ir_ranked *a = left, *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void ir_sort_ranked(struct ir_ranked *items, int count)
{
    if (count > 1)
        qsort(items, (size_t)count, sizeof *items, compare_ranked);
}

/* Births and deaths in the order of time. A death has the index `~buffer`. */
static struct ir_ranked *timeline_of(
    struct ir_arena *arena, const struct ir_live_span *spans, int count)
{
    struct ir_ranked *events = IR_NEW(arena, struct ir_ranked, 2 * count);

    for (int i = 0; i < count; i++) {
        events[2 * i] = (struct ir_ranked){spans[i].first, i};
        events[2 * i + 1] = (struct ir_ranked){spans[i].last + 0.5, ~i};
    }
    ir_sort_ranked(events, 2 * count);
    return events;
}

/* Sets the bound and the order of births, and counts the pairs that are live together. */
static int64_t survey(struct packer *p, const struct ir_ranked *events)
{
    int64_t live_bytes = 0, live = 0, conflicts = 0;
    int born = 0;

    p->by_birth = IR_NEW(&p->arena, struct ir_ranked, p->count);
    for (const struct ir_ranked *event = events; event < events + 2 * p->count; event++) {
        if (event->index < 0) {
            live_bytes -= p->spans[~event->index].bytes;
            live--;
            continue;
        }
        p->by_birth[born++] = *event;
        conflicts += live++;
        live_bytes += p->spans[event->index].bytes;
        p->bound = IR_MAX(p->bound, live_bytes);
    }
    return conflicts;
}

/* Each pair once: a buffer, and those that are born during its life. */
static void link_rivals(struct packer *p, int *next, int *rivals)
{
    for (int i = 0; i < p->count; i++) {
        int a = p->by_birth[i].index;

        for (int j = i + 1; j < p->count && p->by_birth[j].key <= p->spans[a].last; j++) {
            int b = p->by_birth[j].index;

            if (rivals != NULL) {
                rivals[next[a]] = b;
                rivals[next[b]] = a;
            }
            next[a]++;
            next[b]++;
        }
    }
}

static void find_rivals(struct packer *p, int64_t conflicts)
{
    int *next = IR_NEW(&p->arena, int, p->count);

    p->first_rival = IR_NEW(&p->arena, int, p->count + 1);
    p->rivals = IR_NEW(&p->arena, int, 2 * conflicts);
    link_rivals(p, next, NULL);
    for (int i = 0; i < p->count; i++) {
        p->first_rival[i + 1] = p->first_rival[i] + next[i];
        next[i] = p->first_rival[i];
    }
    link_rivals(p, next, p->rivals);
}

/*
 * The tightest gap among the rivals placed so far. With `to_ends`, a buffer takes the bottom or the
 * top of the bound when it can, which leaves the middle in one piece: a chain then packs perfectly.
 */
static int64_t place(struct packer *p, int buffer, bool to_ends)
{
    int64_t bytes = p->spans[buffer].bytes, floor = 0, best = -1, best_gap = INT64_MAX;
    int count = 0;

    for (int i = p->first_rival[buffer]; i < p->first_rival[buffer + 1]; i++)
        if (p->trial[p->rivals[i]] >= 0)
            p->taken[count++] = (struct ir_ranked){(double)p->trial[p->rivals[i]], p->rivals[i]};
    ir_sort_ranked(p->taken, count);
    for (int i = 0; i < count; i++) {
        int rival = p->taken[i].index;
        int64_t gap = p->trial[rival] - floor;

        if (gap >= bytes && gap < best_gap) {
            best = floor;
            best_gap = gap;
        }
        if (to_ends && best == 0)
            return 0;
        floor = IR_MAX(floor, p->trial[rival] + p->spans[rival].bytes);
    }
    if (to_ends && floor > 0 && floor + bytes <= p->bound)
        return p->bound - bytes;
    return best >= 0 ? best : floor;
}

static int64_t place_all(struct packer *p, const struct ir_ranked *order, bool to_ends)
{
    int64_t size = 0;

    for (int i = 0; i < p->count; i++)
        p->trial[i] = -1;
    for (int i = 0; i < p->count; i++) {
        int buffer = order[i].index;

        p->trial[buffer] = place(p, buffer, to_ends);
        size = IR_MAX(size, p->trial[buffer] + p->spans[buffer].bytes);
    }
    return size;
}

enum strategy { LARGEST_FIRST, OLDEST_FIRST, LONGEST_FIRST, BULKIEST_FIRST, STRATEGY_COUNT };

static struct ir_ranked *first_order(struct packer *p, enum strategy strategy)
{
    struct ir_ranked *order = IR_NEW(&p->arena, struct ir_ranked, p->count);

    for (int i = 0; i < p->count; i++) {
        double bytes = (double)p->spans[i].bytes, steps = p->spans[i].last - p->spans[i].first + 1;
        double tie = bytes / (double)(p->bound + 1);
        double keys[] = {
            -bytes, p->spans[i].first - 1 / (1 + 1 / steps), -steps - tie, -bytes * steps};

        order[i] = (struct ir_ranked){keys[strategy], i};
    }
    ir_sort_ranked(order, p->count);
    return order;
}

/* Each buffer that stuck out of the bound chooses its place earlier in the next round. */
static void promote_offenders(struct packer *p, struct ir_ranked *order, struct ir_random *random)
{
    for (int i = 0; i < p->count; i++) {
        int buffer = order[i].index;

        order[i].key = i;
        if (p->trial[buffer] + p->spans[buffer].bytes > p->bound)
            order[i].key = (double)ir_random_int(random, 0, i) - 0.5;
    }
    ir_sort_ranked(order, p->count);
}

static int64_t search(struct packer *p, int64_t conflicts, int64_t *offsets)
{
    struct ir_ranked *orders[STRATEGY_COUNT] = {0};
    struct ir_random random = {1};
    int64_t best = INT64_MAX;
    int64_t rounds = IR_MIN(MAX_STEPS / (conflicts + p->count) + 2, MAX_ROUNDS);

    p->trial = IR_NEW(&p->arena, int64_t, p->count);
    p->taken = IR_NEW(&p->arena, struct ir_ranked, p->count);
    find_rivals(p, conflicts);
    for (int round = 0; round < rounds && best > p->bound; round++) {
        enum strategy strategy = round % STRATEGY_COUNT;

        if (round >= ENOUGH_ROUNDS && best <= p->bound + p->bound / 100)
            break;
        if (orders[strategy] == NULL)
            orders[strategy] = first_order(p, strategy);

        bool to_ends = (round / STRATEGY_COUNT % 2 == 1) != (strategy == OLDEST_FIRST);
        int64_t size = place_all(p, orders[strategy], to_ends);

        if (size < best) {
            best = size;
            memcpy(offsets, p->trial, (size_t)p->count * sizeof *offsets);
        }
        if (round >= STRATEGY_COUNT)
            promote_offenders(p, orders[strategy], &random);
    }
    return best;
}

/* A buffer takes the place of a dead one of its own size, or else new room. */
static int64_t reuse_equal_sizes(struct packer *p, const struct ir_ranked *events, int64_t *offsets)
{
    struct ir_ranked *by_size = first_order(p, LARGEST_FIRST);
    int *class_of = IR_NEW(&p->arena, int, p->count);
    int *dead = IR_NEW(&p->arena, int, p->count), *next_dead = IR_NEW(&p->arena, int, p->count);
    int64_t size = 0;

    for (int i = 0; i < p->count; i++) {
        bool same = i > 0 && by_size[i].key == by_size[i - 1].key;

        class_of[by_size[i].index] = same ? class_of[by_size[i - 1].index] : i;
        dead[i] = -1;
    }
    for (const struct ir_ranked *event = events; event < events + 2 * p->count; event++) {
        int buffer = event->index < 0 ? ~event->index : event->index;
        int *head = &dead[class_of[buffer]];

        if (event->index < 0) {
            next_dead[buffer] = *head;
            *head = buffer;
        } else if (*head >= 0) {
            offsets[buffer] = offsets[*head];
            *head = next_dead[*head];
        } else {
            offsets[buffer] = size;
            size += p->spans[buffer].bytes;
        }
    }
    return size;
}

int64_t ir_pack(const struct ir_live_span *spans, int count, int64_t *offsets)
{
    if (count == 0)
        return 0;

    struct packer p = {.spans = spans, .count = count};
    const struct ir_ranked *events = timeline_of(&p.arena, spans, count);
    int64_t conflicts = survey(&p, events);
    int64_t size = conflicts <= MAX_CONFLICTS ? search(&p, conflicts, offsets)
                                              : reuse_equal_sizes(&p, events, offsets);

    ir_arena_clear(&p.arena);
    return size;
}

/* Of the buffers that are live with this one, one that shares bytes with it. */
static int overlapping(
    const struct ir_live_span *spans, int count, const int64_t *offsets, int buffer)
{
    for (int i = 0; i < count; i++)
        if (i != buffer && spans[i].first <= spans[buffer].last
            && spans[buffer].first <= spans[i].last
            && offsets[i] < offsets[buffer] + spans[buffer].bytes
            && offsets[buffer] < offsets[i] + spans[i].bytes)
            return i;
    return buffer;
}

bool ir_find_overlap(
    const struct ir_live_span *spans, int count, const int64_t *offsets, int pair[2])
{
    struct ir_arena arena = {0};
    struct ir_ranked *edges = IR_NEW(&arena, struct ir_ranked, 2 * count);
    struct ir_live_span *covered = IR_NEW(&arena, struct ir_live_span, count);
    struct ir_profile owners = ir_profile_new(&arena, 2 * count);
    const struct ir_ranked *events = timeline_of(&arena, spans, count);
    bool found = false;

    /* Here the profile runs over addresses, ranked, and counts the buffers that own each. */
    for (int i = 0; i < count; i++) {
        edges[2 * i] = (struct ir_ranked){(double)offsets[i], i};
        edges[2 * i + 1] = (struct ir_ranked){(double)(offsets[i] + spans[i].bytes) - 0.5, ~i};
    }
    ir_sort_ranked(edges, 2 * count);
    for (int i = 0; i < 2 * count; i++) {
        if (edges[i].index >= 0)
            covered[edges[i].index] = (struct ir_live_span){1, i, i};
        else
            covered[~edges[i].index].last = i;
    }
    for (int i = 0; i < 2 * count && !found; i++) {
        int buffer = events[i].index;

        if (buffer < 0) {
            ir_profile_remove(&owners, covered[~buffer]);
            continue;
        }
        ir_profile_add(&owners, covered[buffer]);
        found = ir_profile_peak(&owners) > 1;
        if (found) {
            pair[0] = overlapping(spans, count, offsets, buffer);
            pair[1] = buffer;
        }
    }
    ir_arena_clear(&arena);
    return found;
}
