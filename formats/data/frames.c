#include "formats/data/frames.h"

#include <inttypes.h>

bool ir_frame_sides(const struct ir_value *input, int64_t sides[2])
{
    int count = 0;

    sides[0] = sides[1] = 1;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (input->shape.dims[axis] == 1)
            continue;
        if (count == 2 || input->shape.dims[axis] == 0)
            return false;
        sides[count++] = input->shape.dims[axis];
    }
    return true;
}

static bool reject_shape(
    struct ir_store *store, const struct ir_feed *feed, const char *label, const char *what)
{
    return ir_reject_at(store->error, label,
        "if the model takes features, such as spectra, give those as an array; if it takes a "
        "batch, import it with a batch of 1 by --shape",
        "input \"%s\" is %s %s, which is not a frame of %s", feed->input->name,
        ir_type_name(feed->input->type), IR_SHAPE_TEXT(&feed->input->shape), what);
}

bool ir_feed_add_recording(
    struct ir_store *store, struct ir_feed *feed, const struct ir_stored *array)
{
    int64_t rows = array->shape.dims[0], channels = array->shape.dims[1], sides[2];

    if (!ir_frame_sides(feed->input, sides) || (channels != sides[0] && channels != sides[1]))
        return reject_shape(store, feed, array->label,
            ir_format(store->arena, "%" PRId64 " channel%s", channels, channels == 1 ? "" : "s"));

    bool channels_first = channels != sides[1];
    int64_t length = sides[channels_first], hop = feed->hop > 0 ? feed->hop : length;

    if (rows < length)
        return ir_reject_at(store->error, array->label, "leave it out, or pad it",
            "it is %" PRId64 " long, and a frame of input \"%s\" is %" PRId64, rows,
            feed->input->name, length);
    feed->has_recordings = true;
    return ir_feed_append(store, feed,
        &(struct ir_feed_array){*array, .stride = hop * channels, .is_turned = channels_first},
        (rows - length) / hop + 1, IR_STACK_BATCH);
}

bool ir_feed_add_sound(struct ir_store *store, struct ir_feed *feed, const struct ir_bytes *bytes)
{
    struct ir_stored array;
    int64_t sides[2];

    if (!ir_frame_sides(feed->input, sides) || !ir_type_is_float(feed->input->type))
        return reject_shape(store, feed, bytes->name, "sound from -1 to 1");
    feed->has_sound = true;
    return ir_sound_open(store, bytes, sides[1] == 1, &feed->sound, &array)
        && ir_feed_add_recording(store, feed, &array);
}
