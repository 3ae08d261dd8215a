/* Making a graph smaller. Its outputs keep their names, order and values. */
#ifndef IR_SIMPLIFY_SIMPLIFY_H
#define IR_SIMPLIFY_SIMPLIFY_H

#include "libcommon/simplify/rule.h"

struct ir_simplify_options {
    ir_string_list keep; /* tensors, or nodes for their outputs; an unknown name is status 2 */
};

/* The check that ir_simplify makes of them, for an import that does not simplify. */
bool ir_check_kept_names(const struct ir_graph *graph, const struct ir_simplify_options *options,
    struct ir_error *error);

/* Each takes a sorted graph whose shapes are inferred, and refines those that folding reveals. */

/* Everything below, and the fusions. */
bool ir_simplify(
    struct ir_graph *graph, const struct ir_simplify_options *options, struct ir_error *error);

/* Constants, shapes, constant branches and loops, sequences, and dead nodes. */
bool ir_fold_constants(struct ir_graph *graph, struct ir_error *error);

/*
 * Drops and merges Reshapes and Transposes, and changes the layout of the operators between
 * Transposes where that leaves fewer. Results stay the same, and nodes that are placed on the
 * host stay as they are.
 */
bool ir_cancel_transposes(struct ir_graph *graph, struct ir_error *error);

#endif
