/* Failures that name a node as its user knows it. */
#ifndef IR_GRAPH_FAILURE_H
#define IR_GRAPH_FAILURE_H

#include "libcommon/base/error.h"

struct ir_node;

/* These return false, so that `return ir_fail(...)` reads well. `node` and `fix` may be NULL. */

/* Status 1. */
bool ir_fail(struct ir_error *error, const struct ir_node *node, const char *fix,
    const char *format, ...) IR_PRINTF(4, 5);
/* Status 2. */
bool ir_reject(struct ir_error *error, const struct ir_node *node, const char *fix,
    const char *format, ...) IR_PRINTF(4, 5);

#endif
