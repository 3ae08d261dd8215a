/* libyaml's events as a document, within bounds on depth and size. */
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "formats/target/reader.h"
#include "libcommon/base/names.h"

enum { MAX_DEPTH = 32, MAX_KEYS = 4096, MAX_WEIGHT = 1 << 22, NODE_WEIGHT = 32 };

struct anchor {
    const struct ir_doc *doc;
    size_t weight;
};

struct reader {
    struct ir_arena *arena;
    const char *file;
    bool has_hard_space; /* as text copied from a web page does */
    yaml_parser_t parser;
    yaml_event_t event;
    struct ir_names anchors;
    size_t weight; /* roughly the bytes made so far, which aliases can multiply */
    struct ir_error *error;
};

static void *refuse(struct reader *r, size_t line, const char *fix, const char *cause)
{
    ir_reject_at(r->error, ir_format(r->arena, "%s:%zu", r->file, line + 1), fix, "%s", cause);
    return NULL;
}

static void *refuse_here(struct reader *r, const char *fix, const char *cause)
{
    return refuse(r, r->event.start_mark.line, fix, cause);
}

static bool advance(struct reader *r)
{
    yaml_event_delete(&r->event);
    if (yaml_parser_parse(&r->parser, &r->event))
        return true;

    const yaml_parser_t *p = &r->parser;
    const char *problem = p->problem;
    if (p->error == YAML_MEMORY_ERROR || problem == NULL)
        ir_out_of_memory();
    if (p->error == YAML_READER_ERROR)
        return ir_reject_at(r->error, r->file, "give a YAML file, saved as UTF-8", "%s at byte %zu",
            problem, p->problem_offset);
    refuse(r, p->problem_mark.line,
        r->has_hard_space
            ? "replace the file's no-break spaces (U+00A0) with plain ones"
            : "indent with spaces, close every bracket and quote, and quote text that holds \": \"",
        p->context == NULL ? problem
                           : ir_format(r->arena, "%s %s from line %zu", problem, p->context,
                               p->context_mark.line + 1));
    return false;
}

static struct ir_doc *placed(struct reader *r, struct ir_doc *doc)
{
    doc->file = r->file;
    doc->line = (int)r->event.start_mark.line + 1;
    return doc;
}

bool ir_doc_is_blank(const struct ir_doc *doc)
{
    return doc->kind == IR_DOC_NULL && doc->boolean;
}

static struct ir_doc *read_scalar(struct reader *r)
{
    const char *text = (const char *)r->event.data.scalar.value;
    const char *tag = (const char *)r->event.data.scalar.tag;
    bool is_null = tag != NULL ? strcmp(tag, YAML_NULL_TAG) == 0
                               : r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE
            && (*text == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);

    if (strlen(text) != r->event.data.scalar.length)
        return refuse_here(r, "remove it, or put the text in single quotes", "the text holds \\0");
    r->weight += r->event.data.scalar.length;

    struct ir_doc *doc = ir_doc_new_string(r->arena, is_null ? NULL : text);
    if (is_null)
        doc->boolean = *text == '\0' && tag == NULL;
    return placed(r, doc);
}

static int depth_of(const struct ir_doc *doc)
{
    int deepest = 0;

    for (int i = 0; i < ir_doc_count(doc); i++) {
        int depth = depth_of(doc->items[i]) + 1;
        deepest = IR_MAX(deepest, depth);
    }
    return deepest;
}

static struct ir_doc *read_alias(struct reader *r, int depth)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    const struct anchor *anchor = ir_names_get(&r->anchors, name);

    if (anchor == NULL)
        return refuse_here(r, "define it further up the same file, with &",
            ir_format(r->arena, "*%s refers to no finished anchor", name));
    if (depth + depth_of(anchor->doc) > MAX_DEPTH)
        return refuse_here(r, "flatten it", "the file is nested too deeply");
    r->weight += anchor->weight;
    return ir_doc_copy(r->arena, anchor->doc);
}

static struct ir_doc *read_value(struct reader *r, int depth);

static struct ir_doc *read_list(struct reader *r, int depth)
{
    struct ir_doc *list = placed(r, ir_doc_new(r->arena, IR_DOC_LIST));

    while (advance(r)) {
        if (r->event.type == YAML_SEQUENCE_END_EVENT)
            return list;
        struct ir_doc *item = read_value(r, depth + 1);
        if (item == NULL)
            break;
        ir_doc_append(list, NULL, item);
    }
    return NULL;
}

/* The merge key: the map's own keys win, then those of earlier sources. */
static bool merge_into(struct reader *r, struct ir_doc *map, const struct ir_doc *from)
{
    if (from->kind != IR_DOC_MAP && from->kind != IR_DOC_LIST)
        return ir_reject_key(r->error, from, "<<", "write <<: *NAME", "only maps can be merged");
    for (int i = 0; i < from->count && map->count <= MAX_KEYS; i++) {
        if (from->kind == IR_DOC_LIST && !merge_into(r, map, from->items[i]))
            return false;
        if (from->kind == IR_DOC_MAP && ir_doc_get(map, from->keys[i]) == NULL)
            ir_doc_append(map, from->keys[i], from->items[i]);
    }
    return true;
}

static bool read_pair(struct reader *r, struct ir_doc *map, int depth)
{
    const struct ir_doc *key = read_value(r, depth + 1);

    if (key == NULL)
        return false;
    if (key->kind != IR_DOC_STRING || map->count >= MAX_KEYS)
        return ir_reject_key(r->error, key, "", "write KEY: VALUE",
            "a key must be plain text, and a map may have %d", MAX_KEYS);

    const struct ir_doc *earlier = ir_doc_get(map, key->text);
    if (earlier != NULL)
        return ir_reject_key(r->error, key, key->text, "keep one of the two",
            "this key is also on line %d", earlier->line);

    struct ir_doc *value = advance(r) ? read_value(r, depth + 1) : NULL;
    if (value == NULL)
        return false;
    value->line = key->line;
    ir_doc_append(map, key->text, value);
    return true;
}

static struct ir_doc *read_map(struct reader *r, int depth)
{
    struct ir_doc *map = placed(r, ir_doc_new(r->arena, IR_DOC_MAP));

    while (advance(r) && r->event.type != YAML_MAPPING_END_EVENT)
        if (!read_pair(r, map, depth))
            break;
    if (r->error->status != IR_EXIT_OK)
        return NULL;

    const struct ir_doc *merged = ir_doc_get(map, "<<");
    ir_doc_remove(map, "<<");
    return merged == NULL || merge_into(r, map, merged) ? map : NULL;
}

/* libyaml spells out !!str and its kind, and leaves their meaning to its caller. */
static bool is_plain_tag(const char *tag)
{
    static const char *const tags[] = {YAML_NULL_TAG, YAML_BOOL_TAG, YAML_STR_TAG, YAML_INT_TAG,
        YAML_FLOAT_TAG, YAML_SEQ_TAG, YAML_MAP_TAG};

    for (int i = 0; i < IR_COUNT(tags); i++)
        if (strcmp(tag, tags[i]) == 0)
            return true;
    return false;
}

/* The value that the current event starts. */
static struct ir_doc *read_value(struct reader *r, int depth)
{
    const yaml_event_t *event = &r->event;
    size_t before = r->weight;

    r->weight += NODE_WEIGHT;
    if (depth > MAX_DEPTH)
        return refuse_here(r, "flatten it", "the file is nested too deeply");
    if (r->weight > MAX_WEIGHT)
        return refuse_here(r, "shorten it", "with its aliases written out, the file is over 4 MiB");
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(r, depth);

    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const char *tag = (const char *)(is_scalar ? event->data.scalar.tag
            : is_list                          ? event->data.sequence_start.tag
                                               : event->data.mapping_start.tag);
    /* Another program's tag, such as !include, would otherwise be dropped without a word. */
    if (tag != NULL && !is_plain_tag(tag))
        return refuse_here(r, "put text that starts with ! in quotes",
            ir_format(r->arena, "YAML reads %.60s as a tag, and a target has none", tag));

    const char *name = ir_string(r->arena,
        (const char *)(is_scalar ? event->data.scalar.anchor
                : is_list        ? event->data.sequence_start.anchor
                                 : event->data.mapping_start.anchor));
    struct ir_doc *doc = is_scalar ? read_scalar(r)
        : is_list                  ? read_list(r, depth)
                                   : read_map(r, depth);
    if (doc != NULL && name != NULL) {
        struct anchor anchor = {doc, r->weight - before};
        ir_names_put(r->arena, &r->anchors, name, ir_arena_copy(r->arena, &anchor, sizeof anchor));
    }
    return doc;
}

static struct ir_doc *read_stream(struct reader *r)
{
    struct ir_doc *root = NULL;

    while (advance(r) && r->event.type != YAML_STREAM_END_EVENT) {
        if (r->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct ir_doc *doc = advance(r) ? read_value(r, 0) : NULL;
        if (doc == NULL)
            return NULL;
        if (root == NULL || root->kind == IR_DOC_NULL)
            root = doc;
        else if (doc->kind != IR_DOC_NULL)
            return refuse(r, (size_t)doc->line - 1, "keep one target in each file",
                "a second document starts here");
    }
    if (r->error->status != IR_EXIT_OK)
        return NULL;
    return root != NULL ? root : placed(r, ir_doc_new(r->arena, IR_DOC_NULL));
}

struct ir_doc *ir_yaml_read(
    struct ir_arena *arena, const char *file, const char *text, size_t size, struct ir_error *error)
{
    struct reader r = {.arena = arena, .file = ir_string(arena, file), .error = error};

    r.has_hard_space = size > 0 && memmem(text, size, "\u00a0", 2) != NULL;
    if (!yaml_parser_initialize(&r.parser))
        ir_out_of_memory();
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)(size > 0 ? text : ""), size);
    struct ir_doc *root = read_stream(&r);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    return root;
}
