/* Reductions as pools, convolutions and trees. */
#include "libcommon/decompose/rules.h"

struct reduction {
    bool reduced[IR_MAX_RANK];
    int last_reduced, last_kept;
    int64_t length;
};

static bool read_reduction(const struct ir_attempt *a, struct reduction *r)
{
    struct ir_axes axes = ir_axes_worked_on(a->node);

    *r = (struct reduction){.length = 1};
    for (int i = 0; i < axes.count; i++) {
        r->reduced[axes.items[i]] = true;
        r->length *= a->x->shape.dims[axes.items[i]];
    }
    for (int axis = 0; axis < a->x->shape.rank; axis++)
        *(r->reduced[axis] ? &r->last_reduced : &r->last_kept) = axis;
    return axes.count > 0;
}

/* Rank 4, with the reduced axes as the channels or as the plane, and the others as the rest. */
static struct ir_layout arranged(
    const struct ir_attempt *a, const struct reduction *r, bool as_channels)
{
    const struct ir_shape *shape = &a->x->shape;
    int slots[IR_MAX_RANK], last = as_channels ? r->last_kept : r->last_reduced;

    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis == 0 && !r->reduced[0]
            && (shape->dims[0] == ir_batch_of(a) || shape->dims[0] == 1))
            slots[axis] = 0;
        else
            slots[axis] = r->reduced[axis] == as_channels ? 1 : 2 + (axis == last);
    }
    return ir_layout_by_slots(shape, slots, NULL, IR_IMAGE_RANK);
}

static struct ir_value *as_output(struct ir_attempt *a, struct ir_value *y)
{
    return ir_build_reshape(a->b, y, a->y->shape);
}

/* One axis suits a convolution, unless it is the height or width of an image. */
static bool suits_convolution(const struct ir_attempt *a, const struct reduction *r)
{
    struct ir_layout layout = arranged(a, r, true);

    return r->length == a->x->shape.dims[r->last_reduced]
        && (a->x->shape.rank != IR_IMAGE_RANK || !ir_layout_transposes(a->x, &layout));
}

static struct ir_value *by_convolution(struct ir_attempt *a, const struct reduction *r)
{
    struct ir_layout layout = arranged(a, r, true);
    struct ir_window window = ir_unit_window();
    double weight = ir_has_trait(a->node, IR_AVERAGES) ? 1.0 / (double)r->length : 1;

    if (r->length > IR_MAX_NEW_WEIGHTS)
        return NULL;
    struct ir_value *inputs[3] = {ir_build_layout(a->b, a->x, &layout)};
    inputs[1] = ir_build_filled(a->b, a->x->type, IR_SHAPE(1, r->length, 1, 1), weight);
    return as_output(a, ir_build_convolution(a, inputs, &window));
}

static struct ir_value *by_global_pool(struct ir_attempt *a, const struct reduction *r)
{
    struct ir_layout layout = arranged(a, r, false);
    struct ir_value *y =
        IR_OP(a->b, ir_has_trait(a->node, IR_TAKES_LARGEST) ? "GlobalMaxPool" : "GlobalAveragePool",
            ir_build_layout(a->b, a->x, &layout));

    ir_on_grid_of(a->y, y);
    return as_output(a, ir_affine(a, y, ir_has_trait(a->node, IR_SUMS) ? (double)r->length : 1, 0));
}

static struct ir_value *as_convolution(struct ir_attempt *a)
{
    struct reduction r;

    return read_reduction(a, &r) && suits_convolution(a, &r) ? by_convolution(a, &r) : NULL;
}

/* A window that spans the height or the width of an image, which needs no change of layout. */
static struct ir_value *by_window(struct ir_attempt *a, const struct reduction *r)
{
    struct ir_window w = ir_unit_window();

    if (a->x->shape.rank != IR_IMAGE_RANK || r->reduced[0] || r->reduced[1]
        || r->reduced[2] == r->reduced[3] || a->on_codes)
        return NULL;
    w.kernel[r->reduced[3]] = r->length;
    struct ir_value *y =
        ir_build_window(a, ir_has_trait(a->node, IR_TAKES_LARGEST) ? "MaxPool" : "AveragePool",
            (struct ir_value *[3]){a->x}, &w, true);
    if (!ir_keep_if_legal(a, y))
        return NULL;
    return as_output(a, ir_affine(a, y, ir_has_trait(a->node, IR_SUMS) ? (double)r->length : 1, 0));
}

static struct ir_value *as_pool(struct ir_attempt *a)
{
    struct reduction r;

    if (!read_reduction(a, &r) || (a->on_codes && ir_has_trait(a->node, IR_SUMS)))
        return NULL;
    struct ir_value *y = by_window(a, &r);
    return y != NULL ? y : by_global_pool(a, &r);
}

/* The two halves overlap when the length is odd, which a maximum does not mind. */
static struct ir_value *as_tree(struct ir_attempt *a)
{
    struct reduction r;

    if (!read_reduction(a, &r) || !suits_convolution(a, &r)
        || !ir_quant_equal(a->x->quant, a->y->quant))
        return NULL;

    struct ir_layout layout = arranged(a, &r, true);
    struct ir_value *x = ir_build_layout(a->b, a->x, &layout);
    for (int64_t length = r.length, half; length > 1; length = half) {
        half = IR_CEIL_DIV(length, 2);
        struct ir_value *front = ir_build_slice(a->b, x, 1, 0, half);
        struct ir_value *back = ir_build_slice(a->b, x, 1, length - half, length);
        x = ir_on_grid_of(a->x,
            IR_OP(a->b, ir_has_trait(a->node, IR_TAKES_LARGEST) ? "Max" : "Min", front, back));
    }
    return as_output(a, x);
}

static struct ir_value *minimum_by_maximum(struct ir_attempt *a)
{
    struct ir_value *negated = ir_affine(a, a->x, -1, 0);

    return ir_affine(a,
        IR_BUILD(a->b, "ReduceMax", IR_IN(negated, ir_input(a->node, 1)), .attributes_of = a->node),
        -1, 0);
}

const struct ir_decomposition ir_reduction_forms[] = {
    {"reduce-as-conv", "a sum or mean along one axis becomes a 1x1 convolution",
        "ReduceMean ReduceSum", as_convolution, IR_FITTING | IR_ON_REALS},
    {"reduce-as-tree", "an extreme along the channels becomes a tree of Max or Min",
        "ReduceMax ReduceMin", as_tree, IR_FITTING | IR_ON_REALS | IR_ON_CODES},
    {"reduce-as-pool", "a sum, mean or maximum becomes a pool", "ReduceMean ReduceSum ReduceMax",
        as_pool, IR_FITTING | IR_ON_REALS | IR_ON_CODES},
    {"min-by-max", "ReduceMin becomes the negated ReduceMax of the negation", "ReduceMin",
        minimum_by_maximum, IR_FITTING | IR_ON_REALS},
    {0},
};
