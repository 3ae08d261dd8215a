/* Small builders that several decompositions use. */
#include <string.h>

#include "libcommon/decompose/rules.h"

bool ir_is_elementwise(const struct ir_node *node)
{
    return ir_has_trait(node, IR_UNARY | IR_BROADCASTS) && node->output_count == 1;
}

bool ir_is_accepted(const struct ir_legalizer *legalizer, const struct ir_node *node)
{
    return legalizer->accepts(node, legalizer->context);
}

int64_t ir_batch_of(const struct ir_attempt *a)
{
    const ir_value_list *inputs = &a->node->graph->inputs;

    return inputs->count > 0 && inputs->items[0]->shape.rank >= 2 ? inputs->items[0]->shape.dims[0]
                                                                  : 1;
}

bool ir_views_are_unwanted(
    const struct ir_legalizer *legalizer, const struct ir_value *value, bool or_made)
{
    for (int i = 0; i < IR_MAX_CHAIN && ir_is_view(value->producer); i++) {
        if ((or_made && ir_was_rewritten(value->producer))
            || !ir_is_accepted(legalizer, value->producer))
            return true;
        value = value->producer->inputs[0];
    }
    return false;
}

struct ir_value *ir_number(struct ir_attempt *a, double value)
{
    return ir_build_scalar(a->b, a->y->type, value);
}

struct ir_value *ir_affine(struct ir_attempt *a, struct ir_value *x, double scale, double shift)
{
    if (scale != 1)
        x = IR_OP(a->b, "Mul", x, ir_number(a, scale));
    return shift != 0 ? IR_OP(a->b, "Add", x, ir_number(a, shift)) : x;
}

struct ir_value *ir_on_grid_of(const struct ir_value *like, struct ir_value *value)
{
    if (value != NULL && !ir_is_constant(value))
        value->quant = like->quant;
    return value;
}

struct ir_value *ir_back_from(struct ir_attempt *a, struct ir_value *inner,
    const struct ir_value *like, const struct ir_layout *layout)
{
    struct ir_layout back = ir_layout_inverse(layout);

    if (inner == NULL || !ir_shape_equal(&inner->shape, &layout->to))
        return NULL;
    return ir_build_layout(a->b, ir_on_grid_of(like, inner), &back);
}

static struct ir_value *rebuild_like(struct ir_attempt *a, const struct ir_node *node, int count,
    struct ir_value *const *inputs, struct ir_attribute changed)
{
    int total = IR_MAX(count, node->input_count);
    struct ir_value **all = IR_NEW(a->b->graph->arena, struct ir_value *, total);

    for (int i = 0; i < total; i++)
        all[i] = i < count ? inputs[i] : node->inputs[i];
    return ir_build(a->b,
        &(struct ir_node_spec){node->op_type, total, all, changed.name != NULL, &changed,
            node->output_count, node->domain, node});
}

struct ir_value *ir_rebuild(
    struct ir_attempt *a, int count, struct ir_value *const *inputs, struct ir_attribute changed)
{
    return rebuild_like(a, a->node, count, inputs, changed);
}

struct ir_value *ir_with_outputs(struct ir_attempt *a, struct ir_value *first)
{
    for (int i = 0; first != NULL && i < a->node->output_count; i++)
        a->results[i] = i == 0 ? first : first->producer->outputs[i];
    return first;
}

struct ir_value *ir_rebuild_without(
    struct ir_attempt *a, int count, struct ir_value *const *inputs, const char *const *names)
{
    struct ir_node plainer = *a->node;

    plainer.attributes.items = ir_arena_copy(a->b->graph->arena, plainer.attributes.items,
        (size_t)plainer.attributes.count * sizeof *plainer.attributes.items);
    for (; names != NULL && *names != NULL; names++)
        ir_attr_remove(&plainer, *names);
    return ir_with_outputs(a, rebuild_like(a, &plainer, count, inputs, IR_UNCHANGED));
}

bool ir_keep_if_legal(struct ir_attempt *a, struct ir_value *value)
{
    if (value == NULL || value->producer == NULL || ir_is_accepted(a->legalizer, value->producer))
        return true;
    ir_node_remove(a->b->made.items[--a->b->made.count]);
    return false;
}

struct ir_value *ir_exact_weights(
    struct ir_builder *b, const struct ir_value *x, struct ir_value *weights)
{
    if (weights == NULL || x->quant == NULL)
        return weights;
    return ir_quantize_constant(
               weights, ir_quant_per_tensor(b->graph->arena, IR_I8, 1, 0), b->error)
        ? weights
        : NULL;
}

struct ir_value *ir_build_identity_conv(struct ir_builder *b, struct ir_value *x)
{
    if (x->shape.rank != IR_IMAGE_RANK || !ir_type_is_float(x->type))
        return NULL;

    int64_t channels = x->shape.dims[1];
    struct ir_value *weights = channels * channels <= IR_MAX_NEW_WEIGHTS
        ? ir_build_zeros(b, x->type, IR_SHAPE(channels, channels, 1, 1))
        : NULL;
    if (weights == NULL)
        return NULL;
    for (int64_t i = 0; i < channels; i++)
        ir_tensor_set_real(&weights->tensor, i * channels + i, 1);
    return ir_on_grid_of(x,
        IR_BUILD(b, "Conv", IR_IN(x, ir_exact_weights(b, x, weights)),
            IR_WITH(IR_INTS("kernel_shape", 1, 1))));
}

struct ir_window ir_unit_window(void)
{
    return (struct ir_window){2, 1, .kernel = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
}

int64_t ir_window_overhang(const struct ir_window *w, int axis)
{
    return (w->output[axis] - 1) * w->stride[axis] + ir_window_extent(w, axis) - w->input[axis]
        - w->pad_begin[axis];
}

bool ir_plain_window(const struct ir_node *node, struct ir_window *w, bool *counts_pads)
{
    bool padded = false, overhangs = false;

    if (!ir_window_of(node, w) || ir_output(node, 1) != NULL)
        return false;
    for (int i = 0; i < w->axes; i++) {
        int64_t needed = ir_window_overhang(w, i);
        if (w->pad_begin[i] < 0 || w->pad_end[i] < 0)
            return false;
        padded |= w->pad_begin[i] > 0 || w->pad_end[i] > 0;
        overhangs |= w->ceil_mode && needed > w->pad_end[i];
        if (w->ceil_mode)
            w->pad_end[i] = IR_MAX(needed, 0);
    }
    w->ceil_mode = false;
    *counts_pads = padded ? ir_get_flag(node, "count_include_pad") : !overhangs;
    return !(ir_has_trait(node, IR_AVERAGES) && *counts_pads && overhangs);
}

struct ir_value *ir_build_window(struct ir_attempt *a, const char *op,
    struct ir_value *const *inputs, const struct ir_window *w, bool counts_pads)
{
    int64_t pads[2 * IR_MAX_RANK], surplus[IR_MAX_RANK];
    bool dilated = false;

    for (int i = 0; i < w->axes; i++) {
        pads[i] = w->pad_begin[i];
        pads[w->axes + i] = w->pad_end[i];
        dilated |= w->dilation[i] > 1;
        surplus[i] = w->output[i] + pads[i] + w->pad_end[i] - ir_window_extent(w, i)
            - (w->input[i] - 1) * w->stride[i];
    }
    struct ir_attribute attributes[6] = {IR_INT_ARRAY("kernel_shape", w->axes, w->kernel),
        IR_INT_ARRAY("strides", w->axes, w->stride), IR_INT_ARRAY("pads", 2 * w->axes, pads)};
    int count = 3;

    if (dilated)
        attributes[count++] = IR_INT_ARRAY("dilations", w->axes, w->dilation);
    if (inputs[1] != NULL)
        attributes[count++] = IR_INT("group", w->group);
    if (strcmp(op, "ConvTranspose") == 0)
        attributes[count++] = IR_INT_ARRAY("output_padding", w->axes, surplus);
    if (strcmp(op, "AveragePool") == 0)
        attributes[count++] = IR_INT("count_include_pad", counts_pads);
    return ir_build(a->b, &(struct ir_node_spec){op, 3, inputs, count, attributes});
}

struct ir_value *ir_build_convolution(
    struct ir_attempt *a, struct ir_value *const *inputs, const struct ir_window *w)
{
    return ir_build_window(a, "Conv", inputs, w, true);
}

struct ir_value *ir_build_strided(
    struct ir_builder *b, struct ir_value *x, int axis, int64_t start, int64_t step, int64_t count)
{
    if (x == NULL || step == 1)
        return ir_build_slice(b, x, axis, start, start + count);

    int64_t end = start + (count - 1) * step + (step > 0 ? 1 : -1);
    struct ir_value *starts = IR_BUILD_INTS(b, start);
    struct ir_value *ends = IR_BUILD_INTS(b, end < 0 ? INT32_MIN : end);
    struct ir_value *axes = IR_BUILD_INTS(b, axis);
    return ir_on_grid_of(x, IR_OP(b, "Slice", x, starts, ends, axes, IR_BUILD_INTS(b, step)));
}
