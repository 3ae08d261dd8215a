/* Operators that work element by element, or along one axis. */
#include <math.h>

#include "formats/tflite/reader.h"
#include "libcommon/graph/stage.h"
#include "libcommon/ops/expand.h"

struct ir_value *tflite_direct(struct tflite_call *call)
{
    const struct ir_node *source = call->b.source;

    return ir_build(
        &call->b, &(struct ir_node_spec){call->row->op_type, source->input_count, source->inputs});
}

static bool has_binary_point(const struct tflite_tensor *tensor)
{
    const struct ir_quant *grid = tensor->quant;

    return grid != NULL && grid->type == IR_I16
        && fabsf(log2f(grid->scales[0]) - roundf(log2f(grid->scales[0]))) < 1e-3f;
}

/* Whether an int16 ADD or SUB shifts its operands to the output's grid before they meet. */
static bool shifts_operands(const struct tflite_call *call)
{
    return (call->code == BUILTIN_ADD || call->code == BUILTIN_SUB) && call->options.start != 0
        && ir_flat_int(call->options, ARITHMETIC_SHIFTS_INT16) != 0
        && has_binary_point(call->input_tensors[0]) && has_binary_point(call->input_tensors[1])
        && has_binary_point(call->output_tensors[0]);
}

static bool narrows_product(const struct tflite_call *call)
{
    const struct ir_quant *left = tflite_input(call, 0)->quant,
                          *right = tflite_input(call, 1)->quant,
                          *output = call->output_tensors[0]->quant;

    return call->code == BUILTIN_MUL && left != NULL && left->type == IR_I16 && right != NULL
        && right->type == IR_I16 && output != NULL && ir_type_size(output->type) == 1
        && left->scales[0] * right->scales[0] != 0x1p-23f * output->scales[0];
}

/* From 16 bits to 8, LiteRT takes the codes for fractions, whatever their scales. */
static struct ir_value *product_of_fractions(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_steps(call, tflite_input(call, 0), 0, IR_I64);

    x = IR_OP(b, "Mul", x, tflite_steps(call, tflite_input(call, 1), 0, IR_I64));
    return tflite_finish_steps(call, tflite_shift_away(b, tflite_shift_up(b, x, 15), 8),
        tflite_option(call, ARITHMETIC_ACTIVATION));
}

struct ir_value *tflite_arithmetic(struct tflite_call *call)
{
    if (narrows_product(call))
        return product_of_fractions(call);

    struct ir_value *y = tflite_direct(call);

    if (y != NULL && y->producer != NULL && shifts_operands(call))
        ir_doc_put_bool(
            ir_node_section_edit(y->producer, IR_STAGE_SOURCE), "shifts_operands", true);
    return tflite_finish(call, y, tflite_option(call, ARITHMETIC_ACTIVATION));
}

struct ir_value *tflite_bounded_relu(struct tflite_call *call)
{
    return tflite_clip(call, tflite_input(call, 0), call->code == BUILTIN_RELU_N1_TO_1 ? -1 : 0,
        call->code == BUILTIN_RELU6 ? 6 : 1);
}

struct ir_value *tflite_leaky_relu(struct tflite_call *call)
{
    return IR_BUILD(&call->b, "LeakyRelu", IR_IN(tflite_input(call, 0)),
        IR_WITH(IR_FLOAT("alpha", ir_flat_float(call->options, LEAKY_RELU_ALPHA))));
}

struct ir_value *tflite_gelu(struct tflite_call *call)
{
    return IR_BUILD(&call->b, "Gelu", IR_IN(tflite_input(call, 0)),
        IR_WITH(IR_TEXT("approximate", tflite_option(call, GELU_APPROXIMATES) ? "tanh" : "none")));
}

/* On codes, LiteRT rounds a root down. */
struct ir_value *tflite_sqrt(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    const struct ir_quant *grid = call->output_tensors[0]->quant;
    struct ir_value *root = tflite_direct(call);

    if (grid == NULL)
        return root;

    struct ir_value *step = ir_build_scalar(b, IR_F32, grid->scales[0]);

    return IR_OP(b, "Mul", IR_OP(b, "Floor", IR_OP(b, "Div", root, step)), step);
}

struct ir_value *tflite_rsqrt(struct tflite_call *call)
{
    return IR_OP(&call->b, "Reciprocal", IR_OP(&call->b, "Sqrt", tflite_input(call, 0)));
}

/* SQUARE and SQUARED_DIFFERENCE. */
struct ir_value *tflite_square(struct tflite_call *call)
{
    struct ir_value *x = call->row->op_type != NULL ? tflite_direct(call) : tflite_input(call, 0);

    return IR_OP(&call->b, "Mul", x, x);
}

/* LiteRT negates the codes themselves, and the lowest stays as it is. */
struct ir_value *tflite_negate(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    const struct ir_quant *from = tflite_input(call, 0)->quant,
                          *to = call->output_tensors[0]->quant;

    if (from == NULL || to == NULL || !ir_type_info(from->type)->is_signed)
        return tflite_direct(call);

    double highest = ir_type_info(from->type)->highest;
    struct ir_value *codes = IR_OP(b, "Neg", tflite_raw(call, tflite_input(call, 0)));
    struct ir_value *excess = IR_OP(b, "Relu", ir_build_with(b, "Sub", codes, highest));

    codes = IR_OP(b, "Sub", codes, ir_build_scaled(b, excess, 2 * (highest + 1)));
    return ir_build_scaled(b, ir_build_with(b, "Sub", codes, to->zero_points[0]), to->scales[0]);
}

/* LESS and its kin, which LiteRT applies to 16-bit codes as they are. */
struct ir_value *tflite_order(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0), *y = tflite_input(call, 1);

    if (x->quant == NULL || x->quant->type != IR_I16 || ir_quant_equal(x->quant, y->quant))
        return tflite_direct(call);
    x = tflite_raw(call, x);
    return IR_OP(&call->b, call->row->op_type, x, tflite_raw(call, y));
}

/* A division that rounds down. */
struct ir_value *tflite_right_shift(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);
    int bits = ir_type_info(x->type)->bits;

    if (!ir_type_is_integer(x->type) || bits > 32)
        return tflite_decline(call, "it shifts no plain integers of up to 32 bits");

    struct ir_value *powers = ir_build_zeros(b, IR_I64, IR_SHAPE(bits));
    struct ir_value *shift = ir_build_cast(b, tflite_input(call, 1), IR_I64);

    for (int i = 0; powers != NULL && i < bits; i++)
        ((int64_t *)powers->data)[i] = INT64_C(1) << i;

    struct ir_value *divisor = IR_OP(b, "Gather", powers, tflite_clip(call, shift, 0, bits - 1));

    x = ir_build_cast(b, x, IR_I64);
    return tflite_divide_down(b, x, divisor);
}

struct ir_value *tflite_not_equal(struct tflite_call *call)
{
    return IR_OP(&call->b, "Not", tflite_direct(call));
}

/* FLOOR_DIV and FLOOR_MOD, whose remainder has the divisor's sign. */
struct ir_value *tflite_floor_divide(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0), *y = tflite_input(call, 1);

    if (!ir_type_is_float(x->type)) {
        struct ir_value *remainder = IR_OP(b, "Mod", x, y);

        return call->code == BUILTIN_FLOOR_MOD ? remainder
                                               : IR_OP(b, "Div", IR_OP(b, "Sub", x, remainder), y);
    }

    struct ir_value *quotient = IR_OP(b, "Floor", IR_OP(b, "Div", x, y));

    return call->code == BUILTIN_FLOOR_MOD ? IR_OP(b, "Sub", x, IR_OP(b, "Mul", quotient, y))
                                           : quotient;
}

struct ir_value *tflite_atan2(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *y = tflite_input(call, 0), *x = tflite_input(call, 1),
                    *zero = ir_build_scalar(b, y->type, 0);
    struct ir_value *on_axis = IR_OP(b, "Equal", y, zero);
    struct ir_value *angle =
        IR_OP(b, "Where", on_axis, zero, IR_OP(b, "Atan", IR_OP(b, "Div", y, x)));
    struct ir_value *half_turn = ir_build_scalar(b, y->type, M_PI);
    struct ir_value *below = IR_OP(b, "Less", y, zero);
    struct ir_value *behind =
        IR_OP(b, "Add", angle, IR_OP(b, "Where", below, IR_OP(b, "Neg", half_turn), half_turn));

    return IR_OP(b, "Where", IR_OP(b, "Less", x, zero), behind, angle);
}

/* The first SELECT takes a vector of conditions along the first axis. */
struct ir_value *tflite_select(struct tflite_call *call)
{
    struct ir_value *condition = tflite_input(call, 0), *chosen = tflite_input(call, 1);
    struct ir_shape shape = condition->shape;

    while (condition->shape.rank == 1 && shape.rank < chosen->shape.rank)
        shape.dims[shape.rank++] = 1;
    return IR_OP(&call->b, "Where", ir_build_reshape(&call->b, condition, shape), chosen,
        tflite_input(call, 2));
}

struct ir_value *tflite_cast(struct tflite_call *call)
{
    const struct tflite_tensor *output = call->output_tensors[0];

    if (output->is_complex || output->type == IR_UNDEFINED)
        return tflite_unsupported(call, "its output has a type that the IR lacks");
    return ir_build_cast(&call->b, tflite_codes(call, tflite_input(call, 0)),
        output->quant != NULL ? output->quant->type : output->type);
}

struct ir_value *tflite_fake_quant(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    float low = ir_flat_float(call->options, FAKE_QUANT_LOW),
          high = ir_flat_float(call->options, FAKE_QUANT_HIGH);
    int64_t bits = tflite_option(call, FAKE_QUANT_BITS);

    if (bits < 2 || bits > 16 || !(low < high))
        return tflite_invalid(call, "it spans %g to %g with %d bits", low, high, (int)bits);

    float steps = (float)((1 << bits) - 1 - (tflite_option(call, FAKE_QUANT_NARROW) != 0)),
          scale = (high - low) / steps;
    float zero = fminf(fmaxf(roundf(-low / scale), 0), steps);
    struct ir_value *step = ir_build_scalar(b, IR_F32, scale);
    struct ir_value *clipped =
        tflite_clip(call, tflite_input(call, 0), -zero * scale, (steps - zero) * scale);

    return IR_OP(b, "Mul", IR_OP(b, "Round", IR_OP(b, "Div", clipped, step)), step);
}

struct ir_value *tflite_softmax(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);
    const struct ir_quant *grid = x->quant;
    float beta = ir_flat_float(call->options, SOFTMAX_BETA);

    if (beta != 1) {
        x = IR_OP(b, "Mul", x, ir_build_scalar(b, x->type, beta));
        /* The same codes, on a grid that is stretched with them. */
        if (grid != NULL && isnormal(grid->scales[0] * beta) && beta > 0)
            x = tflite_on_grid(call, x,
                ir_quant_per_tensor(
                    b->graph->arena, grid->type, grid->scales[0] * beta, grid->zero_points[0]));
    }

    struct ir_value *y = IR_BUILD(b, "Softmax", IR_IN(x), IR_WITH(IR_INT("axis", -1)));

    /* The stretched scale is a float32, and LiteRT's is not. */
    if (y != NULL && y->producer != NULL && grid != NULL && x->quant != NULL && beta != 1)
        ir_doc_put_real(ir_node_section_edit(y->producer, IR_STAGE_SOURCE), "input_ratio",
            (double)grid->scales[0] * beta / x->quant->scales[0]);
    return y;
}

struct ir_value *tflite_l2_normalization(struct tflite_call *call)
{
    return IR_BUILD(
        &call->b, "LpNormalization", IR_IN(tflite_input(call, 0)), IR_WITH(IR_INT("axis", -1)));
}

/* Codes reach their new grid by the reduction's own rounding, so it gets an axis of size 1. */
static struct ir_value *reduce_nothing(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);
    struct ir_shape shape = x->shape;

    shape.dims[shape.rank++] = 1;
    x = ir_build_reshape(b, x, shape);
    return IR_BUILD(
        b, call->row->op_type, IR_IN(x, IR_BUILD_INTS(b, -1)), IR_WITH(IR_INT("keepdims", 0)));
}

struct ir_value *tflite_reduce(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0);
    int64_t given[2 * IR_MAX_RANK], axes[IR_MAX_RANK];
    int given_count = tflite_ints(call, 1, given, IR_COUNT(given)), count = 0;
    bool reduced[IR_MAX_RANK] = {false};

    for (int i = 0; i < given_count && x->shape.rank > 0; i++)
        reduced[tflite_axis(call, given[i], x->shape.rank)] = true;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (reduced[axis])
            axes[count++] = axis;
    if (count == 0 && x->quant != NULL && x->shape.rank < IR_MAX_RANK
        && !ir_quant_equal(x->quant, call->output_tensors[0]->quant))
        return reduce_nothing(call);
    if (count == 0)
        return x;
    if (x->type == IR_BOOL)
        x = ir_build_cast(b, x, IR_I32);
    return IR_BUILD(b, call->row->op_type, IR_IN(x, ir_build_ints(b, count, axes)),
        IR_WITH(IR_INT("keepdims", tflite_option(call, REDUCER_KEEPS_AXES) != 0)));
}

struct ir_value *tflite_arg_extreme(struct tflite_call *call)
{
    struct ir_value *x = tflite_input(call, 0);

    return IR_BUILD(&call->b, call->row->op_type, IR_IN(x),
        IR_WITH(IR_INT("axis", tflite_axis_input(call, 1, x->shape.rank)), IR_INT("keepdims", 0)));
}

struct ir_value *tflite_top_k(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *count =
        ir_build_reshape(b, ir_build_cast(b, tflite_input(call, 1), IR_I64), IR_SHAPE(1));
    struct ir_value *values =
        IR_BUILD(b, "TopK", IR_IN(tflite_input(call, 0), count), .output_count = 2);

    call->outputs[1].value = values != NULL ? values->producer->outputs[1] : NULL;
    return values;
}

struct ir_value *tflite_cumulative_sum(struct tflite_call *call)
{
    return IR_BUILD(&call->b, "CumSum", IR_IN(tflite_input(call, 0), tflite_input(call, 1)),
        IR_WITH(IR_INT("exclusive", tflite_option(call, CUMSUM_EXCLUSIVE) != 0),
            IR_INT("reverse", tflite_option(call, CUMSUM_REVERSE) != 0)));
}

/* REAL, IMAG and COMPLEX_ABS. */
struct ir_value *tflite_complex_part(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *real = call->inputs[0].value, *imaginary = call->inputs[0].imaginary;

    if (imaginary == NULL)
        return tflite_invalid(call, "its input is not complex");
    if (call->code != BUILTIN_COMPLEX_ABS)
        return call->code == BUILTIN_REAL ? real : imaginary;

    struct ir_value *square = IR_OP(b, "Mul", real, real);

    return IR_OP(b, "Sqrt", IR_OP(b, "Add", square, IR_OP(b, "Mul", imaginary, imaginary)));
}
