/* Which tensors share a buffer: views, results written in place, and parts of a Concat or Slice. */
#ifndef IR_MEMORY_BUFFERS_H
#define IR_MEMORY_BUFFERS_H

#include "libcommon/memory/memory.h"
#include "libcommon/memory/profile.h"

struct ir_machine;

/* What one tensor needs. With no bytes, it gets no buffer. */
struct ir_need {
    struct ir_live_span span;
    bool is_port; /* it lies in the caller's memory */
    bool is_private; /* it shares with nothing */
    bool is_kept; /* nothing is written over it in place */
};

struct ir_schedule {
    ir_layer_list layers;
    const int *steps; /* by layer, never falling; NULL gives each layer its own */
    int value_limit;
    struct ir_need *needs; /* by value id */
    const int64_t *scratch_bytes; /* by layer */
    /* For an accelerator's own memory: a tensor's size there. NULL takes `ir_room_of`. */
    int64_t (*bytes_on)(const struct ir_value *value, const struct ir_machine *device);
    const struct ir_machine *device;
};

struct ir_buffer_part {
    int buffer; /* IR_UNKNOWN for a port, and for a tensor that needs none */
    const struct ir_value *port;
    int64_t offset;
};

struct ir_buffers {
    IR_LIST(struct ir_live_span) spans; /* sizes are aligned */
    struct ir_buffer_part *of_value; /* by value id */
    int *scratch; /* by layer; IR_UNKNOWN for none */
    bool *elided; /* by layer */
    struct ir_profile profile; /* by step */
};

/*
 * Fills `needs` for the tensors of the layers. With `whole_calls`, an accelerator segment gets its
 * inputs at its start and gives its outputs at its end; the host then holds both throughout.
 */
void ir_find_needs(struct ir_arena *arena, struct ir_schedule *schedule, bool whole_calls);

/* The bytes of a computed tensor, with a whole one for a 4-bit element; 0 when it is not static. */
int64_t ir_room_of(const struct ir_value *value);
bool ir_leaves_segment(const struct ir_value *value);
/* Whether it is a graph input or output that is used where the caller has it. */
bool ir_is_callers(const struct ir_value *value);

struct ir_buffers ir_buffers_of(struct ir_arena *arena, const struct ir_schedule *schedule);

/* The buffers of the graph's arena, were its layers to run in this order. */
struct ir_buffers ir_arena_buffers(
    struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers);

/* A fresh plan for that order. */
struct ir_memory_plan ir_memory_plan_new(
    struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers);
void ir_memory_plan_save(const struct ir_memory_plan *plan, struct ir_graph *graph);
/* As it is stored, within its arena but whether or not buffers overlap. */
bool ir_memory_plan_read(struct ir_arena *arena, const struct ir_graph *graph, ir_layer_list layers,
    struct ir_memory_plan *plan, struct ir_error *error);

#endif
