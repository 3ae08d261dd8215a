/* Convolutions, products, pools and resizing. Those on images run channels-first between
 * Transposes. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "formats/tflite/reader.h"
#include "libcommon/graph/stage.h"

enum { LONGEST_FFT = 8192 };

/* `sizes` are the image's, and may be followed by more. */
static struct tflite_window window_of(struct tflite_call *call,
    const struct tflite_window_fields *fields, const int64_t *sizes, const int64_t *kernel)
{
    struct tflite_window w = {fields->axes};

    for (int i = 0; i < w.axes; i++) {
        w.kernel[i] = kernel[i];
        w.strides[i] = tflite_option(call, fields->strides[i]);
        w.dilations[i] = fields->dilations[i] > 0 ? tflite_option(call, fields->dilations[i]) : 1;
        if (w.strides[i] < 1 || w.dilations[i] < 1 || kernel[i] < 1 || kernel[i] > INT32_MAX) {
            tflite_invalid(call,
                "its window has size %" PRId64 ", stride %" PRId64 " and dilation %" PRId64,
                kernel[i], w.strides[i], w.dilations[i]);
        } else if (tflite_option(call, WINDOW_PADDING) == TFLITE_SAME) {
            int64_t padding =
                tflite_same_padding(sizes[i], kernel[i], w.strides[i], w.dilations[i]);

            w.pads[i] = padding / 2;
            w.pads[w.axes + i] = padding - w.pads[i];
        }
    }
    return w;
}

/* LiteRT adds a bias's codes to the sum as they are, whatever scale the file gives them. */
struct ir_value *tflite_bias_on(
    struct tflite_call *call, struct ir_value *bias, float scale, const struct ir_quant *weights)
{
    if (!ir_is_constant(bias) || bias->shape.rank != 1 || !ir_type_is_integer(ir_stored_type(bias))
        || (weights->count > 1 && weights->count != bias->shape.dims[0]))
        return bias;

    struct ir_quant *grid =
        ir_quant_new(bias->graph->arena, ir_stored_type(bias), 0, weights->count);
    struct ir_value *rescaled = ir_build_zeros(&call->b, IR_F32, bias->shape);

    for (int i = 0; i < grid->count; i++)
        grid->scales[i] = fminf(fmaxf(scale * weights->scales[i], FLT_MIN), FLT_MAX);
    if (rescaled == NULL || ir_quant_equal(grid, bias->quant))
        return bias;
    rescaled->quant = grid;
    rescaled->codes = bias->quant != NULL ? bias->codes : bias->data;
    ir_dequantize(grid, rescaled->codes, &rescaled->tensor);
    return rescaled;
}

struct ir_value *tflite_bias(struct tflite_call *call, struct ir_value *bias,
    const struct ir_value *x, const struct ir_value *factors)
{
    return x != NULL && x->quant != NULL && factors->quant != NULL
        ? tflite_bias_on(call, bias, x->quant->scales[0], factors->quant)
        : bias;
}

static struct ir_value *bias_input(struct tflite_call *call, int index, const struct ir_value *x)
{
    return tflite_bias(call, tflite_input(call, index), x, tflite_input(call, 1));
}

/* The first hybrid models declare their signed weights as uint8. */
static struct ir_value *weights_input(struct tflite_call *call)
{
    struct ir_value *weights = tflite_input(call, 1);
    const struct ir_quant *declared = weights->quant;

    if (tflite_input(call, 0)->quant != NULL || weights->codes == NULL || declared->type != IR_U8
        || declared->count != 1 || declared->zero_points[0] != 0)
        return weights;

    return tflite_coded_constant(call,
        &(struct ir_tensor){IR_I8, weights->shape, (void *)weights->codes},
        ir_quant_per_tensor(call->b.graph->arena, IR_I8, declared->scales[0], 0));
}

/* Notes that LiteRT ran this layer on integer weights and float activations. */
static struct ir_value *mark_hybrid(struct tflite_call *call, struct ir_value *y)
{
    if (y != NULL && y->producer != NULL && call->input_tensors[0]->quant == NULL
        && call->input_tensors[1]->quant != NULL)
        ir_doc_put_bool(ir_node_section_edit(y->producer, IR_STAGE_SOURCE), "hybrid", true);
    return y;
}

/* Pools and resizing work on the input's grid, though the file may give the output a slightly
 * different one. */
static struct ir_value *on_input_grid(struct tflite_call *call, struct ir_value *y)
{
    return tflite_on_grid(call, y, tflite_input(call, 0)->quant);
}

/* `wanted` gives the sizes of a transposed convolution's output, and is NULL for any other. */
static struct ir_value *convolve_plainly(struct tflite_call *call,
    const struct tflite_window_fields *fields, const int64_t *weight_order, const int64_t *wanted)
{
    const int64_t *image = wanted != NULL ? wanted : tflite_input(call, 0)->shape.dims + 1;
    struct tflite_window w = window_of(call, fields, image, tflite_input(call, 1)->shape.dims + 1);
    int64_t sizes[2] = {image[0], image[1]};

    if (tflite_failed(call))
        return NULL;
    w.transposed = wanted != NULL;
    for (int i = 0; !w.transposed && i < 2; i++)
        sizes[i] =
            IR_CEIL_DIV(image[i] + w.pads[i] + w.pads[2 + i] - (w.kernel[i] - 1) * w.dilations[i],
                w.strides[i]);
    return tflite_plain_convolution(
        call, &w, weight_order, sizes, tflite_option(call, fields->activation));
}

static struct ir_value *convolve(struct tflite_call *call,
    const struct tflite_window_fields *fields, const int64_t *weight_order)
{
    struct ir_builder *b = &call->b;

    if (!tflite_expect_rank(call, 0, fields->axes + 2)
        || !tflite_expect_rank(call, 1, fields->axes + 2))
        return NULL;
    if (fields->axes == 2 && tflite_needs_plain_sums(call, 0))
        return convolve_plainly(call, fields, weight_order, NULL);

    struct ir_value *x = tflite_channels_first(call, tflite_input(call, 0));
    struct ir_value *weights = ir_build_transpose(b, weights_input(call), weight_order);

    if (tflite_failed(call))
        return NULL;

    struct tflite_window w = window_of(call, fields, x->shape.dims + 2, weights->shape.dims + 2);
    struct ir_value *y = IR_BUILD(b, "Conv", IR_IN(x, weights, bias_input(call, 2, x)),
        IR_WITH(TFLITE_WINDOW_ATTRIBUTES(w), IR_INT_ARRAY("dilations", w.axes, w.dilations),
            IR_INT("group", x->shape.dims[1] / weights->shape.dims[1])));

    return tflite_channels_last(
        call, tflite_finish(call, mark_hybrid(call, y), tflite_option(call, fields->activation)));
}

struct ir_value *tflite_conv(struct tflite_call *call)
{
    return convolve(call, &tflite_conv_fields, (int64_t[]){0, 3, 1, 2});
}

struct ir_value *tflite_depthwise_conv(struct tflite_call *call)
{
    return convolve(call, &tflite_depthwise_fields, (int64_t[]){3, 0, 1, 2});
}

struct ir_value *tflite_conv_3d(struct tflite_call *call)
{
    return convolve(call, &tflite_volume_fields, (int64_t[]){4, 3, 0, 1, 2});
}

/* Its padding is that of the convolution that leads from its output back to its input. */
static struct ir_value *convolve_back(struct tflite_call *call,
    const struct tflite_window_fields *fields, const int64_t *weight_order)
{
    struct ir_builder *b = &call->b;
    int rank = fields->axes + 2;
    int64_t wanted[MOST_AXES + 2], extra[MOST_AXES];

    if (!tflite_exact_ints(call, 0, wanted, rank) || !tflite_expect_rank(call, 1, rank)
        || !tflite_expect_rank(call, 2, rank))
        return NULL;
    if (fields->axes == 2 && tflite_needs_plain_sums(call, 2))
        return convolve_plainly(call, fields, (int64_t[]){0, 3, 1, 2}, wanted + 1);

    struct ir_value *x = tflite_channels_first(call, tflite_input(call, 2));
    struct ir_value *weights = ir_build_transpose(b, tflite_input(call, 1), weight_order);

    if (tflite_failed(call))
        return NULL;

    struct tflite_window w = window_of(call, fields, wanted + 1, weights->shape.dims + 2);

    if (tflite_failed(call))
        return NULL;
    for (int i = 0; i < w.axes; i++) {
        int64_t reach = (w.kernel[i] - 1) * w.dilations[i] + 1;
        int64_t excess =
            (x->shape.dims[2 + i] - 1) * w.strides[i] + reach - w.pads[i] - wanted[1 + i];

        w.pads[w.axes + i] = IR_MAX(excess, 0);
        extra[i] = IR_MAX(-excess, 0);
    }

    struct ir_value *y = IR_BUILD(b, "ConvTranspose", IR_IN(x, weights, bias_input(call, 3, x)),
        IR_WITH(TFLITE_WINDOW_ATTRIBUTES(w), IR_INT_ARRAY("dilations", w.axes, w.dilations),
            IR_INT_ARRAY("output_padding", w.axes, extra)));

    return tflite_channels_last(
        call, tflite_finish(call, y, tflite_option(call, fields->activation)));
}

struct ir_value *tflite_transpose_conv(struct tflite_call *call)
{
    return convolve_back(call, &tflite_transpose_conv_fields, (int64_t[]){3, 0, 1, 2});
}

struct ir_value *tflite_transpose_conv_3d(struct tflite_call *call)
{
    return convolve_back(call, &tflite_volume_fields, (int64_t[]){4, 3, 0, 1, 2});
}

/* LiteRT picks its kernel by the output's type, and that then misreads an input of another. */
static void warn_of_mixed_types(const struct tflite_call *call)
{
    const struct ir_quant *from = tflite_input(call, 0)->quant,
                          *to = call->output_tensors[0]->quant;

    if (from != NULL && to != NULL && from->type != to->type
        && !(from->type == IR_U8 && to->type == IR_I16))
        tflite_warn_inexact(call,
            ir_format(call->reader->arena,
                "LiteRT has no kernel from %s to %s, and misreads the input",
                ir_type_name(from->type), ir_type_name(to->type)));
}

/* On sparse codes, LiteRT rounds as it does in a convolution. */
static struct ir_value *sparse_dense(struct tflite_call *call, struct ir_shape rows, int activation)
{
    struct ir_builder *b = &call->b;
    int64_t count = rows.dims[0], depth = rows.dims[1],
            units = tflite_input(call, 1)->shape.dims[0];
    struct ir_value *x = ir_build_reshape(b, tflite_input(call, 0), IR_SHAPE(count, depth, 1, 1));
    struct ir_value *weights =
        ir_build_reshape(b, tflite_input(call, 1), IR_SHAPE(units, depth, 1, 1));
    struct ir_value *y = IR_OP(b, "Conv", x, weights, bias_input(call, 2, x));

    return ir_build_reshape(b, tflite_finish(call, y, activation), IR_SHAPE(count, units));
}

static struct ir_value *dense(struct tflite_call *call, struct ir_shape rows, int activation)
{
    if (tflite_needs_plain_sums(call, 0))
        return tflite_plain_dense(call, rows, activation);
    if (call->input_tensors[1]->is_sparse && tflite_input(call, 0)->quant != NULL)
        return sparse_dense(call, rows, activation);

    struct ir_value *x = ir_build_reshape(&call->b, tflite_input(call, 0), rows);
    struct ir_value *weights = weights_input(call);
    struct ir_value *y =
        IR_BUILD(&call->b, "Gemm", IR_IN(x, weights, bias_input(call, 2, tflite_input(call, 0))),
            IR_WITH(IR_INT("transB", 1)));

    return tflite_finish(call, mark_hybrid(call, y), activation);
}

struct ir_value *tflite_fully_connected(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0), *weights = tflite_input(call, 1);
    struct ir_shape shape = x->shape;

    if (!tflite_expect_rank(call, 1, 2))
        return NULL;
    if (tflite_option(call, DENSE_WEIGHTS_FORMAT) != 0)
        return tflite_unsupported(call, "its weights are shuffled for one kernel");

    int64_t depth = weights->shape.dims[1];
    struct ir_value *y = dense(call, IR_SHAPE(ir_shape_elements(&shape) / depth, depth),
        tflite_option(call, DENSE_ACTIVATION));

    warn_of_mixed_types(call);
    if (!tflite_option(call, DENSE_KEEPS_RANK) || shape.rank == 0)
        return y;
    shape.dims[shape.rank - 1] = weights->shape.dims[0];
    return ir_build_reshape(b, y, shape);
}

static struct ir_value *matrix_operand(struct tflite_call *call, int index)
{
    struct ir_value *x = tflite_input(call, index);
    int rank = x->shape.rank;
    int64_t order[IR_MAX_RANK];

    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis >= rank - 2 && rank >= 2
                && tflite_option(call, index == 0 ? MATMUL_TURNS_LEFT : MATMUL_TURNS_RIGHT)
            ? 2 * rank - 3 - axis
            : axis;
    return ir_build_transpose(&call->b, x, order);
}

/* An int32 result is the product of the codes themselves. */
struct ir_value *tflite_batch_matmul(struct tflite_call *call)
{
    const struct tflite_tensor *output = call->output_tensors[0];

    if (output->type != IR_I32)
        tflite_decode_inputs(call);

    struct ir_value *left = matrix_operand(call, 0), *right = matrix_operand(call, 1);

    if (output->type == IR_I32) {
        left = tflite_codes(call, left);
        right = tflite_codes(call, right);
    }
    return IR_OP(&call->b, "MatMul", left, right);
}

struct ir_value *tflite_pool(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    bool root_mean_square = call->code == BUILTIN_L2_POOL_2D;

    if (!tflite_expect_rank(call, 0, 4))
        return NULL;

    struct tflite_window w =
        window_of(call, &tflite_pool_fields, tflite_input(call, 0)->shape.dims + 1,
            (int64_t[]){tflite_option(call, POOL_HEIGHT), tflite_option(call, POOL_WIDTH)});
    struct ir_value *x = tflite_channels_first(call, tflite_input(call, 0));
    struct ir_value *y = IR_BUILD(b, call->row->op_type,
        IR_IN(root_mean_square ? IR_OP(b, "Mul", x, x) : x), IR_WITH(TFLITE_WINDOW_ATTRIBUTES(w)));

    y = on_input_grid(call, root_mean_square ? IR_OP(b, "Sqrt", y) : y);
    return tflite_channels_last(
        call, tflite_finish(call, y, tflite_option(call, tflite_pool_fields.activation)));
}

struct ir_value *tflite_local_response(struct tflite_call *call)
{
    int64_t size = 2 * (int64_t)tflite_option(call, LRN_RADIUS) + 1;

    return tflite_channels_last(call,
        IR_BUILD(&call->b, "LRN", IR_IN(tflite_channels_first(call, tflite_input(call, 0))),
            IR_WITH(IR_INT("size", size), IR_FLOAT("bias", ir_flat_float(call->options, LRN_BIAS)),
                IR_FLOAT("alpha", ir_flat_float(call->options, LRN_ALPHA) * (float)size),
                IR_FLOAT("beta", ir_flat_float(call->options, LRN_BETA)))));
}

struct ir_value *tflite_resize(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    bool linear = call->code == BUILTIN_RESIZE_BILINEAR;
    bool corners = tflite_option(call, linear ? LINEAR_ALIGNS_CORNERS : NEAREST_ALIGNS_CORNERS),
         centres = tflite_option(call, linear ? LINEAR_HALF_PIXEL : NEAREST_HALF_PIXEL);
    int64_t sizes[4];

    if (!tflite_expect_rank(call, 0, 4) || !tflite_exact_ints(call, 1, sizes + 2, 2))
        return NULL;
    sizes[0] = tflite_input(call, 0)->shape.dims[0];
    sizes[1] = tflite_input(call, 0)->shape.dims[3];

    struct ir_value *x = tflite_channels_first(call, tflite_input(call, 0));
    struct ir_value *y = IR_BUILD(b, "Resize", IR_IN(x, NULL, NULL, ir_build_ints(b, 4, sizes)),
        IR_WITH(IR_TEXT("mode", call->row->op_type),
            IR_TEXT("coordinate_transformation_mode",
                corners       ? "align_corners"
                    : centres ? "half_pixel"
                              : "asymmetric"),
            IR_TEXT(
                "nearest_mode", !linear && (corners || centres) ? "round_prefer_ceil" : "floor")));

    return tflite_channels_last(call, on_input_grid(call, y));
}

/* DEPTH_TO_SPACE and SPACE_TO_DEPTH. */
struct ir_value *tflite_blocks(struct tflite_call *call)
{
    struct ir_value *y = IR_BUILD(&call->b, call->row->op_type,
        IR_IN(tflite_channels_first(call, tflite_input(call, 0))),
        IR_WITH(IR_INT("blocksize", tflite_option(call, BLOCKS_SIZE))));

    return tflite_channels_last(call, tflite_finish(call, y, 0));
}

/* One part of the transform as a matrix. A short signal is padded with zeros, and a long one is
 * cut. */
static struct ir_value *fourier_part(struct tflite_call *call, int64_t length, double phase)
{
    struct ir_value *x = tflite_input(call, 0);
    int64_t samples = x->shape.dims[x->shape.rank - 1], bins = length / 2 + 1;
    struct ir_value *basis = tflite_table(call, IR_F32, IR_SHAPE(samples, bins));

    for (int64_t i = 0; basis != NULL && i < IR_MIN(samples, length) * bins; i++)
        ((float *)basis->data)[i] = (float)cos(
            2 * M_PI * (double)(i / bins * (i % bins) % length) / (double)length + phase);
    return IR_OP(&call->b, "MatMul", x, basis);
}

/* As two matrix products, which accelerators take. */
struct ir_value *tflite_real_fft(struct tflite_call *call)
{
    const struct ir_shape *shape = &tflite_input(call, 0)->shape;
    int64_t lengths[2];

    if (!tflite_exact_ints(call, 1, lengths, 2))
        return NULL;
    if (shape->rank < 2 || shape->dims[shape->rank - 2] != 1 || lengths[0] != 1 || lengths[1] < 1
        || lengths[1] > LONGEST_FFT)
        return tflite_unsupported(call,
            "its length is %" PRId64 "x%" PRId64 ", and only rows of up to %d are transformed",
            lengths[0], lengths[1], LONGEST_FFT);
    call->outputs[0].imaginary = fourier_part(call, lengths[1], M_PI / 2);
    return fourier_part(call, lengths[1], 0);
}
