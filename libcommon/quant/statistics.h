/*
 * What calibration learns about each activation. Its size does not depend on the number of samples,
 * and every field merges exactly, so neither threads nor shards change a bit of it.
 */
#ifndef IR_QUANT_STATISTICS_H
#define IR_QUANT_STATISTICS_H

#include "libcommon/exec/exec.h"

enum { IR_BINS = 512, IR_BINS_PER_OCTAVE = 32, IR_PEAKS = 6 };
enum ir_side { IR_NEGATIVE, IR_POSITIVE, IR_SIDES };

/* Magnitudes, in bins cut from their leading bits. Bin 0 also takes all that are smaller. */
struct ir_histogram {
    int32_t top; /* the leading bits of the last bin */
    uint64_t counts[IR_SIDES][IR_BINS];
};

struct ir_channel {
    float low, high;
    float second_low, second_high; /* of the next most extreme sample */
    __int128 total; /* of each sample's mean, in fixed point */
};

enum ir_summary_flag {
    IR_SAW_NON_FINITE = 1 << 0,
    IR_SAW_NON_BYTE = 1 << 1, /* something other than the whole numbers from 0 to 255 */
    IR_SAW_NON_PIXEL = 1 << 2, /* something other than those, divided by 255 */
};

struct ir_summary {
    int64_t samples;
    unsigned flags;
    /* The largest finite magnitude on each side of 0, in the most extreme samples; largest first.
     */
    float peaks[IR_SIDES][IR_PEAKS];
    struct ir_histogram *histogram; /* may be NULL */
    struct ir_channel *channels; /* along `axis`; may be NULL */
    int axis;
};

struct ir_statistics {
    struct ir_summary *values; /* by value id */
    int value_limit;
    int64_t samples, skipped;
    uint64_t least_digest, greatest_digest; /* of the samples: equal when all are alike */
    bool is_random;
};

struct ir_statistics *ir_statistics_new(struct ir_arena *arena, const struct ir_graph *graph);
/* All but the summaries. */
void ir_statistics_merge_counts(struct ir_statistics *into, const struct ir_statistics *from);
/* All but the channels. Histograms merge where both have one. */
void ir_summary_merge(struct ir_summary *into, const struct ir_summary *from);
/* Gives the summary an empty table of the channels along that axis of its value. */
void ir_summary_watch_channels(
    struct ir_arena *arena, struct ir_summary *summary, const struct ir_value *value, int axis);
void ir_channel_merge(struct ir_channel *into, const struct ir_channel *from);
/* Adds one sample of a float32 value. Any thread may call it. */
void ir_summary_add(struct ir_summary *summary, const struct ir_observation *seen);

/* The magnitude at which a bin starts. `bin` may be IR_BINS. */
float ir_bin_edge(const struct ir_histogram *histogram, int bin);
float ir_channel_mean(const struct ir_summary *summary, int64_t channel);
/* IR_SAW_NON_BYTE and IR_SAW_NON_PIXEL, as they apply. */
unsigned ir_lattice_flags(const float *data, int64_t count);
/* The lowest and the highest, with 0 among them. NaN is passed over. */
void ir_ends_of_reals(const float *reals, int64_t count, float *low, float *high);

#endif
