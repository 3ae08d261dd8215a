/* Resize, one axis after another. Coordinates are float32, as in the runtimes that models come
 * from. */
#include "libcommon/ops/resize.h"

#include <inttypes.h>
#include <math.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/sample.h"
#include "libcommon/ops/walk.h"

enum input { ROI = 1, SCALES, SIZES };

struct resize {
    struct ir_resize_form form;
    struct ir_shape input, output;
    float scale[IR_MAX_RANK], roi_begin[IR_MAX_RANK], roi_end[IR_MAX_RANK];
};

static bool is_given(const struct ir_call *call, int index)
{
    return ir_arg(call, index) != NULL && ir_tensor_elements(call->inputs[index]) != 0;
}

struct ir_resize_form ir_resize_form(const struct ir_node *node)
{
    return (struct ir_resize_form){.mode = ir_get_choice(node, "mode"),
        .rounding = ir_get_choice(node, "nearest_mode"),
        .policy = ir_get_choice(node, "keep_aspect_ratio_policy"),
        .transform = ir_get_choice(node, "coordinate_transformation_mode"),
        .antialias = ir_get_flag(node, "antialias"),
        .excludes_outside = ir_get_flag(node, "exclude_outside"),
        .cubic_coefficient = ir_get_float(node, "cubic_coeff_a"),
        .extrapolation = ir_get_float(node, "extrapolation_value")};
}

struct ir_value *ir_build_upsampling(struct ir_builder *b, struct ir_value *x,
    const int64_t *factors, const char *coordinates, const char *rounding)
{
    struct ir_value *scales = ir_build_filled(b, IR_F32, IR_SHAPE(4), 1);

    for (int i = 0; scales != NULL && i < 2; i++)
        ir_tensor_set_int(&scales->tensor, 2 + i, factors[i]);
    return IR_BUILD(b, "Resize", IR_IN(x, NULL, scales),
        IR_WITH(IR_TEXT("mode", "nearest"), IR_TEXT("coordinate_transformation_mode", coordinates),
            IR_TEXT("nearest_mode", rounding)));
}

static bool scale_axis(const struct ir_call *call, struct resize *plan, int64_t axis, float scale)
{
    float length = (float)IR_MAX(plan->input.dims[axis], 1) * scale;

    if (!(scale > 0 && length <= (float)IR_MAX_ELEMENTS))
        return IR_INVALID(call, "the scale of axis %" PRId64 " is %g", axis, scale);
    plan->scale[axis] = scale;
    plan->output.dims[axis] = plan->input.dims[axis];
    if (plan->input.dims[axis] > 0 && scale != 1)
        plan->output.dims[axis] =
            (int64_t)(plan->form.policy == IR_RESIZE_STRETCH ? length : roundf(length));
    return true;
}

static bool apply_sizes(const struct ir_call *call, struct resize *plan, const struct ir_ints *axes)
{
    float common = plan->form.policy == IR_RESIZE_NOT_LARGER ? INFINITY : 0;
    bool known = true;

    for (int i = 0; i < axes->count; i++) {
        int64_t axis = axes->at[i], dim = plan->input.dims[axis];
        int64_t size = ir_tensor_int(call->inputs[SIZES], i);

        if (!ir_check_range(call, "a size", size, 0, dim == 0 ? 0 : IR_MAX_ELEMENTS))
            return false;
        plan->output.dims[axis] = plan->form.policy == IR_RESIZE_STRETCH ? size : IR_UNKNOWN;
        plan->scale[axis] = dim > 0 ? (float)size / (float)dim : 1;
        common =
            (plan->form.policy == IR_RESIZE_NOT_LARGER ? fminf : fmaxf)(common, plan->scale[axis]);
        known = known && dim != IR_UNKNOWN;
    }
    for (int i = 0; known && plan->form.policy != IR_RESIZE_STRETCH && i < axes->count; i++)
        if (!scale_axis(call, plan, axes->at[i], common))
            return false;
    return true;
}

static bool plan_resize(const struct ir_call *call, struct resize *plan)
{
    int source = is_given(call, SIZES) ? SIZES : SCALES, rank = call->inputs[0]->shape.rank;
    struct ir_ints axes;

    *plan = (struct resize){.input = call->inputs[0]->shape, .output = call->inputs[0]->shape};
    plan->form = ir_resize_form(call->node);
    if (!ir_attribute_ints(call, "axes", &axes))
        return false;
    if (!is_given(call, source))
        return IR_INVALID(call, "it has neither scales nor sizes");
    if (rank == IR_UNKNOWN)
        return true;
    bool crops = plan->form.transform == IR_RESIZE_CROP && is_given(call, ROI);

    if (!ir_resolve_axes_or_first(call, &axes, rank, rank)
        || !ir_check_shape(call, source, IR_SHAPE(axes.count))
        || (crops && !ir_check_shape(call, ROI, IR_SHAPE(2 * axes.count))))
        return false;
    for (int axis = 0; axis < rank; axis++)
        plan->scale[axis] = plan->roi_end[axis] = 1;
    for (int i = 0; i < axes.count; i++) {
        plan->output.dims[axes.at[i]] = IR_UNKNOWN;
        if (crops && ir_arg_is_known(call, ROI)) {
            plan->roi_begin[axes.at[i]] = (float)ir_tensor_real(call->inputs[ROI], i);
            plan->roi_end[axes.at[i]] = (float)ir_tensor_real(call->inputs[ROI], axes.count + i);
        }
    }
    if (!ir_arg_is_known(call, source))
        return true;
    if (source == SIZES)
        return apply_sizes(call, plan, &axes);
    plan->form.policy = IR_RESIZE_STRETCH;
    for (int i = 0; i < axes.count; i++)
        if (!scale_axis(call, plan, axes.at[i], (float)ir_tensor_real(call->inputs[SCALES], i)))
            return false;
    return true;
}

static bool infer_resize(struct ir_call *call)
{
    struct resize plan;

    return ir_check_types(call, "vffi") && plan_resize(call, &plan)
        && ir_yield_shape(call, plan.output);
}

static bool changes(const struct resize *plan, int axis)
{
    return plan->scale[axis] != 1 || plan->input.dims[axis] != plan->output.dims[axis]
        || plan->roi_begin[axis] != 0 || plan->roi_end[axis] != 1;
}

/* Where output `index` lies in the input. NAN when a crop leaves the input there. */
static float coordinate(const struct resize *plan, int axis, int64_t index)
{
    float x = (float)index, scale = plan->scale[axis];
    float from = (float)plan->input.dims[axis], to = (float)plan->output.dims[axis];
    float begin = plan->roi_begin[axis], end = plan->roi_end[axis];

    switch (plan->form.transform) {
    case IR_RESIZE_HALF_PIXEL_SYMMETRIC:
        return from / 2 * (1 - to / (scale * from)) + (x + 0.5F) / scale - 0.5F;
    case IR_RESIZE_PYTORCH_HALF_PIXEL:
        return to > 1 ? (x + 0.5F) / scale - 0.5F : 0;
    case IR_RESIZE_ALIGN_CORNERS:
        return to > 1 ? x * (from - 1) / (to - 1) : 0;
    case IR_RESIZE_ASYMMETRIC:
        return x / scale;
    case IR_RESIZE_HALF_PIXEL_FOR_NN:
        return (x + 0.5F) / scale;
    case IR_RESIZE_CROP:
        x = to > 1 ? begin * (from - 1) + x * (end - begin) * (from - 1) / (to - 1)
                   : (begin + end) * (from - 1) / 2;
        return x >= 0 && x <= from - 1 ? x : NAN;
    default:
        return (x + 0.5F) / scale - 0.5F;
    }
}

static int64_t nearest_source(const struct resize *plan, int axis, int64_t index)
{
    double x = coordinate(plan, axis, index);
    const double rounded[] = {ceil(x - 0.5), floor(x + 0.5), floor(x), ceil(x)};

    if (isnan(x))
        return -1;
    return (int64_t)fmax(fmin(rounded[plan->form.rounding], (double)plan->input.dims[axis] - 1), 0);
}

static bool resize_nearest(struct ir_call *call, const struct resize *plan)
{
    struct ir_tensor *y = &call->outputs[0];
    int64_t *sources[IR_MAX_RANK] = {NULL};
    double outside;

    for (int axis = 0; axis < y->shape.rank; axis++) {
        if (!changes(plan, axis))
            continue;
        sources[axis] = IR_SCRATCH(call, int64_t, y->shape.dims[axis]);
        if (sources[axis] == NULL)
            return false;
        for (int64_t i = 0; i < y->shape.dims[axis]; i++)
            sources[axis][i] = nearest_source(plan, axis, i);
    }
    if (plan->form.transform == IR_RESIZE_CROP) {
        ir_tensor_set_real(&(struct ir_tensor){y->type, .data = &outside}, 0,
            ir_get_float(call->node, "extrapolation_value"));
        ir_fill(y, &outside);
    }
    ir_copy_mapped(call->inputs[0], sources, y);
    return true;
}

struct tap {
    int64_t source; /* negative in an output's first tap: it is extrapolated */
    double weight;
};

struct filter {
    struct tap *taps; /* `width` for each output; NULL where the axis does not change */
    int64_t width;
};

static bool make_filter(
    const struct ir_call *call, const struct resize *plan, int axis, struct filter *filter)
{
    bool excludes = ir_get_flag(call->node, "exclude_outside");
    double a = ir_get_float(call->node, "cubic_coeff_a");
    double squeeze = ir_get_flag(call->node, "antialias") ? fmin(plan->scale[axis], 1) : 1;
    int64_t radius = (int64_t)ceil((plan->form.mode == IR_RESIZE_CUBIC ? 2 : 1) / squeeze);
    int64_t length = plan->input.dims[axis];

    filter->width = 2 * radius;
    filter->taps =
        IR_SCRATCH(call, struct tap, ir_dim_multiply(filter->width, plan->output.dims[axis]));
    for (int64_t i = 0; filter->taps != NULL && i < plan->output.dims[axis]; i++) {
        struct tap *taps = filter->taps + i * filter->width;
        double x = coordinate(plan, axis, i), sum = 0;

        taps[0].source = -1;
        for (int64_t k = 0; !isnan(x) && k < filter->width; k++) {
            int64_t at = (int64_t)floor(x) + 1 - radius + k;
            double distance = ((double)at - x) * squeeze;

            taps[k] = (struct tap){IR_MAX(IR_MIN(at, length - 1), 0),
                plan->form.mode == IR_RESIZE_CUBIC ? ir_cubic_weight(distance, a)
                                                   : fmax(1 - fabs(distance), 0)};
            if (excludes && taps[k].source != at)
                taps[k].weight = 0;
            sum += taps[k].weight;
        }
        for (int64_t k = 0; sum != 0 && k < filter->width; k++)
            taps[k].weight /= sum;
    }
    return filter->taps != NULL;
}

struct pass {
    struct ir_around from;
    int64_t length;
    double outside;
};

static void filter_axis(const struct filter *filter, struct pass pass, const double *x, double *y)
{
    const int64_t inner = pass.from.inner, width = filter->width;

    for (int64_t row = 0; row < pass.from.outer; row++, x += pass.from.length * inner) {
        for (int64_t i = 0; i < pass.length; i++, y += inner) {
            const struct tap *taps = filter->taps + i * width;
            bool inside = taps[0].source >= 0;

            for (int64_t j = 0; j < inner; j++) {
                double sum = inside ? 0 : pass.outside;

                for (int64_t k = 0; inside && k < width; k++)
                    sum += taps[k].weight * x[taps[k].source * inner + j];
                y[j] = sum;
            }
        }
    }
}

/* Leading axes that do not change are taken a block at a time, which keeps the work in cache. */
static bool resize_smoothly(struct ir_call *call, const struct resize *plan)
{
    struct ir_tensor *y = &call->outputs[0];
    struct filter filters[IR_MAX_RANK] = {{NULL}};
    int rank = y->shape.rank, first = rank;
    struct ir_shape shape = plan->input;
    double outside = ir_get_float(call->node, "extrapolation_value");

    for (int axis = rank - 1; axis >= 0; axis--) {
        shape.dims[axis] = IR_MAX(shape.dims[axis], y->shape.dims[axis]);
        if (changes(plan, axis) && !make_filter(call, plan, first = axis, &filters[axis]))
            return false;
    }
    int64_t room = ir_shape_product(&shape, first, rank);
    int64_t inputs = ir_shape_product(&plan->input, first, rank);
    int64_t outputs = ir_shape_product(&y->shape, first, rank);
    double *buffers = IR_SCRATCH(call, double, 2 * room);

    for (int64_t block = 0; buffers != NULL && block < ir_shape_product(&y->shape, 0, first);
         block++) {
        double *values = buffers;

        ir_load_reals(call->inputs[0], IR_RUN_OF(block * inputs, inputs), values);
        for (int axis = rank - 1; axis >= first; axis--) {
            double *next = values == buffers ? buffers + room : buffers;
            struct ir_around from = {ir_shape_product(&plan->input, first, axis),
                plan->input.dims[axis], ir_shape_product(&y->shape, axis + 1, rank)};

            if (filters[axis].taps == NULL)
                continue;
            filter_axis(
                &filters[axis], (struct pass){from, y->shape.dims[axis], outside}, values, next);
            values = next;
        }
        for (int64_t i = ir_type_is_float(y->type) ? outputs : 0; i < outputs; i++)
            values[i] = rint(values[i]);
        ir_store_reals(y, IR_RUN_OF(block * outputs, outputs), values);
    }
    return buffers != NULL;
}

static bool run_resize(struct ir_call *call)
{
    struct resize plan;

    return plan_resize(call, &plan)
        && (plan.form.mode == IR_RESIZE_NEAREST ? resize_nearest : resize_smoothly)(call, &plan);
}

static const struct ir_attribute_spec resize_attributes[] = {IR_INT_OR("antialias", 0),
    {"axes", IR_ATTR_INTS},
    IR_ONE_OF("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric",
        "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
        "tf_half_pixel_for_nn"),
    IR_FLOAT_OR("cubic_coeff_a", -0.75F), IR_INT_OR("exclude_outside", 0),
    IR_FLOAT_OR("extrapolation_value", 0),
    IR_ONE_OF("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller"),
    IR_ONE_OF("mode", "nearest", "linear", "cubic"),
    IR_ONE_OF("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"), {NULL}};

const struct ir_op ir_resize_ops[] = {
    {"Resize", NULL, 10, {1, 4}, IR_RESIZES, infer_resize, run_resize, .roles = "dg",
        .attributes = resize_attributes},
    {NULL},
};
