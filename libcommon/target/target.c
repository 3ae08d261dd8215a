/* Small questions about a target's document. */
#include "libcommon/target/target.h"

#include <string.h>

#include "libcommon/ops/op.h"

bool ir_target_lists(const struct ir_doc *target, const char *path, const char *word)
{
    const struct ir_doc *list = ir_doc_find(target, path);

    for (int i = 0; i < ir_doc_count(list); i++) {
        const char *item = ir_doc_string(ir_doc_at(list, i), NULL, NULL);

        if (item != NULL && strcmp(item, word) == 0)
            return true;
    }
    return false;
}

bool ir_target_lists_int(const struct ir_doc *target, const char *path, int64_t number)
{
    const struct ir_doc *list = ir_doc_find(target, path);

    for (int i = 0; i < ir_doc_count(list); i++)
        if (ir_doc_int(ir_doc_at(list, i), NULL, ~number) == number)
            return true;
    return false;
}

bool ir_fact_is_assumed(const struct ir_doc *map, const char *key)
{
    return ir_doc_bool(map, "assumed", false)
        || (key != NULL && ir_target_lists(map, "assumed", key));
}

bool ir_operator_is_known(const char *name, const char **nearest)
{
    struct ir_suggestion suggestion = {.typed = name};
    const struct ir_op *op;

    for (int i = 0; (op = ir_op_at(i)) != NULL; i++)
        if (strcmp(op->name, name) == 0)
            return true;
    for (int i = 0; (op = ir_op_at(i)) != NULL; i++)
        ir_suggest(&suggestion, op->name);
    *nearest = suggestion.best;
    return false;
}
