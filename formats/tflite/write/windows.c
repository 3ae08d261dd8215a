/* Padding, pools, resizing and blocks. */
#include "formats/tflite/write/windows.h"

#include <math.h>

#include "libcommon/decompose/rules.h"
#include "libcommon/ops/resize.h"

static bool needs_no_padding(const struct ir_window *w)
{
    for (int i = 0; i < w->axes; i++)
        if (w->pad_begin[i] != 0 || ir_window_overhang(w, i) > 0
            || ir_window_overhang(w, i) <= -w->stride[i])
            return false;
    return true;
}

/* Where the first window lies and how many there are decide all. */
static bool pads_as_same(const struct ir_window *w)
{
    for (int i = 0; i < w->axes; i++)
        if (w->output[i] != IR_CEIL_DIV(w->input[i], w->stride[i])
            || w->pad_begin[i]
                != tflite_same_padding(w->input[i], w->kernel[i], w->stride[i], w->dilation[i]) / 2)
            return false;
    return true;
}

static struct lite_tensor *pad_apart(struct lite_step *step, struct lite_tensor *x,
    const struct ir_window *w, struct lite_tensor *filler)
{
    int64_t begins[IR_MAX_RANK] = {0}, ends[IR_MAX_RANK] = {0};

    for (int i = 0; i < w->axes; i++) {
        begins[1 + i] = w->pad_begin[i];
        ends[1 + i] = IR_MAX(ir_window_overhang(w, i), 0);
    }
    return lite_pad(step, x, begins, ends, filler);
}

struct lite_tensor *lite_pad_for_window(struct lite_step *step, struct lite_tensor *x,
    const struct ir_window *w, struct lite_tensor *filler, int *padding)
{
    *padding = !needs_no_padding(w) && pads_as_same(w) ? TFLITE_SAME : TFLITE_VALID;
    return *padding == TFLITE_VALID ? pad_apart(step, x, w, filler) : x;
}

void lite_put_window(struct lite_tensor *y, const struct tflite_window_fields *fields,
    const struct ir_window *w, int padding)
{
    lite_with(y, WINDOW_PADDING, padding, 1);
    for (int i = 0; i < fields->axes; i++) {
        lite_with(y, fields->strides[i], w->stride[i], 1);
        if (fields->dilations[i] != 0)
            lite_with(y, fields->dilations[i], w->dilation[i],
                fields == &tflite_depthwise_fields ? 2 : 1);
    }
}

/* TFLite's own padding never counts in a mean, and that of a PAD always does. */
static bool counts_padding(const struct ir_node *node, const struct ir_window *w)
{
    bool has_pads = false;

    for (int i = 0; i < w->axes; i++)
        has_pads |= w->pad_begin[i] > 0 || w->pad_end[i] > 0;
    return has_pads && ir_get_flag(node, "count_include_pad");
}

bool lite_pool_fits(const struct ir_node *node)
{
    struct ir_window w;

    if (!ir_window_of(node, &w) || w.axes != 2 || w.dilation[0] != 1 || w.dilation[1] != 1
        || node->output_count != 1)
        return false;
    if (!ir_has_trait(node, IR_AVERAGES))
        return true;
    if (counts_padding(node, &w))
        return ir_window_overhang(&w, 0) <= w.pad_end[0]
            && ir_window_overhang(&w, 1) <= w.pad_end[1];
    return needs_no_padding(&w) || pads_as_same(&w);
}

struct lite_tensor *lite_pool(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0);
    struct ir_window w;
    int padding = TFLITE_VALID;

    ir_window_of(step->node, &w);
    x = counts_padding(step->node, &w)
        ? pad_apart(step, x, &w, NULL)
        : lite_pad_for_window(step, x, &w, lite_scalar(step, x, -INFINITY), &padding);

    struct lite_tensor *y = LITE_APPLY(step, step->form->code, lite_result_of(step), x);

    lite_put_window(y, &tflite_pool_fields, &w, padding);
    lite_with(y, POOL_HEIGHT, w.kernel[0], 1);
    lite_with(y, POOL_WIDTH, w.kernel[1], 1);
    return lite_fuse_clamp(step, y, tflite_pool_fields.activation, 1);
}

/* TFLite's three ways to map an output's pixels to its input. */
enum mapping { FROM_ORIGIN, HALF_PIXEL, CORNERS, NO_MAPPING };

/* In float32, as the kernels do it. */
static float mapped(enum mapping mapping, bool nearest, int64_t from, int64_t to, int64_t at)
{
    int corners = mapping == CORNERS && to > 1;
    float half = mapping == HALF_PIXEL ? 0.5f : 0;
    float x = ((float)at + half) * ((float)(from - corners) / (float)(to - corners));

    x = !nearest ? x - half : mapping == CORNERS ? roundf(x) : floorf(x);
    return fminf(fmaxf(x, 0), (float)(from - 1));
}

/* Where the node reads along an axis, found by resizing a ramp. NULL if that fails. */
static const float *sources_of(const struct ir_node *node, int axis, struct ir_arena *arena)
{
    struct ir_error ignored = {0};
    struct ir_call call = ir_call_on_values(node, arena, &ignored);
    const struct ir_shape *image = &node->inputs[0]->shape;
    struct ir_tensor ramp = {IR_F32, IR_SHAPE(1, 1, 1, 1)};
    struct ir_tensor sizes = {IR_I64, IR_SHAPE(4), (int64_t[]){1, 1, 1, 1}},
                     scales = {IR_F32, IR_SHAPE(4), (float[]){1, 1, 1, 1}};
    const struct ir_tensor *given = ir_input_constant(node, 2);
    bool by_scales = given != NULL && ir_tensor_elements(given) > 0;

    ramp.shape.dims[axis] = image->dims[axis];
    ramp.data = IR_NEW(arena, float, image->dims[axis]);
    for (int64_t i = 0; i < image->dims[axis]; i++)
        ((float *)ramp.data)[i] = (float)i;
    ((int64_t *)sizes.data)[axis] = node->outputs[0]->shape.dims[axis];
    ((float *)scales.data)[axis] = by_scales ? (float)ir_tensor_real(given, axis) : 1;
    call.inputs = (const struct ir_tensor *[]){
        &ramp, NULL, by_scales ? &scales : NULL, by_scales ? NULL : &sizes};
    call.input_count = by_scales ? 3 : 4;
    return ir_evaluate(&call)
            && ir_tensor_elements(call.outputs) == node->outputs[0]->shape.dims[axis]
        ? call.outputs->data
        : NULL;
}

static bool reads_alike(
    const struct ir_node *node, enum mapping mapping, int axis, const float *sources)
{
    int64_t from = node->inputs[0]->shape.dims[axis], to = node->outputs[0]->shape.dims[axis];
    bool nearest = ir_resize_form(node).mode == IR_RESIZE_NEAREST;

    for (int64_t at = 0; sources != NULL && at < to; at++)
        if (!(fabsf(mapped(mapping, nearest, from, to, at) - sources[at])
                <= 0x1p-20f * (float)from))
            return false;
    return sources != NULL;
}

/* The node's own comes first, since integer kernels round by the one that is named. */
static enum mapping mapping_of(const struct ir_node *node)
{
    struct ir_resize_form form = ir_resize_form(node);
    struct ir_arena arena = {0};
    const float *rows = sources_of(node, 2, &arena), *columns = sources_of(node, 3, &arena);
    int first = form.mode == IR_RESIZE_NEAREST || form.transform == IR_RESIZE_ASYMMETRIC
        ? FROM_ORIGIN
        : form.transform == IR_RESIZE_ALIGN_CORNERS ? CORNERS
                                                    : HALF_PIXEL;
    enum mapping found = NO_MAPPING;

    for (int i = 0; i < NO_MAPPING && found == NO_MAPPING; i++) {
        enum mapping mapping = (first + i) % NO_MAPPING;

        if (reads_alike(node, mapping, 2, rows) && reads_alike(node, mapping, 3, columns))
            found = mapping;
    }
    ir_arena_clear(&arena);
    return found;
}

bool lite_resize_fits(const struct ir_node *node)
{
    struct ir_resize_form form = ir_resize_form(node);
    double scales[IR_MAX_RANK];

    if (node->inputs[0]->shape.rank != IR_LAYOUT_RANK || !ir_scales_by_axis(node, scales)
        || ir_attr(node, "axes") != NULL)
        return false;
    return scales[0] == 1 && scales[1] == 1 && form.mode != IR_RESIZE_CUBIC
        && form.transform != IR_RESIZE_CROP && form.policy == IR_RESIZE_STRETCH
        && !(form.antialias && fmin(scales[2], scales[3]) < 1) && mapping_of(node) != NO_MAPPING;
}

struct lite_tensor *lite_resize(struct lite_step *step)
{
    bool nearest = ir_resize_form(step->node).mode == IR_RESIZE_NEAREST;
    enum mapping mapping = mapping_of(step->node);
    struct lite_tensor *x = lite_operand(step, 0);
    struct lite_tensor *y =
        LITE_APPLY(step, nearest ? BUILTIN_RESIZE_NEAREST_NEIGHBOR : BUILTIN_RESIZE_BILINEAR,
            lite_result_of(step), x, lite_ints(step, IR_SHAPE(2), step->result->shape.dims + 1));

    lite_with(y, nearest ? NEAREST_ALIGNS_CORNERS : LINEAR_ALIGNS_CORNERS, mapping == CORNERS,
        nearest ? 3 : 1);
    return lite_with(y, nearest ? NEAREST_HALF_PIXEL : LINEAR_HALF_PIXEL, mapping == HALF_PIXEL, 3);
}

struct lite_tensor *lite_blocks(struct lite_step *step)
{
    return lite_with(lite_direct(step), BLOCKS_SIZE, ir_get_int(step->node, "blocksize"), 1);
}
