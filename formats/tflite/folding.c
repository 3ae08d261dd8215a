/*
 * An integer operator that reads only constants must round as it would at run time, and the builder
 * folds in float. So it is translated on a stand-in for one operand, and then run.
 */
#include "formats/tflite/reader.h"
#include "libcommon/exec/exec.h"
#include "libcommon/graph/part.h"
#include "libcommon/ops/window.h"
#include "libcommon/program/integer.h"

enum { WORK_A_PLAN = 1 << 14, WORK_AN_ELEMENT = 16 };

static int operand_index(const struct tflite_call *call)
{
    return call->row->translate == tflite_transpose_conv ? 2 : 0;
}

struct ir_value *tflite_hide_constant(struct tflite_call *call)
{
    int index = operand_index(call);
    struct ir_value *constant = tflite_input(call, index);
    const struct tflite_tensor *output = call->output_tensors[0];

    if (!(call->row->traits & TFLITE_ROUNDS) || constant == NULL || constant->type != IR_F32
        || ir_shape_elements(&constant->shape) < 1)
        return NULL;
    for (int i = 0; i < call->input_count; i++)
        if (tflite_input(call, i) != NULL && !ir_is_constant(tflite_input(call, i)))
            return NULL;
    if (output->quant == NULL ? output->type != IR_BOOL || !ir_has_plain_grid(constant)
                              : constant->quant != NULL && !ir_has_plain_grid(constant))
        return NULL;

    struct ir_value *stand_in = ir_value_new(constant->graph, NULL);

    stand_in->type = constant->type;
    stand_in->shape = constant->shape;
    stand_in->quant = constant->quant;
    call->inputs[index].value = stand_in;
    ir_node_set_input(call->b.source, index, stand_in);
    return constant;
}

static double elements_of(const struct ir_value *value)
{
    return value != NULL ? (double)IR_MAX(ir_shape_elements(&value->shape), 0) : 0;
}

static bool has_empty_step(const struct tflite_call *call)
{
    IR_EACH (node, call->b.made)
        if (elements_of((*node)->outputs[0]) == 0)
            return true;
    return false;
}

static bool can_afford(struct tflite_call *call)
{
    double work = WORK_A_PLAN;

    IR_EACH (node, call->b.made) {
        work += ir_node_steps(*node) + WORK_AN_ELEMENT * elements_of((*node)->outputs[0]);
        for (int i = 0; i < (*node)->input_count; i++)
            work += WORK_AN_ELEMENT * elements_of((*node)->inputs[i]);
    }
    if (work > (double)call->reader->folding_left)
        return false;
    call->reader->folding_left -= (int64_t)work;
    return true;
}

/* A constant with the result's grid, from the tensor that is stored for it. NULL on failure. */
static struct ir_value *as_constant(
    struct tflite_call *call, const struct ir_tensor *stored, const struct ir_quant *grid)
{
    struct ir_graph *graph = call->b.graph;
    struct ir_tensor copy;

    if (!ir_tensor_copy(graph->arena, stored, &copy, call->b.error))
        return NULL;
    return grid != NULL ? tflite_coded_constant(call, &copy, grid)
                        : ir_constant_new(graph, NULL, &copy);
}

/* NULL if the nodes cannot be run. */
static struct ir_value *run(
    struct tflite_call *call, struct ir_value *stand_in, const struct ir_value *constant)
{
    struct ir_value *result = call->outputs[0].value, *folded = NULL;
    struct ir_part part = {
        .nodes = call->b.made, .inputs = {&stand_in, 1, 1}, .outputs = {&result, 1, 1}};
    struct ir_graph *graph = ir_part_extract(call->b.graph, &part);
    struct ir_tensor input = {ir_stored_type(constant), constant->shape,
        constant->quant != NULL ? (void *)constant->codes : constant->data};
    struct ir_error ignored = {0};

    graph->arithmetic = TFLITE_ARITHMETIC;
    graph->inputs.items[0]->integer_port = constant->quant != NULL;
    graph->outputs.items[0]->integer_port = result->quant != NULL;

    struct ir_plan *plan = ir_plan_new(graph, &(struct ir_plan_options){0}, &ignored);
    struct ir_runner *runner = plan != NULL ? ir_runner_new(plan, &ignored) : NULL;
    const struct ir_tensor *output =
        runner != NULL ? ir_runner_run(runner, &input, NULL, &ignored) : NULL;

    if (output != NULL)
        folded = as_constant(call, output, result->quant);
    ir_runner_free(runner);
    ir_plan_free(plan);
    ir_graph_free(graph);
    return folded;
}

void tflite_fold(struct tflite_call *call, struct ir_value *constant)
{
    struct ir_value *stand_in = tflite_input(call, operand_index(call)), *folded = NULL;
    const struct ir_value *result = call->outputs[0].value;

    if (result == stand_in) {
        folded = constant;
    } else if (result->producer != NULL && (result->quant == NULL || ir_has_plain_grid(result))
        && !has_empty_step(call)) {
        bool affordable = can_afford(call);

        folded = affordable ? run(call, stand_in, constant) : NULL;
        if (folded == NULL && !tflite_failed(call))
            tflite_warn_inexact(call,
                affordable ? "it reads only constants, and can be folded only in float"
                           : "it reads only constants, and folding it in integers would pass the "
                             "limit on such work; store its result in the model");
    }
    if (folded != NULL) {
        ir_build_discard(&call->b);
        call->outputs[0].value = folded;
    }
    ir_move_uses(stand_in, constant, NULL);
}
