/*
 * Weighted sums that the vector epilogue cannot finish: 16-bit activations, sums of over 32 bits,
 * and rare roundings. The vector kernels sum each byte of the input, and `irk_finish_wide` does the
 * rest an element at a time.
 */
#include "libcommon/exec/steps/steps.h"

/* The inputs are the sums of the low bytes, and any of the high ones. A piece is a row of channels.
 */
static void finish_sums(const struct ir_work *work)
{
    const struct ir_weighted_sum *sum = work->parameters;
    const int32_t *low = work->inputs[0], *high = work->inputs[1];

    for (int64_t row = work->first; row < work->end; row++) {
        for (int32_t channel = 0; channel < sum->channels; channel++) {
            int64_t at = row * sum->channels + channel;
            int64_t total = low[at] + (high != NULL ? 256 * (int64_t)high[at] : 0);

            if (sum->wide_bias != NULL)
                total += sum->wide_bias[channel];
            else if (sum->bias != NULL)
                total += sum->bias[channel];
            irk_finish_wide(&sum->rescale, channel, total, work->output, at);
        }
    }
}

/* Byte 0 or 1 of 16-bit codes, which are little-endian. The high one is made unsigned. */
static struct ir_view *byte_of(struct ir_planner *p, const struct ir_view *codes, int byte)
{
    struct ir_view *bytes = ir_keep_view(p, *codes);

    bytes->type = IR_U8;
    bytes->start = 2 * codes->start + byte;
    for (int axis = 0; axis < codes->shape.rank; axis++)
        bytes->strides[axis] *= 2;
    if (byte == 1 && codes->type == IR_I16)
        return ir_add_map(p, p->kernels->flip, (struct ir_map){0}, bytes, IR_U8);
    return bytes;
}

void ir_add_wide_sum(
    struct ir_planner *p, const struct ir_node *node, struct ir_fusion fusion, ir_summation *add)
{
    struct ir_weighted_sum sum = ir_weighted_sum_of(p->arena, fusion.layer);
    struct ir_view *codes = ir_stored(p, node->inputs[0]);
    struct ir_step step = {finish_sums, .parameters = IR_KEEP(p, sum)};
    int32_t zero = sum.input.zero_point + (codes->type == IR_I16 ? 1 << 15 : 0);

    if (ir_type_size(codes->type) == 1)
        step.inputs[0] = add(p, node, &fusion, codes);
    for (int byte = 0; ir_type_size(codes->type) == 2 && byte < 2; byte++) {
        fusion.input.zero = zero >> 8 * byte & 255;
        step.inputs[byte] = add(p, node, &fusion, byte_of(p, codes, byte));
    }

    struct ir_view *output = ir_new_view(
        p, ir_stored_type(fusion.result), &fusion.result->shape, ir_view_order(step.inputs[0]));

    step.output = output;
    step.pieces = ir_view_elements(output) / sum.channels;
    step.cycles = 12 * ir_view_elements(output);
    ir_add_step(p, step);
    ir_define_plain(p, fusion.result, output);
}
