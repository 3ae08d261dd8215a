/* Seeded random numbers that are the same on every machine. */
#ifndef IR_BASE_RANDOM_H
#define IR_BASE_RANDOM_H

#include <stdint.h>

/* Starts as `{seed}`. */
struct ir_random {
    uint64_t state;
};

uint64_t ir_random_bits(struct ir_random *random);
/* From `low` to `high`, both included. */
int64_t ir_random_int(struct ir_random *random, int64_t low, int64_t high);
/* In [0, 1). */
double ir_random_uniform(struct ir_random *random);
double ir_random_normal(struct ir_random *random);

#endif
