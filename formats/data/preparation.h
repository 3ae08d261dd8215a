/* The flags that prepare images, joined with what earlier stages were told. */
#ifndef IR_FORMATS_DATA_PREPARATION_H
#define IR_FORMATS_DATA_PREPARATION_H

#include "formats/data/data.h"
#include "formats/data/image.h"

/* The place of the input that "NAME=..." names, with `*text` moved past the sign; -1 for none. */
int ir_take_input_name(const struct ir_graph *graph, const char **text);
bool ir_reject_input_name(
    const struct ir_graph *graph, const char *argument, struct ir_error *error);
/* In quotes, with commas between. */
const char *ir_input_names(struct ir_arena *arena, const struct ir_graph *graph);

/* Fills in what ir_image_form_of leaves: each flag that is given, and else what the IR stores. */
bool ir_image_form_settle(const struct ir_graph *graph, int input,
    const struct ir_data_options *options, struct ir_image_form *form, struct ir_error *error);
void ir_image_form_remember(struct ir_graph *graph, int input, const struct ir_image_form *form);

#endif
