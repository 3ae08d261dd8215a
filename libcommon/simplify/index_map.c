#include "libcommon/simplify/index_map.h"

#include "libcommon/ops/parameters.h"
#include "libcommon/ops/resize.h"

static const struct ir_index_map unknown = {-1};

static void append(struct ir_index_map *map, struct ir_digit digit)
{
    struct ir_digit *last = map->count > 0 ? &map->digits[map->count - 1] : NULL;

    if (map->count < 0 || digit.size == 1)
        return;
    if (last != NULL && last->stride == digit.stride * digit.size)
        *last = (struct ir_digit){last->size * digit.size, digit.stride};
    else if (map->count < IR_MAX_DIGITS)
        map->digits[map->count++] = digit;
    else
        *map = unknown;
}

struct ir_index_map ir_map_identity(const struct ir_shape *shape)
{
    struct ir_index_map map = {0};

    append(&map, (struct ir_digit){ir_shape_elements(shape), 1});
    return map;
}

static bool same_digit(struct ir_digit a, struct ir_digit b)
{
    return a.size == b.size && a.stride == b.stride;
}

bool ir_maps_equal(const struct ir_index_map *a, const struct ir_index_map *b)
{
    for (int i = 0; a->count == b->count && i < a->count; i++)
        if (!same_digit(a->digits[i], b->digits[i]))
            return false;
    return a->count == b->count && a->count >= 0;
}

/* The digits of axis `i` are `first[i]` to `first[i + 1] - 1`. */
struct axes {
    struct ir_digit digits[IR_MAX_DIGITS + IR_MAX_RANK];
    int first[IR_MAX_RANK + 1];
};

/* False where an axis ends inside a digit that it does not divide. */
static bool split(struct ir_index_map map, const struct ir_shape *shape, struct axes *axes)
{
    int taken = 0, count = 0;

    for (int axis = 0; axis < shape->rank; axis++) {
        axes->first[axis] = count;
        for (int64_t left = shape->dims[axis]; left > 1;) {
            if (taken >= map.count)
                return false;

            struct ir_digit *digit = &map.digits[taken];
            int64_t size = IR_MIN(left, digit->size);

            if (left % size != 0 || digit->size % size != 0)
                return false;
            left /= size;
            digit->size /= size;
            axes->digits[count++] = (struct ir_digit){size, digit->stride * digit->size};
            taken += digit->size == 1;
        }
    }
    axes->first[shape->rank] = count;
    return taken == map.count;
}

static void append_axis(struct ir_index_map *map, const struct axes *axes, int64_t axis)
{
    for (int i = axes->first[axis]; i < axes->first[axis + 1]; i++)
        append(map, axes->digits[i]);
}

void ir_map_transpose(struct ir_index_map *map, const struct ir_shape *shape, const int64_t *order)
{
    struct axes axes;

    *map = split(*map, shape, &axes) ? (struct ir_index_map){0} : unknown;
    for (int i = 0; map->count >= 0 && i < shape->rank; i++)
        append_axis(map, &axes, order[i]);
}

/* Each axis grows to its length in `to`, by repeats of the whole axis or of each element. */
static void repeat(
    struct ir_index_map *map, const struct ir_shape *from, const struct ir_shape *to, bool whole)
{
    struct axes axes;
    int added = to->rank - from->rank;

    *map = split(*map, from, &axes) ? (struct ir_index_map){0} : unknown;
    append(map, (struct ir_digit){ir_shape_product(to, 0, added), 0});
    for (int axis = 0; map->count >= 0 && axis < from->rank; axis++) {
        int64_t times = to->dims[added + axis] / from->dims[axis];

        append(map, (struct ir_digit){whole ? times : 1, 0});
        append_axis(map, &axes, axis);
        append(map, (struct ir_digit){whole ? 1 : times, 0});
    }
}

void ir_map_stretch(struct ir_index_map *map, const struct ir_shape *shape, int axis, int64_t times)
{
    struct ir_shape stretched = *shape;

    stretched.dims[axis] *= times;
    repeat(map, shape, &stretched, false);
}

bool ir_axis_is_digit(
    const struct ir_index_map *map, const struct ir_shape *shape, int axis, struct ir_digit digit)
{
    struct axes axes;

    return split(*map, shape, &axes) && axes.first[axis + 1] == axes.first[axis] + 1
        && same_digit(axes.digits[axes.first[axis]], digit);
}

static bool resize_repeats(const struct ir_node *node)
{
    struct ir_resize_form form = ir_resize_form(node);
    double scales[IR_MAX_RANK];

    if (form.mode != IR_RESIZE_NEAREST || form.transform != IR_RESIZE_ASYMMETRIC
        || form.rounding != IR_RESIZE_FLOOR || form.policy != IR_RESIZE_STRETCH
        || !ir_scales_by_axis(node, scales))
        return false;
    for (int axis = 0; axis < ir_input_shape(node, 0)->rank; axis++)
        if (scales[axis] != (double)(int64_t)scales[axis])
            return false;
    return true;
}

/* A Gather along one axis, or a GatherND over the first two, that takes each element many times. */
static bool gather_repeats(const struct ir_node *node)
{
    const struct ir_tensor *indices = ir_input_constant(node, 1);
    const struct ir_shape *from = ir_input_shape(node, 0), *to = &node->outputs[0]->shape;
    int axes = ir_is(node, "Gather") ? 1 : 2, first = axes == 1 ? ir_get_axis(node) : 0;

    if (indices == NULL || from->rank != to->rank || ir_get_int(node, "batch_dims") != 0
        || (axes == 2 && (indices->shape.rank != 3 || indices->shape.dims[2] != 2)))
        return false;
    for (int64_t i = 0, count = ir_tensor_elements(indices); i < count; i++) {
        int axis = first + (int)(i % axes);
        int64_t place = i / axes / ir_shape_product(to, axis + 1, first + axes) % to->dims[axis];

        if (to->dims[axis] % from->dims[axis] != 0
            || ir_tensor_int(indices, i) != place / (to->dims[axis] / from->dims[axis]))
            return false;
    }
    return true;
}

static struct ir_value *moved_input(const struct ir_node *node)
{
    if (ir_is(node, "Mul")) {
        int side = ir_is_constant(node->inputs[0]);

        return ir_is_filled_with(node->inputs[1 - side], 1) ? node->inputs[side] : NULL;
    }
    for (int i = 1; ir_has_trait(node, IR_JOINS) && i < node->input_count; i++)
        if (node->inputs[i] != node->inputs[0])
            return NULL;
    if (ir_is_among(node, "Gather GatherND"))
        return gather_repeats(node) ? node->inputs[0] : NULL;
    if (ir_has_trait(node, IR_RESIZES))
        return resize_repeats(node) ? node->inputs[0] : NULL;
    return ir_has_trait(node, IR_RESHAPES | IR_REPEATS | IR_SHUFFLES | IR_JOINS)
            || ir_is(node, "Transpose")
        ? node->inputs[0]
        : NULL;
}

struct ir_value *ir_rearranged_input(const struct ir_node *node)
{
    if (!ir_has_trait(node, IR_MOVES | IR_RESIZES | IR_BROADCASTS) || node->place == IR_HOST
        || ir_output(node, 0) == NULL || !ir_has_fixed_shapes(node))
        return NULL;

    /* Behind an operator that is only carried, inference has checked nothing. */
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && node->inputs[i]->type == IR_UNDEFINED)
            return NULL;

    struct ir_value *input = moved_input(node);

    return ir_is_variable(input) && !ir_has_channel_grid(input)
            && ir_quant_equal(input->quant, node->outputs[0]->quant)
        ? input
        : NULL;
}

void ir_map_through(struct ir_index_map *map, const struct ir_node *node)
{
    const struct ir_shape *from = &moved_input(node)->shape, *to = &node->outputs[0]->shape;
    int64_t order[IR_MAX_RANK];

    if (ir_is(node, "Transpose")) {
        ir_perm_of(node, order);
        ir_map_transpose(map, from, order);
    } else if (ir_has_trait(node, IR_SHUFFLES)) {
        struct ir_shuffle shuffle = ir_shuffle_of(node, from);

        ir_map_transpose(map, &shuffle.split, shuffle.order);
    } else if (!ir_has_trait(node, IR_RESHAPES)) {
        repeat(map, from, to, !ir_has_trait(node, IR_RESIZES | IR_GATHERS));
    }
}

struct ir_node *ir_only_reader(const struct ir_value *value)
{
    if (value->is_output || value->uses == NULL)
        return NULL;
    IR_EACH_USE (use, value)
        if (use->node != value->uses->node)
            return NULL;
    return value->uses->node;
}

struct ir_moves ir_moves_ending_at(struct ir_node *last)
{
    struct ir_moves moves = {0};

    for (struct ir_node *node = last; moves.count < IR_MAX_MOVES;) {
        const struct ir_value *input = ir_rearranged_input(node);

        if (input == NULL)
            break;
        moves.nodes[moves.count++] = node;
        node = ir_only_reader(input) != NULL ? input->producer : NULL;
    }
    return moves;
}

struct ir_index_map ir_map_of_moves(const struct ir_moves *moves, int count)
{
    struct ir_index_map map = ir_map_identity(&moved_input(moves->nodes[count - 1])->shape);

    while (count > 0)
        ir_map_through(&map, moves->nodes[--count]);
    return map;
}
