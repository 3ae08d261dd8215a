#include "libcommon/quant/noise.h"

#include <math.h>

#include "libcommon/base/vectorized.h"
#include "libcommon/graph/stage.h"
#include "libcommon/quant/convert.h"

enum { BLOCK = 2048 };

struct ir_range ir_noticed_range(const struct ir_value *value)
{
    const struct ir_doc *section = ir_value_section(value, IR_STAGE_QUANT);

    return (struct ir_range){ir_doc_real(section, "ignored_below", -INFINITY),
        ir_doc_real(section, "ignored_above", INFINITY)};
}

IR_VECTORIZED static void clamp(const float *from, float *to, int64_t count, float low, float high)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = IR_MIN(IR_MAX(from[i], low), high);
}

void ir_noise_add_observed(
    struct ir_noise *noise, const float *want, const struct ir_observation *seen)
{
    struct ir_arena scratch = {0};
    struct ir_range noticed = ir_noticed_range(seen->value);
    struct ir_tensor all = seen->tensor;
    int64_t count = ir_tensor_elements(&all);
    bool clamps = isfinite(noticed.low) || isfinite(noticed.high);
    float wanted[BLOCK], got[BLOCK];

    /* A block does not know its channels. */
    if (seen->value->quant != NULL && seen->value->quant->count > 1 && all.type != IR_F32)
        all = (struct ir_tensor){IR_F32, all.shape, ir_observed_reals(&scratch, seen)};
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t length = IR_MIN(BLOCK, count - first);
        struct ir_tensor block = {
            all.type, IR_SHAPE(length), (char *)all.data + (size_t)first * ir_type_size(all.type)};

        if (block.type != IR_F32) {
            ir_observation_reals(&(struct ir_observation){seen->value, block}, got);
            block.data = got;
        }
        if (clamps) {
            clamp(want + first, wanted, length, noticed.low, noticed.high);
            clamp(block.data, got, length, noticed.low, noticed.high);
        }
        ir_noise_add(noise, clamps ? wanted : want + first, clamps ? got : block.data, length);
    }
    ir_arena_clear(&scratch);
}

IR_VECTORIZED static int64_t count_outside(const float *reals, int64_t count, float low, float high)
{
    int64_t outside = 0;

    for (int64_t i = 0; i < count; i++)
        outside += !(reals[i] >= low) | (reals[i] > high);
    return outside;
}

int64_t ir_count_clipped(const struct ir_value *value, const float *reals, int64_t count)
{
    struct ir_range range = ir_grid_range(value->quant), noticed = ir_noticed_range(value);
    float slack = value->quant->scales[0] / 2;
    float low = range.low - slack, high = range.high + slack;

    return count_outside(
        reals, count, noticed.low < low ? low : -INFINITY, noticed.high > high ? high : INFINITY);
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
