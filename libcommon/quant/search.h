/* Trying choices and keeping those that measure best on samples held out of calibration. */
#ifndef IR_QUANT_SEARCH_H
#define IR_QUANT_SEARCH_H

#include "libcommon/quant/draft.h"

/*
 * Fills `outcome`, whose arena the caller sets, from a draft that has no statistics yet. A named
 * method keeps its range rule, and only gains the promotions that `min_sqnr` needs.
 */
bool ir_search_choices(
    struct ir_outcome *outcome, const struct ir_draft *draft, struct ir_error *error);

/* The same for a named method, or where there are no samples. */
bool ir_apply_named_method(
    struct ir_outcome *outcome, struct ir_draft *draft, struct ir_error *error);

#endif
