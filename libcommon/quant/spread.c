/* Grids that a quantized model implies without stating them, and grids that it states twice. */
#include <math.h>

#include "libcommon/graph/stage.h"
#include "libcommon/ops/window.h"
#include "libcommon/quant/convert.h"
#include "libcommon/quant/roles.h"

void ir_merge_doubled_grids(struct ir_graph *graph)
{
    bool is_trained = ir_doc_bool(ir_section(graph, IR_STAGE_SOURCE), "trained", false);

    IR_EACH_NODE (node, graph) {
        struct ir_value *from = ir_input(node, 0), *to = ir_output(node, 0);

        if (!ir_is(node, "Identity") || !ir_is_activation(from) || to->quant == NULL
            || from->integer_port || to->integer_port)
            continue;

        bool is_only_reader = ir_sole_reader(from) == node;
        if (is_only_reader && from->quant == NULL)
            from->quant = to->quant;
        if (from->quant == NULL || !(is_only_reader || ir_quant_equal(from->quant, to->quant))
            || (to->is_output && (from->is_input || from->is_output)))
            continue;

        /* A grid much finer than the first was put there for its reader's sake. */
        struct ir_range first = ir_grid_range(from->quant), second = ir_grid_range(to->quant);
        float slack = is_trained ? 0 : 2 * from->quant->scales[0];

        if (second.low > first.low + slack || second.high < first.high - slack
            || ir_type_info(from->quant->type)->bits != ir_type_info(to->quant->type)->bits
            || to->quant->scales[0] > 1.01f * from->quant->scales[0])
            continue;
        to->quant = from->quant;
        ir_replace_value(to, from);
        ir_node_prune(node);
    }
}

/* Whether rounding the node's data gives what rounding its results does. */
static bool commutes_with_rounding(const struct ir_node *node)
{
    float low, high;

    if (ir_has_trait(node, IR_RESIZES))
        return ir_word_is(node, "mode", "nearest");
    return ir_has_trait(node, IR_MOVES | IR_RESHAPES | IR_PADS | IR_TAKES_EXTREME)
        || ir_clamp_of(node, &low, &high);
}

static bool is_operand(const struct ir_node *node, int index)
{
    return node->inputs[index] != NULL && ir_role_of_input(node, index) == IR_DATA;
}

/* The one grid of all the node's outputs, or NULL. */
static const struct ir_quant *output_grid(const struct ir_node *node)
{
    const struct ir_quant *grid = ir_output(node, 0) != NULL ? node->outputs[0]->quant : NULL;

    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i] != NULL && !ir_quant_equal(node->outputs[i]->quant, grid))
            return NULL;
    return grid != NULL && grid->count == 1 ? grid : NULL;
}

/* The one grid of all that the node's results can be copies of, or NULL. 0 is on every grid. */
static const struct ir_quant *input_grid(const struct ir_node *node)
{
    const struct ir_quant *grid = node->inputs[0]->quant;
    double level;

    for (int i = 1; i < node->input_count; i++) {
        if (is_operand(node, i) && !ir_quant_equal(node->inputs[i]->quant, grid))
            return NULL;
        if (node->inputs[i] != NULL && ir_role_of_input(node, i) == IR_LEVEL
            && !(ir_constant_scalar(node->inputs[i], &level) && level == 0))
            return NULL;
    }
    return grid != NULL && grid->count == 1 && ir_get_float(node, "extrapolation_value") == 0
        ? grid
        : NULL;
}

/* The grid on which x has the codes of the node's x * c or x + c. NULL if there is none. */
static const struct ir_quant *grid_before_scalar(const struct ir_node *node)
{
    const struct ir_quant *grid = output_grid(node);
    double number;

    if (grid == NULL || !ir_is_among(node, "Add Mul")
        || !ir_constant_scalar(ir_input(node, 1), &number))
        return NULL;

    const struct ir_type_info *codes = ir_type_info(grid->type);
    float scale = ir_is(node, "Mul") ? (float)(grid->scales[0] / number) : grid->scales[0];
    double zero = grid->zero_points[0] + (ir_is(node, "Add") ? number / scale : 0);

    if (!isnormal(scale) || scale < 0 || !(fabs(zero - rint(zero)) < 1e-3) || zero < codes->lowest
        || zero > codes->highest)
        return NULL;
    return ir_quant_per_tensor(node->graph->arena, grid->type, scale, (int32_t)rint(zero));
}

void ir_spread_grids(struct ir_graph *graph, const struct ir_scheme *scheme)
{
    struct ir_arena scratch = {0};
    struct ir_quant_layers layers = ir_quant_layers_of(&scratch, graph);
    const bool *is_edge = ir_layer_edges(&scratch, graph, &layers);

    /* An Identity that takes a value off its grid is meant to. */
    IR_EACH_NODE (node, graph) {
        if (!commutes_with_rounding(node) || ir_is(node, "Identity"))
            continue;
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL && is_edge[node->outputs[i]->id]
                && node->outputs[i]->quant == NULL)
                node->outputs[i]->quant = input_grid(node);
    }
    IR_EACH_NODE_BACKWARDS (node, graph) {
        const struct ir_quant *grid =
            commutes_with_rounding(node) ? output_grid(node) : grid_before_scalar(node);

        if (grid == NULL || node->place == IR_HOST
            || !ir_obeys_scheme(scheme, grid, scheme->symmetric))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (is_operand(node, i) && is_edge[node->inputs[i]->id]
                && node->inputs[i]->quant == NULL && ir_sole_reader(node->inputs[i]) == node)
                node->inputs[i]->quant = grid;
    }
    ir_arena_clear(&scratch);
}
