/* Operators on a type that the caller lacks for them. */
#include <string.h>

#include "libcommon/decompose/rules.h"

/* Narrow integers wrap in int32 as they do in their own type, and all compare alike there. */
static struct ir_value *compute_in_int32(struct ir_attempt *a)
{
    enum ir_type type = a->x->type;
    struct ir_value *inputs[] = {NULL, ir_input(a->node, 1)};

    if ((!ir_type_is_integer(type) && type != IR_BOOL) || ir_type_size(type) > 2)
        return NULL;
    for (int i = 0; i < (ir_has_trait(a->node, IR_REDUCES) ? 1 : 2); i++)
        inputs[i] = ir_build_cast(a->b, ir_input(a->node, i), IR_I32);

    struct ir_value *result = ir_build(
        a->b, &(struct ir_node_spec){a->node->op_type, 2, inputs, .attributes_of = a->node});

    if (type == IR_BOOL) /* an empty reduction gives int32's extremes */
        result = IR_OP(a->b, "Greater", result, ir_build_scalar(a->b, IR_I32, 0));
    return ir_build_cast(a->b, result, type);
}

static struct ir_value *pick(
    struct ir_builder *b, const char *comparison, struct ir_value *x, struct ir_value *other)
{
    return other != NULL ? IR_OP(b, "Where", IR_OP(b, comparison, other, x), other, x) : x;
}

static struct ir_value *select_extremes(struct ir_attempt *a)
{
    struct ir_value *x = a->x;
    enum ir_type type = x->type, wide = ir_type_size(type) <= 2 ? IR_I32 : type;

    if (!ir_type_is_integer(type))
        return NULL;
    x = ir_build_cast(a->b, x, wide);
    if (ir_is(a->node, "Relu"))
        x = pick(a->b, "Greater", x, ir_build_scalar(a->b, wide, 0));
    for (int i = 1; i < a->node->input_count; i++)
        x = pick(a->b,
            ir_has_trait(a->node, IR_TAKES_SMALLEST) || (ir_is(a->node, "Clip") && i == 2)
                ? "Less"
                : "Greater",
            x, ir_build_cast(a->b, ir_input(a->node, i), wide));
    return ir_build_cast(a->b, x, type);
}

/* All ones less x never borrows. */
static struct ir_value *invert_by_subtraction(struct ir_attempt *a)
{
    struct ir_value *x = a->x, *ones = ir_build_zeros(a->b, x->type, IR_SCALAR);

    if (ones != NULL)
        memset(ones->data, 0xff, ir_type_size(x->type));
    return IR_OP(a->b, "Sub", ones, x);
}

/* Variants: a constant or narrow exponent takes the base's type; otherwise the two meet in float64.
 */
static struct ir_value *match_exponent(struct ir_attempt *a)
{
    struct ir_value *exponent = a->node->inputs[1];
    enum ir_type type = a->variant == 0 ? a->x->type : IR_F64;
    bool is_real = ir_type_is_float(a->x->type);
    bool fits = ir_is_constant(exponent) || ir_type_size(exponent->type) < ir_type_size(a->x->type);

    if ((is_real && exponent->type == a->x->type) || (a->variant == 0 && !(is_real && fits)))
        return NULL;

    struct ir_value *base = ir_build_cast(a->b, a->x, type);
    return ir_build_cast(
        a->b, IR_OP(a->b, "Pow", base, ir_build_cast(a->b, exponent, type)), a->x->type);
}

/* Integers are scaled in float64. */
static struct ir_value *gemm_as_matmul(struct ir_attempt *a)
{
    struct ir_product_form form = ir_product_form(a->node);
    struct ir_value *sides[2], *third = ir_input(a->node, 2);
    enum ir_type type = a->x->type;
    enum ir_type scaled =
        ir_type_is_float(type) || (form.alpha == 1 && form.beta == 1) ? type : IR_F64;

    for (int i = 0; i < 2; i++)
        sides[i] = ir_build_swapped(a->b, a->node->inputs[i], 0, form.transposes[i]);

    struct ir_value *y = ir_build_cast(a->b, IR_OP(a->b, "MatMul", sides[0], sides[1]), scaled);

    y = ir_build_scaled(a->b, y, form.alpha);
    if (third != NULL)
        y = IR_OP(
            a->b, "Add", y, ir_build_scaled(a->b, ir_build_cast(a->b, third, scaled), form.beta));
    return ir_build_cast(a->b, y, type);
}

/* `narrow` tells the types that are widened. float32 holds all their values. */
static struct ir_value *widened(struct ir_attempt *a, bool (*narrow)(enum ir_type type))
{
    const struct ir_node *node = a->node;
    struct ir_value **inputs = IR_NEW(a->b->graph->arena, struct ir_value *, node->input_count);
    bool changes = false;

    if (ir_has_trait(node, IR_CONTROLS | IR_RANDOM | IR_CONVERTS_CODES | IR_MULTIPLIES_CODES)
        || ir_is(node, "Cast") || ir_is(node, "BitCast"))
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        struct ir_value *input = node->inputs[i];

        inputs[i] =
            input != NULL && narrow(input->type) ? ir_build_cast(a->b, input, IR_F32) : input;
        changes |= inputs[i] != input;
    }
    a->b->keep_constant_nodes = true;
    if (!changes || ir_rebuild_without(a, node->input_count, inputs, NULL) == NULL)
        return NULL;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        a->results[i]->shape = node->outputs[i]->shape;
        a->results[i] = ir_build_cast(a->b, a->results[i], node->outputs[i]->type);
    }
    return a->results[0];
}

static bool is_bfloat16(enum ir_type type)
{
    return type == IR_BF16;
}

static bool is_byte(enum ir_type type)
{
    return ir_type_size(type) == 1;
}

static struct ir_value *widen_bfloat16(struct ir_attempt *a)
{
    return widened(
        a, ir_has_trait(a->node, IR_POOLS) && is_byte(a->x->type) ? is_byte : is_bfloat16);
}

static struct ir_value *widen_halves(struct ir_attempt *a)
{
    return widened(a, ir_type_is_half);
}

const struct ir_decomposition ir_type_forms[] = {
    {"compute-in-int32", "arithmetic on narrow integers is done in int32",
        "Add Sub Mul Div ReduceMax ReduceMin", compute_in_int32, IR_GENERAL | IR_ANY_SHAPES},
    {"select-extremes", "Max, Min, Clip and Relu of integers become comparisons and Wheres",
        "Max Min Clip Relu", select_extremes, IR_GENERAL | IR_ANY_SHAPES},
    {"invert-by-subtraction", "BitwiseNot becomes a Sub from all ones", "BitwiseNot",
        invert_by_subtraction, IR_GENERAL | IR_ANY_SHAPES},
    {"match-exponent", "a base and an exponent take one type", "Pow", match_exponent,
        IR_GENERAL | IR_ANY_SHAPES | IR_NEEDS_FLOATS, 2},
    {"gemm-as-matmul", "a Gemm of any type becomes a MatMul and an Add", "Gemm", gemm_as_matmul,
        IR_GENERAL},
    {"widen-bfloat16", "work on bfloat16, or a pool of bytes, is done in float32", NULL,
        widen_bfloat16, IR_GENERAL | IR_ANY_SHAPES | IR_NEEDS_FLOATS},
    {0},
};

/* Last in the table, since most operators have a form that stays in float16. */
const struct ir_decomposition ir_half_forms[] = {
    {"widen-halves", "work on 16-bit floats is done in float32", NULL, widen_halves,
        IR_COSTLY | IR_ANY_SHAPES},
    {0},
};
