/* A node's attributes. */
#ifndef IR_GRAPH_ATTRIBUTE_H
#define IR_GRAPH_ATTRIBUTE_H

#include "libcommon/graph/tensor.h"

struct ir_graph;

enum ir_attribute_kind {
    IR_ATTR_INT,
    IR_ATTR_FLOAT,
    IR_ATTR_STRING,
    IR_ATTR_INTS,
    IR_ATTR_FLOATS,
    IR_ATTR_STRINGS,
    IR_ATTR_TENSOR,
    IR_ATTR_GRAPH,
    IR_ATTR_OPAQUE, /* `count` bytes of the source format, for operators that are only carried */
};

struct ir_attribute {
    const char *name;
    enum ir_attribute_kind kind;
    int count;
    union {
        int64_t integer;
        float real;
        const char *string;
        const int64_t *ints;
        const float *floats;
        const char *const *strings;
        const struct ir_tensor *tensor;
        struct ir_graph *graph;
        const void *bytes;
    };
};

#define IR_INT(key, value) ((struct ir_attribute){key, IR_ATTR_INT, 1, .integer = (value)})
#define IR_FLOAT(key, value) ((struct ir_attribute){key, IR_ATTR_FLOAT, 1, .real = (value)})
#define IR_TEXT(key, value) ((struct ir_attribute){key, IR_ATTR_STRING, 1, .string = (value)})
#define IR_INT_ARRAY(key, length, values) \
    ((struct ir_attribute){key, IR_ATTR_INTS, length, .ints = (values)})
#define IR_INTS(key, ...) \
    IR_INT_ARRAY(key, IR_COUNT(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__}))
#define IR_FLOAT_ARRAY(key, length, values) \
    ((struct ir_attribute){key, IR_ATTR_FLOATS, length, .floats = (values)})
#define IR_TENSOR(key, value) ((struct ir_attribute){key, IR_ATTR_TENSOR, 1, .tensor = (value)})
#define IR_GRAPH(key, value) ((struct ir_attribute){key, IR_ATTR_GRAPH, 1, .graph = (value)})

/* Replaces any of that name. Copies names and arrays; borrows a graph and a tensor's data. */
void ir_attr_set(struct ir_node *node, struct ir_attribute attribute);
void ir_attr_remove(struct ir_node *node, const char *name);
void ir_attr_copy_all(struct ir_node *to, const struct ir_node *from);

const struct ir_attribute *ir_attr(const struct ir_node *node, const char *name);
/*
 * Each gives its fallback (NULL, or a count of 0) when the attribute is absent or another kind. The
 * first three are for what no row describes, as in old opsets: otherwise see ops/attributes.h.
 */
int64_t ir_attr_int(const struct ir_node *node, const char *name, int64_t fallback);
float ir_attr_float(const struct ir_node *node, const char *name, float fallback);
const char *ir_attr_string(const struct ir_node *node, const char *name, const char *fallback);
const int64_t *ir_attr_ints(const struct ir_node *node, const char *name, int *count);
const float *ir_attr_floats(const struct ir_node *node, const char *name, int *count);
const char *const *ir_attr_strings(const struct ir_node *node, const char *name, int *count);
const struct ir_tensor *ir_attr_tensor(const struct ir_node *node, const char *name);
struct ir_graph *ir_attr_graph(const struct ir_node *node, const char *name);

#endif
