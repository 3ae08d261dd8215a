/* The walk over the nodes: which become one operator, and whether that works on codes. */
#include <math.h>

#include "formats/tflite/write/writer.h"
#include "libcommon/layers/filter.h"
#include "libcommon/ops/window.h"
#include "libcommon/target/target.h"

static bool fuses_clamp(const struct ir_node *node)
{
    return ir_has_trait(node, IR_PRODUCT) || ir_is_among(node, "Add Sub Mul Div");
}

static bool is_in_frame(const struct ir_node *node)
{
    return ir_has_trait(node, IR_CHANNELS_FIRST | IR_RESIZES);
}

static void absorb(struct lite_step *step, const struct ir_node *node, bool *is_written)
{
    step->result = node->outputs[0];
    is_written[node->id] = true;
}

static void absorb_bias(struct lite_step *step, bool *is_written)
{
    const struct ir_value *sums = step->result;
    const struct ir_node *add = ir_sole_reader(sums);

    if (!ir_is(add, "Add") || sums->quant != NULL
        || !ir_shape_equal(&sums->shape, &add->outputs[0]->shape))
        return;

    const struct ir_value *bias = add->inputs[add->inputs[0] == sums];

    if (ir_is_channel_bias(bias, sums->shape.dims[sums->shape.rank - 1])) {
        step->bias = bias;
        absorb(step, add, is_written);
    }
}

static void absorb_clamp(struct lite_step *step, bool *is_written)
{
    const struct ir_value *x = step->result;
    const struct ir_node *clamp = ir_sole_reader(x);

    if (ir_has_trait(clamp, IR_CLAMPS)
        && (x->quant == NULL || ir_quant_equal(x->quant, clamp->outputs[0]->quant))
        && ir_clamp_of(clamp, &step->low, &step->high))
        absorb(step, clamp, is_written);
}

static bool open_step(struct lite_step *step, bool *is_written)
{
    const struct ir_node *node = step->node, *completion = lite_completion_of(node);

    if (step->form == NULL
        || (is_in_frame(node) && ir_outside_frame(node->inputs[0]) == node->inputs[0]))
        return ir_fail(step->model->error, node, "write ONNX with ir2onnx",
            "this %s cannot be laid out with its channels last", node->op_type);
    if (ir_has_trait(node, IR_PRODUCT))
        step->bias = ir_input(node, 2);
    if (lite_is_dense(node) && step->bias == NULL)
        absorb_bias(step, is_written);
    if (completion != NULL)
        absorb(step, completion, is_written);
    else if (fuses_clamp(node) || is_in_frame(node))
        absorb_clamp(step, is_written);
    if (is_in_frame(node))
        absorb(step, ir_sole_reader(step->result), is_written);
    return true;
}

static bool is_grid(const struct ir_quant *grid, float scale, int32_t signed_zero)
{
    return grid->scales[0] == scale
        && grid->zero_points[0] == signed_zero - (grid->type == IR_U8 ? INT8_MIN : 0);
}

static bool suits_result(const struct lite_step *step, const struct ir_quant *from)
{
    const struct ir_quant *to = step->result->quant;
    enum lite_grids rule = step->form->grids;

    if (!ir_type_is_float(step->result->type))
        return true;
    if (to == NULL
        || (to->type != from->type && rule != LITE_KEEPS_GRID && !ir_is(step->node, "Identity")))
        return false;
    if (rule < LITE_GIVES_CHANCES)
        return rule != LITE_NEEDS_ONE_GRID || ir_quant_equal(from, to);
    if (to->type == IR_I16)
        return is_grid(to, 0x1p-15f, 0);
    if (rule == LITE_GIVES_LOG_CHANCES)
        return is_grid(to, 0x1p-4f, INT8_MAX);
    return rule == LITE_GIVES_CHANCES ? is_grid(to, 0x1p-8f, INT8_MIN) : is_grid(to, 0x1p-7f, 0);
}

static bool is_operand(const struct lite_step *step, int index)
{
    const struct ir_node *node = step->node;
    enum ir_input_role role = ir_role_of_input(node, index);

    if (node->inputs[index] == NULL || !ir_type_is_float(node->inputs[index]->type))
        return false;
    if (ir_has_trait(node, IR_CONVOLVES | IR_RECURRENT) || lite_is_dense(node))
        return index == 0;
    return role == IR_DATA || role == IR_WEIGHTS;
}

/* The grid of the first operand, if all have one of its type. `count` gets their number. */
static const struct ir_quant *operands_grid(const struct lite_step *step, int *count)
{
    const struct ir_quant *first = NULL;

    for (int i = 0; i < step->node->input_count; i++) {
        if (!is_operand(step, i))
            continue;

        const struct ir_value *x = step->node->inputs[i];

        ++*count;
        if (ir_is_constant(x) && step->form->grids == LITE_KEEPS_GRID
            && (x->quant == NULL || x->quant->count > 1))
            continue;
        if (x->quant == NULL || x->quant->count > 1
            || (first != NULL && first->type != x->quant->type
                && step->form->grids != LITE_KEEPS_GRID))
            return NULL;
        first = first != NULL ? first : x->quant;
    }
    return first;
}

/* What the forms' table cannot say of the integer kernels. */
static bool has_integer_kernel(const struct lite_step *step, enum ir_type type)
{
    const struct ir_node *node = step->node;

    if (ir_has_trait(node, IR_CONVOLVES) || lite_is_dense(node))
        return lite_has_integer_filter(step);
    /* LiteRT's DIV is far off where the quotient is under half a step. */
    if (ir_is(node, "Div"))
        return lite_came_as(node, BUILTIN_DIV);
    /* Its comparisons round both sides to 1/256, and overflow on a scale of 1 or more. */
    if (ir_has_trait(node, IR_COMPARES))
        return node->graph->arithmetic.rescale == IR_RESCALE_LITERT
            && node->inputs[0]->quant->scales[0] < 1 && node->inputs[1]->quant->scales[0] < 1;
    /* TFLite Micro has these two for floats only. */
    if (ir_is(node, "Exp") || ir_is(node, "Log"))
        return lite_came_as(node, step->form->code)
            || (node->place != IR_HOST && !ir_target_of(node->graph)->cpu_only);
    if (ir_is(node, "Sqrt"))
        return lite_completion_of(node) != NULL;
    if (lite_completion_of(node) != NULL)
        return type == IR_I8;
    for (int i = 1; i < node->output_count; i++)
        if (ir_type_is_float(node->outputs[i]->type) && node->outputs[i]->quant == NULL)
            return false;
    return true;
}

static void choose_numbers(struct lite_step *step)
{
    struct lite_model *model = step->model;
    int operands = 0;
    const struct ir_quant *from = operands_grid(step, &operands);
    bool keeps = step->form->grids == LITE_KEEPS_GRID;

    step->grid = keeps && operands == 1 ? from : step->result->quant;
    step->on_codes = from != NULL && suits_result(step, from)
        && (LITE_TYPE((keeps ? step->grid : from)->type) & step->form->code_types)
        && has_integer_kernel(step, from->type);
    model->has_integer_layers |= step->on_codes && !keeps;
    if (!step->on_codes && step->result->quant != NULL && !ir_is(step->node, "Identity")
        && step->node->place != IR_HOST && model->count_in_float++ == 0)
        model->first_in_float = step->node;
}

static void write_input(struct lite_model *model, const struct ir_value *port)
{
    struct lite_step step = {model, .result = port};
    struct lite_tensor content = {port->name, ir_port_type(port), port->shape,
        port->integer_port ? port->quant : NULL, .is_port = true};
    struct lite_tensor *x = ir_arena_copy(model->arena, &content, sizeof content);

    IR_PUSH(model->arena, model->inputs, x);
    model->tensors[port->id] = lite_on_grid(&step, x, port->quant);
}

/* A tensor is at most one port, but for an input that the graph also lists as an output. */
static void write_output(struct lite_model *model, const struct ir_value *port)
{
    struct lite_step step = {model, .result = port};
    struct lite_tensor *x =
        port->integer_port ? lite_tensor_of(model, port) : lite_reals(&step, port);

    if (x != model->tensors[port->id] && model->tensors[port->id]->name == port->name)
        model->tensors[port->id]->name = ir_format(model->arena, "%s/codes", port->name);
    if (x->producer == NULL ? !port->is_input : x->is_port)
        x = LITE_APPLY(&step, BUILTIN_RESHAPE, lite_like(x, x->shape), x,
            lite_ints(&step, IR_SHAPE(x->shape.rank), x->shape.dims));
    x->name = port->name;
    x->is_port = true;
    IR_PUSH(model->arena, model->outputs, x);
}

bool lite_write_nodes(struct lite_model *model)
{
    const struct ir_graph *graph = model->graph;
    bool *is_written = IR_NEW(model->arena, bool, graph->node_limit);

    model->tensors = IR_NEW(model->arena, struct lite_tensor *, graph->value_limit);
    IR_EACH (port, graph->inputs)
        write_input(model, *port);
    IR_EACH_NODE (node, graph) {
        struct lite_step step = {
            model, node, lite_form_of(node), NULL, node->outputs[0], -INFINITY, INFINITY};

        if (is_written[node->id] || ir_is_frame(node))
            continue;
        if (!open_step(&step, is_written))
            return false;
        choose_numbers(&step);

        struct lite_tensor *y = step.form->write(&step);

        lite_bind(&step, step.result, lite_apply_clamp(&step, y));
    }
    IR_EACH (port, graph->outputs)
        write_output(model, *port);
    return true;
}
