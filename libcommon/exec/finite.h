/* Finding NaN and infinity. */
#ifndef IR_EXEC_FINITE_H
#define IR_EXEC_FINITE_H

#include "libcommon/graph/tensor.h"

/* True of any tensor that holds no floats. */
bool ir_all_finite(const struct ir_tensor *tensor);

#endif
