/* Writing a FlatBuffer: tables are filled in any order, and then laid out together. */
#ifndef IR_FORMATS_FLATTEN_H
#define IR_FORMATS_FLATTEN_H

#include <stdio.h>

#include "formats/tflite/flatbuffer.h"

/* A table or a list that is not written yet. Fields are as in flatbuffer.h, and each is set once.
 */
struct ir_flat_draft;

struct ir_flat_draft *ir_flat_draft_new(struct ir_arena *arena);
/* Leaves out a value that an absent field means too. */
void ir_flat_put_int(struct ir_flat_draft *table, int field, int64_t value);
void ir_flat_put_float(struct ir_flat_draft *table, int field, float value);
void ir_flat_put_table(struct ir_flat_draft *table, int field, struct ir_flat_draft *child);
/* These borrow their data, which is little-endian. */
void ir_flat_put_string(struct ir_flat_draft *table, int field, const char *text);
void ir_flat_put_list(struct ir_flat_draft *table, int field, const void *items, size_t count);
void ir_flat_put_aligned(
    struct ir_flat_draft *table, int field, const void *items, size_t count, size_t alignment);
/* Gives the empty list, for ir_flat_append. */
struct ir_flat_draft *ir_flat_put_tables(struct ir_flat_draft *table, int field);
/* Gives a new table at the list's end. */
struct ir_flat_draft *ir_flat_append(struct ir_flat_draft *list);

/* Gives everything under `root` its place, and says how many bytes that makes. */
uint64_t ir_flat_lay_out(struct ir_flat_draft *root);
/* After that, and for less than 2 GiB. `identifier` has four letters. */
void ir_flat_write(const struct ir_flat_draft *root, const char *identifier, FILE *stream);

#endif
