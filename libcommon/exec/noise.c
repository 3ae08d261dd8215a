#include "libcommon/exec/noise.h"

#include <math.h>

#include "libcommon/base/vectorized.h"

/* As many on every CPU, so that the sums are rounded alike. */
enum { WIDTH = 4, VECTORS = 2, LANES = WIDTH * VECTORS };

typedef double doubles __attribute__((vector_size(WIDTH * sizeof(double))));

IR_VECTORIZED static struct ir_noise sum_in_lanes(const float *want, const float *got, int64_t rows)
{
    doubles signals[VECTORS] = {0}, errors[VECTORS] = {0};
    struct ir_noise sum = {0};

    for (; rows > 0; rows--) {
#pragma GCC unroll 2
        for (int i = 0; i < VECTORS; i++, want += WIDTH, got += WIDTH) {
            doubles value = {want[0], want[1], want[2], want[3]};
            doubles difference = value - (doubles){got[0], got[1], got[2], got[3]};

            signals[i] += value * value;
            errors[i] += difference * difference;
        }
    }

    doubles signal = signals[0] + signals[1], error = errors[0] + errors[1];

    for (int i = 0; i < WIDTH; i++)
        sum = (struct ir_noise){sum.signal + signal[i], sum.error + error[i]};
    return sum;
}

static void add_one_by_one(
    struct ir_noise *noise, const float *want, const float *got, int64_t count)
{
    double signal = 0, error = 0;

    for (int64_t i = 0; i < count; i++) {
        double difference = (double)want[i] - got[i];

        if (isfinite(want[i])) {
            signal += (double)want[i] * want[i];
            error += difference * difference;
        } else if (want[i] != got[i] && !(isnan(want[i]) && isnan(got[i]))) {
            error = INFINITY;
        }
    }
    noise->signal += signal;
    noise->error += error;
}

void ir_noise_add(struct ir_noise *noise, const float *want, const float *got, int64_t count)
{
    struct ir_noise sum = sum_in_lanes(want, got, count / LANES);
    int64_t done = count / LANES * LANES;

    /* Finite floats cannot overflow a double. */
    if (!isfinite(sum.error)) {
        sum = (struct ir_noise){0};
        done = 0;
    }
    add_one_by_one(&sum, want + done, got + done, count - done);
    noise->signal += sum.signal;
    noise->error += sum.error;
}

double ir_noise_db(struct ir_noise noise)
{
    if (noise.error == 0)
        return IR_EXACT_DB;

    double db = 10 * log10(noise.signal / noise.error);
    return db > -IR_EXACT_DB ? fmin(db, IR_EXACT_DB) : -IR_EXACT_DB;
}
