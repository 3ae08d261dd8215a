/* An Einsum's equation, and its steps as matrix products. */
#ifndef IR_OPS_EINSUM_H
#define IR_OPS_EINSUM_H

#include "libcommon/ops/call.h"

/* A label is a letter's code, or below IR_MAX_RANK the place of one of the ellipsis's axes. */
enum { IR_LABEL_LIMIT = 128, IR_MOST_OPERANDS = 64 };

struct ir_term {
    int rank;
    int labels[2 * IR_MAX_RANK];
};

struct ir_equation {
    struct ir_term operands[IR_MOST_OPERANDS], result;
    int count;
    int64_t sizes[IR_LABEL_LIMIT];
    int last_use[IR_LABEL_LIMIT]; /* the last operand that has it; `count` if the result does */
};

/* One product: [batch, rows, summed] by [batch, summed, columns]. */
struct ir_pairing {
    struct ir_term batch, rows, summed, columns;
    struct ir_term left, right, result;
};

/* Every input's rank is known. */
bool ir_read_equation(const struct ir_call *call, struct ir_equation *equation);
/* The product of two terms, of which the second is operand `step`. */
bool ir_pair_terms(const struct ir_call *call, const struct ir_equation *equation,
    const struct ir_term *const *terms, int step, struct ir_pairing *pair);
/* -1 when the term lacks it. */
int ir_place_of_label(const struct ir_term *term, int label);
struct ir_shape ir_term_shape(const struct ir_equation *equation, const struct ir_term *term);
int64_t ir_term_size(const struct ir_equation *equation, const struct ir_term *term);

#endif
