/* Functions of 16-bit codes, as the points between which a fixed-point profile interpolates. */
#include <math.h>
#include <string.h>

#include "libcommon/ops/op.h"
#include "libcommon/program/integer.h"

enum { CURVE_STEPS = 512, SIGMOID_POINTS = 256 };

struct curve {
    double (*function)(double);
    double first, last, gain;
    bool
        in_float32; /* LiteRT works some tables out in that, and a point may hang on the last bit */
    const double *at_most_zero; /* if set, the function's value wherever x <= 0 */
};

static double rounded(const struct curve *curve, double value)
{
    return curve->in_float32 ? (float)value : value;
}

static double height(const struct curve *curve, double x)
{
    double y = curve->at_most_zero != NULL && x <= 0 ? *curve->at_most_zero
                                                     : curve->function(rounded(curve, x));

    return rounded(curve, rounded(curve, y) * curve->gain);
}

static int16_t saturated(double value)
{
    return (int16_t)fmin(fmax(value, INT16_MIN), INT16_MAX);
}

/* Each point is moved by half the error that interpolation would make midway to the next. */
static const int16_t *curve_points(struct ir_arena *arena, const struct curve *curve)
{
    int16_t *points = IR_NEW(arena, int16_t, CURVE_STEPS + 1);
    double step = rounded(curve, curve->last - curve->first) / CURVE_STEPS;

    for (int i = 0; i < CURVE_STEPS; i++) {
        double x = rounded(curve, curve->first + rounded(curve, i * step)),
               here = round(height(curve, x));
        double next = height(curve, curve->first + rounded(curve, (i + 1) * step));
        double error = round(rounded(curve, next + here) / 2) - round(height(curve, x + step / 2));

        points[i] = saturated(here - round(error / 2));
    }
    points[CURVE_STEPS] = saturated(round(height(curve, curve->last)));
    return points;
}

const int16_t *ir_unit_curve_of(
    struct ir_arena *arena, double (*function)(double), double first, double last)
{
    return curve_points(arena, &(struct curve){function, first, last, 32768});
}

static double sigmoid_point(double index)
{
    return 65536 / (1 + exp(-index / 24));
}

static const uint16_t *sigmoid_points(struct ir_arena *arena)
{
    uint16_t *points = IR_NEW(arena, uint16_t, SIGMOID_POINTS);

    for (int i = 0; i < SIGMOID_POINTS - 1; i++) {
        double sag = sigmoid_point(i + 0.5) - (sigmoid_point(i) + sigmoid_point(i + 1)) / 2;

        points[i] = (uint16_t)lround(sigmoid_point(i) + sag / 2);
    }
    points[SIGMOID_POINTS - 1] = UINT16_MAX;
    return points;
}

static bool plan_s_curve(
    struct ir_arena *arena, const struct ir_node *node, struct irk_interpolate *curve)
{
    double scale = node->inputs[0]->quant->scales[0], exponent = log2(scale);
    bool is_tanh = ir_is(node, "Tanh");

    if (fabs(log2(node->outputs[0]->quant->scales[0]) + 15) > 1e-3 || scale > 1)
        return false;
    if (fabs(exponent + 12) < 1e-3 || (is_tanh && fabs(exponent + 11) < 1e-3))
        scale = exp2(round(exponent));
    *curve = (struct irk_interpolate){
        .shape = is_tanh ? IRK_TANH : IRK_SIGMOID, .points = sigmoid_points(arena)};
    for (scale *= 24 * 512; scale <= INT16_MAX / 2.0 && curve->shift <= 30; scale *= 2)
        curve->shift++;
    curve->multiplier = (int32_t)scale;
    return true;
}

static double exponential(double x)
{
    return expf((float)x);
}

static double logarithm(double x)
{
    return logf((float)x);
}

static double inverse_root(double x)
{
    return 1 / sqrtf((float)x);
}

static double gelu(double x)
{
    return 0.5f * (float)x * erfcf((float)x * (float)-M_SQRT1_2);
}

static double gelu_by_tanh(double real)
{
    float x = (float)real;

    return 0.5f * x * (1 + tanhf((float)(M_2_SQRTPI * M_SQRT1_2) * (x + 0.044715f * x * x * x)));
}

bool ir_interpolation_of(
    struct ir_arena *arena, const struct ir_node *node, struct irk_interpolate *interpolation)
{
    const struct ir_value *input = ir_input(node, 0), *output = ir_output(node, 0);
    double (*function)(double) = ir_is(node, "Exp") ? exponential
        : ir_is(node, "Log")                        ? logarithm
                                                    : NULL;

    if (ir_is(node, "Reciprocal") && input->quant == NULL && ir_is(input->producer, "Sqrt")) {
        input = input->producer->inputs[0];
        function = inverse_root;
    }
    if (!ir_is_fixed_point(node->graph) || !ir_has_centred_wide_grid(input)
        || !ir_has_centred_wide_grid(output))
        return false;

    struct irk_format from = ir_format_of(input), to = ir_format_of(output);

    if (ir_is(node, "Sigmoid") || ir_is(node, "Tanh"))
        return plan_s_curve(arena, node, interpolation);
    if (ir_is(node, "Gelu"))
        function = ir_word_is(node, "approximate", "tanh") ? gelu_by_tanh : gelu;
    if (function == NULL)
        return false;

    struct curve curve = {function, from.scale * INT16_MIN, from.scale * INT16_MAX,
        65536 / (to.scale * INT16_MAX - to.scale * INT16_MIN), .in_float32 = true};
    double bound = to.scale * (float)(function == logarithm ? INT16_MIN : INT16_MAX);

    if (function == logarithm || function == inverse_root)
        curve.at_most_zero = &bound;
    *interpolation = (struct irk_interpolate){.points = curve_points(arena, &curve)};
    return true;
}
