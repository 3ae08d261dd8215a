/* Finding things by name, and guessing what a misspelt name meant. */
#ifndef IR_BASE_NAMES_H
#define IR_BASE_NAMES_H

#include "libcommon/base/arena.h"

/* A hash table from strings to pointers. Starts zeroed, and borrows its keys. */
struct ir_names {
    struct ir_name_slot *slots;
    size_t capacity, count;
};

void *ir_names_get(const struct ir_names *names, const char *key);
/* A NULL item removes the key. */
void ir_names_put(struct ir_arena *arena, struct ir_names *names, const char *key, void *item);

/* Starts as `{.typed = word}`. `best` stays NULL until a candidate is near enough to suggest. */
struct ir_suggestion {
    const char *typed, *best;
    size_t distance;
};

void ir_suggest(struct ir_suggestion *suggestion, const char *candidate);

#endif
