#include "libcommon/base/doc.h"

#include <string.h>

static bool is_kind(const struct ir_doc *doc, enum ir_doc_kind kind)
{
    return doc != NULL && doc->kind == kind;
}

struct ir_doc *ir_doc_new(struct ir_arena *arena, enum ir_doc_kind kind)
{
    struct ir_doc *doc = IR_NEW(arena, struct ir_doc, 1);

    doc->kind = kind;
    doc->arena = arena;
    return doc;
}

struct ir_doc *ir_doc_new_bool(struct ir_arena *arena, bool value)
{
    struct ir_doc *doc = ir_doc_new(arena, IR_DOC_BOOL);

    doc->boolean = value;
    return doc;
}

struct ir_doc *ir_doc_new_int(struct ir_arena *arena, int64_t value)
{
    struct ir_doc *doc = ir_doc_new(arena, IR_DOC_INT);

    doc->integer = value;
    return doc;
}

struct ir_doc *ir_doc_new_real(struct ir_arena *arena, double value)
{
    struct ir_doc *doc = ir_doc_new(arena, IR_DOC_REAL);

    doc->real = value;
    return doc;
}

struct ir_doc *ir_doc_new_string(struct ir_arena *arena, const char *text)
{
    struct ir_doc *doc = ir_doc_new(arena, text != NULL ? IR_DOC_STRING : IR_DOC_NULL);

    doc->text = ir_string(arena, text);
    doc->length = text != NULL ? strlen(text) : 0;
    return doc;
}

struct ir_doc *ir_doc_new_bytes(struct ir_arena *arena, const void *data, size_t length)
{
    struct ir_doc *doc = ir_doc_new(arena, IR_DOC_BYTES);

    doc->text = data;
    doc->length = length;
    return doc;
}

struct ir_doc *ir_doc_copy(struct ir_arena *arena, const struct ir_doc *doc)
{
    if (doc == NULL)
        return NULL;
    struct ir_doc *copy = ir_doc_new(arena, doc->kind);

    copy->line = doc->line;
    copy->file = ir_string(arena, doc->file);
    if (doc->kind == IR_DOC_LIST || doc->kind == IR_DOC_MAP) {
        for (int i = 0; i < doc->count; i++)
            ir_doc_append(copy, doc->kind == IR_DOC_MAP ? ir_string(arena, doc->keys[i]) : NULL,
                ir_doc_copy(arena, doc->items[i]));
    } else if (doc->kind == IR_DOC_STRING || doc->kind == IR_DOC_BYTES
        || doc->kind == IR_DOC_OPAQUE) {
        copy->text = ir_substring(arena, doc->text, doc->length);
        copy->length = doc->length;
    } else {
        copy->integer = doc->integer; /* the same bytes hold a real or a bool */
    }
    return copy;
}

struct ir_doc *ir_doc_append(struct ir_doc *parent, const char *key, struct ir_doc *item)
{
    if (item == NULL)
        item = ir_doc_new(parent->arena, IR_DOC_NULL);
    if (parent->kind == IR_DOC_MAP) {
        int capacity = parent->capacity;
        parent->keys =
            ir_list_reserve(parent->arena, parent->keys, parent->count, &capacity, sizeof key);
        parent->keys[parent->count] = key;
    }
    parent->items = ir_list_reserve(
        parent->arena, parent->items, parent->count, &parent->capacity, sizeof item);
    return parent->items[parent->count++] = item;
}

static int find_key(const struct ir_doc *map, const char *key, size_t length)
{
    for (int i = 0; is_kind(map, IR_DOC_MAP) && i < map->count; i++)
        if (strncmp(map->keys[i], key, length) == 0 && map->keys[i][length] == '\0')
            return i;
    return -1;
}

struct ir_doc *ir_doc_put(struct ir_doc *parent, const char *key, struct ir_doc *item)
{
    int at = key != NULL ? find_key(parent, key, strlen(key)) : -1;

    if (at < 0)
        return ir_doc_append(parent, ir_string(parent->arena, key), item);
    return parent->items[at] = item != NULL ? item : ir_doc_new(parent->arena, IR_DOC_NULL);
}

void ir_doc_put_bool(struct ir_doc *parent, const char *key, bool value)
{
    ir_doc_put(parent, key, ir_doc_new_bool(parent->arena, value));
}

void ir_doc_put_int(struct ir_doc *parent, const char *key, int64_t value)
{
    ir_doc_put(parent, key, ir_doc_new_int(parent->arena, value));
}

void ir_doc_put_real(struct ir_doc *parent, const char *key, double value)
{
    ir_doc_put(parent, key, ir_doc_new_real(parent->arena, value));
}

void ir_doc_put_string(struct ir_doc *parent, const char *key, const char *text)
{
    ir_doc_put(parent, key, ir_doc_new_string(parent->arena, text));
}

struct ir_doc *ir_doc_put_map(struct ir_doc *parent, const char *key)
{
    return ir_doc_put(parent, key, ir_doc_new(parent->arena, IR_DOC_MAP));
}

struct ir_doc *ir_doc_put_list(struct ir_doc *parent, const char *key)
{
    return ir_doc_put(parent, key, ir_doc_new(parent->arena, IR_DOC_LIST));
}

void ir_doc_remove(struct ir_doc *map, const char *key)
{
    int at = find_key(map, key, strlen(key));

    if (at < 0)
        return;
    size_t later = (size_t)(--map->count - at);
    memmove(&map->keys[at], &map->keys[at + 1], later * sizeof *map->keys);
    memmove(&map->items[at], &map->items[at + 1], later * sizeof *map->items);
}

struct ir_doc *ir_doc_get(const struct ir_doc *map, const char *key)
{
    return ir_doc_at(map, find_key(map, key, strlen(key)));
}

struct ir_doc *ir_doc_find(const struct ir_doc *map, const char *path)
{
    while (path != NULL) {
        size_t length = strcspn(path, ".");
        map = ir_doc_at(map, find_key(map, path, length));
        path = path[length] == '.' ? path + length + 1 : NULL;
    }
    return (struct ir_doc *)map;
}

int ir_doc_count(const struct ir_doc *doc)
{
    return is_kind(doc, IR_DOC_LIST) || is_kind(doc, IR_DOC_MAP) ? doc->count : 0;
}

struct ir_doc *ir_doc_at(const struct ir_doc *doc, int index)
{
    return index >= 0 && index < ir_doc_count(doc) ? doc->items[index] : NULL;
}

bool ir_doc_bool(const struct ir_doc *doc, const char *path, bool fallback)
{
    doc = ir_doc_find(doc, path);
    return is_kind(doc, IR_DOC_BOOL) ? doc->boolean : fallback;
}

int64_t ir_doc_int(const struct ir_doc *doc, const char *path, int64_t fallback)
{
    doc = ir_doc_find(doc, path);
    if (is_kind(doc, IR_DOC_REAL) && doc->real > -0x1p62 && doc->real < 0x1p62)
        return (int64_t)doc->real;
    return is_kind(doc, IR_DOC_INT) ? doc->integer : fallback;
}

double ir_doc_real(const struct ir_doc *doc, const char *path, double fallback)
{
    doc = ir_doc_find(doc, path);
    if (is_kind(doc, IR_DOC_INT))
        return (double)doc->integer;
    return is_kind(doc, IR_DOC_REAL) ? doc->real : fallback;
}

const char *ir_doc_string(const struct ir_doc *doc, const char *path, const char *fallback)
{
    doc = ir_doc_find(doc, path);
    return is_kind(doc, IR_DOC_STRING) ? doc->text : fallback;
}
