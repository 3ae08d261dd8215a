#include "tests/support/trials.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "libcommon/exec/plan.h"
#include "libcommon/kernels/host/kernels.h"
#include "libcommon/layers/layer.h"

struct ir_random dice;

int between(int low, int high)
{
    return (int)ir_random_int(&dice, low, high);
}

int reseed(void **state)
{
    (void)state;
    dice = (struct ir_random){7};
    return 0;
}

void name_instruction_sets(void)
{
    for (int set = 0; !ir_kernels_at(set)->is_reference; set++)
        printf("kernels: %s\n", ir_kernels_at(set)->name);
}

void compare_sets(const struct ir_graph *graph, const struct ir_tensor *inputs,
    const struct ir_tensor *want, double tolerance)
{
    for (int set = 0; !ir_kernels_at(set)->is_reference; set++) {
        const struct ir_tensor *got = planned_outputs(
            graph, inputs, (struct ir_plan_options){.kernels = ir_kernels_at(set)}, NULL);

        for (int i = 0; i < graph->outputs.count; i++)
            assert_tensors_close(&want[i], &got[i], tolerance);
    }
}

static float largest_of(const struct ir_tensor *tensor, int64_t first, int64_t count, int64_t step)
{
    double largest = 1e-3;

    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(ir_tensor_real(tensor, first + i * step)));
    return (float)largest;
}

static void note_largest(void *context, const struct ir_observation *seen)
{
    ((float *)context)[seen->value->id] =
        largest_of(&seen->tensor, 0, ir_tensor_elements(&seen->tensor), 1);
}

struct ir_quant *activation_grid(struct ir_graph *graph, enum ir_type type, float largest)
{
    const struct ir_type_info *info = ir_type_info(type);
    int step = 1 << (info->bits - 8);

    return ir_quant_per_tensor(graph->arena, type, largest / (float)(between(90, 200) * step),
        between(-40 * step, 40 * step) + (info->is_signed ? 0 : 128 * step));
}

static void quantize_weights(struct ir_value *weights, int axis)
{
    enum ir_type type = PICK(IR_I8, IR_I8, IR_I8, IR_U8, IR_I4);
    int count = PICK(0, 1, 1) ? (int)weights->shape.dims[axis] : 1;
    int64_t depth = ir_shape_elements(&weights->shape) / count;
    struct ir_quant *quant = ir_quant_new(weights->graph->arena, type, axis, count);
    struct ir_error error = {0};

    for (int c = 0; c < count; c++) {
        float largest = axis == 0 ? largest_of(&weights->tensor, c * depth, depth, 1)
                                  : largest_of(&weights->tensor, c, depth, count);

        quant->scales[c] = largest / (type == IR_I4 ? 7 : 127);
        quant->zero_points[c] = type == IR_U8 ? between(100, 150) : 0;
    }
    assert_ok(ir_quantize_constant(weights, quant, &error), &error);
}

static void quantize_node(struct ir_node *node, enum ir_type type, const float *largest)
{
    struct ir_value *weights = ir_input(node, 1);
    bool keeps_grid = (ir_has_trait(node, IR_MOVES | IR_RESHAPES) || ir_is(node, "MaxPool")
                          || ir_is(node, "Resize"))
        && PICK(0, 1, 1);

    if (ir_node_macs(node) > 0 && ir_is_constant(weights))
        quantize_weights(weights, ir_is(node, "Conv") || ir_attr_int(node, "transB", 0) ? 0 : 1);
    for (int i = 0; i < node->output_count; i++) {
        struct ir_value *output = node->outputs[i];
        bool stays_float = ir_node_macs(node) > 0
            && (output->is_output ? PICK(0, 0, 0, 1) : ir_is(ir_sole_reader(output), "Relu"));

        if (!stays_float)
            output->quant = keeps_grid ? node->inputs[0]->quant
                                       : activation_grid(node->graph, type, largest[output->id]);
    }
    for (int i = 0; keeps_grid && ir_has_trait(node, IR_JOINS) && i < node->input_count; i++)
        node->inputs[i]->quant = node->outputs[0]->quant;
}

static void quantize(struct ir_graph *graph, const struct ir_tensor *inputs)
{
    float *largest = IR_NEW(graph->arena, float, graph->value_limit);
    bool *watched = IR_NEW(graph->arena, bool, graph->value_limit);
    enum ir_type type = PICK(IR_I8, IR_I8, IR_I8, IR_U8, IR_U8, IR_U8, IR_I16, IR_U16);
    enum ir_rescale rescale = PICK(IR_RESCALE_FLOAT, IR_RESCALE_FLOAT, IR_RESCALE_FLOAT,
        IR_RESCALE_DOUBLE_ROUNDING, IR_RESCALE_SINGLE_ROUNDING, IR_RESCALE_LITERT);
    bool mixes = rescale == IR_RESCALE_FLOAT && PICK(0, 0, 1);
    enum ir_reckoning recipe = rescale == IR_RESCALE_FLOAT ? IR_IN_FLOAT : IR_IN_FIXED_POINT;

    memset(watched, true, (size_t)graph->value_limit);
    planned_outputs(graph, inputs, (struct ir_plan_options){.watched = watched},
        &(struct ir_hooks){note_largest, .context = largest});
    graph->arithmetic = (struct ir_arithmetic){rescale, recipe, recipe, recipe};
    IR_EACH (input, graph->inputs)
        (*input)->quant = activation_grid(graph, type, largest[(*input)->id]);
    IR_EACH_NODE (node, graph)
        quantize_node(node, mixes ? (enum ir_type)PICK(IR_I8, IR_U8, IR_I16) : type, largest);
}

void assert_only_kernels(const struct ir_graph *graph)
{
    for (int set = 0; !ir_kernels_at(set)->is_reference; set++) {
        struct ir_error error = {0};
        struct ir_plan *plan =
            ir_plan_new(graph, &(struct ir_plan_options){.kernels = ir_kernels_at(set)}, &error);

        assert_ok(plan != NULL, &error);
        IR_EACH (step, plan->steps)
            if (step->slow_node != NULL)
                fail_msg(
                    "part of \"%s\" has no %s kernel", graph_ops(graph), ir_kernels_at(set)->name);
        ir_plan_free(plan);
    }
}

void check_floats(const struct ir_graph *graph, const struct ir_tensor *inputs)
{
    assert_only_kernels(graph);
    compare_sets(graph, inputs, plain_outputs(graph, inputs), 2e-5);
}

const struct ir_tensor *portable_outputs(
    const struct ir_graph *graph, const struct ir_tensor *inputs)
{
    int last = 0;

    while (!ir_kernels_at(last)->is_reference)
        last++;
    return planned_outputs(
        graph, inputs, (struct ir_plan_options){.kernels = ir_kernels_at(last)}, NULL);
}

/* 16 bits on both sides in fixed point: a quotient, or a product that may pass 32 bits. */
static bool may_fall_back(const struct ir_graph *graph)
{
    const struct ir_value *input = graph->inputs.items[0];
    const char *ops = graph_ops(graph);

    return ir_is_fixed_point(graph) && ir_type_size(input->quant->type) == 2
        && (strstr(ops, "Div") || strstr(ops, "Mul") || strstr(ops, "PRelu"));
}

void check(struct ir_graph *graph)
{
    const struct ir_tensor *inputs = random_inputs(graph, ir_random_bits(&dice));

    check_floats(graph, inputs);
    quantize(graph, inputs);
    if (!may_fall_back(graph))
        assert_only_kernels(graph);
    compare_sets(graph, inputs, portable_outputs(graph, inputs), 0);
}
