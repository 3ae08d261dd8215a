/* What fidelity.c gathers, with the help of entries.c, and weakest.c judges. */
#ifndef IR_EXEC_SUMS_H
#define IR_EXEC_SUMS_H

#include "libcommon/exec/fidelity.h"

/* Of the wanted numbers that are finite, and of the errors in them. */
struct ir_sums {
    double count, nonzero, sum, squares, error;
    float low, high;
};

/* A channel is all that lies at one index of an axis. */
struct ir_axis_sums {
    int64_t count; /* 0 for an axis that is not divided */
    struct ir_sums *channels;
    double steps; /* the squared differences between neighbours */
};

enum { IR_LABEL_BUCKETS = 256 };

struct ir_fidelity {
    struct ir_measured measured;
    int64_t samples;
    struct ir_noise whole;
    struct ir_sums all;
    bool has_stray; /* NaN or infinity on one side only */
    struct ir_axis_sums axes[IR_MAX_RANK]; /* a list has its columns in the first */
    double entries, lost_entries; /* of a list, the early ones weighing more */
    double wrong_labels;
    double *labels; /* how often each was wanted, modulo IR_LABEL_BUCKETS; NULL for reals */
};

/* The entries that two lists have in common, row after row, and the weights of all and the rest. */
struct ir_matched {
    float *want, *got;
    int64_t rows, columns;
    double entries, lost_entries;
};

struct ir_matched ir_match_entries(struct ir_arena *arena, const struct ir_tensor *want,
    const struct ir_tensor *got, int axis, bool exactly);

#endif
