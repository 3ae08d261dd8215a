/* Deciding which of the DATA arguments' files feed which input. */
#include "formats/data/data.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/data/frames.h"
#include "formats/data/paths.h"
#include "formats/data/preparation.h"
#include "formats/file/text.h"

enum { RANDOM_SAMPLES = 8 };

/* A file, and the number of the sample after its last. */
struct origin {
    const char *path;
    int64_t end;
};

typedef IR_LIST(struct origin) origin_list;

struct dataset {
    struct ir_data data;
    struct ir_store store;
    const struct ir_graph *graph;
    const struct ir_data_options *options;
    struct ir_feed *feeds;
    int feed_count;
    struct ir_feed *only; /* that takes a file with no name: the only one, states aside; or NULL */
    origin_list *origins; /* by input */
};

static bool reject_unnamed(const struct dataset *set, const char *path)
{
    return ir_reject_at(set->store.error, path,
        "say which with NAME=FILE, once for each; or give an .npz keyed by their names",
        "the model has %d inputs: %s", set->feed_count,
        ir_input_names(set->store.arena, set->graph));
}

/* A hop that the IR remembers of sound says nothing of tables. */
static bool cuts_tables(const struct dataset *set, const struct ir_feed *feed)
{
    return set->options->hop > 0 || (feed->hop > 0 && feed->sound.rate == 0);
}

static struct ir_table_request table_request(const struct dataset *set, const struct ir_feed *feed)
{
    const struct ir_shape *shape = &feed->input->shape;
    int64_t sides[2];

    if (cuts_tables(set, feed) && ir_frame_sides(feed->input, sides))
        return (struct ir_table_request){set->options, {sides[1] > 1 ? sides[0] : 1, sides[1]},
            .input = feed->input, .columns = feed->columns};
    return (struct ir_table_request){set->options,
        {ir_shape_elements(shape), ir_shape_product(shape, shape->rank > 1, shape->rank)},
        .input = feed->input, .columns = feed->columns};
}

/* skl2onnx can make an input of each column. */
static bool add_columns(struct dataset *set, const char *path, const struct ir_bytes *bytes)
{
    for (int i = 0; i < set->feed_count; i++) {
        struct ir_table_request request = table_request(set, &set->feeds[i]);
        ir_stored_list arrays = {0};

        if (set->feeds[i].state != NULL)
            continue;
        request.column = set->feeds[i].input->name;
        if (request.widths[0] != 1)
            return reject_unnamed(set, path);
        if (!ir_arrays_open(&set->store, path, bytes, &request, &arrays)
            || !ir_feed_add_array(&set->store, &set->feeds[i], arrays.items))
            return false;
    }
    return true;
}

/* ONNX's test data folders hold input_0.pb, input_1.pb... beside output_0.pb... */
static bool add_proto(struct dataset *set, const char *path, const struct ir_stored *array)
{
    const char *file = basename(path);
    long position = strncmp(file, "input_", 6) == 0 ? strtol(file + 6, NULL, 10)
        : set->only != NULL                         ? set->only - set->feeds
                                                    : -1;

    if (strncmp(file, "output_", 7) == 0)
        return true;
    for (int i = 0; i < set->feed_count; i++)
        if (array->name != NULL && strcmp(array->name, set->feeds[i].input->name) == 0)
            position = i;
    if (set->feed_count == 1)
        position = 0;
    return position >= 0 && position < set->feed_count
        ? ir_feed_add_array(&set->store, &set->feeds[position], array)
        : reject_unnamed(set, path);
}

/* Other arguments may feed the inputs that an archive lacks. */
static bool add_members(struct dataset *set, const char *path, const ir_stored_list *arrays)
{
    bool used = false;

    IR_EACH (array, *arrays) {
        const struct ir_value *value = ir_value_named(set->graph, array->name);
        for (int i = 0; value != NULL && i < set->feed_count; i++) {
            if (set->feeds[i].input == value
                && !ir_feed_add_array(&set->store, &set->feeds[i], array))
                return false;
            used |= set->feeds[i].input == value;
        }
    }
    if (used)
        return true;

    struct ir_feed *feed = set->only != NULL ? set->only : set->feeds;
    const struct ir_stored *array =
        ir_arrays_pick(&set->store, path, arrays, feed->input->name, set->only != NULL);

    return array != NULL && ir_feed_add_array(&set->store, feed, array);
}

static bool add_contents(
    struct dataset *set, struct ir_feed *named, const char *path, const struct ir_bytes *bytes)
{
    struct ir_feed *feed = named != NULL ? named : set->only;
    enum ir_data_kind kind = ir_data_kind_of(bytes);
    struct ir_table_request request = table_request(set, feed != NULL ? feed : set->feeds);
    ir_stored_list arrays = {0};

    if (kind == IR_DATA_IMAGE && !bytes->is_mapped && bytes->size > 0)
        return ir_reject_at(set->store.error, bytes->name, "save the image, and name that file",
            "an image is read each time it is needed, which a pipe does not allow");
    if (kind == IR_DATA_IMAGE)
        return feed != NULL ? ir_feed_add_image(&set->store, feed, path)
                            : reject_unnamed(set, path);
    if (kind == IR_DATA_SOUND)
        return feed != NULL ? ir_feed_add_sound(&set->store, feed, bytes)
                            : reject_unnamed(set, path);
    if (feed == NULL && (kind == IR_DATA_TABLE || kind == IR_DATA_UNKNOWN))
        return add_columns(set, path, bytes);
    if (feed == NULL && kind == IR_DATA_RAW)
        return reject_unnamed(set, path);
    if (!ir_arrays_open(&set->store, path, bytes, &request, &arrays))
        return false;
    if (named == NULL && kind == IR_DATA_PROTO)
        return add_proto(set, path, arrays.items);
    if (named == NULL && kind == IR_DATA_NPZ && set->feed_count > 1)
        return add_members(set, path, &arrays);
    if (feed == NULL)
        return reject_unnamed(set, path);
    const struct ir_stored *array =
        ir_arrays_pick(&set->store, path, &arrays, feed->input->name, true);
    if (array != NULL && array->is_table && cuts_tables(set, feed))
        return ir_feed_add_recording(&set->store, feed, array);
    return array != NULL && ir_feed_add_array(&set->store, feed, array);
}

static bool add_file(struct dataset *set, struct ir_feed *named, const char *path)
{
    struct ir_arena scratch = {0};
    struct ir_bytes bytes;
    bool ok = ir_file_load(&scratch, path, &bytes, set->store.error)
        && add_contents(set, named, path, &bytes);

    for (int i = 0; i < set->feed_count; i++) {
        origin_list *origins = &set->origins[i];

        if (set->feeds[i].count > (origins->count > 0 ? origins->items[origins->count - 1].end : 0))
            IR_PUSH(set->store.arena, *origins, (struct origin){path, set->feeds[i].count});
    }
    ir_arena_clear(&scratch);
    return ok;
}

static bool add_sources(struct dataset *set)
{
    struct ir_paths first_named = {0}, paths;
    const struct ir_feed *first_feed = NULL;
    bool rest_is_random = false;

    IR_EACH (source, set->options->sources) {
        const char *argument = *source;
        int place = ir_take_input_name(set->graph, &argument);
        struct ir_feed *named = place >= 0 ? &set->feeds[place] : NULL;

        if (strcmp(argument, "random") == 0) {
            *(named != NULL ? &named->is_random : &rest_is_random) = true;
            continue;
        }
        if (named == NULL && argument[0] != '@' && strchr(argument, '=') != NULL
            && access(argument, F_OK) != 0)
            return ir_reject_input_name(set->graph, argument, set->store.error);
        if (!ir_paths_find(set->store.arena, argument, &paths, set->store.error)
            || (named != NULL && named != first_feed
                && !ir_paths_check_pairs(&first_named, &paths, set->store.error)))
            return false;
        if (named != NULL && first_named.folder == NULL) {
            first_named = paths;
            first_feed = named;
        }
        IR_EACH (path, paths.files)
            if (set->feed_count > 0 && !add_file(set, named, *path))
                return false;
    }
    for (int i = 0; i < set->feed_count; i++)
        set->feeds[i].is_random |=
            rest_is_random && set->feeds[i].count == 0 && set->feeds[i].state == NULL;
    return true;
}

static void note_copies(struct dataset *set, const struct ir_feed *feed)
{
    const struct ir_image_form *form = &feed->form;
    int64_t batch =
        ir_shape_elements(&feed->input->shape) / (form->height * form->width * form->channels);

    if (feed->images.count % batch == 0)
        return;
    set->data.batch = batch;
    set->data.copies = feed->count * batch - feed->images.count;
    ir_note(set->store.error, IR_NOTE,
        "the last batch of \"%s\" is filled up with copies of its last image", feed->input->name);
}

static bool prepare_images(struct dataset *set)
{
    set->data.image_forms = IR_NEW(set->store.arena, const struct ir_image_form *, set->feed_count);
    for (int i = 0; i < set->feed_count; i++) {
        struct ir_feed *feed = &set->feeds[i];

        if (feed->images.count == 0)
            continue;
        set->data.image_forms[i] = &feed->form;
        if (!ir_image_form_settle(set->graph, i, set->options, &feed->form, set->store.error))
            return false;
        note_copies(set, feed);
    }
    return true;
}

/* Nothing in such a file tells its type, so the user should see what was assumed. */
static void note_raw_files(const struct dataset *set, const struct ir_feed *feed)
{
    IR_EACH (source, feed->arrays)
        if (source->array.is_raw) {
            ir_note(set->store.error, IR_NOTE, "%s is read as %s %s", source->array.label,
                ir_type_name(source->array.type), IR_SHAPE_TEXT(&source->array.shape));
            return;
        }
}

/* An input with one sample, such as a table of anchors, serves every sample of the others. */
static bool count_samples(struct dataset *set)
{
    const struct ir_feed *longest = NULL;

    for (const struct ir_feed *feed = set->feeds; feed < set->feeds + set->feed_count; feed++) {
        if (ir_feed_is_carried(feed))
            continue;
        if (feed->count == 0 && !feed->is_random)
            return ir_reject_at(set->store.error, NULL,
                ir_format(set->store.arena, "add %s=FILE, or fix the input with onnx2ir --const",
                    ir_text_shell_word(set->store.arena, feed->input->name)),
                "the data has nothing for input \"%s\"", feed->input->name);
        if (longest != NULL && feed->count > 1 && longest->count > 1
            && feed->count != longest->count)
            return ir_reject_at(set->store.error, NULL,
                "give each input as many samples, or a single one",
                "input \"%s\" has %" PRId64 " samples, and \"%s\" has %" PRId64,
                longest->input->name, longest->count, feed->input->name, feed->count);
        if (!feed->is_random
            && (longest == NULL || feed->count > longest->count
                || (feed->count == longest->count && longest->stacking == IR_STACK_SINGLE)))
            longest = feed;
        set->data.samples.is_random |= feed->is_random;
        IR_EACH (source, feed->arrays)
            set->data.has_table |= source->array.is_table;
        set->data.has_sound |= feed->has_sound;
        set->data.has_recordings |= feed->has_recordings;
        note_raw_files(set, feed);
    }
    set->data.samples.count = longest != NULL ? longest->count
        : set->feed_count > 0                 ? RANDOM_SAMPLES
                                              : 1;
    set->data.stacking = longest != NULL ? longest->stacking : IR_STACK_NEW_AXIS;
    set->data.samples.streams =
        ir_feeds_streams(&set->store, set->feeds, set->feed_count, set->data.samples.count);
    return true;
}

static bool load_sample(const struct ir_samples *samples, int64_t index, struct ir_tensor *inputs,
    struct ir_error *error)
{
    const struct dataset *set = samples->context;

    for (int i = 0; i < set->feed_count; i++)
        if (!ir_feed_load(
                &set->feeds[i], index, (uint64_t)index << 20 | (uint64_t)i, &inputs[i], error))
            return false;
    return true;
}

static void mark_states(struct dataset *set)
{
    ir_state_list states = ir_states_of(set->store.arena, set->graph);
    int others = 0;

    IR_EACH (state, states)
        set->feeds[state->input_index].state = state;
    for (int i = 0; i < set->feed_count; i++)
        if (set->feeds[i].state == NULL || set->feed_count == 1)
            set->only = others++ == 0 ? &set->feeds[i] : NULL;
}

struct ir_data *ir_data_open(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_data_options *options, struct ir_error *error)
{
    struct dataset *set = IR_NEW(arena, struct dataset, 1);

    *set = (struct dataset){{.samples = {.load = load_sample, .context = set}},
        {arena, NULL, error}, graph, options, IR_NEW(arena, struct ir_feed, graph->inputs.count),
        graph->inputs.count, .origins = IR_NEW(arena, origin_list, graph->inputs.count)};
    for (int i = 0; i < set->feed_count; i++) {
        const struct ir_value *input = set->feeds[i].input = graph->inputs.items[i];
        struct ir_preprocessing known = ir_preprocessing_of(arena, graph, input->name);

        set->feeds[i].columns = known.columns;
        set->feeds[i].hop = options->hop > 0 ? options->hop : known.hop;
        set->feeds[i].sound.rate = options->rate > 0 ? options->rate : known.rate;
        if (!ir_shape_is_static(&input->shape) || input->type == IR_STRING
            || input->type == IR_SEQUENCE || input->type == IR_UNDEFINED) {
            ir_fail_at(error, NULL,
                input->type == IR_STRING || input->type == IR_SEQUENCE
                    ? "drop the nodes that turn it into numbers: ircrop --extract --inputs TENSOR"
                    : "give its shape with onnx2ir --shape",
                "input \"%s\" is %s %s; samples are numbers in a fixed shape", input->name,
                ir_type_name(input->type), IR_SHAPE_TEXT(&input->shape));
            return NULL;
        }
    }
    mark_states(set);
    return add_sources(set) && prepare_images(set) && count_samples(set) ? &set->data : NULL;
}

bool ir_data_check_rest(const struct ir_data *data, struct ir_error *error)
{
    const struct dataset *set = data->samples.context;

    IR_EACH (checksum, set->store.checksums)
        if (!ir_checksum_finish(*checksum, error))
            return false;
    return true;
}

const char *ir_data_origin(
    const struct ir_data *data, int64_t item, int64_t batch, const struct ir_image_form **form)
{
    const struct dataset *set = data->samples.context;
    const origin_list *origins = NULL;

    *form = NULL;
    for (int i = 0; i < set->feed_count; i++) {
        const struct ir_feed *feed = &set->feeds[i];

        if (feed->count != data->samples.count)
            continue;
        if (feed->images.count > 0 && IR_CEIL_DIV(feed->images.count, batch) == feed->count) {
            *form = &feed->form;
            return feed->images.items[IR_MIN(item, feed->images.count - 1)];
        }
        origins = origins == NULL && feed->images.count == 0 ? &set->origins[i] : origins;
    }
    if (origins == NULL || origins->count == 0)
        return NULL;

    int low = 0, high = origins->count - 1;

    while (low < high) {
        int middle = low + (high - low) / 2;

        low = origins->items[middle].end <= item / batch ? middle + 1 : low;
        high = origins->items[middle].end <= item / batch ? high : middle;
    }
    return origins->items[low].path;
}

bool ir_data_remember(const struct ir_data *data, struct ir_graph *graph, struct ir_error *error)
{
    const struct dataset *set = data->samples.context;
    bool has_images = false;

    for (int i = 0; i < set->feed_count; i++) {
        const struct ir_feed *feed = &set->feeds[i];

        has_images |= feed->images.count > 0;
        if (feed->images.count > 0)
            ir_image_form_remember(graph, i, &feed->form);
        ir_preprocessing_store(graph, feed->input->name,
            &(struct ir_preprocessing){.columns = feed->columns,
                .rate = feed->has_sound ? feed->sound.rate : 0,
                .hop = feed->has_recordings ? feed->hop : 0});
    }
    if (has_images || !ir_data_has_image_flags(set->options))
        return true;
    ir_note(error, IR_WARNING,
        "--mean, --std, --bgr and --letterbox apply only to images, and the data has none");
    return ir_data_remember_flags(graph, set->options, error) || error->status == IR_EXIT_OK;
}
