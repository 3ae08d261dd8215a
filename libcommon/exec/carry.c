#include "libcommon/exec/carry.h"

#include <string.h>

/* How many streams begin at `step` or before it. */
static int streams_up_to(const struct ir_streams *streams, int64_t step)
{
    int low = 0, high = streams->starts.count;

    while (low < high) {
        int middle = low + (high - low) / 2;

        if (streams->starts.items[middle] <= step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t ir_stream_end(const struct ir_samples *samples, int64_t step)
{
    const struct ir_streams *streams = samples->streams;

    if (streams == NULL)
        return step + 1;

    int next = streams_up_to(streams, step);

    return next < streams->starts.count ? IR_MIN(streams->starts.items[next], samples->count)
                                        : samples->count;
}

bool ir_reject_lost_state(const struct ir_value *input, struct ir_error *error)
{
    return ir_fail_at(error, input->name, "give this input in the samples too",
        "the next value of this state comes from an operator that cannot be run");
}

bool ir_carry_begin(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_carry *carry, struct ir_error *error)
{
    *carry = (struct ir_carry){samples->streams, .next_step = IR_UNKNOWN};
    if (carry->streams == NULL)
        return true;

    ir_state_list all = ir_states_of(arena, graph);

    carry->held = IR_NEW(arena, struct ir_tensor, all.count + 1);
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct ir_value *input = graph->inputs.items[i];
        struct ir_tensor *held = &carry->held[carry->states.count];
        const struct ir_state *found = NULL;

        if (!carry->streams->is_carried[i])
            continue;
        IR_EACH (state, all)
            found = state->input_index == i ? state : found;
        if (found == NULL)
            return ir_reject_lost_state(input, error);
        *held = (struct ir_tensor){ir_port_type(input), input->shape};
        if (!ir_tensor_allocate(arena, held, NULL, error))
            return false;
        IR_PUSH(arena, carry->states, *found);
    }
    return ir_states_check(&carry->states, error);
}

void ir_carry_feed(const struct ir_carry *carry, int64_t step, struct ir_tensor *inputs)
{
    if (carry->streams == NULL || step != carry->next_step
        || streams_up_to(carry->streams, step) != streams_up_to(carry->streams, step - 1))
        return;
    for (int i = 0; i < carry->states.count; i++)
        memcpy(inputs[carry->states.items[i].input_index].data, carry->held[i].data,
            ir_tensor_bytes(&carry->held[i]));
}

void ir_carry_keep(struct ir_carry *carry, int64_t step, const struct ir_tensor *outputs)
{
    for (int i = 0; i < carry->states.count; i++)
        memcpy(carry->held[i].data, outputs[carry->states.items[i].output_index].data,
            ir_tensor_bytes(&carry->held[i]));
    carry->next_step = step + 1;
}

const struct ir_tensor *ir_carry_run(struct ir_carry *carry, struct ir_runner *runner,
    const struct ir_samples *samples, int64_t step, struct ir_tensor *inputs,
    struct ir_error *error)
{
    if (!samples->load(samples, step, inputs, error))
        return NULL;
    ir_carry_feed(carry, step, inputs);

    const struct ir_tensor *outputs = ir_runner_run(runner, inputs, NULL, error);

    if (outputs != NULL)
        ir_carry_keep(carry, step, outputs);
    return outputs;
}
