#include "libcommon/mapping/tile.h"

#include <math.h>

/* Filling and draining the array's pipeline is what makes very small tiles slow. */
enum { TILE_CYCLES = 32, ACCUMULATOR_BYTES = 4, ROW_CHOICES = 4 };

static bool mixes_channels(const struct ir_layer_work *work)
{
    return work->macs > 0 && work->kind != IR_LAYER_DEPTHWISE;
}

static double tile_count(int64_t count, int64_t tile)
{
    return ceil((double)count / (double)tile);
}

/* How much of the input all tiles fetch together: above 1 with halos, below 1 with strides. */
static double fetched_share(const struct ir_layer_loop *loop, int64_t tile)
{
    int64_t rest = loop->count % tile, full = loop->count / tile;

    return (double)(full * ir_loop_reach(loop, tile) + (rest > 0 ? ir_loop_reach(loop, rest) : 0))
        / (double)loop->inputs;
}

int64_t ir_tile_bytes(const struct ir_placed_layer *placed)
{
    const struct ir_layer_work *work = &placed->work;
    const struct ir_tile *tile = &placed->tile;
    double element = work->activation_bits / 8.0;
    double in_channels = mixes_channels(work)
        ? (double)(tile->depth * work->groups)
        : (double)tile->channels * work->inputs / work->outputs;
    double outputs = (double)(tile->rows * tile->columns * tile->channels);
    double weights = (double)work->weight_bytes * (double)(tile->channels * tile->depth)
        / (double)(work->channels.count * work->depth);

    /* A grouped convolution takes its weights a group at a time. */
    if (mixes_channels(work))
        weights /= (double)work->groups;
    if (work->windowed && !mixes_channels(work))
        in_channels = ceil((double)(tile->channels * work->groups) / (double)work->channels.count);
    return (int64_t)(2
            * ((double)(tile->input_rows * tile->input_columns) * in_channels * element + weights)
        + outputs * (tile->depth < work->depth ? ACCUMULATOR_BYTES : 2 * element));
}

static double moving_seconds(const struct ir_machine *machine, const double *bytes, double *longest)
{
    double total = 0;

    for (int store = 0; store < IR_STORE_COUNT; store++) {
        double seconds = ir_moving_seconds(bytes[store], ir_store_gb_s(machine, store));

        *longest = fmax(*longest, seconds);
        total += seconds;
    }
    return total;
}

/* Transfers overlap with compute, but for those of the first and the last tile. */
static double load_seconds(const struct ir_machine *machine, const struct ir_load *load)
{
    double longest = load->compute_seconds;
    double total = load->compute_seconds + moving_seconds(machine, load->bytes, &longest);

    return longest + (total - longest) / load->tiles;
}

static void add_tensors(
    const struct ir_mapping *mapping, ir_value_list values, double times, struct ir_load *load)
{
    IR_EACH (value, values)
        load->bytes[mapping->values[(*value)->id].store] +=
            times * (double)ir_device_bytes(*value, &mapping->machine);
}

int64_t ir_tensor_room(const struct ir_machine *machine, enum ir_machine_store store)
{
    if (store == IR_STORE_BUFFER)
        return machine->buffer_keeps_tensors ? machine->buffer / 2 : 0;
    return ir_store_capacity(machine, store) / machine->cores;
}

/*
 * The sums of a kernel's parts are twice as wide as the output, and wait whole until they are
 * added. Each is written and read once, in the nearest memory with room beside the layer's own
 * tensors.
 */
static void add_partial_sums(
    const struct ir_mapping *mapping, const struct ir_placed_layer *placed, struct ir_load *load)
{
    static const enum ir_machine_store on_chip[] = {IR_STORE_BUFFER, IR_STORE_SRAM};
    const struct ir_machine *machine = &mapping->machine;
    double each = placed->work.outputs * 2 * placed->work.activation_bits / 8;
    double left = (double)placed->work.partials;
    struct ir_load own = {0};

    add_tensors(mapping, placed->layer->inputs, 1, &own);
    add_tensors(mapping, placed->layer->outputs, 1, &own);
    for (int i = 0; i < IR_COUNT(on_chip); i++) {
        double room = (double)ir_tensor_room(machine, on_chip[i]) - own.bytes[on_chip[i]];
        double held = fmin(floor(fmax(room, 0) / each), left);

        load->bytes[on_chip[i]] += 2 * held * each;
        left -= held;
    }
    load->bytes[machine->external_ram > 0 ? IR_STORE_EXTERNAL_RAM : IR_STORE_SRAM] +=
        2 * left * each;
}

struct ir_load ir_tiled_load(
    const struct ir_mapping *mapping, const struct ir_placed_layer *placed, bool in_stripes)
{
    const struct ir_machine *machine = &mapping->machine;
    const struct ir_layer_work *work = &placed->work;
    const struct ir_tile *tile = &placed->tile;
    struct ir_load load = {.tiles = 1};

    if (placed->elided || !work->is_static)
        return load;

    double stripes = tile_count(work->rows.count, tile->rows);
    double places = stripes * tile_count(work->columns.count, tile->columns);
    double banks = tile_count(work->channels.count, tile->channels);
    double halo =
        fetched_share(&work->rows, tile->rows) * fetched_share(&work->columns, tile->columns);
    bool staged = (in_stripes || placed->staged) && placed->weights != IR_STORE_SRAM;
    enum ir_machine_store source = staged ? IR_STORE_SRAM : placed->weights;
    double weights = (double)work->weight_bytes;

    load.tiles = places * banks * tile_count(work->depth, tile->depth);
    load.staged_bytes = staged ? weights : 0;
    load.compute_seconds = (ir_array_cycles(&machine->array, work, tile) + TILE_CYCLES * load.tiles)
        / (machine->clock_mhz * 1e6);
    /* A layer that cannot be cut streams through the buffer. */
    if (!ir_can_cut(work) && machine->buffer > 0)
        load.tiles = ceil((work->inputs + work->outputs + weights) / (double)machine->buffer);
    add_tensors(mapping, placed->layer->outputs, 1, &load);
    add_tensors(mapping, placed->layer->inputs, halo, &load);
    if (work->partials > 0 && mixes_channels(work))
        add_partial_sums(mapping, placed, &load);
    else
        add_tensors(mapping, placed->layer->outputs, 2 * (double)work->partials, &load);
    load.bytes[source] += weights * (in_stripes ? stripes : 1);
    if (!mixes_channels(work))
        return load;

    /* Either the weights stay while the input goes by again, or the other way round, or neither. */
    struct ir_load weights_stay = load, input_stays = load;

    add_tensors(mapping, placed->layer->inputs, halo * (banks - 1), &weights_stay);
    input_stays.bytes[source] += weights * (places - (in_stripes ? stripes : 1));
    if (tile->depth < work->depth) {
        add_tensors(mapping, placed->layer->inputs, halo * (banks - 1), &input_stays);
        return input_stays;
    }
    return load_seconds(machine, &weights_stay) <= load_seconds(machine, &input_stays)
        ? weights_stay
        : input_stays;
}

/* About half, in whole steps of the array while that is possible; 0 when there is no smaller. */
static int64_t smaller(int64_t size, int64_t step)
{
    return size > step ? IR_ROUND_UP(IR_CEIL_DIV(size, 2), step) : size / 2;
}

static int64_t smaller_along(const struct ir_layer_loop *loop, int64_t size, int64_t step)
{
    return loop->axis == IR_UNKNOWN ? 0 : smaller(size, step);
}

struct tile_search {
    const struct ir_mapping *mapping;
    struct ir_placed_layer trial;
    int64_t budget;
    bool in_stripes;
    struct ir_tile best;
    bool best_is_staged;
    double best_seconds;
};

/* Splits the input channels only as far as it must. */
static bool try_tile(struct tile_search *s)
{
    const struct ir_machine *machine = &s->mapping->machine;
    const struct ir_layer_work *work = &s->trial.work;
    struct ir_tile *tile = &s->trial.tile;

    tile->input_rows = ir_loop_reach(&work->rows, tile->rows);
    tile->input_columns = ir_loop_reach(&work->columns, tile->columns);
    tile->depth = work->depth;
    while (ir_tile_bytes(&s->trial) > s->budget) {
        if (machine->whole_rows || tile->depth == 1)
            return false;
        tile->depth = smaller(tile->depth, machine->array.inputs);
    }

    struct ir_load load = ir_tiled_load(s->mapping, &s->trial, s->in_stripes);

    if (!machine->prefetches_weights)
        load.bytes[s->trial.weights] += load.staged_bytes;

    double seconds = load_seconds(machine, &load);

    if (seconds < s->best_seconds) {
        s->best = *tile;
        s->best_is_staged = s->trial.staged;
        s->best_seconds = seconds;
    }
    return tile->depth == work->depth;
}

/* True if a tile fitted with all its input channels. */
static bool try_rows(struct tile_search *s, int64_t rows)
{
    int fitted = 0;

    while (rows > 0 && fitted < ROW_CHOICES) {
        s->trial.tile.rows = rows;
        fitted += try_tile(s);
        rows = s->in_stripes ? 0 : smaller_along(&s->trial.work.rows, rows, 1);
    }
    return fitted > 0;
}

static void try_tiles(struct tile_search *s, int64_t rows)
{
    const struct ir_machine *machine = &s->mapping->machine;
    const struct ir_layer_work *work = &s->trial.work;
    int64_t step = mixes_channels(work) ? machine->array.outputs : machine->array.lanes;

    for (int64_t channels = work->channels.count; channels > 0;
         channels = smaller_along(&work->channels, channels, step)) {
        if (channels < step && isfinite(s->best_seconds))
            break;
        s->trial.tile.channels = channels;
        for (int64_t columns = work->columns.count; columns > 0;
             columns = smaller_along(&work->columns, columns, 1)) {
            s->trial.tile.columns = columns;
            if (try_rows(s, rows) || machine->whole_rows)
                break;
        }
    }
}

bool ir_choose_tile(const struct ir_mapping *mapping, struct ir_placed_layer *placed,
    int64_t budget, bool in_stripes)
{
    struct tile_search s = {mapping, *placed, budget, in_stripes, .best_seconds = INFINITY};
    bool staging_is_free = mapping->machine.prefetches_weights;

    if (!ir_can_cut(&placed->work)) {
        placed->staged = placed->staged && staging_is_free;
        return true;
    }
    s.trial.staged = placed->staged && staging_is_free;
    try_tiles(&s, placed->tile.rows);
    if (placed->staged && !staging_is_free && mixes_channels(&placed->work)) {
        s.trial.staged = true;
        try_tiles(&s, placed->tile.rows);
    }
    placed->tile = isfinite(s.best_seconds) ? s.best : s.trial.tile;
    placed->staged = s.best_is_staged;
    return isfinite(s.best_seconds);
}

/* Rows do not count, since a layer in stripes takes those that its neighbours give it. */
static bool could_shrink(const struct ir_placed_layer *placed)
{
    const struct ir_layer_work *work = &placed->work;
    const struct ir_tile *tile = &placed->tile;

    return ir_can_cut(work)
        && (tile->depth > 1 || (work->columns.axis != IR_UNKNOWN && tile->columns > 1)
            || (work->channels.axis != IR_UNKNOWN && tile->channels > 1));
}

bool ir_tile_overflows(const struct ir_machine *machine, const struct ir_placed_layer *placed)
{
    return machine->kind == IR_MACHINE_TILED && machine->buffer > 0 && ir_has_own_tile(placed)
        && could_shrink(placed) && ir_tile_bytes(placed) > machine->buffer;
}

bool ir_has_own_tile(const struct ir_placed_layer *placed)
{
    return placed->on_device && !placed->elided && placed->join != IR_JOIN_EPILOGUE;
}

bool ir_pass_is_striped(const struct ir_mapping *mapping, int first, int end)
{
    for (int i = first; i < end; i++)
        if (mapping->layers[i].join == IR_JOIN_STRIPES)
            return true;
    return false;
}
