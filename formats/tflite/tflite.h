/* Reading TFLite models. The two steps are those of cmd/shared/import.h. */
#ifndef IR_FORMATS_TFLITE_H
#define IR_FORMATS_TFLITE_H

#include "formats/file/file.h"
#include "libcommon/graph/graph.h"

/*
 * Gives an empty graph the inputs of the signature that its source section names, or else of the
 * first subgraph. `bytes` must outlive the graph.
 */
bool ir_tflite_parse(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error);
/* Adds the operators and the outputs, once the inputs' shapes are static. */
bool ir_tflite_translate(
    const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error);

#endif
