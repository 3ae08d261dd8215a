/* Where and how each layer runs: what irmap decides, and what timing and checking follow. */
#ifndef IR_MAPPING_MAPPING_H
#define IR_MAPPING_MAPPING_H

#include "libcommon/cost/cycles.h"
#include "libcommon/memory/buffers.h"

enum ir_machine_store {
    IR_STORE_NONE, /* passed on as it is made, or held where a dataflow layer is */
    IR_STORE_BUFFER,
    IR_STORE_SRAM,
    IR_STORE_FLASH,
    IR_STORE_EXTERNAL_RAM,
    IR_STORE_EXTERNAL_FLASH,
    IR_STORE_COUNT
};

/* How a layer runs with the one before it. Layers that run together are a pass. */
enum ir_layer_join { IR_JOIN_NONE, IR_JOIN_EPILOGUE, IR_JOIN_STRIPES };

/* NULL-terminated, in the order of enum ir_machine_store. */
extern const char *const ir_store_names[];

struct ir_placed_layer {
    const struct ir_layer *layer;
    struct ir_layer_work work;
    bool on_device; /* on a tiled or dataflow accelerator, rather than a CPU */
    bool elided;
    enum ir_layer_join join;
    struct ir_tile tile;
    enum ir_machine_store weights;
    bool staged; /* its weights go to sram first, and are read from there */
    int chip, last_chip; /* they differ where its weights overflow one */
    double cores; /* below 1 where it shares one */
};

struct ir_placed_value {
    enum ir_machine_store store;
    int64_t address;
    int64_t rows; /* held in a ring; 0 for the whole tensor */
};

struct ir_mapping {
    struct ir_arena *arena;
    struct ir_graph *graph;
    struct ir_machine machine;
    int chips;
    struct ir_memory_plan memory;
    enum ir_machine_store arena_store;
    struct ir_placed_layer *layers; /* as in `memory` */
    int count;
    int *layer_of; /* by node id */
    struct ir_placed_value *values; /* by value id: the device's copy, or a CPU's port */
    int64_t *flash_bytes; /* while a CPU is mapped: by layer, then that of the constant outputs */
};

/* Sets up the layers of `mapping->memory`, each whole and alone. */
void ir_mapping_begin(struct ir_mapping *mapping);
void ir_mapping_save(const struct ir_mapping *mapping);
/* From a mapped graph. What no irmap could have written is status 2. */
bool ir_mapping_load(struct ir_arena *arena, struct ir_graph *graph, struct ir_mapping *mapping,
    struct ir_error *error);

/* The position after the last layer of the pass, or of the segment, that goes on at `layer`. */
int ir_pass_end(const struct ir_mapping *mapping, int layer);
int ir_segment_end(const struct ir_mapping *mapping, int layer);
/* IR_UNKNOWN for a graph input. */
int ir_maker_of(const struct ir_mapping *mapping, const struct ir_value *value);
bool ir_is_made_on_device(const struct ir_mapping *mapping, const struct ir_value *value);
/* Whether the host needs a value that the device makes. */
bool ir_returns_to_host(const struct ir_mapping *mapping, const struct ir_value *value);
/* What the device holds of it at once. */
int64_t ir_held_bytes(const struct ir_mapping *mapping, const struct ir_value *value);

int64_t ir_store_capacity(const struct ir_machine *machine, enum ir_machine_store store);
/* Not for IR_STORE_NONE. */
void ir_set_store_capacity(struct ir_machine *machine, enum ir_machine_store store, int64_t bytes);
double ir_store_gb_s(const struct ir_machine *machine, enum ir_machine_store store);

#endif
