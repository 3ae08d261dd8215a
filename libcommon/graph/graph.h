/* The graph: nodes in an order that can run, and values that know their producer and readers. */
#ifndef IR_GRAPH_GRAPH_H
#define IR_GRAPH_GRAPH_H

#include "libcommon/base/doc.h"
#include "libcommon/base/names.h"
#include "libcommon/graph/attribute.h"
#include "libcommon/graph/quantization.h"

/* Operators mean what they do in this ONNX opset. */
enum { IR_OPSET = 26, IR_MAX_NESTING = 32 };

struct ir_op;
struct ir_target;

/* One input of one node, linked into its value's list of readers. */
struct ir_use {
    struct ir_node *node;
    int index;
    struct ir_use *previous, *next;
};

struct ir_value {
    const char *name; /* unique among the graph's values */
    int id; /* below the graph's `value_limit` and never reused: an index for side tables */
    union {
        struct ir_tensor tensor;
        struct {
            enum ir_type type;
            struct ir_shape shape;
            void *data; /* only a constant has any; it may be shared or mapped, so never write it */
        };
    };
    enum ir_type element_type; /* of a sequence */
    const struct ir_quant *quant;
    const void *codes; /* a quantized constant's integers; `data` keeps the floats beside them */
    bool integer_port; /* a quantized graph input or output that crosses the boundary as codes */
    bool is_input, is_output;
    struct ir_graph *graph;
    struct ir_node *producer;
    int output_index;
    struct ir_use *uses;
    int use_count; /* being a graph output is not a use */
    struct ir_doc *extra; /* see stage.h */
};

/* One of the user's own nodes. */
struct ir_origin {
    const char *name, *op;
};

enum ir_place { IR_UNPLACED, IR_HOST, IR_ACCELERATOR };

struct ir_node {
    const char *name; /* unique among the graph's nodes */
    int id; /* as a value's, below `node_limit` */
    const char *op_type, *domain; /* the standard domain is "" */
    const struct ir_op *op; /* NULL for an operator that is only carried */
    /* An absent optional input or output is NULL. Change them only with the functions below. */
    struct ir_value **inputs, **outputs;
    int input_count, output_count;
    /*
     * Subgraphs are closed: what they read from outside is the node's last `capture_count` inputs,
     * which each of its subgraphs takes as its own last inputs.
     */
    int capture_count;
    IR_LIST(struct ir_attribute) attributes;
    IR_LIST(struct ir_origin) origins;
    const char *made_by; /* the rule or step, when the user did not write this node */
    enum ir_place place;
    int segment; /* IR_UNKNOWN until placed; segments run in the order of their numbers */
    const char *reason; /* why it is on the host */
    struct ir_doc *extra; /* see stage.h */
    bool removed; /* its memory and its `previous` and `next` stay readable */
    struct ir_graph *graph;
    struct ir_node *previous, *next;
    struct ir_use *input_uses;
};

typedef IR_LIST(struct ir_value *) ir_value_list;
typedef IR_LIST(struct ir_node *) ir_node_list;

/* Gives a node its `op`, or NULL. What operators mean is no concern of the graph. */
typedef const struct ir_op *ir_op_finder(const char *domain, const char *name);

struct ir_graph {
    const char *name;
    struct ir_arena *arena; /* shared with its subgraphs */
    bool owns_arena;
    ir_op_finder *find_op;
    ir_value_list inputs, outputs;
    struct ir_node *first, *last;
    int node_count, node_limit, value_limit;
    struct ir_arithmetic arithmetic;
    struct ir_doc *sections; /* a map; see stage.h */
    const struct ir_target *target; /* its section of that name, once ir_target_of has read it */
    struct ir_names values_by_name, nodes_by_name;
    int next_suffix;
};

/* The body may remove nodes, the current one too. Nodes added before the current one are skipped.
 */
#define IR_EACH_NODE(node, graph) \
    for (struct ir_node *node = (graph)->first; node != NULL; node = ir_node_after(node))
#define IR_EACH_NODE_BACKWARDS(node, graph) \
    for (struct ir_node *node = (graph)->last; node != NULL; node = ir_node_before(node))
/* The body may rewire the current use. */
#define IR_EACH_USE(use, value) \
    for (struct ir_use *use = (value)->uses, *use##_next; \
         use != NULL && (use##_next = use->next, true); use = use##_next)

struct ir_node *ir_node_after(const struct ir_node *node);
struct ir_node *ir_node_before(const struct ir_node *node);

/* ir_graph_new, in ops/op.h, makes one with the operator table. */
struct ir_graph *ir_graph_of_operators(ir_op_finder *find_op);
/* Lives in its parent's arena and is freed with it. */
struct ir_graph *ir_subgraph_new(struct ir_graph *parent);
void ir_graph_free(struct ir_graph *graph);

/* The type and shape start unknown. A name that is taken gets a suffix; NULL asks for any name. */
struct ir_value *ir_value_new(struct ir_graph *graph, const char *name);
/* Borrows `tensor->data`. */
struct ir_value *ir_constant_new(
    struct ir_graph *graph, const char *name, const struct ir_tensor *tensor);
void ir_value_rename(struct ir_value *value, const char *name);
void ir_value_swap_names(struct ir_value *a, struct ir_value *b);
/* It may find a value that nothing reads or produces any more. */
struct ir_value *ir_value_named(const struct ir_graph *graph, const char *name);
void ir_graph_add_input(struct ir_graph *graph, struct ir_value *value);
void ir_graph_add_output(struct ir_graph *graph, struct ir_value *value);
void ir_graph_remove_input(struct ir_graph *graph, struct ir_value *value);
void ir_graph_clear_outputs(struct ir_graph *graph);

/* A node with no inputs, outputs or origin, placed ahead of `before` (last when NULL). */
struct ir_node *ir_node_new(struct ir_graph *graph, struct ir_node *before, const char *domain,
    const char *op_type, const char *name);
void ir_node_rename(struct ir_node *node, const char *name);
struct ir_node *ir_node_named(const struct ir_graph *graph, const char *name);
void ir_node_set_op(struct ir_node *node, const char *domain, const char *op_type);
/* Both grow the list as needed, and take NULL. */
void ir_node_set_input(struct ir_node *node, int index, struct ir_value *value);
void ir_node_set_output(struct ir_node *node, int index, struct ir_value *value);
void ir_node_truncate_inputs(struct ir_node *node, int count);
void ir_node_move(struct ir_node *node, struct ir_node *before);
/* Its outputs are left with no producer. */
void ir_node_remove(struct ir_node *node);
/* Removes the node if nothing needs its outputs, then likewise whatever fed only it. */
void ir_node_prune(struct ir_node *node);
/* The same, and says which nodes went. */
ir_node_list ir_node_prune_listed(struct ir_arena *arena, struct ir_node *node);
void ir_node_add_origin(struct ir_node *node, const char *name, const char *op);
/* For a node that absorbs another. */
void ir_node_merge_origins(struct ir_node *node, const struct ir_node *from);

/* Every reader of `old` but `except` (which may be NULL) reads `replacement`. Outputs stay. */
void ir_move_uses(struct ir_value *old, struct ir_value *replacement, const struct ir_node *except);
/*
 * The same for graph outputs too, which keep their names and order: where `replacement` cannot
 * take the name (it is an input, a constant or already an output), an Identity is left between.
 */
void ir_replace_value(struct ir_value *old, struct ir_value *replacement);
/* Only the part about graph outputs. */
void ir_replace_output(struct ir_value *old, struct ir_value *replacement);

/* Drops the nodes that no graph output depends on, and says how many. */
int ir_graph_prune(struct ir_graph *graph);
/* Puts producers before readers, moving nothing that is in order. A cycle is status 2. */
bool ir_graph_sort(struct ir_graph *graph, struct ir_error *error);

/* Questions about one node or value. Each takes NULL and any index. */
bool ir_is(const struct ir_node *node, const char *op_type);
/* Whether it is one of `op_types`, which has spaces between. For tables of rules. */
bool ir_is_among(const struct ir_node *node, const char *op_types);
struct ir_value *ir_input(const struct ir_node *node, int index);
struct ir_value *ir_output(const struct ir_node *node, int index);
struct ir_node *ir_input_producer(const struct ir_node *node, int index);
/* NULL unless the input is a constant. */
const struct ir_tensor *ir_input_constant(const struct ir_node *node, int index);
/* An unknown rank when the input is absent. */
const struct ir_shape *ir_input_shape(const struct ir_node *node, int index);
bool ir_is_constant(const struct ir_value *value);
/* True for a numeric constant of exactly one element. */
bool ir_constant_scalar(const struct ir_value *value, double *result);
/* How many integers the constant holds; -1 when it is none, or has more than `capacity`. */
int ir_constant_ints(const struct ir_value *value, int64_t *result, int capacity);
/* The node behind the value's only use; NULL for a graph output. */
struct ir_node *ir_sole_reader(const struct ir_value *value);
bool ir_is_needed(const struct ir_value *value);
/* The name of the user's node that this one stands for. */
const char *ir_user_name(const struct ir_node *node);
/* By its own name or that of any of its origins. */
bool ir_glob_matches_node(const char *glob, const struct ir_node *node);

#endif
