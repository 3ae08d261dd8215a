/* Operators that choose elements by their values. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/walk.h"

#define TOP_BIT (UINT64_C(1) << 63)

static uint64_t real_key(double real)
{
    uint64_t bits;

    real += 0.0; /* makes the two zeros one */
    memcpy(&bits, &real, sizeof bits);
    return isnan(real) ? UINT64_MAX : (bits & TOP_BIT) != 0 ? ~bits : bits | TOP_BIT;
}

/* Numbers that sort as the elements do, with NaN last. */
static void load_keys(const struct ir_tensor *x, struct ir_line line, uint64_t *keys)
{
    uint64_t flip = ir_type_info(x->type)->is_signed ? TOP_BIT : 0;

    if (!ir_type_is_float(x->type)) {
        for (int64_t i = 0; i < line.count; i++)
            keys[i] = (uint64_t)ir_tensor_int(x, line.first + i * line.step) ^ flip;
        return;
    }
    ir_load_reals(x, line, (double *)keys);
    for (int64_t i = 0; i < line.count; i++)
        keys[i] = real_key(((double *)keys)[i]);
}

static bool infer_arg(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    int axis;

    if (!ir_check_types(call, "n") || !ir_axis_attribute(call, &axis))
        return false;
    if (axis == IR_UNKNOWN)
        return ir_yield(call, 0, IR_I64, shape);
    if (shape.dims[axis] == 0)
        return IR_INVALID(call, "axis %d of %s is empty", axis, IR_SHAPE_TEXT(&shape));
    shape.dims[axis] = 1;
    if (!ir_get_flag(call->node, "keepdims"))
        ir_shape_remove(&shape, axis);
    return ir_yield(call, 0, IR_I64, shape);
}

static bool run_arg(struct ir_call *call)
{
    uint64_t flip = ir_is(call->node, "ArgMin") ? UINT64_MAX : 0;
    bool last = ir_get_flag(call->node, "select_last_index");
    int64_t *y = call->outputs[0].data;
    int axis;

    if (!ir_axis_attribute(call, &axis))
        return false;
    struct ir_around around = ir_around_axis(&call->inputs[0]->shape, axis);
    uint64_t *keys = IR_SCRATCH(call, uint64_t, around.length);

    for (int64_t i = 0; keys != NULL && i < around.outer * around.inner; i++) {
        int64_t best = 0;

        load_keys(call->inputs[0], ir_line_along(around, i), keys);
        for (int64_t k = 1; k < around.length; k++)
            if ((keys[k] ^ flip) > (keys[best] ^ flip) || (last && keys[k] == keys[best]))
                best = k;
        y[i] = best;
    }
    return keys != NULL;
}

struct ranked {
    uint64_t key;
    int64_t index;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool infer_top(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    int axis;

    if (!ir_check_types(call, "ni") || !ir_check_scalars(call, 1, 1)
        || !ir_axis_attribute(call, &axis))
        return false;
    if (axis != IR_UNKNOWN) {
        int64_t most = shape.dims[axis] != IR_UNKNOWN ? shape.dims[axis] : IR_MAX_ELEMENTS;

        if (!ir_check_range(call, "k", ir_arg_int(call, 1, 0), 0, most))
            return false;
        shape.dims[axis] = ir_arg_int(call, 1, IR_UNKNOWN);
    }
    return ir_yield_shape(call, shape) && ir_yield(call, 1, IR_I64, shape);
}

/* Leaves the `k` least keys in order. `best` holds twice that, and is cut back whenever it fills.
 */
static void keep_least(const uint64_t *keys, int64_t count, int64_t k, struct ranked *best)
{
    int64_t held = 0;
    bool was_cut = false;

    for (int64_t i = 0; i < count; i++) {
        if (was_cut && keys[i] >= best[k - 1].key)
            continue;
        best[held++] = (struct ranked){keys[i], i};
        if (held == 2 * k) {
            qsort(best, held, sizeof *best, compare_ranked);
            held = k;
            was_cut = true;
        }
    }
    qsort(best, held, sizeof *best, compare_ranked);
}

static bool run_top(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    bool largest = ir_get_flag(call->node, "largest");
    struct ir_tensor *indices = ir_result(call, 1);
    size_t size = ir_type_size(x->type);
    int axis;

    if (!ir_axis_attribute(call, &axis))
        return false;
    struct ir_around from = ir_around_axis(&x->shape, axis);
    struct ir_around to = ir_around_axis(&call->outputs[0].shape, axis);
    uint64_t *keys = IR_SCRATCH(call, uint64_t, from.length);
    struct ranked *best = IR_SCRATCH(call, struct ranked, 2 * to.length);

    if (keys == NULL || best == NULL)
        return false;
    for (int64_t i = 0; to.length > 0 && i < from.outer * from.inner; i++) {
        struct ir_line source = ir_line_along(from, i), target = ir_line_along(to, i);

        load_keys(x, source, keys);
        for (int64_t k = 0; largest && k < source.count; k++)
            keys[k] = ~keys[k];
        keep_least(keys, source.count, target.count, best);
        for (int64_t k = 0, at = target.first; k < target.count; k++, at += target.step) {
            memcpy(ir_element(&call->outputs[0], at),
                ir_element(x, source.first + best[k].index * source.step), size);
            if (indices != NULL)
                ir_tensor_set_int(indices, at, best[k].index);
        }
    }
    return true;
}

/* The flat places of an input's elements that are not zero. */
static int64_t *find_set(const struct ir_call *call, int index, int64_t *count)
{
    int64_t total = ir_tensor_elements(call->inputs[index]);
    int64_t *places = IR_SCRATCH(call, int64_t, total);

    *count = 0;
    for (int64_t i = 0; places != NULL && i < total; i++)
        if (ir_tensor_real(call->inputs[index], i) != 0)
            places[(*count)++] = i;
    return places;
}

static bool infer_non_zero(struct ir_call *call)
{
    return ir_check_types(call, "v")
        && ir_yield(call, 0, IR_I64, IR_SHAPE(call->inputs[0]->shape.rank, IR_UNKNOWN));
}

static bool run_non_zero(struct ir_call *call)
{
    const struct ir_shape *shape = &call->inputs[0]->shape;
    int64_t count, *places = find_set(call, 0, &count);

    if (places == NULL || !ir_yield_allocated(call, 0, IR_SHAPE(shape->rank, count)))
        return false;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        for (int64_t i = 0; i < count; i++) {
            ((int64_t *)call->outputs[0].data)[axis * count + i] = places[i] % shape->dims[axis];
            places[i] /= shape->dims[axis];
        }
    }
    return true;
}

/* Input 0 and its axis. With no `axis` attribute the input counts as flat. */
static bool view_along_axis(const struct ir_call *call, struct ir_tensor *view, int *axis)
{
    *view = *call->inputs[0];
    *axis = 0;
    if (ir_attr(call->node, "axis") != NULL)
        return ir_axis_attribute(call, axis);
    view->shape = IR_SHAPE(ir_tensor_elements(view));
    return true;
}

static bool yield_shortened(struct ir_call *call)
{
    struct ir_tensor x;
    int axis;

    if (!view_along_axis(call, &x, &axis))
        return false;
    if (axis != IR_UNKNOWN)
        x.shape.dims[axis] = IR_UNKNOWN;
    return ir_yield_shape(call, x.shape);
}

static bool keep_slices(struct ir_call *call, int64_t *kept, int64_t count)
{
    int64_t *sources[IR_MAX_RANK] = {NULL};
    struct ir_tensor x;
    int axis;

    if (!view_along_axis(call, &x, &axis)
        || (count > 0
            && !ir_check_range(call, "an index", kept[count - 1], 0, x.shape.dims[axis] - 1)))
        return false;
    struct ir_shape shape = x.shape;

    shape.dims[axis] = count;
    sources[axis] = kept;
    if (!ir_yield_allocated(call, 0, shape))
        return false;
    ir_copy_mapped(&x, sources, &call->outputs[0]);
    return true;
}

static bool infer_compress(struct ir_call *call)
{
    return ir_check_types(call, "tb") && ir_check_rank(call, 1, 1, 1) && yield_shortened(call);
}

static bool run_compress(struct ir_call *call)
{
    int64_t count, *kept = find_set(call, 1, &count);

    return kept != NULL && keep_slices(call, kept, count);
}

enum unique_output { FIRST_PLACES = 1, INVERSE, COUNTS };

static bool infer_unique(struct ir_call *call)
{
    for (int i = FIRST_PLACES; i <= COUNTS; i++)
        ir_yield(call, i, IR_I64, ir_unknown_dims(1));
    return ir_check_types(call, "v") && yield_shortened(call);
}

struct slice {
    const uint64_t *keys;
    int64_t size, index;
};

static int compare_keys(const struct slice *a, const struct slice *b)
{
    for (int64_t i = 0; i < a->size; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static int compare_slices(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    int order = compare_keys(a, b);

    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

static struct slice *sorted_slices(const struct ir_call *call, int64_t *count)
{
    struct ir_tensor x;
    int axis;

    if (!view_along_axis(call, &x, &axis))
        return NULL;
    struct ir_around around = ir_around_axis(&x.shape, axis);
    int64_t size = around.outer * around.inner;
    uint64_t *keys = IR_SCRATCH(call, uint64_t, size * around.length);
    struct slice *slices = IR_SCRATCH(call, struct slice, around.length);

    if (keys == NULL || slices == NULL)
        return NULL;
    *count = around.length;
    for (int64_t i = 0; i < *count; i++) {
        slices[i] = (struct slice){keys + i * size, size, i};
        for (int64_t row = 0; size > 0 && row < around.outer; row++)
            load_keys(&x, IR_RUN_OF((row * *count + i) * around.inner, around.inner),
                keys + i * size + row * around.inner);
    }
    qsort(slices, *count, sizeof *slices, compare_slices);
    return slices;
}

static bool run_unique(struct ir_call *call)
{
    bool by_value = ir_get_flag(call->node, "sorted");
    int64_t count = 0, distinct = 0, *lists[COUNTS + 1];
    struct slice *slices = sorted_slices(call, &count);
    struct ranked *groups = IR_SCRATCH(call, struct ranked, count);

    if (slices == NULL || groups == NULL)
        return false;
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || compare_keys(&slices[i - 1], &slices[i]) != 0)
            groups[distinct++] = (struct ranked){by_value ? i : slices[i].index, i};
    qsort(groups, distinct, sizeof *groups, compare_ranked);
    for (int i = FIRST_PLACES; i <= COUNTS; i++) {
        if (!ir_yield_allocated(call, i, IR_SHAPE(i == INVERSE ? count : distinct)))
            return false;
        lists[i] =
            i < call->output_count ? call->outputs[i].data : IR_SCRATCH(call, int64_t, count);
        if (lists[i] == NULL)
            return false;
    }
    for (int64_t group = 0; group < distinct; group++) {
        const struct slice *first = &slices[groups[group].index], *member = first;

        for (; member < slices + count && compare_keys(first, member) == 0; member++)
            lists[INVERSE][member->index] = group;
        lists[FIRST_PLACES][group] = first->index;
        lists[COUNTS][group] = member - first;
    }
    return keep_slices(call, lists[FIRST_PLACES], distinct);
}

static bool infer_suppression(struct ir_call *call)
{
    if (!ir_check_types(call, "ffif") || !ir_check_shape(call, 0, IR_SHAPE(-1, -1, 4)))
        return false;
    struct ir_shape boxes = ir_arg_shape(call, 0, 3);

    return ir_check_shape(call, 1, IR_SHAPE(boxes.dims[0], IR_UNKNOWN, boxes.dims[1]))
        && ir_check_scalars(call, 2, 4) && ir_yield(call, 0, IR_I64, IR_SHAPE(IR_UNKNOWN, 3));
}

struct box {
    float low[2], high[2];
};

static struct box box_at(const struct ir_tensor *boxes, int64_t index, bool centred)
{
    struct box box;

    for (int i = 0; i < 2; i++) {
        float a = (float)ir_tensor_real(boxes, 4 * index + i);
        float b = (float)ir_tensor_real(boxes, 4 * index + 2 + i);

        box.low[i] = centred ? a - b / 2 : IR_MIN(a, b);
        box.high[i] = centred ? a + b / 2 : IR_MAX(a, b);
    }
    return box;
}

static bool overlaps_any(const struct box *a, const struct box *others, int64_t count, float limit)
{
    float area = (a->high[0] - a->low[0]) * (a->high[1] - a->low[1]);

    for (const struct box *b = others; b < others + count; b++) {
        float height = IR_MIN(a->high[0], b->high[0]) - IR_MAX(a->low[0], b->low[0]);
        float width = IR_MIN(a->high[1], b->high[1]) - IR_MAX(a->low[1], b->low[1]);
        float other = (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);

        if (height > 0 && width > 0 && height * width / (area + other - height * width) > limit)
            return true;
    }
    return false;
}

/* The boxes of one image and class that pass the score threshold, best first. */
static int64_t rank_boxes(const struct ir_call *call, int64_t list, struct ranked *order)
{
    int64_t boxes = call->inputs[1]->shape.dims[2], count = 0;
    double threshold = ir_arg_real(call, 4, NAN);

    for (int64_t i = 0; i < boxes; i++) {
        double score = ir_tensor_real(call->inputs[1], list * boxes + i);

        if (isnan(threshold) || score > threshold)
            order[count++] = (struct ranked){~real_key(score), i};
    }
    qsort(order, count, sizeof *order, compare_ranked);
    return count;
}

static bool run_suppression(struct ir_call *call)
{
    const int64_t *dims = call->inputs[1]->shape.dims, classes = dims[1], boxes = dims[2];
    int64_t most = IR_MAX(IR_MIN(ir_arg_int(call, 2, 0), boxes), 0), found = 0;
    bool centred = ir_get_flag(call->node, "center_point_box");
    float limit = (float)ir_arg_real(call, 3, 0);
    struct ranked *order = IR_SCRATCH(call, struct ranked, boxes);
    struct box *kept = IR_SCRATCH(call, struct box, most);
    int64_t *rows = IR_SCRATCH(call, int64_t, 3 * dims[0] * classes * most);

    if (order == NULL || kept == NULL || rows == NULL
        || !ir_check_steps(call, (double)ir_tensor_elements(call->inputs[1]) * (double)most))
        return false;
    for (int64_t list = 0; most > 0 && list < dims[0] * classes; list++) {
        int64_t candidates = rank_boxes(call, list, order), image = list / classes;

        for (int64_t i = 0, count = 0; i < candidates && count < most; i++) {
            kept[count] = box_at(call->inputs[0], image * boxes + order[i].index, centred);
            if (overlaps_any(&kept[count], kept, count, limit))
                continue;
            memcpy(rows + 3 * found++, (int64_t[]){image, list % classes, order[i].index},
                3 * sizeof *rows);
            count++;
        }
    }
    if (!ir_yield_allocated(call, 0, IR_SHAPE(found, 3)))
        return false;
    memcpy(call->outputs[0].data, rows, 3 * found * sizeof *rows);
    return true;
}

static const struct ir_attribute_spec arg_max_attributes[] = {
    IR_INT_OR("axis", 0), IR_INT_OR("keepdims", 1), IR_INT_OR("select_last_index", 0), {NULL}};

const struct ir_op ir_select_ops[] = {
    {"ArgMax", NULL, 1, {1, 1}, IR_RANKS | IR_DISCRETE, infer_arg, run_arg,
        .attributes = arg_max_attributes},
    {"ArgMin", NULL, 1, {1, 1}, IR_RANKS | IR_DISCRETE, infer_arg, run_arg,
        .attributes = arg_max_attributes},
    {"Compress", NULL, 9, {2, 2}, 0, infer_compress, run_compress, .roles = "di",
        IR_TAKES(IR_INT_OR("axis", 0))},
    {"NonMaxSuppression", NULL, 10, {2, 5}, IR_DISCRETE, infer_suppression, run_suppression,
        .roles = "ddgl", IR_TAKES(IR_INT_OR("center_point_box", 0))},
    {"NonZero", NULL, 9, {1, 1}, IR_DISCRETE, infer_non_zero, run_non_zero, .roles = "i"},
    {"TopK", NULL, 1, {2, 2}, IR_RANKS | IR_DISCRETE, infer_top, run_top, .roles = "dg",
        IR_TAKES(IR_INT_OR("axis", -1), IR_INT_OR("largest", 1), IR_INT_OR("sorted", 1))},
    {"Unique", NULL, 11, {1, 1}, IR_DISCRETE, infer_unique, run_unique,
        IR_TAKES(IR_INT_OR("axis", 0), IR_INT_OR("sorted", 1))},
    {NULL},
};
