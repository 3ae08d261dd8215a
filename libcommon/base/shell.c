#include "libcommon/base/shell.h"

#include <string.h>

const char *ir_text_shell_word(struct ir_arena *arena, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=@%:,./";

    if (text[0] != '\0' && text[strspn(text, plain)] == '\0')
        return text;
    char *word = IR_NEW(arena, char, 4 * strlen(text) + 3), *end = word;
    *end++ = '\'';
    for (; *text != '\0'; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return word;
}
