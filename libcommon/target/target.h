/*
 * The target: a document that ircrop embeds as `ir_section(graph, IR_STAGE_TARGET)`.
 * irpipe-target(5) describes it. The loader has checked every key, and turned sizes with units into
 * plain numbers.
 *
 *     name, title, sdk       strings
 *     cpu_only               the device is a CPU, and "accelerator" means the device
 *     opsets {min, max}      what the vendor's importer takes; parts are exported at `max`
 *     ir_version             the highest ONNX IR version that it reads
 *     handover               "float" or "qdq"
 *     graph, operators       rules; see verdict.h
 *     quantization           see below
 *     hardware, recipe       for the mapper, and for the hand-over folder
 *
 * Any map may also hold `source` (a string) and `assumed` (true, or a list of its keys).
 *
 * The keys of `quantization`, with their defaults:
 *
 *     activations: int8              or uint8, or float (only weights are quantized)
 *     activation_bits: [8]           the widths that it has
 *     weight_bits: [8]
 *     symmetric_activations: false   weights are always symmetric
 *     per_channel: true              weight scales of convolutions
 *     per_channel_dense: true        those of Gemm and MatMul
 *     power_of_two: false            scales
 *     shared_scale: []               operators whose inputs and outputs must be on one grid
 *     runs_float: false              the accelerator can run a node that is left in float
 *     arithmetic {rescale, add, mean, softmax}   the names of quantization.h
 */
#ifndef IR_TARGET_TARGET_H
#define IR_TARGET_TARGET_H

#include "libcommon/graph/stage.h"

enum ir_key_kind {
    IR_KEY_TEXT,
    IR_KEY_WORD, /* one of `words` */
    IR_KEY_BOOL,
    IR_KEY_INT,
    IR_KEY_REAL,
    IR_KEY_BYTES, /* "512 KiB", "2 MB" or a number; stored as an integer */
    IR_KEY_MAP, /* holds `keys` */
    IR_KEY_NAMED, /* a map whose keys the user chooses; each value is described by `keys[0]` */
    IR_KEY_ANY, /* not checked */
};

/* One key that a target file may hold. A table ends with `{0}`. */
struct ir_target_key {
    const char *name;
    enum ir_key_kind kind;
    const char *help;
    bool required;
    bool list; /* a list of such values; a lone one becomes a list of one */
    double min, max; /* of a number; both 0 means any that is not negative */
    const char *const *words; /* NULL-terminated */
    const struct ir_target_key *keys;
};

/* The cost model and the hand-over writer each define the table of their own section. */
extern const struct ir_target_key ir_hardware_keys[];
extern const struct ir_target_key ir_recipe_keys[];

/* Whether the list at `path` holds that word, or that number. */
bool ir_target_lists(const struct ir_doc *target, const char *path, const char *word);
bool ir_target_lists_int(const struct ir_doc *target, const char *path, int64_t number);

/* Whether `key` of this map, or with NULL the whole map, is marked as assumed. */
bool ir_fact_is_assumed(const struct ir_doc *map, const char *key);

/* Whether a target or a flag may name this operator. If not, `nearest` is a guess or NULL. */
bool ir_operator_is_known(const char *name, const char **nearest);

#endif
