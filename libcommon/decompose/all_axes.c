/* Pads and Resizes that name some axes, or leave sizes to a policy, with every axis spelled out. */
#include <math.h>
#include <string.h>

#include "libcommon/decompose/rules.h"
#include "libcommon/ops/resize.h"

#define POLICY "keep_aspect_ratio_policy"

/* Some axes of a node's first input. */
struct chosen_axes {
    int rank, count;
    int64_t axes[IR_MAX_RANK];
};

static bool count_from_front(struct chosen_axes *chosen)
{
    for (int i = 0; i < chosen->count; i++) {
        chosen->axes[i] = ir_axis_from_front(chosen->axes[i], chosen->rank);
        if (chosen->axes[i] < 0 || chosen->axes[i] >= chosen->rank)
            return false;
    }
    return chosen->count > 0;
}

/* `given` has a run of entries for the chosen axes for each run of `others`, which has all axes. */
static struct ir_value *for_all_axes(struct ir_builder *b, const struct chosen_axes *chosen,
    struct ir_value *given, struct ir_value *others)
{
    int64_t places[2 * IR_MAX_RANK];
    int length = others != NULL ? (int)others->shape.dims[0] : 0;

    for (int i = 0; i < length; i++)
        places[i] = i;
    for (int run = 0; run * chosen->rank < length; run++)
        for (int i = 0; i < chosen->count; i++)
            places[run * chosen->rank + chosen->axes[i]] = length + run * chosen->count + i;

    struct ir_value *both = IR_BUILD(b, "Concat", IR_IN(others, given), IR_WITH(IR_INT("axis", 0)));

    return IR_OP(b, "Gather", both, ir_build_ints(b, length, places));
}

static struct ir_value *pad_all_axes(struct ir_attempt *a)
{
    struct chosen_axes chosen = {.rank = a->x->shape.rank};

    chosen.count = ir_constant_ints(ir_input(a->node, 3), chosen.axes, IR_MAX_RANK);
    if (!count_from_front(&chosen))
        return NULL;

    struct ir_value *zeros = ir_build_zeros(a->b, IR_I64, IR_SHAPE(2 * chosen.rank));
    struct ir_value *pads = for_all_axes(a->b, &chosen, ir_input(a->node, 1), zeros);

    return IR_BUILD(a->b, "Pad", IR_IN(a->x, pads, ir_input(a->node, 2)), .attributes_of = a->node);
}

static struct ir_value *resize_all_axes(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *roi = ir_input(a->node, 1);
    struct ir_value *scales = ir_input(a->node, 2), *sizes = ir_input(a->node, 3);
    struct chosen_axes chosen = {.rank = x->shape.rank};
    const int64_t *axes = ir_attr_ints(a->node, "axes", &chosen.count);

    if (axes == NULL || chosen.count > chosen.rank
        || (sizes != NULL && !ir_word_is(a->node, POLICY, "stretch")))
        return NULL;
    memcpy(chosen.axes, axes, chosen.count * sizeof *axes);
    if (!count_from_front(&chosen))
        return NULL;
    if (roi != NULL) {
        struct ir_value *whole = ir_build_zeros(a->b, roi->type, IR_SHAPE(2 * chosen.rank));

        for (int axis = 0; whole != NULL && axis < chosen.rank; axis++)
            ir_tensor_set_real(&whole->tensor, chosen.rank + axis, 1);
        roi = for_all_axes(a->b, &chosen, roi, whole);
    }
    if (scales != NULL)
        scales = for_all_axes(
            a->b, &chosen, scales, ir_build_filled(a->b, IR_F32, IR_SHAPE(chosen.rank), 1));
    if (sizes != NULL)
        sizes = for_all_axes(a->b, &chosen, sizes, IR_OP(a->b, "Shape", x));
    return ir_rebuild_without(
        a, 4, (struct ir_value *[]){x, roi, scales, sizes}, IR_WORDS("axes", POLICY));
}

/* The one scale that a policy gives the chosen axes. */
static float common_scale(const struct ir_node *node, const struct chosen_axes *chosen)
{
    bool fits_inside = ir_word_is(node, POLICY, "not_larger");
    float common = fits_inside ? INFINITY : 0;

    for (int i = 0; i < chosen->count; i++)
        common = (fits_inside ? fminf : fmaxf)(common,
            (float)ir_tensor_int(ir_input_constant(node, 3), i)
                / (float)ir_input_shape(node, 0)->dims[chosen->axes[i]]);
    return common;
}

/*
 * A policy rounds a length where a scale rounds it down. Edges repeat in any case, so a longer
 * input gives the missing element.
 */
static struct ir_value *by_common_scale(
    struct ir_attempt *a, const struct chosen_axes *chosen, float scale)
{
    struct ir_resize_form form = ir_resize_form(a->node);
    struct ir_value *x = a->x, *scales = ir_build_filled(a->b, IR_F32, IR_SHAPE(chosen->rank), 1);
    int64_t pads[2 * IR_MAX_RANK] = {0};
    bool is_short = false;
    bool needs_own_edge = form.excludes_outside || form.transform == IR_RESIZE_HALF_PIXEL_SYMMETRIC
        || form.transform == IR_RESIZE_CROP || form.transform == IR_RESIZE_ALIGN_CORNERS;

    for (int i = 0; scales != NULL && i < chosen->count; i++) {
        int64_t axis = chosen->axes[i];

        ir_tensor_set_real(&scales->tensor, axis, scale);
        needs_own_edge |= a->y->shape.dims[axis] == 1;
        if ((double)x->shape.dims[axis] * scale < (double)a->y->shape.dims[axis]) {
            pads[chosen->rank + axis] = (int64_t)ceilf(1 / scale);
            is_short = true;
        }
    }
    if (ir_input(a->node, 1) != NULL || (is_short && needs_own_edge))
        return NULL;
    if (is_short)
        x = IR_BUILD(a->b, "Pad", IR_IN(x, ir_build_ints(a->b, 2 * chosen->rank, pads)),
            IR_WITH(IR_TEXT("mode", "edge")));
    x = ir_rebuild_without(
        a, 4, (struct ir_value *[]){x, NULL, scales, NULL}, IR_WORDS("axes", POLICY));
    for (int axis = 0; axis < chosen->rank; axis++)
        x = ir_build_slice(a->b, x, axis, 0, a->y->shape.dims[axis]);
    return x;
}

static struct ir_value *settle_aspect_policy(struct ir_attempt *a)
{
    const struct ir_shape *shape = &a->x->shape, *result = &a->y->shape;
    struct ir_resize_form form = ir_resize_form(a->node);
    struct chosen_axes chosen = {.rank = shape->rank};
    const int64_t *axes = ir_attr_ints(a->node, "axes", &chosen.count);

    if (form.policy == IR_RESIZE_STRETCH)
        return NULL;
    if (ir_input(a->node, 3) == NULL) /* it says nothing of scales */
        return ir_rebuild_without(a, 0, NULL, IR_WORDS(POLICY));
    if (ir_input_constant(a->node, 3) == NULL || !ir_has_fixed_shapes(a->node))
        return NULL;
    chosen.count = (int)ir_tensor_elements(ir_input_constant(a->node, 3));
    for (int i = 0; i < chosen.count; i++)
        chosen.axes[i] = axes != NULL ? axes[i] : i;
    if (!count_from_front(&chosen))
        return NULL;

    float scale = common_scale(a->node, &chosen);
    bool is_whole = true;
    int64_t sizes[IR_MAX_RANK];

    for (int i = 0; i < chosen.count; i++) {
        sizes[i] = result->dims[chosen.axes[i]];
        is_whole &= (float)sizes[i] / (float)shape->dims[chosen.axes[i]] == scale;
    }
    if (!is_whole && (form.transform != IR_RESIZE_ALIGN_CORNERS || form.antialias))
        return by_common_scale(a, &chosen, scale);

    struct ir_value *inputs[] = {
        a->x, a->node->inputs[1], NULL, ir_build_ints(a->b, chosen.count, sizes)};
    return ir_rebuild_without(a, IR_COUNT(inputs), inputs, IR_WORDS(POLICY));
}

/* The two differ only where a scale gives no whole length. */
static struct ir_value *drop_symmetry(struct ir_attempt *a)
{
    struct ir_resize_form form = ir_resize_form(a->node);

    if (form.transform != IR_RESIZE_HALF_PIXEL_SYMMETRIC || ir_input(a->node, 3) == NULL
        || form.policy != IR_RESIZE_STRETCH)
        return NULL;
    return ir_rebuild(a, 0, NULL, IR_TEXT("coordinate_transformation_mode", "half_pixel"));
}

const struct ir_decomposition ir_all_axes_forms[] = {
    {"pad-all-axes", "a Pad lists amounts for every axis", "Pad", pad_all_axes,
        IR_GENERAL | IR_ANY_SHAPES | IR_ON_CODES},
    {"settle-aspect-policy", "a Resize's policy on the aspect ratio becomes plain sizes or scales",
        "Resize", settle_aspect_policy, IR_GENERAL | IR_ANY_SHAPES},
    {"drop-symmetry", "a Resize to given sizes does without the symmetric transform", "Resize",
        drop_symmetry, IR_GENERAL | IR_ANY_SHAPES | IR_ON_CODES},
    {"resize-all-axes", "a Resize lists amounts for every axis", "Resize", resize_all_axes,
        IR_GENERAL | IR_ANY_SHAPES | IR_ON_CODES},
    {0},
};
