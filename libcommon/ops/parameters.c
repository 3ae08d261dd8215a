#include "libcommon/ops/parameters.h"

#include "libcommon/ops/op.h"

struct ir_product_form ir_product_form(const struct ir_node *node)
{
    bool scales = ir_attribute_spec(node, "beta") != NULL;

    return (struct ir_product_form){{ir_get_flag(node, "transA"), ir_get_flag(node, "transB")},
        scales ? ir_get_float(node, "alpha") : 1, scales ? ir_get_float(node, "beta") : 1,
        ir_attribute_spec(node, "group") != NULL ? ir_get_int(node, "group") : 1};
}

bool ir_is_variable(const struct ir_value *value)
{
    return value != NULL && !ir_is_constant(value);
}

bool ir_is_real_activation(const struct ir_value *value)
{
    return ir_is_variable(value) && ir_type_is_float(value->type);
}

bool ir_has_static_outputs(const struct ir_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && !ir_shape_is_static(&node->outputs[i]->shape))
            return false;
    return true;
}

bool ir_has_fixed_shapes(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const struct ir_value *value =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (ir_is_variable(value)
            && (value->type == IR_SEQUENCE || ir_shape_elements(&value->shape) <= 0))
            return false;
    }
    return true;
}

static bool normalize(int64_t *axes, int count, int rank)
{
    for (int i = 0; i < count; i++) {
        axes[i] += axes[i] < 0 ? rank : 0;
        if (axes[i] < 0 || axes[i] >= rank)
            return false;
    }
    return count >= 0;
}

/* Those that a constant input lists, or the first `count` when it is absent or empty. -1 if
 * unknown. */
static int listed_axes(const struct ir_node *node, int index, int count, int64_t *axes)
{
    const struct ir_value *list = ir_input(node, index);

    if (list != NULL && ir_shape_elements(&list->shape) != 0)
        count = ir_constant_ints(list, axes, IR_MAX_RANK);
    else
        for (int i = 0; i < count; i++)
            axes[i] = i;
    return normalize(axes, count, ir_input_shape(node, 0)->rank) ? count : -1;
}

bool ir_slice_by_axis(const struct ir_node *node, int64_t *starts, int64_t *steps)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t firsts[IR_MAX_RANK], strides[IR_MAX_RANK], axes[IR_MAX_RANK];
    int count = ir_constant_ints(ir_input(node, 1), firsts, IR_MAX_RANK);
    bool has_steps = ir_input(node, 4) != NULL;

    if (count < 0 || ir_input_constant(node, 2) == NULL
        || listed_axes(node, 3, count, axes) != count
        || (has_steps && ir_constant_ints(ir_input(node, 4), strides, IR_MAX_RANK) != count))
        return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        starts[axis] = 0;
        steps[axis] = 1;
    }
    for (int i = 0; i < count; i++) {
        int64_t size = shape->dims[axes[i]], first = firsts[i] + (firsts[i] < 0 ? size : 0);
        starts[axes[i]] = IR_MAX(0, IR_MIN(first, size - 1));
        steps[axes[i]] = has_steps ? strides[i] : 1;
    }
    return true;
}

bool ir_pads_by_axis(const struct ir_node *node, int64_t *begins, int64_t *ends)
{
    int rank = ir_input_shape(node, 0)->rank;
    int64_t pads[2 * IR_MAX_RANK], axes[IR_MAX_RANK];
    int count = listed_axes(node, 3, rank, axes);

    if (count < 0 || ir_constant_ints(ir_input(node, 1), pads, IR_COUNT(pads)) != 2 * count)
        return false;
    for (int axis = 0; axis < rank; axis++)
        begins[axis] = ends[axis] = 0;
    for (int i = 0; i < count; i++) {
        begins[axes[i]] = pads[i];
        ends[axes[i]] = pads[count + i];
    }
    return true;
}

bool ir_scales_by_axis(const struct ir_node *node, double *scales)
{
    const struct ir_shape *from = ir_input_shape(node, 0), *to = &node->outputs[0]->shape;
    const struct ir_tensor *given = ir_input_constant(node, 2);
    int count = 0;
    const int64_t *axes = ir_attr_ints(node, "axes", &count);

    if (from->rank != to->rank || ir_is_variable(ir_input(node, 2)))
        return false;
    for (int axis = 0; axis < from->rank; axis++)
        scales[axis] = (double)to->dims[axis] / (double)from->dims[axis];
    for (int64_t i = 0; given != NULL && i < ir_tensor_elements(given); i++) {
        int64_t axis = i < count ? axes[i] : i;
        if (!normalize(&axis, 1, from->rank))
            return false;
        scales[axis] = ir_tensor_real(given, i);
    }
    return true;
}

void ir_perm_of(const struct ir_node *node, int64_t *order)
{
    int rank = ir_input_shape(node, 0)->rank, count = 0;
    const int64_t *perm = ir_attr_ints(node, "perm", &count);

    for (int axis = 0; axis < rank; axis++)
        order[axis] = count == rank ? perm[axis] + (perm[axis] < 0 ? rank : 0) : rank - 1 - axis;
}

/* Others have an `axis` too, but of their scales, their result or a sequence's items. */
static bool works_along_axis(const struct ir_node *node)
{
    return ir_attribute_spec(node, "axis") != NULL
        && ir_has_trait(node, IR_MOVES | IR_SCATTERS | IR_RANKS | IR_ALONG_ROWS | IR_NORMALIZES);
}

static void mark_axes(const struct ir_node *node, bool *marked)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);
    int64_t first[IR_MAX_RANK], second[IR_MAX_RANK];
    double scales[IR_MAX_RANK];

    if (ir_has_trait(node, IR_REDUCES)) {
        bool all = !ir_get_flag(node, "noop_with_empty_axes");
        for (int i = listed_axes(node, 1, all ? shape->rank : 0, first) - 1; i >= 0; i--)
            marked[first[i]] = true;
    } else if (ir_is(node, "Slice") && ir_slice_by_axis(node, first, second)) {
        for (int axis = 0; axis < shape->rank; axis++)
            marked[axis] =
                second[axis] != 1 || node->outputs[0]->shape.dims[axis] != shape->dims[axis];
    } else if (ir_is(node, "Pad") && ir_pads_by_axis(node, first, second)) {
        for (int axis = 0; axis < shape->rank; axis++)
            marked[axis] = first[axis] != 0 || second[axis] != 0;
    } else if (ir_has_trait(node, IR_RESIZES) && ir_scales_by_axis(node, scales)) {
        for (int axis = 0; axis < shape->rank; axis++)
            marked[axis] = scales[axis] != 1;
    }
    if (works_along_axis(node)) {
        int64_t axis = ir_get_int(node, "axis");
        if (normalize(&axis, 1, shape->rank))
            marked[axis] = true;
    }
}

struct ir_axes ir_axes_worked_on(const struct ir_node *node)
{
    bool marked[IR_MAX_RANK] = {0};
    struct ir_axes axes = {0};

    mark_axes(node, marked);
    for (int axis = 0; axis < IR_MAX_RANK; axis++)
        if (marked[axis])
            axes.items[axes.count++] = axis;
    return axes;
}
