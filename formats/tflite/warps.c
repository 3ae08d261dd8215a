/*
 * MediaPipe's custom operators that crop an image around landmarks, and map points back. A point is
 * x and then y, in pixels. Of a 4x4 transform, only the plane's part is used.
 */
#include <math.h>

#include "formats/tflite/reader.h"
#include "libcommon/ops/expand.h"

enum { MOST_LANDMARKS = 1 << 12, LANDMARK_SIZE = 3 };

static struct ir_value *floats(
    struct tflite_call *call, struct ir_shape shape, const double *values)
{
    struct ir_value *constant = tflite_table(call, IR_F32, shape);

    for (int64_t i = 0; constant != NULL && i < ir_shape_elements(&shape); i++)
        ((float *)constant->data)[i] = (float)values[i];
    return constant;
}

static struct ir_value *pair(struct tflite_call *call, double x, double y)
{
    return floats(call, IR_SHAPE(2), (double[]){x, y});
}

/* The first input between its pixels, with zeros around it. `points` is batch x rows x columns x 2.
 */
static struct ir_value *sample(struct tflite_call *call, struct ir_value *points)
{
    struct ir_builder *b = &call->b;
    struct ir_value *image = tflite_input(call, 0);
    double height = (double)image->shape.dims[1], width = (double)image->shape.dims[2];

    points = IR_OP(b, "Mul", points, pair(call, 2 / width, 2 / height));
    points = IR_OP(b, "Add", points, pair(call, 1 / width - 1, 1 / height - 1));
    return tflite_channels_last(
        call, IR_OP(b, "GridSample", tflite_channels_first(call, image), points));
}

struct ir_value *tflite_resampler(struct tflite_call *call)
{
    return tflite_expect_rank(call, 0, 4) && tflite_expect_rank(call, 1, 4)
        ? sample(call, tflite_input(call, 1))
        : NULL;
}

/* The points under the transform in the second input, with its shift times `gain`. */
static struct ir_value *transformed(struct tflite_call *call, struct ir_value *points, double gain)
{
    struct ir_builder *b = &call->b;
    struct ir_value *rows =
        ir_build_slice(b, ir_build_reshape(b, tflite_input(call, 1), IR_SHAPE(4, 4)), 0, 0, 2);
    struct ir_value *columns = ir_build_transpose(b, rows, (int64_t[]){1, 0});
    struct ir_value *turned = IR_OP(b, "MatMul", points, ir_build_slice(b, columns, 0, 0, 2));

    return IR_OP(b, "Add", turned, ir_build_scaled(b, ir_build_slice(b, columns, 0, 3, 4), gain));
}

/* From version 2 on, the transform maps the pixels' centres and not their numbers. */
struct ir_value *tflite_transform_tensor(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    const struct ir_shape *image = &tflite_input(call, 0)->shape,
                          *crop = &call->output_tensors[0]->shape;
    double centre = call->version > 1 ? 0.5 : 0;

    if (!tflite_expect_rank(call, 0, 4))
        return NULL;
    if (crop->rank != 4 || !ir_shape_is_static(crop) || image->dims[0] != 1)
        return tflite_decline(call, "it has a batch, or the file does not give its output's shape");

    struct ir_value *points =
        tflite_table(call, IR_F32, IR_SHAPE(1, crop->dims[1], crop->dims[2], 2));

    for (int64_t i = 0; points != NULL && i < crop->dims[1] * crop->dims[2]; i++) {
        int64_t row = i / crop->dims[2], column = i % crop->dims[2];

        ((float *)points->data)[2 * i] = (float)((double)column + centre);
        ((float *)points->data)[2 * i + 1] = (float)((double)row + centre);
    }
    points = ir_build_with(b, "Sub", transformed(call, points, 1), centre);

    struct ir_value *last = pair(call, (double)image->dims[2] - 1, (double)image->dims[1] - 1);
    struct ir_value *margins = IR_OP(b, "Min", points, IR_OP(b, "Sub", last, points));
    struct ir_value *outside =
        ir_build_with(b, "Less", ir_build_reduce(b, "ReduceMin", margins, 3, 4), 0);
    struct ir_value *zero = ir_build_scalar(b, IR_F32, 0);

    return IR_OP(b, "Where", outside, zero, sample(call, points));
}

/* A third coordinate stays as it is. */
struct ir_value *tflite_transform_landmarks(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);

    if (!tflite_expect_rank(call, 0, call->version > 1 ? 3 : 4))
        return NULL;

    double size =
        call->version > 1 ? (double)x->shape.dims[2] : tflite_setting(call, "dimensions", 3);

    if (size != 2 && size != 3)
        return tflite_invalid(call, "its landmarks have %g coordinates, and need 2 or 3", size);

    struct ir_value *rows = ir_build_reshape(b, x, IR_SHAPE(-1, (int64_t)size));
    struct ir_value *y = transformed(call, ir_build_slice(b, rows, 1, 0, 2),
        call->version > 1 ? 1 : tflite_setting(call, "scale", 1));

    if (size == 3)
        y = IR_BUILD(
            b, "Concat", IR_IN(y, ir_build_slice(b, rows, 1, 2, 3)), IR_WITH(IR_INT("axis", 1)));
    return ir_build_reshape(b, y, x->shape);
}

/* The points whose numbers a setting lists, or gives alone. */
static struct ir_value *landmarks(struct tflite_call *call, const char *key)
{
    struct ir_builder *b = &call->b;
    struct ir_value *rows = ir_build_reshape(b, tflite_input(call, 0), IR_SHAPE(-1, LANDMARK_SIZE));
    double *numbers = IR_NEW(call->reader->arena, double, MOST_LANDMARKS);
    int count = ir_flex_numbers(
        ir_flat_vector(call->table, OPERATOR_CUSTOM_OPTIONS), key, numbers, MOST_LANDMARKS);
    struct ir_value *indices = tflite_table(call, IR_I64, IR_SHAPE(count));

    if (count == 0)
        return tflite_invalid(
            call, "its options lack \"%s\", with 1 to %d landmarks", key, MOST_LANDMARKS);
    for (int i = 0; indices != NULL && rows != NULL && i < count; i++) {
        if (!(numbers[i] >= 0 && numbers[i] < (double)rows->shape.dims[0]))
            return tflite_invalid(call, "its %s names landmark %g of %g", key, numbers[i],
                (double)rows->shape.dims[0]);
        ((int64_t *)indices->data)[i] = (int64_t)numbers[i];
    }
    return ir_build_slice(b, IR_OP(b, "Gather", rows, indices), 1, 0, 2);
}

/* The rotation from the crop to the image. Version 1 never turns by more than a right angle. */
static struct ir_value *rotation(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *right = landmarks(call, "right_rotation_idx");
    struct ir_value *line = IR_OP(b, "Sub", right, landmarks(call, "left_rotation_idx"));
    struct ir_value *length =
        IR_OP(b, "Sqrt", ir_build_reduce(b, "ReduceSum", IR_OP(b, "Mul", line, line), 1, 2));
    struct ir_value *has_length = ir_build_with(b, "Greater", length, 0);
    double target = tflite_setting(call, "target_rotation_radians", 0), c = cos(target),
           s = sin(target);

    if (call->version == 1) {
        struct ir_value *backward = ir_build_with(b, "Less", ir_build_slice(b, line, 1, 0, 1), 0);

        line = IR_OP(b, "Where", backward, IR_OP(b, "Neg", line), line);
    }
    line = IR_OP(b, "Div", line, length);
    line = IR_OP(b, "Where", has_length, line, pair(call, 1, 0));
    return ir_build_reshape(b,
        IR_OP(
            b, "MatMul", line, floats(call, IR_SHAPE(2, 4), (double[]){c, s, -s, c, s, -c, c, s})),
        IR_SHAPE(2, 2));
}

/* For x and for y. */
struct crop {
    double gain[2]; /* from the landmarks' unit to the image's pixels */
    double step[2]; /* of one of the crop's pixels, as a share of the box around the landmarks */
    double middle[2];
};

static struct crop read_crop(struct tflite_call *call)
{
    struct ir_flat_vector options = ir_flat_vector(call->table, OPERATOR_CUSTOM_OPTIONS);
    struct crop crop = {{1, 1}};
    double image[2] = {0}, size[2] = {0};

    if (call->version == 1
        && ir_flex_numbers(options, "input_hw", image, 2)
                + ir_flex_numbers(options, "output_hw", size, 2)
            != 4)
        tflite_invalid(call, "its options lack the pairs \"input_hw\" and \"output_hw\"");
    for (int i = 0; i < 2; i++) {
        double span = size[1 - i] - 1;

        if (call->version == 1) {
            crop.gain[i] = (image[1 - i] - 1) / tflite_setting(call, "landmarks_range", NAN);
            crop.step[i] = tflite_setting(call, "bbox_size_multiplier", NAN) / span;
        } else {
            span = tflite_setting(call, i == 0 ? "output_width" : "output_height", NAN);
            crop.step[i] = tflite_setting(call, i == 0 ? "scale_x" : "scale_y", NAN) / span;
        }
        crop.middle[i] = span / 2;
    }
    return crop;
}

/* The transform from a crop's pixels to the turned box around some of the landmarks. */
struct ir_value *tflite_landmarks_to_transform(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct crop crop = read_crop(call);
    struct ir_value *turn = rotation(call);
    struct ir_value *upright =
        IR_OP(b, "MatMul", landmarks(call, call->version > 1 ? "subset_idxs" : "subset"), turn);
    struct ir_value *low = ir_build_reduce(b, "ReduceMin", upright, 0, 1);
    struct ir_value *high = ir_build_reduce(b, "ReduceMax", upright, 0, 1);
    struct ir_value *step = IR_OP(b, "Sub", high, low);
    struct ir_value *centre = ir_build_scaled(b, IR_OP(b, "Add", low, high), 0.5);

    step = IR_OP(b, "Mul", step, floats(call, IR_SHAPE(2), crop.step));
    turn = IR_OP(b, "Mul", turn, floats(call, IR_SHAPE(2, 1), crop.gain));

    struct ir_value *corner =
        IR_OP(b, "Sub", centre, IR_OP(b, "Mul", step, floats(call, IR_SHAPE(2), crop.middle)));
    struct ir_value *shift = IR_OP(b, "MatMul", turn, ir_build_reshape(b, corner, IR_SHAPE(2, 1)));
    struct ir_value *linear = IR_OP(b, "Mul", turn, step);
    struct ir_value *rows =
        IR_BUILD(b, "Concat", IR_IN(linear, tflite_table(call, IR_F32, IR_SHAPE(2, 1)), shift),
            IR_WITH(IR_INT("axis", 1)));
    struct ir_value *rest = floats(call, IR_SHAPE(2, 4), (double[]){0, 0, 1, 0, 0, 0, 0, 1});

    return ir_build_reshape(
        b, IR_BUILD(b, "Concat", IR_IN(rows, rest), IR_WITH(IR_INT("axis", 0))), IR_SHAPE(1, 4, 4));
}
