/* Keeping users' text as text, and writing documents as JSON. */
#ifndef IR_FORMATS_TEXT_H
#define IR_FORMATS_TEXT_H

#include <stdio.h>

#include "libcommon/base/doc.h"
#include "libcommon/base/shell.h"

/* Valid UTF-8 with no control characters: those, and stray bytes, become \xNN. */
const char *ir_text_printable(struct ir_arena *arena, const char *text);

/* Numbers that are not finite become null. `indent` 0 gives one line. No newline follows. */
void ir_json_write(FILE *stream, const struct ir_doc *doc, int indent);

#endif
