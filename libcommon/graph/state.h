/* State: an input whose next value is one of the outputs. The pairs travel in the IR. */
#ifndef IR_GRAPH_STATE_H
#define IR_GRAPH_STATE_H

#include "libcommon/graph/graph.h"

/* The key in the graph's source section. It holds the user's names and numbers. */
#define IR_STATES_KEY "states"

struct ir_state {
    struct ir_value *input, *output;
    int input_index, output_index; /* among the graph's ports */
    struct ir_tensor first; /* like the input, but never codes; it has no data if it is zeros */
};

typedef IR_LIST(struct ir_state) ir_state_list;

/* Those whose two sides are both still ports, of one type and one fixed shape. */
ir_state_list ir_states_of(struct ir_arena *arena, const struct ir_graph *graph);
bool ir_has_states(const struct ir_graph *graph);
bool ir_is_state_input(const struct ir_value *value);
bool ir_is_state_output(const struct ir_value *value);
/* Whether an output is only there to be fed back. Where all are states, all are results too. */
bool ir_is_only_state(const struct ir_value *output);

/* Whether the output could be fed to the input. */
bool ir_can_be_state(const struct ir_value *input, const struct ir_value *output);
/* `first` has the input's type and shape, and is borrowed. NULL means zeros. */
void ir_state_declare(
    struct ir_value *input, const struct ir_value *output, const struct ir_tensor *first);
/* The ports stay, as plain inputs and outputs. */
void ir_states_forget(struct ir_graph *graph);

/* Writes the first value in the input's port type. */
void ir_state_write_first(const struct ir_state *state, void *elements);
/* Status 1 unless each output crosses the boundary just as its input does, so that a copy will do.
 */
bool ir_states_check(const ir_state_list *states, struct ir_error *error);

#endif
