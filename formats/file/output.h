/* What the writers of files and of folders share. */
#ifndef IR_FORMATS_FILE_OUTPUT_H
#define IR_FORMATS_FILE_OUTPUT_H

#include "formats/file/file.h"

/* A fresh name beside `path`, which ir_outputs_abandon removes. */
const char *ir_temporary_beside(struct ir_arena *arena, const char *path);
/* Between these two, a signal that would end the process waits. */
void ir_hold_signals(void);
void ir_release_signals(void);
/* Reports errno. A NULL path is standard output. Returns false. */
bool ir_cannot_write(struct ir_error *error, const char *path);

#endif
