/* Convolutions and dense layers on 8-bit codes, two positions and two channels at a time. */
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/kernels/device/window.h"

#if defined(__ARM_FEATURE_DSP) && defined(__GNUC__) && !defined(__ARM_BIG_ENDIAN)
#define IRK_DUAL_MULTIPLY 1
#include <arm_acle.h>

static inline int32_t irk_word(const void *bytes)
{
    int32_t word;

    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

/* Widens the second and fourth bytes. No intrinsic has the free rotation. */
static inline int32_t irk_odd_bytes(int32_t word)
{
    __asm__("sxtb16 %0, %0, ror #8" : "+r"(word));
    return word;
}
#endif

/* The window at one point as steps, in the order of a row of weights. Gives their sum. */
static int32_t irk_conv_patch(
    const struct irk_conv *layer, const uint8_t *input, const int32_t *point, int16_t *patch)
{
    int32_t taps = irk_volume(layer->window.kernel), tap[IRK_AXES] = {0}, total = 0;
    int32_t flip = layer->input.type == IRK_I8 ? 128 : 0, zero = layer->input.zero_point + flip;
    int32_t depth = layer->weights.depth, step = layer->input_steps[0];

    for (int32_t t = 0; t < taps; t++, irk_advance(tap, layer->window.kernel)) {
        int32_t position = irk_tap_position(&layer->window, point, tap);
        int32_t from = position * layer->input_steps[1];

        for (int32_t to = t; to < depth; to += taps, from += step) {
            int32_t steps = position < 0 ? 0 : (input[from] ^ flip) - zero;

            patch[to] = (int16_t)steps;
            total += steps;
        }
    }
#ifdef IRK_DUAL_MULTIPLY
    /* Four weights widen into the pairs (0, 2) and (1, 3), so the patch takes that order. */
    for (int32_t i = 0; i + 4 <= depth; i += 4) {
        int16_t second = patch[i + 1];

        patch[i + 1] = patch[i + 2];
        patch[i + 2] = second;
    }
#endif
    return total;
}

/* sums[2 * row + patch], for two rows of weights and two patches. */
static void irk_dot_two_patches(
    const int8_t *const *rows, const int16_t *x, const int16_t *y, int32_t depth, int32_t *sums)
{
    const int8_t *a = rows[0], *b = rows[1];
    int32_t ax = 0, ay = 0, bx = 0, by = 0;

#ifdef IRK_DUAL_MULTIPLY
    for (; depth >= 4; depth -= 4, a += 4, b += 4, x += 4, y += 4) {
        int32_t four_a = irk_word(a), four_b = irk_word(b);
        int32_t weights = __sxtb16(four_a), two_x = irk_word(x), two_y = irk_word(y);

        ax = __smlad(weights, two_x, ax);
        ay = __smlad(weights, two_y, ay);
        weights = __sxtb16(four_b);
        bx = __smlad(weights, two_x, bx);
        by = __smlad(weights, two_y, by);
        weights = irk_odd_bytes(four_a);
        two_x = irk_word(x + 2);
        two_y = irk_word(y + 2);
        ax = __smlad(weights, two_x, ax);
        ay = __smlad(weights, two_y, ay);
        weights = irk_odd_bytes(four_b);
        bx = __smlad(weights, two_x, bx);
        by = __smlad(weights, two_y, by);
    }
#endif
    for (int32_t i = 0; i < depth; i++) {
        ax += a[i] * x[i];
        ay += a[i] * y[i];
        bx += b[i] * x[i];
        by += b[i] * y[i];
    }
    sums[0] = ax;
    sums[1] = ay;
    sums[2] = bx;
    sums[3] = by;
}

static void irk_dot_one_patch(
    const int8_t *const *rows, const int16_t *x, int32_t depth, int32_t *sums)
{
    const int8_t *a = rows[0], *b = rows[1];
    int32_t ax = 0, bx = 0;

#ifdef IRK_DUAL_MULTIPLY
    for (; depth >= 4; depth -= 4, a += 4, b += 4, x += 4) {
        int32_t four_a = irk_word(a), four_b = irk_word(b);
        int32_t even = irk_word(x), odd = irk_word(x + 2);

        ax = __smlad(irk_odd_bytes(four_a), odd, __smlad(__sxtb16(four_a), even, ax));
        bx = __smlad(irk_odd_bytes(four_b), odd, __smlad(__sxtb16(four_b), even, bx));
    }
#endif
    for (int32_t i = 0; i < depth; i++) {
        ax += a[i] * x[i];
        bx += b[i] * x[i];
    }
    sums[0] = ax;
    sums[2] = bx;
}

static const int8_t *irk_conv_row(const struct irk_weights *weights, int32_t channel, int8_t *room)
{
    int32_t first = channel * weights->depth;

    if (weights->bits == 8)
        return (const int8_t *)weights->data + first;
    for (int32_t i = 0; i < weights->depth; i++)
        room[i] = (int8_t)irk_weight_code(weights, first + i);
    return room;
}

/* One or two positions of a group, ready to meet its weights. */
struct irk_patches {
    int16_t *steps[2];
    int8_t *unpacked;
    int32_t count, totals[2];
    int32_t first_channel, first_output;
};

static void irk_conv_channels(
    const struct irk_conv *layer, const struct irk_patches *patches, void *output)
{
    const int32_t *bias = (const int32_t *)layer->bias;
    int32_t depth = layer->weights.depth;

    for (int32_t c = 0; c < layer->outputs; c += 2) {
        int32_t channel = patches->first_channel + c, channels = c + 1 < layer->outputs ? 2 : 1;
        int32_t sums[4] = {0};
        const int8_t *rows[2];

        rows[0] = irk_conv_row(&layer->weights, channel, patches->unpacked);
        rows[1] = irk_conv_row(&layer->weights, channel + channels - 1,
            patches->unpacked + (layer->weights.bits == 4 ? depth : 0));
        if (patches->count == 2)
            irk_dot_two_patches(rows, patches->steps[0], patches->steps[1], depth, sums);
        else
            irk_dot_one_patch(rows, patches->steps[0], depth, sums);
        for (int32_t r = 0; r < channels; r++) {
            int32_t zero = irk_weight_zero(&layer->weights, channel + r);
            int32_t start = bias != NULL ? bias[channel + r] : 0;
            int32_t at = patches->first_output + (c + r) * layer->output_steps[0];

            for (int32_t p = 0; p < patches->count; p++)
                irk_finish(&layer->rescale, channel + r,
                    sums[2 * r + p] - zero * patches->totals[p] + start, output,
                    at + p * layer->output_steps[1]);
        }
    }
}

IRK_KERNEL void irk_conv(
    const struct irk_conv *layer, const void *input, void *output, void *scratch)
{
    int32_t positions = irk_volume(layer->window.output), padded = (layer->weights.depth + 3) & ~3;
    struct irk_patches patches = {0};

    patches.steps[0] = (int16_t *)scratch;
    patches.steps[1] = patches.steps[0] + (positions > 1 ? padded : 0);
    patches.unpacked = (int8_t *)(patches.steps[1] + padded);
    for (int32_t group = 0; group < layer->batches * layer->groups; group++) {
        const uint8_t *channels = (const uint8_t *)input + irk_group_input(layer, group);
        int32_t point[IRK_AXES] = {0};

        patches.first_channel = group % layer->groups * layer->outputs;
        for (int32_t position = 0; position < positions; position += 2) {
            patches.count = position + 1 < positions ? 2 : 1;
            patches.first_output =
                irk_group_output(layer, group) + position * layer->output_steps[1];
            for (int32_t p = 0; p < patches.count; p++, irk_advance(point, layer->window.output))
                patches.totals[p] = irk_conv_patch(layer, channels, point, patches.steps[p]);
            irk_conv_channels(layer, &patches, output);
        }
    }
}
