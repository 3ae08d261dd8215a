#include "libcommon/base/random.h"

#include <math.h>

/* SplitMix64. */
uint64_t ir_random_bits(struct ir_random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

int64_t ir_random_int(struct ir_random *random, int64_t low, int64_t high)
{
    uint64_t span = (uint64_t)high - (uint64_t)low + 1, bits = ir_random_bits(random);

    return (int64_t)((uint64_t)low + (span != 0 ? bits % span : bits));
}

double ir_random_uniform(struct ir_random *random)
{
    return (double)(ir_random_bits(random) >> 11) * 0x1p-53;
}

double ir_random_normal(struct ir_random *random)
{
    double radius = sqrt(-2 * log(1 - ir_random_uniform(random)));

    return radius * cos(2 * M_PI * ir_random_uniform(random));
}
