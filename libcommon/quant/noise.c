#include "libcommon/quant/noise.h"

#include <math.h>

#include "libcommon/graph/stage.h"

struct ir_range ir_noticed_range(const struct ir_value *value)
{
    const struct ir_doc *section = ir_value_section(value, IR_STAGE_QUANT);

    return (struct ir_range){ir_doc_real(section, "ignored_below", -INFINITY),
        ir_doc_real(section, "ignored_above", INFINITY)};
}

void ir_noise_add_observed(
    struct ir_noise *noise, const float *want, const struct ir_observation *seen)
{
    struct ir_arena scratch = {0};
    struct ir_range noticed = ir_noticed_range(seen->value);
    int64_t count = ir_tensor_elements(&seen->tensor);
    float *got = ir_observed_reals(&scratch, seen);

    if (isfinite(noticed.low) || isfinite(noticed.high)) {
        float *clamped = IR_NEW(&scratch, float, count);

        for (int64_t i = 0; i < count; i++) {
            clamped[i] = IR_MIN(IR_MAX(want[i], noticed.low), noticed.high);
            got[i] = IR_MIN(IR_MAX(got[i], noticed.low), noticed.high);
        }
        want = clamped;
    }
    ir_noise_add(noise, want, got, count);
    ir_arena_clear(&scratch);
}

float *ir_observed_reals(struct ir_arena *arena, const struct ir_observation *seen)
{
    float *reals = IR_NEW(arena, float, ir_tensor_elements(&seen->tensor));

    ir_observation_reals(seen, reals);
    return reals;
}

float *ir_tensor_reals(
    struct ir_arena *arena, const struct ir_tensor *tensor, const struct ir_quant *grid)
{
    struct ir_tensor reals = {
        IR_F32, tensor->shape, IR_NEW(arena, float, ir_tensor_elements(tensor))};

    if (grid != NULL && grid->type == tensor->type)
        ir_dequantize(grid, tensor->data, &reals);
    else
        ir_tensor_convert(tensor, &reals);
    return reals.data;
}
