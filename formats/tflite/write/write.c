/* The stages of writing a model, and what is said of it. */
#include "formats/tflite/write/writer.h"
#include "libcommon/graph/part.h"
#include "libcommon/simplify/simplify.h"

static bool refuse(
    const struct ir_node *node, const struct ir_error *obstacle, struct ir_error *error)
{
    const char *fix = "leave this node out of the model, or write ONNX with ir2onnx";
    const struct ir_value *x = ir_input(node, 0);

    if (node->op != NULL && !ir_has_fixed_shapes(node))
        return ir_fail(error, node, fix,
            "%s has a tensor here that is empty, or whose shape is known only at run time",
            node->op_type);
    return ir_fail(error, node, fix, "TFLite's builtin operators cannot express this %s%s%s%s%s",
        node->op_type, x != NULL ? " of " : "", x != NULL ? ir_type_name(x->type) : "",
        obstacle->status != IR_EXIT_OK ? ": " : "", obstacle->cause);
}

static bool legalize(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_error failure = {0}, obstacle = {0};
    struct ir_legalizer legalizer = {lite_has_builtin, .allowed = IR_COSTLY | IR_UNQUANTIZES,
        .own = lite_own_forms, .obstacle = &obstacle};

    IR_EACH_NODE (node, graph)
        if (ir_has_trait(node, IR_CONTROLS))
            return ir_fail(error, node,
                "import the model with --const for what it tests, or write ONNX with ir2onnx",
                "which steps this %s takes is known only at run time", node->op_type);
    if (ir_legalize_with(graph, &legalizer, &failure))
        return true;
    return legalizer.refused != NULL ? refuse(legalizer.refused, &obstacle, error)
                                     : ir_error_adopt(error, &failure);
}

static void note_differences(const struct lite_model *model)
{
    const struct ir_arithmetic *arithmetic = &model->graph->arithmetic;

    if (model->count_in_float > 0)
        ir_note(model->error, IR_NOTE,
            "%d quantized node(s) are written in float, since TFLite has no integer kernel for "
            "them "
            "or their scales (first %s \"%s\"); quantizing for a target that takes TFLite avoids "
            "most",
            model->count_in_float, model->first_in_float->op_type,
            ir_user_name(model->first_in_float));
    if (model->has_integer_layers
        && (arithmetic->rescale == IR_RESCALE_FLOAT || arithmetic->add == IR_RECIPE_FLOAT))
        ir_note(model->error, IR_NOTE,
            "the model was not quantized for a target that takes TFLite, so TFLite's kernels round "
            "some codes otherwise than irsim");
}

bool ir_tflite_write(const struct ir_graph *graph, const char *path,
    const struct ir_tflite_options *options, struct ir_error *error)
{
    struct ir_graph *copy = ir_graph_clone(graph);
    struct lite_model model = {copy, copy->arena, error};
    bool ok = ir_fold_constants(copy, error) && lite_prepare(copy, options->float_form, error)
        && legalize(copy, error) && ir_lay_out_channels_last(copy, options->channels_last, error)
        && lite_write_nodes(&model);

    if (ok) {
        lite_tidy(&model);
        note_differences(&model);
        ok = lite_store(&model, path);
    }
    ir_graph_free(copy);
    return ok;
}
