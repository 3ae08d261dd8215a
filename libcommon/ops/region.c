/* Pooling each region of interest to a fixed size. */
#include <inttypes.h>
#include <math.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/sample.h"

struct alignment {
    int takes_largest, unshifted;
    int64_t bins[2], ratio;
};

static void read_alignment(const struct ir_call *call, struct alignment *a)
{
    a->bins[0] = ir_get_int(call->node, "output_height");
    a->bins[1] = ir_get_int(call->node, "output_width");
    a->ratio = ir_get_int(call->node, "sampling_ratio");
    a->takes_largest = ir_word_is(call->node, "mode", "max");
    a->unshifted = ir_word_is(call->node, "coordinate_transformation_mode", "output_half_pixel");
}

static bool yield_regions(struct ir_call *call, const int64_t *bins, int numbers)
{
    if (!ir_check_types(call, "f0i") || !ir_check_rank(call, 0, 4, 4)
        || !ir_check_shape(call, 1, IR_SHAPE(IR_UNKNOWN, numbers))
        || !ir_check_range(call, "the output's height", bins[0], 1, INT32_MAX)
        || !ir_check_range(call, "the output's width", bins[1], 1, INT32_MAX))
        return false;
    int64_t regions = ir_arg_shape(call, 1, 2).dims[0];

    return ir_check_shape(call, 2, IR_SHAPE(regions))
        && ir_yield_shape(
            call, IR_SHAPE(regions, ir_arg_shape(call, 0, 4).dims[1], bins[0], bins[1]));
}

static bool infer_align(struct ir_call *call)
{
    struct alignment a;

    read_alignment(call, &a);
    return yield_regions(call, a.bins, 4);
}

/* One region along one axis. */
struct extent {
    float start, bin;
    int64_t samples; /* in each bin */
};

static bool find_extent(const struct ir_call *call, const struct alignment *a, int64_t region,
    int axis, struct extent *extent)
{
    float scale = ir_get_float(call->node, "spatial_scale"), shift = a->unshifted ? 0 : 0.5F;
    float start = (float)ir_tensor_real(call->inputs[1], 4 * region + 1 - axis) * scale - shift;
    float size =
        (float)ir_tensor_real(call->inputs[1], 4 * region + 3 - axis) * scale - shift - start;
    float bin = (a->unshifted ? fmaxf(size, 1) : size) / (float)a->bins[axis];
    double samples = a->ratio > 0 ? (double)a->ratio : fmax(ceilf(bin), 0);

    if (!ir_check_steps(call, samples))
        return false;
    *extent = (struct extent){start, bin, (int64_t)samples};
    return true;
}

/* Points within one element of the edge read the edge, and those further out read zero. */
static struct ir_axis_taps region_taps(
    struct extent extent, int64_t bin, int64_t sample, int64_t length)
{
    float x = extent.start + (float)bin * extent.bin
        + ((float)sample + 0.5F) * extent.bin / (float)extent.samples;

    if (!(x >= -1 && x <= (float)length))
        return (struct ir_axis_taps){0};
    return ir_linear_taps(fmin(fmax(x, 0), (double)length - 1), length);
}

/* ONNX's maximum is over the four weighted terms of each point, not over their sums. */
static double largest_term(const struct ir_blend *blend, const struct ir_tensor *x, int64_t first)
{
    double largest = blend->count < 4 ? 0 : -INFINITY;

    for (int64_t i = 0; i < blend->count; i++)
        largest = fmax(largest, blend->weights[i] * ir_tensor_real(x, first + blend->offsets[i]));
    return largest;
}

struct region {
    struct alignment alignment;
    struct extent extents[2];
    struct ir_blend blend;
    int64_t image;
};

static void align_bin(const struct ir_tensor *x, struct region *r, int64_t bin, double *channels)
{
    const int64_t *dims = x->shape.dims, across = r->extents[1].samples,
                  points = r->extents[0].samples * across;
    bool takes_largest = r->alignment.takes_largest;

    for (int64_t c = 0; c < dims[1]; c++)
        channels[c] = takes_largest && points > 0 ? -INFINITY : 0;
    for (int64_t point = 0; point < points; point++) {
        struct ir_axis_taps taps[] = {
            region_taps(r->extents[0], bin / r->alignment.bins[1], point / across, dims[2]),
            region_taps(r->extents[1], bin % r->alignment.bins[1], point % across, dims[3])};

        ir_blend_combine(&r->blend, 2, dims + 2, taps);
        for (int64_t c = 0; c < dims[1]; c++) {
            int64_t first = (r->image * dims[1] + c) * dims[2] * dims[3];

            if (takes_largest)
                channels[c] = fmax(channels[c], largest_term(&r->blend, x, first));
            else
                channels[c] += ir_blend_apply(&r->blend, x, first) / (double)points;
        }
    }
}

/* A wild corner would otherwise cost hours, on points that all lie outside the image. */
static bool check_points(const struct ir_call *call, int64_t region, double points)
{
    const int64_t *dims = call->inputs[0]->shape.dims;
    double most = fmax(1 << 20, 4 * (double)dims[2] * (double)dims[3]);

    return points <= most
        || ir_fail(call->error, call->node, "check the corners, spatial_scale and sampling_ratio",
            "region %" PRId64 " has %.3g points in each bin; the limit here is %.0f", region,
            points, most);
}

static double points_of(const struct region *r)
{
    return (double)r->extents[0].samples * (double)r->extents[1].samples;
}

static bool open_region(struct ir_call *call, int64_t region, struct region *r)
{
    r->image = ir_tensor_int(call->inputs[2], region);
    return ir_check_range(call, "a batch index", r->image, 0, call->inputs[0]->shape.dims[0] - 1)
        && find_extent(call, &r->alignment, region, 0, &r->extents[0])
        && find_extent(call, &r->alignment, region, 1, &r->extents[1])
        && check_points(call, region, points_of(r));
}

static bool run_align(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_around y = ir_around_axis(&call->outputs[0].shape, 1);
    double *channels = IR_SCRATCH(call, double, y.length), steps = 0;
    struct region r;

    read_alignment(call, &r.alignment);
    if (channels == NULL || !ir_blend_reserve(call, 2, 2, &r.blend))
        return false;
    for (int64_t region = 0; region < y.outer; region++) {
        if (!open_region(call, region, &r))
            return false;
        steps += points_of(&r) * (double)(y.length * y.inner);
    }
    if (!ir_check_steps(call, steps))
        return false;
    for (int64_t region = 0; region < y.outer && open_region(call, region, &r); region++) {
        for (int64_t bin = 0; bin < y.inner; bin++) {
            align_bin(x, &r, bin, channels);
            ir_store_reals(&call->outputs[0], ir_line_along(y, region * y.inner + bin), channels);
        }
    }
    return true;
}

static bool infer_max_pool(struct ir_call *call)
{
    int count;
    const int64_t *bins = ir_attr_ints(call->node, "pooled_shape", &count);

    return ir_check_range(call, "the length of pooled_shape", count, 2, 2)
        && yield_regions(call, bins, 5);
}

/* The elements along one axis that a bin of a region covers. */
static struct ir_line covered(const struct ir_call *call, int64_t region, int axis, int64_t bin)
{
    float scale = ir_get_float(call->node, "spatial_scale");
    float first = roundf((float)ir_tensor_real(call->inputs[1], 5 * region + 2 - axis) * scale);
    float last = roundf((float)ir_tensor_real(call->inputs[1], 5 * region + 4 - axis) * scale);
    float size = fmaxf(last - first + 1, 1) / (float)call->outputs[0].shape.dims[2 + axis];
    double length = (double)call->inputs[0]->shape.dims[2 + axis];
    int64_t start = (int64_t)fmin(fmax(floorf((float)bin * size) + first, 0), length);
    int64_t end = (int64_t)fmin(fmax(ceilf((float)(bin + 1) * size) + first, 0), length);

    return IR_RUN_OF(start, end - start);
}

static bool run_max_pool(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    struct ir_tensor *y = &call->outputs[0];
    const int64_t *dims = x->shape.dims, width = y->shape.dims[3];
    struct ir_around bins = ir_around_axis(&y->shape, 1);

    for (int64_t i = 0; i < bins.outer * bins.inner; i++) {
        int64_t region = i / bins.inner, image = ir_tensor_int(call->inputs[1], 5 * region);
        struct ir_line rows = covered(call, region, 0, i % bins.inner / width);
        struct ir_line columns = covered(call, region, 1, i % width), line = ir_line_along(bins, i);

        if (!ir_check_range(call, "a batch index", image, 0, dims[0] - 1))
            return false;
        for (int64_t c = 0; c < bins.length; c++) {
            int64_t first =
                ((image * dims[1] + c) * dims[2] + rows.first) * dims[3] + columns.first;
            double largest = rows.count > 0 && columns.count > 0 ? -INFINITY : 0;

            for (int64_t row = 0; row < rows.count; row++)
                for (int64_t column = 0; column < columns.count; column++)
                    largest = fmax(largest, ir_tensor_real(x, first + row * dims[3] + column));
            ir_tensor_set_real(y, line.first + c * line.step, largest);
        }
    }
    return true;
}

static const struct ir_attribute_spec roi_align_attributes[] = {
    IR_ONE_OF("coordinate_transformation_mode", "half_pixel", "output_half_pixel"),
    IR_ONE_OF("mode", "avg", "max"), IR_INT_OR("output_height", 1), IR_INT_OR("output_width", 1),
    IR_INT_OR("sampling_ratio", 0), IR_FLOAT_OR("spatial_scale", 1), {NULL}};

const struct ir_op ir_region_ops[] = {
    {"MaxRoiPool", NULL, 1, {2, 2}, IR_CHANNELS_FIRST, infer_max_pool, run_max_pool,
        IR_TAKES({"pooled_shape", IR_ATTR_INTS}, IR_FLOAT_OR("spatial_scale", 1))},
    {"RoiAlign", NULL, 10, {3, 3}, IR_CHANNELS_FIRST, infer_align, run_align, .roles = "ddi",
        .attributes = roi_align_attributes},
    {NULL},
};
