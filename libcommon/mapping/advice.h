/* Verdicts in plain words: what is used, which layers are the cause, and what would help. */
#ifndef IR_MAPPING_ADVICE_H
#define IR_MAPPING_ADVICE_H

#include "libcommon/mapping/mapping.h"

/* "3.02 MiB". Lasts to the end of the calling statement. */
struct ir_size_text {
    char text[32];
};
struct ir_size_text ir_size_text(int64_t bytes);
#define IR_SIZE_TEXT(bytes) (ir_size_text(bytes).text)

/* These add to the lists of a stage's section. `command` may be NULL. */
void ir_add_resource(
    const struct ir_mapping *mapping, const char *name, int64_t used, int64_t capacity);
void ir_add_advice(struct ir_doc *section, const char *text, const char *command);

/* The few layers with the most of `bytes` (by layer), with their amounts. */
const char *ir_largest_layers(const struct ir_mapping *mapping, const int64_t *bytes);
const char *ir_heaviest_layers(const struct ir_mapping *mapping);

/* The constants' size, were those of convolutions and products to have at most so many bits. */
int64_t ir_weight_bytes_at(const struct ir_mapping *mapping, int bits);

/* The irquant command that brings the weights within `room`, with their size then; or NULL. */
const char *ir_advise_fewer_bits(const struct ir_mapping *mapping, int64_t room);
/* An input whose sides are `share` of the present ones, as a command; NULL if none can change. */
const char *ir_advise_smaller_input(const struct ir_mapping *mapping, double share);
/* Two ways out, either of which may be NULL. */
const char *ir_either_fix(const struct ir_mapping *mapping, const char *first, const char *second);

#endif
