/* A question's node while it is being made. */
#ifndef IR_PROBE_DRAFT_H
#define IR_PROBE_DRAFT_H

#include "libcommon/probe/question.h"

enum { IR_MOST_DRAFT_INPUTS = 32, IR_USUAL_CHANNELS = 16 };

struct ir_question_draft {
    struct ir_builder *b;
    const struct ir_question *question;
    uint64_t used;
    bool is_impossible;
    struct ir_value *image; /* that the convolutions ahead of the node read */
    struct ir_value *inputs[IR_MOST_DRAFT_INPUTS];
    int input_count, output_count;
    IR_LIST(struct ir_attribute) attributes;
};

int ir_draft_setting(struct ir_question_draft *d, enum ir_setting setting);
/* The shape of the data, by the settings. */
struct ir_shape ir_draft_shape(struct ir_question_draft *d);
struct ir_value *ir_draft_tensor(
    struct ir_question_draft *d, enum ir_type type, struct ir_shape shape);
/* Numbers that differ, so that no compiler folds or merges the node. */
struct ir_value *ir_draft_constant(struct ir_question_draft *d, struct ir_shape shape);
void ir_draft_input(struct ir_question_draft *d, struct ir_value *value);
void ir_draft_attribute(struct ir_question_draft *d, struct ir_attribute attribute);
const struct ir_attribute_spec *ir_op_attribute(const struct ir_op *op, const char *name);

/* Gives the node the inputs and attributes that its family needs. False if it is of no family. */
bool ir_draft_by_family(struct ir_question_draft *d);

#endif
