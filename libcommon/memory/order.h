/* An order of the layers that needs little memory. */
#ifndef IR_MEMORY_ORDER_H
#define IR_MEMORY_ORDER_H

#include "libcommon/layers/layer.h"

/* Moves the nodes: segment by segment, and never to a higher peak than their order had. */
void ir_order_layers(struct ir_graph *graph, ir_layer_list unordered);

#endif
