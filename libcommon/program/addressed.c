/* Operators whose second input says where to read or write. */
#include "libcommon/kernels/device/addressed.h"

#include <string.h>

#include "libcommon/program/lowering.h"

/* An index stands for one coordinate; the others are those of its own place. */
static bool plan_elements(
    struct ir_lowering *l, const struct ir_node *node, struct irk_indexed *indexed)
{
    struct ir_strided view = ir_dense_view(ir_input_shape(node, 1));
    int axis = ir_get_axis(node);

    ir_shape_strides(ir_input_shape(node, 0), view.steps[0]);
    indexed->depth = indexed->length = 1;
    indexed->sizes[0] = (int32_t)ir_input_shape(node, 0)->dims[axis];
    indexed->steps[0] = (int32_t)view.steps[0][axis];
    view.steps[0][axis] = 0;
    return ir_walk_of(l, &view, &indexed->walk);
}

/* A tuple stands for the coordinates that follow those of the batch. */
static bool plan_tuples(
    struct ir_lowering *l, const struct ir_node *node, struct irk_indexed *indexed)
{
    const struct ir_shape *data = ir_input_shape(node, 0), *indices = ir_input_shape(node, 1);
    int first = (int)ir_get_int(node, "batch_dims"), depth = (int)indices->dims[indices->rank - 1];
    struct ir_strided view = {.rank = 2,
        .dims = {ir_shape_product(indices, 0, first),
            ir_shape_product(indices, first, indices->rank - 1)},
        .steps = {{ir_shape_product(data, first, data->rank)}}};

    if (depth > IRK_RANK)
        return ir_refuse(l, "it indexes %d axes, and the kernel takes up to %d", depth, IRK_RANK);
    indexed->depth = depth;
    indexed->length = (int32_t)ir_shape_product(data, first + depth, data->rank);
    for (int i = 0; i < depth; i++) {
        indexed->sizes[i] = (int32_t)data->dims[first + i];
        indexed->steps[i] = (int32_t)ir_shape_product(data, first + i + 1, data->rank);
    }
    return ir_walk_of(l, &view, &indexed->walk);
}

static bool plan_reduction(
    struct ir_lowering *l, const struct ir_node *node, struct irk_indexed *indexed)
{
    const char *reduction = ir_get_word(node, "reduction");

    if (!ir_has_trait(node, IR_SCATTERS) || strcmp(reduction, "none") == 0)
        return true;
    if (indexed->move.transfer == IRK_SAME)
        indexed->on_integers = ir_exact_function(reduction, indexed->move.output);
    if (indexed->on_integers == NULL && indexed->move.output.scale == 0)
        indexed->on_reals = ir_real_function(reduction);
    return indexed->on_reals != NULL || indexed->on_integers != NULL
        || ir_refuse(
            l, "it reduces by \"%s\" into codes, which would round at each step", reduction);
}

/*
 * The verdict goes where the result will. The steps of an expansion are not checked, since they
 * count on the kernels taking the nearest element.
 */
bool ir_check_indices(
    struct ir_lowering *l, const struct ir_layer *layer, int32_t depth, const int32_t *sizes)
{
    const struct ir_value *indices = layer->head->inputs[1];
    struct ir_operand place = ir_operand_of(l, indices), verdict = ir_result_of(l, layer);
    struct irk_stray stray = {
        (int32_t)ir_shape_elements(&indices->shape), depth, place.format.type};

    if (l->nesting > 0 || ir_is_constant(indices))
        return true;
    memcpy(stray.sizes, sizes, (size_t)depth * sizeof *sizes);
    verdict.format = ir_plain_format(IR_BOOL);
    IR_EMIT(l, "stray", &stray, place, verdict);
    ir_fail_if(l, verdict);
    return true;
}

bool ir_lower_indexed(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    bool scatters = head->input_count > 2;
    struct ir_operand input = ir_operand_of(l, head->inputs[scatters ? 2 : 0]),
                      indices = ir_operand_of(l, head->inputs[1]), result = ir_result_of(l, layer);
    struct irk_indexed indexed = {.index_type = indices.format.type,
        .scatters = scatters,
        .move = ir_move_between(head->graph, input.format, result.format)};
    bool by_tuples = ir_is(head, "GatherND") || ir_is(head, "ScatterND");

    if (ir_shape_elements(ir_input_shape(head, 0)) == 0)
        return ir_refuse(l, "it picks from an empty axis");
    return (by_tuples ? plan_tuples : plan_elements)(l, head, &indexed)
        && plan_reduction(l, head, &indexed)
        && ir_check_indices(l, layer, indexed.depth, indexed.sizes)
        && (!scatters || ir_lower_conversion(l, layer))
        && IR_EMIT(l, "indexed", &indexed, input, indices, result);
}

bool ir_lower_warp(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const struct ir_shape *shape = ir_input_shape(head, 0);
    const char *mode = ir_get_word(head, "mode"), *padding = ir_get_word(head, "padding_mode");

    if (shape->rank > 2 + IRK_AXES)
        return ir_refuse(l, "it samples more than %d axes", IRK_AXES);

    struct ir_operand input = ir_operand_of(l, head->inputs[0]),
                      grid = ir_operand_of(l, head->inputs[1]), result = ir_result_of(l, layer);
    struct irk_warp warp = {.batches = (int32_t)shape->dims[0],
        .channels = (int32_t)shape->dims[1],
        .points = (int32_t)ir_shape_product(ir_input_shape(head, 1), 1, shape->rank - 1),
        .axes = shape->rank - 2,
        .taps = strcmp(mode, "nearest") == 0 ? 1
            : strcmp(mode, "cubic") == 0     ? 4
                                             : 2,
        .padding = strcmp(padding, "zeros") == 0 ? IRK_PAD_ZEROS
            : strcmp(padding, "border") == 0     ? IRK_PAD_BORDER
                                                 : IRK_PAD_REFLECTION,
        .corners = ir_get_flag(head, "align_corners"),
        .input = input.format,
        .grid = grid.format,
        .output = result.format};

    for (int to = 0, from = shape->rank - IRK_AXES; to < IRK_AXES; to++, from++)
        warp.size[to] = from < 2 ? 1 : (int32_t)shape->dims[from];
    return IR_EMIT(l, "warp", &warp, input, grid, result);
}
