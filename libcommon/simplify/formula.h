/* Reading arithmetic that exporters spell in many orders. */
#ifndef IR_SIMPLIFY_FORMULA_H
#define IR_SIMPLIFY_FORMULA_H

#include "libcommon/simplify/pattern.h"

enum { IR_MAX_FACTORS = 4 };

struct ir_factors {
    double coefficient;
    int count; /* -1 when there are too many */
    struct ir_value *factors[IR_MAX_FACTORS];
};

/* Opens Mul, Neg, Div by a scalar, and Pow by 2 or 3, as far as nothing else reads them. */
struct ir_factors ir_product_of(struct ir_value *value);
/* The same for a rule's root, whose result anything may read. */
struct ir_factors ir_product_at(const struct ir_node *node);
/* Whether the value is `coefficient * x ^ power`. */
bool ir_is_monomial(
    struct ir_value *value, double coefficient, const struct ir_value *x, int power);

/* A plain float constant of one element. */
bool ir_real_scalar(const struct ir_value *value, double *number);
/* For a private `y + scalar`, in either order: y. NULL otherwise. */
struct ir_value *ir_without_addend(const struct ir_value *value, double *addend);
/* Equal but for the digits that `type` keeps and that people type. */
bool ir_is_about(double number, double exact, enum ir_type type);

#endif
