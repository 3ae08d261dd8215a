/* Padding and strides of convolutions and pools, and large pools as cascades. */
#include "libcommon/decompose/rules.h"

enum { MAX_STAGES = 64, MAX_SUBSAMPLING = 4 };

static const int64_t piece_sizes[] = {7, 5, 3, 2};

static struct ir_value *same_on(
    struct ir_attempt *a, struct ir_value *x, const struct ir_window *w, bool counts_pads)
{
    struct ir_value *inputs[] = {x, ir_input(a->node, 1), ir_input(a->node, 2)};

    return ir_build_window(a, a->node->op_type, inputs, w, counts_pads);
}

static struct ir_value *explicit_pads(struct ir_attempt *a)
{
    struct ir_window w;
    bool counts_pads;

    if (ir_attr(a->node, "auto_pad") == NULL && ir_attr(a->node, "output_shape") == NULL
        && !ir_get_flag(a->node, "ceil_mode"))
        return NULL;
    return ir_plain_window(a->node, &w, &counts_pads) ? same_on(a, a->x, &w, counts_pads) : NULL;
}

static struct ir_value *separate_pad(struct ir_attempt *a)
{
    struct ir_window w;
    int64_t pads[2 * IR_MAX_RANK] = {0}, total = 0;
    int rank = a->x->shape.rank;
    bool counts_pads;

    if (!ir_plain_window(a->node, &w, &counts_pads)
        || (ir_has_trait(a->node, IR_AVERAGES) && !counts_pads))
        return NULL;
    for (int i = 0; i < w.axes; i++) {
        total += pads[2 + i] = w.pad_begin[i];
        total += pads[rank + 2 + i] = w.pad_end[i];
        w.pad_begin[i] = w.pad_end[i] = 0;
    }
    if (total == 0 || (a->on_codes && !ir_is_convolution(a->node)))
        return NULL;
    struct ir_value *padded = IR_OP(a->b, "Pad", a->x, ir_build_ints(a->b, 2 * rank, pads));
    return same_on(a, ir_on_grid_of(a->x, padded), &w, true);
}

static bool is_plane(const struct ir_attempt *a, struct ir_window *w, bool *counts_pads)
{
    return ir_plain_window(a->node, w, counts_pads) && w->axes == 2 && w->dilation[0] == 1
        && w->dilation[1] == 1;
}

/* Averaging over the padding too, then scaling the border up again. */
static struct ir_value *count_pads(struct ir_attempt *a)
{
    struct ir_window w;
    bool counts_pads;

    if (!is_plane(a, &w, &counts_pads) || counts_pads)
        return NULL;
    struct ir_value *ones =
        ir_build_filled(a->b, a->x->type, IR_SHAPE(1, 1, w.input[0], w.input[1]), 1);
    struct ir_value *factors = IR_OP(a->b, "Reciprocal", same_on(a, ones, &w, true));
    return IR_OP(a->b, "Mul", same_on(a, a->x, &w, true), factors);
}

static struct ir_value *as_global_pool(struct ir_attempt *a)
{
    const struct ir_arithmetic *profile = &a->b->graph->arithmetic;
    bool is_max = ir_has_trait(a->node, IR_TAKES_LARGEST), counts_pads;
    struct ir_window w;

    /* A fixed-point profile rounds a mean and a pool differently. */
    if (!ir_plain_window(a->node, &w, &counts_pads)
        || (a->on_codes && !is_max
            && (profile->mean != IR_IN_FLOAT || profile->rescale != IR_RESCALE_FLOAT)))
        return NULL;
    for (int i = 0; i < w.axes; i++)
        if (w.kernel[i] != w.input[i] || w.pad_begin[i] + w.pad_end[i] > 0 || w.dilation[i] > 1)
            return NULL;
    return IR_OP(a->b, is_max ? "GlobalMaxPool" : "GlobalAveragePool", a->x);
}

static int64_t least_factor(int64_t number)
{
    for (int64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return factor;
    return number;
}

/* Windows that do not overlap, by the prime factors of their size. */
static struct ir_value *factor_pool(struct ir_attempt *a)
{
    struct ir_window w, stage = ir_unit_window();
    struct ir_value *x = a->x;
    bool counts_pads;

    if (!is_plane(a, &w, &counts_pads) || (a->on_codes && !ir_has_trait(a->node, IR_TAKES_LARGEST)))
        return NULL;
    for (int i = 0; i < 2; i++)
        if (w.kernel[i] != w.stride[i] || w.pad_begin[i] + w.pad_end[i] > 0)
            return NULL;
    for (int count = 0; w.kernel[0] > 1 || w.kernel[1] > 1; count++) {
        for (int i = 0; i < 2; i++)
            w.kernel[i] /= stage.kernel[i] = stage.stride[i] = least_factor(w.kernel[i]);
        if (count == 0 && w.kernel[0] == 1 && w.kernel[1] == 1)
            return NULL;
        x = same_on(a, count > 0 ? ir_on_grid_of(a->x, x) : x, &stage, true);
    }
    return x != a->x ? x : NULL;
}

/* Overlapping maxima: windows of k and m in a row make one of k + m - 1. The stride comes last. */
static struct ir_value *cascade_max_pool(struct ir_attempt *a)
{
    int64_t most = piece_sizes[a->variant];
    struct ir_window w;
    struct ir_value *x = a->x;
    bool counts_pads;

    if (!is_plane(a, &w, &counts_pads) || IR_MAX(w.kernel[0], w.kernel[1]) <= most
        || IR_MAX(w.kernel[0], w.kernel[1]) > MAX_STAGES * (most - 1))
        return NULL;
    while (w.kernel[0] > most || w.kernel[1] > most) {
        struct ir_window stage = ir_unit_window();
        for (int i = 0; i < 2; i++) {
            int64_t reach = IR_MAX(0, IR_MIN(most - 1, w.kernel[i] - most)), span = w.kernel[i] - 1;
            stage.kernel[i] = reach + 1;
            w.kernel[i] -= reach;
            if (reach == 0)
                continue;
            w.pad_begin[i] -= stage.pad_begin[i] = IR_CEIL_DIV(w.pad_begin[i] * reach, span);
            w.pad_end[i] -= stage.pad_end[i] = IR_CEIL_DIV(w.pad_end[i] * reach, span);
        }
        x = ir_on_grid_of(a->x, same_on(a, x, &stage, true));
    }
    return same_on(a, x, &w, true);
}

static int64_t lesser_stride(const struct ir_window *w)
{
    bool both_even = w->stride[0] % 2 == 0 && w->stride[1] % 2 == 0;

    return both_even && IR_MAX(w->stride[0], w->stride[1]) > 2 ? 2 : 1;
}

/* An integer layer ends after its clamp, so that is repeated ahead of whatever is put between. */
static struct ir_value *end_layer(struct ir_attempt *a, struct ir_value *y)
{
    const struct ir_node *clamp = ir_sole_reader(a->y);
    float low, high;

    if (!a->on_codes || a->y->quant != NULL)
        return ir_on_grid_of(a->y, y);
    if (y == NULL || !ir_clamp_of(clamp, &low, &high) || clamp->outputs[0]->quant == NULL)
        return NULL;
    return ir_on_grid_of(
        clamp->outputs[0], IR_OP(a->b, clamp->op_type, y, ir_input(clamp, 1), ir_input(clamp, 2)));
}

/* A lesser stride, then every other result. Variants: by a 1x1 pool, or by Slices. */
static struct ir_value *subsample_after(struct ir_attempt *a)
{
    struct ir_window w, pick = ir_unit_window();
    bool counts_pads;

    if (!ir_plain_window(a->node, &w, &counts_pads) || w.axes != 2 || w.stride[0] * w.stride[1] == 1
        || IR_MAX(w.stride[0], w.stride[1]) > MAX_SUBSAMPLING)
        return NULL;
    int64_t common = lesser_stride(&w);
    for (int i = 0; i < 2; i++) {
        pick.stride[i] = w.stride[i] / common;
        w.stride[i] = common;
    }

    struct ir_value *y = end_layer(a, same_on(a, a->x, &w, counts_pads));
    if (y == NULL)
        return NULL;
    if (a->variant == 0)
        return ir_on_grid_of(
            y, ir_build_window(a, "MaxPool", (struct ir_value *[3]){y}, &pick, true));
    for (int i = 0; i < 2; i++)
        y = ir_build_strided(a->b, y, 2 + i, 0, pick.stride[i], w.output[i]);
    return y;
}

/*
 * Pads alike at both ends, which is all that some targets take; the last may go unused.
 * Gives the length that the windows cover.
 */
static int64_t pad_to_windows(struct ir_window *w, int axis, int64_t length, int64_t least)
{
    int64_t size = w->kernel[axis], pad = least;

    while ((length + 2 * pad) / size * size < length + pad)
        pad++;
    w->pad_begin[axis] = w->pad_end[axis] = pad;
    return (length + 2 * pad) / size * size;
}

/*
 * One pool of the cascade; NULL unless it is accepted. With `evened`, the padding at the left is no
 * less than is used below: see ir_pads_are_miscounted.
 */
static struct ir_value *shrunk(struct ir_attempt *a, struct ir_value *x, bool evened, double *scale)
{
    bool is_max = ir_has_trait(a->node, IR_TAKES_LARGEST);
    struct ir_window w = ir_unit_window();
    int64_t least = 0;
    double growth = 1;

    for (int i = 0; i < 2; i++) {
        w.kernel[i] = w.stride[i] = piece_sizes[a->variant];

        int64_t length = x->shape.dims[2 + i], whole = pad_to_windows(&w, i, length, least);

        growth *= is_max ? 1 : (double)whole / (double)length;
        least = evened ? whole - length - w.pad_begin[i] : 0;
    }
    x = ir_on_grid_of(a->x,
        ir_build_window(
            a, is_max ? "MaxPool" : "AveragePool", (struct ir_value *[3]){x}, &w, true));
    if (!ir_keep_if_legal(a, x))
        return NULL;
    *scale *= growth;
    return x;
}

/* Shrinks the plane by pools of one size until the global pool is legal. */
static struct ir_value *cascade_global_pool(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    double scale = 1;

    if (x->shape.rank != IR_IMAGE_RANK || (a->on_codes && !ir_has_trait(a->node, IR_TAKES_LARGEST)))
        return NULL;
    while (x->shape.dims[2] * x->shape.dims[3] > 1) {
        struct ir_value *smaller = shrunk(a, x, false, &scale);

        x = smaller != NULL ? smaller : shrunk(a, x, true, &scale);
        if (x == NULL || x->shape.dims[2] * x->shape.dims[3] == 1)
            return x != NULL ? ir_affine(a, x, scale, 0) : NULL;

        struct ir_value *y = IR_OP(a->b, a->node->op_type, x);
        if (ir_keep_if_legal(a, y))
            return ir_affine(a, y, scale, 0);
    }
    return NULL;
}

static struct ir_value *global_as_window(struct ir_attempt *a)
{
    struct ir_window w = ir_unit_window();

    if (a->x->shape.rank != IR_IMAGE_RANK)
        return NULL;
    w.kernel[0] = a->x->shape.dims[2];
    w.kernel[1] = a->x->shape.dims[3];
    return ir_build_window(a, ir_has_trait(a->node, IR_TAKES_LARGEST) ? "MaxPool" : "AveragePool",
        (struct ir_value *[3]){a->x}, &w, true);
}

const struct ir_decomposition ir_window_forms[] = {
    {"explicit-pads", "auto_pad, output_shape and ceil_mode become plain pads",
        "Conv ConvTranspose AveragePool MaxPool", explicit_pads, IR_FITTING | IR_ON_CODES},
    {"pool-as-global", "a pool over the whole plane becomes a global one", "AveragePool MaxPool",
        as_global_pool, IR_FITTING | IR_ON_CODES},
    {"factor-pool", "a large pool whose windows do not overlap becomes a cascade",
        "AveragePool MaxPool", factor_pool, IR_FITTING | IR_ON_CODES},
    {"cascade-max-pool", "a large MaxPool becomes a cascade of small ones", "MaxPool",
        cascade_max_pool, IR_FITTING | IR_ON_CODES, IR_COUNT(piece_sizes)},
    {"cascade-global-pool", "small pools shrink the plane ahead of a global one",
        "GlobalAveragePool GlobalMaxPool", cascade_global_pool, IR_FITTING | IR_ON_CODES,
        IR_COUNT(piece_sizes)},
    {"global-as-pool", "a global pool becomes one with a window", "GlobalAveragePool GlobalMaxPool",
        global_as_window, IR_FITTING},
    {"count-pads", "an average counts its padding, and the border is scaled back", "AveragePool",
        count_pads, IR_FITTING},
    {"separate-pad", "padding moves into a Pad", "Conv AveragePool", separate_pad,
        IR_FITTING | IR_ON_CODES},
    {"pool-as-conv", "an AveragePool becomes a depthwise convolution", "AveragePool",
        ir_average_by_convolution, IR_FITTING},
    {0},
};

const struct ir_decomposition ir_stride_forms[] = {
    {"subsample-after", "a lesser stride is followed by subsampling", "Conv AveragePool MaxPool",
        subsample_after, IR_FITTING | IR_ON_CODES, 2},
    {0},
};
