/* GridSample as plain gathers. */
#include "libcommon/decompose/rules.h"

enum { MOST_TAPS = 4, MOST_SAMPLED_AXES = 3 };

/* The pixels along one axis that each sample reads. An index has the axis's stride in it. */
struct taps {
    int count;
    struct ir_value *indices[MOST_TAPS], *weights[MOST_TAPS];
};

static struct ir_value *inside(struct ir_builder *b, struct ir_value *pixel, int64_t length)
{
    return ir_build_with(b, "Min", ir_build_with(b, "Max", pixel, 0), (double)(length - 1));
}

/* With aligned corners the mirrors stand on the edge pixels, and otherwise just outside them. */
static struct ir_value *reflected(
    struct ir_builder *b, struct ir_value *pixel, int64_t length, bool aligns)
{
    double period = 2 * (double)IR_MAX(length - aligns, 1);
    struct ir_value *laps = IR_OP(b, "Floor", ir_build_with(b, "Div", pixel, period));
    struct ir_value *forth = IR_OP(b, "Sub", pixel, ir_build_with(b, "Mul", laps, period));

    return IR_OP(
        b, "Min", forth, ir_build_with(b, "Add", IR_OP(b, "Neg", forth), period - !aligns));
}

/* Keys' kernel with a = -0.75 at each of four taps, as a cubic in the position's fraction. */
static struct ir_value *cubic_weight(struct ir_builder *b, struct ir_value *fraction, int tap)
{
    static const double coefficients[MOST_TAPS][4] = {
        {-0.75, 1.5, -0.75, 0}, {1.25, -2.25, 0, 1}, {-1.25, 1.5, 0.75, 0}, {0.75, -0.75, 0, 0}};
    struct ir_value *sum = ir_build_with(b, "Mul", fraction, coefficients[tap][0]);

    for (int i = 1; i < 4; i++) {
        if (coefficients[tap][i] != 0)
            sum = ir_build_with(b, "Add", sum, coefficients[tap][i]);
        if (i < 3)
            sum = IR_OP(b, "Mul", sum, fraction);
    }
    return sum;
}

static void add_tap(struct ir_builder *b, struct taps *taps, int axis, struct ir_value *pixel,
    struct ir_value *weight)
{
    const struct ir_node *node = b->source;
    const struct ir_shape *image = ir_input_shape(node, 0);
    int64_t length = image->dims[axis], stride = ir_shape_product(image, axis + 1, image->rank);
    bool reflects = ir_word_is(node, "padding_mode", "reflection");

    if (reflects)
        pixel = reflected(b, pixel, length, ir_get_flag(node, "align_corners"));

    struct ir_value *nearest = inside(b, pixel, length), *index = ir_build_cast(b, nearest, IR_I64);

    if (!reflects && !ir_word_is(node, "padding_mode", "border"))
        weight = IR_OP(b, "Mul", weight,
            ir_build_cast(b, IR_OP(b, "Equal", pixel, nearest), ir_input(node, 1)->type));
    taps->indices[taps->count] =
        stride > 1 ? ir_build_with(b, "Mul", index, (double)stride) : index;
    taps->weights[taps->count++] = weight;
}

/* The grid lists its coordinates from the last axis back. */
static struct taps find_taps(struct ir_builder *b, const struct ir_node *node, int axis)
{
    const struct ir_shape *result = &node->outputs[0]->shape;
    struct ir_value *grid = ir_input(node, 1), *one = ir_build_scalar(b, grid->type, 1);
    int64_t length = ir_input_shape(node, 0)->dims[axis], last = result->rank - 1;
    double half_span = (double)(length - (ir_get_flag(node, "align_corners"))) / 2;
    struct ir_value *at =
        ir_build_reshape(b, ir_build_slice(b, grid, (int)last, last - axis, last - axis + 1),
            IR_SHAPE(result->dims[0], 1, ir_shape_product(result, 2, result->rank)));
    struct taps taps = {0};

    at = ir_build_with(b, "Mul", at, half_span);
    at = ir_build_with(b, "Add", at, (double)(length - 1) / 2);
    if (ir_word_is(node, "mode", "nearest")) {
        add_tap(b, &taps, axis, IR_OP(b, "Round", at), one);
        return taps;
    }

    struct ir_value *below = IR_OP(b, "Floor", at), *fraction = IR_OP(b, "Sub", at, below);

    if (ir_word_is(node, "mode", "cubic")) {
        for (int tap = 0; tap < MOST_TAPS; tap++) {
            struct ir_value *pixel = tap == 1 ? below : ir_build_with(b, "Add", below, tap - 1);

            add_tap(b, &taps, axis, pixel, cubic_weight(b, fraction, tap));
        }
        return taps;
    }
    add_tap(b, &taps, axis, below, IR_OP(b, "Sub", one, fraction));
    add_tap(b, &taps, axis, IR_OP(b, "Add", below, one), fraction);
    return taps;
}

/* A gather for each choice of one tap on every axis. */
static struct ir_value *grid_sample_by_gathers(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *sum = NULL;
    struct ir_shape image = x->shape, result = a->y->shape;
    struct taps taps[MOST_SAMPLED_AXES];
    enum ir_type type = x->type;
    int axes = image.rank - 2, choices = 1;

    if (axes < 1 || axes > MOST_SAMPLED_AXES || (type != IR_F32 && type != IR_F64)
        || ir_input(a->node, 1)->type != type)
        return NULL;
    for (int i = 0; i < axes; i++) {
        taps[i] = find_taps(a->b, a->node, 2 + i);
        choices *= taps[i].count;
    }

    struct ir_value *spread = IR_BUILD_INTS(a->b, 1, image.dims[1], 1);

    x = ir_build_reshape(
        a->b, x, IR_SHAPE(image.dims[0], image.dims[1], ir_shape_product(&image, 2, image.rank)));
    for (int choice = 0; choice < choices; choice++) {
        struct ir_value *index = NULL, *weight = NULL;

        for (int i = 0, rest = choice; i < axes; rest /= taps[i++].count) {
            int tap = rest % taps[i].count;

            index = i > 0 ? IR_OP(a->b, "Add", index, taps[i].indices[tap]) : taps[i].indices[tap];
            weight =
                i > 0 ? IR_OP(a->b, "Mul", weight, taps[i].weights[tap]) : taps[i].weights[tap];
        }
        index = IR_OP(a->b, "Expand", index, spread);

        struct ir_value *term =
            IR_BUILD(a->b, "GatherElements", IR_IN(x, index), IR_WITH(IR_INT("axis", 2)));

        term = IR_OP(a->b, "Mul", term, weight);
        sum = choice > 0 ? IR_OP(a->b, "Add", sum, term) : term;
    }
    return ir_build_reshape(a->b, sum, result);
}

const struct ir_decomposition ir_sampling_forms[] = {
    {"sample-by-gathers", "GridSample becomes a weighted sum of gathers", "GridSample",
        grid_sample_by_gathers, IR_COSTLY},
    {0},
};
