#include "libcommon/exec/noise.h"

#include <math.h>

void ir_noise_add(struct ir_noise *noise, const float *want, const float *got, int64_t count)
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

double ir_noise_db(struct ir_noise noise)
{
    if (noise.error == 0)
        return IR_EXACT_DB;

    double db = 10 * log10(noise.signal / noise.error);
    return db > -IR_EXACT_DB ? fmin(db, IR_EXACT_DB) : -IR_EXACT_DB;
}
