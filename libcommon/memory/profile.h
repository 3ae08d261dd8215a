/* Bytes in use at each step of a schedule, with changes and questions in logarithmic time. */
#ifndef IR_MEMORY_PROFILE_H
#define IR_MEMORY_PROFILE_H

#include "libcommon/base/arena.h"

/* Some bytes that are needed from step `first` to step `last`, both included. */
struct ir_live_span {
    int64_t bytes;
    int first, last;
};

struct ir_profile {
    int leaves;
    int64_t *added, *highest; /* a segment tree: over a node's whole range, and within it */
};

struct ir_profile ir_profile_new(struct ir_arena *arena, int steps);
void ir_profile_add(struct ir_profile *profile, struct ir_live_span span);
void ir_profile_remove(struct ir_profile *profile, struct ir_live_span span);
/* The most that is in use at any of those steps. */
int64_t ir_profile_max(const struct ir_profile *profile, int first, int last);
int64_t ir_profile_peak(const struct ir_profile *profile);

#endif
