/* Whether a model has its own way with a value that is missing. */
#ifndef IR_EXEC_MISSING_H
#define IR_EXEC_MISSING_H

#include "libcommon/graph/graph.h"

/*
 * True when NaN in this column of the input's rows is filled in, or reaches only trees that say
 * where it goes. No layer or output may get it, since a Relu or an ArgMax would hide it.
 */
bool ir_takes_missing(const struct ir_value *input, int64_t column, int64_t width);

#endif
