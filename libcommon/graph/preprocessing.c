#include "libcommon/graph/preprocessing.h"

#include <string.h>

#include "libcommon/graph/stage.h"

static struct ir_doc *find_entry(const struct ir_graph *graph, const char *input)
{
    const struct ir_doc *list =
        ir_doc_get(ir_section(graph, IR_STAGE_SOURCE), IR_PREPROCESSING_KEY);

    for (int i = 0; i < ir_doc_count(list); i++)
        if (strcmp(ir_doc_string(ir_doc_at(list, i), "input", ""), input) == 0)
            return ir_doc_at(list, i);
    return NULL;
}

const struct ir_doc *ir_preprocessing_doc(const struct ir_graph *graph, const char *input)
{
    return find_entry(graph, input);
}

static int whole_number(const struct ir_doc *entry, const char *key)
{
    int64_t number = ir_doc_int(entry, key, 0);

    return number > 0 && number <= INT32_MAX ? (int)number : 0;
}

struct ir_preprocessing ir_preprocessing_of(
    struct ir_arena *arena, const struct ir_graph *graph, const char *input)
{
    const struct ir_doc *entry = find_entry(graph, input);
    const struct ir_doc *mean = ir_doc_get(entry, "mean"), *std = ir_doc_get(entry, "std");
    const struct ir_doc *columns = ir_doc_get(entry, "columns");
    struct ir_preprocessing known = {
        .channels = IR_MIN(ir_doc_count(mean), IR_MAX_IMAGE_CHANNELS),
        .channels_last = ir_doc_bool(entry, "channels_last", false),
        .bgr = ir_doc_bool(entry, "bgr", false),
        .letterbox = ir_doc_bool(entry, "letterbox", false),
        .rate = whole_number(entry, "rate"),
        .hop = whole_number(entry, "hop"),
    };

    for (int i = 0; i < IR_MAX_IMAGE_CHANNELS; i++) {
        known.mean[i] = (float)ir_doc_real(ir_doc_at(mean, i), NULL, 0);
        known.std[i] = (float)ir_doc_real(ir_doc_at(std, i), NULL, 1);
    }
    for (int i = 0; i < ir_doc_count(columns); i++)
        IR_PUSH(arena, known.columns, ir_doc_string(ir_doc_at(columns, i), NULL, ""));
    return known;
}

static void put_levels(struct ir_doc *entry, const char *key, const float *levels, int count)
{
    struct ir_doc *list = ir_doc_put_list(entry, key);

    for (int i = 0; i < count; i++)
        ir_doc_put_real(list, NULL, levels[i]);
}

void ir_preprocessing_store(
    struct ir_graph *graph, const char *input, const struct ir_preprocessing *preprocessing)
{
    struct ir_doc *entry = find_entry(graph, input);

    if (preprocessing->channels == 0 && preprocessing->columns.count == 0
        && preprocessing->rate == 0 && preprocessing->hop == 0)
        return;
    if (entry == NULL) {
        struct ir_doc *source = ir_section_edit(graph, IR_STAGE_SOURCE);
        struct ir_doc *list = ir_doc_get(source, IR_PREPROCESSING_KEY);

        if (list == NULL || list->kind != IR_DOC_LIST)
            list = ir_doc_put_list(source, IR_PREPROCESSING_KEY);
        entry = ir_doc_put_map(list, NULL);
        ir_doc_put_string(entry, "input", input);
    }
    if (preprocessing->channels > 0) {
        put_levels(entry, "mean", preprocessing->mean, preprocessing->channels);
        put_levels(entry, "std", preprocessing->std, preprocessing->channels);
        ir_doc_put_bool(entry, "channels_last", preprocessing->channels_last);
        ir_doc_put_bool(entry, "bgr", preprocessing->bgr);
        ir_doc_put_bool(entry, "letterbox", preprocessing->letterbox);
    }
    if (preprocessing->rate > 0)
        ir_doc_put_int(entry, "rate", preprocessing->rate);
    if (preprocessing->hop > 0)
        ir_doc_put_int(entry, "hop", preprocessing->hop);
    if (preprocessing->columns.count > 0) {
        struct ir_doc *columns = ir_doc_put_list(entry, "columns");

        IR_EACH (name, preprocessing->columns)
            ir_doc_put_string(columns, NULL, *name);
    }
}
