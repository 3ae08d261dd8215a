/* GridSample, AffineGrid and DeformConv. */
#include "libcommon/ops/sample.h"

#include <inttypes.h>
#include <math.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/product.h"
#include "libcommon/ops/sliding.h"
#include "libcommon/ops/walk.h"

double ir_cubic_weight(double distance, double a)
{
    double d = fabs(distance);

    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

static int64_t place_within(double at, int64_t length)
{
    return at >= 0 && at < (double)length ? (int64_t)at : -1;
}

struct ir_axis_taps ir_linear_taps(double x, int64_t length)
{
    double below = floor(x);

    return (struct ir_axis_taps){2, {place_within(below, length), place_within(below + 1, length)},
        {1 - (x - below), x - below}};
}

bool ir_blend_reserve(const struct ir_call *call, int axes, int width, struct ir_blend *blend)
{
    blend->count = (int64_t)pow(width, axes);
    blend->offsets = IR_SCRATCH(call, int64_t, blend->count);
    blend->weights = IR_SCRATCH(call, double, blend->count);
    return blend->offsets != NULL && blend->weights != NULL;
}

void ir_blend_combine(
    struct ir_blend *blend, int axes, const int64_t *dims, const struct ir_axis_taps *taps)
{
    blend->count = 1;
    blend->offsets[0] = 0;
    blend->weights[0] = 1;
    for (int axis = 0; axis < axes; axis++) {
        int inside[4], width = 0;

        for (int k = 0; k < taps[axis].count; k++)
            if (taps[axis].places[k] >= 0)
                inside[width++] = k;
        /* Backwards, so that each entry is read before its place is taken. */
        for (int64_t i = blend->count - 1; i >= 0; i--) {
            for (int k = width - 1; k >= 0; k--) {
                blend->offsets[i * width + k] =
                    blend->offsets[i] * dims[axis] + taps[axis].places[inside[k]];
                blend->weights[i * width + k] = blend->weights[i] * taps[axis].weights[inside[k]];
            }
        }
        blend->count *= width;
    }
}

double ir_blend_apply(const struct ir_blend *blend, const struct ir_tensor *x, int64_t first)
{
    double sum = 0;

    if (x->type == IR_F32)
        for (int64_t i = 0; i < blend->count; i++)
            sum += blend->weights[i] * ((const float *)x->data)[first + blend->offsets[i]];
    else
        for (int64_t i = 0; i < blend->count; i++)
            sum += blend->weights[i] * ir_tensor_real(x, first + blend->offsets[i]);
    return sum;
}

enum mode { LINEAR, NEAREST, CUBIC };
enum padding { ZEROS, BORDER, REFLECTION };

struct sampler {
    int mode, padding;
    bool corners;
};

static void read_sampler(const struct ir_call *call, struct sampler *sampler)
{
    sampler->corners = ir_get_flag(call->node, "align_corners");
    sampler->mode = ir_get_choice(call->node, "mode");
    sampler->padding = ir_get_choice(call->node, "padding_mode");
}

static bool infer_grid_sample(struct ir_call *call)
{
    int rank = IR_MAX(call->inputs[0]->shape.rank, call->inputs[1]->shape.rank);
    struct sampler sampler;

    read_sampler(call, &sampler);
    if (!ir_check_types(call, "vf") || !ir_check_rank(call, 0, IR_MAX(rank, 3), IR_MAX_RANK)
        || !ir_check_rank(call, 1, IR_MAX(rank, 3), IR_MAX_RANK))
        return false;
    if (rank == IR_UNKNOWN)
        return ir_yield_same(call);
    struct ir_shape x = ir_arg_shape(call, 0, rank), shape = ir_arg_shape(call, 1, rank);

    shape.dims[0] = x.dims[0];
    shape.dims[rank - 1] = rank - 2;
    if (!ir_check_shape(call, 1, shape))
        return false;
    ir_shape_remove(&shape, rank - 1);
    ir_shape_insert(&shape, 1, x.dims[1]);
    return ir_yield_shape(call, shape);
}

static double bring_inside(const struct sampler *sampler, double x, int64_t length)
{
    double margin = sampler->corners ? 0 : 0.5, span = (double)length - 1 + 2 * margin;

    if (sampler->padding == REFLECTION && span > 0)
        x = fabs(remainder(x + margin, 2 * span)) - margin;
    return sampler->padding == ZEROS ? x : fmin(fmax(x, 0), (double)length - 1);
}

static struct ir_axis_taps grid_taps(const struct sampler *sampler, float unit, int64_t length)
{
    float size = (float)length;
    double x = sampler->corners ? (unit + 1) / 2 * (size - 1) : ((unit + 1) * size - 1) / 2;
    struct ir_axis_taps taps = {4};

    if (sampler->mode == LINEAR)
        return ir_linear_taps(bring_inside(sampler, x, length), length);
    if (sampler->mode == NEAREST)
        return (struct ir_axis_taps){
            1, {place_within(bring_inside(sampler, rint(x), length), length)}, {1}};
    for (int k = 0; k < 4; k++) {
        double at = floor(x) - 1 + k;

        taps.places[k] = place_within(bring_inside(sampler, at, length), length);
        taps.weights[k] = ir_cubic_weight(at - x, -0.75);
    }
    return taps;
}

static bool run_grid_sample(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];
    struct ir_around from = ir_around_axis(&x->shape, 1), to = ir_around_axis(&y->shape, 1);
    double *channels = IR_SCRATCH(call, double, to.length);
    int axes = x->shape.rank - 2;
    struct ir_axis_taps taps[IR_MAX_RANK];
    struct sampler sampler;
    struct ir_blend blend;

    read_sampler(call, &sampler);
    if (channels == NULL || !ir_blend_reserve(call, axes, sampler.mode == CUBIC ? 4 : 2, &blend)
        || !ir_check_steps(call, (double)ir_tensor_elements(y) * (double)blend.count))
        return false;
    for (int64_t point = 0; point < to.outer * to.inner; point++) {
        int64_t first = point / to.inner * from.length * from.inner;

        /* A grid lists its coordinates from the innermost axis outwards. */
        for (int axis = 0; axis < axes; axis++)
            taps[axis] = grid_taps(&sampler,
                (float)ir_tensor_real(call->inputs[1], (point + 1) * axes - 1 - axis),
                x->shape.dims[2 + axis]);
        ir_blend_combine(&blend, axes, x->shape.dims + 2, taps);
        for (int64_t c = 0; c < to.length; c++)
            channels[c] = ir_blend_apply(&blend, x, first + c * from.inner);
        ir_store_reals(y, ir_line_along(to, point), channels);
    }
    return true;
}

static bool infer_affine_grid(struct ir_call *call)
{
    struct ir_shape shape;

    if (!ir_check_types(call, "fi") || !ir_arg_as_shape(call, 1, &shape))
        return false;
    if (shape.rank == IR_UNKNOWN)
        return ir_yield_shape(call, shape);
    int axes = shape.rank - 2;

    if (!ir_check_range(call, "the length of size", shape.rank, 4, 5)
        || !ir_check_shape(call, 0, IR_SHAPE(shape.dims[0], axes, axes + 1)))
        return false;
    ir_shape_remove(&shape, 1);
    ir_shape_insert(&shape, shape.rank, axes);
    return ir_yield_shape(call, shape);
}

static bool run_affine_grid(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    bool corners = ir_get_flag(call->node, "align_corners");
    const double *matrices = ir_arg_reals(call, 0);
    int axes = y->shape.rank - 2;
    int64_t index[IR_MAX_RANK] = {0};

    if (matrices == NULL)
        return false;
    do {
        const double *row = matrices + (index[0] * axes + index[axes + 1]) * (axes + 1);
        double sum = row[axes];
        int64_t at = index[0];

        for (int k = 0; k < axes; k++) {
            double place = (double)index[axes - k], length = (double)y->shape.dims[axes - k];

            sum += row[k]
                * (corners ? 2 * place / fmax(length - 1, 1) - 1 : (2 * place + 1) / length - 1);
        }
        for (int axis = 1; axis < y->shape.rank; axis++)
            at = at * y->shape.dims[axis] + index[axis];
        ir_tensor_set_real(y, at, sum);
    } while (ir_next_index(y->shape.rank, y->shape.dims, index));
    return true;
}

enum deform_input { X, WEIGHTS, OFFSETS, BIAS, MASK };

static bool infer_deform(struct ir_call *call)
{
    int64_t groups = ir_get_int(call->node, "offset_group");
    struct ir_window window;
    struct ir_shape shape;

    if (!ir_check_types(call, "f0") || !ir_conv_shape(call, BIAS, &shape)
        || !ir_resolve_window(call, &window)
        || !ir_check_range(call, "offset_group", groups, 1, INT32_MAX))
        return false;
    int64_t channels = ir_arg_shape(call, X, 2).dims[1];
    int64_t taps = ir_dim_multiply(ir_window_size(&window, window.kernel), groups);

    if (channels > 0 && channels % groups != 0)
        return IR_INVALID(call, "%" PRId64 " channels do not divide into %" PRId64 " offset groups",
            channels, groups);
    return ir_check_shape(call, MASK, ir_window_result(&window, shape.dims[0], taps))
        && ir_check_shape(call, OFFSETS,
            ir_window_result(&window, shape.dims[0], ir_dim_multiply(taps, window.axes)))
        && ir_yield_shape(call, shape);
}

struct deformation {
    struct ir_window window;
    struct ir_blend blend;
    int64_t groups, taps, positions;
    int64_t item, position, place[IR_MAX_RANK];
};

/* What the kernel sees at one position: a value for each channel and tap. */
static void sample_patch(const struct ir_call *call, struct deformation *d, double *patch)
{
    const struct ir_window *window = &d->window;
    struct ir_around x = ir_around_axis(&call->inputs[X]->shape, 1);
    int64_t members = x.length / d->groups, tap[IR_MAX_RANK] = {0};
    struct ir_axis_taps taps[IR_MAX_RANK];

    for (int64_t i = 0; i < d->groups * d->taps;
         i++, ir_next_index(window->axes, window->kernel, tap)) {
        int64_t row = d->item * d->groups * d->taps + i, first = i / d->taps * members;
        double mask = ir_arg(call, MASK) != NULL
            ? ir_tensor_real(call->inputs[MASK], row * d->positions + d->position)
            : 1;

        for (int axis = 0; axis < window->axes; axis++) {
            int64_t at = d->place[axis] * window->stride[axis] + tap[axis] * window->dilation[axis]
                - window->pad_begin[axis];
            double shift = ir_tensor_real(
                call->inputs[OFFSETS], (row * window->axes + axis) * d->positions + d->position);

            taps[axis] = ir_linear_taps((double)at + shift, window->input[axis]);
        }
        ir_blend_combine(&d->blend, window->axes, window->input, taps);
        for (int64_t c = first; c < first + members; c++)
            patch[c * d->taps + i % d->taps] = mask
                * ir_blend_apply(&d->blend, call->inputs[X], (d->item * x.length + c) * x.inner);
    }
}

static bool run_deform(struct ir_call *call)
{
    const struct ir_shape *w = &call->inputs[WEIGHTS]->shape;
    struct ir_around y = ir_around_axis(&call->outputs[0].shape, 1);
    struct deformation d = {.groups = ir_get_int(call->node, "offset_group"),
        .taps = ir_shape_product(w, 2, w->rank),
        .positions = y.inner};
    int64_t depth = ir_shape_product(w, 1, w->rank);

    if (!ir_check_steps(call, (double)ir_tensor_elements(&call->outputs[0]) * (double)depth)
        || !ir_resolve_window(call, &d.window)
        || !ir_blend_reserve(call, d.window.axes, 2, &d.blend))
        return false;
    int64_t filters = y.length / d.window.group;
    const double *weights = ir_arg_reals(call, WEIGHTS);
    double *patch = IR_SCRATCH(call, double, depth *d.window.group),
           *sums = IR_SCRATCH(call, double, y.length);

    if (weights == NULL || patch == NULL || sums == NULL)
        return false;
    for (int64_t i = 0; i < y.outer * y.inner;
         i++, ir_next_index(d.window.axes, d.window.output, d.place)) {
        d.item = i / y.inner;
        d.position = i % y.inner;
        sample_patch(call, &d, patch);
        for (int64_t f = 0; f < y.length; f++)
            sums[f] = ir_arg(call, BIAS) != NULL ? ir_tensor_real(call->inputs[BIAS], f) : 0;
        for (int64_t group = 0; group < d.window.group; group++)
            ir_add_product(&(struct ir_plain_product){IR_LANE_F64, 1, filters, depth,
                {patch + group * depth, depth, 1}, {weights + group * filters * depth, 1, depth},
                sums + group * filters, filters});
        ir_store_reals(&call->outputs[0], ir_line_along(y, i), sums);
    }
    return true;
}

static const struct ir_attribute_spec deform_conv_attributes[] = {{"dilations", IR_ATTR_INTS},
    IR_INT_OR("group", 1), {"kernel_shape", IR_ATTR_INTS}, IR_INT_OR("offset_group", 1),
    {"pads", IR_ATTR_INTS}, {"strides", IR_ATTR_INTS}, {NULL}};

const struct ir_op ir_sample_ops[] = {
    {"AffineGrid", NULL, 20, {2, 2}, 0, infer_affine_grid, run_affine_grid, .roles = "dg",
        IR_TAKES(IR_INT_OR("align_corners", 0))},
    {"DeformConv", NULL, 19, {3, 5}, IR_CHANNELS_FIRST, infer_deform, run_deform,
        .macs = ir_conv_macs, .roles = "dwdbd", .attributes = deform_conv_attributes},
    {"GridSample", NULL, 16, {2, 2}, IR_CHANNELS_FIRST, infer_grid_sample, run_grid_sample,
        IR_TAKES(IR_INT_OR("align_corners", 0), IR_ONE_OF("mode", "linear", "nearest", "cubic"),
            IR_ONE_OF("padding_mode", "zeros", "border", "reflection"))},
    {NULL},
};
