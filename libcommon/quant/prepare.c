#include "libcommon/quant/prepare.h"

#include "libcommon/decompose/einsums.h"
#include "libcommon/graph/bodies.h"
#include "libcommon/graph/stage.h"
#include "libcommon/layers/recurrence.h"
#include "libcommon/ops/op.h"
#include "libcommon/quant/quantize.h"

/* Whether the node's float16 outputs follow the type of its inputs. */
static bool can_retype(const struct ir_node *node)
{
    bool reads = false, writes = false;

    IR_EACH (attribute, node->attributes)
        if (attribute->kind == IR_ATTR_GRAPH || attribute->kind == IR_ATTR_TENSOR)
            return false;
    for (int i = 0; i < node->input_count; i++)
        reads |= node->inputs[i] != NULL && node->inputs[i]->type == IR_F16;
    for (int i = 0; i < node->output_count; i++)
        writes |= node->outputs[i] != NULL && node->outputs[i]->type == IR_F16;
    return node->op != NULL && reads && writes && ir_attr(node, "dtype") == NULL
        && !ir_is(node, "Cast") && !ir_is(node, "DequantizeLinear");
}

/* `twins` is by the id of a float16 value, and holds the same in float32. */
static bool retype(struct ir_node *node, struct ir_value **twins, struct ir_error *error)
{
    struct ir_builder before = ir_builder_at(node, "float16-to-float32", error);

    for (int i = 0; i < node->input_count; i++) {
        struct ir_value *input = node->inputs[i];

        if (input == NULL || input->type != IR_F16)
            continue;
        if (twins[input->id] == NULL)
            twins[input->id] = ir_build_cast(&before, input, IR_F32);
        if (twins[input->id] == NULL)
            return false;
        ir_node_set_input(node, i, twins[input->id]);
    }
    for (int i = 0; i < node->output_count; i++) {
        struct ir_value *half = node->outputs[i];

        if (half == NULL || half->type != IR_F16)
            continue;

        struct ir_value *single = twins[half->id] = ir_value_new(node->graph, half->name);
        struct ir_builder after = ir_builder_after(node, "float16-to-float32", error);

        single->type = IR_F32;
        single->shape = half->shape;
        ir_node_set_output(node, i, single);

        struct ir_value *cast = ir_build_cast(&after, single, IR_F16);
        if (cast == NULL)
            return false;
        ir_node_set_output(cast->producer, 0, half);
        if (!half->is_output)
            ir_value_swap_names(half, single);
    }
    return true;
}

/* Casts are left only where float16 enters and leaves. */
static bool widen_float16(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_arena scratch = {0};
    struct ir_value **twins = IR_NEW(&scratch, struct ir_value *, graph->value_limit);
    bool ok = true, changed = false;

    IR_EACH_NODE (node, graph)
        if (ok && can_retype(node)) {
            ok = retype(node, twins, error);
            changed = true;
        }
    if (ok && changed)
        ir_graph_prune(graph);
    ir_arena_clear(&scratch);
    return ok;
}

static bool fold_factor(struct ir_node *gemm, const char *name, int index, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(gemm, "normalize-gemm", error);
    float factor = ir_get_float(gemm, name);
    struct ir_value *operand = ir_input(gemm, index);

    if (factor == 1 || !ir_is_constant(operand) || operand->type != IR_F32)
        return true;
    operand = IR_OP(&b, "Mul", operand, ir_build_scalar(&b, IR_F32, factor));
    if (operand == NULL)
        return false;
    ir_node_set_input(gemm, index, operand);
    ir_attr_remove(gemm, name);
    return true;
}

static bool spread_scalar_bias(struct ir_node *gemm, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(gemm, "normalize-gemm", error);
    const struct ir_value *output = ir_output(gemm, 0);
    double bias;

    if (!ir_constant_scalar(ir_input(gemm, 2), &bias) || output->type != IR_F32
        || !ir_shape_is_static(&output->shape)
        || ir_shape_equal(ir_input_shape(gemm, 2), &IR_SHAPE(output->shape.dims[1])))
        return true;

    struct ir_value *spread = ir_build_filled(&b, IR_F32, IR_SHAPE(output->shape.dims[1]), bias);
    if (spread != NULL)
        ir_node_set_input(gemm, 2, spread);
    return spread != NULL;
}

bool ir_normalize_gemms(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph)
        if (ir_is(node, "Gemm")
            && !(fold_factor(node, "alpha", 1, error) && fold_factor(node, "beta", 2, error)
                && spread_scalar_bias(node, error)))
            return false;
    return true;
}

bool ir_expand_einsums(struct ir_graph *graph, struct ir_error *error)
{
    bool expanded = false;

    IR_EACH_NODE (node, graph)
        expanded |= ir_is_plain_einsum(node) && ir_node_macs(node) > 0 && ir_expand_einsum(node);
    return !expanded || ir_graph_sort(graph, error);
}

bool ir_graph_is_quantized(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != NULL && node->inputs[i]->quant != NULL
                && (!ir_is_constant(node->inputs[i]) || ir_is_integer_recurrence(node)))
                return true;
    return ir_has_quantized_bodies(graph);
}

bool ir_can_quantize_again(const struct ir_graph *graph)
{
    IR_EACH (input, graph->inputs)
        if ((*input)->integer_port)
            return false;
    return ir_doc_get(ir_section(graph, IR_STAGE_QUANT), "recipe") != NULL;
}

bool ir_quantize_prepare(struct ir_graph *graph, struct ir_error *error)
{
    ir_remove_grids(graph);
    return ir_undo_dynamic_products(graph, error) && widen_float16(graph, error)
        && ir_normalize_gemms(graph, error);
}
