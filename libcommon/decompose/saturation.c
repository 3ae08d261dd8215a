#include "libcommon/decompose/saturation.h"

#include <math.h>
#include <string.h>

#include "libcommon/decompose/rules.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"

/* A wider span that is a short number is a range of pixels, or chance. */
enum { WIDEST_CHOSEN_SPAN = 64, CHOSEN_DIGITS = 3 };
/* Passing a bound by this share of the range is within the rounding of 8 bits. */
#define SLACK (1.0F / 250)

static const struct ir_bounds unbounded = {-INFINITY, INFINITY};

struct passed_input {
    struct ir_value *value;
    struct ir_bounds passed;
};

struct pass {
    struct ir_regridding *regridding; /* NULL for the float form */
    bool is_trained;
    struct ir_bounds *bounds; /* by value id */
    IR_LIST(struct passed_input) inputs; /* clamped last, since that gives readers new values */
    struct ir_arena *scratch;
    struct ir_error *error;
};

static struct ir_bounds within(struct ir_bounds x, struct ir_bounds limits)
{
    return (struct ir_bounds){fminf(fmaxf(x.low, limits.low), limits.high),
        fmaxf(fminf(x.high, limits.high), limits.low)};
}

static struct ir_bounds grid_bounds(const struct ir_quant *grid)
{
    struct ir_bounds bounds = {INFINITY, -INFINITY};

    for (int i = 0; grid != NULL && i < grid->count; i++) {
        const struct ir_type_info *codes = ir_type_info(grid->type);

        bounds.low = fminf(bounds.low, grid->scales[i] * (codes->lowest - grid->zero_points[i]));
        bounds.high = fmaxf(bounds.high, grid->scales[i] * (codes->highest - grid->zero_points[i]));
    }
    return grid != NULL ? bounds : unbounded;
}

static struct ir_bounds operand_bounds(const struct ir_bounds *known, const struct ir_value *value)
{
    struct ir_bounds bounds = {INFINITY, -INFINITY};

    if (!ir_is_constant(value))
        return known[value->id];
    for (int64_t i = 0; value->type != IR_STRING && i < ir_tensor_elements(&value->tensor); i++) {
        bounds.low = fminf(bounds.low, (float)ir_tensor_real(&value->tensor, i));
        bounds.high = fmaxf(bounds.high, (float)ir_tensor_real(&value->tensor, i));
    }
    return bounds;
}

/* Whether each result lies between 0 and the elements that the node reads. */
static bool keeps_to_its_data(const struct ir_node *node)
{
    if (ir_has_trait(node, IR_RESIZES))
        return !ir_word_is(node, "mode", "cubic") && ir_get_float(node, "extrapolation_value") == 0;
    return ir_has_trait(node, IR_MOVES | IR_RESHAPES | IR_PADS | IR_AVERAGES | IR_TAKES_EXTREME)
        || (ir_is(node, "Cast") && ir_type_is_float(ir_input(node, 0)->type));
}

/* Where the value lies before its own grid has a say. */
static struct ir_bounds natural_bounds(const struct ir_bounds *known, const struct ir_value *value)
{
    const struct ir_node *node = value->producer;
    struct ir_bounds bounds = {0, 0};
    double number;

    if (node == NULL || ir_input(node, 0) == NULL)
        return unbounded;
    if (ir_clamp_of(node, &bounds.low, &bounds.high))
        return within(operand_bounds(known, node->inputs[0]), bounds);
    if (ir_result_bounds(node, &bounds.low, &bounds.high))
        return bounds;
    if (ir_is_among(node, "Add Mul") && ir_constant_scalar(ir_input(node, 1), &number)) {
        bounds = operand_bounds(known, node->inputs[0]);
        if (ir_is(node, "Add"))
            return (struct ir_bounds){bounds.low + number, bounds.high + number};
        return number > 0 ? (struct ir_bounds){bounds.low * number, bounds.high * number}
                          : unbounded;
    }
    if (ir_is_among(node, "Abs Exp Sqrt Softplus"))
        return (struct ir_bounds){0, INFINITY};
    if (!keeps_to_its_data(node)) {
        const struct ir_type_info *from = ir_type_info(node->inputs[0]->type);

        return ir_is(node, "Cast") ? (struct ir_bounds){from->lowest, from->highest} : unbounded;
    }
    for (int i = 0; i < node->input_count; i++) {
        enum ir_input_role role = ir_role_of_input(node, i);

        if (node->inputs[i] == NULL || (role != IR_DATA && role != IR_LEVEL))
            continue;

        struct ir_bounds operand = operand_bounds(known, node->inputs[i]);

        bounds =
            (struct ir_bounds){fminf(bounds.low, operand.low), fmaxf(bounds.high, operand.high)};
    }
    return bounds;
}

struct ir_bounds *ir_value_bounds(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct ir_bounds *known = IR_NEW(arena, struct ir_bounds, graph->value_limit);
    ir_value_list values = ir_graph_values(arena, graph);

    IR_EACH (value, values)
        known[(*value)->id] = ir_is_real_activation(*value)
            ? within(natural_bounds(known, *value), grid_bounds((*value)->quant))
            : unbounded;
    return known;
}

void ir_mark_source_grids(struct ir_graph *graph)
{
    struct ir_arena scratch = {0};
    ir_value_list values = ir_graph_values(&scratch, graph);

    IR_EACH (value, values)
        if ((*value)->quant != NULL && ir_is_real_activation(*value))
            ir_doc_put_bool(ir_section_edit(graph, IR_STAGE_SOURCE), "quantized", true);
    ir_arena_clear(&scratch);
}

void ir_mark_own_grid(struct ir_value *value)
{
    ir_doc_put_bool(ir_value_section_edit(value, IR_STAGE_SOURCE), "own_grid", true);
}

bool ir_has_source_grids(const struct ir_graph *graph)
{
    return ir_doc_bool(ir_section(graph, IR_STAGE_SOURCE), "quantized", false)
        && ir_doc_get(ir_section(graph, IR_STAGE_QUANT), "recipe") == NULL;
}

/* The number of fewest decimals that is within `reach` of x. */
static double shortest_near(double x, double reach)
{
    double unit = 1;

    while (fabs(rint(x * unit) / unit - x) > reach && unit < 1e12)
        unit *= 10;
    return rint(x * unit) / unit + 0.0;
}

/* The short number that `span` was before it became a float32 scale, or 0. */
static double chosen_span(double span)
{
    double unit = pow(10, CHOSEN_DIGITS - 1 - floor(log10(span)));
    double chosen = rint(span * unit) / unit;

    return span <= WIDEST_CHOSEN_SPAN && fabs(chosen - span) < 3e-7 * span ? chosen : 0;
}

/* The samples may have reached only one end of a Relu or of a Clip from -1 to 1. */
static float lone_bound(double end, double step, float side)
{
    if (end == 0)
        return 0;
    return fabs(end - side) <= step / 2 && step < 1.0 / 64 ? side : side * INFINITY;
}

/* A quantizer keeps the length of a clamp's range, and shifts it until 0 is on a step. */
static struct ir_bounds chosen_bounds(const struct ir_quant *grid)
{
    const struct ir_type_info *codes = ir_type_info(grid->type);
    double step = grid->scales[0], low = (codes->lowest - grid->zero_points[0]) * step;
    double span = chosen_span((codes->highest - codes->lowest) * step);
    double half = chosen_span((codes->highest - grid->zero_points[0]) * step);

    if (span > 0) {
        low = shortest_near(low, step);
        return (struct ir_bounds){(float)low, (float)(low + span)};
    }
    if (half > 0 && grid->zero_points[0] == ceil((codes->lowest + codes->highest) / 2))
        return (struct ir_bounds){(float)-half, (float)half};
    return (struct ir_bounds){
        lone_bound(low, step, -1), lone_bound(grid_bounds(grid).high, step, 1)};
}

static struct ir_bounds bounds_to_keep(const struct pass *pass, const struct ir_value *value)
{
    if (value->quant == NULL || ir_type_size(value->quant->type) > 2)
        return unbounded;
    if (pass->regridding != NULL)
        return grid_bounds(value->quant);
    if (ir_doc_bool(ir_value_section(value, IR_STAGE_SOURCE), "own_grid", false))
        return unbounded;

    struct ir_bounds chosen = value->quant->count == 1 ? chosen_bounds(value->quant) : unbounded;

    return pass->is_trained && isinf(chosen.high - chosen.low) ? grid_bounds(value->quant) : chosen;
}

/* What one code means, as a scalar or for each place along the grid's axis. */
static struct ir_value *reals_of_code(
    struct ir_builder *b, const struct ir_value *x, const struct ir_quant *grid, double code)
{
    struct ir_shape shape = {.rank = grid->count > 1 ? x->shape.rank - grid->axis : 0};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == 0 ? grid->count : 1;

    struct ir_value *reals = ir_build_zeros(b, x->type, shape);

    for (int i = 0; reals != NULL && i < grid->count; i++)
        ir_tensor_set_real(
            &reals->tensor, i, (float)(code - grid->zero_points[i]) * grid->scales[i]);
    return reals;
}

struct ir_value *ir_build_code_clamp(struct ir_builder *b, struct ir_value *x,
    const struct ir_quant *grid, double lowest, double highest)
{
    struct ir_value *low = reals_of_code(b, x, grid, lowest);
    struct ir_value *high = reals_of_code(b, x, grid, highest);

    return grid->count == 1 ? IR_OP(b, "Clip", x, low, high)
                            : IR_OP(b, "Min", IR_OP(b, "Max", x, low), high);
}

static struct ir_value *clipped(struct ir_builder *b, struct ir_value *x, struct ir_bounds bounds)
{
    struct ir_value *low = isinf(bounds.low) ? NULL : ir_build_scalar(b, x->type, bounds.low);

    return IR_OP(
        b, "Clip", x, low, isinf(bounds.high) ? NULL : ir_build_scalar(b, x->type, bounds.high));
}

static struct ir_value *bounded_by(struct ir_builder *b, const char *op, struct ir_value *x,
    float bound, const struct ir_quant *grid)
{
    struct ir_value *number = x != NULL ? ir_build_scalar(b, x->type, bound) : NULL;

    return number != NULL && ir_quantize_constant(number, grid, b->error) ? IR_OP(b, op, x, number)
                                                                          : NULL;
}

/* Gives the new nodes the value's grid, and says whether the caller has them all. */
static bool are_accepted(const struct pass *pass, struct ir_builder *b, const struct ir_quant *grid)
{
    bool accepted = true;

    IR_EACH (node, b->made) {
        (*node)->outputs[0]->quant = grid;
        accepted &=
            pass->regridding == NULL || pass->regridding->accepts(*node, pass->regridding->context);
    }
    return accepted;
}

/* One clamp of `x` to the value's `kept` bounds. It could pass those that are finite in `passed`.
 */
static struct ir_value *build_clamp(const struct pass *pass, struct ir_builder *b,
    const struct ir_value *value, struct ir_value *x, struct ir_bounds passed)
{
    const struct ir_type_info *codes = ir_type_info(value->quant->type);
    struct ir_bounds kept = bounds_to_keep(pass, value), own;

    if (ir_clamp_of(x->producer, &own.low, &own.high))
        kept = within(own, kept);

    struct ir_value *y = value->quant->count > 1
        ? ir_build_code_clamp(b, x, value->quant, codes->lowest, codes->highest)
        : passed.low == 0 && isinf(passed.high) ? IR_OP(b, "Relu", x)
                                                : clipped(b, x, kept);

    if (are_accepted(pass, b, value->quant))
        return y;
    if (value->quant->count == 1) {
        const struct ir_quant *next = pass->regridding->next_grid(value, pass->regridding->context);
        struct ir_builder other = ir_builder_after(y->producer, b->step, b->error);
        struct ir_value *z = isinf(passed.low) ? x
            : passed.low == 0                  ? IR_OP(&other, "Relu", x)
                                               : bounded_by(&other, "Max", x, kept.low, next);

        z = isinf(passed.high) ? z : bounded_by(&other, "Min", z, kept.high, next);
        if (are_accepted(pass, &other, value->quant)) {
            ir_build_discard(b);
            return z;
        }
        ir_build_discard(&other);
    }
    if (pass->regridding->refused == NULL)
        pass->regridding->refused = value;
    return y;
}

static bool clamp_input(const struct pass *pass, struct ir_value *input, struct ir_bounds passed)
{
    struct ir_node *reader = input->graph->first;
    ir_node_list readers = {0};

    for (bool is_first = false; !is_first; reader = is_first ? reader : ir_node_after(reader))
        IR_EACH_USE (use, input)
            is_first |= use->node == reader;
    IR_EACH_USE (use, input)
        IR_PUSH(input->graph->arena, readers, use->node);

    struct ir_builder b = ir_builder_at(reader, IR_SATURATION, pass->error);
    struct ir_value *clamped = build_clamp(pass, &b, input, input, passed);

    IR_EACH (node, readers)
        for (int i = 0; clamped != NULL && i < (*node)->input_count; i++)
            if ((*node)->inputs[i] == input)
                ir_node_set_input(*node, i, clamped);
    return clamped != NULL;
}

/* The value keeps its id and name, and becomes the clamp's result. */
static bool clamp_result(const struct pass *pass, struct ir_value *value, struct ir_bounds passed)
{
    struct ir_node *producer = value->producer;
    struct ir_builder b = ir_builder_after(producer, IR_SATURATION, pass->error);
    struct ir_value *raw =
        ir_value_new(value->graph, ir_format(b.graph->arena, "%s_unclamped", value->name));
    struct ir_bounds own, both;

    raw->tensor = value->tensor;
    raw->quant = value->quant;
    ir_node_set_output(producer, value->output_index, raw);

    struct ir_value *clamped = build_clamp(pass, &b, value, raw, passed);

    if (clamped == NULL)
        return false;

    struct ir_node *clamp = clamped->producer;

    ir_node_set_output(clamp, 0, value);
    /* A layer takes in one clamp, so one that covers the producer's own replaces it. */
    if (raw->use_count == 1 && raw->uses->node == clamp
        && ir_clamp_of(producer, &own.low, &own.high) && ir_clamp_of(clamp, &both.low, &both.high)
        && both.low >= own.low && both.high <= own.high) {
        ir_node_set_input(clamp, 0, producer->inputs[0]);
        ir_node_remove(producer);
    }
    return true;
}

/* Whether the value's only reader clamps it at least as tightly. */
static bool is_clamped_later(const struct ir_value *value, struct ir_bounds kept)
{
    struct ir_bounds later;

    return ir_sole_reader(value) != NULL
        && ir_clamp_of(ir_sole_reader(value), &later.low, &later.high) && later.low >= kept.low
        && later.high <= kept.high;
}

/* The input of a part was clamped where it was made, and codes cannot leave their range. */
static bool may_need_clamp(const struct pass *pass, const struct ir_value *value)
{
    if (pass->regridding != NULL)
        return pass->regridding->next_grid(value, pass->regridding->context) != NULL
            && (value->producer != NULL || value->use_count > 0);
    return value->producer != NULL
        || (value->use_count > 0 && !value->integer_port
            && ir_doc_bool(ir_value_section(value, IR_STAGE_SOURCE), "trained", false));
}

static bool keep_bounds(struct pass *pass, struct ir_value *value)
{
    struct ir_bounds reach = natural_bounds(pass->bounds, value),
                     kept = bounds_to_keep(pass, value);
    struct ir_bounds grid = grid_bounds(value->quant);
    float slack = (grid.high - grid.low) * SLACK;

    pass->bounds[value->id] = within(reach, kept);
    if ((isinf(kept.low) && isinf(kept.high)) || !may_need_clamp(pass, value))
        return true;
    if (pass->regridding != NULL)
        reach = within(
            reach, grid_bounds(pass->regridding->next_grid(value, pass->regridding->context)));

    struct ir_bounds passed = {reach.low < kept.low - slack ? kept.low : -INFINITY,
        reach.high > kept.high + slack ? kept.high : INFINITY};

    if (value->quant->count == 1 && isinf(passed.low) && isinf(passed.high))
        return true;
    if (value->quant->count == 1 && is_clamped_later(value, kept)) {
        pass->bounds[value->id] = reach;
        return true;
    }
    if (value->producer == NULL)
        IR_PUSH(pass->scratch, pass->inputs, (struct passed_input){value, passed});
    return value->producer == NULL || clamp_result(pass, value, passed);
}

static bool run_pass(struct ir_graph *graph, struct pass pass)
{
    struct ir_arena scratch = {0};
    ir_value_list values = ir_graph_values(&scratch, graph);
    bool ok = true;

    pass.scratch = &scratch;
    memset(&pass.inputs, 0, sizeof pass.inputs);
    pass.bounds = IR_NEW(&scratch, struct ir_bounds, graph->value_limit);
    IR_EACH (value, values) {
        pass.bounds[(*value)->id] = unbounded;
        ok = ok && (!ir_is_real_activation(*value) || keep_bounds(&pass, *value));
    }
    IR_EACH (input, pass.inputs)
        ok = ok && clamp_input(&pass, input->value, input->passed);
    IR_EACH_NODE (node, graph)
        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH && pass.regridding == NULL)
                ok = ok && run_pass(attribute->graph, pass);
    ir_arena_clear(&scratch);
    return ok;
}

bool ir_restore_clamps(struct ir_graph *graph, struct ir_error *error)
{
    bool is_trained = ir_doc_bool(ir_section(graph, IR_STAGE_SOURCE), "trained", false);

    return !ir_has_source_grids(graph)
        || run_pass(graph, (struct pass){.is_trained = is_trained, .error = error});
}

bool ir_keep_saturation(
    struct ir_graph *graph, struct ir_regridding *regridding, struct ir_error *error)
{
    return run_pass(graph, (struct pass){regridding, .error = error});
}
