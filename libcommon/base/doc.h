/*
 * A tree of plain data, as in JSON or YAML. It holds the target, each stage's section of the IR,
 * and keys that this release does not know. Readers take NULL for "absent" everywhere.
 */
#ifndef IR_BASE_DOC_H
#define IR_BASE_DOC_H

#include "libcommon/base/arena.h"

enum ir_doc_kind {
    IR_DOC_NULL,
    IR_DOC_BOOL,
    IR_DOC_INT,
    IR_DOC_REAL,
    IR_DOC_STRING,
    IR_DOC_BYTES,
    IR_DOC_LIST,
    IR_DOC_MAP, /* keeps its order; a lookup is linear, so long collections are lists */
    IR_DOC_OPAQUE, /* encoded bytes that fit no other kind, passed on as they are */
};

struct ir_doc {
    enum ir_doc_kind kind;
    int count, capacity; /* of a list or map */
    int line; /* with `file`, where a person typed it; not stored in the IR */
    const char *file;
    struct ir_arena *arena;
    union {
        bool boolean;
        int64_t integer;
        double real;
        struct {
            const char *text; /* a string, or bytes */
            size_t length;
        };
        struct {
            struct ir_doc **items;
            const char **keys;
        };
    };
};

struct ir_doc *ir_doc_new(struct ir_arena *arena, enum ir_doc_kind kind);
struct ir_doc *ir_doc_new_bool(struct ir_arena *arena, bool value);
struct ir_doc *ir_doc_new_int(struct ir_arena *arena, int64_t value);
struct ir_doc *ir_doc_new_real(struct ir_arena *arena, double value);
/* Copies the text. NULL gives a null. */
struct ir_doc *ir_doc_new_string(struct ir_arena *arena, const char *text);
/* Borrows the bytes. */
struct ir_doc *ir_doc_new_bytes(struct ir_arena *arena, const void *data, size_t length);
struct ir_doc *ir_doc_copy(struct ir_arena *arena, const struct ir_doc *doc);

/* Sets a map's key, or appends to a list when `key` is NULL. Returns `item`. */
struct ir_doc *ir_doc_put(struct ir_doc *parent, const char *key, struct ir_doc *item);
/* The same without looking for the key or copying it: for readers, whose keys are many. */
struct ir_doc *ir_doc_append(struct ir_doc *parent, const char *key, struct ir_doc *item);
void ir_doc_put_bool(struct ir_doc *parent, const char *key, bool value);
void ir_doc_put_int(struct ir_doc *parent, const char *key, int64_t value);
void ir_doc_put_real(struct ir_doc *parent, const char *key, double value);
void ir_doc_put_string(struct ir_doc *parent, const char *key, const char *text);
struct ir_doc *ir_doc_put_map(struct ir_doc *parent, const char *key);
struct ir_doc *ir_doc_put_list(struct ir_doc *parent, const char *key);
void ir_doc_remove(struct ir_doc *map, const char *key);

struct ir_doc *ir_doc_get(const struct ir_doc *map, const char *key);
/* Follows dots: "hardware.clock_mhz". */
struct ir_doc *ir_doc_find(const struct ir_doc *map, const char *path);
/* Of a list or a map; 0 and NULL for anything else. */
int ir_doc_count(const struct ir_doc *doc);
struct ir_doc *ir_doc_at(const struct ir_doc *doc, int index);

/* What `path` leads to (`doc` itself when NULL), or the fallback if absent or another kind. */
bool ir_doc_bool(const struct ir_doc *doc, const char *path, bool fallback);
int64_t ir_doc_int(const struct ir_doc *doc, const char *path, int64_t fallback);
double ir_doc_real(const struct ir_doc *doc, const char *path, double fallback);
const char *ir_doc_string(const struct ir_doc *doc, const char *path, const char *fallback);

#endif
