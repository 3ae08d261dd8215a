/* The operator table, and the two things done with a row: inferring shapes and computing. */
#ifndef IR_OPS_OP_H
#define IR_OPS_OP_H

#include "libcommon/ops/attributes.h"
#include "libcommon/ops/build.h"
#include "libcommon/ops/traits.h"

/* The domain of operators that exist only in the IR. An export writes their definitions. */
#define IR_OWN_DOMAIN "irpipe"

/* One node applied to tensors. */
struct ir_call {
    const struct ir_node *node;
    const struct ir_tensor *const *inputs; /* NULL where absent */
    int input_count;
    struct ir_tensor *outputs; /* one for each of the node's, the absent ones too */
    int output_count;
    struct ir_arena *arena; /* for outputs and scratch */
    struct ir_error *error;
};

struct ir_op {
    const char *name;
    const char *domain; /* NULL for the standard one */
    int since_opset; /* the first that has it in any form */
    struct {
        int min, max;
    } inputs;
    ir_traits traits;
    /*
     * Checks the inputs and sets each output's type and shape. Before a run only constants have
     * data, and ranks and dimensions may be unknown; it is called again with the real tensors.
     */
    bool (*infer)(struct ir_call *call);
    /* Outputs of static shape come allocated. It allocates those whose shape depends on values. */
    bool (*run)(struct ir_call *call);
    /*
     * The meaning of a composite, which has this in place of `run`: it builds the outputs from
     * simpler operators. Other ways to write an operator belong in decompose/.
     */
    bool (*expand)(struct ir_builder *b, const struct ir_node *node, struct ir_value **results);
    /* Only products have any, and operators whose subgraphs hold some. */
    int64_t (*macs)(const struct ir_node *node);
    const void *detail; /* for functions that several rows share */
    const struct ir_attribute_spec *attributes; /* ended by one with no name; NULL for none */
    const char *roles; /* see enum ir_input_role; NULL when all inputs are data */
    struct {
        float low, high;
    } bounds; /* of its results, where it has any */
};

/* Ended by NULL; each is an array of rows, ended by one with no name. */
extern const struct ir_op *const ir_op_families[];

const struct ir_op *ir_op_find(const char *domain, const char *name);
/* An empty graph, whose nodes find their rows in the table. */
struct ir_graph *ir_graph_new(void);
/* The whole table, by domain and name. NULL past the end. */
const struct ir_op *ir_op_at(int index);

/* 0 where shapes are not static. Those of subgraphs count as often as ir_body_runs says. */
int64_t ir_node_macs(const struct ir_node *node);
int64_t ir_macs_of_nodes(ir_node_list nodes);
/* The size of a model that an operator holds in its attributes, as a forest does. */
int64_t ir_attribute_bytes(const struct ir_node *node);

/* A call whose inputs are the node's own values: only constants have data. */
struct ir_call ir_call_on_values(
    const struct ir_node *node, struct ir_arena *arena, struct ir_error *error);
bool ir_check_input_count(const struct ir_node *node, struct ir_error *error);
/* The row's `infer`, with the checks that all operators share. */
bool ir_infer_call(struct ir_call *call);

/* Sets the types and shapes of the outputs. Those of an operator that is only carried stay. */
bool ir_infer_node(struct ir_node *node, struct ir_error *error);

/*
 * The plain interpreter: the meaning of a graph, against which everything faster is tested. It
 * infers, allocates in `call->arena` and runs, and knows nothing of quantization.
 */
bool ir_evaluate(struct ir_call *call);
/* A whole graph in reals, rounding each quantized value to its grid. Results go in `arena`. */
bool ir_evaluate_graph(const struct ir_graph *graph, const struct ir_tensor *inputs,
    struct ir_tensor *outputs, struct ir_arena *arena, struct ir_error *error);
/* Computes a node whose inputs are constants, into the graph's arena. The node stays as it is. */
bool ir_evaluate_constant(
    const struct ir_node *node, struct ir_tensor *outputs, struct ir_error *error);

/* Replaces the node by its row's expansion. `step` names the cause in messages. */
bool ir_expand_node(struct ir_node *node, const char *step, struct ir_error *error);

#endif
