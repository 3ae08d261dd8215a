/* Identities between a model's own grids and those that the target demands of an operator. */
#include "libcommon/decompose/saturation.h"
#include "libcommon/layers/product.h"
#include "libcommon/quant/convert.h"
#include "libcommon/quant/draft.h"

#define STEP "requantize"

static bool has_one_grid(const struct ir_value *value)
{
    return value != NULL && value->quant != NULL && value->quant->count == 1;
}

static bool compute_on(struct ir_value *output, const struct ir_quant *grid, struct ir_error *error)
{
    if (!has_one_grid(output) || ir_quant_equal(output->quant, grid))
        return true;
    if (!ir_convert_output(output, grid, error))
        return false;
    ir_mark_own_grid(ir_input(output->producer, 0));
    return true;
}

static bool read_on(
    struct ir_node *node, int index, const struct ir_quant *grid, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, STEP, error);
    struct ir_value *input = node->inputs[index];

    if (input == NULL || ir_role_of_input(node, index) != IR_DATA
        || ir_quant_equal(input->quant, grid))
        return true;
    if (ir_is_constant(input))
        return ir_quantize_constant(ir_private_constant(node, index), grid, error);
    if (input->quant == NULL)
        return true;
    input = IR_OP(&b, "Identity", input);
    if (input == NULL)
        return false;
    input->quant = grid;
    ir_mark_own_grid(input);
    ir_node_set_input(node, index, input);
    return true;
}

/* What joins or picks may round its operands first. A mean may not, since that would clamp them. */
static bool share_grid(struct ir_node *node, struct ir_error *error)
{
    bool ok = true;

    if (ir_has_trait(node, IR_JOINS | IR_BROADCASTS)) {
        for (int i = 0; ok && i < node->input_count; i++)
            ok = read_on(node, i, node->outputs[0]->quant, error);
    } else if (has_one_grid(ir_input(node, 0))) {
        for (int i = 0; ok && i < node->output_count; i++)
            ok = compute_on(node->outputs[i], node->inputs[0]->quant, error);
    }
    return ok;
}

static bool fix_grid(
    struct ir_value *output, const struct ir_fixed_grid *fixed, struct ir_error *error)
{
    enum ir_type type = output->quant->type;
    struct ir_arena *arena = output->graph->arena;

    if (type != IR_I16)
        return compute_on(
            output, ir_quant_per_tensor(arena, type, fixed->scale, fixed->zero_point), error);
    return fixed->scale_16 == 0
        || compute_on(output, ir_quant_per_tensor(arena, type, fixed->scale_16, 0), error);
}

bool ir_meet_grid_demands(const struct ir_conversion *c)
{
    const struct ir_target *target = c->scheme->chip;

    IR_EACH_NODE (node, c->graph) {
        const struct ir_fixed_grid *fixed = ir_target_fixed_grid(target, node);

        if (node->place == IR_HOST || !has_one_grid(ir_output(node, 0)))
            continue;
        if (fixed != NULL && has_one_grid(ir_input(node, 0))
            && !fix_grid(node->outputs[0], fixed, c->error))
            return false;
        if (ir_target_shares_scale(target, node) && !share_grid(node, c->error))
            return false;
    }
    return true;
}
