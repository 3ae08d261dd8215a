/* The dataflow machine: every layer has its own place on a chain of chips, with its weights. */
#include <math.h>

#include "libcommon/mapping/advice.h"
#include "libcommon/mapping/placement.h"
#include "libcommon/mapping/stream.h"

enum { BISECTIONS = 40 };

/* One of the accelerator's layers. */
struct stage {
    struct ir_placed_layer *placed;
    int64_t weights, buffers;
    double cycles; /* for a frame, on one core */
};

typedef IR_LIST(struct stage) stage_list;

static stage_list stages_of(struct ir_mapping *mapping)
{
    stage_list stages = {0};

    for (int first = 0, end; first < mapping->count; first = end) {
        end = ir_segment_end(mapping, first);
        if (!mapping->layers[first].on_device)
            continue;
        ir_plan_stream(mapping, first, end, 1);
        for (int i = first; i < end; i++) {
            struct ir_placed_layer *placed = &mapping->layers[i];
            struct stage stage = {placed,
                .cycles = ir_array_cycles(&mapping->machine.array, &placed->work, &placed->tile)};

            placed->join = i > first ? IR_JOIN_STRIPES : IR_JOIN_NONE;
            if (placed->work.kind != IR_LAYER_VIEW) {
                stage.weights = placed->work.weight_bytes;
                IR_EACH (output, placed->layer->outputs)
                    if (!ir_leaves_segment(*output))
                        stage.buffers += ir_held_bytes(mapping, *output);
            }
            IR_PUSH(mapping->arena, stages, stage);
        }
    }
    return stages;
}

/* Puts the stages on chips in their order, none with more than `cycles`, and counts the chips. */
static int fill_chips(const struct ir_machine *machine, stage_list stages, double cycles)
{
    int64_t weight_room = machine->weight_memory > 0 ? machine->weight_memory : INT64_MAX / 2;
    int64_t buffer_room = machine->buffer > 0 ? machine->buffer : INT64_MAX / 2;
    struct stage used = {0};
    int64_t chip = 0;

    IR_EACH (stage, stages) {
        /* A layer that overflows a chip is divided by its output channels. */
        int64_t parts = IR_MAX(IR_CEIL_DIV(stage->weights, weight_room),
            IR_MAX(IR_CEIL_DIV(stage->buffers, buffer_room), 1));

        if (stage > stages.items
            && (used.weights + stage->weights > weight_room
                || used.buffers + stage->buffers > buffer_room
                || used.cycles + stage->cycles > cycles)) {
            used = (struct stage){0};
            chip++;
        }
        stage->placed->chip = (int)IR_MIN(chip, INT32_MAX / 2);
        chip += parts - 1;
        stage->placed->last_chip = (int)IR_MIN(chip, INT32_MAX / 2);
        used.weights += IR_CEIL_DIV(stage->weights, parts);
        used.buffers += IR_CEIL_DIV(stage->buffers, parts);
        used.cycles += stage->cycles / (double)parts;
    }
    return (int)IR_MIN(chip, INT32_MAX / 2) + 1;
}

static double total_cycles(const struct stage *first, const struct stage *end)
{
    double cycles = 0;

    for (; first < end; first++)
        cycles += first->cycles;
    return cycles;
}

static void balance_chips(const struct ir_mapping *mapping, stage_list stages)
{
    double low = 0, high = total_cycles(stages.items, stages.items + stages.count) + 1;

    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        *(fill_chips(&mapping->machine, stages, middle) <= mapping->chips ? &high : &low) = middle;
    }
    fill_chips(&mapping->machine, stages, high);
}

static int parts_of(const struct stage *stage)
{
    return stage->placed->last_chip - stage->placed->chip + 1;
}

/* To make a frame every `interval` cycles. Light layers share a core; others take whole ones. */
static double assign_cores(struct stage *first, const struct stage *end, double interval)
{
    double total = 0;

    for (struct stage *stage = first; stage < end; stage++) {
        double cores = stage->cycles / parts_of(stage) / interval;

        cores = cores > 1 ? ceil(cores) : cores;
        stage->placed->cores = cores * parts_of(stage);
        total += cores;
    }
    return total;
}

static void share_cores(
    const struct ir_machine *machine, struct stage *first, const struct stage *end)
{
    double low = 0, high = total_cycles(first, end) + 1;

    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        *(assign_cores(first, end, middle) <= (double)machine->cores ? &high : &low) = middle;
    }
    assign_cores(first, end, high);
}

static void report_chips(const struct ir_mapping *mapping, stage_list stages)
{
    int64_t weights[IR_MAX_CHIPS] = {0}, buffers[IR_MAX_CHIPS] = {0};

    IR_EACH (stage, stages)
        for (int chip = stage->placed->chip; chip <= stage->placed->last_chip; chip++) {
            weights[chip] += IR_CEIL_DIV(stage->weights, parts_of(stage));
            buffers[chip] += IR_CEIL_DIV(stage->buffers, parts_of(stage));
        }
    for (int chip = 0; chip < mapping->chips; chip++) {
        ir_add_resource(mapping, ir_format(mapping->arena, "chip %d weights", chip), weights[chip],
            mapping->machine.weight_memory);
        ir_add_resource(mapping, ir_format(mapping->arena, "chip %d line buffers", chip),
            buffers[chip], mapping->machine.buffer);
    }
}

/* The chips that the layers would take with weights of so many bits. */
static int chips_at(const struct ir_mapping *mapping, stage_list stages, int bits)
{
    stage_list lighter = {0};

    IR_EACH (stage, stages) {
        struct stage copy = *stage;

        if (copy.placed->work.macs > 0 && copy.placed->work.weight_bits > bits)
            copy.weights = copy.weights * bits / copy.placed->work.weight_bits;
        IR_PUSH(mapping->arena, lighter, copy);
    }
    return fill_chips(&mapping->machine, lighter, INFINITY);
}

static bool fail_to_fit(
    const struct ir_mapping *mapping, stage_list stages, int fewest, struct ir_error *error)
{
    const struct ir_machine *machine = &mapping->machine;
    int64_t weights = ir_mapping_weight_bytes(mapping), buffers = 0;
    int64_t room = machine->weight_memory * mapping->chips;
    const char *fewer_bits = weights > room && chips_at(mapping, stages, 4) <= mapping->chips
        ? ir_advise_fewer_bits(mapping, room)
        : NULL;
    const char *fix = fewer_bits != NULL ? fewer_bits : "use a smaller model, or crop this one";

    if (fewest <= machine->max_chips)
        fix = ir_format(mapping->arena, "use `irmap --chips %d`%s%s", fewest,
            fewer_bits != NULL ? ", or " : "", fewer_bits != NULL ? fewer_bits : "");
    IR_EACH (stage, stages)
        buffers += stage->buffers;
    return ir_fail_at(error, machine->name, fix,
        "the layers need %d chips, not %d: their weights take %s, and a chip holds %s%s\n"
        "the largest are in %s",
        fewest, mapping->chips, IR_SIZE_TEXT(weights), IR_SIZE_TEXT(machine->weight_memory),
        machine->buffer == 0
            ? ""
            : ir_format(mapping->arena, "; their line buffers take %s, of %s a chip",
                IR_SIZE_TEXT(buffers), IR_SIZE_TEXT(machine->buffer)),
        ir_heaviest_layers(mapping));
}

bool ir_place_on_dataflow(struct ir_mapping *mapping, struct ir_error *error)
{
    stage_list stages = stages_of(mapping);
    int filled = fill_chips(&mapping->machine, stages, INFINITY);
    int possible = ir_chip_count_from(&mapping->machine, filled);
    int fewest = possible > 0 ? possible : IR_MAX(filled, (int)mapping->machine.max_chips + 1);

    if (mapping->chips == 0)
        mapping->chips = IR_MIN(fewest, (int)mapping->machine.max_chips);
    if (fewest > mapping->chips)
        return fail_to_fit(mapping, stages, fewest, error);
    if (stages.count == 0)
        return true;
    balance_chips(mapping, stages);
    for (struct stage *first = stages.items, *end = first; first < stages.items + stages.count;
         first = end) {
        while (
            end < stages.items + stages.count && end->placed->last_chip == first->placed->last_chip)
            end++;
        share_cores(&mapping->machine, first, end);
    }
    report_chips(mapping, stages);
    if (fewest < mapping->chips)
        ir_add_advice(ir_section_edit(mapping->graph, IR_STAGE_MAPPING),
            ir_format(mapping->arena,
                "the weights would fit on %d %s, with fewer cores to share the work", fewest,
                fewest == 1 ? "chip" : "chips"),
            "irmap --chips auto");
    return true;
}
