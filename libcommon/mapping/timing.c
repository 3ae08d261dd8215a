#include "libcommon/mapping/timing.h"

#include <math.h>

#include "libcommon/mapping/advice.h"
#include "libcommon/mapping/estimate.h"
#include "libcommon/ops/body.h"
#include "libcommon/program/program.h"

enum { MAX_EVENTS = 20000 };

/* Advice is given for what takes at least this share of the latency. */
static const double large_share = 0.25, poor_utilization = 0.1;

static const struct {
    const char *name, *advice, *command;
} bounds[IR_BOUND_COUNT] = {
    [IR_BOUND_COMPUTE] = {"compute"},
    [IR_BOUND_SRAM] = {"SRAM bandwidth", "a smaller input or fewer channels would move less"},
    [IR_BOUND_EXTERNAL_RAM] = {"external RAM",
        "fewer weights, or a smaller input, would keep more on the chip"},
    [IR_BOUND_EXTERNAL_FLASH] = {"external flash",
        "the weights are read from it for every frame, so only fewer of them would help"},
    [IR_BOUND_OVERHEAD] = {"layer overhead", "fewer and larger layers would suit this chip better"},
    [IR_BOUND_HOST] = {"host", "the report says why each of those nodes is there", "irreport -v"},
    [IR_BOUND_TRANSFERS] = {"transfers",
        "each segment must be started, and its tensors converted and moved"},
};

static enum ir_bound main_bound(const struct ir_estimate *estimate)
{
    enum ir_bound bound = IR_BOUND_COMPUTE;

    for (int i = 0; i < IR_BOUND_COUNT; i++)
        if (estimate->seconds_by_bound[i] > estimate->seconds_by_bound[bound])
            bound = i;
    return bound;
}

/* A pipeline is as fast as its slowest unit; elsewhere it is what most of the latency goes to. */
const char *ir_bottleneck(const struct ir_mapping *mapping, const struct ir_estimate *estimate)
{
    if (mapping->machine.kind == IR_MACHINE_DATAFLOW && estimate->uses_device)
        return estimate->frame.units.items[estimate->run.busiest_unit].name;
    return bounds[main_bound(estimate)].name;
}

const char *ir_host_is_faster(const struct ir_mapping *mapping, const struct ir_estimate *estimate)
{
    if (!estimate->uses_device || estimate->host_only_seconds >= estimate->run.latency)
        return NULL;
    return ir_format(mapping->arena,
        "the host alone would be faster: an estimated %.3g ms, against %.3g ms with the "
        "accelerator",
        estimate->host_only_seconds * 1e3, estimate->run.latency * 1e3);
}

static void advise_on_array(
    const struct ir_mapping *mapping, const struct ir_estimate *estimate, struct ir_doc *section)
{
    double seconds = 0;
    int count = 0, slowest = 0;

    for (int i = 0; i < mapping->count && mapping->machine.kind == IR_MACHINE_TILED; i++) {
        const struct ir_layer_time *time = &estimate->layers[i];

        if (mapping->layers[i].on_device && mapping->layers[i].work.macs > 0
            && time->bound == IR_BOUND_COMPUTE && time->utilization < poor_utilization) {
            slowest =
                count++ == 0 || time->seconds > estimate->layers[slowest].seconds ? i : slowest;
            seconds += time->seconds;
        }
    }
    if (count > 0 && seconds >= large_share * estimate->run.latency)
        ir_add_advice(section,
            ir_format(mapping->arena,
                "%.0f%% of the latency is in layers that fill under %.0f%% of the array, most in "
                "\"%s\": depthwise layers and thin channels suit it badly",
                100 * seconds / estimate->run.latency, 100 * poor_utilization,
                ir_user_name(mapping->layers[slowest].layer->head)),
            NULL);
}

static void advise_on_kernels(
    const struct ir_mapping *mapping, const struct ir_estimate *estimate, struct ir_doc *section)
{
    for (int i = 0; i < mapping->count; i++) {
        const struct ir_placed_layer *placed = &mapping->layers[i];
        double share = estimate->layers[i].seconds / estimate->run.latency;

        if (placed->work.partials > 0 && placed->work.macs > 0 && share >= large_share)
            ir_add_advice(section,
                ir_format(mapping->arena,
                    "%.0f%% of the latency is in \"%s\", which runs in %lld parts and stores their "
                    "sums: a kernel of at most %lld rows would run whole",
                    100 * share, ir_user_name(placed->layer->head),
                    (long long)placed->work.partials,
                    (long long)mapping->machine.array.kernel_rows),
                NULL);
    }
}

static void advise(
    const struct ir_mapping *mapping, const struct ir_estimate *estimate, struct ir_doc *section)
{
    const char *host_first = ir_host_is_faster(mapping, estimate);

    ir_doc_put_list(section, "advice");
    if (host_first != NULL)
        ir_add_advice(section, host_first, NULL);
    advise_on_kernels(mapping, estimate, section);
    /* The main bound comes before the others. */
    for (int step = 0; step < IR_BOUND_COUNT && estimate->run.latency > 0; step++) {
        int i = ((int)main_bound(estimate) + step) % IR_BOUND_COUNT;
        double share = estimate->seconds_by_bound[i] / estimate->run.latency;

        if (share >= large_share && bounds[i].advice != NULL
            && (i != IR_BOUND_HOST || estimate->uses_device))
            ir_add_advice(section,
                ir_format(mapping->arena, "%.0f%% of the latency goes to %s%s: %s",
                    100 * fmin(share, 1), i == IR_BOUND_HOST ? "the " : "", bounds[i].name,
                    bounds[i].advice),
                bounds[i].command);
    }
    if (estimate->conversion_seconds > large_share / 2 * estimate->run.latency)
        ir_add_advice(section,
            ir_format(mapping->arena,
                "%.0f%% of the latency goes to converting float inputs and outputs",
                100 * estimate->conversion_seconds / estimate->run.latency),
            "irquant -c DATA --io int8");
    if (estimate->cores_wait)
        ir_add_advice(section,
            ir_format(mapping->arena, "the frame rate is limited by the %s, not by the cores",
                estimate->frame.units.items[estimate->run.busiest_unit].name),
            NULL);
    advise_on_array(mapping, estimate, section);
}

/* A loop, here or in a subgraph, whose number of trips the data decide; or NULL. */
static const struct ir_node *open_loop(const struct ir_graph *graph)
{
    IR_EACH_NODE (node, graph) {
        const struct ir_node *found = NULL;
        bool is_known = true;

        if (!ir_has_trait(node, IR_CONTROLS))
            continue;
        ir_body_runs(node, &is_known);
        IR_EACH (attribute, node->attributes)
            if (found == NULL && attribute->kind == IR_ATTR_GRAPH)
                found = open_loop(attribute->graph);
        if (!is_known || found != NULL)
            return is_known ? found : node;
    }
    return NULL;
}

/* The layers on a dataflow chip all run at once, so each gets a track of its own. */
static const char *track_of(
    struct ir_arena *arena, const struct ir_frame *frame, const struct ir_task *task)
{
    const struct ir_machine_unit *unit = &frame->units.items[task->unit];

    return unit->is_stage ? ir_format(arena, "%s: %s", unit->name, task->name) : unit->name;
}

static void write_events(const struct ir_estimate *estimate, struct ir_doc *section)
{
    struct ir_doc *events = ir_doc_put_list(section, "events");

    for (int i = 0; i < estimate->frame.tasks.count && events->count < MAX_EVENTS; i++) {
        const struct ir_task *task = &estimate->frame.tasks.items[i];

        if (task->seconds <= 0)
            continue;

        struct ir_doc *event = ir_doc_put_map(events, NULL);

        ir_doc_put_string(event, "unit", track_of(section->arena, &estimate->frame, task));
        ir_doc_put_string(event, "name", task->name);
        ir_doc_put_real(event, "start_us", estimate->run.tasks[i].start * 1e6);
        ir_doc_put_real(event, "end_us", estimate->run.tasks[i].end * 1e6);
    }
}

static void write_layers(const struct ir_mapping *mapping, const struct ir_estimate *estimate)
{
    for (int i = 0; i < mapping->count; i++) {
        const struct ir_layer_time *time = &estimate->layers[i];
        struct ir_doc *section =
            ir_node_section_edit(mapping->layers[i].layer->head, IR_STAGE_TIMING);

        ir_doc_put_real(section, "time_us", time->seconds * 1e6);
        ir_doc_put_int(section, "cycles", llround(fmin(time->cycles, 1e18)));
        ir_doc_put_real(section, "utilization", time->utilization);
        ir_doc_put_int(section, "bytes_moved", llround(fmin(time->bytes_moved, 1e18)));
        ir_doc_put_string(section, "bound", bounds[time->bound].name);
    }
}

/* The roofline of what one frame can use: one core of a tiled machine, or all of a dataflow one. */
static void write_peaks(const struct ir_mapping *mapping, struct ir_doc *section)
{
    const struct ir_machine *machine = &mapping->machine;
    double macs = ir_array_peak_macs(&machine->array) * machine->clock_mhz * 1e6;
    double gb_s = machine->sram > 0 ? machine->sram_gb_s : machine->external_gb_s;

    if (machine->kind == IR_MACHINE_DATAFLOW)
        macs *= (double)(machine->cores * mapping->chips);
    if (machine->kind == IR_MACHINE_CPU)
        macs = machine->cpu.clock_mhz * 1e6 / machine->cpu.mac_cycles;
    if (isfinite(macs))
        ir_doc_put_real(section, "peak_macs_per_s", macs);
    if (gb_s > 0)
        ir_doc_put_real(section, "peak_bytes_per_s", gb_s * 1e9);
}

static void write_instructions(const struct ir_mapping *mapping, struct ir_doc *section)
{
    const struct ir_machine *machine = &mapping->machine;
    int64_t total = ir_port_instructions(mapping->graph);

    for (int i = 0; i < mapping->count; i++) {
        const struct ir_layer *layer = mapping->layers[i].layer;
        int64_t own = mapping->layers[i].elided ? 0 : layer->instructions;

        ir_doc_put_int(ir_node_section_edit(layer->head, IR_STAGE_TIMING), "instructions", own);
        if (__builtin_add_overflow(total, own, &total))
            total = INT64_MAX;
    }
    ir_doc_put_int(section, "instructions", total);
    if (machine->runtime != NULL && total > 0)
        ir_add_advice(section,
            ir_format(mapping->arena,
                "the time is that of %s; the code that ir2c writes takes about %lld instructions, "
                "an estimated %.3g ms",
                machine->runtime, (long long)total,
                ir_instruction_seconds(&machine->cpu, total) * 1e3),
            NULL);
}

/* Only the accelerators' figures are published; a host's constants are assumed. */
static const char *label_of(const struct ir_mapping *mapping, const struct ir_estimate *estimate)
{
    const struct ir_machine *machine = &mapping->machine;
    bool on_host = !estimate->uses_device && machine->kind != IR_MACHINE_CPU;
    const char *label = ir_calibration_label(
        mapping->arena, on_host ? &(struct ir_calibration){0} : &machine->calibration);
    const struct ir_node *loop = open_loop(mapping->graph);

    if (machine->runtime != NULL)
        label = ir_format(mapping->arena, "%s; for %s", label, machine->runtime);
    if (loop == NULL)
        return label;

    long long trips = ir_body_runs(loop, NULL);

    return ir_format(mapping->arena, "%s; for %lld trip%s of %s \"%s\", whose data decide how many",
        label, trips, trips == 1 ? "" : "s", loop->op_type, ir_user_name(loop));
}

static void write_timing(const struct ir_mapping *mapping)
{
    struct ir_estimate estimate = ir_estimate_of(mapping);
    struct ir_doc *section = ir_section_edit(mapping->graph, IR_STAGE_TIMING);

    ir_doc_put_real(section, "latency_ms", estimate.run.latency * 1e3);
    if (estimate.run.interval > 0)
        ir_doc_put_real(section, "fps", 1 / estimate.run.interval);
    ir_doc_put_real(section, "host_only_ms", estimate.host_only_seconds * 1e3);
    ir_doc_put_string(section, "bottleneck", ir_bottleneck(mapping, &estimate));
    ir_doc_put_string(
        section, "busiest_unit", estimate.frame.units.items[estimate.run.busiest_unit].name);
    ir_doc_put_string(section, "calibration", label_of(mapping, &estimate));
    write_peaks(mapping, section);
    advise(mapping, &estimate, section);
    write_events(&estimate, section);
    write_layers(mapping, &estimate);
    if (ir_counts_instructions(&mapping->machine))
        write_instructions(mapping, section);
}

bool ir_time(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_arena arena = {0};
    struct ir_mapping mapping;

    ir_sections_drop(graph, IR_STAGE_TIMING, IR_STAGE_TIMING);
    if (ir_section(graph, IR_STAGE_MAPPING) == NULL) {
        ir_note(error, IR_NOTE, "no timing, as the model is not mapped; irmap maps it");
        return true;
    }
    if (ir_target_of(graph)->machine.kind == IR_MACHINE_NONE) {
        ir_note(error, IR_NOTE, "no timing, as no hardware is described; ircrop -t names a target");
        return true;
    }

    bool ok = ir_mapping_load(&arena, graph, &mapping, error);

    if (ok)
        write_timing(&mapping);
    ir_arena_clear(&arena);
    return ok;
}
