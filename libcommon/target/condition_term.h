/* The insides of a condition: values, the facts that a node offers, and the parsed tree. */
#ifndef IR_TARGET_CONDITION_TERM_H
#define IR_TARGET_CONDITION_TERM_H

#include "libcommon/target/condition.h"

enum { IR_MAX_ITEMS = 2 * IR_MAX_RANK };

/* A number, a word, or a list of either. One with no items is absent. */
struct ir_quantity {
    bool is_list, is_word;
    int count;
    union {
        double numbers[IR_MAX_ITEMS];
        const char *words[IR_MAX_ITEMS];
    };
};

/* Items beyond IR_MAX_ITEMS are dropped. */
void ir_quantity_add(struct ir_quantity *quantity, double number);
void ir_quantity_add_word(struct ir_quantity *quantity, const char *word);
void ir_quantity_add_ints(struct ir_quantity *quantity, int count, const int64_t *numbers);

enum ir_fact_form {
    IR_FACT_LIST = 1 << 0,
    IR_FACT_WORD = 1 << 1,
    IR_FACT_TRUTH = 1 << 2,
    IR_FACT_LOOKS_AROUND = 1 << 3,
};

struct ir_fact {
    const char *name;
    unsigned form;
    /* NULL for the attribute of this name. */
    void (*read)(const struct ir_subject *subject, struct ir_quantity *result);
    const char *fix;
};

/* Ended by a NULL name. */
extern const struct ir_fact ir_facts[];

void ir_fact_read(
    const struct ir_fact *fact, const struct ir_subject *subject, struct ir_quantity *result);
/* As written, or ONNX's default if it is one of the facts; otherwise absent. */
void ir_attribute_read(const struct ir_node *node, const char *name, struct ir_quantity *result);

/* Whether two nodes are, or may yet be, in one segment. Either may be NULL. */
bool ir_may_share_segment(const struct ir_node *a, const struct ir_node *b);

/* A path of operators, each of which reads the one before: "Div=1.414|Mul=0.707 Erf Add=1 Mul". */
struct ir_pattern;
/* NULL on failure. */
const struct ir_pattern *ir_pattern_parse(
    struct ir_arena *arena, const char *text, struct ir_error *error);
bool ir_pattern_covers(const struct ir_pattern *pattern, const struct ir_node *node);

struct ir_term_function {
    const char *name;
    void (*apply)(struct ir_quantity *argument); /* in place */
};

/* Ended by a NULL name. */
extern const struct ir_term_function ir_functions[];

enum ir_term_kind {
    IR_TERM_LITERAL,
    IR_TERM_FACT,
    IR_TERM_ATTRIBUTE, /* `name`, or `left` when the node has none */
    IR_TERM_PATTERN,
    IR_TERM_FUNCTION,
    IR_TERM_INDEX,
    IR_TERM_NOT,
    IR_TERM_OR,
    IR_TERM_AND,
    IR_TERM_IN,
    IR_TERM_NOT_IN,
    IR_TERM_EQUAL,
    IR_TERM_UNEQUAL,
    IR_TERM_AT_MOST,
    IR_TERM_AT_LEAST,
    IR_TERM_LESS,
    IR_TERM_GREATER,
    IR_TERM_ADD,
    IR_TERM_SUBTRACT,
    IR_TERM_MULTIPLY,
    IR_TERM_DIVIDE,
    IR_TERM_REMAINDER,
};

struct ir_term {
    enum ir_term_kind kind;
    bool is_word;
    const struct ir_term *left, *right;
    union {
        const struct ir_quantity *literal;
        const struct ir_fact *fact;
        const struct ir_term_function *function;
        const struct ir_pattern *pattern;
        const char *name;
    };
};

#endif
