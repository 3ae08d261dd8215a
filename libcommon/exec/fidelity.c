/* Gathering the sums by which a tensor is judged. */
#include <math.h>

#include "libcommon/exec/sums.h"

/* A longer axis counts time or places. */
enum { MOST_CHANNELS = 1 << 16 };

static const struct ir_sums no_sums = {.low = INFINITY, .high = -INFINITY};

bool ir_is_measurable(enum ir_type type)
{
    return ir_type_is_float(type) || ir_type_is_integer(type) || type == IR_BOOL;
}

static void divide(struct ir_arena *arena, struct ir_axis_sums *axis, int64_t count)
{
    if (count < 2 || count > MOST_CHANNELS)
        return;
    axis->count = count;
    axis->channels = IR_NEW(arena, struct ir_sums, count);
    for (int64_t i = 0; i < count; i++)
        axis->channels[i] = no_sums;
}

struct ir_fidelity *ir_fidelity_new(struct ir_arena *arena, const struct ir_measured *measured)
{
    struct ir_fidelity *f = IR_NEW(arena, struct ir_fidelity, 1);
    struct ir_shape shape = measured->shape;

    *f = (struct ir_fidelity){*measured, .all = no_sums};
    if (!ir_type_is_float(measured->type)) {
        f->labels = IR_NEW(arena, double, IR_LABEL_BUCKETS);
    } else if (measured->list_axis == IR_UNKNOWN) {
        for (int axis = 0; axis < shape.rank && ir_shape_is_static(&shape); axis++)
            divide(arena, &f->axes[axis], shape.dims[axis]);
    } else {
        shape.dims[0] = shape.dims[measured->list_axis] = 1;
        divide(arena, &f->axes[0], ir_shape_elements(&shape));
    }
    return f;
}

static inline void add_run(struct ir_sums *sums, const float *want, const float *got, int64_t count)
{
    struct ir_sums s = *sums;

    for (int64_t i = 0; i < count; i++) {
        double value = want[i], error = value - got[i];

        if (!isfinite(want[i]))
            continue;
        s = (struct ir_sums){s.count + 1, s.nonzero + (value != 0), s.sum + value,
            s.squares + value * value, s.error + error * error, IR_MIN(want[i], s.low),
            IR_MAX(want[i], s.high)};
    }
    *sums = s;
}

static void add_axis(
    struct ir_axis_sums *axis, const float *want, const float *got, int64_t count, int64_t inner)
{
    int64_t block = axis->count * inner;

    for (int64_t start = 0; block > 0 && start < count; start += block) {
        double steps = 0;

        for (int64_t c = 0, at = start; c < axis->count; c++, at += inner)
            add_run(&axis->channels[c], want + at, got + at, inner);
        for (int64_t at = start + inner; at < start + block; at++) {
            double step = (double)want[at] - want[at - inner];

            steps += isfinite(step) ? step * step : 0;
        }
        axis->steps += steps;
    }
}

static void add_whole(struct ir_fidelity *f, const float *want, const float *got, int64_t count)
{
    add_run(&f->all, want, got, count);
    for (int64_t i = 0; f->labels != NULL && i < count; i++) {
        f->wrong_labels += want[i] != got[i];
        f->labels[(int)fmod(fabs(want[i]), IR_LABEL_BUCKETS)]++;
    }
}

static void add_list(
    struct ir_fidelity *f, const struct ir_tensor *want, const struct ir_tensor *got)
{
    struct ir_arena scratch = {0};
    struct ir_matched m =
        ir_match_entries(&scratch, want, got, f->measured.list_axis, f->labels != NULL);
    struct ir_noise noise = {0};

    ir_noise_add(&noise, m.want, m.got, m.rows * m.columns);
    f->has_stray |= !isfinite(noise.error);
    f->entries += m.entries;
    f->lost_entries += m.lost_entries;
    add_whole(f, m.want, m.got, m.rows * m.columns);
    if (f->axes[0].count == m.columns)
        add_axis(&f->axes[0], m.want, m.got, m.rows * m.columns, 1);
    ir_arena_clear(&scratch);
}

void ir_fidelity_add(
    struct ir_fidelity *f, const struct ir_tensor *want, const struct ir_tensor *got)
{
    const struct ir_shape *shape = &f->measured.shape;
    int64_t count = ir_tensor_elements(want);
    bool is_as_long = count == ir_tensor_elements(got);

    f->samples++;
    if (is_as_long)
        ir_noise_add(&f->whole, want->data, got->data, count);
    else
        f->whole.error = INFINITY;
    if (f->measured.list_axis != IR_UNKNOWN) {
        add_list(f, want, got);
        return;
    }
    f->has_stray |= !isfinite(f->whole.error);
    if (f->has_stray)
        return;
    add_whole(f, want->data, got->data, count);
    for (int axis = 0; axis < shape->rank; axis++)
        add_axis(&f->axes[axis], want->data, got->data, count,
            ir_shape_product(shape, axis + 1, shape->rank));
}

static void merge_sums(struct ir_sums *a, const struct ir_sums *b)
{
    *a = (struct ir_sums){a->count + b->count, a->nonzero + b->nonzero, a->sum + b->sum,
        a->squares + b->squares, a->error + b->error, fminf(a->low, b->low),
        fmaxf(a->high, b->high)};
}

void ir_fidelity_merge(struct ir_fidelity *into, const struct ir_fidelity *from)
{
    into->samples += from->samples;
    into->whole.signal += from->whole.signal;
    into->whole.error += from->whole.error;
    into->has_stray |= from->has_stray;
    into->entries += from->entries;
    into->lost_entries += from->lost_entries;
    into->wrong_labels += from->wrong_labels;
    merge_sums(&into->all, &from->all);
    for (int i = 0; into->labels != NULL && i < IR_LABEL_BUCKETS; i++)
        into->labels[i] += from->labels[i];
    for (int axis = 0; axis < IR_MAX_RANK; axis++) {
        into->axes[axis].steps += from->axes[axis].steps;
        for (int64_t c = 0; c < into->axes[axis].count; c++)
            merge_sums(&into->axes[axis].channels[c], &from->axes[axis].channels[c]);
    }
}

double ir_whole_db(const struct ir_fidelity *fidelity)
{
    return ir_noise_db(fidelity->whole);
}
