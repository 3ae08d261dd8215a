/* Changes to one field of a file. Most changes to its raw bytes would not get past the parser. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/ir/ir.h"
#include "formats/statistics/statistics.h"
#include "libcommon/base/random.h"
#include "libcommon/ops/op.h"
#include "tests/fuzz/fuzz.h"

enum { DEEPEST = 12 };

static int64_t below(struct ir_random *random, int64_t count)
{
    return ir_random_int(random, 0, count - 1);
}

static int64_t awkward_integer(struct ir_random *random, int64_t old)
{
    static const int64_t edges[] = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, 255, 65536,
        INT64_C(1) << 24, INT64_C(1) << 32, IR_MAX_ELEMENTS, INT64_C(1) << 62};
    const int64_t choices[] = {edges[below(random, IR_COUNT(edges))], 0, 1,
        ir_random_int(random, -5, 24), (int64_t)((uint64_t)old + 1), (int64_t)((uint64_t)old - 1)};

    return choices[below(random, IR_COUNT(choices))];
}

static float awkward_real(struct ir_random *random)
{
    static const float edges[] = {
        0, -1, 0.5F, 3, 1e-42F, 1e-9F, 1e9F, 3e38F, INFINITY, -INFINITY, NAN};

    return edges[below(random, IR_COUNT(edges))];
}

static const char *some_operator(struct ir_random *random)
{
    int count = 0;

    while (ir_op_at(count) != NULL)
        count++;
    return ir_op_at((int)below(random, count))->name;
}

/* Overwrites one element, taking the bytes for int64 or for float32. */
static void change_element(struct ir_random *random, char *bytes, size_t size)
{
    int64_t integer = awkward_integer(random, 2);
    float real = awkward_real(random);

    if (size >= sizeof integer && below(random, 3) > 0)
        memcpy(bytes + below(random, (int64_t)(size / sizeof integer)) * sizeof integer, &integer,
            sizeof integer);
    else if (size >= sizeof real)
        memcpy(
            bytes + below(random, (int64_t)(size / sizeof real)) * sizeof real, &real, sizeof real);
}

/* A field of a protobuf message, or an item of a document. */
struct place {
    struct ir_doc *parent;
    int index;
};

typedef IR_LIST(struct place) place_list;

static void list_places(struct ir_doc *doc, place_list *places)
{
    for (int i = 0; i < ir_doc_count(doc); i++) {
        IR_PUSH(doc->arena, *places, (struct place){doc, i});
        list_places(doc->items[i], places);
    }
}

static void change_value(struct ir_random *random, struct ir_doc *doc)
{
    if (doc->kind == IR_DOC_INT) {
        doc->integer = awkward_integer(random, doc->integer);
    } else if (doc->kind == IR_DOC_REAL) {
        doc->real = awkward_real(random);
    } else if (doc->kind == IR_DOC_BOOL) {
        doc->boolean = !doc->boolean;
    } else if (doc->kind == IR_DOC_STRING || doc->kind == IR_DOC_BYTES) {
        char *text = ir_substring(doc->arena, doc->text, doc->length);

        if (ir_op_find("", text) != NULL) {
            doc->text = some_operator(random);
            doc->length = strlen(doc->text);
        } else if (doc->kind == IR_DOC_BYTES) {
            doc->text = text = ir_arena_copy(doc->arena, doc->text, doc->length);
            change_element(random, text, doc->length);
        }
    }
}

static void change_document(struct ir_random *random, struct ir_doc *root)
{
    place_list places = {0};

    list_places(root, &places);
    if (places.count == 0)
        return;
    struct place place = places.items[below(random, places.count)];
    struct ir_doc *parent = place.parent, **item = &parent->items[place.index];
    const char *key = parent->kind == IR_DOC_MAP ? parent->keys[place.index] : NULL;
    int64_t choice = below(random, 8);

    if (choice == 0) {
        size_t after = (size_t)(--parent->count - place.index);

        memmove(item, item + 1, after * sizeof *item);
        if (key != NULL)
            memmove(&parent->keys[place.index], &parent->keys[place.index + 1], after * sizeof key);
    } else if (choice == 1) {
        ir_doc_append(parent, key, ir_doc_copy(root->arena, *item));
    } else if (choice == 2 || (*item)->kind == IR_DOC_STRING) {
        /* Another item of the same kind, which is how names get crossed. */
        for (int try = 0; try < 8; try++) {
            struct place other = places.items[below(random, places.count)];

            if (other.parent->items[other.index]->kind == (*item)->kind) {
                *item = ir_doc_copy(root->arena, other.parent->items[other.index]);
                break;
            }
        }
    }
    if (choice > 2)
        change_value(random, *item);
}

enum wire_type { VARINT, FIXED_64, DELIMITED, FIXED_32 = 5 };

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

/* A map from tags, in decimal, to values. NULL when the bytes are no message. */
static struct ir_doc *read_message(
    struct ir_arena *arena, const uint8_t *at, const uint8_t *end, int depth)
{
    struct ir_doc *message = ir_doc_new(arena, IR_DOC_MAP), *item;
    uint64_t tag, value;
    float real;

    while (at < end) {
        if (depth > DEEPEST || !read_varint(&at, end, &tag) || tag < 8 || tag > 255)
            return NULL;
        if (tag % 8 == FIXED_32 && end - at >= 4) {
            item = ir_doc_new_real(arena, *(float *)memcpy(&real, at, sizeof real));
            at += sizeof real;
        } else if (tag % 8 == VARINT && read_varint(&at, end, &value)) {
            item = ir_doc_new_int(arena, (int64_t)value);
        } else if (tag % 8 == DELIMITED && read_varint(&at, end, &value)
            && value <= (uint64_t)(end - at)) {
            bool is_text = value > 0 && *at >= 'A' && *at <= 'z' && memchr(at, 0, value) == NULL;

            item = is_text ? NULL : read_message(arena, at, at + value, depth + 1);
            item = item != NULL ? item : ir_doc_new_bytes(arena, at, value);
            item->kind = is_text ? IR_DOC_STRING : item->kind;
            at += value;
        } else {
            return NULL;
        }
        ir_doc_append(message, ir_format(arena, "%d", (int)tag), item);
    }
    return message;
}

static void write_varint(FILE *stream, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        fputc((int)(value & 0x7f) | 0x80, stream);
    fputc((int)value, stream);
}

static void write_message(FILE *stream, const struct ir_doc *message)
{
    for (int i = 0; i < message->count; i++) {
        const struct ir_doc *item = message->items[i];
        char *inner = NULL;
        size_t size = item->length;

        write_varint(stream, strtoull(message->keys[i], NULL, 10));
        if (item->kind == IR_DOC_INT) {
            write_varint(stream, (uint64_t)item->integer);
        } else if (item->kind == IR_DOC_REAL) {
            fwrite(&(float){(float)item->real}, sizeof(float), 1, stream);
        } else {
            if (item->kind == IR_DOC_MAP) {
                FILE *nested = open_memstream(&inner, &size);

                write_message(nested, item);
                fclose(nested);
            }
            write_varint(stream, size);
            fwrite(inner != NULL ? inner : item->text, 1, size, stream);
            free(inner);
        }
    }
}

static struct ir_doc *read_envelope(
    struct ir_arena *arena, uint8_t *data, size_t size, const char **magic)
{
    bool is_statistics =
        memmem(data, size, IR_STATISTICS_MAGIC, strlen(IR_STATISTICS_MAGIC)) != NULL;

    *magic = is_statistics ? IR_STATISTICS_MAGIC : IR_MAGIC;
    fuzz_seal(data, size);
    return ir_envelope_read(
        arena, &(struct ir_bytes){data, size, ""}, *magic, 1, IR_NEW(arena, struct ir_error, 1));
}

size_t fuzz_mutate(
    enum fuzz_encoding encoding, uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct ir_arena arena = {0};
    struct ir_random random = {seed};
    const char *magic = NULL;
    char *changed = NULL;
    struct ir_doc *root = encoding == FUZZ_PROTOBUF ? read_message(&arena, data, data + size, 0)
                                                    : read_envelope(&arena, data, size, &magic);
    FILE *stream = open_memstream(&changed, &size);

    if (root != NULL) {
        change_document(&random, root);
        if (magic != NULL)
            ir_envelope_write(stream, magic, 1, root);
        else
            write_message(stream, root);
    }
    fclose(stream);
    size = size <= room ? size : 0;
    memcpy(data, changed, size);
    free(changed);
    ir_arena_clear(&arena);
    return size;
}
