#include <math.h>
#include <string.h>

#include "libcommon/graph/graph.h"

const char *const ir_rescale_names[] = {
    "float", "double-rounding", "single-rounding", "litert", NULL};
const char *const ir_reckoning_names[] = {"float", "fixed-point", NULL};

struct ir_quant *ir_quant_new(struct ir_arena *arena, enum ir_type type, int axis, int count)
{
    struct ir_quant *quant = IR_NEW(arena, struct ir_quant, 1);

    *quant = (struct ir_quant){
        type, axis, count, IR_NEW(arena, float, count), IR_NEW(arena, int32_t, count)};
    return quant;
}

struct ir_quant *ir_quant_per_tensor(
    struct ir_arena *arena, enum ir_type type, float scale, int32_t zero_point)
{
    struct ir_quant *quant = ir_quant_new(arena, type, 0, 1);

    quant->scales[0] = scale;
    quant->zero_points[0] = zero_point;
    return quant;
}

struct ir_quant *ir_quant_copy(struct ir_arena *arena, const struct ir_quant *quant)
{
    if (quant == NULL)
        return NULL;
    struct ir_quant *copy = ir_quant_new(arena, quant->type, quant->axis, quant->count);
    memcpy(copy->scales, quant->scales, (size_t)quant->count * sizeof(float));
    memcpy(copy->zero_points, quant->zero_points, (size_t)quant->count * sizeof(int32_t));
    return copy;
}

bool ir_quant_equal(const struct ir_quant *a, const struct ir_quant *b)
{
    if (a == b || a == NULL || b == NULL)
        return a == b;
    if (a->type != b->type || a->count != b->count || (a->count > 1 && a->axis != b->axis))
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i])
            return false;
    return true;
}

/* How many neighbouring elements share a scale. */
static int64_t run_length(const struct ir_quant *quant, const struct ir_shape *shape)
{
    return ir_shape_product(shape, quant->count > 1 ? quant->axis + 1 : 0, shape->rank);
}

static void quantize_bytes(const struct ir_quant *quant, int channel, const float *restrict reals,
    uint8_t *restrict codes, int64_t count)
{
    /* Adding 1.5 * 2^23 leaves no fraction bits, so it rounds ties to even, and it vectorizes. */
    const float rounder = 0x1.8p23F, scale = quant->scales[channel];
    const int32_t zero = quant->zero_points[channel];
    const float low = (float)(ir_type_info(quant->type)->lowest - zero);
    const float high = (float)(ir_type_info(quant->type)->highest - zero);

#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float steps = reals[i] / scale;
        steps = steps > low ? steps : low;
        steps = steps < high ? steps : high;
        codes[i] = (uint8_t)((int32_t)(steps + rounder - rounder) + zero);
    }
}

void ir_quantize(const struct ir_quant *quant, const struct ir_tensor *reals, void *codes)
{
    const struct ir_type_info *info = ir_type_info(quant->type);
    struct ir_tensor result = {quant->type, reals->shape, codes};
    int64_t count = ir_tensor_elements(reals), run = run_length(quant, &reals->shape);
    int channel = 0;

    for (int64_t first = 0; first < count; first += run) {
        if (reals->type == IR_F32 && info->size == 1) {
            quantize_bytes(
                quant, channel, (float *)reals->data + first, (uint8_t *)codes + first, run);
        } else {
            for (int64_t i = first; i < first + run; i++) {
                double steps = ir_tensor_real(reals, i) / quant->scales[channel];
                /* Wide codes are biases, which need more digits than a float32 has. */
                steps = rint(info->size > 2 ? steps : (float)steps);
                ir_tensor_set_real(
                    &result, i, isnan(steps) ? info->lowest : steps + quant->zero_points[channel]);
            }
        }
        channel = channel + 1 < quant->count ? channel + 1 : 0;
    }
}

void ir_dequantize(const struct ir_quant *quant, const void *codes, struct ir_tensor *reals)
{
    const struct ir_type_info *info = ir_type_info(quant->type);
    const struct ir_tensor source = {quant->type, reals->shape, (void *)codes};
    int64_t count = ir_tensor_elements(reals), run = run_length(quant, &reals->shape);
    int channel = 0;

    for (int64_t first = 0; first < count; first += run) {
        float scale = quant->scales[channel];
        int32_t zero = quant->zero_points[channel];

        if (reals->type == IR_F32 && info->size == 1) {
            /* Flipping the top bit reads a signed byte as an unsigned one, 128 higher. */
            int32_t flip = info->is_signed ? 128 : 0;
            float *out = reals->data;
#pragma omp simd
            for (int64_t i = first; i < first + run; i++)
                out[i] = (float)((((const uint8_t *)codes)[i] ^ flip) - flip - zero) * scale;
        } else if (reals->type == IR_F32 && quant->type == IR_I16) {
#pragma omp simd
            for (int64_t i = first; i < first + run; i++)
                ((float *)reals->data)[i] = (float)(((const int16_t *)codes)[i] - zero) * scale;
        } else {
            for (int64_t i = first; i < first + run; i++)
                ir_tensor_set_real(reals, i, (float)(ir_tensor_real(&source, i) - zero) * scale);
        }
        channel = channel + 1 < quant->count ? channel + 1 : 0;
    }
}

bool ir_quantize_constant(
    struct ir_value *constant, const struct ir_quant *quant, struct ir_error *error)
{
    struct ir_tensor codes = {quant->type, constant->shape};

    if (!ir_tensor_allocate(constant->graph->arena, &codes, NULL, error))
        return false;
    ir_quantize(quant, &constant->tensor, codes.data);
    constant->quant = quant;
    constant->codes = codes.data;
    return true;
}

enum ir_type ir_stored_type(const struct ir_value *value)
{
    return value->quant != NULL ? value->quant->type : value->type;
}

int64_t ir_stored_bytes(const struct ir_value *value)
{
    int64_t count = ir_shape_elements(&value->shape);

    return count > 0 ? IR_CEIL_DIV(count * ir_type_info(ir_stored_type(value))->bits, 8) : 0;
}

enum ir_type ir_port_type(const struct ir_value *value)
{
    return value->integer_port ? ir_stored_type(value) : value->type;
}

bool ir_quant_fits(const struct ir_value *value)
{
    const struct ir_quant *quant = value->quant;

    return ir_type_is_float(value->type)
        && (quant->count == 1
            || (quant->axis >= 0 && quant->axis < value->shape.rank
                && value->shape.dims[quant->axis] == quant->count));
}
