#include "libcommon/mapping/mapping.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

const char *const ir_store_names[] = {
    "none", "buffer", "sram", "flash", "external_ram", "external_flash", NULL};
static const char *const join_names[] = {"none", "epilogue", "stripes", NULL};

static const struct {
    const char *key;
    size_t offset;
} tile_fields[] = {
    {"rows", offsetof(struct ir_tile, rows)},
    {"columns", offsetof(struct ir_tile, columns)},
    {"channels", offsetof(struct ir_tile, channels)},
    {"depth", offsetof(struct ir_tile, depth)},
    {"input_rows", offsetof(struct ir_tile, input_rows)},
    {"input_columns", offsetof(struct ir_tile, input_columns)},
};

static int64_t *tile_field(struct ir_tile *tile, int field)
{
    return (int64_t *)((char *)tile + tile_fields[field].offset);
}

static const size_t capacity_fields[IR_STORE_COUNT] = {
    [IR_STORE_BUFFER] = offsetof(struct ir_machine, buffer),
    [IR_STORE_SRAM] = offsetof(struct ir_machine, sram),
    [IR_STORE_FLASH] = offsetof(struct ir_machine, flash),
    [IR_STORE_EXTERNAL_RAM] = offsetof(struct ir_machine, external_ram),
    [IR_STORE_EXTERNAL_FLASH] = offsetof(struct ir_machine, external_flash),
};

int64_t ir_store_capacity(const struct ir_machine *machine, enum ir_machine_store store)
{
    return store == IR_STORE_NONE
        ? 0
        : *(const int64_t *)((const char *)machine + capacity_fields[store]);
}

void ir_set_store_capacity(struct ir_machine *machine, enum ir_machine_store store, int64_t bytes)
{
    *(int64_t *)((char *)machine + capacity_fields[store]) = bytes;
}

double ir_store_gb_s(const struct ir_machine *machine, enum ir_machine_store store)
{
    const double rates[IR_STORE_COUNT] = {
        0, 0, machine->sram_gb_s, 0, machine->external_gb_s, machine->flash_gb_s};

    return rates[store];
}

void ir_mapping_begin(struct ir_mapping *mapping)
{
    const struct ir_machine *machine = &mapping->machine;
    bool has_device = machine->kind == IR_MACHINE_TILED || machine->kind == IR_MACHINE_DATAFLOW;

    mapping->count = mapping->memory.layers.count;
    mapping->layers = IR_NEW(mapping->arena, struct ir_placed_layer, mapping->count);
    mapping->layer_of = IR_NEW(mapping->arena, int, mapping->graph->node_limit);
    mapping->values = IR_NEW(mapping->arena, struct ir_placed_value, mapping->graph->value_limit);
    for (int i = 0; i < mapping->count; i++) {
        struct ir_placed_layer *placed = &mapping->layers[i];

        placed->layer = &mapping->memory.layers.items[i];
        placed->on_device = has_device && placed->layer->head->place == IR_ACCELERATOR;
        placed->work = ir_work_of_layer(placed->layer, placed->on_device ? machine : NULL);
        placed->elided = !placed->on_device && mapping->memory.of_layer[i].elided;
        placed->tile = ir_whole_tile(&placed->work);
        placed->cores = 1;
        IR_EACH (node, placed->layer->nodes)
            mapping->layer_of[(*node)->id] = i;
    }
}

int ir_pass_end(const struct ir_mapping *mapping, int layer)
{
    while (++layer < mapping->count && mapping->layers[layer].join != IR_JOIN_NONE)
        continue;
    return layer;
}

static bool share_segment(const struct ir_placed_layer *a, const struct ir_placed_layer *b)
{
    return a->layer->head->segment == b->layer->head->segment && a->on_device == b->on_device;
}

int ir_segment_end(const struct ir_mapping *mapping, int layer)
{
    const struct ir_placed_layer *first = &mapping->layers[layer];

    while (++layer < mapping->count && share_segment(first, &mapping->layers[layer]))
        continue;
    return layer;
}

int ir_maker_of(const struct ir_mapping *mapping, const struct ir_value *value)
{
    return value->producer != NULL ? mapping->layer_of[value->producer->id] : IR_UNKNOWN;
}

bool ir_is_made_on_device(const struct ir_mapping *mapping, const struct ir_value *value)
{
    return value->producer != NULL && mapping->layers[ir_maker_of(mapping, value)].on_device;
}

bool ir_returns_to_host(const struct ir_mapping *mapping, const struct ir_value *value)
{
    IR_EACH_USE (use, value)
        if (!mapping->layers[mapping->layer_of[use->node->id]].on_device)
            return true;
    return value->is_output;
}

int64_t ir_held_bytes(const struct ir_mapping *mapping, const struct ir_value *value)
{
    int64_t bytes = ir_device_bytes(value, &mapping->machine);
    int64_t rows = mapping->values[value->id].rows;

    return rows > 0 ? bytes / value->shape.dims[IR_ROW_AXIS] * rows : bytes;
}

static void save_values(const struct ir_mapping *mapping, ir_value_list values)
{
    IR_EACH (value, values) {
        const struct ir_placed_value *placed = &mapping->values[(*value)->id];

        if (placed->store == IR_STORE_NONE && placed->rows == 0)
            continue;

        struct ir_doc *section = ir_value_section_edit(*value, IR_STAGE_MAPPING);

        if (placed->store != IR_STORE_NONE)
            ir_doc_put_string(section, "memory", ir_store_names[placed->store]);
        if (placed->store != IR_STORE_NONE && mapping->machine.kind == IR_MACHINE_TILED)
            ir_doc_put_int(section, "address", placed->address);
        if (placed->rows > 0)
            ir_doc_put_int(section, "rows", placed->rows);
    }
}

static void save_layer(const struct ir_mapping *mapping, const struct ir_placed_layer *placed)
{
    struct ir_doc *section = ir_node_section_edit(placed->layer->head, IR_STAGE_MAPPING);
    struct ir_tile tile = placed->tile, whole = ir_whole_tile(&placed->work);

    if (placed->elided)
        ir_doc_put_bool(section, "elided", true);
    if (placed->join != IR_JOIN_NONE)
        ir_doc_put_string(section, "fused", join_names[placed->join]);
    if (placed->weights != IR_STORE_NONE)
        ir_doc_put_string(section, "weights", ir_store_names[placed->weights]);
    if (placed->staged)
        ir_doc_put_bool(section, "staged", true);
    if (memcmp(&tile, &whole, sizeof tile) != 0) {
        struct ir_doc *map = ir_doc_put_map(section, "tile");

        for (int i = 0; i < IR_COUNT(tile_fields); i++)
            ir_doc_put_int(map, tile_fields[i].key, *tile_field(&tile, i));
    }
    if (placed->on_device && mapping->machine.kind == IR_MACHINE_DATAFLOW) {
        ir_doc_put_int(section, "chip", placed->chip);
        ir_doc_put_int(section, "last_chip", placed->last_chip);
        ir_doc_put_real(section, "cores", placed->cores);
    }
    save_values(mapping, placed->layer->outputs);
}

void ir_mapping_save(const struct ir_mapping *mapping)
{
    struct ir_doc *section = ir_section_edit(mapping->graph, IR_STAGE_MAPPING);

    ir_doc_put_string(section, "machine", ir_machine_names[mapping->machine.kind]);
    ir_doc_put_int(section, "chips", mapping->chips);
    if (mapping->arena_store != IR_STORE_NONE)
        ir_doc_put_string(section, "arena_memory", ir_store_names[mapping->arena_store]);
    ir_memory_plan_save(&mapping->memory, mapping->graph);
    save_values(mapping, mapping->graph->inputs);
    for (int i = 0; i < mapping->count; i++)
        save_layer(mapping, &mapping->layers[i]);
}

/* Reads the fields of one section, and remembers the first that is out of range. */
struct reader {
    const struct ir_doc *section;
    const char *bad_key;
};

static int64_t read_int(
    struct reader *reader, const char *key, int64_t fallback, struct ir_index_range allowed)
{
    int64_t number = ir_doc_int(reader->section, key, fallback);

    if (number >= allowed.first && number < allowed.end)
        return number;
    reader->bad_key = key;
    return allowed.first;
}

static int read_word(struct reader *reader, const char *key, const char *const *words)
{
    const char *word = ir_doc_string(reader->section, key, words[0]);

    for (int i = 0; words[i] != NULL; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    reader->bad_key = key;
    return 0;
}

static bool accept_section(const struct reader *reader, const char *name, struct ir_error *error)
{
    return reader->bad_key == NULL
        || ir_reject_at(error, "the mapping", "run irmap again",
            "the \"%s\" of \"%s\" is not possible on this machine", reader->bad_key, name);
}

static bool load_values(struct ir_mapping *mapping, ir_value_list values, struct ir_error *error)
{
    IR_EACH (item, values) {
        const struct ir_value *value = *item;
        struct ir_placed_value *placed = &mapping->values[value->id];
        struct reader reader = {ir_value_section(value, IR_STAGE_MAPPING)};
        bool may_ring = ir_is_made_on_device(mapping, value) && !ir_leaves_segment(value)
            && mapping->layers[ir_maker_of(mapping, value)].work.striped;

        placed->store = read_word(&reader, "memory", ir_store_names);
        placed->rows = read_int(&reader, "rows", 0,
            (struct ir_index_range){0, may_ring ? value->shape.dims[IR_ROW_AXIS] + 1 : 1});
        if (mapping->machine.kind == IR_MACHINE_TILED && placed->store != IR_STORE_NONE)
            placed->address = read_int(&reader, "address", 0,
                (struct ir_index_range){0,
                    ir_store_capacity(&mapping->machine, placed->store)
                        - ir_held_bytes(mapping, value) + 1});
        if (!accept_section(&reader, value->name, error))
            return false;
    }
    return true;
}

static void load_tile(struct ir_placed_layer *placed, struct reader *reader)
{
    const struct ir_layer_work *work = &placed->work;
    const bool is_fixed[IR_COUNT(tile_fields)] = {work->rows.axis == IR_UNKNOWN,
        work->columns.axis == IR_UNKNOWN, work->channels.axis == IR_UNKNOWN, !ir_can_cut(work)};
    struct reader tile = {ir_doc_get(reader->section, "tile")};

    for (int i = 0; i < IR_COUNT(tile_fields); i++) {
        int64_t *field = tile_field(&placed->tile, i);

        *field = read_int(&tile, tile_fields[i].key, *field,
            (struct ir_index_range){is_fixed[i] ? *field : 1, *field + 1});
    }
    if (tile.bad_key != NULL)
        reader->bad_key = "tile";
}

static bool load_layer(struct ir_mapping *mapping, int index, struct ir_error *error)
{
    struct ir_placed_layer *placed = &mapping->layers[index];
    struct reader reader = {ir_node_section(placed->layer->head, IR_STAGE_MAPPING)};

    placed->weights = read_word(&reader, "weights", ir_store_names);
    if (placed->on_device) {
        placed->elided = ir_doc_bool(reader.section, "elided", false);
        placed->staged = ir_doc_bool(reader.section, "staged", false);
        placed->join = read_word(&reader, "fused", join_names);
        placed->chip =
            (int)read_int(&reader, "chip", 0, (struct ir_index_range){0, mapping->chips});
        placed->last_chip = (int)read_int(&reader, "last_chip", placed->chip,
            (struct ir_index_range){placed->chip, mapping->chips});
        placed->cores = ir_doc_real(reader.section, "cores", 1);
        if (!isfinite(placed->cores) || placed->cores < 0)
            reader.bad_key = "cores";
        if (placed->join != IR_JOIN_NONE && (index == 0 || !share_segment(placed, placed - 1)))
            reader.bad_key = "fused";
        load_tile(placed, &reader);
    }
    return accept_section(&reader, placed->layer->head->name, error)
        && load_values(mapping, placed->layer->outputs, error);
}

bool ir_mapping_load(struct ir_arena *arena, struct ir_graph *graph, struct ir_mapping *mapping,
    struct ir_error *error)
{
    struct reader reader = {ir_section(graph, IR_STAGE_MAPPING)};

    *mapping = (struct ir_mapping){arena, graph, ir_target_of(graph)->machine};
    mapping->chips = (int)read_int(
        &reader, "chips", 1, (struct ir_index_range){1, mapping->machine.max_chips + 1});
    mapping->arena_store = read_word(&reader, "arena_memory", ir_store_names);
    if (!accept_section(&reader, "the graph", error)
        || !ir_memory_plan_read(
            arena, graph, ir_target_layers(arena, graph), &mapping->memory, error))
        return false;
    ir_mapping_begin(mapping);
    for (int i = 0; i < mapping->count; i++)
        if (!load_layer(mapping, i, error))
            return false;
    return load_values(mapping, graph->inputs, error);
}
