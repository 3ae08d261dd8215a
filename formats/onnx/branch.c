/* An If of which only one branch can run. */
#include <math.h>

#include "formats/onnx/tensor.h"
#include "formats/onnx/versions.h"
#include "libcommon/base/shell.h"
#include "libcommon/graph/part.h"

const char *const ir_onnx_branch_names[] = {"else_branch", "then_branch"};

/* The only input of a node that is not a constant, or NULL. */
static const struct ir_value *sole_variable(const struct ir_node *node)
{
    const struct ir_value *found = NULL;

    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == NULL || ir_is_constant(node->inputs[i]))
            continue;
        if (found != NULL)
            return NULL;
        found = node->inputs[i];
    }
    return found;
}

const char *ir_onnx_branch_advice(const struct ir_node *node)
{
    struct ir_arena *arena = node->graph->arena;
    const struct ir_value *chooser = ir_input(node, 0);

    while (chooser != NULL && chooser->producer != NULL)
        chooser = sole_variable(chooser->producer);
    if (chooser == NULL || !node->graph->owns_arena || ir_shape_elements(&chooser->shape) != 1)
        return "";
    return ir_format(arena, " (--const %s fixes the choice)",
        ir_text_shell_word(arena, ir_format(arena, "%s=VALUE", chooser->name)));
}

/*
 * Gives `x` where `wrong` is 0. Where it is 1, a runtime stops at an index that is out of range.
 * A runtime that takes the nearest index instead gives NaN.
 */
static struct ir_value *guarded(struct ir_builder *b, struct ir_value *x, struct ir_value *wrong)
{
    if (x->type == IR_SEQUENCE || x->type == IR_UNDEFINED)
        return IR_OP(b, "Identity", x);
    if (!ir_type_is_float(x->type))
        return IR_OP(b, "Gather", IR_OP(b, "Unsqueeze", x, IR_BUILD_INTS(b, 0)), wrong);

    struct ir_value *verdicts = ir_build_cast(b, IR_BUILD_INTS(b, 1, 0), IR_BOOL);
    struct ir_value *is_right = IR_OP(b, "Gather", verdicts, IR_OP(b, "Add", wrong, wrong));

    return IR_OP(b, "Where", is_right, x, ir_build_scalar(b, x->type, NAN));
}

/* 1 where the If's condition asks for the other branch than `kept`. */
static struct ir_value *wrong_turn(struct ir_builder *b, const struct ir_node *node, int kept)
{
    struct ir_value *condition = ir_build_reshape(b, ir_input(node, 0), IR_SCALAR);

    return ir_build_cast(b, kept ? IR_OP(b, "Not", condition) : condition, IR_I64);
}

bool ir_onnx_take_branch(struct ir_node *node, int kept, struct ir_error *error)
{
    const struct ir_graph *branch = ir_attr_graph(node, ir_onnx_branch_names[kept]);
    bool is_certain = ir_is_constant(ir_input(node, 0));
    struct ir_builder b = ir_builder_at(node,
        is_certain ? "import"
                   : ir_format(node->graph->arena, "import, since its %s cannot run",
                       ir_onnx_branch_names[!kept]),
        error);
    struct ir_value **results = IR_NEW(b.graph->arena, struct ir_value *, node->output_count);

    if (branch->outputs.count != node->output_count || branch->inputs.count != node->capture_count)
        return ir_reject(error, node, IR_ONNX_INVALID,
            "it has %d outputs, and a branch has %d, and %d inputs", node->output_count,
            branch->outputs.count, branch->inputs.count - node->capture_count);
    ir_graph_inline(
        b.graph, node, branch, node->inputs + node->input_count - node->capture_count, results);

    struct ir_value *index = is_certain ? NULL : wrong_turn(&b, node, kept);

    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            results[i] =
                is_certain ? IR_OP(&b, "Identity", results[i]) : guarded(&b, results[i], index);
    return ir_build_replace_all(&b, node->output_count, results);
}
