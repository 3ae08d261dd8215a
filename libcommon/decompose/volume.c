/*
 * Convolutions and pools of three axes as those of two. The depth is merged into the channels or
 * the height, which takes no Transpose, so the Reshapes between such layers cancel.
 */
#include "libcommon/decompose/rules.h"

/* A banded convolution may do this many times the work before frames are preferred. */
enum { BAND_GROWTH = 2, MAX_FRAMES = 128, MAX_TAPS = 32 };

struct volume {
    struct ir_attempt *a;
    struct ir_window whole, plane;
    bool counts_pads;
    int64_t batch, from, to; /* the last two are depths */
};

static void copy_axis(struct ir_window *to, int axis, const struct ir_window *from, int its_axis)
{
    to->input[axis] = from->input[its_axis];
    to->output[axis] = from->output[its_axis];
    to->kernel[axis] = from->kernel[its_axis];
    to->stride[axis] = from->stride[its_axis];
    to->dilation[axis] = from->dilation[its_axis];
    to->pad_begin[axis] = from->pad_begin[its_axis];
    to->pad_end[axis] = from->pad_end[its_axis];
}

static bool read_volume(struct ir_attempt *a, struct volume *v)
{
    *v = (struct volume){a, .plane = ir_unit_window(), .batch = a->x->shape.dims[0]};
    if (!ir_plain_window(a->node, &v->whole, &v->counts_pads) || v->whole.axes != 3
        || ir_is_variable(ir_input(a->node, 1)) || ir_is_variable(ir_input(a->node, 2)))
        return false;
    v->from = v->whole.input[0];
    v->to = v->whole.output[0];
    v->plane.group = v->whole.group;
    for (int axis = 0; axis < 2; axis++)
        copy_axis(&v->plane, axis, &v->whole, axis + 1);
    return true;
}

/* The frame of the input that a tap brings to a frame of the output; IR_UNKNOWN if none. */
static int64_t source_frame(const struct volume *v, int64_t frame, int64_t tap)
{
    int64_t stride = v->whole.stride[0],
            offset = tap * v->whole.dilation[0] - v->whole.pad_begin[0];
    int64_t source = frame * stride + offset;

    if (ir_has_trait(v->a->node, IR_TRANSPOSED))
        source = (frame - offset) % stride == 0 ? (frame - offset) / stride : IR_UNKNOWN;
    return source >= 0 && source < v->from ? source : IR_UNKNOWN;
}

static bool is_idle(const struct ir_window *w, int axis)
{
    return w->kernel[axis] == 1 && w->stride[axis] == 1
        && w->pad_begin[axis] + w->pad_end[axis] == 0 && w->input[axis] == w->output[axis];
}

/* A shape of rank 5 with `axis` and the next as one. */
static struct ir_shape merged(struct ir_shape shape, int axis)
{
    shape.dims[axis + 1] *= shape.dims[axis];
    ir_shape_remove(&shape, axis);
    return shape;
}

static struct ir_value *viewed_as(struct ir_attempt *a, struct ir_value *x, struct ir_shape shape)
{
    if (x == NULL)
        return NULL;

    struct ir_layout layout = ir_layout_reshape(x->shape, shape);
    return ir_build_layout(a->b, x, &layout);
}

static struct ir_value *as_output(struct ir_attempt *a, struct ir_value *y)
{
    return viewed_as(a, y, a->y->shape);
}

/* Whether the caller takes a Reshape between two images, as the layouts of neighbours may need. */
static bool can_reshape(struct ir_attempt *a, struct ir_value *image)
{
    if (image == NULL)
        return false;

    const int64_t *dims = image->shape.dims;
    struct ir_shape other = dims[2] > 1 ? IR_SHAPE(dims[0], dims[1] * dims[2], 1, dims[3])
                                        : IR_SHAPE(dims[0], 1, dims[1], dims[3]);

    return ir_shape_equal(&other, &image->shape)
        || ir_keep_if_legal(a, ir_build_reshape(a->b, image, other));
}

/* Two neighbouring axes along which the window does nothing become one. */
static struct ir_value *merge_idle_axes(struct ir_attempt *a)
{
    struct volume v;

    if (!read_volume(a, &v) || !is_idle(&v.whole, 1)
        || !(is_idle(&v.whole, 0) || is_idle(&v.whole, 2)))
        return NULL;

    int first = is_idle(&v.whole, 0) ? 0 : 1;
    struct ir_value *weights = ir_input(a->node, 1);
    struct ir_value *inputs[] = {viewed_as(a, a->x, merged(a->x->shape, 2 + first)),
        weights != NULL ? ir_build_reshape(a->b, weights, merged(weights->shape, 2 + first)) : NULL,
        ir_input(a->node, 2)};

    if (!can_reshape(a, inputs[0]))
        return NULL;
    copy_axis(&v.plane, first, &v.whole, 1);
    copy_axis(&v.plane, !first, &v.whole, first == 0 ? 2 : 0);
    v.plane.input[first] = v.plane.output[first] = inputs[0]->shape.dims[2 + first];
    return as_output(a, ir_build_window(a, a->node->op_type, inputs, &v.plane, v.counts_pads));
}

/* Weights for channels by frames, with each tap at the pairs of frames that it joins. */
static struct ir_value *banded(const struct volume *v, struct ir_value *weights)
{
    struct ir_builder *b = v->a->b;
    bool transposed = ir_has_trait(v->a->node, IR_TRANSPOSED);
    struct ir_shape pairs = transposed ? IR_SHAPE(v->from, v->to) : IR_SHAPE(v->to, v->from);
    const int64_t *dims = weights->shape.dims, taps = dims[2];

    if ((double)ir_shape_elements(&weights->shape) / (double)taps
            * (double)ir_shape_elements(&pairs)
        > IR_MAX_NEW_WEIGHTS)
        return NULL;

    struct ir_value *table = ir_build_filled(b, IR_I64, pairs, (double)taps);

    for (int64_t i = 0; table != NULL && i < v->to * taps; i++) {
        int64_t frame = i / taps, source = source_frame(v, frame, i % taps);

        if (source != IR_UNKNOWN)
            ir_tensor_set_int(&table->tensor,
                transposed ? source * v->to + frame : frame * v->from + source, i % taps);
    }
    weights = IR_OP(b, "Pad", weights, IR_BUILD_INTS(b, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0));
    weights = IR_BUILD(b, "Gather", IR_IN(weights, table), IR_WITH(IR_INT("axis", 2)));
    return ir_build_reshape(b, ir_build_transpose(b, weights, (int64_t[]){0, 2, 1, 3, 4, 5}),
        IR_SHAPE(dims[0] * pairs.dims[0], dims[1] * pairs.dims[1], dims[3], dims[4]));
}

static struct ir_value *convolve_banded(struct ir_attempt *a, bool only_narrow)
{
    struct ir_value *bias = ir_input(a->node, 2);
    struct volume v;

    if (!read_volume(a, &v))
        return NULL;

    struct ir_value *inputs[3] = {viewed_as(a, a->x, merged(a->x->shape, 1))};
    int64_t frames_read = ir_has_trait(a->node, IR_TRANSPOSED) ? v.to : v.from;

    if ((only_narrow && frames_read > BAND_GROWTH * v.whole.kernel[0] && can_reshape(a, inputs[0]))
        || (inputs[1] = banded(&v, a->node->inputs[1])) == NULL)
        return NULL;
    if (bias != NULL) {
        bias = IR_OP(a->b, "Expand", ir_build_along(a->b, bias, 2, 0),
            IR_BUILD_INTS(a->b, a->y->shape.dims[1], v.to));
        inputs[2] = ir_build_reshape(a->b, bias, IR_SHAPE(a->y->shape.dims[1] * v.to));
    }
    return as_output(a, ir_build_window(a, a->node->op_type, inputs, &v.plane, true));
}

static struct ir_value *convolve_narrow_band(struct ir_attempt *a)
{
    return convolve_banded(a, true);
}

static struct ir_value *convolve_wide_band(struct ir_attempt *a)
{
    return convolve_banded(a, false);
}

/* The taps that one frame of the output has: their frames of the input, and their weights. */
struct taps {
    int count;
    uint32_t set;
    struct ir_value *frames[MAX_TAPS], *weights[MAX_TAPS];
    struct ir_value *all_weights; /* joined; kept while the set stays the same */
};

/* Without groups the taps' frames are one image with more channels. With them they are summed. */
static struct ir_value *convolve_taps(const struct volume *v, struct taps *taps)
{
    struct ir_attempt *a = v->a;
    struct ir_value *sum = NULL, *bias = ir_input(a->node, 2);

    if (v->plane.group == 1) {
        if (taps->all_weights == NULL)
            taps->all_weights = ir_build_joined(
                a->b, taps->count, taps->weights, !ir_has_trait(a->node, IR_TRANSPOSED));

        struct ir_value *inputs[] = {
            ir_build_joined(a->b, taps->count, taps->frames, 1), taps->all_weights, bias};
        return ir_build_window(a, a->node->op_type, inputs, &v->plane, true);
    }
    for (int i = 0; i < taps->count; i++) {
        struct ir_value *inputs[] = {taps->frames[i], taps->weights[i], i == 0 ? bias : NULL};
        struct ir_value *term = ir_build_window(a, a->node->op_type, inputs, &v->plane, true);

        sum = i > 0 ? IR_OP(a->b, "Add", sum, term) : term;
    }
    return sum;
}

/* The frames lie one below the other in an image, and each of the output has a convolution. */
static struct ir_value *convolve_by_frames(struct ir_attempt *a)
{
    struct ir_value *frames[MAX_FRAMES], *results[MAX_FRAMES], *planes[MAX_TAPS];
    struct ir_value *weights = a->node->inputs[1];
    struct taps taps = {0};
    struct volume v;

    if (!read_volume(a, &v) || IR_MAX(v.from, v.to) > MAX_FRAMES || v.whole.kernel[0] > MAX_TAPS)
        return NULL;

    struct ir_value *image = viewed_as(a, a->x, merged(a->x->shape, 2));
    struct ir_shape plane = weights->shape;

    ir_shape_remove(&plane, 2);
    for (int64_t i = 0, height = v.plane.input[0]; i < v.from; i++)
        frames[i] = ir_build_slice(a->b, image, 2, i * height, (i + 1) * height);
    for (int tap = 0; tap < v.whole.kernel[0]; tap++)
        planes[tap] = ir_build_reshape(a->b, ir_build_slice(a->b, weights, 2, tap, tap + 1), plane);
    for (int64_t frame = 0; frame < v.to; frame++) {
        struct taps next = {0};

        for (int tap = 0; tap < v.whole.kernel[0]; tap++) {
            int64_t source = source_frame(&v, frame, tap);

            if (source == IR_UNKNOWN)
                continue;
            next.set |= 1U << tap;
            next.frames[next.count] = frames[source];
            next.weights[next.count++] = planes[tap];
        }
        next.all_weights = next.set == taps.set ? taps.all_weights : NULL;
        taps = next;
        if (taps.count == 0)
            return NULL;
        results[frame] = convolve_taps(&v, &taps);
    }
    return as_output(a, ir_build_joined(a->b, (int)v.to, results, 2));
}

/* One Gather of channels for each tap. One in the padding reads another of its window instead. */
static struct ir_value *largest_of_frames(const struct volume *v, struct ir_value *x)
{
    struct ir_builder *b = v->a->b;
    struct ir_value *largest = NULL;
    int64_t taps = v->whole.kernel[0], count = v->a->x->shape.dims[1] * v->to;

    for (int64_t tap = 0; tap < taps; tap++) {
        struct ir_value *places = ir_build_zeros(b, IR_I64, IR_SHAPE(count));

        for (int64_t i = 0; places != NULL && i < count; i++) {
            int64_t source = IR_UNKNOWN;

            for (int64_t k = 0; k < taps && source == IR_UNKNOWN; k++)
                source = source_frame(v, i % v->to, (tap + k) % taps);
            if (source == IR_UNKNOWN)
                return NULL;
            ir_tensor_set_int(&places->tensor, i, i / v->to * v->from + source);
        }

        struct ir_value *picked =
            IR_BUILD(b, "Gather", IR_IN(x, places), IR_WITH(IR_INT("axis", 1)));

        largest = tap > 0 ? IR_OP(b, "Max", largest, picked) : picked;
    }
    return largest;
}

/* A 1x1 convolution with a group for each channel. */
static struct ir_value *mean_of_frames(const struct volume *v, struct ir_value *x)
{
    struct ir_window w = ir_unit_window();

    w.group = v->a->x->shape.dims[1];

    struct ir_value *inputs[3] = {
        x, ir_build_table(v->a->b, x->type, IR_SHAPE(w.group * v->to, v->from, 1, 1))};

    for (int64_t i = 0; inputs[1] != NULL && i < w.group * v->to; i++) {
        double weight =
            1 / (double)IR_MAX(ir_window_taps(&v->whole, 0, i % v->to, v->counts_pads), 1);

        for (int64_t tap = 0, source; tap < v->whole.kernel[0]; tap++)
            if ((source = source_frame(v, i % v->to, tap)) != IR_UNKNOWN)
                ir_tensor_set_real(&inputs[1]->tensor, i * v->from + source, weight);
    }
    return ir_build_convolution(v->a, inputs, &w);
}

/* The planes first. Variants for the depth: a pool with it as the height, or among the channels. */
static struct ir_value *pool_in_two_steps(struct ir_attempt *a)
{
    struct ir_window depth = ir_unit_window();
    struct volume v;

    if (!read_volume(a, &v))
        return NULL;

    struct ir_value *x = viewed_as(a, a->x, merged(a->x->shape, 1));

    if (ir_has_trait(a->node, IR_GLOBAL) && can_reshape(a, x))
        return NULL; /* one pool then does it */
    if (ir_has_trait(a->node, IR_GLOBAL))
        x = IR_OP(a->b, a->node->op_type, x);
    else if (!is_idle(&v.plane, 0) || !is_idle(&v.plane, 1))
        x = ir_build_window(
            a, a->node->op_type, (struct ir_value *[3]){x}, &v.plane, v.counts_pads);
    if (x == NULL || is_idle(&v.whole, 0))
        return as_output(a, x);
    if (a->variant == 1)
        return as_output(
            a, (ir_has_trait(a->node, IR_AVERAGES) ? mean_of_frames : largest_of_frames)(&v, x));
    if (!can_reshape(a, x))
        return NULL;
    copy_axis(&depth, 0, &v.whole, 0);
    x = viewed_as(a, x,
        IR_SHAPE(v.batch, a->x->shape.dims[1], v.from, v.plane.output[0] * v.plane.output[1]));
    return as_output(
        a, ir_build_window(a, a->node->op_type, (struct ir_value *[3]){x}, &depth, v.counts_pads));
}

/* For a chip that cannot reshape, on which the layers around it have the frames as channels. */
static struct ir_value *join_as_channels(struct ir_attempt *a)
{
    int count = a->node->input_count;

    if (a->x->shape.rank != IR_IMAGE_RANK + 1 || ir_get_axis(a->node) != 1)
        return NULL;

    struct ir_value **pieces = IR_NEW(a->b->graph->arena, struct ir_value *, count);

    for (int i = 0; i < count; i++)
        pieces[i] = viewed_as(a, a->node->inputs[i], merged(a->node->inputs[i]->shape, 1));
    return can_reshape(a, pieces[0]) ? NULL : as_output(a, ir_build_joined(a->b, count, pieces, 1));
}

const struct ir_decomposition ir_volume_forms[] = {
    {"merge-idle-axes", "a 3-D window that works along one axis becomes a 2-D one",
        "Conv ConvTranspose AveragePool MaxPool", merge_idle_axes, IR_FITTING},
    {"depth-as-channels",
        "a 3-D convolution of few frames becomes a 2-D one with the frames as channels",
        "Conv ConvTranspose", convolve_narrow_band, IR_FITTING | IR_ADDS_ZERO_WEIGHTS},
    {"conv-by-frames", "a 3-D convolution becomes a 2-D one for each frame", "Conv ConvTranspose",
        convolve_by_frames, IR_FITTING},
    {"deep-as-channels", "the frames of a 3-D convolution become channels, however many they are",
        "Conv ConvTranspose", convolve_wide_band, IR_FITTING | IR_ADDS_ZERO_WEIGHTS},
    {"pool-in-two-steps", "a 3-D pool becomes one over the planes and one over the depth",
        "AveragePool MaxPool GlobalAveragePool GlobalMaxPool", pool_in_two_steps, IR_FITTING, 2},
    {"join-as-channels", "a Concat of 3-D channels is done with the frames as channels", "Concat",
        join_as_channels, IR_FITTING},
    {0},
};
