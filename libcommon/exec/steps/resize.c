/* Steps for Resize over the two spatial axes of an image: nearest or linear. */
#include <math.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/kernels/device/layers.h"
#include "libcommon/ops/resize.h"

enum { SCALES = 2, SIZES = 3 };

/*
 * Where each output position along `axis` comes from. The interpreter resizes the ramp 0, 1, 2 ...,
 * so ONNX's many ways of placing and rounding are written only there. NULL if another axis changes.
 */
static const struct ir_source *sources_along(
    struct ir_planner *p, const struct ir_node *node, int axis)
{
    struct ir_error ignored = {0};
    struct ir_call call = ir_call_on_values(node, &p->temporary, &ignored);
    int given = ir_input(node, SIZES) != NULL && ir_tensor_elements(call.inputs[SIZES]) > 0;
    int64_t length = node->inputs[0]->shape.dims[axis], count = node->outputs[0]->shape.dims[axis];
    struct ir_tensor ramp = {IR_F64, IR_SHAPE(1, 1, 1, 1), IR_NEW(call.arena, double, length)};
    struct ir_tensor amounts = *call.inputs[SCALES + given];
    double amount = ir_tensor_real(&amounts, axis);

    for (int other = 0; other < 2; other++)
        if (ir_tensor_real(&amounts, other)
            != (given ? (double)ir_input_shape(node, 0)->dims[other] : 1))
            return NULL;
    amounts.data = IR_NEW(call.arena, int64_t, 4);
    for (int other = 0; other < 4; other++)
        ir_tensor_set_real(&amounts, other, other == axis ? amount : 1);
    ramp.shape.dims[axis] = length;
    for (int64_t i = 0; i < length; i++)
        ir_tensor_set_int(&ramp, i, i);
    ((const struct ir_tensor **)call.inputs)[0] = &ramp;
    ((const struct ir_tensor **)call.inputs)[SCALES + given] = &amounts;
    if (!ir_evaluate(&call) || ir_tensor_elements(call.outputs) != count)
        return NULL;

    struct ir_source *sources = IR_NEW(p->arena, struct ir_source, count);

    for (int64_t i = 0; i < count; i++) {
        double at = fmin(fmax(ir_tensor_real(call.outputs, i), 0), (double)length - 1);

        float share = (float)(at - floor(at));

        sources[i] = (struct ir_source){{(int32_t)at, (int32_t)ceil(at)}, {1 - share, share}};
    }
    return sources;
}

/* The portable kernel's own tables, in which a weight may lie outside 0 to 1 at the edges. */
static const struct ir_source *portable_sources(
    struct ir_planner *p, const struct irk_resize *resize, int axis)
{
    struct ir_source *sources = IR_NEW(p->arena, struct ir_source, resize->output_size[axis]);

    for (int i = 0, at = 2 * axis * resize->output_size[0]; i < resize->output_size[axis];
         i++, at += 2)
        sources[i] = (struct ir_source){{resize->sources[at], resize->sources[at + 1]},
            {resize->weights[at], resize->weights[at + 1]}};
    return sources;
}

static bool blend_codes(
    struct ir_planner *p, const struct ir_layer *layer, struct ir_resample *resample)
{
    const struct irk_resize *resize = ir_portable_parameters(p, layer, "resize");
    const int64_t *dims = layer->head->inputs[0]->shape.dims;

    resample->from = ir_stored_grid(p, layer->head->inputs[0]);
    resample->to = ir_stored_grid(p, layer->head->outputs[0]);
    if (resize == NULL || resize->outer != dims[0] * dims[1] || resize->inner != 1
        || resize->input_size[0] != dims[2] || resample->from.scale == 0 || resample->to.scale == 0)
        return false;
    resample->blend = resize->blend;
    resample->lift = resample->from.zero - resize->input.zero_point;
    resample->rows = portable_sources(p, resize, 0);
    resample->columns = portable_sources(p, resize, 1);
    return true;
}

/* A profile may have its own rounding of positions. NULL if another axis changes. */
static const struct ir_source *nearest_codes_along(
    struct ir_planner *p, const struct ir_node *node, int axis)
{
    const int32_t *coordinates[IR_MAX_RANK];
    int64_t count = node->outputs[0]->shape.dims[axis];
    struct ir_source *sources = IR_NEW(p->arena, struct ir_source, count);

    ir_nearest_coordinates(&p->temporary, node, coordinates);
    for (int32_t i = 0; i < count; i++)
        sources[i].at[0] = coordinates[axis] != NULL ? coordinates[axis][i] : i;
    return coordinates[0] == NULL && coordinates[1] == NULL ? sources : NULL;
}

static bool find_sources(struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, struct ir_resample *resample)
{
    const struct ir_source *(*along)(struct ir_planner *, const struct ir_node *, int) =
        layer != NULL ? nearest_codes_along : sources_along;

    return ir_can_move(p, node, layer, 1) && (resample->rows = along(p, node, 2)) != NULL
        && (resample->columns = along(p, node, 3)) != NULL;
}

bool ir_plan_resize(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *result = node->outputs[0];
    const int64_t *from = node->inputs[0]->shape.dims, *to = result->shape.dims;
    struct ir_resize_form form = ir_resize_form(node);
    struct ir_resample resample = {
        from[2], from[3], to[2], to[3], to[1], .blends = form.mode == IR_RESIZE_LINEAR};
    bool blends_codes = resample.blends && layer != NULL;
    bool spreads_nan = resample.blends && layer == NULL; /* a tap may be read at a weight of 0 */

    if (result->shape.rank != 4 || form.mode == IR_RESIZE_CUBIC
        || (resample.blends && result->type != IR_F32) || ir_attr(node, "axes") != NULL
        || form.antialias || form.transform == IR_RESIZE_CROP || form.policy != IR_RESIZE_STRETCH
        || (spreads_nan && p->options.confines_nan)
        || !(blends_codes ? blend_codes(p, layer, &resample)
                          : find_sources(p, node, layer, &resample)))
        return false;

    struct ir_view *input = ir_in_order(p,
        blends_codes ? ir_stored(p, node->inputs[0])
                     : ir_to_move(p, layer, node->inputs[0], result),
        ir_channels_last(4));
    struct ir_view *output =
        ir_new_view(p, blends_codes ? ir_type_on(resample.to, result) : input->type, &result->shape,
            ir_channels_last(4));

    if (spreads_nan)
        ir_guard_against_nan(p, input);
    resample.pixel_bytes = to[1] * (int64_t)ir_type_size(input->type);
    ir_add_step(p,
        (struct ir_step){p->kernels->resample, .parameters = IR_KEEP(p, resample), .output = output,
            .inputs = {input}, .pieces = to[0] * to[2], .cycles = ir_view_elements(output) / 4});
    ir_define_result(p, layer, result, output);
    return true;
}
