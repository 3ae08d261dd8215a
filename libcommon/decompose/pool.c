/* Pools without their newer attributes, and as other pools or convolutions. */
#include "libcommon/decompose/rules.h"

/*
 * Before opset 19 it counts what ceil_mode adds as padding. From then on it takes the end of axis
 * `i` from item `2 * i + 1` of `pads`, as if they were listed in pairs.
 */
bool ir_pads_are_miscounted(const struct ir_node *node, int opset)
{
    enum { NEW_CODE = 19 };
    struct ir_window w;
    int count;
    const int64_t *pads = ir_attr_ints(node, "pads", &count);

    if (!ir_is(node, "AveragePool") || !ir_get_flag(node, "count_include_pad"))
        return false;
    if (!ir_window_of(node, &w)) {
        for (int i = 0; i < count / 2 && opset >= NEW_CODE && !ir_get_flag(node, "ceil_mode"); i++)
            if (pads[2 * i + 1] < pads[count / 2 + i])
                return true;
        return false;
    }
    for (int i = 0; i < w.axes; i++) {
        int item = 2 * i + 1;
        int64_t taken = item < w.axes ? w.pad_begin[item] : w.pad_end[item - w.axes];
        int64_t reach = ir_window_overhang(&w, i);

        if ((opset < NEW_CODE ? reach : IR_MIN(reach, taken)) != IR_MIN(reach, w.pad_end[i]))
            return true;
    }
    return false;
}

static struct ir_value *pad_before_average(struct ir_attempt *a)
{
    int64_t all[2 * IR_MAX_RANK] = {0}, total = 0;
    int count;
    const int64_t *pads = ir_attr_ints(a->node, "pads", &count);
    int axes = count / 2;
    bool rounds_up = ir_get_flag(a->node, "ceil_mode");

    for (int i = 0; i < count && axes <= IR_MAX_RANK - 2; i++)
        total += all[i + (i < axes ? 2 : 4)] = pads[i];
    if (!ir_get_flag(a->node, "count_include_pad")
        || (rounds_up ? !ir_has_fixed_shapes(a->node) : total == 0)
        || !ir_word_is(a->node, "auto_pad", "NOTSET"))
        return NULL;

    struct ir_value *x =
        total > 0 ? IR_OP(a->b, "Pad", a->x, ir_build_ints(a->b, count + 4, all)) : a->x;
    return ir_rebuild_without(a, 1, &x, IR_WORDS("pads", "count_include_pad"));
}

/* Pads with which no window is dropped, and with which ceil_mode is needless if they can be. */
static struct ir_value *trim_ceil_pads(struct ir_attempt *a)
{
    struct ir_window w;
    int64_t pads[2 * IR_MAX_RANK];
    bool counts_pads = ir_get_flag(a->node, "count_include_pad"), overhangs = false,
         stops_short = false;

    if (!ir_get_flag(a->node, "ceil_mode") || !ir_window_of(a->node, &w))
        return NULL;
    for (int axis = 0; axis < w.axes; axis++) {
        int64_t reach = ir_window_overhang(&w, axis);

        overhangs |= counts_pads && reach > w.pad_end[axis];
        stops_short |= reach < 0;
        pads[axis] = w.pad_begin[axis];
        pads[w.axes + axis] = IR_MAX(counts_pads ? IR_MIN(reach, w.pad_end[axis]) : reach, 0);
    }
    if (overhangs && stops_short)
        return NULL;
    return ir_with_outputs(a,
        IR_BUILD(a->b, a->node->op_type, IR_IN(a->x), .attributes_of = a->node,
            .output_count = a->node->output_count,
            IR_WITH(IR_INT_ARRAY("pads", 2 * w.axes, pads), IR_INT("ceil_mode", overhangs),
                IR_TEXT("auto_pad", "NOTSET"))));
}

/* The window with ceil_mode turned into padding, which adds zeros to a sum. Gives its taps. */
static double summing_window(struct ir_window *w)
{
    double taps = 1;

    for (int axis = 0; axis < w->axes; axis++) {
        taps *= (double)w->kernel[axis];
        if (w->ceil_mode)
            w->pad_end[axis] = IR_MAX(ir_window_overhang(w, axis), 0);
    }
    return taps;
}

static struct ir_value *norm_by_average(struct ir_attempt *a)
{
    double power = (double)ir_get_int(a->node, "p");
    struct ir_value *x = IR_OP(a->b, "Abs", a->x);
    struct ir_window w;

    if (!ir_window_of(a->node, &w))
        return NULL;

    double taps = summing_window(&w);

    x = power != 1 ? ir_build_with(a->b, "Pow", x, power) : x;
    x = ir_has_trait(a->node, IR_GLOBAL)
        ? IR_OP(a->b, "GlobalAveragePool", x)
        : ir_build_window(a, "AveragePool", (struct ir_value *[3]){x}, &w, true);
    x = ir_affine(a, x, taps, 0);
    return power != 1 ? ir_build_with(a->b, "Pow", x, 1 / power) : x;
}

/* What makes up for the taps along one axis that do not count; NULL when all do. */
static struct ir_value *border_factors(
    struct ir_attempt *a, const struct ir_window *w, int axis, bool counts_pads)
{
    bool needed = false;
    struct ir_value *factors = ir_build_zeros(a->b, a->y->type, IR_SHAPE(w->output[axis]));

    for (int64_t i = 0; factors != NULL && i < w->output[axis]; i++) {
        int64_t taps = IR_MAX(ir_window_taps(w, axis, i, counts_pads), 1);

        ir_tensor_set_real(&factors->tensor, i, (double)w->kernel[axis] / (double)taps);
        needed |= taps != w->kernel[axis];
    }
    return needed ? ir_build_along(a->b, factors, w->axes, axis) : NULL;
}

struct ir_value *ir_average_by_convolution(struct ir_attempt *a)
{
    struct ir_window old, w;
    struct ir_value *factors = NULL;

    /* A chip may well have the pool once it has two axes. */
    if (!ir_window_of(a->node, &old) || (old.axes != 2 && a->legalizer->for_accelerator))
        return NULL;
    w = old;
    w.group = a->x->shape.dims[1];

    double taps = summing_window(&w);
    struct ir_shape filters = {w.axes + 2, {w.group, 1}};

    if (taps * (double)w.group
        > (a->legalizer->for_accelerator ? IR_MAX_NEW_WEIGHTS : IR_LARGEST_TABLE))
        return NULL;
    for (int axis = 0; axis < w.axes; axis++) {
        struct ir_value *along =
            border_factors(a, &old, axis, ir_get_flag(a->node, "count_include_pad"));

        filters.dims[2 + axis] = w.kernel[axis];
        if (along != NULL)
            factors = factors != NULL ? IR_OP(a->b, "Mul", factors, along) : along;
    }

    struct ir_value *inputs[3] = {a->x, ir_build_filled(a->b, a->x->type, filters, 1 / taps)};
    struct ir_value *y = ir_build_convolution(a, inputs, &w);

    return factors != NULL ? IR_OP(a->b, "Mul", y, factors) : y;
}

/* Each run of equal factors along an axis is a Slice with a Mul of its own. */
static struct ir_value *scaled_in_strips(
    struct ir_attempt *a, struct ir_value *x, int axis, const struct ir_tensor *factors)
{
    enum { MAX_STRIPS = 7 };
    struct ir_value *strips[MAX_STRIPS];
    int count = 0;

    for (int64_t first = 0, end, length = ir_tensor_elements(factors); first < length;
         first = end) {
        double factor = ir_tensor_real(factors, first);

        for (end = first + 1; end < length && ir_tensor_real(factors, end) == factor;)
            end++;
        if (count == MAX_STRIPS)
            return NULL;
        strips[count++] = ir_build_scaled(a->b, ir_build_slice(a->b, x, axis, first, end), factor);
    }
    return ir_build_joined(a->b, count, strips, axis);
}

/* As count-pads, for a chip that multiplies only by a scalar or by channel. */
static struct ir_value *scale_border_strips(struct ir_attempt *a)
{
    struct ir_window w;
    bool counts_pads;

    if (!ir_plain_window(a->node, &w, &counts_pads) || counts_pads)
        return NULL;

    struct ir_value *y = ir_build_window(a, "AveragePool", (struct ir_value *[3]){a->x}, &w, true);

    for (int axis = 0; axis < w.axes; axis++) {
        struct ir_value *factors = border_factors(a, &w, axis, false);

        y = factors != NULL ? scaled_in_strips(a, y, 2 + axis, &factors->tensor) : y;
    }
    return y;
}

const struct ir_decomposition ir_pool_forms[] = {
    {"trim-ceil-pads", "a pool's pads end where its last window does", "AveragePool MaxPool LpPool",
        trim_ceil_pads, IR_GENERAL | IR_ANY_SHAPES | IR_ON_CODES},
    {"pad-before-average", "the padding that an average counts moves into a Pad", "AveragePool",
        pad_before_average, IR_GENERAL | IR_ANY_SHAPES},
    {"norm-by-average", "an Lp pool becomes an average of powers", "LpPool GlobalLpPool",
        norm_by_average, IR_GENERAL | IR_NEEDS_FLOATS},
    {"scale-border-strips",
        "an average counts its padding, and each strip of the border is scaled back", "AveragePool",
        scale_border_strips, IR_FITTING | IR_IN_RESERVE},
    {0},
};
