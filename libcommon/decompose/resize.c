/* Resize in the modes and factors that a target has, or as matrix products. */
#include <string.h>

#include "libcommon/decompose/rules.h"

enum { LARGEST_STEP = 8, MAX_MATRIX_SIDE = 256 };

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

static bool says(
    const struct ir_node *node, const char *name, const char *fallback, const char *word)
{
    return strcmp(ir_attr_string(node, name, fallback), word) == 0;
}

static bool is_plain(const struct ir_node *node, double *scales)
{
    return ir_scales_by_axis(node, scales)
        && !says(node, "coordinate_transformation_mode", "", "tf_crop_and_resize")
        && says(node, "keep_aspect_ratio_policy", "stretch", "stretch");
}

struct ir_value *ir_rebuild_resize(struct ir_attempt *a, struct ir_value *x, const int *axes)
{
    const struct ir_value *given = ir_input(a->node, 2);
    bool by_scales = given != NULL && ir_shape_elements(&given->shape) > 0;
    double scales[IR_MAX_RANK];

    if (x == NULL || !is_plain(a->node, scales))
        return NULL;
    int rank = x->shape.rank;
    int64_t all[IR_MAX_RANK];
    struct ir_value *amounts = ir_build_zeros(a->b, by_scales ? IR_F32 : IR_I64, IR_SHAPE(rank));
    for (int i = 0; amounts != NULL && i < rank; i++) {
        double size = (double)(axes[i] < 0 ? x->shape.dims[i] : a->y->shape.dims[axes[i]]);
        ir_tensor_set_real(&amounts->tensor, i,
            !by_scales        ? size
                : axes[i] < 0 ? 1
                              : scales[axes[i]]);
        all[i] = i;
    }

    struct ir_value *inputs[] = {x, NULL, by_scales ? amounts : NULL, by_scales ? NULL : amounts};
    struct ir_value *y = ir_rebuild(a, IR_COUNT(inputs), inputs, IR_INT_ARRAY("axes", rank, all));
    if (y != NULL && y->producer != NULL)
        ir_attr_remove(y->producer, "axes");
    return y;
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
        repeats |= says(node, "mode", "nearest", "nearest")
            && says(
                node, "coordinate_transformation_mode", "half_pixel", repetitions[i].coordinates)
            && says(node, "nearest_mode", "round_prefer_floor", repetitions[i].rounding);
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
    struct ir_value *scales = ir_build_filled(a->b, IR_F32, IR_SHAPE(IR_IMAGE_RANK), 1);
    int spelling = a->variant % SPELLINGS;

    for (int i = 0; scales != NULL && i < 2; i++)
        ir_tensor_set_int(&scales->tensor, 2 + i, factors[i]);
    return IR_BUILD(a->b, "Resize", IR_IN(x, NULL, scales),
        IR_WITH(IR_TEXT("mode", "nearest"),
            IR_TEXT("coordinate_transformation_mode", repetitions[spelling].coordinates),
            IR_TEXT("nearest_mode", repetitions[spelling].rounding)));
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
        || (ir_is(a->node, "Resize")
            && (!only_repeats(a, factors) || a->x->shape.dims[2] * a->x->shape.dims[3] > 1)))
        return NULL;
    return IR_OP(a->b, "Add", a->x, ir_build_zeros(a->b, a->y->type, a->y->shape));
}

/* What the Resize does along one axis of an image, found by resizing an identity matrix. */
static struct ir_value *matrix_for(struct ir_attempt *a, int axis)
{
    int64_t side = a->x->shape.dims[axis];
    struct ir_value *identity = ir_build_zeros(a->b, a->x->type, IR_SHAPE(1, 1, side, side));
    int axes[] = {-1, -1, -1, -1};

    for (int64_t i = 0; identity != NULL && i < side; i++)
        ir_tensor_set_real(&identity->tensor, i * side + i, 1);
    axes[axis] = axis;

    struct ir_value *matrix = ir_rebuild_resize(a, identity, axes);
    return matrix != NULL
        ? ir_build_reshape(a->b, matrix, IR_SHAPE(matrix->shape.dims[2], matrix->shape.dims[3]))
        : NULL;
}

static struct ir_value *resize_as_products(struct ir_attempt *a)
{
    struct ir_axes axes = ir_axes_worked_on(a->node);
    struct ir_value *x = a->x;

    if (x->shape.rank != IR_IMAGE_RANK || axes.count == 0 || axes.items[0] < 2)
        return NULL;
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i];
        struct ir_value *matrix =
            IR_MAX(a->x->shape.dims[axis], a->y->shape.dims[axis]) <= MAX_MATRIX_SIDE
            ? matrix_for(a, axis)
            : NULL;
        if (matrix == NULL)
            return NULL;
        x = axis == 2 ? IR_OP(a->b, "MatMul", matrix, x) : IR_OP(a->b, "MatMul", x, matrix);
        if (!ir_keep_if_legal(a, x))
            return NULL;
    }
    return x;
}

const struct ir_decomposition ir_resize_forms[] = {
    {"respell-resize", "a Resize that repeats elements takes other modes, or smaller steps",
        "Resize", respell_repetition, IR_FITTING | IR_ON_CODES, 2 * SPELLINGS},
    {"broadcast-as-add", "an Expand, or a Resize of one pixel, becomes an Add of zeros",
        "Expand Resize", broadcast_as_add, IR_FITTING | IR_ON_REALS},
    {"resize-as-matmul", "a small Resize becomes products with constant matrices", "Resize",
        resize_as_products, IR_FITTING | IR_ON_REALS},
    {0},
};
