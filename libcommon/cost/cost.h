/*
 * Quick estimates in seconds, for choosing where a node should run. They need no mapping, judge
 * float tensors as they will be once quantized, and are 0 where shapes are not static.
 */
#ifndef IR_COST_COST_H
#define IR_COST_COST_H

#include "libcommon/target/target.h"

double ir_cost_on_accelerator(const struct ir_machine *machine, const struct ir_node *node);
/* In float, unless the node is already quantized. */
double ir_cost_on_host(const struct ir_machine *machine, const struct ir_node *node);
/* Converting one tensor and moving it between host and accelerator, either way. */
double ir_cost_of_transfer(const struct ir_machine *machine, const struct ir_value *value);
/* What each accelerator segment costs to start, whatever its size. */
double ir_cost_of_call(const struct ir_machine *machine);

#endif
