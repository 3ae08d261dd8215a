/* Operators and forms that the IR lacks, and that an import writes with those that it has. */
#ifndef IR_FORMATS_ONNX_REWRITING_H
#define IR_FORMATS_ONNX_REWRITING_H

#include "formats/onnx/tensor.h"
#include "formats/onnx/versions.h"
#include "libcommon/ops/expand.h"

struct ir_onnx_rewriting {
    const char *op;
    int since_opset;
    int inputs; /* the first this many must be there */
    /* Replaces or changes the node, or leaves it as it is. */
    bool (*apply)(struct ir_builder *b, struct ir_node *node);
};

/* Each ends with a NULL `op`. The last is for QONNX's domains. */
extern const struct ir_onnx_rewriting ir_onnx_newer_operators[], ir_onnx_newer_forms[],
    ir_onnx_retired_operators[], ir_onnx_qonnx_operators[];

#define IR_ONNX_MALFORMED(b, ...) ir_reject((b)->error, (b)->source, IR_ONNX_INVALID, __VA_ARGS__)

/* float16 and bfloat16 become float32. NULL stays NULL. */
struct ir_value *ir_onnx_widened(struct ir_builder *b, struct ir_value *x);
/* Replaces the source by `result`, cast to the type of its input 0. */
bool ir_onnx_replace_narrowed(struct ir_builder *b, struct ir_value *result);

#endif
