#include "libcommon/simplify/formula.h"

#include <math.h>

enum { MAX_DEPTH = 4 };

bool ir_real_scalar(const struct ir_value *value, double *number)
{
    return ir_plain_constant(value) != NULL && ir_type_is_float(value->type)
        && ir_constant_scalar(value, number);
}

bool ir_is_about(double number, double exact, enum ir_type type)
{
    return fabs(number - exact) <= fabs(exact) * (type == IR_F16 ? 1e-3 : 2e-5);
}

struct ir_value *ir_without_addend(const struct ir_value *value, double *addend)
{
    const struct ir_node *sum = ir_inner(value, "Add", 1);

    for (int side = 0; sum != NULL && side < 2; side++)
        if (ir_real_scalar(sum->inputs[side], addend))
            return sum->inputs[1 - side];
    return NULL;
}

static void multiply(struct ir_factors *product, struct ir_value *value, int depth);

static bool open_node(struct ir_factors *product, const struct ir_node *node, int depth)
{
    double number;

    if (ir_is(node, "Mul")) {
        multiply(product, node->inputs[0], depth + 1);
        multiply(product, node->inputs[1], depth + 1);
    } else if (ir_is(node, "Neg")) {
        product->coefficient *= -1;
        multiply(product, node->inputs[0], depth + 1);
    } else if (ir_is(node, "Div") && ir_real_scalar(node->inputs[1], &number)) {
        product->coefficient /= number;
        multiply(product, node->inputs[0], depth + 1);
    } else if (ir_is(node, "Pow") && ir_plain_constant(node->inputs[1]) != NULL
        && ir_constant_scalar(node->inputs[1], &number) && (number == 2 || number == 3)) {
        for (int i = 0; i < (int)number; i++)
            multiply(product, node->inputs[0], MAX_DEPTH);
    } else {
        return false;
    }
    return true;
}

static void multiply(struct ir_factors *product, struct ir_value *value, int depth)
{
    double number;

    if (ir_real_scalar(value, &number))
        product->coefficient *= number;
    else if (depth < MAX_DEPTH && open_node(product, ir_inner(value, NULL, 1), depth))
        return;
    else if (product->count >= 0 && product->count < IR_MAX_FACTORS)
        product->factors[product->count++] = value;
    else
        product->count = -1;
}

struct ir_factors ir_product_of(struct ir_value *value)
{
    struct ir_factors product = {.coefficient = 1, .count = value != NULL ? 0 : -1};

    if (value != NULL)
        multiply(&product, value, 0);
    return product;
}

struct ir_factors ir_product_at(const struct ir_node *node)
{
    struct ir_factors product = {.coefficient = 1};

    open_node(&product, node, 0);
    return product;
}

bool ir_is_monomial(struct ir_value *value, double coefficient, const struct ir_value *x, int power)
{
    struct ir_factors product = ir_product_of(value);

    for (int i = 0; i < product.count; i++)
        if (product.factors[i] != x)
            return false;
    return product.count == power && ir_is_about(product.coefficient, coefficient, x->type);
}
