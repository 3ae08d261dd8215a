/* Reading and writing TFLite models. */
#ifndef IR_FORMATS_TFLITE_H
#define IR_FORMATS_TFLITE_H

#include "formats/file/file.h"
#include "libcommon/graph/graph.h"

/*
 * The two steps of cmd/shared/import.h. The first gives an empty graph the inputs of the signature
 * that its source section names, or else of the first subgraph. `bytes` must outlive the graph.
 */
bool ir_tflite_parse(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error);
/* Adds the operators and the outputs, once the inputs' shapes are static. */
bool ir_tflite_translate(
    const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error);

struct ir_tflite_options {
    ir_string_list channels_last; /* the inputs and outputs of four axes that become NHWC */
    bool float_form; /* no quantization, but for the clamps that stood for activations */
};

/*
 * Writes the file atomically; NULL or "-" is standard output. The graph does not change. Status 1
 * for a node that builtin operators cannot express.
 */
bool ir_tflite_write(const struct ir_graph *graph, const char *path,
    const struct ir_tflite_options *options, struct ir_error *error);

/* The builtin that this operator of the IR mostly becomes. NULL if it has none of its own. */
const char *ir_tflite_builtin_for(const char *op_type);

#endif
