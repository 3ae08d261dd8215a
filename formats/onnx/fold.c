/*
 * QuantizeLinear (Q) and DequantizeLinear (DQ) nodes become grids of values. Each Q is pushed
 * forward, through the operators that only move codes, until it meets its DQ or a graph output.
 * What does not fold stays as ordinary nodes.
 */
#include <math.h>

#include "formats/onnx/versions.h"
#include "libcommon/graph/alias.h"
#include "libcommon/graph/stage.h"

static bool are_parameters_sound(const struct ir_node *node, const struct ir_value *codes)
{
    const struct ir_tensor *scales = ir_input_constant(node, 1),
                           *zeros = ir_input_constant(node, 2);
    const struct ir_value *reals =
        ir_is(node, "QuantizeLinear") ? node->inputs[0] : node->outputs[0];

    if (scales == NULL || (zeros == NULL && ir_input(node, 2) != NULL) || scales->shape.rank > 1
        || !ir_type_is_integer(codes->type) || !ir_type_is_float(reals->type)
        || reals->type != scales->type || ir_get_int(node, "block_size") != 0
        || ir_get_int(node, "precision") != 0
        || (zeros != NULL && ir_tensor_elements(zeros) != ir_tensor_elements(scales)))
        return false;
    for (int64_t i = 0; i < ir_tensor_elements(scales); i++)
        if (!(ir_tensor_real(scales, i) > 0) || isinf(ir_tensor_real(scales, i)))
            return false;
    return ir_type_size(codes->type) <= (ir_is_constant(codes) && codes->type == IR_I32 ? 4U : 2U);
}

/* The grid of a Q or DQ node; NULL for any other node, and for one that cannot fold. */
static const struct ir_quant *grid_of(const struct ir_node *node, const char *op_type)
{
    if (!ir_is(node, op_type) || ir_output(node, 0) == NULL)
        return NULL;

    const struct ir_value *codes =
        ir_is(node, "QuantizeLinear") ? node->outputs[0] : node->inputs[0];

    if (!are_parameters_sound(node, codes))
        return NULL;

    const struct ir_tensor *scales = ir_input_constant(node, 1),
                           *zeros = ir_input_constant(node, 2);
    int64_t count = ir_tensor_elements(scales);
    int64_t axis = count == 1 ? 0 : ir_onnx_axis(ir_get_int(node, "axis"), codes->shape.rank);

    if (count != 1
        && (count == 0 || axis < 0 || axis >= codes->shape.rank
            || codes->shape.dims[axis] != count))
        return NULL;

    struct ir_quant *quant = ir_quant_new(node->graph->arena, codes->type, (int)axis, (int)count);

    for (int i = 0; i < quant->count; i++) {
        quant->scales[i] = (float)ir_tensor_real(scales, i);
        quant->zero_points[i] = zeros != NULL ? (int32_t)ir_tensor_int(zeros, i) : 0;
    }
    return quant;
}

static struct ir_value *twin_of(const struct ir_value *value, enum ir_type type)
{
    struct ir_value *twin = ir_value_new(value->graph, value->name);

    twin->type = type;
    twin->shape = value->shape;
    return twin;
}

/* Has a Q node with the parameters of `model` make `codes` from `reals`. */
static void requantize(struct ir_value *reals, struct ir_value *codes, const struct ir_node *model,
    struct ir_node *before)
{
    struct ir_node *node = ir_node_new(reals->graph, before, "", "QuantizeLinear", NULL);

    ir_node_merge_origins(node, reals->producer != NULL ? reals->producer : model);
    ir_node_set_input(node, 0, reals);
    ir_node_set_input(node, 1, ir_input(model, 1));
    if (ir_input(model, 2) != NULL)
        ir_node_set_input(node, 2, ir_input(model, 2));
    else
        ir_attr_set(node, IR_INT("output_dtype", codes->type));
    ir_attr_set(node, IR_INT("axis", ir_get_int(model, "axis")));
    ir_node_set_output(node, 0, codes);
}

/* Whether the node gives the same on reals as on their codes, which are its first input. */
static bool only_moves(const struct ir_node *node)
{
    if (ir_has_trait(node, IR_RESIZES))
        return ir_word_is(node, "mode", "nearest") && ir_input(node, 1) == NULL;
    if (ir_is(node, "MaxPool"))
        return ir_output(node, 1) == NULL;
    if (ir_has_trait(node, IR_PADS))
        return ir_input(node, 2) == NULL || ir_is_constant(ir_input(node, 2));
    return ir_is_among(node,
        "Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Split Gather Expand Tile "
        "DepthToSpace SpaceToDepth ReduceMax ReduceMin Concat");
}

/* The DQ that an integer input is meant for, past operators that only move it. */
static const struct ir_node *first_dequantizer(const struct ir_value *input)
{
    const struct ir_value *value = input;
    const struct ir_node *found = NULL;

    while (value->use_count == 1 && value->uses->index == 0 && only_moves(value->uses->node)
        && !ir_is(value->uses->node, "Concat") && ir_output(value->uses->node, 0) != NULL)
        value = value->uses->node->outputs[0];
    IR_EACH_USE (use, value) {
        const struct ir_quant *grid =
            use->index == 0 ? grid_of(use->node, "DequantizeLinear") : NULL;

        if (grid == NULL || (grid->count > 1 && value != input)
            || (found != NULL && !ir_quant_equal(grid, grid_of(found, "DequantizeLinear"))))
            return NULL;
        found = use->node;
    }
    return found;
}

static void open_integer_input(struct ir_value *input)
{
    const struct ir_node *reader = input->is_output ? NULL : first_dequantizer(input);

    if (reader == NULL)
        return;

    struct ir_value *codes = twin_of(input, input->type);

    input->quant = grid_of(reader, "DequantizeLinear");
    input->type = reader->outputs[0]->type;
    input->integer_port = true;
    ir_move_uses(input, codes, NULL);
    requantize(input, codes, reader, input->graph->first);
}

static struct ir_value *dequantized_constant(const struct ir_value *codes, enum ir_type type,
    const struct ir_quant *grid, struct ir_error *error)
{
    struct ir_value *constant = twin_of(codes, type);

    if (!ir_tensor_allocate(codes->graph->arena, &constant->tensor, NULL, error))
        return NULL;
    ir_dequantize(grid, codes->data, &constant->tensor);
    constant->quant = grid;
    constant->codes = codes->data;
    return constant;
}

/* Readers of a DQ's output read `reals`. Where that is a graph output, the DQ may become a copy. */
static void bypass(struct ir_node *dequantizer, struct ir_value *reals)
{
    struct ir_value *output = dequantizer->outputs[0];

    if (reals->producer != NULL)
        ir_node_merge_origins(reals->producer, dequantizer);
    if (reals->producer == NULL && output->is_output)
        output->quant = reals->quant;
    ir_replace_value(output, reals);
    if (!output->is_output) /* it now has whichever of the two names the reals do not */
        ir_value_add_alias(reals, output->name);
    if (!dequantizer->removed && !ir_is_needed(dequantizer->outputs[0]))
        ir_node_remove(dequantizer);
}

static bool fold_weights(struct ir_node *node, struct ir_error *error)
{
    const struct ir_quant *grid = grid_of(node, "DequantizeLinear");

    if (grid == NULL)
        return true;

    struct ir_value *output = node->outputs[0];
    struct ir_value *constant = dequantized_constant(node->inputs[0], output->type, grid, error);

    if (constant == NULL)
        return false;
    if (!output->is_output)
        ir_value_swap_names(constant, output);
    bypass(node, constant);
    return true;
}

static bool rounds_to(const struct ir_use *use, const struct ir_quant *grid)
{
    return use->index == 0 && ir_quant_equal(grid_of(use->node, "QuantizeLinear"), grid);
}

static bool is_read_only_on(const struct ir_value *value, const struct ir_quant *grid)
{
    IR_EACH_USE (use, value)
        if (!rounds_to(use, grid))
            return false;
    return !value->is_output;
}

/*
 * Weights that are rounded in the graph come from training. Their floats stay where they are within
 * a fine step of their codes. Elsewhere it is the codes that the model has learned.
 */
static bool round_constant(struct ir_value *x, const struct ir_quant *grid, struct ir_error *error)
{
    enum { FINE_CODES = 127 };
    struct ir_tensor reals = {x->type, x->shape}, codes = {grid->type, x->shape};
    int64_t count = ir_tensor_elements(&reals);
    int64_t inner =
        grid->count > 1 ? ir_shape_product(&x->shape, grid->axis + 1, x->shape.rank) : 1;
    int64_t lowest = INT64_MAX, highest = INT64_MIN;

    if (!ir_quantize_constant(x, grid, error)
        || !ir_tensor_allocate(x->graph->arena, &reals, NULL, error))
        return false;
    codes.data = (void *)x->codes;
    ir_dequantize(grid, x->codes, &reals);
    for (int64_t i = 0; i < count; i++) {
        lowest = IR_MIN(lowest, ir_tensor_int(&codes, i));
        highest = IR_MAX(highest, ir_tensor_int(&codes, i));
    }
    for (int64_t i = 0; i < count && highest - lowest >= FINE_CODES; i++) {
        double given = ir_tensor_real(&x->tensor, i);

        if (fabs(given - ir_tensor_real(&reals, i)) < grid->scales[i / inner % grid->count])
            ir_tensor_set_real(&reals, i, given);
    }
    x->data = reals.data;
    if (x->shape.rank > 1)
        ir_doc_put_bool(ir_section_edit(x->graph, IR_STAGE_SOURCE), "trained", true);
    return true;
}

/* Makes the Q's input a value on its grid, so that the Q itself no longer rounds. */
static bool put_on_grid(
    struct ir_node *quantizer, const struct ir_quant *grid, struct ir_error *error)
{
    struct ir_value *x = quantizer->inputs[0];

    if (ir_quant_equal(x->quant, grid))
        return true;
    if (x->quant == NULL && is_read_only_on(x, grid)) {
        if (ir_is_constant(x))
            return round_constant(x, grid, error);
        x->quant = grid;
        if (x->producer != NULL)
            ir_node_merge_origins(x->producer, quantizer);
        return true;
    }

    struct ir_value *rounded = twin_of(x, x->type);

    IR_EACH_USE (use, x)
        if (rounds_to(use, grid))
            ir_node_set_input(use->node, 0, rounded);
    if (ir_is_constant(x) && x->quant == NULL) {
        rounded->data = x->data;
        return round_constant(rounded, grid, error);
    }

    struct ir_node *copy = ir_node_new(x->graph, quantizer, "", "Identity", quantizer->name);

    ir_node_merge_origins(copy, quantizer);
    ir_node_set_input(copy, 0, x);
    ir_node_set_output(copy, 0, rounded);
    rounded->quant = grid;
    return true;
}

/* The reals whose codes these are, or NULL. */
static struct ir_value *reals_behind(const struct ir_value *codes)
{
    const struct ir_quant *grid = codes != NULL ? grid_of(codes->producer, "QuantizeLinear") : NULL;

    return grid != NULL && ir_quant_equal(grid, codes->producer->inputs[0]->quant)
        ? codes->producer->inputs[0]
        : NULL;
}

static bool give_pad_a_real_filler(
    struct ir_node *node, const struct ir_value *reals, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, NULL, error);
    double code = 0;

    ir_constant_scalar(ir_input(node, 2), &code);

    float filler = (float)(code - reals->quant->zero_points[0]) * reals->quant->scales[0];

    ir_node_set_input(node, 2, ir_build_scalar(&b, reals->type, filler));
    return ir_input(node, 2) != NULL;
}

static bool push_through(struct ir_node *node, struct ir_error *error)
{
    const struct ir_node *quantizer = ir_input_producer(node, 0);
    struct ir_value *reals = reals_behind(ir_input(node, 0));
    int moved = ir_is(node, "Concat") ? node->input_count : 1;

    if (reals == NULL || reals->quant->count > 1)
        return true;
    for (int i = 1; i < moved; i++)
        if (reals_behind(node->inputs[i]) == NULL
            || !ir_quant_equal(reals_behind(node->inputs[i])->quant, reals->quant))
            return true;
    for (int i = 0; i < moved; i++)
        ir_node_set_input(node, i, reals_behind(node->inputs[i]));
    for (int i = 0; i < node->output_count; i++) {
        struct ir_value *codes = node->outputs[i];

        if (codes == NULL)
            continue;
        ir_node_set_output(node, i, twin_of(codes, reals->type));
        node->outputs[i]->quant = reals->quant;
        requantize(node->outputs[i], codes, quantizer, node->next);
    }
    return !ir_is(node, "Pad") || give_pad_a_real_filler(node, reals, error);
}

static bool fold_node(struct ir_node *node, struct ir_error *error)
{
    const struct ir_quant *grid = grid_of(node, "QuantizeLinear");

    if (grid != NULL)
        return ir_onnx_hoist_clamps(node, grid, error)
            && (node->removed || put_on_grid(node, grid, error));
    if (only_moves(node))
        return push_through(node, error);
    if (!ir_is(node, "DequantizeLinear"))
        return true;
    if (ir_is_constant(ir_input(node, 0)))
        return fold_weights(node, error);

    struct ir_value *reals = reals_behind(ir_input(node, 0));

    if (reals != NULL && ir_quant_equal(reals->quant, grid_of(node, "DequantizeLinear"))
        && reals->type == node->outputs[0]->type)
        bypass(node, reals);
    return true;
}

/* A Q that nothing reads any more goes, and the reals take the name that the user knows. */
static void retire(struct ir_node *quantizer)
{
    struct ir_value *codes = quantizer->outputs[0], *reals = quantizer->inputs[0];

    if (codes->use_count > 0)
        return;
    if (!codes->is_output) {
        if (reals->producer != NULL && !reals->is_output && reals->id > codes->id
            && !ir_is(reals->producer, "Identity"))
            ir_value_swap_names(reals, codes);
        ir_node_remove(quantizer);
        return;
    }
    codes->type = reals->type;
    codes->quant = reals->quant;
    codes->integer_port = true;
    ir_node_truncate_inputs(quantizer, 1);
    ir_node_set_op(quantizer, "", "Identity");
    quantizer->attributes.count = 0;
    if (reals->producer != NULL && !reals->is_output) {
        ir_replace_value(codes, reals);
        ir_node_remove(quantizer);
    }
}

bool ir_onnx_fold_quantization(struct ir_graph *graph, struct ir_error *error)
{
    bool has_grids = false;

    IR_EACH_NODE (node, graph)
        has_grids |= ir_is(node, "DequantizeLinear") || ir_is(node, "QuantizeLinear");
    if (!has_grids)
        return true;
    ir_onnx_tidy_codes(graph);
    IR_EACH (input, graph->inputs)
        open_integer_input(*input);
    IR_EACH_NODE (node, graph)
        if (!fold_node(node, error))
            return false;
    IR_EACH_NODE (node, graph)
        if (reals_behind(ir_output(node, 0)) != NULL)
            retire(node);
    ir_graph_prune(graph);
    IR_EACH (input, graph->inputs)
        if (ir_doc_bool(ir_section(graph, IR_STAGE_SOURCE), "trained", false)
            && (*input)->quant != NULL)
            ir_doc_put_bool(ir_value_section_edit(*input, IR_STAGE_SOURCE), "trained", true);
    return true;
}
