/*
 * Steps for a model that quantizes at run time, as onnxruntime's quantize_dynamic writes it. Its
 * products are summed as if the zero point were 0, and that times the weights is taken off after.
 */
#include <math.h>
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/ops/call.h"

enum { CODES, SCALE, ZERO_POINT, DYNAMIC_OUTPUTS };

struct dynamic {
    const struct ir_node *node;
    const struct ir_kernels *kernels;
    const struct ir_view *input, *outputs[DYNAMIC_OUTPUTS];
};

static bool interpret(const struct dynamic *step, const float *reals, int64_t count,
    struct ir_tensor *results, struct ir_runner *runner, struct ir_error *error)
{
    const struct ir_tensor *input = &(struct ir_tensor){IR_F32, IR_SHAPE(count), (void *)reals};

    memset(results, 0, DYNAMIC_OUTPUTS * sizeof *results);
    return ir_evaluate(&(struct ir_call){
        step->node, &input, 1, results, DYNAMIC_OUTPUTS, &runner->sample_arena, error});
}

/* The interpreter finds the grid from the two ends, so that ONNX's rule is written only there. */
static bool quantize(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct dynamic *step = parameters;
    struct ir_map map = {ir_view_elements(step->input)};
    struct ir_work work = {&map, .inputs = {ir_runner_address(runner, step->input)},
        .end = IR_CEIL_DIV(map.count, IR_SPAN)};
    float ends[2];
    struct ir_tensor results[DYNAMIC_OUTPUTS];

    work.output = ends;
    step->kernels->find_ends(&work);
    if (!interpret(step, ends, 2, results, runner, error))
        return false;
    for (int i = SCALE; i <= ZERO_POINT; i++)
        memcpy(ir_runner_address(runner, step->outputs[i]), results[i].data,
            ir_tensor_bytes(&results[i]));
    map.to = (struct ir_grid){
        *(float *)results[SCALE].data, *(uint8_t *)results[ZERO_POINT].data, 0, 255};
    work.output = ir_runner_address(runner, step->outputs[CODES]);
    if (map.to.scale != 0) {
        step->kernels->convert(&work);
        return true;
    }
    /* To a kernel, a scale of 0 means floats. */
    if (!interpret(step, work.inputs[0], map.count, results, runner, error))
        return false;
    memcpy(work.output, results[CODES].data, (size_t)map.count);
    return true;
}

bool ir_plan_dynamic_quantization(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    if (layer != NULL || node->inputs[0]->type != IR_F32 || ir_output(node, SCALE) == NULL
        || ir_output(node, ZERO_POINT) == NULL)
        return false;

    struct ir_view *reals = ir_reals(p, node->inputs[0]), *outputs[DYNAMIC_OUTPUTS];
    struct ir_order order = ir_view_order(reals);
    struct dynamic step = {node, p->kernels, ir_in_order(p, reals, order)};

    for (int i = 0; i < DYNAMIC_OUTPUTS; i++) {
        step.outputs[i] = outputs[i] =
            ir_new_view(p, node->outputs[i]->type, &node->outputs[i]->shape, order);
        ir_touch(p, outputs[i]);
    }
    ir_add_step(p,
        (struct ir_step){.action = quantize,
            .parameters = IR_KEEP(p, step),
            .inputs = {step.input},
            .cycles = ir_view_elements(reals)});
    for (int i = 0; i < DYNAMIC_OUTPUTS; i++)
        ir_define_reals(p, node->outputs[i], outputs[i]);
    return true;
}

/* Into `fusion`, as [channel][depth] and signed. A matrix comes as [depth][channel]. */
static void read_weights(
    struct ir_planner *p, const struct ir_node *node, bool is_matrix, struct ir_fusion *fusion)
{
    const struct ir_tensor *given = &node->inputs[1]->tensor, *zeros = ir_input_constant(node, 3);
    const int64_t channels = given->shape.dims[is_matrix],
                  depth = ir_tensor_elements(given) / channels;
    const int32_t lift = given->type == IR_U8 ? 128 : 0;
    int8_t *weights = IR_NEW(&p->temporary, int8_t, channels * depth);
    int32_t *zero_points = ir_by_channel(p, NULL, false, channels);

    for (int64_t c = 0; c < channels; c++) {
        zero_points[c] =
            (zeros != NULL ? (int32_t)ir_tensor_int(zeros, c % ir_tensor_elements(zeros)) : 0)
            - lift;
        if (zero_points[c] != 0)
            fusion->sum.zero_points = zero_points;
        for (int64_t k = 0; k < depth; k++)
            weights[c * depth + k] =
                (int8_t)(((const uint8_t *)
                                 given->data)[is_matrix ? k * channels + c : c * depth + k]
                    ^ lift);
    }
    fusion->weights = weights;
    fusion->sum.channels = channels;
    fusion->sum.depth = depth;
}

static bool reaches_input(struct ir_slide slide, int64_t output, int64_t tap)
{
    int64_t at = output * slide.stride - slide.pad_begin + tap * slide.dilation;

    return at >= 0 && at < slide.input;
}

/* What an input of ones would give, as [y][x][channel]. */
static int32_t *sums_of_ones(
    struct ir_planner *p, const struct ir_fusion *fusion, struct ir_slide y, struct ir_slide x)
{
    const int64_t channels = fusion->sum.channels, depth = fusion->sum.depth,
                  taps = y.kernel * x.kernel;
    int32_t *by_tap = IR_NEW(&p->temporary, int32_t, taps * channels);
    int32_t *sums = IR_NEW(p->arena, int32_t, y.output * x.output * channels);

    for (int64_t i = 0; i < channels * depth; i++)
        by_tap[i % taps * channels + i / depth] += ((const int8_t *)fusion->weights)[i]
            - (fusion->sum.zero_points != NULL ? fusion->sum.zero_points[i / depth] : 0);
    for (int64_t at = 0; at < y.output * x.output; at++)
        for (int64_t tap = 0; tap < taps; tap++)
            if (reaches_input(y, at / x.output, tap / x.kernel)
                && reaches_input(x, at % x.output, tap % x.kernel))
                for (int64_t c = 0; c < channels; c++)
                    sums[at * channels + c] += by_tap[tap * channels + c];
    return sums;
}

struct correction {
    const int32_t *ones; /* see `sums_of_ones` */
    int64_t period;
};

/* The inputs are the sums and the zero point. A piece is a period. */
static void take_off_zero_point(const struct ir_work *work)
{
    const struct correction step = *(const struct correction *)work->parameters;
    const uint32_t zero = *(const uint8_t *)work->inputs[1];

    for (int64_t first = work->first * step.period; first < work->end * step.period;
         first += step.period) {
        const uint32_t *from = (const uint32_t *)work->inputs[0] + first;
        uint32_t *to = (uint32_t *)work->output + first;

#pragma omp simd
        for (int64_t i = 0; i < step.period; i++)
            to[i] = from[i] - zero * (uint32_t)step.ones[i];
    }
}

/* Unsigned codes with one zero point, against constant bytes with at most one for each channel. */
static bool has_usual_operands(const struct ir_node *node, bool is_matrix)
{
    const struct ir_value *weights = node->inputs[1], *zero = ir_input(node, 2),
                          *zeros = ir_input(node, 3);

    return node->inputs[0]->type == IR_U8 && node->inputs[0]->shape.rank >= 2
        && ir_is_constant(weights) && (weights->type == IR_U8 || weights->type == IR_I8)
        && (!is_matrix || weights->shape.rank == 2)
        && ir_shape_elements(&weights->shape) / weights->shape.dims[is_matrix]
        <= INT32_MAX / (255 * 255)
        && (zero == NULL || ir_shape_elements(&zero->shape) == 1) && !ir_is_variable(zeros);
}

bool ir_plan_integer_product(
    struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const bool is_matrix = !ir_has_trait(node, IR_WINDOWED);
    struct ir_window window = {0};

    if (layer != NULL || !has_usual_operands(node, is_matrix)
        || !(is_matrix
            || (ir_window_of(node, &window) && window.axes <= 2
                && ir_can_pad(&window, &node->inputs[0]->shape))))
        return false;

    struct ir_layer alone = ir_layer_of_node(&p->temporary, (struct ir_node *)node);
    struct ir_fusion fusion = {&alone, .epilogue = {true, true, .low = -INFINITY, .high = INFINITY},
        .result = node->outputs[0]};

    read_weights(p, node, is_matrix, &fusion);

    struct ir_view *sums =
        (is_matrix ? ir_sum_rows : ir_sum_windows)(p, node, &fusion, ir_stored(p, node->inputs[0]));

    if (ir_input(node, 2) != NULL) {
        struct ir_slide y = ir_slide_of(&window, 0), x = ir_slide_of(&window, 1);
        struct correction step = {
            sums_of_ones(p, &fusion, y, x), y.output * x.output * fusion.sum.channels};
        struct ir_view *output = ir_new_view(p, IR_I32, &sums->shape, ir_view_order(sums));

        ir_offer_in_place(sums, output);
        ir_add_step(p,
            (struct ir_step){take_off_zero_point, .parameters = IR_KEEP(p, step), .output = output,
                .inputs = {sums, ir_stored(p, node->inputs[2])},
                .pieces = ir_view_elements(sums) / step.period, .cycles = ir_view_elements(sums)});
        sums = output;
    }
    ir_define_reals(p, node->outputs[0], sums);
    return true;
}
