/* Users' names and paths in the commands that a message suggests. */
#ifndef IR_BASE_SHELL_H
#define IR_BASE_SHELL_H

#include "libcommon/base/arena.h"

/* One word for a POSIX shell, quoted only if it must be. */
const char *ir_text_shell_word(struct ir_arena *arena, const char *text);

#endif
