/*
 * How well a tensor keeps to the one that was wanted, judged by its weakest part. run.py in
 * formats/handover/folder has the same measure, and a test holds the two together.
 */
#ifndef IR_EXEC_FIDELITY_H
#define IR_EXEC_FIDELITY_H

#include "libcommon/exec/noise.h"
#include "libcommon/graph/graph.h"

/* What the measure needs to know of a tensor beside its numbers. */
struct ir_measured {
    enum ir_type type; /* a float type for codes that stand for reals */
    struct ir_shape shape; /* of one sample; it may have unknown axes */
    int list_axis; /* the entries along it may come in any order; or IR_UNKNOWN */
};

/* Floats, integers and truth values are; strings and sequences are not. */
bool ir_is_measurable(enum ir_type type);
/* It searches the graph behind the value, so ask once and not for each sample. */
struct ir_measured ir_measured_of(const struct ir_value *value);

/* Sums over samples. Their size grows with the sum of the tensor's axes, not with the product. */
struct ir_fidelity *ir_fidelity_new(struct ir_arena *arena, const struct ir_measured *measured);
/* One sample. Both are float32, even for integers, and may differ in an unknown axis. */
void ir_fidelity_add(
    struct ir_fidelity *fidelity, const struct ir_tensor *want, const struct ir_tensor *got);
/* For the same bytes at any -j, give each sample sums of its own and merge them in order. */
void ir_fidelity_merge(struct ir_fidelity *into, const struct ir_fidelity *from);

/* The plain SQNR of the tensor taken whole, offset included and entries in the order given.
 * Lists of different lengths have none, which counts as the worst. */
double ir_whole_db(const struct ir_fidelity *fidelity);

enum ir_weak_part {
    IR_WEAK_WHOLE,
    IR_WEAK_VARIATION, /* the whole, less its mean */
    IR_WEAK_CHANNEL, /* `index` along `axis` */
    IR_WEAK_COLUMN, /* `index` within the entries of a list */
    IR_WEAK_ENTRIES, /* of a list, of which `share` were found again */
    IR_WEAK_LABELS, /* whole numbers, of which `share` agree */
};

/* A share is put in dB as -20 log10 of the rest: 90% is 20 dB, 95% is 26 dB and 99% is 40 dB. */
struct ir_weakest {
    double db;
    enum ir_weak_part part;
    int axis;
    int64_t index;
    double share;
};

/*
 * The weakest part of `all[which]`. The others are the model's other outputs, among which one that
 * stays near 0 is taken for absent. Some may be NULL.
 */
struct ir_weakest ir_weakest_part(struct ir_fidelity *const *all, int count, int which);
/* "index 4 of axis 1", "its values, of which 62.0% agree": it reads well after "in". */
const char *ir_weak_part_text(struct ir_arena *arena, const struct ir_weakest *weakest);

#endif
