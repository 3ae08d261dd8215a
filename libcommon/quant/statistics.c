#include "libcommon/quant/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libcommon/quant/vector.h"

#define SIGN_BIT UINT32_C(0x80000000)
#define INFINITE_BITS UINT32_C(0x7f800000)
#define FIXED_POINT_ONE 0x1p40

enum {
    BIN_SHIFT = 18, /* leaves the exponent and five bits of the fraction */
    BLOCK = 32,
    LEAST_THINNED = 1 << 14,
    ONE_EXACT_IN = 400,
};

static float real_from_bits(uint32_t bits)
{
    float real;

    memcpy(&real, &bits, sizeof real);
    return real;
}

/* Floats of one sign order as their bits do, and integer maxima vectorize where float ones don't.
 */
IR_VECTORIZED static void find_peak_bits(const uint32_t *bits, int64_t count, uint32_t *peaks)
{
    int32_t positive = 0;
    uint32_t negative = SIGN_BIT;

    for (int64_t i = 0; i < count; i++) {
        positive = IR_MAX(positive, (int32_t)bits[i]);
        negative = IR_MAX(negative, bits[i]);
    }
    peaks[IR_POSITIVE] = (uint32_t)positive;
    peaks[IR_NEGATIVE] = negative & ~SIGN_BIT;
}

static enum ir_side side_of(uint32_t bits)
{
    return bits & SIGN_BIT ? IR_NEGATIVE : IR_POSITIVE;
}

static void find_finite_peak_bits(const uint32_t *bits, int64_t count, uint32_t *peaks)
{
    peaks[IR_NEGATIVE] = peaks[IR_POSITIVE] = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t magnitude = bits[i] & ~SIGN_BIT, *peak = &peaks[side_of(bits[i])];

        if (magnitude < INFINITE_BITS)
            *peak = IR_MAX(*peak, magnitude);
    }
}

/* Counts the element `weight` times if its magnitude is from `least` to below `end`. */
static inline void count_element(
    struct ir_histogram *histogram, uint32_t bits, uint32_t least, uint32_t end, int weight)
{
    uint32_t magnitude = bits & ~SIGN_BIT;
    int bin = (int)(magnitude >> BIN_SHIFT) - histogram->top + IR_BINS - 1;

    histogram->counts[side_of(bits)][IR_MIN(IR_MAX(bin, 0), IR_BINS - 1)] +=
        magnitude >= least && magnitude < end ? weight : 0;
}

IR_VECTORIZED static void count_large(
    struct ir_histogram *histogram, const uint32_t *bits, int64_t count, uint32_t least)
{
    int64_t start = 0;

    for (; start + BLOCK <= count; start += BLOCK) {
        uint32_t large = 0;

#pragma omp simd reduction(| : large)
        for (uint32_t i = 0; i < BLOCK; i++)
            large |= (uint32_t)((int32_t)(bits[start + i] & ~SIGN_BIT) >= (int32_t)least) << i;
        for (; large != 0; large &= large - 1)
            count_element(histogram, bits[start + __builtin_ctz(large)], least, INFINITE_BITS, 1);
    }
    for (; start < count; start++)
        count_element(histogram, bits[start], least, INFINITE_BITS, 1);
}

/* Empties the top bins, as many as hold `most` elements together, and gives their lower edge. */
static uint32_t clear_top_bins(struct ir_histogram *histogram, uint64_t most)
{
    int key = histogram->top + 1;

    for (int bin = IR_BINS - 1; bin > 0 && key > 1; bin--, key--) {
        uint64_t held = histogram->counts[IR_NEGATIVE][bin] + histogram->counts[IR_POSITIVE][bin];

        if (held > most)
            break;
        most -= held;
        histogram->counts[IR_NEGATIVE][bin] = histogram->counts[IR_POSITIVE][bin] = 0;
    }
    return (uint32_t)key << BIN_SHIFT;
}

/* Range rules turn on the few largest elements, so in a large tensor the others are thinned. */
static void fill_histogram(struct ir_histogram *histogram, const uint32_t *bits, int64_t count)
{
    static const int strides[] = {23, 29, 31, 101, 103, 107};
    uint32_t exact_from = 0;

    if (count >= LEAST_THINNED) {
        int choice = count >= 8 * LEAST_THINNED ? 3 : 0;

        /* A stride that divides a dimension would see only some channels. */
        while (choice + 1 < IR_COUNT(strides) && count % strides[choice] == 0)
            choice++;
        for (int64_t i = 0; i < count; i += strides[choice])
            count_element(histogram, bits[i], 0, INFINITE_BITS, strides[choice]);
        exact_from = clear_top_bins(histogram, (uint64_t)count / ONE_EXACT_IN);
    }
    count_large(histogram, bits, count, exact_from);
}

static void merge_histograms(struct ir_histogram *into, const struct ir_histogram *from)
{
    int rise = IR_MAX(from->top - into->top, 0);

    into->top += rise;
    for (int side = 0; side < IR_SIDES; side++) {
        uint64_t *counts = into->counts[side];

        for (int bin = 1; rise > 0 && bin < IR_BINS; bin++) {
            counts[IR_MAX(bin - rise, 0)] += counts[bin];
            counts[bin] = 0;
        }
        for (int bin = 0; bin < IR_BINS; bin++)
            counts[IR_MAX(bin - (into->top - from->top), 0)] += from->counts[side][bin];
    }
}

static void insert_peak(float *peaks, float peak)
{
    for (int i = 0; i < IR_PEAKS; i++) {
        float displaced = IR_MIN(peaks[i], peak);

        peaks[i] = IR_MAX(peaks[i], peak);
        peak = displaced;
    }
}

void ir_summary_merge(struct ir_summary *into, const struct ir_summary *from)
{
    into->samples += from->samples;
    into->flags |= from->flags;
    for (int side = 0; side < IR_SIDES; side++)
        for (int i = 0; i < IR_PEAKS && from->peaks[side][i] > 0; i++)
            insert_peak(into->peaks[side], from->peaks[side][i]);
    if (into->histogram != NULL && from->histogram != NULL)
        merge_histograms(into->histogram, from->histogram);
}

/* One sample's figures for each of `count` lanes. */
struct lanes {
    int64_t count;
    float *low, *high;
    double *sum;
};

IR_VECTORIZED static void sweep_lanes(const struct lanes *lanes, const float *data, int64_t rows)
{
    float *restrict low = lanes->low, *restrict high = lanes->high;
    double *restrict sum = lanes->sum;
    int64_t count = lanes->count;

    for (int64_t row = 0; row < rows; row++, data += count)
        for (int64_t i = 0; i < count; i++) {
            low[i] = IR_MIN(data[i], low[i]);
            high[i] = IR_MAX(data[i], high[i]);
            sum[i] += data[i];
        }
}

static void sweep_planes(const struct lanes *lanes, const float *data, int64_t planes, int64_t size)
{
    for (int64_t plane = 0; plane < planes; plane++, data += size) {
        int64_t lane = plane % lanes->count;
        float low = lanes->low[lane], high = lanes->high[lane];
        double sum = 0;

        for (int64_t i = 0; i < size; i++) {
            low = IR_MIN(data[i], low);
            high = IR_MAX(data[i], high);
            sum += data[i];
        }
        lanes->low[lane] = low;
        lanes->high[lane] = high;
        lanes->sum[lane] += sum;
    }
}

/* The distance in memory between neighbours along an axis. */
static int64_t stored_stride(const struct ir_observation *seen, int axis)
{
    const struct ir_shape *shape = &seen->tensor.shape;
    int64_t stride = ir_shape_product(shape, axis + 1, shape->rank);

    if (!seen->channels_last || axis == 0)
        return stride;
    return axis == 1 ? 1 : stride * shape->dims[1];
}

void ir_summary_watch_channels(
    struct ir_arena *arena, struct ir_summary *summary, const struct ir_value *value, int axis)
{
    summary->axis = axis;
    summary->channels = IR_NEW(arena, struct ir_channel, value->shape.dims[axis]);
    for (int64_t i = 0; i < value->shape.dims[axis]; i++)
        summary->channels[i] = (struct ir_channel){INFINITY, -INFINITY, INFINITY, -INFINITY};
}

void ir_channel_merge(struct ir_channel *into, const struct ir_channel *from)
{
    into->second_low =
        IR_MIN(IR_MAX(from->low, into->low), IR_MIN(from->second_low, into->second_low));
    into->second_high =
        IR_MAX(IR_MIN(from->high, into->high), IR_MAX(from->second_high, into->second_high));
    into->low = IR_MIN(from->low, into->low);
    into->high = IR_MAX(from->high, into->high);
    into->total = (__int128)((unsigned __int128)into->total + (unsigned __int128)from->total);
}

static void add_channels(struct ir_summary *summary, const struct ir_observation *seen)
{
    int64_t count = seen->tensor.shape.dims[summary->axis];
    int64_t elements = ir_tensor_elements(&seen->tensor);
    int64_t stride = stored_stride(seen, summary->axis);
    double *room = malloc(2 * sizeof(double) * (size_t)count);

    if (room == NULL)
        ir_out_of_memory();
    struct lanes lanes = {count, (float *)(room + count), (float *)(room + count) + count, room};
    for (int64_t i = 0; i < count; i++) {
        lanes.low[i] = INFINITY;
        lanes.high[i] = -INFINITY;
        lanes.sum[i] = 0;
    }
    if (stride == 1)
        sweep_lanes(&lanes, seen->tensor.data, elements / count);
    else
        sweep_planes(&lanes, seen->tensor.data, elements / stride, stride);
#pragma omp critical(ir_statistics)
    for (int64_t i = 0; i < count; i++) {
        double mean = lanes.sum[i] * (double)count / (double)elements;

        ir_channel_merge(&summary->channels[i],
            &(struct ir_channel){lanes.low[i], lanes.high[i], INFINITY, -INFINITY,
                fabs(mean) < 1e15 ? (__int128)(mean * FIXED_POINT_ONE) : 0});
    }
    free(room);
}

unsigned ir_lattice_flags(const float *data, int64_t count)
{
    const unsigned neither = IR_SAW_NON_BYTE | IR_SAW_NON_PIXEL;
    unsigned flags = 0;

    for (int64_t i = 0; i < count && flags != neither; i++) {
        float scaled = data[i] * 255;

        if (data[i] != ir_round_within(data[i], 0, 255))
            flags |= IR_SAW_NON_BYTE;
        if (!(fabsf(scaled - ir_round_within(scaled, 0, 255)) < 1e-3f))
            flags |= IR_SAW_NON_PIXEL;
    }
    return flags;
}

void ir_summary_add(struct ir_summary *summary, const struct ir_observation *seen)
{
    /* Enough of an image to tell whether it is made of bytes. */
    enum { LATTICE_PROBE = 4096 };
    const uint32_t *bits = seen->tensor.data;
    int64_t count = ir_tensor_elements(&seen->tensor), probe = IR_MIN(count, LATTICE_PROBE);
    struct ir_summary sample = {.samples = 1, .flags = IR_SAW_NON_BYTE | IR_SAW_NON_PIXEL};
    struct ir_histogram histogram;
    uint32_t peaks[IR_SIDES];

    if (count <= 0)
        return;
    if (seen->value->is_input)
        sample.flags = ir_lattice_flags((const float *)bits + (count - probe) / 2, probe);
    find_peak_bits(bits, count, peaks);
    if (IR_MAX(peaks[IR_NEGATIVE], peaks[IR_POSITIVE]) >= INFINITE_BITS) {
        sample.flags |= IR_SAW_NON_FINITE;
        find_finite_peak_bits(bits, count, peaks);
    }
    for (int side = 0; side < IR_SIDES; side++)
        sample.peaks[side][0] = real_from_bits(peaks[side]);
    if (summary->histogram != NULL) {
        histogram = (struct ir_histogram){
            .top = (int32_t)(IR_MAX(peaks[IR_NEGATIVE], peaks[IR_POSITIVE]) >> BIN_SHIFT)};
        fill_histogram(&histogram, bits, count);
        sample.histogram = &histogram;
    }
    if (summary->channels != NULL)
        add_channels(summary, seen);
#pragma omp critical(ir_statistics)
    ir_summary_merge(summary, &sample);
}

struct ir_statistics *ir_statistics_new(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct ir_statistics *statistics = IR_NEW(arena, struct ir_statistics, 1);

    statistics->values = IR_NEW(arena, struct ir_summary, graph->value_limit);
    statistics->value_limit = graph->value_limit;
    statistics->least_digest = UINT64_MAX;
    return statistics;
}

void ir_statistics_merge_counts(struct ir_statistics *into, const struct ir_statistics *from)
{
    into->samples += from->samples;
    into->skipped += from->skipped;
    into->least_digest = IR_MIN(into->least_digest, from->least_digest);
    into->greatest_digest = IR_MAX(into->greatest_digest, from->greatest_digest);
    into->is_random |= from->is_random;
}

float ir_bin_edge(const struct ir_histogram *histogram, int bin)
{
    int key = histogram->top - (IR_BINS - 1) + bin;

    if (bin == 0 || key <= 0)
        return 0;
    return real_from_bits(IR_MIN((uint32_t)key << BIN_SHIFT, INFINITE_BITS - 1));
}

float ir_channel_mean(const struct ir_summary *summary, int64_t channel)
{
    return (double)summary->channels[channel].total / FIXED_POINT_ONE / (double)summary->samples;
}

void ir_ends_of_reals(const float *reals, int64_t count, float *low, float *high)
{
    uint32_t peaks[IR_SIDES];

    find_peak_bits((const uint32_t *)reals, count, peaks);
    *low = 0 - real_from_bits(peaks[IR_NEGATIVE]);
    *high = real_from_bits(peaks[IR_POSITIVE]);
    if (!isnan(*low) && !isnan(*high))
        return;
    *low = *high = 0;
    for (int64_t i = 0; i < count; i++) {
        *low = fminf(*low, reals[i]);
        *high = fmaxf(*high, reals[i]);
    }
}
