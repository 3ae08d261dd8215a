#include "libcommon/cost/cost.h"

#include <math.h>

#include "libcommon/cost/cycles.h"

static bool has_accelerator(const struct ir_machine *machine)
{
    return machine->kind == IR_MACHINE_TILED || machine->kind == IR_MACHINE_DATAFLOW;
}

double ir_cost_on_host(const struct ir_machine *machine, const struct ir_node *node)
{
    struct ir_layer_work work = ir_work_of_node(node, NULL);

    if (machine->kind == IR_MACHINE_NONE || (!work.is_static && work.control == NULL)
        || ir_will_be_folded(node))
        return 0;
    return ir_cpu_seconds(&machine->cpu, &work);
}

double ir_cost_on_accelerator(const struct ir_machine *machine, const struct ir_node *node)
{
    struct ir_layer_work work = ir_work_of_node(node, machine);

    if (machine->kind == IR_MACHINE_NONE || !work.is_static || work.kind == IR_LAYER_VIEW
        || ir_will_be_folded(node))
        return 0;
    if (machine->kind == IR_MACHINE_CPU) {
        work.in_float = false;
        return ir_cpu_seconds(&machine->cpu, &work);
    }

    struct ir_tile whole = ir_whole_tile(&work);
    double hertz = machine->clock_mhz * 1e6;
    double seconds = ir_array_cycles(&machine->array, &work, &whole) / hertz;

    if (machine->kind == IR_MACHINE_DATAFLOW)
        return seconds / (double)machine->cores;

    double tensor_bytes = (work.inputs + work.outputs) * work.activation_bits / 8;
    double tensor_rate = machine->sram > 0 ? machine->sram_gb_s : machine->external_gb_s;
    double weight_rate = machine->resident_weights ? machine->sram_gb_s
        : machine->external_flash > 0              ? machine->flash_gb_s
                                                   : machine->external_gb_s;

    seconds = fmax(seconds, ir_moving_seconds(tensor_bytes, tensor_rate));
    seconds = fmax(seconds, ir_moving_seconds((double)work.weight_bytes, weight_rate));
    return seconds + (double)(1 + work.partials) * machine->layer_cycles / hertz;
}

double ir_cost_of_transfer(const struct ir_machine *machine, const struct ir_value *value)
{
    if (!has_accelerator(machine))
        return 0;
    return ir_conversion_seconds(&machine->cpu, value)
        + ir_moving_seconds((double)ir_device_bytes(value, machine), machine->link_gb_s);
}

double ir_cost_of_call(const struct ir_machine *machine)
{
    return has_accelerator(machine) ? machine->call_us * 1e-6 : 0;
}
