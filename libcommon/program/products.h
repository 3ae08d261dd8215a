/* What recurrent layers and Fourier transforms borrow from dense ones. */
#ifndef IR_PROGRAM_PRODUCTS_H
#define IR_PROGRAM_PRODUCTS_H

#include "libcommon/program/integer_filter.h"
#include "libcommon/program/lowering.h"

/* Constant weights for a kernel that works on reals. They stay codes if they have any. */
struct irk_weights ir_real_weights(struct ir_lowering *l, const struct ir_filter *filter);
/* What takes a sum of reals to the layer's output. */
struct irk_rescale ir_real_rescale(struct ir_lowering *l, const struct ir_layer *layer);
/* The sum's own, once its arrays are recorded. */
struct irk_rescale ir_kept_rescale(struct ir_lowering *l, const struct ir_weighted_sum *sum);

#endif
