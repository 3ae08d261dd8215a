/* Grids of values written out as QuantizeLinear (Q) and DequantizeLinear (DQ) nodes, or dropped. */
#include "formats/onnx/versions.h"
#include "libcommon/graph/part.h"

/* One value's grid, as operands. */
struct speller {
    struct ir_value *value;
    const char *name;
    const struct ir_quant *quant;
    struct ir_value *scale, *zero_point;
    struct ir_node *source; /* lends its origins; may be NULL */
    struct ir_node *before;
};

static struct ir_value *derive(const struct speller *speller, const char *ending, enum ir_type type)
{
    struct ir_graph *graph = speller->value->graph;
    struct ir_value *value =
        ir_value_new(graph, ir_format(graph->arena, "%s_%s", speller->name, ending));

    value->type = type;
    value->shape = speller->value->shape;
    return value;
}

/* ONNX has no float64 scales, and float16 would round most. */
static enum ir_type scale_type(const struct ir_value *value)
{
    for (int i = 0; value->type == IR_F16 && i < value->quant->count; i++)
        if (ir_f16_to_f32(ir_f16_from_real(value->quant->scales[i])) != value->quant->scales[i])
            return IR_F32;
    return value->type == IR_F16 ? IR_F16 : IR_F32;
}

static struct speller speller_for(struct ir_value *value)
{
    const struct ir_quant *quant = value->quant;
    struct speller speller = {value, value->name, quant, .source = value->producer};

    speller.before = value->producer != NULL ? value->producer->next : value->graph->first;
    speller.scale = derive(&speller, "scale", scale_type(value));
    speller.zero_point = derive(&speller, "zero_point", quant->type);
    speller.scale->shape = quant->count > 1 ? IR_SHAPE(quant->count) : IR_SCALAR;
    speller.zero_point->shape = speller.scale->shape;
    speller.scale->data = IR_NEW(value->graph->arena, float, quant->count);
    speller.zero_point->data = IR_NEW(value->graph->arena, int64_t, quant->count);
    for (int i = 0; i < quant->count; i++) {
        ir_tensor_set_real(&speller.scale->tensor, i, quant->scales[i]);
        ir_tensor_set_int(&speller.zero_point->tensor, i, quant->zero_points[i]);
    }
    value->quant = NULL;
    return speller;
}

static struct ir_node *add_node(
    const struct speller *speller, const char *op_type, struct ir_value *from, struct ir_value *to)
{
    struct ir_graph *graph = from->graph;
    struct ir_node *node = ir_node_new(graph, speller->before, "", op_type,
        ir_format(graph->arena, "%s_%s", speller->name, op_type));

    if (speller->source != NULL)
        ir_node_merge_origins(node, speller->source);
    ir_node_set_input(node, 0, from);
    ir_node_set_output(node, 0, to);
    return node;
}

static struct ir_value *add_cast(
    const struct speller *speller, struct ir_value *from, struct ir_value *to)
{
    ir_attr_set(add_node(speller, "Cast", from, to), IR_INT("to", to->type));
    return to;
}

static void add_conversion(
    const struct speller *speller, const char *op_type, struct ir_value *from, struct ir_value *to)
{
    struct ir_node *node = add_node(speller, op_type, from, to);

    ir_node_set_input(node, 1, speller->scale);
    ir_node_set_input(node, 2, speller->zero_point);
    if (speller->quant->count > 1)
        ir_attr_set(node, IR_INT("axis", speller->quant->axis));
}

static void quantize(const struct speller *speller, struct ir_value *reals, struct ir_value *codes)
{
    if (reals->type != speller->scale->type)
        reals = add_cast(speller, reals, derive(speller, "float32", IR_F32));
    add_conversion(speller, "QuantizeLinear", reals, codes);
}

static void dequantize(
    const struct speller *speller, struct ir_value *codes, struct ir_value *reals)
{
    struct ir_value *direct =
        reals->type == speller->scale->type ? reals : derive(speller, "float32", IR_F32);

    add_conversion(speller, "DequantizeLinear", codes, direct);
    if (direct != reals)
        add_cast(speller, direct, reals);
}

static void spell_constant(struct ir_value *constant)
{
    struct speller speller = speller_for(constant);
    struct ir_value *codes = derive(&speller, "quantized", speller.quant->type);

    codes->data = (void *)constant->codes;
    constant->data = NULL;
    constant->codes = NULL;
    dequantize(&speller, codes, constant);
}

/* The reals before rounding, for a value whose own name must come after it. */
static struct ir_value *detach(struct speller *speller)
{
    struct ir_value *value = speller->value;
    struct ir_node *producer = value->producer;

    if (ir_is(producer, "Identity")) {
        ir_node_remove(producer);
        return producer->inputs[0];
    }

    struct ir_value *unrounded = derive(speller, "unrounded", value->type);

    ir_node_set_output(producer, value->output_index, unrounded);
    return unrounded;
}

static void spell_activation(struct ir_value *value)
{
    struct speller speller = speller_for(value);
    bool is_port = value->integer_port && (value->is_input || value->is_output);

    if (!is_port
        && (ir_is(value->producer, "Identity") || (value->is_output && !value->is_input))) {
        struct ir_value *codes = derive(&speller, "quantized", speller.quant->type);

        quantize(&speller, detach(&speller), codes);
        dequantize(&speller, codes, value);
        return;
    }

    struct ir_value *rounded = derive(&speller, "dequantized", value->type);
    struct ir_value *codes = is_port ? value : derive(&speller, "quantized", speller.quant->type);

    ir_move_uses(value, rounded, NULL);
    if (!is_port || !value->is_input)
        quantize(&speller, is_port ? detach(&speller) : value, codes);
    codes->type = speller.quant->type;
    if (rounded->use_count > 0)
        dequantize(&speller, codes, rounded);
}

/* An Identity that only took a value off its grid is the DQ itself. In float, none does anything.
 */
static void drop_copies(struct ir_graph *graph, bool float_form)
{
    IR_EACH_NODE (node, graph) {
        const struct ir_value *input = ir_input(node, 0);

        if (!ir_is(node, "Identity") || !(float_form || ir_is(input->producer, "DequantizeLinear"))
            || (node->outputs[0]->is_output && (input->is_output || input->producer == NULL)))
            continue;
        ir_replace_value(node->outputs[0], node->inputs[0]);
        ir_node_remove(node);
    }
}

static bool spell_value(
    struct ir_value *value, const struct ir_onnx_options *options, struct ir_error *error)
{
    if (value->quant == NULL)
        return true;

    /* DequantizeLinear takes no int64, which is what 16-bit TFLite models keep their biases in. */
    bool is_too_wide = ir_is_constant(value) && value->quant->type == IR_I64;

    if (is_too_wide
        || (options->float_form && !(options->keep_integer_ports && value->integer_port))) {
        value->quant = NULL;
        value->codes = NULL;
    } else if (ir_is_constant(value)) {
        spell_constant(value);
    } else if (ir_type_size(value->quant->type) > 2) {
        return ir_fail(error, value->producer, "export with --float",
            "\"%s\" is quantized to %s, which ONNX has only for constants", value->name,
            ir_type_name(value->quant->type));
    } else {
        spell_activation(value);
    }
    return true;
}

bool ir_onnx_spell_quantization(
    struct ir_graph *graph, const struct ir_onnx_options *options, struct ir_error *error)
{
    bool has_grids = false;

    IR_EACH_NODE_BACKWARDS (node, graph) {
        struct ir_value *output = ir_output(node, 0);

        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH
                && !ir_onnx_spell_quantization(attribute->graph, options, error))
                return false;
        if (ir_is(node, "Identity") && output != NULL && !output->integer_port
            && ir_quant_equal(node->inputs[0]->quant, output->quant))
            output->quant = NULL;
    }

    ir_value_list values = ir_graph_values(graph->arena, graph);

    IR_EACH (value, values) {
        has_grids |= (*value)->quant != NULL;
        if (!spell_value(*value, options, error))
            return false;
    }
    if (has_grids)
        drop_copies(graph, options->float_form);
    return true;
}
