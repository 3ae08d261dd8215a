#include "libcommon/quant/readings.h"

#include <stdlib.h>
#include <string.h>

#include "libcommon/graph/part.h"
#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/noise.h"

/* The axis of a batch of three-colour images that holds the colours, or IR_UNKNOWN. */
static int colour_axis(const struct ir_shape *shape)
{
    if (shape->rank < 3)
        return IR_UNKNOWN;
    if (shape->dims[shape->rank - 3] == 3)
        return shape->rank - 3;
    return shape->dims[shape->rank - 1] == 3 ? shape->rank - 1 : IR_UNKNOWN;
}

static void swap_colours(struct ir_tensor *image, int axis)
{
    int64_t inner = ir_shape_product(&image->shape, axis + 1, image->shape.rank);
    size_t plane = (size_t)inner * ir_type_size(image->type);

    for (char *red = image->data, *end = red + ir_tensor_bytes(image); red < end; red += 3 * plane)
        for (size_t i = 0; i < plane; i++) {
            char byte = red[i];

            red[i] = red[2 * plane + i];
            red[2 * plane + i] = byte;
        }
}

/* `given` put back in the value's order, if the board stored it that way; else NULL. */
static float *reread(
    struct ir_arena *arena, const struct ir_value *value, float *given, enum reading reading)
{
    const struct ir_shape *shape = &value->shape;
    int64_t count = ir_shape_elements(shape), batch = shape->rank > 0 ? shape->dims[0] : 1;
    struct ir_tensor result = {IR_F32, *shape, ir_arena_copy(arena, given, count * sizeof *given)};

    if (reading == AS_CODES && value->quant != NULL) {
        for (int64_t i = 0; i < count; i++)
            ((float *)result.data)[i] =
                (given[i] - (float)value->quant->zero_points[0]) * value->quant->scales[0];
    } else if (reading == CHANNELS_REVERSED && colour_axis(shape) != IR_UNKNOWN) {
        swap_colours(&result, colour_axis(shape));
    } else if ((reading == CHANNELS_LAST || reading == CHANNELS_FIRST) && shape->rank >= 3) {
        int64_t inner = reading == CHANNELS_LAST ? shape->dims[1]
                                                 : count / batch / shape->dims[shape->rank - 1];

        ir_tensor_permute(
            &(struct ir_tensor){IR_F32, IR_SHAPE(batch, count / batch / inner, inner), given},
            (int64_t[]){0, 2, 1}, &result);
    } else if (reading != AS_GIVEN) {
        return NULL;
    }
    return result.data;
}

static struct tally new_tally(struct ir_arena *arena, const struct check *c, const struct probe *p)
{
    struct tally tally = {0};

    for (enum reading reading = AS_GIVEN; reading < c->readings; reading++)
        tally.readings[reading] = ir_fidelity_new(arena, &p->measured);
    return tally;
}

static void add_fit(struct line_fit *f, struct line_fit more)
{
    *f = (struct line_fit){f->count + more.count, f->x + more.x, f->y + more.y, f->xx + more.xx,
        f->xy + more.xy, f->yy + more.yy};
}

static struct ir_tensor board_sample(const struct probe *probe, int64_t sample)
{
    const struct piece *piece = &probe->pieces.items[probe->pieces.count - 1];

    while (piece->first > sample)
        piece--;

    struct ir_tensor part = {piece->tensor->type, piece->shape, piece->tensor->data};
    if (part.data != NULL)
        part.data = (char *)part.data + (size_t)(sample - piece->first) * ir_tensor_bytes(&part);
    return part;
}

/* A quantized input is seen as codes, while the board saved the reals that it was given. */
static float *as_simulated(struct ir_arena *arena, const struct ir_observation *seen, float *given)
{
    const struct ir_value *value = seen->value;
    struct ir_tensor codes = seen->tensor;

    if (!value->is_input || value->quant == NULL || codes.type == value->type)
        return given;
    codes.data = IR_NEW(arena, char, ir_tensor_bytes(&codes));
    ir_quantize(value->quant, &(struct ir_tensor){IR_F32, codes.shape, given}, codes.data);
    return ir_tensor_reals(arena, &codes, value->quant);
}

static void observe(void *context, const struct ir_observation *seen)
{
    const struct check *c = context;
    const struct probe *probe = &c->probes[c->probe_of[seen->value->id]];
    struct pending *pending = &c->pending[seen->sample];
    struct ir_arena scratch = {0};
    struct ir_tensor want = {IR_F32, seen->tensor.shape, ir_observed_reals(&scratch, seen)};
    struct ir_tensor part = board_sample(probe, seen->sample);
    float *given = ir_tensor_reals(&scratch, &part, probe->value->quant);
    bool is_static = ir_shape_is_static(&probe->value->shape);

    if (pending->tallies == NULL)
        pending->tallies = IR_NEW(&pending->arena, struct tally, c->count);

    struct tally *tally = &pending->tallies[probe - c->probes];
    *tally = new_tally(&pending->arena, c, probe);
    for (enum reading reading = AS_GIVEN; reading < c->readings; reading++) {
        float *got = is_static ? reread(&scratch, probe->value, given, reading) : NULL;

        got = as_simulated(&scratch, seen, got != NULL ? got : given);
        ir_fidelity_add(
            tally->readings[reading], &want, &(struct ir_tensor){IR_F32, part.shape, got});
    }
    for (int64_t i = 0; is_static && c->readings > 1 && i < ir_tensor_elements(&want); i++) {
        double x = given[i], y = ((float *)want.data)[i];

        add_fit(&tally->fit, (struct line_fit){1, x, y, x * x, x * y, y * y});
    }
    ir_arena_clear(&scratch);
}

static bool add_up(void *context, int64_t sample, const struct ir_tensor *inputs,
    const struct ir_tensor *outputs, struct ir_error *error)
{
    const struct check *c = context;
    struct pending *pending = &c->pending[sample];

    (void)inputs, (void)outputs, (void)error;
    for (int i = 0; pending->tallies != NULL && i < c->count; i++) {
        const struct tally *tally = &pending->tallies[i];

        for (int reading = 0; reading < READINGS && tally->readings[reading] != NULL; reading++)
            ir_fidelity_merge(c->probes[i].total.readings[reading], tally->readings[reading]);
        add_fit(&c->probes[i].total.fit, tally->fit);
    }
    ir_arena_clear(&pending->arena);
    pending->tallies = NULL;
    return true;
}

bool ir_take_readings(struct check *c, const struct ir_samples *samples, struct ir_error *error)
{
    for (struct probe *probe = c->probes; probe < c->probes + c->count; probe++)
        if (c->watched[probe->value->id])
            probe->total = new_tally(&c->arena, c, probe);

    bool ok = ir_run_samples(c->graph,
        &(struct ir_plan_options){.in_float = c->board->in_float, .watched = c->watched}, samples,
        &(struct ir_hooks){observe, add_up, c, "checking the board"}, error);

    for (int64_t sample = 0; sample < samples->count; sample++) {
        ir_arena_clear(&c->pending[sample].arena);
        c->pending[sample].tallies = NULL;
    }
    return ok;
}

static bool load_with_swapped_colours(const struct ir_samples *swapped, int64_t index,
    struct ir_tensor *inputs, struct ir_error *error)
{
    const struct check *c = swapped->context;

    if (!c->samples->load(c->samples, index, inputs, error))
        return false;
    for (int i = 0; i < c->graph->inputs.count; i++)
        if (colour_axis(&inputs[i].shape) != IR_UNKNOWN)
            swap_colours(&inputs[i], colour_axis(&inputs[i].shape));
    return true;
}

bool ir_take_readings_swapped(struct check *c)
{
    struct ir_samples swapped = {
        c->samples->count, false, load_with_swapped_colours, c, c->samples->streams};
    struct ir_error ignored = {0};
    bool has_image = false;

    IR_EACH (input, c->graph->inputs)
        has_image |= colour_axis(&(*input)->shape) != IR_UNKNOWN;
    return has_image && ir_take_readings(c, &swapped, &ignored);
}

/* irsim --save writes an output whose shape changes as "NAME@0", "NAME@3" and so on. */
static const struct ir_value *whole_of_piece(struct check *c, const char *name)
{
    const char *at = strrchr(name, '@');
    const struct ir_value *whole = at != NULL && at[1 + strspn(at + 1, "0123456789")] == '\0'
        ? ir_value_named(c->graph, ir_substring(&c->arena, name, (size_t)(at - name)))
        : NULL;

    return whole != NULL && !ir_shape_is_static(&whole->shape) ? whole : NULL;
}

/* `probes` are by value id here. */
static bool add_piece(struct check *c, struct probe *probes, const struct ir_board_tensor *given,
    const ir_value_list *values, struct ir_error *error)
{
    const struct ir_value *value = ir_value_named(c->graph, given->name);
    struct piece piece = {given->name, &given->tensor};

    if (value == NULL && (value = whole_of_piece(c, given->name)) != NULL)
        piece.first = strtoll(strrchr(given->name, '@') + 1, NULL, 10);
    if (ir_is_constant(value)) {
        ir_note(error, IR_WARNING, "\"%s\" is a constant, and is not compared", given->name);
        return true;
    }
    if (value == NULL || (value->producer == NULL && !value->is_input)) {
        struct ir_suggestion suggestion = {.typed = given->name};

        IR_EACH (candidate, *values)
            ir_suggest(&suggestion, (*candidate)->name);
        return ir_reject_at(error, c->board->file,
            suggestion.best != NULL
                ? ir_format(&c->arena, "did you mean \"%s\"?", suggestion.best)
                : "key arrays by tensor name; onnx2ir --keep NAME saves a tensor from being fused",
            "the model has no tensor \"%s\"", given->name);
    }
    if (!ir_is_measurable(value->type) || !ir_is_measurable(given->tensor.type)
        || ir_shape_elements(&value->shape) == 0) {
        ir_note(error, IR_WARNING, "\"%s\" holds no numbers, and is not compared", value->name);
        return true;
    }
    probes[value->id].value = value;
    IR_PUSH(&c->arena, probes[value->id].pieces, piece);
    return true;
}

/* The shape that the piece gives to each of its samples, if that fits the value. */
static bool find_shape(struct piece *piece, const struct ir_shape *declared, int64_t samples)
{
    const struct ir_shape *stacked = &piece->tensor->shape;
    struct ir_shape *shape = &piece->shape;

    *shape = *declared;
    if (shape->rank == IR_UNKNOWN) {
        shape->rank = IR_MAX(stacked->rank - 1, 0);
        for (int axis = 0; axis < shape->rank; axis++)
            shape->dims[axis] = IR_UNKNOWN;
    }
    /* Samples lie along an axis of their own, or along the first. */
    for (int axis = 0, extra = stacked->rank - shape->rank; axis < shape->rank; axis++)
        if (shape->dims[axis] == IR_UNKNOWN && extra >= 0 && samples > 0)
            shape->dims[axis] = stacked->dims[axis + extra] / (axis + extra == 0 ? samples : 1);
    return samples > 0 && ir_shape_is_static(shape)
        && ir_tensor_elements(piece->tensor) == samples * ir_shape_elements(shape);
}

static int by_first_sample(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return (a->first > b->first) - (a->first < b->first);
}

static bool add_probe(struct check *c, struct probe probe, struct ir_error *error)
{
    struct piece *pieces = probe.pieces.items;
    const struct ir_value *value = probe.value;

    qsort(pieces, (size_t)probe.pieces.count, sizeof *pieces, by_first_sample);
    for (int i = 0; i < probe.pieces.count; i++) {
        int64_t end = i + 1 < probe.pieces.count ? pieces[i + 1].first : c->samples->count;

        if (pieces[0].first != 0 || !find_shape(&pieces[i], &value->shape, end - pieces[i].first))
            return ir_reject_at(error, c->board->file,
                "give -i the same samples that the board ran",
                "\"%s\" is %s, but there are %lld samples of %s", pieces[i].name,
                IR_SHAPE_TEXT(&pieces[i].tensor->shape), (long long)c->samples->count,
                IR_SHAPE_TEXT(&value->shape));
    }
    probe.measured = ir_measured_of(value);
    c->watched[value->id] = true;
    c->probe_of[value->id] = c->count;
    c->probes[c->count++] = probe;
    return true;
}

bool ir_watch_board_tensors(struct check *c, struct ir_error *error)
{
    ir_value_list values = ir_graph_values(&c->arena, c->graph);
    struct probe *by_id = IR_NEW(&c->arena, struct probe, c->graph->value_limit);

    for (int i = 0; i < c->board->count; i++)
        if (!add_piece(c, by_id, &c->board->tensors[i], &values, error))
            return false;
    IR_EACH (value, values)
        if (by_id[(*value)->id].value != NULL && !add_probe(c, by_id[(*value)->id], error))
            return false;
    return c->count > 0
        || ir_reject_at(error, c->board->file, "save the model's outputs under their names",
            "it holds no tensor to compare");
}
