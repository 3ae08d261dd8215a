/* Running a program's calls, as the C that ir2c writes does. */
#include "libcommon/program/program.h"

bool ir_program_run(const struct ir_program *program, const void *const *inputs,
    void *const *outputs, void *scratch)
{
    const struct ir_kernel_call *calls = program->calls.items;
    int64_t trips = 0;

    for (int at = 0; at < program->calls.count; at++) {
        const struct ir_kernel_call *call = &calls[at];
        void *buffers[IR_CALL_OPERANDS];

        for (int i = 0; i < IR_CALL_OPERANDS; i++) {
            const struct ir_operand *operand = &call->operands[i];

            if (operand->storage == IR_IN_INPUT)
                buffers[i] = (char *)inputs[operand->at] + operand->offset;
            else if (operand->storage == IR_IN_OUTPUT)
                buffers[i] = (char *)outputs[operand->at] + operand->offset;
            else if (operand->storage == IR_IN_SCRATCH)
                buffers[i] = (char *)scratch + operand->at;
            else
                buffers[i] = (void *)operand->array;
        }
        if (call->flow == IR_FLOW_CALL)
            call->kernel->run(call->layer, buffers);
        else if (call->flow == IR_FLOW_END)
            at = calls[call->partner].flow == IR_FLOW_WHILE ? call->partner - 1 : at;
        else if (call->flow == IR_FLOW_FAIL)
            return false;
        else if (call->flow == IR_FLOW_ELSE || *(const uint8_t *)buffers[0] == 0)
            at = call->partner;
        else if ((trips += call->weight) > IR_MOST_TRIPS)
            return false;
    }
    return true;
}
