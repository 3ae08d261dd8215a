/* What is varied about an operator, and the condition that each refusal leads to. */
#ifndef IR_PROBE_KNOBS_H
#define IR_PROBE_KNOBS_H

#include "libcommon/probe/question.h"

struct ir_change {
    enum ir_setting setting;
    int value;
};

enum ir_knob_kind {
    IR_KNOB_CASES, /* each value that is refused adds its own condition */
    IR_KNOB_LEVELS, /* a small number, with a limit and perhaps gaps below it */
    IR_KNOB_SIZES, /* a large one: only its limit is looked for */
    IR_KNOB_AXES,
    IR_KNOB_RANKS, /* these two list what was seen in all that was taken */
    IR_KNOB_TYPES,
};

struct ir_knob_value {
    int value;
    const char *unless; /* for a case: the condition that rules out just that one */
};

struct ir_knob {
    enum ir_knob_kind kind;
    enum ir_setting setting;
    const char *fact; /* that a level or a size limits */
    const struct ir_knob_value *values;
    int count;
    ir_traits traits; /* the operator needs one of these; 0 for any */
    struct ir_change context[2];
    const char *guard; /* the context in words, as what follows "if" */
    bool is_general; /* what a convolution shows of it holds for every operator */
};

/* In the order in which they are asked: a later one skips what an earlier one has ruled out. */
extern const struct ir_knob ir_knobs[];
extern const int ir_knob_count;

/* Other first questions, for an operator whose plainest one is refused. */
struct ir_second_chance {
    struct ir_change changes[2];
    ir_traits traits, not_for; /* 0 for any, and for none */
};

extern const struct ir_second_chance ir_second_chances[];
extern const int ir_second_chance_count;

#endif
