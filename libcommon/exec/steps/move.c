/* Operators that only move elements. Most become another view, and cost nothing. */
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/program/lowering.h"

bool ir_can_move(const struct ir_planner *p, const struct ir_node *node,
    const struct ir_layer *layer, int data_inputs)
{
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        if (i >= data_inputs) {
            if (input != NULL && !ir_is_constant(input))
                return false;
            continue;
        }
        if (input == NULL || input->type != node->outputs[0]->type)
            return false;
        for (int k = 0; layer != NULL && k < node->output_count; k++) {
            const struct ir_value *output = node->outputs[k];

            if (output == NULL || !ir_holds_codes(p, input) || !ir_holds_codes(p, output))
                return false;
        }
    }
    return layer == NULL || layer->nodes.count == 1;
}

struct ir_view *ir_regridded(struct ir_planner *p, struct ir_view *codes,
    const struct ir_value *input, const struct ir_value *output)
{
    if (ir_quant_equal(input->quant, output->quant))
        return codes;

    struct irk_move move =
        ir_move_between(output->graph, ir_format_of(input), ir_format_of(output));
    struct ir_map map = {.from = ir_grid_of(move.input), .to = ir_grid_of(move.output)};
    bool is_wide = map.from.is_wide || map.to.is_wide;

    if (is_wide && move.transfer == IRK_THROUGH_REAL)
        return ir_add_map(p, p->kernels->convert, map, codes, ir_type_on(map.to, output));
    map.table = ir_table_of_move(p, &move);
    return ir_add_map(p, is_wide ? p->kernels->look_up_wide : p->kernels->look_up, map, codes,
        ir_type_on(map.to, output));
}

struct ir_view *ir_to_move(struct ir_planner *p, const struct ir_layer *layer,
    const struct ir_value *input, const struct ir_value *output)
{
    return layer != NULL ? ir_regridded(p, ir_stored(p, input), input, output) : ir_reals(p, input);
}

/* A view of the node's input, which `finish_view` takes once it has been changed. */
static struct ir_view source_view(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    return *ir_operand_for(p, layer, node->inputs[0]);
}

static bool finish_view(struct ir_planner *p, const struct ir_layer *layer,
    const struct ir_value *output, struct ir_view view)
{
    struct ir_view *result = ir_keep_view(p, view);

    if (layer != NULL)
        result = ir_regridded(p, result, output->producer->inputs[0], output);
    if (!ir_shape_equal(&view.shape, &output->shape))
        result = ir_reshaped(p, result, &output->shape);
    ir_define_result(p, layer, output, result);
    return true;
}

/* Input `index` as a list of axes; 0, 1, 2 and so on when it is absent. */
static void read_axes(const struct ir_node *node, int index, int64_t *axes)
{
    int count = ir_constant_ints(ir_input(node, index), axes, IR_MAX_RANK);

    for (int i = 0; i < IR_MAX_RANK; i++)
        axes[i] = i >= count ? i : axes[i] < 0 ? axes[i] + node->inputs[0]->shape.rank : axes[i];
}

bool ir_plan_reshape(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    return node->output_count == 1 && ir_can_move(p, node, layer, 1)
        && ir_shape_elements(&node->inputs[0]->shape) == ir_shape_elements(&node->outputs[0]->shape)
        && finish_view(p, layer, node->outputs[0], source_view(p, node, layer));
}

bool ir_plan_transpose(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    int count, rank = node->inputs[0]->shape.rank, permutation[IR_MAX_RANK];
    const int64_t *perm = ir_attr_ints(node, "perm", &count);

    if (!ir_can_move(p, node, layer, 1))
        return false;
    for (int axis = 0; axis < rank; axis++)
        permutation[axis] = count == rank ? (int)(perm[axis] + rank) % rank : rank - 1 - axis;

    struct ir_view view = source_view(p, node, layer);

    return finish_view(p, layer, node->outputs[0], ir_view_transposed(&view, permutation));
}

bool ir_plan_slice(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    int64_t starts[IR_MAX_RANK], axes[IR_MAX_RANK], steps[IR_MAX_RANK];
    int count = ir_constant_ints(ir_input(node, 1), starts, IR_MAX_RANK);
    bool has_steps = ir_constant_ints(ir_input(node, 4), steps, IR_MAX_RANK) > 0, reverses = false;

    if (count < 0 || !ir_can_move(p, node, layer, 1))
        return false;
    read_axes(node, 3, axes);

    struct ir_view view = source_view(p, node, layer);

    for (int i = 0; i < count; i++) {
        int64_t length = view.shape.dims[axes[i]], step = has_steps ? steps[i] : 1;
        int64_t first = IR_MIN(starts[i] < 0 ? starts[i] + length : starts[i], length - 1);

        ir_view_narrow(
            &view, (int)axes[i], IR_MAX(first, 0), node->outputs[0]->shape.dims[axes[i]], step);
        reverses |= step < 0;
    }
    /* Only the copy kernel takes a negative stride. */
    if (reverses)
        view = *ir_in_order(p, ir_keep_view(p, view), ir_view_order(&view));
    return finish_view(p, layer, node->outputs[0], view);
}

bool ir_plan_split(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    int axis = ir_get_axis(node);
    int64_t first = 0;

    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] == NULL)
            return false;
    if (!ir_can_move(p, node, layer, 1))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        struct ir_view view = source_view(p, node, layer);

        ir_view_narrow(&view, axis, first, node->outputs[i]->shape.dims[axis], 1);
        first += view.shape.dims[axis];
        finish_view(p, layer, node->outputs[i], view);
    }
    return true;
}

/* Of one constant index. */
bool ir_plan_selection(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    int axis = ir_get_axis(node);
    int64_t index, length = node->inputs[0]->shape.dims[axis];

    if (ir_constant_ints(node->inputs[1], &index, 1) != 1 || index < -length || index >= length
        || !ir_can_move(p, node, layer, 1))
        return false;

    struct ir_view view = source_view(p, node, layer);

    ir_view_narrow(&view, axis, (index + length) % length, 1, 1);
    return finish_view(p, layer, node->outputs[0], view);
}

bool ir_plan_expand(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    if (!ir_can_move(p, node, layer, 1))
        return false;

    struct ir_view view = source_view(p, node, layer);

    view = ir_view_broadcast(&view, &node->outputs[0]->shape);
    return finish_view(
        p, layer, node->outputs[0], *ir_in_order(p, ir_keep_view(p, view), ir_row_major()));
}

bool ir_plan_depth_to_space(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const int64_t *dims = node->inputs[0]->shape.dims;
    int64_t size = ir_get_int(node, "blocksize"), channels = node->outputs[0]->shape.dims[1];
    bool depth_first = ir_word_is(node, "mode", "DCR");

    if (!ir_can_move(p, node, layer, 1))
        return false;

    struct ir_view view = source_view(p, node, layer);

    ir_view_reshape(&view,
        depth_first ? &IR_SHAPE(dims[0], size, size, channels, dims[2], dims[3])
                    : &IR_SHAPE(dims[0], channels, size, size, dims[2], dims[3]));
    return finish_view(p, layer, node->outputs[0],
        ir_view_transposed(
            &view, depth_first ? (int[]){0, 3, 4, 1, 5, 2} : (int[]){0, 1, 4, 2, 5, 3}));
}

/* What a convolution that reads `output` wants; otherwise the order of `like`. */
static struct ir_order order_for(const struct ir_value *output, const struct ir_view *like)
{
    IR_EACH_USE (use, output)
        if (ir_is_convolution(use->node))
            return ir_channels_last(output->shape.rank);
    return ir_view_order(like);
}

struct ir_view *ir_room_in_concat(
    struct ir_planner *p, const struct ir_value *value, enum ir_type type, struct ir_order order)
{
    int axis = order.axes[value->shape.rank - 1];

    IR_EACH_USE (use, value) {
        const struct ir_node *node = use->node;
        const struct ir_value *output = node->outputs[0];
        const struct ir_layer *layer = p->whole_layers[node->id];
        int64_t first = 0;

        if (!ir_has_trait(node, IR_JOINS) || !ir_suits_vectors(node) || ir_get_axis(node) != axis
            || !ir_can_move(p, node, layer, node->input_count)
            || (type == IR_F32 ? layer != NULL || ir_grid_in_plan(p, value) != NULL
                               : layer == NULL || !ir_quant_equal(value->quant, output->quant)))
            continue;
        if (p->joined[output->id] == NULL)
            p->joined[output->id] = ir_new_view(p, type, &output->shape, order);

        struct ir_view *room = ir_keep_view(p, *p->joined[output->id]);

        for (int i = 0; i < use->index; i++)
            first += node->inputs[i]->shape.dims[axis];
        ir_view_narrow(room, axis, first, value->shape.dims[axis], 1);
        return room;
    }
    return NULL;
}

static bool is_same_place(const struct ir_view *a, const struct ir_view *b)
{
    return a->buffer == b->buffer && a->start == b->start
        && memcmp(a->strides, b->strides, (size_t)a->shape.rank * sizeof *a->strides) == 0;
}

/* A few planes are joined as they lie, and turned channels-last together. */
static struct ir_order joining_order(const struct ir_value *output, const struct ir_view *largest)
{
    enum { FEW_PLANES = 8 };

    return largest->shape.rank > 1 && largest->shape.dims[1] < FEW_PLANES
        ? ir_view_order(largest)
        : order_for(output, largest);
}

bool ir_plan_concat(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *output = node->outputs[0];
    int axis = ir_get_axis(node), largest = 0;
    int64_t first = 0;

    if (!ir_can_move(p, node, layer, node->input_count))
        return false;

    struct ir_view **parts = IR_NEW(&p->temporary, struct ir_view *, node->input_count);

    for (int i = 0; i < node->input_count; i++) {
        parts[i] = ir_to_move(p, layer, node->inputs[i], output);
        if (parts[i]->shape.dims[axis] > parts[largest]->shape.dims[axis])
            largest = i;
    }

    struct ir_view *whole = p->joined[output->id];

    if (whole == NULL)
        whole =
            ir_new_view(p, parts[0]->type, &output->shape, joining_order(output, parts[largest]));
    for (int i = 0; i < node->input_count; i++) {
        struct ir_view *place = ir_keep_view(p, *whole);

        ir_view_narrow(place, axis, first, parts[i]->shape.dims[axis], 1);
        first += parts[i]->shape.dims[axis];
        if (!is_same_place(place, parts[i]))
            ir_add_copy(p, place, parts[i]);
    }
    ir_define_result(p, layer, output, whole);
    return true;
}

/* Fills the margins of `whole` from its inside, an axis at a time, which covers the corners. */
static void repeat_into_margins(struct ir_planner *p, const struct ir_view *whole,
    const struct ir_padding *padding, bool reflects)
{
    for (int axis = 0; axis < whole->shape.rank; axis++) {
        int64_t before = padding->before[axis], after = padding->after[axis];
        int64_t last = whole->shape.dims[axis] - after - 1;

        for (int side = 0; side < 2; side++) {
            struct ir_view to = *whole, from = *whole;
            int64_t count = side == 0 ? before : after;

            ir_view_narrow(&to, axis, side == 0 ? 0 : last + 1, count, 1);
            ir_view_narrow(&from, axis, side == 0 ? before + reflects * before : last - reflects,
                count, -reflects);
            ir_add_copy(p, ir_keep_view(p, to), ir_keep_view(p, from));
        }
    }
}

/* The bytes of a stored element that holds the filler. */
static uint64_t filler_of(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *filler = ir_input(node, 2);
    uint64_t element = 0;

    if (layer != NULL) {
        struct irk_format format = ir_format_of(node->outputs[0]);

        irk_store(
            &format, &element, 0, filler != NULL ? ir_constant_reals(&p->temporary, filler)[0] : 0);
        return format.type == IRK_I8 ? element ^ 128 : element;
    }
    if (filler != NULL)
        memcpy(&element, ir_planned_constant(p, filler, &p->temporary).data,
            ir_type_size(filler->type));
    return element;
}

/* Outwards, and if it reflects, only once. */
bool ir_plan_pad(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *output = node->outputs[0];
    int64_t pads[2 * IR_MAX_RANK], axes[IR_MAX_RANK];
    int count = ir_constant_ints(ir_input(node, 1), pads, IR_COUNT(pads)) / 2;
    bool reflects = ir_word_is(node, "mode", "reflect");

    if (count == 0 || ir_word_is(node, "mode", "wrap") || !ir_can_move(p, node, layer, 1))
        return false;

    struct ir_padding padding = {.element = filler_of(p, node, layer)};

    read_axes(node, 3, axes);
    for (int i = 0; i < count; i++) {
        if (pads[i] < 0 || pads[count + i] < 0
            || (reflects
                && IR_MAX(pads[i], pads[count + i]) >= node->inputs[0]->shape.dims[axes[i]]))
            return false;
        padding.before[axes[i]] = pads[i];
        padding.after[axes[i]] = pads[count + i];
    }

    struct ir_view *input = ir_to_move(p, layer, node->inputs[0], output);
    struct ir_view *whole = ir_padded(p, input, &padding, order_for(output, input));

    if (!ir_word_is(node, "mode", "constant"))
        repeat_into_margins(p, whole, &padding, reflects);
    ir_define_result(p, layer, output, whole);
    return true;
}
