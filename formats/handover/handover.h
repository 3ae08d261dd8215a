/* The folder of `--split`: parts, manifest, samples, the vendor's recipe and a runner. */
#ifndef IR_FORMATS_HANDOVER_H
#define IR_FORMATS_HANDOVER_H

#include "libcommon/exec/samples.h"
#include "libcommon/graph/part.h"

enum ir_handover_form { IR_HANDOVER_AS_TARGET, IR_HANDOVER_FLOAT, IR_HANDOVER_QDQ };

struct ir_handover_options {
    const char *folder;
    bool as_tflite;
    int opset; /* 0 for the target's, else the source's */
    enum ir_handover_form form;
    const struct ir_samples *samples; /* may be NULL */
};

bool ir_handover_write(const struct ir_graph *graph, const struct ir_handover_options *options,
    struct ir_error *error);

/* A part's file. */
struct ir_part_file {
    /* Set by the caller. */
    struct ir_arena *arena; /* for the names below */
    const char *path;
    bool is_tflite;

    /* Set by ir_write_part_file. */
    bool in_float;
    int opset; /* of an ONNX file */
    const char *data_file; /* the weights beside an ONNX file, or NULL */
    /* The ports that a TFLite file holds in another form than the graph does. */
    ir_string_list channels_last, integer_ports;
};

/* The two steps that write a part, for whoever must show a vendor's tool the same bytes. */

/* Leaves only letters, digits and underscores in names, but for those of inputs and outputs. */
void ir_handover_plain_names(struct ir_graph *graph);
bool ir_write_part_file(const struct ir_graph *graph, const struct ir_part *part,
    const struct ir_handover_options *options, struct ir_part_file *file, struct ir_error *error);

#endif
