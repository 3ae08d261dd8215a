/* Identities between grids, for targets whose layers do not convert their own operands. */
#include "libcommon/quant/draft.h"
#include "libcommon/quant/weights.h"

#define STEP "requantize"
/* A layer's 16-bit result is this much finer than the 8-bit grid that it then moves to. */
#define FINER 128.0f

static bool convert_input(const struct ir_quant_layer *layer, struct ir_value *input,
    const struct ir_quant *grid, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(layer->head, STEP, error);
    struct ir_value *converted = IR_OP(&b, "Identity", input);

    if (converted == NULL)
        return false;
    converted->quant = grid;
    IR_EACH (node, layer->nodes)
        for (int i = 0; i < (*node)->input_count; i++)
            if ((*node)->inputs[i] == input)
                ir_node_set_input(*node, i, converted);
    return true;
}

bool ir_convert_output(struct ir_value *output, const struct ir_quant *grid, struct ir_error *error)
{
    struct ir_builder b = ir_builder_after(output->producer, STEP, error);
    struct ir_value *raw = ir_value_new(b.graph, ir_format(b.graph->arena, "%s/raw", output->name));

    raw->tensor = output->tensor;
    raw->quant = grid;
    ir_node_set_output(output->producer, output->output_index, raw);

    struct ir_value *converted = IR_OP(&b, "Identity", raw);
    if (converted != NULL)
        ir_node_set_output(converted->producer, 0, output);
    return converted != NULL;
}

static bool share_grid(const struct ir_quant_layer *layer, struct ir_error *error)
{
    const struct ir_quant *grid = layer->outputs.items[0]->quant;

    IR_EACH (input, layer->inputs)
        if (!ir_quant_equal((*input)->quant, grid) && !convert_input(layer, *input, grid, error))
            return false;
    return true;
}

/* A narrow input keeps its scale, so it loses nothing and the layer's bias still holds. */
static bool widen_layer(
    const struct ir_scheme *scheme, const struct ir_quant_layer *layer, struct ir_error *error)
{
    struct ir_arena *arena = layer->head->graph->arena;
    const struct ir_fixed_grid *fixed = ir_target_fixed_grid(scheme->chip, layer->last);
    struct ir_weighted product;

    if (ir_describe_product(layer->head, &product))
        ir_widen_bias(&product);

    IR_EACH (input, layer->inputs) {
        const struct ir_quant *grid = (*input)->quant;

        if (grid->type != IR_I16
            && !convert_input(
                layer, *input, ir_quant_per_tensor(arena, IR_I16, grid->scales[0], 0), error))
            return false;
    }
    IR_EACH (output, layer->outputs) {
        const struct ir_quant *grid = (*output)->quant;
        float scale =
            fixed != NULL && fixed->scale_16 > 0 ? fixed->scale_16 : grid->scales[0] / FINER;

        if (grid->type != IR_I16
            && !ir_convert_output(*output, ir_quant_per_tensor(arena, IR_I16, scale, 0), error))
            return false;
    }
    return true;
}

bool ir_add_conversions(const struct ir_outcome *o, struct ir_error *error)
{
    const struct ir_scheme *scheme = o->draft->scheme;
    bool ok = true;

    IR_EACH (layer, o->layers) {
        if (!ok || scheme->activations == IR_UNDEFINED || !ir_needs_grids(o, layer)
            || layer->outputs.count == 0)
            continue;
        if (ir_target_shares_scale(scheme->chip, layer->head)
            || (scheme->is_tflite && layer->role == IR_ROLE_MOVE))
            ok = share_grid(layer, error);
        else if (scheme->is_tflite && ir_layer_code_type(scheme, layer) == IR_I16)
            ok = widen_layer(scheme, layer, error);
    }
    return ok;
}
