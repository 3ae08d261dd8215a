/* Operators that work element by element, or along one axis. */
#include <math.h>

#include "formats/tflite/write/writer.h"
#include "libcommon/graph/stage.h"
#include "libcommon/layout/strides.h"
#include "libcommon/ops/window.h"

struct lite_tensor *lite_direct(struct lite_step *step)
{
    struct lite_tensor *inputs[3] = {NULL};

    for (int i = 0; i < step->node->input_count; i++)
        inputs[i] = lite_operand(step, i);
    return lite_apply(step, step->form->code, lite_result_of(step), IR_COUNT(inputs), inputs);
}

struct lite_tensor *lite_copy(struct lite_step *step)
{
    return lite_operand(step, 0);
}

/* Whether a bound, on the side that `sign` gives, leaves out something that `x` can hold. */
static bool cuts(const struct lite_tensor *x, float bound, int sign)
{
    const struct ir_type_info *info = ir_type_info(x->type);

    if (x->grid == NULL)
        return bound != (float)sign * INFINITY;

    double code = (double)roundf(bound / x->grid->scales[0]) + x->grid->zero_points[0];

    return sign < 0 ? code > info->lowest : code < info->highest;
}

bool lite_clamp_acts(const struct lite_step *step, const struct lite_tensor *x)
{
    return cuts(x, step->low, -1) || cuts(x, step->high, 1);
}

/* The narrowest activation that lets all through that the clamp does. The clamp keeps the rest. */
static int take_activation(struct lite_step *step, bool allows_signed_unit)
{
    int chosen = TFLITE_NO_ACTIVATION;

    for (int i = TFLITE_RELU; i < IR_COUNT(tflite_activation_bounds); i++) {
        const float *bounds = tflite_activation_bounds[i];
        int matches = (bounds[0] == step->low) + (bounds[1] == step->high && isfinite(bounds[1]));

        if (bounds[0] <= step->low && bounds[1] >= step->high
            && (i != TFLITE_RELU_N1_TO_1 || allows_signed_unit)
            && matches > (chosen != TFLITE_NO_ACTIVATION))
            chosen = i;
    }
    if (step->low == tflite_activation_bounds[chosen][0])
        step->low = -INFINITY;
    if (step->high == tflite_activation_bounds[chosen][1])
        step->high = INFINITY;
    return chosen;
}

struct lite_tensor *lite_fuse_clamp(
    struct lite_step *step, struct lite_tensor *y, int field, int version)
{
    return lite_with(y, field, take_activation(step, true), version);
}

struct lite_tensor *lite_apply_clamp(struct lite_step *step, struct lite_tensor *x)
{
    if (cuts(x, step->low, -1))
        x = LITE_APPLY(
            step, BUILTIN_MAXIMUM, lite_like(x, x->shape), x, lite_scalar(step, x, step->low));
    if (cuts(x, step->high, 1))
        x = LITE_APPLY(
            step, BUILTIN_MINIMUM, lite_like(x, x->shape), x, lite_scalar(step, x, step->high));
    return x;
}

/* TFLite Micro has only RELU and RELU6, so the other two are written only where they came from. */
struct lite_tensor *lite_clamp(struct lite_step *step)
{
    static const enum tflite_code codes[] = {[TFLITE_RELU] = BUILTIN_RELU,
        [TFLITE_RELU_N1_TO_1] = BUILTIN_RELU_N1_TO_1,
        [TFLITE_RELU6] = BUILTIN_RELU6};
    struct lite_tensor *x = lite_operand(step, 0), result = lite_result_of(step);

    ir_clamp_of(step->node, &step->low, &step->high);
    if (lite_came_as(step->node, BUILTIN_RELU_0_TO_1) && step->low == 0 && step->high == 1
        && x->type != IR_I16) {
        step->low = -INFINITY;
        step->high = INFINITY;
        return LITE_APPLY(step, BUILTIN_RELU_0_TO_1, result, x);
    }

    int activation =
        take_activation(step, lite_came_as(step->node, BUILTIN_RELU_N1_TO_1) && x->type != IR_I16);

    return activation != TFLITE_NO_ACTIVATION ? LITE_APPLY(step, codes[activation], result, x)
                                              : lite_on_grid(step, x, result.grid);
}

struct ir_node *lite_completion_of(const struct ir_node *node)
{
    const struct ir_value *y = node->outputs[0];
    struct ir_node *reader = y->uses != NULL ? y->uses->node : NULL;

    if (y->quant != NULL || y->is_output || y->type != IR_F32)
        return NULL;
    if (ir_is(node, "Sqrt"))
        return y->use_count == 1 && ir_is(reader, "Reciprocal") ? reader : NULL;
    return ir_is(node, "Sub") && y->use_count == 2 && ir_is(reader, "Mul")
            && reader->inputs[0] == reader->inputs[1]
        ? reader
        : NULL;
}

struct lite_tensor *lite_arithmetic(struct lite_step *step)
{
    const struct ir_node *node = step->node;
    struct lite_tensor *left = lite_operand(step, 0), *right = lite_operand(step, 1);

    if (lite_completion_of(node) != NULL)
        return LITE_APPLY(step, BUILTIN_SQUARED_DIFFERENCE, lite_result_of(step), left, right);

    struct lite_tensor *y = LITE_APPLY(step, step->form->code, lite_result_of(step), left, right);

    if (y->type == IR_I16 && ir_has_trait(node, IR_ADDS))
        lite_with(y, ARITHMETIC_SHIFTS_INT16,
            ir_doc_bool(ir_node_section(node, IR_STAGE_SOURCE), "shifts_operands", false),
            ir_is(node, "Add") ? 3 : 5);
    return lite_fuse_clamp(step, y, ARITHMETIC_ACTIVATION, 1);
}

struct lite_tensor *lite_leaky_relu(struct lite_step *step)
{
    struct lite_tensor *y = lite_direct(step);

    ir_flat_put_float(y->producer->options, LEAKY_RELU_ALPHA, ir_get_float(step->node, "alpha"));
    return y;
}

struct lite_tensor *lite_gelu(struct lite_step *step)
{
    return lite_with(
        lite_direct(step), GELU_APPROXIMATES, ir_word_is(step->node, "approximate", "tanh"), 1);
}

struct lite_tensor *lite_root(struct lite_step *step)
{
    return LITE_APPLY(step, lite_completion_of(step->node) != NULL ? BUILTIN_RSQRT : BUILTIN_SQRT,
        lite_result_of(step), lite_operand(step, 0));
}

struct lite_tensor *lite_reciprocal(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0);

    return LITE_APPLY(step, BUILTIN_DIV, lite_result_of(step), lite_scalar(step, x, 1), x);
}

/* TFLite Micro has no POW, so the usual exponents do without. */
struct lite_tensor *lite_power(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0), result = lite_result_of(step);
    double exponent = 0;

    if (ir_shape_equal(&x->shape, &result.shape) && step->node->inputs[1]->quant == NULL)
        ir_constant_scalar(step->node->inputs[1], &exponent);
    if (fabs(exponent) == 0.5)
        return LITE_APPLY(step, exponent > 0 ? BUILTIN_SQRT : BUILTIN_RSQRT, result, x);
    if (exponent != 2 && exponent != 3)
        return lite_direct(step);

    struct lite_tensor *square = LITE_APPLY(step, BUILTIN_MUL, result, x, x);

    return exponent == 2 ? square : LITE_APPLY(step, BUILTIN_MUL, result, square, x);
}

/* ATAN2 does not broadcast. */
struct lite_tensor *lite_arc_tangent(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0),
                       *shape = lite_ints(step, IR_SHAPE(x->shape.rank), x->shape.dims);
    struct lite_tensor *ones =
        LITE_APPLY(step, BUILTIN_FILL, lite_result_of(step), shape, lite_scalar(step, x, 1));

    return LITE_APPLY(step, BUILTIN_ATAN2, lite_result_of(step), x, ones);
}

static struct lite_tensor *cast(struct lite_step *step, struct lite_tensor *x, enum ir_type type)
{
    if (x->type == type)
        return x;

    struct lite_tensor *y =
        LITE_APPLY(step, BUILTIN_CAST, ((struct lite_tensor){NULL, type, x->shape}), x);

    lite_with(y, CAST_FROM, tflite_type_number(x->type), 1);
    return lite_with(y, CAST_TO, tflite_type_number(type), 1);
}

/* Indices that are wanted as int32 are not widened first. */
struct lite_tensor *lite_cast(struct lite_step *step)
{
    struct lite_tensor *x = lite_operand(step, 0);
    const struct lite_operator *maker = x->producer;

    if (x->type == IR_I64 && maker != NULL && maker->code == BUILTIN_CAST
        && maker->inputs.items[0]->type == IR_I32)
        x = maker->inputs.items[0];
    return cast(step, x, step->result->type);
}

struct lite_tensor *lite_softmax(struct lite_step *step)
{
    struct lite_tensor *y = lite_direct(step);

    ir_flat_put_float(y->producer->options, SOFTMAX_BETA, 1);
    return y;
}

struct lite_tensor *lite_local_response(struct lite_step *step)
{
    struct lite_tensor *y = lite_direct(step);
    struct ir_flat_draft *options = y->producer->options;
    int64_t size = ir_get_int(step->node, "size");

    ir_flat_put_float(options, LRN_BIAS, ir_get_float(step->node, "bias"));
    ir_flat_put_float(options, LRN_ALPHA, ir_get_float(step->node, "alpha") / (float)size);
    ir_flat_put_float(options, LRN_BETA, ir_get_float(step->node, "beta"));
    return lite_with(y, LRN_RADIUS, size / 2, 1);
}

struct lite_tensor *lite_reduce(struct lite_step *step)
{
    struct ir_axes axes = ir_axes_worked_on(step->node);
    struct lite_tensor *x = lite_operand(step, 0);
    struct lite_tensor *y = step->form->code == BUILTIN_MEAN && lite_is_accelerated(step)
        ? lite_mean_over_plane(step, x, axes)
        : NULL;

    if (y != NULL)
        return y;
    y = LITE_APPLY(step, step->form->code, lite_result_of(step), x,
        lite_ints(step, IR_SHAPE(axes.count), axes.items));
    return lite_with(y, REDUCER_KEEPS_AXES, ir_get_flag(step->node, "keepdims"), 1);
}

/* TFLite Micro gives only int32, so that is chosen where the reader wants it anyway. */
struct lite_tensor *lite_arg_extreme(struct lite_step *step)
{
    const struct ir_node *reader = ir_sole_reader(step->result);
    struct lite_tensor *x = lite_operand(step, 0), result = lite_result_of(step);
    int64_t axis = ir_get_axis(step->node);

    if (ir_is(reader, "Cast") && reader->outputs[0]->type != IR_I64)
        result.type = IR_I32;
    if (lite_is_accelerated(step)) {
        x = lite_permute(
            step, x, ir_order_with_last(ir_order_as_given(x->shape.rank), (int)axis).axes);
        axis = x->shape.rank - 1;
    }

    struct lite_tensor *y =
        LITE_APPLY(step, step->form->code, result, x, lite_ints(step, IR_SCALAR, &axis));

    return lite_with(y, ARG_EXTREME_TYPE, tflite_type_number(y->type), 1);
}

struct lite_tensor *lite_top_k(struct lite_step *step)
{
    const struct ir_shape *shape = &step->result->shape;
    struct lite_tensor *x = lite_operand(step, 0);
    struct lite_tensor *y = LITE_APPLY(step, BUILTIN_TOPK_V2, lite_result_of(step), x,
        lite_ints(step, IR_SCALAR, &shape->dims[shape->rank - 1]));
    struct lite_tensor *places =
        lite_add_result(step, y->producer, (struct lite_tensor){NULL, IR_I32, *shape});

    lite_bind(step, step->node->outputs[1], cast(step, places, IR_I64));
    return y;
}

struct lite_tensor *lite_running_sum(struct lite_step *step)
{
    int64_t axis = ir_tensor_int(ir_input_constant(step->node, 1), 0);
    struct lite_tensor *x = lite_operand(step, 0);
    struct lite_tensor *y = LITE_APPLY(
        step, BUILTIN_CUMSUM, lite_result_of(step), x, lite_ints(step, IR_SCALAR, &axis));

    lite_with(y, CUMSUM_EXCLUSIVE, ir_get_flag(step->node, "exclusive"), 1);
    return lite_with(y, CUMSUM_REVERSE, ir_get_flag(step->node, "reverse"), 1);
}
