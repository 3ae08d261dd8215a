/* The tiled machine: a memory for each tensor and each layer's weights, then a tile for each layer.
 */
#include <math.h>

#include "libcommon/base/shell.h"
#include "libcommon/mapping/advice.h"
#include "libcommon/mapping/fusion.h"
#include "libcommon/mapping/placement.h"
#include "libcommon/mapping/tile.h"
#include "libcommon/memory/pack.h"

/* The share of spare sram that streamed weights may pass through, rather than stay in. */
enum { STAGING_SHARE = 8, MAX_ENLARGEMENTS = 16 };

struct placer {
    struct ir_mapping *mapping;
    const struct ir_machine *machine;
    struct ir_device_plan plan;
    struct ir_placed_value *homes; /* by buffer */
    int64_t tensors[IR_STORE_COUNT]; /* bytes for one core's frame */
    int64_t weights[IR_STORE_COUNT], tile_bytes, staged_bytes;
    bool shares_weights; /* the cores would each have a copy, but there is room for only one */
};

static const char *advise_larger(
    const struct placer *p, enum ir_machine_store store, int64_t bytes, bool for_weights);

/* Gives a memory what it can hold of the homeless buffers. Short lives get the most from it. */
static void fill_store(struct placer *p, enum ir_machine_store store)
{
    struct ir_arena *arena = p->mapping->arena;
    const struct ir_live_span *spans = p->plan.buffers.spans.items;
    int count = p->plan.buffers.spans.count, admitted = 0;
    int64_t room = ir_tensor_room(p->machine, store);
    struct ir_ranked *ranks = IR_NEW(arena, struct ir_ranked, count);
    struct ir_live_span *chosen = IR_NEW(arena, struct ir_live_span, count);
    int64_t *offsets = IR_NEW(arena, int64_t, count);
    struct ir_profile profile = ir_profile_new(arena, p->plan.layers.count);

    for (int i = 0; i < count; i++)
        ranks[i] = (struct ir_ranked){spans[i].last - spans[i].first, i};
    ir_sort_ranked(ranks, count);
    for (int i = 0; i < count; i++) {
        struct ir_live_span span = spans[ranks[i].index];

        if (p->homes[ranks[i].index].store != IR_STORE_NONE
            || ir_profile_max(&profile, span.first, span.last) + span.bytes > room)
            continue;
        ir_profile_add(&profile, span);
        ranks[admitted] = ranks[i];
        chosen[admitted++] = span;
    }
    ir_pack(chosen, admitted, offsets);
    for (int i = 0; i < admitted; i++)
        if (offsets[i] + chosen[i].bytes <= room) {
            p->homes[ranks[i].index] = (struct ir_placed_value){store, offsets[i]};
            p->tensors[store] = IR_MAX(p->tensors[store], offsets[i] + chosen[i].bytes);
        }
}

static bool fail_on_tensors(const struct placer *p, struct ir_error *error)
{
    struct ir_mapping *mapping = p->mapping;
    int64_t *live = IR_NEW(mapping->arena, int64_t, mapping->count);
    int64_t room = IR_MAX(ir_tensor_room(p->machine, IR_STORE_SRAM),
        ir_tensor_room(p->machine, IR_STORE_EXTERNAL_RAM));
    int64_t *offsets = IR_NEW(mapping->arena, int64_t, p->plan.buffers.spans.count);
    int64_t needed = ir_pack(p->plan.buffers.spans.items, p->plan.buffers.spans.count, offsets);

    needed = IR_MAX(needed, room + 1);
    for (int i = 0; i < p->plan.layers.count; i++)
        live[p->plan.positions[i]] =
            ir_profile_max(&p->plan.buffers.profile, p->plan.steps[i], p->plan.steps[i]);

    enum ir_machine_store store =
        p->machine->external_ram > 0 ? IR_STORE_EXTERNAL_RAM : IR_STORE_SRAM;
    const char *fix =
        ir_either_fix(mapping, advise_larger(p, store, needed * p->machine->cores, false),
            ir_advise_smaller_input(mapping, sqrt((double)room / (double)needed)));

    return ir_fail_at(error, p->machine->name, fix,
        "the activations need %s of %s, which is %s more than the %s that a core has\n"
        "the most is live at %s",
        IR_SIZE_TEXT(needed), p->machine->external_ram > 0 ? "external RAM" : "SRAM",
        IR_SIZE_TEXT(needed - room), IR_SIZE_TEXT(room), ir_largest_layers(mapping, live));
}

static void copy_homes(struct placer *p, ir_value_list values)
{
    IR_EACH (value, values) {
        const struct ir_buffer_part *part = &p->plan.buffers.of_value[(*value)->id];
        struct ir_placed_value *placed = &p->mapping->values[(*value)->id];

        if (part->buffer != IR_UNKNOWN) {
            placed->store = p->homes[part->buffer].store;
            placed->address = p->homes[part->buffer].address + part->offset;
        }
    }
}

static bool place_tensors(struct placer *p)
{
    static const enum ir_machine_store nearest_first[] = {
        IR_STORE_BUFFER, IR_STORE_SRAM, IR_STORE_EXTERNAL_RAM};

    ir_fuse_layers(p->mapping,
        IR_MAX(ir_tensor_room(p->machine, IR_STORE_BUFFER),
            ir_tensor_room(p->machine, IR_STORE_SRAM)));
    p->plan = ir_device_plan_of(p->mapping);
    p->homes = IR_NEW(p->mapping->arena, struct ir_placed_value, p->plan.buffers.spans.count);
    for (int i = 0; i < IR_COUNT(nearest_first); i++)
        if (ir_tensor_room(p->machine, nearest_first[i]) > 0)
            fill_store(p, nearest_first[i]);
    for (int i = 0; i < p->plan.buffers.spans.count; i++)
        if (p->homes[i].store == IR_STORE_NONE)
            return false;
    for (int i = 0; i < p->plan.layers.count; i++) {
        copy_homes(p, p->plan.layers.items[i].inputs);
        copy_homes(p, p->plan.layers.items[i].outputs);
        p->mapping->layers[p->plan.positions[i]].elided = p->plan.buffers.elided[i];
    }
    return true;
}

static int64_t spare(const struct placer *p, enum ir_machine_store store)
{
    return ir_store_capacity(p->machine, store) - p->tensors[store] * p->machine->cores;
}

/* Where all the weights are stored: the first that there is. Without any, they must be resident. */
static enum ir_machine_store weight_home(const struct placer *p, int64_t bytes)
{
    if (p->machine->flash >= bytes && p->machine->flash > 0)
        return IR_STORE_FLASH;
    if (p->machine->external_flash > 0)
        return IR_STORE_EXTERNAL_FLASH;
    if (p->machine->external_ram > 0)
        return IR_STORE_EXTERNAL_RAM;
    return p->machine->flash > 0 ? IR_STORE_FLASH : IR_STORE_SRAM;
}

/* More room changes which layers run in stripes, so each size is tried before it is named. */
static const char *advise_larger(
    const struct placer *p, enum ir_machine_store store, int64_t bytes, bool for_weights)
{
    int64_t weights = for_weights ? ir_mapping_weight_bytes(p->mapping) : 0;

    for (int i = 0; i < MAX_ENLARGEMENTS; i++, bytes += bytes / 8) {
        struct ir_mapping mapping = *p->mapping;
        struct placer trial = {&mapping, &mapping.machine};

        bytes = IR_ROUND_UP(bytes, 1024);
        ir_set_store_capacity(&mapping.machine, store, bytes);
        ir_mapping_begin(&mapping);
        if (place_tensors(&trial) && weights <= spare(&trial, weight_home(&trial, weights)))
            return ir_format(mapping.arena,
                "use a smaller model, or a board with more memory: `irmap --set %s=%lldKiB`",
                ir_store_names[store], (long long)(bytes / 1024));
    }
    return "use a smaller model";
}

/* Weights that are little used for their size are the slowest to stream, so those stay first. */
static void choose_resident(struct placer *p, enum ir_machine_store home, int64_t total)
{
    struct ir_ranked *ranks = IR_NEW(p->mapping->arena, struct ir_ranked, p->plan.layers.count);
    int64_t room = spare(p, IR_STORE_SRAM), largest = 0, passage = 0, copies = 1;
    bool stays = p->machine->resident_weights || home == IR_STORE_SRAM;
    bool *is_resident = IR_NEW(p->mapping->arena, bool, p->mapping->graph->value_limit);

    for (int i = 0; i < p->plan.layers.count; i++) {
        const struct ir_layer_work *work = &p->mapping->layers[p->plan.positions[i]].work;

        ranks[i] =
            (struct ir_ranked){work->macs / (double)(work->weight_bytes + 1), p->plan.positions[i]};
        largest = IR_MAX(largest, work->weight_bytes);
    }
    ir_sort_ranked(ranks, p->plan.layers.count);
    if (!(stays && total <= room)) {
        copies = p->machine->copies_weights ? p->machine->cores : 1;
        room /= copies;
        passage = IR_MIN(largest, stays ? room / STAGING_SHARE : room);
    }
    p->shares_weights = p->machine->copies_weights && stays && total <= room && copies == 1
        && total * p->machine->cores > room;
    room = stays ? room - passage : 0;

    for (int i = 0; i < p->plan.layers.count; i++) {
        struct ir_placed_layer *placed = &p->mapping->layers[ranks[i].index];
        const struct ir_value *weights = ir_input(placed->layer->head, 1);
        int64_t bytes = placed->work.weight_bytes;

        if (bytes == 0 || placed->work.kind == IR_LAYER_VIEW)
            continue;
        if (placed->work.macs > 0 && ir_is_constant(weights)) {
            bytes = is_resident[weights->id] ? 0 : bytes;
            is_resident[weights->id] = bytes <= room;
        }
        placed->weights = bytes <= room ? IR_STORE_SRAM : home;
        placed->staged = bytes > room && bytes <= passage;
        if (bytes <= room) {
            room -= bytes;
            p->weights[IR_STORE_SRAM] += bytes * copies;
        }
    }
}

static bool place_weights(struct placer *p, struct ir_error *error)
{
    int64_t total = ir_mapping_weight_bytes(p->mapping);
    enum ir_machine_store home = weight_home(p, total);

    if (total > spare(p, home)) {
        const char *fix = ir_advise_fewer_bits(p->mapping, spare(p, home));

        return ir_fail_at(error, p->machine->name,
            fix != NULL ? fix
                        : advise_larger(p, home,
                            ir_store_capacity(p->machine, home) + total - spare(p, home), true),
            "the weights take %s of %s, which is %s more than the %s that it has free\n"
            "the largest are in %s",
            IR_SIZE_TEXT(total), ir_store_names[home], IR_SIZE_TEXT(total - spare(p, home)),
            IR_SIZE_TEXT(spare(p, home)), ir_heaviest_layers(p->mapping));
    }
    choose_resident(p, home, total);
    p->weights[home] = total;
    return true;
}

/* The first layer that has no tile within the buffer, or NULL. */
static const struct ir_placed_layer *choose_tiles(struct placer *p)
{
    struct ir_mapping *mapping = p->mapping;
    int64_t budget =
        p->machine->buffer > 0 ? p->machine->buffer - p->tensors[IR_STORE_BUFFER] : INT64_MAX;

    for (int first = 0, end; first < mapping->count; first = end) {
        end = ir_pass_end(mapping, first);

        bool in_stripes = ir_pass_is_striped(mapping, first, end);

        for (struct ir_placed_layer *placed = &mapping->layers[first];
             placed < &mapping->layers[end]; placed++) {
            if (!ir_has_own_tile(placed))
                continue;
            /* A machine that can cut along every axis streams what is left over. */
            if (!ir_choose_tile(mapping, placed, budget, in_stripes) && p->machine->whole_rows)
                return placed;
            if (placed->staged)
                p->staged_bytes = IR_MAX(p->staged_bytes, placed->work.weight_bytes);
            p->tile_bytes = IR_MAX(p->tile_bytes, IR_MIN(ir_tile_bytes(placed), budget));
        }
    }
    return NULL;
}

static void report_resources(const struct placer *p)
{
    ir_add_resource(p->mapping, ir_store_names[IR_STORE_BUFFER],
        p->tile_bytes + p->tensors[IR_STORE_BUFFER], p->machine->buffer);
    for (int store = IR_STORE_SRAM; store < IR_STORE_COUNT; store++)
        if (ir_store_capacity(p->machine, store) > 0)
            ir_add_resource(p->mapping, ir_store_names[store],
                p->tensors[store] * p->machine->cores + p->weights[store]
                    + (store == IR_STORE_SRAM ? p->staged_bytes : 0),
                ir_store_capacity(p->machine, store));
    ir_doc_put_int(ir_section_edit(p->mapping->graph, IR_STAGE_MAPPING), "on_chip_activation_bytes",
        p->tensors[IR_STORE_BUFFER] + p->tensors[IR_STORE_SRAM]);
    if (p->shares_weights)
        ir_doc_put_int(ir_section_edit(p->mapping->graph, IR_STAGE_MAPPING), "sharing_cores",
            p->machine->cores);
}

/* False with no failure set when a layer, given in `untiled`, has no tile. */
static bool try_placing(struct ir_mapping *mapping, const struct ir_machine *machine,
    const struct ir_placed_layer **untiled, struct ir_error *error)
{
    struct placer p = {mapping, machine};

    *untiled = NULL;
    if (!place_tensors(&p))
        return fail_on_tensors(&p, error);
    if (!place_weights(&p, error))
        return false;
    *untiled = choose_tiles(&p);
    if (*untiled == NULL)
        report_resources(&p);
    return *untiled == NULL;
}

bool ir_place_on_tiled(struct ir_mapping *mapping, struct ir_error *error)
{
    struct ir_machine plain = mapping->machine;
    const struct ir_placed_layer *untiled;

    if (try_placing(mapping, &mapping->machine, &untiled, error) || untiled == NULL)
        return error->status == IR_EXIT_OK;

    /* Tiles can be smallest, and have the most room, with no stripes and no tensors beside them. */
    plain.buffer_keeps_tensors = false;
    mapping->machine.cascade_layers = 1;
    ir_mapping_begin(mapping);
    if (try_placing(mapping, &plain, &untiled, error) || untiled == NULL)
        return error->status == IR_EXIT_OK;

    int64_t bytes = ir_tile_bytes(untiled);
    const char *fix =
        ir_format(mapping->arena, "leave this node on the host: give ircrop `--deny-node %s`",
            ir_text_shell_word(mapping->arena, ir_user_name(untiled->layer->head)));

    return ir_fail(error, untiled->layer->head,
        ir_either_fix(
            mapping, fix, ir_advise_smaller_input(mapping, (double)plain.buffer / (double)bytes)),
        "its smallest tile takes %s, which is %s more than the %s buffer of %s",
        IR_SIZE_TEXT(bytes), IR_SIZE_TEXT(bytes - plain.buffer), IR_SIZE_TEXT(plain.buffer),
        plain.name);
}
