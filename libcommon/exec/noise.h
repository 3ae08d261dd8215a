/* The signal-to-noise ratio of a tensor taken whole. */
#ifndef IR_EXEC_NOISE_H
#define IR_EXEC_NOISE_H

#include <stdint.h>

/* The ratio of a tensor that has no error at all. Its negative is that of one with a stray NaN. */
#define IR_EXACT_DB 150.0

/* Sums of squares. */
struct ir_noise {
    double signal, error;
};

/* Equal infinities, and NaN beside NaN, count as neither. */
void ir_noise_add(struct ir_noise *noise, const float *want, const float *got, int64_t count);
double ir_noise_db(struct ir_noise noise);

#endif
