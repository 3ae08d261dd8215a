/* The attributes that an operator takes. Its row states each one's kind and default, once. */
#ifndef IR_OPS_ATTRIBUTES_H
#define IR_OPS_ATTRIBUTES_H

#include "libcommon/graph/graph.h"

#define IR_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct ir_attribute_spec {
    const char *name;
    enum ir_attribute_kind kind;
    int64_t integer; /* the default, by kind */
    float real;
    const char *text;
    const char *const *words; /* all that a string may be; NULL for any text */
};

/* For a row: IR_TAKES(IR_INT_OR("axis", -1), IR_ONE_OF("mode", "DCR", "CRD"), {"pads", ...}) */
#define IR_TAKES(...) \
    .attributes = (const struct ir_attribute_spec[]) \
    { \
        __VA_ARGS__, \
        { \
            NULL \
        } \
    }
// clang-format off
#define IR_INT_OR(name, fallback) {name, IR_ATTR_INT, .integer = (fallback)}
#define IR_FLOAT_OR(name, fallback) {name, IR_ATTR_FLOAT, .real = (fallback)}
#define IR_TEXT_OR(name, fallback) {name, IR_ATTR_STRING, .text = (fallback)}
/* The first word is the default. */
#define IR_ONE_OF(name, ...) {name, IR_ATTR_STRING, .words = IR_WORDS(__VA_ARGS__)}
// clang-format on

/* NULL when the node's operator takes no such attribute, or is only carried. */
const struct ir_attribute_spec *ir_attribute_spec(const struct ir_node *node, const char *name);
/* Status 2 for an attribute of the wrong kind, or a word that is not listed. Inference calls it. */
bool ir_check_attributes(const struct ir_node *node, struct ir_error *error);

/* The node's value, else the row's default. Zero or "" when the operator takes no such attribute.
 */
int64_t ir_get_int(const struct ir_node *node, const char *name);
bool ir_get_flag(const struct ir_node *node, const char *name);
float ir_get_float(const struct ir_node *node, const char *name);
const char *ir_get_word(const struct ir_node *node, const char *name);
bool ir_word_is(const struct ir_node *node, const char *name, const char *word);
/* The word's place in the row's list. */
int ir_get_choice(const struct ir_node *node, const char *name);
/* `axis`, with a negative one counted from the end of input 0, whose rank must be known. */
int ir_get_axis(const struct ir_node *node);

#endif
