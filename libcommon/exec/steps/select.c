/* Which kind of vector step is meant for which operator. */
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/ops/op.h"
#include "libcommon/program/program.h"

/* The first row fits whose traits the node has all of, and whose name if it gives one. */
static const struct {
    ir_step_maker *plan;
    ir_traits traits;
    const char *op_type;
} step_makers[] = {
    {ir_plan_dynamic_quantization, 0, "DynamicQuantizeLinear"},
    {ir_plan_integer_product, 0, "ConvInteger"},
    {ir_plan_integer_product, 0, "MatMulInteger"},
    {ir_plan_conv_transpose, IR_CONVOLVES | IR_TRANSPOSED},
    {ir_plan_conv, IR_CONVOLVES},
    {ir_plan_matmul, IR_MULTIPLIES_MATRICES},
    {ir_plan_softmax, IR_SOFTMAX_LIKE},
    {ir_plan_layer_normalization, 0, "LayerNormalization"},
    {ir_plan_layer_normalization, 0, "RMSNormalization"},
    {ir_plan_group_normalization, 0, "GroupNormalization"},
    {ir_plan_group_normalization, 0, "InstanceNormalization"},
    {ir_plan_batch_normalization, 0, "BatchNormalization"},
    {ir_plan_recurrence, IR_RECURRENT},
    {ir_plan_cast, 0, "Cast"},
    {ir_plan_pool, IR_POOLS | IR_TAKES_LARGEST},
    {ir_plan_pool, IR_POOLS | IR_AVERAGES},
    {ir_plan_reduction, IR_REDUCES | IR_TAKES_LARGEST},
    {ir_plan_reduction, IR_REDUCES | IR_AVERAGES},
    {ir_plan_reduction, IR_REDUCES | IR_SUMS},
    {ir_plan_norm, 0, "ReduceL1"},
    {ir_plan_norm, 0, "ReduceL2"},
    {ir_plan_norm, 0, "ReduceSumSquare"},
    {ir_plan_resize, IR_RESIZES},
    {ir_plan_transpose, 0, "Transpose"},
    {ir_plan_slice, 0, "Slice"},
    {ir_plan_split, 0, "Split"},
    {ir_plan_gather, 0, "Gather"},
    {ir_plan_scatter, 0, "ScatterND"},
    {ir_plan_concat, IR_JOINS},
    {ir_plan_pad, IR_PADS},
    {ir_plan_expand, 0, "Expand"},
    {ir_plan_depth_to_space, 0, "DepthToSpace"},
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
            && !(i > 0 && ir_has_trait(node, IR_RESIZES) && ir_is_constant(input)))
            return false;
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && !is_of_vector_size(node->outputs[i]))
            return false;
    return node->op != NULL && *node->domain == '\0' && ir_input(node, 0) != NULL
        && (ir_output(node, 0) != NULL || ir_has_trait(node, IR_RECURRENT));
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
    return ir_holds_codes(p, value) ? ir_grid_of(ir_format_of(value)) : (struct ir_grid){0};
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

static ir_step_maker *maker_of(const struct ir_node *node)
{
    for (int i = 0; i < IR_COUNT(step_makers); i++)
        if (ir_has_all_traits(node, step_makers[i].traits)
            && (step_makers[i].op_type == NULL || ir_is(node, step_makers[i].op_type)))
            return step_makers[i].plan;
    return NULL;
}

bool ir_has_float32_step(const struct ir_node *node)
{
    if (maker_of(node) == NULL)
        return ir_is_vector_arithmetic(node);
    return maker_of(node) != ir_plan_cast && maker_of(node) != ir_plan_scatter
        && !ir_has_trait(node, IR_MOVES);
}

bool ir_plan_with_vectors(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    if (p->kernels->is_reference || !ir_suits_vectors(node))
        return false;
    if (layer != NULL && layer->kind == IR_LAYER_UNARY)
        return ir_plan_unary(p, node, layer);
    if (maker_of(node) != NULL)
        return maker_of(node)(p, node, layer);
    if (layer != NULL && layer->kind == IR_LAYER_OTHER)
        return false;
    if (ir_has_trait(node, IR_RESHAPES))
        return ir_plan_reshape(p, node, layer);
    return ir_plan_binary(p, node, layer) || (layer == NULL && ir_plan_unary(p, node, NULL));
}
