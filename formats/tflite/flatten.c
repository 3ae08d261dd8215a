#include "formats/tflite/flatten.h"

#include <string.h>

#include "libcommon/base/names.h"

enum { OFFSET_BYTES = 4, HEADER_BYTES = 8, MOST_SLOTS = 16, VTABLE_HEAD = 2 };

/* A scalar, or an offset to `child`. */
struct member {
    int field;
    uint64_t bits;
    struct ir_flat_draft *child;
};

struct ir_flat_draft {
    enum { TABLE, TABLES, SCALARS } kind;
    struct ir_arena *arena;
    IR_LIST(struct member) members;
    const void *items; /* of SCALARS, as are the next three */
    size_t count, bytes, alignment;
    uint64_t start, vtable; /* in the file; a vtable that lies just ahead is the table's own */
    bool owns_vtable;
    struct ir_flat_draft *next; /* in the file */
};

static struct ir_flat_draft *draft_of_kind(struct ir_arena *arena, int kind)
{
    struct ir_flat_draft *draft = IR_NEW(arena, struct ir_flat_draft, 1);

    *draft = (struct ir_flat_draft){kind, arena};
    return draft;
}

struct ir_flat_draft *ir_flat_draft_new(struct ir_arena *arena)
{
    return draft_of_kind(arena, TABLE);
}

void ir_flat_put_int(struct ir_flat_draft *table, int field, int64_t value)
{
    if (value != ((field & IR_FLAT_ONE_IF_ABSENT) != 0))
        IR_PUSH(table->arena, table->members, (struct member){field, (uint64_t)value});
}

void ir_flat_put_float(struct ir_flat_draft *table, int field, float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    ir_flat_put_int(table, field, bits);
}

void ir_flat_put_table(struct ir_flat_draft *table, int field, struct ir_flat_draft *child)
{
    IR_PUSH(table->arena, table->members,
        (struct member){IR_FLAT_TABLE(IR_FLAT_SLOT(field)), .child = child});
}

static struct ir_flat_draft *put_scalars(
    struct ir_flat_draft *table, int field, const void *items, size_t count)
{
    struct ir_flat_draft *list = draft_of_kind(table->arena, SCALARS);

    list->items = items;
    list->count = count;
    list->bytes = count * IR_FLAT_WIDTH(field);
    list->alignment = IR_MAX(IR_FLAT_WIDTH(field), OFFSET_BYTES);
    ir_flat_put_table(table, field, list);
    return list;
}

void ir_flat_put_string(struct ir_flat_draft *table, int field, const char *text)
{
    put_scalars(table, field, text, strlen(text))->bytes++;
}

void ir_flat_put_list(struct ir_flat_draft *table, int field, const void *items, size_t count)
{
    put_scalars(table, field, items, count);
}

void ir_flat_put_aligned(
    struct ir_flat_draft *table, int field, const void *items, size_t count, size_t alignment)
{
    put_scalars(table, field, items, count)->alignment = alignment;
}

struct ir_flat_draft *ir_flat_put_tables(struct ir_flat_draft *table, int field)
{
    struct ir_flat_draft *list = draft_of_kind(table->arena, TABLES);

    ir_flat_put_table(table, field, list);
    return list;
}

struct ir_flat_draft *ir_flat_append(struct ir_flat_draft *list)
{
    struct ir_flat_draft *table = ir_flat_draft_new(list->arena);

    ir_flat_put_table(list, 0, table);
    return table;
}

/* Its own size, the table's, and where each slot's value lies in the table. */
struct vtable {
    uint16_t numbers[VTABLE_HEAD + MOST_SLOTS];
    int alignment;
};

static struct vtable vtable_of(const struct ir_flat_draft *table)
{
    struct vtable vtable = {{2 * VTABLE_HEAD, OFFSET_BYTES}, OFFSET_BYTES};

    IR_EACH (member, table->members) {
        int width = IR_FLAT_WIDTH(member->field), place = VTABLE_HEAD + IR_FLAT_SLOT(member->field);

        vtable.numbers[place] = (uint16_t)IR_ROUND_UP(vtable.numbers[1], width);
        vtable.numbers[1] = (uint16_t)(vtable.numbers[place] + width);
        vtable.numbers[0] = (uint16_t)IR_MAX(vtable.numbers[0], 2 * (place + 1));
        vtable.alignment = IR_MAX(vtable.alignment, width);
    }
    return vtable;
}

/* Tables whose vtables are equal share the first. Gives the table's end. */
static uint64_t place_table(struct ir_flat_draft *table, uint64_t at, struct ir_names *vtables)
{
    struct vtable vtable = vtable_of(table);
    char key[VTABLE_HEAD + MOST_SLOTS + 1] = {0};

    for (int i = 0; i < vtable.numbers[0] / 2; i++)
        key[i] = (char)(vtable.numbers[i] + 1);

    const struct ir_flat_draft *owner = ir_names_get(vtables, key);

    table->owns_vtable = owner == NULL;
    table->vtable = owner != NULL ? owner->vtable : IR_ROUND_UP(at, 2);
    if (owner == NULL) {
        ir_names_put(table->arena, vtables, ir_string(table->arena, key), table);
        at = table->vtable + vtable.numbers[0];
    }
    table->start = IR_ROUND_UP(at, (uint64_t)vtable.alignment);
    return table->start + vtable.numbers[1];
}

/* Offsets only lead forward, so parents come first. */
uint64_t ir_flat_lay_out(struct ir_flat_draft *root)
{
    struct ir_flat_draft *last = root;
    struct ir_names vtables = {0};
    uint64_t at = HEADER_BYTES;

    for (struct ir_flat_draft *draft = root; draft != NULL; draft = draft->next) {
        if (draft->kind == TABLES) {
            draft->count = (size_t)draft->members.count;
            draft->bytes = draft->count * OFFSET_BYTES;
            draft->alignment = OFFSET_BYTES;
        }
        if (draft->kind == TABLE) {
            at = place_table(draft, at, &vtables);
        } else {
            draft->start = IR_ROUND_UP(at + OFFSET_BYTES, draft->alignment) - OFFSET_BYTES;
            at = draft->start + OFFSET_BYTES + draft->bytes;
        }
        IR_EACH (member, draft->members)
            if (member->child != NULL)
                last = last->next = member->child;
    }
    return at;
}

struct sink {
    FILE *stream;
    uint64_t at;
};

/* With zeros up to `at`. */
static void put_number(struct sink *sink, uint64_t at, uint64_t bits, int width)
{
    for (; sink->at < at; sink->at++)
        putc(0, sink->stream);
    for (int i = 0; i < width; i++, sink->at++)
        putc((int)(bits >> 8 * i & 0xff), sink->stream);
}

static void put_member(struct sink *sink, uint64_t at, const struct member *member)
{
    put_number(sink, at, member->child != NULL ? member->child->start - at : member->bits,
        IR_FLAT_WIDTH(member->field));
}

static void write_table(struct sink *sink, const struct ir_flat_draft *table)
{
    struct vtable vtable = vtable_of(table);

    for (int i = 0; table->owns_vtable && i < vtable.numbers[0] / 2; i++)
        put_number(sink, table->vtable, vtable.numbers[i], 2);
    put_number(sink, table->start, table->start - table->vtable, OFFSET_BYTES);
    IR_EACH (member, table->members)
        put_member(
            sink, table->start + vtable.numbers[VTABLE_HEAD + IR_FLAT_SLOT(member->field)], member);
}

void ir_flat_write(const struct ir_flat_draft *root, const char *identifier, FILE *stream)
{
    struct sink sink = {stream};

    put_number(&sink, 0, root->start, OFFSET_BYTES);
    sink.at += fwrite(identifier, 1, HEADER_BYTES - OFFSET_BYTES, stream);
    for (const struct ir_flat_draft *draft = root; draft != NULL; draft = draft->next) {
        if (draft->kind == TABLE) {
            write_table(&sink, draft);
            continue;
        }
        put_number(&sink, draft->start, draft->count, OFFSET_BYTES);
        IR_EACH (member, draft->members)
            put_member(&sink, sink.at, member);
        if (draft->kind == SCALARS && draft->bytes > 0) {
            fwrite(draft->items, 1, draft->bytes, stream);
            sink.at += draft->bytes;
        }
    }
}
