/* Float results that calibration keeps on its way, so that a judge need not compute them again. */
#ifndef IR_QUANT_RECORDING_H
#define IR_QUANT_RECORDING_H

#include "libcommon/exec/exec.h"

typedef IR_LIST(int64_t) ir_sample_numbers;

/* For those of the values that are float32 of a fixed shape. */
struct ir_recording *ir_recording_new(struct ir_arena *arena, const struct ir_graph *graph,
    const ir_value_list *values, ir_sample_numbers numbers);
/* It passes over other values and samples. Any thread may call it. */
void ir_record(struct ir_recording *recording, const struct ir_observation *seen);
/* A row-major tensor for each sample; NULL unless all were seen. `recording` may be NULL. */
struct ir_tensor *ir_recorded(const struct ir_recording *recording, const struct ir_value *value);

#endif
