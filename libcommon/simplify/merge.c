/* Two nodes in a row that one can stand for. */
#include <math.h>

#include "libcommon/ops/window.h"
#include "libcommon/simplify/formula.h"
#include "libcommon/simplify/steps.h"

/* Significant bits, so that every value of a narrower type is one of a wider type. */
static int precision_of(enum ir_type type)
{
    static const int floats[IR_TYPE_LIMIT] = {
        [IR_BF16] = 8, [IR_F16] = 11, [IR_F32] = 24, [IR_F64] = 53};

    return ir_type_is_float(type) ? floats[type] : ir_type_info(type)->bits;
}

static bool holds_every_value(enum ir_type wide, enum ir_type narrow)
{
    const struct ir_type_info *to = ir_type_info(wide), *from = ir_type_info(narrow);

    if (!to->is_float && !to->is_integer)
        return false;
    return narrow == IR_BOOL
        || ((from->is_integer || (from->is_float && to->is_float))
            && precision_of(wide) >= precision_of(narrow) && to->lowest <= from->lowest
            && to->highest >= from->highest);
}

static bool merge_casts(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *first = ir_inner(node->inputs[0], "Cast", INT32_MAX);
    enum ir_type last = node->outputs[0]->type;

    if (first == NULL || !holds_every_value(node->inputs[0]->type, first->inputs[0]->type))
        return false;
    /* An integer wraps where a float saturates, and each prints in its own way. */
    if (!ir_type_is_float(last) && !holds_every_value(last, first->inputs[0]->type))
        return false;
    return ir_stand_in(b, ir_build_cast(b, first->inputs[0], last));
}

/* What a clamp, or a Max or Min with one number, reads. Otherwise NULL. */
static struct ir_value *clamped_by(const struct ir_node *node, float *low, float *high)
{
    int side = ir_is_constant(ir_input(node, 0));
    double bound;

    if (ir_clamp_of(node, low, high))
        return node->inputs[0];
    if (!ir_is_among(node, "Max Min") || node->input_count != 2
        || !ir_real_scalar(node->inputs[1 - side], &bound) || isnan(bound)
        || !ir_same_static_shape(node->inputs[side], node->outputs[0]))
        return NULL;
    *low = ir_is(node, "Max") ? (float)bound : -INFINITY;
    *high = ir_is(node, "Min") ? (float)bound : INFINITY;
    return node->inputs[side];
}

static bool merge_clamps(struct ir_builder *b, struct ir_node *node)
{
    float low, high, first_low, first_high;
    struct ir_value *x =
        clamped_by(ir_inner(clamped_by(node, &low, &high), NULL, 1), &first_low, &first_high);

    if (x == NULL || x->type != IR_F32)
        return false;
    low = fmaxf(low, first_low);
    high = fminf(high, first_high);
    if (!(low <= high))
        return false;
    if (low == 0 && isinf(high))
        return ir_stand_in(b, IR_OP(b, "Relu", x));
    return ir_stand_in(
        b, IR_OP(b, "Clip", x, ir_build_scalar(b, IR_F32, low), ir_build_scalar(b, IR_F32, high)));
}

/* By axis. A step of 0 marks an axis that is not sliced. */
struct slicing {
    int64_t starts[IR_MAX_RANK], ends[IR_MAX_RANK], steps[IR_MAX_RANK];
};

/* False if the bounds are computed, or an axis is sliced already. */
static bool add_slicing(struct slicing *slicing, const struct ir_node *node)
{
    int64_t starts[IR_MAX_RANK], ends[IR_MAX_RANK], axes[IR_MAX_RANK], steps[IR_MAX_RANK];
    int count = ir_constant_ints(ir_input(node, 1), starts, IR_MAX_RANK);
    bool has_steps = ir_input(node, 4) != NULL;

    if (count < 0 || ir_constant_ints(ir_input(node, 2), ends, IR_MAX_RANK) != count
        || ir_axes_of(node, 3, count, axes) != count
        || (has_steps && ir_constant_ints(ir_input(node, 4), steps, IR_MAX_RANK) != count))
        return false;
    for (int i = 0; i < count; i++) {
        if (slicing->steps[axes[i]] != 0)
            return false;
        slicing->starts[axes[i]] = starts[i];
        slicing->ends[axes[i]] = ends[i];
        slicing->steps[axes[i]] = has_steps ? steps[i] : 1;
    }
    return true;
}

static bool merge_slices(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *first = ir_bypassable(node);
    struct slicing all = {0}, listed;
    int64_t axes[IR_MAX_RANK];
    int count = 0;

    if (!ir_is(first, "Slice") || !add_slicing(&all, first) || !add_slicing(&all, node))
        return false;
    for (int axis = 0; axis < IR_MAX_RANK; axis++) {
        if (all.steps[axis] == 0)
            continue;
        listed.starts[count] = all.starts[axis];
        listed.ends[count] = all.ends[axis];
        listed.steps[count] = all.steps[axis];
        axes[count++] = axis;
    }
    return ir_stand_in(b,
        IR_OP(b, "Slice", first->inputs[0], ir_build_ints(b, count, listed.starts),
            ir_build_ints(b, count, listed.ends), ir_build_ints(b, count, axes),
            ir_build_ints(b, count, listed.steps)));
}

/* The Pad ahead of `node`, if it adds only `filler` around the spatial axes and rounds nothing. */
static bool pads_with(const struct ir_node *node, double filler, int64_t *amounts)
{
    const struct ir_node *pad = ir_bypassable(node);
    int rank = ir_input_shape(node, 0)->rank;

    if (!ir_is(pad, "Pad") || !ir_quant_equal(pad->inputs[0]->quant, pad->outputs[0]->quant)
        || !ir_word_is(pad, "mode", "constant")
        || (ir_input(pad, 2) != NULL ? !ir_is_filled_with(ir_input(pad, 2), filler) : filler != 0)
        || !ir_pad_amounts(pad, amounts))
        return false;
    for (int i = 0; i < 2 * rank; i++)
        if (amounts[i] < 0 || (i % rank < 2 && amounts[i] != 0))
            return false;
    return true;
}

static bool has_own_padding(const struct ir_node *node)
{
    return ir_is_convolution(node)
        || (ir_has_all_traits(node, IR_POOLS | IR_WINDOWED)
            && ir_has_trait(node, IR_AVERAGES | IR_TAKES_LARGEST) && ir_output(node, 1) == NULL);
}

static bool merge_padding(struct ir_builder *b, struct ir_node *node)
{
    int64_t amounts[2 * IR_MAX_RANK];
    struct ir_window window;
    bool averages = ir_has_trait(node, IR_AVERAGES);

    /* A zero could win the maximum, which the pool's own padding never does. */
    double filler = ir_has_trait(node, IR_TAKES_LARGEST) ? -INFINITY : 0;

    (void)b;
    if (!pads_with(node, filler, amounts) || !ir_window_of(node, &window) || window.ceil_mode)
        return false;
    for (int i = 0; i < window.axes; i++) {
        bool was_padded = window.pad_begin[i] + window.pad_end[i] > 0;

        window.pad_begin[i] += amounts[2 + i];
        window.pad_end[i] += amounts[window.axes + 4 + i];
        if (ir_has_trait(node, IR_POOLS)
            && IR_MAX(window.pad_begin[i], window.pad_end[i]) >= window.kernel[i])
            return false;
        if (averages ? was_padded && !ir_get_flag(node, "count_include_pad")
                     : filler != 0 && window.dilation[i] != 1)
            return false;
    }
    if (!ir_write_pads(node, &window))
        return false;
    if (averages)
        ir_attr_set(node, IR_INT("count_include_pad", 1));
    ir_attr_remove(node, "auto_pad");
    ir_absorb_producer(node, 0);
    return true;
}

static bool keep_reduced_axes(struct ir_builder *b, struct ir_node *node)
{
    struct ir_node *reduction = ir_inner(node->inputs[0], NULL, 1);
    int64_t axes[IR_MAX_RANK];

    (void)b;
    if (reduction == NULL || !ir_has_trait(reduction, IR_REDUCES))
        return false;

    struct ir_shape kept = *ir_input_shape(reduction, 0);
    int count = ir_axes_of(reduction, 1, 0, axes);

    for (int i = 0; i < count; i++)
        kept.dims[axes[i]] = 1;
    if (count < 1 || !ir_shape_is_static(&kept) || !ir_shape_equal(&kept, &node->outputs[0]->shape))
        return false;
    ir_attr_set(reduction, IR_INT("keepdims", 1));
    ir_absorb_reader(reduction, node);
    return true;
}

const struct ir_rule ir_merge_rules[] = {
    {"cast-chain", "a Cast through a wider type is one Cast, or none", "Cast", true,
        .apply = merge_casts},
    {"clamp-chain", "two clamps are one", "Relu Clip Max Min", true, .apply = merge_clamps},
    {"slice-chain", "Slices of different axes are one", "Slice", true, .apply = merge_slices},
    {"pad-into-window", "a Pad becomes the padding of a convolution or a pool", NULL, true,
        has_own_padding, merge_padding},
    {"keep-dimensions", "a reduction whose axes are put back keeps them", "Unsqueeze Reshape", true,
        .apply = keep_reduced_axes},
    {0},
};
