#include "formats/tflite/flatbuffer.h"

#include <math.h>
#include <string.h>

static bool mark(struct ir_flatbuffer *buffer, uint64_t at)
{
    if (!buffer->damaged)
        buffer->damage_at = at;
    buffer->damaged = true;
    return false;
}

bool ir_flat_holds(struct ir_flatbuffer *buffer, uint64_t start, uint64_t length)
{
    return (start <= buffer->size && length <= buffer->size - start) || mark(buffer, start);
}

static uint64_t unsigned_at(struct ir_flatbuffer *buffer, uint64_t at, int width)
{
    uint64_t value = 0;

    if (!ir_flat_holds(buffer, at, (uint64_t)width))
        return 0;
    for (int i = width - 1; i >= 0; i--)
        value = value << 8 | buffer->data[at + (uint64_t)i];
    return value;
}

static int64_t signed_at(struct ir_flatbuffer *buffer, uint64_t at, int width)
{
    uint64_t sign = UINT64_C(1) << (8 * width - 1);

    return (int64_t)((unsigned_at(buffer, at, width) ^ sign) - sign);
}

static float float_at(struct ir_flatbuffer *buffer, uint64_t at)
{
    uint32_t bits = (uint32_t)unsigned_at(buffer, at, 4);
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The table that the offset stored at `at` leads to. */
static struct ir_flat_table follow(struct ir_flatbuffer *buffer, uint64_t at)
{
    uint64_t start = at + unsigned_at(buffer, at, 4);
    uint64_t vtable = start - (uint64_t)signed_at(buffer, start, 4);
    uint64_t size = unsigned_at(buffer, vtable, 2);

    if (buffer->damaged || (size < 4 && !mark(buffer, vtable))
        || !ir_flat_holds(buffer, vtable, size)
        || !ir_flat_holds(buffer, start, unsigned_at(buffer, vtable + 2, 2)))
        return (struct ir_flat_table){buffer};
    return (struct ir_flat_table){buffer, start, vtable, (int)(size - 4) / 2};
}

/* 0 when absent. */
static uint64_t field_at(struct ir_flat_table table, int field)
{
    uint64_t offset = IR_FLAT_SLOT(field) < table.fields
        ? unsigned_at(table.buffer, table.vtable + 4 + 2 * (uint64_t)IR_FLAT_SLOT(field), 2)
        : 0;

    return offset != 0 ? table.start + offset : 0;
}

struct ir_flat_table ir_flat_root(struct ir_flatbuffer *buffer)
{
    return follow(buffer, 0);
}

bool ir_flat_has(struct ir_flat_table table, int field)
{
    return field_at(table, field) != 0;
}

int64_t ir_flat_int(struct ir_flat_table table, int field)
{
    return ir_flat_has(table, field)
        ? signed_at(table.buffer, field_at(table, field), IR_FLAT_WIDTH(field))
        : (field & IR_FLAT_ONE_IF_ABSENT) != 0;
}

float ir_flat_float(struct ir_flat_table table, int field)
{
    return ir_flat_has(table, field) ? float_at(table.buffer, field_at(table, field)) : 0;
}

struct ir_flat_table ir_flat_child(struct ir_flat_table table, int field)
{
    return ir_flat_has(table, field) ? follow(table.buffer, field_at(table, field))
                                     : (struct ir_flat_table){table.buffer};
}

struct ir_flat_vector ir_flat_vector(struct ir_flat_table table, int field)
{
    int width = IR_FLAT_WIDTH(field);
    struct ir_flat_vector vector = {table.buffer, .width = width};
    uint64_t at = field_at(table, field);

    if (at == 0)
        return vector;

    uint64_t start = at + unsigned_at(table.buffer, at, 4),
             count = unsigned_at(table.buffer, start, 4);

    if ((count <= INT32_MAX || mark(table.buffer, start))
        && ir_flat_holds(table.buffer, start + 4, count * (uint64_t)width)) {
        vector.start = start + 4;
        vector.count = (int)count;
    }
    return vector;
}

const char *ir_flat_string(struct ir_arena *arena, struct ir_flat_table table, int field)
{
    struct ir_flat_vector text = ir_flat_vector(table, field);

    return ir_substring(arena, (const char *)table.buffer->data + text.start, (size_t)text.count);
}

/* 0 when the index is out of range. */
static uint64_t element_at(struct ir_flat_vector vector, int64_t index)
{
    if (index >= 0 && index < vector.count)
        return vector.start + (uint64_t)(index * vector.width);
    mark(vector.buffer, vector.start);
    return 0;
}

int64_t ir_flat_int_at(struct ir_flat_vector vector, int64_t index)
{
    uint64_t at = element_at(vector, index);

    return at != 0 ? signed_at(vector.buffer, at, vector.width) : 0;
}

float ir_flat_float_at(struct ir_flat_vector vector, int64_t index)
{
    return float_at(vector.buffer, element_at(vector, index));
}

struct ir_flat_table ir_flat_table_at(struct ir_flat_vector vector, int64_t index)
{
    return follow(vector.buffer, element_at(vector, index));
}

enum {
    FLEX_INT = 1,
    FLEX_UNSIGNED,
    FLEX_FLOAT,
    FLEX_MAP = 9,
    FLEX_LIST,
    FLEX_INTS,
    FLEX_FLOATS = 13,
    FLEX_BOOL = 26
};

static bool is_width(uint64_t width)
{
    return width == 1 || width == 2 || width == 4 || width == 8;
}

/* In FlexBuffers, offsets lead backwards. */
static uint64_t back_from(struct ir_flatbuffer *buffer, uint64_t at, int width)
{
    return at - unsigned_at(buffer, at, width);
}

/* NAN for any other type. */
static double flex_scalar(struct ir_flatbuffer *buffer, uint64_t at, int width, uint64_t type)
{
    uint64_t bits = unsigned_at(buffer, at, width);
    double real;

    memcpy(&real, &bits, sizeof real);
    if (type == FLEX_FLOAT && width >= 4)
        return width == 4 ? float_at(buffer, at) : real;
    if (type == FLEX_INT)
        return (double)signed_at(buffer, at, width);
    return type == FLEX_UNSIGNED || type == FLEX_BOOL ? (double)bits : NAN;
}

/* A list follows its size. Unless all of its items have one type, their types follow it. */
static int flex_value(struct ir_flatbuffer *buffer, uint64_t at, int width, uint64_t packed_type,
    double *numbers, int capacity)
{
    uint64_t type = packed_type >> 2, step = UINT64_C(1) << (packed_type & 3);

    if (type < FLEX_LIST || type > FLEX_FLOATS) {
        double number = flex_scalar(buffer, at, width, type);

        if (!isnan(number))
            numbers[0] = number;
        return !isnan(number);
    }

    uint64_t list = back_from(buffer, at, width),
             count = unsigned_at(buffer, list - step, (int)step);

    if (count > (uint64_t)capacity)
        return 0;
    for (uint64_t i = 0; i < count; i++)
        numbers[i] = flex_scalar(buffer, list + i * step, (int)step,
            type == FLEX_LIST ? unsigned_at(buffer, list + count * step + i, 1) >> 2
                              : type - FLEX_INTS + FLEX_INT);
    return (int)count;
}

/* A map's values follow its keys' offset, their width and its size; their types follow them. */
int ir_flex_numbers(struct ir_flat_vector bytes, const char *key, double *numbers, int capacity)
{
    struct ir_flatbuffer own = {bytes.buffer->data + bytes.start, (size_t)bytes.count};
    uint64_t root_width = unsigned_at(&own, own.size - 1, 1),
             root_type = unsigned_at(&own, own.size - 2, 1);

    if (!is_width(root_width) || root_type >> 2 != FLEX_MAP)
        return 0;

    int width = 1 << (root_type & 3), found = 0;
    uint64_t step = (uint64_t)width, length = strlen(key) + 1;
    uint64_t map = back_from(&own, own.size - 2 - root_width, (int)root_width);
    uint64_t count = unsigned_at(&own, map - step, width),
             key_width = unsigned_at(&own, map - 2 * step, width);
    uint64_t keys = back_from(&own, map - 3 * step, width);

    for (uint64_t i = 0; i < count && is_width(key_width) && !own.damaged; i++) {
        uint64_t name = back_from(&own, keys + i * key_width, (int)key_width);

        if (name < own.size && length <= own.size - name
            && memcmp(own.data + name, key, length) == 0) {
            found = flex_value(&own, map + i * step, width,
                unsigned_at(&own, map + count * step + i, 1), numbers, capacity);
            break;
        }
    }
    if (own.damaged)
        mark(bytes.buffer, bytes.start);
    return found;
}
