/* Resize, as tables of where each output coordinate reads. */
#include <math.h>

#include "libcommon/decompose/rules.h"
#include "libcommon/ops/resize.h"
#include "libcommon/program/lowering.h"

struct resized_axis {
    enum ir_resize_transform transform;
    int32_t input, output;
    float scale;
    float first, last; /* of a crop, from 0 to 1 */
    float squeeze; /* below 1, it widens the filter against aliasing */
};

static float source_of(const struct resized_axis *axis, int32_t at)
{
    float x = (float)at, input = (float)axis->input, output = (float)axis->output;

    if (axis->transform == IR_RESIZE_CROP)
        return axis->output > 1 ? axis->first * (input - 1)
                + x * (axis->last - axis->first) * (input - 1) / (output - 1)
                                : (axis->first + axis->last) * (input - 1) / 2;
    if (axis->transform == IR_RESIZE_ASYMMETRIC)
        return x / axis->scale;
    if (axis->transform == IR_RESIZE_ALIGN_CORNERS)
        return axis->output > 1 ? x * (input - 1) / (output - 1) : 0;
    if (axis->transform == IR_RESIZE_HALF_PIXEL_FOR_NN)
        return (x + 0.5f) / axis->scale;
    if (axis->transform == IR_RESIZE_PYTORCH_HALF_PIXEL && axis->output == 1)
        return 0;
    if (axis->transform == IR_RESIZE_HALF_PIXEL_SYMMETRIC)
        return input / 2 * (1 - output / (axis->scale * input)) + (x + 0.5f) / axis->scale - 0.5f;
    return (x + 0.5f) / axis->scale - 0.5f;
}

/* Whether LiteRT has this transformation, whose own rounding a fixed-point profile then follows. */
static bool has_fixed_form(const struct resized_axis *axis)
{
    return (axis->transform == IR_RESIZE_ASYMMETRIC || axis->transform == IR_RESIZE_ALIGN_CORNERS
               || axis->transform == IR_RESIZE_HALF_PIXEL)
        && axis->scale == (float)axis->output / (float)axis->input;
}

/* It multiplies by the inverse of the scale, in float32 or with ten fraction bits. */
static float fixed_source_of(const struct resized_axis *axis, int32_t at, int32_t blend)
{
    int32_t corners = axis->transform == IR_RESIZE_ALIGN_CORNERS && axis->output > 1;
    int32_t input = axis->input - corners, output = axis->output - corners;
    int64_t step = (1024 * (int64_t)input + output / 2) / output;
    float inverse = (float)input / (float)output;

    if (blend == IRK_BLEND_FIXED_POINT)
        return (float)(at * step + (axis->transform == IR_RESIZE_HALF_PIXEL ? step / 2 - 512 : 0))
            / 1024;
    return axis->transform == IR_RESIZE_HALF_PIXEL ? ((float)at + 0.5f) * inverse - 0.5f
                                                   : (float)at * inverse;
}

static int32_t within(const struct resized_axis *axis, float coordinate)
{
    return (int32_t)fmin(fmax(coordinate, 0), axis->input - 1);
}

static float nearest(enum ir_resize_rounding rounding, float x)
{
    if (rounding == IR_RESIZE_FLOOR)
        return floorf(x);
    if (rounding == IR_RESIZE_CEIL)
        return ceilf(x);
    return rounding == IR_RESIZE_PREFER_CEIL ? floorf(x + 0.5f) : ceilf(x - 0.5f);
}

static bool is_resized(const struct resized_axis *axis)
{
    return axis->input != axis->output || axis->scale != 1 || axis->first != 0 || axis->last != 1;
}

static bool is_extrapolated(const struct resized_axis *axis, int32_t at)
{
    float x = source_of(axis, at);

    return axis->transform == IR_RESIZE_CROP && !(x >= 0 && x <= (float)axis->input - 1);
}

/* NULL for an axis that stays as it is. */
static int32_t *nearest_along(
    struct ir_arena *arena, const struct ir_node *node, const struct resized_axis *axis)
{
    enum ir_resize_rounding rounding = ir_resize_form(node).rounding;
    bool fixed =
        ir_is_fixed_point(node->graph) && node->inputs[0]->quant != NULL && has_fixed_form(axis);
    int32_t *coordinates = is_resized(axis) ? IR_NEW(arena, int32_t, axis->output) : NULL;

    for (int32_t at = 0; coordinates != NULL && at < axis->output; at++)
        coordinates[at] = is_extrapolated(axis, at)
            ? -1
            : within(axis,
                nearest(rounding,
                    fixed ? fixed_source_of(axis, at, IRK_BLEND_CODES) : source_of(axis, at)));
    return coordinates;
}

static bool emit_nearest(
    struct ir_lowering *l, const struct ir_layer *layer, const struct resized_axis *axes)
{
    const struct ir_node *head = layer->head;
    struct ir_remapping map = {.filler = ir_resize_form(head).extrapolation};

    for (int a = 0; a < ir_input_shape(head, 0)->rank; a++)
        map.coordinates[a] = nearest_along(l->arena, head, &axes[a]);
    return ir_emit_remap(
        l, layer, ir_operand_of(l, head->inputs[0]), ir_input_shape(head, 0), &map);
}

static float weight_at(const struct ir_resize_form *form, float distance)
{
    float x = fabsf(distance), a = form->cubic_coefficient;

    if (form->mode != IR_RESIZE_CUBIC || x >= 2)
        return fmaxf(1 - x, 0);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

/* One output coordinate's taps, of which there are more than two. */
struct taps {
    int32_t count, *sources;
    float *weights;
};

static void plan_filter(
    const struct ir_node *node, const struct resized_axis *axis, float x, struct taps taps)
{
    struct ir_resize_form form = ir_resize_form(node);
    int32_t before = taps.count / 2 - 1;
    float total = 0;

    for (int tap = 0; tap < taps.count; tap++) {
        float at = floorf(x) + (float)(tap - before);

        taps.sources[tap] = within(axis, at);
        taps.weights[tap] = weight_at(&form, (x - at) * axis->squeeze);
        if (form.excludes_outside && at != (float)taps.sources[tap])
            taps.weights[tap] = 0;
        total += taps.weights[tap];
    }
    for (int tap = 0; total != 0 && tap < taps.count; tap++)
        taps.weights[tap] /= total;
}

static void plan_taps(struct ir_lowering *l, const struct ir_node *node,
    const struct resized_axis *pair, struct irk_resize *resize)
{
    int64_t count = (int64_t)(pair[0].output + pair[1].output) * resize->taps;
    int32_t *sources = IR_NEW(l->arena, int32_t, count);
    float *weights = IR_NEW(l->arena, float, count);

    resize->sources = ir_keep(l, sources, IR_I32, count);
    resize->weights = ir_keep(l, weights, IR_F32, count);
    for (const struct resized_axis *axis = pair; axis < pair + 2; axis++) {
        for (int32_t at = 0; at < axis->output;
             at++, sources += resize->taps, weights += resize->taps) {
            float x = resize->blend == IRK_BLEND_REALS ? source_of(axis, at)
                                                       : fixed_source_of(axis, at, resize->blend);

            if (resize->taps > 2) {
                plan_filter(node, axis, x, (struct taps){resize->taps, sources, weights});
                continue;
            }
            sources[0] = within(axis, floorf(x));
            sources[1] = within(axis, ceilf(x));
            weights[1] = x - (float)sources[0];
            weights[0] = 1 - weights[1];
        }
    }
}

/* A tensor on its way from the input to the output. */
struct stage {
    struct ir_operand place;
    struct ir_shape shape;
};

/* Resizes axis `first` and the next. */
static bool emit_pass(struct ir_lowering *l, const struct ir_node *head,
    const struct resized_axis *axes, int first, const struct stage *stages)
{
    const struct resized_axis *pair = &axes[first];
    struct irk_lanes lanes =
        ir_lanes_of(&stages[0].shape, first, IR_MIN(first + 2, stages[0].shape.rank));
    struct irk_resize resize = {lanes.outer, lanes.inner, {pair[0].input, pair[1].input},
        {pair[0].output, pair[1].output}, .input = stages[0].place.format,
        .output = stages[1].place.format};
    double taps = 2
        * ceil((ir_resize_form(head).mode == IR_RESIZE_CUBIC ? 2 : 1)
            / fmin(pair[0].squeeze, pair[1].squeeze));

    if (taps * (pair[0].output + pair[1].output) > IR_LARGEST_TABLE
        || ir_shape_elements(&stages[1].shape) >= IR_MOST_KERNEL_ELEMENTS)
        return ir_refuse(l, "its filter is larger than the kernel can index");
    resize.taps = (int32_t)taps;
    if (resize.taps == 2 && ir_is_fixed_point(head->graph) && resize.input.scale != 0
        && resize.output.scale != 0 && has_fixed_form(&pair[0]) && has_fixed_form(&pair[1])
        && ir_quant_equal(head->inputs[0]->quant, head->outputs[0]->quant))
        resize.blend = resize.input.low == 0 ? IRK_BLEND_CODES : IRK_BLEND_FIXED_POINT;
    /* Plain integers are rounded as codes are, not truncated. */
    if (ir_is_plain_integer(resize.output))
        resize.output.scale = 1;
    plan_taps(l, head, pair, &resize);
    return IR_EMIT(l, "resize", &resize, stages[0].place, stages[1].place);
}

/* Whether a crop reaches outside the input. `map` then puts the extrapolation's value there. */
static bool find_outside(
    struct ir_lowering *l, const struct resized_axis *axes, int rank, struct ir_remapping *map)
{
    bool any = false;

    for (int a = 0; axes->transform == IR_RESIZE_CROP && a < rank; a++) {
        map->coordinates[a] = IR_NEW(l->arena, int32_t, axes[a].output);
        for (int32_t at = 0; at < axes[a].output; at++) {
            bool outside = is_resized(&axes[a]) && is_extrapolated(&axes[a], at);

            map->coordinates[a][at] = outside ? -1 : at;
            any |= outside;
        }
    }
    return any;
}

static bool emit_blend(
    struct ir_lowering *l, const struct ir_layer *layer, const struct resized_axis *axes)
{
    const struct ir_node *head = layer->head;
    struct stage stages[2] = {[1] = {ir_operand_of(l, head->inputs[0]), *ir_input_shape(head, 0)}};
    struct ir_remapping map = {.filler = ir_resize_form(head).extrapolation};
    int rank = stages[1].shape.rank, last = rank - 1;
    bool extrapolates = find_outside(l, axes, rank, &map);

    if (ir_is_plain_integer(stages[1].place.format) && irk_size(stages[1].place.format.type) > 2)
        return ir_refuse(l, "it interpolates integers of over 16 bits");
    while (last > 0 && !is_resized(&axes[last]))
        last--;
    for (int first = 0; first <= last; first += 2) {
        while (first < last && !is_resized(&axes[first]))
            first++;
        stages[0] = stages[1];
        for (int a = first; a < IR_MIN(first + 2, rank); a++)
            stages[1].shape.dims[a] = axes[a].output;
        stages[1].place = ir_result_of(l, layer);
        if (first + 2 <= last || extrapolates)
            stages[1].place = ir_borrow_like(l, &stages[1].shape,
                first + 2 <= last ? ir_plain_format(IR_F32) : stages[1].place.format);
        if (!emit_pass(l, head, axes, first, stages))
            return false;
    }
    return !extrapolates || ir_emit_remap(l, layer, stages[1].place, &stages[1].shape, &map);
}

/* Takes in the scales, sizes and crop that the node gives for the axes that it names. */
static void read_arguments(const struct ir_node *node, struct resized_axis *axes)
{
    const struct ir_tensor *crop = ir_input_constant(node, 1), *scales = ir_input_constant(node, 2),
                           *sizes = ir_input_constant(node, 3);
    struct ir_resize_form form = ir_resize_form(node);
    bool sized = sizes != NULL && ir_tensor_elements(sizes) > 0,
         shrinks = form.policy == IR_RESIZE_NOT_LARGER;
    int rank = ir_input_shape(node, 0)->rank, count;
    const int64_t *named = ir_attr_ints(node, "axes", &count);
    struct resized_axis *chosen[IR_MAX_RANK];
    float common = shrinks ? INFINITY : 0;

    for (int i = 0; i < (count > 0 ? count : rank); i++)
        chosen[i] = &axes[count > 0 ? (named[i] + rank) % rank : i];
    count = count > 0 ? count : rank;
    for (int i = 0; sized && i < count; i++)
        common = (shrinks ? fminf : fmaxf)(
            common, (float)ir_tensor_int(sizes, i) / (float)chosen[i]->input);
    for (int i = 0; i < count; i++) {
        if (!sized || form.policy != IR_RESIZE_STRETCH)
            chosen[i]->scale = sized ? common : (float)ir_tensor_real(scales, i);
        if (form.antialias)
            chosen[i]->squeeze = fminf(chosen[i]->scale, 1);
        if (axes->transform == IR_RESIZE_CROP && crop != NULL && ir_tensor_elements(crop) > 0) {
            chosen[i]->first = (float)ir_tensor_real(crop, i);
            chosen[i]->last = (float)ir_tensor_real(crop, count + i);
        }
    }
}

/* There is one more than the node has, which stays as it is. */
static void find_axes(const struct ir_node *node, struct resized_axis *axes)
{
    const struct ir_shape *input = ir_input_shape(node, 0), *output = &node->outputs[0]->shape;

    for (int a = 0; a <= input->rank; a++) {
        int32_t from = a < input->rank ? (int32_t)input->dims[a] : 1,
                to = a < input->rank ? (int32_t)output->dims[a] : 1;

        axes[a] = (struct resized_axis){
            ir_resize_form(node).transform, from, to, (float)to / (float)from, 0, 1, 1};
    }
    read_arguments(node, axes);
}

void ir_nearest_coordinates(
    struct ir_arena *arena, const struct ir_node *node, const int32_t **coordinates)
{
    struct resized_axis axes[IR_MAX_RANK + 1];

    find_axes(node, axes);
    for (int a = 0; a < ir_input_shape(node, 0)->rank; a++)
        coordinates[a] = nearest_along(arena, node, &axes[a]);
}

bool ir_lower_resize(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    struct resized_axis axes[IR_MAX_RANK + 1];

    for (int i = 1; i < head->input_count; i++)
        if (head->inputs[i] != NULL && !ir_is_constant(head->inputs[i]))
            return ir_refuse(l, "its size or its crop is computed at run time");
    if (ir_input_shape(head, 0)->rank == 0)
        return ir_lower_conversion(l, layer);
    find_axes(head, axes);
    if (ir_resize_form(head).mode == IR_RESIZE_NEAREST)
        return emit_nearest(l, layer, axes);
    return emit_blend(l, layer, axes);
}
