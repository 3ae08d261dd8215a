/* What the user asked of irquant, kept in the IR for a stage that quantizes again. */
#ifndef IR_QUANT_OPTIONS_H
#define IR_QUANT_OPTIONS_H

#include "libcommon/quant/quantize.h"

void ir_quantize_options_store(struct ir_graph *graph, const struct ir_quantize_options *options);
/* Without samples. Its texts live as long as the graph. */
struct ir_quantize_options ir_quantize_options_of(const struct ir_graph *graph);

#endif
