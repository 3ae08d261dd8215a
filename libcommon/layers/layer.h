/*
 * A graph as a device runs it: each layer is one kernel call, and only the layers' outputs take
 * memory. irsim, irmap and ir2c all start from this, which is why they agree.
 */
#ifndef IR_LAYERS_LAYER_H
#define IR_LAYERS_LAYER_H

#include "libcommon/graph/graph.h"

enum ir_layer_kind {
    IR_LAYER_CONV,
    IR_LAYER_DEPTHWISE,
    IR_LAYER_DENSE, /* Gemm or MatMul with constant weights */
    IR_LAYER_PRODUCT, /* a matrix product of two activations */
    IR_LAYER_POOL, /* global pools and means too */
    IR_LAYER_UNARY, /* on codes, a table */
    IR_LAYER_BINARY,
    IR_LAYER_SOFTMAX,
    IR_LAYER_RESIZE,
    IR_LAYER_VIEW, /* the same bytes under another shape */
    IR_LAYER_MOVE, /* Concat, Slice, Transpose, Pad and the like */
    IR_LAYER_OTHER,
};

/*
 * What is folded into a head, through values that nothing else reads:
 *   - into an integer OTHER, the activation of a ConvTranspose or a normalization, or the square
 *     of a difference;
 *   - a Relu or Clip, into CONV, DEPTHWISE, DENSE, PRODUCT and BINARY;
 *   - before that, the Add of a bias into an integer DENSE that has none;
 *   - into an integer UNARY on 8-bit codes, every elementwise node that depends on its input alone.
 */
struct ir_layer {
    enum ir_layer_kind kind;
    struct ir_node *head; /* does the work */
    ir_node_list nodes; /* the head, and what is folded into it */
    ir_value_list inputs; /* no constants; each once, in the order of the head's inputs */
    ir_value_list outputs;
    /*
     * It reads codes, and its result is defined bit for bit by its program (program.h). Only a
     * convolution's or a product's output may then be float. Otherwise it works on reals,
     * converting at its edges.
     */
    bool integer;
    float low, high; /* a folded Relu or Clip; infinite when there is none */
    bool in_place; /* the output may take the memory of an input of its size that dies here */
    int64_t scratch_bytes; /* what the portable kernel borrows while it runs */
    int64_t weight_bytes; /* constants as a device stores them */
    int64_t call_bytes; /* an estimate of the flash for its kernel calls and their descriptions */
    uint64_t kernels; /* a bit for each `ir_kernel_at` that it calls */
};

typedef IR_LIST(struct ir_layer) ir_layer_list;

/* In the graph's order. No layer spans two segments. */
ir_layer_list ir_graph_layers(struct ir_arena *arena, const struct ir_graph *graph);
/* The same, but values marked in `kept` (by id; may be NULL) are never folded away. */
ir_layer_list ir_graph_layers_keeping(
    struct ir_arena *arena, const struct ir_graph *graph, const bool *kept);

/* Of a layer that held this node alone. */
enum ir_layer_kind ir_layer_kind_of(const struct ir_node *node);

/* NULL if the portable kernels can run the node, and so ir2c can write it; otherwise why not. */
const char *ir_portable_obstacle(struct ir_arena *arena, const struct ir_node *node);
/* Whether it computes floats, whose last bits depend on the kernel. */
bool ir_layer_rounds_floats(const struct ir_layer *layer);

#endif
