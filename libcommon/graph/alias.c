#include "libcommon/graph/alias.h"

#include <string.h>

#include "libcommon/graph/stage.h"

void ir_value_add_alias(struct ir_value *value, const char *name)
{
    struct ir_doc *section = ir_value_section_edit(value, IR_STAGE_SOURCE);
    struct ir_doc *list = ir_doc_get(section, "aliases");

    if (list == NULL || list->kind != IR_DOC_LIST)
        list = ir_doc_put_list(section, "aliases");
    ir_doc_put_string(list, NULL, name);
}

static bool has_alias(const struct ir_value *value, const char *name)
{
    const struct ir_doc *list =
        value != NULL ? ir_doc_get(ir_value_section(value, IR_STAGE_SOURCE), "aliases") : NULL;

    for (int i = 0; i < ir_doc_count(list); i++)
        if (strcmp(ir_doc_string(ir_doc_at(list, i), NULL, ""), name) == 0)
            return true;
    return false;
}

struct ir_value *ir_value_known_as(const struct ir_graph *graph, const char *name)
{
    struct ir_value *value = ir_value_named(graph, name);

    if (value != NULL && (value->is_input || value->producer != NULL))
        return value;
    IR_EACH (input, graph->inputs)
        if (has_alias(*input, name))
            return *input;
    IR_EACH_NODE (node, graph)
        for (int i = 0; i < node->output_count; i++)
            if (has_alias(node->outputs[i], name))
                return node->outputs[i];
    return NULL;
}
