/* Steps for Softmax, and for the normalizations that take their statistics from the sample. */
#include "libcommon/exec/steps/steps.h"
#include "libcommon/kernels/device/layers.h"
#include "libcommon/program/lowering.h"

/* False for an integer layer on grids that the kernels lack, or with a clamp folded in. */
static bool describe_rows(const struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, struct ir_rows *rows)
{
    rows->count = ir_shape_elements(&node->inputs[0]->shape) / rows->length;
    rows->from = ir_stored_grid(p, node->inputs[0]);
    rows->to = ir_stored_grid(p, node->outputs[0]);
    return node->inputs[0]->type == IR_F32
        && (layer == NULL
            || (layer->nodes.count == 1 && rows->from.scale != 0 && rows->to.scale != 0));
}

static struct ir_step step_over(struct ir_planner *p, ir_host_kernel *kernel, struct ir_rows rows)
{
    int64_t lanes = p->kernels->lanes;

    rows.piece_rows = kernel == p->kernels->normalize_codes || kernel == p->kernels->softmax_wide
        ? lanes
        : IR_ROW_GROUP;

    bool normalizes = kernel == p->kernels->normalize || kernel == p->kernels->normalize_codes;
    int64_t held = normalizes ? IR_MIN(rows.length, IR_SPAN) : rows.length;

    return (struct ir_step){kernel, .parameters = IR_KEEP(p, rows),
        .pieces = IR_CEIL_DIV(rows.count, rows.piece_rows),
        .scratch_bytes = 4 * rows.piece_rows * IR_ROUND_UP(held, 4 * lanes)};
}

/* Gives `step` its first input and its output, both dense in `order`. */
static void add_rows(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer,
    struct ir_step step, struct ir_order order)
{
    const struct ir_value *result = node->outputs[0];
    struct ir_view *input = ir_in_order(p, ir_operand_for(p, layer, node->inputs[0]), order);
    struct ir_view *output =
        ir_new_view(p, layer != NULL ? ir_type_on(ir_stored_grid(p, result), result) : IR_F32,
            &input->shape, order);

    step.inputs[0] = input;
    step.output = output;
    step.cycles = ir_view_elements(output);

    bool is_shared = false; /* a scale or bias may be cut from the input itself */

    for (int i = 1; i < IR_COUNT(step.inputs); i++)
        is_shared |= step.inputs[i] != NULL && step.inputs[i]->buffer == input->buffer;
    if (!is_shared)
        ir_offer_in_place(input, output);
    ir_add_step(p, step);
    ir_define_result(p, layer, result, output);
}

static const int32_t *fixed_terms(struct ir_planner *p, const struct irk_softmax_fixed *softmax)
{
    int32_t count = 1 << 8 * irk_size(softmax->input.type),
            *terms = IR_NEW(p->arena, int32_t, count);

    for (int32_t distance = 0; distance < count; distance++)
        terms[distance] = irk_fixed_term(softmax, distance);
    return terms;
}

/* NULL where no kernel gives what the layer's program does. */
static ir_host_kernel *softmax_on_codes(
    struct ir_planner *p, const struct ir_layer *layer, struct ir_rows *rows)
{
    const struct irk_softmax *portable = ir_portable_parameters(p, layer, "softmax");

    if (portable != NULL) {
        rows->exponentials = portable->exponentials;
        return rows->from.is_wide || rows->to.is_wide ? p->kernels->softmax_wide
                                                      : p->kernels->softmax_codes;
    }
    rows->fixed = ir_portable_parameters(p, layer, "softmax_fixed");
    if (rows->fixed == NULL)
        return NULL;
    rows->fixed_terms = fixed_terms(p, rows->fixed);
    return p->kernels->softmax_fixed;
}

bool ir_plan_softmax(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_shape *shape = &node->inputs[0]->shape;
    struct ir_rows rows = {.length = shape->dims[ir_get_axis(node)]};

    if (!ir_is_softmax(node) || !describe_rows(p, node, layer, &rows))
        return false;

    ir_host_kernel *kernel =
        layer != NULL ? softmax_on_codes(p, layer, &rows) : p->kernels->softmax;

    if (kernel == NULL)
        return false;
    add_rows(p, node, layer, step_over(p, kernel, rows),
        ir_order_with_innermost(shape->rank, ir_get_axis(node)));
    return true;
}

/* Whether the scale or bias is the same for every row. */
static bool spans_one_row(const struct ir_value *value, const struct ir_shape *input, int axis)
{
    int rank = input->rank - axis;

    return value == NULL
        || (value->shape.rank >= rank
            && ir_shape_elements(&value->shape) == ir_shape_product(input, axis, input->rank)
            && ir_shape_product(&value->shape, 0, value->shape.rank - rank) == 1);
}

bool ir_plan_layer_normalization(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_shape *shape = &node->inputs[0]->shape;
    int axis = ir_get_axis(node);
    struct ir_rows rows = {.length = ir_shape_product(shape, axis, shape->rank),
        .epsilon = ir_get_float(node, "epsilon"),
        .keeps_mean = ir_is(node, "RMSNormalization")};

    if (!describe_rows(p, node, layer, &rows) || ir_output(node, 1) != NULL
        || ir_output(node, 2) != NULL || node->inputs[1]->type != IR_F32
        || !spans_one_row(node->inputs[1], shape, axis)
        || !spans_one_row(ir_input(node, 2), shape, axis))
        return false;

    struct ir_step step =
        step_over(p, layer != NULL ? p->kernels->normalize_codes : p->kernels->normalize, rows);

    for (int i = 1; i < 3 && ir_input(node, i) != NULL; i++)
        step.inputs[i] = ir_in_order(p, ir_reals(p, node->inputs[i]), ir_row_major());
    add_rows(p, node, layer, step, ir_row_major());
    return true;
}

/* A group is a row. Its scale and bias go by channel, so they are a step of their own. */
bool ir_plan_group_normalization(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct irk_standardize *norm = ir_standardization_of(p, node, layer);

    if (norm == NULL)
        return false;

    struct ir_rows rows = {norm->runs, norm->count, .epsilon = norm->epsilon};
    struct ir_view *input = ir_operand_for(p, layer, node->inputs[0]);
    /* Codes are summed in the portable kernel's order. */
    struct ir_order order =
        layer == NULL && rows.count == 1 ? ir_view_order(input) : ir_row_major();
    struct ir_view *output = ir_new_view(p, IR_F32, &input->shape, order);

    if (layer != NULL)
        rows.from = ir_stored_grid(p, node->inputs[0]);

    struct ir_step step =
        step_over(p, layer != NULL ? p->kernels->normalize_codes : p->kernels->normalize, rows);

    step.inputs[0] = ir_in_order(p, input, order);
    step.output = output;
    step.cycles = ir_view_elements(output);
    ir_add_step(p, step);
    ir_add_channel_affine(p, node, layer, norm, output);
    return true;
}
