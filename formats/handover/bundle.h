/* What the writers of the folder's files share. */
#ifndef IR_FORMATS_HANDOVER_BUNDLE_H
#define IR_FORMATS_HANDOVER_BUNDLE_H

#include "formats/handover/handover.h"
#include "libcommon/target/target.h"

struct ir_bundle_part {
    struct ir_part part;
    int segment, opset;
    bool is_quantized;
    const char *stem; /* "part1_accelerator" */
    const char *path; /* of its ONNX file while the folder is unfinished */
    bool has_outside_weights, has_samples, has_codes;
};

struct ir_bundle {
    const struct ir_graph *original;
    struct ir_graph *graph; /* a clone with plain names */
    const struct ir_target *target;
    const struct ir_handover_options *options;
    bool in_float;
    IR_LIST(struct ir_bundle_part) parts;
    struct ir_folder folder;
    struct ir_arena *arena;
    struct ir_error *error;
};

/* The stream is NULL on failure; ir_output_close finishes the file. */
FILE *ir_bundle_open(struct ir_bundle *bundle, const char *name, struct ir_output *output);

bool ir_bundle_write_samples(struct ir_bundle *bundle);
bool ir_bundle_write_manifest(struct ir_bundle *bundle);
bool ir_bundle_write_recipe(struct ir_bundle *bundle);

/* By value id: "NCHW", "NHWC" and the like, or NULL where no convolution or pool tells. */
const char **ir_find_layouts(struct ir_arena *arena, const struct ir_graph *graph);

#endif
