/* Composing Reshapes and Transposes as strides over their source, and spelling the result. */
#include <string.h>

#include "libcommon/decompose/layout.h"
#include "libcommon/ops/parameters.h"

enum { MAX_RUNS = 2 * IR_MAX_RANK, READERS_SEARCHED = 16 };

/* `size` steps of `stride` through the source. */
struct run {
    int64_t size, stride;
};

/* Its elements in order are those that the runs visit, outermost first. */
struct view {
    struct ir_value *source;
    struct ir_shape shape;
    int count;
    struct run runs[MAX_RUNS];
};

bool ir_is_view(const struct ir_node *node)
{
    if (node == NULL || node->place == IR_HOST || ir_is(node, "Identity") || ir_is(node, "Dropout")
        || !(ir_has_trait(node, IR_RESHAPES) || ir_is(node, "Transpose")))
        return false;

    const struct ir_value *from = node->inputs[0], *to = node->outputs[0];
    return ir_has_fixed_shapes(node) && ir_is_variable(from) && from->type == to->type
        && ir_quant_equal(from->quant, to->quant) && (to->quant == NULL || to->quant->count == 1);
}

static void add_run(struct view *view, struct run run)
{
    struct run *last = view->count > 0 ? &view->runs[view->count - 1] : NULL;

    if (last != NULL && last->stride == run.size * run.stride)
        *last = (struct run){last->size * run.size, run.stride};
    else if (run.size > 1)
        view->runs[view->count++] = run;
}

static struct view plain_view(struct ir_value *source)
{
    struct view view = {source, source->shape};

    add_run(&view, (struct run){ir_shape_elements(&source->shape), 1});
    return view;
}

/* Divides the runs among the view's axes: axis `i` gets pieces `starts[i]` to `starts[i + 1] - 1`.
 */
static bool divide_runs(const struct view *view, struct run *pieces, int *starts)
{
    struct run rest = {1};
    int next = 0, count = 0;

    for (int axis = 0; axis < view->shape.rank; axis++) {
        starts[axis] = count;
        for (int64_t wanted = view->shape.dims[axis]; wanted > 1;) {
            if (rest.size == 1 && next == view->count)
                return false; /* an empty constant has no runs */
            if (rest.size == 1)
                rest = view->runs[next++];
            int64_t taken = IR_MIN(wanted, rest.size);
            if (IR_MAX(wanted, rest.size) % taken != 0 || count == MAX_RUNS)
                return false;
            rest.size /= taken;
            wanted /= taken;
            pieces[count++] = (struct run){taken, rest.size * rest.stride};
        }
    }
    starts[view->shape.rank] = count;
    return true;
}

static bool transpose_view(struct view *view, const int64_t *order)
{
    struct run pieces[MAX_RUNS];
    int starts[IR_MAX_RANK + 1];
    struct ir_shape old = view->shape;

    if (!divide_runs(view, pieces, starts))
        return false;
    view->count = 0;
    for (int axis = 0; axis < old.rank; axis++) {
        view->shape.dims[axis] = old.dims[order[axis]];
        for (int i = starts[order[axis]]; i < starts[order[axis] + 1]; i++)
            add_run(view, pieces[i]);
    }
    return view->count < IR_MAX_RANK;
}

static bool apply_layout(struct view *view, const struct ir_layout *layout)
{
    bool moves = false;

    for (int axis = 0; axis < layout->split.rank; axis++)
        moves |= layout->order[axis] != axis;
    view->shape = layout->split;
    if (moves && !transpose_view(view, layout->order))
        return false;
    view->shape = layout->to;
    return true;
}

/* `value` as seen from `steps` views back. */
static bool view_from(struct ir_value *value, int steps, struct view *view)
{
    int64_t order[IR_MAX_RANK];

    if (steps == 0) {
        *view = plain_view(value);
        return true;
    }
    if (!view_from(value->producer->inputs[0], steps - 1, view))
        return false;
    if (!ir_is(value->producer, "Transpose")) {
        view->shape = value->shape;
        return true;
    }
    ir_perm_of(value->producer, order);
    return transpose_view(view, order);
}

static int chain_length(const struct ir_value *value)
{
    int length = 0;

    for (; length < IR_MAX_CHAIN && ir_is_view(value->producer); length++)
        value = value->producer->inputs[0];
    return length;
}

/* From as far back as the views compose; false if even the layout alone does not. */
static bool longest_view(struct ir_value *value, const struct ir_layout *layout, struct view *view)
{
    for (int steps = chain_length(value); steps >= 0; steps--)
        if (view_from(value, steps, view) && (layout == NULL || apply_layout(view, layout)))
            return true;
    return false;
}

/* Axes of size 1 go where the result has them if that makes a later Reshape needless. */
static void place_axes_of_one(struct ir_layout *layout, const int64_t *real, int real_count)
{
    const struct ir_shape *split = &layout->split;
    bool fits = split->rank == layout->to.rank;
    int next = 0, single = 0;

    for (int axis = 0; fits && axis < split->rank; axis++)
        if (layout->to.dims[axis] > 1)
            fits = next < real_count && layout->to.dims[axis] == split->dims[real[next++]];
    next = 0;
    for (int axis = 0; axis < split->rank; axis++) {
        if ((fits ? &layout->to : split)->dims[axis] > 1) {
            layout->order[axis] = real[next++];
            continue;
        }
        while (split->dims[single] > 1)
            single++;
        layout->order[axis] = single++;
    }
}

/* Finds the order of `split`'s axes that gives the view, if there is one. */
static bool find_order(const struct view *view, struct ir_layout *layout)
{
    const struct ir_shape *split = &layout->split;
    int64_t strides[IR_MAX_RANK], real[IR_MAX_RANK];
    int count = 0;

    ir_shape_strides(split, strides);
    for (int i = 0; i < view->count; i++) {
        for (struct run run = view->runs[i]; run.size > 1; run.size /= split->dims[real[count++]]) {
            int axis = 0;
            while (axis < split->rank
                && (split->dims[axis] == 1
                    || split->dims[axis] * strides[axis] != run.size * run.stride))
                axis++;
            if (axis == split->rank || run.size % split->dims[axis] != 0)
                return false;
            real[count] = axis;
        }
    }
    place_axes_of_one(layout, real, count);
    return true;
}

/* Fills the dimensions of `shape` that are above 1 with the runs, as the source orders them. */
static void sort_into(const struct run *runs, int count, struct ir_shape *shape)
{
    int64_t sizes[MAX_RUNS];

    for (int i = 0; i < count; i++) {
        int place = 0;
        for (int k = 0; k < count; k++)
            place += runs[k].stride > runs[i].stride;
        sizes[place] = runs[i].size;
    }
    for (int axis = 0, next = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1)
            shape->dims[axis] = sizes[next++];
}

static bool split_like_result(const struct view *view, struct ir_shape *split)
{
    struct run pieces[MAX_RUNS];
    int starts[IR_MAX_RANK + 1];

    if (!divide_runs(view, pieces, starts))
        return false;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (starts[axis + 1] - starts[axis] > 1)
            return false;
    *split = view->shape;
    sort_into(pieces, starts[view->shape.rank], split);
    return true;
}

static void split_by_runs(const struct view *view, struct ir_shape *split)
{
    const struct ir_shape *source = &view->source->shape;
    bool keeps_batch = view->runs[0].size == source->dims[0]
        && view->runs[0].size * view->runs[0].stride == ir_shape_elements(source);
    int leading = !keeps_batch;

    split->rank = IR_MAX(IR_IMAGE_RANK, view->count + leading);
    for (int axis = 0; axis < split->rank; axis++) {
        bool is_real = axis == 0 ? keeps_batch : axis >= split->rank - (view->count - keeps_batch);
        split->dims[axis] = is_real ? 2 : 1;
    }
    sort_into(view->runs, view->count, split);
}

static int node_count(const struct ir_layout *layout)
{
    struct ir_shape turned = ir_layout_inverse(layout).split;

    return !ir_shape_equal(&layout->from, &layout->split) + 1
        + !ir_shape_equal(&turned, &layout->to);
}

static bool spell(const struct view *view, enum ir_spelling spelling, struct ir_layout *layout)
{
    struct ir_layout other;

    *layout = ir_layout_reshape(view->source->shape, view->shape);
    if (view->count <= 1)
        return spelling == IR_SHORTEST;
    if (spelling == IR_TRANSPOSE_BETWEEN)
        split_by_runs(view, &layout->split);
    if (spelling != IR_SHORTEST)
        return (spelling != IR_TRANSPOSE_LAST || split_like_result(view, &layout->split))
            && find_order(view, layout);

    bool first = spell(view, IR_TRANSPOSE_FIRST, layout);
    if (first && (node_count(layout) == 1 || layout->from.rank == IR_IMAGE_RANK))
        return true;
    if (spell(view, IR_TRANSPOSE_LAST, &other)) {
        *layout = other;
        return true;
    }
    return first || spell(view, IR_TRANSPOSE_BETWEEN, layout);
}

struct ir_value *ir_layout_behind(struct ir_value *value, struct ir_layout *layout)
{
    struct view view;

    if (longest_view(value, NULL, &view) && spell(&view, IR_SHORTEST, layout))
        return view.source;
    *layout = ir_layout_reshape(value->shape, value->shape);
    return value;
}

bool ir_layout_transposes(struct ir_value *x, const struct ir_layout *layout)
{
    struct view view;

    return !longest_view(x, layout, &view) || view.count > 1;
}

/* A view of `x` that an earlier rewrite has built. `order` is NULL for a Reshape. */
static struct ir_value *existing(const struct ir_builder *b, struct ir_value *x,
    const struct ir_shape *shape, const int64_t *order)
{
    const struct ir_use *use = x->uses;
    int64_t its_order[IR_MAX_RANK];

    for (int i = 0; use != NULL && i < READERS_SEARCHED; i++, use = use->next) {
        struct ir_node *node = use->node;
        if (use->index != 0 || node == b->source || node->made_by == NULL || !ir_is_view(node)
            || !ir_is(node, order != NULL ? "Transpose" : "Reshape")
            || !ir_shape_equal(&node->outputs[0]->shape, shape))
            continue;
        ir_perm_of(node, its_order);
        if (order == NULL || memcmp(order, its_order, (size_t)shape->rank * sizeof *order) == 0)
            return node->outputs[0];
    }
    return NULL;
}

static struct ir_value *reshaped(
    struct ir_builder *b, struct ir_value *x, const struct ir_shape *to)
{
    struct ir_value *found =
        x != NULL && !ir_shape_equal(&x->shape, to) ? existing(b, x, to, NULL) : NULL;

    return found != NULL ? found : ir_build_reshape(b, x, *to);
}

static struct ir_value *emit(
    struct ir_builder *b, struct ir_value *x, const struct ir_layout *layout)
{
    struct ir_shape turned = ir_layout_inverse(layout).split;

    x = reshaped(b, x, &layout->split);
    struct ir_value *found = x != NULL ? existing(b, x, &turned, layout->order) : NULL;
    return reshaped(
        b, found != NULL ? found : ir_build_transpose(b, x, layout->order), &layout->to);
}

/* A Transpose counts double, since it moves data. */
static int cost_of(const struct view *view, const struct ir_layout *layout)
{
    return view->count > 1 ? node_count(layout) + 1 : !ir_shape_equal(&layout->from, &layout->to);
}

struct ir_value *ir_build_layout(
    struct ir_builder *b, struct ir_value *x, const struct ir_layout *layout)
{
    if (x == NULL)
        return NULL;

    struct ir_value *source = x, *step = x;
    struct ir_layout best = *layout, candidate;
    int least = INT32_MAX, saved = 0;
    bool alone = true; /* nothing else needs the views passed so far */

    for (int steps = 0, length = chain_length(x); steps <= length; steps++) {
        struct view view;
        if (view_from(x, steps, &view) && apply_layout(&view, layout)
            && spell(&view, IR_SHORTEST, &candidate)
            && cost_of(&view, &candidate) - saved <= least) {
            least = cost_of(&view, &candidate) - saved;
            best = candidate;
            source = view.source;
        }
        if (steps == length)
            break;
        alone = alone && step->use_count <= 1 && !step->is_output;
        saved += alone ? 1 + ir_is(step->producer, "Transpose") : 0;
        step = step->producer->inputs[0];
    }
    return emit(b, source, &best);
}

struct ir_value *ir_build_respelt(
    struct ir_builder *b, struct ir_value *value, enum ir_spelling spelling)
{
    struct view view;
    struct ir_layout layout;

    if (!longest_view(value, NULL, &view) || view.source == value
        || !spell(&view, spelling, &layout))
        return NULL;
    return emit(b, view.source, &layout);
}
