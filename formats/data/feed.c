#include "formats/data/feed.h"

#include <math.h>
#include <string.h>

#include "libcommon/base/random.h"

/* Whether the last `count` dimensions of both are there and agree. */
static bool same_tail(const struct ir_shape *a, const struct ir_shape *b, int count)
{
    return count >= 0 && a->rank >= count && b->rank >= count
        && memcmp(a->dims + a->rank - count, b->dims + b->rank - count,
               (size_t)count * sizeof *a->dims)
        == 0;
}

/* How many samples the array holds; 0 if it does not fit. */
static int64_t count_samples(
    const struct ir_stored *array, const struct ir_shape *wanted, enum ir_stacking *stacking)
{
    const struct ir_shape *shape = &array->shape;
    int64_t elements = ir_shape_elements(shape), each = ir_shape_elements(wanted);

    *stacking = IR_STACK_SINGLE;
    if (!array->is_table
        && (ir_shape_equal(shape, wanted)
            || (shape->rank == wanted->rank - 1 && wanted->dims[0] == 1
                && same_tail(shape, wanted, shape->rank))))
        return 1;
    *stacking = IR_STACK_NEW_AXIS;
    if (!array->is_table && shape->rank == wanted->rank + 1
        && same_tail(shape, wanted, wanted->rank))
        return shape->dims[0];
    *stacking = IR_STACK_BATCH;
    bool is_batch = array->is_table
        || (shape->rank == wanted->rank && same_tail(shape, wanted, wanted->rank - 1));
    return is_batch && each > 0 && elements % each == 0 ? elements / each : 0;
}

static const char *layout_hint(const struct ir_shape *shape, const struct ir_shape *wanted)
{
    if (ir_shape_elements(shape) == 0)
        return "give an array that holds at least one sample";
    if (wanted->rank > 1 && shape->rank == wanted->rank
        && same_tail(shape, wanted, wanted->rank - 1))
        return "give a whole number of batches, or import the model with a batch of 1 by --shape";
    if (shape->rank < 3 || wanted->rank < 3 || same_tail(shape, wanted, 3))
        return NULL;
    const int64_t *has = shape->dims + shape->rank - 3, *wants = wanted->dims + wanted->rank - 3;
    if (has[0] == wants[1] && has[1] == wants[2] && has[2] == wants[0])
        return "the layout looks swapped: the model wants channels first, so use "
               "numpy.moveaxis(array, -1, -3)";
    if (has[0] == wants[2] && has[1] == wants[0] && has[2] == wants[1])
        return "the layout looks swapped: the model wants channels last, so use "
               "numpy.moveaxis(array, -3, -1)";
    if (has[0] == wants[0] && has[1] == wants[2] && has[2] == wants[1])
        return "the layout looks swapped: use numpy.swapaxes(array, -1, -2)";
    return NULL;
}

static bool reject_mixture(struct ir_store *store, const struct ir_feed *feed, const char *path)
{
    return ir_reject_at(store->error, path, "give one kind of data for each input",
        "input \"%s\" is given both images and arrays", feed->input->name);
}

bool ir_feed_append(struct ir_store *store, struct ir_feed *feed,
    const struct ir_feed_array *source, int64_t count, enum ir_stacking stacking)
{
    if (feed->images.count > 0)
        return reject_mixture(store, feed, source->array.label);
    if (feed->columns.count == 0)
        feed->columns = source->array.columns;
    if (feed->stacking == IR_STACK_SINGLE)
        feed->stacking =
            feed->count > 0 && stacking == IR_STACK_SINGLE ? IR_STACK_NEW_AXIS : stacking;
    IR_PUSH(store->arena, feed->arrays, *source);
    feed->arrays.items[feed->arrays.count - 1].first = feed->count;
    feed->count += count;
    return true;
}

bool ir_feed_add_array(struct ir_store *store, struct ir_feed *feed, const struct ir_stored *array)
{
    const struct ir_shape *wanted = &feed->input->shape;
    enum ir_stacking stacking = IR_STACK_SINGLE;
    int64_t count = count_samples(array, wanted, &stacking);

    if (!ir_stored_check_type(array, store->error))
        return false;
    if (count == 0) {
        const char *hint = layout_hint(&array->shape, wanted);
        return ir_reject_at(store->error, array->label,
            hint != NULL ? hint
                         : "give that shape, several of them on a new first axis or as a longer "
                           "batch; or import the model with another --shape",
            "its shape is %s, and input \"%s\" takes %s", IR_SHAPE_TEXT(&array->shape),
            feed->input->name, IR_SHAPE_TEXT(wanted));
    }
    return ir_feed_append(store, feed,
        &(struct ir_feed_array){*array, .stride = ir_shape_elements(wanted)}, count, stacking);
}

static int64_t image_elements(const struct ir_image_form *form)
{
    return form->height * form->width * form->channels;
}

bool ir_feed_add_image(struct ir_store *store, struct ir_feed *feed, const char *path)
{
    const struct ir_shape *shape = &feed->input->shape;

    if (feed->arrays.count > 0)
        return reject_mixture(store, feed, path);
    if (!ir_image_form_of(shape, &feed->form))
        return ir_reject_at(store->error, path, "give this input an array or a table",
            "input \"%s\" is %s, which is not the shape of an image", feed->input->name,
            IR_SHAPE_TEXT(shape));
    IR_PUSH(store->arena, feed->images, path);
    feed->count =
        IR_CEIL_DIV(feed->images.count, ir_shape_elements(shape) / image_elements(&feed->form));
    feed->stacking = IR_STACK_BATCH;
    return true;
}

/* Reals for a port that takes codes are quantized. Whole numbers are codes already. */
static bool convert(const struct ir_feed *feed, const char *label, const struct ir_tensor *from,
    struct ir_tensor *sample, struct ir_error *error)
{
    const struct ir_type_info *info = ir_type_info(sample->type);

    if (feed->input->integer_port && feed->input->quant != NULL && ir_type_is_float(from->type)) {
        ir_quantize(feed->input->quant, from, sample->data);
        return true;
    }
    bool holds_all = info->is_float && ir_type_info(from->type)->highest <= info->highest;

    for (int64_t i = 0, count = holds_all ? 0 : ir_tensor_elements(from); i < count; i++) {
        double value = ir_tensor_real(from, i);
        bool is_outside = value < info->lowest || value > info->highest;
        if (info->is_float ? is_outside && isfinite(value) : is_outside || value != floor(value))
            return ir_reject_at(error, label, "give the values that the model takes",
                "it holds %g, and input \"%s\" takes %s", value, feed->input->name, info->name);
        if (!info->is_float && from->type == IR_F64 && fabs(value) >= 0x1p53)
            return ir_reject_at(error, label, "give a .npy of integers",
                "it holds %g, and from 2^53 on, whole numbers are rounded in a table or a float",
                value);
    }
    ir_tensor_convert(from, sample);
    return true;
}

static bool load_array(const struct ir_feed *feed, int64_t index, struct ir_tensor *sample,
    struct ir_arena *scratch, struct ir_error *error)
{
    const struct ir_feed_array *low = feed->arrays.items, *high = low + feed->arrays.count;
    int64_t count = ir_tensor_elements(sample);

    while (high - low > 1) {
        const struct ir_feed_array *middle = low + (high - low) / 2;
        *(middle->first <= index ? &low : &high) = middle;
    }
    struct ir_tensor stored = {low->array.type, sample->shape, sample->data};
    bool differs = stored.type != sample->type || low->is_turned;

    if ((differs && !ir_tensor_allocate(scratch, &stored, NULL, error))
        || !ir_stored_read(
            &low->array, (index - low->first) * low->stride, count, stored.data, error))
        return false;
    if (low->is_turned) {
        int64_t channels = low->array.shape.dims[1];
        struct ir_tensor rows = {stored.type, IR_SHAPE(count / channels, channels), stored.data};

        if (!ir_tensor_allocate(scratch, &stored, NULL, error))
            return false;
        ir_tensor_permute(&rows, (int64_t[]){1, 0}, &stored);
        stored.shape = sample->shape;
    }
    return !differs || convert(feed, low->array.label, &stored, sample, error);
}

static bool load_images(const struct ir_feed *feed, int64_t index, struct ir_tensor *sample,
    struct ir_arena *scratch, struct ir_error *error)
{
    int64_t each = image_elements(&feed->form), batch = ir_tensor_elements(sample) / each;
    struct ir_tensor reals = {IR_F32, sample->shape};
    const struct ir_quant *grid = feed->input->integer_port ? feed->input->quant : NULL;
    struct ir_image_form form = feed->form;
    const char *path = NULL;

    /* A mean of 127.5 puts each byte half way between two codes; a camera's byte is its own. */
    if (grid != NULL && grid->count == 1 && grid->type == IR_U8
        && ir_image_takes_bytes(&form, grid->scales[0], grid->zero_points[0]))
        for (int channel = 0; channel < form.channels; channel++) {
            form.mean[channel] = (float)grid->zero_points[0];
            form.std[channel] = 1 / grid->scales[0];
        }
    if (!ir_tensor_allocate(scratch, &reals, NULL, error))
        return false;
    for (int64_t i = 0; i < batch; i++) {
        path = feed->images.items[IR_MIN(index * batch + i, feed->images.count - 1)];
        if (!ir_image_load(path, &form, (float *)reals.data + i * each, error))
            return false;
    }
    for (int64_t i = 0; !ir_type_is_float(feed->input->type) && i < batch * each; i++)
        ((float *)reals.data)[i] = rintf(((float *)reals.data)[i]);
    return convert(feed, path, &reals, sample, error);
}

/* Wide integers are indices, masks or lengths, for which only 0 and 1 are safe. */
static void load_random(const struct ir_feed *feed, uint64_t seed, struct ir_tensor *sample)
{
    const struct ir_type_info *info = ir_type_info(sample->type);
    bool full_range = info->size == 1 || feed->input->integer_port;
    struct ir_random random = {ir_random_bits(&(struct ir_random){seed})};

    for (int64_t i = 0, count = ir_tensor_elements(sample); i < count; i++)
        ir_tensor_set_real(sample, i,
            info->is_float ? ir_random_normal(&random)
                           : (double)ir_random_int(&random,
                               full_range ? (int64_t)fmax(info->lowest, INT32_MIN) : 0,
                               full_range ? (int64_t)fmin(info->highest, INT32_MAX) : 1));
}

bool ir_feed_load(const struct ir_feed *feed, int64_t index, uint64_t seed,
    struct ir_tensor *sample, struct ir_error *error)
{
    struct ir_arena scratch = {0};
    bool ok = true;

    if (ir_feed_is_carried(feed))
        ir_state_write_first(feed->state, sample->data);
    else if (feed->is_random)
        load_random(feed, seed, sample);
    else
        ok = (feed->images.count > 0 ? load_images : load_array)(
            feed, feed->count > 1 ? index : 0, sample, &scratch, error);
    ir_arena_clear(&scratch);
    return ok;
}
