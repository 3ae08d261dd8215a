#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libcommon/ops/parameters.h"
#include "libcommon/ops/sliding.h"
#include "libcommon/ops/walk.h"

/* Small enough that no product of a step and a size overflows. */
enum { LARGEST_STEP = 1 << 24 };

enum auto_pad { NOT_SET, VALID, SAME_UPPER, SAME_LOWER };

int ir_weights_index(const struct ir_node *node)
{
    const char *roles = node->op != NULL ? node->op->roles : NULL;
    const char *found = roles != NULL ? strchr(roles, IR_WEIGHTS) : NULL;

    return found != NULL ? (int)(found - roles) : IR_UNKNOWN;
}

static bool has_weights(const struct ir_node *node)
{
    return ir_weights_index(node) != IR_UNKNOWN;
}

/* Reads `count` entries of at least `least`, which is also their default. */
static bool read_list(
    const struct ir_call *call, const char *name, int count, int64_t least, int64_t *values)
{
    int given;
    const int64_t *list = ir_attr_ints(call->node, name, &given);

    if (given != 0 && given != count)
        return IR_INVALID(call, "%s has %d entries; it must have %d", name, given, count);
    for (int i = 0; i < count; i++) {
        values[i] = given != 0 ? list[i] : least;
        if (!ir_check_range(call, name, values[i], least, LARGEST_STEP))
            return false;
    }
    return true;
}

bool ir_read_window_steps(const struct ir_call *call, struct ir_window *window)
{
    int64_t pads[2 * IR_MAX_RANK];

    if (!read_list(call, "strides", window->axes, 1, window->stride)
        || !read_list(call, "dilations", window->axes, 1, window->dilation)
        || !read_list(call, "pads", 2 * window->axes, 0, pads))
        return false;
    for (int i = 0; i < window->axes; i++) {
        window->pad_begin[i] = pads[i];
        window->pad_end[i] = pads[window->axes + i];
    }
    return true;
}

static bool read_kernel(const struct ir_call *call, struct ir_window *window)
{
    int given, index = ir_weights_index(call->node);

    ir_attr_ints(call->node, "kernel_shape", &given);
    if (!read_list(call, "kernel_shape", window->axes, 1, window->kernel))
        return false;
    if (!has_weights(call->node))
        return given != 0 || IR_INVALID(call, "it has no kernel_shape");
    if (!ir_check_rank(call, index, window->axes + 2, window->axes + 2))
        return false;
    struct ir_shape weights = ir_arg_shape(call, index, window->axes + 2);

    for (int i = 0; i < window->axes; i++) {
        if (given == 0)
            window->kernel[i] = IR_UNKNOWN;
        if (!ir_dim_merge(&window->kernel[i], weights.dims[2 + i]) || window->kernel[i] == 0)
            return IR_INVALID(call, "the kernel is %" PRId64 " long on axis %d; the weights are %s",
                window->kernel[i], 2 + i, IR_SHAPE_TEXT(&weights));
    }
    return true;
}

static bool axis_is_known(const struct ir_window *window, int i)
{
    return window->input[i] != IR_UNKNOWN && window->kernel[i] != IR_UNKNOWN;
}

int64_t ir_window_extent(const struct ir_window *window, int axis)
{
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

/* A negative total, which only ConvTranspose has, lengthens the end. */
static void share_padding(struct ir_window *window, int i, int64_t total, bool extra_at_end)
{
    window->pad_begin[i] = IR_MAX(extra_at_end ? total / 2 : total - total / 2, 0);
    window->pad_end[i] = total - window->pad_begin[i];
}

bool ir_slide_window(const struct ir_call *call, struct ir_window *window)
{
    for (int i = 0; i < window->axes; i++) {
        window->output[i] = IR_UNKNOWN;
        if (!axis_is_known(window, i))
            continue;
        int64_t stride = window->stride[i], before_end = window->input[i] + window->pad_begin[i];
        int64_t room = before_end + window->pad_end[i] - ir_window_extent(window, i)
            + (window->ceil_mode ? stride - 1 : 0);

        if (room < 0)
            return IR_INVALID(call,
                "the window reaches over %" PRId64 " on axis %d, where the padded input is %" PRId64
                " long",
                ir_window_extent(window, i), 2 + i, before_end + window->pad_end[i]);
        window->output[i] = room / stride + 1;
        if (window->ceil_mode && (window->output[i] - 1) * stride >= before_end)
            window->output[i]--;
    }
    return true;
}

static bool slide_forwards(const struct ir_call *call, struct ir_window *window, enum auto_pad mode)
{
    for (int i = 0; mode >= SAME_UPPER && i < window->axes; i++) {
        if (!axis_is_known(window, i))
            continue;
        int64_t steps = IR_CEIL_DIV(window->input[i], window->stride[i]) - 1;
        int64_t total = steps * window->stride[i] + ir_window_extent(window, i) - window->input[i];

        share_padding(window, i, IR_MAX(total, 0), mode == SAME_UPPER);
        window->ceil_mode = false;
    }
    return ir_slide_window(call, window);
}

static bool slide_backwards(
    const struct ir_call *call, struct ir_window *window, enum auto_pad mode)
{
    int64_t extra[IR_MAX_RANK];
    int given;
    const int64_t *wanted = ir_attr_ints(call->node, "output_shape", &given);

    if (!read_list(call, "output_padding", window->axes, 0, extra))
        return false;
    if (given != 0 && given != window->axes && given != window->axes + 2)
        return IR_INVALID(call, "output_shape has %d entries for %d axes", given, window->axes);
    for (int i = 0; i < window->axes; i++) {
        int64_t *output = &window->output[i];

        *output = given != 0 ? wanted[given - window->axes + i] : IR_UNKNOWN;
        if (given != 0 && !ir_check_range(call, "output_shape", *output, 1, IR_MAX_ELEMENTS))
            return false;
        if (!axis_is_known(window, i))
            continue;
        int64_t full =
            (window->input[i] - 1) * window->stride[i] + ir_window_extent(window, i) + extra[i];

        if (given == 0 && mode >= SAME_UPPER)
            *output = window->input[i] * window->stride[i];
        if (*output == IR_UNKNOWN)
            *output = full - window->pad_begin[i] - window->pad_end[i];
        else
            share_padding(window, i, full - *output, mode == SAME_UPPER);
        if (!ir_check_range(call, "the output's length", *output, 1, IR_MAX_ELEMENTS))
            return false;
    }
    return true;
}

static int spatial_axes(const struct ir_call *call)
{
    int rank = call->inputs[0]->shape.rank, given;

    if (rank == IR_UNKNOWN && has_weights(call->node))
        rank = call->inputs[ir_weights_index(call->node)]->shape.rank;
    ir_attr_ints(call->node, "kernel_shape", &given);
    if (rank != IR_UNKNOWN)
        return rank - 2;
    return given > 0 && given <= IR_MAX_RANK - 2 ? given : IR_UNKNOWN;
}

bool ir_resolve_window(const struct ir_call *call, struct ir_window *window)
{
    const struct ir_node *node = call->node;
    int mode;

    if (!ir_check_rank(call, 0, 3, IR_MAX_RANK)
        || (has_weights(node) && !ir_check_rank(call, ir_weights_index(node), 3, IR_MAX_RANK)))
        return false;
    *window = (struct ir_window){.axes = spatial_axes(call), .group = ir_product_form(node).groups};
    window->ceil_mode = ir_get_flag(node, "ceil_mode");
    if (!ir_check_range(call, "group", window->group, 1, IR_MAX_ELEMENTS))
        return false;
    if (window->axes == IR_UNKNOWN)
        return true;
    struct ir_shape input = ir_arg_shape(call, 0, window->axes + 2);

    memcpy(window->input, input.dims + 2, window->axes * sizeof(int64_t));
    if (ir_has_trait(node, IR_GLOBAL)) {
        for (int i = 0; i < window->axes; i++) {
            window->kernel[i] = window->input[i];
            window->output[i] = window->stride[i] = window->dilation[i] = 1;
        }
        return true;
    }
    if (!read_kernel(call, window) || !ir_read_window_steps(call, window))
        return false;
    mode = ir_get_choice(node, "auto_pad");
    for (int i = 0; mode != NOT_SET && i < window->axes; i++)
        window->pad_begin[i] = window->pad_end[i] = 0;
    if (ir_has_trait(node, IR_TRANSPOSED))
        return slide_backwards(call, window, mode);
    return slide_forwards(call, window, mode);
}

struct ir_shape ir_window_result(const struct ir_window *window, int64_t batch, int64_t channels)
{
    struct ir_shape shape = IR_SHAPE(batch, channels);

    for (int i = 0; i < window->axes; i++)
        shape.dims[shape.rank++] = window->output[i];
    return window->axes == IR_UNKNOWN ? IR_ANY_SHAPE : shape;
}

int64_t ir_window_size(const struct ir_window *window, const int64_t *dims)
{
    int64_t size = 1;

    for (int i = 0; i < window->axes; i++)
        size = ir_dim_multiply(size, dims[i]);
    return size;
}

int64_t ir_window_taps(const struct ir_window *window, int i, int64_t place, bool with_padding)
{
    int64_t start = place * window->stride[i] - window->pad_begin[i], gap = window->dilation[i];
    int64_t end = window->input[i] + (with_padding ? window->pad_end[i] : 0);
    int64_t skipped = start < 0 && !with_padding ? IR_CEIL_DIV(-start, gap) : 0;

    return IR_MAX(IR_MIN(window->kernel[i], IR_CEIL_DIV(end - start, gap)) - skipped, 0);
}

bool ir_window_of(const struct ir_node *node, struct ir_window *window)
{

    const struct ir_tensor *inputs[4] = {NULL};
    bool found = ir_has_trait(node, IR_WINDOWED | IR_POOLS);

    for (int i = 0; found && i < IR_COUNT(inputs); i++)
        inputs[i] = ir_input(node, i) != NULL ? &ir_input(node, i)->tensor : NULL;
    if (inputs[0] == NULL || (has_weights(node) && inputs[ir_weights_index(node)] == NULL))
        return false;
    struct ir_arena arena = {0};
    struct ir_error error = {0};
    struct ir_call call = {node, inputs, IR_COUNT(inputs), .arena = &arena, .error = &error};

    found = ir_resolve_window(&call, window) && window->axes != IR_UNKNOWN;
    for (int i = 0; found && i < window->axes; i++)
        found = axis_is_known(window, i);
    ir_arena_clear(&arena);
    return found;
}

bool ir_write_pads(struct ir_node *node, const struct ir_window *window)
{
    int64_t pads[2 * IR_MAX_RANK];

    for (int i = 0; i < 2 * window->axes; i++) {
        pads[i] = i < window->axes ? window->pad_begin[i] : window->pad_end[i - window->axes];
        if (pads[i] < 0 || pads[i] > LARGEST_STEP)
            return false;
    }
    ir_attr_set(node, IR_INT_ARRAY("pads", 2 * window->axes, pads));
    return true;
}

double ir_node_steps(const struct ir_node *node)
{
    struct ir_window window;

    if (ir_input(node, 0) == NULL || ir_output(node, 0) == NULL)
        return 0;
    if (has_weights(node) || !ir_window_of(node, &window)) {
        int64_t read = ir_moves_first_input(node) ? 0 : ir_shape_elements(&node->inputs[0]->shape);

        return (double)IR_MAX(ir_node_macs(node), read);
    }
    double steps = (double)IR_MAX(ir_shape_elements(&node->outputs[0]->shape), 0);

    for (int i = 0; i < window.axes; i++)
        steps *= (double)window.kernel[i];
    return steps;
}

bool ir_clamp_of(const struct ir_node *node, float *low, float *high)
{
    double bounds[2] = {ir_is(node, "Relu") ? 0 : -INFINITY, INFINITY};

    if (!ir_has_trait(node, IR_CLAMPS))
        return false;
    for (int i = 0; i < 2; i++)
        if (ir_input(node, i + 1) != NULL && !ir_constant_scalar(ir_input(node, i + 1), &bounds[i]))
            return false;
    /* With its bounds crossed, Clip gives the upper one everywhere. */
    *low = (float)IR_MIN(bounds[0], bounds[1]);
    *high = (float)bounds[1];
    return true;
}

bool ir_spans_reserve(const struct ir_call *call, const struct ir_window *window, int64_t outputs,
    struct ir_spans *spans)
{
    int64_t rows = outputs / IR_MAX(window->output[window->axes - 1], 1) + 2;

    spans->items = IR_SCRATCH(
        call, struct ir_span, ir_dim_multiply(rows, ir_window_size(window, window->kernel)));
    spans->step = window->stride[window->axes - 1];
    return spans->items != NULL;
}

/* Where the input row begins that a tap reads for the output at `place`; negative in the padding.
 */
static int64_t row_start(const struct ir_window *window, const int64_t *place, const int64_t *tap)
{
    int64_t start = 0;

    for (int i = 0; i < window->axes - 1; i++) {
        int64_t at =
            place[i] * window->stride[i] + tap[i] * window->dilation[i] - window->pad_begin[i];

        if (at < 0 || at >= window->input[i])
            return -1;
        start = (start + at) * window->input[i + 1];
    }
    return start;
}

/* Adds the spans of `count` outputs in one row, from `output` on. */
static void find_in_row(
    const struct ir_window *window, int64_t output, int64_t count, struct ir_spans *spans)
{
    int last = window->axes - 1;
    int64_t place[IR_MAX_RANK] = {0}, tap[IR_MAX_RANK] = {0}, number = 0, rest = output;

    for (int i = last; i >= 0; rest /= window->output[i--])
        place[i] = rest % window->output[i];
    do {
        int64_t row = row_start(window, place, tap);
        int64_t at = place[last] * spans->step + tap[last] * window->dilation[last]
            - window->pad_begin[last];
        int64_t skip = at < 0 ? IR_CEIL_DIV(-at, spans->step) : 0;
        int64_t end = IR_MIN(count, IR_CEIL_DIV(window->input[last] - at, spans->step));

        if (row >= 0 && skip < end)
            spans->items[spans->count++] =
                (struct ir_span){number, row + at + skip * spans->step, output + skip, end - skip};
        number++;
    } while (ir_next_index(window->axes, window->kernel, tap));
}

void ir_spans_find(
    const struct ir_window *window, int64_t first, int64_t outputs, struct ir_spans *spans)
{
    int64_t width = window->output[window->axes - 1], end = first + outputs;

    spans->count = 0;
    for (int64_t output = first, count; output < end; output += count) {
        count = IR_MIN(width - output % width, end - output);
        find_in_row(window, output, count, spans);
    }
}
