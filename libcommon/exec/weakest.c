/*
 * Finding a tensor's weakest part. Each channel's error is held against its own variation. Where
 * the samples show too little of a channel to say what its scale is, it is pooled with the siblings
 * that seem to share its units. Of several ways to pool it, the kindest counts.
 */
#include <math.h>
#include <stdlib.h>

#include "libcommon/exec/sums.h"

/* Float32 arithmetic strays by this share of a value, or by this much in a probability. */
#define FLOAT_ERROR 5e-7
/* A channel that varies by less than this share of its mean is constant. */
#define LEAST_VARIATION 1e-5
/* Values this far below 1, and below their siblings, are zeros. */
#define NEGLIGIBLE 1e-5
/* A class whose probability stays below this share of the highest is absent. */
#define ABSENT (1.0 / 16)
/* Neighbours along an axis of places or time differ by less than this share of their variation. */
#define SMOOTH 0.25

enum {
    FEWEST_VALUES = 3, /* to tell an offset from the signal */
    FEWEST_IN_A_SAMPLE = 16, /* likewise, among values that may each have an offset of their own */
    BORROWED_VALUES = 32, /* from siblings of a like scale */
    BORROWED_SAMPLES = 2, /* likewise */
    LUCK_OF_A_SAMPLE = 9, /* in one, a channel may vary a tenth as much as its like */
    BORROWED_EVENTS = 8, /* from other classes */
    SHORTEST_SMOOTH_AXIS = 8,
    FEWEST_CLASSES = 8,
    FEWEST_FEATURES = 32,
    MOST_LABELS_IN_A_BYTE = 32,
};

struct channel {
    const struct ir_sums *sums;
    struct ir_noise own; /* without the offset */
    bool is_constant, is_probability;
    double db;
};

/* Siblings, pooled. */
struct family {
    struct ir_noise noise;
    double squares, means, members, peak, most_nonzero;
};

static double peak_of(const struct ir_sums *s)
{
    return s->count > 0 ? fmaxf(-s->low, s->high) : 0;
}

static bool holds_probabilities(const struct ir_sums *s)
{
    return s->low >= 0 && s->high <= 1.001f;
}

static struct channel channel_of(const struct ir_sums *s, double highest)
{
    bool is_probability = holds_probabilities(s);
    double variation = fmax(s->squares - s->sum * s->sum / fmax(s->count, 1), 0);
    double rounding = FLOAT_ERROR * FLOAT_ERROR * (is_probability ? s->count : s->squares);

    return (struct channel){s, {variation, fmax(s->error - rounding, 0)},
        s->count < FEWEST_VALUES || peak_of(s) < NEGLIGIBLE * fmin(highest, 1)
            || variation <= LEAST_VARIATION * LEAST_VARIATION * s->squares,
        is_probability, -IR_EXACT_DB};
}

static void pool_with(struct channel *c, struct ir_noise siblings, double weight)
{
    c->db = fmax(c->db,
        ir_noise_db((struct ir_noise){
            c->own.signal + weight * siblings.signal, c->own.error + weight * siblings.error}));
}

static void join(struct family *family, const struct channel *c)
{
    *family =
        (struct family){{family->noise.signal + c->own.signal, family->noise.error + c->own.error},
            family->squares + c->sums->squares,
            family->means + c->sums->sum / fmax(c->sums->count, 1), family->members + 1,
            fmax(family->peak, peak_of(c->sums)), fmax(family->most_nonzero, c->sums->nonzero)};
}

static int by_variation(const void *left, const void *right)
{
    const struct channel *a = left, *b = right;

    if (a->own.signal != b->own.signal)
        return a->own.signal < b->own.signal ? -1 : 1;
    return (a->sums > b->sums) - (a->sums < b->sums);
}

/*
 * Of many channels with one scale, some vary little in a few samples by luck. Each is pooled with
 * those above it by no more than luck explains: the factor that one in 100 tensors would show. The
 * pixels of one picture are far from independent, so few samples allow for luck however large.
 */
static void pool_like_scales(
    struct ir_arena *arena, struct channel *sorted, int64_t count, double samples)
{
    struct ir_noise *below = IR_NEW(arena, struct ir_noise, count + 1);
    double values = sorted[count - 1].sums->count;
    double luck =
        fmax(pow(100 * (double)count, 2 / (values - 1)), pow(1 + LUCK_OF_A_SAMPLE / samples, 2));
    double borrowed = fmax(BORROWED_VALUES / values, BORROWED_SAMPLES / samples);

    for (int64_t i = 0; i < count; i++)
        below[i + 1] = (struct ir_noise){
            below[i].signal + sorted[i].own.signal, below[i].error + sorted[i].own.error};
    for (int64_t i = 0, end = 0; i < count; i++) {
        while (end < count && sorted[end].own.signal <= luck * sorted[i].own.signal)
            end++;
        pool_with(&sorted[i],
            (struct ir_noise){
                below[end].signal - below[i].signal, below[end].error - below[i].error},
            borrowed / (double)(end - i));
    }
}

/*
 * A class that shows seldom or never. A few columns between 0 and 1 that do not add up to 1 may be
 * no classes at all, and one of those that keeps clear of both ends has a scale of its own.
 */
static void pool_rare_class(struct channel *c, const struct family *classes)
{
    const struct ir_sums *s = c->sums;
    double mean = s->sum / s->count, spread = sqrt(c->own.signal / s->count);
    bool are_classes = classes->members >= FEWEST_CLASSES
        || (classes->members > 1 && fabs(classes->means - 1) < ABSENT * ABSENT);

    if (!are_classes && fmin(mean, 1 - mean) > fmax(4 * spread, ABSENT * ABSENT))
        return;
    pool_with(c, classes->noise,
        fmin(BORROWED_EVENTS * classes->peak * classes->peak / classes->noise.signal, 1));
    if (s->high < ABSENT * classes->peak || s->low > 1 - ABSENT)
        pool_with(
            c, (struct ir_noise){classes->squares, classes->noise.error}, 1 / classes->members);
}

static bool is_rectified(const struct ir_sums *s)
{
    return s->low == 0 && s->nonzero <= 0.95 * s->count;
}

static void pool_quiet_channels(struct channel *sorted, int64_t count, const struct family *classes,
    const struct family *rectified)
{
    const struct channel *quartile = &sorted[count / 4];

    for (struct channel *c = sorted; c < sorted + count; c++) {
        const struct ir_sums *s = c->sums;

        if (c->is_probability)
            pool_rare_class(c, classes);
        /* It hardly ever gets past its Relu. */
        if (is_rectified(s) && 4 * s->nonzero <= rectified->most_nonzero)
            pool_with(c, rectified->noise, 1 / rectified->members);
        /* Among many features, a few faint ones are features too. */
        if (count >= FEWEST_FEATURES && !c->is_probability && s->squares < quartile->own.signal)
            pool_with(c, quartile->own, 1);
    }
}

/* The weakest of the channels that vary. Errors in the others count towards the whole. */
static struct ir_weakest weakest_channel(
    const struct ir_fidelity *f, const struct ir_axis_sums *axis)
{
    struct ir_arena arena = {0};
    struct channel *sorted = IR_NEW(&arena, struct channel, axis->count + 1);
    struct family all = {0}, classes = {0}, rectified = {0};
    struct ir_weakest weakest = {IR_EXACT_DB};
    int64_t count = 0;

    for (int64_t i = 0; i < axis->count; i++) {
        struct channel c = channel_of(&axis->channels[i], peak_of(&f->all));

        join(&all, &c);
        if (c.is_probability)
            join(&classes, &c);
        if (is_rectified(c.sums))
            join(&rectified, &c);
        if (!c.is_constant)
            sorted[count++] = c;
    }

    /*
     * The rows of a picture share their units, however little one of them varies. Coordinates can
     * move together as rows do, so probabilities beside far larger numbers count even then.
     */
    bool is_smooth = axis->count >= SHORTEST_SMOOTH_AXIS && axis->steps < SMOOTH * all.noise.signal;
    bool has_large_numbers = ABSENT * all.peak > 1;

    if (count > 0) {
        qsort(sorted, (size_t)count, sizeof *sorted, by_variation);
        pool_like_scales(&arena, sorted, count, (double)f->samples);
        pool_quiet_channels(sorted, count, &classes, &rectified);
    }
    for (const struct channel *c = sorted; c < sorted + count; c++)
        if (c->db < weakest.db && (!is_smooth || (c->is_probability && has_large_numbers)))
            weakest = (struct ir_weakest){c->db, .index = c->sums - axis->channels};
    ir_arena_clear(&arena);
    return weakest;
}

static void keep_weaker(struct ir_weakest *weakest, struct ir_weakest other, enum ir_weak_part part)
{
    other.part = part;
    if (other.db < weakest->db)
        *weakest = other;
}

static struct ir_weakest weakest_of_reals(const struct ir_fidelity *f)
{
    struct ir_sums all = f->all;
    struct ir_weakest weakest = {ir_noise_db((struct ir_noise){all.squares, all.error})};

    if (f->samples >= FEWEST_VALUES || all.count >= FEWEST_IN_A_SAMPLE)
        keep_weaker(
            &weakest, weakest_channel(f, &(struct ir_axis_sums){1, &all}), IR_WEAK_VARIATION);
    for (int axis = 0; axis < IR_MAX_RANK; axis++) {
        struct ir_weakest channel = weakest_channel(f, &f->axes[axis]);

        channel.axis = axis;
        keep_weaker(&weakest, channel,
            f->measured.list_axis == IR_UNKNOWN ? IR_WEAK_CHANNEL : IR_WEAK_COLUMN);
    }
    return weakest;
}

static double share_db(double wrong, double all)
{
    return ir_noise_db((struct ir_noise){all * all, wrong * wrong});
}

/* The commonest label is the offset: a mask that turns all background is not nearly right. */
static struct ir_weakest weakest_of_labels(const struct ir_fidelity *f)
{
    double count = f->all.count, commonest = 0;

    for (int i = 0; i < IR_LABEL_BUCKETS; i++)
        commonest = fmax(commonest, f->labels[i]);

    double telling = fmax(2 * (count - commonest), fmax(BORROWED_VALUES, count / 100));
    struct ir_weakest labels = {share_db(f->wrong_labels, fmin(telling, count)), IR_WEAK_LABELS,
        .share = 1 - f->wrong_labels / fmax(count, 1)};

    /* Bytes of many levels may be a picture, which is right when it is near. */
    if (ir_type_size(f->measured.type) == 1 && f->all.high - f->all.low > MOST_LABELS_IN_A_BYTE
        && weakest_of_reals(f).db > labels.db)
        return weakest_of_reals(f);
    return labels;
}

/* What a whole output that is absent, or as good as zero, has against a sibling output. */
static double absent_db(const struct ir_sums *s, const struct ir_sums *sibling)
{
    bool are_classes = holds_probabilities(s) && holds_probabilities(sibling);

    if (peak_of(s) >= (are_classes ? ABSENT : NEGLIGIBLE) * fmin(peak_of(sibling), 1))
        return -IR_EXACT_DB;

    double power = fmin(sibling->squares / sibling->count, 1);
    return ir_noise_db((struct ir_noise){power * s->count, s->error});
}

struct ir_weakest ir_weakest_part(struct ir_fidelity *const *all, int count, int which)
{
    const struct ir_fidelity *f = all[which];

    if (f->has_stray)
        return (struct ir_weakest){-IR_EXACT_DB};

    struct ir_weakest weakest = f->labels != NULL ? weakest_of_labels(f) : weakest_of_reals(f);

    for (int i = 0; i < count && f->labels == NULL; i++)
        if (all[i] != NULL && all[i]->labels == NULL
            && absent_db(&f->all, &all[i]->all) > weakest.db)
            weakest = (struct ir_weakest){absent_db(&f->all, &all[i]->all)};
    if (f->lost_entries > 0)
        keep_weaker(&weakest,
            (struct ir_weakest){
                share_db(f->lost_entries, f->entries), .share = 1 - f->lost_entries / f->entries},
            IR_WEAK_ENTRIES);
    return weakest;
}

const char *ir_weak_part_text(struct ir_arena *arena, const struct ir_weakest *w)
{
    if (w->part == IR_WEAK_CHANNEL)
        return ir_format(arena, "index %lld of axis %d", (long long)w->index, w->axis);
    if (w->part == IR_WEAK_COLUMN)
        return ir_format(arena, "column %lld of its entries", (long long)w->index);
    if (w->part == IR_WEAK_ENTRIES || w->part == IR_WEAK_LABELS)
        return ir_format(arena, "its %s, of which %.1f%% agree",
            w->part == IR_WEAK_LABELS ? "values" : "entries", 100 * w->share);
    return w->part == IR_WEAK_VARIATION ? "its variation about its mean" : "the whole";
}
