/* How much of a quantized graph really works on integers, by the layers that will run. */
#ifndef IR_QUANT_FIGURES_H
#define IR_QUANT_FIGURES_H

#include "libcommon/layers/layer.h"
#include "libcommon/quant/scheme.h"

/* Of all MACs. Where the scheme quantizes only weights, those on float weights. */
double ir_float_mac_share(const struct ir_graph *graph, const struct ir_scheme *scheme);

/* Stores the widths that carry the most MACs, and the share that is done wholly on integers. */
void ir_record_widths(struct ir_graph *graph);

/* The layers that compute in float and are not on the host. */
ir_layer_list ir_float_layers(struct ir_arena *arena, const struct ir_graph *graph);

#endif
