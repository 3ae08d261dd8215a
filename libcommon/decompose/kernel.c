/* Convolutions whose weights are laid out anew: padded, filled in, cut up or made dense. */
#include <string.h>

#include "libcommon/decompose/rules.h"

enum { MAX_PIECES = 36, MAX_GROWTH = 8 };

static const int64_t piece_sizes[] = {7, 5, 3};

/* Old tap `t` lands at `t * spread + offset` of a kernel of `size`, or is dropped. */
struct placement {
    int64_t size[2], offset[2], spread[2];
    int64_t groups; /* merged into one, with zeros between them */
};

static void clear_codes(const struct ir_value *weights, struct ir_tensor *codes)
{
    const struct ir_quant *quant = weights->quant;
    int64_t run = ir_shape_product(&codes->shape, 1, IR_IMAGE_RANK);

    for (int64_t i = 0, count = ir_tensor_elements(codes); i < count; i++)
        ir_tensor_set_int(codes, i, quant->zero_points[quant->count > 1 ? i / run : 0]);
}

static void copy_taps(const struct ir_tensor *from, struct ir_tensor *to, const struct placement *p)
{
    const int64_t *old = from->shape.dims, *new = to->shape.dims;
    size_t size = ir_type_size(from->type);

    for (int64_t i = 0, count = ir_tensor_elements(from); i < count; i++) {
        int64_t x = i % old[3] * p->spread[1] + p->offset[1];
        int64_t y = i / old[3] % old[2] * p->spread[0] + p->offset[0];
        int64_t outer = i / (old[3] * old[2] * old[1]);
        int64_t inner = i / (old[3] * old[2]) % old[1] + outer / (old[0] / p->groups) * old[1];
        if (x >= 0 && x < new[3] && y >= 0 && y < new[2])
            memcpy((char *)to->data + (((outer * new[1] + inner) * new[2] + y) * new[3] + x) * size,
                (const char *)from->data + i * size, size);
    }
}

static struct ir_value *place_weights(struct ir_attempt *a, const struct placement *p)
{
    const struct ir_value *old = a->node->inputs[1];
    const struct ir_quant *quant = old->codes != NULL ? old->quant : NULL;
    struct ir_shape shape =
        IR_SHAPE(old->shape.dims[0], old->shape.dims[1] * p->groups, p->size[0], p->size[1]);

    if (ir_shape_elements(&shape) > IR_MAX(IR_MAX_NEW_WEIGHTS, 2 * ir_shape_elements(&old->shape))
        || (quant != NULL && quant->count > 1 && quant->axis != 0))
        return NULL;
    struct ir_value *weights = ir_build_zeros(a->b, old->type, shape);
    if (weights == NULL)
        return NULL;
    copy_taps(&old->tensor, &weights->tensor, p);
    if (quant == NULL)
        return weights;

    struct ir_tensor codes = {quant->type, shape};
    if (!ir_tensor_allocate(a->b->graph->arena, &codes, a->node, a->b->error))
        return NULL;
    clear_codes(old, &codes);
    copy_taps(&(struct ir_tensor){quant->type, old->shape, (void *)old->codes}, &codes, p);
    weights->quant = quant;
    weights->codes = codes.data;
    return weights;
}

static bool read_window(const struct ir_attempt *a, struct ir_window *w, struct placement *p)
{
    bool counts_pads;

    if (ir_input_constant(a->node, 1) == NULL || !ir_plain_window(a->node, w, &counts_pads)
        || w->axes != 2)
        return false;
    *p = (struct placement){{w->kernel[0], w->kernel[1]}, {0, 0}, {1, 1}, 1};
    return true;
}

static struct ir_value *convolve(struct ir_attempt *a, struct ir_value *x, struct ir_window w,
    const struct placement *p, struct ir_value *bias)
{
    struct ir_value *inputs[] = {x, place_weights(a, p), bias};

    w.kernel[0] = p->size[0];
    w.kernel[1] = p->size[1];
    w.group /= p->groups;
    return inputs[1] != NULL ? ir_build_window(a, a->node->op_type, inputs, &w, true) : NULL;
}

/* Variants: the next square, and the two after it. */
static struct ir_value *widen_kernel(struct ir_attempt *a)
{
    struct ir_window w;
    struct placement p;

    if (!read_window(a, &w, &p))
        return NULL;
    int64_t size = IR_MAX(w.kernel[0], w.kernel[1]) + a->variant + (w.kernel[0] == w.kernel[1]);
    if (size * size > (MAX_GROWTH + 1) * w.kernel[0] * w.kernel[1])
        return NULL;
    for (int i = 0; i < 2; i++) {
        p.size[i] = size;
        p.offset[i] = (size - w.kernel[i]) / 2;
        w.pad_begin[i] += p.offset[i] * w.dilation[i];
        w.pad_end[i] += (size - w.kernel[i] - p.offset[i]) * w.dilation[i];
    }
    return convolve(a, a->x, w, &p, ir_input(a->node, 2));
}

static struct ir_value *fill_dilation(struct ir_attempt *a)
{
    struct ir_window w;
    struct placement p;

    if (!read_window(a, &w, &p) || w.dilation[0] * w.dilation[1] == 1
        || (w.dilation[0] * w.dilation[1] > MAX_GROWTH && a->legalizer->for_accelerator)
        || (a->on_codes && !ir_is_convolution(a->node)))
        return NULL;
    for (int i = 0; i < 2; i++) {
        p.spread[i] = w.dilation[i];
        p.size[i] = ir_window_extent(&w, i);
        w.dilation[i] = 1;
    }
    return convolve(a, a->x, w, &p, ir_input(a->node, 2));
}

static struct ir_value *merge_groups(struct ir_attempt *a)
{
    struct ir_window w;
    struct placement p;

    if (!read_window(a, &w, &p) || w.group == 1 || (a->on_codes && !ir_is_convolution(a->node)))
        return NULL;
    p.groups = w.group;
    return convolve(a, a->x, w, &p, ir_input(a->node, 2));
}

/* One square of the kernel, on the part of the input that it sees. */
static struct ir_value *convolve_piece(
    struct ir_attempt *a, struct ir_window w, const struct placement *p, struct ir_value *bias)
{
    struct ir_value *x = a->x;

    for (int i = 0; i < 2; i++) {
        int64_t start = -p->offset[i] * w.dilation[i] - w.pad_begin[i];
        int64_t end =
            start + (w.output[i] - 1) * w.stride[i] + (p->size[i] - 1) * w.dilation[i] + 1;
        if (end <= 0 || start >= w.input[i])
            return NULL;
        w.pad_begin[i] = IR_MAX(0, -start);
        w.pad_end[i] = IR_MAX(0, end - w.input[i]);
        x = ir_build_slice(a->b, x, 2 + i, IR_MAX(0, start), IR_MIN(end, w.input[i]));
    }
    return convolve(a, x, w, p, bias);
}

static struct ir_value *split_kernel(struct ir_attempt *a)
{
    int64_t size = piece_sizes[a->variant];
    struct ir_window w;
    struct placement p;
    struct ir_value *sum = NULL;

    if (!read_window(a, &w, &p) || IR_MAX(w.kernel[0], w.kernel[1]) <= size
        || IR_CEIL_DIV(w.kernel[0], size) * IR_CEIL_DIV(w.kernel[1], size) > MAX_PIECES)
        return NULL;
    for (int i = 0; i < 2; i++)
        p.size[i] = IR_MIN(size, w.kernel[i]);
    for (p.offset[0] = 0; - p.offset[0] < w.kernel[0]; p.offset[0] -= size)
        for (p.offset[1] = 0; - p.offset[1] < w.kernel[1]; p.offset[1] -= size) {
            struct ir_value *piece =
                convolve_piece(a, w, &p, sum == NULL ? ir_input(a->node, 2) : NULL);
            if (piece == NULL)
                return NULL;
            sum = sum != NULL ? IR_OP(a->b, "Add", sum, piece) : piece;
        }
    return sum;
}

static bool can_halve(const struct ir_window *w)
{
    for (int i = 0; i < 2; i++)
        if (w->stride[i] % 2 != 0 || w->input[i] % 2 != 0 || w->kernel[i] % 2 != 0
            || w->pad_begin[i] % 2 != 0 || w->pad_end[i] % 2 != 0 || w->dilation[i] > 1)
            return false;
    return w->group == 1;
}

/* Moving 2x2 blocks into the channels, of the data and the weights alike, halves the stride. */
static struct ir_value *fold_stride(struct ir_attempt *a)
{
    struct ir_window w;
    struct placement p;
    struct ir_value *inputs[] = {a->x, a->node->inputs[1], ir_input(a->node, 2)};

    if (!read_window(a, &w, &p) || w.stride[0] <= 2)
        return NULL;
    while (can_halve(&w)) {
        for (int i = 0; i < 2; i++) {
            inputs[i] =
                IR_BUILD(a->b, "SpaceToDepth", IR_IN(inputs[i]), IR_WITH(IR_INT("blocksize", 2)));
            w.input[i] /= 2;
            w.kernel[i] /= 2;
            w.stride[i] /= 2;
            w.pad_begin[i] /= 2;
            w.pad_end[i] /= 2;
        }
        ir_on_grid_of(a->x, inputs[0]);
        struct ir_value *y = ir_build_convolution(a, inputs, &w);
        if (ir_keep_if_legal(a, y))
            return y;
    }
    return NULL;
}

/* Blocks of one stride's size become channels. */
static struct ir_value *blocks_as_channels(
    struct ir_attempt *a, struct ir_value *x, const int64_t *block)
{
    if (x == NULL)
        return NULL;

    const int64_t *dims = x->shape.dims, rows = dims[2] / block[0], columns = dims[3] / block[1];
    struct ir_layout layout = {x->shape,
        IR_SHAPE(dims[0], dims[1], rows, block[0], columns, block[1]),
        IR_SHAPE(dims[0], dims[1] * block[0] * block[1], rows, columns), {0, 1, 3, 5, 2, 4}};

    if (!ir_is_constant(x))
        return ir_build_layout(a->b, x, &layout);
    /* Weights keep their scales only while the filters have an axis to themselves. */
    x = ir_build_transpose(a->b, ir_build_reshape(a->b, x, layout.split), layout.order);
    return ir_build_reshape(a->b, x, layout.to);
}

/* The same for any stride, with the data and the kernel padded to whole blocks. */
static struct ir_value *fold_any_stride(struct ir_attempt *a)
{
    struct ir_window w, dense = ir_unit_window();
    struct placement p;
    struct ir_value *x = a->x;
    int64_t pads[2 * IR_IMAGE_RANK] = {0}, total = 0;

    if (!read_window(a, &w, &p) || w.stride[0] * w.stride[1] == 1
        || w.dilation[0] * w.dilation[1] > 1)
        return NULL;
    for (int i = 0; i < 2; i++) {
        w.stride[i] = w.output[i] == 1 && w.kernel[i] == 1 ? 1 : w.stride[i];
        dense.kernel[i] = IR_CEIL_DIV(w.kernel[i], w.stride[i]);
        p.size[i] = dense.kernel[i] * w.stride[i];

        int64_t used = (w.output[i] + dense.kernel[i] - 1) * w.stride[i] - w.pad_begin[i];

        if (used <= 0)
            return NULL;
        x = ir_build_slice(a->b, x, 2 + i, 0, used);
        total += pads[2 + i] = w.pad_begin[i];
        total += pads[IR_IMAGE_RANK + 2 + i] = IR_MAX(used - w.input[i], 0);
    }
    if (total > 0)
        x = ir_on_grid_of(a->x, IR_OP(a->b, "Pad", x, ir_build_ints(a->b, IR_COUNT(pads), pads)));
    dense.group = w.group;

    struct ir_value *inputs[] = {blocks_as_channels(a, x, w.stride), NULL, ir_input(a->node, 2)};

    inputs[1] = blocks_as_channels(a, place_weights(a, &p), w.stride);
    return inputs[1] != NULL ? ir_build_convolution(a, inputs, &dense) : NULL;
}

/* With a stride of 1, it is a convolution by the mirrored kernel. */
static struct ir_value *untranspose(struct ir_attempt *a)
{
    struct ir_window w;
    struct placement p;

    if (!read_window(a, &w, &p) || w.stride[0] * w.stride[1] > 1)
        return NULL;

    struct ir_value *weights = a->node->inputs[1];
    const int64_t *dims = weights->shape.dims;
    struct ir_layout swap = {weights->shape,
        IR_SHAPE(w.group, dims[0] / w.group, dims[1], dims[2], dims[3]),
        IR_SHAPE(w.group * dims[1], dims[0] / w.group, dims[2], dims[3]), {0, 2, 1, 3, 4}};
    weights = ir_build_layout(a->b, weights, &swap);
    for (int i = 0; i < 2; i++) {
        int64_t reach = (w.kernel[i] - 1) * w.dilation[i];
        weights = ir_build_strided(a->b, weights, 2 + i, w.kernel[i] - 1, -1, w.kernel[i]);
        w.pad_begin[i] = reach - w.pad_begin[i];
        w.pad_end[i] = w.output[i] + reach - w.input[i] - w.pad_begin[i];
        if (w.pad_begin[i] < 0 || w.pad_end[i] < 0)
            return NULL;
    }
    return ir_build_convolution(a, (struct ir_value *[]){a->x, weights, ir_input(a->node, 2)}, &w);
}

/* A tap of zeros at one end of the kernel adds a row, which one more of padding takes off again. */
static struct ir_value *balance_pads(struct ir_attempt *a)
{
    struct ir_window w;
    struct placement p;

    if (!read_window(a, &w, &p) || w.dilation[0] * w.dilation[1] > 1
        || (w.pad_begin[0] == w.pad_end[0] && w.pad_begin[1] == w.pad_end[1]))
        return NULL;
    for (int i = 0; i < 2; i++) {
        int64_t pad = IR_MAX(w.pad_begin[i], w.pad_end[i]);
        p.offset[i] = pad - w.pad_begin[i];
        p.size[i] += p.offset[i] + pad - w.pad_end[i];
        w.pad_begin[i] = w.pad_end[i] = pad;
    }

    struct ir_value *y = convolve(a, a->x, w, &p, ir_input(a->node, 2));
    return ir_keep_if_legal(a, y) ? y : NULL;
}

/* Each place in a block of the output sees its own taps, so it becomes a group of channels. */
static struct ir_value *convolve_by_phases(struct ir_attempt *a)
{
    struct ir_window w, dense = ir_unit_window();
    struct placement p;
    int64_t skipped[2];

    if (!read_window(a, &w, &p) || w.group > 1 || w.dilation[0] * w.dilation[1] > 1
        || w.stride[0] == 1 || w.stride[0] != w.stride[1])
        return NULL;
    int64_t block = w.stride[0];
    for (int i = 0; i < 2; i++) {
        dense.kernel[i] = IR_CEIL_DIV(w.kernel[i], block);
        p.size[i] = dense.kernel[i] * block;
        int64_t first = IR_MIN(w.pad_begin[i] / block, dense.kernel[i] - 1);
        dense.pad_begin[i] = dense.kernel[i] - 1 - first;
        dense.pad_end[i] = IR_MAX(0, IR_CEIL_DIV(w.pad_begin[i] + w.output[i], block) - w.input[i]);
        skipped[i] = w.pad_begin[i] - first * block;
    }

    struct ir_value *weights = place_weights(a, &p), *bias = ir_input(a->node, 2);
    if (weights == NULL)
        return NULL;
    const int64_t *dims = weights->shape.dims, *taps = dense.kernel;
    struct ir_layout phases = {weights->shape,
        IR_SHAPE(dims[0], dims[1], taps[0], block, taps[1], block),
        IR_SHAPE(block * block * dims[1], dims[0], taps[0], taps[1]), {3, 5, 1, 0, 2, 4}};
    weights = ir_build_layout(a->b, weights, &phases);
    for (int i = 0; i < 2; i++)
        weights = ir_build_strided(a->b, weights, 2 + i, taps[i] - 1, -1, taps[i]);
    if (bias != NULL)
        bias = IR_OP(a->b, "Tile", bias, IR_BUILD_INTS(a->b, block * block));

    struct ir_value *y =
        ir_build_convolution(a, (struct ir_value *[]){a->x, weights, bias}, &dense);
    y = IR_BUILD(a->b, "DepthToSpace", IR_IN(y), IR_WITH(IR_INT("blocksize", block)));
    for (int i = 0; i < 2; i++)
        y = ir_build_slice(a->b, y, 2 + i, skipped[i], skipped[i] + w.output[i]);
    return y;
}

const struct ir_decomposition ir_kernel_forms[] = {
    {"untranspose-conv", "a ConvTranspose of stride 1 becomes a convolution", "ConvTranspose",
        untranspose, IR_FITTING},
    {"balance-pads", "a ConvTranspose gets taps of zeros, so that its pads are equal",
        "ConvTranspose", balance_pads, IR_FITTING | IR_ADDS_ZERO_WEIGHTS},
    {"widen-kernel", "an even or oblong kernel is padded with zeros to a larger square", "Conv",
        widen_kernel, IR_FITTING | IR_ADDS_ZERO_WEIGHTS | IR_ON_CODES, 3},
    {"fill-dilation", "a dilated kernel is filled in with zeros", "Conv ConvTranspose",
        fill_dilation, IR_FITTING | IR_ADDS_ZERO_WEIGHTS | IR_ON_CODES},
    {"fold-stride", "SpaceToDepth takes over a part of a large stride", "Conv", fold_stride,
        IR_FITTING | IR_ON_CODES},
    {"stride-as-channels", "Reshapes and a Transpose move each stride's block into the channels",
        "Conv", fold_any_stride, IR_FITTING | IR_IN_RESERVE | IR_ON_CODES | IR_ADDS_ZERO_WEIGHTS},
    {"split-kernel", "an oversized kernel becomes a sum of smaller ones", "Conv", split_kernel,
        IR_FITTING | IR_ADDS_ZERO_WEIGHTS, IR_COUNT(piece_sizes)},
    {"merge-groups", "a grouped convolution becomes a dense one", "Conv ConvTranspose",
        merge_groups, IR_FITTING | IR_ADDS_ZERO_WEIGHTS | IR_ON_CODES},
    {"conv-by-phases", "a ConvTranspose becomes a convolution and a DepthToSpace", "ConvTranspose",
        convolve_by_phases, IR_FITTING | IR_ADDS_ZERO_WEIGHTS},
    {0},
};
