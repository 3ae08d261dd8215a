/* Making a graph straight, and giving it the types that TFLite's kernels take, while its ports keep
 * theirs. */
#include <string.h>

#include "formats/tflite/write/writer.h"
#include "libcommon/decompose/saturation.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"

bool lite_is_from_tflite(const struct ir_graph *graph)
{
    return strcmp(ir_doc_string(ir_section(graph, IR_STAGE_SOURCE), "format", ""), "tflite") == 0;
}

bool lite_came_as(const struct ir_node *node, enum tflite_code code)
{
    IR_EACH (origin, node->origins)
        if (strcmp(origin->op, tflite_builtins[code].name) == 0)
            return true;
    return false;
}

/*
 * Parts a port from the nodes by a conversion, and gives the value that they now have. That one is
 * free to change its type or its grid.
 */
static struct ir_value *inner_side(struct ir_value *port, const char *conversion)
{
    struct ir_graph *graph = port->graph;
    struct ir_value *inner = ir_value_new(graph, port->name);
    struct ir_node *node =
        ir_node_new(graph, port->is_input ? graph->first : NULL, "", conversion, port->name);

    inner->tensor = port->tensor;
    inner->quant = port->quant;
    inner->codes = port->codes;
    port->data = NULL;
    port->codes = NULL;
    if (port->producer != NULL)
        ir_node_set_output(port->producer, port->output_index, inner);
    ir_move_uses(port, inner, NULL);
    ir_node_set_input(node, 0, port->is_input ? port : inner);
    ir_node_set_output(node, 0, port->is_input ? inner : port);
    if (ir_is(node, "Cast"))
        ir_attr_set(node, IR_INT("to", port->is_input ? IR_F32 : port->type));
    return inner;
}

static bool is_port(const struct ir_value *value)
{
    return value->is_input || value->is_output;
}

/* float32 holds every half, and rounds less. */
static bool widen_half(struct ir_value *value, struct ir_error *error)
{
    if (is_port(value) && !value->integer_port) {
        struct ir_value *port = value;

        value = inner_side(port, "Cast");
        port->quant = NULL;
    }

    struct ir_tensor wide = {IR_F32, value->shape};

    if (ir_is_constant(value)) {
        if (!ir_tensor_allocate(value->graph->arena, &wide, NULL, error))
            return false;
        ir_tensor_convert(&value->tensor, &wide);
    }
    value->tensor = wide;
    if (ir_is(value->producer, "Cast"))
        ir_attr_set(value->producer, IR_INT("to", IR_F32));
    return true;
}

/* Only the old uint8 kernels take weights with a zero point, and a TFLite file had its reasons. */
static bool stays_unsigned(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph) {
        const struct ir_quant *weights =
            ir_has_trait(node, IR_PRODUCT) ? node->inputs[1]->quant : NULL;

        if (weights != NULL && weights->type == IR_U8 && weights->count == 1
            && weights->zero_points[0] != -INT8_MIN && ir_is_constant(node->inputs[1]))
            return true;
    }
    return lite_is_from_tflite(graph);
}

/* The same steps in int8: unsigned codes move down by half of their range. */
static void sign_codes(struct ir_value *value)
{
    struct ir_arena *arena = value->graph->arena;
    const struct ir_type_info *info = ir_type_info(value->quant->type);
    struct ir_quant *grid = ir_quant_copy(arena, value->quant);
    int excess = info->is_signed ? 0 : 1 << (info->bits - 1);

    grid->type = IR_I8;
    for (int i = 0; i < grid->count; i++)
        grid->zero_points[i] -= excess;
    if (value->integer_port)
        value = inner_side(value, "Identity");
    value->quant = grid;
    if (value->codes == NULL || excess == 0)
        return;

    int64_t count = ir_shape_elements(&value->shape);
    int8_t *codes = IR_NEW(arena, int8_t, count);

    for (int64_t i = 0; i < count; i++)
        codes[i] = (int8_t)(((const uint8_t *)value->codes)[i] - excess);
    value->codes = codes;
}

static void drop_grid(struct ir_value *value)
{
    if (value->integer_port)
        value = inner_side(value, "Identity");
    value->quant = NULL;
    value->codes = NULL;
}

static bool check_value(const struct ir_value *value, struct ir_error *error)
{
    const struct ir_quant *grid = ir_is_constant(value) ? NULL : value->quant;

    if (is_port(value)
        && (tflite_type_number(value->type) < 0 || value->type == IR_STRING
            || ir_type_info(value->type)->bits == 4
            || ir_shape_elements(&value->shape) > INT32_MAX))
        return ir_fail_at(error, value->name, "write ONNX with ir2onnx",
            "this input or output is %s %s, and must hold fewer than 2^31 numbers of 8 bits or "
            "more",
            ir_type_name(value->type), IR_SHAPE_TEXT(&value->shape));
    if (grid == NULL
        || (grid->count == 1
            && (grid->type == IR_I8 || grid->type == IR_U8
                || (grid->type == IR_I16 && grid->zero_points[0] == 0))))
        return true;
    return ir_fail(error, value->producer, "add --float, or quantize the float model with irquant",
        "\"%s\" is %s with %d scale(s) and zero point %d; TFLite computes on one scale, in 8 bits "
        "or in int16 with zero point 0",
        value->name, ir_type_name(grid->type), grid->count, grid->zero_points[0]);
}

static void prepare_grid(struct ir_value *value, bool float_form, bool keeps_unsigned)
{
    const struct ir_type_info *codes = ir_type_info(value->quant->type);

    if (float_form)
        drop_grid(value);
    else if (value->quant->type == IR_U8 ? !keeps_unsigned
                                         : codes->bits == 4 && ir_is_constant(value))
        sign_codes(value);
}

static bool gives_like(const struct ir_graph *branch, const struct ir_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] == NULL || !ir_shape_is_static(&node->outputs[i]->shape)
            || !ir_shape_equal(&branch->outputs.items[i]->shape, &node->outputs[i]->shape))
            return false;
    return true;
}

/* Both branches run, and Wheres choose. False if their results differ in shape. */
static bool run_both_branches(struct ir_node *node, struct ir_error *error)
{
    const struct ir_graph *branches[] = {
        ir_attr_graph(node, "then_branch"), ir_attr_graph(node, "else_branch")};
    int count = node->output_count;
    struct ir_value **results = IR_NEW(node->graph->arena, struct ir_value *, 2 * count);
    struct ir_builder b = ir_builder_at(node, "both-branches", error);

    if (!gives_like(branches[0], node) || !gives_like(branches[1], node))
        return false;
    ir_graph_inline(node->graph, node, branches[0], node->inputs + 1, results);
    ir_graph_inline(node->graph, node, branches[1], node->inputs + 1, results + count);

    struct ir_value *condition = ir_build_reshape(&b, node->inputs[0], IR_SCALAR);

    for (int i = 0; i < count; i++)
        results[i] = IR_OP(&b, "Where", condition, results[i], results[count + i]);
    return ir_build_replace_all(&b, count, results);
}

/* Backwards, so that the Ifs that come out of a branch are met too. */
static bool remove_branches(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE_BACKWARDS (node, graph)
        if (ir_is(node, "If"))
            run_both_branches(node, error);
    return error->status == IR_EXIT_OK;
}

bool lite_prepare(struct ir_graph *graph, bool float_form, struct ir_error *error)
{
    if (!remove_branches(graph, error) || (float_form && !ir_restore_clamps(graph, error)))
        return false;

    bool keeps_unsigned = stays_unsigned(graph);
    ir_value_list values = ir_graph_values(graph->arena, graph);

    IR_EACH (value, values)
        if (ir_type_is_half((*value)->type) && !widen_half(*value, error))
            return false;
    IR_EACH_NODE (node, graph)
        if (ir_is(node, "Cast") && node->inputs[0]->type == node->outputs[0]->type) {
            ir_node_set_op(node, "", "Identity");
            node->attributes.count = 0;
        }
    values = ir_graph_values(graph->arena, graph);
    IR_EACH (value, values) {
        if ((*value)->quant != NULL)
            prepare_grid(*value, float_form, keeps_unsigned);
        if (!check_value(*value, error))
            return false;
    }
    return true;
}
