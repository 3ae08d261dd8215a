#include "libcommon/layers/filter.h"

#include "libcommon/ops/parameters.h"

struct ir_filter ir_filter_of(const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const struct ir_shape *shape = ir_input_shape(head, 1);
    struct ir_product_form form = ir_product_form(head);
    struct ir_filter filter = {
        .weights = ir_input(head, 1),
        .bias = ir_input(head, 2),
        .alpha = form.alpha,
        .beta = form.beta,
        .turned = layer->kind > IR_LAYER_DEPTHWISE && !form.transposes[1],
        .group_channels = shape->dims[1],
        .taps = ir_shape_product(shape, 2, shape->rank),
    };

    filter.channels = filter.turned ? shape->dims[1] * form.groups : shape->dims[0];
    filter.depth = ir_shape_elements(shape) / IR_MAX(filter.channels, 1);
    if (layer->bias != NULL) {
        filter.bias = layer->bias;
        filter.beta = 1;
    }
    return filter;
}

bool ir_filter_has_codes(const struct ir_filter *filter)
{
    const struct ir_quant *quant = filter->weights->quant;

    return filter->weights->codes != NULL && quant != NULL && ir_type_info(quant->type)->bits <= 16
        && (quant->count == 1 || quant->axis == (filter->turned ? 1 : 0)
            || (quant->axis == 0 && filter->group_channels == 1 && quant->count == filter->channels
                && filter->depth == filter->taps));
}

bool ir_is_channel_bias(const struct ir_value *bias, int64_t channels)
{
    int64_t count = ir_shape_elements(&bias->shape);

    return ir_is_constant(bias)
        && (count == 1
            || (count == channels && bias->shape.dims[bias->shape.rank - 1] == channels));
}

bool ir_is_bare_product(const struct ir_layer *layer)
{
    return layer->kind == IR_LAYER_PRODUCT && ir_input(layer->head, 2) == NULL;
}

static bool has_channel_bias_or_none(const struct ir_layer *layer)
{
    struct ir_filter filter = ir_filter_of(layer);

    return filter.bias == NULL || ir_is_channel_bias(filter.bias, filter.channels);
}

bool ir_layer_sums_codes(const struct ir_layer *layer)
{
    const struct ir_value *output = layer->outputs.items[0], *weights = ir_input(layer->head, 1);

    if (!ir_has_plain_grid(ir_input(layer->head, 0)) || weights == NULL
        || (output->quant != NULL ? !ir_has_plain_grid(output) : output->type != IR_F32))
        return false;
    if (ir_is_bare_product(layer))
        return ir_has_plain_grid(weights);
    if (!ir_is_constant(weights))
        return ir_is_fixed_point(layer->head->graph) && ir_has_plain_grid(weights)
            && ir_shape_is_static(&weights->shape) && has_channel_bias_or_none(layer);
    if (layer->kind == IR_LAYER_PRODUCT)
        return false;

    struct ir_filter filter = ir_filter_of(layer);

    return ir_filter_has_codes(&filter) && (filter.bias == NULL || ir_is_constant(filter.bias));
}
