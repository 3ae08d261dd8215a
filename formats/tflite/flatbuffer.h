/*
 * A FlatBuffers reader that checks every offset and length. What lies out of bounds reads as absent
 * and marks the buffer as damaged, so that a caller need look only once in a while.
 */
#ifndef IR_FORMATS_FLATBUFFER_H
#define IR_FORMATS_FLATBUFFER_H

#include "libcommon/base/arena.h"

/*
 * A field is one number, which holds its slot in the table and the width of its value or, for a
 * list, of each element. Tables in a list take 4 bytes, and strings are lists of bytes.
 */
#define IR_FLAT_FIELD(slot, width) ((slot) | (width) << 8)
#define IR_FLAT_SLOT(field) ((field) % 256)
#define IR_FLAT_WIDTH(field) ((field) / 256 % 16)
#define IR_FLAT_BYTE(slot) IR_FLAT_FIELD(slot, 1)
#define IR_FLAT_INT(slot) IR_FLAT_FIELD(slot, 4)
#define IR_FLAT_LONG(slot) IR_FLAT_FIELD(slot, 8)
#define IR_FLAT_FLOAT(slot) IR_FLAT_FIELD(slot, 4)
#define IR_FLAT_TABLE(slot) IR_FLAT_FIELD(slot, 4)
#define IR_FLAT_LIST(slot, width) IR_FLAT_FIELD(slot, width)
/* Any other integer is 0 when it is absent. */
enum { IR_FLAT_ONE_IF_ABSENT = 1 << 12 };

struct ir_flatbuffer {
    const uint8_t *data;
    size_t size;
    bool damaged;
    uint64_t damage_at; /* the first offset that could not be followed */
};

/* An absent table has no fields. */
struct ir_flat_table {
    struct ir_flatbuffer *buffer;
    size_t start, vtable;
    int fields;
};

struct ir_flat_vector {
    struct ir_flatbuffer *buffer;
    size_t start;
    int count, width;
};

/* Whether the range lies inside the buffer. If not, it is marked. */
bool ir_flat_holds(struct ir_flatbuffer *buffer, uint64_t start, uint64_t length);

struct ir_flat_table ir_flat_root(struct ir_flatbuffer *buffer);
bool ir_flat_has(struct ir_flat_table table, int field);
int64_t ir_flat_int(struct ir_flat_table table, int field);
float ir_flat_float(struct ir_flat_table table, int field);
struct ir_flat_table ir_flat_child(struct ir_flat_table table, int field);
struct ir_flat_vector ir_flat_vector(struct ir_flat_table table, int field);
/* Up to any NUL; "" when absent. */
const char *ir_flat_string(struct ir_arena *arena, struct ir_flat_table table, int field);

/* An index beyond the vector is damage. */
int64_t ir_flat_int_at(struct ir_flat_vector vector, int64_t index);
float ir_flat_float_at(struct ir_flat_vector vector, int64_t index);
struct ir_flat_table ir_flat_table_at(struct ir_flat_vector vector, int64_t index);

/*
 * The number, or the list of numbers, under a key of the FlexBuffers map that these bytes hold.
 * Says how many there are: 0 for none, and for more than `capacity`.
 */
int ir_flex_numbers(struct ir_flat_vector bytes, const char *key, double *numbers, int capacity);

#endif
