/* How operators differ between opsets, and the translations to and from the IR's one form. */
#ifndef IR_FORMATS_ONNX_VERSIONS_H
#define IR_FORMATS_ONNX_VERSIONS_H

#include "formats/onnx/onnx.h"
#include "libcommon/ops/op.h"

/* Those that took `axes` as an attribute for longer than ReduceSum did. */
#define IR_ONNX_LATE_REDUCTIONS \
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd " \
    "ReduceSumSquare"

enum ir_onnx_operand { IR_ONNX_INTS, IR_ONNX_INT, IR_ONNX_ONE_INT, IR_ONNX_REAL, IR_ONNX_ELEMENT };

/* An attribute that is an input from `opset` on. */
struct ir_onnx_moved {
    const char *op;
    int opset;
    const char *attribute;
    int input;
    enum ir_onnx_operand operand;
};

/* Ends with a NULL `op`. */
extern const struct ir_onnx_moved ir_onnx_moved_attributes[];

/* False behind a carried operator, where inference has checked nothing. */
bool ir_onnx_has_typed_inputs(const struct ir_node *node);
/* Counts a negative axis from the end. IR_UNKNOWN when that needs an unknown rank. */
int64_t ir_onnx_axis(int64_t axis, int rank);
/* The next node of a walk that also visits those that replace `node`, which came after `previous`.
 */
struct ir_node *ir_onnx_resume(
    const struct ir_graph *graph, const struct ir_node *node, const struct ir_node *previous);

/*
 * Gives a node of `opset`, whose inputs are inferred, the IR's form. It may replace the node by
 * others, which are inferred.
 */
bool ir_onnx_upgrade(struct ir_node *node, int opset, struct ir_error *error);
/* The same for what the IR lacks: newer opsets' and retired operators, and QONNX's quantizers. */
bool ir_onnx_rewrite(struct ir_node *node, int opset, struct ir_error *error);
/* Replaces an operator on codes, such as QLinearConv, by its float twin between DQ and Q nodes. */
bool ir_onnx_open_integer_operator(struct ir_node *node, struct ir_error *error);
/* By the value of the condition. */
extern const char *const ir_onnx_branch_names[];
/* Names the flag that fixes the If's condition, in brackets, or is "". */
const char *ir_onnx_branch_advice(const struct ir_node *node);
/* Replaces an If by one branch, with a guard that fails a run which asks for the other. */
bool ir_onnx_take_branch(struct ir_node *node, int kept, struct ir_error *error);
/* Makes an inferred node's padding explicit and its axes non-negative, where shapes allow. */
void ir_onnx_normalize(struct ir_node *node);
/* A constant in the place of a value that a few nodes compute from constants; else the value. */
struct ir_value *ir_onnx_as_constant(struct ir_value *value);
/* Drops idle casts of codes, and computes the operands of their conversions where it can. */
void ir_onnx_tidy_codes(struct ir_graph *graph);
/* Each clamp of a QuantizeLinear's codes becomes one of its reals. The node may go. */
bool ir_onnx_hoist_clamps(
    struct ir_node *quantizer, const struct ir_quant *grid, struct ir_error *error);
/* Turns QuantizeLinear and DequantizeLinear nodes of constant scale into grids of values. */
bool ir_onnx_fold_quantization(struct ir_graph *graph, struct ir_error *error);

/* The reverse of that fold. */
bool ir_onnx_spell_quantization(
    struct ir_graph *graph, const struct ir_onnx_options *options, struct ir_error *error);
/* Writes the operators of irpipe's own, and any LSTM that clips its cell, with standard ones. */
bool ir_onnx_expand_own(struct ir_graph *graph, struct ir_error *error);
/* Rewrites what `opset` lacks, in the IR's own form. Status 1 names a node that has no equivalent.
 */
bool ir_onnx_legalize(struct ir_graph *graph, int opset, struct ir_error *error);
/* The oldest opset whose form of the node's operator can say what the node says, and why. */
int ir_onnx_needed_opset(const struct ir_node *node, const char **feature);
/* Whether a pool's ceil_mode would count a last window that starts in the padding. */
bool ir_onnx_drops_a_window(const struct ir_node *node);
void ir_onnx_drop_newer_attributes(struct ir_node *node, int opset);
/* Writes a legalized graph's nodes as `opset` spells them. It is no longer an IR after that. */
void ir_onnx_respell(struct ir_graph *graph, int opset);

#endif
