/* Formats, multipliers, and the fixed-point forms of elementwise arithmetic. */
#include "libcommon/program/integer.h"

#include <math.h>

#include "libcommon/graph/stage.h"
#include "libcommon/ops/op.h"
#include "libcommon/ops/window.h"

static int32_t portable_type(enum ir_type type)
{
    static const int32_t types[IR_TYPE_LIMIT] = {[IR_I8] = IRK_I8,
        [IR_I4] = IRK_I8,
        [IR_U8] = IRK_U8,
        [IR_U4] = IRK_U8,
        [IR_I16] = IRK_I16,
        [IR_U16] = IRK_U16,
        [IR_I32] = IRK_I32,
        [IR_I64] = IRK_I64,
        [IR_BOOL] = IRK_BOOL,
        [IR_U32] = IRK_U32,
        [IR_U64] = IRK_U64,
        [IR_F16] = IRK_F16,
        [IR_BF16] = IRK_BF16,
        [IR_F64] = IRK_F64};

    return types[type];
}

struct irk_format ir_format_of(const struct ir_value *value)
{
    const struct ir_type_info *info = ir_type_info(ir_stored_type(value));
    struct irk_format format = {.type = portable_type(ir_stored_type(value))};

    if (format.type != IRK_F32) {
        format.low = (int32_t)fmax(info->lowest, INT32_MIN);
        format.high = (int32_t)fmin(info->highest, INT32_MAX);
    }
    if (value->quant != NULL) {
        format.scale = value->quant->scales[0];
        format.zero_point = value->quant->zero_points[0];
    }
    return format;
}

static struct irk_format clamped_format(const struct ir_value *value, float low, float high)
{
    struct irk_format format = ir_format_of(value), clamped = format;
    float (*nearest)(float) = ir_is_fixed_point(value->graph) ? roundf : nearbyintf;

    if (value->quant != NULL) {
        clamped.low = irk_nearest_code(&format, nearest(low / format.scale));
        clamped.high = irk_nearest_code(&format, nearest(high / format.scale));
    }
    return clamped;
}

struct irk_format ir_layer_output_format(const struct ir_layer *layer)
{
    return clamped_format(layer->outputs.items[0], layer->low, layer->high);
}

const float *ir_constant_reals(struct ir_arena *arena, const struct ir_value *constant)
{
    struct ir_tensor reals = {IR_F32, constant->shape, NULL};
    bool coded = constant->quant != NULL && constant->codes != NULL;

    if (!coded && constant->type == IR_F32)
        return constant->data;
    reals.data = IR_NEW(arena, float, ir_tensor_elements(&reals));
    if (coded)
        ir_dequantize(constant->quant, constant->codes, &reals);
    else
        ir_tensor_convert(&constant->tensor, &reals);
    return reals.data;
}

struct irk_multiplier ir_multiplier_of(double real)
{
    int shift = 0;
    double scaled = isfinite(real) ? round(ldexp(frexp(real, &shift), 31)) : 0;

    if (scaled > INT32_MAX) {
        scaled /= 2;
        shift++;
    }
    if (shift < -31)
        return (struct irk_multiplier){0, 0};
    if (shift > 30)
        return (struct irk_multiplier){real < 0 ? -INT32_MAX : INT32_MAX, 30};
    return (struct irk_multiplier){(int32_t)scaled, shift};
}

enum irk_rounding ir_rounding_of(const struct ir_graph *graph)
{
    if (!ir_is_fixed_point(graph))
        return IRK_ROUND_FLOAT;
    return graph->arithmetic.rescale == IR_RESCALE_SINGLE_ROUNDING ? IRK_ROUND_ONCE
                                                                   : IRK_ROUND_TWICE;
}

/* Both operands go to half of the coarser grid, with room to spare, and meet there. */
static void plan_sum(struct irk_binary_fixed *sum)
{
    struct irk_fixed_binary *scaling = &sum->scaling;
    bool wide = irk_size(sum->left.type) > 1 || irk_size(sum->right.type) > 1;
    double common = 2 * (double)fmaxf(sum->left.scale, sum->right.scale), unit;

    if (sum->operation == IRK_SQUARED_DIFFERENCE)
        scaling->headroom = wide ? 0 : 7;
    else if (wide)
        scaling->headroom = sum->left.zero_point == 0 && sum->right.zero_point == 0 ? 15 : 14;
    else
        scaling->headroom = 20;
    scaling->left = ir_multiplier_of(sum->left.scale / common);
    scaling->right = ir_multiplier_of(sum->right.scale / common);
    unit = ldexp(common, -scaling->headroom);
    if (sum->operation == IRK_SQUARED_DIFFERENCE)
        unit *= unit;
    scaling->result = ir_multiplier_of(unit / sum->output.scale);
}

/* With scales that are powers of two, each operand is shifted to the output's grid by itself. */
static void plan_shifted_sum(struct irk_binary_fixed *sum)
{
    double left = round(log2((double)sum->left.scale / sum->output.scale)),
           right = round(log2((double)sum->right.scale / sum->output.scale));

    if (fmax(left, right) <= 0 && fmin(left, right) >= -31
        && fabs(log2((double)sum->left.scale / sum->output.scale) - left) < 2e-3
        && fabs(log2((double)sum->right.scale / sum->output.scale) - right) < 2e-3)
        sum->scaling = (struct irk_fixed_binary){IRK_ROUND_TWICE, 0, {INT32_MAX, (int32_t)left},
            {INT32_MAX, (int32_t)right}, {INT32_MAX, 0}};
}

/* The importer marks such a sum, which irquant may since have moved to other grids. */
static bool shifts_operands(const struct ir_node *node, const struct irk_binary_fixed *sum)
{
    return sum->operation <= IRK_SUB && node->graph->arithmetic.rescale == IR_RESCALE_LITERT
        && sum->left.type == IRK_I16 && sum->right.type == IRK_I16 && sum->output.type == IRK_I16
        && ir_doc_bool(ir_node_section(node, IR_STAGE_SOURCE), "shifts_operands", false);
}

static void plan_product(struct irk_binary_fixed *product)
{
    double left = product->left.scale, right = product->right.scale, output = product->output.scale;

    product->scaling.left = ir_multiplier_of(left / output);
    product->scaling.result = ir_multiplier_of(
        product->operation == IRK_DIV ? left / (right * output) : left * right / output);
}

/* Its index among `operators`, which may have gaps; -1 for none. */
static int find_operator(const struct ir_node *node, const char *const *operators, int count)
{
    while (--count >= 0 && (operators[count] == NULL || !ir_is(node, operators[count])))
        continue;
    return count;
}

/* LiteRT rounds both sides to 1/256 first, but for 16-bit codes that it puts in order. */
static bool plan_comparison(const struct ir_node *node, struct irk_binary_fixed *comparison)
{
    static const char *const operators[] = {[IRK_BELOW] = "Less",
        [IRK_EQUAL] = "Equal",
        [IRK_BELOW | IRK_EQUAL] = "LessOrEqual",
        [IRK_ABOVE] = "Greater",
        [IRK_ABOVE | IRK_EQUAL] = "GreaterOrEqual"};
    int outcomes = find_operator(node, operators, IR_COUNT(operators));

    if (outcomes < 0 || node->graph->arithmetic.rescale != IR_RESCALE_LITERT
        || (outcomes != IRK_EQUAL && ir_type_size(node->inputs[0]->quant->type) > 1))
        return false;
    *comparison = (struct irk_binary_fixed){.operation = IRK_COMPARE + outcomes,
        .scaling = {IRK_ROUND_TWICE, 8, ir_multiplier_of(node->inputs[0]->quant->scales[0]),
            ir_multiplier_of(node->inputs[1]->quant->scales[0])},
        .left = ir_format_of(node->inputs[0]),
        .right = ir_format_of(node->inputs[1]),
        .output = ir_format_of(node->outputs[0])};
    return true;
}

/* Two numbers with 15 fraction bits are multiplied to one such, and that is rounded to a byte. */
static bool narrows_fractions(const struct ir_graph *graph, const struct irk_binary_fixed *product)
{
    return graph->arithmetic.rescale == IR_RESCALE_LITERT && product->operation == IRK_MUL
        && product->left.type == IRK_I16 && product->right.type == IRK_I16
        && irk_size(product->output.type) == 1
        && product->left.scale * product->right.scale == 0x1p-23f * product->output.scale;
}

bool ir_fixed_operation_of(const struct ir_layer *layer, struct irk_binary_fixed *operation)
{
    static const char *const operators[] = {[IRK_ADD] = "Add",
        [IRK_SUB] = "Sub",
        [IRK_MUL] = "Mul",
        [IRK_DIV] = "Div",
        [IRK_PRELU] = "PRelu"};
    const struct ir_node *head = layer->head;
    const struct ir_graph *graph = head->graph;
    int found = find_operator(head, operators, IR_COUNT(operators));

    if (!ir_has_plain_grid(ir_input(head, 0)) || !ir_has_plain_grid(ir_input(head, 1)))
        return false;
    if (found < 0)
        return plan_comparison(head, operation);
    if (!ir_has_plain_grid(layer->outputs.items[0]))
        return false;
    if (found < IRK_MUL ? graph->arithmetic.add != IR_IN_FIXED_POINT : !ir_is_fixed_point(graph))
        return false;
    *operation = (struct irk_binary_fixed){
        .operation = layer->kind == IR_LAYER_OTHER ? IRK_SQUARED_DIFFERENCE : found,
        .scaling.rounding =
            ir_rounding_of(graph) == IRK_ROUND_ONCE ? IRK_ROUND_ONCE : IRK_ROUND_TWICE,
        .left = ir_format_of(head->inputs[0]),
        .right = ir_format_of(head->inputs[1]),
        .output = ir_layer_output_format(layer),
    };
    (found < IRK_MUL ? plan_sum : plan_product)(operation);
    if (shifts_operands(head, operation))
        plan_shifted_sum(operation);
    if (narrows_fractions(graph, operation))
        operation->scaling.result = (struct irk_multiplier){1 << 16, -8};
    return true;
}

int ir_fixed_rectifier_of(const struct ir_node *node, struct irk_binary_fixed *operation)
{
    const struct ir_value *input = ir_input(node, 0), *output = ir_output(node, 0);
    bool regrids = ir_is(node, "Identity") || ir_has_trait(node, IR_RESHAPES);
    float low = -INFINITY, high = INFINITY;

    if (!ir_is_fixed_point(node->graph) || !ir_has_plain_grid(input) || !ir_has_plain_grid(output))
        return 0;
    if (!regrids && !ir_is(node, "LeakyRelu") && !ir_is(node, "Abs")
        && !ir_clamp_of(node, &low, &high))
        return 0;

    float slope = ir_is(node, "LeakyRelu") ? ir_get_float(node, "alpha") : 1;

    *operation = (struct irk_binary_fixed){
        .operation = IRK_PRELU,
        .scaling.rounding = ir_rounding_of(node->graph),
        .left = ir_format_of(input),
        .right = {.type = IRK_I8, .scale = fabsf(slope)},
        .output = clamped_format(output, low, high),
    };
    plan_product(operation);
    return ir_is(node, "Abs") || slope < 0 ? -1 : 1;
}
