#include "libcommon/base/names.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

enum { LONGEST_COMPARED = 255 };

/* A removed key keeps its slot, with no item. */
struct ir_name_slot {
    const char *key;
    void *item;
};

static struct ir_name_slot *find_slot(const struct ir_names *names, const char *key)
{
    size_t at = XXH3_64bits(key, strlen(key));

    for (;; at++) {
        struct ir_name_slot *slot = &names->slots[at & (names->capacity - 1)];
        if (slot->key == NULL || strcmp(slot->key, key) == 0)
            return slot;
    }
}

void *ir_names_get(const struct ir_names *names, const char *key)
{
    return names->capacity > 0 && key != NULL ? find_slot(names, key)->item : NULL;
}

static void grow(struct ir_arena *arena, struct ir_names *names)
{
    struct ir_names old = *names;

    *names = (struct ir_names){.capacity = IR_MAX(16, 2 * old.capacity)};
    names->slots = IR_NEW(arena, struct ir_name_slot, names->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].item != NULL) {
            *find_slot(names, old.slots[i].key) = old.slots[i];
            names->count++;
        }
    }
}

void ir_names_put(struct ir_arena *arena, struct ir_names *names, const char *key, void *item)
{
    if (2 * names->count >= names->capacity)
        grow(arena, names);
    struct ir_name_slot *slot = find_slot(names, key);
    names->count += slot->key == NULL;
    *slot = (struct ir_name_slot){key, item};
}

/* Levenshtein's distance, blind to letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_COMPARED + 1], length = strnlen(b, LONGEST_COMPARED);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] != '\0' && i < LONGEST_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            size_t changed = diagonal + (tolower((uint8_t)a[i]) != tolower((uint8_t)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = IR_MIN(changed, IR_MIN(row[j], diagonal) + 1);
        }
    }
    return row[length];
}

void ir_suggest(struct ir_suggestion *suggestion, const char *candidate)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t distance = edit_distance(suggestion->typed, candidate);
    bool near = distance <= IR_MAX(2, typed_length / 3)
        || (typed_length >= 3 && strcasestr(candidate, suggestion->typed) != NULL);

    if (near && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
