/* Numbers and whole arrays between float16 and float32. */
#ifndef IR_BASE_HALF_H
#define IR_BASE_HALF_H

#include <stdint.h>

float ir_f16_to_f32(uint16_t bits);
uint16_t ir_f16_from_real(double value);

void ir_f16_widen(const uint16_t *from, float *to, int64_t count);
/* Rounds as ir_f16_from_real does. */
void ir_f16_narrow(const float *from, uint16_t *to, int64_t count);

#endif
