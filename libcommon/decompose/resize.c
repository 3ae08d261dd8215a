/* Resize in the modes and factors that a target has, or as matrix products. */
#include "libcommon/ops/resize.h"
#include "libcommon/decompose/rules.h"

enum { LARGEST_STEP = 8, SMALL_SIDE = 256, LARGEST_SIDE = 1 << 13 };

/* Each of these repeats every element, for a whole factor. */
static const struct {
    const char *coordinates, *rounding;
} repetitions[] = {
    {"asymmetric", "floor"},
    {"half_pixel", "round_prefer_ceil"},
    {"half_pixel", "round_prefer_floor"},
    {"pytorch_half_pixel", "round_prefer_ceil"},
    {"pytorch_half_pixel", "round_prefer_floor"},
};

enum { SPELLINGS = 3 };

static bool is_plain(const struct ir_node *node, double *scales)
{
    struct ir_resize_form form = ir_resize_form(node);

    return ir_scales_by_axis(node, scales) && form.transform != IR_RESIZE_CROP
        && form.policy == IR_RESIZE_STRETCH;
}

struct ir_value *ir_rebuild_resize(struct ir_attempt *a, struct ir_value *x, const int *axes)
{
    const struct ir_value *given = ir_input(a->node, 2);
    bool by_scales = given != NULL && ir_shape_elements(&given->shape) > 0;
    double scales[IR_MAX_RANK];

    if (x == NULL || !is_plain(a->node, scales))
        return NULL;
    int rank = x->shape.rank;
    struct ir_value *amounts = ir_build_zeros(a->b, by_scales ? IR_F32 : IR_I64, IR_SHAPE(rank));
    for (int i = 0; amounts != NULL && i < rank; i++) {
        double size = (double)(axes[i] < 0 ? x->shape.dims[i] : a->y->shape.dims[axes[i]]);
        ir_tensor_set_real(&amounts->tensor, i,
            !by_scales        ? size
                : axes[i] < 0 ? 1
                              : scales[axes[i]]);
    }

    struct ir_value *inputs[] = {x, NULL, by_scales ? amounts : NULL, by_scales ? NULL : amounts};
    return ir_rebuild_without(a, IR_COUNT(inputs), inputs, IR_WORDS("axes"));
}

/* The whole factors of a Resize of an image that only repeats its elements. */
static bool only_repeats(const struct ir_attempt *a, int64_t *factors)
{
    const struct ir_node *node = a->node;
    double scales[IR_MAX_RANK];
    bool repeats = false;

    if (a->x->shape.rank != IR_IMAGE_RANK || !is_plain(node, scales) || scales[0] != 1
        || scales[1] != 1)
        return false;
    for (int i = 0; i < IR_COUNT(repetitions); i++)
        repeats |= ir_word_is(node, "mode", "nearest")
            && ir_word_is(node, "coordinate_transformation_mode", repetitions[i].coordinates)
            && ir_word_is(node, "nearest_mode", repetitions[i].rounding);
    for (int i = 0; i < 2; i++) {
        factors[i] = a->y->shape.dims[2 + i] / a->x->shape.dims[2 + i];
        if (a->x->shape.dims[2 + i] > 1
            && (scales[2 + i] != (double)factors[i] || (factors[i] > 1 && !repeats)))
            return false;
    }
    return true;
}

static struct ir_value *repeat(struct ir_attempt *a, struct ir_value *x, const int64_t *factors)
{
    int spelling = a->variant % SPELLINGS;

    return ir_build_upsampling(
        a->b, x, factors, repetitions[spelling].coordinates, repetitions[spelling].rounding);
}

/* Variants: each spelling in one step, then in doublings. */
static struct ir_value *respell_repetition(struct ir_attempt *a)
{
    int64_t factors[2];
    struct ir_value *x = a->x;

    if (!only_repeats(a, factors))
        return NULL;
    while (a->variant >= SPELLINGS && factors[0] % 2 == 0 && factors[1] % 2 == 0
        && IR_MAX(factors[0], factors[1]) > LARGEST_STEP) {
        x = ir_on_grid_of(a->x, repeat(a, x, (int64_t[]){2, 2}));
        factors[0] /= 2;
        factors[1] /= 2;
    }
    return a->variant < SPELLINGS || x != a->x ? repeat(a, x, factors) : NULL;
}

static struct ir_value *broadcast_as_add(struct ir_attempt *a)
{
    int64_t factors[2];

    if (ir_shape_elements(&a->y->shape) > IR_MAX_NEW_WEIGHTS
        || (ir_has_trait(a->node, IR_RESIZES)
            && (!only_repeats(a, factors) || a->x->shape.dims[2] * a->x->shape.dims[3] > 1)))
        return NULL;
    return IR_OP(a->b, "Add", a->x, ir_build_zeros(a->b, a->y->type, a->y->shape));
}

/* A Resize is linear along each axis, so what it makes of an identity matrix is its matrix. */
static struct ir_value *matrix_for(struct ir_attempt *a, int axis, bool on_the_left)
{
    struct ir_value *identity = ir_build_identities(a->b, a->x->type, a->x->shape.dims[axis], 1);
    struct ir_value *matrix =
        ir_rebuild_resize(a, identity, on_the_left ? (int[]){axis, -1} : (int[]){-1, axis});

    return ir_is_constant(matrix) ? matrix : NULL;
}

/* No matrix has a side longer than `largest`. */
static struct ir_value *by_matrices(struct ir_attempt *a, int64_t largest)
{
    struct ir_axes axes = ir_axes_worked_on(a->node);
    struct ir_value *x = a->x;
    int last = x->shape.rank - 1;

    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i];
        struct ir_value *matrix = IR_MAX(a->x->shape.dims[axis], a->y->shape.dims[axis]) <= largest
            ? matrix_for(a, axis, axis == last - 1)
            : NULL;
        if (matrix == NULL)
            return NULL;
        x = axis == last - 1 ? IR_OP(a->b, "MatMul", matrix, x)
                             : IR_OP(a->b, "MatMul", ir_build_swapped(a->b, x, axis, last), matrix);
        if (a->legalizer->for_accelerator && !ir_keep_if_legal(a, x))
            return NULL;
        x = axis < last - 1 ? ir_build_swapped(a->b, x, axis, last) : x;
    }
    return axes.count > 0 ? x : NULL;
}

static struct ir_value *resize_small_image(struct ir_attempt *a)
{
    return a->x->shape.rank == IR_IMAGE_RANK && ir_axes_worked_on(a->node).items[0] >= 2
        ? by_matrices(a, SMALL_SIDE)
        : NULL;
}

static struct ir_value *resize_by_matrices(struct ir_attempt *a)
{
    return by_matrices(a, LARGEST_SIDE);
}

static struct ir_value *nearest_by_gathers(struct ir_attempt *a)
{
    struct ir_axes axes = ir_axes_worked_on(a->node);
    struct ir_value *x = a->x;

    if (!ir_word_is(a->node, "mode", "nearest") || axes.count == 0)
        return NULL;
    for (int i = 0; i < axes.count && x != NULL; i++) {
        int axis = (int)axes.items[i];
        struct ir_value *places =
            ir_rebuild_resize(a, ir_build_count(a->b, &IR_SHAPE(a->x->shape.dims[axis]), 0), &axis);

        if (places == NULL)
            return NULL;
        x = ir_on_grid_of(
            x, IR_BUILD(a->b, "Gather", IR_IN(x, places), IR_WITH(IR_INT("axis", axis))));
    }
    return x;
}

const struct ir_decomposition ir_resize_forms[] = {
    {"respell-resize", "a Resize that repeats elements takes other modes, or smaller steps",
        "Resize", respell_repetition, IR_FITTING | IR_ON_CODES, 2 * SPELLINGS},
    {"broadcast-as-add", "an Expand, or a Resize of one pixel, becomes an Add of zeros",
        "Expand Resize", broadcast_as_add, IR_FITTING | IR_ON_REALS},
    {"resize-as-matmul", "a small Resize becomes products with constant matrices", "Resize",
        resize_small_image, IR_FITTING | IR_ADDS_ZERO_WEIGHTS | IR_ON_REALS},
    {"resize-by-gathers", "a Resize to the nearest element becomes a Gather for each axis",
        "Resize", nearest_by_gathers, IR_COSTLY | IR_ON_CODES},
    {"resize-by-matrices", "a Resize of any rank becomes products with constant matrices", "Resize",
        resize_by_matrices, IR_COSTLY | IR_ADDS_ZERO_WEIGHTS | IR_ON_REALS},
    {0},
};
