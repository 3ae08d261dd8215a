/* Choosing boxes. Results keep a fixed size, and end in zeros. */
#include <inttypes.h>
#include <math.h>

#include "formats/tflite/reader.h"
#include "libcommon/ops/lstm.h"

enum { MOST_DETECTIONS = 1 << 16 };
enum { BOXES, CLASSES, SCORES, COUNT, RESULTS };

struct suppression {
    struct ir_value *boxes; /* 1 x boxes x 4 corners */
    struct ir_value *lists; /* 1 x lists x boxes: scores, each list thinned by itself */
    int64_t most_of_a_list, most;
    float overlap, score_to_beat;
};

/* The `count` largest along the last axis, and their places. */
static struct ir_value *largest(
    struct ir_builder *b, struct ir_value *x, int64_t count, struct ir_value **places)
{
    struct ir_value *values =
        IR_BUILD(b, "TopK", IR_IN(x, IR_BUILD_INTS(b, count)), .output_count = 2);

    *places = values != NULL ? values->producer->outputs[1] : NULL;
    return values;
}

/* Where the best survivors are in the flattened lists: `most` places, the last of them -1. */
static struct ir_value *survivors(struct ir_builder *b, const struct suppression *s)
{
    return IR_BUILD(b, "TopBoxes", IR_IN(s->boxes, s->lists), .domain = IR_OWN_DOMAIN,
        IR_WITH(IR_INT("most", s->most), IR_INT("most_of_a_list", s->most_of_a_list),
            IR_FLOAT("iou_threshold", s->overlap), IR_FLOAT("score_threshold", s->score_to_beat)));
}

static struct ir_value *is_found(struct ir_builder *b, struct ir_value *places)
{
    return IR_OP(b, "GreaterOrEqual", places, IR_BUILD_INTS(b, 0));
}

static struct ir_value *count_found(struct ir_builder *b, struct ir_value *found)
{
    return IR_OP(b, "ReduceSum", ir_build_cast(b, found, IR_F32));
}

/* Rows of a table that has `width` columns, and zeros where nothing was found. */
static struct ir_value *found_rows(struct ir_builder *b, struct ir_value *table, int64_t width,
    struct ir_value *rows, struct ir_value *found)
{
    if (table == NULL || found == NULL)
        return NULL;
    table = ir_build_reshape(b, table, IR_SHAPE(ir_shape_elements(&table->shape) / width, width));
    table = ir_build_cast(b, IR_OP(b, "Gather", table, rows), IR_F32);
    found = ir_build_reshape(b, found, IR_SHAPE(found->shape.dims[0], 1));
    return IR_OP(b, "Where", found, table, ir_build_scalar(b, IR_F32, 0));
}

/* NON_MAX_SUPPRESSION_V4, and V5, which also gives the scores. */
struct ir_value *tflite_suppression(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *scores = tflite_input(call, 1);
    double limits[4] = {0};

    for (int i = 2; i < call->row->inputs; i++)
        if (!ir_constant_scalar(tflite_input(call, i), &limits[i - 2]))
            return tflite_decline(call, "its limits are computed at run time");
    if (!ir_shape_is_static(&scores->shape) || !ir_shape_is_static(&tflite_input(call, 0)->shape))
        return tflite_decline(call, "the number of boxes is known only at run time");
    if (!tflite_expect_rank(call, 0, 2) || !tflite_expect_rank(call, 1, 1))
        return NULL;
    if (limits[3] != 0 || !(limits[0] >= 1 && limits[0] <= MOST_DETECTIONS))
        return tflite_decline(call, "it is soft, or keeps no boxes or over 65536");

    int64_t count = scores->shape.dims[0], most = (int64_t)limits[0];
    /*
     * This operator drops a box at exactly the limit of overlap, and ONNX's only above it. So at 0
     * the best box drops all others, even those that it does not touch.
     */
    float overlap = (float)limits[1];
    struct suppression s = {ir_build_reshape(b, tflite_input(call, 0), IR_SHAPE(1, count, 4)), NULL,
        overlap <= 0 ? 1 : most, most, fmaxf(fminf(nextafterf(overlap, 0), 1), 0),
        (float)limits[2]};

    s.lists = ir_build_reshape(b, scores, IR_SHAPE(1, 1, count));

    struct ir_value *places = survivors(b, &s), *found = is_found(b, places);
    bool with_scores = call->row->inputs == 6;

    if (with_scores)
        call->outputs[1].value =
            ir_build_reshape(b, found_rows(b, scores, 1, places, found), IR_SHAPE(most));
    call->outputs[1 + with_scores].value = ir_build_reshape(b, count_found(b, found), IR_SCALAR);
    return IR_OP(b, "Max", places, IR_BUILD_INTS(b, 0));
}

static int64_t count_setting(struct tflite_call *call, const char *key, double fallback)
{
    double value = tflite_setting(call, key, fallback);

    if (value >= 1 && value <= MOST_DETECTIONS)
        return (int64_t)value;
    tflite_invalid(call, "its %s is %g, and must be 1 to %d", key, value, MOST_DETECTIONS);
    return 1;
}

/* Two neighbouring numbers of each box's encoding, over their scales. */
static struct ir_value *unscaled(
    struct tflite_call *call, int first, const char *down, const char *across)
{
    struct ir_builder *b = &call->b;
    struct ir_value *scales = ir_build_zeros(b, IR_F32, IR_SHAPE(2));

    if (scales == NULL)
        return NULL;
    ((float *)scales->data)[0] = (float)tflite_setting(call, down, NAN);
    ((float *)scales->data)[1] = (float)tflite_setting(call, across, NAN);
    return IR_OP(b, "Div", ir_build_slice(b, tflite_input(call, 0), 2, first, first + 2), scales);
}

/* An encoding moves its anchor's centre, and stretches its size by an exponential. */
static struct ir_value *decoded_boxes(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *anchors = tflite_input(call, 2), *sizes = ir_build_slice(b, anchors, 1, 2, 4);
    struct ir_value *centre = IR_OP(b, "Mul", unscaled(call, 0, "y_scale", "x_scale"), sizes);
    struct ir_value *reach = IR_OP(b, "Exp", unscaled(call, 2, "h_scale", "w_scale"));

    centre = IR_OP(b, "Add", centre, ir_build_slice(b, anchors, 1, 0, 2));
    reach = IR_OP(b, "Mul", reach, IR_OP(b, "Mul", sizes, ir_build_scalar(b, IR_F32, 0.5)));

    struct ir_value *low = IR_OP(b, "Sub", centre, reach);

    return IR_BUILD(
        b, "Concat", IR_IN(low, IR_OP(b, "Add", centre, reach)), IR_WITH(IR_INT("axis", 2)));
}

/* Each class has a list of its own, and a box may be found in several. */
static void detect_by_class(struct tflite_call *call, struct suppression *s,
    struct ir_value *scores, struct ir_value **results)
{
    struct ir_builder *b = &call->b;
    struct ir_value *boxes = IR_BUILD_INTS(b, scores->shape.dims[1]);

    s->most_of_a_list = count_setting(call, "detections_per_class", 100);
    s->lists = ir_build_transpose(b, scores, (int64_t[]){0, 2, 1});

    struct ir_value *places = survivors(b, s), *found = is_found(b, places);
    struct ir_value *classes = IR_OP(b, "Div", IR_OP(b, "Max", places, IR_BUILD_INTS(b, 0)), boxes);

    results[BOXES] = found_rows(b, s->boxes, 4, IR_OP(b, "Mod", places, boxes), found);
    results[CLASSES] = ir_build_cast(b, classes, IR_F32);
    results[SCORES] = found_rows(b, s->lists, 1, places, found);
    results[COUNT] = count_found(b, found);
}

/* Boxes compete by their best class, and each that is left is given for its `width` best. */
static void detect_by_box(struct tflite_call *call, struct suppression *s, struct ir_value *scores,
    int64_t width, struct ir_value **results)
{
    struct ir_builder *b = &call->b;
    struct ir_value *classes, *best = largest(b, scores, width, &classes);

    s->most_of_a_list = s->most;
    s->lists = ir_build_reshape(
        b, ir_build_slice(b, best, 2, 0, 1), IR_SHAPE(1, 1, scores->shape.dims[1]));

    struct ir_value *places = survivors(b, s), *found = is_found(b, places);

    results[BOXES] = found_rows(b, s->boxes, 4, places, found);
    if (width > 1)
        results[BOXES] = IR_OP(b, "Tile", results[BOXES], IR_BUILD_INTS(b, 1, width));
    results[CLASSES] = found_rows(b, classes, width, places, found);
    results[SCORES] = found_rows(b, best, width, places, found);
    results[COUNT] = count_found(b, found);
}

/* The custom operator that ends SSD and EfficientDet models. */
struct ir_value *tflite_detection(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *scores = tflite_input(call, 1), *results[RESULTS];
    int64_t classes = count_setting(call, "num_classes", NAN);
    int64_t width = count_setting(call, "max_classes_per_detection", NAN);
    bool by_class = tflite_setting(call, "use_regular_nms", 0) != 0;
    /* A score at the threshold passes here, and not in ONNX. */
    struct suppression s = {.most = count_setting(call, "max_detections", NAN),
        .overlap = (float)tflite_setting(call, "nms_iou_threshold", NAN),
        .score_to_beat =
            nextafterf((float)tflite_setting(call, "nms_score_threshold", NAN), -INFINITY)};

    if (!tflite_expect_rank(call, 0, 3) || !tflite_expect_rank(call, 1, 3)
        || !tflite_expect_rank(call, 2, 2))
        return NULL;

    int64_t background = scores->shape.dims[2] - classes;

    if (call->output_count != RESULTS || scores->shape.dims[0] != 1 || background < 0
        || background > 1)
        return tflite_invalid(call,
            "it has %d outputs and scores of %s, and needs 4 and one image of %" PRId64 " classes",
            call->output_count, IR_SHAPE_TEXT(&scores->shape), classes);
    if (width > (by_class ? 1 : classes))
        return tflite_decline(call, "it has room for more classes a box than it gives");
    s.boxes = decoded_boxes(call);
    scores = ir_build_slice(b, scores, 2, background, background + classes);
    if (tflite_failed(call))
        return NULL;
    if (by_class)
        detect_by_class(call, &s, scores, results);
    else
        detect_by_box(call, &s, scores, width, results);
    for (int i = 0; i < RESULTS; i++) {
        /* LiteRT makes them floats, whatever the file declares. */
        call->output_tensors[i]->type = IR_F32;
        call->output_tensors[i]->quant = NULL;
        call->outputs[i].value = ir_build_reshape(b, results[i],
            i == COUNT       ? IR_SHAPE(1)
                : i == BOXES ? IR_SHAPE(1, s.most * width, 4)
                             : IR_SHAPE(1, s.most * width));
    }
    return call->outputs[0].value;
}
