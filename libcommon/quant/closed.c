#include "libcommon/quant/closed.h"

#include "libcommon/exec/finite.h"
#include "libcommon/layers/recurrence.h"
#include "libcommon/quant/weights.h"

/* What the integer kernel's 16 fraction bits hold with room to spare, and resolve finely. */
#define LARGEST_STATE 2048.0f
#define FAINTEST_STATE 0x1p-9f

/* The two directions share a row's scale, since a grid has one axis. */
static bool quantize_rows(
    struct ir_value *weights, const struct ir_scheme *scheme, int bits, struct ir_error *error)
{
    int64_t depth = weights->shape.dims[2], count = ir_shape_elements(&weights->shape);
    struct ir_quant *grids = ir_quant_new(weights->graph->arena, bits == 4 ? IR_I4 : IR_I8, 1,
        scheme->per_channel ? (int)weights->shape.dims[1] : 1);
    float highest = ir_weight_codes(grids->type).high;

    for (int64_t i = 0; i < count; i++) {
        float *peak = &grids->scales[i / depth % grids->count];

        *peak = fmaxf(*peak, fabsf(((const float *)weights->data)[i]));
    }
    for (float *scale = grids->scales; scale < grids->scales + grids->count; scale++)
        *scale = ir_scheme_scale(scheme, fmaxf(*scale / highest, 0x1p-60f));
    return ir_quantize_constant(weights, grids, error);
}

static float peak_of(const struct ir_draft *draft, const struct ir_value *value)
{
    struct ir_range seen = ir_seen_range(ir_summary_of(draft, value));

    return fmaxf(-seen.low, seen.high);
}

/* Only a cell without a bounded activation can leave this range. */
static bool suits_fixed_point(const struct ir_draft *draft, const struct ir_quant_layer *layer)
{
    float peak = 0;

    IR_EACH (output, layer->outputs)
        peak = fmaxf(peak, peak_of(draft, *output));
    IR_EACH (input, layer->inputs)
        if (*input != layer->head->inputs[0] && peak_of(draft, *input) > LARGEST_STATE)
            return false;
    return peak <= LARGEST_STATE && (peak >= FAINTEST_STATE || peak == 0);
}

static bool quantize_recurrence(
    const struct ir_outcome *o, const struct ir_quant_layer *layer, struct ir_error *error)
{
    const struct ir_scheme *scheme = o->draft->scheme;
    const bool *wide = o->choices->promoted.wide_weights;
    int bits = wide != NULL && wide[layer->head->id] ? 8 : scheme->weight_bits;

    for (int i = IR_RECURRENT_FORWARD; i <= IR_RECURRENT_FEEDBACK; i++)
        if (ir_all_finite(&layer->head->inputs[i]->tensor)
            && !quantize_rows(ir_private_constant(layer->head, i), scheme, bits, error))
            return false;

    bool is_integer = scheme->activations != IR_UNDEFINED && suits_fixed_point(o->draft, layer);

    ir_set_integer_recurrence(
        layer->head, is_integer, is_integer ? peak_of(o->draft, layer->head->inputs[0]) : 0);
    return true;
}

bool ir_quantize_closed_layer(
    const struct ir_outcome *o, const struct ir_quant_layer *layer, struct ir_error *error)
{
    /* An accelerator without floats has its own form of whatever it accepted. */
    if (!o->draft->scheme->runs_float)
        return true;
    if (ir_has_trait(layer->head, IR_RECURRENT))
        return quantize_recurrence(o, layer, error);
    if (o->draft->options->samples == NULL)
        ir_quant_note(o->graph, "the subgraphs of %s \"%s\" stay in float; they need -c DATA",
            layer->head->op_type, ir_user_name(layer->head));
    ir_use_quantized_bodies(o->draft, layer->head);
    return true;
}
