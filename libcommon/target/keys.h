/* The tables that say which keys a target file may hold. formats/target checks files by them. */
#ifndef IR_TARGET_KEYS_H
#define IR_TARGET_KEYS_H

#include "libcommon/base/doc.h"

enum ir_key_kind {
    IR_KEY_TEXT,
    IR_KEY_WORD, /* one of `words` */
    IR_KEY_BOOL,
    IR_KEY_INT,
    IR_KEY_REAL,
    IR_KEY_BYTES, /* "512 KiB", "2 MB" or a number; stored as an integer */
    IR_KEY_MAP, /* holds `keys` */
    IR_KEY_NAMED, /* a map whose keys the user chooses; each value is described by `keys[0]` */
    IR_KEY_ANY, /* not checked */
};

/* One key that a target file may hold. A table ends with `{0}`. */
struct ir_target_key {
    const char *name;
    enum ir_key_kind kind;
    const char *help;
    bool required;
    bool list; /* a list of such values; a lone one becomes a list of one */
    double min, max; /* of a number; both 0 means any that is not negative */
    const char *const *words; /* NULL-terminated */
    const struct ir_target_key *keys;
};

/* The cost model and the hand-over writer each define the table of their own section. */
extern const struct ir_target_key ir_hardware_keys[];
extern const struct ir_target_key ir_recipe_keys[];

/* The place of the word at `path` in a NULL-terminated list, or `fallback`. */
int ir_word_index(
    const struct ir_doc *map, const char *path, const char *const *words, int fallback);

/* Whether `key` of this map, or with NULL the whole map, is marked as assumed. */
bool ir_fact_is_assumed(const struct ir_doc *map, const char *key);

#endif
