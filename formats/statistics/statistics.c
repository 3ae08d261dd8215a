#include "formats/statistics/statistics.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "formats/ir/ir.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/preprocessing.h"
#include "libcommon/graph/stage.h"

enum { VERSION = 1, HIGHEST_TOP = 255 * IR_BINS_PER_OCTAVE - 1 };

/* Far above any real count, and far enough below 2^63 for thousands of files to be added up. */
#define LARGEST_COUNT (INT64_C(1) << 50)

static const char *const side_keys[IR_SIDES] = {"negative", "positive"};

static const char *hex(struct ir_arena *arena, uint64_t number)
{
    return ir_format(arena, "%016" PRIx64, number);
}

/* Of the operators, the names and shapes of values, and the constants. Placement is left out. */
static const char *fingerprint(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_value_list values = ir_graph_values(arena, graph);
    uint64_t sum = 0;

    IR_EACH (at, values) {
        const struct ir_value *value = *at;
        const char *text = ir_format(arena, "%s %s %s", ir_is_constant(value) ? "" : value->name,
            value->producer ? value->producer->op_type : "", IR_SHAPE_TEXT(&value->shape));
        uint64_t hash = XXH3_64bits(text, strlen(text));

        if (ir_is_constant(value) && value->type != IR_STRING && value->type != IR_SEQUENCE)
            hash = XXH3_64bits_withSeed(value->data, ir_tensor_bytes(&value->tensor), hash);
        sum += hash;
    }
    return hex(arena, sum);
}

static void put_summary(struct ir_doc *entry, const struct ir_summary *summary)
{
    ir_doc_put_int(entry, "samples", summary->samples);
    ir_doc_put_int(entry, "flags", summary->flags);
    ir_doc_put_int(entry, "top", summary->histogram->top);
    for (int side = 0; side < IR_SIDES; side++) {
        struct ir_doc *map = ir_doc_put_map(entry, side_keys[side]);
        struct ir_doc *peaks = ir_doc_put_list(map, "peaks");

        for (int i = 0; i < IR_PEAKS; i++)
            ir_doc_put_real(peaks, NULL, summary->peaks[side][i]);
        ir_doc_put(map, "counts",
            ir_doc_new_bytes(entry->arena, summary->histogram->counts[side],
                sizeof summary->histogram->counts[side]));
    }
}

static size_t bytes_of_channels(const struct ir_value *value, int64_t axis)
{
    return (size_t)value->shape.dims[axis] * sizeof(struct ir_channel);
}

static void copy_preprocessing(struct ir_doc *to, const struct ir_doc *from)
{
    const struct ir_doc *preprocessing = ir_doc_get(from, IR_PREPROCESSING_KEY);

    if (preprocessing != NULL && ir_doc_get(to, IR_PREPROCESSING_KEY) == NULL)
        ir_doc_put(to, IR_PREPROCESSING_KEY, ir_doc_copy(to->arena, preprocessing));
}

void ir_statistics_write(
    const struct ir_graph *graph, const struct ir_statistics *statistics, FILE *stream)
{
    struct ir_arena arena = {0};
    struct ir_doc *body = ir_doc_new(&arena, IR_DOC_MAP);
    ir_value_list values = ir_graph_values(&arena, graph);

    ir_doc_put_string(body, "model", fingerprint(&arena, graph));
    ir_doc_put_int(body, "samples", statistics->samples);
    ir_doc_put_int(body, "skipped", statistics->skipped);
    ir_doc_put_bool(body, "random", statistics->is_random);
    ir_doc_put_string(body, "least_digest", hex(&arena, statistics->least_digest));
    ir_doc_put_string(body, "greatest_digest", hex(&arena, statistics->greatest_digest));

    copy_preprocessing(body, ir_section(graph, IR_STAGE_SOURCE));

    struct ir_doc *tensors = ir_doc_put_list(body, "tensors");
    IR_EACH (value, values) {
        const struct ir_summary *summary = &statistics->values[(*value)->id];

        if (summary->samples > 0) {
            struct ir_doc *entry = ir_doc_put_map(tensors, NULL);

            ir_doc_put_string(entry, "name", (*value)->name);
            put_summary(entry, summary);
            if (summary->channels != NULL) {
                ir_doc_put_int(entry, "axis", summary->axis);
                ir_doc_put(entry, "channels",
                    ir_doc_new_bytes(
                        &arena, summary->channels, bytes_of_channels(*value, summary->axis)));
            }
        }
    }
    ir_envelope_write(stream, IR_STATISTICS_MAGIC, VERSION, body);
    ir_arena_clear(&arena);
}

static bool is_count(int64_t number)
{
    return number >= 0 && number <= LARGEST_COUNT;
}

static bool get_summary(const struct ir_doc *entry, struct ir_summary *summary)
{
    int64_t top = ir_doc_int(entry, "top", -1);

    summary->samples = ir_doc_int(entry, "samples", -1);
    summary->flags = (unsigned)ir_doc_int(entry, "flags", 0);
    summary->histogram->top = (int32_t)top;
    for (int side = 0; side < IR_SIDES; side++) {
        const struct ir_doc *map = ir_doc_get(entry, side_keys[side]);
        const struct ir_doc *counts = ir_doc_get(map, "counts");

        if (counts == NULL || counts->kind != IR_DOC_BYTES
            || counts->length != sizeof summary->histogram->counts[side])
            return false;
        memcpy(summary->histogram->counts[side], counts->text, counts->length);
        for (int i = 0; i < IR_PEAKS; i++) {
            float peak = ir_doc_real(ir_doc_at(ir_doc_get(map, "peaks"), i), NULL, -1);

            if (!isfinite(peak) || peak < 0)
                return false;
            summary->peaks[side][i] = peak;
        }
    }
    return is_count(summary->samples) && top >= 0 && top <= HIGHEST_TOP;
}

/* The channels are known only while every file has them. It comes before the rest is merged. */
static bool merge_channels(
    const struct ir_doc *entry, const struct ir_value *value, struct ir_summary *into)
{
    const struct ir_doc *channels = ir_doc_get(entry, "channels");
    int64_t axis = ir_doc_int(entry, "axis", -1);

    if (channels == NULL) {
        into->channels = NULL;
        return true;
    }
    if (channels->kind != IR_DOC_BYTES || axis < 0 || axis >= value->shape.rank
        || value->shape.dims[axis] < 1 || channels->length != bytes_of_channels(value, axis)
        || (into->channels != NULL && into->axis != axis))
        return false;
    if (into->samples == 0)
        ir_summary_watch_channels(value->graph->arena, into, value, (int)axis);
    for (int64_t c = 0; into->channels != NULL && c < value->shape.dims[axis]; c++) {
        struct ir_channel channel;

        memcpy(&channel, channels->text + (size_t)c * sizeof channel, sizeof channel);
        ir_channel_merge(&into->channels[c], &channel);
    }
    return true;
}

static bool merge_body(
    const struct ir_graph *graph, const struct ir_doc *body, struct ir_statistics *merged)
{
    const struct ir_doc *tensors = ir_doc_get(body, "tensors");
    struct ir_statistics counts = {
        .samples = ir_doc_int(body, "samples", -1),
        .skipped = ir_doc_int(body, "skipped", -1),
        .is_random = ir_doc_bool(body, "random", false),
        .least_digest = strtoull(ir_doc_string(body, "least_digest", ""), NULL, 16),
        .greatest_digest = strtoull(ir_doc_string(body, "greatest_digest", ""), NULL, 16),
    };

    if (!is_count(counts.samples) || !is_count(counts.skipped) || tensors == NULL)
        return false;
    ir_statistics_merge_counts(merged, &counts);
    for (int i = 0; i < ir_doc_count(tensors); i++) {
        const struct ir_doc *entry = ir_doc_at(tensors, i);
        const struct ir_value *value = ir_value_named(graph, ir_doc_string(entry, "name", ""));
        struct ir_histogram histogram;
        struct ir_summary summary = {.histogram = &histogram};

        if (value == NULL || !get_summary(entry, &summary))
            return false;

        struct ir_summary *into = &merged->values[value->id];
        if (!merge_channels(entry, value, into))
            return false;
        if (into->histogram == NULL)
            into->histogram = IR_NEW(graph->arena, struct ir_histogram, 1);
        ir_summary_merge(into, &summary);
    }
    return true;
}

static bool merge_file(struct ir_graph *graph, const char *path, const char *model,
    struct ir_statistics *merged, struct ir_error *error)
{
    static const char fix[] = "collect it again with irquant --collect, from this very IR";
    struct ir_arena arena = {0};
    struct ir_bytes bytes;
    const struct ir_doc *body = NULL;

    if (ir_file_load(&arena, path, &bytes, error)
        && ir_file_expect(&bytes, IR_FILE_STATISTICS, error))
        body = ir_envelope_read(&arena, &bytes, IR_STATISTICS_MAGIC, VERSION, error);

    bool ok = body != NULL;
    if (ok && strcmp(ir_doc_string(body, "model", ""), model) != 0)
        ok = ir_reject_at(error, bytes.name, fix,
            "these statistics are of another model, or of this one with other shapes or rewrites");
    if (ok && !merge_body(graph, body, merged))
        ok = ir_reject_at(error, bytes.name, fix, "a field is missing or out of range");
    if (ok && ir_doc_get(body, IR_PREPROCESSING_KEY) != NULL)
        copy_preprocessing(ir_section_edit(graph, IR_STAGE_SOURCE), body);
    ir_arena_clear(&arena);
    return ok;
}

struct ir_statistics *ir_statistics_read(
    struct ir_graph *graph, const ir_string_list *paths, struct ir_error *error)
{
    struct ir_statistics *merged = ir_statistics_new(graph->arena, graph);
    const char *model = fingerprint(graph->arena, graph);

    IR_EACH (path, *paths)
        if (!merge_file(graph, *path, model, merged, error))
            return NULL;
    return merged;
}
