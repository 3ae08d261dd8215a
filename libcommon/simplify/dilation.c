/*
 * TensorFlow's dilated convolution: the image's phases are dealt out along the batch, convolved
 * without dilation, and interleaved again.
 */
#include "libcommon/ops/parameters.h"
#include "libcommon/ops/window.h"
#include "libcommon/simplify/index_map.h"
#include "libcommon/simplify/steps.h"

enum { MAX_RATE = 128, MAX_STEPS = 4 };

struct dilation {
    int64_t rates[2];
    struct ir_value *source;
    struct ir_shape input, output; /* of the dilated convolution */
    struct ir_index_map entry,
        exit; /* from the source to its input, and from its output to `end` */
    struct ir_node *end;
    struct ir_node *steps[MAX_STEPS]; /* a bias or an activation ahead of the interleaving */
    int step_count;
    int absorbed; /* the nodes on either side that it stands for */
};

static struct ir_shape interleaved(const struct ir_shape *phases, const int64_t *rates)
{
    const int64_t *dims = phases->dims;

    return IR_SHAPE(
        dims[0] / (rates[0] * rates[1]), dims[1], dims[2] * rates[0], dims[3] * rates[1]);
}

/* The matrices of which the map transposes a batch. False if it does anything else. */
static bool read_matrices(const struct ir_index_map *map, struct ir_shape *shape)
{
    if (map->count < 1 || map->count > 3)
        return false;

    const struct ir_digit *last = &map->digits[map->count - 1], *first = map->digits;

    if (map->count == 1) {
        *shape = IR_SHAPE(1, 1, last->size);
        return last->stride == 1;
    }
    *shape = IR_SHAPE(map->count == 3 ? first->size : 1, last->size, last[-1].size);
    return last[-1].stride == 1 && last->stride == last[-1].size
        && (map->count == 2 || first->stride == last->size * last[-1].size);
}

/* `x` in `shape`, by a map that at most takes the channels from one end to the other. */
static struct ir_value *build_map(
    struct ir_builder *b, struct ir_value *x, const struct ir_index_map *map, struct ir_shape shape)
{
    static const int64_t orders[][4] = {{0, 3, 1, 2}, {0, 2, 3, 1}};
    struct ir_shape matrices;

    if (x == NULL || !read_matrices(map, &matrices))
        return NULL;
    if (map->count == 1)
        return ir_build_reshape(b, x, shape);
    for (int i = 0; x->shape.rank == 4 && i < IR_COUNT(orders); i++) {
        struct ir_index_map turned = ir_map_identity(&x->shape);

        ir_map_transpose(&turned, &x->shape, orders[i]);
        if (ir_maps_equal(&turned, map))
            return ir_build_reshape(b, ir_build_transpose(b, x, orders[i]), shape);
    }
    x = ir_build_transpose(b, ir_build_reshape(b, x, matrices), (int64_t[]){0, 2, 1});
    return ir_build_reshape(b, x, shape);
}

static bool find_source(
    const struct ir_node *conv, const struct ir_moves *moves, struct dilation *d)
{
    const int64_t *dims = conv->inputs[0]->shape.dims;
    struct ir_shape matrices;

    d->input = interleaved(&conv->inputs[0]->shape, d->rates);
    for (int count = moves->count; count > 0; count--) {
        d->source = ir_rearranged_input(moves->nodes[count - 1]);
        d->entry = ir_map_of_moves(moves, count);
        ir_map_transpose(&d->entry,
            &IR_SHAPE(d->rates[0], d->rates[1], d->input.dims[0], dims[1], dims[2], dims[3]),
            (int64_t[]){2, 3, 4, 0, 5, 1});
        d->absorbed = count;
        if (read_matrices(&d->entry, &matrices))
            return true;
    }
    return false;
}

/* Whether the node treats all pixels of `x` alike, so that it can come after any interleaving. */
static bool is_pointwise(
    const struct ir_node *node, const struct ir_value *x, const struct dilation *d)
{
    if (!ir_has_trait(node, IR_ELEMENTWISE) || node->place == IR_HOST || node->input_count > 3
        || !ir_same_static_shape(x, ir_output(node, 0)) || ir_has_channel_grid(node->outputs[0]))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *other = node->inputs[i];
        int64_t channels = d->output.dims[1];
        bool is_for_channels = false;

        if (other == NULL || other == x
            || (ir_is_constant(other) && ir_tensor_elements(&other->tensor) == 1
                && other->shape.rank <= 4))
            continue;
        for (int axis = 0; ir_is_constant(other) && axis < other->shape.rank; axis++)
            is_for_channels |= other->shape.dims[axis] == channels
                && ir_axis_is_digit(&d->exit, &x->shape, x->shape.rank - other->shape.rank + axis,
                    (struct ir_digit){channels, ir_shape_product(&d->output, 2, 4)});
        if (!is_for_channels || ir_tensor_elements(&other->tensor) != channels
            || ir_has_channel_grid(other))
            return false;
    }
    return true;
}

/* The furthest node at which the elements are in a plain order again. */
static bool find_end(const struct ir_node *conv, struct dilation *found)
{
    struct dilation trial = *found, *d = &trial;
    const struct ir_value *value = conv->outputs[0];
    const int64_t *dims = value->shape.dims;
    struct ir_shape matrices;

    d->output = interleaved(&value->shape, d->rates);
    d->exit = ir_map_identity(&d->output);

    ir_map_transpose(&d->exit,
        &IR_SHAPE(d->output.dims[0], dims[1], dims[2], d->rates[0], dims[3], d->rates[1]),
        (int64_t[]){3, 5, 0, 1, 2, 4});
    for (int i = 0; i < IR_MAX_MOVES; i++) {
        d->end = ir_only_reader(value);
        if (ir_rearranged_input(d->end) == value)
            ir_map_through(&d->exit, d->end);
        else if (d->step_count < MAX_STEPS && is_pointwise(d->end, value, d))
            d->steps[d->step_count++] = d->end;
        else
            break;
        d->absorbed++;
        if (read_matrices(&d->exit, &matrices) && ir_rearranged_input(d->end) != NULL)
            *found = trial;
        value = d->end->outputs[0];
    }
    return found->end != NULL;
}

static struct ir_value *like(const struct ir_node *node, struct ir_value *value)
{
    if (value != NULL)
        value->quant = node->outputs[0]->quant;
    return value;
}

static struct ir_value *repeat_step(
    struct ir_builder *b, const struct ir_node *step, struct ir_value *x)
{
    struct ir_value *inputs[3];

    for (int i = 0; i < step->input_count; i++) {
        inputs[i] = ir_is_variable(step->inputs[i]) ? x : step->inputs[i];
        if (ir_is_constant(inputs[i]) && ir_tensor_elements(&inputs[i]->tensor) > 1)
            inputs[i] = ir_build_reshape(
                b, inputs[i], IR_SHAPE(ir_tensor_elements(&inputs[i]->tensor), 1, 1));
    }
    return like(step,
        IR_BUILD(b, step->op_type, .input_count = step->input_count, .inputs = inputs,
            .attributes_of = step));
}

static bool dilate(struct ir_builder b, const struct ir_window *w, const struct dilation *d)
{
    const struct ir_node *conv = b.source;
    const int64_t *rates = d->rates;

    b.before = d->end;
    b.keep_constant_nodes = false;

    struct ir_value *x = build_map(&b, d->source, &d->entry, d->input);

    x = like(conv,
        IR_BUILD(&b, conv->op_type, IR_IN(x, conv->inputs[1], ir_input(conv, 2)),
            IR_WITH(IR_INT("group", w->group),
                IR_INTS("dilations", w->dilation[0] * rates[0], w->dilation[1] * rates[1]),
                IR_INTS("pads", w->pad_begin[0] * rates[0], w->pad_begin[1] * rates[1],
                    w->pad_end[0] * rates[0], w->pad_end[1] * rates[1]))));
    for (int i = 0; i < d->step_count; i++)
        x = repeat_step(&b, d->steps[i], x);
    b.source = d->end;
    return ir_build_replace(&b, build_map(&b, x, &d->exit, d->end->outputs[0]->shape));
}

static bool convolves_a_batch(const struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, 0);

    return ir_is_convolution(node) && shape->rank == 4 && shape->dims[0] > 1
        && ir_output(node, 0) != NULL && ir_has_fixed_shapes(node)
        && ir_sole_reader(node->inputs[0]) == node && !ir_has_channel_grid(node->outputs[0]);
}

static bool recognize_dilation(struct ir_builder *b, struct ir_node *node)
{
    struct ir_moves moves = ir_moves_ending_at(node->inputs[0]->producer);
    int64_t batch = node->inputs[0]->shape.dims[0];
    struct dilation best = {0};
    struct ir_window w;

    if (moves.count == 0 || !ir_window_of(node, &w) || w.stride[0] != 1 || w.stride[1] != 1)
        return false;
    for (int64_t down = 1; down <= MAX_RATE; down++) {
        for (int64_t across = 1; batch % down == 0 && across <= MAX_RATE; across++) {
            struct dilation d = {{down, across}};
            bool spreads_taps = (down > 1 && w.kernel[0] > 1) || (across > 1 && w.kernel[1] > 1);

            if (spreads_taps && batch / down % across == 0 && find_source(node, &moves, &d)
                && find_end(node, &d) && d.absorbed > best.absorbed)
                best = d;
        }
    }
    return best.end != NULL && dilate(*b, &w, &best);
}

/* The convolution behind the value, past activations. Nothing else reads any of them. */
static struct ir_node *convolution_behind(const struct ir_value *value)
{
    for (int i = 0; i < MAX_STEPS && ir_sole_reader(value) != NULL; i++) {
        struct ir_node *node = value->producer;

        if (!ir_has_trait(node, IR_UNARY | IR_CONVOLVES) || node->place == IR_HOST)
            break;
        if (ir_is_convolution(node))
            return node;
        if (!ir_has_trait(node, IR_UNARY))
            break;
        value = node->inputs[0];
    }
    return NULL;
}

/* The image is padded to a multiple of the rate, and the surplus is cropped again. */
static bool crop_padding(struct ir_builder *b, struct ir_node *node)
{
    struct ir_node *conv = convolution_behind(node->inputs[0]);
    const struct ir_shape *from = &node->inputs[0]->shape, *to = &node->outputs[0]->shape;
    int64_t starts[IR_MAX_RANK], steps[IR_MAX_RANK];
    struct ir_window w;

    if (conv == NULL || !ir_has_fixed_shapes(node) || !ir_window_of(conv, &w)
        || !ir_slice_by_axis(node, starts, steps))
        return false;
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t cropped = from->dims[axis] - to->dims[axis];

        if (steps[axis] != 1 || (cropped > 0 && (axis < 2 || w.stride[axis - 2] != 1)))
            return false;
        if (cropped > 0) {
            w.pad_begin[axis - 2] -= starts[axis];
            w.pad_end[axis - 2] -= cropped - starts[axis];
        }
    }
    if (!ir_write_pads(conv, &w))
        return false;
    ir_attr_remove(conv, "auto_pad");
    ir_node_merge_origins(conv, node);
    for (struct ir_node *step = conv; step != node; step = ir_sole_reader(step->outputs[0]))
        step->outputs[0]->shape = *to;
    return ir_stand_in(b, node->inputs[0]);
}

/* tf2onnx crops with the batch and channels swapped. Cropping first lets the swaps cancel. */
static bool slice_first(struct ir_builder *b, struct ir_node *node)
{
    const struct ir_node *first = ir_inner(node->inputs[0], NULL, 1);
    const struct ir_shape *from = &node->inputs[0]->shape, *to = &node->outputs[0]->shape;
    int64_t starts[IR_MAX_RANK], steps[IR_MAX_RANK];
    int behind[IR_MAX_RANK];

    if (!ir_only_reshapes(first) || !ir_only_reshapes(ir_sole_reader(node->outputs[0]))
        || !ir_has_fixed_shapes(node) || first->inputs[0]->quant != NULL
        || first->inputs[0]->shape.rank != from->rank
        || !ir_match_long_axes(ir_input_shape(first, 0), from, behind)
        || !ir_slice_by_axis(node, starts, steps))
        return false;

    struct ir_value *x = first->inputs[0];

    for (int axis = 0; axis < from->rank; axis++) {
        if (steps[axis] != 1)
            return false;
        if (to->dims[axis] != from->dims[axis])
            x = ir_build_slice(b, x, behind[axis], starts[axis], starts[axis] + to->dims[axis]);
    }
    return ir_stand_in(b, ir_build_reshape(b, x, *to));
}

const struct ir_rule ir_dilation_rules[] = {
    {"dilation", "a convolution between SpaceToBatch and BatchToSpace is a dilated one", NULL,
        false, convolves_a_batch, recognize_dilation},
    {"crop-into-window", "a Slice of what padding gave takes that padding from the convolution",
        "Slice", true, .apply = crop_padding},
    {"slice-first", "reshapes of unit axes meet behind the Slice between them", "Slice", true,
        .apply = slice_first},
    {0},
};
