/* Which kind of vector step is meant for which operator. */
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/ops/op.h"
#include "libcommon/program/program.h"

static const struct {
    const char *op_type;
    ir_step_maker *plan;
} step_makers[] = {
    {"Conv", ir_plan_conv},
    {"ConvTranspose", ir_plan_conv_transpose},
    {"Gemm", ir_plan_matmul},
    {"MatMul", ir_plan_matmul},
    {"Softmax", ir_plan_softmax},
    {"LayerNormalization", ir_plan_layer_normalization},
    {"BatchNormalization", ir_plan_batch_normalization},
    {"Cast", ir_plan_cast},
    {"MaxPool", ir_plan_pool},
    {"AveragePool", ir_plan_pool},
    {"GlobalMaxPool", ir_plan_pool},
    {"GlobalAveragePool", ir_plan_pool},
    {"ReduceMax", ir_plan_reduction},
    {"ReduceMean", ir_plan_reduction},
    {"ReduceSum", ir_plan_reduction},
    {"Resize", ir_plan_resize},
    {"Transpose", ir_plan_transpose},
    {"Slice", ir_plan_slice},
    {"Split", ir_plan_split},
    {"Gather", ir_plan_gather},
    {"Concat", ir_plan_concat},
    {"Pad", ir_plan_pad},
    {"Expand", ir_plan_expand},
    {"DepthToSpace", ir_plan_depth_to_space},
};

static bool is_of_vector_size(const struct ir_value *value)
{
    int64_t elements = ir_shape_elements(&value->shape);

    return elements > 0 && elements <= IR_MAX_VECTOR_ELEMENTS && value->type != IR_STRING
        && value->type != IR_SEQUENCE && ir_type_size(value->type) > 0;
}

bool ir_suits_vectors(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        /* Resize marks an argument that it does not use by an empty constant. */
        if (input != NULL && !is_of_vector_size(input)
            && !(i > 0 && ir_is(node, "Resize") && ir_is_constant(input)))
            return false;
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && !is_of_vector_size(node->outputs[i]))
            return false;
    return node->op != NULL && *node->domain == '\0' && ir_input(node, 0) != NULL
        && ir_output(node, 0) != NULL;
}

bool ir_has_float_profile(const struct ir_planner *p)
{
    const struct ir_arithmetic *profile = &p->plan->graph->arithmetic;

    return profile->rescale == IR_RESCALE_FLOAT && profile->add == IR_RECIPE_FLOAT
        && profile->mean == IR_RECIPE_FLOAT && profile->softmax == IR_RECIPE_FLOAT;
}

const void *ir_portable_parameters(
    struct ir_planner *p, const struct ir_layer *layer, const char *kernel)
{
    struct ir_error ignored = {0};
    const struct ir_program *program = ir_program_of(p->arena, layer, &ignored);

    if (program == NULL || program->calls.count != 1
        || strcmp(program->calls.items->kernel->name, kernel) != 0)
        return NULL;
    return program->calls.items->layer;
}

struct ir_grid ir_stored_grid(const struct ir_planner *p, const struct ir_value *value)
{
    return ir_holds_bytes(p, value) ? ir_grid_of(ir_format_of(value)) : (struct ir_grid){0};
}

struct ir_view *ir_operand_for(
    struct ir_planner *p, const struct ir_layer *layer, const struct ir_value *value)
{
    return (layer != NULL ? ir_stored : ir_reals)(p, value);
}

void ir_define_result(struct ir_planner *p, const struct ir_layer *layer,
    const struct ir_value *value, struct ir_view *view)
{
    (layer != NULL ? ir_define_stored : ir_define_reals)(p, value, view);
}

bool ir_plan_with_vectors(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    if (p->kernels->is_reference || !ir_suits_vectors(node))
        return false;
    if (layer != NULL && layer->kind == IR_LAYER_UNARY)
        return ir_plan_unary(p, node, layer);
    for (int i = 0; i < IR_COUNT(step_makers); i++)
        if (strcmp(step_makers[i].op_type, node->op_type) == 0)
            return step_makers[i].plan(p, node, layer);
    if (layer != NULL && layer->kind == IR_LAYER_OTHER)
        return false;
    if (ir_has_trait(node, IR_RESHAPES))
        return ir_plan_reshape(p, node, layer);
    return ir_plan_binary(p, node, layer) || (layer == NULL && ir_plan_unary(p, node, NULL));
}
