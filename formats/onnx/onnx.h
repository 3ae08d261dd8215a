/* Reading and writing ONNX models. */
#ifndef IR_FORMATS_ONNX_H
#define IR_FORMATS_ONNX_H

#include "formats/file/file.h"
#include "libcommon/graph/graph.h"

enum { IR_ONNX_OLDEST_READ = 7, IR_ONNX_OLDEST_WRITTEN = 11, IR_ONNX_NEWEST = 29 };

/*
 * An import has three steps. The first fills an empty graph with the nodes as written, from bytes
 * that outlive it; the inputs' shapes can then be set. The second infers shapes, translates the
 * opset and folds quantization. The third finishes what needed shapes that only simplification
 * finds.
 */
bool ir_onnx_parse(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error);
bool ir_onnx_translate(
    const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error);
bool ir_onnx_settle(struct ir_graph *graph, struct ir_error *error);

/* The symbol that the source gave this dimension, or "". */
const char *ir_onnx_dimension_name(const struct ir_value *value, int axis);

/* A TensorProto, as in a .pb file. The data may lie in `bytes`. `name` may be NULL. */
bool ir_onnx_tensor_decode(struct ir_arena *arena, const struct ir_bytes *bytes,
    struct ir_tensor *tensor, const char **name, struct ir_error *error);

/*
 * All zeros is the default: QDQ where quantized, at the target's newest opset or else the source's,
 * raised as far as the graph needs.
 */
struct ir_onnx_options {
    int opset; /* exactly this one, or status 1 */
    int max_opset; /* without `opset`: status 1 where the graph needs more */
    int max_ir_version; /* the IR version is the lowest that the opset allows, cut down to this */
    bool float_form; /* no quantization, but for the clamps that stood for activations */
    bool keep_integer_ports; /* in the float form, through a QuantizeLinear or DequantizeLinear */
    bool external_data; /* the weights go into PATH.data whatever their size */
    /* Filled in when not NULL. */
    int *opset_written;
    const char **data_file; /* the name of the weights' file beside the model, or NULL for none */
    struct ir_arena *arena; /* for `data_file` */
};

/*
 * Ahead of writing segments as models: a tensor of unknown rank then crosses between them as two
 * vectors, NAME_elements and NAME_shape. `opset` is as in the options.
 */
bool ir_onnx_give_ranks(struct ir_graph *graph, int opset, struct ir_error *error);

/*
 * Writes the file atomically; NULL or "-" is standard output. The graph does not change. The
 * weights of a model of over 2 GB go into PATH.data, so such a model needs a path.
 */
bool ir_onnx_write(const struct ir_graph *graph, const char *path,
    const struct ir_onnx_options *options, struct ir_error *error);

#endif
