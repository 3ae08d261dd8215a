/* Convolutions, as matrix products with tiles of the unfolded input, and Col2Im. */
#include <inttypes.h>
#include <string.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/product.h"
#include "libcommon/ops/sliding.h"
#include "libcommon/ops/walk.h"

enum { TILE_ELEMENTS = 1 << 16, NARROWEST_TILE = 32 };

bool ir_conv_shape(const struct ir_call *call, int bias_index, struct ir_shape *shape)
{
    struct ir_window window;

    if (!ir_resolve_window(call, &window))
        return false;
    struct ir_shape x = ir_arg_shape(call, 0, 2);
    struct ir_shape w = ir_arg_shape(call, ir_weights_index(call->node), 2);
    bool transposed = ir_is(call->node, "ConvTranspose");
    int64_t per_group = ir_dim_multiply(w.dims[1], window.group);
    int64_t reads = transposed ? w.dims[0] : per_group, writes = transposed ? per_group : w.dims[0];

    if (!ir_dim_merge(&reads, x.dims[1]) || (w.dims[0] > 0 && w.dims[0] % window.group != 0))
        return IR_INVALID(call, "weights of %s in %" PRId64 " group(s) do not fit an input of %s",
            IR_SHAPE_TEXT(&w), window.group, IR_SHAPE_TEXT(&x));
    *shape = ir_window_result(&window, x.dims[0], writes);
    return ir_check_shape(call, bias_index, IR_SHAPE(writes));
}

static bool infer_conv(struct ir_call *call)
{
    struct ir_shape shape;

    return ir_check_types(call, "f0") && ir_conv_shape(call, 2, &shape)
        && ir_yield_shape(call, shape);
}

int64_t ir_conv_macs(const struct ir_node *node)
{
    const struct ir_shape *w = ir_input_shape(node, ir_weights_index(node));
    const struct ir_value *driver =
        ir_is(node, "ConvTranspose") ? ir_input(node, 0) : ir_output(node, 0);

    return ir_macs_of(
        (double)ir_shape_elements(&driver->shape) * (double)ir_shape_product(w, 1, w->rank));
}

void ir_fill_channels(struct ir_tensor *y, const struct ir_tensor *bias)
{
    if (bias == NULL)
        ir_fill(y, NULL);
    else
        ir_copy_block(&y->shape, ir_type_size(y->type), bias->data, (struct ir_strides){{0, 1}},
            y->data, ir_strides_in(&y->shape, y->shape.rank));
}

/* Columns `first` to `first + width - 1` of the unfolded planes: a row for each channel and tap. */
struct tile {
    struct ir_window window;
    struct ir_spans spans;
    int64_t channels, taps, plane, positions;
    int64_t first, width;
    struct ir_tensor columns;
};

static bool tile_start(
    const struct ir_call *call, struct tile *tile, enum ir_type type, int64_t channels)
{
    tile->channels = channels;
    tile->taps = ir_window_size(&tile->window, tile->window.kernel);
    tile->plane = ir_window_size(&tile->window, tile->window.input);
    tile->positions = ir_window_size(&tile->window, tile->window.output);

    int64_t depth = IR_MAX(ir_dim_multiply(channels, tile->taps), 1);
    int64_t width = IR_MIN(IR_MAX(TILE_ELEMENTS / depth, NARROWEST_TILE), tile->positions);

    tile->first = -width;
    tile->width = width;
    tile->columns = (struct ir_tensor){type, IR_SHAPE(depth, width)};
    return ir_tensor_allocate(call->arena, &tile->columns, call->node, call->error)
        && ir_spans_reserve(call, &tile->window, width, &tile->spans);
}

static bool tile_next(struct tile *tile)
{
    tile->first += tile->width;
    tile->width = IR_MIN(tile->width, tile->positions - tile->first);
    ir_spans_find(&tile->window, tile->first, tile->width, &tile->spans);
    ir_fill(&tile->columns, NULL);
    return tile->width > 0;
}

/* Runs `statement` on each `pixel` of the planes and the `cell` of the tile that stands for it. */
#define EACH_CELL(tile, type, planes, statement) \
    for (int64_t c = 0; c < (tile)->channels; c++) { \
        for (int64_t s = 0; s < (tile)->spans.count; s++) { \
            const struct ir_span span = (tile)->spans.items[s]; \
            const int64_t step = (tile)->spans.step; \
            type *pixel = (type *)(planes) + c * (tile)->plane + span.input; \
            type *cell = (type *)(tile)->columns.data \
                + (c * (tile)->taps + span.tap) * (tile)->width + (span.output - (tile)->first); \
\
            for (int64_t i = 0; i < span.count; i++) \
                statement; \
        } \
    }

static void unfold(struct tile *tile, void *planes)
{
    if (tile->columns.type == IR_F32) {
        EACH_CELL(tile, float, planes, cell[i] = pixel[i * step])
    } else {
        EACH_CELL(tile, uint64_t, planes, cell[i] = pixel[i * step])
    }
}

static void fold(const struct tile *tile, void *planes)
{
    if (tile->columns.type == IR_F32) {
        EACH_CELL(tile, float, planes, pixel[i * step] += cell[i])
    } else if (tile->columns.type == IR_F64) {
        EACH_CELL(tile, double, planes, pixel[i * step] += cell[i])
    } else {
        EACH_CELL(tile, uint64_t, planes, pixel[i * step] += cell[i])
    }
}

bool ir_convolve(const struct ir_call *call, const struct ir_tensor *x, const struct ir_tensor *w,
    struct ir_tensor *y)
{
    int64_t depth = ir_shape_product(&w->shape, 1, w->shape.rank);
    struct tile tile;

    if (ir_tensor_elements(w) == 0)
        return true;
    if (!ir_check_steps(call, (double)ir_tensor_elements(y) * (double)depth)
        || !ir_resolve_window(call, &tile.window)
        || !tile_start(call, &tile, x->type, w->shape.dims[1]))
        return false;
    int64_t groups = tile.window.group, filters = w->shape.dims[0] / groups;

    while (tile_next(&tile)) {
        for (int64_t part = 0; part < x->shape.dims[0] * groups; part++) {
            unfold(&tile, ir_element(x, part * tile.channels * tile.plane));
            ir_add_product(&(struct ir_plain_product){ir_lane_of(x->type), filters, tile.width,
                depth, {ir_element(w, part % groups * filters * depth), depth, 1},
                {tile.columns.data, tile.width, 1},
                ir_element(y, part * filters * tile.positions + tile.first), tile.positions});
        }
    }
    return true;
}

static bool conv_in_lane(struct ir_call *call)
{
    ir_fill_channels(&call->outputs[0], ir_arg(call, 2));
    return ir_convolve(call, call->inputs[0], call->inputs[1], &call->outputs[0]);
}

static bool run_conv(struct ir_call *call)
{
    return ir_run_in_lane(call, conv_in_lane);
}

/* The adjoint of the convolution that would take the output to the input. */
static bool conv_transpose_in_lane(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0], *w = call->inputs[1];
    struct ir_tensor *y = &call->outputs[0];
    int64_t rows = ir_shape_product(&w->shape, 1, w->shape.rank);
    struct ir_window window;

    ir_fill_channels(y, ir_arg(call, 2));
    if (ir_tensor_elements(w) == 0)
        return true;
    if (!ir_check_steps(call, (double)ir_tensor_elements(x) * (double)rows)
        || !ir_resolve_window(call, &window))
        return false;
    struct tile tile = {.window = window};
    int64_t groups = window.group, depth = w->shape.dims[0] / groups;

    memcpy(tile.window.input, window.output, sizeof window.output);
    memcpy(tile.window.output, window.input, sizeof window.input);
    if (!tile_start(call, &tile, x->type, w->shape.dims[1]))
        return false;
    while (tile_next(&tile)) {
        for (int64_t part = 0; part < x->shape.dims[0] * groups; part++) {
            ir_fill(&tile.columns, NULL);
            ir_add_product(&(struct ir_plain_product){ir_lane_of(x->type), rows, tile.width, depth,
                {ir_element(w, part % groups * depth * rows), 1, rows},
                {ir_element(x, part * depth * tile.positions + tile.first), tile.positions, 1},
                tile.columns.data, tile.width});
            fold(&tile, ir_element(y, part * tile.channels * tile.plane));
        }
    }
    return true;
}

static bool run_conv_transpose(struct ir_call *call)
{
    return ir_run_in_lane(call, conv_transpose_in_lane);
}

static bool col2im_window(const struct ir_call *call, struct ir_window *window)
{
    struct ir_shape image, block;

    if (!ir_arg_as_shape(call, 1, &image) || !ir_arg_as_shape(call, 2, &block))
        return false;
    *window = (struct ir_window){.axes = block.rank == IR_UNKNOWN ? IR_UNKNOWN : image.rank};
    if (window->axes == IR_UNKNOWN)
        return true;
    if (!ir_check_range(call, "the number of image axes", image.rank, 1, IR_MAX_RANK - 2)
        || !ir_check_shape(call, 2, IR_SHAPE(image.rank)))
        return false;
    memcpy(window->input, image.dims, sizeof image.dims);
    memcpy(window->kernel, block.dims, sizeof block.dims);
    if (ir_shape_elements(&block) == 0)
        return IR_INVALID(call, "the blocks are %s", IR_SHAPE_TEXT(&block));
    return ir_read_window_steps(call, window) && ir_slide_window(call, window);
}

static bool infer_col2im(struct ir_call *call)
{
    struct ir_window window;

    if (!ir_check_types(call, "ni") || !ir_check_rank(call, 0, 3, 3)
        || !col2im_window(call, &window))
        return false;
    if (window.axes == IR_UNKNOWN)
        return ir_yield_shape(call, IR_ANY_SHAPE);
    struct ir_shape x = ir_arg_shape(call, 0, 3);
    int64_t taps = ir_window_size(&window, window.kernel),
            channels = ir_dim_divide(x.dims[1], taps);
    struct ir_shape want = IR_SHAPE(
        IR_UNKNOWN, ir_dim_multiply(channels, taps), ir_window_size(&window, window.output));

    memcpy(window.output, window.input, sizeof window.input);
    return ir_check_shape(call, 0, want)
        && ir_yield_shape(call, ir_window_result(&window, x.dims[0], channels));
}

static bool col2im_in_lane(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    struct tile tile = {.columns = *call->inputs[0], .width = call->inputs[0]->shape.dims[2]};

    if (!col2im_window(call, &tile.window)
        || !ir_spans_reserve(call, &tile.window, tile.width, &tile.spans))
        return false;
    tile.channels = y->shape.dims[0] * y->shape.dims[1];
    tile.taps = ir_window_size(&tile.window, tile.window.kernel);
    tile.plane = ir_window_size(&tile.window, tile.window.input);
    ir_spans_find(&tile.window, 0, tile.width, &tile.spans);
    ir_fill(y, NULL);
    fold(&tile, y->data);
    return true;
}

static bool run_col2im(struct ir_call *call)
{
    return ir_run_in_lane(call, col2im_in_lane);
}

static const struct ir_attribute_spec conv_attributes[] = {
    IR_ONE_OF("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
    {"dilations", IR_ATTR_INTS}, IR_INT_OR("group", 1), {"kernel_shape", IR_ATTR_INTS},
    {"pads", IR_ATTR_INTS}, {"strides", IR_ATTR_INTS}, {NULL}};
static const struct ir_attribute_spec conv_transpose_attributes[] = {
    IR_ONE_OF("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
    {"dilations", IR_ATTR_INTS}, IR_INT_OR("group", 1), {"kernel_shape", IR_ATTR_INTS},
    {"output_padding", IR_ATTR_INTS}, {"output_shape", IR_ATTR_INTS}, {"pads", IR_ATTR_INTS},
    {"strides", IR_ATTR_INTS}, {NULL}};

const struct ir_op ir_conv_ops[] = {
    {"Col2Im", NULL, 18, {3, 3}, IR_TRANSPOSED, infer_col2im, run_col2im, .roles = "dg",
        IR_TAKES({"dilations", IR_ATTR_INTS}, {"pads", IR_ATTR_INTS}, {"strides", IR_ATTR_INTS})},
    {"Conv", NULL, 1, {2, 3}, IR_CONVOLVES | IR_WINDOWED | IR_CHANNELS_FIRST, infer_conv, run_conv,
        .macs = ir_conv_macs, .roles = "dwb", .attributes = conv_attributes},
    {"ConvTranspose", NULL, 1, {2, 3},
        IR_CONVOLVES | IR_WINDOWED | IR_TRANSPOSED | IR_CHANNELS_FIRST, infer_conv,
        run_conv_transpose, .macs = ir_conv_macs, .roles = "dwb",
        .attributes = conv_transpose_attributes},
    {NULL},
};
