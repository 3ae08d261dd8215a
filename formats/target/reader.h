/* The steps by which a target file becomes a checked document. */
#ifndef IR_FORMATS_TARGET_READER_H
#define IR_FORMATS_TARGET_READER_H

#include "libcommon/target/target.h"

/*
 * YAML with its aliases and merge keys resolved. Scalars stay strings, because only the key's table
 * can tell the release 10.0 from a number; an empty one is a blank. NULL on failure.
 */
struct ir_doc *ir_yaml_read(struct ir_arena *arena, const char *file, const char *text, size_t size,
    struct ir_error *error);

/* A null that was not written as one: a key with nothing after it, or only comments. */
bool ir_doc_is_blank(const struct ir_doc *doc);
/* Makes a word such as "yes" or "false" a truth value. False if it is none. */
bool ir_target_convert_truth(struct ir_doc *doc);

/* Writes out the short forms: several operators under one key, and bare lists and conditions. */
bool ir_target_spell_out(struct ir_doc *target, struct ir_error *error);

/* Maps are merged, and all else is replaced. `base` then shares parts of `changes`. */
void ir_lay_over(struct ir_doc *base, const struct ir_doc *changes);
/* The same for whole targets, with the size that `changes` asks for. `base`, or NULL on failure. */
struct ir_doc *ir_target_changed(
    struct ir_doc *base, const struct ir_doc *changes, struct ir_error *error);

/* Checks every key, and converts each value in place to its key's kind. */
bool ir_target_check(struct ir_doc *target, struct ir_error *error);

extern const struct ir_target_key ir_target_keys[];

/* Status 2, at the place where `doc` was typed. `key` may be empty. */
bool ir_reject_key(struct ir_error *error, const struct ir_doc *doc, const char *key,
    const char *fix, const char *format, ...) IR_PRINTF(5, 6);

/* An empty map or list that was typed where `place` was. */
struct ir_doc *ir_doc_new_at(const struct ir_doc *place, enum ir_doc_kind kind);

#endif
