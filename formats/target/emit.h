/* A target as YAML that a person can read and go on editing. */
#ifndef IR_FORMATS_TARGET_EMIT_H
#define IR_FORMATS_TARGET_EMIT_H

#include <stdio.h>

#include "libcommon/base/doc.h"

/* The comments come first, a line each. A failed write shows in the stream's error flag. */
void ir_target_emit(FILE *stream, const struct ir_doc *target, ir_string_list comments);

/* The whole target; or, if it is a built-in one with changed operators or opsets, only those. */
struct ir_doc *ir_target_as_extension(struct ir_arena *arena, const struct ir_doc *target);
/* What `extends` must say in a file at `path` (NULL: in this folder) for a target named as to -t.
 */
const char *ir_target_reference(struct ir_arena *arena, const char *name, const char *path);

#endif
