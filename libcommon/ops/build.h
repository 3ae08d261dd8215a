/*
 * Writing new nodes, with their shapes inferred as they are made:
 *
 *     struct ir_builder b = ir_builder_at(node, "sub-to-add", error);
 *     struct ir_value *negated = IR_OP(&b, "Neg", ir_input(node, 1));
 *     return ir_build_replace(&b, IR_OP(&b, "Add", ir_input(node, 0), negated));
 *
 * After a failure every call does nothing and gives NULL, so one check at the end is enough.
 */
#ifndef IR_OPS_BUILD_H
#define IR_OPS_BUILD_H

#include "libcommon/graph/graph.h"

struct ir_builder {
    struct ir_graph *graph;
    struct ir_node *before; /* new nodes go ahead of it; at the end when NULL */
    struct ir_node *source; /* lends them its name, origins and placement; may be NULL */
    const char *step; /* becomes their `made_by`; may be NULL */
    struct ir_error *error;
    bool keep_constant_nodes; /* otherwise a node that reads only constants becomes a constant */
    ir_node_list made;
};

struct ir_builder ir_builder_at(struct ir_node *source, const char *step, struct ir_error *error);
/* The same, but new nodes follow `source`. */
struct ir_builder ir_builder_after(
    struct ir_node *source, const char *step, struct ir_error *error);

struct ir_node_spec {
    const char *op_type;
    int input_count;
    struct ir_value *const *inputs;
    int attribute_count;
    const struct ir_attribute *attributes;
    int output_count; /* 0 means 1 */
    const char *domain; /* NULL means the standard one */
    const struct ir_node *attributes_of; /* copied first; may be NULL */
};

#define IR_IN(...) \
    .input_count = IR_COUNT(((struct ir_value *[]){__VA_ARGS__})), .inputs = (struct ir_value *[]) \
    { \
        __VA_ARGS__ \
    }
#define IR_WITH(...) \
    .attribute_count = IR_COUNT(((struct ir_attribute[]){__VA_ARGS__})), \
    .attributes = (struct ir_attribute[]) \
    { \
        __VA_ARGS__ \
    }

/* The first output. A node with several is never folded: reach the others through `producer`. */
struct ir_value *ir_build(struct ir_builder *b, const struct ir_node_spec *spec);
/* IR_BUILD(&b, "Gemm", IR_IN(x, w), IR_WITH(IR_INT("transB", 1), IR_FLOAT("alpha", 2))) */
#define IR_BUILD(b, op, ...) ir_build(b, &(struct ir_node_spec){.op_type = (op), __VA_ARGS__})
#define IR_OP(b, op, ...) IR_BUILD(b, op, IR_IN(__VA_ARGS__))

/* A constant of zeros, which its maker may fill until a node reads it. */
struct ir_value *ir_build_zeros(struct ir_builder *b, enum ir_type type, struct ir_shape shape);
struct ir_value *ir_build_filled(
    struct ir_builder *b, enum ir_type type, struct ir_shape shape, double value);
struct ir_value *ir_build_scalar(struct ir_builder *b, enum ir_type type, double value);
/* An int64 vector. */
struct ir_value *ir_build_ints(struct ir_builder *b, int count, const int64_t *values);
#define IR_BUILD_INTS(b, ...) \
    ir_build_ints(b, IR_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

/* These give `x` itself when they would change nothing. A quantized `x` passes its grid on. */
struct ir_value *ir_build_reshape(struct ir_builder *b, struct ir_value *x, struct ir_shape shape);
struct ir_value *ir_build_transpose(struct ir_builder *b, struct ir_value *x, const int64_t *order);
struct ir_value *ir_build_slice(
    struct ir_builder *b, struct ir_value *x, int axis, int64_t start, int64_t end);
/* Gives `x` itself when it has that type. */
struct ir_value *ir_build_cast(struct ir_builder *b, struct ir_value *x, enum ir_type type);

/*
 * Puts `result` in the place of the source's first output and prunes what is left unused. A result
 * that this builder made takes over the old value's name and quantization, and the last new node
 * takes the source's name. The new nodes gain the origins of all that was pruned.
 */
bool ir_build_replace(struct ir_builder *b, struct ir_value *result);
/* The same for each of the source's outputs. A NULL result leaves its output alone. */
bool ir_build_replace_all(struct ir_builder *b, int count, struct ir_value *const *results);
/*
 * `result` is what a node that only moves elements makes of quantized constants: gives it the
 * matching codes and scales. It stays a float constant where no single axis describes them.
 */
bool ir_carry_codes(const struct ir_node *node, struct ir_value *result, struct ir_error *error);
/* Removes the nodes made so far, for a trial that did not work out. */
void ir_build_discard(struct ir_builder *b);

#endif
