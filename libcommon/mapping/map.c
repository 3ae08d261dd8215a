#include "libcommon/mapping/map.h"

#include "libcommon/mapping/advice.h"
#include "libcommon/mapping/estimate.h"
#include "libcommon/mapping/patch.h"
#include "libcommon/mapping/placement.h"
#include "libcommon/memory/order.h"

static bool choose_chips(struct ir_mapping *mapping, int asked, struct ir_error *error)
{
    const struct ir_machine *machine = &mapping->machine;

    if (asked > machine->max_chips)
        return ir_fail_at(error, "--chips",
            machine->kind == IR_MACHINE_NONE ? "name a target first, with `ircrop -t`"
                                             : "ask for fewer, or use `irmap --chips auto`",
            "%d chips were asked for, but %s has at most %d", asked, machine->name,
            (int)machine->max_chips);
    if (asked == IR_CHIPS_FEWEST)
        mapping->chips =
            machine->kind == IR_MACHINE_DATAFLOW ? 0 : IR_MAX(ir_chip_count_from(machine, 1), 1);
    else
        mapping->chips = asked == IR_CHIPS_DEFAULT ? (int)machine->chips : asked;
    if (mapping->chips == 0 || ir_chip_count_from(machine, mapping->chips) == mapping->chips)
        return true;

    int next = ir_chip_count_from(machine, mapping->chips);

    return ir_fail_at(error, "--chips",
        next > 0 ? ir_format(mapping->arena, "use `irmap --chips %d`", next)
                 : "use `irmap --chips auto`",
        "%d chips of %s cannot work together", mapping->chips, machine->name);
}

static bool check_segments(const struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++) {
            const struct ir_node *producer = ir_input_producer(node, i);

            if (producer != NULL && producer->segment > node->segment)
                return ir_reject(error, node, "run ircrop again",
                    "it is in segment %d, but reads from segment %d, which runs later",
                    node->segment, producer->segment);
        }
    return true;
}

static void plan_arena(struct ir_mapping *mapping)
{
    mapping->memory = ir_memory_plan_new(
        mapping->arena, mapping->graph, ir_target_layers(mapping->arena, mapping->graph));
}

static void report_patches(const struct ir_mapping *mapping, const struct ir_patch_result *patches,
    int64_t before, const struct ir_error *error)
{
    struct ir_doc *section = ir_section_edit(mapping->graph, IR_STAGE_MAPPING);
    struct ir_doc *report = ir_doc_put_map(section, "patches");
    double macs = -patches->extra_macs;

    IR_EACH (layer, mapping->memory.layers)
        macs += ir_work_of_node(layer->head, NULL).macs;

    const char *text = ir_format(mapping->arena,
        "%d layers run in up to %d patches, which takes the arena from %s to %s for %.1f%% more "
        "MACs",
        patches->layers, patches->most_patches, IR_SIZE_TEXT(before),
        IR_SIZE_TEXT(mapping->memory.arena_bytes),
        macs > 0 ? 100 * IR_MAX(patches->extra_macs, 0) / macs : 0);

    ir_doc_put_int(report, "layers", patches->layers);
    ir_doc_put_int(report, "count", patches->most_patches);
    ir_doc_put_int(report, "extra_macs", (int64_t)(patches->extra_macs + 0.5));
    ir_doc_put_int(report, "unpatched_arena_bytes", before);
    ir_add_advice(section, text, NULL);
    ir_note(error, IR_NOTE, "%s", text);
}

/* An accelerator has its own stripes, and its vendor's compiler must get the layers as they are. */
static bool patch_if_wanted(struct ir_mapping *mapping, enum ir_patching patching,
    struct ir_patch_result *patches, struct ir_error *error)
{
    enum ir_machine_kind kind = mapping->machine.kind;
    int64_t before = mapping->memory.arena_bytes;
    int64_t room =
        kind == IR_MACHINE_CPU ? ir_cpu_arena_room(&mapping->machine, mapping->graph) : INT64_MAX;

    if (patching == IR_PATCH_ALWAYS && (kind == IR_MACHINE_TILED || kind == IR_MACHINE_DATAFLOW)) {
        ir_note(error, IR_NOTE, "--patches does nothing on %s, which is not a CPU",
            mapping->machine.name);
        return true;
    }
    if (patching == IR_PATCH_NEVER || (patching == IR_PATCH_IF_NEEDED && before <= room))
        return true;
    if (!ir_patch(mapping->graph, before <= room ? 0 : IR_MAX(room, 1), patches, error))
        return false;
    if (patches->stretches > 0) {
        plan_arena(mapping);
        report_patches(mapping, patches, before, error);
    }
    return true;
}

static bool place(struct ir_mapping *mapping, int64_t patched_bytes, struct ir_error *error)
{
    switch (mapping->machine.kind) {
    case IR_MACHINE_CPU:
        return ir_place_on_cpu(mapping, patched_bytes, error);
    case IR_MACHINE_TILED:
        return ir_place_on_tiled(mapping, error);
    case IR_MACHINE_DATAFLOW:
        return ir_place_on_dataflow(mapping, error);
    default:
        return true;
    }
}

static const char *verdict_of(const struct ir_mapping *mapping)
{
    const struct ir_machine *machine = &mapping->machine;
    struct ir_arena *arena = mapping->arena;

    if (machine->kind == IR_MACHINE_NONE)
        return ir_format(arena, "no hardware is described, so only the arena is planned: %s",
            IR_SIZE_TEXT(mapping->memory.arena_bytes));

    struct ir_estimate estimate = ir_estimate_of(mapping);
    const char *host_first = ir_host_is_faster(mapping, &estimate);
    const char *fit = ir_format(arena, "it fits %s", machine->name);

    if (!estimate.uses_device && machine->kind != IR_MACHINE_CPU)
        return "nothing is on the accelerator, so the host runs it all";
    if (machine->kind == IR_MACHINE_DATAFLOW)
        fit = ir_format(arena, "on %d %s, the weights fit; routing is not modelled", mapping->chips,
            mapping->chips == 1 ? "chip" : "chips");
    return ir_format(arena, "%s%s%s; the bottleneck is %s", host_first != NULL ? host_first : "",
        host_first != NULL ? "; " : "", fit, ir_bottleneck(mapping, &estimate));
}

/* What the plan has to assume or leave out. */
static void add_caveats(const struct ir_mapping *mapping, struct ir_doc *section)
{
    const struct ir_node *dynamic = NULL, *unquantized = NULL, *stranded = NULL;

    for (int i = mapping->count - 1; i >= 0; i--) {
        const struct ir_placed_layer *placed = &mapping->layers[i];

        IR_EACH (output, placed->layer->outputs)
            if (!ir_shape_is_static(&(*output)->shape))
                dynamic = placed->layer->head;
        if (mapping->machine.kind == IR_MACHINE_CPU && placed->layer->head->place == IR_HOST)
            stranded = placed->layer->head;
        if (placed->on_device && placed->work.macs > 0 && placed->work.weight_bits == 8
            && ir_is_constant(ir_input(placed->layer->head, 1))
            && ir_type_is_float(ir_stored_type(ir_input(placed->layer->head, 1))))
            unquantized = placed->layer->head;
    }
    if (stranded != NULL)
        ir_add_advice(section,
            ir_format(mapping->arena,
                "nodes such as \"%s\" are not on the device, but are sized and timed as if the "
                "application ran them there",
                ir_user_name(stranded)),
            NULL);
    if (dynamic != NULL)
        ir_add_advice(section,
            ir_format(mapping->arena,
                "from \"%s\" on, some sizes are known only at run time; the arena and the timing "
                "leave those tensors out",
                ir_user_name(dynamic)),
            NULL);
    if (unquantized != NULL && mapping->machine.array.activation_bits == 8)
        ir_add_advice(section,
            ir_format(mapping->arena,
                "float layers such as \"%s\" are sized and timed as they will be once quantized",
                ir_user_name(unquantized)),
            "irquant -c DATA");
}

/* Those of the accelerator, or the host's if it runs the whole model. */
static int64_t reported_weight_bytes(const struct ir_mapping *mapping)
{
    bool has_device =
        mapping->machine.kind == IR_MACHINE_TILED || mapping->machine.kind == IR_MACHINE_DATAFLOW;
    struct ir_mapping on_host = *mapping;

    for (int i = 0; i < mapping->count; i++)
        if (!has_device || mapping->layers[i].on_device)
            return ir_mapping_weight_bytes(mapping);
    on_host.machine.kind = IR_MACHINE_NONE;
    return ir_mapping_weight_bytes(&on_host);
}

static bool map_graph(
    struct ir_mapping *mapping, const struct ir_map_options *options, struct ir_error *error)
{
    struct ir_doc *section = ir_section_edit(mapping->graph, IR_STAGE_MAPPING);
    struct ir_patch_result patches = {0};

    ir_doc_put_list(section, "resources");
    ir_doc_put_list(section, "advice");
    if (!choose_chips(mapping, options->chips, error) || !check_segments(mapping->graph, error))
        return false;
    ir_order_layers(mapping->graph, ir_target_layers(mapping->arena, mapping->graph));
    plan_arena(mapping);
    if (!patch_if_wanted(mapping, options->patching, &patches, error))
        return false;
    ir_mapping_begin(mapping);
    if (!place(mapping, patches.arena_bytes, error))
        return false;
    ir_mapping_save(mapping);
    ir_doc_put_int(section, "weight_bytes", reported_weight_bytes(mapping));
    ir_doc_put_string(section, "verdict", verdict_of(mapping));
    add_caveats(mapping, section);
    ir_note(error, IR_NOTE, "%s", ir_doc_string(section, "verdict", ""));
    return true;
}

bool ir_map(struct ir_graph *graph, const struct ir_map_options *options, struct ir_error *error)
{
    struct ir_arena arena = {0};
    struct ir_mapping mapping = {&arena, graph, ir_target_of(graph)->machine};

    ir_sections_drop(graph, IR_STAGE_MAPPING, IR_STAGE_RESULTS);

    bool ok = map_graph(&mapping, options, error);

    if (!ok)
        ir_sections_drop(graph, IR_STAGE_MAPPING, IR_STAGE_MAPPING);
    ir_arena_clear(&arena);
    return ok;
}
