#include "libcommon/mapping/check.h"

#include <math.h>
#include <string.h>

#include "libcommon/base/random.h"
#include "libcommon/graph/part.h"
#include "libcommon/mapping/advice.h"
#include "libcommon/mapping/replay.h"
#include "libcommon/mapping/stream.h"
#include "libcommon/mapping/tile.h"
#include "libcommon/ops/op.h"

/* Memory starts as this, so that reading what was never written shows. */
enum { POISON = 0xa5, WIDEST_TYPE = 8 };

struct checker {
    struct ir_arena *arena;
    const struct ir_mapping *mapping;
    struct ir_error *error;
    ir_value_list values;
    /* By value id. */
    struct ir_tensor *expected; /* the plain run's, as they are stored */
    struct ir_tensor_storage *host, *device;
    struct ir_tensor *results;
    bool *sent;
    double *largest; /* magnitude of a float tensor, once it is needed */

    uint8_t *arena_memory;
};

static bool is_planned(const struct ir_value *value)
{
    return !ir_is_constant(value) && ir_device_bytes(value, NULL) > 0;
}

static void fill_randomly(struct ir_tensor *tensor, struct ir_random *random)
{
    /* Wide integers are usually indices or counts, for which 0 and 1 are safe. */
    int64_t highest = ir_type_size(tensor->type) == 1 && tensor->type != IR_BOOL ? 7 : 1;

    for (int64_t i = 0; i < ir_tensor_elements(tensor); i++)
        if (ir_type_is_float(tensor->type))
            ir_tensor_set_real(tensor, i, ir_random_normal(random));
        else
            ir_tensor_set_int(tensor, i, ir_random_int(random, 0, highest));
}

static struct ir_tensor *load_inputs(const struct checker *c, const struct ir_samples *samples)
{
    const struct ir_graph *graph = c->mapping->graph;
    struct ir_tensor *inputs = ir_sample_allocate(c->arena, graph, c->error);
    struct ir_random random = {1};
    bool given = samples != NULL && samples->count > 0;

    if (inputs == NULL || (given && !samples->load(samples, 0, inputs, c->error)))
        return NULL;
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct ir_value *input = graph->inputs.items[i];

        if (!given && input->type == IR_STRING) {
            ir_fail_at(c->error, input->name, "give a sample with -i", "strings cannot be made up");
            return NULL;
        }
        if (!given)
            fill_randomly(&inputs[i], &random);
        if (input->integer_port && !ir_to_reals(c->arena, input, &inputs[i], c->error))
            return NULL;
    }
    return inputs;
}

static void watch(struct ir_graph *copy, ir_value_list values)
{
    IR_EACH (value, values)
        if (is_planned(*value))
            ir_graph_add_output(copy, ir_value_named(copy, (*value)->name));
}

static bool run_plainly(struct checker *c, const struct ir_tensor *inputs)
{
    struct ir_graph *copy = ir_graph_clone(c->mapping->graph);

    ir_graph_clear_outputs(copy);
    watch(copy, c->mapping->graph->inputs);
    IR_EACH (layer, c->mapping->memory.layers)
        watch(copy, layer->outputs);

    struct ir_tensor *outputs = IR_NEW(c->arena, struct ir_tensor, copy->outputs.count);
    bool ok = ir_evaluate_graph(copy, inputs, outputs, c->arena, c->error);

    for (int i = 0; ok && i < copy->outputs.count; i++) {
        const struct ir_value *value = copy->outputs.items[i];

        if (outputs[i].type != value->type || !ir_shape_equal(&outputs[i].shape, &value->shape))
            ok = ir_fail(c->error, value->producer, "import the model again",
                "\"%s\" was planned as %s, but comes out as %s", value->name,
                IR_SHAPE_TEXT(&value->shape), IR_SHAPE_TEXT(&outputs[i].shape));
        c->expected[value->id] = outputs[i];
        ok = ok && ir_to_stored(c->arena, value, &c->expected[value->id], c->error);
    }
    ir_graph_free(copy);
    return ok;
}

static uint8_t *new_memory(const struct checker *c, int64_t bytes)
{
    uint8_t *memory = ir_arena_try(c->arena, (size_t)bytes + 1);

    if (memory == NULL)
        ir_fail_at(c->error, "--check-mapping", "run it on a computer with more memory",
            "there is no room here for a planned memory of %lld bytes", (long long)bytes);
    else
        memset(memory, POISON, (size_t)bytes);
    return memory;
}

static struct ir_tensor_storage storage_at(
    const struct checker *c, const struct ir_value *value, uint8_t *base)
{
    struct ir_tensor_storage storage = ir_dense_storage(&c->expected[value->id]);

    storage.base = base;
    return storage;
}

static bool has_data(const struct checker *c, const struct ir_value *value)
{
    return c->expected[value->id].data != NULL;
}

static bool lay_out_host(struct checker *c)
{
    const struct ir_memory_plan *plan = &c->mapping->memory;
    uint8_t *arena = c->arena_memory = new_memory(c, plan->arena_bytes);
    uint8_t **ports = IR_NEW(c->arena, uint8_t *, c->mapping->graph->value_limit);

    IR_EACH (item, c->values) {
        const struct ir_value *value = *item;
        struct ir_location location = plan->of_value[value->id];
        struct ir_tensor reals = {value->type, value->shape, (void *)value->codes};

        if (ir_is_constant(value)) {
            if (value->codes != NULL && !ir_to_reals(c->arena, value, &reals, c->error))
                return false;
            c->host[value->id] = c->device[value->id] =
                ir_dense_storage(value->codes != NULL ? &reals : &value->tensor);
        } else if (has_data(c, value)) {
            if (location.port != NULL && ports[location.port->id] == NULL)
                ports[location.port->id] = new_memory(c, ir_device_bytes(location.port, NULL));
            if (c->error->status != IR_EXIT_OK)
                return false;
            c->host[value->id] = storage_at(c, value,
                (location.port != NULL ? ports[location.port->id] : arena) + location.offset);
            if (plan->layers.count > 0) /* all layers share one table of layouts */
                c->host[value->id].layout = ir_layout_in(&plan->layers.items[0], value);
        }
    }
    return arena != NULL;
}

/*
 * Floats that the device would hold in fewer bits are kept whole here, so every address is then
 * stretched by one factor. What overlaps on the device overlaps here too.
 */
static size_t stretch_of(const struct checker *c)
{
    IR_EACH (value, c->values)
        if (has_data(c, *value) && c->mapping->values[(*value)->id].store != IR_STORE_NONE
            && ir_device_bytes(*value, &c->mapping->machine) != ir_device_bytes(*value, NULL))
            return WIDEST_TYPE;
    return 1;
}

static bool lay_out_device(struct checker *c)
{
    const struct ir_mapping *mapping = c->mapping;
    bool has_addresses = mapping->machine.kind == IR_MACHINE_TILED;
    size_t stretch = stretch_of(c);
    int64_t used[IR_STORE_COUNT] = {0};
    uint8_t *memories[IR_STORE_COUNT] = {0};

    if (!has_addresses && mapping->machine.kind != IR_MACHINE_DATAFLOW)
        return true;
    IR_EACH (value, c->values) {
        struct ir_placed_value placed = mapping->values[(*value)->id];

        used[placed.store] =
            IR_MAX(used[placed.store], placed.address + ir_held_bytes(mapping, *value));
    }
    for (int store = IR_STORE_BUFFER; store < IR_STORE_COUNT; store++)
        memories[store] = new_memory(c, used[store] * (int64_t)stretch);
    IR_EACH (item, c->values) {
        const struct ir_value *value = *item;
        struct ir_placed_value placed = mapping->values[value->id];
        struct ir_tensor_storage *storage = &c->device[value->id];

        if (!has_data(c, value) || c->error->status != IR_EXIT_OK)
            continue;
        *storage = storage_at(c, value, NULL);
        storage->ring_rows = placed.rows;
        if (placed.store == IR_STORE_NONE || !has_addresses) {
            storage->base = new_memory(c, ir_device_bytes(value, NULL));
            continue;
        }
        storage->base = memories[placed.store] + (size_t)placed.address * stretch;
        storage->stride = stretch
            * (size_t)(ir_device_bytes(value, &mapping->machine)
                / ir_shape_elements(&value->shape));
    }
    return c->error->status == IR_EXIT_OK;
}

/* `reader` may be NULL. */
static bool expect_intact(const struct checker *c, const struct ir_tensor_storage *storages,
    const struct ir_value *value, const struct ir_placed_layer *reader)
{
    if (!has_data(c, value))
        return true;

    struct ir_arena scratch = {0};
    struct ir_replay replay = {reader, storages, c->expected, .arena = &scratch, .error = c->error};
    struct ir_box box = ir_whole_box(&value->shape);
    struct ir_tensor got;
    bool intact = ir_read_intact(&replay, value, &box, &got);

    ir_arena_clear(&scratch);
    return intact;
}

/* A tile may add its products in another order, which moves the last bits, or a code by one. */
static bool agrees(const struct checker *c, const struct ir_value *value,
    const struct ir_tensor *want, const struct ir_tensor *got)
{
    const struct ir_tensor *whole = &c->expected[value->id];
    double allowed = value->quant != NULL ? 1 : 0;

    if (!ir_shape_equal(&want->shape, &got->shape))
        return false;
    if (memcmp(want->data, got->data, ir_tensor_bytes(want)) == 0)
        return true;
    if (ir_type_is_float(whole->type) && c->largest[value->id] == 0)
        for (int64_t i = 0; i < ir_tensor_elements(whole); i++)
            if (isfinite(ir_tensor_real(whole, i)))
                c->largest[value->id] = fmax(c->largest[value->id], fabs(ir_tensor_real(whole, i)));
    allowed += c->largest[value->id] * (ir_type_size(whole->type) < 4 ? 1e-2 : 1e-4);
    for (int64_t i = 0; i < ir_tensor_elements(want); i++) {
        double a = ir_tensor_real(want, i), b = ir_tensor_real(got, i);

        if (fabs(a - b) > allowed || !isnan(a) != !isnan(b))
            return false;
    }
    return true;
}

/* For what is known to be right where it comes from. */
static void put_expected(
    const struct checker *c, const struct ir_tensor_storage *storages, const struct ir_value *value)
{
    struct ir_box box = ir_whole_box(&value->shape);

    if (has_data(c, value))
        ir_storage_write(&storages[value->id], &box, c->expected[value->id].data);
}

static bool run_tile(const struct checker *c, const struct ir_replay *replay)
{
    const struct ir_layer *layer = replay->placed->layer;

    if (!ir_replay_tile(replay))
        return false;
    IR_EACH (output, layer->outputs) {
        struct ir_box box = ir_replay_box(replay, *output);
        struct ir_tensor_storage plain = ir_dense_storage(&c->expected[(*output)->id]);
        struct ir_tensor *result = &c->results[(*output)->id], want;

        if (!ir_to_stored(replay->arena, *output, result, c->error)
            || !ir_storage_read(replay->arena, &plain, &box, &want, c->error))
            return false;
        if (!agrees(c, *output, &want, result))
            return ir_fail(c->error, layer->head, "run irmap again",
                "the mapping is wrong: the tile at row %lld, column %lld and channel %lld differs "
                "from the plain run; it fetches %lld by %lld inputs, which must include its halo",
                (long long)replay->rows.first, (long long)replay->columns.first,
                (long long)replay->channels.first, (long long)replay->placed->tile.input_rows,
                (long long)replay->placed->tile.input_columns);
        /* Rounding is dropped here, so that every later read can be compared exactly. */
        ir_storage_write(&replay->storages[(*output)->id], &box, want.data);
    }
    return true;
}

static bool advance(struct ir_index_range *range, int64_t step, struct ir_index_range within)
{
    bool wraps = range->end >= within.end;

    range->first = wraps ? within.first : range->end;
    range->end = IR_MIN(range->first + step, within.end);
    return !wraps;
}

static bool run_tiles(
    const struct checker *c, const struct ir_placed_layer *placed, struct ir_index_range rows)
{
    const struct ir_tile *tile = &placed->tile;
    struct ir_index_range columns = {0, placed->work.columns.count};
    struct ir_index_range channels = {0, placed->work.channels.count};
    struct ir_arena scratch = {0};
    struct ir_replay replay = {placed, placed->on_device ? c->device : c->host, c->expected,
        {rows.first, IR_MIN(rows.first + tile->rows, rows.end)}, {0, tile->columns},
        {0, tile->channels}, c->results, &scratch, c->error};
    bool ok;

    do {
        ok = run_tile(c, &replay);
        ir_arena_clear(&scratch);
    } while (ok
        && (advance(&replay.channels, tile->channels, channels)
            || advance(&replay.columns, tile->columns, columns)
            || advance(&replay.rows, tile->rows, rows)));
    return ok;
}

static bool expect_all_intact(
    const struct checker *c, const struct ir_placed_layer *placed, ir_value_list values)
{
    IR_EACH (value, values)
        if (!expect_intact(c, placed->on_device ? c->device : c->host, *value, placed))
            return false;
    return true;
}

/* A CPU's kernel writes its scratch, and its first results, before it has read all its inputs. */
static void scribble(const struct checker *c, int layer)
{
    const struct ir_layer *own = c->mapping->layers[layer].layer;
    const struct ir_memory_plan *plan = &c->mapping->memory;

    memset(
        c->arena_memory + plan->of_layer[layer].scratch_offset, POISON, (size_t)own->scratch_bytes);
    IR_EACH (output, own->outputs) {
        uint8_t *base = c->host[(*output)->id].base;
        bool is_in_place = false;

        IR_EACH (input, own->inputs)
            is_in_place |= own->in_place && c->host[(*input)->id].base == base;
        if (base != NULL && !is_in_place)
            memset(base, POISON, (size_t)ir_device_bytes(*output, NULL));
    }
}

static bool run_rows(void *context, int layer, struct ir_index_range rows)
{
    const struct checker *c = context;
    const struct ir_placed_layer *placed = &c->mapping->layers[layer];

    if (placed->elided)
        return expect_all_intact(c, placed, placed->layer->outputs);
    if (!placed->on_device)
        scribble(c, layer);
    if (placed->work.is_static && !ir_has_trait(placed->layer->head, IR_RANDOM))
        return run_tiles(c, placed, rows);

    /* Some of its tensors have no place in the plan, so only the others are followed. */
    if (!expect_all_intact(c, placed, placed->layer->inputs))
        return false;
    IR_EACH (output, placed->layer->outputs)
        put_expected(c, placed->on_device ? c->device : c->host, *output);
    return true;
}

static bool send_inputs(const struct checker *c, const struct ir_layer *layer)
{
    IR_EACH (input, layer->inputs) {
        if (ir_is_made_on_device(c->mapping, *input) || c->sent[(*input)->id])
            continue;
        if (!expect_intact(c, c->host, *input, NULL))
            return false;
        put_expected(c, c->device, *input);
        c->sent[(*input)->id] = true;
    }
    return true;
}

static bool return_outputs(const struct checker *c, const struct ir_layer *layer)
{
    IR_EACH (output, layer->outputs) {
        if (!ir_returns_to_host(c->mapping, *output))
            continue;
        if (!expect_intact(c, c->device, *output, NULL))
            return false;
        put_expected(c, c->host, *output);
    }
    return true;
}

static bool run_segment(struct checker *c, int first, int end)
{
    const struct ir_mapping *mapping = c->mapping;
    bool on_device = mapping->layers[first].on_device, ok = true;

    for (int i = first; i < end && on_device; i++)
        ok = ok && send_inputs(c, mapping->layers[i].layer);
    for (int pass = first, pass_end; ok && pass < end; pass = pass_end) {
        pass_end = ir_pass_end(mapping, pass);
        ir_progress(c->error, "checking the mapping", pass, mapping->count);
        ok = pass_end > pass + 1
            ? ir_stream(mapping, pass, pass_end, run_rows, c)
            : run_rows(c, pass, (struct ir_index_range){0, mapping->layers[pass].work.rows.count});
    }
    for (int i = first; i < end && on_device; i++)
        ok = ok && return_outputs(c, mapping->layers[i].layer);
    return ok;
}

static bool expect_tiles_fit(const struct checker *c)
{
    const struct ir_machine *machine = &c->mapping->machine;

    for (int i = 0; i < c->mapping->count; i++) {
        const struct ir_placed_layer *placed = &c->mapping->layers[i];

        if (ir_tile_overflows(machine, placed))
            return ir_fail(c->error, placed->layer->head, "run irmap again",
                "the mapping is wrong: a tile with %lld input channels at a time takes %s, and the "
                "buffer has %s",
                (long long)placed->tile.depth, IR_SIZE_TEXT(ir_tile_bytes(placed)),
                IR_SIZE_TEXT(machine->buffer));
    }
    return true;
}

static bool run_mapped(struct checker *c)
{
    const struct ir_mapping *mapping = c->mapping;
    bool ok = expect_tiles_fit(c) && lay_out_host(c) && lay_out_device(c);

    IR_EACH (input, mapping->graph->inputs)
        if (ok)
            put_expected(c, c->host, *input);
    for (int first = 0, end; ok && first < mapping->count; first = end) {
        end = ir_segment_end(mapping, first);
        ok = run_segment(c, first, end);
    }
    ir_progress(c->error, "checking the mapping", mapping->count, mapping->count);
    IR_EACH (output, mapping->graph->outputs)
        ok = ok && expect_intact(c, c->host, *output, NULL);
    return ok;
}

bool ir_check_mapping(
    struct ir_graph *graph, const struct ir_samples *samples, struct ir_error *error)
{
    if (ir_section(graph, IR_STAGE_MAPPING) == NULL)
        return ir_fail_at(error, "--check-mapping", "put irmap before irsim",
            "the model has no mapping to check");

    struct ir_arena arena = {0};
    struct ir_mapping mapping;
    int limit = graph->value_limit;
    struct checker c = {&arena, &mapping, error, ir_graph_values(&arena, graph),
        IR_NEW(&arena, struct ir_tensor, limit), IR_NEW(&arena, struct ir_tensor_storage, limit),
        IR_NEW(&arena, struct ir_tensor_storage, limit), IR_NEW(&arena, struct ir_tensor, limit),
        IR_NEW(&arena, bool, limit), IR_NEW(&arena, double, limit)};
    const struct ir_tensor *inputs =
        ir_mapping_load(&arena, graph, &mapping, error) ? load_inputs(&c, samples) : NULL;
    bool ok = inputs != NULL && run_plainly(&c, inputs) && run_mapped(&c);

    if (ok)
        ir_doc_put_bool(ir_section_edit(graph, IR_STAGE_RESULTS), "mapping_checked", true);
    ir_arena_clear(&arena);
    return ok;
}
