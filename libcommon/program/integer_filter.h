/* A filter's weights and bias in the forms that kernels take. */
#ifndef IR_PROGRAM_INTEGER_FILTER_H
#define IR_PROGRAM_INTEGER_FILTER_H

#include "libcommon/layers/filter.h"

/* Which of the weights' scales and zero points a channel has. */
int64_t ir_filter_grid(const struct ir_filter *filter, int64_t channel);
/* The channel's zero point among the codes of `ir_filter_codes`, for all; NULL when all are 0. */
const int32_t *ir_filter_zero_points(struct ir_arena *arena, const struct ir_filter *filter);
/* As [channel][depth]: signed codes of one or two bytes, or floats. */
const void *ir_filter_codes(struct ir_arena *arena, const struct ir_filter *filter);
const float *ir_filter_reals(struct ir_arena *arena, const struct ir_filter *filter);
/* One for each channel, times beta; NULL for none. */
const float *ir_filter_real_bias(struct ir_arena *arena, const struct ir_filter *filter);
/* The bias in units of the sum. Codes that have that unit already are taken as they are. */
int64_t ir_bias_code(const struct ir_filter *filter, int64_t channel, double unit);

#endif
