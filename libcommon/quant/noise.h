/* The noise in values that a run shows, which may be codes. */
#ifndef IR_QUANT_NOISE_H
#define IR_QUANT_NOISE_H

#include "libcommon/exec/exec.h"
#include "libcommon/exec/noise.h"
#include "libcommon/quant/scheme.h"

/* As ir_noise_add, within the range that the readers notice. `want` lies as what was seen does. */
void ir_noise_add_observed(
    struct ir_noise *noise, const float *want, const struct ir_observation *seen);

/* The reals that lie beyond the value's grid, where its readers would notice. */
int64_t ir_count_clipped(const struct ir_value *value, const float *reals, int64_t count);

/* Beyond it, irquant found that the value's readers see no difference. */
struct ir_range ir_noticed_range(const struct ir_value *value);

/* What was seen as float32 in row-major order, in the arena. */
float *ir_observed_reals(struct ir_arena *arena, const struct ir_observation *seen);
/* A numeric tensor likewise. Codes are dequantized if `grid` is theirs; it may be NULL. */
float *ir_tensor_reals(
    struct ir_arena *arena, const struct ir_tensor *tensor, const struct ir_quant *grid);

#endif
