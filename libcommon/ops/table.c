/* Looking operators up, and what their rows say of a node. */
#include <stdlib.h>
#include <string.h>
#include <threads.h>

#include "libcommon/ops/ml.h"

static struct ir_arena table_arena;
static IR_LIST(const struct ir_op *) rows;

static int compare_rows(const void *left, const void *right)
{
    const struct ir_op *a = *(const struct ir_op *const *)left,
                       *b = *(const struct ir_op *const *)right;
    int order = strcmp(a->domain != NULL ? a->domain : "", b->domain != NULL ? b->domain : "");

    return order != 0 ? order : strcmp(a->name, b->name);
}

static void gather_rows(void)
{
    for (const struct ir_op *const *family = ir_op_families; *family != NULL; family++)
        for (const struct ir_op *row = *family; row->name != NULL; row++)
            IR_PUSH(&table_arena, rows, row);
    qsort(rows.items, (size_t)rows.count, sizeof *rows.items, compare_rows);
}

const struct ir_op *ir_op_at(int index)
{
    static once_flag gathered = ONCE_FLAG_INIT;

    call_once(&gathered, gather_rows);
    return index >= 0 && index < rows.count ? rows.items[index] : NULL;
}

const struct ir_op *ir_op_find(const char *domain, const char *name)
{
    const struct ir_op *key = &(struct ir_op){.name = name, .domain = domain};

    if (ir_op_at(0) == NULL)
        return NULL;
    const struct ir_op **found =
        bsearch(&key, rows.items, (size_t)rows.count, sizeof *rows.items, compare_rows);
    return found != NULL ? *found : NULL;
}

struct ir_graph *ir_graph_new(void)
{
    return ir_graph_of_operators(ir_op_find);
}

int64_t ir_node_macs(const struct ir_node *node)
{
    if (node->op == NULL || node->op->macs == NULL)
        return 0;
    if (ir_has_trait(node, IR_CONTROLS))
        return node->op->macs(node);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && !ir_shape_is_static(&node->inputs[i]->shape))
            return 0;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && !ir_shape_is_static(&node->outputs[i]->shape))
            return 0;
    return node->op->macs(node);
}

int64_t ir_macs_of_nodes(ir_node_list nodes)
{
    int64_t macs = 0;

    IR_EACH (node, nodes)
        macs += ir_node_macs(*node);
    return macs;
}

int64_t ir_attribute_bytes(const struct ir_node *node)
{
    int64_t bytes = 0;
    struct ir_tensor list;

    /* The lists of other operators are sizes and axes. */
    if (node->op == NULL || (strcmp(node->domain, IR_ML) != 0 && !ir_is(node, "TfIdfVectorizer")))
        return 0;
    IR_EACH (attribute, node->attributes)
        if (ir_attribute_list(node, attribute->name, &list) && list.type != IR_STRING)
            bytes += (int64_t)ir_tensor_bytes(&list);
    return bytes;
}

bool ir_expand_node(struct ir_node *node, const char *step, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(node, step, error);
    struct ir_value **results =
        IR_NEW(node->graph->arena, struct ir_value *, node->output_count + 8);

    if (node->op == NULL || node->op->expand == NULL)
        return ir_fail(
            error, node, NULL, "%s cannot be written with other operators", node->op_type);
    if (!ir_check_input_count(node, error) || !node->op->expand(&b, node, results)
        || error->status != IR_EXIT_OK) {
        ir_build_discard(&b);
        return ir_fail(error, node, NULL, "this form of %s cannot be written with other operators",
            node->op_type);
    }
    for (int i = 0; i < node->output_count; i++) {
        if (results[i] == NULL && ir_is_needed(node->outputs[i])) {
            ir_build_discard(&b);
            return ir_fail(
                error, node, NULL, "output %d of %s cannot be computed", i, node->op_type);
        }
    }
    bool ok = ir_build_replace_all(&b, node->output_count, results);
    IR_EACH (made, b.made)
        if (ok && !(*made)->removed && (*made)->op != NULL && (*made)->op->run == NULL)
            ok = ir_expand_node(*made, step, error);
    return ok;
}
