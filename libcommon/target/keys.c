#include "libcommon/target/keys.h"

#include <string.h>

int ir_word_index(
    const struct ir_doc *map, const char *path, const char *const *words, int fallback)
{
    const char *word = ir_doc_string(map, path, "");

    for (int i = 0; words[i] != NULL; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return fallback;
}

bool ir_fact_is_assumed(const struct ir_doc *map, const char *key)
{
    const struct ir_doc *assumed = ir_doc_get(map, "assumed");

    for (int i = 0; key != NULL && i < ir_doc_count(assumed); i++)
        if (strcmp(ir_doc_string(assumed->items[i], NULL, ""), key) == 0)
            return true;
    return ir_doc_bool(assumed, NULL, false);
}
